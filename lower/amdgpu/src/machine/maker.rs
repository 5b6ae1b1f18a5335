//! Building machine ops, and putting them into blocks.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{self as dialect, Reg, isa};
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Block, Body, Loc, Op, Opcode, Value};

use super::{Words, row_after};
use crate::function::SPARE_PAIR;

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
                Some(_) => self.op(body, isa::s_add_i32, SPARE_PAIR.plus(1), &[base, far], 0),
                None => self.op(body, isa::s_mov_b32, SPARE_PAIR.plus(1), &[far], 0),
            });
            base = self.reg(body, SPARE_PAIR.plus(1));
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
