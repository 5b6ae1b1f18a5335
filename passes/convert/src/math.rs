//! The elementary functions for `f32` and narrower, from the hardware's estimates and `fma`.
//!
//! They are as accurate as OpenCL's full profile asks. Under `afn`, the logarithms and exponentials are the bare
//! estimates, and `sin` and `cos` leave out the path for huge arguments. The polynomials are minimax fits, highest power first.

mod exponential;
mod logarithm;
mod trigonometric;

use std::f64::consts::{LN_2, LOG10_2};

use stepwell_dialects::arith::{self, Fast, FastMath, FloatPredicate};
use stepwell_dialects::{Constants, Emit, func, math};
use stepwell_ir::{Body, Build, Builder, Loc, Op, Opcode, Result, Rewrite, Type, Value, bail};
use stepwell_passes::{Function, Pass};

use crate::branches::rewrite_with_branches;

/// Expands the elementary functions that the target lacks.
pub const EXPAND_MATH: Pass =
    Pass::function("expand-math", "Expands exp, log, sin, pow and the like where the target lacks them", run);

pub fn is_elementary(opcode: Opcode) -> bool {
    opcode.slot() == math::SLOT
        && matches!(
            opcode,
            math::Exp
                | math::Exp2
                | math::Log
                | math::Log2
                | math::Log10
                | math::Sin
                | math::Cos
                | math::Tanh
                | math::Erf
                | math::PowF
                | math::FPowI
                | math::Rsqrt
        )
}

fn run(function: &mut Function<'_>) -> Result<()> {
    let body = &mut *function.body;
    if !body.may_hold_dialect(math::SLOT) || !body.root_ops().any(|op| is_elementary(body.opcode(op))) {
        return Ok(());
    }
    if let Some(op) = body.root_ops().find(|&op| body.regions(op).len() > 0) {
        bail!(body.loc(op), "`expand-math` needs a function without nested regions");
    }
    let (target, mode) = (function.env.require_target()?, func::denormal_mode(function.cx, function.symbol, true));
    let flushes = mode.results.flushes() && mode.inputs.flushes();
    rewrite_with_branches(body, |builder, op| {
        let opcode = builder.body.opcode(op);
        if !is_elementary(opcode) {
            return Ok(Rewrite::Keep);
        }
        let (operands, ty) = (builder.body.operands(op).to_vec(), builder.ty(builder.body.result(op)));
        let element = ty.element();
        if !element.is_float() || target.is_legal(opcode, builder.ty(operands[operands.len() - 1]).element(), element) {
            return Ok(Rewrite::Keep);
        }
        let mut expansion = Expansion {
            is_quick: builder.body.props::<FastMath>(op).fast.contains(Fast::AFN),
            is_narrow: element != Type::F32,
            is_half: element == Type::F16,
            has_denormals: !flushes && element != Type::F16,
            has_accurate_log2: target.has_accurate_log2(),
            builder,
        };
        let lane = |this: &mut Expansion<'_, '_>, lane: u32| {
            let pick =
                |&operand: &Value| if this.ty(operand).is_vector() { this.extract(operand, lane) } else { operand };
            let operands: Vec<_> = operands.iter().map(pick).collect();
            this.scalar(opcode, &operands)
        };
        let lanes =
            (0..ty.lanes().unwrap_or(1)).map(|index| lane(&mut expansion, index)).collect::<Result<Vec<_>>>()?;
        Ok(Rewrite::With(if ty.is_vector() { builder.vector(&lanes) } else { lanes[0] }))
    })
}

/// Builds one function of `f32`.
struct Expansion<'a, 'b> {
    builder: &'a mut Builder<'b>,
    is_quick: bool,
    /// The result is rounded to 16 bits.
    is_narrow: bool,
    is_half: bool,
    /// Operands and results that are denormal as `f32` matter.
    has_denormals: bool,
    has_accurate_log2: bool,
}

impl Build for Expansion<'_, '_> {
    fn body(&self) -> &Body {
        self.builder.body
    }

    fn body_mut(&mut self) -> &mut Body {
        self.builder.body
    }

    fn loc(&self) -> Loc {
        self.builder.loc
    }

    fn append(&mut self, op: Op) {
        self.builder.append(op);
    }
}

/// The float nearest to a number, and what it lacks.
fn split(number: f64) -> [f64; 2] {
    let high = f64::from(number as f32);
    [high, number - high]
}

/// A value, or a number that becomes a constant.
trait Operand {
    fn value(self, expansion: &mut Expansion<'_, '_>) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Expansion<'_, '_>) -> Value {
        self
    }
}

impl Operand for f64 {
    fn value(self, expansion: &mut Expansion<'_, '_>) -> Value {
        expansion.number(self)
    }
}

impl Expansion<'_, '_> {
    fn scalar(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Value> {
        let (ty, last) = (self.ty(operands[0]), operands[operands.len() - 1]);
        match (opcode, self.body().const_int(last)) {
            (math::FPowI, Some(count)) => return Ok(self.multiplied_out(operands[0], count)),
            (math::Rsqrt, _) if ty == Type::F64 => {
                let (one, root) = (self.float(ty, 1.0), self.apply(math::Sqrt, operands));
                return Ok(self.apply(arith::DivF, &[one, root]));
            }
            _ if ty == Type::F64 => bail!(
                self.loc(),
                "`{}` is supported for `f32` and narrower, but not for `f64`",
                self.body().cx().info(opcode).name
            ),
            _ => {}
        }
        let x = self.convert(arith::ExtF, operands[0], Type::F32);
        let result = match opcode {
            math::Exp => self.exp(x),
            math::Exp2 => self.exp2(x),
            math::Log => self.log(x, LN_2),
            math::Log2 => self.log(x, 1.0),
            math::Log10 => self.log(x, LOG10_2),
            math::Sin | math::Cos => self.sin_or_cos(x, opcode == math::Cos),
            math::Tanh => self.tanh(x),
            math::Erf => self.erf(x),
            math::Rsqrt => self.rsqrt(x),
            math::FPowI => self.powi(x, last),
            _ => {
                let y = self.convert(arith::ExtF, last, Type::F32);
                self.pow(x, y)
            }
        };
        Ok(self.convert(arith::TruncF, result, ty))
    }

    /// `x^count` by squaring, which `powi` allows.
    fn multiplied_out(&mut self, x: Value, count: i64) -> Value {
        let one = self.float(self.ty(x), 1.0);
        let Some(top) = count.unsigned_abs().checked_ilog2() else { return one };
        let power = (0..top).rev().fold(x, |power, bit| {
            let square = self.mul_f(power, power);
            if count.unsigned_abs() >> bit & 1 == 1 { self.mul_f(square, x) } else { square }
        });
        if count < 0 { self.apply(arith::DivF, &[one, power]) } else { power }
    }

    fn number(&mut self, number: f64) -> Value {
        self.bits(Type::F32, (number as f32).to_bits().into())
    }

    fn times(&mut self, x: Value, factor: f64) -> Value {
        let factor = self.number(factor);
        self.mul_f(x, factor)
    }

    fn fma(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let operands = [a, b.value(self), c.value(self)];
        self.apply(math::Fma, &operands)
    }

    fn is(&mut self, x: Value, predicate: FloatPredicate, bound: f64) -> Value {
        let bound = self.number(bound);
        self.compare_f(predicate, x, bound)
    }

    fn pick(&mut self, condition: Value, if_true: f64, if_false: f64) -> Value {
        let (if_true, if_false) = (self.number(if_true), self.number(if_false));
        self.select(condition, if_true, if_false)
    }

    fn polynomial(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let first = self.number(coefficients[0].into());
        coefficients[1..].iter().fold(first, |sum, &coefficient| self.fma(sum, x, f64::from(coefficient)))
    }

    /// `x + x^3 * p(x^2)`.
    fn odd_series(&mut self, x: Value, p: &[f32]) -> Value {
        let square = self.mul_f(x, x);
        let series = self.polynomial(square, p);
        let series = self.mul_f(series, square);
        self.fma(series, x, x)
    }
}
