//! The passes that work on loops.

mod carry;
mod estimate;
mod hoist;
mod nests;
mod rotate;
mod rounds;
mod runtime;
mod shorten;
mod strength;
mod unroll;

use std::sync::Arc;

use stepwell_dialects::Emit;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Builder, Cfg, Graph, Result, Value};

use crate::analysis::{Loop, Loops};
use crate::{Function, Pass};

/// Moves invariant code out of loops.
pub static HOIST: Pass =
    Pass::function("loop-invariant-code-motion", "Move what is the same in every round out of loops", |function| {
        hoist_then(function, |_, _, _| {})
    });

/// Moves invariant code out of loops, and makes innermost ones cheaper by what goes from round to round.
pub static OPTIMIZE_LOOPS: Pass = Pass::function(
    "optimize-loops",
    "Move invariant code out of loops, step addresses in place of computing them, and carry values in place of loading them again",
    |function| {
        function.env.require_target()?;
        hoist_then(function, shorten::shorten)
    },
);

/// Moves the test of a loop to its end.
pub static ROTATE: Pass = Pass::function(
    "rotate-loops",
    "Move the test of a loop from its top to its bottom, and join a loop with an empty one around it",
    rotate::run,
);

/// Unrolls loops.
pub static UNROLL: Pass =
    Pass::function("unroll-loops", "Unroll small loops whose rounds a counter decides", unroll::run);

fn hoist_then(function: &mut Function<'_>, go_on: fn(&mut Function<'_>, &Graph, hoist::Hoisted)) -> Result<()> {
    let Some(graph) = analyse(function.body) else { return Ok(()) };
    let hoisted = hoist::hoist(function, &graph);
    go_on(function, &graph, hoisted);
    let order = function.body.graph().order().to_vec();
    Cfg::drop_blocks_outside(function.body, Body::ROOT, &order);
    *function.body.blocks_mut(Body::ROOT) = order;
    Ok(())
}

/// The graph of a function, if it has loops and no nested regions.
fn analyse(body: &Body) -> Option<Arc<Graph>> {
    let graph = (body.blocks(Body::ROOT).len() > 1 && !body.has_nested_regions()).then(|| body.graph());
    graph.filter(|graph| !graph.loops().is_empty())
}

/// The loops that hold no other.
fn innermost(loops: &Loops) -> impl Iterator<Item = Loop> + use<> {
    let mut is_innermost = vec![true; loops.iter().len()];
    loops.iter().filter_map(|this| loops.parent(this)).for_each(|parent| is_innermost[parent.index()] = false);
    loops.iter().filter(move |this| is_innermost[this.index()])
}

/// Sends the edges into a loop through a new block, which jumps to its header.
fn new_preheader(body: &mut Body, cfg: &Cfg, loops: &Loops, this: Loop) -> Block {
    let header = loops.header(this);
    let types: Vec<_> = body.block_args(header).iter().map(|&arg| body.ty(arg)).collect();
    let block = body.add_block(Body::ROOT, &types);
    let args = body.block_args(block).to_vec();
    Builder { loc: body.loc(body.terminator(header)), body, block }.jump(header, &args);
    for edge in cfg.predecessors(header).iter().filter(|edge| !loops.contains(cfg, this, edge.from)) {
        body.set_successor_block(body.terminator(edge.from), edge.index as usize, block);
    }
    block
}

/// A block that runs exactly when the loop is entered, and ends in a jump to its header.
fn preheader(body: &mut Body, cfg: &Cfg, loops: &Loops, this: Loop) -> Block {
    let header = loops.header(this);
    let entries: Vec<_> =
        cfg.predecessors(header).iter().filter(|edge| !loops.contains(cfg, this, edge.from)).collect();
    if let [only] = entries[..]
        && body.block_successors(only.from).len() == 1
    {
        return only.from;
    }
    new_preheader(body, cfg, loops, this)
}

fn defined_in(body: &Body, block: Block) -> Vec<Value> {
    body.block_args(block).iter().copied().chain(body.ops(block).iter().flat_map(|&op| body.results(op))).collect()
}
