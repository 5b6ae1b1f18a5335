//! Counts of live words.

use stepwell_dialect_amdgpu::{Bank, Reg};
use stepwell_ir::Body;
use stepwell_passes::analysis::Nesting;

use crate::liveness::{Liveness, Mentions, Pressure};

pub(super) const SCALAR: usize = Bank::Scalar as usize;
pub(super) const VECTOR: usize = Bank::Vector as usize;
pub(super) const ACCUMULATOR: usize = Bank::Accumulator as usize;

pub(super) const NOTHING: Pressure = [0; 4];

/// One word of a bank.
#[inline]
pub(super) fn one(bank: Bank) -> Pressure {
    static ONES: [Pressure; 3] = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]];
    ONES[bank as usize]
}

#[inline]
pub(super) fn sum(a: Pressure, b: Pressure) -> Pressure {
    std::array::from_fn(|bank| a[bank] + b[bank])
}

#[inline]
pub(super) fn difference(a: Pressure, b: Pressure) -> Pressure {
    std::array::from_fn(|bank| a[bank] - b[bank])
}

#[inline]
pub(super) fn greater(a: Pressure, b: Pressure) -> Pressure {
    std::array::from_fn(|bank| a[bank].max(b[bank]))
}

pub(super) fn all_banks<'a>(body: &Body, nesting: &'a Nesting) -> Liveness<'a> {
    let mentions = Mentions::new(body, nesting, |ty| Reg::of(ty).unassigned_bank(), |_| {});
    Liveness::new(body, nesting, mentions)
}
