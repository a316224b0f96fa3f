// The third of four stages sleeps before each call to keep to a quota, and the rest back up or starve.
// function: .*::geocode_address
use std::sync::mpsc::{channel, sync_channel, Receiver};
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
fn normalize_address(address: String) -> String {
    address.trim().to_uppercase()
}

#[inline(never)]
fn geocode_address(address: String) -> String {
    thread::sleep(Duration::from_millis(8));
    format!("{address};51.5;-0.1")
}

fn stage(name: &str, input: Receiver<String>, step: fn(String) -> String) -> Receiver<String> {
    let (output, next) = sync_channel(4);
    let body = move || input.iter().for_each(|row| output.send(step(row)).unwrap());
    thread::Builder::new().name(name.into()).spawn(body).unwrap();
    next
}

fn main() {
    let mut retries = Vec::new();
    for _ in 0..5 {
        let (sender, failed) = channel::<String>();
        retries.push(sender);
        thread::spawn(move || failed.iter().count());
    }
    thread::spawn(|| loop {
        thread::sleep(Duration::from_millis(50));
    });

    let (rows, raw) = sync_channel(4);
    thread::spawn(move || {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(1400) {
            rows.send(String::from(" 12 mill lane ")).unwrap();
        }
    });
    let clean = stage("normalize", raw, normalize_address);
    let located = stage("geocode", clean, geocode_address);
    println!("{} bytes", located.iter().map(|row| row.len()).sum::<usize>());
}
