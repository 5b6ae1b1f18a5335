//! Moves an op into the side of a branch that alone uses it, so that the other side does not pay for it.
//! Before that, an address that the sides of several nearby branches compute moves up before the first of them.

use rustc_hash::FxHashMap;
use stepwell_dialects::{Constants, arith, ptr};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Cfg, Dominators, Op, Result, Traits, Type};

use crate::{Function, Pass};

/// Sinks ops.
pub static SINK: Pass = Pass::function("sink", "Move ops into the side of a branch that alone uses them", run);

fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    if body.blocks(Body::ROOT).len() < 2 || body.has_nested_regions() {
        return Ok(());
    }
    let cfg = body.graph();
    let dominators = cfg.dominators();
    // Two guards take five blocks, and the two sides of one take four.
    if cfg.order().len() >= 4 {
        share_addresses(body, &cfg, dominators);
    }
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
        let widen = |span: &mut (u32, u32), rank: u32| *span = (span.0.min(rank), span.1.max(rank));
        if sides.is_empty() {
            let (rank, used) = (ranks[cfg.number(block)], body.ops(block).iter().flat_map(|&op| body.operands(op)));
            used.for_each(|value| widen(&mut spans[value.index()], rank));
            continue;
        }
        let mut ops = std::mem::take(body.ops_mut(block));
        ops.reverse();
        ops.retain(|&op| {
            let is_movable = body.results(op).len() == 1
                && body.traits(op) & (Traits::PURE | Traits::CONVERGENT | Traits::CONSTANT) == Traits::PURE;
            let holds_all_uses = |side: &&Block| {
                let (first, last) = spans[body.result(op).index()];
                first <= last
                    && [first, last].iter().all(|&rank| dominators.dominates(&cfg, **side, order[rank as usize]))
            };
            let side = sides.iter().find(|side| is_movable && holds_all_uses(side));
            let rank = ranks[cfg.number(*side.unwrap_or(&block))];
            body.operands(op).iter().for_each(|value| widen(&mut spans[value.index()], rank));
            side.inspect(|&&side| sunk[cfg.number(side)].push(op)).is_none()
        });
        ops.reverse();
        *body.ops_mut(block) = ops;
    }
    for (&block, ops) in cfg.order().iter().zip(sunk).filter(|(_, ops)| !ops.is_empty()) {
        body.ops_mut(block).splice(..0, ops.into_iter().rev());
    }
    Ok(())
}

/// Guarded accesses in a row often differ only by a constant, but no block that computes the rest dominates the next.
fn share_addresses(body: &mut Body, cfg: &Cfg, dominators: &Dominators) {
    /// Past this many blocks without a use, the register is worth more than the instruction.
    const MAX_DISTANCE: usize = 6;
    const MAX_OPS: usize = 16;
    // Each op with its block, the block before that, and the number of the last block that needed it.
    let (mut computed, mut raised) = (FxHashMap::<_, (Op, Block, Block, usize)>::default(), Vec::new());
    let mut is_changed = false;
    for (number, &block) in cfg.order().iter().enumerate() {
        let &[edge] = cfg.predecessors(block) else { continue };
        for index in 0..body.ops(block).len().min(MAX_OPS) {
            let op = body.ops(block)[index];
            let (opcode, operands) = (body.opcode(op), body.operands(op));
            let (first, last) = match (opcode, operands) {
                (ptr::PtrAdd, &[base, offset]) if body.const_int(offset).is_none() => (base, offset),
                (arith::ShLI | arith::MulI, &[index, scale]) => (index, scale),
                (arith::ExtSI | arith::ExtUI, &[index]) if body.ty(body.result(op)) == Type::I64 => (index, index),
                _ => continue,
            };
            let key = (opcode, body.raw_props(op), body.resolve(first), body.resolve(last));
            let (earlier, home, above, needed) = computed.entry(key).or_insert((op, block, edge.from, number));
            if *home == block || number - *needed > MAX_DISTANCE || !dominators.dominates(cfg, *above, block) {
                (*earlier, *home, *above) = (op, block, edge.from);
            } else {
                if !dominators.dominates(cfg, *home, block) {
                    raised.push((*earlier, std::mem::replace(home, *above), *above));
                }
                body.replace_value(body.result(op), body.result(*earlier));
                is_changed = true;
            }
            *needed = number;
        }
    }
    for &(op, home, above) in &raised {
        let place = body.ops(home).iter().position(|&other| other == op).unwrap_or(0);
        let end = body.ops(above).len() - 1;
        body.ops_mut(home).remove(place);
        body.ops_mut(above).insert(end, op);
    }
    if is_changed {
        body.resolve_all();
    }
}
