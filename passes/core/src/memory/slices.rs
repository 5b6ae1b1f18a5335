//! Which allocations can live in registers, and the slices that their accesses cut them into.

use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Constants, PointerType, ptr, sw};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{Cfg, Op, Type, Value};

use crate::Function;

/// A pointer into an allocation.
#[derive(Clone, Copy)]
pub struct Interior {
    /// An index in `Slicing::allocations`.
    pub allocation: u32,
    /// The sum of its constant offsets.
    pub offset: i64,
    /// Whether it has other offsets too.
    pub is_indexed: bool,
}

/// Bytes of an allocation that every access takes all or none of.
#[derive(Clone, Copy)]
pub struct Slice {
    pub offset: u64,
    pub ty: Type,
}

#[derive(Default)]
pub struct Allocation {
    size: u64,
    escapes: bool,
    /// The offset and the type of each access at a constant place.
    accesses: Vec<(u64, Type)>,
    /// The type of which each access at another place takes a whole number, at a multiple of its size.
    element: Option<Type>,
    /// The most bytes of such an access.
    widest: u64,
    /// Its part of `Slicing::slices`; empty if it stays in memory.
    pub slices: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct Slicing {
    pub allocations: Vec<Allocation>,
    pub slices: Vec<Slice>,
    interiors: SecondaryMap<Value, Option<Interior>>,
}

/// A slice wider than this would cost more in shifts than it saves.
const MAX_SLICE_BYTES: u64 = 512;

/// Each element of an indexed access costs a choice for every element of the allocation.
const MAX_INDEXED_ELEMENTS: u64 = 4;

impl Slicing {
    pub fn of(function: &Function<'_>, cfg: &Cfg) -> Self {
        let mut slicing = Self::default();
        cfg.order().iter().flat_map(|&block| function.body.ops(block)).for_each(|&op| slicing.visit(function, op));
        for allocation in slicing.allocations.iter_mut().filter(|allocation| !allocation.escapes) {
            let first = slicing.slices.len();
            slicing.slices.extend(allocation.cut(function).unwrap_or_default());
            allocation.slices = first..slicing.slices.len();
        }
        slicing
    }

    /// Where a pointer points, if that is into an allocation that is promoted.
    pub fn interior(&self, pointer: Value) -> Option<Interior> {
        self.interiors[pointer].filter(|interior| !self.allocations[interior.allocation as usize].slices.is_empty())
    }

    /// The indices of the slices that an access of `bytes` bytes may touch.
    pub fn touched(&self, interior: Interior, bytes: u64) -> std::ops::Range<usize> {
        let all = self.allocations[interior.allocation as usize].slices.clone();
        let before = |offset: u64| all.start + self.slices[all.clone()].partition_point(|slice| slice.offset < offset);
        if interior.is_indexed {
            all.clone()
        } else {
            before(interior.offset as u64)..before(interior.offset as u64 + bytes)
        }
    }

    fn visit(&mut self, function: &Function<'_>, op: Op) {
        let body = &*function.body;
        if let Some(alloca) = body.view::<sw::Alloca>(op) {
            self.interiors[body.result(op)] =
                Some(Interior { allocation: self.allocations.len() as u32, offset: 0, is_indexed: false });
            self.allocations.push(Allocation { size: alloca.allocation.size.into(), ..Allocation::default() });
        }
        for (index, &operand) in body.operands(op).iter().enumerate() {
            let Some(interior) = self.interiors[operand] else { continue };
            let allocation = &mut self.allocations[interior.allocation as usize];
            match (body.opcode(op), MemoryOp::of(body, op)) {
                (sw::SpaceCast, _) => self.interiors[body.result(op)] = Some(interior),
                (ptr::PtrAdd, _) if body.ty(body.result(op)).is_pointer() => {
                    let constant = body.const_int(body.operand(op, 1));
                    let (offset, is_indexed) = (
                        interior.offset.wrapping_add(constant.unwrap_or(0)),
                        interior.is_indexed || constant.is_none(),
                    );
                    self.interiors[body.result(op)] = Some(Interior { offset, is_indexed, ..interior });
                }
                (ptr::Load | ptr::Store, Some(access)) if access.address_index == index && !access.access.volatile => {
                    let bytes = function.layout.store_size(access.ty);
                    if interior.is_indexed {
                        let (ty, size_of) = (access.ty.element(), |ty| function.layout.store_size(ty));
                        let unit = size_of(ty).min(access.access.align_for(bytes).bytes());
                        let own = if unit == size_of(ty) { ty } else { Type::int(8 * unit as u32) };
                        let element = allocation.element.filter(|&known| size_of(known) <= unit).unwrap_or(own);
                        let is_whole = |ty| u64::from(function.layout.bits(ty)) == 8 * size_of(ty);
                        allocation.escapes |= !bytes.is_multiple_of(unit)
                            || !unit.is_power_of_two()
                            || [access.ty, allocation.element.unwrap_or(element)]
                                .iter()
                                .any(|&ty| ty != element && !(is_whole(ty) && is_whole(element)));
                        (allocation.element, allocation.widest) = (Some(element), allocation.widest.max(bytes));
                    } else {
                        allocation.escapes |=
                            bytes == 0 || (interior.offset as u64).saturating_add(bytes) > allocation.size;
                        allocation.accesses.push((interior.offset as u64, access.ty));
                    }
                }
                _ => allocation.escapes = true,
            }
        }
    }
}

impl Allocation {
    fn cut(&mut self, function: &Function<'_>) -> Option<Vec<Slice>> {
        let size_of = |ty| function.layout.store_size(ty);
        if let Some(ty) = self.element {
            let (bytes, limit) = (size_of(ty), 4 * u64::from(function.env.target?.max_indexed_words()));
            let is_regular =
                |&(offset, access): &(u64, Type)| offset.is_multiple_of(bytes) && size_of(access).is_multiple_of(bytes);
            let is_small =
                bytes.is_power_of_two() && (bytes..=limit).contains(&self.size) && self.size / bytes <= limit / 4;
            let slices = (0..self.size / bytes.max(1)).map(|index| Slice { offset: index * bytes, ty });
            return (is_small && self.widest <= MAX_INDEXED_ELEMENTS * bytes && self.accesses.iter().all(is_regular))
                .then(|| slices.collect());
        }
        self.accesses.sort_by_key(|&(offset, ty)| (offset, size_of(ty)));
        let mut cuts: Vec<u64> =
            self.accesses.iter().flat_map(|&(offset, ty)| [offset, offset + size_of(ty)]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let (mut slices, mut accesses, mut covered) = (Vec::new(), self.accesses.iter().peekable(), 0);
        for (&offset, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            let mut exact = None;
            while let Some(&(_, ty)) = accesses.next_if(|access| access.0 == offset) {
                covered = covered.max(offset + size_of(ty));
                exact = exact.or((size_of(ty) == end - offset).then_some(ty));
            }
            if offset < covered {
                let bits = || (end - offset <= MAX_SLICE_BYTES).then(|| Type::int(8 * (end - offset) as u32));
                let is_whole = |&ty: &Type| u64::from(function.layout.bits(ty)) == 8 * (end - offset);
                slices.push(Slice { offset, ty: exact.filter(is_whole).or_else(bits)? });
            }
        }
        self.accesses.iter().all(|access| size_of(access.1) <= MAX_SLICE_BYTES).then_some(slices)
    }
}
