//! The dialects above machine code: upstream MLIR's, our `sw`, and the targets' intrinsics.
//!
//! Dialect slots: `builtin` 0, `ptr` 1, `arith` 2, `func` 3, `cf` 4, `math` 5, `vector` 6, `ub` 7, `sw` 8, NVVM and
//! AMDGCN intrinsics 9 and 10, `nvptx` 11, `amdgpu` 12, and 13 to 23 for the dialects that only MLIR input uses.
//! Type families: `ptr` 4, `nvptx` 5, `amdgpu` 6 to 9, and 10 to 15 for MLIR input.

pub mod abi;
pub mod arith;
pub mod cf;
mod constants;
mod emit;
pub mod func;
pub mod global;
pub mod intrinsic;
mod layout;
pub mod math;
pub mod memory;
pub mod nvvm;
pub mod ptr;
pub mod rocdl;
pub mod sw;
pub mod ub;
pub mod vector;

pub use constants::{Constants, float_bits, low_mask, sign_extend};
pub use emit::Emit;
pub use layout::DataLayout;
pub use ptr::{PointerType, Space};
use stepwell_ir::Dialect;

/// Every dialect of this crate.
pub static DIALECTS: &[&Dialect] = &[
    &ptr::DIALECT,
    &arith::DIALECT,
    &func::DIALECT,
    &cf::DIALECT,
    &math::DIALECT,
    &vector::DIALECT,
    &ub::DIALECT,
    &sw::DIALECT,
    &nvvm::DIALECT,
    &rocdl::DIALECT,
];
