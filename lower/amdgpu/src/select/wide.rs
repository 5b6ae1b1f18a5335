//! Arithmetic on 64-bit integers, and carries.

use stepwell_dialect_amdgpu::{Alu, Features, isa};
use stepwell_dialects::{Constants, arith, math, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Op, Opcode, Result, Type, Value};

use super::Selector;
use super::copies::CopyKey;
use super::integer::{ADD, Both, MUL, NOT, OR, REVERSE, SAR, SHL, SHR, SUB, bitwise};
use crate::machine::Words;

/// How many ops apart the two halves of a product are looked for.
const NEIGHBOURS: usize = 8;

/// The words of a 64-bit value, low first.
pub(super) type Pair = [Value; 2];

/// A product of two words, which are extended the same way.
#[derive(Clone, Copy)]
struct Product {
    factors: Pair,
    is_signed: bool,
}

impl Selector<'_> {
    pub(super) fn constant_pair(&mut self, bits: u64) -> Pair {
        [self.imm(bits as u32), self.imm((bits >> 32) as u32)]
    }

    pub(super) fn zero_extended(&mut self, word: Value) -> Pair {
        [word, self.imm(0)]
    }

    /// Adds or subtracts word by word. The carry is a mask, with whether it is uniform. Returns the last carry too.
    fn ripple(&mut self, subtracts: bool, lhs: &[Value], rhs: &[Value], carry: Option<(Pair, bool)>) -> (Words, Pair) {
        let mut sums = Words::new();
        if self.all_scalar(lhs) && self.all_scalar(rhs) && carry.is_none_or(|(_, is_uniform)| is_uniform) {
            let [first, next] =
                if subtracts { [isa::s_sub_u32, isa::s_subb_u32] } else { [isa::s_add_u32, isa::s_addc_u32] };
            let mut operands: Words = lhs.iter().zip(rhs).flat_map(|(&a, &b)| [a, b]).collect();
            operands.chunks_mut(2).for_each(|both| self.scalar_sources(first, both));
            let mut flag = carry.map(|(mask, _)| self.mask_flag(mask));
            for both in operands.chunks(2) {
                let op = match flag {
                    Some(flag) => self.instruction(next, &[both[0], both[1], flag], 0),
                    None => self.instruction(first, both, 0),
                };
                sums.push(self.out.result(op));
                flag = Some(self.flag_of(op));
            }
            return (sums, self.flag_to_mask(flag.expect("a number has a word")));
        }
        let [first, next] =
            if subtracts { [isa::v_sub_co_u32, isa::v_subb_co_u32] } else { [isa::v_add_co_u32, isa::v_addc_co_u32] };
        let mut mask = carry.map(|(mask, _)| mask);
        for (&a, &b) in lhs.iter().zip(rhs) {
            let op = match mask {
                Some([low, high]) => self.valu(next, &[a, b, low, high], Alu::default()),
                None => self.valu(first, &[a, b], Alu::default()),
            };
            sums.push(self.out.result(op));
            mask = Some(self.result_pair(op, 1));
        }
        (sums, mask.expect("a number has a word"))
    }

    pub(super) fn with_carry(&mut self, op: Op) -> Result<()> {
        let (source, operands) = (self.source, self.source.operands(op));
        if !matches!(source.ty(operands[0]), Type::I32 | Type::I64) {
            return Err(self.refusal(op));
        }
        let (lhs, rhs, mask) = (self.words(operands[0]), self.words(operands[1]), self.pair(operands[2]));
        let carry =
            (self.constant(mask[0]) != Some(0)).then(|| (mask, self.uniformity.is_uniform_at(operands[2], self.at)));
        let (sum, carry) = self.ripple(source.opcode(op) == sw::SubBorrow, &lhs, &rhs, carry);
        self.define(source.result(op), &sum);
        self.define(source.nth_result(op, 1), &carry);
        Ok(())
    }

    pub(super) fn add_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        if self.constant(a[0]) == Some(0) || self.constant(b[0]) == Some(0) {
            return [0, 1].map(|word| self.binary(ADD, a[word], b[word]));
        }
        if self.cpu.has(Features::LSHL_ADD_64) && !self.all_scalar(&[a[0], a[1], b[0], b[1]]) {
            let zero = self.imm(0);
            return self.two_words(isa::v_lshl_add_u64, &[a[0], a[1], zero, b[0], b[1]]);
        }
        let sum = self.ripple(false, &a, &b, None).0;
        [sum[0], sum[1]]
    }

    fn subtract_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        let difference = self.ripple(true, &a, &b, None).0;
        [difference[0], difference[1]]
    }

    /// Whether a value is its low word, extended with its sign or with zeros.
    fn fits_word(&mut self, value: Value, is_signed: bool) -> bool {
        let high = self.pair(value)[1];
        match is_signed {
            true => self.ranges.signed_bits(value) <= 32 || self.defined_as(value, arith::ExtSI).is_some(),
            false => self.constant(high) == Some(0),
        }
    }

    /// A value as the product of two words; a shift and an extension are products too.
    fn as_product(&mut self, value: Value, is_lowered: bool) -> Option<Product> {
        [false, true].into_iter().find_map(|is_signed| {
            let factors = if let Some(&[a, b]) = self.defined_as(value, arith::MulI)
                && self.fits_word(a, is_signed)
                && self.fits_word(b, is_signed)
            {
                [self.word(a), self.word(b)]
            } else if let Some((inner, by @ ..31)) = self.with_constant(value, arith::ShLI)
                && self.fits_word(inner, is_signed)
            {
                [self.word(inner), self.imm(1 << by)]
            } else if is_lowered && self.fits_word(value, is_signed) {
                [self.word(value), self.imm(1)]
            } else {
                return None;
            };
            Some(Product { factors, is_signed })
        })
    }

    fn multiply_add(&mut self, Product { factors: [a, b], is_signed }: Product, addend: Pair) -> Pair {
        if self.constant(a) == Some(0) || self.constant(b) == Some(0) {
            return addend;
        }
        if self.all_scalar(&[a, b]) || self.cpu.is_gfx6() {
            let product = [self.binary(MUL, a, b), self.multiply_high(a, b, is_signed)];
            return self.add_pairs(product, addend);
        }
        self.two_words(if is_signed { isa::v_mad_i64_i32 } else { isa::v_mad_u64_u32 }, &[a, b, addend[0], addend[1]])
    }

    fn multiply_add_words(&mut self, a: Value, b: Value, addend: Pair) -> Pair {
        self.multiply_add(Product { factors: [a, b], is_signed: false }, addend)
    }

    /// The low 64 bits of `a * b + addend`.
    fn multiply_add_pairs(&mut self, a: Pair, b: Pair, addend: Pair) -> Pair {
        let [low, high] = self.multiply_add_words(a[0], b[0], addend);
        let crossed = [(a[0], b[1]), (a[1], b[0])].map(|(x, y)| self.binary(MUL, x, y));
        if crossed.iter().all(|&word| !self.is_scalar(word)) && !self.cpu.is_gfx6() {
            return [low, self.v(isa::v_add3_u32, &[high, crossed[0], crossed[1]])];
        }
        let crossed = self.binary(ADD, crossed[0], crossed[1]);
        [low, self.binary(ADD, high, crossed)]
    }

    /// All the words of an unsigned product.
    fn whole_product(&mut self, a: &[Value], b: &[Value]) -> Words {
        let zero = self.imm(0);
        let bottom = self.multiply_add_words(a[0], b[0], [zero; 2]);
        if a.len() == 1 {
            return bottom[..].into();
        }
        let first = self.multiply_add_words(a[1], b[0], [bottom[1], zero]);
        let second = self.multiply_add_words(a[0], b[1], [first[0], zero]);
        let top = self.multiply_add_words(a[1], b[1], [first[1], zero]);
        let top = self.add_pairs(top, [second[1], zero]);
        Words::from_slice(&[bottom[0], second[0], top[0], top[1]])
    }

    /// The whole product of a multiply's operands, which the ops for its two halves share.
    fn shared_product(&mut self, op: Op) -> Words {
        let [a, b] = [0, 1].map(|index| self.words(self.source.operand(op, index)));
        let inputs: Words = a.iter().chain(&b).copied().collect();
        let words = self.reused(CopyKey::Product(inputs), |this| this.whole_product(&a, &b));
        self.whole_products.insert(words[0]);
        words
    }

    /// Whether a neighbour of a multiply computes the other half of its product.
    fn has_other_half(&self, op: Op, other: Opcode) -> bool {
        let ops = self.source.ops(self.nesting.order()[self.at]);
        let near = &ops[self.index.saturating_sub(NEIGHBOURS)..ops.len().min(self.index + NEIGHBOURS)];
        near.iter()
            .any(|&near| self.source.opcode(near) == other && self.source.operands(near) == self.source.operands(op))
    }

    pub(super) fn has_low_product(&self, op: Op) -> bool {
        self.has_other_half(op, arith::MulI) && !self.cpu.is_gfx6()
    }

    /// The low half of a product, if its high half is needed too.
    pub(super) fn low_product(&mut self, op: Op) -> Option<Words> {
        (self.has_other_half(op, sw::MulHighU) && !self.cpu.is_gfx6()).then(|| self.shared_product(op))
    }

    pub(super) fn high_product(&mut self, op: Op) -> Words {
        let words = self.shared_product(op);
        words[words.len() / 2..].into()
    }

    /// `addend + value` in one instruction with the op that computes `value`, if there is one.
    fn fused_add(&mut self, addend: Pair, value: Value) -> Option<Pair> {
        let words = self.pair(value);
        if let Some(&[zero, inner]) = self.defined_as(value, arith::SubI)
            && self.source.const_bits(zero) == Some(0)
        {
            let inner = self.pair(inner);
            return Some(self.subtract_pairs(addend, inner));
        }
        if let Some([negated, amount]) = self.fusable(value, arith::ShLI)
            && let Some([zero, inner]) = self.fusable(negated, arith::SubI)
            && self.source.const_bits(zero) == Some(0)
        {
            let (inner, amount) = (self.pair(inner), self.word(amount));
            let shifted = self.shift_pair(SHL, inner, amount);
            return Some(self.subtract_pairs(addend, shifted));
        }
        if self.all_scalar(&words) || self.cpu.is_gfx6() {
            return None;
        }
        let position = self.lowered[value.index()].position as usize;
        let is_here = self.nesting.loops_around(self.at).next().is_none_or(|range| range.contains(&position));
        if let Some(product) = self.as_product(value, true).filter(|_| is_here || self.constant(words[1]).is_some()) {
            return Some(self.multiply_add(product, addend));
        }
        if let Some((inner, by @ 1..=4)) = self.with_constant(value, arith::ShLI).filter(|_| is_here) {
            let (inner, by) = (self.pair(inner), self.imm(by as u32));
            return Some(self.two_words(isa::v_lshl_add_u64, &[inner[0], inner[1], by, addend[0], addend[1]]));
        }
        let [a, b] = self.fusable(value, arith::MulI)?.map(|factor| self.pair(factor));
        Some(self.multiply_add_pairs(a, b, addend))
    }

    /// Adds an integer to the words of another, or of a pointer.
    pub(super) fn add_to_pair(&mut self, base: Pair, value: Value) -> Pair {
        self.fused_add(base, value).unwrap_or_else(|| {
            let words = self.pair(value);
            self.add_pairs(base, words)
        })
    }

    pub(super) fn shift_pair(&mut self, both: Both, [low, high]: Pair, amount: Value) -> Pair {
        let zero = self.imm(0);
        let is_split = self.constant(low).is_some() || self.constant(high).is_some();
        match (both, self.constant(amount).map(|amount| amount % 64)) {
            (_, Some(0)) => [low, high],
            (SHL, Some(by @ 32..)) => [zero, self.shift_by(SHL, low, by - 32)],
            (SHR, Some(by @ 32..)) => [self.shift_by(SHR, high, by - 32), zero],
            (_, Some(63)) => [self.shift_by(SAR, high, 31); 2],
            (_, Some(by @ 32..)) => [self.shift_by(SAR, high, by - 32), self.shift_by(SAR, high, 31)],
            (SHL, Some(by)) if is_split => [self.shift_by(SHL, low, by), self.funnel(high, low, 32 - by)],
            (_, Some(by)) if is_split => [self.funnel(high, low, by), self.shift_by(both, high, by)],
            _ => {
                let (scalar, vector) = match both {
                    SHL => (isa::s_lshl_b64, isa::v_lshlrev_b64),
                    SHR => (isa::s_lshr_b64, isa::v_lshrrev_b64),
                    _ => (isa::s_ashr_i64, isa::v_ashrrev_i64),
                };
                match self.all_scalar(&[low, high, amount]) {
                    true => self.two_words(scalar, &[low, high, amount]),
                    false => self.two_words(vector, &[amount, low, high]),
                }
            }
        }
    }

    fn funnel_pairs(&mut self, is_left: bool, high: Pair, low: Pair, amount: Value) -> Pair {
        if let Some(by) = self.constant(amount).map(|by| if is_left { 64 - by % 64 } else { by % 64 }) {
            let (words, start) = ([low[0], low[1], high[0], high[1], high[1]], by as usize / 32);
            return [start, start + 1].map(|word| self.funnel(words[word + 1], words[word], by % 32));
        }
        // The hardware takes shift amounts modulo 64, so the other side moves by one and then by the complement.
        let (one, rest) = (self.imm(1), self.either(NOT, &[amount]));
        let (towards, near, away, far) = if is_left { (SHL, high, SHR, low) } else { (SHR, low, SHL, high) };
        let (near, far) = (self.shift_pair(towards, near, amount), self.shift_pair(away, far, one));
        let far = self.shift_pair(away, far, rest);
        [0, 1].map(|word| self.binary(OR, near[word], far[word]))
    }

    fn wide_logic(&mut self, op: Op, opcode: Opcode, [lhs, rhs]: Pair) -> Option<Pair> {
        let (a, b) = (self.pair(lhs), self.pair(rhs));
        let words = [a[0], a[1], b[0], b[1]];
        if self.all_scalar(&words) && words.iter().all(|&word| self.constant(word).is_none()) {
            return self.logic(op).map(|words| [words[0], words[1]]);
        }
        for (this, other) in [(lhs, b), (rhs, a)] {
            if let Some(inner) = self.complement_of(this).filter(|_| opcode == arith::AndI && self.is_private(this)) {
                let inner = self.pair(inner);
                return Some([0, 1].map(|word| self.and_not(other[word], inner[word])));
            }
        }
        Some([0, 1].map(|word| self.binary(bitwise(opcode), a[word], b[word])))
    }

    pub(super) fn wide_op(&mut self, op: Op) -> Option<Pair> {
        let (opcode, operands) = (self.source.opcode(op), self.source.operands(op));
        let (lhs, rhs, result) = (operands[0], operands[operands.len().min(2) - 1], self.source.result(op));
        if self.source.ty(lhs) != Type::I64 {
            return None;
        }
        let (a, b, zero) = (self.pair(lhs), self.pair(rhs), self.imm(0));
        let is_unsigned_word = self.ranges.unsigned_bits(result) <= 32;
        if is_unsigned_word || self.ranges.signed_bits(result) <= 32 {
            let low = match opcode {
                arith::AddI => Some(self.add(lhs, rhs)),
                arith::SubI => Some(self.binary(SUB, a[0], b[0])),
                arith::MulI => Some(self.multiply(lhs, rhs)),
                arith::ShLI if self.ranges.unsigned_bits(rhs) <= 5 => Some(self.shift(SHL, a[0], b[0])),
                _ => None,
            };
            if let Some(low) = low {
                return Some([low, if is_unsigned_word { zero } else { self.shift_by(SAR, low, 31) }]);
            }
        }
        Some(match opcode {
            arith::AddI => match self.is_scalar(b[0]) || self.defined_as(lhs, arith::MulI).is_some() {
                true => self.add_to_pair(b, lhs),
                false => self.add_to_pair(a, rhs),
            },
            arith::SubI => self.subtract_pairs(a, b),
            arith::MulI if let Some(words) = self.low_product(op) => [words[0], words[1]],
            arith::MulI => match self.as_product(result, false) {
                Some(product) => self.multiply_add(product, [zero; 2]),
                None => self.multiply_add_pairs(a, b, [zero; 2]),
            },
            sw::MulHighU => {
                let words = self.high_product(op);
                [words[0], words[1]]
            }
            arith::AndI | arith::OrI | arith::XOrI => return self.wide_logic(op, opcode, [lhs, rhs]),
            arith::ShLI => self.shift_pair(SHL, a, b[0]),
            arith::ShRUI => self.shift_pair(SHR, a, b[0]),
            arith::ShRSI => self.shift_pair(SAR, a, b[0]),
            math::CtPop => [self.count_ones(&a), zero],
            math::Ctlz | math::Cttz => [self.count_zeros(&a, opcode == math::Ctlz), zero],
            sw::BitReverse => [a[1], a[0]].map(|word| self.either(REVERSE, &[word])),
            sw::ByteSwap => [a[1], a[0]].map(|word| self.swap_bytes(word)),
            sw::FunnelLeft | sw::FunnelRight => {
                let amount = self.word(operands[2]);
                self.funnel_pairs(opcode == sw::FunnelLeft, a, b, amount)
            }
            _ => return None,
        })
    }
}
