//! Reading and building machine ops.
//!
//! A machine function's entry block holds only constants, and keeps the source's arguments, unused. Its blocks stand
//! in a [`Nesting`](stepwell_passes::analysis::Nesting) order until the scalar registers are allocated.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{self as dialect, Bank, Flags, Format, Kind, Reg, Row, SLOT, isa};
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Attrs, Block, Body, Context, Loc, Op, Opcode, Result, Type, Value, bail};

/// A few machine values.
pub(crate) type Words = SmallVec<[Value; 6]>;

/// A copy of some words. The common counts avoid a call to `memcpy`.
#[inline(always)]
pub(crate) fn list(words: &[Value]) -> Words {
    match *words {
        [a] => Words::from_buf_and_len([a; 6], 1),
        [a, b] => Words::from_buf_and_len([a, b, b, b, b, b], 2),
        [a, b, c] => Words::from_buf_and_len([a, b, c, c, c, c], 3),
        _ => Words::from_slice(words),
    }
}

const OPERAND_GROUPS: &str = "operand_groups";
const RESULT_GROUPS: &str = "result_groups";
/// The key of the list of registers that inline assembly changes besides its results.
pub(crate) const CLOBBERS: &str = "clobbers";
/// The key of a direct call's symbol.
pub(crate) const CALLEE: &str = "callee";
/// The immediate of the jump back in a loop that lanes leave at different times.
pub(crate) const DIVERGENT_LOOP: u64 = 1;

/// The opcode `steps` rows after another.
#[inline]
pub(crate) const fn row_after(opcode: Opcode, steps: usize) -> Opcode {
    Opcode::new(SLOT, opcode.index() + steps)
}

/// Where the allocator must put a group of words.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Pin {
    Free,
    At(Reg),
    /// An operand in the registers of the results from this index on.
    Tied(u16),
}

/// Operands or results that stand in consecutive registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub start: u16,
    pub len: u16,
    pub pin: Pin,
}

/// The groups of an op's operands or results: those of its row or of its attribute, then the words that are tied.
#[derive(Clone)]
pub(crate) struct Groups<'a> {
    kinds: &'static [Kind],
    listed: &'a [[i64; 2]],
    words: Range<u16>,
    /// The start of the one of `kinds` that is tied to the results, if any is.
    tied: Option<u16>,
}

impl<'a> Groups<'a> {
    #[inline]
    fn of_kinds(kinds: &'static [Kind], words: usize) -> Self {
        Self { kinds, listed: &[], words: 0..words as u16, tied: None }
    }

    #[cold]
    fn of_attribute(body: &'a Body, op: Op, key: &str, words: usize) -> Self {
        let numbers = body.attr(op, key).and_then(|list| body.cx().as_ints(list)).unwrap_or_default();
        Self { listed: numbers.as_chunks().0, ..Self::of_kinds(&[], if numbers.is_empty() { 0 } else { words }) }
    }
}

impl Iterator for Groups<'_> {
    type Item = Group;

    #[inline(always)]
    fn next(&mut self) -> Option<Group> {
        let start = self.words.start;
        if start >= self.words.end {
            return None;
        }
        let (len, pin) = match self.kinds.split_off_first() {
            Some(Kind::Vcc) => (2, Pin::At(Reg::VCC)),
            Some(kind) => (kind.words() as u16, if self.tied == Some(start) { Pin::Tied(0) } else { Pin::Free }),
            None => match self.listed.split_off_first() {
                Some(&[len, -1]) => (len as u16, Pin::Free),
                Some(&[len, pin]) if pin >= 0 => (len as u16, Pin::At(Reg(pin as u16))),
                Some(&[len, pin]) => (len as u16, Pin::Tied((-2 - pin) as u16)),
                None => (self.words.end - start, Pin::Tied(0)),
            },
        };
        self.words.start += len;
        Some(Group { start, len, pin })
    }
}

impl Group {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start.into()..usize::from(self.start + self.len)
    }
}

/// The multiple that the first of `words` registers of a bank must be.
#[inline]
pub(crate) fn tuple_align(bank: Bank, words: usize) -> usize {
    if bank == Bank::Scalar && words > 2 { 4 } else { words.min(2) }
}

/// Whether a tuple of `words` registers may start at this one.
#[inline]
pub(crate) fn is_aligned(bank: Bank, words: usize, number: usize) -> bool {
    number & (tuple_align(bank, words) - 1) == 0
}

/// The attributes that give the groups of an op with no fixed operands: a length and a pin for each.
pub(crate) fn group_attrs(cx: &Context, operands: &[(usize, Pin)], results: &[(usize, Pin)]) -> Attrs {
    let mut attrs = Attrs::default();
    for (key, groups) in [(OPERAND_GROUPS, operands), (RESULT_GROUPS, results)] {
        let pin = |pin| match pin {
            Pin::Free => -1,
            Pin::At(reg) => i64::from(reg.0),
            Pin::Tied(index) => -2 - i64::from(index),
        };
        attrs.set(cx, key, cx.ints_attr(Type::I32, groups.iter().flat_map(|group| [group.0 as i64, pin(group.1)])));
    }
    attrs
}

/// Questions about machine ops and values.
pub(crate) trait Machine {
    fn row(&self, op: Op) -> &'static Row;
    fn reg(&self, value: Value) -> Reg;
    /// The bits of an `imm`.
    fn immediate(&self, value: Value) -> Option<u32>;
    /// The bank of a value that has no register yet.
    fn unassigned_bank(&self, value: Value) -> Option<Bank>;
    /// How the operands that go to no successor group.
    fn operand_groups(&self, op: Op) -> Groups<'_>;
    /// How the results group, but for `scc`.
    fn result_groups(&self, op: Op) -> Groups<'_>;
    /// The blocks that hold code.
    fn code_blocks(&self) -> &[Block];
}

impl Machine for Body {
    #[inline]
    fn row(&self, op: Op) -> &'static Row {
        dialect::row(self.opcode(op))
    }

    #[inline]
    fn reg(&self, value: Value) -> Reg {
        Reg::of(self.ty(value))
    }

    #[inline]
    fn immediate(&self, value: Value) -> Option<u32> {
        self.def_as(value, isa::imm).map(|op| self.raw_props(op) as u32)
    }

    #[inline]
    fn unassigned_bank(&self, value: Value) -> Option<Bank> {
        self.reg(value).unassigned_bank()
    }

    #[inline(always)]
    fn operand_groups(&self, op: Op) -> Groups<'_> {
        let (row, count) = (self.row(op), self.own_operands(op).len());
        if row.format == Format::Pseudo && self.attrs(op).is_some() {
            return Groups::of_attribute(self, op, OPERAND_GROUPS, count);
        }
        let tied = returns_in_data(self, op, row).then(|| row.source_widths()[0].into());
        Groups { tied, ..Groups::of_kinds(row.sources(), count) }
    }

    #[inline(always)]
    fn result_groups(&self, op: Op) -> Groups<'_> {
        let (row, count) = (self.row(op), self.results(op).len());
        match row.format {
            Format::Pseudo if self.attrs(op).is_some() => Groups::of_attribute(self, op, RESULT_GROUPS, count),
            Format::Pseudo if self.opcode(op) == isa::undef => Groups::of_kinds(&[Kind::B32], count),
            _ => Groups::of_kinds(row.results(), count.min(row.result_words.into())),
        }
    }

    #[inline]
    fn code_blocks(&self) -> &[Block] {
        &self.blocks(Body::ROOT)[1..]
    }
}

/// The registers that inline assembly changes besides its results.
pub(crate) fn clobbers(body: &Body, op: Op) -> impl Iterator<Item = Reg> {
    let listed = body.attr(op, CLOBBERS).and_then(|list| body.cx().as_ints(list)).unwrap_or_default();
    listed.iter().map(|&reg| Reg(reg as u16))
}

/// Whether a function may have a matrix instruction.
pub(crate) fn may_hold_matrices(body: &Body) -> bool {
    let rows = isa::v_mfma_f32_16x16x8_xf32.index()..=isa::v_smfmac_f32_32x32x32_fp8_fp8.index();
    rows.into_iter().any(|index| body.may_hold(&[Opcode::new(SLOT, index)]))
}

/// Whether an op is a buffer atomic that leaves its result where its data was.
#[inline]
pub(crate) fn returns_in_data(body: &Body, op: Op, row: &Row) -> bool {
    row.format == Format::Mubuf && row.has(Flags::STORE) && body.results(op).len() != 0
}

/// Refuses a function that a pass on machine code cannot take.
pub(crate) fn require_machine_code(body: &Body, loc: Loc) -> Result<()> {
    if body.opcode(body.terminator(body.entry())) != isa::s_branch {
        bail!(loc, "this pass needs machine code; run `amdgpu-select` first");
    }
    Ok(())
}

/// Makes ops, and the constants that they use.
pub(crate) struct Maker {
    regs: Vec<PackedOption<Value>>,
    imms: FxHashMap<u32, Value>,
    /// The position that new ops get.
    pub loc: Loc,
}

impl Maker {
    pub fn new() -> Self {
        Self { regs: Vec::new(), imms: FxHashMap::default(), loc: Loc::UNKNOWN }
    }

    /// A maker that expects about so many different numbers.
    pub fn with_room(numbers: usize) -> Self {
        Self { imms: FxHashMap::with_capacity_and_hasher(numbers, Default::default()), ..Self::new() }
    }

    /// A new constant op, before the entry block's jump.
    #[inline(never)]
    pub fn constant(body: &mut Body, opcode: Opcode, reg: Reg, props: u64) -> Value {
        let op = body.create(opcode, &[], &[reg.ty()], props, Loc::UNKNOWN);
        let ops = body.ops_mut(body.entry());
        ops.push(op);
        if let [.., jump, new] = &mut ops[..] {
            std::mem::swap(jump, new);
        }
        body.result(op)
    }

    #[inline]
    pub fn imm(&mut self, body: &mut Body, bits: u32) -> Value {
        *self.imms.entry(bits).or_insert_with(|| Self::constant(body, isa::imm, Reg::IMM, bits.into()))
    }

    /// The operand that reads a register, or [`Reg::OFF`].
    #[inline]
    pub fn reg(&mut self, body: &mut Body, reg: Reg) -> Value {
        match self.regs.get(usize::from(reg.0)).and_then(|known| known.expand()) {
            Some(known) => known,
            None => self.new_reg(body, reg),
        }
    }

    #[inline(never)]
    fn new_reg(&mut self, body: &mut Body, reg: Reg) -> Value {
        self.regs.resize(self.regs.len().max(usize::from(reg.0 | 127) + 1), None.into());
        let value = Self::constant(body, isa::reg, reg, 0);
        self.regs[usize::from(reg.0)] = value.into();
        value
    }

    /// The operands that read two registers.
    pub fn pair(&mut self, body: &mut Body, reg: Reg) -> [Value; 2] {
        [self.reg(body, reg), self.reg(body, reg.plus(1))]
    }

    /// An op whose results go to `result` and the registers after it.
    pub fn op(&mut self, body: &mut Body, opcode: Opcode, result: Reg, operands: &[Value], props: u64) -> Op {
        let step = usize::from(result.is_physical());
        let op = body.create(
            opcode,
            operands,
            &[result.ty(); 4][..dialect::row(opcode).result_words.into()],
            props,
            self.loc,
        );
        body.results(op)
            .enumerate()
            .skip(1)
            .for_each(|(word, value)| body.set_type(value, result.plus(word * step).ty()));
        op
    }

    /// An op with no operands or results.
    pub fn plain(&mut self, body: &mut Body, opcode: Opcode, immediate: u32) -> Op {
        body.create(opcode, &[], &[], immediate.into(), self.loc)
    }

    /// A terminator whose successors take no arguments.
    pub fn branch(&mut self, body: &mut Body, opcode: Opcode, operands: &[Value], targets: &[Block]) -> Op {
        let op = body.create(opcode, operands, &[], 0, self.loc);
        body.set_successors(op, &targets.iter().map(|&block| (block, 0)).collect::<SmallVec<[_; 2]>>());
        op
    }

    /// A load or a store of consecutive registers at `offset` in the frame. A far one first sets the spare pair.
    pub fn frame_access(&mut self, body: &mut Body, access: FrameAccess, out: &mut Vec<Op>) {
        let off = self.reg(body, Reg::OFF);
        let (mut base, mut offset) = (self.reg(body, access.base.unwrap_or(Reg::OFF)), access.offset);
        if offset >= 4096 {
            let far = self.imm(body, std::mem::take(&mut offset));
            out.push(match access.base {
                Some(_) => self.op(body, isa::s_add_i32, crate::function::SPARE_PAIR.plus(1), &[base, far], 0),
                None => self.op(body, isa::s_mov_b32, crate::function::SPARE_PAIR.plus(1), &[far], 0),
            });
            base = self.reg(body, crate::function::SPARE_PAIR.plus(1));
        }
        let mut operands = Words::from_slice(&[off]);
        let stored = if access.is_store { access.words } else { 0 };
        operands.extend((0..stored).map(|word| self.reg(body, access.reg.plus(word))));
        operands.push(base);
        let first = if access.is_store { isa::scratch_store_dword } else { isa::scratch_load_dword };
        out.push(self.op(body, row_after(first, access.words - 1), access.reg, &operands, offset.into()));
    }
}

/// A move between one to four registers and the stack frame.
#[derive(Clone, Copy)]
pub(crate) struct FrameAccess {
    pub is_store: bool,
    pub reg: Reg,
    pub words: usize,
    pub base: Option<Reg>,
    pub offset: u32,
}

/// Puts ops just before the terminator of a block.
pub(crate) fn insert_before_terminator(body: &mut Body, block: Block, ops: impl IntoIterator<Item = Op>) {
    let own = body.ops_mut(block);
    let terminator = own.pop();
    own.extend(ops);
    own.extend(terminator);
}

/// Puts each new op before the one that has its index now. The indices rise.
pub(crate) fn insert_ops(ops: &mut Vec<Op>, insertions: &[(usize, Op)]) {
    let (mut end, Some(&(_, filler))) = (ops.len(), insertions.first()) else { return };
    ops.resize(end + insertions.len(), filler);
    for (earlier, &(index, op)) in insertions.iter().enumerate().rev() {
        ops.copy_within(index..end, index + earlier + 1);
        (ops[index + earlier], end) = (op, index);
    }
}

const FLOAT_CONSTANTS: [(u16, u32, u64); 9] = [
    (0x3800, 0x3f00_0000, 0x3fe0 << 48),
    (0xb800, 0xbf00_0000, 0xbfe0 << 48),
    (0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    (0xbc00, 0xbf80_0000, 0xbff0 << 48),
    (0x4000, 0x4000_0000, 0x4000 << 48),
    (0xc000, 0xc000_0000, 0xc000 << 48),
    (0x4400, 0x4080_0000, 0x4010 << 48),
    (0xc400, 0xc080_0000, 0xc010 << 48),
    (0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// The source code of a constant that needs no literal. GFX6 lacks the last one, 1/(2 pi).
#[inline]
pub(crate) fn inline_constant(kind: Kind, bits: u64, is_gfx6: bool) -> Option<u16> {
    let floats = &FLOAT_CONSTANTS[..FLOAT_CONSTANTS.len() - usize::from(is_gfx6)];
    let signed = match kind {
        Kind::B16 | Kind::F16 | Kind::PkB16 | Kind::PkF16 => i64::from(bits as i16),
        Kind::B64 | Kind::F64 | Kind::Mask | Kind::S(2) => bits as i64,
        _ => i64::from(bits as i32),
    };
    let float = match (signed, kind) {
        (0..=64, _) => return Some(128 + signed as u16),
        (-16..0, _) => return Some((192 - signed) as u16),
        (_, Kind::B16 | Kind::PkB16) => None,
        (_, Kind::F16 | Kind::PkF16) => floats.iter().position(|float| float.0 == bits as u16),
        (_, Kind::B64 | Kind::F64 | Kind::Mask | Kind::S(2)) => floats.iter().position(|float| float.2 == bits),
        _ => floats.iter().position(|float| float.1 == bits as u32),
    };
    float.map(|index| 240 + index as u16)
}
