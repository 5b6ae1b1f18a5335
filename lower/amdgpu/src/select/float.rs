//! Floating-point arithmetic, alone and in pairs.

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{self as dialect, Alu, Bank, Bits, Features, Kind, Reg, Select, isa};
use stepwell_dialects::arith::{self, Fast, FastMath};
use stepwell_dialects::{Constants, math, sw, vector};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Op, Opcode, Props, Type, Value};

use super::Selector;
use super::integer::{AND, XOR};
use crate::machine::{Machine, Words, list};

/// An operation's instructions for `f16`, `f32` and `f64`.
pub(super) type ByFloat = [Opcode; 3];

/// Stands where an operation has no instruction for a type.
pub(super) const MISSING: Opcode = isa::undef;

fn instructions(opcode: Opcode) -> Option<ByFloat> {
    Some(match opcode {
        arith::AddF => [isa::v_add_f16, isa::v_add_f32, isa::v_add_f64],
        arith::SubF => [isa::v_sub_f16, isa::v_sub_f32, isa::v_add_f64],
        arith::MulF => [isa::v_mul_f16, isa::v_mul_f32, isa::v_mul_f64],
        arith::MinNumF => [isa::v_min_f16, isa::v_min_f32, isa::v_min_f64],
        arith::MaxNumF | sw::Canonicalize => [isa::v_max_f16, isa::v_max_f32, isa::v_max_f64],
        math::Floor => [isa::v_floor_f16, isa::v_floor_f32, isa::v_floor_f64],
        math::Ceil => [isa::v_ceil_f16, isa::v_ceil_f32, isa::v_ceil_f64],
        math::Trunc => [isa::v_trunc_f16, isa::v_trunc_f32, isa::v_trunc_f64],
        math::RoundEven => [isa::v_rndne_f16, isa::v_rndne_f32, isa::v_rndne_f64],
        math::Sqrt => [isa::v_sqrt_f16, MISSING, MISSING],
        sw::Ldexp => [MISSING, isa::v_ldexp_f32, isa::v_ldexp_f64],
        sw::FrexpFraction => [isa::v_frexp_mant_f16, isa::v_frexp_mant_f32, isa::v_frexp_mant_f64],
        sw::RcpEstimate => [MISSING, isa::v_rcp_f32, MISSING],
        sw::RsqrtEstimate => [MISSING, isa::v_rsq_f32, MISSING],
        sw::Exp2Estimate => [MISSING, isa::v_exp_f32, MISSING],
        sw::Log2Estimate => [MISSING, isa::v_log_f32, MISSING],
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn by_float(&self, ty: Type, opcodes: ByFloat) -> Option<Opcode> {
        let index = [Type::F16, Type::F32, Type::F64].iter().position(|&known| known == ty)?;
        Some(opcodes[index]).filter(|&opcode| opcode != MISSING && self.cpu.has(dialect::row(opcode).needs))
    }

    /// What is left of a value when its negations and magnitudes become modifiers of the source at `index`.
    fn without_signs(&self, mut value: Value, index: usize, alu: &mut Alu) -> Value {
        loop {
            if let Some(&[inner]) = self.defined_as(value, arith::NegF) {
                alu.neg.0 ^= u16::from(!alu.abs.get(index)) << index;
                value = inner;
            } else if let Some(&[inner]) = self.defined_as(value, math::AbsF) {
                alu.abs.set(index, true);
                value = inner;
            } else {
                return value;
            }
        }
    }

    /// A vector instruction whose sources are portable values, with modifiers on those that it reads as floats.
    pub(super) fn modified(&mut self, opcode: Opcode, operands: &[Value], mut alu: Alu) -> Op {
        let (row, mut words) = (dialect::row(opcode), SmallVec::<[Value; 8]>::new());
        for (index, &value) in operands.iter().enumerate() {
            let is_float = matches!(row.sources().get(index), Some(Kind::F16 | Kind::F32 | Kind::F64))
                && row.needs != Features::DOT;
            let value = if is_float { self.without_signs(value, index, &mut alu) } else { value };
            self.words(value).iter().for_each(|&word| words.push(word));
        }
        self.valu_in_place(opcode, &mut words, alu.pack())
    }

    /// The register and the half of it that a 16-bit word is the low half of.
    pub(super) fn as_half(&self, word: Value) -> (Value, bool) {
        match self.as_part(word) {
            Some((whole, select @ (Select::Word0 | Select::Word1), _)) => (whole, select == Select::Word1),
            _ => (word, false),
        }
    }

    /// A packed instruction. It reads the halves of a pair where they are, if they are in one register.
    pub(super) fn packed(&mut self, opcode: Opcode, operands: &[Value], mut alu: Alu) -> Words {
        let mut values = list(operands);
        for (index, value) in values.iter_mut().enumerate() {
            while let Some(&[inner]) = self.defined_as(*value, arith::NegF) {
                (*value, alu.neg.0, alu.abs.0) = (inner, alu.neg.0 ^ 1 << index, alu.abs.0 ^ 1 << index);
            }
        }
        let mut sources = SmallVec::<[Words; 3]>::new();
        values.iter().for_each(|&value| sources.push(self.words(value)));
        if dialect::row(opcode).sources()[0] == Kind::PkF32 {
            return self.packed_words(opcode, &sources, alu);
        }
        let mut words = Words::new();
        for (index, (&value, own)) in values.iter().zip(sources).enumerate() {
            let halves = match (self.defined_as(value, vector::FromElements), self.constant(own[0])) {
                (_, Some(bits)) if bits >> 16 == bits & 0xffff => Some([(self.imm(bits & 0xffff), false); 2]),
                (Some(&[low, high]), None) => {
                    Some([low, high].map(|half| self.word(half)).map(|half| self.as_half(half)))
                }
                _ => None,
            };
            let [low, high] = halves.filter(|[low, high]| low.0 == high.0).unwrap_or([(own[0], false), (own[0], true)]);
            words.push(low.0);
            alu.op_sel.set(index, low.1);
            alu.op_sel_hi.set(index, high.1);
        }
        let op = self.valu(opcode, &words, alu);
        self.result_words(op)
    }

    fn may_contract(&self, op: Op) -> bool {
        self.function.env.options.contract_fast || self.source.props::<FastMath>(op).fast.contains(Fast::CONTRACT)
    }

    /// An add or a subtraction as a multiply-add: its three values, and which of them are negated.
    fn as_fma(&self, op: Op) -> Option<([Value; 3], u16)> {
        let (operands, subtracts) = (self.source.operands(op), self.source.opcode(op) == arith::SubF);
        let candidate = |side: usize| {
            let negated = self.defined_as(operands[side], arith::NegF).map(|inner| inner[0]);
            let product = negated.unwrap_or(operands[side]);
            let factors = self.defined_as(product, arith::MulF)?;
            let is_near = self.lowered[product.index()].position as usize == self.at;
            (is_near && self.may_contract(self.source.def_op(product)?)).then_some(())?;
            let signs =
                u16::from(negated.is_some() != (subtracts && side == 1)) | u16::from(subtracts && side == 0) << 2;
            Some((self.uses[product.index()], [factors[0], factors[1], operands[1 - side]], signs))
        };
        let best = [0, 1].into_iter().filter_map(candidate).min_by_key(|found| found.0);
        best.filter(|_| self.may_contract(op)).map(|(_, values, signs)| (values, signs))
    }

    /// `a * b + c`, with the sources in `negated` negated.
    fn fma(&mut self, values: [Value; 3], negated: u16) -> Option<Words> {
        let (ty, mut alu) = (self.source.ty(values[0]), Alu { neg: Bits(negated), ..Alu::default() });
        if ty.is_vector() {
            let opcode = self.by_float(ty.element(), [isa::v_pk_fma_f16, isa::v_pk_fma_f32, MISSING])?;
            return Some(self.packed(opcode, &values, Alu { abs: Bits(negated), ..alu }));
        }
        if ty != Type::F32 {
            let op = self.modified(self.by_float(ty, [isa::v_fma_f16, MISSING, isa::v_fma_f64])?, &values, alu);
            return Some(self.result_words(op));
        }
        let mut words = [self.unspecified; 3];
        for (index, value) in values.into_iter().enumerate() {
            let value = self.without_signs(value, index, &mut alu);
            words[index] = match self.defined_as(value, arith::ExtF).filter(|_| self.cpu.has(Features::HALF)) {
                Some(&[half]) if self.source.ty(half) == Type::F16 && self.source.const_bits(half).is_none() => {
                    let half = self.without_signs(half, index, &mut alu);
                    let half = self.word(half);
                    let (whole, is_high) = self.as_half(half);
                    alu.op_sel.set(index, is_high);
                    alu.op_sel_hi.set(index, true);
                    if self.constant(whole).is_some() { self.in_vector(whole) } else { whole }
                }
                _ => self.word(value),
            };
        }
        if alu.op_sel_hi.0 != 0 {
            // How a mixed instruction reads an inline constant depends on the generation.
            for word in words
                .iter_mut()
                .filter(|word| self.constant(**word).is_some_and(|bits| bits != 0))
                .collect::<SmallVec<[_; 3]>>()
            {
                *word = self.in_bank(Bank::Scalar, &[*word])[0];
            }
            let op = self.valu(isa::v_fma_mix_f32, &words, alu);
            return Some(self.result_words(op));
        }
        if self.constant(words[0]).is_some() && (alu.neg.0 | alu.abs.0) & 3 == 0 {
            words.swap(0, 1);
        }
        let [a, b, c] = words;
        let opcode = match alu == Alu::default() && !self.cpu.is_gfx6() && !self.is_scalar(a) {
            true if self.is_literal(Kind::F32, b) && !self.is_scalar(c) => isa::v_fmamk_f32,
            true if self.is_literal(Kind::F32, c) && !self.is_scalar(b) => isa::v_fmaak_f32,
            _ => isa::v_fma_f32,
        };
        let op = self.valu(opcode, &words, alu);
        Some(self.result_words(op))
    }

    /// `x > c ? x : c` or `x < c ? x : c` as a maximum or a minimum, where those agree even on NaNs and zeros.
    pub(super) fn as_clamp(&mut self, condition: Value, value: Value, bound: Value) -> Option<Words> {
        let compare = self
            .source
            .defined_by::<arith::CmpF>(condition)
            .filter(|compare| (compare.lhs, compare.rhs) == (value, bound))?;
        let number = self.source.const_float(bound).filter(|number| !number.is_nan())?;
        let opcode = match compare.compare.predicate {
            arith::FloatPredicate::Ogt if number != 0.0 || number.is_sign_positive() => arith::MaxNumF,
            arith::FloatPredicate::Olt if number != 0.0 => arith::MinNumF,
            _ => return None,
        };
        // Only arithmetic is sure to give no signalling NaN.
        let origin = self.defined_as(value, vector::Extract).map_or(value, |operands| operands[0]);
        matches!(
            self.source.opcode(self.source.def_op(origin)?),
            arith::AddF | arith::SubF | arith::MulF | math::Fma | arith::TruncF
        )
        .then_some(())?;
        let op = self.modified(
            self.by_float(self.source.ty(value), instructions(opcode)?)?,
            &[value, bound],
            Alu::default(),
        );
        Some(self.result_words(op))
    }

    /// The pair of registers that a word is known to be in.
    fn pair_around(&self, word: Value) -> Option<[Value; 2]> {
        let sibling = |op: Op| {
            let index = (word.index() - self.out.result(op).index()) & !1;
            (index + 1 < self.out.row(op).results().first()?.words()).then(|| self.result_pair(op, index))
        };
        self.pairs.get(&word).copied().or_else(|| sibling(self.out.def_op(word)?))
    }

    /// The words that a packed `f32` source is read from, and which half each lane takes; none if that needs copies.
    fn packed_source(&mut self, own: &[Value]) -> Option<([Value; 2], [bool; 2])> {
        if own[0] == own[1] || own.contains(&self.unspecified) {
            return Some(([own[usize::from(own[0] == self.unspecified)], self.register(Reg::OFF)], [false; 2]));
        }
        match [own[0], own[1]].map(|word| self.pair_around(word)) {
            [Some(pair), Some(other)] if pair == other => Some((pair, [own[0] == pair[1], own[1] == pair[1]])),
            [None, None] if self.is_scalar(own[0]) == self.is_scalar(own[1]) => Some(([own[0], own[1]], [false, true])),
            _ => self.all_scalar(own).then(|| ([own[0], own[1]], [false, true])),
        }
    }

    /// A packed `f32` instruction, or two plain ones if its sources are not in pairs.
    fn packed_words(&mut self, opcode: Opcode, sources: &[Words], mut alu: Alu) -> Words {
        let mut placed = [([self.unspecified; 2], [false; 2]); 3];
        if sources
            .iter()
            .zip(&mut placed)
            .try_for_each(|(own, slot)| self.packed_source(own).map(|found| *slot = found))
            .is_none()
        {
            let plain = [isa::v_fma_f32, isa::v_mul_f32, isa::v_add_f32][opcode.index() - isa::v_pk_fma_f32.index()];
            return list(&[0, 1].map(|lane| {
                let mut words = [0, 1, 2].map(|index| sources[index.min(sources.len() - 1)][lane]);
                let op = self.valu_in_place(
                    plain,
                    &mut words[..sources.len()],
                    Alu { neg: alu.neg, ..Alu::default() }.pack(),
                );
                self.out.result(op)
            }));
        }
        for (index, (pair, [low, high])) in placed[..sources.len()].iter().enumerate() {
            alu.op_sel.set(index, *low);
            alu.op_sel_hi.set(index, *high);
            self.pairs.extend(
                pair.map(|word| (word, *pair))
                    .into_iter()
                    .filter(|_| low != high && self.out.ty(pair[0]) == Bank::Vector.ty()),
            );
        }
        let op =
            self.valu_in_place(opcode, placed.map(|source| source.0)[..sources.len()].as_flattened_mut(), alu.pack());
        self.result_words(op)
    }

    /// A nest of two minimums or maximums of `f32` as one instruction.
    fn three_way(&mut self, opcode: Opcode, [lhs, rhs]: [Value; 2]) -> Option<Op> {
        if let Some([inner, low]) = self.fusable(lhs, arith::MaxNumF).filter(|_| opcode == arith::MinNumF)
            && self.source.const_float(low).zip(self.source.const_float(rhs)).is_some_and(|(low, high)| low < high)
        {
            return Some(self.modified(isa::v_med3_f32, &[inner, low, rhs], Alu::default()));
        }
        let ([a, b], c) = [(lhs, rhs), (rhs, lhs)]
            .into_iter()
            .find_map(|(this, other)| Some((self.fusable(this, opcode)?, other)))?;
        Some(self.modified(
            if opcode == arith::MinNumF { isa::v_min3_f32 } else { isa::v_max3_f32 },
            &[a, b, c],
            Alu::default(),
        ))
    }

    pub(super) fn float_op(&mut self, op: Op) -> Option<Words> {
        let (opcode, operands) = (self.source.opcode(op), self.source.operands(op));
        let (ty, both) = (self.source.ty(operands[0]), [operands[0], operands[operands.len() - 1]]);
        if ty.lanes().is_some_and(|lanes| lanes != 2) {
            return None;
        }
        match opcode {
            math::Fma => return self.fma([operands[0], operands[1], operands[2]], 0),
            arith::AddF | arith::SubF if let Some((values, negated)) = self.as_fma(op) => {
                return self.fma(values, negated);
            }
            arith::MinNumF | arith::MaxNumF
                if ty == Type::F32
                    && let Some(op) = self.three_way(opcode, both) =>
            {
                return Some(self.result_words(op));
            }
            _ => {}
        }
        let negated = Bits(u16::from(opcode == arith::SubF && (ty.is_vector() || ty == Type::F64)) << 1);
        if ty.is_vector() {
            let opcodes = match opcode {
                arith::AddF | arith::SubF => [isa::v_pk_add_f16, isa::v_pk_add_f32, MISSING],
                arith::MulF => [isa::v_pk_mul_f16, isa::v_pk_mul_f32, MISSING],
                arith::MinNumF => [isa::v_pk_min_f16, MISSING, MISSING],
                arith::MaxNumF => [isa::v_pk_max_f16, MISSING, MISSING],
                _ => return None,
            };
            return Some(self.packed(
                self.by_float(ty.element(), opcodes)?,
                operands,
                Alu { neg: negated, abs: negated, ..Alu::default() },
            ));
        }
        let operands = if opcode == sw::Canonicalize { &both } else { operands };
        let op =
            self.modified(self.by_float(ty, instructions(opcode)?)?, operands, Alu { neg: negated, ..Alu::default() });
        Some(self.result_words(op))
    }

    /// The ops that touch only sign bits.
    pub(super) fn sign_op(&mut self, op: Op) -> Option<Words> {
        let (opcode, operands) = (self.source.opcode(op), self.source.operands(op));
        let (ty, mut words) = (self.source.ty(operands[0]), self.words(operands[0]));
        let (sign, stride) = match ty.element().scalar_bits()? {
            16 => (if ty.is_vector() { 0x8000_8000 } else { 0x8000 }, 1),
            bits => (1 << 31, bits as usize / 32),
        };
        for index in (stride - 1..words.len()).step_by(stride) {
            words[index] = match opcode {
                arith::NegF => self.binary_constant(XOR, words[index], sign),
                math::AbsF => self.binary_constant(AND, words[index], !sign),
                _ => {
                    let (magnitude, from) = (self.imm(!sign), self.words(operands[1])[index]);
                    self.v(isa::v_bfi_b32, &[magnitude, words[index], from])
                }
            };
        }
        Some(words)
    }
}
