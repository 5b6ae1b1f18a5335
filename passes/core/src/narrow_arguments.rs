//! Passes 32 bits between blocks where an `i64` is known to fit them, as most counters and indices do.
//!
//! The casts that this leaves are for `canonicalize`, which then computes the counter's steps in 32 bits too.

use stepwell_dialects::Emit;
use stepwell_ir::{Body, Builder, Cfg, Result, Type};

use crate::analysis::Facts;
use crate::{Function, Pass};

/// Narrows block arguments.
pub static NARROW_ARGUMENTS: Pass =
    Pass::function("narrow-arguments", "Pass 32 bits between blocks where 64 are not needed", run);

fn run(function: &mut Function<'_>) -> Result<()> {
    let mut args = function.body.blocks(Body::ROOT)[1..].iter().flat_map(|&block| function.body.block_args(block));
    if args.all(|&arg| function.body.ty(arg) != Type::I64) {
        return Ok(());
    }
    let cfg = Cfg::new(function.body, Body::ROOT);
    Cfg::drop_blocks_outside(function.body, Body::ROOT, cfg.order());
    let (facts, body) = (Facts::of(function, &cfg), &mut *function.body);
    for &block in &cfg.order()[1..] {
        let ops = std::mem::take(body.ops_mut(block));
        let mut narrowed = Vec::new();
        for index in 0..body.block_args(block).len() {
            let (arg, fact) = (body.block_args(block)[index], facts.get(body, body.block_args(block)[index]));
            if body.ty(arg) == Type::I64 && fact.fits_signed(32) {
                let narrow = body.add_block_arg(block, Type::I32);
                body.block_args_mut(block).swap_remove(index);
                let wide = Builder::new(body, block).resize(narrow, Type::I64, true);
                body.replace_value(arg, wide);
                narrowed.push(index);
            }
        }
        body.ops_mut(block).extend(ops);
        for (edge, &index) in
            cfg.predecessors(block).iter().flat_map(|edge| narrowed.iter().map(move |index| (edge, index)))
        {
            let (wide, op) = (edge.args(body)[index], body.terminator(edge.from));
            let position = body.successor_range(op, edge.index as usize).start + index;
            body.operands_mut(op)[position] =
                Builder::before_terminator(body, edge.from, |b| b.resize(wide, Type::I32, true));
        }
    }
    body.resolve_all();
    Ok(())
}
