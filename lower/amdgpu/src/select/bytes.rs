//! Trees of shifts, masks and ors that only move whole bytes, which one `v_perm_b32` can do.

use stepwell_dialect_amdgpu::Select;
use stepwell_dialects::{Constants, arith};
use stepwell_ir::{Type, Value};

use super::Selector;

/// How deep a tree is followed.
const DEPTH: u32 = 7;
/// The selector of `v_perm_b32` for a zero byte.
const ZERO: u32 = 12;

/// For each byte of a word, the value and the byte of it that it is; none for zero.
type Bytes = [Option<(Value, u8)>; 4];

impl Selector<'_> {
    /// The bytes of a value, and how many ops serve only to make them.
    fn bytes_of(&self, value: Value, depth: u32) -> (Bytes, u32) {
        self.moved_bytes(value, depth).unwrap_or_else(|| {
            let bits = self.ranges.unsigned_bits(value);
            ([0, 1, 2, 3].map(|byte| (8 * u32::from(byte) < bits).then_some((value, byte))), 0)
        })
    }

    fn moved_bytes(&self, value: Value, depth: u32) -> Option<(Bytes, u32)> {
        let op = self.source.def_op(value).filter(|_| depth != 0)?;
        let (opcode, operands) = (self.source.opcode(op), self.source.operands(op));
        let is_word = |value| matches!(self.source.ty(value), Type::I8 | Type::I16 | Type::I32);
        let constant = operands.get(1).and_then(|&rhs| self.source.const_bits(rhs));
        let inner = |index: usize| self.bytes_of(operands[index], depth - 1);
        let (bytes, ops) = match (opcode, constant) {
            (arith::OrI, None) => {
                let ((a, a_ops), (b, b_ops)) = (inner(0), inner(1));
                (0..4).all(|byte| a[byte].is_none() || b[byte].is_none()).then_some(())?;
                (std::array::from_fn(|byte| a[byte].or(b[byte])), a_ops + b_ops)
            }
            (arith::AndI, Some(mask)) if mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 255)) => {
                let (bytes, ops) = inner(0);
                (std::array::from_fn(|byte| bytes[byte].filter(|_| mask.to_le_bytes()[byte] != 0)), ops)
            }
            (arith::ShLI | arith::ShRUI, Some(by @ (8 | 16 | 24))) => {
                let ((bytes, ops), step) =
                    (inner(0), if opcode == arith::ShLI { -(by as isize) } else { by as isize } / 8);
                (std::array::from_fn(|byte| *bytes.get(byte.checked_add_signed(step)?)?), ops)
            }
            (arith::ExtUI | arith::TruncI, _) if is_word(operands[0]) => {
                let ((bytes, ops), width) = (inner(0), self.layout.bits(self.source.ty(value)) as usize / 8);
                return Some((std::array::from_fn(|byte| bytes[byte].filter(|_| byte < width)), ops));
            }
            _ => return None,
        };
        Some((bytes, if self.is_private(value) || depth == DEPTH { ops + 1 } else { 0 }))
    }

    /// An or as one permutation of the bytes of two words, if that replaces more than a fused instruction would.
    pub(super) fn permuted(&mut self, value: Value) -> Option<Value> {
        let (bytes, ops) = self.moved_bytes(value, DEPTH).filter(|_| !self.cpu.is_gfx6())?;
        let (mut words, mut selector) = ([None; 2], 0);
        for (index, byte) in bytes.into_iter().enumerate() {
            let mut code = ZERO;
            if let Some((value, byte)) = byte {
                let word = self.word(value);
                let (word, byte) = match self.as_part(word) {
                    Some((whole, Select::Word1, _)) if byte < 2 => (whole, byte + 2),
                    _ => (word, byte),
                };
                code =
                    4 * words.iter_mut().position(|slot| *slot.get_or_insert(word) == word)? as u32 + u32::from(byte);
            }
            selector |= code << (8 * index);
        }
        let (low, high) = (words[0]?, words[1].or(words[0])?);
        match selector {
            0x0302_0100 => Some(low),
            _ => (ops > 2 && !self.all_scalar(&[low, high])).then(|| self.permute(high, low, selector)),
        }
    }
}
