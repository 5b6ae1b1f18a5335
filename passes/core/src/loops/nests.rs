//! Makes one loop of two, where the outer one's header only passes its values on to the inner one's.
//!
//! Optimisers split a loop with two latches so. Lanes that took the outer latch would then wait for the inner loop to end.
//! A convergent op can tell whether they do, so a nest that may hold one stays as it is.

use rustc_hash::FxHashSet;
use stepwell_dialects::{cf, func, sw};
use stepwell_ir::{Block, Body, Graph, Op, Traits, Value};

use crate::control_flow;

const MAX_ARGUMENTS: usize = 32;

/// Says whether it changed anything.
pub fn merge(body: &mut Body, cfg: &Graph) -> bool {
    let loops = cfg.loops();
    let outer_header = |inner| {
        let (outer, header) = (loops.header(loops.parent(inner)?), loops.header(inner));
        let entries = cfg.predecessors(header).iter().filter(|edge| !loops.contains(cfg, inner, edge.from)).count();
        let only_jumps = matches!(*body.ops(outer), [jump] if body.opcode(jump) == cf::Br && body.successors(jump)[0].block == header);
        (only_jumps && entries == 1 && body.block_args(outer).len() <= MAX_ARGUMENTS).then_some((outer, header))
    };
    let mut pairs: Vec<(Block, Block)> = super::innermost(loops).filter_map(outer_header).collect();
    if pairs.is_empty() {
        return false;
    }
    let is_convergent = |&block: &Block| body.ops(block).iter().any(|&op| may_converge(body, op));
    let convergent: Vec<usize> =
        (0..).zip(loops.order()).filter(|(_, block)| is_convergent(block)).map(|(at, _)| at).collect();
    pairs.retain(|&(outer, _)| {
        let next = convergent.get(convergent.partition_point(|&at| at < loops.position(cfg, outer)));
        next.zip(loops.of(cfg, outer)).is_none_or(|(&at, this)| !loops.contains(cfg, this, loops.order()[at]))
    });
    for &(outer, header) in &pairs {
        // The outer arguments become the inner header's, which its own latches pass on unchanged.
        let kept = std::mem::take(body.block_args_mut(outer));
        let fresh: Vec<Value> = kept.iter().map(|&arg| body.add_block_arg(outer, body.ty(arg))).collect();
        let moved: Vec<Value> = kept.iter().map(|&arg| body.add_block_arg(header, body.ty(arg))).collect();
        for from in cfg.predecessors(header).chunk_by(|a, b| a.from == b.from).map(|edges| edges[0].from) {
            body.edit_successors(body.terminator(from), |_, _, target, args| {
                if from == outer {
                    let renamed = |arg: &Value| kept.iter().position(|old| old == arg).map_or(*arg, |at| fresh[at]);
                    *args = args.iter().map(renamed).chain(fresh.iter().copied()).collect();
                } else if *target == header {
                    args.extend_from_slice(&moved);
                }
            });
        }
        kept.into_iter().zip(moved).for_each(|(old, new)| body.replace_value(old, new));
    }
    if !pairs.is_empty() {
        body.resolve_all();
        let outer: FxHashSet<Block> = pairs.iter().map(|pair| pair.0).collect();
        control_flow::skip_forwarding_blocks(body, cfg.order(), |block| outer.contains(&block));
        control_flow::simplify(body);
    }
    !pairs.is_empty()
}

fn may_converge(body: &Body, op: Op) -> bool {
    body.traits(op).contains(Traits::CONVERGENT) || matches!(body.opcode(op), func::Call | sw::CallIndirect)
}
