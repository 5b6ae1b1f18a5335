//! The dialects above machine code: upstream MLIR's, our `sw`, and the targets' intrinsics.
//!
//! Dialect slots: `builtin` 0, `ptr` 1, `arith` 2, `func` 3, `cf` 4, `math` 5, `vector` 6, `ub` 7, `sw` 8, NVVM and
//! AMDGCN intrinsics 9 and 10, `nvptx` 11, `amdgpu` 12, `scf` 13, `index` 14, `memref` 15, `gpu` 16, `llvm` 17,
//! and upstream's `nvvm` and `rocdl` 18 and 19.
//! Type families: `ptr` 4, `nvptx` 5, `amdgpu` 6 to 9, and `llvm` 10.

pub mod abi;
pub mod arith;
pub mod cf;
mod checks;
mod constants;
mod emit;
mod formats;
pub mod func;
mod function;
pub mod global;
pub mod gpu;
mod gpu_vendor;
pub mod index;
pub mod intrinsic;
mod layout;
pub mod llvm;
mod llvm_attributes;
pub mod math;
pub mod memory;
pub mod memref;
pub mod nvvm;
pub mod ptr;
pub mod rocdl;
pub mod scf;
pub mod sw;
pub mod ub;
pub mod vector;
pub mod vendor;

pub use constants::{Constants, float_bits, low_mask, sign_extend};
pub use emit::Emit;
pub use formats::{DYNAMIC, attr_text};
pub use gpu_vendor::Vendor;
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
    &scf::DIALECT,
    &index::DIALECT,
    &memref::DIALECT,
    &gpu::DIALECT,
    &llvm::DIALECT,
    &vendor::nvvm::DIALECT,
    &vendor::rocdl::DIALECT,
];
