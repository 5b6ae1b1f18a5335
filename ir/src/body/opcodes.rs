//! Which kinds of op a body may hold, so that a pass with nothing to do need not look at each op.

use super::Body;
use crate::Opcode;

#[derive(Clone, Default)]
pub(super) struct OpcodeSet {
    /// By slot: a bit for each of the dialect's first ops. The last bit stands for all the rest.
    first: [u64; Opcode::SLOTS],
    /// A bit for each index of those, whatever the dialect.
    rest: [u64; 32],
}

const LAST_BIT: usize = 63;

#[inline]
fn first_bit(opcode: Opcode) -> u64 {
    1 << opcode.index().min(LAST_BIT)
}

impl OpcodeSet {
    #[inline]
    pub(super) fn insert(&mut self, opcode: Opcode) {
        self.first[usize::from(opcode.slot())] |= first_bit(opcode);
        if opcode.index() >= LAST_BIT {
            std::hint::cold_path();
            self.rest[opcode.index() / 64] |= 1 << (opcode.index() % 64);
        }
    }

    #[inline]
    fn may_contain(&self, opcode: Opcode) -> bool {
        self.first[usize::from(opcode.slot())] & first_bit(opcode) != 0
            && (opcode.index() < LAST_BIT || self.rest[opcode.index() / 64] >> (opcode.index() % 64) & 1 != 0)
    }
}

impl Body {
    /// False only if no op has any of these opcodes. Erased ops count, so this may skip a search but decide nothing.
    #[inline]
    pub fn may_hold(&self, opcodes: &[Opcode]) -> bool {
        opcodes.iter().any(|&opcode| self.opcodes.may_contain(opcode))
    }

    /// As [`Body::may_hold`], for `first` and all ops after it in its dialect.
    #[inline]
    pub fn may_hold_from(&self, first: Opcode) -> bool {
        self.opcodes.first[usize::from(first.slot())] >= first_bit(first)
    }

    /// As [`Body::may_hold`], for all ops of the dialect in a slot.
    #[inline]
    pub fn may_hold_dialect(&self, slot: u8) -> bool {
        self.opcodes.first[usize::from(slot)] != 0
    }
}
