//! The logarithms, `pow` and `rsqrt`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use stepwell_dialects::arith::{self, FloatPredicate, IntPredicate};
use stepwell_dialects::{Emit, math, sw};
use stepwell_ir::{Type, Value};

use super::{Expansion, split};

/// `(ln(1 + f) - f) / f^2`, for `1 + f` between the roots of 1/2 and 2.
const LOG: &[f32] = &[
    8.7348424e-02,
    -1.4307608e-01,
    1.4918013e-01,
    -1.65705e-01,
    1.9962068e-01,
    -2.5001755e-01,
    3.333395e-01,
    -4.999999e-01,
];
/// `2 (atanh(s) - s) / (s^3 ln 2)` in `s^2`, for `s` up to 0.172.
const ATANH: &[f32] = &[3.4026217e-01, 4.1170418e-01, 5.770829e-01, 9.617967e-01];

impl Expansion<'_, '_> {
    /// `x`, times 2^32 if it is denormal; and `if_scaled` in that case, or else `otherwise`.
    fn normalized(&mut self, x: Value, if_scaled: f64, otherwise: f64) -> (Value, Value) {
        if !self.has_denormals {
            return (x, self.number(otherwise));
        }
        let is_tiny = self.is(x, FloatPredicate::Olt, f32::MIN_POSITIVE.into());
        let scale = self.pick(is_tiny, 32f64.exp2(), 1.0);
        (self.mul_f(x, scale), self.pick(is_tiny, if_scaled, otherwise))
    }

    pub(super) fn rsqrt(&mut self, x: Value) -> Value {
        let (scaled, correction) = self.normalized(x, 16f64.exp2(), 1.0);
        let estimate = self.apply(sw::RsqrtEstimate, &[scaled]);
        self.mul_f(estimate, correction)
    }

    /// A normal `x` as `(1 + f) * 2^e`, with `1 + f` between the roots of 1/2 and 2. Gives `f` and `e + shift`.
    fn around_one(&mut self, x: Value, shift: Value) -> (Value, Value) {
        let bits = self.bitcast(x, Type::I32);
        let above = self.apply_int(arith::SubI, bits, (FRAC_1_SQRT_2 as f32).to_bits().into());
        let exponent = self.apply_int(arith::AndI, above, -1 << 23);
        let near_one = self.sub(bits, exponent);
        let (near_one, one) = (self.bitcast(near_one, Type::F32), self.number(1.0));
        let exponent = self.convert(arith::SIToFP, exponent, Type::F32);
        (self.sub_f(near_one, one), self.fma(exponent, (-23f64).exp2(), shift))
    }

    /// `value` if `x` is positive and finite, and else the estimate of `log2(x)`, which is then infinite or NaN.
    fn unless_special(&mut self, x: Value, value: Value) -> Value {
        let estimate = self.apply(sw::Log2Estimate, &[x]);
        let size = self.apply(math::AbsF, &[estimate]);
        let is_ordinary = self.is(size, FloatPredicate::Olt, f64::INFINITY);
        self.select(is_ordinary, value, estimate)
    }

    /// `log2(x) * factor`.
    pub(super) fn log(&mut self, x: Value, factor: f64) -> Value {
        if self.has_accurate_log2 || self.is_quick || self.is_narrow {
            let (scaled, shift) = self.normalized(x, -32.0 * factor, 0.0);
            let estimate = self.apply(sw::Log2Estimate, &[scaled]);
            return if factor == 1.0 { self.add_f(estimate, shift) } else { self.fma(estimate, factor, shift) };
        }
        let (scaled, shift) = self.normalized(x, -32.0, 0.0);
        let (f, exponent) = self.around_one(scaled, shift);
        let series = self.polynomial(f, LOG);
        let series = self.mul_f(series, f);
        let natural = self.fma(series, f, f);
        let result = if factor == 1.0 {
            self.fma(natural, LOG2_E, exponent)
        } else {
            let part = if factor == LN_2 { natural } else { self.times(natural, LOG2_E * factor) };
            self.fma(exponent, factor, part)
        };
        self.unless_special(scaled, result)
    }

    /// `log2(x)` as the sum of two floats, by `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.
    fn long_log2(&mut self, x: Value) -> (Value, Value) {
        let (scaled, shift) = self.normalized(x, -32.0, 0.0);
        let ((f, exponent), two) = (self.around_one(scaled, shift), self.number(2.0));
        let divisor = self.add_f(f, two);
        let inverse = self.apply(sw::RcpEstimate, &[divisor]);
        let s = self.mul_f(f, inverse);
        let (negated, remainder) = (self.apply(arith::NegF, &[s]), self.fma(s, -2.0, f));
        let remainder = self.fma(negated, f, remainder);
        let (s_low, square) = (self.mul_f(remainder, inverse), self.mul_f(s, s));

        let [slope, slope_low] = split(2.0 * LOG2_E);
        let high = self.fma(s, slope, exponent);
        let lost = self.sub_f(exponent, high);
        let lost = self.fma(s, slope, lost);
        let (series, derivative) = (self.polynomial(square, ATANH), self.fma(square, slope, slope));
        let series = self.fma(series, square, slope_low);
        let low = self.fma(s_low, derivative, lost);
        let low = self.fma(s, series, low);
        let sum = self.add_f(high, low);
        let taken = self.sub_f(high, sum);
        (self.unless_special(scaled, sum), self.add_f(taken, low))
    }

    /// `|x|^y`, where neither is 0, 1 or infinite in a way that makes the exponent NaN.
    fn power_of_size(&mut self, size: Value, y: Value) -> Value {
        if self.is_quick {
            let log = self.log(size, 1.0);
            let exponent = self.mul_f(log, y);
            return self.exp2(exponent);
        }
        let (high, low) = self.long_log2(size);
        let product = self.mul_f(y, high);
        let negated = self.apply(arith::NegF, &[product]);
        let error = self.fma(y, high, negated);
        let (error, magnitude) = (self.fma(y, low, error), self.apply(math::AbsF, &[product]));
        let (is_in_range, zero) = (self.is(magnitude, FloatPredicate::Olt, 256.0), self.number(0.0));
        let error = self.select(is_in_range, error, zero);
        self.scaled_power(product, 1.0, |this, negated_whole| {
            let rest = this.add_f(product, negated_whole);
            this.add_f(rest, error)
        })
    }

    fn signed_power(&mut self, x: Value, y: Value, is_odd: Value) -> Value {
        let (size, one) = (self.apply(math::AbsF, &[x]), self.number(1.0));
        let power = self.power_of_size(size, y);
        let (is_unit, is_zeroth) = (self.is(size, FloatPredicate::Oeq, 1.0), self.is(y, FloatPredicate::Oeq, 0.0));
        let is_one = self.or(is_unit, is_zeroth);
        let power = self.select(is_one, one, power);
        let signed = self.apply(math::CopySign, &[power, x]);
        self.select(is_odd, signed, power)
    }

    pub(super) fn pow(&mut self, x: Value, y: Value) -> Value {
        let half = self.times(y, 0.5);
        let (whole, whole_half) = (self.apply(math::Trunc, &[y]), self.apply(math::Trunc, &[half]));
        let is_whole = self.compare_f(FloatPredicate::Oeq, whole, y);
        let is_uneven = self.compare_f(FloatPredicate::One, whole_half, half);
        let is_odd = self.and(is_whole, is_uneven);
        let power = self.signed_power(x, y, is_odd);
        let (is_negative, is_finite) =
            (self.is(x, FloatPredicate::Olt, 0.0), self.is(x, FloatPredicate::Ogt, f64::NEG_INFINITY));
        let (is_negative, is_fraction) = (self.and(is_negative, is_finite), self.not(is_whole));
        let (is_undefined, nan) = (self.and(is_negative, is_fraction), self.number(f64::NAN));
        self.select(is_undefined, nan, power)
    }

    pub(super) fn powi(&mut self, x: Value, count: Value) -> Value {
        let (y, parity) = (self.convert(arith::SIToFP, count, Type::F32), self.apply_int(arith::AndI, count, 1));
        let is_odd = self.compare_int(IntPredicate::Ne, parity, 0);
        self.signed_power(x, y, is_odd)
    }
}
