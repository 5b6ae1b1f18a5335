//! One op of one warp, and how it reads and writes its values.

use smallvec::{SmallVec, smallvec};
use stepwell_device::{Fault, Format, Memory, from_bytes, lanes, low, to_bytes};
use stepwell_ir::{Body, FloatKind, Op, Value};

use crate::program::{Code, Program, Slot};

pub type Outcome = Result<(), Fault>;
pub type Bytes = SmallVec<[u8; 32]>;

/// The values of one call of a function by one warp.
pub struct Values {
    pub words: Vec<u64>,
    /// The lanes of a warp.
    pub width: usize,
}

impl Values {
    /// A word of a value; for elements of up to 64 bits, one element.
    #[inline]
    pub fn get(&self, slot: Slot, word: usize, lane: usize) -> u64 {
        self.words[(slot.row + word) * self.width + lane]
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, word: usize, lane: usize, bits: u64) {
        self.words[(slot.row + word) * self.width + lane] = low(bits, word_bits(slot, word));
    }

    /// All rows of a value.
    #[inline]
    pub fn rows(&self, slot: Slot) -> &[u64] {
        &self.words[slot.rows().start * self.width..slot.rows().end * self.width]
    }

    /// Sets some lanes of a value from rows as [`Values::rows`] gives them.
    pub fn assign(&mut self, slot: Slot, mask: u64, rows: &[u64]) {
        let target = &mut self.words[slot.rows().start * self.width..slot.rows().end * self.width];
        for (target, row) in target.chunks_mut(self.width).zip(rows.chunks(self.width)) {
            lanes(mask).for_each(|lane| target[lane] = row[lane]);
        }
    }

    /// A lane's value as it lies in memory.
    pub fn bytes(&self, slot: Slot, lane: usize) -> Bytes {
        if slot.bits.is_multiple_of(8) && slot.bits <= 64 {
            let mut bytes: Bytes = smallvec![0; slot.bytes()];
            let elements = bytes.chunks_exact_mut((slot.bits as usize / 8).max(1)).enumerate();
            elements.for_each(|(element, bytes)| to_bytes(self.get(slot, element, lane), bytes));
            return bytes;
        }
        let (mut bytes, mut position): (Bytes, _) = (smallvec![0; slot.bytes() + 8], 0);
        for word in 0..slot.rows().len() {
            let shifted = (u128::from(self.get(slot, word, lane)) << (position % 8)).to_le_bytes();
            bytes[position / 8..][..9].iter_mut().zip(shifted).for_each(|(byte, part)| *byte |= part);
            position += word_bits(slot, word) as usize;
        }
        bytes.truncate(slot.bytes());
        bytes
    }

    /// Sets a lane's value from memory's form, with zeros for any bytes that are missing.
    pub fn set_bytes(&mut self, slot: Slot, lane: usize, bytes: &[u8]) {
        if slot.elements == 1 && slot.bits <= 64 {
            return self.set(slot, 0, lane, from_bytes(&bytes[..bytes.len().min(8)]));
        }
        let mut position = 0;
        for word in 0..slot.rows().len() {
            let (rest, bits) = (bytes.get(position / 8..).unwrap_or_default(), word_bits(slot, word) as usize);
            let window = rest
                .iter()
                .take((position % 8 + bits).div_ceil(8))
                .rfold(0u128, |window, &byte| window << 8 | u128::from(byte));
            self.set(slot, word, lane, (window >> (position % 8)) as u64);
            position += bits;
        }
    }
}

#[inline]
fn word_bits(slot: Slot, word: usize) -> u32 {
    if slot.bits <= 64 { slot.bits } else { (slot.bits - 64 * (word % slot.words()) as u32).min(64) }
}

pub struct Step<'a> {
    pub program: &'a Program<'a>,
    pub code: &'a Code<'a>,
    pub body: &'a Body,
    pub op: Op,
    pub values: &'a mut Values,
    pub memory: &'a mut Memory,
    pub mask: u64,
    pub first_thread: usize,
    pub block: [u32; 3],
    pub clock: u64,
    /// The lanes in which the op has given junk for an unspecified result.
    pub unspecified: u64,
}

pub fn unknown<T>() -> Result<T, Fault> {
    Err("the interpreter does not run this op".into())
}

impl Step<'_> {
    #[inline]
    pub fn active(&self) -> impl Iterator<Item = usize> + use<> {
        lanes(self.mask)
    }

    #[inline]
    pub fn slot(&self, value: Value) -> Slot {
        self.code.slots[value]
    }

    /// An intrinsic that lacks the operand gets an empty slot.
    #[inline]
    pub fn operand(&self, index: usize) -> Slot {
        self.body.operands(self.op).get(index).map_or_else(Slot::default, |&value| self.slot(value))
    }

    #[inline]
    pub fn result(&self, index: usize) -> Slot {
        self.body.results(self.op).nth(index).map_or_else(Slot::default, |value| self.slot(value))
    }

    /// The format of a value's elements, if they are floats.
    pub fn format(&self, value: Value) -> Option<Format> {
        self.body.ty(value).element().float_kind().map(|kind| match kind {
            FloatKind::F16 => Format::F16,
            FloatKind::BF16 => Format::BF16,
            FloatKind::F32 => Format::F32,
            FloatKind::F64 => Format::F64,
        })
    }

    /// The first 64 bits of an operand in one lane.
    #[inline]
    pub fn bits(&self, index: usize, lane: usize) -> u64 {
        match self.operand(index) {
            slot if slot.elements == 1 => self.values.get(slot, 0, lane),
            slot => from_bytes(&self.values.bytes(slot, lane)[..slot.bytes().min(8)]),
        }
    }

    /// An operand that is the same in all lanes.
    pub fn uniform(&self, index: usize) -> u64 {
        self.bits(index, self.mask.trailing_zeros() as usize)
    }

    /// The active lanes in which an operand is not zero.
    pub fn ballot(&self, index: usize) -> u64 {
        self.active().map(|lane| u64::from(self.bits(index, lane) != 0) << lane).sum()
    }

    /// Sets a result of up to 64 bits in each active lane.
    pub fn define(&mut self, index: usize, bits: impl Fn(&Self, usize) -> u64) -> Outcome {
        let result = self.result(index);
        for lane in self.active() {
            let mut bytes = [0; 8];
            to_bytes(bits(self, lane), &mut bytes);
            self.values.set_bytes(result, lane, &bytes);
        }
        Ok(())
    }

    /// Sets each element of the result from the same element of up to three operands, all of at most 64 bits.
    #[inline]
    pub fn map(&mut self, function: impl Fn([u64; 3]) -> u64) -> Outcome {
        let (operands, result) = ([0, 1, 2].map(|index| self.operand(index)), self.result(0));
        for element in 0..result.elements {
            let rows = operands.map(|slot| if slot.elements > 1 { element * slot.words() } else { 0 });
            for lane in self.active() {
                let bits = function(std::array::from_fn(|index| self.values.get(operands[index], rows[index], lane)));
                self.values.set(result, element, lane, bits);
            }
        }
        Ok(())
    }

    /// Sets the result in each lane to an operand in some lane; or to the byte `filler` where there is none.
    pub fn gather(&mut self, filler: u8, source: impl Fn(&Self, usize) -> Option<(usize, usize)>) -> Outcome {
        let result = self.result(0);
        for lane in self.active() {
            let bytes = source(self, lane).map_or_else(
                || smallvec![filler; result.bytes()],
                |(index, from)| self.values.bytes(self.operand(index), from),
            );
            self.values.set_bytes(result, lane, &bytes);
        }
        Ok(())
    }

    /// Runs `action` for each active lane with its thread, and blames the lane for its fault.
    #[inline]
    pub fn each_thread(&mut self, mut action: impl FnMut(&mut Self, usize, usize) -> Result<(), String>) -> Outcome {
        self.active().try_for_each(|lane| {
            action(self, lane, self.first_thread + lane).map_err(|cause| Fault::in_lane(lane, cause))
        })
    }
}
