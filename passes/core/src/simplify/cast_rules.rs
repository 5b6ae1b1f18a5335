//! Rules for conversions between integers, and for pointers.

use stepwell_dialects::arith::*;
use stepwell_dialects::ptr::{PtrAdd, PtrAddFlags};
use stepwell_dialects::sw::{Freeze, IntToPtr, PtrToInt, Repack, SpaceCast};
use stepwell_dialects::{Emit, PointerType, Space, low_mask};
use stepwell_ir::{Props, Type, Value};

use super::integer_rules::{NSW, NUW, within};
use crate::simplify::{self, Simplifier, rules};

/// The promises that hold for one add in place of two.
fn both(first: u64, second: u64) -> u64 {
    let (first, second) = (PtrAddFlags::unpack(first), PtrAddFlags::unpack(second));
    PtrAddFlags::new(first.inbounds() && second.inbounds(), false, first.nuw() && second.nuw()).pack()
}

/// Whether an integer can be computed on once the function is legal.
fn is_register(s: &Simplifier<'_>, value: Value) -> bool {
    s.width(value) <= 64 && s.is_legal(AndI, value)
}

/// Whether the sum of two offsets is the offset of their sum.
fn adds_up(s: &Simplifier<'_>, pointer: Value, offsets: [Value; 2]) -> bool {
    let index = s.body.ty(pointer).space().and_then(|space| s.layout.index_type(space).int_bits());
    s.body.ty(offsets[0]) == s.body.ty(offsets[1]) && Some(s.width(offsets[0])) >= index
}

rules! {
    pub static RULES;

    zext_twice: ExtUI(ExtUI[f](x)) => ExtUI[f](x);
    zext_of_fitting: ExtUI(t @ TruncI[f](x)) if s.width(x) <= 64 && (f & NUW != 0 || s.fact(x).fits_unsigned(s.width(t))) => { s.resize(x, ty, false) };
    zext_of_trunc: ExtUI(t @ TruncI(x)) if s.body.ty(x) == ty && (s.width(t) != 32 || s.target.is_none()) && s.width(t) > 1 && is_register(s, x)
        => AndI(x, Const(low_mask(s.width(t)) as i64));
    sext_twice: ExtSI(ExtSI(x)) => ExtSI(x);
    sext_non_negative: ExtSI(x) if s.is_non_negative(x) => ExtUI[1](x);
    sext_of_fitting: ExtSI(t @ TruncI[f](x)) if s.width(x) <= 64 && (f & NSW != 0 || s.fact(x).fits_signed(s.width(t))) => { s.resize(x, ty, true) };
    trunc_twice: TruncI(TruncI(x)) => TruncI(x);
    trunc_of_zext: TruncI(ExtUI(x)) => { s.resize(x, ty, false) };
    trunc_of_sext: TruncI(ExtSI(x)) => { s.resize(x, ty, true) };
    trunc_drops_mask: TruncI(AndI(x, Const(c))) if !c as u64 & low_mask(bits) == 0 => TruncI(x);
    trunc_drops_or: TruncI(OrI(x, y)) if s.is_clear(y, low_mask(bits) as i64) => TruncI(x);
    trunc_drops_addend: TruncI(AddI(x, y)) if s.is_clear(y, low_mask(bits) as i64) => TruncI(x);
    trunc_drops_sext: TruncI(ShRSI(ShLI(x, Const(a)), Const(b))) if a == b && within(a, s.width(x) - bits + 1) => TruncI(x);

    bitcast_to_same: Bitcast(x) if s.body.ty(x) == ty => x;
    bitcast_twice: Bitcast(Bitcast(x)) => { s.bitcast(x, ty) };
    bitcast_of_repack: Bitcast(Repack(x)) if s.target.is_none() => { s.bitcast(x, ty) };
    freeze_twice: Freeze(x @ Freeze(y)) => x;

    add_no_offset: PtrAdd(p, 0) if s.body.ty(p) == ty => p;
    gather_offsets: PtrAdd[f](PtrAdd[g](p, a @ Constant()), b @ Constant()) if adds_up(s, p, [a, b]) && s.body.ty(p) == ty => PtrAdd[both(f, g)](p, AddI(a, b));
    offset_from_null: PtrAdd(IntToPtr(zero @ Constant()), x) if s.const_int(zero) == Some(0) && s.body.ty(zero) == s.body.ty(x) && s.const_int(x).is_none() => IntToPtr(x);
    address_of_integer: PtrToInt(IntToPtr(x)) if s.body.ty(x) == ty => x;
    pointer_of_address: IntToPtr(PtrToInt(p)) if s.body.ty(p) == ty => p;
    cast_to_same_space: SpaceCast(p) if s.body.ty(p) == ty => p;
    cast_and_back: SpaceCast(wide @ SpaceCast(p)) if s.body.ty(p) == ty && s.body.ty(wide).space() == Some(Space::GENERIC) => p;
    widen_bool_back: TruncI(Select(c, Const(a), Const(b))) if ty == Type::I1 => Select(c, Const(a), Const(b));
}
