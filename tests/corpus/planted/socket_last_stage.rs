// Threads relay chunks over loopback and a Unix socket. The last one verifies them slowly, so the others block on
// replies and on full buffers.
// function: .*::verify_signature
// events: +cpu
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

const CHUNK: usize = 32 * 1024;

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
fn verify_signature(chunk: &[u8]) -> bool {
    compute!(6000);
    chunk[0] == 1
}

#[inline(never)]
fn archive(mut input: UnixStream) {
    let mut chunk = [0; CHUNK];
    while input.read_exact(&mut chunk).is_ok() {
        assert!(verify_signature(&chunk));
    }
}

#[inline(never)]
fn relay(mut client: TcpStream, mut output: UnixStream) {
    let mut chunk = [0; CHUNK];
    while client.read_exact(&mut chunk).is_ok() {
        compute!(400);
        output.write_all(&chunk).unwrap();
        client.write_all(b"k").unwrap();
    }
}

#[inline(never)]
fn upload(mut server: TcpStream) {
    server.set_nodelay(true).unwrap();
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(1400) {
        compute!(300);
        server.write_all(&[1; CHUNK]).unwrap();
        server.read_exact(&mut [0]).unwrap();
    }
}

fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (client, _) = listener.accept().unwrap();
    thread::spawn(move || listener.incoming().count());
    let (output, input) = UnixStream::pair().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| archive(input));
        scope.spawn(|| relay(client, output));
        scope.spawn(|| upload(server));
    });
}
