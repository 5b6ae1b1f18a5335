//! `sw.memcpy`, `sw.memmove` and `sw.memset` as loads and stores: in a row if they are few, or else in a loop.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::memory::Access;
use stepwell_dialects::ptr::{self, PtrAddFlags};
use stepwell_dialects::{Constants, DataLayout, Emit, PointerType, Space, cf, sw, vector};
use stepwell_ir::{Align, Build, Builder, Op, Result, Rewrite, Type, Value, bail};

use super::{repeat, when};
use crate::legalize::chunk_type;
use crate::{MemoryUse, Target};

/// The most accesses that are written out in a row, beyond those for 64 bytes.
const UNROLLED: u64 = 16;
/// Loads come in batches of this many, so that they overlap in time.
const BATCH: u64 = 4;

/// One side of a transfer.
#[derive(Clone, Copy)]
struct Side {
    pointer: Value,
    space: Space,
    align: Align,
}

struct Transfer<'a> {
    layout: &'a DataLayout,
    destination: Side,
    /// `None` for a fill.
    source: Option<Side>,
    byte: Value,
    volatile: bool,
    /// The bytes of the widest access that both sides allow.
    step: u64,
}

pub fn expand(b: &mut Builder<'_>, op: Op, target: &dyn Target, layout: &DataLayout) -> Result<Rewrite> {
    let (opcode, props) = (b.body.opcode(op), b.body.props::<sw::Transfer>(op));
    let [destination, second, length] = [0, 1, 2].map(|index| b.body.operand(op, index));
    let source_align =
        b.body.attr(op, sw::SOURCE_ALIGNMENT).and_then(|align| Align::new(b.body.cx().as_int(align)? as u64));
    let side = |pointer, align: Option<Align>| {
        Some(Side { pointer, space: b.ty(pointer).space()?, align: align.unwrap_or_default() })
    };
    let (Some(destination), source) = (side(destination, props.align), side(second, source_align)) else {
        bail!(b.loc, "expected a pointer")
    };
    let allows = |bytes: &u64| {
        let mut sides = [(ptr::Store, destination)].into_iter().chain(source.map(|source| (ptr::Load, source)));
        sides.all(|(opcode, Side { space, align, .. })| {
            target.allows_access(&MemoryUse {
                opcode,
                space,
                bytes: *bytes,
                align,
                access: Access::aligned(align),
                is_uniform: false,
            })
        })
    };
    let transfer = Transfer {
        layout,
        destination,
        source,
        byte: second,
        volatile: props.volatile,
        step: [16, 8, 4, 2].into_iter().find(allows).unwrap_or(1),
    };
    match (b.body.const_bits(length), source) {
        (Some(length), _) if length <= (UNROLLED * transfer.step).max(64) => {
            transfer.in_a_row(b, 0, length, opcode == sw::MemMove)
        }
        (_, Some(source)) if opcode == sw::MemMove => {
            let [to, from] = [destination, source].map(|side| {
                let space = if source.space == destination.space { side.space } else { Space::GENERIC };
                let pointer = b.convert(sw::SpaceCast, side.pointer, space.pointer());
                b.convert(sw::PtrToInt, pointer, layout.address_type(space))
            });
            for (predicate, backwards) in [(IntPredicate::Ule, false), (IntPredicate::Ugt, true)] {
                let goes_this_way = b.compare(predicate, to, from);
                when(b, goes_this_way, |b| transfer.in_loops(b, length, backwards));
            }
        }
        _ => transfer.in_loops(b, length, false),
    }
    Ok(Rewrite::Erase)
}

impl Transfer<'_> {
    /// The address `offset` bytes into a side, where the offset is a multiple of `multiple`.
    fn place(&self, b: &mut Builder<'_>, side: Side, offset: Value, multiple: u64) -> (Value, Access) {
        let offset = b.resize(offset, self.layout.index_type(side.space), false);
        let address = b.build_as(
            b.ty(side.pointer),
            ptr::PtrAdd { base: side.pointer, offset, flags: PtrAddFlags::new(true, true, true) },
        );
        (address, Access { volatile: self.volatile, ..Access::aligned(side.align.at_offset(multiple)) })
    }

    fn fetch(&self, b: &mut Builder<'_>, offset: Value, multiple: u64, bytes: u64) -> Value {
        let ty = chunk_type(self.layout, Type::I32, bytes as u32);
        let Some(source) = self.source else {
            let byte = b.resize(self.byte, ty.element(), false);
            let word = b.apply_int(arith::MulI, byte, 0x0101_0101);
            return b.convert(vector::Broadcast, word, ty);
        };
        let (address, access) = self.place(b, source, offset, multiple);
        b.load(ty, address, access)
    }

    fn put(&self, b: &mut Builder<'_>, value: Value, offset: Value, multiple: u64) {
        let (address, access) = self.place(b, self.destination, offset, multiple);
        b.store(value, address, access);
    }

    /// If the ranges may overlap, all loads come first.
    fn in_a_row(&self, b: &mut Builder<'_>, mut start: u64, end: u64, may_overlap: bool) {
        let mut fetched = Vec::new();
        while start < end {
            let (bytes, offset) = (
                self.step.min(1 << (end - start).ilog2()),
                b.int(self.layout.index_type(self.destination.space), start as i64),
            );
            fetched.push((self.fetch(b, offset, start, bytes), offset, start));
            start += bytes;
            if start == end || fetched.len() as u64 == BATCH && !may_overlap {
                fetched.drain(..).for_each(|(value, offset, start)| self.put(b, value, offset, start));
            }
        }
    }

    /// One loop of wide accesses, and the bytes after them.
    fn in_loops(&self, b: &mut Builder<'_>, length: Value, backwards: bool) {
        let known = b.body.const_bits(length);
        let is_extended = |length: arith::ExtUI| b.ty(length.value).int_bits() < Some(32);
        let ty = if known.is_some_and(|length| length < 1 << 31) || b.body.defined_by(length).is_some_and(is_extended) {
            Type::I32
        } else {
            self.layout.index_type(self.destination.space)
        };
        let (zero, length) = (b.int(ty, 0), b.resize(length, ty, false));
        // Few bytes may be left for a loop that takes them one by one.
        let count = if known.is_some() { BATCH } else { BATCH.min(16 / self.step) };
        let bulk = b.apply_int(arith::AndI, length, -((count * self.step) as i64));
        for is_bulk in if backwards { [false, true] } else { [true, false] } {
            match known {
                _ if is_bulk => self.in_a_loop(b, zero, bulk, self.step, count, backwards),
                Some(length) => self.in_a_row(b, length - length % (count * self.step), length, true),
                None => self.in_a_loop(b, bulk, length, 1, 1, backwards),
            }
        }
    }

    /// Each round makes `count` accesses of `bytes` bytes. No later unrolling could tell that its loads may come first.
    fn in_a_loop(&self, b: &mut Builder<'_>, start: Value, end: Value, bytes: u64, count: u64, backwards: bool) {
        let has_any = b.compare(IntPredicate::Ult, start, end);
        when(b, has_any, |b| {
            let mut round = b.block;
            repeat(b, [if backwards { end } else { start }], |b, [current]| {
                round = b.block;
                let next =
                    b.apply_int(if backwards { arith::SubI } else { arith::AddI }, current, (count * bytes) as i64);
                let lowest = if backwards { next } else { current };
                let fetch = |index| {
                    // Unlike a plain add, this cannot wrap, so its constant can go into the access.
                    let (lhs, rhs) = (lowest, b.int(b.ty(lowest), (index * bytes) as i64));
                    let offset = b.build(arith::OrI { lhs, rhs, flags: arith::Disjoint { disjoint: true } });
                    (self.fetch(b, offset, bytes, bytes), offset)
                };
                for (value, offset) in (0..count).map(fetch).collect::<Vec<_>>() {
                    self.put(b, value, offset, bytes);
                }
                let (predicate, bound) = if backwards { (IntPredicate::Ugt, start) } else { (IntPredicate::Ult, end) };
                ([next], b.compare(predicate, next, bound))
            });
            b.body.set_props(b.body.terminator(round), cf::LoopHints { no_unroll: true });
        });
    }
}
