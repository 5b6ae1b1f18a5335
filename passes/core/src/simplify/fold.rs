//! The values of ops whose operands are all scalar constants.

use stepwell_dialects::arith::{self, FloatCompare, FloatPredicate};
use stepwell_dialects::{Constants, float_bits, low_mask, math, sign_extend, sw};
use stepwell_ir::{Body, FloatKind, Op, Opcode, Type};

/// The bits of the op's one result. What known bits already decide, such as sums and comparisons, is left to them.
#[inline(never)]
pub fn fold(body: &Body, op: Op) -> Option<u64> {
    let (opcode, operands) = (body.opcode(op), body.operands(op));
    let (from, to) = (body.ty(operands[0]), body.ty(body.result(op)));
    let mut bits = [0; 3];
    for (index, &operand) in operands.iter().enumerate() {
        *bits.get_mut(index)? = body.const_bits(operand)?;
    }
    let sign = 1 << (from.scalar_bits()? - 1);
    match opcode {
        arith::Bitcast | sw::Repack | sw::Freeze => Some(bits[0]),
        arith::NegF => Some(bits[0] ^ sign),
        math::AbsF => Some(bits[0] & !sign),
        math::CopySign => Some(bits[0] & !sign | bits[1] & sign),
        // The function's mode may make a zero of it.
        _ if from
            .float_kind()
            .is_some_and(|kind| bits.iter().any(|bits| (1..1 << kind.fraction_bits()).contains(&(bits & !sign)))) =>
        {
            None
        }
        _ if from.is_float() => {
            let value =
                |index: usize| operands.get(index).and_then(|&operand| body.const_float(operand)).unwrap_or(0.0);
            float(body, op, [value(0), value(1), value(2)], to)
        }
        _ => integer(opcode, bits, from.int_bits()?, to),
    }
}

fn integer(opcode: Opcode, [a, b, c]: [u64; 3], width: u32, to: Type) -> Option<u64> {
    let (signed_a, signed_b) = (sign_extend(a, width), sign_extend(b, width));
    let saturate =
        |value: i128| value.clamp((i64::MIN >> (64 - width)).into(), (i64::MAX >> (64 - width)).into()) as u64;
    let (joined, amount) = (u128::from(a) << width | u128::from(b), (c % u64::from(width)) as u32);
    // A double holds these exactly, so there is only one rounding.
    let exact =
        |value: i128| Some(float_bits(to.float_kind()?, value as f64)).filter(|_| value as f64 as i128 == value);
    Some(match opcode {
        arith::MulI => a.wrapping_mul(b),
        arith::DivUI => a.checked_div(b)?,
        arith::RemUI => a.checked_rem(b)?,
        arith::DivSI => signed_a.checked_div(signed_b)? as u64,
        arith::RemSI => signed_a.checked_rem(signed_b)? as u64,
        arith::MinUI => a.min(b),
        arith::MaxUI => a.max(b),
        arith::SIToFP => exact(signed_a.into())?,
        arith::UIToFP => exact(a.into())?,
        math::AbsI => signed_a.unsigned_abs(),
        math::Ctlz => (a.leading_zeros() - (64 - width)).into(),
        math::Cttz => a.trailing_zeros().min(width).into(),
        math::CtPop => a.count_ones().into(),
        sw::MulHighU => ((u128::from(a) * u128::from(b)) >> width) as u64,
        sw::AddSatU => a.saturating_add(b).min(low_mask(width)),
        sw::SubSatU => a.saturating_sub(b),
        sw::AddSatS => saturate(i128::from(signed_a) + i128::from(signed_b)),
        sw::SubSatS => saturate(i128::from(signed_a) - i128::from(signed_b)),
        sw::FunnelLeft => (joined << amount >> width) as u64,
        sw::FunnelRight => (joined >> amount) as u64,
        sw::ByteSwap => a.swap_bytes() >> (64 - width),
        sw::BitReverse => a.reverse_bits() >> (64 - width),
        _ => return None,
    })
}

/// A double has over twice the digits of the narrower formats, so rounding its result again gives the right one.
fn float(body: &Body, op: Op, [a, b, c]: [f64; 3], to: Type) -> Option<u64> {
    let whole =
        |least: i128, most: i128| (a.is_finite() && (least..=most).contains(&(a as i128))).then_some(a as i128 as u64);
    let value = match body.opcode(op) {
        arith::CmpF => return Some(compare(body.props::<FloatCompare>(op).predicate, a, b).into()),
        arith::FPToSI => return whole(-(1 << (to.int_bits()? - 1)), (1 << (to.int_bits()? - 1)) - 1),
        arith::FPToUI => return whole(0, (1 << to.int_bits()?) - 1),
        arith::AddF => a + b,
        arith::SubF => a - b,
        arith::MulF => a * b,
        arith::DivF => a / b,
        arith::RemF => a % b,
        arith::ExtF | arith::TruncF => a,
        arith::MinNumF | arith::MinimumF if !a.is_nan() && !b.is_nan() => std::cmp::min_by(a, b, f64::total_cmp),
        arith::MaxNumF | arith::MaximumF if !a.is_nan() && !b.is_nan() => std::cmp::max_by(a, b, f64::total_cmp),
        math::Fma if to == Type::F64 => a.mul_add(b, c),
        math::Fma if to == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        math::Sqrt => a.sqrt(),
        math::Floor => a.floor(),
        math::Ceil => a.ceil(),
        math::Trunc => a.trunc(),
        math::Round => a.round(),
        math::RoundEven => a.round_ties_even(),
        _ => return None,
    };
    // Which NaN comes out depends on the host.
    let kind: FloatKind = to.float_kind().filter(|_| !value.is_nan())?;
    Some(float_bits(kind, value))
}

fn compare(predicate: FloatPredicate, a: f64, b: f64) -> bool {
    use FloatPredicate::*;
    match predicate {
        False => false,
        Oeq => a == b,
        Ogt => a > b,
        Oge => a >= b,
        Olt => a < b,
        Ole => a <= b,
        One => a.partial_cmp(&b).is_some_and(|order| order.is_ne()),
        Ord => a.partial_cmp(&b).is_some(),
        _ => !compare(predicate.inverse(), a, b),
    }
}
