//! Leaves only the types and ops that the target has; `target.rs` says which those are.
//!
//! A value of another type is stood for by an op that is in no block, whose operands are its lanes, its 64-bit limbs
//! or the wider integer that holds it. What an expansion builds is legalized in turn, so each can use any op and type.

mod bits;
mod boundaries;
mod conversions;
mod division;
mod float_ops;
mod integer_ops;
mod memory;
mod narrow;
mod values;
mod vectors;
mod wide;

use std::hint::cold_path;

use smallvec::SmallVec;
use stepwell_dialects::{Emit, PointerType, arith, func, ptr, sw, vector};
use stepwell_ir::{
    Body, Build, Diagnostic, Loc, Op, Opcode, Result, Rewrite, Traits, Type, Value, bail, builtin, limits,
};

pub(crate) use self::bits::Pieces;
pub(crate) use self::memory::chunk_type;
use crate::simplify::{Effort, Simplifier, clean_up, sweep};
use crate::{Function, Pass, PassKind, Target};

/// Legalizes types and ops.
pub static LEGALIZE: Pass = Pass {
    name: "legalize",
    summary: "Split, widen and expand what the target has no instruction for",
    kind: PassKind::Signature(run),
};

pub(crate) type Values = SmallVec<[Value; 8]>;

fn run(function: &mut Function<'_>) -> Result<()> {
    let target = function.env.require_target()?;
    boundaries::signature(function);
    if function.body.is_declaration() {
        return Ok(());
    }
    boundaries::block_arguments(function.body);
    let signature = stepwell_dialects::abi::Signature::of_function(function.cx, function.symbol);
    let most_ops = 17 * function.body.op_count() + limits::ADDED_OPS;
    sweep(function, Effort::of(function), |s, op| {
        if s.body.op_count() > most_ops {
            bail!(s.loc(), "splitting its wide values adds more than {} ops to the function", limits::ADDED_OPS);
        }
        let mut legalizer = Legalizer::new(s, target);
        let outcome = match legalizer.s.body.opcode(op) {
            func::Return => legalizer.returned(op, &signature),
            _ => legalizer.visit(op),
        };
        legalizer.error.map_or(Ok(outcome), Err)
    })?;
    clean_up(function);
    Ok(())
}

/// A builder that legalizes what it is given, then simplifies it.
pub(crate) struct Legalizer<'s, 'a> {
    pub s: &'s mut Simplifier<'a>,
    target: &'s dyn Target,
    error: Option<Diagnostic>,
}

/// Whether a type is a scalar that every target keeps in a register.
#[inline]
fn is_plain(ty: Type) -> bool {
    matches!(ty, Type::I1 | Type::I32 | Type::I64) || ty.is_float() || ty.is_pointer()
}

/// Whether a type is a vector that selection takes as it is: a pair or a tuple.
fn is_container(ty: Type) -> bool {
    let element = ty.element();
    ty.lanes().is_some_and(|lanes| {
        if element.scalar_bits() == Some(16) {
            lanes == 2
        } else {
            lanes > 1 && element != Type::I1 && is_plain(element)
        }
    })
}

impl<'s, 'a> Legalizer<'s, 'a> {
    pub(crate) fn new(s: &'s mut Simplifier<'a>, target: &'s dyn Target) -> Self {
        Self { s, target, error: None }
    }

    /// Notes the first error, and gives a value to go on with until the op is done.
    fn refuse(&mut self, ty: Type, message: String) -> Value {
        self.error.get_or_insert(Diagnostic::new(self.s.loc(), message));
        self.s.poison(ty)
    }

    #[inline(always)]
    fn visit(&mut self, op: Op) -> Rewrite {
        if self.is_plainly_legal(op) { Rewrite::Keep } else { self.look_closer(op) }
    }

    fn look_closer(&mut self, op: Op) -> Rewrite {
        let (body, opcode) = (&self.s.body, self.s.body.opcode(op));
        match opcode {
            ptr::Load => {
                let (ty, address, props) = (body.ty(body.result(op)), body.operand(op, 0), body.raw_props(op));
                self.load_op(ty, address, props).map_or(Rewrite::Keep, Rewrite::With)
            }
            ptr::Store => self.store_op(op),
            func::Call | sw::CallIndirect => self.call(op),
            builtin::UnrealizedCast => self.boundary_cast(op),
            sw::AddCarry | sw::SubBorrow => self.carry_op(op),

            _ if body.results(op).len() == 1 && !body.operands(op).is_empty() => {
                let (operands, ty, props) =
                    (Values::from_slice(body.operands(op)), body.ty(body.result(op)), body.raw_props(op));
                self.expand(opcode, &operands, ty, props).map_or_else(|| self.keep(op), Rewrite::With)
            }
            _ => self.keep(op),
        }
    }

    /// The common case, which needs no closer look: arithmetic that the target has, on types that it has.
    #[inline(always)]
    fn is_plainly_legal(&self, op: Op) -> bool {
        let (body, opcode) = (&self.s.body, self.s.body.opcode(op));
        let (Some(&first), Some(&last), Some(result)) =
            (body.operands(op).first(), body.operands(op).last(), body.results(op).next())
        else {
            return opcode == arith::Constant;
        };
        let (first, last, ty) = (body.ty(first), body.ty(last), body.ty(result));
        match opcode {
            ptr::PtrAdd => ty.space().is_some_and(|space| last == self.s.layout.index_type(space)),
            arith::DivSI | arith::DivUI | arith::RemSI | arith::RemUI => false,
            _ => {
                opcode.slot() == arith::SLOT
                    && is_plain(first)
                    && is_plain(last)
                    && is_plain(ty)
                    && self.target.is_legal(opcode, last, ty)
            }
        }
    }

    /// Leaves an op as it is, with real values for its operands.
    #[inline(always)]
    fn keep(&mut self, op: Op) -> Rewrite {
        for index in 0..self.s.body.operands(op).len() {
            let operand = self.s.body.operand(op, index);
            if !is_plain(self.ty(operand)) {
                cold_path();
                self.s.body.operands_mut(op)[index] = self.whole(operand);
            }
        }
        Rewrite::Keep
    }

    /// What stands for an op with one result; `None` if it stays.
    #[inline]
    fn expand(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Option<Value> {
        let (&first, &last) = (operands.first()?, operands.last()?);
        let (first_type, last_type) = (self.ty(first), self.ty(last));
        match opcode {
            ptr::Load => return self.load_op(ty, first, props),
            sw::Repack => return Some(self.repack(first, ty)),
            sw::ExtractLane | sw::InsertLane => return Some(self.dynamic_lane(opcode, operands)),
            _ if opcode.slot() == vector::SLOT => return self.vector_op(opcode, operands, ty, props),
            _ if !self.s.body.cx().info(opcode).traits.contains(Traits::ELEMENTWISE) => return None,
            _ if ty.is_vector() && self.width(last).max(self.s.layout.bits(ty)) > limits::VECTOR_BITS => {
                return Some(
                    self.refuse(ty, format!("arithmetic takes vectors of at most {} bits", limits::VECTOR_BITS)),
                );
            }
            _ if ty.is_vector() => return Some(self.lane_by_lane(opcode, operands, ty, props)),
            _ => {}
        }
        if let Some(quotient) = self.divide(opcode, first, last) {
            return Some(quotient);
        }
        let has_plain_types = is_plain(ty) && is_plain(first_type) && is_plain(last_type);
        match opcode {
            ptr::PtrAdd => {
                let index_type = self.s.layout.index_type(ty.space()?);
                (last_type != index_type).then(|| {
                    let offset = self.resize(last, index_type, true);
                    self.emit(opcode, &[first, offset], ty, props)
                })
            }
            sw::PtrToInt | sw::IntToPtr | sw::SpaceCast => None,
            _ if has_plain_types && self.target.is_legal(opcode, last_type, ty) => None,
            arith::Bitcast => Some(self.repack(first, ty)),
            arith::ExtSI | arith::ExtUI | arith::TruncI => Some(self.resized(first, ty, opcode == arith::ExtSI)),
            _ if ty.is_float() || first_type.is_float() => {
                self.conversion(opcode, first, ty).or_else(|| self.float_op(opcode, operands, ty, props))
            }
            _ => {
                let resized = match last_type.int_bits()? {
                    32 | 64 => None,
                    65.. => self.wide_op(opcode, operands, ty, props),
                    _ => self.narrow_op(opcode, operands, ty, props),
                };
                resized.or_else(|| self.integer_op(opcode, operands, ty))
            }
        }
    }
}

impl Build for Legalizer<'_, '_> {
    #[inline]
    fn body(&self) -> &Body {
        &self.s.body
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        &mut self.s.body
    }

    #[inline]
    fn loc(&self) -> Loc {
        self.s.loc()
    }

    fn append(&mut self, op: Op) {
        match self.visit(op) {
            Rewrite::Keep => self.s.adopt(op),
            Rewrite::Erase => {}
            Rewrite::With(value) => self.s.body.replace_value(self.s.body.result(op), value),
        }
    }

    fn emit(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Value {
        self.expand(opcode, operands, ty, props).unwrap_or_else(|| {
            let operands: Values = operands.iter().map(|&operand| self.whole(operand)).collect();
            self.s.emit(opcode, &operands, ty, props)
        })
    }
}
