//! What a branch tells of the values in its condition, for the blocks that one of its edges dominates.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Constants, cf, low_mask};
use stepwell_ir::{Block, Body, Edge, Value};

use super::{Fact, Facts};

/// How deep into a condition the search goes.
const MAX_DEPTH: u32 = 5;

/// The facts that a walk down the dominator tree has sharpened: each with its block, and as it was before.
#[derive(Default)]
pub struct Assumptions(Vec<(Block, Value, Fact)>);

impl Assumptions {
    /// Learns from `edge`, which must be the only way into `block` from outside what `block` dominates.
    pub fn enter(&mut self, facts: &mut Facts<'_>, body: &Body, block: Block, edge: Edge) {
        if let Some(branch) = body.view::<cf::CondBr>(body.terminator(edge.from)) {
            let outcome = Fact::exactly(-i64::from(edge.index == 0));
            Learner { earlier: &mut self.0, facts, body, block }.learn(branch.condition, outcome, MAX_DEPTH);
        }
    }

    /// Forgets what held only under `block`.
    #[inline]
    pub fn leave(&mut self, facts: &mut Facts<'_>, block: Block) {
        while let Some((_, value, fact)) = self.0.pop_if(|last| last.0 == block) {
            facts.set(value, fact);
        }
    }
}

struct Learner<'l, 'a> {
    earlier: &'l mut Vec<(Block, Value, Fact)>,
    facts: &'l mut Facts<'a>,
    body: &'l Body,
    block: Block,
}

impl Learner<'_, '_> {
    fn learn(&mut self, value: Value, fact: Fact, depth: u32) -> Option<()> {
        let (body, bits) = (self.body, self.body.ty(value).word_bits()?);
        let old = self.facts.get(body, value);
        let new = Some(old.and(fact)).filter(|&new| new != old)?;
        self.earlier.push((self.block, value, old));
        self.facts.set(value, new);
        let op = body.def_op(value).filter(|_| depth > 0)?;
        let mut learn = |operand, fact| _ = self.learn(operand, fact, depth - 1);
        match (body.opcode(op), body.operands(op)) {
            (arith::AndI, &[lhs, rhs]) => {
                learn(lhs, Fact::of_bits(new.zeros & body.const_int(rhs).unwrap_or(0), new.ones, bits));
                learn(rhs, Fact::of_bits(0, new.ones, bits));
            }
            (arith::OrI, &[lhs, rhs]) => {
                [lhs, rhs].into_iter().for_each(|side| learn(side, Fact::of_bits(new.zeros, 0, bits)))
            }
            (arith::ExtSI, &[narrow]) => learn(narrow, new),
            (arith::ExtUI, &[narrow]) => learn(narrow, new.truncated(body.ty(narrow).word_bits()?)),
            (arith::TruncI, &[wide]) => {
                let low = low_mask(bits) as i64;
                learn(wide, Fact::of_bits(new.zeros & low, new.ones & low, body.ty(wide).word_bits()?));
            }
            (arith::CmpI, &[lhs, rhs]) => {
                let predicate = body.props::<arith::IntCompare>(op).predicate;
                let predicate = if new.constant()? == 0 { predicate.inverse() } else { predicate };
                let bits = body.ty(lhs).word_bits()?;
                for (own, predicate, other) in [(lhs, predicate, rhs), (rhs, predicate.swapped(), lhs)] {
                    let [own_fact, other] = [own, other].map(|side| self.facts.get(body, side));
                    bounded(own_fact, predicate, other, bits).and_then(|fact| self.learn(own, fact, depth - 1));
                }
            }
            _ => {}
        }
        Some(())
    }
}

/// A fact of a value that compares so with another.
fn bounded(own: Fact, predicate: IntPredicate, other: Fact, bits: u32) -> Option<Fact> {
    use IntPredicate::*;
    let (any, gap) = (Fact::any(bits), i64::from(matches!(predicate, Slt | Sgt | Ult | Ugt)));
    let (min, max) = match predicate {
        Eq => return Some(other),
        Ne if other.constant()? == own.min => (own.min.checked_add(1)?, own.max),
        Slt | Sle => (any.min, other.max.checked_sub(gap)?),
        Sgt | Sge => (other.min.checked_add(gap)?, any.max),
        Ult | Ule if other.is_non_negative() => (0, other.max - gap),
        Ugt | Uge if other.is_non_negative() && own.is_non_negative() => (other.min.checked_add(gap)?, any.max),
        _ => return None,
    };
    (min <= max).then(|| Fact::between(min, max))
}
