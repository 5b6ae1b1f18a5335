//! The passes that take MLIR input, calls of vendors' libraries and the math functions down to the portable ops.
//!
//! They leave what the LLVM importer gives: one flat module of `func`, `cf`, `arith`, `math`, `ptr`, `vector`, `sw` and
//! intrinsics, on numbers, pointers and vectors of them. Each returns at once from code that has nothing for it.

mod attributes;
mod branches;
mod globals;
mod hardware;
mod library;
mod math;
mod portable;
mod rules;
mod scf;
mod symbols;
mod types;

pub use library::CONVERT_LIBRARY_CALLS;
pub use math::EXPAND_MATH;
pub use portable::CONVERT_TO_PORTABLE;
pub use rules::RULES;
pub use scf::CONVERT_SCF_TO_CF;
use stepwell_passes::Pass;
pub use symbols::CONVERT_GPU_MODULE;

/// Every pass of this crate, in the order in which they run before a target's own.
pub static PASSES: &[Pass] =
    &[CONVERT_GPU_MODULE, CONVERT_SCF_TO_CF, CONVERT_TO_PORTABLE, CONVERT_LIBRARY_CALLS, EXPAND_MATH];
