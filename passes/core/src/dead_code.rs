//! Removes the ops and block arguments that nothing with an effect depends on, cycles of them too.

use std::hint::cold_path;

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Region, Traits, Value, ValueDef};

use crate::Pass;

/// Removes dead code.
pub static DCE: Pass = Pass::function("dce", "Remove unused ops and block arguments", |function| {
    remove(function.body);
    Ok(())
});

/// What the walk backwards knows of a value.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Unused,
    /// It was unused when the walk passed its definition.
    Passed,
    Live,
}

/// A successor of a terminator, in a list of those that go to one block.
#[derive(Clone, Copy)]
struct Incoming {
    op: Op,
    index: u32,
    earlier: Option<u32>,
}

struct Marker {
    states: Vec<State>,
    is_dead: Vec<bool>,
    /// Values that became live after the walk had passed them.
    late: Vec<Value>,
    edges: Vec<Incoming>,
    /// By block: the last of its `edges`.
    last_edges: Vec<Option<u32>>,
    /// By value: the index of a block's argument.
    arg_index: Vec<u32>,
    /// The blocks with an op that was unused when the walk passed it, and those with such an argument.
    with_unused_ops: Vec<Block>,
    with_unused_args: Vec<Block>,
}

/// Removes dead code from a function.
pub fn remove(body: &mut Body) {
    let mut marker = Marker {
        states: vec![State::Unused; body.value_count()],
        is_dead: vec![false; body.op_count()],
        late: Vec::new(),
        edges: Vec::with_capacity(2 * body.blocks(Body::ROOT).len()),
        last_edges: vec![None; body.block_count()],
        arg_index: Vec::new(),
        with_unused_ops: Vec::with_capacity(body.blocks(Body::ROOT).len()),
        with_unused_args: Vec::new(),
    };
    marker.region(body, Body::ROOT);
    marker.finish(body);
    let mut trimmed = std::mem::take(&mut marker.with_unused_args);
    trimmed.retain(|&block| {
        marker.last_edges[block.index()].is_some() && !body.block_args(block).iter().all(|&arg| marker.is_live(arg))
    });
    let mut terminators: Vec<Op> =
        trimmed.iter().flat_map(|&block| marker.edges_to(block)).map(|edge| edge.op).collect();
    terminators.sort_unstable_by_key(|op| op.index());
    terminators.dedup();

    let Marker { states, is_dead, with_unused_ops, .. } = marker;
    let is_live = |value: &Value| states[value.index()] == State::Live;
    for op in terminators {
        body.edit_successors(op, |body, _, block, args| {
            let mut params = body.block_args(*block).iter();
            args.retain(|_| params.next().is_some_and(is_live));
        });
    }
    trimmed.into_iter().for_each(|block| body.block_args_mut(block).retain(is_live));
    for block in with_unused_ops {
        let (ops, mut kept) = (&mut body.ops_mut(block)[..], 0);
        // Which ops are dead is hard to predict, so this has no branch on it.
        for index in 0..ops.len() {
            ops[kept] = ops[index];
            kept += usize::from(!is_dead[ops[index].index()]);
        }
        body.ops_mut(block).truncate(kept);
    }
}

/// Whether an op can go if its results are unused.
#[inline(always)]
pub fn is_removable(body: &Body, op: Op) -> bool {
    let traits = body.traits(op);
    if traits.contains(Traits::RECURSIVE_EFFECTS) { holds_only_removable(body, op) } else { traits.is_removable() }
}

#[inline(never)]
fn holds_only_removable(body: &Body, op: Op) -> bool {
    let mut nested = body.regions(op).flat_map(|region| body.blocks(region)).flat_map(|&block| body.ops(block));
    nested.all(|&op| {
        body.traits(op) & (Traits::TERMINATOR | Traits::RETURN) == Traits::TERMINATOR || is_removable(body, op)
    })
}

impl Marker {
    #[inline]
    fn is_live(&self, value: Value) -> bool {
        self.states[value.index()] == State::Live
    }

    fn edges_to(&self, block: Block) -> impl Iterator<Item = Incoming> {
        let edge = |index: Option<u32>| Some(self.edges[index? as usize]);
        std::iter::successors(edge(self.last_edges[block.index()]), move |later| edge(later.earlier))
    }

    /// Most values are defined before they are used, so one walk backwards finds nearly all that is live.
    fn region(&mut self, body: &Body, region: Region) {
        for &block in body.blocks(region).iter().rev() {
            let mut has_unused = false;
            for &op in body.ops(block).iter().rev() {
                if body.results(op).any(|result| self.is_live(result)) || !is_removable(body, op) {
                    self.keep(body, op);
                } else {
                    cold_path();
                    body.results(op).for_each(|result| self.states[result.index()] = State::Passed);
                    (self.is_dead[op.index()], has_unused) = (true, true);
                }
            }
            self.with_unused_ops.extend(has_unused.then_some(block));
            if !body.block_args(block).is_empty() {
                self.arguments(body, block);
            }
        }
    }

    fn arguments(&mut self, body: &Body, block: Block) {
        let mut has_unused = false;
        for (position, &arg) in body.block_args(block).iter().enumerate() {
            if self.is_live(arg) {
                self.mark_incoming(body, block, position);
            } else {
                (self.states[arg.index()], has_unused) = (State::Passed, true);
            }
        }
        self.with_unused_args.extend(has_unused.then_some(block));
    }

    /// Marks what the edges that the walk has met pass to one argument.
    fn mark_incoming(&mut self, body: &Body, block: Block, position: usize) {
        let mut next = self.last_edges[block.index()];
        while let Some(edge) = next.map(|index| self.edges[index as usize]) {
            body.successor_args(edge.op, edge.index as usize).get(position).inspect(|&&arg| self.mark(arg));
            next = edge.earlier;
        }
    }

    #[inline(always)]
    fn keep(&mut self, body: &Body, op: Op) {
        if body.is_plain(op) {
            body.operands(op).iter().for_each(|&value| self.mark(value))
        } else {
            cold_path();
            self.keep_linked(body, op)
        }
    }

    fn keep_linked(&mut self, body: &Body, op: Op) {
        body.own_operands(op).iter().for_each(|&value| self.mark(value));
        for (index, successor) in (0..).zip(body.successors(op)) {
            let params = body.block_args(successor.block);
            if params.is_empty() {
                continue;
            }
            let earlier = self.last_edges[successor.block.index()].replace(self.edges.len() as u32);
            self.edges.push(Incoming { op, index, earlier });
            let args = body.successor_args(op, index as usize);
            // An op that no dialect defines passes its successors' arguments in a way that we cannot see.
            if params.len() != args.len() {
                params.iter().for_each(|&param| self.mark(param));
            }
            for (&param, &arg) in params.iter().zip(args) {
                if self.is_live(param) {
                    self.mark(arg);
                }
            }
        }
        body.regions(op).for_each(|region| self.region(body, region));
    }

    #[inline(always)]
    fn mark(&mut self, value: Value) {
        if std::mem::replace(&mut self.states[value.index()], State::Live) == State::Passed {
            cold_path();
            self.late.push(value);
        }
    }

    fn finish(&mut self, body: &Body) {
        while let Some(value) = self.late.pop() {
            match body.def(value) {
                ValueDef::Result(op) if std::mem::take(&mut self.is_dead[op.index()]) => self.keep(body, op),
                ValueDef::Argument(block) => {
                    let position = self.position_of(body, value, block);
                    self.mark_incoming(body, block, position);
                }
                _ => {}
            }
        }
    }

    fn position_of(&mut self, body: &Body, arg: Value, block: Block) -> usize {
        self.arg_index.resize(self.states.len(), 0);
        let args = body.block_args(block);
        if args[self.arg_index[arg.index()] as usize] != arg {
            (0..).zip(args).for_each(|(index, arg)| self.arg_index[arg.index()] = index);
        }
        self.arg_index[arg.index()] as usize
    }
}
