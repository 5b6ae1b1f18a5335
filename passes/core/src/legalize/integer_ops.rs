//! Integer ops of any width, in terms of simpler ones.

use num_bigint::BigInt;
use stepwell_dialects::arith::{self, IntPredicate::*};
use stepwell_dialects::{Emit, math, sw};
use stepwell_ir::{Build, Opcode, Type, Value};

use super::{Legalizer, Values};

impl Legalizer<'_, '_> {
    pub(super) fn integer_op(&mut self, opcode: Opcode, operands: &[Value], ty: Type) -> Option<Value> {
        let bits = ty.int_bits()?;
        Some(match (opcode, operands) {
            (arith::MinSI | arith::MaxSI | arith::MinUI | arith::MaxUI, &[lhs, rhs]) => {
                let is_less =
                    self.compare(if matches!(opcode, arith::MinSI | arith::MaxSI) { Slt } else { Ult }, lhs, rhs);
                if matches!(opcode, arith::MinSI | arith::MinUI) {
                    self.select(is_less, lhs, rhs)
                } else {
                    self.select(is_less, rhs, lhs)
                }
            }
            (math::AbsI, &[value]) => {
                let sign = self.sign_mask(value);
                self.negate_where(value, sign)
            }
            (sw::AddSatU, &[lhs, rhs]) => {
                let room = self.not(rhs);
                let capped = self.apply(arith::MinUI, &[lhs, room]);
                self.add(capped, rhs)
            }
            (sw::SubSatU, &[lhs, rhs]) => {
                let raised = self.apply(arith::MaxUI, &[lhs, rhs]);
                self.sub(raised, rhs)
            }
            (sw::AddSatS | sw::SubSatS, &[lhs, rhs]) => {
                let is_add = opcode == sw::AddSatS;
                let result = self.apply(if is_add { arith::AddI } else { arith::SubI }, &[lhs, rhs]);
                let (went_down, should) =
                    (self.compare(Slt, result, lhs), self.compare_int(if is_add { Slt } else { Sgt }, rhs, 0));
                let overflows = self.xor(went_down, should);
                let (sign, least) = (self.sign_mask(result), self.wide_int(ty, &(BigInt::from(1) << (bits - 1))));
                let limit = self.xor(sign, least);
                self.select(overflows, limit, result)
            }
            (sw::MulHighS, &[lhs, rhs]) if bits == 64 => {
                let unsigned = self.apply(sw::MulHighU, operands);
                [(lhs, rhs), (rhs, lhs)].into_iter().fold(unsigned, |high, (factor, other)| {
                    let sign = self.sign_mask(factor);
                    let excess = self.and(sign, other);
                    self.sub(high, excess)
                })
            }
            (sw::MulHighS | sw::MulHighU, &[lhs, rhs]) if bits != 64 => {
                let [lhs, rhs] =
                    [lhs, rhs].map(|factor| self.resize(factor, Type::int(2 * bits), opcode == sw::MulHighS));
                let product = self.mul(lhs, rhs);
                let high = self.apply_int(arith::ShRUI, product, bits.into());
                self.resize(high, ty, false)
            }
            (sw::FunnelLeft | sw::FunnelRight, &[high, low, amount]) => {
                self.funnel(opcode == sw::FunnelLeft, high, low, amount)
            }
            (sw::ByteSwap, &[value]) => {
                let bytes = self.repack(value, Type::I8.vector(bits / 8));
                let reversed: Values = self.lanes(bytes).into_iter().rev().collect();
                let bytes = self.stand_in(self.ty(bytes), &reversed);
                self.repack(bytes, ty)
            }
            _ => return None,
        })
    }

    /// All ones if the value is negative, or else zero.
    pub(super) fn sign_mask(&mut self, value: Value) -> Value {
        self.apply_int(arith::ShRSI, value, i64::from(self.width(value)) - 1)
    }

    /// The value, negated if `mask` is all ones.
    pub(super) fn negate_where(&mut self, value: Value, mask: Value) -> Value {
        let flipped = self.xor(value, mask);
        self.sub(flipped, mask)
    }

    /// A 64-bit funnel shift right by a constant, as two of 32 bits.
    fn funnel_of_words(&mut self, high: Value, low: Value, amount: i64) -> Value {
        let mut pieces = self.pieces(low);
        self.add_pieces(high, 64, &mut pieces);
        let (words, rest) = (
            [0, 32, 64].map(|start| self.read(&pieces, start + (amount as u32 & 32), Type::I32)),
            self.int(Type::I32, amount % 32),
        );
        let halves = [0, 1].map(|index| self.apply(sw::FunnelRight, &[words[index + 1], words[index], rest]));
        let joined = self.stand_in(Type::I32.vector(2), &halves);
        self.repack(joined, Type::I64)
    }

    fn funnel(&mut self, is_left: bool, high: Value, low: Value, amount: Value) -> Value {
        let bits = i64::from(self.width(high));
        let (kept, entering) = if is_left { (high, low) } else { (low, high) };
        if bits == 1 {
            return kept;
        }
        if let (64, Some(amount)) = (bits, self.s.const_int(amount))
            && self.target.is_legal(sw::FunnelRight, Type::I32, Type::I32)
        {
            return if amount % 64 == 0 {
                kept
            } else {
                self.funnel_of_words(high, low, if is_left { amount.wrapping_neg() } else { amount } & 63)
            };
        }
        let (along, against) = if is_left { (arith::ShLI, arith::ShRUI) } else { (arith::ShRUI, arith::ShLI) };
        let amount = self.apply_int(arith::RemUI, amount, bits);
        // In two steps, as a shift by the whole width is not defined.
        let last = self.int(self.ty(high), bits - 1);
        let (rest, entering) = (self.sub(last, amount), self.apply_int(against, entering, 1));
        let (kept, entering) = (self.apply(along, &[kept, amount]), self.apply(against, &[entering, rest]));
        self.or(kept, entering)
    }
}
