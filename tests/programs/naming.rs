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
        std::hint::black_box(Vec::with_capacity(size))
    }
}

fn main() {
    assert_eq!(store::Crate::fill(std::hint::black_box(54321)), 54321);
}
