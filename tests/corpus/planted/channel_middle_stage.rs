// Events are parsed, enriched and indexed through bounded channels. The middle stage sleeps on each event.
// function: .*::geocode_address
// events: +cpu
use std::sync::mpsc::{channel, sync_channel};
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
fn parse_event(line: u64) -> u64 {
    compute!(600);
    line + 1
}

#[inline(never)]
fn geocode_address(event: u64) -> u64 {
    thread::sleep(Duration::from_millis(8));
    event * 2
}

#[inline(never)]
fn index_event(event: u64) -> u64 {
    compute!(1200);
    event % 7
}

fn main() {
    let mut mailboxes = Vec::new();
    for _ in 0..4 {
        let (mailbox, alerts) = channel::<u64>();
        mailboxes.push(mailbox);
        thread::spawn(move || alerts.iter().count());
    }
    thread::spawn(|| loop {
        thread::sleep(Duration::from_millis(10));
    });
    let (parsed, to_enrich) = sync_channel(4);
    let (enriched, to_index) = sync_channel(4);
    let enricher = thread::spawn(move || {
        for event in to_enrich {
            enriched.send(geocode_address(event)).unwrap();
        }
    });
    let indexer = thread::spawn(move || to_index.iter().map(index_event).sum::<u64>());
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(1400) {
        parsed.send(parse_event(start.elapsed().as_secs())).unwrap();
    }
    drop(parsed);
    enricher.join().unwrap();
    println!("{}", indexer.join().unwrap());
}
