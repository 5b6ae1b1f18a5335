//! Spreads a property of values forwards through a function, for analyses whose values only ever rise.

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Cfg, Op};

/// Loops that need more rounds than this get `top` for all block arguments, so that the cost stays linear.
const ROUNDS: usize = 6;

/// Calls `visit` on each op to set its results in `table`, and joins what edges pass into their blocks' arguments.
pub fn propagate<T: Copy + PartialEq>(
    body: &Body,
    cfg: &Cfg,
    table: &mut [T],
    top: T,
    join: impl Fn(T, T) -> T,
    mut visit: impl FnMut(&mut [T], Op),
) {
    for round in 1.. {
        let mut is_stale = false;
        for &block in cfg.order() {
            body.ops(block).iter().for_each(|&op| visit(table, op));
            let Some(&last) =
                body.ops(block).last().filter(|&&last| body.own_operands(last).len() < body.operands(last).len())
            else {
                continue;
            };
            for (index, successor) in body.successors(last).iter().enumerate() {
                for (value, arg) in body.successor_args(last, index).iter().zip(body.block_args(successor.block)) {
                    let joined = join(table[arg.index()], table[value.index()]);
                    is_stale |= std::mem::replace(&mut table[arg.index()], joined) != joined
                        && cfg.number(successor.block) <= cfg.number(block);
                }
            }
        }
        if !is_stale {
            return;
        }
        if round == ROUNDS {
            cfg.order()[1..].iter().flat_map(|&block| body.block_args(block)).for_each(|arg| table[arg.index()] = top);
        }
    }
}
