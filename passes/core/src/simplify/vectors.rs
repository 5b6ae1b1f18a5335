//! Taking apart a vector that was just built, and building one that was just taken apart.

use smallvec::SmallVec;
use stepwell_dialects::{Constants, Emit, arith, low_mask, sw, vector};
use stepwell_ir::{AttrData, Build, Op, Rewrite, Traits, Value};

use super::Simplifier;

/// How many inserts into other lanes an extract looks past.
const MAX_INSERTS: usize = 32;

#[inline(never)]
pub fn simplify(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    let ty = s.body.ty(s.body.result(op));
    if ty.is_interned() || s.body.ty(s.body.operand(op, 0)).is_interned() {
        return Rewrite::Keep;
    }
    let in_range =
        |vector, index| s.body.const_bits(index).filter(|&lane| Some(lane) < s.body.ty(vector).lanes().map(u64::from));
    let replacement = match (s.body.opcode(op), s.body.operands(op)) {
        (vector::Extract, &[vector]) if !ty.is_vector() => lane(s, vector, s.body.raw_props(op) as u32),
        (sw::ExtractLane, &[vector, index]) => in_range(vector, index).map(|lane| s.extract(vector, lane as u32)),
        (sw::InsertLane, &[vector, value, index]) => {
            in_range(vector, index).map(|lane| s.insert(vector, lane as u32, value))
        }
        (vector::FromElements, elements) => {
            source_of(s, elements).filter(|&source| s.body.ty(source) == ty).or_else(|| packed(s, op))
        }
        (sw::Repack | arith::Bitcast, &[value]) => repacked(s, op, value),
        (arith::Select, &[condition, if_true, if_false]) => match s.body.const_bits(condition) {
            Some(holds) => Some(if holds == 0 { if_false } else { if_true }),
            None => (if_true == if_false).then_some(if_true),
        },
        _ => None,
    };
    replacement.map_or(Rewrite::Keep, Rewrite::With)
}

fn lane(s: &mut Simplifier<'_>, whole: Value, lane: u32) -> Option<Value> {
    let (ty, mut vector) = (s.body.ty(whole).element(), whole);
    for _ in 0..MAX_INSERTS {
        let Some(op) = s.body.def_op(vector).filter(|&op| s.body.attrs(op).is_none()) else { break };
        match (s.body.opcode(op), s.body.operands(op)) {
            (vector::FromElements, elements) => return elements.get(lane as usize).copied(),
            (vector::Broadcast, &[value]) if s.body.ty(value) == ty => return Some(value),
            (vector::Insert, &[value, _]) if s.body.raw_props(op) == lane.into() => return Some(value),
            (vector::Insert, &[_, below]) => vector = below,
            (sw::Repack, &[word]) if let Some(bits) = s.body.const_bits(word) => {
                return Some(s.bits(ty, bits >> (lane * ty.scalar_bits()?)));
            }
            _ if s.body.is_poison(vector) => return Some(s.poison(ty)),
            _ if let Some(AttrData::Dense { elements, .. }) =
                s.body.const_attr(vector).map(|attr| s.body.cx().attr_data(attr)) =>
            {
                let bits = *elements.get(lane as usize).or(elements.first()).filter(|_| ty.fits_word())?;
                return Some(s.bits(ty, bits));
            }
            _ => break,
        }
    }
    (vector != whole).then(|| s.extract(vector, lane))
}

/// The vector whose lanes these are, in order.
fn source_of(s: &Simplifier<'_>, elements: &[Value]) -> Option<Value> {
    let extract = |value| {
        s.def_as(value, vector::Extract)
            .filter(|&op| s.body.is_plain(op))
            .and_then(|op| s.body.view::<vector::Extract>(op))
    };
    let source = extract(*elements.first()?)?.vector;
    let is_in_place = |(lane, &value): (u32, &Value)| {
        extract(value).is_some_and(|read| (read.vector, read.position.lane.0) == (source, lane))
    };
    (0..).zip(elements).all(is_in_place).then_some(source)
}

/// A pair of like ops as one packed op, if each pair of their operands is a pair already or is constant.
fn packed(s: &mut Simplifier<'_>, op: Op) -> Option<Value> {
    let (ty, &[low, high]) = (s.body.ty(s.body.result(op)), s.body.operands(op)) else { return None };
    let (low, high) = (s.body.def_op(low)?, s.body.def_op(high)?);
    let (opcode, props) = (s.body.opcode(low), s.body.raw_props(low));
    let is_alike = (opcode, props) == (s.body.opcode(high), s.body.raw_props(high))
        && s.body.traits(low).contains(Traits::ELEMENTWISE);
    if !is_alike || ty.element().scalar_bits() != Some(16) || !s.target?.is_legal(opcode, ty, ty) {
        return None;
    }
    let pairs: SmallVec<[[Value; 2]; 3]> =
        s.body.operands(low).iter().zip(s.body.operands(high)).map(|(&low, &high)| [low, high]).collect();
    let is_free = |pair: &[Value; 2]| {
        source_of(s, pair).is_some_and(|source| s.body.ty(source) == ty)
            || pair.iter().all(|&half| s.body.const_bits(half).is_some())
    };
    let operands: SmallVec<[Value; 3]> =
        pairs.iter().all(is_free).then(|| pairs.iter().map(|pair| s.vector(pair)).collect())?;
    Some(s.emit(opcode, &operands, ty, props))
}

fn repacked(s: &mut Simplifier<'_>, op: Op, value: Value) -> Option<Value> {
    let ty = s.body.ty(s.body.result(op));
    if s.body.ty(value) == ty {
        return Some(value);
    }
    let inner = s.body.def_op(value)?;
    match (s.body.opcode(inner), s.body.operands(inner)) {
        (sw::Repack | arith::Bitcast, &[source]) if s.body.ty(source) == ty => Some(source),
        (vector::FromElements, elements) if ty.fits_word() => {
            let width = s.width(elements[0]);
            let bits = elements.iter().rev().try_fold(0u64, |bits, &lane| {
                Some(
                    bits.unbounded_shl(width)
                        | s.body.const_bits(lane).or(s.body.is_poison(lane).then_some(0))? & low_mask(width),
                )
            });
            bits.map(|bits| s.emit(arith::Constant, &[], ty, bits))
        }
        _ => None,
    }
}
