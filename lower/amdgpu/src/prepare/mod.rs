//! The passes that ready portable IR for selection.

pub(crate) mod atomics;
pub(crate) mod expand;
mod irreducible;
pub(crate) mod normalize;
pub(crate) mod plan;
pub(crate) mod signatures;
pub(crate) mod waterfall;

use stepwell_dialects::Emit;
use stepwell_ir::{Block, Body, Builder, Edge, Value};

/// Sends several edges to `target` through one new block, whose arguments are the values in which they differ.
fn merge_edges(body: &mut Body, edges: &[Edge], target: Block) -> Block {
    let (block, mut args) = (body.add_block(Body::ROOT, &[]), edges[0].args(body).to_vec());
    let differs: Vec<bool> =
        (0..args.len()).map(|index| edges.iter().any(|edge| edge.args(body)[index] != args[index])).collect();
    for (arg, _) in args.iter_mut().zip(&differs).filter(|(_, differs)| **differs) {
        *arg = body.add_block_arg(block, body.ty(*arg));
    }
    Builder::new(body, block).jump(target, &args);
    for edge in edges {
        body.edit_successors(body.terminator(edge.from), |_, index, successor, args| {
            if index == edge.index as usize {
                let mut differs = differs.iter();
                args.retain(|_| differs.next() == Some(&true));
                *successor = block;
            }
        });
    }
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
