//! Floating-point arithmetic on bit patterns, correctly rounded in every format and direction.

use crate::low;

/// The direction in which an inexact result is rounded.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rounding {
    /// To the nearest, and ties to even.
    Nearest,
    /// To the nearest, and ties away from zero.
    NearestAway,
    /// Towards zero.
    Zero,
    /// Towards negative infinity.
    Down,
    /// Towards positive infinity.
    Up,
}

impl Rounding {
    /// Rounds to a whole number.
    pub fn whole(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A binary floating-point format.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs)]
pub enum Format {
    F16,
    BF16,
    F32,
    F64,
    /// The top 19 bits of an `f32`.
    TF32,
    /// The OCP 8-bit formats.
    E4M3,
    E5M2,
    /// gfx942's 8-bit formats, with neither infinities nor a negative zero.
    E4M3Fnuz,
    E5M2Fnuz,
}

/// `significand * 2^exponent`. Where the value is inexact, the lowest bit is set and lies well below the format's.
#[derive(Clone, Copy)]
struct Parts {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Parts {
    fn of(value: f64) -> Self {
        let (field, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, low(value.to_bits(), 52));
        let significand = (fraction | u64::from(field != 0) << 52).into();
        Self { negative: value.is_sign_negative(), significand, exponent: field.max(1) - 1075 }
    }

    /// The same nonzero value with its leading bit at `position`.
    fn with_top_at(self, position: u32) -> Self {
        let shift = position - self.significand.ilog2();
        Self { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    fn plus(self, other: Self) -> Self {
        if self.significand == 0 || other.significand == 0 {
            return if self.significand == 0 { other } else { self };
        }
        let (a, b) = (self.with_top_at(125), other.with_top_at(125));
        let (big, small) = if (a.exponent, a.significand) >= (b.exponent, b.significand) { (a, b) } else { (b, a) };
        let distance = (big.exponent - small.exponent) as u32;
        let kept = small.significand.unbounded_shr(distance);
        let kept = kept | u128::from(kept.unbounded_shl(distance) != small.significand);
        Self {
            significand: if a.negative == b.negative { big.significand + kept } else { big.significand - kept },
            ..big
        }
    }
}

impl Format {
    /// The bits of the exponent and of the fraction.
    #[inline]
    fn fields(self) -> (u32, u32) {
        match self {
            Self::F16 => (5, 10),
            Self::BF16 => (8, 7),
            Self::F32 => (8, 23),
            Self::F64 => (11, 52),
            Self::TF32 => (8, 10),
            Self::E4M3 | Self::E4M3Fnuz => (4, 3),
            Self::E5M2 | Self::E5M2Fnuz => (5, 2),
        }
    }

    fn has_one_zero(self) -> bool {
        matches!(self, Self::E4M3Fnuz | Self::E5M2Fnuz)
    }

    fn has_infinity(self) -> bool {
        !self.has_one_zero() && self != Self::E4M3
    }

    /// The exponent of the least denormal.
    fn least_exponent(self) -> i32 {
        let (exponent, fraction) = self.fields();
        2 - (1 << (exponent - 1)) - i32::from(self.has_one_zero()) - fraction as i32
    }

    /// The width.
    #[inline]
    pub fn bits(self) -> u32 {
        1 + self.fields().0 + self.fields().1
    }

    /// The sign bit.
    #[inline]
    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The quiet bit of a NaN.
    pub fn quiet_bit(self) -> u64 {
        1 << (self.fields().1 - 1)
    }

    /// The largest finite number.
    pub fn largest(self) -> u64 {
        let above = if self.has_infinity() { 1 << self.fields().1 } else { u64::from(!self.has_one_zero()) };
        self.sign() - 1 - above
    }

    /// A quiet NaN.
    pub fn nan(self) -> u64 {
        (self.largest() + 1) | if self.has_infinity() { self.quiet_bit() } else { 0 }
    }

    /// Whether the bits are a nonzero number below the normal range.
    pub fn is_denormal(self, bits: u64) -> bool {
        (1..1 << self.fields().1).contains(&low(bits, self.bits() - 1))
    }

    /// The number, or a zero of its sign if it is denormal.
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_denormal(bits) { bits & self.sign() } else { bits }
    }

    /// Whether the number is in one of the classes of LLVM's `is.fpclass` mask.
    pub fn is_class(self, bits: u64, classes: u64) -> bool {
        let value = self.value(bits);
        let magnitude =
            if value.is_infinite() { 3 } else { u32::from(value != 0.0) * 2 - u32::from(self.is_denormal(bits)) };
        let class = match value {
            _ if value.is_nan() => u32::from(bits & self.quiet_bit() != 0),
            _ if value.is_sign_negative() => 5 - magnitude,
            _ => 6 + magnitude,
        };
        classes >> class & 1 != 0
    }

    /// The number in the low bits, exactly.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => self.narrow_value(low(bits, self.bits())),
        }
    }

    fn narrow_value(self, bits: u64) -> f64 {
        let (fraction, magnitude) = (self.fields().1, bits & !self.sign());
        let value = if magnitude <= self.largest() && !(self.has_one_zero() && bits == self.sign()) {
            let steps = (magnitude >> fraction).max(1) - 1;
            let unit = f64::from_bits(((self.least_exponent() + 1023) as u64 + steps) << 52);
            (magnitude - (steps << fraction)) as f64 * unit
        } else if self.has_infinity() && magnitude == self.largest() + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() == 0 { value } else { -value }
    }

    /// The number nearest to `value`.
    #[inline]
    pub fn nearest(self, value: f64) -> u64 {
        self.round(value, Rounding::Nearest)
    }

    /// `value` rounded to this format. An overflow gives NaN where there is no infinity.
    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::Nearest) => (value as f32).to_bits().into(),
            _ => self.scale(value, 0, rounding),
        }
    }

    /// `value * 2^power`.
    pub fn scale(self, value: f64, power: i32, rounding: Rounding) -> u64 {
        let parts = Parts::of(value);
        match value {
            _ if value.is_nan() => self.nan(),
            _ if value.is_infinite() => self.with_sign(self.largest() + 1, parts.negative),
            _ => self.pack(Parts { exponent: parts.exponent + power.clamp(-9999, 9999), ..parts }, rounding),
        }
    }

    /// An integer of this sign and magnitude.
    pub fn of_integer(self, negative: bool, magnitude: u128, rounding: Rounding) -> u64 {
        self.of_scaled_integer(negative, magnitude, 0, rounding)
    }

    /// An integer of this sign and magnitude, times `2^power`.
    pub fn of_scaled_integer(self, negative: bool, magnitude: u128, power: i32, rounding: Rounding) -> u64 {
        self.pack(Parts { negative, significand: magnitude, exponent: power }, rounding)
    }

    fn with_sign(self, magnitude: u64, negative: bool) -> u64 {
        magnitude | if negative && !(magnitude == 0 && self.has_one_zero()) { self.sign() } else { 0 }
    }

    fn pack(self, Parts { negative, significand, exponent }: Parts, rounding: Rounding) -> u64 {
        let Some(top) = significand.checked_ilog2() else { return self.with_sign(0, negative) };
        let fraction = self.fields().1;
        let unit = (exponent + top as i32 - fraction as i32).max(self.least_exponent());
        // Two bits below the unit: the half, and whether anything follows it.
        let shift = unit - 2 - exponent;
        let quarters = match u32::try_from(shift) {
            Ok(shift) => significand.unbounded_shr(shift) | u128::from(significand.trailing_zeros() < shift),
            Err(_) => significand << -shift,
        };
        let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let carry = match rounding {
            Rounding::Nearest => 1 + (quarters >> 2 & 1),
            Rounding::NearestAway => 2,
            _ => u128::from(outward) * 3,
        };
        let magnitude = (((unit - self.least_exponent()) as u128) << fraction) + ((quarters + carry) >> 2);
        let overflows = outward || matches!(rounding, Rounding::Nearest | Rounding::NearestAway);
        self.with_sign(magnitude.min((self.largest() + u64::from(overflows)).into()) as u64, negative)
    }

    /// Whether rounding an `f64` sum, product, quotient or root again gives the right answer.
    #[inline]
    fn host_suffices(rounding: Rounding) -> bool {
        rounding == Rounding::Nearest
    }

    /// `a + b`, for two numbers of this format.
    #[inline]
    pub fn add(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if Self::host_suffices(rounding) { self.nearest(a + b) } else { self.fma(a, 1.0, b, rounding) }
    }

    /// `a * b`, for two numbers of this format.
    #[inline]
    pub fn mul(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if Self::host_suffices(rounding) { self.nearest(a * b) } else { self.fma(a, b, 0f64.copysign(a * b), rounding) }
    }

    /// `a * b + c`, for three numbers of this format.
    #[inline]
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (Self::F64, Rounding::Nearest) => a.mul_add(b, c).to_bits(),
            (Self::F32, Rounding::Nearest) => (a as f32).mul_add(b as f32, c as f32).to_bits().into(),
            _ => self.scaled_fma(a, b, c, 0, rounding),
        }
    }

    /// `(a * b + c) * 2^power`, rounded once.
    pub fn scaled_fma(self, a: f64, b: f64, c: f64, power: i32, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.nearest(a.mul_add(b, c));
        }
        let [a, b, c] = [a, b, c].map(Parts::of);
        let negative = a.negative != b.negative;
        let mut sum =
            Parts { negative, significand: a.significand * b.significand, exponent: a.exponent + b.exponent }.plus(c);
        if sum.significand == 0 && negative != c.negative {
            sum.negative = rounding == Rounding::Down;
        }
        self.pack(Parts { exponent: sum.exponent + power, ..sum }, rounding)
    }

    /// `a / b`, for two numbers of this format.
    pub fn div(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if Self::host_suffices(rounding) || [a, b].iter().any(|&operand| !operand.is_finite() || operand == 0.0) {
            return self.nearest(a / b);
        }
        let (a, b) = (Parts::of(a).with_top_at(126), Parts::of(b).with_top_at(52));
        let significand = (a.significand / b.significand) | u128::from(a.significand % b.significand != 0);
        self.pack(
            Parts { negative: a.negative != b.negative, significand, exponent: a.exponent - b.exponent },
            rounding,
        )
    }

    /// The square root of a number of this format.
    pub fn sqrt(self, value: f64, rounding: Rounding) -> u64 {
        if Self::host_suffices(rounding) || !value.is_finite() || value <= 0.0 {
            return self.nearest(value.sqrt());
        }
        let square = Parts::of(value).with_top_at(124);
        let square = square.with_top_at(124 + (square.exponent & 1) as u32);
        let root = square.significand.isqrt();
        let significand = root | u128::from(root * root != square.significand);
        self.pack(Parts { negative: false, significand, exponent: square.exponent / 2 }, rounding)
    }

    /// The lesser or the greater number, with -0 below +0. One NaN is ignored unless `nan_wins`.
    pub fn extreme(self, a: u64, b: u64, greater: bool, nan_wins: bool) -> u64 {
        let (x, y) = (self.value(a), self.value(b));
        match (x.is_nan(), y.is_nan()) {
            (false, false) if x.total_cmp(&y).is_gt() == greater => a,
            (false, true) if !nan_wins => a,
            (false, false) => b,
            (true, false) if !nan_wins => b,
            _ => self.nan(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::junk;

    #[test]
    fn every_narrow_number_survives_a_round_trip() {
        use Format::*;
        for (format, largest) in
            [(F16, 65504.0), (E4M3, 448.0), (E5M2, 57344.0), (E4M3Fnuz, 240.0), (E5M2Fnuz, 57344.0)]
        {
            assert_eq!(format.value(format.largest()), largest);
            assert!(format.value(format.nan()).is_nan());
            for bits in (0..1 << format.bits()).filter(|&bits| !format.value(bits).is_nan()) {
                assert_eq!(format.nearest(format.value(bits)), bits, "{format:?}");
            }
        }
    }

    #[test]
    fn software_rounding_agrees_with_the_host() {
        let random = |seed: usize| junk(seed).rotate_left(17).wrapping_mul(junk(seed * 7)).rotate_left(seed as u32);
        for format in [Format::F32, Format::F64] {
            for seed in (0..300_000).step_by(3) {
                let [a, b, c] = [0, 1, 2].map(|offset| format.value(random(seed + offset)));
                let c = if seed % 2 == 0 { c } else { -format.value(format.nearest(a * b)) };
                let host = format.fma(a, b, c, Rounding::Nearest);
                if !format.value(host).is_nan() {
                    assert_eq!(format.scaled_fma(a, b, c, 0, Rounding::Nearest), host, "{a:e} {b:e} {c:e}");
                    let brackets = |op: &dyn Fn(Rounding) -> u64| {
                        let [down, nearest, up] = [Rounding::Down, Rounding::Nearest, Rounding::Up].map(op);
                        down.abs_diff(up) <= 1 && (nearest == down || nearest == up)
                    };
                    assert!(brackets(&|rounding| format.div(a, b, rounding)), "{a:e} / {b:e}");
                    assert!(brackets(&|rounding| format.sqrt(a.abs(), rounding)), "{a:e}");
                }
            }
        }
    }
}
