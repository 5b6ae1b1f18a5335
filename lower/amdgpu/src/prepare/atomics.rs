//! Atomics that need a branch around them: those that may hit the stack, and those that one lane can do for its wave.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::memory::{Access, AtomicKind};
use stepwell_dialects::{Constants, Emit, PointerType, Space, math, rocdl, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Build, Builder, Op, Opcode, Props, Result, Rewrite, Type, Value, rewrite};
use stepwell_passes::Function;
use stepwell_passes::analysis::Uniformity;

use super::expand::halves;

/// Ends the builder's block in a branch, and gives the value of the side that each lane took.
fn either(
    builder: &mut Builder<'_>,
    condition: Value,
    ty: Type,
    mut side: impl FnMut(&mut Builder<'_>, bool) -> Value,
) -> Value {
    let [yes, no, after] = [&[][..], &[], &[ty]].map(|types| builder.body.add_block(Body::ROOT, types));
    builder.branch_if(condition, (yes, &[]), (no, &[]));
    for (block, holds) in [(yes, true), (no, false)] {
        builder.block = block;
        let value = side(builder, holds);
        builder.jump(after, &[value]);
    }
    builder.block = after;
    builder.body.block_args(after)[0]
}

/// A 64-bit flat atomic does not work on scratch, so such an address gets a private access. LLVM does the same.
pub(crate) fn guard(function: &mut Function<'_>) -> Result<()> {
    let (body, layout) = (&mut *function.body, function.layout);
    let needs_guard = |body: &Body, op: Op| {
        matches!(body.opcode(op), sw::AtomicRmw | sw::CompareExchange)
            && body.ty(body.operand(op, 0)).space() == Some(Space::GENERIC)
            && layout.store_size(body.ty(body.result(op))) == 8
            && !body.props::<Access>(op).not_private
    };
    if !body.may_hold(&[sw::AtomicRmw, sw::CompareExchange]) || !body.root_ops().any(|op| needs_guard(body, op)) {
        return Ok(());
    }
    rewrite(body, |builder, op| {
        if !needs_guard(builder.body, op) {
            return Ok(Rewrite::Keep);
        }
        let (pointer, ty) = (builder.body.operand(op, 0), builder.ty(builder.body.result(op)));
        let is_private = builder.build(rocdl::IsPrivate { pointer });
        Ok(Rewrite::With(either(builder, is_private, ty, |builder, is_private| {
            let mut operands = builder.body.operands(op).to_vec();
            if is_private {
                operands[0] = builder.convert(sw::SpaceCast, pointer, Space::PRIVATE.pointer());
            }
            let access = Access { not_private: !is_private, ..builder.body.props(op) };
            builder.emit(builder.body.opcode(op), &operands, ty, access.pack())
        })))
    })
}

/// The op that an atomic applies, if doing that many times over is as cheap as doing it once.
fn repeatable(body: &Body, op: Op) -> Option<(sw::AtomicRmw, Opcode)> {
    let atomic = body.view::<sw::AtomicRmw>(op).filter(|atomic| !atomic.access.volatile)?;
    let opcode = match (atomic.access.kind, body.ty(atomic.value)) {
        (AtomicKind::Add, Type::I32 | Type::I64) => arith::AddI,
        (AtomicKind::Sub, Type::I32 | Type::I64) => arith::SubI,
        (AtomicKind::And, Type::I32 | Type::I64) => arith::AndI,
        (AtomicKind::Or, Type::I32 | Type::I64) => arith::OrI,
        (AtomicKind::MaxS, Type::I32) => arith::MaxSI,
        (AtomicKind::MinS, Type::I32) => arith::MinSI,
        (AtomicKind::MaxU, Type::I32) => arith::MaxUI,
        (AtomicKind::MinU, Type::I32) => arith::MinUI,
        _ => return None,
    };
    matches!(body.ty(atomic.address).space(), Some(Space::GLOBAL | Space::SHARED)).then_some((atomic, opcode))
}

/// Where all lanes apply one value to one address, the first does it for them all. Each gets the result that it would
/// have got if they had gone in their order.
pub(crate) fn combine(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    if !body.may_hold(&[sw::AtomicRmw]) || body.root_ops().all(|op| repeatable(body, op).is_none()) {
        return Ok(());
    }
    let uniformity = Uniformity::new(body, function.symbol);
    let Some(nesting) = uniformity.nesting() else { return Ok(()) };
    let mut combined = rustc_hash::FxHashSet::default();
    for (position, &block) in nesting.order().iter().enumerate() {
        let is_uniform = |&op: &Op| body.operands(op).iter().all(|&value| uniformity.is_uniform_at(value, position));
        let candidates = body.ops(block).iter().copied().filter(|&op| repeatable(body, op).is_some());
        combined.extend(candidates.filter(is_uniform));
    }
    if combined.is_empty() {
        return Ok(());
    }
    let uses = body.use_counts();
    rewrite(body, |builder, op| {
        let Some((atomic, opcode)) = repeatable(builder.body, op).filter(|_| combined.contains(&op)) else {
            return Ok(Rewrite::Keep);
        };
        let (ty, accumulates) = (builder.ty(atomic.value), matches!(opcode, arith::AddI | arith::SubI));
        let (active, rank) = active_lanes(builder);
        let is_first = builder.compare_int(IntPredicate::Eq, rank, 0);
        let is_used = uses[builder.body.result(op).index()] != 0;
        let old = either(builder, is_first, ty, |builder, is_first| {
            let done = is_first.then(|| {
                let count = accumulates.then(|| builder.apply(math::CtPop, &[active]));
                let value = count.map_or(atomic.value, |count| times(builder, atomic.value, count));
                builder.build(sw::AtomicRmw { value, ..atomic })
            });
            done.filter(|_| is_used).unwrap_or_else(|| builder.poison(ty))
        });
        if !is_used {
            return Ok(Rewrite::Erase);
        }
        let old = builder.build(rocdl::ReadFirstLane { value: old });
        let earlier = if accumulates { times(builder, atomic.value, rank) } else { atomic.value };
        let seen = builder.apply(opcode, &[old, earlier]);
        Ok(Rewrite::With(if accumulates { seen } else { builder.select(is_first, old, seen) }))
    })
}

/// The mask of the active lanes, and how many of them come before each.
fn active_lanes(builder: &mut Builder<'_>) -> (Value, Value) {
    let (condition, base) = (builder.int(Type::I1, 1), builder.int(Type::I32, 0));
    let active = builder.build_as(Type::I64, rocdl::Ballot { condition });
    let [low, high] = halves(builder, active);
    let base = builder.build(rocdl::MbcntLo { mask: low, base });
    (active, builder.build(rocdl::MbcntHi { mask: high, base }))
}

fn times(builder: &mut Builder<'_>, value: Value, count: Value) -> Value {
    let count = builder.resize(count, builder.ty(value), false);
    if builder.body.const_int(value) == Some(1) { count } else { builder.mul(count, value) }
}
