//! The passes that work on loops.

mod hoist;
mod rotate;
mod unroll;

use stepwell_dialects::Emit;
use stepwell_ir::{Block, Body, Builder, Cfg, Dominators};

use crate::Pass;
use crate::analysis::{Loop, Loops};

/// Moves invariant code out of loops.
pub static HOIST: Pass =
    Pass::function("loop-invariant-code-motion", "Move what is the same in every round out of loops", hoist::run);

/// Moves the test of a loop to its end.
pub static ROTATE: Pass =
    Pass::function("rotate-loops", "Move the test of a loop from its top to its bottom", rotate::run);

/// Unrolls loops.
pub static UNROLL: Pass =
    Pass::function("unroll-loops", "Unroll small loops that run a known number of rounds", unroll::run);

/// The loops of a function, if it has any and no nested regions.
fn analyse(body: &Body) -> Option<(Cfg, Dominators, Loops)> {
    let cfg = (body.blocks(Body::ROOT).len() > 1 && !body.has_nested_regions()).then(|| Cfg::new(body, Body::ROOT))?;
    let dominators = Dominators::new(&cfg);
    let loops = Some(Loops::new(&cfg, &dominators)).filter(|loops| !loops.is_empty())?;
    Some((cfg, dominators, loops))
}

/// Sends the edges into a loop through a new block, which jumps to its header.
fn new_preheader(body: &mut Body, cfg: &Cfg, loops: &Loops, this: Loop) -> Block {
    let header = loops.header(this);
    let types: Vec<_> = body.block_args(header).iter().map(|&arg| body.ty(arg)).collect();
    let block = body.add_block(Body::ROOT, &types);
    let args = body.block_args(block).to_vec();
    Builder { loc: body.loc(body.terminator(header)), body, block }.jump(header, &args);
    for edge in cfg.predecessors(header).iter().filter(|edge| !loops.contains(cfg, this, edge.from)) {
        body.set_successor_block(body.terminator(edge.from), edge.index as usize, block);
    }
    block
}
