// A collector reads results until every sender is gone, but keeps a sender itself. The workers end, the heartbeat goes
// on, and the collector waits for good.
// kind: hang
// function: .*::collect_results
// stop: 2
use std::sync::mpsc::{channel, Sender};
use std::thread;
use std::time::Duration;

#[inline(never)]
fn crawl(results: Sender<u64>) {
    for page in 0..50 {
        thread::sleep(Duration::from_millis(3));
        results.send(page).unwrap();
    }
}

#[inline(never)]
fn collect_results() -> u64 {
    let (results, inbox) = channel();
    for _ in 0..3 {
        let results = results.clone();
        thread::spawn(move || crawl(results));
    }
    inbox.iter().sum()
}

#[inline(never)]
fn heartbeat() {
    loop {
        thread::sleep(Duration::from_millis(20));
    }
}

fn main() {
    thread::spawn(heartbeat);
    println!("{}", collect_results());
}
