//! Replaces a load by the value that was last stored to or loaded from its place, or that a constant has there.
//!
//! What is known goes from a block to those that only it leads to. The place and the type must both be the same.

use stepwell_dialects::global::{Global, Linkage};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{DataLayout, Emit, PointerType, ptr, sw};
use stepwell_ir::{Block, Body, Builder, Cfg, Op, Result, Traits, Type, Value};

use crate::Function;
use crate::analysis::{Place, Pointers};

/// How many places are remembered, so that a store costs no more than this to check.
const REMEMBERED: usize = 24;

/// The values that some places hold.
#[derive(Clone, Default)]
pub struct Known(Vec<(Place, Value)>);

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let cfg = function.body.graph();
    Cfg::drop_blocks_outside(function.body, Body::ROOT, cfg.order());
    let (pointers, mut at_ends) = (Pointers::of(function, &cfg), Vec::<Known>::with_capacity(cfg.order().len()));
    let mut ops = Vec::with_capacity(256);
    for &block in cfg.order() {
        let mut known = if let [only] = cfg.predecessors(block) {
            at_ends[cfg.number(only.from)].clone()
        } else {
            Known::default()
        };
        ops.append(function.body.ops_mut(block));
        for op in ops.drain(..) {
            function.body.resolve_operands(op);
            let value = match function.body.traits(op).contains(Traits::PURE) {
                true => None,
                false => known
                    .visit(function.body, function.layout, &pointers, op)
                    .or_else(|| fold(function, &pointers, block, op)),
            };
            match value {
                Some(value) => function.body.replace_value(function.body.result(op), value),
                None => function.body.ops_mut(block).push(op),
            }
        }
        at_ends.push(known);
    }
    Ok(())
}

impl Known {
    /// Takes note of an op. If it loads a value that is known, that is returned.
    #[inline]
    pub fn visit(&mut self, body: &Body, layout: &DataLayout, pointers: &Pointers, op: Op) -> Option<Value> {
        let Some(access) = MemoryOp::of(body, op).filter(|access| access.access.is_plain()) else {
            if !self.0.is_empty() && body.traits(op).may_write() {
                self.0.clear();
            }
            return None;
        };
        let place = pointers.place_in(body, layout, &access);
        let is_same = |(other, value): &&(Place, Value)| {
            (other.base, other.offset) == (place.base, place.offset) && body.ty(body.resolve(*value)) == access.ty
        };
        let value = if body.opcode(op) == ptr::Store {
            self.0.retain(|(other, _)| !other.may_overlap(&place, body));
            body.operand(op, 0)
        } else if let Some(found) = self.0.iter().find(is_same) {
            return Some(body.resolve(found.1));
        } else {
            body.result(op)
        };
        if self.0.len() == REMEMBERED {
            self.0.drain(..REMEMBERED / 3);
        }
        self.0.push((place, value));
        None
    }
}

/// The value of a load from a constant.
#[inline]
fn fold(function: &mut Function<'_>, pointers: &Pointers, block: Block, op: Op) -> Option<Value> {
    let body = &*function.body;
    let load = Some(op).filter(|&op| body.opcode(op) == ptr::Load && body.may_hold(&[sw::AddressOf]))?;
    let access = MemoryOp::of(body, load).filter(|access| access.access.is_plain() && is_whole_bytes(access.ty))?;
    let bytes = constant_bytes(function, &pointers.place(function, &access))?;
    Some(constant(&mut Builder { loc: body.loc(op), body: function.body, block }, &bytes, access.ty))
}

fn is_whole_bytes(ty: Type) -> bool {
    !ty.element().is_pointer()
        && ty.element().fits_word()
        && ty.element().scalar_bits().is_some_and(|bits| bits % 8 == 0)
}

#[inline(never)]
fn constant_bytes(function: &Function<'_>, place: &Place) -> Option<Vec<u8>> {
    let symbol = function.lookup(function.body.defined_by::<sw::AddressOf>(place.base)?.symbol.name)?;
    let global = Some(symbol)
        .filter(|symbol| symbol.attrs.has(function.cx, "constant") && !symbol.attrs.has(function.cx, "relocations"))?;
    let global = Some(Global::of(function.cx, global))
        .filter(|global| !global.is_externally_initialized && Linkage::of(function.cx, symbol, true).is_exact())?;
    let (bytes, start) =
        (global.bytes?, u64::try_from(place.offset).ok().filter(|start| start + place.bytes <= global.size)?);
    Some((start..start + place.bytes).map(|index| bytes.get(index as usize).copied().unwrap_or(0)).collect())
}

fn constant(b: &mut Builder<'_>, bytes: &[u8], ty: Type) -> Value {
    let lane =
        |bytes: &[u8]| b.bits(ty.element(), bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
    let lanes: Vec<Value> = bytes.chunks(bytes.len() / ty.lanes().unwrap_or(1) as usize).map(lane).collect();
    if ty.is_vector() { b.vector(&lanes) } else { lanes[0] }
}
