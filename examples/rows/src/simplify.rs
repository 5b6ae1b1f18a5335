//! What `canonicalize` knows of the dialect.

use stepwell::passes::simplify::{self, Rewrite, RuleSet, rules};

use crate::dialect::{self, Kind, Map, Reduce, Reverse};

/// The rule sets to give the compiler.
pub static RULES: [&RuleSet; 2] = [&PATTERNS, &FOLDS];

rules! {
    static PATTERNS;
    reverse_twice: Reverse(Reverse(x)) => x;
    greatest_in_any_order: Reduce[kind](Reverse(x)) if kind == Kind::Max as u64 => Reduce[kind](x);
}

/// A map that only yields its argument is its operand. No pattern can look into a region, so this is code.
static FOLDS: RuleSet = RuleSet {
    slots: 1 << dialect::SLOT,
    rules: &[],
    apply: |s, op| {
        let Some(Map { row }) = s.body.view(op) else { return Rewrite::Keep };
        let block = s.body.blocks(s.body.region(op, 0))[0];
        let is_identity =
            s.body.ops(block).len() == 1 && s.body.operands(s.body.terminator(block)) == s.body.block_args(block);
        if is_identity { Rewrite::With(row) } else { Rewrite::Keep }
    },
};
