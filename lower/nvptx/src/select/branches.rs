//! Branches.

use stepwell_dialect_nvptx::{self as ptx, Jump, Kind, Mode};
use stepwell_dialects::cf::{self, LoopHints};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Build, Cfg, Op, Props, Result, Type, Value};
use stepwell_passes::analysis::{Loop, Loops};

use super::{Selector, Values, bits_kind, suffixes};

/// How many of the values that leave a loop are searched for its arguments.
const MAX_SEARCHED: usize = 32;

impl Selector<'_> {
    #[inline(never)]
    pub(super) fn branch_op(&mut self, op: Op) {
        let jump = Jump { no_unroll: self.body.props::<LoopHints>(op).no_unroll };
        let (first, args) = self.edge(op, 0);
        if self.body.opcode(op) == cf::Br {
            self.branch(ptx::Bra, &[], &[(first, &args)], jump.pack());
            return;
        }
        let ((second, other_args), predicate) = (self.edge(op, 1), self.register(self.body.operand(op, 0)));
        self.branch(ptx::BraIf, &[predicate], &[(first, &args), (second, &other_args)], jump.pack());
    }

    /// The arguments of a loop's header that are still needed when its last block leaves it.
    pub(super) fn outliving(&self, cfg: &Cfg, loops: &Loops, this: Loop) -> Values {
        let (header, last) = (loops.header(this), loops.blocks(this)[loops.blocks(this).len() - 1]);
        let [first, second] = self.body.block_successors(last) else { return Values::new() };
        let passed = self.body.successor_args(self.body.terminator(last), usize::from(first.block == header));
        let outlives = |arg: &Value| {
            self.usage[arg.index()].last_block as usize > loops.position(cfg, last)
                || passed.iter().take(MAX_SEARCHED).any(|value| value == arg)
        };
        let is_latch = first.block == header || second.block == header;
        self.body.block_args(header).iter().copied().filter(|arg| is_latch && outlives(arg)).collect()
    }

    /// Frees their registers for the next round's values. Else those would be copied in a block of their own after the
    /// loop's test, and ptxas peels a round off such a loop.
    pub(super) fn copy_outliving(&mut self, args: &[Value]) {
        for &arg in args {
            let (register, class) = (self.raw(arg), self.class(self.ty(arg)));
            let copy = self.instruction(ptx::Mov, suffixes(Mode::None, bits_kind(class)), class, &[register]);
            self.define(arg, copy);
        }
    }

    /// The default comes after the last case, and fills the gaps.
    #[inline(never)]
    pub(super) fn switch_op(&mut self, op: Op) -> Result<()> {
        const MAX_CASE: u64 = 4096;
        let (flag, cases) = (self.body.operand(op, 0), cf::case_values(&self.body, op).to_vec());
        let last = cases.iter().copied().max().filter(|&last| last < MAX_CASE && self.ty(flag) == Type::I32);
        let beyond = last.ok_or_else(|| self.unsupported(op))? + 1;
        let edges: Vec<(Block, Values)> = (0..=cases.len()).map(|index| self.edge(op, index)).collect();
        let mut table = vec![(edges[0].0, &edges[0].1[..]); beyond as usize + 1];
        cases.iter().zip(&edges[1..]).for_each(|(&case, (block, args))| table[case as usize] = (*block, args));
        let operands = [self.register(flag), self.immediate(Type::I32, beyond as i64)];
        let index = self.instruction(ptx::Min, suffixes(Mode::None, Kind::U32), Type::I32, &operands);
        self.branch(ptx::BraTable, &[index], &table, 0);
        Ok(())
    }

    /// An immediate goes as plain bits, since its type must be the argument's.
    fn edge(&mut self, op: Op, index: usize) -> (Block, Values) {
        let mut args = Values::new();
        for position in self.body.successor_range(op, index) {
            let value = self.body.operand(op, position);
            let (raw, class) = (self.raw(value), self.class(self.ty(value)));
            let bits = self.def_as(raw, ptx::Immediate).map(|immediate| self.body.raw_props(immediate));
            args.push(bits.map_or(raw, |bits| self.immediate(class, bits as i64)));
        }
        (self.body.successors(op)[index].block, args)
    }
}
