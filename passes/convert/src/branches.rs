//! Branching in the middle of a block, in a function without nested regions.

use stepwell_dialects::Emit;
use stepwell_ir::{Body, Build, Builder, Cfg, Op, Result, Rewrite, Value, rewrite};

/// Gives the values that `then` builds if the condition holds, and else `otherwise`. The builder moves past both.
pub fn when<const N: usize>(
    b: &mut Builder<'_>,
    condition: Value,
    otherwise: [Value; N],
    then: impl FnOnce(&mut Builder<'_>) -> [Value; N],
) -> [Value; N] {
    let types = otherwise.map(|value| b.ty(value));
    let (taken, join) = (b.body.add_block(Body::ROOT, &[]), b.body.add_block(Body::ROOT, &types));
    b.branch_if(condition, (taken, &[]), (join, &otherwise));
    b.block = taken;
    let values = then(b);
    b.jump(join, &values);
    b.block = join;
    std::array::from_fn(|index| b.body.block_args(join)[index])
}

/// [`rewrite`], for a `visit` that may use [`when`]. The new blocks end up in the order in which they run.
pub fn rewrite_with_branches(
    body: &mut Body,
    visit: impl FnMut(&mut Builder<'_>, Op) -> Result<Rewrite>,
) -> Result<()> {
    let blocks = body.block_count();
    rewrite(body, visit)?;
    if body.block_count() != blocks {
        *body.blocks_mut(Body::ROOT) = Cfg::reverse_postorder(body, Body::ROOT);
    }
    Ok(())
}
