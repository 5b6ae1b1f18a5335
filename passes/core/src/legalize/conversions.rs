//! Conversions to and from floats that the target lacks. Each rounds once, or twice in a way that cannot differ.

use num_bigint::BigInt;
use stepwell_dialects::arith::{self, FloatPredicate, IntPredicate};
use stepwell_dialects::{Emit, low_mask, math, sw};
use stepwell_ir::{Build, Opcode, Type, Value};

use super::Legalizer;
use super::values::{Fill, holder_type};

impl Legalizer<'_, '_> {
    pub(super) fn conversion(&mut self, opcode: Opcode, value: Value, ty: Type) -> Option<Value> {
        let (from, from_bits, bits) = (self.ty(value), self.width(value), self.s.layout.bits(ty));
        Some(match (opcode, from, ty) {
            (arith::ExtF, Type::BF16, Type::F32) => {
                let bits = self.float_as_int(value);
                let bits = self.resize(bits, Type::I32, false);
                let raised = self.apply_int(arith::ShLI, bits, 16);
                self.bitcast(raised, ty)
            }
            (arith::ExtF, Type::F16 | Type::BF16, Type::F64) => self.through(arith::ExtF, value, Type::F32, opcode, ty),
            (arith::TruncF, Type::F32, Type::BF16) => self.round_to_bfloat(value),
            (arith::TruncF, Type::F64, Type::F16 | Type::BF16) => {
                let odd = self.round_to_odd(value);
                self.convert(opcode, odd, ty)
            }
            (arith::SIToFP | arith::UIToFP, ..) => self.int_to_float(opcode, value, ty)?,
            (arith::FPToSI | arith::FPToUI | sw::FPToSISat | sw::FPToUISat, ..) if from_bits == 16 => {
                self.through(arith::ExtF, value, Type::F32, opcode, ty)
            }
            (arith::FPToSI | arith::FPToUI, ..) if bits > 64 => self.float_to_wide(value, ty),
            (arith::FPToSI | arith::FPToUI, ..) if ty != holder_type(bits) => {
                self.through(opcode, value, holder_type(bits), arith::TruncI, ty)
            }
            (sw::FPToSISat | sw::FPToUISat, ..) => self.saturate(opcode, value, ty),
            _ => return None,
        })
    }

    fn through(&mut self, first: Opcode, value: Value, between: Type, second: Opcode, ty: Type) -> Value {
        let value = self.convert(first, value, between);
        self.convert(second, value, ty)
    }

    fn round_to_bfloat(&mut self, value: Value) -> Value {
        let bits = self.float_as_int(value);
        let high = self.apply_int(arith::ShRUI, bits, 16);
        let is_odd = self.apply_int(arith::AndI, high, 1);
        let nudged = self.add(bits, is_odd);
        let (rounded, quiet) =
            (self.apply_int(arith::AddI, nudged, 0x7fff), self.apply_int(arith::OrI, bits, 0x40_0000));
        let is_nan = self.compare_f(FloatPredicate::Uno, value, value);
        let chosen = self.select(is_nan, quiet, rounded);
        let pieces = self.pieces(chosen);
        self.read(&pieces, 16, Type::BF16)
    }

    /// A double as a float whose last bit is set if it is inexact, so that it can be rounded again.
    fn round_to_odd(&mut self, value: Value) -> Value {
        let nearest = self.convert(arith::TruncF, value, Type::F32);
        let back = self.convert(arith::ExtF, nearest, Type::F64);
        let is_inexact = self.compare_f(FloatPredicate::One, back, value);
        let [back, exact] = [back, value].map(|value| self.apply(math::AbsF, &[value]));
        let went_up = self.compare_f(FloatPredicate::Ogt, back, exact);
        self.made_odd(nearest, went_up, is_inexact)
    }

    /// Given the nearest float to a number, the one of its two neighbours whose last bit is set, unless it is exact.
    pub(super) fn made_odd(&mut self, nearest: Value, went_up: Value, is_inexact: Value) -> Value {
        let [went_up, is_inexact] = [went_up, is_inexact].map(|flag| self.resize(flag, Type::I32, false));
        let bits = self.float_as_int(nearest);
        let truncated = self.sub(bits, went_up);
        let odd = self.or(truncated, is_inexact);
        self.bitcast(odd, Type::F32)
    }

    fn int_to_float(&mut self, opcode: Opcode, value: Value, ty: Type) -> Option<Value> {
        let (bits, signed) = (self.width(value), opcode == arith::SIToFP);
        Some(match (ty, bits) {
            // A float holds exactly every integer that a half does not round to infinity.
            (Type::F16, _) | (Type::BF16, ..=24)
                if !self.target.is_legal(opcode, holder_type(bits), ty) || bits > 64 =>
            {
                self.through(opcode, value, Type::F32, arith::TruncF, ty)
            }
            (Type::BF16, 25..=53) => self.through(opcode, value, Type::F64, arith::TruncF, ty),
            (Type::BF16, 54..) => {
                let double = self.leading_bits_to_float(value, signed, 53, Type::F64);
                self.convert(arith::TruncF, double, ty)
            }
            (_, 65..) => self.leading_bits_to_float(value, signed, 64, ty),
            (_, 32 | 64) => return None,
            _ => {
                let holder = self.holder(value, Fill::of(signed));
                self.convert(opcode, holder, ty)
            }
        })
    }

    /// Converts the `kept` leading bits of an integer, the last of them set if any after it is.
    fn leading_bits_to_float(&mut self, value: Value, signed: bool, kept: u32, ty: Type) -> Value {
        let (int, bits) = (self.ty(value), self.width(value));
        let magnitude = if signed { self.apply(math::AbsI, &[value]) } else { value };
        let zeros = self.apply(math::Ctlz, &[magnitude]);
        let (zeros, spare) = (self.resize(zeros, Type::I32, false), self.int(Type::I32, (bits - kept).into()));
        let dropped = self.apply(sw::SubSatU, &[spare, zeros]);
        let amount = self.resize(dropped, int, false);
        let leading = self.shr_u(magnitude, amount);
        let restored = self.shl(leading, amount);
        let is_inexact = self.compare(IntPredicate::Ne, restored, magnitude);
        let [leading, sticky] = [leading, is_inexact].map(|part| self.resize(part, Type::I64, false));
        let leading = self.or(leading, sticky);
        let rounded = self.convert(arith::UIToFP, leading, ty);
        let result = self.apply(sw::Ldexp, &[rounded, dropped]);
        if !signed {
            return result;
        }
        let (is_negative, negated) =
            (self.compare_int(IntPredicate::Slt, value, 0), self.apply(arith::NegF, &[result]));
        self.select(is_negative, negated, result)
    }

    /// Shifts a double's significand to where its exponent says.
    fn float_to_wide(&mut self, value: Value, ty: Type) -> Value {
        const UNIT_EXPONENT: i64 = 1023 + 52;
        let double = self.convert(arith::ExtF, value, Type::F64);
        let bits = self.float_as_int(double);
        let field = self.apply_int(arith::ShRUI, bits, 52);
        let (field, unit) = (self.apply_int(arith::AndI, field, 0x7ff), self.int(Type::I64, UNIT_EXPONENT));
        let fraction = self.apply_int(arith::AndI, bits, low_mask(52) as i64);
        let significand = self.apply_int(arith::OrI, fraction, 1 << 52);
        let (down, up) = (self.apply(sw::SubSatU, &[unit, field]), self.apply(sw::SubSatU, &[field, unit]));
        let down = self.apply_int(arith::MinUI, down, 63);
        let whole = self.shr_u(significand, down);
        let [whole, up] = [whole, up].map(|part| self.resize(part, ty, false));
        let (magnitude, sign) = (self.shl(whole, up), self.sign_mask(bits));
        let sign = self.resize(sign, ty, true);
        self.negate_where(magnitude, sign)
    }

    fn saturate(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        let (signed, from) = (opcode == sw::FPToSISat, self.ty(value));
        let digits = self.s.layout.bits(ty) - u32::from(signed);
        let end = BigInt::from(1) << digits;
        let (most, least) =
            (self.wide_int(ty, &(&end - 1)), if signed { self.wide_int(ty, &-end) } else { self.int(ty, 0) });
        let limit = 2f64.powi(digits as i32);
        let [upper, lower] = [limit, if signed { -limit } else { 0.0 }].map(|bound| self.float(from, bound));
        let (zero, plain) =
            (self.int(ty, 0), self.convert(if signed { arith::FPToSI } else { arith::FPToUI }, value, ty));
        let cases = [
            (FloatPredicate::Oge, upper, most),
            (FloatPredicate::Ole, lower, least),
            (FloatPredicate::Uno, value, zero),
        ];
        cases.into_iter().fold(plain, |otherwise, (predicate, bound, result)| {
            let holds = self.compare_f(predicate, value, bound);
            self.select(holds, result, otherwise)
        })
    }
}
