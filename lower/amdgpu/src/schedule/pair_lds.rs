//! Joins two LDS loads or stores of one base into one instruction with two offsets.

use stepwell_dialect_amdgpu::{Flags, Format, Memory, isa};
use stepwell_ir::{Body, Op, Opcode, Props, Result, Type, Value};
use stepwell_passes::Function;

use super::graph::may_overlap;
use crate::machine::{Machine, require_machine_code, row_after};

/// How many accesses back a partner is looked for.
const SEARCHED: usize = 12;

/// An instruction, its paired form, and the bytes of its element.
const PAIRED: [(Opcode, Opcode, i32); 4] = [
    (isa::ds_read_b32, isa::ds_read2_b32, 4),
    (isa::ds_read_b64, isa::ds_read2_b64, 8),
    (isa::ds_write_b32, isa::ds_write2_b32, 4),
    (isa::ds_write_b64, isa::ds_write2_b64, 8),
];

fn join(body: &mut Body, first: Op, second: Op) -> Option<Op> {
    let (_, opcode, size) =
        PAIRED.into_iter().find(|forms| [first, second].iter().all(|&op| body.opcode(op) == forms.0))?;
    let [a, b] = [first, second].map(|op| body.props::<Memory>(op));
    (body.operand(first, 0) == body.operand(second, 0) && a.offset != b.offset).then_some(())?;
    let fits = |unit: i32| [a, b].iter().all(|memory| memory.offset % unit == 0 && memory.offset / unit < 256);
    let (opcode, unit) = [(opcode, size), (row_after(opcode, 1), 64 * size)].into_iter().find(|form| fits(form.1))?;
    let memory = Memory {
        offset: (a.offset / unit) | ((b.offset / unit) << 8),
        object: if a.object == b.object { a.object } else { 0 },
        ..a
    };
    let operands: Vec<Value> = body.operands(first).iter().chain(&body.operands(second)[1..]).copied().collect();
    let old = body.results(first).chain(body.results(second));
    let types: Vec<Type> = old.clone().map(|result| body.ty(result)).collect();
    let joined = body.create(opcode, &operands, &types, memory.pack(), body.loc(first));
    old.zip(body.results(joined)).for_each(|(old, new)| body.replace_value(old, new));
    Some(joined)
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (body, mut has_changed) = (&mut *function.body, false);
    if !body.may_hold(&PAIRED.map(|forms| forms.0)) {
        return Ok(());
    }
    // The indices of the accesses since the last op that none may cross.
    let mut recent: Vec<usize> = Vec::new();
    for block in body.code_blocks().to_vec() {
        let mut erased = Vec::new();
        recent.clear();
        for index in 0..body.ops(block).len() {
            let (op, row) = (body.ops(block)[index], body.row(body.ops(block)[index]));
            let is_access = row.has(Flags::LOAD | Flags::STORE);
            if row.has(Flags::EFFECT | Flags::TO_LDS)
                || is_access && (row.format == Format::Flat || body.props::<Memory>(op).ordered)
            {
                recent.clear();
            } else if is_access && row.format == Format::Ds {
                body.resolve_operands(op);
                // A load moves up to its partner, and a store moves down.
                let is_store = row.has(Flags::STORE);
                let partner = (recent.len().saturating_sub(SEARCHED)..recent.len()).rev().find_map(|at| {
                    let earlier = body.ops(block)[recent[at]];
                    let (moved, mut between) = (
                        if is_store { earlier } else { op },
                        recent[at + 1..].iter().map(|&index| body.ops(block)[index]),
                    );
                    let is_candidate = body.opcode(earlier) == body.opcode(op)
                        && body.operands(earlier).first() == body.operands(op).first();
                    let is_free = is_candidate
                        && between.all(|other| {
                            !(is_store || body.row(other).has(Flags::STORE)) || !may_overlap(body, moved, other)
                        });
                    Some((at, is_free.then(|| join(body, earlier, op))??))
                });
                match partner {
                    Some((at, joined)) if is_store => {
                        erased.push(recent.remove(at));
                        recent.push(index);
                        body.ops_mut(block)[index] = joined;
                    }
                    Some((at, joined)) => {
                        erased.push(index);
                        body.ops_mut(block)[recent[at]] = joined;
                    }
                    None => recent.push(index),
                }
            }
        }
        if erased.is_empty() {
            continue;
        }
        has_changed = true;
        erased.sort_unstable();
        let mut indices = 0..;
        body.ops_mut(block).retain(|_| erased.binary_search(&indices.next().unwrap_or(0)).is_err());
    }
    if has_changed {
        body.resolve_all();
    }
    Ok(())
}
