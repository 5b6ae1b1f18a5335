//! An offset as a constant plus a sum of scaled terms.
//!
//! Arithmetic as wide as the index wraps as the address does, so it always comes apart. Inside an extension it comes
//! apart only where a flag or a range says that it does not wrap, and each term is then extended before it is scaled.

use smallvec::SmallVec;
use stepwell_dialects::Emit;
use stepwell_dialects::arith::{self, Wrap};
use stepwell_ir::{Op, Type, Value};

use crate::simplify::Simplifier;

/// How deep into an offset the search for constants goes.
const MAX_DEPTH: u32 = 6;

/// How a value reaches the width of the index.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Extension {
    /// It is at least as wide.
    None,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy)]
pub struct Term {
    pub value: Value,
    pub extension: Extension,
    pub scale: i64,
}

#[derive(Default)]
pub struct Sum {
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
}

impl Term {
    /// The term's value, as an index.
    pub fn build(self, s: &mut Simplifier<'_>, index_type: Type) -> Value {
        let extended = s.resize(self.value, index_type, self.extension != Extension::Unsigned);
        if self.scale == 1 { extended } else { s.apply_int(arith::MulI, extended, self.scale) }
    }

    fn with(self, value: Value, factor: i64) -> Self {
        Self { value, scale: self.scale.wrapping_mul(factor), ..self }
    }
}

impl Sum {
    /// Takes `offset` apart as far as it holds constants, and at the full-width adds for which `should_split` holds.
    pub fn of(s: &Simplifier<'_>, offset: Value, should_split: &mut impl FnMut(Op) -> bool) -> Self {
        let mut sum = Self::default();
        sum.add(s, Term { value: offset, extension: Extension::None, scale: 1 }, MAX_DEPTH, should_split);
        sum
    }

    /// Adds a term, and says whether it came apart.
    fn add(&mut self, s: &Simplifier<'_>, term: Term, depth: u32, should_split: &mut impl FnMut(Op) -> bool) -> bool {
        if let Some(constant) = constant(s, term.value, term.extension) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(term.scale));
            return true;
        }
        let count = self.terms.len();
        if let Some((op, parts)) =
            s.body.def_op(term.value).filter(|_| depth > 0).and_then(|op| Some((op, parts(s, op, term)?)))
        {
            let is_wanted = parts.len() == 2 && term.extension == Extension::None && should_split(op);
            if parts
                .into_iter()
                .fold(is_wanted, |came_apart, part| self.add(s, part, depth - 1, should_split) | came_apart)
            {
                return true;
            }
        }
        self.terms.truncate(count);
        self.terms.push(term);
        false
    }
}

fn constant(s: &Simplifier<'_>, value: Value, extension: Extension) -> Option<i64> {
    let signed = s.const_int(value)?;
    Some(if extension == Extension::Unsigned {
        signed & stepwell_dialects::low_mask(s.width(value)) as i64
    } else {
        signed
    })
}

/// The terms that add up to one that `op` defines.
fn parts(s: &Simplifier<'_>, op: Op, term: Term) -> Option<SmallVec<[Term; 2]>> {
    let props = s.body.raw_props(op);
    let one = |term| Some(SmallVec::from_slice(&[term]));
    match (s.body.opcode(op), s.body.operands(op)) {
        (arith::ExtSI, &[value]) if term.extension != Extension::Unsigned => {
            one(Term { value, extension: Extension::Signed, ..term })
        }
        (arith::ExtUI, &[value]) => {
            one(Term { value, extension: if props != 0 { Extension::Signed } else { Extension::Unsigned }, ..term })
        }
        (arith::TruncI, &[value]) if term.extension == Extension::None && s.width(value) <= 64 => {
            one(Term { value, ..term })
        }
        (arith::OrI, &[lhs, rhs]) if props != 0 => Some([term.with(lhs, 1), term.with(rhs, 1)].into()),
        (opcode @ (arith::AddI | arith::SubI | arith::MulI | arith::ShLI), &[lhs, rhs]) => {
            let term = Term { extension: exact_extension(s, op, term)?, ..term };
            match opcode {
                arith::MulI => one(term.with(lhs, constant(s, rhs, term.extension)?)),
                arith::ShLI => one(term.with(lhs, 1i64.checked_shl(s.const_int(rhs)?.try_into().ok()?)?)),
                _ => Some([term.with(lhs, 1), term.with(rhs, if opcode == arith::SubI { -1 } else { 1 })].into()),
            }
        }
        _ => None,
    }
}

/// The extension under which `op` gives its exact result, if one gives the term's value.
fn exact_extension(s: &Simplifier<'_>, op: Op, term: Term) -> Option<Extension> {
    let (wrap, is_non_negative) = (s.wrap_flags(op), s.is_non_negative(term.value));
    match term.extension {
        Extension::None => Some(Extension::None),
        extension if wrap.contains(Wrap::NSW) && (extension == Extension::Signed || is_non_negative) => {
            Some(Extension::Signed)
        }
        extension if wrap.contains(Wrap::NUW) && (extension == Extension::Unsigned || is_non_negative) => {
            Some(Extension::Unsigned)
        }
        _ => None,
    }
}
