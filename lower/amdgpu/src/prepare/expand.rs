//! Expands divisions, square roots and 64-bit conversions into portable ops and intrinsics, so that the shared passes
//! can merge and hoist their parts.
//!
//! Doubles run at full rate, so most of these work in `f64`, where one reciprocal is exact enough for every
//! numerator. `v_rcp_f64` and `v_rsq_f64` are taken to be within 2^-22.

use stepwell_dialects::arith::{self, Accuracy, Fast, FloatPredicate, IntPredicate};
use stepwell_dialects::{Constants, Emit, math, rocdl, sw};
use stepwell_ir::{Body, Build, Builder, Opcode, Result, Rewrite, Type, Value, rewrite};
use stepwell_passes::Function;

use crate::ranges::Ranges;

const TWO_32: f64 = 4_294_967_296.0;
/// The classes of `llvm.amdgcn.class` that are their own square root: both zeros and +infinity.
const OWN_ROOT: i64 = 0x260;

const EXPANDED: [Opcode; 10] = [
    arith::DivSI,
    arith::DivUI,
    arith::RemSI,
    arith::RemUI,
    arith::DivF,
    math::Sqrt,
    arith::SIToFP,
    arith::UIToFP,
    arith::FPToSI,
    arith::FPToUI,
];

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    let is_division = |opcode| matches!(opcode, arith::DivSI | arith::DivUI | arith::RemSI | arith::RemUI);
    if !function.body.may_hold(&EXPANDED) {
        return Ok(());
    }
    let (mut narrow, mut ranges, mut has_work) = (rustc_hash::FxHashSet::default(), None, false);
    for op in function.body.root_ops() {
        let (body, opcode) = (&*function.body, function.body.opcode(op));
        if !EXPANDED.contains(&opcode) {
            continue;
        }
        let is_conversion = matches!(opcode, arith::SIToFP | arith::UIToFP);
        if (is_division(opcode) || is_conversion) && body.ty(body.operand(op, 0)) == Type::I64 {
            let ranges = ranges.get_or_insert_with(|| Ranges::new(function));
            // The least 32-bit number over -1 would not fit.
            let fits = |&value: &Value| match opcode {
                arith::DivUI | arith::RemUI | arith::UIToFP => ranges.unsigned_bits(value) <= 32,
                _ => ranges.signed_bits(value) < 32 + u32::from(is_conversion),
            };
            narrow.extend(body.operands(op).iter().all(fits).then_some(op));
        }
        has_work |= !matches!(opcode, arith::SIToFP | arith::UIToFP | arith::FPToSI | arith::FPToUI)
            || [body.operand(op, 0), body.result(op)].iter().any(|&value| body.ty(value) == Type::I64);
    }
    if !has_work {
        return Ok(());
    }
    // The 64-bit divisions that are at hand in the block that the last one ended in.
    let (mut divisions, mut last_block) = (rustc_hash::FxHashMap::default(), function.body.blocks(Body::ROOT)[0]);
    rewrite(function.body, |builder, op| {
        let (opcode, operands) = (builder.body.opcode(op), builder.body.operands(op));
        let (Some(&first), Some(&last), Some(result)) =
            (operands.first(), operands.last(), builder.body.results(op).next())
        else {
            return Ok(Rewrite::Keep);
        };
        let (from, to) = (builder.ty(first), builder.ty(result));
        Ok(Rewrite::With(match (opcode, from, to) {
            (_, Type::I32 | Type::I64, _) if is_division(opcode) => {
                let is_signed = matches!(opcode, arith::DivSI | arith::RemSI);
                let is_remainder = matches!(opcode, arith::RemSI | arith::RemUI);
                if from == Type::I32 || narrow.contains(&op) {
                    let [a, b] = [first, last].map(|value| builder.resize(value, Type::I32, false));
                    let quotient = divide_32(builder, a, b, is_signed);
                    let result = if is_remainder { remainder(builder, a, b, quotient) } else { quotient };
                    builder.resize(result, to, is_signed)
                } else {
                    if builder.block != last_block {
                        divisions.clear();
                    }
                    let both = *divisions
                        .entry((first, last, is_signed))
                        .or_insert_with(|| divide_long(builder, first, last, is_signed));
                    last_block = builder.block;
                    both[usize::from(is_remainder)]
                }
            }
            (arith::DivF, Type::F32, _) => divide_f32(builder, first, last, builder.body.props(op)),
            (arith::DivF, Type::F64, _) => divide_f64(builder, first, last, builder.body.props(op)),
            (math::Sqrt, Type::F32, _) => root_f32(builder, first, builder.body.props(op)),
            (math::Sqrt, Type::F64, _) => root_f64(builder, first),
            (arith::SIToFP | arith::UIToFP, Type::I64, _) if narrow.contains(&op) => {
                let low = builder.resize(first, Type::I32, false);
                builder.convert(opcode, low, to)
            }
            (arith::SIToFP | arith::UIToFP, Type::I64, Type::F64) => long_to_f64(builder, first, opcode),
            (arith::SIToFP | arith::UIToFP, Type::I64, Type::F32) => long_to_f32(builder, first, opcode),
            (arith::FPToSI | arith::FPToUI, Type::F32 | Type::F64, Type::I64) => {
                let whole = builder.apply(math::Trunc, &[first]);
                let whole = builder.convert(arith::ExtF, whole, Type::F64);
                f64_to_long(builder, whole, opcode)
            }
            _ => return Ok(Rewrite::Keep),
        }))
    })
}

fn fma(builder: &mut Builder<'_>, a: Value, b: Value, c: Value) -> Value {
    builder.apply(math::Fma, &[a, b, c])
}

/// `c - a * b`, rounded once.
fn residual(builder: &mut Builder<'_>, a: Value, b: Value, c: Value) -> Value {
    let negated = builder.apply(arith::NegF, &[a]);
    fma(builder, negated, b, c)
}

fn scale(builder: &mut Builder<'_>, value: Value, factor: f64) -> Value {
    let factor = builder.float(builder.ty(value), factor);
    builder.mul_f(value, factor)
}

/// `target / divisor` for a target near one, by Newton steps that each double the 22 good bits of the estimate.
fn reciprocal(builder: &mut Builder<'_>, divisor: Value, steps: u32, target: f64) -> Value {
    let mut estimate = builder.build(rocdl::Rcp { value: divisor });
    for step in 1..=steps {
        let one = builder.float(Type::F64, if step == steps { target } else { 1.0 });
        let error = residual(builder, divisor, estimate, one);
        estimate = fma(builder, estimate, error, estimate);
    }
    estimate
}

/// The reciprocal is 2^-36 too large, which lifts an exact quotient over its integer and no other over the next.
fn divide_32(builder: &mut Builder<'_>, a: Value, b: Value, is_signed: bool) -> Value {
    let (widen, narrow) = if is_signed { (arith::SIToFP, arith::FPToSI) } else { (arith::UIToFP, arith::FPToUI) };
    let divisor = builder.convert(widen, b, Type::F64);
    let inverse = reciprocal(builder, divisor, 1, 1.0 + 2f64.powi(-36));
    let numerator = builder.convert(widen, a, Type::F64);
    let quotient = builder.mul_f(numerator, inverse);
    builder.convert(narrow, quotient, Type::I32)
}

fn remainder(builder: &mut Builder<'_>, a: Value, b: Value, quotient: Value) -> Value {
    let product = builder.mul(quotient, b);
    builder.sub(a, product)
}

/// The quotient and the remainder. Most 64-bit indices are small, so only large operands take the long way.
fn divide_long(builder: &mut Builder<'_>, a: Value, b: Value, is_signed: bool) -> [Value; 2] {
    let ([a_low, a_high], [b_low, b_high]) = (halves(builder, a), halves(builder, b));
    let quotient = divide_32(builder, a_low, b_low, false);
    let short = [quotient, remainder(builder, a_low, b_low, quotient)].map(|low| builder.resize(low, Type::I64, false));
    let high = builder.or(a_high, b_high);
    let is_large = builder.compare_int(IntPredicate::Ne, high, 0);
    let [large, after] = [&[][..], &[Type::I64; 2]].map(|types| builder.body.add_block(Body::ROOT, types));
    builder.branch_if(is_large, (large, &[]), (after, &short));
    builder.block = large;
    let long = if is_signed { divide_signed_64(builder, a, b) } else { divide_64(builder, a, b) };
    builder.jump(after, &long);
    builder.block = after;
    [0, 1].map(|index| builder.body.block_args(after)[index])
}

/// The reciprocal is 2^-49 too small, more than all roundings together. The first estimate is then at most 2^16 + 1
/// short, and the second at most one.
fn divide_64(builder: &mut Builder<'_>, a: Value, b: Value) -> [Value; 2] {
    let divisor = long_to_f64(builder, b, arith::UIToFP);
    let inverse = reciprocal(builder, divisor, 2, 1.0 - 2f64.powi(-49));
    let mut left = a;
    let [coarse, fine] = [true, false].map(|is_wide| {
        let numerator = long_to_f64(builder, left, arith::UIToFP);
        let estimate = builder.mul_f(numerator, inverse);
        let quotient = if is_wide {
            f64_to_long(builder, estimate, arith::FPToUI)
        } else {
            let low = builder.convert(arith::FPToUI, estimate, Type::I32);
            builder.resize(low, Type::I64, false)
        };
        left = remainder(builder, left, b, quotient);
        quotient
    });
    let is_short = builder.compare(IntPredicate::Uge, left, b);
    let reduced = builder.sub(left, b);
    let [fine, last] = [fine, is_short].map(|value| builder.resize(value, Type::I32, false));
    let rest = builder.add(fine, last);
    let rest = builder.resize(rest, Type::I64, false);
    [builder.add(coarse, rest), builder.select(is_short, reduced, left)]
}

/// `value`, negated if `sign` is all ones.
fn with_sign(builder: &mut Builder<'_>, value: Value, sign: Value) -> Value {
    let flipped = builder.xor(value, sign);
    builder.sub(flipped, sign)
}

fn divide_signed_64(builder: &mut Builder<'_>, a: Value, b: Value) -> [Value; 2] {
    let [(a, a_sign), (b, b_sign)] = [a, b].map(|value| {
        let sign = builder.apply_int(arith::ShRSI, value, 63);
        (with_sign(builder, value, sign), sign)
    });
    let ([quotient, remainder], sign) = (divide_64(builder, a, b), builder.xor(a_sign, b_sign));
    [with_sign(builder, quotient, sign), with_sign(builder, remainder, a_sign)]
}

pub(super) fn halves(builder: &mut Builder<'_>, value: Value) -> [Value; 2] {
    let high = builder.apply_int(arith::ShRUI, value, 32);
    [value, high].map(|half| builder.resize(half, Type::I32, false))
}

fn long_to_f64(builder: &mut Builder<'_>, value: Value, convert_high: Opcode) -> Value {
    let [low, high] = halves(builder, value);
    let (low, high) = (builder.convert(arith::UIToFP, low, Type::F64), builder.convert(convert_high, high, Type::F64));
    let unit = builder.float(Type::F64, TWO_32);
    fma(builder, high, unit, low)
}

/// Moves the leading bit to the top, and keeps what falls below the high word as one sticky bit.
fn long_to_f32(builder: &mut Builder<'_>, value: Value, opcode: Opcode) -> Value {
    let sign = (opcode == arith::SIToFP).then(|| builder.apply_int(arith::ShRSI, value, 63));
    let magnitude = sign.map_or(value, |sign| with_sign(builder, value, sign));
    let [_, high] = halves(builder, magnitude);
    let zeros = builder.apply(math::Ctlz, &[high]);
    let amount = builder.resize(zeros, Type::I64, false);
    let shifted = builder.shl(magnitude, amount);
    let [low, high] = halves(builder, shifted);
    let sticky = builder.apply_int(arith::MinUI, low, 1);
    let top = builder.or(high, sticky);
    let (top, word) = (builder.convert(arith::UIToFP, top, Type::F32), builder.int(Type::I32, 32));
    let exponent = builder.sub(word, zeros);
    let result = builder.apply(sw::Ldexp, &[top, exponent]);
    let Some(sign) = sign else { return result };
    let sign = builder.resize(sign, Type::I32, false);
    let sign = builder.bitcast(sign, Type::F32);
    builder.apply(math::CopySign, &[result, sign])
}

/// Converts a double that is whole or not negative.
fn f64_to_long(builder: &mut Builder<'_>, value: Value, convert_high: Opcode) -> Value {
    let scaled = scale(builder, value, 1.0 / TWO_32);
    let (high, unit) = (builder.apply(math::Floor, &[scaled]), builder.float(Type::F64, TWO_32));
    let low = residual(builder, high, unit, value);
    let [low, high] = [(arith::FPToUI, low), (convert_high, high)].map(|(opcode, half)| {
        let word = builder.convert(opcode, half, Type::I32);
        builder.resize(word, Type::I64, false)
    });
    let high = builder.apply_int(arith::ShLI, high, 32);
    builder.or(high, low)
}

/// `a * inverse`, corrected once by what it leaves of `a`.
fn refined_quotient(builder: &mut Builder<'_>, a: Value, b: Value, inverse: Value) -> Value {
    let quotient = builder.mul_f(a, inverse);
    let error = residual(builder, b, quotient, a);
    fma(builder, error, inverse, quotient)
}

fn divide_f32(builder: &mut Builder<'_>, a: Value, b: Value, accuracy: Accuracy) -> Value {
    if accuracy.fast.contains(Fast::AFN) {
        let inverse = builder.build(rocdl::Rcp { value: b });
        let is_one = builder.body.const_float(a) == Some(1.0);
        return if is_one {
            inverse
        } else {
            builder.emit(arith::MulF, &[a, inverse], Type::F32, accuracy.fast.bits().into())
        };
    }
    let (divisor, inverse) = match builder.body.const_float(b) {
        Some(divisor) => (builder.float(Type::F64, divisor), builder.float(Type::F64, 1.0 / divisor)),
        None => {
            let divisor = builder.convert(arith::ExtF, b, Type::F64);
            (divisor, reciprocal(builder, divisor, 1, 1.0))
        }
    };
    let numerator = match builder.body.const_float(a) {
        Some(numerator) => builder.float(Type::F64, numerator),
        None => builder.convert(arith::ExtF, a, Type::F64),
    };
    let quotient = match accuracy.half_ulps >= 2 {
        true => builder.mul_f(numerator, inverse),
        false => refined_quotient(builder, numerator, divisor, inverse),
    };
    let quotient = builder.convert(arith::TruncF, quotient, Type::F32);
    builder.build(rocdl::DivFixup { quotient, denominator: b, numerator: a })
}

fn divide_f64(builder: &mut Builder<'_>, numerator: Value, denominator: Value, accuracy: Accuracy) -> Value {
    if accuracy.fast.contains(Fast::AFN) {
        let inverse = reciprocal(builder, denominator, 2, 1.0);
        return refined_quotient(builder, numerator, denominator, inverse);
    }
    let [b, a] = [0, 1].map(|which| {
        let which = builder.int(Type::I1, which);
        builder.build_op(&[Type::F64, Type::I1], rocdl::DivScale { numerator, denominator, which })
    });
    let (scaled, a, b) = (builder.body.nth_result(a, 1), builder.body.result(a), builder.body.result(b));
    let inverse = reciprocal(builder, b, 2, 1.0);
    let estimate = builder.mul_f(a, inverse);
    let error = residual(builder, b, estimate, a);
    let quotient = builder.build(rocdl::DivFmas { a: error, b: inverse, c: estimate, scaled });
    builder.build(rocdl::DivFixup { quotient, denominator, numerator })
}

/// An estimate of the root of a double, and half its reciprocal.
fn root_estimate(builder: &mut Builder<'_>, value: Value) -> (Value, Value) {
    let inverse = builder.build(rocdl::Rsq { value });
    (builder.mul_f(value, inverse), scale(builder, inverse, 0.5))
}

fn refine_root(builder: &mut Builder<'_>, value: Value, (root, half_inverse): (Value, Value)) -> Value {
    (0..2).fold(root, |root, _| {
        let error = residual(builder, root, root, value);
        fma(builder, error, half_inverse, root)
    })
}

fn unless_own_root(builder: &mut Builder<'_>, tested: Value, value: Value, root: Value) -> Value {
    let mask = builder.int(Type::I32, OWN_ROOT);
    let is_own = builder.build(rocdl::Class { value: tested, mask });
    builder.select(is_own, value, root)
}

fn root_f32(builder: &mut Builder<'_>, value: Value, accuracy: Accuracy) -> Value {
    if accuracy.fast.contains(Fast::AFN) {
        return builder.build(rocdl::Sqrt { value });
    }
    let wide = builder.convert(arith::ExtF, value, Type::F64);
    let estimate = root_estimate(builder, wide);
    let root = refine_root(builder, wide, estimate);
    let root = builder.convert(arith::TruncF, root, Type::F32);
    unless_own_root(builder, wide, value, root)
}

/// Goldschmidt's iteration, on a value that is scaled up if its residuals would underflow.
fn root_f64(builder: &mut Builder<'_>, value: Value) -> Value {
    let least = builder.float(Type::F64, 2f64.powi(-767));
    let is_tiny = builder.compare_f(FloatPredicate::Olt, value, least);
    let [up, down] = [256, -128].map(|exponent| {
        let [exponent, zero] = [exponent, 0].map(|number| builder.int(Type::I32, number));
        builder.select(is_tiny, exponent, zero)
    });
    let scaled = builder.apply(sw::Ldexp, &[value, up]);
    let ((root, half_inverse), half) = (root_estimate(builder, scaled), builder.float(Type::F64, 0.5));
    let error = residual(builder, half_inverse, root, half);
    let estimate = (fma(builder, root, error, root), fma(builder, half_inverse, error, half_inverse));
    let root = refine_root(builder, scaled, estimate);
    let root = builder.apply(sw::Ldexp, &[root, down]);
    unless_own_root(builder, scaled, scaled, root)
}
