//! A summary of the memory that some ops may write.

use smallvec::SmallVec;
use stepwell_dialects::memory::{Access, MemoryOp, Scope};
use stepwell_dialects::{PointerType, Space, intrinsic, ptr, sw};
use stepwell_ir::{Body, Op, Traits};

use super::{Origin, Place, Pointers};
use crate::Function;

/// The objects that ops write. It holds a bounded number, so adding and asking cost the same however many ops there are.
#[derive(Clone, Default)]
pub struct Writes {
    places: SmallVec<[Place; 4]>,
    /// Anything may be written, by these ops or by code outside the kernel that they synchronise with.
    is_unbounded: bool,
    /// The ops may wait for other threads of the kernel, whose writes then show.
    pub synchronises: bool,
    /// The ops read flags that other threads may set, so what those did need not come earlier in the code.
    pub polls: bool,
}

const MAX_OBJECTS: usize = 16;

impl Writes {
    /// Adds what an op writes, and returns whether it may wait for other threads.
    #[inline]
    pub fn add(&mut self, function: &Function<'_>, pointers: &Pointers, op: Op) -> bool {
        function.body.traits(op).may_write() && self.add_writer(function, pointers, op)
    }

    fn add_writer(&mut self, function: &Function<'_>, pointers: &Pointers, op: Op) -> bool {
        let (body, traits) = (&*function.body, function.body.traits(op));
        if matches!(body.opcode(op), sw::Trap | sw::DebugTrap) {
            return false;
        }
        let orders =
            |access: Access| (access.ordering.acquires(), access.ordering.acquires() && access.scope < Scope::Cluster);
        let (synchronises, is_unbounded) = match MemoryOp::of(body, op) {
            Some(access) => {
                self.add_place(pointers.place(function, &access));
                self.polls |= body.opcode(op) != ptr::Store;
                orders(access.access)
            }
            None if body.opcode(op) == sw::Fence => orders(body.props(op)),
            None if intrinsic::is_fence(body, op) => (true, true),
            // Another intrinsic without pointers, such as a barrier, has no way to name memory.
            None if traits.contains(Traits::ARGUMENT_MEMORY) || intrinsic::is_intrinsic(body.opcode(op)) => {
                for (base, space) in
                    body.operands(op).iter().filter_map(|&operand| Some((operand, body.ty(operand).space()?)))
                {
                    self.add_place(Place { origin: pointers.origin(base), space, base, offset: 0, bytes: 0 });
                    self.polls |= intrinsic::is_intrinsic(body.opcode(op));
                }
                let is_opaque = !traits.contains(Traits::ARGUMENT_MEMORY);
                (
                    is_opaque,
                    is_opaque
                        && body
                            .operands(op)
                            .iter()
                            .any(|&operand| body.ty(operand).is_vector() || body.ty(operand).int_bits() > Some(32)),
                )
            }
            None => (true, true),
        };
        self.synchronises |= synchronises;
        self.is_unbounded |= is_unbounded;
        synchronises
    }

    fn add_place(&mut self, mut place: Place) {
        if self.places.len() >= MAX_OBJECTS {
            place.origin = Origin::Unknown;
            place.space = if self.places.len() > 2 * MAX_OBJECTS { Space::GENERIC } else { place.space };
        }
        if self.places.iter().all(|known| (known.origin, known.space) != (place.origin, place.space)) {
            self.places.push(place);
        }
    }

    /// Adds all that `other` writes.
    pub fn extend(&mut self, other: &Self) {
        other.places.iter().for_each(|&place| self.add_place(place));
        self.synchronises |= other.synchronises;
        self.polls |= other.polls;
        self.is_unbounded |= other.is_unbounded;
    }

    /// Whether the object that a place is in may be written.
    pub fn may_touch(&self, place: &Place, body: &Body) -> bool {
        self.is_unbounded || self.places.iter().any(|written| written.may_share_object(place, body))
    }
}
