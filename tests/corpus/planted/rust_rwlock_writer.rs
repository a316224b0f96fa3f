// Searches read an index behind an RwLock. The writer builds the new index with the lock held, and not beside it.
// function: .*::rebuild_index
// events: +cpu
use std::net::TcpListener;
use std::sync::RwLock;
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
fn search(index: &RwLock<Vec<u64>>, term: u64) -> bool {
    let index = index.read().unwrap();
    compute!(50);
    index.contains(&term)
}

#[inline(never)]
fn rebuild_index(index: &RwLock<Vec<u64>>) {
    let mut index = index.write().unwrap();
    compute!(35_000);
    index.push(7);
}

fn main() {
    for _ in 0..5 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        thread::spawn(move || listener.incoming().count());
    }
    let index = RwLock::new(Vec::new());
    let start = Instant::now();
    let running = || start.elapsed() < Duration::from_millis(1400);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while running() {
                    search(&index, 7);
                    thread::sleep(Duration::from_millis(1));
                }
            });
        }
        scope.spawn(|| {
            while running() {
                rebuild_index(&index);
                thread::sleep(Duration::from_millis(8));
            }
        });
    });
}
