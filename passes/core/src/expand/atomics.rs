//! The atomics that a target lacks, as loops around a compare-exchange of the word that holds their value.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::memory::{Access, AtomicKind, Ordering};
use stepwell_dialects::{DataLayout, Emit, PointerType, Space, low_mask, sw};
use stepwell_ir::{Align, Build, Builder, Op, Result, Rewrite, Type, Value, bail};

use super::repeat;
use crate::{MemoryUse, Target};

pub fn expand(b: &mut Builder<'_>, op: Op, target: &dyn Target, layout: &DataLayout) -> Result<Rewrite> {
    let (opcode, access, address, ty) =
        (b.body.opcode(op), b.body.props::<Access>(op), b.body.operand(op, 0), b.ty(b.body.result(op)));
    let Some(space) = b.ty(address).space() else { bail!(b.loc, "expected a pointer") };
    let (bytes, align) = (layout.store_size(ty), access.align_for(layout.store_size(ty)));
    if space == Space::PRIVATE {
        let old = b.load(ty, address, Access::aligned(align));
        let new = updated(b, op, old, layout);
        b.store(new, address, Access::aligned(align));
        return Ok(Rewrite::With(old));
    }
    let query = MemoryUse { opcode, space, bytes, align, access, is_uniform: false };
    let is_natural = bytes.is_power_of_two() && align.bytes() >= bytes;
    if is_natural && target.has_atomic(&query, ty) {
        return Ok(Rewrite::Keep);
    }
    if let AtomicKind::Sub | AtomicKind::SubF = access.kind {
        let (is_int, value) = (access.kind == AtomicKind::Sub, b.body.operand(op, 1));
        let access = Access { kind: if is_int { AtomicKind::Add } else { AtomicKind::AddF }, ..access };
        if is_natural && target.has_atomic(&MemoryUse { access, ..query }, ty) {
            let value = if is_int { b.neg(value) } else { b.apply(arith::NegF, &[value]) };
            return Ok(Rewrite::With(b.build(sw::AtomicRmw { address, value, access })));
        }
    }
    let word = Type::int(8 * bytes.max(4) as u32);
    let access = Access { align: Some(align.max(Align::of(4))), kind: AtomicKind::Exchange, ..access };
    if !is_natural
        || !target.has_atomic(&MemoryUse { opcode: sw::CompareExchange, bytes: bytes.max(4), access, ..query }, word)
    {
        bail!(b.loc, "the target has no atomic access of {bytes} bytes with an alignment of {}", align.bytes());
    }

    let (address, shift) = if align.bytes() >= 4 {
        (address, b.int(word, 0))
    } else {
        word_around(b, address, layout.address_type(space))
    };
    let field = |b: &mut Builder<'_>, whole: Value| {
        let lowered = if bytes < 4 { b.shr_u(whole, shift) } else { whole };
        let bits = b.resize(lowered, Type::int(layout.bits(ty)), false);
        if ty.is_pointer() { b.convert(sw::IntToPtr, bits, ty) } else { b.bitcast(bits, ty) }
    };
    let place = |b: &mut Builder<'_>, bits: Value| {
        let widened = b.resize(bits, word, false);
        b.shl(widened, shift)
    };
    let others = |b: &mut Builder<'_>| {
        let mask = b.int(word, low_mask(8 * bytes as u32) as i64);
        let mask = b.shl(mask, shift);
        b.not(mask)
    };
    // These need no loop, as they can leave the rest of the word as it is.
    let whole = Access { kind: query.access.kind, ..access };
    if let (AtomicKind::And | AtomicKind::Or | AtomicKind::Xor, sw::AtomicRmw) = (whole.kind, opcode)
        && bytes < 4
        && ty.is_int()
        && target.has_atomic(&MemoryUse { bytes: 4, access: whole, ..query }, word)
    {
        let mut value = place(b, b.body.operand(op, 1));
        if whole.kind == AtomicKind::And {
            let others = others(b);
            value = b.or(value, others);
        }
        let old = b.build(sw::AtomicRmw { address, value, access: whole });
        return Ok(Rewrite::With(field(b, old)));
    }
    // The first value is only a guess, which the exchange checks.
    let guess = b.load(
        word,
        address,
        Access {
            align: access.align,
            ordering: Ordering::Monotonic,
            scope: stepwell_dialects::memory::Scope::SingleThread,
            ..Access::default()
        },
    );
    let [seen] = repeat(b, [guess], |b, [expected]| {
        let new = match whole.kind {
            // A carry out of the field is masked off, and none comes into it.
            kind @ (AtomicKind::Add | AtomicKind::Sub) if opcode == sw::AtomicRmw && bytes < 4 && ty.is_int() => {
                let (value, others) = (place(b, b.body.operand(op, 1)), others(b));
                let result =
                    b.apply(if kind == AtomicKind::Add { arith::AddI } else { arith::SubI }, &[expected, value]);
                let own = b.not(others);
                b.and(result, own)
            }
            _ => {
                let old = field(b, expected);
                let new = updated(b, op, old, layout);
                let new = as_integer(b, new, layout);
                if bytes < 4 { place(b, new) } else { new }
            }
        };
        let new = if bytes < 4 {
            let others = others(b);
            let kept = b.and(expected, others);
            b.or(kept, new)
        } else {
            new
        };
        let seen = b.build(sw::CompareExchange { address, expected, new, access });
        ([seen], b.compare(IntPredicate::Ne, seen, expected))
    });
    Ok(Rewrite::With(field(b, seen)))
}

fn as_integer(b: &mut Builder<'_>, value: Value, layout: &DataLayout) -> Value {
    let ty = Type::int(layout.bits(b.ty(value)));
    if b.ty(value).is_pointer() { b.convert(sw::PtrToInt, value, ty) } else { b.bitcast(value, ty) }
}

/// The aligned word that holds an address, and the bit at which the address lies in it.
fn word_around(b: &mut Builder<'_>, address: Value, address_type: Type) -> (Value, Value) {
    let number = b.convert(sw::PtrToInt, address, address_type);
    let (aligned, low) = (b.apply_int(arith::AndI, number, -4), b.resize(number, Type::I32, false));
    let byte = b.apply_int(arith::AndI, low, 3);
    (b.convert(sw::IntToPtr, aligned, b.ty(address)), b.apply_int(arith::ShLI, byte, 3))
}

/// What the op stores where memory held `old`.
fn updated(b: &mut Builder<'_>, op: Op, old: Value, layout: &DataLayout) -> Value {
    use AtomicKind::*;
    let value = b.body.operand(op, 1);
    if b.body.opcode(op) == sw::CompareExchange {
        let (lhs, rhs) = (as_integer(b, old, layout), as_integer(b, value, layout));
        let is_expected = b.compare(IntPredicate::Eq, lhs, rhs);
        return b.select(is_expected, b.body.operand(op, 2), old);
    }
    let opcode = match b.body.props::<Access>(op).kind {
        Exchange => return value,
        Nand => {
            let both = b.and(old, value);
            return b.not(both);
        }
        IncWrap => {
            let (wraps, zero, next) =
                (b.compare(IntPredicate::Uge, old, value), b.int(b.ty(old), 0), b.apply_int(arith::AddI, old, 1));
            return b.select(wraps, zero, next);
        }
        DecWrap => {
            let next = b.apply_int(arith::SubI, old, 1);
            return b.apply(arith::MinUI, &[next, value]);
        }
        SubCond => {
            let (fits, difference) = (b.compare(IntPredicate::Uge, old, value), b.sub(old, value));
            return b.select(fits, difference, old);
        }
        Add => arith::AddI,
        Sub => arith::SubI,
        And => arith::AndI,
        Or => arith::OrI,
        Xor => arith::XOrI,
        MaxS => arith::MaxSI,
        MinS => arith::MinSI,
        MaxU => arith::MaxUI,
        MinU => arith::MinUI,
        AddF => arith::AddF,
        SubF => arith::SubF,
        MaxNumF => arith::MaxNumF,
        MinNumF => arith::MinNumF,
        MaximumF => arith::MaximumF,
        MinimumF => arith::MinimumF,
        SubSat => sw::SubSatU,
    };
    b.apply(opcode, &[old, value])
}
