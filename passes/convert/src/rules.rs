//! What `canonicalize` does to MLIR input that has not been converted yet.

use smallvec::SmallVec;
use stepwell_dialects::{Constants, Emit, ptr, scf};
use stepwell_ir::{Block, Op, Rewrite, Value};
use stepwell_passes::simplify::{RuleSet, Simplifier};

/// Removes `scf` ops whose way is known, and folds `ptr.type_offset`.
pub static RULES: RuleSet = RuleSet { slots: 1 << scf::SLOT | 1 << ptr::SLOT, rules: &[], apply };

type Values = SmallVec<[Value; 4]>;

fn apply(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    match s.body.opcode(op) {
        scf::If => branch(s, op),
        scf::For => counted_loop(s, op),
        ptr::TypeOffset => {
            let (measured, ty) = (s.body.props::<ptr::Measured>(op).ty, s.body.ty(s.body.result(op)));
            let is_known = measured.scalar_bits().is_some() && ty.is_int();
            if is_known { Rewrite::With(s.int(ty, s.layout.stride(measured) as i64)) } else { Rewrite::Keep }
        }
        _ => Rewrite::Keep,
    }
}

fn block(s: &Simplifier<'_>, op: Op, region: usize) -> Option<Block> {
    s.body.blocks(s.body.region(op, region)).first().copied()
}

fn replace(s: &mut Simplifier<'_>, op: Op, values: &[Value]) -> Rewrite {
    s.body.results(op).zip(values).for_each(|(result, &value)| s.body.replace_value(result, value));
    Rewrite::Erase
}

/// Puts a block's ops in place of the op that holds it.
fn inline(s: &mut Simplifier<'_>, op: Op, block: Block, arguments: &[Value]) -> Rewrite {
    for (parameter, &argument) in std::mem::take(s.body.block_args_mut(block)).into_iter().zip(arguments) {
        s.body.replace_value(parameter, argument);
    }
    let yielded = Values::from_slice(s.body.operands(s.body.terminator(block)));
    s.body.ops_mut(block).pop();
    std::mem::take(s.body.ops_mut(block)).into_iter().for_each(|inner| s.adopt(inner));
    replace(s, op, &yielded)
}

fn branch(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    let Some(holds) = s.body.const_bits(s.body.operand(op, 0)) else { return Rewrite::Keep };
    block(s, op, usize::from(holds == 0)).map_or(Rewrite::Erase, |taken| inline(s, op, taken, &[]))
}

fn counted_loop(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    let (operands, is_unsigned) =
        (Values::from_slice(s.body.operands(op)), s.body.props::<scf::Counting>(op).is_unsigned);
    let number =
        |value| if is_unsigned { s.body.const_bits(value).map(i128::from) } else { s.const_int(value).map(i128::from) };
    let span = number(operands[1]).zip(number(operands[0])).map(|(upper, lower)| upper - lower);
    match (span.or((operands[0] == operands[1]).then_some(0)), number(operands[2]), block(s, op, 0)) {
        (Some(..=0), ..) => replace(s, op, &operands[3..]),
        (Some(span), Some(step), Some(body)) if span <= step => {
            inline(s, op, body, &[&operands[..1], &operands[3..]].concat())
        }
        _ => Rewrite::Keep,
    }
}
