//! Rules for floats. Without flags they keep every result, bit for bit but for NaNs.

use stepwell_dialects::arith::*;
use stepwell_dialects::math::{AbsF, CopySign, Fma};
use stepwell_dialects::{Constants, Emit};
use stepwell_ir::{Opcode, Props, Type, Value};

use crate::simplify::{self, Simplifier, rules};

fn is(s: &Simplifier<'_>, value: Value, number: f64) -> bool {
    s.body.const_float(value).is_some_and(|constant| constant.to_bits() == number.to_bits())
}

fn allows(props: u64, flags: Fast) -> bool {
    FastMath::unpack(props).fast.contains(flags)
}

/// Whether adding `zero` changes nothing.
fn is_neutral(s: &Simplifier<'_>, zero: Value, props: u64) -> bool {
    is(s, zero, -0.0) || is(s, zero, 0.0) && allows(props, Fast::NSZ)
}

/// The number to multiply by in place of dividing by a constant, if it is exact or the flags allow it.
fn reciprocal(s: &Simplifier<'_>, divisor: Value, props: u64) -> Option<f64> {
    let (constant, kind) = (s.body.const_float(divisor)?, s.body.ty(divisor).float_kind()?);
    let largest_exponent = (1 << (kind.bits() - kind.fraction_bits() - 2)) - 2;
    let is_normal = (2f64.powi(-largest_exponent)..=2f64.powi(largest_exponent)).contains(&constant.abs());
    (is_normal && (constant.to_bits() << 12 == 0 || allows(props, Fast::ARCP))).then(|| 1.0 / constant)
}

/// Whether a constant bounds a select as it would a minimum or a maximum, which prefers the other zero to `zero`.
fn is_bound(s: &Simplifier<'_>, constant: Value, zero: f64, opcode: Opcode) -> bool {
    let ty = s.body.ty(constant);
    s.body.const_float(constant).is_some_and(|bound| !bound.is_nan())
        && !is(s, constant, zero)
        && s.target.is_some_and(|target| target.is_legal(opcode, ty, ty) && !target.minds_signalling_nans())
}

fn fast_only(props: u64) -> u64 {
    FastMath::unpack(props).pack()
}

fn with_predicate(props: u64, change: fn(FloatPredicate) -> FloatPredicate) -> FloatCompare {
    let compare = FloatCompare::unpack(props);
    FloatCompare { predicate: change(compare.predicate), ..compare }
}

fn predicate(props: u64) -> FloatPredicate {
    FloatCompare::unpack(props).predicate
}

rules! {
    pub static RULES;

    add_neutral: AddF[f](x, zero) if is_neutral(s, zero, f) => x;
    add_negated: AddF[f](x, NegF(y)) => SubF[f](x, y);
    add_to_negated: AddF[f](NegF(x), y) => SubF[f](y, x);
    sub_zero: SubF(x, zero) if is(s, zero, 0.0) => x;
    sub_from_zero: SubF[f](zero, x) if is_neutral(s, zero, f) => NegF[f](x);
    sub_negated: SubF[f](x, NegF(y)) => AddF[f](x, y);
    mul_by_one: MulF(x, one) if is(s, one, 1.0) => x;
    mul_by_minus_one: MulF[f](x, one) if is(s, one, -1.0) => NegF[f](x);
    mul_negations: MulF[f](NegF(x), NegF(y)) => MulF[f](x, y);
    mul_negation_by_constant: MulF[f](NegF(x), c @ Constant()) => MulF[f](x, NegF(c));
    div_by_constant: DivF[f](x, c) if reciprocal(s, c, f).is_some() => MulF[fast_only(f)](x, { s.float(ty, reciprocal(s, c, f).unwrap_or(1.0)) });
    fma_by_one: Fma[f](x, one, y) if is(s, one, 1.0) => AddF[f](x, y);
    fma_of_neutral: Fma[f](x, y, zero) if is_neutral(s, zero, f) => MulF[f](x, y);
    negate_twice: NegF(NegF(x)) => x;
    abs_of_negation: AbsF[f](NegF(x)) => AbsF[f](x);
    abs_twice: AbsF(x @ AbsF(y)) => x;
    copy_positive_sign: CopySign(x, c) if s.body.const_float(c).is_some_and(f64::is_sign_positive) => AbsF(x);
    min_of_self: MinimumF(x, x) => x;
    max_of_self: MaximumF(x, x) => x;
    select_max: Select(CmpF[f](x, c @ Constant()), x, c) if predicate(f) == FloatPredicate::Ogt && is_bound(s, c, -0.0, MaxNumF) => MaxNumF(x, c);
    select_min: Select(CmpF[f](x, c @ Constant()), x, c) if predicate(f) == FloatPredicate::Olt && is_bound(s, c, 0.0, MinNumF) => MinNumF(x, c);
    narrow_what_was_widened: TruncF(ExtF(x)) if s.body.ty(x) == ty => x;
    signed_conversion: UIToFP(ExtUI(x)) if s.body.ty(x) == Type::I32 => UIToFP(x);
    convert_narrower: SIToFP(ExtSI(x)) if s.body.ty(x) == Type::I32 => SIToFP(x);
    float_constant_to_right: CmpF[f](c @ Constant(), x) if s.body.const_bits(x).is_none()
        => { simplify::Build::build(s, CmpF { lhs: x, rhs: c, compare: with_predicate(f, FloatPredicate::swapped) }) };
    never: CmpF[f](x, y) if predicate(f) == FloatPredicate::False => 0;
    always: CmpF[f](x, y) if predicate(f) == FloatPredicate::True => -1;
    invert_float_comparison: XOrI(CmpF[f](x, y), -1)
        => { simplify::Build::build(s, CmpF { lhs: x, rhs: y, compare: with_predicate(f, FloatPredicate::inverse) }) };
}
