//! Removes the words that nothing with an effect needs, block arguments included.

use stepwell_dialect_amdgpu::{Flags, Memory};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Value, ValueDef};

use crate::function::STACK_POINTER;
use crate::machine::Machine;

/// Whether an op must stay even if nothing uses its results.
#[inline]
fn has_effect(body: &Body, op: Op) -> bool {
    let row = body.row(op);
    row.has(Flags::EFFECT | Flags::STORE | Flags::TO_LDS | Flags::JUMP | Flags::BRANCH | Flags::END)
        || row.has(Flags::LOAD) && body.props::<Memory>(op).ordered
        || body.results(op).next().is_some_and(|result| body.reg(result) == STACK_POINTER)
}

/// Blocks are swept from the last, so uses are met before definitions. Only what goes round a loop is met too late.
pub(crate) fn remove(body: &mut Body) {
    let blocks = body.code_blocks().to_vec();
    let (mut is_used, mut is_needed) = (vec![false; body.value_count()], vec![false; body.op_count()]);
    // The jumps that pass arguments to each block, as linked lists.
    let (mut first_jump, mut next_jump) = (vec![None::<Block>; body.block_count()], vec![None; body.block_count()]);
    let mut arg_index = Vec::new();
    for &block in &blocks {
        for (arg, index) in body.block_args(block).iter().zip(0u32..) {
            arg_index.resize(body.value_count(), 0);
            arg_index[arg.index()] = index;
        }
        if let [successor] = body.block_successors(block) {
            next_jump[block.index()] = first_jump[successor.block.index()].replace(block);
        }
    }
    let (mut is_swept, mut late) = (vec![false; body.block_count()], Vec::<Value>::new());
    for &block in blocks.iter().rev() {
        for &op in body.ops(block).iter().rev() {
            if body.results(op).any(|result| is_used[result.index()]) || has_effect(body, op) {
                is_needed[op.index()] = true;
                body.own_operands(op).iter().for_each(|value| is_used[value.index()] = true);
            }
        }
        is_swept[block.index()] = true;
        for (index, arg) in body.block_args(block).iter().enumerate() {
            for from in std::iter::successors(first_jump[block.index()], |from| next_jump[from.index()]) {
                let passed = body.operand(body.terminator(from), index);
                if is_used[arg.index()]
                    && !std::mem::replace(&mut is_used[passed.index()], true)
                    && is_swept[from.index()]
                {
                    late.push(passed);
                }
            }
        }
    }
    while let Some(value) = late.pop() {
        let mut mark = |value: Value| {
            if !std::mem::replace(&mut is_used[value.index()], true) {
                late.push(value);
            }
        };
        match body.def(value) {
            ValueDef::Result(op) if !std::mem::replace(&mut is_needed[op.index()], true) => {
                body.operands(op).iter().copied().for_each(mark);
            }
            ValueDef::Argument(block) => {
                let index = arg_index[value.index()] as usize;
                let jumps = std::iter::successors(first_jump[block.index()], |from| next_jump[from.index()]);
                jumps.for_each(|from| mark(body.operand(body.terminator(from), index)));
            }
            _ => {}
        }
    }
    for &block in &blocks {
        let jump = body.terminator(block);
        if let [successor] = *body.successors(jump)
            && body.block_args(successor.block).iter().any(|arg| !is_used[arg.index()])
        {
            body.edit_successors(jump, |body, _, _, args| {
                let mut params = body.block_args(successor.block).iter();
                args.retain(|_| params.next().is_some_and(|param| is_used[param.index()]));
            });
        }
    }
    for block in blocks {
        body.block_args_mut(block).retain(|arg| is_used[arg.index()]);
        body.ops_mut(block).retain(|op| is_needed[op.index()]);
    }
    let mut constants = std::mem::take(body.ops_mut(body.entry()));
    constants.retain(|&op| body.results(op).all(|result| is_used[result.index()]));
    *body.ops_mut(body.entry()) = constants;
}
