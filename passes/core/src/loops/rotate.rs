//! Turns a loop that tests at its top into one that tests at its bottom, behind a copy of the test.
//!
//! The header's values become arguments of its two successors, as each will have the header and its copy before it.

use stepwell_dialects::{Emit, arith, cf};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{Block, Body, Build, Builder, Cfg, Result, Traits, Value};

use super::defined_in;
use crate::analysis::Loops;
use crate::copy::copy_blocks;
use crate::{Function, control_flow, dead_code};

/// The most ops of a header that are worth copying.
const MAX_OPS: usize = 12;

/// The headers that test for the end of their loop, where the one latch does not.
fn candidates(body: &Body, cfg: &Cfg, loops: &Loops) -> Vec<Block> {
    let is_candidate = |&this: &crate::analysis::Loop| {
        let header = loops.header(this);
        let is_inside = |block| loops.contains(cfg, this, block);
        let mut latches = cfg.predecessors(header).iter().filter(|edge| is_inside(edge.from));
        let has_plain_latch = matches!((latches.next(), latches.next()), (Some(latch), None) if body.opcode(body.terminator(latch.from)) == cf::Br);
        let is_small = body.ops(header).len() <= MAX_OPS
            && body
                .ops(header)
                .iter()
                .all(|&op| !body.traits(op).contains(Traits::CONVERGENT) && !body.traits(op).may_write());
        let exits = body.opcode(body.terminator(header)) == cf::CondBr
            && body.block_successors(header).iter().any(|successor| !is_inside(successor.block));
        has_plain_latch && is_small && exits
    };
    loops.iter().filter(is_candidate).map(|this| loops.header(this)).collect()
}

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    let Some(cfg) = super::analyse(body) else { return Ok(()) };
    let cfg = if super::nests::merge(body, &cfg) { body.graph() } else { cfg };
    let (dominators, headers) = (cfg.dominators(), candidates(body, &cfg, cfg.loops()));
    if headers.is_empty() {
        return Ok(());
    }
    headers.iter().for_each(|&header| split_edges(body, header));
    for &header in &headers {
        let latches = cfg.predecessors(header).iter().filter(|edge| dominators.dominates(&cfg, header, edge.from));
        latches.for_each(|latch| step_in_latch(body, header, latch.from));
    }
    let cfg = body.graph();
    let dominators = cfg.dominators();
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    headers
        .iter()
        .for_each(|&header| defined_in(body, header).into_iter().for_each(|value| homes[value] = Some(header)));
    // Which successor of the header a use in `block` comes after. With another way out of the loop, it may be neither.
    let side = |body: &Body, header: Block, block: Block| {
        body.block_successors(header).iter().position(|side| dominators.dominates(&cfg, side.block, block))
    };
    let mut is_blocked = SecondaryMap::<Block, bool>::new();
    for &block in cfg.order() {
        let used = body.ops(block).iter().flat_map(|&op| body.operands(op)).filter_map(|&value| homes[value]);
        used.filter(|&header| header != block)
            .for_each(|header| is_blocked[header] |= side(body, header, block).is_none());
    }

    let mut stand_ins = SecondaryMap::<Value, [Option<Value>; 2]>::new();
    for &header in headers.iter().filter(|&&header| !is_blocked[header]) {
        let values = defined_in(body, header);
        body.edit_successors(body.terminator(header), |body, side, &mut block, args| {
            values.iter().for_each(|&value| stand_ins[value][side] = Some(body.add_block_arg(block, body.ty(value))));
            args.extend_from_slice(&values);
        });
    }
    for &block in cfg.order() {
        for index in 0..body.ops(block).len() {
            let op = body.ops(block)[index];
            for position in 0..body.operands(op).len() {
                let value = body.operand(op, position);
                let stand_in = homes[value]
                    .filter(|&header| header != block)
                    .and_then(|header| stand_ins[value][side(body, header, block)?]);
                body.operands_mut(op)[position] = stand_in.unwrap_or(value);
            }
        }
    }
    for &header in headers.iter().filter(|&&header| !is_blocked[header]) {
        let guard = copy_blocks(body, &[header])[0];
        for edge in cfg.predecessors(header) {
            if !dominators.dominates(&cfg, header, edge.from) {
                body.set_successor_block(body.terminator(edge.from), edge.index as usize, guard);
            } else {
                body.set_opcode(body.terminator(header), cf::CondBr, body.raw_props(body.terminator(edge.from)));
            }
        }
    }
    dead_code::remove(body);
    control_flow::simplify(body);
    Ok(())
}

/// Repeats in the latch each step of a counter that the header takes, or the loop would carry both of its values.
fn step_in_latch(body: &mut Body, header: Block, latch: Block) {
    let jump = body.terminator(latch);
    for position in 0..body.operands(jump).len() {
        let step = body.def_op(body.operand(jump, position)).filter(|&op| body.opcode(op) == arith::AddI);
        let Some(step) = step.filter(|step| body.ops(header).contains(step)) else { continue };
        let (operands, ty, props) = (body.operands(step).to_vec(), body.ty(body.result(step)), body.raw_props(step));
        body.ops_mut(latch).pop();
        let copy = Builder { loc: body.loc(step), body, block: latch }.op(arith::AddI, &operands, &[ty], props);
        body.ops_mut(latch).push(jump);
        body.operands_mut(jump)[position] = body.result(copy);
    }
}

/// Puts a block on each edge out of `header`.
fn split_edges(body: &mut Body, header: Block) {
    let op = body.terminator(header);
    body.edit_successors(op, |body, _, target, args| {
        let (block, loc) = (body.add_block(Body::ROOT, &[]), body.loc(op));
        Builder { body, block, loc }.jump(std::mem::replace(target, block), &std::mem::take(args));
    });
}
