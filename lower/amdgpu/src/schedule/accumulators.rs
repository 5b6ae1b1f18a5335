//! Moves the accumulators of matrix instructions to the accumulation registers, if the vector ones would run out.
//!
//! A block argument goes with the results that reach it, so a loop of matrix instructions has no copies. Words are
//! copied only where ordinary instructions read or make them.

use rustc_hash::FxHashMap;
use stepwell_dialect_amdgpu::{Bank, Flags, Format, Kind, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Op, Result, Value};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use super::SLACK;
use super::live::{ACCUMULATOR, VECTOR, all_banks};
use crate::Processor;
use crate::function::{Budget, Record};
use crate::machine::{Machine, inline_constant, may_hold_matrices, require_machine_code};

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body) = (function.env.target_as::<Processor>()?, &mut *function.body);
    if !may_hold_matrices(body) {
        return Ok(());
    }
    let matrix_ops: Vec<Op> = body.root_ops().filter(|&op| body.row(op).format == Format::Mfma).collect();
    if matrix_ops.is_empty()
        || Budget::of(cpu, function.cx, function.symbol, &Record::of(function.cx, function.symbol)).most <= 256
    {
        return Ok(());
    }
    let nesting = Nesting::of_arranged(body);
    if all_banks(body, &nesting).peaks.iter().all(|peak| peak[VECTOR] + 2 * SLACK <= 256) {
        return Ok(());
    }
    let moved = retype(body, &matrix_ops);
    let needed = all_banks(body, &nesting).peaks.iter().map(|peak| peak[ACCUMULATOR]).fold(0, i32::max) as usize;
    if needed > 256 {
        moved.iter().for_each(|&word| body.set_type(word, Bank::Vector.ty()));
        retype(body, &share_of_chains(body, needed));
    }
    for block in body.code_blocks().to_vec() {
        let (mut ops, mut read) = (Vec::new(), FxHashMap::default());
        for op in std::mem::take(body.ops_mut(block)) {
            for (index, bank) in wanted_banks(body, op).into_iter().enumerate() {
                let word = body.operand(op, index);
                if bank.is_some()
                    && body.unassigned_bank(word).is_some_and(|own| own != Bank::Scalar && Some(own) != bank)
                {
                    let mut copy = || copy_across(body, word, op, &mut ops);
                    let moved =
                        if bank == Some(Bank::Vector) { *read.entry(word).or_insert_with(copy) } else { copy() };
                    body.operands_mut(op)[index] = moved;
                }
            }
            ops.push(op);
        }
        *body.ops_mut(block) = ops;
    }
    crate::select::dead_code::remove(body);
    Ok(())
}

/// The ops of 256 in every `needed` chains, where a chain is the ops and block arguments that hand an accumulator on.
fn share_of_chains(body: &Body, needed: usize) -> Vec<Op> {
    let (mut chains, mut count) = (FxHashMap::<Value, usize>::default(), 0);
    let mut chosen = Vec::new();
    for op in body.root_ops() {
        if let [successor] = body.successors(op) {
            for (arg, &param) in body.operands(op).iter().zip(body.block_args(successor.block)) {
                chains.get(arg).copied().inspect(|&chain| _ = chains.entry(param).or_insert(chain));
            }
        } else if body.row(op).format == Format::Mfma {
            let accumulator = body.operand(op, body.operands(op).len() - body.results(op).len());
            let chain = chains.get(&accumulator).copied().unwrap_or(count);
            count += usize::from(chain == count);
            chains.insert(body.result(op), chain);
            chosen.extend((chain * 256 / needed != (chain + 1) * 256 / needed).then_some(op));
        }
    }
    chosen
}

/// Moves the results of some ops, and the block arguments that they reach. Returns all those words.
fn retype(body: &mut Body, matrix_ops: &[Op]) -> Vec<Value> {
    let mut passed_to = vec![Vec::new(); body.value_count()];
    for &block in body.code_blocks() {
        if let [successor] = body.block_successors(block) {
            let args = body.operands(body.terminator(block)).iter().zip(body.block_args(successor.block));
            args.for_each(|(arg, &param)| passed_to[arg.index()].push(param));
        }
    }
    let mut pending: Vec<Value> = matrix_ops.iter().flat_map(|&op| body.results(op)).collect();
    let mut next = 0;
    while let Some(&word) = pending.get(next) {
        body.set_type(word, Bank::Accumulator.ty());
        pending.append(&mut passed_to[word.index()]);
        next += 1;
    }
    pending
}

/// The bank that each operand must be in, unless it is scalar or either will do.
fn wanted_banks(body: &Body, op: Op) -> Vec<Option<Bank>> {
    let (row, operands) = (body.row(op), body.operands(op));
    if let [successor] = body.successors(op) {
        return body.block_args(successor.block).iter().map(|&param| body.unassigned_bank(param)).collect();
    }
    let mut banks = vec![Some(Bank::Vector); operands.len()];
    let is_accumulator = |word: &Value| body.unassigned_bank(*word) == Some(Bank::Accumulator);
    for (index, group) in body.operand_groups(op).enumerate() {
        let is_data =
            index == 1 && row.format.is_memory() && row.has(Flags::STORE) && !row.has(Flags::LOAD | Flags::PAIRED);
        let is_whole = operands[group.range()].iter().all(is_accumulator);
        if row.format == Format::Mfma && group.range().end == operands.len() {
            banks[group.range()].fill(body.unassigned_bank(body.result(op)));
        } else if is_whole && (is_data || row.format == Format::Mfma && index < 2)
            || body.def_op(operands[group.range().start]).is_some_and(|def| body.row(def).results() == [Kind::A])
            || body.opcode(op) == isa::v_accvgpr_read_b32
        {
            banks[group.range()].fill(None);
        }
    }
    banks
}

/// A copy of a word in the other bank.
fn copy_across(body: &mut Body, word: Value, user: Op, ops: &mut Vec<Op>) -> Value {
    let def = body
        .def_op(word)
        .filter(|&def| matches!(body.opcode(def), isa::v_mov_b32 | isa::v_mov_b64) && body.raw_props(def) == 0);
    let moved = def.map(|def| body.operand(def, word.index() - body.result(def).index()));
    let constant = moved.filter(|&moved| {
        body.immediate(moved).is_some_and(|bits| inline_constant(Kind::B32, bits.into(), false).is_some())
    });
    let (opcode, bank) = match body.unassigned_bank(word) {
        Some(Bank::Vector) => (isa::v_accvgpr_write_b32, Bank::Accumulator),
        _ => (isa::v_accvgpr_read_b32, Bank::Vector),
    };
    let op = body.create(opcode, &[constant.unwrap_or(word)], &[bank.ty()], 0, body.loc(user));
    ops.push(op);
    body.result(op)
}
