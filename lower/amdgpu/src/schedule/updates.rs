//! Keeps the update of a loop's variable after the last use of its old value, so that both can have one register.

use stepwell_dialect_amdgpu::{Flags, Reg};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Block, Body, Op, Value};
use stepwell_passes::analysis::Nesting;

use crate::machine::Machine;

/// How many ops an update may be moved past.
const REACH: usize = 256;

/// For each value that goes round a loop, the argument of the header that it becomes. Empty if there are no loops.
pub(super) fn carried(body: &Body, nesting: &Nesting) -> Vec<PackedOption<Value>> {
    let mut params = Vec::new();
    for range in (0..nesting.order().len()).map(|position| nesting.loop_at(position)).filter(|range| !range.is_empty())
    {
        params.resize(body.value_count(), None.into());
        let args = body.operands(body.terminator(nesting.order()[range.end - 1]));
        args.iter()
            .zip(body.block_args(nesting.order()[range.start]))
            .for_each(|(arg, &param)| params[arg.index()] = param.into());
    }
    params
}

/// Moves each plain update down to the last use of the old value, as far as its own users allow.
pub(super) fn delay(body: &mut Body, block: Block, carried: &[PackedOption<Value>]) {
    for index in (0..body.ops(block).len()).rev().take_while(|_| !carried.is_empty()) {
        let (ops, op) = (body.ops(block), body.ops(block)[index]);
        let Some(old) = body.results(op).next().and_then(|result| carried[result.index()].expand()) else { continue };
        let reads_special = |op: Op| body.operands(op).iter().any(|&word| body.reg(word).is_physical());
        if body.row(op).format.is_memory()
            || body.row(op).has(Flags::EFFECT)
            || body.row(op).passes != 0
            || reads_special(op)
        {
            continue;
        }
        let (first, count) = (body.result(op).index(), body.results(op).len());
        let uses_update =
            |later: &Op| body.operands(*later).iter().any(|word| word.index().wrapping_sub(first) < count);
        let passed = ops[index + 1..ops.len() - 1].iter().take(REACH).take_while(|later| !uses_update(later)).count();
        let Some(last) = ops[index + 1..][..passed].iter().rposition(|&later| body.operands(later).contains(&old))
        else {
            continue;
        };
        // It may set `scc`, so it must not land between two ops that hand one on.
        let reads_flag = |later: &&Op| {
            body.operands(**later).last().is_some_and(|&word| matches!(body.reg(word), Reg::SCC | Reg::M0))
        };
        let count = last + 1 + ops[index + last + 2..].iter().take_while(reads_flag).count();
        if count <= passed {
            body.ops_mut(block)[index..=index + count].rotate_left(1);
        }
    }
}
