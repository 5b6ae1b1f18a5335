//! Branches whose way is known, or does not matter.

use smallvec::SmallVec;
use stepwell_dialects::{Constants, Emit, arith, cf};
use stepwell_ir::{Build, Op, Rewrite, Value};

use super::Simplifier;

#[inline]
pub fn simplify(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    match s.body.opcode(op) {
        cf::CondBr => conditional(s, op),
        cf::Switch if let Some(flag) = s.body.const_bits(s.body.operand(op, 0)) => {
            let cases = cf::case_values(&s.body, op);
            let mask = stepwell_dialects::low_mask(s.width(s.body.operand(op, 0)));
            take(s, op, cases.iter().position(|&case| case & mask == flag).map_or(0, |case| case + 1))
        }
        _ => Rewrite::Keep,
    }
}

fn args(s: &Simplifier<'_>, op: Op, index: usize) -> SmallVec<[Value; 8]> {
    s.body.successor_args(op, index).into()
}

#[inline(never)]
fn take(s: &mut Simplifier<'_>, op: Op, index: usize) -> Rewrite {
    s.jump(s.body.successors(op)[index].block, &args(s, op, index));
    Rewrite::Erase
}

#[inline(never)]
fn conditional(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    let condition = s.body.operand(op, 0);
    let [if_true, if_false] = [0, 1].map(|index| s.body.successors(op)[index].block);
    if let Some(holds) = s.fact(condition).constant().or(s.body.is_poison(condition).then_some(0)) {
        return take(s, op, usize::from(holds == 0));
    }
    if if_true == if_false && s.body.successor_args(op, 0) == s.body.successor_args(op, 1) {
        return take(s, op, 0);
    }
    match s.body.defined_by::<arith::XOrI>(condition) {
        Some(not) if s.const_int(not.rhs) == Some(-1) && s.body.attrs(op).is_none() => {
            s.branch(
                cf::CondBr,
                &[not.lhs],
                &[(if_false, &args(s, op, 1)), (if_true, &args(s, op, 0))],
                s.body.raw_props(op),
            );
            Rewrite::Erase
        }
        _ => Rewrite::Keep,
    }
}
