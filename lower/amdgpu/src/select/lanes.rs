//! The intrinsics that look across lanes: ballots, lane reads and writes, permutes and DPP.

use super::Selector;
use crate::machine::Words;
use crate::processor::WAVE;
use stepwell_dialect_amdgpu::{Alu, Bank, Bits, Extension, Kind, Memory, Reg, isa};
use stepwell_dialects::arith::{FloatPredicate, IntPredicate};
use stepwell_dialects::{Constants, rocdl};
use stepwell_ir::{Op, Props, Type, Value};

/// Whether a DPP control is one that GFX9 has.
fn is_dpp_control(control: u64) -> bool {
    matches!(control, 0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x130 | 0x134 | 0x138 | 0x13c | 0x140..=0x143 | 0x150..=0x15f)
}

impl Selector<'_> {
    fn ballot(&mut self, op: Op, mask: [Value; 2]) -> Option<Words> {
        let exec = self.maker.pair(&mut self.out, Reg::EXEC);
        let words = match self.constant(mask[0]) {
            Some(0) => [self.imm(0); 2],
            Some(_) => self.two_words(isa::s_mov_b64, &exec),
            None if self.is_clean_mask(mask) => mask,
            None => self.on_masks(isa::s_and_b64, mask, exec),
        };
        words.get(..self.layout.bits(self.source.ty(self.source.result(op))) as usize / 32).map(Words::from_slice)
    }

    pub(super) fn across_lanes(&mut self, op: Op) -> Option<Words> {
        let (source, opcode, operands) = (self.source, self.source.opcode(op), self.source.operands(op));
        let (constant, first) = (|index: usize| source.const_bits(operands[index]), self.words(*operands.first()?));
        match opcode {
            rocdl::Ballot => self.ballot(op, [first[0], first[1]]),
            rocdl::BallotCompareI => {
                use IntPredicate::*;
                let predicate =
                    *[Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get((constant(2)? as usize).wrapping_sub(32))?;
                let mask = self.compare_integers(predicate, operands[0], operands[1])?;
                self.ballot(op, mask)
            }
            rocdl::BallotCompareF => {
                let number = [0, 1, 2, 3, 4, 5, 6, 7, 14, 8, 9, 10, 11, 12, 13, 15].get(constant(2)? as usize)?;
                let mask = self.compare_floats(FloatPredicate::ALL[*number], &operands[..2])?;
                self.ballot(op, mask)
            }
            _ if source.ty(operands[0]) == Type::I1 => None,
            // A copy, so that a constant is not taken for all lanes or none.
            rocdl::InverseBallot => (first.len() == 2).then(|| self.two_words(isa::s_mov_b64, &first)[..].into()),
            rocdl::ReadFirstLane => Some(first.iter().map(|&word| self.uniform_word(word)).collect()),
            rocdl::ReadLane | rocdl::WriteLane => {
                let lane = self.word(operands[1]);
                let lane = self.constant(lane).map_or(lane, |number| self.imm(number % WAVE));
                let (lane, old) = (self.uniform_word(lane), self.words(operands[operands.len() - 1]));
                let each = |(index, &word): (usize, &Value)| match opcode {
                    rocdl::ReadLane if self.is_scalar(word) => word,
                    rocdl::ReadLane => self.v(isa::v_readlane_b32, &[word, lane]),
                    _ => self.write_lane(word, lane, old[index]),
                };
                Some(first.iter().enumerate().map(each).collect())
            }
            _ if self.cpu.is_gfx6() => None,
            rocdl::DsBpermute | rocdl::DsPermute | rocdl::DsSwizzle => {
                let (opcode, count, offset) = match opcode {
                    rocdl::DsBpermute => (isa::ds_bpermute_b32, 2, 0),
                    rocdl::DsPermute => (isa::ds_permute_b32, 2, 0),
                    _ => (isa::ds_swizzle_b32, 1, constant(1)? as i32 & 0xffff),
                };
                let words: Words = operands[..count].iter().map(|&value| self.word(value)).collect();
                let words: Words = words.into_iter().map(|word| self.in_vector(word)).collect();
                let op = self.instruction(opcode, &words, Memory { offset, ..Memory::default() }.pack());
                Some(self.result_words(op))
            }
            rocdl::UpdateDpp | rocdl::MovDpp => {
                let at = usize::from(opcode == rocdl::UpdateDpp);
                let [control, rows, banks] = [
                    constant(at + 1).filter(|&control| is_dpp_control(control))?,
                    constant(at + 2)? & 15,
                    constant(at + 3)? & 15,
                ]
                .map(|bits| bits as u16);
                let bound_ctrl = constant(at + 4)? != 0;
                let alu = Alu {
                    extension: Extension::Dpp,
                    dpp_ctrl: Bits(control),
                    row_mask: Bits(rows),
                    bank_mask: Bits(banks),
                    bound_ctrl,
                    ..Alu::default()
                };
                let (writes_all, values) = (bound_ctrl && rows & banks == 15, self.words(operands[at]));
                let each = |(value, &old): (Value, &Value)| {
                    let mut words = Words::from_slice(&[self.in_vector(value)]);
                    if !writes_all && old != self.unspecified {
                        words.extend(self.fresh_copies(Bank::Vector, &[old]));
                    }
                    let op = self.instruction(isa::v_mov_b32, &words, alu.pack());
                    self.out.result(op)
                };
                Some(values.into_iter().zip(&first).map(each).collect())
            }
            _ => None,
        }
    }

    fn write_lane(&mut self, value: Value, lane: Value, old: Value) -> Value {
        // `v_writelane_b32` ignores `exec`, and a lane that waits elsewhere may have another value in the register.
        if !(self.is_kernel && self.at == 0) {
            let (value, one) = (self.uniform_word(value), self.constant_pair(1));
            let mask = self.two_words(isa::s_lshl_b64, &[one[0], one[1], lane]);
            return self.v(isa::v_cndmask_b32, &[old, value, mask[0], mask[1]]);
        }
        // Only one of the value and the lane may be a scalar register, unless the lane is in `m0`.
        let (old, is_inline) = (
            self.fresh_copies(Bank::Vector, &[old])[0],
            self.constant(value).is_some() && !self.is_literal(Kind::B32, value),
        );
        let value = if is_inline { value } else { self.fresh_copies(Bank::Scalar, &[value])[0] };
        let lane = if !is_inline && self.constant(lane).is_none() { self.set_m0(lane) } else { lane };
        let op = self.instruction(isa::v_writelane_b32, &[value, lane, old], 0);
        self.out.result(op)
    }
}
