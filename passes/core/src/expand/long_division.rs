//! Division of integers wider than 64 bits, and the exact remainder of floats.

use stepwell_dialects::arith::{self, FloatPredicate, IntPredicate};
use stepwell_dialects::{Constants, Emit, math, sw};
use stepwell_ir::{Build, Builder, Op, Opcode, Rewrite, Type, Value};

use super::repeat;

pub fn expand(b: &mut Builder<'_>, op: Op) -> Rewrite {
    let (opcode, lhs, rhs) = (b.body.opcode(op), b.body.operand(op, 0), b.body.operand(op, 1));
    let scalar = |b: &mut Builder<'_>, lhs, rhs| {
        if opcode == arith::RemF { float_remainder(b, lhs, rhs) } else { integer(b, opcode, lhs, rhs) }
    };
    Rewrite::With(match b.ty(lhs).lanes() {
        // `legalize` multiplies by the reciprocal.
        None if opcode != arith::RemF && b.body.const_wide(rhs).is_some() => return Rewrite::Keep,
        None => scalar(b, lhs, rhs),
        Some(lanes) => {
            let lane = |lane| {
                let (lhs, rhs) = (b.extract(lhs, lane), b.extract(rhs, lane));
                scalar(b, lhs, rhs)
            };
            let lanes: Vec<Value> = (0..lanes).map(lane).collect();
            b.vector(&lanes)
        }
    })
}

fn integer(b: &mut Builder<'_>, opcode: Opcode, lhs: Value, rhs: Value) -> Value {
    let is_remainder = matches!(opcode, arith::RemSI | arith::RemUI);
    if matches!(opcode, arith::DivUI | arith::RemUI) {
        return unsigned(b, lhs, rhs)[usize::from(is_remainder)];
    }
    let [dividend, divisor] = [lhs, rhs].map(|value| b.apply(math::AbsI, &[value]));
    let magnitude = unsigned(b, dividend, divisor)[usize::from(is_remainder)];
    let signs = if is_remainder { lhs } else { b.xor(lhs, rhs) };
    let (is_negative, negated) = (b.compare_int(IntPredicate::Slt, signs, 0), b.neg(magnitude));
    b.select(is_negative, negated, magnitude)
}

/// The quotient and the remainder, one bit a round from where the divisor lines up with the dividend.
fn unsigned(b: &mut Builder<'_>, dividend: Value, divisor: Value) -> [Value; 2] {
    let ty = b.ty(dividend);
    let zeros =
        [divisor, dividend].map(|value| b.apply(math::Ctlz, &[value])).map(|count| b.resize(count, Type::I32, false));
    let rounds = b.apply(sw::SubSatU, &zeros);
    let amount = b.resize(rounds, ty, false);
    let (zero, lined_up) = (b.int(ty, 0), b.shl(divisor, amount));
    let [quotient, remainder, ..] =
        repeat(b, [zero, dividend, lined_up, rounds], |b, [quotient, remainder, divisor, rounds]| {
            let (fits, reduced) = (b.compare(IntPredicate::Uge, remainder, divisor), b.sub(remainder, divisor));
            let (doubled, bit) = (b.apply_int(arith::ShLI, quotient, 1), b.resize(fits, ty, false));
            let next = [
                b.or(doubled, bit),
                b.select(fits, reduced, remainder),
                b.apply_int(arith::ShRUI, divisor, 1),
                b.apply_int(arith::SubI, rounds, 1),
            ];
            (next, b.compare_int(IntPredicate::Ne, rounds, 0))
        });
    [quotient, remainder]
}

/// C's `fmod`, on the significands as integers, a few bits of the difference in exponent a round.
fn float_remainder(b: &mut Builder<'_>, lhs: Value, rhs: Value) -> Value {
    let result_type = b.ty(lhs);
    let (ty, int, digits) =
        if result_type == Type::F64 { (Type::F64, Type::I64, 53) } else { (Type::F32, Type::I32, 24) };
    let [lhs, rhs] = [lhs, rhs].map(|value| b.convert(arith::ExtF, value, ty));
    let [left, right] = [lhs, rhs].map(|value| b.apply(math::AbsF, &[value]));
    let [(dividend, dividend_exponent), (divisor, exponent)] = [left, right].map(|value| {
        let (fraction, scale) = (b.apply(sw::FrexpFraction, &[value]), b.float(ty, 2f64.powi(digits)));
        let significand = b.mul_f(fraction, scale);
        (b.convert(sw::FPToUISat, significand, int), b.convert(sw::FrexpExponent, value, Type::I32))
    });
    let (divisor, gap) = (b.apply_int(arith::MaxUI, divisor, 1), b.sub(dividend_exponent, exponent));
    let gap = b.apply_int(arith::MaxSI, gap, 0);
    let spare = i64::from(int.int_bits().unwrap_or(0)) - i64::from(digits);
    let [remainder, _] = repeat(b, [dividend, gap], |b, [remainder, gap]| {
        let step = b.apply_int(arith::MinSI, gap, spare);
        let (amount, left) = (b.resize(step, int, false), b.sub(gap, step));
        let raised = b.shl(remainder, amount);
        ([b.apply(arith::RemUI, &[raised, divisor]), left], b.compare_int(IntPredicate::Sgt, left, 0))
    });
    let (remainder, exponent) =
        (b.convert(arith::UIToFP, remainder, ty), b.apply_int(arith::SubI, exponent, digits.into()));
    let magnitude = b.apply(sw::Ldexp, &[remainder, exponent]);
    let mut result = b.apply(math::CopySign, &[magnitude, lhs]);
    let [infinity, zero, nan] = [f64::INFINITY, 0.0, f64::NAN].map(|number| b.float(ty, number));
    for (predicate, x, y, special) in [
        (FloatPredicate::Olt, left, right, lhs),
        (FloatPredicate::Ueq, left, infinity, nan),
        (FloatPredicate::Ueq, right, zero, nan),
    ] {
        let holds = b.compare_f(predicate, x, y);
        result = b.select(holds, special, result);
    }
    b.convert(arith::TruncF, result, result_type)
}
