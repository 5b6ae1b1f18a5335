//! Floating-point arithmetic. An add or a multiply that may not be contracted says `.rn`, or ptxas would fuse it.

use stepwell_dialect_nvptx::{self as ptx, Kind, Mode, Suffixes};
use stepwell_dialects::arith::{self, Accuracy, Fast, FastMath, FloatCompare};
use stepwell_dialects::func::{DenormalMode, Denormals};
use stepwell_dialects::{Constants, math, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Build, Op, Type, Value};

use super::Selector;
use super::integers::int_kind;

pub(super) fn float_kind(ty: Type) -> Kind {
    match (ty.element(), ty.is_vector()) {
        (Type::F16, false) => Kind::F16,
        (Type::F16, true) => Kind::F16x2,
        (Type::BF16, false) => Kind::BF16,
        (Type::BF16, true) => Kind::BF16x2,
        (Type::F32, _) => Kind::F32,
        _ => Kind::F64,
    }
}

/// `.ftz` flushes both results and inputs, and keeps their signs. Flushing results is only allowed, while keeping
/// inputs is required.
pub(super) fn is_ftz(mode: DenormalMode) -> bool {
    mode.results == Denormals::PreserveSign && mode.inputs != Denormals::Ieee
}

impl Selector<'_> {
    pub(super) fn contracts(&self, op: Op) -> bool {
        self.contracts_all || self.body.props::<FastMath>(op).fast.contains(Fast::CONTRACT)
    }

    fn float_suffixes(&self, mode: Mode, ty: Type) -> Suffixes {
        Suffixes { mode, ftz: self.flushes_f32 && ty == Type::F32, kind: float_kind(ty), source: Kind::None }
    }

    pub(super) fn float_op(&mut self, op: Op) -> Option<Value> {
        let (opcode, ty) = (self.body.opcode(op), self.ty(self.body.result(op)));
        let from = self.ty(*self.body.operands(op).first()?);
        let with = |mode| self.float_suffixes(mode, from);
        let rounding = if self.contracts(op) { Mode::None } else { Mode::Nearest };
        let Accuracy { fast, half_ulps } = self.body.props(op);
        let is_estimate = ty == Type::F32 && fast.contains(Fast::AFN);
        Some(match *self.body.operands(op) {
            [lhs, rhs] => {
                let (instruction, suffixes) = match opcode {
                    arith::AddF | arith::SubF if let Some(fused) = self.fused(op, lhs, rhs) => return Some(fused),
                    arith::AddF => (ptx::Add, self.float_suffixes(rounding, ty)),
                    arith::SubF => (ptx::Sub, self.float_suffixes(rounding, ty)),
                    arith::MulF => (ptx::Mul, self.float_suffixes(rounding, ty)),
                    arith::DivF if self.body.const_float(lhs) == Some(1.0) => {
                        if let Some(root) = self
                            .body
                            .defined_by::<math::Sqrt>(rhs)
                            .filter(|root| is_estimate && root.flags.fast.contains(Fast::AFN))
                        {
                            return Some(self.compute(
                                ptx::Rsqrt,
                                self.float_suffixes(Mode::Approx, ty),
                                ty,
                                [root.value],
                            ));
                        }
                        return Some(self.compute(
                            ptx::Rcp,
                            self.float_suffixes(if is_estimate { Mode::Approx } else { Mode::Nearest }, ty),
                            ty,
                            [rhs],
                        ));
                    }
                    arith::DivF if is_estimate => (ptx::Div, self.float_suffixes(Mode::Approx, ty)),
                    arith::DivF => (
                        ptx::Div,
                        self.float_suffixes(
                            if ty == Type::F32 && half_ulps >= 4 { Mode::Full } else { Mode::Nearest },
                            ty,
                        ),
                    ),
                    arith::MinNumF | arith::MaxNumF => (
                        if opcode == arith::MinNumF { ptx::Min } else { ptx::Max },
                        self.float_suffixes(Mode::None, ty),
                    ),
                    arith::MinimumF | arith::MaximumF => (
                        if opcode == arith::MinimumF { ptx::Min } else { ptx::Max },
                        self.float_suffixes(Mode::Nan, ty),
                    ),
                    math::CopySign => {
                        return Some(self.compute(
                            ptx::Copysign,
                            super::suffixes(Mode::None, float_kind(ty)),
                            ty,
                            [rhs, lhs],
                        ));
                    }
                    arith::CmpF => {
                        use Mode::*;
                        let modes = [None, Eq, Gt, Ge, Lt, Le, Ne, Num, Equ, Gtu, Geu, Ltu, Leu, Neu, Unordered, None];
                        match self.body.props::<FloatCompare>(op).predicate as usize {
                            index if modes[index] == None => {
                                return Some(self.immediate(Type::I1, -i64::from(index != 0)));
                            }
                            index => (ptx::Setp, self.float_suffixes(modes[index], from)),
                        }
                    }
                    _ => return Option::None,
                };
                self.compute(instruction, suffixes, ty, [lhs, rhs])
            }
            [a, b, c] if opcode == math::Fma => self.compute(ptx::Fma, with(Mode::Nearest), ty, [a, b, c]),
            [value] => {
                let converting = |mode, kind, source| {
                    (
                        ptx::Cvt,
                        Suffixes {
                            mode,
                            ftz: self.flushes_f32
                                && (from == Type::F32 && ty != Type::BF16 || (from, ty) == (Type::F64, Type::F32)),
                            kind,
                            source,
                        },
                    )
                };
                let as_int = |ty| {
                    int_kind(self.layout.bits(ty), matches!(opcode, arith::SIToFP | arith::FPToSI | sw::FPToSISat))
                };
                let estimate = Suffixes { ftz: true, ..with(Mode::Approx) };
                let (instruction, suffixes) = match opcode {
                    arith::NegF => (ptx::Neg, Suffixes { ftz: false, ..with(Mode::None) }),
                    math::AbsF => (ptx::Abs, Suffixes { ftz: false, ..with(Mode::None) }),
                    math::Sqrt => (ptx::Sqrt, with(if is_estimate { Mode::Approx } else { Mode::Nearest })),
                    math::Exp2 if ty == Type::F32 => (ptx::Ex2, with(Mode::Approx)),
                    sw::RcpEstimate => (ptx::Rcp, estimate),
                    sw::RsqrtEstimate => (ptx::Rsqrt, estimate),
                    sw::Exp2Estimate => (ptx::Ex2, estimate),
                    sw::Log2Estimate => (ptx::Lg2, estimate),
                    math::Floor => converting(Mode::DownInt, float_kind(ty), float_kind(ty)),
                    math::Ceil => converting(Mode::UpInt, float_kind(ty), float_kind(ty)),
                    math::Trunc => converting(Mode::ZeroInt, float_kind(ty), float_kind(ty)),
                    math::RoundEven => converting(Mode::NearestInt, float_kind(ty), float_kind(ty)),
                    arith::ExtF => converting(Mode::None, float_kind(ty), float_kind(from)),
                    arith::TruncF => converting(Mode::Nearest, float_kind(ty), float_kind(from)),
                    arith::SIToFP | arith::UIToFP => converting(Mode::Nearest, float_kind(ty), as_int(from)),
                    arith::FPToSI | arith::FPToUI | sw::FPToSISat | sw::FPToUISat => {
                        converting(Mode::ZeroInt, as_int(ty), float_kind(from))
                    }
                    _ => return None,
                };
                let register = self.register(value);
                self.instruction(instruction, suffixes, self.class(ty), &[register])
            }
            _ => return None,
        })
    }

    /// The multiply behind a value, if it may fuse and no other use would keep it alive.
    fn fusable_multiply(&self, value: Value) -> Option<arith::MulF> {
        let usage = self.usage[value.index()];
        let op = self
            .def_as(value, arith::MulF)
            .filter(|&op| self.contracts(op) && usage.fusable == usage.count && self.is_local(value))?;
        self.body.view(op)
    }

    fn fused(&mut self, op: Op, lhs: Value, rhs: Value) -> Option<Value> {
        let (ty, is_difference) = (self.ty(lhs), self.body.opcode(op) == arith::SubF);
        let candidates = [(lhs, rhs), (rhs, lhs)]
            .into_iter()
            .filter(|pair| self.contracts(op) && self.fusable_multiply(pair.0).is_some());
        let (product, addend) = candidates.min_by_key(|pair| self.usage[pair.0.index()].count)?;
        let multiply = self.fusable_multiply(product)?;
        let mut operands = [multiply.lhs, multiply.rhs, addend].map(|operand| self.operand(operand));
        if is_difference {
            let negated = if product == lhs { 2 } else { 0 };
            let register = self.in_register(operands[negated]);
            operands[negated] =
                self.instruction(ptx::Neg, super::suffixes(Mode::None, float_kind(ty)), self.class(ty), &[register]);
        }
        Some(self.instruction(ptx::Fma, self.float_suffixes(Mode::Nearest, ty), self.class(ty), &operands))
    }
}
