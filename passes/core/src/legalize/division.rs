//! Division by constants, after Granlund and Montgomery, "Division by Invariant Integers using Multiplication".

use num_bigint::{BigInt, BigUint};
use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Constants, Emit, math, sw};
use stepwell_ir::{Build, Opcode, Type, Value};

use super::Legalizer;

/// The least `shift` from `from` on, and its multiplier `m`, with `x / divisor == x * m >> shift` for all `x <= most`.
fn multiplier(divisor: &BigUint, most: &BigUint, from: u32) -> (BigUint, u32) {
    let candidate = |shift: u32| {
        let power = BigUint::from(1u8) << shift;
        let multiplier = (&power + divisor - 1u8) / divisor;
        ((&multiplier * divisor - &power) * most < power).then_some((multiplier, shift))
    };
    (from..).find_map(candidate).expect("the error vanishes as the shift grows")
}

impl Legalizer<'_, '_> {
    /// `None` unless this is a division or a remainder by a constant or of a small number, at a register's width or more.
    #[inline]
    pub(super) fn divide(&mut self, opcode: Opcode, dividend: Value, divisor: Value) -> Option<Value> {
        let signed = match opcode {
            arith::DivSI | arith::RemSI => true,
            arith::DivUI | arith::RemUI => false,
            _ => return None,
        };
        let (ty, bits) = (self.ty(dividend), self.width(dividend));
        let Some(constant) = self.s.body.const_wide(divisor).filter(|_| matches!(bits, 32 | 64..)) else {
            return (ty == Type::I32).then(|| self.divide_small(opcode, dividend, divisor, signed)).flatten();
        };
        if constant.bits() == 0 {
            return Some(self.poison(ty));
        }
        let is_negative = signed && constant.bit((bits - 1).into());
        let magnitude = if is_negative { (BigUint::from(1u8) << bits) - constant } else { constant };
        let is_unsigned = !signed || bits <= 64 && self.s.is_non_negative(dividend);
        let is_remainder = matches!(opcode, arith::RemSI | arith::RemUI);
        if is_remainder && is_unsigned && magnitude.count_ones() == 1 {
            let mask = self.wide_int(ty, &(magnitude - 1u8).into());
            return Some(self.and(dividend, mask));
        }
        let quotient = if is_unsigned {
            self.unsigned_quotient(dividend, &magnitude)
        } else {
            self.signed_quotient(dividend, &magnitude)
        };
        Some(if is_remainder {
            let factor = self.wide_int(ty, &-BigInt::from(magnitude));
            let multiple = self.mul(quotient, factor);
            self.add(multiple, dividend)
        } else if is_negative {
            self.neg(quotient)
        } else {
            quotient
        })
    }

    /// A dividend of up to 20 bits, through floats. Half a unit more keeps every quotient `0.5 / divisor` from a whole
    /// number, and the errors of the estimate and the roundings add up to under 2^-21 of the quotient.
    fn divide_small(&mut self, opcode: Opcode, dividend: Value, divisor: Value, signed: bool) -> Option<Value> {
        let fact = self.s.fact(dividend);
        if !(fact.fits_signed(20) && (signed || fact.is_non_negative())) {
            return None;
        }
        let [left, right] = [dividend, divisor]
            .map(|value| self.convert(if signed { arith::SIToFP } else { arith::UIToFP }, value, Type::F32));
        let mut half = self.float(Type::F32, 0.5);
        if !fact.is_non_negative() {
            half = self.apply(math::CopySign, &[half, left]);
        }
        let (nudged, reciprocal) = (self.add_f(left, half), self.apply(sw::RcpEstimate, &[right]));
        let estimate = self.mul_f(nudged, reciprocal);
        let quotient = self.convert(arith::FPToSI, estimate, Type::I32);
        if matches!(opcode, arith::DivSI | arith::DivUI) {
            return Some(quotient);
        }
        let multiple = self.mul(quotient, divisor);
        Some(self.sub(dividend, multiple))
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: &BigUint) -> Value {
        let (ty, bits) = (self.ty(dividend), self.width(dividend));
        let zeros = divisor.trailing_zeros().unwrap_or(0);
        if divisor.count_ones() == 1 {
            return self.apply_int(arith::ShRUI, dividend, zeros as i64);
        }
        let most = if bits <= 64 {
            self.s.fact(dividend).unsigned_range(bits).1.into()
        } else {
            (BigUint::from(1u8) << bits) - 1u8
        };
        if most < divisor * 2u8 {
            let divisor = self.wide_int(ty, &divisor.clone().into());
            let fits = self.compare(IntPredicate::Uge, dividend, divisor);
            return self.resize(fits, ty, false);
        }
        if bits == 64 && most.bits() <= 32 {
            let narrow = self.resize(dividend, Type::I32, false);
            let quotient = self.unsigned_quotient(narrow, divisor);
            return self.resize(quotient, ty, false);
        }
        if 2 * most.bits() <= bits.into()
            && let (factor, shift) = multiplier(divisor, &most, 0)
            && (&factor * &most).bits() <= bits.into()
        {
            let factor = self.wide_int(ty, &factor.into());
            let product = self.mul(dividend, factor);
            return self.apply_int(arith::ShRUI, product, shift.into());
        }
        let (factor, shift) = multiplier(divisor, &most, bits);
        let is_too_wide = factor.bits() > bits.into();
        if is_too_wide && zeros > 0 {
            let reduced = self.apply_int(arith::ShRUI, dividend, zeros as i64);
            return self.unsigned_quotient(reduced, &(divisor >> zeros));
        }
        let factor = self.wide_int(ty, &factor.into());
        let mut high = self.apply(sw::MulHighU, &[dividend, factor]);
        if is_too_wide {
            // The multiplier's top bit adds the dividend once more; this halves the sum without overflow.
            let difference = self.sub(dividend, high);
            let half = self.apply_int(arith::ShRUI, difference, 1);
            high = self.add(half, high);
        }
        self.apply_int(arith::ShRUI, high, (shift - bits - u32::from(is_too_wide)).into())
    }

    fn signed_quotient(&mut self, dividend: Value, magnitude: &BigUint) -> Value {
        let (ty, bits) = (self.ty(dividend), i64::from(self.width(dividend)));
        if magnitude.count_ones() == 1 {
            let zeros = magnitude.bits() as i64 - 1;
            if zeros == 0 {
                return dividend;
            }
            let sign = self.sign_mask(dividend);
            let bias = self.apply_int(arith::ShRUI, sign, bits - zeros);
            let biased = self.add(dividend, bias);
            return self.apply_int(arith::ShRSI, biased, zeros);
        }
        let (factor, shift) = multiplier(magnitude, &(BigUint::from(1u8) << (bits - 1)), bits as u32);
        let looks_negative = factor.bit(bits as u64 - 1);
        let factor = self.wide_int(ty, &factor.into());
        let mut high = self.apply(sw::MulHighS, &[dividend, factor]);
        if looks_negative {
            high = self.add(high, dividend);
        }
        let floor = self.apply_int(arith::ShRSI, high, i64::from(shift) - bits);
        let is_negative = self.apply_int(arith::ShRUI, high, bits - 1);
        self.add(floor, is_negative)
    }
}
