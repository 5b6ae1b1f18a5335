//! The vector registers whose lanes hold spilled scalar registers.
//!
//! They lie above all other vector registers, and are never moved. Vector registers are allocated first, so enough of
//! them are set aside by a bound on what the scalar allocation can spill.

use stepwell_dialect_amdgpu::{Bank, Reg, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Op, Value};
use stepwell_passes::analysis::Nesting;

use crate::function::{Record, is_callee_saved};
use crate::machine::Maker;
use crate::processor::WAVE;

/// Fewer scalar words than this always fit in registers, however they are aligned.
const SURELY_FIT: u32 = 48;
/// The words of masks that a divergent branch may keep until its paths meet.
const MASK_WORDS: i32 = 6;
/// The scalar registers that a function may have to keep for its caller.
const SAVED_SCALARS: u32 = 40;

fn can_hold_lanes(record: &Record, number: usize) -> bool {
    record.has_calls == 0 || is_callee_saved(Bank::Vector.reg(number))
}

/// The vector register and the lane of a scalar slot.
pub(crate) fn lane_of(record: &Record, slot: u32) -> Option<(Reg, u32)> {
    let mut numbers = (record.first_lanes as usize..256).filter(|&number| can_hold_lanes(record, number));
    Some((Bank::Vector.reg(numbers.nth((slot / WAVE) as usize)?), slot % WAVE))
}

/// Stores a scalar register in a lane, or loads it from there.
pub(crate) fn lane_access(
    body: &mut Body,
    maker: &mut Maker,
    (holder, lane): (Reg, u32),
    reg: Reg,
    is_store: bool,
) -> Op {
    let (whole, lane) = (maker.reg(body, holder), maker.imm(body, lane));
    if is_store {
        let word = maker.reg(body, reg);
        maker.op(body, isa::v_writelane_b32, holder, &[word, lane, whole], 0)
    } else {
        maker.op(body, isa::v_readlane_b32, reg, &[whole, lane], 0)
    }
}

/// The lowest register that is set aside, below `limit`, for this many slots.
pub(super) fn first_reserved(limit: usize, slots: u32, record: &Record) -> usize {
    let holders = (0..limit).rev().filter(|&number| can_hold_lanes(record, number));
    holders.take(slots.div_ceil(WAVE) as usize).last().unwrap_or(limit)
}

/// A bound on the scalar slots: the most scalar words and masks whose lifetimes overlap.
pub(super) fn most_spilled_scalars(body: &Body, nesting: &Nesting, record: &Record, is_kernel: bool) -> u32 {
    let (count, mut firsts) = (nesting.order().len(), vec![0]);
    nesting.order().iter().for_each(|&block| firsts.push(firsts[firsts.len() - 1] + body.ops(block).len()));
    // By value, its last use and the end of the last loop that uses it; by op number, the change in live words.
    let (mut ends, mut changes) = (vec![(0, 0); body.value_count()], vec![0; firsts[count] + 2]);
    let mut hold = |from: usize, to: usize, words: i32| {
        changes[from] += words;
        changes[to.max(from) + 1] -= words;
    };
    let (is_scalar, mut meets_at) = (|value: &Value| body.ty(*value) == Bank::Scalar.ty(), vec![0; count]);
    for (position, &block) in nesting.order().iter().enumerate().skip(1).rev() {
        let (mut meeting, mut next) = (nesting.targets(position).fold(position + 1, usize::max), position + 1);
        while next < meeting {
            (meeting, next) = (meeting.max(meets_at[next]), meets_at[next]);
        }
        meets_at[position] = meeting;
        let (start, end) =
            nesting.loops_around(position).last().map_or((position, 0), |range| (range.start - 1, range.end));
        if body.opcode(body.terminator(block)) == isa::branch_lanes {
            hold(firsts[start], firsts[(meeting.max(end) + 1).min(count)], MASK_WORDS);
        }
        for (number, &op) in (firsts[position]..firsts[position + 1]).zip(body.ops(block)).rev() {
            for result in body.results(op).filter(is_scalar) {
                let (last, loop_end) = ends[result.index()];
                hold(number, if last as usize >= firsts[position + 1] { last.max(loop_end) } else { last } as usize, 1);
            }
            for operand in body.operands(op).iter().filter(|operand| is_scalar(operand)) {
                let (last, loop_end) = &mut ends[operand.index()];
                (*last, *loop_end) = ((*last).max(number as u32), (*loop_end).max(firsts[end] as u32));
            }
        }
        for arg in body.block_args(block).iter().filter(|arg| is_scalar(arg)) {
            let (last, loop_end) = ends[arg.index()];
            hold(firsts[nesting.parent(position)], firsts[end].max(last.max(loop_end) as usize), 1);
        }
    }
    let peak = changes.iter().fold((0, 0), |(live, peak), change| (live + change, peak.max(live + change))).1 as u32;
    let spilled = if peak < SURELY_FIT && record.has_calls == 0 { 0 } else { peak + 1 };
    spilled + if is_kernel { 0 } else { SAVED_SCALARS }
}
