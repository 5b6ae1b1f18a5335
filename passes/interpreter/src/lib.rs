//! Runs a kernel in the portable dialects, target intrinsics included, at any stage before instruction selection.
//!
//! It is an oracle for the passes, so its arithmetic is its own. An op that breaks the promise of one of its flags
//! gives junk, and undefined behaviour that can be seen stops the run.

mod access;
mod amdgpu;
mod evaluate;
mod floats;
mod frame;
mod integers;
mod nvidia;
mod program;
mod run;
mod shapes;
mod step;

pub use evaluate::{Evaluated, evaluate};
use stepwell_device::Memory;
pub use stepwell_device::{Arg, Buffer, Launch, Stats};
pub use stepwell_dialects::Vendor;
use stepwell_ir::{Diagnostic, Loc, Module, Result};

/// Runs a kernel of a verified module, and updates the buffers. An error points at the op that stopped the run.
pub fn interpret(module: &Module, vendor: Vendor, launch: &Launch, buffers: &mut [Buffer<'_>]) -> Result<Stats> {
    launch.check(buffers.len()).map_err(|message| Diagnostic::new(Loc::UNKNOWN, message))?;
    let (mut memory, addresses) = Memory::with_buffers(buffers);
    let program = program::Program::load(module, vendor, launch, &mut memory, &addresses)?;
    let stats = run::grid(&program, &mut memory)?;
    memory.finish(buffers);
    Ok(stats)
}
