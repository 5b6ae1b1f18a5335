//! What can be done only once every word has its register: the prologue and the epilogue, inline assembly, operands
//! whose form depends on their register, and jumps over blocks that turned out empty.

use stepwell_dialect_amdgpu::{Alu, Bank, Format, Kind, Reg, isa};
use stepwell_dialects::func;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Cfg, Op, Opcode, Result, bail};
use stepwell_passes::Function;

use crate::Processor;
use crate::allocate::{lane_access, lane_of};
use crate::function::{FRAME_POINTER, RETURN_ADDRESS, Record, SPARE_PAIR, STACK_ALIGN, STACK_POINTER, is_callee_saved};
use crate::machine::{
    FrameAccess, Machine, Maker, clobbers, inline_constant, insert_before_terminator, require_machine_code,
};
use crate::processor::WAVE;

/// Two scalar registers that hold nothing when a function starts or returns.
const IDLE_PAIR: Reg = Bank::Scalar.reg(40);

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body, mut maker) = (function.env.target_as::<Processor>()?, &mut *function.body, Maker::new());
    let (mut record, mut is_written) = (Record::of(function.cx, function.symbol), [false; Reg::COUNT]);
    let (mut counts, mut ops) = ([0; 3], Vec::new());
    let mut note = |reg: Reg, writes: bool| {
        if reg.is_numbered() {
            let count = &mut counts[usize::from(reg.0 >> 8)];
            *count = (*count).max(reg.number() as u32 + 1);
            is_written[usize::from(reg.0)] |= writes;
        }
    };
    for position in 0..body.code_blocks().len() {
        let block = body.code_blocks()[position];
        let mut old = std::mem::take(body.ops_mut(block));
        ops.reserve(old.len());
        for &op in &old {
            for reg in body.results(op).map(|result| body.reg(result)) {
                if !reg.is_physical() {
                    bail!(body.loc(op), "this pass needs registers; run the allocators first");
                }
                note(reg, body.opcode(op) != isa::entry);
            }
            match body.opcode(op) {
                isa::undef | isa::entry | isa::sched_barrier => {}
                isa::inline_asm => {
                    clobbers(body, op).for_each(|reg| note(reg, true));
                    let start = ops.len();
                    maker.loc = body.loc(op);
                    crate::assemble::assemble(cpu, body, &mut maker, op, &mut ops)?;
                    let named =
                        ops[start..].iter().flat_map(|&op| body.results(op).chain(body.operands(op).iter().copied()));
                    named.for_each(|word| note(body.reg(word), false));
                }
                isa::s_cbranch_vccz | isa::s_cbranch_vccnz => {
                    maker.loc = body.loc(op);
                    ops.extend(refresh_vccz(body, &mut maker, &ops).into_iter().chain([op]));
                }
                _ => settle(cpu, body, &mut maker, op, &mut ops, &mut note),
            }
        }
        old.clear();
        *body.ops_mut(block) = std::mem::replace(&mut ops, old);
    }
    [record.scalars, record.vectors, record.accumulators] = counts;
    maker.loc = function.symbol.loc;
    let prologue = match func::is_kernel(function.cx, function.symbol) {
        true => kernel_prologue(body, &mut maker, &mut record),
        false => function_frame(body, &mut maker, &mut record, &is_written),
    };
    let prologue = prologue.filter(|_| record.vector_total() <= cpu.vector_file && record.vectors <= 256);
    let Some(prologue) = prologue else {
        bail!(function.symbol.loc, "the function needs more vector registers than {} has", cpu.name)
    };
    let first = body.code_blocks()[0];
    if !prologue.is_empty() {
        body.ops_mut(first).splice(0..0, prologue);
    }
    shorten_jumps(body, &mut maker);
    Record::update(function.cx, function.symbol, |old| *old = record);
    Ok(())
}

/// A branch on `vcc` reads a flag that a write of one half leaves stale, as when a spilled mask comes back. Gives the
/// move that sets the flag, if `ops` need it.
fn refresh_vccz(body: &mut Body, maker: &mut Maker, ops: &[Op]) -> Option<Op> {
    let halves = |&op: &Op| body.results(op).filter(|&word| body.reg(word).0 & !1 == Reg::VCC.0).count();
    (ops.iter().rev().map(halves).find(|&count| count != 0) != Some(2)).then(|| {
        let vcc = maker.pair(body, Reg::VCC);
        maker.op(body, isa::s_mov_b64, Reg::VCC, &vcc, 0)
    })
}

/// Appends an op in the form that its registers call for.
fn settle(
    cpu: &Processor,
    body: &mut Body,
    maker: &mut Maker,
    op: Op,
    ops: &mut Vec<Op>,
    note: &mut impl FnMut(Reg, bool),
) {
    let row = body.row(op);
    maker.loc = body.loc(op);
    if row.format == Format::Vop3p && row.sources()[0] == Kind::PkF32 {
        // A word that stands for both halves is read from the pair that it is in.
        for (source, index) in (0..row.sources().len()).map(|source| (source, 2 * source)) {
            let (word, reg) = (body.operand(op, index), body.reg(body.operand(op, index)));
            if body.reg(body.operand(op, index + 1)) == Reg::OFF {
                let (mut alu, is_high) = (body.props::<Alu>(op), reg.is_physical() && reg.number() % 2 == 1);
                alu.op_sel.set(source, is_high);
                alu.op_sel_hi.set(source, is_high);
                body.set_props(op, alu);
                let pair = if reg.is_physical() { maker.pair(body, Reg(reg.0 & !1)) } else { [word; 2] };
                note(body.reg(pair[1]), false);
                body.operands_mut(op)[index..index + 2].copy_from_slice(&pair);
            }
        }
    } else if body.opcode(op) == isa::v_mad_u64_u32 && body.reg(body.operand(op, 3)) == Reg::OFF {
        // Only the low word counts. The addend must start a pair, or else it is added on its own.
        let ([a, b, addend], low) = ([0, 1, 2].map(|index| body.operand(op, index)), body.reg(body.result(op)));
        if body.reg(addend).number().is_multiple_of(2) {
            note(body.reg(addend).plus(1), false);
            body.operands_mut(op)[3] = maker.reg(body, body.reg(addend).plus(1));
        } else {
            let product = maker.reg(body, low);
            ops.extend(
                [(isa::v_mul_lo_u32, [a, b]), (isa::v_add_u32, [addend, product])]
                    .map(|(opcode, operands)| maker.op(body, opcode, low, &operands, 0)),
            );
            return;
        }
    } else if matches!(row.format, Format::Vop2 | Format::Vopc)
        && row.result_words > 1
        && row.results().last() == Some(&Kind::Mask)
        && row.sources()[0].words() == 1
    {
        // Only the form that writes `vcc` has a literal. For the other, the mask's own register carries it.
        let (mask, first) = (body.reg(body.nth_result(op, usize::from(row.result_words) - 2)), body.operand(op, 0));
        if mask != Reg::VCC
            && body
                .immediate(first)
                .is_some_and(|bits| inline_constant(row.sources()[0], bits.into(), cpu.is_gfx6()).is_none())
        {
            ops.push(maker.op(body, isa::s_mov_b32, mask, &[first], 0));
            body.operands_mut(op)[0] = maker.reg(body, mask);
        }
    }
    ops.push(op);
}

/// Counts the registers that hold `slots` spilled scalars, and lists them.
fn lane_holders(record: &mut Record, slots: u32) -> Option<Vec<Reg>> {
    let holders =
        (0..slots).step_by(WAVE as usize).map(|slot| Some(lane_of(record, slot)?.0)).collect::<Option<Vec<_>>>()?;
    record.vectors = holders.iter().fold(record.vectors, |count, holder| count.max(holder.number() as u32 + 1));
    Some(holders)
}

fn kernel_prologue(body: &mut Body, maker: &mut Maker, record: &mut Record) -> Option<Vec<Op>> {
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
fn function_frame(body: &mut Body, maker: &mut Maker, record: &mut Record, is_written: &[bool]) -> Option<Vec<Op>> {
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

/// Sends each edge past the blocks that only jump, and drops those.
fn shorten_jumps(body: &mut Body, maker: &mut Maker) {
    let blocks = body.code_blocks().to_vec();
    if blocks.len() == 1 {
        return;
    }
    let mut destinations: Vec<Block> = (0..body.block_count()).map(Block::new).collect();
    for &block in blocks.iter().rev() {
        if let (&[only], [successor]) = (body.ops(block), body.block_successors(block))
            && body.opcode(only) == isa::s_branch
        {
            destinations[block.index()] = destinations[successor.block.index()];
        }
    }
    for (position, &block) in blocks.iter().enumerate() {
        let branch = body.terminator(block);
        for index in 0..body.successors(branch).len() {
            body.set_successor_block(branch, index, destinations[body.successors(branch)[index].block.index()]);
        }
        let is_end = |target: Block| matches!(body.ops(target), &[only] if body.opcode(only) == isa::s_endpgm);
        let shorter = match *body.successors(branch) {
            [only] if is_end(only.block) && blocks.get(position + 1) != Some(&only.block) => {
                maker.plain(body, isa::s_endpgm, 0)
            }
            [first, second] if first.block == second.block => maker.branch(body, isa::s_branch, &[], &[first.block]),
            _ => continue,
        };
        body.ops_mut(block).pop();
        body.ops_mut(block).push(shorter);
    }
    let reachable = Cfg::reverse_postorder(body, Body::ROOT);
    Cfg::drop_blocks_outside(body, Body::ROOT, &reachable);
}
