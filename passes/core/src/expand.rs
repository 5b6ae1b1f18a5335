//! Expands the ops that need blocks of their own, or that must be seen whole.
//! What it builds may have any type, as `legalize` comes after it.

mod atomics;
mod divisibility;
mod long_division;
mod switches;
mod transfers;

use stepwell_dialects::{Emit, arith, cf, sw};
use stepwell_ir::{Block, Body, Build, Builder, Op, Opcode, Result, Rewrite, Type, Value, rewrite};

use crate::{Function, Pass};

/// Expands block copies.
pub static EXPAND_TRANSFERS: Pass =
    Pass::function("expand-transfers", "Turn memcpy, memmove and memset into loads and stores", |function| {
        let (target, layout) = (function.env.require_target()?, function.layout);
        const TRANSFERS: [Opcode; 3] = [sw::MemCopy, sw::MemMove, sw::MemSet];
        expand_where(
            function,
            &TRANSFERS,
            |body, op| TRANSFERS.contains(&body.opcode(op)),
            |b, op| transfers::expand(b, op, target, layout),
        )
    });

/// Expands switches, atomics and long divisions.
pub static EXPAND_CONTROL: Pass = Pass::function(
    "expand-control",
    "Turn switches, the atomics that the target lacks and long divisions into branches",
    |function| {
        let (target, layout) = (function.env.require_target()?, function.layout);
        let is_candidate = |body: &Body, op| match body.opcode(op) {
            arith::CmpI => divisibility::operands(body, op).is_some(),
            arith::DivSI | arith::DivUI | arith::RemSI | arith::RemUI => {
                body.ty(body.result(op)).element().int_bits() > Some(64)
            }
            cf::Switch | sw::AtomicRmw | sw::CompareExchange | arith::RemF => true,
            _ => false,
        };
        let opcodes = [
            cf::Switch,
            sw::AtomicRmw,
            sw::CompareExchange,
            arith::RemF,
            arith::DivSI,
            arith::DivUI,
            arith::RemSI,
            arith::RemUI,
        ];
        expand_where(function, &opcodes, is_candidate, |b, op| match b.body.opcode(op) {
            cf::Switch => Ok(switches::expand(b, op, target.has_jump_tables())),
            arith::CmpI => Ok(divisibility::expand(b, op)),
            sw::AtomicRmw | sw::CompareExchange => atomics::expand(b, op, target, layout),
            _ => Ok(long_division::expand(b, op)),
        })
    },
);

/// There is no candidate unless the function has one of the `opcodes`.
fn expand_where(
    function: &mut Function<'_>,
    opcodes: &[Opcode],
    is_candidate: impl Fn(&Body, Op) -> bool,
    expand: impl Fn(&mut Builder<'_>, Op) -> Result<Rewrite>,
) -> Result<()> {
    if !function.body.may_hold(opcodes) || !function.body.root_ops().any(|op| is_candidate(function.body, op)) {
        return Ok(());
    }
    rewrite(function.body, |b, op| if is_candidate(b.body, op) { expand(b, op) } else { Ok(Rewrite::Keep) })
}

fn new_block(b: &mut Builder<'_>, types: &[Type]) -> Block {
    b.body.add_block(Body::ROOT, types)
}

/// Builds a loop that runs at least once. `step` gives the next state and whether to go on; the last state is returned.
fn repeat<const N: usize>(
    b: &mut Builder<'_>,
    first: [Value; N],
    step: impl FnOnce(&mut Builder<'_>, [Value; N]) -> ([Value; N], Value),
) -> [Value; N] {
    let header = new_block(b, &first.map(|value| b.ty(value)));
    b.jump(header, &first);
    b.block = header;
    let (next, goes_on) = step(b, std::array::from_fn(|index| b.body.block_args(header)[index]));
    let exit = new_block(b, &[]);
    b.branch_if(goes_on, (header, &next), (exit, &[]));
    b.block = exit;
    next
}

/// Builds code that runs only if `condition` holds.
fn when(b: &mut Builder<'_>, condition: Value, build: impl FnOnce(&mut Builder<'_>)) {
    let (inside, after) = (new_block(b, &[]), new_block(b, &[]));
    b.branch_if(condition, (inside, &[]), (after, &[]));
    b.block = inside;
    build(b);
    b.jump(after, &[]);
    b.block = after;
}
