//! Which kinds of op a body may hold, so that a pass with nothing to do need not look at each op.

use super::Body;
use crate::Opcode;

/// A word for each dialect. In a dialect of more than 64 ops, several share a bit.
#[derive(Clone, Default)]
pub(super) struct OpcodeSet([u64; Opcode::SLOTS]);

impl OpcodeSet {
    #[inline]
    fn bit(opcode: Opcode) -> u64 {
        1 << (opcode.index() % 64)
    }

    #[inline]
    pub(super) fn insert(&mut self, opcode: Opcode) {
        self.0[usize::from(opcode.slot())] |= Self::bit(opcode);
    }
}

impl Body {
    /// False only if no op has any of these opcodes. Erased ops count, so this may skip a search but decide nothing.
    #[inline]
    pub fn may_hold(&self, opcodes: &[Opcode]) -> bool {
        opcodes.iter().any(|&opcode| self.opcodes.0[usize::from(opcode.slot())] & OpcodeSet::bit(opcode) != 0)
    }

    /// As [`Body::may_hold`], for all ops of the dialect in a slot.
    #[inline]
    pub fn may_hold_dialect(&self, slot: u8) -> bool {
        self.opcodes.0[usize::from(slot)] != 0
    }
}
