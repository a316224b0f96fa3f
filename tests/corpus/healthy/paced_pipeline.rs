// A sensor is read forty times a second, on schedule, and two quick stages keep up with it easily.
// kind: none
// events: +cpu
use std::sync::mpsc::{sync_channel, SyncSender};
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
fn poll_sensor(readings: SyncSender<u64>) {
    let start = Instant::now();
    for tick in 1..=56 {
        thread::sleep(Duration::from_millis(tick * 25).saturating_sub(start.elapsed()));
        readings.send(tick).unwrap();
    }
}

#[inline(never)]
fn smooth(reading: u64) -> u64 {
    compute!(200);
    reading / 2
}

#[inline(never)]
fn publish(value: u64) -> u64 {
    compute!(100);
    value + 1
}

fn main() {
    let (readings, raw) = sync_channel(8);
    let (smoothed, values) = sync_channel(8);
    thread::spawn(move || poll_sensor(readings));
    thread::spawn(move || {
        for reading in raw {
            smoothed.send(smooth(reading)).unwrap();
        }
    });
    println!("{}", values.iter().map(publish).sum::<u64>());
}
