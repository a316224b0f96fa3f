// One thread searches without waiting, and now and then publishes its best result for a progress line.
// kind: none
use std::sync::mpsc::{channel, RecvTimeoutError};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
fn search_block(first: u64) -> u64 {
    let score = |seed: u64| (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (seed >> 7)) % 1_000_003;
    (first..first + 500_000).map(score).max().unwrap_or(0)
}

fn main() {
    let best = &Mutex::new(0);
    let (done, finished) = channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let so_far = *best.lock().unwrap();
                println!("best {so_far}");
            }
        });
        let start = Instant::now();
        let mut first = 0;
        while start.elapsed() < Duration::from_millis(1400) {
            let found = search_block(first);
            first += 500_000;
            let mut best = best.lock().unwrap();
            *best = found.max(*best);
        }
        drop(done);
    });
}
