//! Branches.

use smallvec::SmallVec;
use stepwell_dialect_nvptx::{self as ptx, Jump};
use stepwell_dialects::cf::LoopHints;
use stepwell_ir::{Block, Build, Op, Props, Value};

use super::{Selector, Values};

impl Selector<'_> {
    pub(super) fn branch_op(&mut self, op: Op) {
        let jump = Jump { no_unroll: self.body.props::<LoopHints>(op).no_unroll };
        let edges: SmallVec<[(Block, Values); 2]> =
            (0..self.body.successors(op).len()).map(|index| self.edge(op, index)).collect();
        let edges: SmallVec<[(Block, &[Value]); 2]> = edges.iter().map(|(block, args)| (*block, &args[..])).collect();
        let predicate = (edges.len() == 2).then(|| self.register(self.body.operand(op, 0)));
        self.branch(if predicate.is_some() { ptx::BraIf } else { ptx::Bra }, predicate.as_slice(), &edges, jump.pack());
    }

    /// An immediate goes as plain bits, since its type must be the argument's.
    fn edge(&mut self, op: Op, index: usize) -> (Block, Values) {
        let (block, count) = (self.body.successors(op)[index].block, self.body.successor_args(op, index).len());
        let arg = |position| {
            let value = self.body.successor_args(op, index)[position];
            let (raw, class) = (self.raw(value), self.class(self.ty(value)));
            self.def_as(raw, ptx::Immediate)
                .map_or(raw, |immediate| self.immediate(class, self.body.raw_props(immediate) as i64))
        };
        (block, (0..count).map(arg).collect())
    }
}
