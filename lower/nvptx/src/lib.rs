//! The NVPTX back end. NVIDIA's assembler allocates registers and schedules, so this selects instructions and prints.

mod by_value;
mod emit;
mod names;
mod processor;
mod select;
mod slots;

use stepwell_ir::{Diagnostic, Loc, Module, Result};
use stepwell_passes::{Backend, FileType, OptLevel, Output, Pass, pipelines};

pub use crate::processor::Processor;

static LOWER_BY_VALUE: Pass = Pass::function(
    "nvptx-lower-by-value",
    "Read `byval` parameters in place or copy them, and load `byval` arguments",
    by_value::run,
);

static LOWER_TO_NVPTX: Pass = Pass::function("lower-to-nvptx", "Select PTX instructions", select::run);

/// The passes of this back end.
pub static PASSES: &[Pass] = &[LOWER_BY_VALUE, LOWER_TO_NVPTX];

impl Backend for Processor {
    fn pipeline(&self, level: OptLevel) -> Vec<Pass> {
        [
            pipelines::inline(),
            vec![LOWER_BY_VALUE],
            pipelines::simplify(level),
            pipelines::legalize(),
            pipelines::addresses(level),
            vec![LOWER_TO_NVPTX],
        ]
        .concat()
    }

    fn emit(&self, module: &Module, file_type: FileType) -> Result<Output> {
        if file_type != FileType::Assembly {
            return Err(Diagnostic::new(
                Loc::UNKNOWN,
                "NVIDIA's binary format is not public; use `-filetype=asm`, and `ptxas` on the result",
            ));
        }
        emit::module(self, module)
    }
}
