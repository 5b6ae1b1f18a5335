//! Prologues and epilogues: the stack pointer, and the registers that a caller counts on.

use crate::allocate::{lane_access, lane_of};
use crate::function::{FRAME_POINTER, RETURN_ADDRESS, Record, SPARE_PAIR, STACK_ALIGN, STACK_POINTER, is_callee_saved};
use crate::machine::{FrameAccess, Machine, Maker, insert_before_terminator};
use crate::processor::WAVE;
use stepwell_dialect_amdgpu::{Bank, Reg, isa};
use stepwell_ir::{Body, Op, Opcode};

/// Two scalar registers that hold nothing when a function starts or returns.
const IDLE_PAIR: Reg = Bank::Scalar.reg(40);

/// Counts the registers that hold `slots` spilled scalars, and lists them.
fn lane_holders(record: &mut Record, slots: u32) -> Option<Vec<Reg>> {
    let holders =
        (0..slots).step_by(WAVE as usize).map(|slot| Some(lane_of(record, slot)?.0)).collect::<Option<Vec<_>>>()?;
    record.vectors = holders.iter().fold(record.vectors, |count, holder| count.max(holder.number() as u32 + 1));
    Some(holders)
}

pub(super) fn kernel_prologue(body: &mut Body, maker: &mut Maker, record: &mut Record) -> Option<Vec<Op>> {
    lane_holders(record, record.scalar_spills)?;
    if !record.moves_stack() {
        return Some(Vec::new());
    }
    record.frame_bytes = record.frame_bytes.next_multiple_of(STACK_ALIGN);
    record.scalars = record.scalars.max(FRAME_POINTER.number() as u32 + 1);
    let size = maker.imm(body, record.frame_bytes);
    Some(vec![maker.op(body, isa::s_mov_b32, STACK_POINTER, &[size], 0)])
}

/// Adds the epilogue, and gives the prologue. Both keep the registers that the caller counts on.
pub(super) fn function_frame(
    body: &mut Body,
    maker: &mut Maker,
    record: &mut Record,
    is_written: &[bool],
) -> Option<Vec<Op>> {
    record.first_lanes = if record.scalar_spills == 0 { record.vectors } else { record.first_lanes };
    let must_keep = |reg: &Reg| is_written[usize::from(reg.0)] && is_callee_saved(*reg) && *reg != STACK_POINTER;
    let kept = |bank: Bank| (0..256).map(move |number| bank.reg(number)).filter(must_keep);
    let scalars: Vec<Reg> = kept(Bank::Scalar)
        .filter(|&reg| reg != FRAME_POINTER)
        .chain((record.moves_stack() || must_keep(&FRAME_POINTER)).then_some(FRAME_POINTER))
        .collect();
    let holders = lane_holders(record, record.scalar_spills + scalars.len() as u32)?;
    let vectors: Vec<Reg> =
        kept(Bank::Vector).chain(kept(Bank::Accumulator)).filter(|reg| !holders.contains(reg)).collect();
    let first_byte = record.frame_bytes.next_multiple_of(4);
    record.frame_bytes = (first_byte + 4 * (holders.len() + vectors.len()) as u32)
        .next_multiple_of(if record.moves_stack() { STACK_ALIGN } else { 4 });
    let uses_idle = if holders.is_empty() { RETURN_ADDRESS.plus(3) } else { IDLE_PAIR.plus(1) };
    record.scalars =
        record.scalars.max(if record.frame_bytes >= 4096 { SPARE_PAIR.plus(1) } else { uses_idle }.number() as u32 + 1);

    let copy = |body: &mut Body, maker: &mut Maker, opcode: Opcode, to: Reg, from: Reg| {
        let source = maker.pair(body, from);
        maker.op(body, opcode, to, &source[..if opcode == isa::s_mov_b64 { 2 } else { 1 }], 0)
    };
    // The stack pointer is at the frame both before the prologue and after the epilogue.
    let in_frame = |body: &mut Body, maker: &mut Maker, is_store: bool, ops: &mut Vec<Op>| {
        for (index, &reg) in holders.iter().chain(&vectors).enumerate() {
            if index == 0 && !holders.is_empty() {
                let all = maker.imm(body, u32::MAX);
                ops.push(maker.op(body, isa::s_or_saveexec_b64, IDLE_PAIR, &[all; 2], 0));
            }
            maker.frame_access(
                body,
                FrameAccess {
                    is_store,
                    reg,
                    words: 1,
                    base: Some(STACK_POINTER),
                    offset: first_byte + 4 * index as u32,
                },
                ops,
            );
            ops.extend((index + 1 == holders.len()).then(|| copy(body, maker, isa::s_mov_b64, Reg::EXEC, IDLE_PAIR)));
        }
    };
    let in_lanes = |body: &mut Body, maker: &mut Maker, is_store: bool, ops: &mut Vec<Op>| {
        let lanes = (record.scalar_spills..).filter_map(|slot| lane_of(record, slot));
        ops.extend(scalars.iter().zip(lanes).map(|(&reg, lane)| lane_access(body, maker, lane, reg, is_store)));
    };
    let (mut prologue, mut epilogue) = (Vec::new(), Vec::new());
    in_frame(body, maker, true, &mut prologue);
    in_lanes(body, maker, true, &mut prologue);
    if record.moves_stack() {
        let sum = [maker.reg(body, STACK_POINTER), maker.imm(body, record.frame_bytes)];
        prologue.extend([
            copy(body, maker, isa::s_mov_b32, FRAME_POINTER, STACK_POINTER),
            maker.op(body, isa::s_add_i32, STACK_POINTER, &sum, 0),
        ]);
        epilogue.push(copy(body, maker, isa::s_mov_b32, STACK_POINTER, FRAME_POINTER));
    }
    in_lanes(body, maker, false, &mut epilogue);
    in_frame(body, maker, false, &mut epilogue);
    if let Some(&exit) = body.code_blocks().iter().find(|&&block| body.opcode(body.terminator(block)) == isa::ret) {
        insert_before_terminator(body, exit, epilogue);
    }
    Some(prologue)
}
