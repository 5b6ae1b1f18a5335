//! Ops on integers that are narrower than a register, as ops on the registers that hold them.

use smallvec::SmallVec;
use stepwell_dialects::arith::{self, IntCompare};
use stepwell_dialects::{Constants, Emit, low_mask, math, sw};
use stepwell_ir::{Build, Opcode, Props, Type, Value};

use super::Legalizer;
use super::values::Fill::{self, Anything, Sign, Zeros};

impl Legalizer<'_, '_> {
    /// `None` if the op is better expanded at its own width first.
    pub(super) fn narrow_op(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Option<Value> {
        let bits = self.width(operands[operands.len() - 1]);
        let fills: &[Fill] = match opcode {
            arith::AddI | arith::SubI | arith::MulI | arith::AndI | arith::OrI | arith::XOrI => &[Anything; 2],
            sw::Freeze | sw::BitReverse | sw::ByteSwap | math::Cttz => &[Anything],
            arith::ShLI => &[Anything, Zeros],
            arith::ShRSI => &[Sign, Zeros],
            arith::ShRUI | arith::DivUI | arith::RemUI | arith::MinUI | arith::MaxUI | math::CtPop | math::Ctlz => {
                &[Zeros; 2]
            }
            arith::DivSI | arith::RemSI | arith::MinSI | arith::MaxSI | math::AbsI => &[Sign; 2],
            sw::AddSatU | sw::SubSatU if bits < 63 => &[Zeros; 2],
            sw::AddSatS | sw::SubSatS if bits < 63 => &[Sign; 2],
            arith::Select if bits == 1 => {
                let otherwise = self.not(operands[0]);
                let [yes, no] =
                    [(operands[0], operands[1]), (otherwise, operands[2])].map(|(guard, value)| self.and(guard, value));
                // With one side true, the other needs no guard.
                let known = [1, 2].map(|side| self.s.body.const_bits(operands[side]) == Some(1));
                return Some(
                    self.or(if known[1] { operands[1] } else { yes }, if known[0] { operands[2] } else { no }),
                );
            }
            arith::CmpI if bits == 1 && IntCompare::unpack(props).predicate.is_equality() => {
                let differ = self.xor(operands[0], operands[1]);
                return Some(if IntCompare::unpack(props).predicate == arith::IntPredicate::Ne {
                    differ
                } else {
                    self.not(differ)
                });
            }
            arith::CmpI => &[Fill::of(IntCompare::unpack(props).predicate.is_signed()); 2],
            arith::Select => {
                let [if_true, if_false] = [operands[1], operands[2]].map(|value| self.holder(value, Anything));
                let chosen = self.select(operands[0], if_true, if_false);
                return Some(self.held_in(ty, chosen));
            }
            _ => return None,
        };
        let held: SmallVec<[Value; 2]> =
            operands.iter().zip(fills).map(|(&operand, &fill)| self.holder(operand, fill)).collect();
        let spare = i64::from(self.width(held[0]) - bits);
        let result = match opcode {
            arith::CmpI => return Some(self.emit(opcode, &held, ty, props)),
            math::Ctlz => {
                let count = self.apply(opcode, &held);
                self.apply_int(arith::SubI, count, spare)
            }
            math::Cttz => {
                let stopped = self.apply_int(arith::OrI, held[0], 1 << bits);
                self.apply(opcode, &[stopped])
            }
            sw::BitReverse | sw::ByteSwap => {
                let reversed = self.apply(opcode, &held);
                self.apply_int(arith::ShRUI, reversed, spare)
            }
            sw::AddSatU => {
                let sum = self.apply(arith::AddI, &held);
                self.apply_int(arith::MinUI, sum, low_mask(bits) as i64)
            }
            sw::AddSatS | sw::SubSatS => {
                let exact = self.apply(if opcode == sw::AddSatS { arith::AddI } else { arith::SubI }, &held);
                let capped = self.apply_int(arith::MinSI, exact, low_mask(bits - 1) as i64);
                self.apply_int(arith::MaxSI, capped, -1 << (bits - 1))
            }
            _ => self.apply(opcode, &held),
        };
        Some(self.held_in(ty, result))
    }
}
