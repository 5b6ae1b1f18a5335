//! Computes in 32 bits what was written in 64, where ranges allow it. Both targets need two instructions or more for
//! most 64-bit ops.

use stepwell_dialects::arith::{self, Wrap};
use stepwell_dialects::{Emit, low_mask};
use stepwell_ir::{Build, Op, Rewrite, Type, Value};

use super::Simplifier;
use crate::analysis::Fact;

impl Simplifier<'_> {
    /// The promises of an add, a subtraction, a multiply or a shift left, with those that ranges prove.
    pub fn wrap_flags(&self, op: Op) -> Wrap {
        let (mut wrap, &[lhs, rhs]) = (self.body.props::<arith::Overflow>(op).wrap, self.body.operands(op)) else {
            return Wrap::empty();
        };
        let (a, b, bits) = (self.fact(lhs), self.fact(rhs), self.width(lhs));
        let wide = i128::from;
        let (min, max) = match self.body.opcode(op) {
            _ if bits > 64 => return wrap,
            arith::AddI => (wide(a.min) + wide(b.min), wide(a.max) + wide(b.max)),
            arith::SubI => (wide(a.min) - wide(b.max), wide(a.max) - wide(b.min)),
            arith::MulI => a.product_range(b),
            arith::ShLI if b.min >= 0 && b.max < 63 => a.product_range(Fact::between(1 << b.min, 1 << b.max)),
            _ => return wrap,
        };
        if min >= wide(Fact::any(bits).min) && max <= wide(Fact::any(bits).max) {
            wrap |= Wrap::NSW;
        }
        if a.min >= 0 && b.min >= 0 && min >= 0 && max <= low_mask(bits).into() {
            wrap |= Wrap::NUW;
        }
        wrap
    }

    /// Whether the low half of a 64-bit value costs nothing, or less than the whole.
    fn has_cheap_low_half(&self, value: Value, depth: u32) -> bool {
        self.body.def_op(value).is_some_and(|op| match self.body.opcode(op) {
            arith::Constant | arith::ExtSI | arith::ExtUI => true,
            _ => {
                depth > 0
                    && self.keeps_low_half(op)
                    && self.body.operands(op).iter().all(|&operand| self.has_cheap_low_half(operand, depth - 1))
            }
        })
    }

    /// Whether the low half of an op's result follows from the low halves of its operands.
    fn keeps_low_half(&self, op: Op) -> bool {
        match self.body.opcode(op) {
            arith::AddI | arith::SubI | arith::MulI | arith::AndI | arith::OrI | arith::XOrI => true,
            arith::ShLI => self.fact(self.body.operand(op, 1)).fits_unsigned(5),
            _ => false,
        }
    }

    /// As `resize`, which would build an op only for a rule to take it away in the common cases.
    fn low_half(&mut self, value: Value) -> Value {
        let extension = self.def_as(value, arith::ExtUI).or(self.def_as(value, arith::ExtSI));
        match (self.const_int(value), extension.map(|op| self.body.operand(op, 0))) {
            (Some(constant), _) => self.int(Type::I32, constant),
            (_, Some(narrow)) if self.ty(narrow) == Type::I32 => narrow,
            _ => self.resize(value, Type::I32, false),
        }
    }

    fn on_low_halves(&mut self, op: Op, props: u64) -> Value {
        let [lhs, rhs] = [0, 1].map(|index| self.low_half(self.body.operand(op, index)));
        let opcode = self.body.opcode(op);
        self.emit(opcode, &[lhs, rhs], if opcode == arith::CmpI { Type::I1 } else { Type::I32 }, props)
    }
}

#[inline]
pub fn simplify(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    let (opcode, ty) = (s.body.opcode(op), s.body.ty(s.body.result(op)));
    match *s.body.operands(op) {
        [value] if opcode == arith::TruncI && ty == Type::I32 && s.body.ty(value) == Type::I64 => {
            let is_scaled = |op| {
                matches!(s.body.opcode(op), arith::MulI | arith::ShLI) && s.const_int(s.body.operand(op, 1)).is_some()
            };
            match s
                .body
                .def_op(value)
                .filter(|&wide| s.keeps_low_half(wide) && (is_scaled(wide) || s.has_cheap_low_half(value, 3)))
            {
                Some(wide) => Rewrite::With(s.on_low_halves(wide, 0)),
                None => Rewrite::Keep,
            }
        }
        [lhs, rhs] if s.body.ty(lhs) == Type::I64 && opcode.slot() == arith::SLOT => {
            binary(s, op, [s.fact(lhs), s.fact(rhs)]).map_or(Rewrite::Keep, Rewrite::With)
        }
        _ => Rewrite::Keep,
    }
}

#[inline(never)]
fn binary(s: &mut Simplifier<'_>, op: Op, operands: [Fact; 2]) -> Option<Value> {
    let (opcode, props) = (s.body.opcode(op), s.body.raw_props(op));
    let are_unsigned = operands.iter().all(|fact| fact.fits_unsigned(32));
    let are_signed = operands.iter().all(|fact| fact.fits_signed(32));
    if opcode == arith::CmpI {
        let predicate = if are_signed { s.predicate(op) } else { s.predicate(op).unsigned() };
        return (are_signed || are_unsigned).then(|| s.on_low_halves(op, predicate as u64));
    }
    if !(are_signed || are_unsigned || opcode == arith::AndI) {
        return None;
    }
    s.facts.record(&s.body, op);
    let (result, is_short_shift) = (s.fact(s.body.result(op)), operands[1].fits_unsigned(5));
    let (is_unsigned, is_signed) = (result.fits_unsigned(32), result.fits_signed(32));
    let mut wrap = Wrap::empty();
    wrap.set(Wrap::NUW, are_unsigned && is_unsigned);
    wrap.set(Wrap::NSW, are_signed && is_signed);
    let props = match opcode {
        arith::AddI | arith::SubI | arith::MulI | arith::ShLI if s.keeps_low_half(op) && !wrap.is_empty() => {
            wrap.bits().into()
        }
        arith::AndI if is_unsigned => props,
        arith::OrI | arith::XOrI if are_unsigned || are_signed => props,
        arith::DivUI | arith::RemUI | arith::MinUI | arith::MaxUI if are_unsigned => props,
        arith::ShRUI if are_unsigned && is_short_shift => props,
        arith::ShRSI if are_signed && is_short_shift => props,
        arith::MinSI | arith::MaxSI if are_signed => props,
        arith::DivSI | arith::RemSI if are_signed && operands[0].min > i32::MIN.into() => props,
        _ => return None,
    };
    let narrow = (is_unsigned || is_signed).then(|| s.on_low_halves(op, props))?;
    Some(s.resize(narrow, Type::I64, !is_unsigned))
}
