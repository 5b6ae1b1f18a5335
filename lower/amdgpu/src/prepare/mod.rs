//! The passes that ready portable IR for selection.

pub(crate) mod expand;
mod irreducible;
pub(crate) mod normalize;
pub(crate) mod plan;
pub(crate) mod waterfall;

use stepwell_dialects::Emit;
use stepwell_ir::{Block, Body, Builder, Edge, Type, Value};

/// A new block that takes the arguments of `target` and jumps to it.
fn block_before(body: &mut Body, target: Block) -> Block {
    let types: Vec<Type> = body.block_args(target).iter().map(|&arg| body.ty(arg)).collect();
    let block = body.add_block(Body::ROOT, &types);
    let args = body.block_args(block).to_vec();
    Builder::new(body, block).jump(target, &args);
    block
}

/// Puts a new block on an edge. It has no arguments, and passes those of the edge on.
fn split_edge(body: &mut Body, edge: Edge) -> Block {
    let (terminator, middle) = (body.terminator(edge.from), body.add_block(Body::ROOT, &[]));
    body.edit_successors(terminator, |body, index, block, args| {
        if index == edge.index as usize {
            let loc = body.loc(terminator);
            Builder { body, block: middle, loc }.jump(std::mem::replace(block, middle), args);
            args.clear();
        }
    });
    middle
}

/// A constant that `make` builds, placed in the entry block.
fn entry_constant(body: &mut Body, make: impl FnOnce(&mut Builder<'_>) -> Value) -> Value {
    Builder::before_terminator(body, body.entry(), make)
}
