// A `while let` keeps the shared receiver's guard alive for the whole job, so the pool runs one job at a time.
// function: .*::resize_photo
// events: +cpu
use std::sync::mpsc::{sync_channel, Receiver};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
fn resize_photo(mut pixel: u64) -> u64 {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(5) {
        for step in 0..20_000 {
            pixel = pixel.rotate_left(7).wrapping_mul(0x9e37_79b9) ^ step;
        }
    }
    pixel
}

#[inline(never)]
fn work(jobs: &Mutex<Receiver<u64>>) -> u64 {
    let mut digest = 0;
    while let Ok(photo) = jobs.lock().unwrap().recv() {
        digest ^= resize_photo(photo);
    }
    digest
}

fn main() {
    for _ in 0..6 {
        thread::spawn(|| loop {
            thread::park_timeout(Duration::from_millis(300));
        });
    }
    let (submit, jobs) = sync_channel(8);
    let jobs = Mutex::new(jobs);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| println!("{:x}", work(&jobs)));
        }
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(1400) {
            submit.send(start.elapsed().as_micros() as u64).unwrap();
        }
        drop(submit);
    });
}
