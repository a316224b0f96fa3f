// The usual pool of a Rust server: one worker waits on the channel with the Mutex held, and the rest wait for the
// Mutex. Only a monitor calls, five times a second.
// kind: none
// stop: 2
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{channel, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

#[inline(never)]
fn serve(clients: &Mutex<Receiver<TcpStream>>) {
    loop {
        let mut client = clients.lock().unwrap().recv().unwrap();
        client.write_all(b"ok").unwrap();
    }
}

#[inline(never)]
fn monitor(address: SocketAddr) {
    loop {
        thread::sleep(Duration::from_millis(200));
        TcpStream::connect(address).unwrap().read_exact(&mut [0; 2]).unwrap();
    }
}

fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (accepted, clients) = channel();
    let clients = Arc::new(Mutex::new(clients));
    for _ in 0..6 {
        let clients = Arc::clone(&clients);
        thread::spawn(move || serve(&clients));
    }
    thread::spawn(move || monitor(address));
    for client in listener.incoming() {
        accepted.send(client.unwrap()).unwrap();
    }
}
