//! Counts of live words.

use stepwell_dialect_amdgpu::{Bank, Reg};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Value};
use stepwell_passes::analysis::Nesting;

use crate::liveness::{Chunk, Liveness};
use crate::machine::Machine;

pub(super) const SCALAR: usize = Bank::Scalar as usize;
pub(super) const VECTOR: usize = Bank::Vector as usize;
pub(super) const ACCUMULATOR: usize = Bank::Accumulator as usize;

/// A count of words for each [`Bank`]. A fourth, always zero, lets the host work on all at once.
pub(super) type Pressure = [i32; 4];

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

pub(super) fn pressure_of(liveness: &Liveness<'_>, set: &[Chunk]) -> Pressure {
    let count = |bank| liveness.count(set, bank) as i32;
    [count(Bank::Scalar), count(Bank::Vector), count(Bank::Accumulator), 0]
}

pub(super) fn all_banks<'a>(body: &Body, nesting: &'a Nesting) -> Liveness<'a> {
    Liveness::new(body, nesting, |ty| Reg::of(ty).unassigned_bank().is_some())
}

/// The most words that are live at once in each block, as its ops stand.
pub(super) fn peaks(body: &Body, nesting: &Nesting, liveness: &Liveness<'_>) -> Vec<Pressure> {
    let (mut seen_in, mut live_out) = (vec![0; body.value_count()], Vec::new());
    let peak_of = |(&block, position): (&Block, u32)| {
        liveness.live_out_into(body, position as usize, &mut live_out);
        let mut live = pressure_of(liveness, &live_out);
        let mut peak = live;
        let mut is_live = |value: Value| {
            std::mem::replace(&mut seen_in[value.index()], position) == position || liveness.contains(&live_out, value)
        };
        for &op in if position == 0 { &[] } else { body.ops(block) }.iter().rev() {
            for result in body.results(op) {
                if let Some(bank) = body.unassigned_bank(result).filter(|_| is_live(result)) {
                    live = difference(live, one(bank));
                }
            }
            for &operand in body.operands(op) {
                if let Some(bank) = body.unassigned_bank(operand).filter(|_| !is_live(operand)) {
                    live = sum(live, one(bank));
                }
            }
            peak = greater(peak, live);
        }
        peak
    };
    nesting.order().iter().zip(0..).map(peak_of).collect()
}
