//! Branches, and the copies into block arguments.
//!
//! A loop ends in a conditional jump out and a plain jump back: ptxas unrolls less when the jump back is conditional.

use smallvec::SmallVec;
use stepwell_dialect_nvptx::{self as ptx, Jump};
use stepwell_dialects::cf::LoopHints;
use stepwell_ir::{Block, Build, Cfg, Op, Props, Value, ValueDef};

use super::{Selector, Values};

impl Selector<'_> {
    /// Returns the block that had to be put on an edge, if any. `next` follows in the text.
    pub(super) fn branch_op(&mut self, op: Op, cfg: &Cfg, next: Option<Block>) -> Option<Block> {
        let mut jump = Jump { negated: false, no_unroll: self.body.props::<LoopHints>(op).no_unroll };
        let mut edges: SmallVec<[(Block, Values); 2]> =
            (0..self.body.successors(op).len()).map(|index| self.edge(op, index)).collect();
        let [(first, _), (second, _)] = edges[..] else {
            self.jump_to(edges[0].0, &edges[0].1, jump);
            return None;
        };
        let here = self.block;
        let goes_back = |block| cfg.number(block) <= cfg.number(here);
        if goes_back(first) && !goes_back(second) || Some(first) == next && !goes_back(second) {
            edges.swap(0, 1);
            jump.negated = true;
        }
        // The first edge's copies are made before the branch. Forwards that is harmless, as its arguments are not live.
        let needs_block = !edges[0].1.is_empty() && (goes_back(edges[0].0) || first == second);
        let between = needs_block.then(|| self.body.create_block());
        if let Some(between) = between {
            let (target, args) = std::mem::replace(&mut edges[0], (between, Values::new()));
            self.block = between;
            self.jump_to(target, &args, Jump { negated: false, ..jump });
            self.block = here;
        }
        let (predicate, last_args) = (self.register(self.body.operand(op, 0)), self.untangled(edges[1].0, &edges[1].1));
        self.branch(ptx::BraIf, &[predicate], &[(edges[0].0, &edges[0].1), (edges[1].0, &last_args)], jump.pack());
        between
    }

    fn edge(&mut self, op: Op, index: usize) -> (Block, Values) {
        let (block, count) = (self.body.successors(op)[index].block, self.body.successor_args(op, index).len());
        let arg = |position| {
            let value = self.body.successor_args(op, index)[position];
            let (raw, class) = (self.raw(value), self.class(self.ty(value)));
            match self.def_as(raw, ptx::Immediate) {
                Some(immediate) => self.immediate(class, self.body.raw_props(immediate) as i64),
                None => raw,
            }
        };
        (block, (0..count).map(arg).collect())
    }

    fn jump_to(&mut self, target: Block, args: &[Value], jump: Jump) {
        let args = self.untangled(target, args);
        self.branch(ptx::Bra, &[], &[(target, &args)], jump.pack());
    }

    /// Copies aside the arguments of `target` that go to one of its others, so that the order of copies does not matter.
    fn untangled(&mut self, target: Block, args: &[Value]) -> Values {
        let safe = |(position, &value): (usize, &Value)| {
            let is_tangled =
                self.body.def(value) == ValueDef::Argument(target) && self.body.block_args(target)[position] != value;
            if is_tangled { self.copy(value) } else { value }
        };
        args.iter().enumerate().map(safe).collect()
    }
}
