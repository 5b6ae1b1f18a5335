//! The PTX simulator. Each instruction is turned into a closure over a whole warp as the text is read.

mod access;
mod body;
mod collective;
mod control;
mod decode;
mod floats;
mod integers;
mod matrix;
mod module;
mod run;
mod tokens;
mod warp;

use stepwell_device::{Buffer, Launch, Memory, Stats};
use stepwell_ir::Source;

use crate::Error;

/// An error at a byte of the text.
type Refusal = (usize, String);

fn locate(text: &str, (offset, message): Refusal) -> Error {
    let (line, column, _) = Source { name: "", text }.locate(offset);
    Error { position: Some((line, column)), message }
}

pub(crate) fn is_ptx(text: &str) -> bool {
    tokens::Tokens::new(text).peek().starts_with('.')
}

/// What a driver must know to launch a kernel.
pub(crate) struct Outline {
    pub parameter_sizes: Vec<usize>,
    /// The program has calls or dynamic allocations.
    pub needs_stack: bool,
}

/// Reads the declarations alone, so that a card can run instructions that the simulator does not know.
pub(crate) fn outline(text: &str, launch: &Launch) -> Result<Outline, Error> {
    let program = module::read(text, launch, &mut Memory::default(), false).map_err(|refusal| locate(text, refusal))?;
    let parameter_sizes = program.kernel(launch)?.parameters.iter().map(|parameter| parameter.size).collect();
    Ok(Outline { parameter_sizes, needs_stack: program.needs_stack })
}

pub(crate) fn run(text: &str, launch: &Launch, buffers: &mut [Buffer<'_>]) -> Result<Stats, Error> {
    let (mut memory, addresses) = Memory::with_buffers(buffers);
    let program = module::read(text, launch, &mut memory, true).map_err(|refusal| locate(text, refusal))?;
    let stats = run::grid(&program, launch, &mut memory, &addresses)?;
    memory.finish(buffers);
    Ok(stats)
}
