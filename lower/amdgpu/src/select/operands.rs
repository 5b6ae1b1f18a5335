//! Emitting instructions, with their operands moved to where the encoding can read them.

use stepwell_dialect_amdgpu::{
    self as dialect, Alu, Bank, Extension, Features, Flags, Format, Kind, Reg, Row, SLOT, Select, isa,
};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Op, Opcode, Props, Type, Value};

use super::Selector;
use crate::machine::{Machine, Words, inline_constant, list};

/// The instruction that does the same with the first two sources swapped.
fn reversed(opcode: Opcode, row: &Row) -> Option<Opcode> {
    Some(match opcode {
        _ if row.has(Flags::COMMUTES) => opcode,
        isa::v_sub_u32 => isa::v_subrev_u32,
        isa::v_sub_f32 => isa::v_subrev_f32,
        isa::v_sub_f16 => isa::v_subrev_f16,
        isa::v_sub_co_u32 => isa::v_subrev_co_u32,
        isa::v_subb_co_u32 => isa::v_subbrev_co_u32,
        // The low bits of a comparison's number say whether it holds for less, equal and greater.
        _ if row.format == Format::Vopc && row.number >= 0x20 => {
            let number = usize::from(row.number);
            Opcode::new(SLOT, opcode.index() - (number & 5) + ((number & 1) << 2 | (number & 4) >> 2))
        }
        _ => return None,
    })
}

/// The modifiers for the first two sources in the other order.
fn swapped(mut alu: Alu) -> Alu {
    std::mem::swap(&mut alu.src0_sel, &mut alu.src1_sel);
    for bits in [&mut alu.neg, &mut alu.abs, &mut alu.sext] {
        bits.0 = bits.0 & 4 | (bits.0 & 1) << 1 | (bits.0 & 2) >> 1;
    }
    alu
}

impl Selector<'_> {
    #[inline]
    pub(super) fn imm(&mut self, bits: u32) -> Value {
        self.maker.imm(&mut self.out, bits)
    }

    #[inline]
    pub(super) fn register(&mut self, reg: Reg) -> Value {
        self.maker.reg(&mut self.out, reg)
    }

    #[inline]
    pub(super) fn constant(&self, word: Value) -> Option<u32> {
        self.out.immediate(word)
    }

    /// Whether the scalar unit can read a word.
    #[inline]
    pub(super) fn is_scalar(&self, word: Value) -> bool {
        self.out.ty(word) != Bank::Vector.ty() && self.out.ty(word) != Bank::Accumulator.ty()
    }

    #[inline]
    pub(super) fn all_scalar(&self, words: &[Value]) -> bool {
        words.iter().all(|&word| self.is_scalar(word))
    }

    /// The position of the block that defines a word.
    #[inline]
    pub(super) fn position_of(&self, word: Value) -> usize {
        self.positions.get(word.index()).map_or(0, |&position| position as usize)
    }

    /// The operands of the instruction that defines a word, if it has this opcode and no modifiers.
    #[inline]
    pub(super) fn made_by(&self, word: Value, opcode: Opcode) -> Option<&[Value]> {
        let op = self.out.def_as(word, opcode).filter(|&op| self.out.raw_props(op) == 0)?;
        Some(self.out.operands(op))
    }

    /// Notes that new words belong to the current block.
    #[inline]
    pub(super) fn place(&mut self, words: impl Iterator<Item = Value>) {
        if self.positions.len() < self.out.value_count() {
            self.positions.resize(2 * self.out.value_count(), 0);
        }
        words.for_each(|word| self.positions[word.index()] = self.at as u32);
    }

    /// Adds an op as it is.
    pub(super) fn push(&mut self, opcode: Opcode, operands: &[Value], results: &[Type], props: u64) -> Op {
        let op = self.out.create(opcode, operands, results, props, self.maker.loc);
        self.place(self.out.results(op));
        let (block, tail) = self.blocks[self.at];
        let ops = self.out.ops_mut(block);
        if tail == 0 {
            ops.push(op)
        } else {
            ops.insert(ops.len() - tail, op)
        }
        op
    }

    /// Adds an instruction with all the results of its row, and operands that are already in place.
    #[inline]
    pub(super) fn instruction(&mut self, opcode: Opcode, operands: &[Value], props: u64) -> Op {
        self.push(opcode, operands, dialect::row(opcode).result_types(), props)
    }

    /// The words of an instruction's first result.
    #[inline]
    pub(super) fn result_words(&self, op: Op) -> Words {
        match self.out.row(op).result_widths().first().copied().unwrap_or(0) {
            1 => list(&[self.out.result(op)]),
            2 => list(&self.result_pair(op, 0)),
            width => self.out.results(op).take(width.into()).collect(),
        }
    }

    /// Two results, from `index` on.
    #[inline]
    pub(super) fn result_pair(&self, op: Op, index: usize) -> [Value; 2] {
        [self.out.nth_result(op, index), self.out.nth_result(op, index + 1)]
    }

    /// The `scc` that a scalar instruction leaves.
    pub(super) fn flag_of(&self, op: Op) -> Value {
        self.out.nth_result(op, self.out.results(op).len() - 1)
    }

    /// The bits of two constant words.
    #[inline]
    pub(super) fn wide_constant(&self, words: &[Value]) -> Option<u64> {
        let &[low, high] = words else { return None };
        Some(u64::from(self.constant(low)?) | u64::from(self.constant(high)?) << 32)
    }

    #[inline]
    pub(super) fn is_inline(&self, kind: Kind, bits: u64) -> bool {
        inline_constant(kind, bits, self.cpu.is_gfx6()).is_some()
    }

    /// Whether a word is a constant that needs a literal.
    #[inline]
    pub(super) fn is_literal(&self, kind: Kind, word: Value) -> bool {
        self.constant(word).is_some_and(|bits| !self.is_inline(kind, bits.into()))
    }

    #[inline]
    fn replace_in_bank(&mut self, bank: Bank, words: &mut [Value]) {
        if !self.all_in(bank, words) {
            let copies = self.moved_to(bank, words);
            words.copy_from_slice(&copies);
        }
    }

    /// Whether a source of several scalar words is all registers, or one inline constant.
    fn is_whole(&self, kind: Kind, words: &[Value]) -> bool {
        match self.wide_constant(words) {
            Some(bits) => self.is_inline(kind, bits),
            None => words.iter().all(|&word| self.constant(word).is_none()),
        }
    }

    /// Readies the sources of a scalar instruction. That may emit moves, so it comes before an `scc` is set.
    pub(super) fn scalar_sources(&mut self, opcode: Opcode, operands: &mut [Value]) {
        let (mut start, mut literal) = (0, None);
        for &kind in dialect::row(opcode).sources().iter().filter(|&&kind| kind != Kind::Scc) {
            let words = &mut operands[start..start + kind.words()];
            start += kind.words();
            let fits = match *words {
                _ if !self.all_scalar(words) => false,
                [word] if kind == Kind::S(1) => self.constant(word).is_none(),
                [word] => !self.is_literal(kind, word) || *literal.get_or_insert(word) == word,
                _ => self.is_whole(kind, words),
            };
            if !fits {
                self.replace_in_bank(Bank::Scalar, words);
            }
        }
    }

    /// Adds a scalar instruction on uniform operands.
    pub(super) fn salu(&mut self, opcode: Opcode, operands: &[Value]) -> Op {
        let mut operands = list(operands);
        self.scalar_sources(opcode, &mut operands);
        self.instruction(opcode, &operands, 0)
    }

    /// The first word that a scalar instruction gives.
    #[inline]
    pub(super) fn s(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        let op = self.salu(opcode, operands);
        self.out.result(op)
    }

    /// The first word that a vector instruction gives.
    #[inline]
    pub(super) fn v(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        let op = self.valu(opcode, operands, Alu::default());
        self.out.result(op)
    }

    /// The first two words that a scalar or a vector instruction gives.
    pub(super) fn two_words(&mut self, opcode: Opcode, operands: &[Value]) -> [Value; 2] {
        let is_scalar = dialect::row(opcode).format.is_salu();
        let op = if is_scalar { self.salu(opcode, operands) } else { self.valu(opcode, operands, Alu::default()) };
        self.result_pair(op, 0)
    }

    /// The scalar instruction if its operands are scalar, and else the vector one.
    #[inline]
    pub(super) fn either(&mut self, (scalar, vector): (Opcode, Opcode), operands: &[Value]) -> Value {
        if self.all_scalar(operands) { self.s(scalar, operands) } else { self.v(vector, operands) }
    }

    /// The register and the part of it that a word is, if SDWA can read that; and whether it is sign-extended.
    #[inline]
    pub(super) fn as_part(&self, word: Value) -> Option<(Value, Select, bool)> {
        let makers = [isa::v_and_b32, isa::v_lshrrev_b32, isa::v_ashrrev_i32, isa::v_bfe_u32, isa::v_bfe_i32];
        self.part_made_by(makers.into_iter().find_map(|opcode| self.out.def_as(word, opcode))?)
    }

    fn part_made_by(&self, op: Op) -> Option<(Value, Select, bool)> {
        let (opcode, operands) = (self.out.opcode(op), self.out.operands(op));
        let (whole, offset, width) = match opcode {
            isa::v_and_b32 => {
                (operands[1], 0, self.constant(operands[0]).filter(|mask| matches!(mask, 0xff | 0xffff))?.count_ones())
            }
            isa::v_lshrrev_b32 | isa::v_ashrrev_i32 => {
                self.constant(operands[0]).map(|by| (operands[1], by, 32 - by % 32))?
            }
            isa::v_bfe_u32 | isa::v_bfe_i32 => (operands[0], self.constant(operands[1])?, self.constant(operands[2])?),
            _ => return None,
        };
        let select = match (offset, width) {
            _ if self.out.raw_props(op) != 0 || self.is_scalar(whole) || self.cpu.is_gfx6() => return None,
            (0 | 8 | 16 | 24, 8) => Select::ALL[Select::Byte0 as usize + offset as usize / 8],
            (0 | 16, 16) => Select::ALL[Select::Word0 as usize + offset as usize / 16],
            _ => return None,
        };
        Some((whole, select, matches!(opcode, isa::v_ashrrev_i32 | isa::v_bfe_i32)))
    }

    /// Reads bytes and halves in place, where the instruction has an SDWA form.
    #[inline]
    fn fold_parts(&mut self, row: &Row, operands: &mut [Value], props: &mut u64) {
        for index in 0..operands.len() {
            let Some((whole, select, is_signed)) = self.as_part(operands[index]) else { continue };
            let mut alu = Alu::unpack(*props);
            let has_form = !row.has_wide_source()
                && (row.result_words == 1 || row.format == Format::Vopc)
                && !row.has(Flags::SHORT | Flags::TIED)
                && row.needs != Features::FP8
                && alu.extension != Extension::Dpp;
            let has_literal = operands.iter().zip(row.sources()).any(|(&word, &kind)| self.is_literal(kind, word));
            let is_local = self.position_of(operands[index]) == self.at;
            if has_form && is_local && !has_literal && !(is_signed && row.sources()[index].is_float()) {
                (operands[index], alu.extension) = (whole, Extension::Sdwa);
                *if index == 0 { &mut alu.src0_sel } else { &mut alu.src1_sel } = select;
                alu.sext.set(index, is_signed);
                *props = alu.pack();
            }
        }
    }

    /// Adds a vector instruction. It may read one scalar register or literal, and only short encodings have literals.
    #[inline(always)]
    pub(super) fn valu(&mut self, opcode: Opcode, operands: &[Value], alu: Alu) -> Op {
        self.valu_in_place(opcode, &mut list(operands), alu.pack())
    }

    /// As [`Selector::valu`], with the modifiers packed. It leaves the operands as the instruction has them.
    pub(super) fn valu_in_place(&mut self, mut opcode: Opcode, operands: &mut [Value], mut props: u64) -> Op {
        if self.cpu.is_gfx6() && matches!(opcode, isa::v_add_u32 | isa::v_sub_u32) {
            opcode = if opcode == isa::v_add_u32 { isa::v_add_co_u32 } else { isa::v_sub_co_u32 };
        }
        let mut row = dialect::row(opcode);
        let is_short = matches!(row.format, Format::Vop1 | Format::Vop2 | Format::Vopc);
        if is_short && operands.len() <= 2 {
            self.fold_parts(row, operands, &mut props);
        }
        let width = row.source_widths().first().map_or(0, |&width| usize::from(width));
        if is_short
            && row.sources().len() >= 2
            && self.is_scalar(operands[width])
            && !self.is_scalar(operands[0])
            && let Some(other) = reversed(opcode, row)
        {
            (0..width).for_each(|word| operands.swap(word, width + word));
            (opcode, row) = (other, dialect::row(other));
            props = if props == 0 { 0 } else { swapped(Alu::unpack(props)).pack() };
        }
        let takes_literal = is_short && props == 0 && (row.format == Format::Vop1 || !self.is_scalar(operands[width]));
        let has_mask = matches!(row.last_source(), Some(Kind::Mask | Kind::Vcc));
        let (mut bus, mut start) = (has_mask.then_some(None), 0);
        for (index, (&kind, &count)) in row.sources().iter().zip(row.source_widths()).enumerate() {
            let words = &mut operands[start..start + usize::from(count)];
            start += usize::from(count);
            let (first, last) = (words[0], words[words.len() - 1]);
            if self.out.ty(first) == Bank::Vector.ty() && (count == 1 || count == 2 && !self.is_scalar(last)) {
                continue;
            }
            let mut takes_bus = || *bus.get_or_insert(Some([first, last])) == Some([first, last]);
            let bank = match kind {
                Kind::Literal => continue,
                Kind::Mask | Kind::Vcc => Bank::Scalar,
                Kind::V(_) => Bank::Vector,
                // One word stands for a pair, which `amdgpu-finish` completes.
                Kind::PkF32 | Kind::B64 if self.out.reg(last) == Reg::OFF => {
                    if self.constant(first).is_none() || self.is_literal(kind, first) {
                        let bank = if self.is_scalar(first) && takes_bus() { Bank::Scalar } else { Bank::Vector };
                        self.replace_in_bank(bank, &mut words[..1]);
                    }
                    continue;
                }
                _ if !self.all_scalar(words) => Bank::Vector,
                _ => {
                    let bits =
                        if words.len() == 1 { self.constant(first).map(u64::from) } else { self.wide_constant(words) };
                    let is_packed = matches!(kind, Kind::PkB16 | Kind::PkF16 | Kind::PkF32);
                    let selects_high = |alu: Alu| alu.op_sel_hi.get(index) || alu.op_sel.get(index);
                    let reads_high = is_packed && selects_high(Alu::unpack(props));
                    if bits.is_some_and(|bits| bits == 0 || !reads_high && self.is_inline(kind, bits)) {
                        continue;
                    } else if !takes_bus() {
                        Bank::Vector
                    } else if bits.is_some() && index == 0 && words.len() == 1 && takes_literal {
                        continue;
                    } else {
                        Bank::Scalar
                    }
                }
            };
            self.replace_in_bank(bank, words);
        }
        self.replace_in_bank(Bank::Vector, &mut operands[start..]);
        self.instruction(opcode, operands, props)
    }
}
