//! `index`, and the ops of `arith` and `math` that others can express.

use stepwell_dialects::arith::{self, FloatPredicate, IntPredicate, Rounding};
use stepwell_dialects::{Constants, Emit, index, math, sw};
use stepwell_ir::{Attr, AttrData, Body, Build, Builder, Op, Opcode, Result, Rewrite, Type, Value, bail};

use super::{Values, refuse, rename};

/// Vectors are built from scalar constants.
pub(super) fn constant(b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
    let result = b.body.result(op);
    if b.ty(result).is_int() || b.ty(result).is_float() {
        return Ok(Rewrite::Keep);
    }
    from_attr(b, b.body.const_attr(result), b.ty(result)).map(Rewrite::With)
}

/// The constant of type `ty` that an attribute holds.
pub(super) fn from_attr(b: &mut Builder<'_>, value: Option<Attr>, ty: Type) -> Result<Value> {
    let (cx, element) = (b.body.cx().clone(), ty.element());
    let data = value.map(|value| cx.attr_data(value));
    let own = data.and_then(AttrData::ty).map_or(Type::NONE, |own| cx.element_type(own));
    Ok(match data.filter(|_| own == element || own.is_int() && element.is_int()) {
        Some(&AttrData::Int { value, .. }) => b.int(ty, value),
        Some(&AttrData::Float { bits, .. }) => b.bits(ty, bits),
        Some(AttrData::WideInt { bits, .. }) => b.wide_int(ty, &bits.clone().into()),
        Some(AttrData::Dense { elements, .. }) if element.fits_word() && elements.len() == 1 => b.bits(ty, elements[0]),
        Some(AttrData::Dense { elements, .. }) if element.fits_word() && ty.lanes() == Some(elements.len() as u32) => {
            let lanes: Values = elements.iter().map(|&bits| b.bits(element, bits)).collect();
            b.vector(&lanes)
        }
        _ => bail!(b.loc, "this constant is not supported"),
    })
}

fn counterpart(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        index::Add => arith::AddI,
        index::Sub => arith::SubI,
        index::Mul => arith::MulI,
        index::DivS => arith::DivSI,
        index::DivU => arith::DivUI,
        index::RemS => arith::RemSI,
        index::RemU => arith::RemUI,
        index::MaxS => arith::MaxSI,
        index::MaxU => arith::MaxUI,
        index::MinS => arith::MinSI,
        index::MinU => arith::MinUI,
        index::Shl => arith::ShLI,
        index::ShrS => arith::ShRSI,
        index::ShrU => arith::ShRUI,
        index::And => arith::AndI,
        index::Or => arith::OrI,
        index::Xor => arith::XOrI,
        index::Cmp => arith::CmpI,
        _ => return None,
    })
}

pub(super) fn lower(b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
    let (opcode, operands, ty) = (b.body.opcode(op), Values::from_slice(b.body.operands(op)), b.ty(b.body.result(op)));
    if let Some(opcode) = counterpart(opcode) {
        return rename(b, op, opcode);
    }
    let props = b.body.raw_props(op);
    let values = match (opcode, &operands[..]) {
        (index::Constant | index::BoolConstant, _) => [from_attr(b, b.body.attr(op, "value"), ty)?; 2],
        (index::SizeOf, _) => [b.int(ty, 64); 2],
        (index::CastS | arith::IndexCast, &[value]) => [b.resize(value, ty, true); 2],
        (index::CastU | arith::IndexCastUI, &[value]) => [b.resize(value, ty, false); 2],
        (index::CeilDivU | arith::CeilDivUI, &[lhs, rhs]) => [rounded_quotient(b, lhs, rhs, false, true); 2],
        (index::CeilDivS | arith::CeilDivSI, &[lhs, rhs]) => [rounded_quotient(b, lhs, rhs, true, true); 2],
        (index::FloorDivS | arith::FloorDivSI, &[lhs, rhs]) => [rounded_quotient(b, lhs, rhs, true, false); 2],
        (arith::AddUIExtended, &[lhs, rhs]) => {
            let sum = b.add(lhs, rhs);
            [sum, b.compare(IntPredicate::Ult, sum, lhs)]
        }
        (arith::MulSIExtended, &[lhs, rhs]) => [b.mul(lhs, rhs), b.apply(sw::MulHighS, &operands)],
        (arith::MulUIExtended, &[lhs, rhs]) => [b.mul(lhs, rhs), b.apply(sw::MulHighU, &operands)],
        (arith::TruncFRounded, &[value]) => [round(b, op, value, ty)?; 2],
        (math::IsNan, &[value]) => [b.compare_f(FloatPredicate::Uno, value, value); 2],
        (math::IsInf | math::IsFinite | math::IsNormal, &[value]) => [classify(b, opcode, value); 2],
        (math::ClampF, &[value, min, max]) => {
            let at_most = b.emit(arith::MinimumF, &[value, max], ty, props);
            [b.emit(arith::MaximumF, &[at_most, min], ty, props); 2]
        }
        (math::SinCos, _) => [math::Sin, math::Cos].map(|opcode| b.emit(opcode, &operands, ty, props)),
        (math::Tan, _) => {
            let parts = [math::Sin, math::Cos].map(|opcode| b.emit(opcode, &operands, ty, props));
            [b.emit(arith::DivF, &parts, ty, props); 2]
        }
        (math::IPowI, &[base, exponent]) if let Some(count @ 0..) = b.body.const_int(exponent) => {
            let step = |power, bit: u32| {
                let square = b.mul(power, power);
                if count >> bit & 1 == 1 { b.mul(square, base) } else { square }
            };
            [count.checked_ilog2().map(|top| (0..top).rev().fold(base, step)).unwrap_or_else(|| b.int(ty, 1)); 2]
        }
        _ => return refuse(b.body, op),
    };
    b.body.results(op).zip(values).for_each(|(result, value)| b.body.replace_value(result, value));
    Ok(Rewrite::Erase)
}

/// A quotient rounded up or down: one more or less than the truncated one, if that was inexact on that side.
fn rounded_quotient(b: &mut Builder<'_>, lhs: Value, rhs: Value, is_signed: bool, rounds_up: bool) -> Value {
    let quotient = b.apply(if is_signed { arith::DivSI } else { arith::DivUI }, &[lhs, rhs]);
    let product = b.mul(quotient, rhs);
    let mut moves = b.compare(IntPredicate::Ne, product, lhs);
    if is_signed {
        let signs = b.xor(lhs, rhs);
        let is_on_that_side = b.compare_int(if rounds_up { IntPredicate::Sge } else { IntPredicate::Slt }, signs, 0);
        moves = b.and(moves, is_on_that_side);
    }
    let step = b.resize(moves, b.ty(lhs), !rounds_up);
    b.add(quotient, step)
}

fn classify(b: &mut Builder<'_>, opcode: Opcode, value: Value) -> Value {
    let ty = b.ty(value);
    let (size, infinity) = (b.apply(math::AbsF, &[value]), b.float(ty, f64::INFINITY));
    let found =
        b.compare_f(if opcode == math::IsInf { FloatPredicate::Oeq } else { FloatPredicate::Olt }, size, infinity);
    let Some(kind) = ty.element().float_kind().filter(|_| opcode == math::IsNormal) else { return found };
    let least = b.bits(ty, 1 << kind.fraction_bits());
    let is_large = b.compare_f(FloatPredicate::Oge, size, least);
    b.and(found, is_large)
}

fn rounding(body: &Body, op: Op) -> Option<Rounding> {
    Rounding::ALL.get(body.cx().as_int(body.attr(op, arith::ROUNDING)?)? as usize).copied()
}

/// Rounds to nearest, and steps to the neighbour if that went the wrong way.
fn round(b: &mut Builder<'_>, op: Op, value: Value, ty: Type) -> Result<Value> {
    let nearest = b.convert(arith::TruncF, value, ty);
    let back = b.convert(arith::ExtF, nearest, b.ty(value));
    let sizes = [back, value].map(|value| b.apply(math::AbsF, &[value]));
    let is_larger = b.compare_f(FloatPredicate::Ogt, sizes[0], sizes[1]);
    let is_wrong = match rounding(b.body, op) {
        Some(Rounding::NearestEven) => return Ok(nearest),
        Some(Rounding::TowardZero) => is_larger,
        Some(Rounding::Downward) => b.compare_f(FloatPredicate::Ogt, back, value),
        Some(Rounding::Upward) => b.compare_f(FloatPredicate::Olt, back, value),
        _ => bail!(b.loc, "this rounding mode is not supported"),
    };
    let bits = b.bitcast(nearest, ty.with_element(Type::int(ty.element().scalar_bits().unwrap_or(32))));
    let (smaller, larger) = (b.apply_int(arith::SubI, bits, 1), b.apply_int(arith::AddI, bits, 1));
    let neighbour = b.select(is_larger, smaller, larger);
    let bits = b.select(is_wrong, neighbour, bits);
    Ok(b.bitcast(bits, ty))
}
