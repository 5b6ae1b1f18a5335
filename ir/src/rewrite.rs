//! One sweep over a function that keeps, erases or replaces each op.

use crate::{Body, Build, Builder, Cfg, Loc, Op, Region, Result, Value};

/// What becomes of an op in [`rewrite`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rewrite {
    /// It stays, after the ops that were just built.
    Keep,
    /// It goes. Its results are unused, or were given to [`Body::replace_value`].
    Erase,
    /// It goes, and this value replaces its one result.
    With(Value),
}

/// Calls `visit` on each op after those that define its operands, with the operands resolved and with a builder that
/// stands just before it. The ops in an op's regions come first. Unreachable blocks are dropped.
///
/// New ops are not visited. `visit` may end the builder's block and move it to a new one, which gets the ops that follow.
pub fn rewrite(body: &mut Body, mut visit: impl FnMut(&mut Builder<'_>, Op) -> Result<Rewrite>) -> Result<()> {
    rewrite_region(body, Body::ROOT, &mut visit)
}

fn rewrite_region(
    body: &mut Body,
    region: Region,
    visit: &mut impl FnMut(&mut Builder<'_>, Op) -> Result<Rewrite>,
) -> Result<()> {
    let graph = (body.blocks(region).len() > 1).then(|| body.graph_of(region));
    let only = body.blocks(region).first().copied();
    let order = graph.as_ref().map_or(only.as_slice(), |graph| graph.order());
    Cfg::drop_blocks_outside(body, region, order);
    let (mut ops, has_regions) = (Vec::with_capacity(256), body.may_have_nested_regions());
    for &block in order {
        ops.clear();
        ops.append(body.ops_mut(block));
        let mut builder = Builder { body, block, loc: Loc::UNKNOWN };
        for &op in &ops {
            builder.body.resolve_operands(op);
            if has_regions {
                std::hint::cold_path();
                builder.body.regions(op).try_for_each(|nested| rewrite_region(builder.body, nested, visit))?;
            }
            builder.loc = builder.body.loc(op);
            match visit(&mut builder, op)? {
                Rewrite::Keep => builder.append(op),
                Rewrite::Erase => {}
                Rewrite::With(value) => builder.body.replace_value(builder.body.result(op), value),
            }
        }
    }
    Ok(())
}
