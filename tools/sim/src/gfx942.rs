//! The gfx942 simulator. It takes the opcodes and operand kinds from the compiler's table, and nothing else.

mod access;
mod counters;
mod cycles;
mod decode;
mod hazards;
mod loader;
mod operands;
mod permute;
mod run;
mod scalar;
mod scalar_memory;
mod untaken;
mod vector;
mod wave;

use stepwell_device::{Buffer, Launch, Memory, Stats};

pub(crate) fn run(code_object: &[u8], launch: &Launch, buffers: &mut [Buffer<'_>]) -> Result<Stats, String> {
    let (mut memory, addresses) = Memory::with_buffers(buffers);
    let kernel = loader::load(code_object, launch, &mut memory, &addresses)?;
    let stats = run::grid(&kernel, launch, &mut memory)?;
    memory.finish(buffers);
    Ok(stats)
}
