//! The sizes past which input is refused. Readers check them, so that passes need not.

/// Bytes of source text.
pub const SOURCE_BYTES: usize = 1 << 28;
/// Depth of regions, types, attributes and constant expressions.
pub const NESTING: usize = 200;
/// Bits of an integer type.
pub const INT_BITS: u32 = 4096;
/// Lanes of a one-dimensional vector.
pub const VECTOR_LANES: u32 = 2047;
/// Results of one op, and scalars in one aggregate value.
pub const RESULTS: usize = 16_384;
/// Bytes of one global variable or stack allocation.
pub const OBJECT_BYTES: u64 = (1 << 32) - 1;
