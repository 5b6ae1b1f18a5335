//! Tests whether a constant divides a number, without computing the remainder (Granlund and Montgomery, section 9).

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Constants, Emit, low_mask, sw};
use stepwell_ir::{Body, Build, Builder, Op, Rewrite, Type, Value};

/// The dividend and the divisor, if the op compares an unsigned remainder by a constant with zero.
pub fn operands(body: &Body, op: Op) -> Option<(Value, u64)> {
    let test = body.view::<arith::CmpI>(op).filter(|test| test.compare.predicate.is_equality())?;
    let remainder = body.defined_by::<arith::RemUI>(test.lhs).filter(|_| body.const_bits(test.rhs) == Some(0))?;
    let divisor = body.const_bits(remainder.rhs).filter(|divisor| divisor.count_ones() > 1)?;
    matches!(body.ty(test.lhs), Type::I32 | Type::I64).then_some((remainder.lhs, divisor))
}

/// Multiplying by the inverse of the divisor's odd part maps its multiples, and nothing else, to the lowest numbers.
pub fn expand(b: &mut Builder<'_>, op: Op) -> Rewrite {
    let Some((dividend, divisor)) = operands(b.body, op) else { return Rewrite::Keep };
    let (zeros, ty) = (divisor.trailing_zeros(), b.ty(dividend));
    // Each of Newton's steps doubles the bits that are right, from three.
    let inverse = (0..5).fold(divisor >> zeros, |guess, _| {
        guess.wrapping_mul(2u64.wrapping_sub((divisor >> zeros).wrapping_mul(guess)))
    });
    let (product, amount) = (b.apply_int(arith::MulI, dividend, inverse as i64), b.int(ty, zeros.into()));
    let rotated = if zeros == 0 { product } else { b.apply(sw::FunnelRight, &[product, product, amount]) };
    let divides = b.body.props::<arith::IntCompare>(op).predicate == IntPredicate::Eq;
    let last = low_mask(ty.int_bits().unwrap_or(64)) / divisor;
    Rewrite::With(b.compare_int(if divides { IntPredicate::Ule } else { IntPredicate::Ugt }, rotated, last as i64))
}
