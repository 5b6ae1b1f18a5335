//! The sizes past which input is refused. Readers check most of them, so that passes need not.

use crate::{Loc, Result, bail};

/// Bytes of source text, and those that MLIR's aliases stand for.
pub const SOURCE_BYTES: usize = 1 << 28;
/// Depth of regions, types, attributes and constant expressions.
pub const NESTING: usize = 200;
/// Depth of loops for AMDGPU, where each block costs time for each loop around it.
pub const LOOP_DEPTH: usize = 4096;
/// Bits of an integer type.
pub const INT_BITS: u32 = 4096;
/// Lanes of a one-dimensional vector.
pub const VECTOR_LANES: u32 = 2047;
/// Bits of a vector that is computed on.
pub const VECTOR_BITS: u32 = 1 << 17;
/// Ops that splitting wide types may add to a function, beyond 16 for each that it has.
pub const ADDED_OPS: usize = 1 << 21;
/// Results of one op, and scalars in one aggregate value.
pub const RESULTS: usize = 16_384;
/// Bytes of one global variable or stack allocation.
pub const OBJECT_BYTES: u64 = (1 << 32) - 1;
/// Bytes of a variable's initial value, up to the last that is not zero.
pub const INITIAL_BYTES: u64 = 1 << 28;

/// Refuses a text of more than [`SOURCE_BYTES`].
pub fn check_source(text: &str) -> Result<()> {
    if text.len() > SOURCE_BYTES {
        bail!(Loc::UNKNOWN, "the input is past the limit of {SOURCE_BYTES} bytes");
    }
    Ok(())
}
