//! Arithmetic on 32-bit integers and on pairs of 16-bit ones.

use stepwell_dialect_amdgpu::{Alu, Reg, isa};
use stepwell_dialects::{Constants, arith, math, sw};
use stepwell_ir::{Op, Opcode, Type, Value};

use super::Selector;
use crate::machine::row_after;

/// The scalar and the vector instruction for one operation.
pub(super) type Both = (Opcode, Opcode);

pub(super) const ADD: Both = (isa::s_add_i32, isa::v_add_u32);
pub(super) const SUB: Both = (isa::s_sub_i32, isa::v_sub_u32);
pub(super) const AND: Both = (isa::s_and_b32, isa::v_and_b32);
pub(super) const OR: Both = (isa::s_or_b32, isa::v_or_b32);
pub(super) const XOR: Both = (isa::s_xor_b32, isa::v_xor_b32);
pub(super) const MUL: Both = (isa::s_mul_i32, isa::v_mul_lo_u32);
pub(super) const SHL: Both = (isa::s_lshl_b32, isa::v_lshlrev_b32);
pub(super) const SHR: Both = (isa::s_lshr_b32, isa::v_lshrrev_b32);
pub(super) const SAR: Both = (isa::s_ashr_i32, isa::v_ashrrev_i32);
pub(super) const MIN_U: Both = (isa::s_min_u32, isa::v_min_u32);
pub(super) const NOT: Both = (isa::s_not_b32, isa::v_not_b32);
pub(super) const REVERSE: Both = (isa::s_brev_b32, isa::v_bfrev_b32);

/// The instructions of `arith.andi`, `arith.ori` or `arith.xori`.
pub(super) fn bitwise(opcode: Opcode) -> Both {
    match opcode {
        arith::AndI => AND,
        arith::OrI => OR,
        _ => XOR,
    }
}

impl Selector<'_> {
    /// A binary operation on words, which is free where a constant decides it.
    pub(super) fn binary(&mut self, both: Both, lhs: Value, rhs: Value) -> Value {
        let (lhs, rhs) = if self.constant(lhs).is_some() && both != SUB { (rhs, lhs) } else { (lhs, rhs) };
        match (both, self.constant(lhs), self.constant(rhs)) {
            (ADD, Some(a), Some(b)) => self.imm(a.wrapping_add(b)),
            (AND, Some(a), Some(b)) => self.imm(a & b),
            (OR, Some(a), Some(b)) => self.imm(a | b),
            (ADD | SUB | OR | XOR, _, Some(0)) | (AND, _, Some(u32::MAX)) | (MUL, _, Some(1)) => lhs,
            (AND | MUL, _, Some(0)) => self.imm(0),
            (OR, _, Some(u32::MAX)) => rhs,
            (XOR, _, Some(u32::MAX)) => self.either(NOT, &[lhs]),
            _ => self.either(both, &[lhs, rhs]),
        }
    }

    pub(super) fn binary_constant(&mut self, both: Both, lhs: Value, rhs: u32) -> Value {
        let rhs = self.imm(rhs);
        self.binary(both, lhs, rhs)
    }

    pub(super) fn shift(&mut self, both: Both, value: Value, amount: Value) -> Value {
        match (self.constant(value), self.constant(amount)) {
            (_, Some(0)) => value,
            (Some(0), _) => self.imm(0),
            (Some(bits), Some(by)) if both != SAR => {
                self.imm(if both == SHL { bits.wrapping_shl(by) } else { bits.wrapping_shr(by) })
            }
            _ if self.all_scalar(&[value, amount]) => self.s(both.0, &[value, amount]),
            _ => self.v(both.1, &[amount, value]),
        }
    }

    pub(super) fn shift_by(&mut self, both: Both, value: Value, amount: u32) -> Value {
        let amount = self.imm(amount);
        self.shift(both, value, amount)
    }

    /// `width` bits of a word from `offset` on, extended.
    pub(super) fn bit_field(&mut self, word: Value, offset: u32, width: u32, is_signed: bool) -> Value {
        if let Some(bits) = self.constant(word) {
            let top = bits << (32 - offset - width);
            return self.imm(if is_signed { (top as i32 >> (32 - width)) as u32 } else { top >> (32 - width) });
        }
        if offset + width == 32 {
            self.shift_by(if is_signed { SAR } else { SHR }, word, offset)
        } else if let Some(&[by, inner]) = self.made_by(word, isa::v_lshrrev_b32)
            && let Some(by) = self.constant(by).filter(|&by| by <= 32 - offset - width && !self.is_scalar(inner))
        {
            self.bit_field(inner, by + offset, width, is_signed)
        } else if offset == 0 && !is_signed {
            self.binary_constant(AND, word, (1 << width) - 1)
        } else if self.is_scalar(word) {
            let field = self.imm(width << 16 | offset);
            self.s(if is_signed { isa::s_bfe_i32 } else { isa::s_bfe_u32 }, &[word, field])
        } else {
            let (offset, width) = (self.imm(offset), self.imm(width));
            self.v(if is_signed { isa::v_bfe_i32 } else { isa::v_bfe_u32 }, &[word, offset, width])
        }
    }

    /// A vector instruction on the first words of portable values.
    fn fused(&mut self, opcode: Opcode, values: [Value; 3]) -> Value {
        let words = values.map(|value| self.word(value));
        self.v(opcode, &words)
    }

    /// The three-operand instruction for the first of `patterns` that defines either operand of a commutative op.
    fn fuse_either(&mut self, [lhs, rhs]: [Value; 2], patterns: &[(Opcode, Opcode)]) -> Option<Value> {
        for &(inner, opcode) in patterns {
            for (this, other) in [(lhs, rhs), (rhs, lhs)] {
                if let Some([a, b]) = self.fusable(this, inner) {
                    return Some(self.fused(opcode, [a, b, other]));
                }
            }
        }
        None
    }

    /// Whether both values fit the 24-bit multiplier as signed numbers; none if they fit neither way.
    fn fit_24_bits(&self, [a, b]: [Value; 2]) -> Option<bool> {
        if self.ranges.unsigned_bits(a).max(self.ranges.unsigned_bits(b)) <= 24 {
            return Some(false);
        }
        (self.ranges.signed_bits(a).max(self.ranges.signed_bits(b)) <= 24).then_some(true)
    }

    /// The low word of a sum.
    pub(super) fn add(&mut self, lhs: Value, rhs: Value) -> Value {
        let (a, b) = (self.word(lhs), self.word(rhs));
        if self.constant(a) == Some(0) || self.constant(b) == Some(0) || self.cpu.is_gfx6() {
            return self.binary(ADD, a, b);
        }
        let is_scalar = self.all_scalar(&[a, b]);
        for (this, other) in [(lhs, b), (rhs, a)] {
            if is_scalar {
                if let Some((inner, by @ 1..=4)) =
                    self.with_constant(this, arith::ShLI).filter(|_| self.is_private(this))
                {
                    let inner = self.word(inner);
                    return self.s(row_after(isa::s_lshl1_add_u32, by as usize - 1), &[inner, other]);
                }
            } else if let Some(factors) = self.fusable(this, arith::MulI) {
                let [x, y] = factors.map(|factor| self.word(factor));
                return match self.fit_24_bits(factors) {
                    Some(is_signed) => {
                        self.v(if is_signed { isa::v_mad_i32_i24 } else { isa::v_mad_u32_u24 }, &[x, y, other])
                    }
                    // The wide form needs pairs of registers, so it comes last.
                    None if self.fuses_otherwise(if this == lhs { rhs } else { lhs }) => break,
                    None => {
                        // Any register will do above the addend; `amdgpu-finish` sees to that.
                        let above = match self.constant(other) {
                            Some(bits) => self.imm((bits as i32 >> 31) as u32),
                            None => self.register(Reg::OFF),
                        };
                        self.v(isa::v_mad_u64_u32, &[x, y, other, above])
                    }
                };
            } else if let Some(mask) = self.counted_mask(this) {
                let zero = self.imm(0);
                return self.v(isa::v_addc_co_u32, &[zero, other, mask[0], mask[1]]);
            }
        }
        let patterns = [(arith::AddI, isa::v_add3_u32), (arith::XOrI, isa::v_xad_u32)];
        let is_short_shift = |this: &Self, value| {
            this.defined_as(value, arith::ShLI)
                .is_some_and(|shift| this.source.ty(value) == Type::I32 || this.ranges.unsigned_bits(shift[1]) <= 5)
        };
        for (this, other) in [(lhs, rhs), (rhs, lhs)] {
            if let Some([x, by]) = self.fusable(this, arith::ShLI).filter(|_| is_short_shift(self, this)) {
                return self.fused(isa::v_lshl_add_u32, [x, by, other]);
            }
        }
        self.fuse_either([lhs, rhs], &patterns).unwrap_or_else(|| self.binary(ADD, a, b))
    }

    fn fuses_otherwise(&mut self, value: Value) -> bool {
        [arith::XOrI, arith::ShLI].into_iter().any(|opcode| self.fusable(value, opcode).is_some())
    }

    /// The mask whose bit a private value is, which an add can take as its carry.
    fn counted_mask(&mut self, value: Value) -> Option<[Value; 2]> {
        let inner = self.defined_as(value, arith::ExtUI).filter(|_| self.is_private(value))?[0];
        (self.source.ty(inner) == Type::I1).then(|| self.pair(inner))
    }

    /// The low word of a product.
    pub(super) fn multiply(&mut self, lhs: Value, rhs: Value) -> Value {
        let (a, b) = (self.word(lhs), self.word(rhs));
        match self.fit_24_bits([lhs, rhs]).filter(|_| !self.all_scalar(&[a, b])) {
            Some(is_signed) => self.v(if is_signed { isa::v_mul_i32_i24 } else { isa::v_mul_u32_u24 }, &[a, b]),
            None => self.binary(MUL, a, b),
        }
    }

    pub(super) fn multiply_high(&mut self, a: Value, b: Value, is_signed: bool) -> Value {
        let both =
            if is_signed { (isa::s_mul_hi_i32, isa::v_mul_hi_i32) } else { (isa::s_mul_hi_u32, isa::v_mul_hi_u32) };
        if self.cpu.is_gfx6() { self.v(both.1, &[a, b]) } else { self.either(both, &[a, b]) }
    }

    /// `other` without the bits of `cleared`.
    pub(super) fn and_not(&mut self, other: Value, cleared: Value) -> Value {
        let zero = self.imm(0);
        match self.all_scalar(&[cleared, other]) {
            true => self.s(isa::s_andn2_b32, &[other, cleared]),
            false => self.v(isa::v_bfi_b32, &[cleared, zero, other]),
        }
    }

    fn and(&mut self, lhs: Value, rhs: Value) -> Value {
        if let Some(mask) = self.source.const_bits(rhs).filter(|&mask| mask != 0 && (mask + 1).is_power_of_two())
            && let Some((inner, by)) = self.with_constant(lhs, arith::ShRUI).or(self.with_constant(lhs, arith::ShRSI))
            && by + u64::from(mask.count_ones()) <= 32
        {
            let inner = self.word(inner);
            return self.bit_field(inner, by as u32, mask.count_ones(), false);
        }
        for (this, other) in [(lhs, rhs), (rhs, lhs)] {
            if let Some(inner) = self.complement_of(this).filter(|_| self.is_private(this)) {
                let (inner, other) = (self.word(inner), self.word(other));
                return self.and_not(other, inner);
            }
        }
        let (a, b) = (self.word(lhs), self.word(rhs));
        self.binary(AND, a, b)
    }

    /// The mask and the two values of `(a & mask) | (b & ~mask)` or `((a ^ b) & mask) ^ b`.
    fn as_bit_choice(&mut self, [lhs, rhs]: [Value; 2], is_xor: bool) -> Option<[Value; 3]> {
        let orders = |[a, b]: [Value; 2]| [(a, b), (b, a)];
        for (this, other) in orders([lhs, rhs]) {
            for (mask, a) in self.fusable(this, arith::AndI).into_iter().flat_map(orders) {
                let is_inverse = |this: &Self, candidate| {
                    let constants = this.source.const_int(mask).zip(this.source.const_int(candidate));
                    this.complement_of(candidate) == Some(mask) || constants.is_some_and(|(a, b)| a == !b)
                };
                let mut others = self.fusable(other, arith::AndI).into_iter().flat_map(orders);
                if let Some((_, b)) = others.find(|&(candidate, _)| is_inverse(self, candidate)) {
                    return Some([mask, a, b]);
                }
                let differing = self.defined_as(a, arith::XOrI).filter(|_| is_xor).map(|both| [both[0], both[1]]);
                if let Some((a, _)) = differing.into_iter().flat_map(orders).find(|&(_, b)| b == other) {
                    return Some([mask, a, other]);
                }
            }
        }
        None
    }

    /// The bytes of `high:low` that `selector` names.
    pub(super) fn permute(&mut self, high: Value, low: Value, selector: u32) -> Value {
        let selector = self.imm(selector);
        self.v(isa::v_perm_b32, &[high, low, selector])
    }

    /// The low word of `high:low` shifted right by a constant below 32.
    pub(super) fn funnel(&mut self, high: Value, low: Value, amount: u32) -> Value {
        if amount == 0 {
            return low;
        }
        if self.all_scalar(&[high, low]) || self.constant(high) == Some(0) || self.constant(low) == Some(0) {
            let (high, low) = (self.shift_by(SHL, high, 32 - amount), self.shift_by(SHR, low, amount));
            return self.binary(OR, high, low);
        }
        let amount = self.imm(amount);
        self.v(isa::v_alignbit_b32, &[high, low, amount])
    }

    fn min_or_max(&mut self, opcode: Opcode, [lhs, rhs]: [Value; 2]) -> Value {
        let (both, three, median, opposite) = match opcode {
            arith::MinSI => ((isa::s_min_i32, isa::v_min_i32), isa::v_min3_i32, isa::v_med3_i32, arith::MaxSI),
            arith::MaxSI => ((isa::s_max_i32, isa::v_max_i32), isa::v_max3_i32, isa::v_med3_i32, arith::MinSI),
            arith::MinUI => (MIN_U, isa::v_min3_u32, isa::v_med3_u32, arith::MaxUI),
            _ => ((isa::s_max_u32, isa::v_max_u32), isa::v_max3_u32, isa::v_med3_u32, arith::MinUI),
        };
        if let Some([inner, bound]) = self.fusable(lhs, arith::MaxSI).filter(|_| opcode == arith::MinUI)
            && self
                .source
                .const_int(bound)
                .zip(self.source.const_int(rhs))
                .is_some_and(|(low, high)| (0..=high).contains(&low))
        {
            return self.fused(isa::v_med3_i32, [inner, bound, rhs]);
        }
        if let Some([inner, bound]) = self.fusable(lhs, opposite) {
            let number = |value| match median {
                isa::v_med3_i32 => self.source.const_int(value),
                _ => self.source.const_bits(value).map(|bits| bits as i64),
            };
            let is_min = matches!(opcode, arith::MinSI | arith::MinUI);
            if number(bound).zip(number(rhs)).is_some_and(|(first, second)| (first <= second) == is_min) {
                return self.fused(median, [inner, bound, rhs]);
            }
        }
        let (a, b) = (self.word(lhs), self.word(rhs));
        self.fuse_either([lhs, rhs], &[(opcode, three)]).unwrap_or_else(|| self.either(both, &[a, b]))
    }

    fn saturating(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        let op = self.valu(opcode, &[a, b], Alu { clamp: true, ..Alu::default() });
        self.out.result(op)
    }

    pub(super) fn integer_op(&mut self, op: Op) -> Option<Value> {
        let (opcode, operands) = (self.source.opcode(op), self.source.operands(op));
        let (lhs, rhs) = (operands[0], operands[operands.len().min(2) - 1]);
        let (a, b) = (self.word(lhs), self.word(rhs));
        Some(match opcode {
            arith::AddI => self.add(lhs, rhs),
            arith::SubI => self.binary(SUB, a, b),
            arith::MulI => self.low_product(op).map_or_else(|| self.multiply(lhs, rhs), |words| words[0]),
            sw::MulHighU if !self.all_scalar(&[a, b]) && self.has_low_product(op) => self.high_product(op)[0],
            arith::AndI => self.and(lhs, rhs),
            arith::OrI | arith::XOrI if let Some(choice) = self.as_bit_choice([lhs, rhs], opcode == arith::XOrI) => {
                self.fused(isa::v_bfi_b32, choice)
            }
            arith::OrI if let Some(word) = self.permuted(self.source.result(op)) => word,
            arith::OrI => {
                let patterns =
                    [(arith::ShLI, isa::v_lshl_or_b32), (arith::AndI, isa::v_and_or_b32), (arith::OrI, isa::v_or3_b32)];
                self.fuse_either([lhs, rhs], &patterns).unwrap_or_else(|| self.binary(OR, a, b))
            }
            arith::XOrI => self.binary(XOR, a, b),
            arith::ShLI => match self.fusable(lhs, arith::AddI) {
                Some([x, y]) => self.fused(isa::v_add_lshl_u32, [x, y, rhs]),
                None => self.shift(SHL, a, b),
            },
            arith::ShRUI | arith::ShRSI => match (self.with_constant(lhs, arith::ShLI), self.constant(b)) {
                (Some((inner, left)), Some(right @ 1..32)) if left <= right.into() => {
                    let inner = self.word(inner);
                    self.bit_field(inner, right - left as u32, 32 - right, opcode == arith::ShRSI)
                }
                _ => self.shift(if opcode == arith::ShRSI { SAR } else { SHR }, a, b),
            },
            arith::MinSI | arith::MaxSI | arith::MinUI | arith::MaxUI => self.min_or_max(opcode, [lhs, rhs]),
            sw::MulHighS | sw::MulHighU => self.multiply_high(a, b, opcode == sw::MulHighS),
            math::AbsI if self.is_scalar(a) => self.s(isa::s_abs_i32, &[a]),
            math::AbsI => {
                let zero = self.imm(0);
                let negated = self.binary(SUB, zero, a);
                self.v(isa::v_max_i32, &[a, negated])
            }
            math::CtPop => self.count_ones(&[a]),
            math::Ctlz | math::Cttz => self.count_zeros(&[a], opcode == math::Ctlz),
            sw::BitReverse => self.either(REVERSE, &[a]),
            sw::ByteSwap => self.swap_bytes(a),
            sw::AddSatS => self.saturating(isa::v_add_i32, a, b),
            sw::SubSatS => self.saturating(isa::v_sub_i32, a, b),
            sw::AddSatU => self.saturating(isa::v_add_u32, a, b),
            sw::SubSatU => self.saturating(isa::v_sub_u32, a, b),
            sw::FunnelLeft | sw::FunnelRight => {
                let amount = self.word(operands[2]);
                match (opcode, self.constant(amount).map(|amount| amount % 32)) {
                    (sw::FunnelLeft, Some(0)) => a,
                    (sw::FunnelLeft, Some(amount)) => self.funnel(a, b, 32 - amount),
                    (_, Some(amount)) => self.funnel(a, b, amount),
                    (sw::FunnelRight, _) => self.v(isa::v_alignbit_b32, &[a, b, amount]),
                    _ => {
                        let (high, low, rest) =
                            (self.shift_by(SHR, a, 1), self.funnel(a, b, 1), self.either(NOT, &[amount]));
                        self.v(isa::v_alignbit_b32, &[high, low, rest])
                    }
                }
            }
            _ => return None,
        })
    }

    pub(super) fn swap_bytes(&mut self, word: Value) -> Value {
        let zero = self.imm(0);
        self.permute(zero, word, 0x0001_0203)
    }

    pub(super) fn count_ones(&mut self, words: &[Value]) -> Value {
        if self.all_scalar(words) {
            return self.s(row_after(isa::s_bcnt1_i32_b32, words.len() - 1), words);
        }
        let zero = self.imm(0);
        words.iter().fold(zero, |count, &word| self.v(isa::v_bcnt_u32_b32, &[word, count]))
    }

    /// The hardware gives all ones for zero.
    pub(super) fn count_zeros(&mut self, words: &[Value], is_leading: bool) -> Value {
        let (scalar, vector) =
            if is_leading { (isa::s_flbit_i32_b32, isa::v_ffbh_u32) } else { (isa::s_ff1_i32_b32, isa::v_ffbl_b32) };
        let width = self.imm(32 * words.len() as u32);
        if words.len() == 1 || self.all_scalar(words) {
            let count = self.either((row_after(scalar, words.len() - 1), vector), words);
            return self.either(MIN_U, &[count, width]);
        }
        let [near, far] = [is_leading, !is_leading].map(|is_high| self.v(vector, &[words[usize::from(is_high)]]));
        let far = self.binary_constant(OR, far, 32);
        self.v(isa::v_min3_u32, &[near, far, width])
    }

    pub(super) fn packed_integer_op(&mut self, op: Op) -> Option<Value> {
        let &[lhs, rhs] = self.source.operands(op) else { return None };
        let (opcode, clamp) = match self.source.opcode(op) {
            opcode @ (arith::AndI | arith::OrI | arith::XOrI) => {
                let (a, b) = (self.word(lhs), self.word(rhs));
                return Some(self.binary(bitwise(opcode), a, b));
            }
            arith::AddI => {
                for (this, other) in [(lhs, rhs), (rhs, lhs)] {
                    if let Some([x, y]) = self.fusable(this, arith::MulI) {
                        return Some(self.packed(isa::v_pk_mad_u16, &[x, y, other], Alu::default())[0]);
                    }
                }
                (isa::v_pk_add_u16, false)
            }
            arith::SubI => (isa::v_pk_sub_u16, false),
            arith::MulI => (isa::v_pk_mul_lo_u16, false),
            arith::ShLI => (isa::v_pk_lshlrev_b16, false),
            arith::ShRUI => (isa::v_pk_lshrrev_b16, false),
            arith::ShRSI => (isa::v_pk_ashrrev_i16, false),
            arith::MinSI => (isa::v_pk_min_i16, false),
            arith::MaxSI => (isa::v_pk_max_i16, false),
            arith::MinUI => (isa::v_pk_min_u16, false),
            arith::MaxUI => (isa::v_pk_max_u16, false),
            sw::AddSatS => (isa::v_pk_add_i16, true),
            sw::SubSatS => (isa::v_pk_sub_i16, true),
            sw::AddSatU => (isa::v_pk_add_u16, true),
            sw::SubSatU => (isa::v_pk_sub_u16, true),
            _ => return None,
        };
        let is_shift = matches!(opcode, isa::v_pk_lshlrev_b16 | isa::v_pk_lshrrev_b16 | isa::v_pk_ashrrev_i16);
        Some(self.packed(opcode, &if is_shift { [rhs, lhs] } else { [lhs, rhs] }, Alu { clamp, ..Alu::default() })[0])
    }
}
