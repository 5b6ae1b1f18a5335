//! `exp`, `exp2`, and the functions that are built on them.

use std::f32::consts::FRAC_2_SQRT_PI;
use std::f64::consts::LOG2_E;

use stepwell_dialects::arith::{self, FloatPredicate};
use stepwell_dialects::{Emit, math, sw};
use stepwell_ir::{Type, Value};

use super::{Expansion, split};

/// `(tanh(x) - x) / x^3` in `x^2`, up to 0.6.
const TANH: &[f32] = &[1.5640462e-02, -5.2231092e-02, 1.331352e-01, -3.3332622e-01];
/// `erf(x) / x` in `x^2`, up to 1.
const ERF: &[f32] = &[-5.660153e-04, 4.924789e-03, -2.6717708e-02, 1.12804115e-01, -3.7612355e-01, FRAC_2_SQRT_PI];
/// `log2(erfc(x))`, from 1 to 4.
const ERFC: &[f32] = &[-1.5437505e-03, 2.0457702e-02, -1.2535879e-01, -9.4781667e-01, -1.6096088e+00, -4.546598e-03];

/// Adding this rounds a small number to a whole one, and leaves that as a biased exponent in the low bits.
const ROUNDER: f64 = (3 << 22) as f64 + 127.0;

impl Expansion<'_, '_> {
    pub(super) fn exp2(&mut self, x: Value) -> Value {
        if !self.has_denormals || self.is_quick {
            return self.apply(sw::Exp2Estimate, &[x]);
        }
        let is_tiny = self.is(x, FloatPredicate::Olt, -126.0);
        let (shift, scale) = (self.pick(is_tiny, 64.0, 0.0), self.pick(is_tiny, (-64f64).exp2(), 1.0));
        let shifted = self.add_f(x, shift);
        let power = self.apply(sw::Exp2Estimate, &[shifted]);
        self.mul_f(power, scale)
    }

    pub(super) fn exp(&mut self, x: Value) -> Value {
        if self.is_quick || self.is_narrow {
            let exponent = self.times(x, LOG2_E);
            return self.exp2(exponent);
        }
        let [high, low] = split(LOG2_E);
        self.scaled_power(x, high, |this, negated_whole| {
            let rest = this.fma(x, high, negated_whole);
            this.fma(x, low, rest)
        })
    }

    /// `2^(x * factor)`, as a normal power of two times an estimate. `rest` gets minus the first's exponent, and adds
    /// the exact one. What is out of range, infinite or NaN stays in the rest, so the estimate deals with it.
    pub(super) fn scaled_power(
        &mut self,
        x: Value,
        factor: f64,
        rest: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let (least, most) = (self.number(-126.0 / factor), self.number(127.0 / factor));
        let bounded = self.apply(arith::MaxNumF, &[x, least]);
        let bounded = self.apply(arith::MinNumF, &[bounded, most]);
        let (rounded, rounder) = (self.fma(bounded, factor, ROUNDER), self.number(ROUNDER));
        let negated_whole = self.sub_f(rounder, rounded);
        let rest = rest(self, negated_whole);
        let (estimate, bits) = (self.apply(sw::Exp2Estimate, &[rest]), self.bitcast(rounded, Type::I32));
        let scale = self.apply_int(arith::ShLI, bits, 23);
        let scale = self.bitcast(scale, Type::F32);
        self.mul_f(estimate, scale)
    }

    pub(super) fn tanh(&mut self, x: Value) -> Value {
        let size = self.apply(math::AbsF, &[x]);
        let small = self.odd_series(size, TANH);
        let exponent = self.times(size, 2.0 * LOG2_E);
        let (power, one) = (self.apply(sw::Exp2Estimate, &[exponent]), self.number(1.0));
        let sum = self.add_f(power, one);
        let inverse = self.apply(sw::RcpEstimate, &[sum]);
        let (large, is_large) = (self.fma(inverse, -2.0, one), self.is(size, FloatPredicate::Oge, 0.6));
        let result = self.select(is_large, large, small);
        self.apply(math::CopySign, &[result, x])
    }

    pub(super) fn erf(&mut self, x: Value) -> Value {
        let (size, square) = (self.apply(math::AbsF, &[x]), self.mul_f(x, x));
        let ratio = self.polynomial(square, ERF);
        let (small, four, one) = (self.mul_f(size, ratio), self.number(4.0), self.number(1.0));
        let bounded = self.apply(arith::MinNumF, &[size, four]);
        let exponent = self.polynomial(bounded, ERFC);
        let complement = self.apply(sw::Exp2Estimate, &[exponent]);
        let (large, is_large) = (self.sub_f(one, complement), self.is(size, FloatPredicate::Oge, 1.0));
        let result = self.select(is_large, large, small);
        self.apply(math::CopySign, &[result, x])
    }
}
