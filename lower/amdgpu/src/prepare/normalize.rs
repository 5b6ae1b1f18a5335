//! Gives the control flow the shape that selection and the masks rely on, and puts the blocks in a nested order.
//!
//! Afterwards the graph is reducible and has one exit, which is the last block. Every loop has a preheader, one latch
//! and a way out. Each successor of a conditional branch has no other predecessor, and no arguments.

use stepwell_dialects::{Emit, cf, func, ub};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Build, Builder, Cfg, Edge, Result, Type, Value, bail, limits};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use super::{entry_constant, irreducible, merge_edges, split_edge};

/// A side of a branch with more blocks than this goes after a shorter one.
const LONG_SIDE: usize = 32;

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    for &block in body.blocks(Body::ROOT) {
        let terminator = body.terminator(block);
        if !matches!(body.opcode(terminator), cf::Br | cf::CondBr | func::Return | ub::Unreachable) {
            bail!(body.loc(terminator), "`{}` must be lowered to branches first", body.info(terminator).name);
        }
    }
    if body.blocks(Body::ROOT).len() == 1 {
        return Ok(());
    }
    // Mostly this leaves nothing to add afterwards, so that the blocks are arranged only once.
    let results = func::types(function.cx, function.symbol).1;
    split_branches(body);
    let (mut nesting, is_split) = arrange(body);
    let count = nesting.order().len();
    if let Some(deep) = (limits::LOOP_DEPTH..count).find(|&at| nesting.loops_around(at).count() > limits::LOOP_DEPTH) {
        bail!(
            body.loc(body.terminator(nesting.order()[deep])),
            "loops are nested more than {} deep",
            limits::LOOP_DEPTH
        );
    }
    let endless = endless_loops(&nesting);
    let latches = simplify_loops(body, &nesting);
    let endless: Vec<Block> = latches.into_iter().filter(|latch| endless[latch.0]).map(|latch| latch.1).collect();
    unify_exits(body, results, &endless);
    if body.blocks(Body::ROOT).len() != count || !is_split {
        split_branches(body);
        nesting = arrange(body).0;
    }
    if nesting.order().len() > LONG_SIDE {
        put_long_sides_last(body, &nesting);
    }
    Ok(())
}

/// The lanes for one side of a branch hold a mask while the other side runs. With the short side first, a chain of
/// early exits needs one mask at a time.
fn put_long_sides_last(body: &mut Body, nesting: &Nesting) {
    let (count, order) = (nesting.order().len(), body.blocks_mut(Body::ROOT));
    order.clear();
    // Runs of whole subtrees that are still to be placed.
    let mut runs = Vec::from_iter(Some(0..count));
    while let Some(run) = runs.pop() {
        if run.is_empty() {
            continue;
        }
        let (position, end) = (run.start, nesting.subtree(run.start).end);
        order.push(nesting.order()[position]);
        runs.push(end..run.end);
        let sides = || nesting.targets(position).map(|target| nesting.subtree(target));
        // A loop's latch and the function's exit stay last.
        let limit = nesting.loops_around(position).next().map_or(count, |range| range.end);
        match (sides().min_by_key(|side| side.start), sides().max_by_key(|side| side.start)) {
            (Some(first), Some(second))
                if (first.start, first.end) == (position + 1, second.start)
                    && first.len() > LONG_SIDE.max(second.len())
                    && second.end < limit =>
            {
                runs.extend([second.end..end, first, second])
            }
            _ => runs.push(position + 1..end),
        }
    }
}

/// Also says whether that added no branch.
fn arrange(body: &mut Body) -> (Nesting, bool) {
    let count = body.block_count();
    loop {
        if let Some(nesting) = Nesting::new(body) {
            Cfg::drop_blocks_outside(body, Body::ROOT, nesting.order());
            body.blocks_mut(Body::ROOT).copy_from_slice(nesting.order());
            return (nesting, body.block_count() == count);
        }
        irreducible::add_dispatch_headers(body);
    }
}

/// By position, whether a loop that nothing leaves starts there.
fn endless_loops(nesting: &Nesting) -> Vec<bool> {
    let mut endless: Vec<bool> =
        (0..nesting.order().len()).map(|position| !nesting.loop_at(position).is_empty()).collect();
    for position in 0..endless.len() {
        for target in nesting.targets(position) {
            let left = nesting.loops_around(position).take_while(|range| !range.contains(&target));
            left.for_each(|range| endless[range.start] = false);
        }
    }
    endless
}

/// Gives each loop one edge in and one edge back, both from blocks that only jump there. Returns each header's
/// position with its latch.
fn simplify_loops(body: &mut Body, nesting: &Nesting) -> Vec<(usize, Block)> {
    let mut headers = (0..nesting.order().len()).filter(|&position| !nesting.loop_at(position).is_empty()).peekable();
    if headers.peek().is_none() {
        return Vec::new();
    }
    let cfg = body.graph();
    let simplify = |position: usize| {
        let header = nesting.order()[position];
        let (back, forward): (Vec<Edge>, Vec<Edge>) =
            cfg.predecessors(header).iter().partition(|edge| nesting.position(edge.from) >= position);
        let [_, latch] = [forward, back].map(|edges| match edges[..] {
            [edge] if body.block_successors(edge.from).len() == 1 => edge.from,
            [edge] => split_edge(body, edge),
            _ => merge_edges(body, &edges, header),
        });
        (position, latch)
    };
    headers.map(simplify).collect()
}

/// Sends all that leaves the function, and a never-taken branch from each of `endless_latches`, to one block.
fn unify_exits(body: &mut Body, results: &[Type], endless_latches: &[Block]) {
    let is_exit = |block: &Block| body.block_successors(*block).is_empty();
    let exits: Vec<Block> = body.blocks(Body::ROOT).iter().copied().filter(is_exit).collect();
    if exits.len() == 1 && endless_latches.is_empty() {
        return;
    }
    let unspecified: Vec<Value> =
        results.iter().map(|&ty| entry_constant(body, |builder| builder.poison(ty))).collect();
    let exit = body.add_block(Body::ROOT, results);
    let returned = body.block_args(exit).to_vec();
    Builder::new(body, exit).op(func::Return, &returned, &[], 0);
    for block in exits {
        let old = body.terminator(block);
        let values = if body.opcode(old) == func::Return { body.operands(old).to_vec() } else { unspecified.clone() };
        body.ops_mut(block).pop();
        Builder { loc: body.loc(old), body, block }.jump(exit, &values);
    }
    for &latch in endless_latches {
        let always = entry_constant(body, |builder| builder.int(Type::I1, 1));
        let back = split_edge(body, Edge { from: latch, index: 0 });
        body.ops_mut(latch).pop();
        Builder::new(body, latch).branch_if(always, (back, &[]), (exit, &unspecified));
    }
}

fn split_branches(body: &mut Body) {
    let blocks = body.blocks(Body::ROOT).to_vec();
    let mut edges_to = vec![0u32; body.block_count()];
    blocks
        .iter()
        .flat_map(|&block| body.block_successors(block))
        .for_each(|successor| edges_to[successor.block.index()] += 1);
    for from in blocks {
        for index in 0..2 {
            let [first, second] = body.block_successors(from) else { break };
            let target = [first, second][index].block;
            if edges_to[target.index()] > 1 || !body.block_args(target).is_empty() {
                split_edge(body, Edge { from, index: index as u32 });
            }
        }
    }
}
