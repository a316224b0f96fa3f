//! Rust functions whose names are known.
mod store {
    pub struct Crate;

    impl Crate {
        #[inline(never)]
        pub fn fill(size: usize) -> usize {
            reserve(size).capacity()
        }
    }

    #[inline(always)]
    fn reserve(size: usize) -> Vec<u8> {
        let block = Vec::with_capacity(size);
        super::opaque(&block.as_ptr());
        block
    }
}

/// Debian 12's compiler has no `black_box`.
fn opaque<T: Copy>(value: &T) -> T {
    unsafe { std::ptr::read_volatile(value) }
}

fn main() {
    assert_eq!(store::Crate::fill(opaque(&54321)), 54321);
}
