//! Conversions, and building vectors and taking them apart.

use stepwell_dialect_amdgpu::{Alu, Bank, Bits, Flags, Format, Select, isa};
use stepwell_dialects::{arith, sw, vector};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Op, Opcode, Result, Type, Value};

use super::Selector;
use super::integer::{AND, OR, SAR, SHL, SHR};
use crate::machine::{Machine, Words, row_after};

impl Selector<'_> {
    /// The load that defines a word, if it zero-extends a value of `bits` bits; and the one that would sign-extend it.
    fn narrow_load(&self, word: Value, bits: u32) -> Option<(Op, Opcode)> {
        let op = self.out.def_op(word)?;
        let (row, opcode) = (self.out.row(op), self.out.opcode(op));
        let signed = match (row.format, opcode, bits) {
            (_, isa::ds_read_u8, 8) => isa::ds_read_i8,
            (_, isa::ds_read_u16, 16) => isa::ds_read_i16,
            (Format::Ds | Format::Smem, ..) => return None,
            (.., 8 | 16) if row.has(Flags::LOAD) && u32::from(row.number) == 14 + bits / 4 => row_after(opcode, 1),
            _ => return None,
        };
        Some((op, signed))
    }

    /// A value of at most 32 bits as a whole word.
    pub(super) fn extended(&mut self, value: Value, is_signed: bool) -> Value {
        let bits = self.layout.bits(self.source.ty(value));
        if bits == 1 {
            let (mask, one) = (self.pair(value), if is_signed { u32::MAX } else { 1 });
            if !self.uniformity.is_uniform_at(value, self.at) || self.is_clean_mask(mask) {
                return self.mask_to_word(mask, one);
            }
            let (one, zero) = (self.imm(one), self.imm(0));
            return self.choose_words(mask, true, &[one], &[zero])[0];
        }
        let word = self.word(value);
        let is_own_load = self.uses[value.index()] == 1
            && self.source.def_op(value).is_some_and(|op| !self.source.traits(op).is_speculatable());
        match self.narrow_load(word, bits) {
            _ if bits >= 32 => word,
            Some(_) if !is_signed => word,
            Some((load, signed)) if is_own_load => {
                self.out.set_opcode(load, signed, self.out.raw_props(load));
                word
            }
            _ if !is_signed && self.has_clear_top(word, bits) => word,
            _ => self.bit_field(word, 0, bits, is_signed),
        }
    }

    /// Whether the bits of a word from `bits` up are known to be zero.
    fn has_clear_top(&self, word: Value, bits: u32) -> bool {
        let is_half =
            |op| matches!(self.out.opcode(op), isa::v_cvt_f16_f32 | isa::v_add_f16 | isa::v_mul_f16 | isa::v_sub_f16);
        let shift = self.made_by(word, isa::v_lshrrev_b32).and_then(|operands| self.constant(operands[0]));
        shift.is_some_and(|by| (32 - bits..32).contains(&by))
            || bits == 16 && !self.cpu.is_gfx6() && self.out.def_op(word).is_some_and(is_half)
    }

    pub(super) fn resize(&mut self, op: Op) -> Option<Words> {
        let (value, opcode) = (self.source.operand(op, 0), self.source.opcode(op));
        let (from, to) = (self.source.ty(value).int_bits()?, self.source.ty(self.source.result(op)).int_bits()?);
        let mut words = match from < 32 && opcode != arith::TruncI {
            true => Words::from_slice(&[self.extended(value, opcode == arith::ExtSI)]),
            false => self.words(value),
        };
        if to == 1 {
            return Some(Words::from_slice(&self.low_bit_to_mask(words[0])));
        }
        if opcode != arith::TruncI && from > 32 && from % 32 != 0 {
            return None;
        }
        let count = to.div_ceil(32) as usize;
        let fill = if opcode == arith::ExtSI && count > words.len() {
            self.shift_by(SAR, words[words.len() - 1], 31)
        } else {
            self.imm(0)
        };
        words.resize(count, fill);
        Some(words)
    }

    pub(super) fn convert(&mut self, op: Op) -> Option<Words> {
        let (value, result) = (self.source.operand(op, 0), self.source.result(op));
        let opcode = match (self.source.opcode(op), self.source.ty(value), self.source.ty(result)) {
            (arith::ExtF, Type::F16, Type::F32) => isa::v_cvt_f32_f16,
            (arith::ExtF, Type::F32, Type::F64) => isa::v_cvt_f64_f32,
            (arith::TruncF, Type::F32, Type::F16) => isa::v_cvt_f16_f32,
            (arith::TruncF, Type::F64, Type::F32) => isa::v_cvt_f32_f64,
            (arith::SIToFP, Type::I32, Type::F32) => isa::v_cvt_f32_i32,
            (arith::UIToFP, Type::I32, Type::F32) => isa::v_cvt_f32_u32,
            (arith::SIToFP, Type::I32, Type::F64) => isa::v_cvt_f64_i32,
            (arith::UIToFP, Type::I32, Type::F64) => isa::v_cvt_f64_u32,
            (arith::FPToSI | sw::FPToSISat, Type::F32, Type::I32) => isa::v_cvt_i32_f32,
            (arith::FPToUI | sw::FPToUISat, Type::F32, Type::I32) => isa::v_cvt_u32_f32,
            (arith::FPToSI | sw::FPToSISat, Type::F64, Type::I32) => isa::v_cvt_i32_f64,
            (arith::FPToUI | sw::FPToUISat, Type::F64, Type::I32) => isa::v_cvt_u32_f64,
            (sw::FrexpExponent, Type::F32, Type::I32) => isa::v_frexp_exp_i32_f32,
            (sw::FrexpExponent, Type::F64, Type::I32) => isa::v_frexp_exp_i32_f64,
            _ => return None,
        };
        if let Some(word) = self.short_conversion(opcode, value) {
            return Some(Words::from_slice(&[word]));
        }
        let converted = self.modified(opcode, &[value], Alu::default());
        let words = self.result_words(converted);
        // A uniform quotient usually goes on into addresses and loop bounds.
        let is_quotient =
            matches!(opcode, isa::v_cvt_i32_f64 | isa::v_cvt_u32_f64) && self.uniformity.is_uniform(result);
        Some(if is_quotient { Words::from_slice(&[self.fresh_copy(Bank::Scalar, words[0])]) } else { words })
    }

    /// A conversion of a small integer, which has a cheaper instruction.
    fn short_conversion(&mut self, opcode: Opcode, value: Value) -> Option<Value> {
        if opcode == isa::v_cvt_f16_f32 && !self.cpu.is_gfx6() {
            let integer = self.defined_as(value, arith::SIToFP).or(self.defined_as(value, arith::UIToFP))?[0];
            let is_signed = self.defined_as(value, arith::SIToFP).is_some();
            let bits = if is_signed { self.ranges.signed_bits(integer) } else { self.ranges.unsigned_bits(integer) };
            let word = (bits <= 16).then(|| self.word(integer))?;
            return Some(self.v(if is_signed { isa::v_cvt_f16_i16 } else { isa::v_cvt_f16_u16 }, &[word]));
        }
        let word = (matches!(opcode, isa::v_cvt_f32_u32 | isa::v_cvt_f32_i32) && self.ranges.unsigned_bits(value) <= 8)
            .then(|| self.word(value))?;
        let (whole, byte) = match self.as_part(word) {
            Some((whole, select, false)) if select <= Select::Byte3 => {
                (whole, select as usize - Select::Byte0 as usize)
            }
            _ => (word, 0),
        };
        let whole = self.in_vector(whole);
        let op = self.instruction(row_after(isa::v_cvt_f32_ubyte0, byte), &[whole], 0);
        Some(self.out.result(op))
    }

    /// Two halves that one packed instruction can compute, or that two mixed ones can round into place.
    fn computed_pair(&mut self, halves: [Value; 2]) -> Option<Value> {
        let ops = [self.out.def_op(halves[0])?, self.out.def_op(halves[1])?];
        let opcode =
            Some(self.out.opcode(ops[0])).filter(|&opcode| opcode == self.out.opcode(ops[1]) && !self.cpu.is_gfx6())?;
        halves.iter().all(|&half| self.position_of(half) == self.at).then_some(())?;
        if opcode == isa::v_cvt_f16_f32 && ops.iter().all(|&op| self.out.raw_props(op) == 0) {
            let (one, zero) = (self.imm(1f32.to_bits()), self.imm(0));
            let (one, mut packed) = (self.in_bank(Bank::Scalar, &[one])[0], self.unspecified);
            for (opcode, op) in [isa::v_fma_mixlo_f16, isa::v_fma_mixhi_f16].into_iter().zip(ops) {
                let value = self.out.operand(op, 0);
                let (sources, neg) = match (self.made_by(value, isa::v_fma_f32), self.made_by(value, isa::v_mul_f32)) {
                    (Some(&[a, b, c]), _) if ![a, b, c].iter().any(|&word| self.is_scalar(word)) => ([a, b, c], 0),
                    (_, Some(&[a, b])) if !self.is_scalar(a) && !self.is_scalar(b) => ([a, b, zero], 4),
                    _ => ([self.in_vector(value), one, zero], 4),
                };
                let op = self.valu(
                    opcode,
                    &[sources[0], sources[1], sources[2], packed],
                    Alu { neg: Bits(neg), ..Alu::default() },
                );
                packed = self.out.result(op);
            }
            return Some(packed);
        }
        let packed = [
            (isa::v_add_f16, isa::v_pk_add_f16),
            (isa::v_mul_f16, isa::v_pk_mul_f16),
            (isa::v_min_f16, isa::v_pk_min_f16),
            (isa::v_max_f16, isa::v_pk_max_f16),
        ];
        let (packed, [low, high]) =
            (packed.into_iter().find(|both| both.0 == opcode)?.1, ops.map(|op| self.out.props::<Alu>(op)));
        let (operands, mut alu) =
            (Words::from_slice(self.out.operands(ops[0])), Alu { neg: low.neg, abs: high.neg, ..Alu::default() });
        (operands[..] == *self.out.operands(ops[1]) && low.abs.0 | high.abs.0 == 0).then_some(())?;
        for (index, selects) in [[low.src0_sel, high.src0_sel], [low.src1_sel, high.src1_sel]].into_iter().enumerate() {
            selects
                .iter()
                .all(|select| matches!(select, Select::Dword | Select::Word0 | Select::Word1))
                .then_some(())?;
            alu.op_sel.set(index, selects[0] == Select::Word1);
            alu.op_sel_hi.set(index, selects[1] == Select::Word1);
        }
        let op = self.valu(packed, &operands, alu);
        Some(self.out.result(op))
    }

    /// One word from the low halves of two.
    pub(super) fn pack_halves(&mut self, low: Value, high: Value) -> Value {
        let ((low_whole, low_is_high), (high_whole, high_is_high)) = (self.as_half(low), self.as_half(high));
        match (self.constant(low), self.constant(high)) {
            _ if high == self.unspecified => low,
            (Some(low), Some(high)) => self.imm(low & 0xffff | high << 16),
            _ if high_is_high && (low == self.unspecified || low_whole == high_whole && !low_is_high) => high_whole,
            (Some(0), _) => self.shift_by(SHL, high, 16),
            _ if self.cpu.is_gfx6() => {
                let (low, high) = (self.binary_constant(AND, low, 0xffff), self.shift_by(SHL, high, 16));
                self.binary(OR, low, high)
            }
            _ if let Some(word) = self.computed_pair([low, high]) => word,
            _ if self.all_scalar(&[low, high]) => self.s(isa::s_pack_ll_b32_b16, &[low, high]),
            _ => self.permute(
                high_whole,
                low_whole,
                0x0504_0100 + 0x0202 * u32::from(low_is_high) + 0x0202_0000 * u32::from(high_is_high),
            ),
        }
    }

    pub(super) fn reshape(&mut self, op: Op) -> Result<Words> {
        let (source, operands) = (self.source, self.source.operands(op));
        let (opcode, ty) = (source.opcode(op), source.ty(source.result(op)));
        let bits = self.layout.bits(ty.element());
        self.word_count(ty)?;
        Ok(match opcode {
            sw::Repack if ty != Type::I1 && source.ty(operands[0]) != Type::I1 => self.words(operands[0]),
            vector::Extract if operands.len() == 1 && source.is_plain(op) && bits >= 8 && bits.is_power_of_two() => {
                let (words, start) =
                    (self.words(operands[0]), source.props::<vector::Position>(op).lane.0.saturating_mul(bits));
                match words.get(start as usize / 32..start.saturating_add(bits).div_ceil(32) as usize) {
                    Some(&[word]) => Words::from_slice(&[self.shift_by(SHR, word, start % 32)]),
                    Some(words) => words.into(),
                    None => return Err(self.refusal(op)),
                }
            }
            vector::FromElements if bits == 16 => {
                let halves: Words = operands.iter().map(|&value| self.word(value)).collect();
                halves
                    .chunks(2)
                    .map(|both| self.pack_halves(both[0], both.get(1).copied().unwrap_or(self.unspecified)))
                    .collect()
            }
            vector::FromElements if bits.is_multiple_of(32) => {
                let mut words = Words::new();
                operands.iter().for_each(|&value| self.words(value).iter().for_each(|&word| words.push(word)));
                words
            }
            _ => return Err(self.refusal(op)),
        })
    }
}
