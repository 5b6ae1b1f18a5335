//! Known bits and ranges for a whole function, found in one walk forwards.
//!
//! There is no iteration to a fixed point. A loop's argument is unknown unless it is an induction variable.

use std::hint::cold_path;

use stepwell_dialects::arith::{self, IntPredicate, Wrap};
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::{Constants, cf, intrinsic, math, sign_extend, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Cfg, Edge, Op, Value};

use super::Fact;
use crate::{Function, Target};

/// By how many values the table grows at a time.
const STEP: usize = 256;
const UNKNOWN: u32 = u32::MAX;

/// A [`Fact`] for each scalar integer of at most 64 bits.
pub struct Facts<'a> {
    /// By value: its index in `known`, or [`UNKNOWN`].
    places: Vec<u32>,
    known: Vec<Fact>,
    target: Option<&'a dyn Target>,
    bounds: LaunchBounds,
}

impl<'a> Facts<'a> {
    /// The facts of a function without nested regions.
    pub fn of(function: &Function<'a>, cfg: &Cfg) -> Self {
        let (mut facts, body) = (Self::empty(function), &*function.body);
        for &block in cfg.order() {
            let edges = cfg.predecessors(block);
            let (forward, backward) =
                edges.split_at(edges.partition_point(|edge| cfg.number(edge.from) < cfg.number(block)));
            facts.record_arguments(body, block, forward, backward);
            body.ops(block).iter().for_each(|&op| _ = facts.record(body, op));
        }
        facts
    }

    /// No facts yet, for a pass that records them as it goes.
    pub fn empty(function: &Function<'a>) -> Self {
        let bounds = LaunchBounds::of(function.cx, function.symbol);
        let count = function.body.value_count();
        let (places, known) = (vec![UNKNOWN; count + STEP], Vec::with_capacity(count + STEP));
        Self { places, known, target: function.env.target, bounds }
    }

    #[inline(always)]
    fn recorded(&self, value: Value) -> Option<&Fact> {
        self.known.get(*self.places.get(value.index())? as usize)
    }

    /// What is known of a value. Of one that is no integer of at most 64 bits, nothing is.
    #[inline(always)]
    pub fn get(&self, body: &Body, value: Value) -> Fact {
        self.recorded(value).map_or_else(|| Fact::any(body.ty(value).word_bits().unwrap_or(64)), |&fact| fact)
    }

    /// Records what is known of a value.
    #[inline]
    pub fn set(&mut self, value: Value, fact: Fact) {
        if value.index() >= self.places.len() {
            cold_path();
            self.places.resize(value.index() + STEP, UNKNOWN);
        }
        let place = &mut self.places[value.index()];
        if let Some(known) = self.known.get_mut(*place as usize) {
            cold_path();
            *known = fact;
        } else {
            *place = self.known.len() as u32;
            self.known.push(fact);
        }
    }

    /// Records the fact of an op's first result, from those of its operands, and returns its value if that is known.
    #[inline(always)]
    pub fn record(&mut self, body: &Body, op: Op) -> Option<i64> {
        self.record_of_width(body, op, body.ty(body.results(op).next()?).word_bits()?)
    }

    #[inline(never)]
    fn record_of_width(&mut self, body: &Body, op: Op, bits: u32) -> Option<i64> {
        let fact = self.derive(body, op, bits)?;
        self.set(body.result(op), fact);
        fact.constant()
    }

    #[inline(always)]
    fn derive(&self, body: &Body, op: Op, bits: u32) -> Option<Fact> {
        let (opcode, props) = (body.opcode(op), body.raw_props(op));
        match *body.operands(op) {
            _ if intrinsic::is_intrinsic(opcode) => {
                cold_path();
                self.target?.intrinsic_range(body, op, self.bounds).map(|(min, max)| Fact::between(min, max))
            }
            [] => (opcode == arith::Constant).then(|| Fact::exactly(sign_extend(props, bits))),
            [value] => self.unary(body, op, self.get(body, value), body.ty(value).word_bits()?, bits),
            [lhs, rhs] => {
                let (bits, a, b) = (body.ty(lhs).word_bits()?, self.recorded(lhs), self.recorded(rhs));
                let any = a.or(b).map(|_| Fact::any(bits))?;
                binary(body, op, a.unwrap_or(&any), b.unwrap_or(&any), bits)
            }
            [_, if_true, if_false] if opcode == arith::Select => {
                Some(self.get(body, if_true).or(self.get(body, if_false)))
            }
            _ => None,
        }
    }

    fn unary(&self, body: &Body, op: Op, fact: Fact, from: u32, bits: u32) -> Option<Fact> {
        let (non_negative, props) = (Fact::between(0, Fact::any(from).max), body.raw_props(op));
        Some(match body.opcode(op) {
            arith::ExtSI => fact,
            arith::ExtUI if props != 0 => fact.and(non_negative).zero_extended(from, 0, bits),
            arith::ExtUI => fact.zero_extended(from, 0, bits),
            arith::TruncI if props & u64::from(Wrap::NSW.bits()) != 0 => fact.and(Fact::any(bits)).truncated(bits),
            arith::TruncI => fact.truncated(bits),
            math::Ctlz | math::Cttz | math::CtPop => Fact::unsigned(0, bits.into(), bits),
            math::AbsI if fact.min > Fact::any(bits).min => Fact::between(0, fact.max.max(-fact.min)),
            _ => return None,
        })
    }

    /// Records the facts of a block's arguments, given the edges that have been walked and those that have not.
    pub fn record_arguments(&mut self, body: &Body, block: Block, walked: &[Edge], pending: &[Edge]) {
        for (index, &arg) in body.block_args(block).iter().enumerate() {
            let Some(bits) = body.ty(arg).word_bits() else { continue };
            let incoming = walked.iter().map(|edge| self.get(body, body.resolve(edge.args(body)[index])));
            let Some(first) = incoming.reduce(Fact::or) else { continue };
            let fact = match *pending {
                [] => Some(first),
                [latch] => self.induction(body, arg, first, latch, body.resolve(latch.args(body)[index]), bits),
                _ => None,
            };
            fact.inspect(|&fact| self.set(arg, fact));
        }
    }

    /// A fact of a value that the walk may not have reached yet.
    fn early(&self, body: &Body, value: Value) -> Fact {
        let value = body.resolve(value);
        body.const_int(value).map_or_else(|| self.get(body, value), Fact::exactly)
    }

    /// The fact of `arg`, if the value `next` that comes round the loop is `arg` plus a step.
    fn induction(&self, body: &Body, arg: Value, first: Fact, latch: Edge, next: Value, bits: u32) -> Option<Fact> {
        let add = body.defined_by::<arith::AddI>(next)?;
        let step = [(add.lhs, add.rhs), (add.rhs, add.lhs)].into_iter().find(|pair| body.resolve(pair.0) == arg)?.1;
        let (step, any) = (self.early(body, step), Fact::any(bits));
        let aligned = Fact::of_bits(
            stepwell_dialects::low_mask(first.trailing_zeros().min(step.trailing_zeros())) as i64,
            0,
            bits,
        );
        let no_wrap = add.flags.wrap.contains(Wrap::NSW);
        let last = self.last_value(body, latch, arg, next, first, step, bits);
        let range = match last {
            Some(last) if step.min >= 0 && (no_wrap || last.max(first.max) <= any.max - step.max) => {
                Fact::between(first.min, last.max(first.max))
            }
            Some(last) if step.max < 0 && (no_wrap || last.min(first.min) >= any.min - step.min) => {
                Fact::between(last.min(first.min), first.max)
            }
            _ if no_wrap && step.min >= 0 => Fact::between(first.min, any.max),
            _ if no_wrap && step.max <= 0 => Fact::between(any.min, first.max),
            _ => any,
        };
        Some(aligned.and(range))
    }

    /// The farthest value that the latch's condition lets come round, in the direction of the step.
    #[allow(clippy::too_many_arguments)]
    fn last_value(
        &self,
        body: &Body,
        latch: Edge,
        arg: Value,
        next: Value,
        first: Fact,
        step: Fact,
        bits: u32,
    ) -> Option<i64> {
        use IntPredicate::*;
        let branch = body.view::<cf::CondBr>(body.terminator(latch.from))?;
        let test = body.defined_by::<arith::CmpI>(body.resolve(branch.condition))?;
        let predicate = if latch.index == 0 { test.compare.predicate } else { test.compare.predicate.inverse() };
        let sides = [(test.lhs, predicate, test.rhs), (test.rhs, predicate.swapped(), test.lhs)];
        let (tested, predicate, bound) = sides.into_iter().find(|side| [arg, next].contains(&body.resolve(side.0)))?;
        let (bound, is_rising, tests_next) = (self.early(body, bound), step.min >= 0, body.resolve(tested) == next);
        let farthest = match predicate {
            Slt if is_rising => bound.max.checked_sub(1)?,
            Ult if is_rising && bound.is_non_negative() => bound.max - 1,
            Sle if is_rising => bound.max,
            Ule if is_rising && bound.is_non_negative() => bound.max,
            Sgt if !is_rising => bound.min.checked_add(1)?,
            Sge if !is_rising => bound.min,
            // It must meet the bound exactly, and not step over it.
            Ne if let (Some(first), Some(step), Some(bound)) =
                (first.constant(), step.constant(), bound.constant()) =>
            {
                let distance = bound.checked_sub(first)?;
                (distance.checked_rem(step)? == 0 && distance / step > 0).then(|| bound - step)?
            }
            _ => return None,
        };
        let last =
            if tests_next { farthest } else { farthest.checked_add(if is_rising { step.max } else { step.min })? };
        Fact::exactly(last).fits_signed(bits).then_some(last)
    }
}

#[inline(always)]
fn binary(body: &Body, op: Op, &a: &Fact, &b: &Fact, bits: u32) -> Option<Fact> {
    let props = body.raw_props(op);
    let nsw = props & u64::from(Wrap::NSW.bits()) != 0;
    let amount = || b.constant().filter(|amount| (0..bits.into()).contains(amount)).map(|amount| amount as u32);
    let unsigned = || (a.unsigned_range(bits), b.unsigned_range(bits));
    let up_to = |max: u64| Fact::unsigned(0, max, bits);
    Some(match body.opcode(op) {
        arith::AddI => a.plus(b, bits, nsw),
        arith::SubI => a.minus(b, bits, nsw),
        arith::MulI => a.times(b, bits, nsw),
        arith::AndI => {
            Fact::of_bits(a.zeros | b.zeros, a.ones & b.ones, bits).and(up_to(unsigned().0.1.min(unsigned().1.1)))
        }
        arith::OrI if props != 0 => Fact::of_bits(a.zeros & b.zeros, a.ones | b.ones, bits).and(a.plus(b, bits, true)),
        arith::OrI => Fact::of_bits(a.zeros & b.zeros, a.ones | b.ones, bits),
        arith::XOrI => Fact::of_bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, bits),
        arith::ShLI if let Some(amount) = amount() => a.shifted_left(amount, bits, nsw),
        arith::ShLI if b.min >= 0 && b.max < i64::from(bits) - 1 => {
            a.times(Fact::between(1 << b.min, 1 << b.max), bits, nsw)
        }
        arith::ShRSI if let Some(amount) = amount() => a.shifted_right(amount),
        arith::ShRSI => Fact::between(a.min.min(0), a.max.max(0)),
        arith::ShRUI if let Some(amount) = amount() => a.zero_extended(bits, amount, bits),
        arith::ShRUI => up_to(unsigned().0.1),
        arith::DivUI => up_to(unsigned().0.1 / unsigned().1.0.max(1)),
        arith::RemUI => up_to(unsigned().0.1.min(unsigned().1.1.saturating_sub(1))),
        arith::DivSI if b.min >= 0 => Fact::between((a.min / b.min.max(1)).min(0), (a.max / b.min.max(1)).max(0)),
        arith::RemSI => {
            let most = b.max.max(b.min.saturating_neg()).max(1) - i64::from(b.min != i64::MIN);
            Fact::between(a.min.clamp(-most, 0), a.max.clamp(0, most))
        }
        arith::MinSI => a.or(b).and(Fact::between(a.min.min(b.min), a.max.min(b.max))),
        arith::MaxSI => a.or(b).and(Fact::between(a.min.max(b.min), a.max.max(b.max))),
        arith::MinUI => a.or(b).and(up_to(unsigned().0.1.min(unsigned().1.1))),
        arith::MaxUI => a.or(b),
        sw::MulHighU => up_to(((u128::from(unsigned().0.1) * u128::from(unsigned().1.1)) >> bits) as u64),
        sw::MulHighS => {
            let (min, max) = a.product_range(b);
            Fact::between((min >> bits) as i64, (max >> bits) as i64)
        }
        arith::CmpI => Fact::exactly(-i64::from(a.compare(body.props::<arith::IntCompare>(op).predicate, b, bits)?)),
        _ => return None,
    })
}
