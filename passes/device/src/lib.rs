//! What the IR interpreter and the simulators share: launches, checked memory, arithmetic and divergence.
//!
//! These are the compiler's oracles, so nothing here is used by a pass or a back end.

pub mod amd;
mod float;
mod launch;
mod memory;
pub mod nvidia;
mod paths;

pub use float::{Format, Rounding};
pub use launch::{Arg, Buffer, Launch, Stats};
pub use memory::{Memory, Space};
pub use paths::{BlockOrder, Path, Paths};

/// Why an instruction cannot go on, and in which lane of its warp.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Fault {
    /// The lane to blame, unless the whole warp is.
    pub lane: Option<usize>,
    /// What went wrong.
    pub cause: String,
}

impl Fault {
    /// A fault of one lane.
    #[cold]
    pub fn in_lane(lane: usize, cause: impl Into<String>) -> Self {
        Self { lane: Some(lane), cause: cause.into() }
    }
}

impl<T: Into<String>> From<T> for Fault {
    #[cold]
    fn from(cause: T) -> Self {
        Self { lane: None, cause: cause.into() }
    }
}

/// The lanes whose bits are set, from the lowest.
#[inline]
pub fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// What uninitialised storage holds: the same on every run, but never a likely value or a valid address.
#[inline]
pub fn junk(seed: usize) -> u64 {
    (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 0xd001_0001_d001_0001
}

/// The low `bits` bits of `value`.
#[inline]
pub fn low(value: u64, bits: u32) -> u64 {
    value & !u64::MAX.unbounded_shl(bits)
}

/// The signed number in the low `bits` bits of `value`; zero for no bits.
#[inline]
pub fn signed(value: u64, bits: u32) -> i64 {
    (value.unbounded_shl(64 - bits) as i64).unbounded_shr(64 - bits)
}

/// The little-endian number in up to eight bytes.
#[inline]
pub fn from_bytes(bytes: &[u8]) -> u64 {
    match (bytes.try_into(), bytes.try_into()) {
        (Ok(word), _) => u32::from_le_bytes(word).into(),
        (_, Ok(word)) => u64::from_le_bytes(word),
        _ => bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

/// Fills up to eight bytes with the low bytes of a number.
#[inline]
pub fn to_bytes(value: u64, bytes: &mut [u8]) {
    match <&mut [u8; 4]>::try_from(&mut *bytes) {
        Ok(word) => *word = (value as u32).to_le_bytes(),
        Err(_) => bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]),
    }
}
