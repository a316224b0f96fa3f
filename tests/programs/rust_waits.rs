//! Rust's waits. Each case blocks a thread named `waiter` once, for 40 ms or more, and prints how long.
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

fn waiter_is_asleep() -> bool {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    tasks
        .flat_map(|task| fs::read_to_string(task.unwrap().path().join("stat")))
        .any(|stat| stat.contains("(waiter) S"))
}

#[inline(never)]
fn timed_wait(wait: impl FnOnce()) -> Duration {
    let began = Instant::now();
    wait();
    began.elapsed()
}

fn one_wait(wait: impl FnOnce() + Send, end_wait: impl FnOnce()) {
    thread::scope(|scope| {
        let waiter = thread::Builder::new()
            .name("waiter".into())
            .spawn_scoped(scope, || timed_wait(wait))
            .unwrap();
        // Twice, since a starting thread may sleep for a moment on a lock of the runtime.
        for _ in 0..2 {
            while !waiter_is_asleep() {
                thread::yield_now();
            }
            thread::sleep(Duration::from_millis(40));
        }
        end_wait();
        println!("{}", waiter.join().unwrap().as_nanos());
    });
}

fn main() {
    let (mutex, rwlock, changed) = (Mutex::new(()), RwLock::new(()), Condvar::new());
    let (sender, receiver) = mpsc::channel();
    match env::args().nth(1).unwrap().as_str() {
        "mutex" => {
            let guard = mutex.lock();
            one_wait(|| drop(mutex.lock()), || drop(guard))
        }
        "rwlock" => {
            let guard = rwlock.write();
            one_wait(|| drop(rwlock.read()), || drop(guard))
        }
        "condvar" => one_wait(|| drop(changed.wait(mutex.lock().unwrap())), || changed.notify_one()),
        "channel" => one_wait(move || receiver.recv().unwrap(), || sender.send(()).unwrap()),
        other => panic!("no case is called {}", other),
    }
}
