//! Launch files and their arrays.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| stepwell_fuzz_readers::read_launch(input));
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    stepwell_fuzz_readers::mutate(data, size, max_size, seed)
});
