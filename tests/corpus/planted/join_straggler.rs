// Each query starts a thread for each of nine shards and joins them. The eight warm shards sleep longer between
// them, but the query waits for the cold one.
// function: .*::scan_cold_shard
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
fn scan_warm_shard() -> Duration {
    let start = Instant::now();
    thread::sleep(Duration::from_millis(10));
    start.elapsed()
}

#[inline(never)]
fn scan_cold_shard() -> Duration {
    let start = Instant::now();
    thread::sleep(Duration::from_millis(60));
    start.elapsed()
}

#[inline(never)]
fn run_query() -> Duration {
    let scans: Vec<_> = (0..9)
        .map(|shard| {
            thread::spawn(move || {
                if shard == 5 {
                    scan_cold_shard()
                } else {
                    scan_warm_shard()
                }
            })
        })
        .collect();
    scans.into_iter().map(|scan| scan.join().unwrap()).sum()
}

fn main() {
    thread::spawn(|| loop {
        thread::sleep(Duration::from_millis(100));
    });
    let start = Instant::now();
    let mut scanning = Duration::ZERO;
    while start.elapsed() < Duration::from_millis(1400) {
        scanning += run_query();
    }
    println!("{scanning:?}");
}
