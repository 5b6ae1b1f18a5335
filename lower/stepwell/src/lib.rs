//! A GPU compiler back end without LLVM: from LLVM IR or MLIR to PTX and AMDGPU code objects.
//!
//! A [`Compiler`] takes text, or a [`Program`](build::Program) built in Rust, and gives the code with what a launch needs.
//!
//! ```
//! use stepwell::build::*;
//! use stepwell::{Compiler, Settings};
//!
//! let compiler = Compiler::new(Settings::for_cpu("sm_90"))?;
//! let mut program = Program::new(&compiler);
//! program.kernel("count", None, &[BUFFER], |b, buffers| {
//!     let index = b.global_id(Axis::X);
//!     b.write(buffers[0], index, index);
//! });
//! let output = compiler.compile_program(program)?;
//! assert_eq!(output.kernels[0].arguments[0].size, 8);
//! assert!(String::from_utf8_lossy(&output.bytes).contains(".entry count"));
//! # Ok::<(), stepwell::Error>(())
//! ```
//!
//! [`ir`], [`dialects`] and [`passes`] are for embedders with a dialect or a pass of their own.

#![warn(missing_docs)]

pub mod build;
mod compiler;
mod error;
mod targets;

pub use compiler::{Compiler, Language, Settings, Unit};
pub use error::{Error, Place};
pub use stepwell_dialects as dialects;
pub use stepwell_ir as ir;
pub use stepwell_ir::Source;
pub use stepwell_passes as passes;
pub use stepwell_passes::{Argument, FileType, Kernel, OptLevel, Output};
