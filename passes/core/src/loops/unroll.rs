//! Unrolls innermost loops that run a known number of rounds and end only at their latch: fully if that is small, or
//! else by a factor of that number. `runtime` takes those whose number is known only when they start.
//!
//! The loop's own blocks become the last copy, so the code after it still sees the right values.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::cf;
use stepwell_dialects::{Constants, Emit, func, sw};
use stepwell_ir::{Block, Body, Builder, Cfg, Edge, Result, Value};

use super::estimate::{Estimate, estimate};
use super::runtime::{self, Counted};
use crate::Function;
use crate::analysis::{Fact, Loop, Loops};
use crate::copy::copy_blocks;
use crate::simplify::canonicalize;

/// The most ops of a fully unrolled loop: once it is simplified, and as it is copied. Only the second counts if
/// unrolling may put a private array in registers.
const FULL: u64 = 320;
const COPIED: u64 = 3000;
/// A longer array would not fit in registers.
const MAX_ELEMENTS: u64 = 64;
/// The most ops, and the most copies, of a partly unrolled loop.
const PARTIAL: u64 = 100;
const MAX_FACTOR: u64 = 8;
/// How many levels of a nest are unrolled.
const LEVELS: usize = 4;

pub fn run(function: &mut Function<'_>) -> Result<()> {
    for _ in 0..=LEVELS {
        let body = &mut *function.body;
        let Some(cfg) = super::analyse(body) else { break };
        let loops = cfg.loops();
        let mut plans: Vec<_> =
            super::innermost(loops).filter_map(|this| Some((this, plan(body, &cfg, loops, this)?))).collect();
        // Only a loop that has gone can make an index constant, or the loop around it innermost. The others wait for that.
        let is_full = |(_, plan): &(Loop, Plan)| matches!(plan, Plan::Known(Known { is_full: true, .. }));
        let is_last = !plans.iter().any(is_full);
        plans.retain(|plan| is_last || is_full(plan));
        if plans.is_empty() {
            break;
        }
        // The edges into a loop may come from another's latch, so they all move before any latch is copied or replaced.
        let entries: Vec<Block> =
            plans.iter().map(|&(this, _)| super::new_preheader(body, &cfg, loops, this)).collect();
        for (&(this, plan), entry) in plans.iter().zip(entries) {
            match plan {
                Plan::Known(plan) => unroll(body, loops.blocks(this), entry, plan),
                Plan::Runtime(plan) => runtime::unroll(body, &cfg, loops.blocks(this), entry, plan),
            }
        }
        if is_last {
            let reachable = body.graph();
            Cfg::drop_blocks_outside(body, Body::ROOT, reachable.order());
            body.resolve_all();
            break;
        }
        canonicalize(function)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Plan {
    Known(Known),
    Runtime(Counted),
}

#[derive(Clone, Copy)]
struct Known {
    latch: Edge,
    copies: u64,
    is_full: bool,
}

fn plan(body: &Body, cfg: &Cfg, loops: &Loops, this: Loop) -> Option<Plan> {
    let (blocks, &[entry, latch]) = (loops.blocks(this), cfg.predecessors(loops.header(this))) else { return None };
    let branch = body.view::<cf::CondBr>(body.terminator(latch.from)).filter(|branch| !branch.hints.no_unroll)?;
    let mut exits = blocks.iter().flat_map(|&block| {
        body.block_successors(block).iter().filter(|next| !loops.contains(cfg, this, next.block)).map(move |_| block)
    });
    if exits.next() != Some(latch.from) || exits.next().is_some() {
        return None;
    }
    let Some(rounds) = rounds(body, loops.header(this), entry, latch, branch) else {
        return runtime::plan(body, blocks, latch, branch).map(Plan::Runtime);
    };
    let ops = || blocks.iter().flat_map(|&block| body.ops(block)).copied();
    if ops().any(|op| matches!(body.opcode(op), func::Call | sw::CallIndirect | sw::InlineAsm)) {
        return None;
    }
    // The step, the test and the branch go away.
    let size = (ops().count() as u64).saturating_sub(3).max(1);
    let copied = rounds.saturating_mul(size);
    let shrinks = || {
        let Estimate { lasting_ops, frees_array } = estimate(body, blocks, entry, latch);
        frees_array && rounds <= MAX_ELEMENTS || rounds * lasting_ops <= FULL && !looks_unrolled(body, branch)
    };
    if copied <= FULL || copied <= COPIED && shrinks() {
        return Some(Plan::Known(Known { latch, copies: rounds, is_full: true }));
    }
    (2..=MAX_FACTOR.min(PARTIAL / size))
        .rfind(|&factor| rounds.is_multiple_of(factor))
        .map(|copies| Plan::Known(Known { latch, copies, is_full: false }))
}

/// Whether a counter must meet its bound exactly, in steps of more than one. An optimiser that has weighed a loop and
/// unrolled it partly leaves it so.
pub(super) fn looks_unrolled(body: &Body, branch: cf::CondBr) -> bool {
    let test = body.defined_by::<arith::CmpI>(branch.condition).filter(|test| test.compare.predicate.is_equality());
    test.and_then(|test| body.const_int(body.defined_by::<arith::AddI>(test.lhs)?.rhs)).is_some_and(|step| step > 1)
}

/// How often the body runs, if a counter with a constant start, step and bound decides it.
fn rounds(body: &Body, header: Block, entry: Edge, latch: Edge, branch: cf::CondBr) -> Option<u64> {
    use IntPredicate::*;
    let test = body.defined_by::<arith::CmpI>(branch.condition)?;
    let goes_on = if latch.index == 0 { test.compare.predicate } else { test.compare.predicate.inverse() };
    let index = body
        .block_args(header)
        .iter()
        .zip(latch.args(body))
        .position(|(&arg, &next)| arg == test.lhs || next == test.lhs)?;
    let (arg, next) = (body.block_args(header)[index], latch.args(body)[index]);
    if let Some(rounds) = shifting_rounds(body, next, arg, entry.args(body)[index], test, goes_on) {
        return Some(rounds);
    }
    let step = body.const_int(body.defined_by::<arith::AddI>(next).filter(|add| add.lhs == arg)?.rhs)?;
    let first = body.const_int(entry.args(body)[index])?.checked_add(if test.lhs == next { step } else { 0 })?;
    let bound = body.const_int(test.rhs)?;
    let (distance, stride) =
        (bound.checked_sub(first)?.checked_mul(step.signum())?, step.checked_abs().filter(|&stride| stride > 0)?);
    let passed = match goes_on {
        Ne if distance >= 0 && distance % stride == 0 => distance / stride,
        Slt | Ult if step > 0 => distance.max(0).checked_add(stride - 1)? / stride,
        Sgt | Ugt if step < 0 => distance.max(0).checked_add(stride - 1)? / stride,
        Sle | Ule if step > 0 && distance >= 0 => distance / stride + 1,
        Sge | Uge if step < 0 && distance >= 0 => distance / stride + 1,
        _ => return None,
    };
    let ends = [first, bound, first.checked_add(passed.checked_mul(step)?)?];
    let stays_in_range = |&value: &i64| {
        Fact::exactly(value).fits_signed(body.ty(arg).int_bits().unwrap_or(64))
            && (value >= 0 || goes_on.is_signed() || goes_on == Ne)
    };
    ends.iter().all(stays_in_range).then_some(passed as u64 + 1)
}

/// The rounds of a counter that halves or doubles, found by running it.
fn shifting_rounds(
    body: &Body,
    next: Value,
    arg: Value,
    first: Value,
    test: arith::CmpI,
    goes_on: IntPredicate,
) -> Option<u64> {
    let op = body.def_op(next).filter(|&op| {
        matches!(body.opcode(op), arith::ShLI | arith::ShRUI | arith::ShRSI) && body.operand(op, 0) == arg
    })?;
    let (bits, bound) = (body.ty(arg).int_bits()?, Fact::exactly(body.const_int(test.rhs)?));
    let amount = body.const_bits(body.operand(op, 1)).filter(|&amount| amount < bits.into())? as u32;
    let mut counter = Fact::exactly(body.const_int(first).filter(|&first| first >= 0)?);
    (1..=bits.into()).find(|_| {
        let stepped = match body.opcode(op) {
            arith::ShLI => counter.shifted_left(amount, bits, false),
            _ => counter.shifted_right(amount),
        };
        let tested = if test.lhs == next { stepped } else { counter };
        counter = stepped;
        tested.compare(goes_on, bound, bits) == Some(false)
    })
}

fn unroll(body: &mut Body, blocks: &[Block], entry: Block, Known { latch, copies, is_full }: Known) {
    let position = blocks.iter().position(|&block| block == latch.from).unwrap_or(0);
    let mut first = blocks[0];
    for _ in 1..copies {
        let copy = copy_blocks(body, blocks);
        keep_one_edge(body, copy[position], latch.index as usize, Some(first));
        first = copy[0];
    }
    body.set_successor_block(body.terminator(entry), 0, first);
    if is_full {
        keep_one_edge(body, latch.from, 1 - latch.index as usize, None);
    } else {
        body.set_successor_block(body.terminator(latch.from), latch.index as usize, first);
    }
}

/// Makes a block's branch a jump along one of its edges, perhaps to another target.
pub(super) fn keep_one_edge(body: &mut Body, block: Block, index: usize, target: Option<Block>) {
    let op = body.terminator(block);
    let (target, args) = (target.unwrap_or(body.successors(op)[index].block), body.successor_args(op, index).to_vec());
    body.ops_mut(block).pop();
    Builder { loc: body.loc(op), body, block }.jump(target, &args);
}
