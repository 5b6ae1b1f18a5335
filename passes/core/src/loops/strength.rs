//! Strength reduction: an address that follows from a counter by adds and multiplies becomes a counter itself.
//!
//! Inside an extension that needs every op, and the counter's step, to promise that it does not wrap. The first address
//! is then computed from extended operands, since the first round need not use it.

use smallvec::SmallVec;
use stepwell_dialects::arith::{self, Overflow, Wrap};
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Constants, Emit, low_mask, ptr};
use stepwell_ir::{Body, Op, Opcode, Type, Value};

use super::rounds::{Counter, MAX_COUNTERS, Rounds};

/// The most ops between a counter and an address.
const MAX_OPS: usize = 8;
/// Both targets shift an index and add it to a base in one instruction, which a step would not beat.
const MIN_COST: u32 = 3;

/// How a value follows from a counter.
struct Chain {
    /// From the value down, each with the position of the one operand that changes.
    ops: SmallVec<[(Op, usize); MAX_OPS]>,
    counter: Counter,
    /// Whether operands below an extension are extended by their sign.
    is_signed: bool,
    /// About how many instructions a round spends on this value alone.
    cost: u32,
}

/// A value that is known before the loop.
#[derive(Clone, Copy)]
enum Early {
    Constant(i64),
    Value(Value),
}

pub fn reduce(rounds: &mut Rounds<'_>, has_scalar_unit: bool) {
    let (loops, most) = (rounds.loops, rounds.counters.len() + MAX_COUNTERS);
    for &block in loops.blocks(rounds.this) {
        for index in 0..rounds.body.ops(block).len() {
            let Some(access) = MemoryOp::of(rounds.body, rounds.body.ops(block)[index]) else { continue };
            let value = changing_part(rounds, access.address, has_scalar_unit);
            if let Some(chain) = chain(rounds, value, has_scalar_unit).filter(|chain| chain.cost >= MIN_COST) {
                replace(rounds, value, &chain);
            }
            if rounds.counters.len() == most {
                return;
            }
        }
    }
}

/// An address without what the access adds by itself: a constant and, to a base in scalar registers, a 32-bit index.
fn changing_part(rounds: &Rounds<'_>, address: Value, has_scalar_unit: bool) -> Value {
    let body = &*rounds.body;
    let as_add = |value| body.defined_by::<ptr::PtrAdd>(body.resolve(value));
    let address = as_add(address).filter(|add| body.const_int(add.offset).is_some()).map_or(address, |add| add.base);
    let indexed = as_add(address)
        .filter(|_| has_scalar_unit)
        .and_then(|add| Some((add.base, body.defined_by::<arith::ExtUI>(add.offset)?.value)))
        .filter(|&(_, index)| body.ty(index) == Type::I32);
    body.resolve(indexed.map_or(address, |(base, index)| if rounds.is_invariant(base) { index } else { base }))
}

fn promises(body: &Body, op: Op) -> Wrap {
    if body.opcode(op) == arith::OrI { Wrap::all() } else { body.props::<Overflow>(op).wrap }
}

fn chain(rounds: &Rounds<'_>, mut value: Value, has_scalar_unit: bool) -> Option<Chain> {
    let (body, mut ops) = (&*rounds.body, SmallVec::new());
    // Below an extension: the promises, one of which makes it exact.
    let (mut needed, mut cost, mut is_alone) = (None::<Wrap>, 0, true);
    while let Some(op) = body.def_op(value).filter(|_| ops.len() < MAX_OPS && !rounds.is_invariant(value)) {
        let (opcode, ty) = (body.opcode(op), body.ty(value));
        let (changing, price) = match *body.operands(op) {
            [narrow] if matches!(opcode, arith::ExtSI | arith::ExtUI) && body.ty(narrow) == Type::I32 => {
                let unsigned = if body.raw_props(op) != 0 { Wrap::all() } else { Wrap::NUW };
                needed = Some(if opcode == arith::ExtSI { Wrap::NSW } else { unsigned });
                // NVIDIA's multiply extends its factors.
                (0, u32::from(has_scalar_unit || ops.len() < 2))
            }
            [lhs, rhs] if rounds.is_invariant(lhs) != rounds.is_invariant(rhs) && !ty.is_vector() => {
                let price = match opcode {
                    arith::AddI | arith::SubI | ptr::PtrAdd => 1,
                    arith::OrI if body.raw_props(op) != 0 => 1,
                    arith::ShLI if matches!(body.const_int(rhs), Some(0..31)) => 1,
                    arith::MulI => 2,
                    _ => return None,
                };
                needed = needed.map(|needed| needed & promises(body, op));
                (usize::from(rounds.is_invariant(lhs)), price)
            }
            _ => return None,
        };
        cost += if is_alone { price } else { 0 };
        ops.push((op, changing));
        value = body.resolve(body.operand(op, changing));
        is_alone &= rounds.has_uses(value, 1);
    }
    let counter = rounds.counter(value)?;
    let needed = needed.map_or(Wrap::all(), |needed| needed & promises(body, counter.add));
    (!needed.is_empty()).then(|| Chain { ops, counter, is_signed: needed.contains(Wrap::NSW), cost })
}

fn replace(rounds: &mut Rounds<'_>, value: Value, chain: &Chain) {
    let top = chain.ops[0].0;
    let ty = rounds.body.ty(rounds.body.operand(top, 1));
    let mut builder = EarlyBuilder { rounds, ty, is_signed: chain.is_signed };
    let first = builder.rounds.first(chain.counter.arg);
    let (mut first, mut step) = (builder.operand(first), builder.operand(chain.counter.step));
    for &(op, changing) in chain.ops.iter().rev() {
        let (opcode, &[lhs, rhs]) = (builder.rounds.body.opcode(op), builder.rounds.body.operands(op)) else {
            continue;
        };
        let other = builder.operand(if changing == 0 { rhs } else { lhs });
        let (opcode, other) = match (opcode, other) {
            (arith::ShLI, Early::Constant(amount)) => (arith::MulI, Early::Constant(1 << amount)),
            (arith::OrI, _) => (arith::AddI, other),
            unchanged => unchanged,
        };
        first = if changing == 0 { builder.apply(opcode, first, other) } else { builder.apply(opcode, other, first) };
        step = match opcode {
            arith::MulI => builder.apply(opcode, step, other),
            arith::SubI if changing == 1 => builder.apply(opcode, Early::Constant(0), step),
            _ => step,
        };
    }
    let (first, step) = (builder.value(first), builder.value(step));
    rounds.count(value, first, step);
}

/// Computes in the preheader, with integers of one type.
struct EarlyBuilder<'r, 'a> {
    rounds: &'r mut Rounds<'a>,
    ty: Type,
    is_signed: bool,
}

impl EarlyBuilder<'_, '_> {
    fn operand(&mut self, value: Value) -> Early {
        let (own, ty, is_signed) = (self.rounds.body.ty(value), self.ty, self.is_signed);
        match self.rounds.body.const_int(value) {
            Some(constant) if own == ty || is_signed => Early::Constant(constant),
            Some(constant) => Early::Constant(constant & low_mask(32) as i64),
            None if own.is_int() => Early::Value(self.rounds.before(|b| b.resize(value, ty, is_signed))),
            None => Early::Value(value),
        }
    }

    fn value(&mut self, early: Early) -> Value {
        match early {
            Early::Constant(constant) => self.rounds.constant(self.ty, constant),
            Early::Value(value) => value,
        }
    }

    fn apply(&mut self, opcode: Opcode, lhs: Early, rhs: Early) -> Early {
        use Early::Constant;
        match (opcode, lhs, rhs) {
            (arith::AddI, Constant(a), Constant(b)) => Constant(a.wrapping_add(b)),
            (arith::SubI, Constant(a), Constant(b)) => Constant(a.wrapping_sub(b)),
            (arith::MulI, Constant(a), Constant(b)) => Constant(a.wrapping_mul(b)),
            (arith::AddI | arith::MulI, Constant(_), _) => self.apply(opcode, rhs, lhs),
            (arith::MulI, _, Constant(0)) => rhs,
            (arith::MulI, _, Constant(factor)) if factor > 0 && factor.count_ones() == 1 && factor < 1 << 31 => {
                self.apply(arith::ShLI, lhs, Constant(factor.ilog2().into()))
            }
            (_, _, Constant(0)) => lhs,
            _ => {
                let operands = [self.value(lhs), self.value(rhs)];
                Early::Value(self.rounds.before(|b| b.apply(opcode, &operands)))
            }
        }
    }
}
