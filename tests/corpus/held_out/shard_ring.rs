// Three threads each lock their shard and then the next one's, which closes a ring.
// kind: deadlock
// stop: 1.8
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

const SHARDS: usize = 3;

#[inline(never)]
fn hand_over(from: &Mutex<Vec<u32>>, to: &Mutex<Vec<u32>>) {
    let mut source = from.lock().unwrap();
    // Stands for writing the move to a log before it is made.
    thread::sleep(Duration::from_millis(30));
    let mut target = to.lock().unwrap();
    target.extend(source.pop());
}

fn main() {
    let shards: Vec<Mutex<Vec<u32>>> = (0..SHARDS).map(|_| Mutex::new((0..100).collect())).collect();
    thread::spawn(|| loop {
        thread::sleep(Duration::from_millis(100));
        println!("alive");
    });
    thread::scope(|scope| {
        for (index, shard) in shards.iter().enumerate() {
            let next = &shards[(index + 1) % SHARDS];
            scope.spawn(move || loop {
                thread::sleep(Duration::from_millis(100));
                hand_over(shard, next);
            });
        }
    });
}
