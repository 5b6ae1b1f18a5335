//! Reading and building machine ops.
//!
//! A machine function's entry block holds only constants, and keeps the source's arguments, unused. Its blocks stand
//! in a [`Nesting`](stepwell_passes::analysis::Nesting) order until the scalar registers are allocated.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{self as dialect, Bank, Flags, Format, Kind, Reg, Row, SLOT, isa};
use stepwell_ir::{Attr, Attrs, Block, Body, Context, Loc, Op, Opcode, Result, Type, Value, bail};

/// A few machine values.
pub(crate) type Words = SmallVec<[Value; 4]>;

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

pub(crate) type Groups = SmallVec<[Group; 6]>;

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

#[cold]
fn listed_groups(body: &Body, list: Option<Attr>) -> Groups {
    let (numbers, mut start) = (list.and_then(|list| body.cx().as_ints(list)).unwrap_or_default(), 0);
    let group = |&[len, pin]: &[i64; 2]| {
        let pin = match pin {
            -1 => Pin::Free,
            0.. => Pin::At(Reg(pin as u16)),
            _ => Pin::Tied((-2 - pin) as u16),
        };
        start += len as u16;
        Group { start: start - len as u16, len: len as u16, pin }
    };
    numbers.as_chunks().0.iter().map(group).collect()
}

#[inline]
fn row_groups(kinds: &[Kind], count: usize) -> Groups {
    let (mut groups, mut start) = (Groups::new(), 0);
    for &kind in kinds.iter().take_while(|_| count != 0) {
        groups.push(Group {
            start,
            len: kind.words() as u16,
            pin: if kind == Kind::Vcc { Pin::At(Reg::VCC) } else { Pin::Free },
        });
        start += kind.words() as u16;
    }
    groups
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
    fn operand_groups(&self, op: Op) -> Groups;
    /// How the results group, but for `scc`.
    fn result_groups(&self, op: Op) -> Groups;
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
        if self.reg(value) == Reg::IMM { self.def_op(value).map(|op| self.raw_props(op) as u32) } else { None }
    }

    #[inline]
    fn unassigned_bank(&self, value: Value) -> Option<Bank> {
        let reg = self.reg(value);
        if reg.is_physical() { None } else { reg.bank() }
    }

    #[inline]
    fn operand_groups(&self, op: Op) -> Groups {
        let (row, count) = (self.row(op), self.own_operands(op).len());
        if row.format == Format::Pseudo && self.attrs(op).is_some() {
            return listed_groups(self, self.attr(op, OPERAND_GROUPS));
        }
        let mut groups = row_groups(row.sources(), count);
        if count > row.source_words.into() {
            let start = u16::from(row.source_words);
            groups.push(Group { start, len: count as u16 - start, pin: Pin::Tied(0) });
        } else if row.format == Format::Mubuf && row.has(Flags::STORE) && self.results(op).len() != 0 {
            groups[1].pin = Pin::Tied(0);
        }
        groups
    }

    #[inline]
    fn result_groups(&self, op: Op) -> Groups {
        let row = self.row(op);
        match row.format {
            Format::Pseudo if self.attrs(op).is_some() => listed_groups(self, self.attr(op, RESULT_GROUPS)),
            Format::Pseudo if self.opcode(op) == isa::undef => row_groups(&[Kind::B32], 1),
            _ => row_groups(row.results(), self.results(op).len()),
        }
    }

    #[inline]
    fn code_blocks(&self) -> &[Block] {
        &self.blocks(Body::ROOT)[1..]
    }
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
    regs: Vec<Option<Value>>,
    imms: FxHashMap<u32, Value>,
    /// The position that new ops get.
    pub loc: Loc,
}

impl Maker {
    pub fn new() -> Self {
        Self { regs: Vec::new(), imms: FxHashMap::default(), loc: Loc::UNKNOWN }
    }

    /// A new constant op, before the entry block's jump.
    pub fn constant(body: &mut Body, opcode: Opcode, reg: Reg, props: u64) -> Value {
        let op = body.create(opcode, &[], &[reg.ty()], props, Loc::UNKNOWN);
        let ops = body.ops_mut(body.entry());
        ops.insert(ops.len() - 1, op);
        body.result(op)
    }

    #[inline]
    pub fn imm(&mut self, body: &mut Body, bits: u32) -> Value {
        *self.imms.entry(bits).or_insert_with(|| Self::constant(body, isa::imm, Reg::IMM, bits.into()))
    }

    /// The operand that reads a register, or [`Reg::OFF`].
    #[inline]
    pub fn reg(&mut self, body: &mut Body, reg: Reg) -> Value {
        if self.regs.is_empty() {
            self.regs.resize(usize::from(Reg::OFF.0) + 1, None);
        }
        *self.regs[usize::from(reg.0)].get_or_insert_with(|| Self::constant(body, isa::reg, reg, 0))
    }

    /// The operands that read two registers.
    pub fn pair(&mut self, body: &mut Body, reg: Reg) -> [Value; 2] {
        [self.reg(body, reg), self.reg(body, reg.plus(1))]
    }

    /// An op whose results go to `result` and the registers after it.
    pub fn op(&mut self, body: &mut Body, opcode: Opcode, result: Reg, operands: &[Value], props: u64) -> Op {
        let step = usize::from(result.is_physical());
        let words = 0..dialect::row(opcode).result_words.into();
        let types: SmallVec<[Type; 4]> = words.map(|word| result.plus(word * step).ty()).collect();
        body.create(opcode, operands, &types, props, self.loc)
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
    let list = body.ops_mut(block);
    let terminator = list.pop();
    list.extend(ops);
    list.extend(terminator);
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
