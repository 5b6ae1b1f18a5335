//! Ops that only move bits: constants, selections, casts and vectors.

use num_bigint::BigInt;
use stepwell_device::{junk, low};
use stepwell_dialects::vector::Position;
use stepwell_dialects::{Constants, arith, sw, ub, vector};
use stepwell_ir::AttrData;

use crate::integers::Number;
use crate::program::Slot;
use crate::step::{Outcome, Step, unknown};

/// Sets each element of the result to an element of an operand; to junk where `source` names none that exists.
fn arrange(step: &mut Step<'_>, source: impl Fn(&Step<'_>, usize, usize) -> (Slot, usize)) -> Outcome {
    let (result, words) = (step.result(0), step.result(0).words());
    for element in 0..result.elements {
        for lane in step.active() {
            let (slot, index) = source(step, element, lane);
            for word in 0..words {
                let bits = if index < slot.elements {
                    step.values.get(slot, index * words + word, lane)
                } else {
                    junk(lane + element)
                };
                step.values.set(result, element * words + word, lane, bits);
            }
            step.unspecified |= u64::from(index >= slot.elements) << lane;
        }
    }
    Ok(())
}

fn constant(step: &mut Step<'_>) -> Outcome {
    let (body, value, result) = (step.body, step.body.result(step.op), step.result(0));
    let attr = body.const_attr(value).map(|attr| body.cx().attr_data(attr));
    for element in 0..result.elements {
        let bits = match attr {
            None => body.raw_props(step.op),
            Some(AttrData::Dense { elements, .. }) if result.bits <= 64 => {
                elements.get(element).or(elements.first()).copied().unwrap_or(0)
            }
            Some(AttrData::WideInt { bits, .. }) => {
                step.active().for_each(|lane| BigInt::from(bits.clone()).write(step.values, result, element, lane));
                continue;
            }
            _ => return unknown(),
        };
        // A constant is the same for the lanes that are elsewhere.
        step.values.words[(result.row + element * result.words()) * step.values.width..][..step.values.width]
            .fill(low(bits, result.bits));
    }
    Ok(())
}

/// Runs the op if it is one of this file's.
pub fn run(step: &mut Step<'_>) -> Option<Outcome> {
    let (body, op, [first, second, third]) = (step.body, step.op, [0, 1, 2].map(|index| step.operand(index)));
    let position = || body.props::<Position>(op).lane.0 as usize;
    Some(match body.opcode(op) {
        arith::Constant => constant(step),
        ub::Poison => arrange(step, |_, _, _| (Slot::default(), 0)),
        arith::Bitcast | sw::Freeze | sw::PtrToInt | sw::IntToPtr if first.words() == step.result(0).words() => {
            arrange(step, |_, element, _| (first, element))
        }
        sw::Repack | sw::PtrToInt | sw::IntToPtr => step.gather(0, |_, lane| Some((0, lane))),
        arith::Select => arrange(step, |step, element, lane| {
            (if step.values.get(first, element % first.elements, lane) != 0 { second } else { third }, element)
        }),
        vector::Extract => arrange(step, |_, _, _| (first, position())),
        vector::Insert => {
            arrange(step, |_, element, _| if element == position() { (first, 0) } else { (second, element) })
        }
        vector::FromElements => arrange(step, |step, element, _| (step.operand(element), 0)),
        vector::Broadcast => arrange(step, |_, _, _| (first, 0)),
        sw::ExtractLane => arrange(step, |step, _, lane| (first, step.bits(1, lane) as usize)),
        sw::InsertLane => {
            arrange(
                step,
                |step, element, lane| if step.bits(2, lane) == element as u64 { (second, 0) } else { (first, element) },
            )
        }
        _ => return None,
    })
}
