//! Replaces a load at the top of a loop by what the round before stored to or loaded from the same place, as in
//! `sum[i] += x[k]` or `a[k] - a[k + 1]`. The first round's load moves before the loop.

use smallvec::SmallVec;
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{DataLayout, Emit, PointerType, arith, ptr};
use stepwell_ir::{Body, Builder, Op, Type, Value};

use super::rounds::Rounds;
use crate::analysis::{Place, Pointers};
use crate::memory::forward::Known;

/// How many accesses are looked at, at each end of the loop.
const MAX_ACCESSES: usize = 12;

type Accesses = SmallVec<[(Op, MemoryOp, Place); MAX_ACCESSES]>;

/// The plain accesses among `ops` that no store before them may overlap, up to any other write.
fn exposed(body: &Body, layout: &DataLayout, pointers: &Pointers, ops: impl Iterator<Item = Op>) -> Accesses {
    let (mut found, mut stores) = (Accesses::new(), SmallVec::<[Place; MAX_ACCESSES]>::new());
    for op in ops {
        let Some(mut access) = MemoryOp::of(body, op).filter(|access| access.access.is_plain()) else {
            if body.traits(op).may_write() {
                break;
            }
            continue;
        };
        access.address = body.resolve(access.address);
        let place = pointers.place_in(body, layout, &access);
        let place = Place { base: body.resolve(place.base), ..place };
        if access.access.invariant || stores.iter().all(|store| !store.may_overlap(&place, body)) {
            found.push((op, access, place));
        }
        stores.extend((body.opcode(op) == ptr::Store).then_some(place));
        if found.len().max(stores.len()) == MAX_ACCESSES {
            break;
        }
    }
    found
}

/// Forwards within the header. Only now do the copies of an unrolled access have addresses that can be compared.
pub fn forward_loads(rounds: &mut Rounds<'_>, layout: &DataLayout, pointers: &Pointers) {
    const MAX_OPS: usize = 128;
    let (header, mut known) = (rounds.header(), Known::default());
    if rounds.body.ops(header).len() > MAX_OPS || header != rounds.latch.from {
        return;
    }
    for index in 0..rounds.body.ops(header).len() {
        let op = rounds.body.ops(header)[index];
        let is_plain = |&value: &Value| !rounds.body.ty(value).is_vector() && layout.bits(rounds.body.ty(value)) >= 32;
        if let Some(value) = known.visit(rounds.body, layout, pointers, op).filter(is_plain) {
            rounds.body.replace_value(rounds.body.result(op), value);
            rounds.has_replaced_values = true;
        }
    }
    if rounds.has_replaced_values {
        let mut ops = std::mem::take(rounds.body.ops_mut(header));
        ops.retain(|&op| {
            rounds.body.opcode(op) != ptr::Load || rounds.body.resolve(rounds.body.result(op)) == rounds.body.result(op)
        });
        *rounds.body.ops_mut(header) = ops;
    }
}

pub fn carry_loads(rounds: &mut Rounds<'_>, layout: &DataLayout, pointers: &Pointers) {
    let mut loads = exposed(rounds.body, layout, pointers, rounds.body.ops(rounds.header()).iter().copied());
    loads.retain(|(op, _, place)| rounds.body.opcode(*op) == ptr::Load && rounds.constant_step(place.base).is_some());
    if loads.is_empty() {
        return;
    }
    let last = exposed(rounds.body, layout, pointers, rounds.body.ops(rounds.latch.from).iter().rev().copied());
    for (load, access, place) in loads {
        let next = place.offset.wrapping_add(rounds.constant_step(place.base).unwrap_or(0));
        let source = last.iter().find(|(_, other, at)| (at.base, at.offset, other.ty) == (place.base, next, access.ty));
        if let Some(&(source, ..)) = source {
            carry(rounds, layout, load, access, place, source);
        }
    }
}

fn carry(
    rounds: &mut Rounds<'_>,
    layout: &DataLayout,
    load: Op,
    access: MemoryOp,
    place: Place,
    source: Op,
) -> Option<()> {
    let (body, loaded) = (&*rounds.body, rounds.body.result(load));
    let later = if body.opcode(source) == ptr::Store { body.operand(source, 0) } else { body.result(source) };
    // A block takes no byte or half-word, so what goes round is its extension.
    let is_narrow = matches!(access.ty, Type::I8 | Type::I16);
    let extends = |&op: &Op| matches!(body.opcode(op), arith::ExtSI | arith::ExtUI) && body.operand(op, 0) == loaded;
    let extension = if is_narrow { Some(body.ops(rounds.header()).iter().copied().find(extends)?) } else { None };
    if access.ty.is_vector() || is_narrow && !rounds.has_uses(loaded, 1) {
        return None;
    }
    let old = extension.map_or(loaded, |extension| body.result(extension));
    let (ty, is_signed) = (body.ty(old), extension.is_some_and(|op| body.opcode(op) == arith::ExtSI));
    let offset = rounds.constant(layout.index_type(body.ty(place.base).space()?), place.offset);
    let base = if rounds.is_invariant(place.base) { place.base } else { rounds.first(place.base) };
    let widen = |b: &mut Builder<'_>, value: Value| if is_narrow { b.resize(value, ty, is_signed) } else { value };
    let first = rounds.before(|b| {
        let address = if place.offset == 0 { base } else { b.ptr_add(base, offset) };
        let value = b.load(access.ty, address, access.access);
        widen(b, value)
    });
    rounds.carry(old, first, |b, _| widen(b, later));
    Some(())
}
