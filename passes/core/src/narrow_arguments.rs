//! Passes 32 bits between blocks where an `i64` is known to fit them, as most counters and indices do.

use rustc_hash::FxHashMap;
use stepwell_dialects::arith::{self, Overflow, Wrap};
use stepwell_dialects::{Emit, ptr};
use stepwell_ir::{Block, Body, Build, Builder, Cfg, Result, Rewrite, Type, Value};

use crate::analysis::Facts;
use crate::simplify::{Effort, clean_up, sweep};
use crate::{Function, Pass};

/// Narrows block arguments.
pub static NARROW_ARGUMENTS: Pass =
    Pass::function("narrow-arguments", "Pass 32 bits between blocks where 64 are not needed", run);

fn run(function: &mut Function<'_>) -> Result<()> {
    let mut args = function.body.blocks(Body::ROOT)[1..].iter().flat_map(|&block| function.body.block_args(block));
    if args.all(|&arg| function.body.ty(arg) != Type::I64) {
        return Ok(());
    }
    let cfg = function.body.graph();
    if !cfg.order()[1..].iter().any(|&block| may_have_narrow_argument(function.body, &cfg, block)) {
        return Ok(());
    }
    Cfg::drop_blocks_outside(function.body, Body::ROOT, cfg.order());
    let (facts, body) = (Facts::of(function, &cfg), &mut *function.body);
    let fits = |body: &Body, value| body.ty(value) == Type::I64 && facts.get(body, value).fits_signed(32);
    // Each add that a narrowed argument takes, and whether neither of its terms is negative.
    let mut steps = FxHashMap::default();
    let plans: Vec<(Block, Vec<usize>)> = cfg.order()[1..]
        .iter()
        .map(|&block| {
            (
                block,
                (0..body.block_args(block).len())
                    .filter(|&index| fits(body, body.block_args(block)[index]))
                    .collect::<Vec<_>>(),
            )
        })
        .filter(|(_, indices)| !indices.is_empty())
        .collect();
    if plans.is_empty() {
        return Ok(());
    }
    for (block, indices) in plans {
        for (edge, &index) in
            cfg.predecessors(block).iter().flat_map(|edge| indices.iter().map(move |index| (edge, index)))
        {
            let (wide, op) = (edge.args(body)[index], body.terminator(edge.from));
            steps.extend(
                body.defined_by::<arith::AddI>(wide)
                    .filter(|add| [wide, add.lhs, add.rhs].iter().all(|&value| fits(body, value)))
                    .map(|add| (wide, [add.lhs, add.rhs].iter().all(|&term| facts.get(body, term).is_non_negative()))),
            );
            let position = body.successor_range(op, edge.index as usize).start + index;
            body.operands_mut(op)[position] =
                Builder::before_terminator(body, edge.from, |b| b.resize(wide, Type::I32, true));
        }
        let ops = std::mem::take(body.ops_mut(block));
        for index in indices {
            let narrow = body.add_block_arg(block, Type::I32);
            let (arg, wide) = (
                body.block_args_mut(block).swap_remove(index),
                Builder::new(body, block).resize(narrow, Type::I64, true),
            );
            body.replace_value(arg, wide);
        }
        body.ops_mut(block).extend(ops);
    }
    // Behind the casts a counter is not recognised, so its step must say that it does not wrap.
    sweep(function, Effort::Simplify, |s, op| {
        let Some(add) = s.body.view::<arith::AddI>(op).filter(|_| steps.contains_key(&s.body.result(op))) else {
            return Ok(Rewrite::Keep);
        };
        let [lhs, rhs] = [add.lhs, add.rhs].map(|term| s.resize(term, Type::I32, true));
        let wrap = if steps[&s.body.result(op)] { Wrap::all() } else { Wrap::NSW };
        let sum = s.build(arith::AddI { lhs, rhs, flags: Overflow { wrap } });
        Ok(Rewrite::With(s.resize(sum, Type::I64, true)))
    })?;
    clean_up(function);
    Ok(())
}

/// A quick look that spares most functions their facts: only its loop's test bounds a counter, and nothing a loaded value.
fn may_have_narrow_argument(body: &Body, cfg: &Cfg, block: Block) -> bool {
    let may_be_narrow = |index: usize, arg: Value| {
        cfg.predecessors(block).iter().all(|edge| {
            let incoming = edge.args(body)[index];
            if cfg.number(edge.from) < cfg.number(block) {
                return may_fit(body, incoming, 3);
            }
            let test = body.own_operands(body.terminator(edge.from)).first().and_then(|&test| body.def_op(test));
            test.is_some_and(|test| body.operands(test).iter().any(|side| [arg, incoming].contains(side)))
        })
    };
    body.block_args(block)
        .iter()
        .enumerate()
        .any(|(index, &arg)| body.ty(arg) == Type::I64 && may_be_narrow(index, arg))
}

/// If another argument that this depends on may fit, that one is found by itself.
fn may_fit(body: &Body, value: Value, depth: u32) -> bool {
    body.def_op(value).is_some_and(|op| match body.opcode(op) {
        arith::AddI | arith::SubI | arith::MulI | arith::ShLI | arith::OrI | arith::XOrI => {
            depth == 0 || body.operands(op).iter().all(|&operand| may_fit(body, operand, depth - 1))
        }
        opcode => opcode != ptr::Load,
    })
}
