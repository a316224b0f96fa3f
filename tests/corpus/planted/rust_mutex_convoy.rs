// Workers share a ledger behind a Mutex. One of the two functions that take it sleeps with the guard still alive.
// function: .*::settle_batch
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

static LEDGER: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static METRICS: Mutex<u64> = Mutex::new(0);
static RETRIES: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static RETRY_QUEUED: Condvar = Condvar::new();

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
fn record_payment(payment: u64) {
    LEDGER.lock().unwrap().push(payment);
    *METRICS.lock().unwrap() += 1;
}

#[inline(never)]
fn settle_batch() {
    let mut ledger = LEDGER.lock().unwrap();
    thread::sleep(Duration::from_millis(15));
    ledger.clear();
}

#[inline(never)]
fn await_retry() {
    drop(RETRY_QUEUED.wait_while(RETRIES.lock().unwrap(), |retries| retries.is_empty()));
}

fn main() {
    for _ in 0..8 {
        thread::spawn(await_retry);
    }
    let start = Instant::now();
    thread::scope(|scope| {
        for worker in 0..5 {
            scope.spawn(move || {
                let mut payment = worker * 4;
                while start.elapsed() < Duration::from_millis(1400) {
                    compute!(200);
                    record_payment(payment);
                    payment += 1;
                    if payment % 20 == 19 {
                        settle_batch();
                    }
                }
            });
        }
    });
}
