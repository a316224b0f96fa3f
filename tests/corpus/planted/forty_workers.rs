// Forty workers share one channel of jobs, and are starved by the one thread that plans the jobs.
// function: .*::plan_job
// events: +cpu
use std::sync::mpsc::{sync_channel, Receiver};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

// A macro, so that the time is spent in the function that uses it.
macro_rules! compute {
    ($micros:expr) => {{
        let end = Instant::now() + Duration::from_micros($micros);
        let mut hash = 1u64;
        while Instant::now() < end {
            for step in 0..10_000 {
                hash = (hash ^ step).wrapping_mul(0x100_0000_01b3);
            }
        }
        // Keeps the loop from being optimised away.
        assert_ne!(hash, 0);
    }};
}

#[inline(never)]
fn plan_job(id: u64) -> u64 {
    compute!(4000);
    id + 1
}

#[inline(never)]
fn run_job(job: u64) -> u64 {
    compute!(300);
    job % 3
}

#[inline(never)]
fn next_job(jobs: &Mutex<Receiver<u64>>) -> Option<u64> {
    jobs.lock().unwrap().recv().ok()
}

fn main() {
    thread::spawn(|| loop {
        thread::sleep(Duration::from_millis(50));
    });
    let (planned, jobs) = sync_channel(64);
    let jobs = Mutex::new(jobs);
    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| {
                let mut total = 0;
                while let Some(job) = next_job(&jobs) {
                    total += run_job(job);
                }
                total
            });
        }
        let start = Instant::now();
        let mut id = 0;
        while start.elapsed() < Duration::from_millis(1400) {
            id = plan_job(id);
            planned.send(id).unwrap();
        }
        drop(planned);
    });
}
