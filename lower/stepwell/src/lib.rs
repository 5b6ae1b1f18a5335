//! A GPU compiler back end without LLVM: from LLVM IR or MLIR to PTX and AMDGPU code objects.

mod compiler;
mod error;
mod targets;

pub use compiler::{Compiler, Language, Settings, Unit};
pub use error::{Error, Place};
pub use stepwell_dialects as dialects;
pub use stepwell_ir as ir;
pub use stepwell_passes as passes;
pub use stepwell_passes::{Argument, FileType, Kernel, OptLevel, Output};
