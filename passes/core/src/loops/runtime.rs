//! Unrolls a small loop whose number of rounds is known only when it starts, so that it tests less often and its loads overlap.
//!
//! An unrolled copy runs for as long as all its rounds are due, and a plain copy runs the rest. Neither divides.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::cf::{self, LoopHints};
use stepwell_dialects::{Constants, Emit, ptr};
use stepwell_ir::{Block, Body, Builder, Edge, Graph, Traits, Type, Value};

use super::unroll::{keep_one_edge, looks_unrolled};
use crate::analysis::Fact;
use crate::copy::copy_blocks;

/// The most ops of a loop that gets eight copies, and of one that gets four.
const TINY: usize = 16;
const SMALL: usize = 28;

/// A loop that goes on while `counter + step` compares so with a bound.
#[derive(Clone, Copy)]
pub struct Counted {
    latch: Edge,
    /// The position of the counter among the header's arguments.
    counter: usize,
    /// What the rounds of the unrolled loop but its last add to the counter.
    span: i64,
    copies: i64,
    goes_on: IntPredicate,
    bound: Value,
}

pub fn plan(body: &Body, blocks: &[Block], latch: Edge, branch: cf::CondBr) -> Option<Counted> {
    use IntPredicate::*;
    let (block, test) = (blocks[0], body.defined_by::<arith::CmpI>(branch.condition)?);
    let copies = match blocks.iter().map(|&block| body.ops(block).len()).sum() {
        ..=TINY if blocks.len() == 1 => 8,
        ..=SMALL => 4,
        _ => return None,
    };
    let goes_on = if latch.index == 0 { test.compare.predicate } else { test.compare.predicate.inverse() };
    let counter = latch.args(body).iter().position(|&next| next == test.lhs)?;
    let add =
        body.defined_by::<arith::AddI>(test.lhs).filter(|add| body.block_args(block).get(counter) == Some(&add.lhs))?;
    let step = body.const_int(add.rhs).filter(|step| (1..1 << 20).contains(step))?;
    let is_plain = |&op| match body.opcode(op) {
        ptr::Load | ptr::Store => body.props::<stepwell_dialects::memory::Access>(op).is_plain(),
        cf::Br | cf::CondBr => true,
        _ => body.traits(op) & (Traits::PURE | Traits::CONVERGENT) == Traits::PURE,
    };
    let is_worth_it = matches!(goes_on, Slt | Ult | Ne)
        && !looks_unrolled(body, branch)
        && matches!(body.ty(test.lhs), Type::I32 | Type::I64)
        && body.const_int(test.rhs).is_none_or(|bound| bound / step >= 2 * copies)
        && blocks.iter().flat_map(|&block| body.ops(block)).all(is_plain)
        && blocks.iter().all(|&block| !super::defined_in(body, block).contains(&test.rhs));
    is_worth_it.then_some(Counted { latch, counter, span: step * (copies - 1), copies, goes_on, bound: test.rhs })
}

/// `entry` does nothing but jump to the loop. The loop's own blocks are left unreachable, for the caller to drop.
pub fn unroll(body: &mut Body, cfg: &Graph, blocks: &[Block], entry: Block, plan: Counted) {
    let Counted { latch, counter, span, copies, goes_on, bound } = plan;
    let (block, back, loc) = (latch.from, latch.index as usize, body.loc(body.terminator(latch.from)));
    // What comes after the loop takes its values from whichever copy ran last.
    let visible = blocks.iter().filter(|&&other| cfg.dominators().dominates(cfg, other, block));
    let values: Vec<Value> = visible.flat_map(|&other| super::defined_in(body, other)).collect();
    let exit = body.add_block(Body::ROOT, &values.iter().map(|&value| body.ty(value)).collect::<Vec<_>>());
    body.edit_successors(body.terminator(block), |body, index, target, args| {
        if index != back {
            Builder { body, block: exit, loc }.jump(std::mem::replace(target, exit), args);
            *args = values[..].into();
        }
    });
    let position = blocks.iter().position(|&other| other == block).unwrap_or(0);
    let copy = |body: &mut Body| {
        let copy = copy_blocks(body, blocks);
        (copy[0], copy[position])
    };
    let ((rest, rest_latch), (last_header, last)) = (copy(body), copy(body));
    body.set_props(body.terminator(rest_latch), LoopHints { no_unroll: true });
    let main = (1..copies).fold(last_header, |next, _| {
        let (header, latch) = copy(body);
        keep_one_edge(body, latch, back, Some(next));
        header
    });

    let (ty, first) = (body.ty(bound), body.block_args(entry).to_vec());
    body.ops_mut(entry).pop();
    let mut b = Builder { body, block: entry, loc };
    let least = b.int(ty, span + if goes_on.is_signed() { Fact::any(ty.int_bits().unwrap_or(64)).min } else { 0 });
    let limit = b.apply(if goes_on.is_signed() { arith::MaxSI } else { arith::MaxUI }, &[bound, least]);
    let limit = b.apply_int(arith::SubI, limit, span);
    let branch = |b: &mut Builder<'_>, args: &[Value], otherwise: (Block, &[Value])| {
        let all_are_due = if goes_on == IntPredicate::Ne {
            let left = b.sub(bound, args[counter]);
            b.compare_int(IntPredicate::Ugt, left, span)
        } else {
            b.compare(goes_on, args[counter], limit)
        };
        b.branch_if(all_are_due, (main, args), otherwise);
    };
    branch(&mut b, &first, (rest, &first));

    let (test, after) = (body.terminator(last), body.add_block(Body::ROOT, &[]));
    let next = body.successor_args(test, back).to_vec();
    body.ops_mut(last).pop();
    branch(&mut Builder { body, block: last, loc }, &next, (after, &[]));
    body.set_successor_block(test, back, rest);
    body.ops_mut(after).push(test);

    values.into_iter().zip(body.block_args(exit).to_vec()).for_each(|(old, new)| body.replace_value(old, new));
}
