//! A global allocator of the program's own: over a static array, or with `--cfg jemalloc` over that one's functions
//! under the prefix that Rust's crate gives them. It loses one block of 3 MB.
#![allow(unexpected_cfgs)]
use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;

struct Own;

#[cfg(not(jemalloc))]
unsafe impl GlobalAlloc for Own {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        use std::sync::atomic::{AtomicUsize, Ordering};
        #[repr(align(64))]
        struct Heap([u8; 8 << 20]);
        static mut HEAP: Heap = Heap([0; 8 << 20]);
        static USED: AtomicUsize = AtomicUsize::new(0);
        let at = USED.fetch_add((layout.size() + 127) / 64 * 64, Ordering::Relaxed);
        std::ptr::addr_of_mut!(HEAP.0).cast::<u8>().add(at)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        block.write_bytes(0, layout.size());
    }
}

#[cfg(jemalloc)]
extern "C" {
    fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
    fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
}

#[cfg(jemalloc)]
unsafe impl GlobalAlloc for Own {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        _rjem_mallocx(layout.size(), 0)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        _rjem_sdallocx(block, layout.size(), 0)
    }
}

#[global_allocator]
static OWN: Own = Own;

#[inline(never)]
fn lose() {
    std::mem::forget(black_box(vec![1u8; 3_000_000]));
}

#[inline(never)]
fn churn() {
    for _ in 0..1000 {
        black_box(vec![1u8; 100]);
    }
}

fn main() {
    std::thread::spawn(lose).join().unwrap();
    churn();
}
