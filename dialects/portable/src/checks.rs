//! Verifier hooks that several ops share, and those of `sw`. Nothing is known of a type kept as text, so it passes.

use std::cmp::Ordering;

use stepwell_ir::{Attrs, Body, Module, Op, Result, Surroundings, SymbolId, Type, bail, limits};

use crate::abi::{Signature, require_pointers};
use crate::global::Global;
use crate::memory::{self, AtomicKind, MemoryOp};
use crate::{DataLayout, PointerType, ptr, sw};

/// The types of the first operand and the first result, unless either is interned.
#[inline(always)]
fn ends(body: &Body, op: Op) -> Option<(Type, Type)> {
    let (from, to) = (body.ty(body.operand(op, 0)), body.ty(body.result(op)));
    (!from.is_interned() && !to.is_interned()).then_some((from, to))
}

pub(crate) fn same_lanes(body: &Body, op: Op) -> Result<()> {
    body.require(
        op,
        ends(body, op).is_none_or(|(from, to)| from.lanes() == to.lanes()),
        "must keep the number of lanes",
    )
}

pub(crate) fn same_operand_lanes(body: &Body, op: Op) -> Result<()> {
    let (first, second) = (body.ty(body.operand(op, 0)), body.ty(body.operand(op, 1)));
    let fits = first.lanes() == second.lanes() || first.is_interned() || second.is_int();
    body.require(op, fits, "needs operands with the same number of lanes")
}

#[inline(always)]
fn changes_width(body: &Body, op: Op, change: Ordering, rule: &str) -> Result<()> {
    let bits = |ty: Type| ty.element().scalar_bits().filter(|_| ty.element() != Type::INDEX);
    let fits = |(from, to)| bits(from).zip(bits(to)).is_some_and(|(from, to)| to.cmp(&from) == change);
    body.require(op, ends(body, op).is_none_or(fits), rule)?;
    same_lanes(body, op)
}

pub(crate) fn widens(body: &Body, op: Op) -> Result<()> {
    changes_width(body, op, Ordering::Greater, "must give a wider type")
}

pub(crate) fn narrows(body: &Body, op: Op) -> Result<()> {
    changes_width(body, op, Ordering::Less, "must give a narrower type")
}

pub(crate) fn same_width(body: &Body, op: Op) -> Result<()> {
    changes_width(body, op, Ordering::Equal, "must give a number of the same width")
}

pub(crate) fn same_total_width(body: &Body, op: Op) -> Result<()> {
    let bits = |ty: Type| Some(ty.element().scalar_bits()? * ty.lanes().unwrap_or(1));
    let fits = ends(body, op).is_none_or(|(from, to)| bits(from).is_some() && bits(from) == bits(to));
    body.require(op, fits, "must give numbers with as many bits as its operand")
}

pub(crate) fn ends_in_scalar(body: &Body, op: Op) -> Result<()> {
    let is_scalar = body.operands(op).last().is_some_and(|&last| body.ty(last).is_int());
    body.require(op, is_scalar, "needs a scalar integer as its last operand")
}

pub(crate) fn accesses_data(body: &Body, op: Op) -> Result<()> {
    use AtomicKind::*;
    use memory::Ordering::{AcqRel, Acquire, Release};
    let Some(MemoryOp { ty, access, .. }) = MemoryOp::of(body, op) else { return Ok(()) };
    let element = ty.element();
    let is_data = element.scalar_bits().is_some() || element.is_pointer() || ty.is_interned();
    body.require(op, is_data, "needs a number, a pointer or a vector of them")?;
    match body.opcode(op) {
        ptr::Load => body.require(op, !matches!(access.ordering, Release | AcqRel), "cannot release"),
        ptr::Store => body.require(op, !matches!(access.ordering, Acquire | AcqRel), "cannot acquire"),
        sw::AtomicRmw if access.kind != Exchange => {
            let is_float = matches!(access.kind, AddF | SubF | MaxNumF | MinNumF | MaximumF | MinimumF);
            body.require(
                op,
                if is_float { element.is_float() } else { element.is_int() },
                "has the wrong type for its kind",
            )
        }
        _ => Ok(()),
    }
}

pub(crate) fn verify_memset(body: &Body, op: Op) -> Result<()> {
    body.require(op, body.ty(body.operand(op, 1)).is_int(), "needs a scalar to fill with")?;
    ends_in_scalar(body, op)
}

pub(crate) fn verify_address(body: &Body, op: Op) -> Result<()> {
    let fits = match body.operands(op)[1..] {
        [] => true,
        [index] => body.ty(index) == Type::I32,
        _ => false,
    };
    body.require(op, fits, "can have one index, which is an `i32`")
}

pub(crate) fn verify_address_of(around: &Surroundings<'_>, op: Op) -> Result<()> {
    let (body, name) = (around.body, around.body.props::<sw::SymbolName>(op).name);
    if around.lookup(name).is_none() {
        bail!(body.loc(op), "`@{}` is not defined", body.cx().str(name));
    }
    Ok(())
}

/// The `sw.params` and `sw.result` of a call.
pub(crate) fn verify_passing(body: &Body, op: Op) -> Result<()> {
    let Some(attrs) = body.attrs(op) else { return Ok(()) };
    let signature = Signature::of_call(body, op);
    let fits = signature.is_well_formed(body.cx(), &Attrs::of(body.cx(), Some(attrs)));
    body.require(op, fits, "has `sw.params` or `sw.result` that do not account for its values")?;
    require_pointers(&signature.params, body.loc(op), |index| body.ty(sw::call_arguments(body, op)[index]))
}

pub(crate) fn verify_global(module: &Module, id: SymbolId) -> Result<()> {
    let (cx, symbol) = (&module.cx, &module.symbols[id]);
    let (global, name) = (Global::of(cx, symbol), cx.str(symbol.name));
    if global.size > limits::OBJECT_BYTES {
        bail!(symbol.loc, "`@{name}` is larger than {} bytes", limits::OBJECT_BYTES);
    }
    if global.bytes.is_some_and(|bytes| bytes.len() as u64 > global.size) {
        bail!(symbol.loc, "`@{name}` has more initial bytes than its size");
    }
    let layout = if global.relocations.is_empty() { DataLayout::default() } else { DataLayout::of(module) };
    let mut end = 0;
    for relocation in &global.relocations {
        if module.symbols.lookup(symbol.scope, relocation.symbol).is_none() {
            bail!(symbol.loc, "`@{}` is not defined", cx.str(relocation.symbol));
        }
        let is_after = relocation.offset >= end && relocation.space.0 <= crate::Space::MAX.0;
        end = relocation.offset.saturating_add(layout.store_size(relocation.space.pointer()));
        if !is_after || end > global.size {
            bail!(symbol.loc, "the addresses in `@{name}` overlap, or lie outside it");
        }
    }
    Ok(())
}
