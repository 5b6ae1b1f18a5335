//! Compiles kernels through the public API for both targets, and runs them on the simulators.
//!
//! With `STEPWELL_CUDA` set, the PTX runs on the first NVIDIA card.

mod builder;
mod math;
mod mlir;

use stepwell::Output;
use stepwell_sim::{Arg, Buffer, Device, Launch};

const CPUS: [&str; 2] = ["sm_90", "gfx942"];

/// Runs the first kernel, whose parameters are these arrays, and gives what they hold afterwards.
fn run<const N: usize>(output: &Output, blocks: u32, block: [u32; 3], arrays: [Vec<u32>; N]) -> [Vec<u32>; N] {
    let on_card = std::env::var_os("STEPWELL_CUDA").is_some() && !output.bytes.starts_with(b"\x7fELF");
    let mut arrays = arrays.map(|words| words.into_iter().map(u32::to_le_bytes).collect::<Vec<_>>());
    let mut buffers = arrays.each_mut().map(|words| Buffer { name: "an array", bytes: words.as_flattened_mut() });
    let mut launch = Launch::new(
        &output.kernels[0].name,
        [blocks, 1, 1],
        block,
        (0..N).map(|index| Arg::Buffer { index, offset: 0 }).collect(),
    );
    launch.shared_bytes = 1024;
    stepwell_sim::run(&output.bytes, if on_card { Device::Cuda } else { Device::Simulator }, &launch, &mut buffers)
        .unwrap();
    arrays.map(|words| words.into_iter().map(u32::from_le_bytes).collect())
}
