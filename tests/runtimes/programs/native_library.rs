// A library for the tests of native symbols, with the names and the inlining of Rust.
pub mod basket {
    #[inline(never)]
    pub fn total<T: Copy + Into<u64>>(prices: &[T]) -> u64 {
        prices.iter().map(|&price| price.into()).filter(|price| price % 3 != 0).sum()
    }
}

#[no_mangle]
pub extern "C" fn entry(count: u32) -> u64 {
    basket::total(&(0..count).collect::<Vec<u32>>())
}
