// Ten handlers share two connections, and keep theirs during a slow call that does not need it.
// function: .*::notify_webhook
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

struct Pool {
    free: Mutex<Vec<u32>>,
    returned: Condvar,
}

impl Pool {
    #[inline(never)]
    fn take(&self) -> u32 {
        let free = self.free.lock().unwrap();
        let mut free = self.returned.wait_while(free, |free| free.is_empty()).unwrap();
        free.pop().unwrap()
    }

    #[inline(never)]
    fn give_back(&self, connection: u32) {
        self.free.lock().unwrap().push(connection);
        self.returned.notify_one();
    }
}

#[inline(never)]
fn notify_webhook(sent: &mut Vec<Instant>) {
    thread::sleep(Duration::from_millis(12));
    sent.push(Instant::now());
}

fn main() {
    let pool = Pool {
        free: Mutex::new(vec![1, 2]),
        returned: Condvar::new(),
    };
    for _ in 0..12 {
        thread::spawn(thread::park);
    }
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                let mut sent = Vec::new();
                while start.elapsed() < Duration::from_millis(1400) {
                    let connection = pool.take();
                    notify_webhook(&mut sent);
                    pool.give_back(connection);
                    thread::sleep(Duration::from_millis(1));
                }
            });
        }
    });
}
