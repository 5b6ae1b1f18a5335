//! Ops on integers wider than 64 bits, as ops on their limbs.

use smallvec::smallvec;
use stepwell_dialects::arith::{self, IntCompare, IntPredicate};
use stepwell_dialects::{Constants, Emit, math, sw};
use stepwell_ir::{Build, Op, Opcode, Props, Rewrite, Type, Value};

use super::values::Fill;
use super::{Legalizer, Values, is_plain};

impl Legalizer<'_, '_> {
    /// `None` if the op is better expanded at its own width first.
    pub(super) fn wide_op(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Option<Value> {
        let limbs: Values = match (opcode, operands) {
            (arith::AndI | arith::OrI | arith::XOrI, &[lhs, rhs]) => {
                self.limb_pairs(lhs, rhs, Fill::Anything).map(|(a, b)| self.apply(opcode, &[a, b])).collect()
            }
            (arith::Select, &[condition, lhs, rhs]) => {
                self.limb_pairs(lhs, rhs, Fill::Anything).map(|(a, b)| self.select(condition, a, b)).collect()
            }
            (sw::Freeze, &[value]) => {
                self.limbs(value, Fill::Anything).iter().map(|&limb| self.apply(opcode, &[limb])).collect()
            }
            (arith::AddI | arith::SubI, &[lhs, rhs]) => {
                let (mut total, other) = (self.limbs(lhs, Fill::Anything), self.limbs(rhs, Fill::Anything));
                self.carry_chain(if opcode == arith::AddI { sw::AddCarry } else { sw::SubBorrow }, &mut total, &other);
                total
            }
            (arith::MulI, &[lhs, rhs]) => self.product(lhs, rhs),
            (arith::ShLI | arith::ShRUI | arith::ShRSI, &[value, amount]) => self.shift(opcode, value, amount),
            (arith::CmpI, &[lhs, rhs]) => {
                return Some(self.wide_compare(IntCompare::unpack(props).predicate, lhs, rhs));
            }
            (math::CtPop | math::Ctlz | math::Cttz, &[value]) => {
                let count = self.count_bits(opcode, value);
                return Some(self.resize(count, ty, false));
            }
            (sw::ByteSwap | sw::BitReverse, &[value]) => {
                let limbs: Values =
                    self.limbs(value, Fill::Anything).iter().rev().map(|&limb| self.apply(opcode, &[limb])).collect();
                let padded = self.of_limbs(Type::int(64 * limbs.len() as u32), &limbs);
                let lowered = self.apply_int(arith::ShRUI, padded, (self.width(padded) - self.width(value)).into());
                return Some(self.resize(lowered, ty, false));
            }
            _ => return None,
        };
        Some(self.of_limbs(ty, &limbs))
    }

    fn limb_pairs(&mut self, lhs: Value, rhs: Value, fill: Fill) -> impl Iterator<Item = (Value, Value)> + use<> {
        self.limbs(lhs, fill).into_iter().zip(self.limbs(rhs, fill))
    }

    /// Adds `other` to `total`, or subtracts it.
    fn carry_chain(&mut self, opcode: Opcode, total: &mut [Value], other: &[Value]) {
        let mut carry = self.int(Type::I1, 0);
        for (limb, &other) in total.iter_mut().zip(other) {
            let op = self.op(opcode, &[*limb, other, carry], &[Type::I64, Type::I1], 0);
            [*limb, carry] = [0, 1].map(|index| self.s.body.resolve(self.s.body.nth_result(op, index)));
        }
    }

    /// `sw.add_carry` and `sw.sub_borrow` by comparisons, where the target has no instruction.
    pub(super) fn carry_op(&mut self, op: Op) -> Rewrite {
        let (opcode, &[lhs, rhs, carry]) = (self.s.body.opcode(op), self.s.body.operands(op)) else {
            return Rewrite::Keep;
        };
        if is_plain(self.ty(lhs)) && self.target.is_legal(opcode, Type::I1, self.ty(lhs)) {
            return Rewrite::Keep;
        }
        let (plain, wrapped) =
            if opcode == sw::AddCarry { (arith::AddI, IntPredicate::Ult) } else { (arith::SubI, IntPredicate::Ugt) };
        let (partial, carry) = (self.apply(plain, &[lhs, rhs]), self.resize(carry, self.ty(lhs), false));
        let result = self.apply(plain, &[partial, carry]);
        let (first, second) = (self.compare(wrapped, partial, lhs), self.compare(wrapped, result, partial));
        let results = [result, self.or(first, second)];
        self.s.body.results(op).zip(results).for_each(|(old, new)| self.s.body.replace_value(old, new));
        Rewrite::Erase
    }

    fn product(&mut self, lhs: Value, rhs: Value) -> Values {
        let (left, right, zero) =
            (self.limbs(lhs, Fill::Anything), self.limbs(rhs, Fill::Anything), self.int(Type::I64, 0));
        let count = left.len();
        let mut total: Values = smallvec![zero; count];
        for (row, &factor) in left.iter().enumerate().filter(|&(_, &factor)| factor != zero) {
            for (opcode, first) in [(arith::MulI, row), (sw::MulHighU, row + 1)] {
                let addend: Values =
                    right[..count - first].iter().map(|&limb| self.apply(opcode, &[factor, limb])).collect();
                self.carry_chain(sw::AddCarry, &mut total[first..], &addend);
            }
        }
        total
    }

    /// Whole limbs move first, in a step for each bit of their number. Then a funnel shift moves the rest.
    fn shift(&mut self, opcode: Opcode, value: Value, amount: Value) -> Values {
        let is_left = opcode == arith::ShLI;
        let mut limbs = self.limbs(value, if is_left { Fill::Anything } else { Fill::of(opcode == arith::ShRSI) });
        let outside = self.limb_above(limbs[limbs.len() - 1], opcode == arith::ShRSI);
        let amount = self.limbs(amount, Fill::Anything)[0];
        if is_left {
            limbs.reverse();
        }
        for step in (0..).map(|power| 1usize << power).take_while({
            let count = limbs.len();
            move |&step| step < count
        }) {
            let bit = self.apply_int(arith::AndI, amount, 64 * step as i64);
            let stays = self.compare_int(IntPredicate::Eq, bit, 0);
            for index in 0..limbs.len() {
                let moved = limbs.get(index + step).copied().unwrap_or(outside);
                limbs[index] = self.s.body.const_bits(stays).map_or_else(
                    || self.select(stays, limbs[index], moved),
                    |stays| if stays == 0 { moved } else { limbs[index] },
                );
            }
        }
        let rest = self.apply_int(arith::AndI, amount, 63);
        for index in 0..limbs.len() {
            limbs[index] = match limbs.get(index + 1) {
                Some(&next) if is_left => self.apply(sw::FunnelLeft, &[limbs[index], next, rest]),
                Some(&next) => self.apply(sw::FunnelRight, &[next, limbs[index], rest]),
                None => self.apply(opcode, &[limbs[index], rest]),
            };
        }
        if is_left {
            limbs.reverse();
        }
        limbs
    }

    fn wide_compare(&mut self, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
        let pairs: Vec<_> = self.limb_pairs(lhs, rhs, Fill::of(predicate.is_signed())).collect();
        let mut holds = self.compare(predicate.unsigned(), pairs[0].0, pairs[0].1);
        for (index, &(a, b)) in pairs.iter().enumerate().skip(1) {
            let here = self.compare(if index + 1 == pairs.len() { predicate } else { predicate.unsigned() }, a, b);
            holds = match predicate {
                IntPredicate::Eq => self.and(holds, here),
                IntPredicate::Ne => self.or(holds, here),
                _ => {
                    let is_tied = self.compare(IntPredicate::Eq, a, b);
                    self.select(is_tied, holds, here)
                }
            };
        }
        holds
    }

    fn count_bits(&mut self, opcode: Opcode, value: Value) -> Value {
        let mut limbs = self.limbs(value, Fill::Zeros);
        let (bits, spare) = (i64::from(self.width(value)), 64 * limbs.len() as i64 - i64::from(self.width(value)));
        if opcode == math::Cttz {
            limbs.reverse();
        }
        // From the limb that counts last to the one that counts first.
        let mut total = self.int(Type::I32, 0);
        for limb in limbs {
            let count = self.apply(opcode, &[limb]);
            let count = self.resize(count, Type::I32, false);
            let sum = self.add(total, count);
            let goes_on = self.compare_int(IntPredicate::Eq, limb, 0);
            total = if opcode == math::CtPop { sum } else { self.select(goes_on, sum, count) };
        }
        if opcode == math::Ctlz {
            self.apply_int(arith::SubI, total, spare)
        } else {
            self.apply_int(arith::MinUI, total, bits)
        }
    }
}
