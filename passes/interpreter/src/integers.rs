//! Integer ops of every width, on exact numbers: `i64` up to 32 bits, `i128` up to 64, and big integers beyond.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};

use num_bigint::BigInt;
use stepwell_device::{Fault, junk, lanes, low};
use stepwell_dialects::arith::{self, Disjoint, Exact, IntCompare, IntPredicate, NonNegative, Overflow, Wrap};
use stepwell_dialects::{math, sw};
use stepwell_ir::{Opcode, Props};

use crate::program::Slot;
use crate::step::{Outcome, Step, Values};

pub trait Number:
    Clone
    + Ord
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
{
    fn of(word: u64) -> Self;

    /// The low 64 bits, in two's complement.
    fn word(&self) -> u64;

    #[inline]
    fn read(values: &Values, slot: Slot, element: usize, lane: usize) -> Self {
        let first = if slot.elements > 1 { element * slot.words() } else { 0 };
        (first..first + slot.words())
            .rfold(Self::of(0), |number, word| number << 64 | Self::of(values.get(slot, word, lane)))
    }

    #[inline]
    fn write(self, values: &mut Values, slot: Slot, element: usize, lane: usize) {
        (0..slot.words()).for_each(|word| {
            values.set(slot, element * slot.words() + word, lane, (self.clone() >> (64 * word)).word())
        });
    }

    #[inline]
    fn power(exponent: usize) -> Self {
        Self::of(1) << exponent
    }

    #[inline]
    fn unsigned(&self, bits: usize) -> Self {
        self.clone() & (Self::power(bits) - Self::of(1))
    }

    #[inline]
    fn signed(&self, bits: usize) -> Self {
        (self.unsigned(bits) ^ Self::power(bits - 1)) - Self::power(bits - 1)
    }

    /// The nearest number of a type.
    fn saturated(self, bits: usize, is_signed: bool) -> Self {
        let span = Self::power(bits - usize::from(is_signed));
        self.clamp(if is_signed { Self::of(0) - span.clone() } else { Self::of(0) }, span - Self::of(1))
    }
}

impl Number for Wrapping<i64> {
    #[inline]
    fn of(word: u64) -> Self {
        Wrapping(word as i64)
    }

    #[inline]
    fn word(&self) -> u64 {
        self.0 as u64
    }
}

impl Number for Wrapping<i128> {
    #[inline]
    fn of(word: u64) -> Self {
        Wrapping(word.into())
    }

    #[inline]
    fn word(&self) -> u64 {
        self.0 as u64
    }
}

impl Number for BigInt {
    fn of(word: u64) -> Self {
        word.into()
    }

    fn word(&self) -> u64 {
        self.unsigned(64).try_into().unwrap_or(0)
    }
}

pub fn holds<N: Ord>(predicate: IntPredicate, unsigned: [N; 2], signed: [N; 2]) -> bool {
    use IntPredicate::*;
    let [a, b] = if matches!(predicate, Slt | Sle | Sgt | Sge) { signed } else { unsigned };
    match predicate {
        Eq => a == b,
        Ne => a != b,
        Slt | Ult => a < b,
        Sle | Ule => a <= b,
        Sgt | Ugt => a > b,
        Sge | Uge => a >= b,
    }
}

/// Why an op has no result.
enum Missing {
    UnknownOp,
    /// The result is unspecified.
    BrokenPromise,
    Undefined(&'static str),
}

/// The result of an op on unsigned operands of `bits` bits, before it is cut to `result_bits`.
#[inline(always)]
fn evaluate<N: Number>(
    opcode: Opcode,
    props: u64,
    bits: usize,
    result_bits: usize,
    [a, b, c]: [N; 3],
) -> Result<N, Missing> {
    let (zero, signed) = (N::of(0), |number: &N| number.signed(bits));
    let promised = |is_kept: bool, result: N| if is_kept { Ok(result) } else { Err(Missing::BrokenPromise) };
    let wrapping = |as_unsigned: N, as_signed: N| {
        let wrap = Overflow::unpack(props).wrap;
        let breaks_nuw = wrap.contains(Wrap::NUW) && as_unsigned.unsigned(result_bits) != as_unsigned;
        let breaks_nsw = wrap.contains(Wrap::NSW) && as_signed.signed(result_bits) != as_signed;
        promised(!breaks_nuw && !breaks_nsw, as_unsigned)
    };
    let exact = |remainder: N, result: N| promised(!Exact::unpack(props).exact || remainder == zero, result);
    let shift = |amount: &N| {
        if *amount < N::of(bits as u64) { Ok(amount.word() as usize) } else { Err(Missing::BrokenPromise) }
    };
    let is_set = |position: &usize| (a.clone() >> *position).word() & 1 != 0;
    let reversed = |step: usize| {
        (0..bits).step_by(step).fold(N::of(0), |result, at| result << step | (a.clone() >> at).unsigned(step))
    };
    let rotation = || (c.clone() % N::of(bits as u64)).word() as usize;
    Ok(match opcode {
        arith::AddI => wrapping(a.clone() + b.clone(), signed(&a) + signed(&b))?,
        arith::SubI => wrapping(a.clone() - b.clone(), signed(&a) - signed(&b))?,
        arith::MulI => wrapping(a.clone() * b.clone(), signed(&a) * signed(&b))?,
        arith::ShLI => wrapping(a.clone() << shift(&b)?, signed(&a) << shift(&b)?)?,
        arith::TruncI => wrapping(a.clone(), signed(&a))?,
        arith::DivSI | arith::DivUI | arith::RemSI | arith::RemUI if b == zero => {
            return Err(Missing::Undefined("it divides by zero"));
        }
        arith::DivSI | arith::RemSI if signed(&a) / signed(&b) == N::power(bits - 1) => {
            return Err(Missing::Undefined("the quotient overflows"));
        }
        arith::DivSI => exact(signed(&a) % signed(&b), signed(&a) / signed(&b))?,
        arith::DivUI => exact(a.clone() % b.clone(), a / b)?,
        arith::RemSI => signed(&a) % signed(&b),
        arith::RemUI => a % b,
        arith::ShRSI => exact(a.unsigned(shift(&b)?), signed(&a) >> shift(&b)?)?,
        arith::ShRUI => exact(a.unsigned(shift(&b)?), a >> shift(&b)?)?,
        arith::AndI => a & b,
        arith::OrI => promised(!Disjoint::unpack(props).disjoint || a.clone() & b.clone() == zero, a | b)?,
        arith::XOrI => a ^ b,
        arith::MinSI => signed(&a).min(signed(&b)),
        arith::MaxSI => signed(&a).max(signed(&b)),
        arith::MinUI => a.min(b),
        arith::MaxUI => a.max(b),
        arith::CmpI => {
            N::of(holds(IntCompare::unpack(props).predicate, [a.clone(), b.clone()], [signed(&a), signed(&b)]).into())
        }
        arith::ExtSI | arith::IndexCast => signed(&a),
        arith::ExtUI => promised(!NonNegative::unpack(props).nneg || signed(&a) >= zero, a)?,
        arith::IndexCastUI => a,
        math::AbsI => signed(&a).max(zero - signed(&a)),
        math::Ctlz => N::of((0..bits).rev().take_while(|position| !is_set(position)).count() as u64),
        math::Cttz => N::of((0..bits).take_while(|position| !is_set(position)).count() as u64),
        math::CtPop => N::of((0..bits).filter(is_set).count() as u64),
        sw::MulHighS => (signed(&a) * signed(&b)) >> bits,
        sw::MulHighU => (a * b) >> bits,
        sw::AddCarry => a + b + c,
        sw::SubBorrow => a - b - c,
        sw::AddSatS => (signed(&a) + signed(&b)).saturated(bits, true),
        sw::AddSatU => (a + b).saturated(bits, false),
        sw::SubSatS => (signed(&a) - signed(&b)).saturated(bits, true),
        sw::SubSatU => (a - b).saturated(bits, false),
        sw::FunnelLeft => a.clone() << rotation() | b >> (bits - rotation()),
        sw::FunnelRight => a.clone() << (bits - rotation()) | b >> rotation(),
        sw::ByteSwap => reversed(8),
        sw::BitReverse => reversed(1),
        _ => return Err(Missing::UnknownOp),
    })
}

/// One lane's result before it is cut, or junk for an unspecified one. `Err(None)` is for an op of another file.
#[inline(always)]
fn settle<N: Number>(outcome: Result<N, Missing>, lane: usize, unspecified: &mut u64) -> Result<N, Option<Fault>> {
    outcome.or_else(|missing| match missing {
        Missing::BrokenPromise => {
            *unspecified |= 1 << lane;
            Ok(N::of(junk(lane) >> 1).signed(63))
        }
        Missing::Undefined(cause) => Err(Some(Fault::in_lane(lane, cause))),
        Missing::UnknownOp => Err(None),
    })
}

fn run_any<N: Number>(step: &mut Step<'_>, opcode: Opcode) -> Result<(), Option<Fault>> {
    let (props, operands) = (step.body.raw_props(step.op), [0, 1, 2].map(|index| step.operand(index)));
    let (result, carry, bits) = (step.result(0), step.result(1), operands[0].bits as usize);
    for element in 0..result.elements {
        for lane in step.active() {
            let read = |index: usize| N::read(step.values, operands[index], element, lane);
            let outcome = evaluate(opcode, props, bits, result.bits as usize, [read(0), read(1), read(2)]);
            let exact = settle(outcome, lane, &mut step.unspecified)?;
            N::of((exact.unsigned(bits) != exact).into()).write(step.values, carry, element, lane);
            exact.write(step.values, result, element, lane);
        }
    }
    Ok(())
}

/// The same for one narrow result of up to two operands. Inlined for a known opcode, its loop holds that op alone.
#[inline(always)]
fn run_narrow(step: &mut Step<'_>, opcode: Opcode) -> Result<(), Option<Fault>> {
    let (props, a, b, result) = (step.body.raw_props(step.op), step.operand(0), step.operand(1), step.result(0));
    let (width, words, mut unspecified) = (step.values.width, &mut step.values.words[..], 0);
    for element in 0..result.elements {
        let start = |slot: Slot| (slot.row + if slot.elements > 1 { element } else { 0 }) * width;
        for lane in lanes(step.mask) {
            let numbers = [Number::of(words[start(a) + lane]), Number::of(words[start(b) + lane]), Wrapping(0i64)];
            let outcome = evaluate(opcode, props, a.bits as usize, result.bits as usize, numbers);
            words[start(result) + lane] = low(settle(outcome, lane, &mut unspecified)?.word(), result.bits);
        }
    }
    step.unspecified |= unspecified;
    Ok(())
}

/// Runs the op if it is one of this file's.
pub fn run(step: &mut Step<'_>) -> Option<Outcome> {
    let (opcode, bits) = (step.body.opcode(step.op), step.operand(0).bits.max(step.result(0).bits));
    macro_rules! narrow {
        ($($common:ident)*) => {
            match opcode {
                $(arith::$common => run_narrow(step, arith::$common),)*
                _ => run_any::<Wrapping<i64>>(step, opcode),
            }
        };
    }
    let outcome = match bits {
        _ if step.operand(0).bits == 0 || step.result(0).bits == 0 => return None,
        ..=32 => narrow!(AddI SubI MulI AndI OrI XOrI ShLI ShRUI ShRSI CmpI ExtUI ExtSI TruncI),
        33..=64 => run_any::<Wrapping<i128>>(step, opcode),
        _ => run_any::<BigInt>(step, opcode),
    };
    outcome.map_or_else(|fault| fault.map(Err), |()| Some(Ok(())))
}
