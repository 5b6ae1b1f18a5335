//! What is known of one integer: some of its bits, and a signed range.

use stepwell_dialects::arith::IntPredicate;
use stepwell_dialects::{low_mask, sign_extend};

/// Known bits and a range of an integer of 1 to 64 bits. They hold unless an op broke the promise of its flags.
///
/// The masks are sign-extended to 64 bits, as the range is. So a fact needs no width, and stays true of `arith.extsi`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Fact {
    /// The bits that are zero.
    pub zeros: i64,
    /// The bits that are one.
    pub ones: i64,
    /// The least value, as a signed number.
    pub min: i64,
    /// The greatest value, as a signed number.
    pub max: i64,
}

impl Fact {
    /// Nothing but the width.
    #[inline]
    pub const fn any(bits: u32) -> Self {
        Self { zeros: 0, ones: 0, min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits) }
    }

    /// One value, sign-extended.
    #[inline]
    pub const fn exactly(value: i64) -> Self {
        Self { zeros: !value, ones: value, min: value, max: value }
    }

    /// A signed range.
    #[inline]
    pub fn between(min: i64, max: i64) -> Self {
        Self { zeros: 0, ones: 0, min, max }.tightened()
    }

    /// An unsigned range.
    #[inline]
    pub fn unsigned(min: u64, max: u64, bits: u32) -> Self {
        let (min, max) = (sign_extend(min, bits), sign_extend(max, bits));
        if min <= max { Self::between(min, max) } else { Self::any(bits) }
    }

    /// Known bits, of which those past the width are ignored.
    #[inline]
    pub fn of_bits(zeros: i64, ones: i64, bits: u32) -> Self {
        let (zeros, ones, any) = (sign_extend(zeros as u64, bits), sign_extend(ones as u64, bits), Self::any(bits));
        let unknown_sign = if zeros | ones < 0 { 0 } else { any.min };
        Self { zeros, ones, min: ones | unknown_sign, max: !zeros & !unknown_sign }
    }

    /// Adds the high bits that both ends of the range share.
    #[inline]
    fn tightened(self) -> Self {
        let shared = !(u64::MAX.unbounded_shr((self.min ^ self.max).leading_zeros()) as i64);
        Self { zeros: self.zeros | shared & !self.min, ones: self.ones | shared & self.min, ..self }
    }

    /// Both facts at once. Two that contradict each other are about a value that nothing may depend on.
    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        let both = Self { zeros: self.zeros | other.zeros, ones: self.ones | other.ones, min, max }.tightened();
        if min <= max && both.zeros & both.ones == 0 { both } else { self }
    }

    /// One fact or the other.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    /// The one value that is possible.
    #[inline]
    pub fn constant(self) -> Option<i64> {
        (self.zeros | self.ones == -1).then_some(self.ones)
    }

    /// Whether the sign bit is clear.
    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// Whether the value is the sign extension of its low `bits` bits.
    #[inline]
    pub fn fits_signed(self, bits: u32) -> bool {
        let any = Self::any(bits);
        self.min >= any.min && self.max <= any.max
    }

    /// Whether the value is the zero extension of its low `bits` bits, which must be fewer than it has.
    #[inline]
    pub fn fits_unsigned(self, bits: u32) -> bool {
        self.min >= 0 && self.max as u64 <= low_mask(bits)
    }

    /// How many low bits are zero.
    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// The least and the greatest value, as unsigned numbers of `bits` bits.
    #[inline]
    pub fn unsigned_range(self, bits: u32) -> (u64, u64) {
        let (min, max) = if self.min ^ self.max < 0 { (self.ones, !self.zeros) } else { (self.min, self.max) };
        (min as u64 & low_mask(bits), max as u64 & low_mask(bits))
    }

    /// The outcome of comparing with `other`, if the facts decide it.
    #[inline]
    pub fn compare(self, predicate: IntPredicate, other: Self, bits: u32) -> Option<bool> {
        use IntPredicate::*;
        fn less<T: Ord>(a: (T, T), b: (T, T)) -> Option<bool> {
            if a.1 < b.0 { Some(true) } else { (a.0 >= b.1).then_some(false) }
        }
        match predicate {
            Eq if self.zeros & other.ones | self.ones & other.zeros != 0
                || self.max < other.min
                || other.max < self.min =>
            {
                Some(false)
            }
            Eq => self.constant().and(other.constant()).map(|_| true),
            Slt => less((self.min, self.max), (other.min, other.max)),
            Ult => less(self.unsigned_range(bits), other.unsigned_range(bits)),
            Sgt | Ugt => other.compare(predicate.swapped(), self, bits),
            Ne | Sle | Sge | Ule | Uge => self.compare(predicate.inverse(), other, bits).map(|holds| !holds),
        }
    }

    /// The range of an exact result, if it fits in `bits` bits or is promised to.
    #[inline]
    fn of_exact_range(min: i128, max: i128, bits: u32, no_signed_wrap: bool) -> Self {
        let any = Self::any(bits);
        let clamp = |value: i128| value.clamp(any.min.into(), any.max.into()) as i64;
        let fits = min >= any.min.into() && max <= any.max.into();
        if fits || no_signed_wrap { Self { min: clamp(min), max: clamp(max), ..any } } else { any }
    }

    /// The bits of `self + other + carry`. A sum's bit is known where both operands' and the carry into it are.
    #[inline]
    fn sum_bits(self, other: Self, carry: i64, bits: u32) -> Self {
        let most = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let known_carries = !(most ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & known_carries;
        Self::of_bits(!most & known, least & known, bits)
    }

    /// The fact of a sum.
    #[inline(always)]
    pub fn plus(self, other: Self, bits: u32, no_signed_wrap: bool) -> Self {
        let (min, max) = (i128::from(self.min) + i128::from(other.min), i128::from(self.max) + i128::from(other.max));
        self.sum_bits(other, 0, bits).and(Self::of_exact_range(min, max, bits, no_signed_wrap))
    }

    /// The fact of a difference.
    #[inline(always)]
    pub fn minus(self, other: Self, bits: u32, no_signed_wrap: bool) -> Self {
        let (min, max) = (i128::from(self.min) - i128::from(other.max), i128::from(self.max) - i128::from(other.min));
        let inverted = Self { zeros: other.ones, ones: other.zeros, ..other };
        self.sum_bits(inverted, 1, bits).and(Self::of_exact_range(min, max, bits, no_signed_wrap))
    }

    /// The least and the greatest exact product.
    #[inline]
    pub fn product_range(self, other: Self) -> (i128, i128) {
        let product = |a: i64, b: i64| i128::from(a) * i128::from(b);
        let corners = [
            product(self.min, other.min),
            product(self.min, other.max),
            product(self.max, other.min),
            product(self.max, other.max),
        ];
        (corners.into_iter().fold(i128::MAX, i128::min), corners.into_iter().fold(i128::MIN, i128::max))
    }

    /// The fact of a product.
    #[inline(always)]
    pub fn times(self, other: Self, bits: u32, no_signed_wrap: bool) -> Self {
        let (min, max) = self.product_range(other);
        let zeros = low_mask((self.trailing_zeros() + other.trailing_zeros()).min(64)) as i64;
        Self::of_bits(zeros, 0, bits).and(Self::of_exact_range(min, max, bits, no_signed_wrap))
    }

    /// The fact of a shift left by less than the width.
    #[inline(always)]
    pub fn shifted_left(self, amount: u32, bits: u32, no_signed_wrap: bool) -> Self {
        let range =
            Self::of_exact_range(i128::from(self.min) << amount, i128::from(self.max) << amount, bits, no_signed_wrap);
        Self::of_bits(self.zeros << amount | low_mask(amount) as i64, self.ones << amount, bits).and(range)
    }

    /// The fact of a signed shift right by less than the width.
    #[inline]
    pub fn shifted_right(self, amount: u32) -> Self {
        Self {
            zeros: self.zeros >> amount,
            ones: self.ones >> amount,
            min: self.min >> amount,
            max: self.max >> amount,
        }
    }

    /// The fact of the value's `bits` bits, read as unsigned and shifted right, in a type of `result_bits` bits.
    #[inline(always)]
    pub fn zero_extended(self, bits: u32, shift: u32, result_bits: u32) -> Self {
        let ((min, max), mask) = (self.unsigned_range(bits), low_mask(bits));
        let (unknown_or_one, ones) = ((!self.zeros as u64 & mask) >> shift, (self.ones as u64 & mask) >> shift);
        Self::of_bits(!unknown_or_one as i64, ones as i64, result_bits).and(Self::unsigned(
            min >> shift,
            max >> shift,
            result_bits,
        ))
    }

    /// The fact of the low `bits` bits.
    #[inline]
    pub fn truncated(self, bits: u32) -> Self {
        if self.fits_signed(bits) { self } else { Self::of_bits(self.zeros, self.ones, bits) }
    }
}
