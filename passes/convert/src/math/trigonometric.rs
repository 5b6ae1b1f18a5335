//! `sin` and `cos`: the argument is brought within an eighth of a turn of zero, and then a polynomial does.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use stepwell_dialects::arith::{self, FloatPredicate, IntPredicate};
use stepwell_dialects::{Emit, math, sw};
use stepwell_ir::{Builder, Type, Value};

use super::{Expansion, split};
use crate::branches::when;

/// `(sin(r) - r) / r^3` in `r^2`, up to an eighth of a turn.
const SIN: &[f32] = &[-1.9504316e-04, 8.332083e-03, -1.6666654e-01];
/// `(cos(r) - 1) / r^2` in `r^2`, up to an eighth of a turn.
const COS: &[f32] = &[2.4373972e-05, -1.388659e-03, 4.166662e-02, -5e-01];

/// The bits of 2/pi, after a word for its whole part.
const TWO_OVER_PI: [u32; 8] =
    [0x0000_0000, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab];
/// Up to here, three floats of pi/2 leave an accurate remainder.
const MODERATE: f64 = 65536.0;
/// Adding this rounds to a whole number, which is then in the low bits.
const ROUNDER: f64 = (3 << 22) as f64;

impl Expansion<'_, '_> {
    pub(super) fn sin_or_cos(&mut self, x: Value, is_cos: bool) -> Value {
        let size = self.apply(math::AbsF, &[x]);
        let [mut quarters, rest] = self.reduce(size);
        let (sine, square) = (self.odd_series(rest, SIN), self.mul_f(rest, rest));
        let cosine = self.polynomial(square, COS);
        let cosine = self.fma(cosine, square, 1.0);
        if is_cos {
            quarters = self.apply_int(arith::AddI, quarters, 1);
        }
        let parity = self.apply_int(arith::AndI, quarters, 1);
        let is_odd = self.compare_int(IntPredicate::Ne, parity, 0);
        let (value, mut sign) = (self.select(is_odd, cosine, sine), self.apply_int(arith::ShLI, quarters, 30));
        if !is_cos {
            let bits = self.bitcast(x, Type::I32);
            sign = self.xor(sign, bits);
        }
        let (sign, bits) = (self.apply_int(arith::AndI, sign, i32::MIN.into()), self.bitcast(value, Type::I32));
        let signed = self.xor(bits, sign);
        self.bitcast(signed, Type::F32)
    }

    /// A number whose low two bits count the nearest quarter turns in `size`, and the rest, by Cody and Waite's method.
    fn reduce(&mut self, size: Value) -> [Value; 2] {
        let (rounded, rounder) = (self.fma(size, FRAC_2_PI, ROUNDER), self.number(ROUNDER));
        let negated = self.sub_f(rounder, rounded);
        let [first, rest_of_pi] = split(FRAC_PI_2);
        // The cosine is what the double nearest to pi/2 lacks.
        let [second, third] = split(rest_of_pi + 6.123_233_995_736_766e-17);
        let rest = [first, second, third].into_iter().fold(size, |rest, part| self.fma(negated, part, rest));
        let reduced = [self.bitcast(rounded, Type::I32), rest];
        if self.is_quick || self.is_half {
            return reduced;
        }
        let is_huge = self.is(size, FloatPredicate::Ogt, MODERATE);
        when(self.builder, is_huge, reduced, |b| reduce_huge(b, size))
    }
}

/// The same by Payne and Hanek's method: only 96 bits of 2/pi bear on the product's last two whole bits and fraction.
fn reduce_huge(b: &mut Builder<'_>, size: Value) -> [Value; 2] {
    let bits = b.bitcast(size, Type::I32);
    let (exponent, fraction) = (b.apply_int(arith::ShRUI, bits, 23), b.apply_int(arith::AndI, bits, (1 << 23) - 1));
    let (first_bit, significand) =
        (b.apply_int(arith::SubI, exponent, 120), b.apply_int(arith::OrI, fraction, 1 << 23));
    let mut words = [0, 1, 2, 3].map(|index| b.int(Type::I32, TWO_OVER_PI[index].into()));
    for start in 1..=4 {
        let is_later = b.compare_int(IntPredicate::Uge, first_bit, 32 * start as i64);
        for (word, &later) in words.iter_mut().zip(&TWO_OVER_PI[start..]) {
            let later = b.int(Type::I32, later.into());
            *word = b.select(is_later, later, *word);
        }
    }
    let window = [0, 1, 2].map(|index| b.apply(sw::FunnelLeft, &[words[index], words[index + 1], first_bit]));
    let significand = b.resize(significand, Type::I64, false);
    let [high, middle, low] = window.map(|word| {
        let word = b.resize(word, Type::I64, false);
        b.mul(significand, word)
    });
    let (high, low) = (b.apply_int(arith::ShLI, high, 32), b.apply_int(arith::ShRUI, low, 32));
    let product = b.add(high, middle);
    let product = b.add(product, low);

    let nearest = b.apply_int(arith::AddI, product, 1 << 61);
    let (quarters, rest) = (b.apply_int(arith::ShRUI, nearest, 62), b.apply_int(arith::ShLI, product, 2));
    let (rest, unit) = (b.convert(arith::SIToFP, rest, Type::F64), b.float(Type::F64, FRAC_PI_2 * (-64f64).exp2()));
    let rest = b.mul_f(rest, unit);
    let (rest, nan_if_infinite) = (b.convert(arith::TruncF, rest, Type::F32), b.sub_f(size, size));
    [b.resize(quarters, Type::I32, false), b.add_f(rest, nan_if_infinite)]
}
