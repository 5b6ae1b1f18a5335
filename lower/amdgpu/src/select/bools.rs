//! Comparisons, logic on masks, and choices.

use stepwell_dialect_amdgpu::{Alu, Bank, Kind, Reg, isa};
use stepwell_dialects::Constants;
use stepwell_dialects::arith::{self, FloatCompare, IntCompare, IntPredicate};
use stepwell_ir::{Op, Opcode, Type, Value};

use super::Selector;
use super::integer::AND;
use crate::machine::{Machine, Words, row_after};

/// For each [`arith::FloatPredicate`], its distance from `v_cmp_f_*`.
const FLOAT_ROWS: [usize; 16] = [0, 2, 4, 6, 1, 3, 5, 7, 10, 12, 14, 9, 11, 13, 8, 15];
/// For each [`IntPredicate`], its distance from `v_cmp_f_i*`.
const VECTOR_ROWS: [usize; 10] = [10, 13, 1, 3, 4, 6, 9, 11, 12, 14];
/// For each [`IntPredicate`], its distance from `s_cmp_eq_i32`.
const SCALAR_ROWS: [usize; 10] = [6, 7, 4, 5, 2, 3, 10, 11, 8, 9];

impl Selector<'_> {
    /// A word that is `one` in the lanes of the mask, and zero in the others.
    pub(super) fn mask_to_word(&mut self, mask: [Value; 2], one: u32) -> Value {
        match self.constant(mask[0]) {
            Some(_) if mask[0] == self.unspecified => mask[0],
            Some(bits) => self.imm(bits & one),
            None => {
                let (zero, one) = (self.imm(0), self.imm(one));
                self.v(isa::v_cndmask_b32, &[zero, one, mask[0], mask[1]])
            }
        }
    }

    /// The lanes in which a word is not zero.
    pub(super) fn word_to_mask(&mut self, word: Value) -> [Value; 2] {
        let zero = self.imm(0);
        self.compare_words(IntPredicate::Ne, &[word], &[zero])
    }

    /// The lanes in which the lowest bit of a word is set.
    pub(super) fn low_bit_to_mask(&mut self, word: Value) -> [Value; 2] {
        let bit = self.binary_constant(AND, word, 1);
        self.word_to_mask(bit)
    }

    /// All lanes if `scc` is set, and else none.
    pub(super) fn flag_to_mask(&mut self, flag: Value) -> [Value; 2] {
        let (all, none) = (self.imm(u32::MAX), self.imm(0));
        let op = self.instruction(isa::s_cselect_b64, &[all, all, none, none, flag], 0);
        self.result_pair(op, 0)
    }

    /// Whether a mask has all lanes or none, active or not.
    fn is_whole_mask(&self, mask: Value, depth: u32) -> bool {
        let Some(op) = self.out.def_op(mask) else { return false };
        let is_whole = |index| depth != 0 && self.is_whole_mask(self.out.operand(op, index), depth - 1);
        match self.out.opcode(op) {
            isa::imm => true,
            isa::s_not_b64 => is_whole(0),
            isa::s_cselect_b64
            | isa::s_and_b64
            | isa::s_or_b64
            | isa::s_xor_b64
            | isa::s_andn2_b64
            | isa::s_orn2_b64 => is_whole(0) && is_whole(2),
            _ => false,
        }
    }

    /// Sets `scc` if a uniform mask holds, by repeating the instruction that decided it where that is possible.
    /// The instruction that reads it must come next.
    pub(super) fn mask_flag(&mut self, mask: [Value; 2]) -> Value {
        let is_whole = self.is_whole_mask(mask[0], 4);
        let decider = self.out.def_op(mask[0]).filter(|_| is_whole).and_then(|op| match self.out.opcode(op) {
            isa::imm => None,
            isa::s_cselect_b64 => {
                let [all, _, none, _, flag] = *self.out.operands(op) else { return None };
                let is_flag = self.constant(all) == Some(u32::MAX) && self.constant(none) == Some(0);
                let is_pure = |&op: &Op| self.out.operands(op).iter().all(|&word| !self.out.reg(word).is_physical());
                self.out.def_op(flag).filter(|_| is_flag).filter(is_pure)
            }
            _ => Some(op),
        });
        let op = match decider {
            Some(op) => {
                let operands = Words::from_slice(self.out.operands(op));
                self.instruction(self.out.opcode(op), &operands, 0)
            }
            None => {
                let exec = self.maker.pair(&mut self.out, Reg::EXEC);
                self.salu(isa::s_and_b64, &[mask[0], mask[1], exec[0], exec[1]])
            }
        };
        self.flag_of(op)
    }

    /// Compares integers of one or two words.
    pub(super) fn compare_words(&mut self, predicate: IntPredicate, lhs: &[Value], rhs: &[Value]) -> [Value; 2] {
        if let ([_, high], [_, other]) = (lhs, rhs)
            && self.constant(*high).is_some()
            && self.constant(*high) == self.constant(*other)
        {
            return self.compare_words(predicate.unsigned(), &lhs[..1], &rhs[..1]);
        }
        let operands: Words = lhs.iter().chain(rhs).copied().collect();
        let opcode = match (lhs.len(), self.all_scalar(&operands), predicate) {
            (1, true, _) => row_after(isa::s_cmp_eq_i32, SCALAR_ROWS[predicate as usize]),
            (_, true, IntPredicate::Eq) if !self.cpu.is_gfx6() => isa::s_cmp_eq_u64,
            (_, true, IntPredicate::Ne) if !self.cpu.is_gfx6() => isa::s_cmp_lg_u64,
            (words, ..) => {
                let first = if words == 1 { isa::v_cmp_f_i32 } else { isa::v_cmp_f_i64 };
                return self.two_words(row_after(first, VECTOR_ROWS[predicate as usize]), &operands);
            }
        };
        let flag = self.s(opcode, &operands);
        self.flag_to_mask(flag)
    }

    pub(super) fn compare_integers(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<[Value; 2]> {
        let bits = self.layout.bits(self.source.ty(lhs));
        if bits < 32 {
            let [lhs, rhs] = [lhs, rhs].map(|value| self.extended(value, predicate.is_signed()));
            return Some(self.compare_words(predicate, &[lhs], &[rhs]));
        }
        let (left, right) = (self.words(lhs), self.words(rhs));
        let tests_sign = matches!(
            (predicate, self.source.const_int(rhs)),
            (IntPredicate::Slt | IntPredicate::Sge, Some(0)) | (IntPredicate::Sgt | IntPredicate::Sle, Some(-1))
        );
        let words = match bits {
            64 if self.ranges.signed_bits(lhs).max(self.ranges.signed_bits(rhs)) <= 32 => 0..1,
            64 if tests_sign => 1..2,
            32 | 64 => 0..left.len(),
            _ => return None,
        };
        Some(self.compare_words(predicate, &left[words.clone()], &right[words]))
    }

    pub(super) fn compare_floats(
        &mut self,
        predicate: arith::FloatPredicate,
        operands: &[Value],
    ) -> Option<[Value; 2]> {
        let first =
            self.by_float(self.source.ty(operands[0]), [isa::v_cmp_f_f16, isa::v_cmp_f_f32, isa::v_cmp_f_f64])?;
        let op = self.modified(row_after(first, FLOAT_ROWS[predicate as usize]), operands, Alu::default());
        Some(self.result_pair(op, 0))
    }

    pub(super) fn compare(&mut self, op: Op) -> Option<Words> {
        let (source, operands) = (self.source, self.source.operands(op));
        let mask = match source.opcode(op) {
            _ if source.ty(operands[0]).is_vector() => None,
            arith::CmpI => self.compare_integers(source.props::<IntCompare>(op).predicate, operands[0], operands[1]),
            _ => self.compare_floats(source.props::<FloatCompare>(op).predicate, operands),
        };
        mask.map(|mask| Words::from_slice(&mask))
    }

    /// The value whose complement `value` is.
    pub(super) fn complement_of(&self, value: Value) -> Option<Value> {
        let operands = self.defined_as(value, arith::XOrI)?;
        (self.source.const_int(operands[1]) == Some(-1)).then_some(operands[0])
    }

    /// Logic on masks, or on uniform 64-bit integers.
    pub(super) fn logic(&mut self, op: Op) -> Option<Words> {
        let &[lhs, rhs] = self.source.operands(op) else { return None };
        let (plain, negating) = match self.source.opcode(op) {
            arith::AndI => (isa::s_and_b64, isa::s_andn2_b64),
            arith::OrI => (isa::s_or_b64, isa::s_orn2_b64),
            arith::XOrI if self.source.const_int(rhs) == Some(-1) => {
                let mask = self.pair(lhs);
                return Some(Words::from_slice(&self.two_words(isa::s_not_b64, &mask)));
            }
            arith::XOrI => (isa::s_xor_b64, isa::s_xnor_b64),
            _ => return None,
        };
        let (opcode, lhs, rhs) = match (self.complement_of(lhs), self.complement_of(rhs)) {
            (_, Some(inner)) => (negating, lhs, inner),
            (Some(inner), _) => (negating, rhs, inner),
            _ => (plain, lhs, rhs),
        };
        let (lhs, rhs) = (self.pair(lhs), self.pair(rhs));
        Some(Words::from_slice(&self.on_masks(opcode, lhs, rhs)))
    }

    pub(super) fn on_masks(&mut self, opcode: Opcode, lhs: [Value; 2], rhs: [Value; 2]) -> [Value; 2] {
        self.two_words(opcode, &[lhs[0], lhs[1], rhs[0], rhs[1]])
    }

    pub(super) fn choose(&mut self, op: Op) -> Option<Words> {
        let &[mut condition, mut if_true, mut if_false] = self.source.operands(op) else { return None };
        if self.source.ty(condition) != Type::I1 {
            return None;
        }
        if let Some(inner) = self.complement_of(condition) {
            (condition, if_true, if_false) = (inner, if_false, if_true);
        }
        let (mask, is_uniform) = (self.pair(condition), self.uniformity.is_uniform_at(condition, self.at));
        let (yes, no) = (self.words(if_true), self.words(if_false));
        if self.source.ty(if_true) == Type::I1 && !is_uniform {
            let (yes, no) = ([yes[0], yes[1]], [no[0], no[1]]);
            return Some(Words::from_slice(&match (self.constant(yes[0]), self.constant(no[0])) {
                (_, Some(0)) => self.on_masks(isa::s_and_b64, yes, mask),
                (_, Some(_)) => self.on_masks(isa::s_orn2_b64, yes, mask),
                (Some(0), _) => self.on_masks(isa::s_andn2_b64, no, mask),
                (Some(_), _) => self.on_masks(isa::s_or_b64, no, mask),
                _ => {
                    let (yes, no) =
                        (self.on_masks(isa::s_and_b64, yes, mask), self.on_masks(isa::s_andn2_b64, no, mask));
                    self.on_masks(isa::s_or_b64, yes, no)
                }
            }));
        }
        if let Some(words) = self.as_clamp(condition, if_true, if_false) {
            return Some(words);
        }
        if self.source.ty(if_true) == Type::F32
            && !(self.is_whole_mask(mask[0], 4) && is_uniform && self.all_scalar(&[yes[0], no[0]]))
        {
            let op = self.modified(isa::v_cndmask_b32, &[if_false, if_true, condition], Alu::default());
            return Some(self.result_words(op));
        }
        Some(self.choose_words(mask, is_uniform, &yes, &no))
    }

    pub(super) fn choose_words(&mut self, mask: [Value; 2], is_uniform: bool, yes: &[Value], no: &[Value]) -> Words {
        if !(is_uniform && self.all_scalar(yes) && self.all_scalar(no)) {
            let choose = |(&yes, &no)| match yes == no || no == self.unspecified {
                true => yes,
                false if yes == self.unspecified => no,
                false => self.v(isa::v_cndmask_b32, &[no, yes, mask[0], mask[1]]),
            };
            let mut chosen = Words::new();
            yes.iter().zip(no).map(choose).for_each(|word| chosen.push(word));
            return chosen;
        }
        let is_pair = |words: &[Value]| match self.wide_constant(words) {
            Some(bits) => self.is_inline(Kind::B64, bits),
            None => words.len() == 2 && words.iter().all(|&word| self.out.ty(word) == Bank::Scalar.ty()),
        };
        let (opcode, width) =
            if is_pair(yes) && is_pair(no) { (isa::s_cselect_b64, 2) } else { (isa::s_cselect_b32, 1) };
        let mut choices: Vec<Words> =
            yes.chunks(width).zip(no.chunks(width)).map(|(yes, no)| yes.iter().chain(no).copied().collect()).collect();
        choices.iter_mut().for_each(|operands| self.scalar_sources(opcode, operands));
        let (flag, mut chosen) = (self.mask_flag(mask), Words::new());
        for mut operands in choices {
            if operands[..width] == operands[width..] {
                chosen.extend_from_slice(&operands[..width]);
            } else {
                operands.push(flag);
                let op = self.instruction(opcode, &operands, 0);
                chosen.extend(self.out.results(op));
            }
        }
        chosen
    }
}
