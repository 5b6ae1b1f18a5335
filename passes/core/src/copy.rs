//! Copying ops, within a function or from another.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_ir::{Attr, Block, Body, Loc, Op, Opcode, Type, Value};

/// All of an op without regions, apart from the body that it was in.
pub struct OpCopy {
    opcode: Opcode,
    props: u64,
    loc: Loc,
    attrs: Option<Attr>,
    results: SmallVec<[Type; 2]>,
    /// The values that it uses.
    pub operands: SmallVec<[Value; 4]>,
    /// The blocks that it branches to, with the number of arguments for each.
    pub successors: SmallVec<[(Block, usize); 2]>,
}

impl OpCopy {
    /// Reads an op, with each operand put through `map`.
    pub fn of(body: &Body, op: Op, map: impl FnMut(&Value) -> Value) -> Self {
        let successor = |(index, successor): (usize, &stepwell_ir::Successor)| {
            (successor.block, body.successor_range(op, index).len())
        };
        Self {
            opcode: body.opcode(op),
            props: body.raw_props(op),
            loc: body.loc(op),
            attrs: body.attrs(op),
            results: body.results(op).map(|result| body.ty(result)).collect(),
            operands: body.operands(op).iter().map(map).collect(),
            successors: body.successors(op).iter().enumerate().map(successor).collect(),
        }
    }

    /// Creates the op at the end of a block.
    pub fn append_to(&self, body: &mut Body, block: Block) -> Op {
        let op = body.create(self.opcode, &self.operands, &self.results, self.props, self.loc);
        body.set_attrs(op, self.attrs);
        if !self.successors.is_empty() {
            body.set_successors(op, &self.successors);
        }
        body.ops_mut(block).push(op);
        op
    }
}

/// Copies blocks, each of which comes after those of them that dominate it. Their branches to one another are copied too.
pub fn copy_blocks(body: &mut Body, blocks: &[Block]) -> Vec<Block> {
    let copies: Vec<Block> = blocks.iter().map(|_| body.add_block(Body::ROOT, &[])).collect();
    let targets: FxHashMap<Block, Block> = blocks.iter().copied().zip(copies.iter().copied()).collect();
    let mut values = FxHashMap::default();
    for (&block, &copy) in blocks.iter().zip(&copies) {
        for arg in body.block_args(block).to_vec() {
            values.insert(arg, body.add_block_arg(copy, body.ty(arg)));
        }
        for op in body.ops(block).to_vec() {
            let mut new = OpCopy::of(body, op, |value| *values.get(value).unwrap_or(value));
            new.successors.iter_mut().for_each(|(target, _)| *target = *targets.get(target).unwrap_or(target));
            let new = new.append_to(body, copy);
            values.extend(body.results(op).zip(body.results(new)));
        }
    }
    copies
}
