//! Makes one loop of two, where the outer one's header only passes its values on to the inner one's.
//!
//! Optimisers split a loop with two latches so. Lanes that took the outer latch would then wait for the inner loop to end.

use stepwell_dialects::cf;
use stepwell_ir::{Block, Body, Graph, Value};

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
    let pairs: Vec<(Block, Block)> = super::innermost(loops).filter_map(outer_header).collect();
    for &(outer, header) in &pairs {
        // The outer arguments become the inner header's, which its own latches pass on unchanged.
        let kept = std::mem::take(body.block_args_mut(outer));
        let fresh: Vec<Value> = kept.iter().map(|&arg| body.add_block_arg(outer, body.ty(arg))).collect();
        let moved: Vec<Value> = kept.iter().map(|&arg| body.add_block_arg(header, body.ty(arg))).collect();
        for edge in cfg.predecessors(header) {
            body.edit_successors(body.terminator(edge.from), |_, index, _, args| match edge.from == outer {
                true => {
                    let renamed = |arg: &Value| kept.iter().position(|old| old == arg).map_or(*arg, |at| fresh[at]);
                    *args = args.iter().map(renamed).chain(fresh.iter().copied()).collect();
                }
                false if index == edge.index as usize => args.extend_from_slice(&moved),
                false => {}
            });
        }
        kept.into_iter().zip(moved).for_each(|(old, new)| body.replace_value(old, new));
    }
    if !pairs.is_empty() {
        body.resolve_all();
        control_flow::simplify(body);
    }
    !pairs.is_empty()
}
