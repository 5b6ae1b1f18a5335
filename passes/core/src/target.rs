//! What the shared passes ask of a target, and what they leave for it.
//!
//! After `legalize`, a function holds only these:
//!
//! - **Scalars:** `i1`, `i32`, `i64`, the four floats and pointers. `i8` and `i16` are left only as the type of a load, a
//!   store, an argument, a call's value, an intrinsic's or a lane, next to an extension, a truncation or a bitcast.
//!   No `i1` is loaded or stored. Block arguments are never of these storage types.
//! - **Pairs:** two lanes of `i16`, `f16` or `bf16`. They are built, taken apart, repacked to and from `i32`, passed to
//!   blocks and functions, and computed on where [`Target::is_legal`] says so.
//! - **Tuples:** vectors of 32- or 64-bit lanes, which are only built, taken apart, loaded, stored, given to and taken
//!   from intrinsics and assembly, passed to blocks if they come from an intrinsic, and computed on as two lanes where
//!   [`Target::is_legal`] says so. Any other vector that an intrinsic has is repacked from or to a tuple or an integer.
//! - **Ops** on them for which [`Target::is_legal`] holds, or for which no expansion is known; selection refuses those.
//!   `vector.insert`, `vector.broadcast`, the block copies and the dynamic lane ops are gone, and so is
//!   `cf.switch` unless [`Target::has_jump_tables`].
//! - **Accesses** that [`Target::allows_access`], and atomics that [`Target::has_atomic`].
//! - **Constants** that are scalars, in the entry block; and every `ptr.ptr_add` has an offset of its index type.

use std::any::Any;

use stepwell_dialects::Space;
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::memory::Access;
use stepwell_ir::{Align, Body, Op, Opcode, Type};

/// A load, a store or an atomic, as far as its address matters.
#[derive(Clone, Copy, Debug)]
pub struct MemoryUse {
    /// The op.
    pub opcode: Opcode,
    /// The space of its address.
    pub space: Space,
    /// The bytes that it touches.
    pub bytes: u64,
    /// What the address is a multiple of.
    pub align: Align,
    /// Its properties.
    pub access: Access,
    /// Whether all lanes have the same address. Always false unless [`Target::has_scalar_unit`].
    pub is_uniform: bool,
}

/// A way to split an address: a base pointer, perhaps a 32-bit unsigned index, and a constant.
#[derive(Clone, Copy, Debug)]
pub struct AddressForm {
    /// Whether all lanes have the same base.
    pub uniform_base: bool,
    /// Whether there is an index.
    pub has_index: bool,
    /// The constant.
    pub offset: i64,
    /// Whether the address without the constant is known to point into the same object, and so did not wrap.
    pub base_in_bounds: bool,
}

/// A processor, as the shared passes see it.
pub trait Target: Any + Send + Sync {
    /// The name that `-mcpu` takes.
    fn name(&self) -> &str;

    /// The target triple of a module that names none.
    fn triple(&self) -> &'static str;

    /// The data layout string of a module that names none.
    fn data_layout(&self) -> &'static str;

    /// The threads of a warp or a wave.
    fn warp_size(&self) -> u32;

    /// Whether values that all lanes share are cheaper to compute and to keep.
    fn has_scalar_unit(&self) -> bool;

    /// The least and the greatest result of an intrinsic, as signed numbers, where the hardware bounds it.
    fn intrinsic_range(&self, body: &Body, op: Op, bounds: LaunchBounds) -> Option<(i64, i64)>;

    /// Whether selection takes this elementwise op, given the types of its last operand and its first result.
    /// For two-lane vectors it says whether there is a packed instruction.
    fn is_legal(&self, opcode: Opcode, operand: Type, result: Type) -> bool;

    /// Whether `sw.log2_estimate` is within 1 ulp near 1 too, and not only within 2^-22.
    fn has_accurate_log2(&self) -> bool {
        false
    }

    /// Whether `arith.minnumf` and `arith.maxnumf` give a NaN if an operand is a signalling one.
    fn minds_signalling_nans(&self) -> bool {
        false
    }

    /// Whether one instruction can make this load or store, of 1, 2, 4, 8, 12, 16, 32 or 64 bytes.
    fn allows_access(&self, access: &MemoryUse) -> bool;

    /// Whether one instruction can make this `sw.atomic_rmw` or `sw.compare_exchange` of `ty`.
    fn has_atomic(&self, access: &MemoryUse, ty: Type) -> bool;

    /// Which operand of an intrinsic is an address that can be folded, and the access that it makes.
    fn intrinsic_access(&self, _body: &Body, _op: Op) -> Option<(usize, MemoryUse)> {
        None
    }

    /// Whether the access can take its address in this form. A bare base must always fit.
    fn address_fits(&self, access: &MemoryUse, form: &AddressForm) -> bool;

    /// Whether selection takes a `cf.switch` on an `i32` whose cases are small numbers, as a jump through a table.
    fn has_jump_tables(&self) -> bool {
        false
    }

    /// The most 32-bit words of a private array that are better in registers although it is indexed at run time.
    fn max_indexed_words(&self) -> u32 {
        0
    }
}
