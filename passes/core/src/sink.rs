//! Moves an op into the side of a branch that alone uses it, so that the other side does not pay for it.

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Cfg, Dominators, Op, Result, Traits};

use crate::{Function, Pass};

/// Sinks ops.
pub static SINK: Pass = Pass::function("sink", "Move ops into the side of a branch that alone uses them", run);

fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    if body.blocks(Body::ROOT).len() < 2 || body.has_nested_regions() {
        return Ok(());
    }
    let cfg = Cfg::new(body, Body::ROOT);
    let dominators = Dominators::new(&cfg);
    // By value: the first and the last block that uses it, in the order in which a subtree of dominators is one range.
    let (order, mut spans) = (dominators.preorder(&cfg), vec![(u32::MAX, 0); body.value_count()]);
    let mut ranks = vec![0; order.len()];
    (0..).zip(&order).for_each(|(rank, &block)| ranks[cfg.number(block)] = rank);
    let mut sunk: Vec<Vec<Op>> = vec![Vec::new(); order.len()];
    for &block in cfg.order().iter().rev() {
        let sides: smallvec::SmallVec<[Block; 2]> = match body.block_successors(block) {
            both @ [_, _] => {
                both.iter().map(|side| side.block).filter(|&side| cfg.predecessors(side).len() == 1).collect()
            }
            _ => Default::default(),
        };
        let mut ops = std::mem::take(body.ops_mut(block));
        ops.reverse();
        ops.retain(|&op| {
            let is_movable = !sides.is_empty()
                && body.results(op).len() == 1
                && body.traits(op) & (Traits::PURE | Traits::CONVERGENT | Traits::CONSTANT) == Traits::PURE;
            let holds_all_uses = |side: &&Block| {
                let (first, last) = spans[body.result(op).index()];
                first <= last
                    && [first, last].iter().all(|&rank| dominators.dominates(&cfg, **side, order[rank as usize]))
            };
            let side = sides.iter().find(|side| is_movable && holds_all_uses(side));
            let rank = ranks[cfg.number(*side.unwrap_or(&block))];
            body.operands(op).iter().for_each(|value| {
                spans[value.index()] = (spans[value.index()].0.min(rank), spans[value.index()].1.max(rank))
            });
            side.inspect(|&&side| sunk[cfg.number(side)].push(op)).is_none()
        });
        ops.reverse();
        *body.ops_mut(block) = ops;
    }
    for (&block, ops) in cfg.order().iter().zip(sunk) {
        body.ops_mut(block).splice(..0, ops.into_iter().rev());
    }
    Ok(())
}
