//! Which kinds of op a body may hold, so that a pass with nothing to do need not look at each op.

use super::Body;
use crate::Opcode;

/// A word for the first 64 ops of each dialect, then words that the later ops of all dialects share.
#[derive(Clone)]
pub(super) struct OpcodeSet([u64; Opcode::SLOTS + SHARED_WORDS]);

const SHARED_WORDS: usize = 16;

impl Default for OpcodeSet {
    fn default() -> Self {
        Self([0; _])
    }
}

impl OpcodeSet {
    #[inline]
    fn word(opcode: Opcode) -> usize {
        if opcode.index() < 64 { opcode.slot().into() } else { Opcode::SLOTS + opcode.index() / 64 % SHARED_WORDS }
    }

    #[inline]
    fn bit(opcode: Opcode) -> u64 {
        1 << (opcode.index() % 64)
    }

    #[inline]
    pub(super) fn insert(&mut self, opcode: Opcode) {
        self.0[Self::word(opcode)] |= Self::bit(opcode);
    }
}

impl Body {
    /// False only if no op has any of these opcodes. Erased ops count, so this may skip a search but decide nothing.
    #[inline]
    pub fn may_hold(&self, opcodes: &[Opcode]) -> bool {
        opcodes.iter().any(|&opcode| self.opcodes.0[OpcodeSet::word(opcode)] & OpcodeSet::bit(opcode) != 0)
    }

    /// As [`Body::may_hold`], for the first 64 ops of the dialect in a slot.
    #[inline]
    pub fn may_hold_dialect(&self, slot: u8) -> bool {
        self.opcodes.0[usize::from(slot)] != 0
    }
}
