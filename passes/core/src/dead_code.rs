//! Removes the ops and block arguments that nothing with an effect depends on, cycles of them too.

use smallvec::SmallVec;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Region, Traits, Value, ValueDef};

use crate::Pass;

/// Removes dead code.
pub static DCE: Pass = Pass::function("dce", "Remove unused ops and block arguments", |function| {
    remove(function.body);
    Ok(())
});

struct Marker<'a> {
    body: &'a Body,
    is_live: Vec<bool>,
    /// By value: whether the walk has passed its definition.
    is_passed: Vec<bool>,
    is_op_live: Vec<bool>,
    /// Live values whose definitions the walk backwards had passed before they became live.
    late: Vec<Value>,
    /// By block: the edges to it.
    edges: Vec<SmallVec<[(Op, u32); 2]>>,
    /// By value: the index of a block's argument.
    arg_index: Vec<u32>,
    blocks: Vec<Block>,
}

/// Removes dead code from a function.
pub fn remove(body: &mut Body) {
    let mut marker = Marker {
        body,
        is_live: vec![false; body.value_count()],
        is_passed: vec![false; body.value_count()],
        is_op_live: vec![false; body.op_count()],
        late: Vec::new(),
        edges: vec![SmallVec::new(); body.block_count()],
        arg_index: Vec::new(),
        blocks: Vec::new(),
    };
    marker.region(Body::ROOT);
    marker.finish();
    let Marker { is_live, is_op_live, edges, blocks, .. } = marker;

    let has_dead_args = |body: &Body, block: Block| body.block_args(block).iter().any(|arg| !is_live[arg.index()]);
    let trimmed: Vec<Block> = blocks
        .iter()
        .copied()
        .filter(|&block| !edges[block.index()].is_empty() && has_dead_args(body, block))
        .collect();
    let mut terminators: Vec<Op> =
        trimmed.iter().flat_map(|block| edges[block.index()].iter().map(|edge| edge.0)).collect();
    terminators.sort_unstable_by_key(|op| op.index());
    terminators.dedup();
    for op in terminators {
        body.edit_successors(op, |body, _, block, args| {
            let mut params = body.block_args(*block).iter();
            args.retain(|_| params.next().is_some_and(|param| is_live[param.index()]));
        });
    }
    trimmed.into_iter().for_each(|block| body.block_args_mut(block).retain(|arg| is_live[arg.index()]));
    blocks.into_iter().for_each(|block| body.ops_mut(block).retain(|op| is_op_live[op.index()]));
}

/// Whether an op can go if its results are unused.
pub fn is_removable(body: &Body, op: Op) -> bool {
    let traits = body.traits(op);
    if !traits.contains(Traits::RECURSIVE_EFFECTS) {
        return traits.is_removable();
    }
    let mut nested = body.regions(op).flat_map(|region| body.blocks(region)).flat_map(|&block| body.ops(block));
    nested.all(|&op| {
        body.traits(op) & (Traits::TERMINATOR | Traits::RETURN) == Traits::TERMINATOR || is_removable(body, op)
    })
}

impl Marker<'_> {
    /// Most values are defined before they are used, so one walk backwards finds nearly all that is live.
    fn region(&mut self, region: Region) {
        let body = self.body;
        for &block in body.blocks(region).iter().rev() {
            self.blocks.push(block);
            for &op in body.ops(block).iter().rev() {
                if body.results(op).any(|result| self.is_live[result.index()]) || !is_removable(body, op) {
                    self.keep(op);
                } else {
                    body.results(op).for_each(|result| self.is_passed[result.index()] = true);
                }
            }
            for &arg in body.block_args(block) {
                self.is_passed[arg.index()] = true;
                self.late.extend(self.is_live[arg.index()].then_some(arg));
            }
        }
    }

    #[inline(always)]
    fn keep(&mut self, op: Op) {
        self.is_op_live[op.index()] = true;
        if self.body.is_plain(op) {
            self.body.operands(op).iter().for_each(|&value| self.mark(value))
        } else {
            self.keep_linked(op)
        }
    }

    fn keep_linked(&mut self, op: Op) {
        let body = self.body;
        body.own_operands(op).iter().for_each(|&value| self.mark(value));
        for (index, successor) in body.successors(op).iter().enumerate() {
            self.edges[successor.block.index()].push((op, index as u32));
            // An op that no dialect defines passes its successors' arguments in a way that we cannot see.
            let (params, args) = (body.block_args(successor.block), body.successor_args(op, index));
            let is_opaque = params.len() != args.len();
            params.iter().filter(|_| is_opaque).for_each(|&param| self.is_live[param.index()] = true);
            for (param, &arg) in params.iter().zip(args) {
                if self.is_live[param.index()] {
                    self.mark(arg);
                }
            }
        }
        body.regions(op).for_each(|region| self.region(region));
    }

    #[inline]
    fn mark(&mut self, value: Value) {
        if !std::mem::replace(&mut self.is_live[value.index()], true) && self.is_passed[value.index()] {
            self.late.push(value);
        }
    }

    fn finish(&mut self) {
        let body = self.body;
        while let Some(value) = self.late.pop() {
            match body.def(value) {
                ValueDef::Result(op) if !self.is_op_live[op.index()] => self.keep(op),
                ValueDef::Argument(block) if !self.edges[block.index()].is_empty() => {
                    let position = self.position_of(value, block);
                    for edge in 0..self.edges[block.index()].len() {
                        let (op, index) = self.edges[block.index()][edge];
                        body.successor_args(op, index as usize).get(position).inspect(|&&arg| self.mark(arg));
                    }
                }
                _ => {}
            }
        }
    }

    fn position_of(&mut self, arg: Value, block: Block) -> usize {
        self.arg_index.resize(self.is_live.len(), 0);
        let args = self.body.block_args(block);
        if args[self.arg_index[arg.index()] as usize] != arg {
            (0..).zip(args).for_each(|(index, arg)| self.arg_index[arg.index()] = index);
        }
        self.arg_index[arg.index()] as usize
    }
}
