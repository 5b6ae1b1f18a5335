//! Floating-point ops. Elementary functions are computed in double precision and rounded once more.

use num_bigint::{BigInt, Sign};
use stepwell_device::Rounding::Nearest;
use stepwell_device::{Format, junk, signed};
use stepwell_dialects::arith::{self, FloatCompare, FloatPredicate};
use stepwell_dialects::{math, sw};
use stepwell_ir::Opcode;

use crate::integers::Number;
use crate::step::{Outcome, Step, unknown};

pub fn holds(predicate: FloatPredicate, a: f64, b: f64) -> bool {
    use FloatPredicate::*;
    match (predicate, a.partial_cmp(&b)) {
        (_, None) => matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True),
        (Oeq | Ueq, Some(order)) => order.is_eq(),
        (Ogt | Ugt, Some(order)) => order.is_gt(),
        (Oge | Uge, Some(order)) => order.is_ge(),
        (Olt | Ult, Some(order)) => order.is_lt(),
        (Ole | Ule, Some(order)) => order.is_le(),
        (One | Une, Some(order)) => order.is_ne(),
        (Ord | True, _) => true,
        (False | Uno, _) => false,
    }
}

/// An op whose result, computed in double precision, needs only rounding.
fn of_values(opcode: Opcode) -> Option<fn([f64; 2]) -> f64> {
    Some(match opcode {
        arith::AddF => |[a, b]| a + b,
        arith::SubF => |[a, b]| a - b,
        arith::MulF => |[a, b]| a * b,
        arith::DivF => |[a, b]| a / b,
        arith::RemF => |[a, b]| a % b,
        arith::ExtF | arith::TruncF | sw::Canonicalize => |[a, _]| if a.is_nan() { f64::NAN } else { a },
        math::Sqrt => |[a, _]| a.sqrt(),
        math::Floor => |[a, _]| a.floor(),
        math::Ceil => |[a, _]| a.ceil(),
        math::Trunc => |[a, _]| a.trunc(),
        math::Round => |[a, _]| a.round(),
        math::RoundEven => |[a, _]| a.round_ties_even(),
        math::Rsqrt | sw::RsqrtEstimate => |[a, _]| 1.0 / a.sqrt(),
        sw::RcpEstimate => |[a, _]| 1.0 / a,
        sw::FrexpFraction => |[a, _]| libm::frexp(a).0,
        math::Exp => |[a, _]| a.exp(),
        math::Exp2 | sw::Exp2Estimate => |[a, _]| a.exp2(),
        math::ExpM1 => |[a, _]| a.exp_m1(),
        math::Log => |[a, _]| a.ln(),
        math::Log2 | sw::Log2Estimate => |[a, _]| a.log2(),
        math::Log10 => |[a, _]| a.log10(),
        math::Log1p => |[a, _]| a.ln_1p(),
        math::Sin => |[a, _]| a.sin(),
        math::Cos => |[a, _]| a.cos(),
        math::Tan => |[a, _]| a.tan(),
        math::Asin => |[a, _]| a.asin(),
        math::Acos => |[a, _]| a.acos(),
        math::Atan => |[a, _]| a.atan(),
        math::Atan2 => |[a, b]| a.atan2(b),
        math::Sinh => |[a, _]| a.sinh(),
        math::Cosh => |[a, _]| a.cosh(),
        math::Tanh => |[a, _]| a.tanh(),
        math::Asinh => |[a, _]| libm::asinh(a),
        math::Acosh => |[a, _]| libm::acosh(a),
        math::Atanh => |[a, _]| libm::atanh(a),
        math::Cbrt => |[a, _]| a.cbrt(),
        math::Erf => |[a, _]| libm::erf(a),
        math::Erfc => |[a, _]| libm::erfc(a),
        math::PowF => |[a, b]| a.powf(b),
        _ => return None,
    })
}

fn from_integer(step: &mut Step<'_>, format: Format, is_signed: bool) -> Outcome {
    let (operand, result) = (step.operand(0), step.result(0));
    let must_be_positive = !is_signed && step.body.props::<arith::NonNegative>(step.op).nneg;
    for (element, lane) in
        (0..result.elements).flat_map(|element| step.active().map(move |lane| (element, lane))).collect::<Vec<_>>()
    {
        let number = BigInt::read(step.values, operand, element, lane);
        let number = if is_signed || must_be_positive { number.signed(operand.bits as usize) } else { number };
        // Beyond the top 100 bits, it matters only whether any is set.
        let (negative, dropped) = (number.sign() == Sign::Minus, number.bits().saturating_sub(100));
        let kept = u128::try_from(number.magnitude() >> dropped).unwrap_or(0)
            | u128::from(number.trailing_zeros().is_some_and(|zeros| zeros < dropped));
        step.unspecified |= u64::from(negative && must_be_positive) << lane;
        let bits = if negative && must_be_positive {
            junk(lane)
        } else {
            format.of_scaled_integer(negative, kept, dropped as i32, Nearest)
        };
        step.values.set(result, element, lane, bits);
    }
    Ok(())
}

fn to_integer(step: &mut Step<'_>, format: Format, is_signed: bool, saturates: bool) -> Outcome {
    let (operand, result) = (step.operand(0), step.result(0));
    for (element, lane) in
        (0..result.elements).flat_map(|element| step.active().map(move |lane| (element, lane))).collect::<Vec<_>>()
    {
        let value = format.value(step.values.get(operand, element, lane));
        let exponent = if value.is_infinite() { result.bits as i32 } else { (libm::frexp(value).1 - 64).max(0) };
        let exact = BigInt::from(libm::ldexp(value, -exponent) as i128) << exponent;
        let nearest = exact.clone().saturated(result.bits as usize, is_signed);
        let is_specified = saturates || (nearest == exact && !value.is_nan());
        step.unspecified |= u64::from(!is_specified) << lane;
        if is_specified { nearest } else { junk(lane).into() }.write(step.values, result, element, lane);
    }
    Ok(())
}

pub fn run(step: &mut Step<'_>) -> Outcome {
    let (body, op, opcode) = (step.body, step.op, step.body.opcode(step.op));
    let from = body.operands(op).first().and_then(|&operand| step.format(operand));
    let to = body.results(op).next().and_then(|result| step.format(result));
    let Some(format) = from.or(to) else { return unknown() };
    if let (Some(function), Some(to)) = (of_values(opcode), to) {
        return step.map(|[a, b, _]| to.nearest(function([format.value(a), format.value(b)])));
    }
    let (sign, second_bits) = (format.sign(), step.operand(1).bits.min(64));
    match opcode {
        arith::NegF => step.map(|[a, ..]| a ^ sign),
        math::AbsF => step.map(|[a, ..]| a & !sign),
        math::CopySign => step.map(|[a, b, _]| a & !sign | b & sign),
        math::Fma => step.map(|[a, b, c]| format.fma(format.value(a), format.value(b), format.value(c), Nearest)),
        arith::MinimumF | arith::MaximumF => {
            step.map(|[a, b, _]| format.extreme(a, b, opcode == arith::MaximumF, true))
        }
        arith::MinNumF | arith::MaxNumF => step.map(|[a, b, _]| format.extreme(a, b, opcode == arith::MaxNumF, false)),
        arith::CmpF => {
            let predicate = body.props::<FloatCompare>(op).predicate;
            step.map(|[a, b, _]| holds(predicate, format.value(a), format.value(b)).into())
        }
        math::FPowI => step.map(|[a, b, _]| format.nearest(format.value(a).powf(signed(b, second_bits) as f64))),
        sw::Ldexp => step
            .map(|[a, b, _]| format.scale(format.value(a), signed(b, second_bits).clamp(-9999, 9999) as i32, Nearest)),
        sw::FrexpExponent => step.map(|[a, ..]| libm::frexp(format.value(a)).1 as u64),
        arith::SIToFP | arith::UIToFP => from_integer(step, format, opcode == arith::SIToFP),
        arith::FPToSI | arith::FPToUI => to_integer(step, format, opcode == arith::FPToSI, false),
        sw::FPToSISat | sw::FPToUISat => to_integer(step, format, opcode == sw::FPToSISat, true),
        _ => unknown(),
    }
}
