//! The code object loader and the gfx942 simulator.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| stepwell_fuzz_readers::simulate(input));
