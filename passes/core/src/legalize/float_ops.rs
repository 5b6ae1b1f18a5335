//! Floating-point ops in terms of simpler ones, or of the same op on `f32`.

use stepwell_dialects::arith::{self, Fast, FastMath, FloatPredicate::*, IntPredicate};
use stepwell_dialects::{Emit, math, sw};
use stepwell_ir::{Build, FloatKind, Opcode, Props, Type, Value};

use super::{Legalizer, Values};

/// The exponent of a float's largest power of two, which is also the bias.
pub fn max_exponent(kind: FloatKind) -> i64 {
    (1 << (kind.bits() - kind.fraction_bits() - 2)) - 1
}

impl Legalizer<'_, '_> {
    pub(super) fn float_op(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Option<Value> {
        let kind = self.ty(operands[0]).float_kind()?;
        let sign = 1i64 << (kind.bits() - 1);
        Some(match (opcode, operands) {
            (arith::NegF, &[value]) => self.on_bits(value, arith::XOrI, sign),
            (math::AbsF, &[value]) => self.on_bits(value, arith::AndI, !sign),
            (math::CopySign, &[magnitude, source]) => {
                let [magnitude, source] = [(magnitude, !sign), (source, sign)].map(|(value, mask)| {
                    let bits = self.float_as_int(value);
                    self.apply_int(arith::AndI, bits, mask)
                });
                let joined = self.or(magnitude, source);
                self.bitcast(joined, ty)
            }
            (sw::Canonicalize, &[value]) if kind.bits() > 16 => {
                // An add of -0 would be folded away, so the zero is hidden.
                let zero = self.float(ty, -0.0);
                let zero = self.s.op(sw::Freeze, &[zero], &[ty], 0);
                self.add_f(value, self.s.body.result(zero))
            }
            (math::Fma, &[a, b, c]) if kind.bits() == 16 && !FastMath::unpack(props).fast.contains(Fast::AFN) => {
                self.narrow_fma([a, b, c])
            }
            // A float has over twice the digits of a half, so rounding twice gives the same result as once.
            _ if kind.bits() == 16 => {
                let widen = |operand: &Value| {
                    if self.ty(*operand).is_float() { self.convert(arith::ExtF, *operand, Type::F32) } else { *operand }
                };
                let widened: Values = operands.iter().map(widen).collect();
                let result = self.emit(opcode, &widened, if ty.is_float() { Type::F32 } else { ty }, props);
                self.convert(arith::TruncF, result, ty)
            }
            (math::Round, &[value]) => {
                // The float just below one half: one half itself would round some sums up that must not be.
                let almost_half = self.float(ty, 0.5 - 0.5f64.powi(kind.fraction_bits() as i32 + 2));
                let nudge = self.apply(math::CopySign, &[almost_half, value]);
                let nudged = self.add_f(value, nudge);
                self.apply(math::Trunc, &[nudged])
            }
            (arith::MinimumF | arith::MaximumF, &[lhs, rhs]) => {
                // Both targets' minimum and maximum order the zeros.
                let number = self.emit(
                    if opcode == arith::MinimumF { arith::MinNumF } else { arith::MaxNumF },
                    operands,
                    ty,
                    props,
                );
                if FastMath::unpack(props).fast.contains(Fast::NNAN) {
                    return Some(number);
                }
                let (is_ordered, nan) = (self.compare_f(Ord, lhs, rhs), self.float(ty, f64::NAN));
                self.select(is_ordered, number, nan)
            }
            (sw::Ldexp, &[value, exponent]) => self.ldexp(value, exponent, kind),
            (sw::FrexpFraction | sw::FrexpExponent, &[value]) => {
                self.frexp(value, kind)[usize::from(opcode == sw::FrexpExponent)]
            }
            _ => return None,
        })
    }

    /// An `fma` of halves. Its exact result can lie any distance from a tie, so the float is rounded to odd.
    fn narrow_fma(&mut self, halves: [Value; 3]) -> Value {
        let floats = halves.map(|half| self.convert(arith::ExtF, half, Type::F32));
        let nearest = self.apply(math::Fma, &floats);
        let [a, b, c, back] =
            [floats[0], floats[1], floats[2], nearest].map(|float| self.convert(arith::ExtF, float, Type::F64));
        // A double holds `a * b - back` unless the product is negligible, and then `back` is `c` and no tie.
        let negated = self.apply(arith::NegF, &[back]);
        let excess = self.apply(math::Fma, &[a, b, negated]);
        let (lost, zero) = (self.add_f(excess, c), self.float(Type::F64, 0.0));
        let outwards = self.mul_f(lost, back);
        let (went_up, is_inexact) = (self.compare_f(Olt, outwards, zero), self.compare_f(One, outwards, zero));
        let odd = self.made_odd(nearest, went_up, is_inexact);
        self.convert(arith::TruncF, odd, self.ty(halves[0]))
    }

    pub(super) fn float_as_int(&mut self, value: Value) -> Value {
        self.bitcast(value, Type::int(self.width(value)))
    }

    fn on_bits(&mut self, value: Value, opcode: Opcode, mask: i64) -> Value {
        let bits = self.float_as_int(value);
        let changed = self.apply_int(opcode, bits, mask);
        self.bitcast(changed, self.ty(value))
    }

    fn clamp(&mut self, value: Value, least: i64, most: i64) -> Value {
        let raised = self.apply_int(arith::MaxSI, value, least);
        self.apply_int(arith::MinSI, raised, most)
    }

    /// Three multiplies by normal powers of two. The smallest step comes first, so that only one of them rounds.
    fn ldexp(&mut self, value: Value, exponent: Value, kind: FloatKind) -> Value {
        let (bias, mut left, mut steps) = (max_exponent(kind), exponent, Values::new());
        for _ in 0..3 {
            steps.push(self.clamp(left, 1 - bias, bias));
            left = self.sub(left, steps[steps.len() - 1]);
        }
        steps.into_iter().rev().fold(value, |value, step| {
            let field = self.apply_int(arith::AddI, step, bias);
            let field = self.resize(field, Type::int(kind.bits()), false);
            let bits = self.apply_int(arith::ShLI, field, kind.fraction_bits().into());
            let power = self.bitcast(bits, self.ty(value));
            self.mul_f(value, power)
        })
    }

    fn frexp(&mut self, value: Value, kind: FloatKind) -> [Value; 2] {
        let (ty, bias, fraction) = (self.ty(value), max_exponent(kind), i64::from(kind.fraction_bits()));
        let (magnitude, least_normal) = (self.apply(math::AbsF, &[value]), self.float(ty, 2f64.powi(1 - bias as i32)));
        let (is_tiny, scale) =
            (self.compare_f(Olt, magnitude, least_normal), self.float(ty, 2f64.powi(fraction as i32)));
        let scaled = self.mul_f(value, scale);
        let normal = self.select(is_tiny, scaled, value);
        let bits = self.float_as_int(normal);
        let field = self.apply_int(arith::ShRUI, bits, fraction);
        let field = self.resize(field, Type::I32, false);
        let field = self.apply_int(arith::AndI, field, 2 * bias + 1);
        let from_one = self.apply_int(arith::SubI, field, 1);
        let is_ordinary = self.compare_int(IntPredicate::Ult, from_one, 2 * bias);

        let [tiny_offset, offset, zero] = [bias - 1 + fraction, bias - 1, 0].map(|number| self.int(Type::I32, number));
        let offset = self.select(is_tiny, tiny_offset, offset);
        let exponent = self.sub(field, offset);
        let cleared = self.on_bits(normal, arith::AndI, !((2 * bias + 1) << fraction));
        let below_one = self.on_bits(cleared, arith::OrI, (bias - 1) << fraction);
        [self.select(is_ordinary, below_one, value), self.select(is_ordinary, exponent, zero)]
    }
}
