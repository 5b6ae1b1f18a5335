//! The floating-point operations of the vector ALU.

use std::f64::consts::TAU;

use super::{Element, Function, Setting};
use crate::{Format, Rounding, low, signed};

fn raw(function: impl Fn([u64; 4], &Setting) -> u64 + 'static) -> Option<Function> {
    Some(Box::new(move |operands, setting| function(*operands, setting).into()))
}

fn valued(format: Format, function: impl Fn([f64; 3], Rounding) -> u64 + 'static) -> Option<Function> {
    raw(move |[a, b, c, _], setting| function([format.value(a), format.value(b), format.value(c)], setting.rounding))
}

/// An instruction of the transcendental unit. In single precision it flushes denormals whatever the mode.
fn approximate(format: Format, function: impl Fn(f64, &Setting) -> u64 + 'static) -> Option<Function> {
    raw(move |[a, ..], setting| match format {
        Format::F32 => format.flush(function(format.value(format.flush(a)), setting)),

        _ => function(format.value(a), setting),
    })
}

/// The power of two that scales a finite, nonzero number into `0.5..1`; zero for any other.
fn exponent(value: f64) -> i32 {
    match value {
        _ if value.is_subnormal() => exponent(value * 2f64.powi(64)) - 64,
        _ if value.is_normal() => (value.to_bits() >> 52 & 0x7ff) as i32 - 1022,
        _ => 0,
    }
}

fn extreme(format: Format, a: u64, b: u64, greater: bool, setting: &Setting) -> u64 {
    let signalling = [a, b].into_iter().find(|&bits| setting.is_ieee && format.is_class(bits, 1));
    signalling.map_or_else(|| format.extreme(a, b, greater, false), |nan| nan | format.quiet_bit())
}

/// The power of two by which the steps of a division keep clear of the ends of the range.
fn division_scale(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// `v_div_scale`: the operand, which is the numerator or the denominator, and whether the quotient ends up scaled.
fn scale_for_division(format: Format, [operand, denominator, numerator]: [f64; 3]) -> (u64, bool) {
    let (scale, is_double) = (division_scale(format), format == Format::F64);
    let least = if is_double { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    let biased = |value: f64| (exponent(value) - exponent(least) + 1).max(0);
    let (tiny_reciprocal, tiny_quotient) = (denominator.abs() > 1.0 / least, (numerator / denominator).abs() < least);
    let only = |chosen: f64, power: i32| (if operand == chosen { power } else { 0 }, true);
    let (power, is_scaled) = match () {
        _ if numerator == 0.0 || denominator == 0.0 => return (format.nan(), false),
        _ if biased(numerator) - biased(denominator) >= if is_double { 768 } else { 96 } => only(denominator, scale),
        _ if denominator.abs() < least => (scale, false),
        _ if tiny_reciprocal && tiny_quotient => only(denominator, -scale),
        _ if tiny_reciprocal => (-scale, false),
        _ if tiny_quotient => only(numerator, scale),
        _ if biased(numerator) <= if is_double { 53 } else { 23 } => (scale, false),
        _ => (0, false),
    };
    (format.scale(operand, power, Rounding::Nearest), is_scaled)
}

/// `v_div_fixup`: the computed quotient, unless the division is a special case.
fn fix_up_division(format: Format, [quotient, denominator, numerator]: [f64; 3]) -> u64 {
    let ideal = format.value(format.nearest(numerator / denominator));
    let is_special = [numerator, denominator].iter().any(|&value| value == 0.0 || !value.is_finite());
    let is_out_of_range = ideal == 0.0 || (ideal.is_infinite() && !quotient.is_finite());
    format.nearest(if is_special || is_out_of_range { ideal } else { quotient.copysign(ideal) })
}

pub fn function(stem: &str, format: Format) -> Option<Function> {
    // A bit each for less, equal, greater and unordered.
    const RELATIONS: [&str; 16] =
        ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
    let whole = |direction: Rounding| valued(format, move |[a, ..], _| format.nearest(direction.whole(a)));
    let elementary = |function: fn(f64) -> f64| approximate(format, move |a, _| format.nearest(function(a)));
    let (least, greatest) = (
        move |a, b, setting: &_| extreme(format, a, b, false, setting),
        move |a, b, setting: &_| extreme(format, a, b, true, setting),
    );
    if let Some(outcomes) = RELATIONS.iter().position(|&relation| stem.strip_prefix("cmp_") == Some(relation)) {
        return valued(format, move |[a, b, _], _| {
            outcomes as u64 >> a.partial_cmp(&b).map_or(3, |order| order as i8 + 1) & 1
        });
    }
    match stem {
        "add" => valued(format, move |[a, b, _], rounding| format.add(a, b, rounding)),
        "sub" => valued(format, move |[a, b, _], rounding| format.add(a, -b, rounding)),
        "subrev" => valued(format, move |[a, b, _], rounding| format.add(b, -a, rounding)),
        "mul" => valued(format, move |[a, b, _], rounding| format.mul(a, b, rounding)),
        "mul_legacy" => {
            valued(format, move |[a, b, _], rounding| if a == 0.0 || b == 0.0 { 0 } else { format.mul(a, b, rounding) })
        }
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" | "fma_mix" => {
            valued(format, move |[a, b, c], rounding| format.fma(a, b, c, rounding))
        }
        "fma_mixlo" | "fma_mixhi" => valued(Format::F32, move |[a, b, c], rounding| {
            format.round(Format::F32.value(Format::F32.fma(a, b, c, rounding)), rounding)
        }),
        "mad" | "mac" | "mad_legacy" => raw(move |operands, setting| {
            let [a, b, c, _] = operands.map(|bits| format.value(format.flush(bits)));
            format.flush(format.add(
                format.value(format.flush(format.mul(a, b, setting.rounding))),
                c,
                setting.rounding,
            ))
        }),
        "dot2" | "dot2c" => raw(move |[a, b, c, _], _| {
            let term = |shift: u32| format.value(a >> shift) * format.value(b >> shift);
            Format::F32.nearest(term(0) + term(16) + Format::F32.value(c))
        }),
        "min" => raw(move |[a, b, ..], setting| least(a, b, setting)),
        "max" => raw(move |[a, b, ..], setting| greatest(a, b, setting)),
        "min3" => raw(move |[a, b, c, _], setting| least(least(a, b, setting), c, setting)),
        "max3" => raw(move |[a, b, c, _], setting| greatest(greatest(a, b, setting), c, setting)),
        "med3" => raw(move |[a, b, c, _], setting| match [a, b, c].iter().any(|&bits| format.value(bits).is_nan()) {
            true => least(least(a, b, setting), c, setting),
            false => greatest(least(a, b, setting), least(greatest(a, b, setting), c, setting), setting),
        }),
        "cmp_class" => raw(move |[a, classes, ..], _| format.is_class(a, classes).into()),
        "pack" => raw(|[a, b, ..], _| low(a, 16) | b << 16),
        "trunc" => whole(Rounding::Zero),
        "ceil" => whole(Rounding::Up),
        "floor" => whole(Rounding::Down),
        "rndne" => whole(Rounding::Nearest),
        "fract" => valued(format, move |[a, ..], _| match format.nearest(a - a.floor()) {
            one if one == format.nearest(1.0) => one - 1,
            fraction => fraction,
        }),
        "ldexp" => raw(move |[a, b, ..], setting| {
            format.scale(format.value(a), signed(b, format.bits().min(32)) as i32, setting.rounding)
        }),
        "frexp_exp" => valued(format, |[a, ..], _| exponent(a) as u64),
        "frexp_mant" => valued(format, move |[a, ..], rounding| format.scale(a, -exponent(a), rounding)),
        // In double precision the hardware promises only about half of the bits.
        "rcp" if format == Format::F64 => approximate(format, |a, setting| {
            let dropped = if setting.reciprocals == Rounding::Nearest { 0 } else { 28 };
            (1.0 / a).to_bits() >> dropped << dropped
        }),
        "rcp" | "rcp_iflag" => approximate(format, move |a, setting| format.div(1.0, a, setting.reciprocals)),
        "rsq" => elementary(|a| 1.0 / a.sqrt()),
        "sqrt" => elementary(f64::sqrt),
        "exp" => elementary(f64::exp2),
        "log" => elementary(f64::log2),
        "sin" => elementary(|turns| (turns % 1.0 * TAU).sin()),
        "cos" => elementary(|turns| (turns % 1.0 * TAU).cos()),
        "div_scale" => Some(Box::new(move |&[a, b, c, _], _| {
            let (bits, is_scaled) = scale_for_division(format, [a, b, c].map(|bits| format.value(bits)));
            i128::from(bits) | i128::from(is_scaled) << 64
        })),
        "div_fmas" => raw(move |operands @ [.., is_scaled], setting| {
            let [a, b, c, _] = operands.map(|bits| format.value(bits));
            let power = if c.abs() >= 1.0 { division_scale(format) } else { -division_scale(format) };
            format.scaled_fma(a, b, c, power * is_scaled as i32, setting.rounding)
        }),
        "div_fixup" | "div_fixup_legacy" => valued(format, move |operands, _| fix_up_division(format, operands)),
        _ => None,
    }
}

pub fn conversion(stem: &str, to: Element, from: Element) -> Option<Function> {
    let convert = move |bits: u64, rounding: Rounding, adjust: fn(f64) -> f64| {
        let value = adjust(from.format.map_or_else(|| from.number(bits) as f64, |format| format.value(bits)));
        low(
            to.format.map_or_else(|| to.saturate(value as i128) as u64, |format| format.round(value, rounding)),
            to.bits,
        )
    };
    let adjust: fn(f64) -> f64 = match stem {
        "cvt_rpi" => |value| (value + 0.5).floor(),
        "cvt_flr" => f64::floor,
        "cvt_off" => |value| value / 16.0,
        "cvt_norm" | "cvt_pknorm" if to.is_signed => |value| (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even(),
        "cvt_norm" | "cvt_pknorm" => |value| (value * 65535.0).round_ties_even(),
        _ => |value| value,
    };
    match stem {
        "cvt" | "cvt_rpi" | "cvt_flr" | "cvt_off" | "cvt_norm" => {
            raw(move |[a, ..], setting| convert(a, setting.rounding, adjust))
        }
        "cvt_ubyte0" | "cvt_ubyte1" | "cvt_ubyte2" | "cvt_ubyte3" => {
            let shift = (stem.as_bytes()[9] - b'0') * 8;
            raw(move |[a, ..], _| Format::F32.nearest((a >> shift & 255) as f64))
        }
        "cvt_pk" if from.bits == 8 => raw(move |[a, ..], setting| {
            convert(a, setting.rounding, adjust) | convert(a >> 8, setting.rounding, adjust) << 32
        }),
        "cvt_pk" if to.bits == 8 && to.format.is_none() => raw(move |[a, byte, old, _], setting| {
            old & !(255 << (byte % 4 * 8)) | convert(a, setting.rounding, f64::round_ties_even) << (byte % 4 * 8)
        }),
        "cvt_pk" | "cvt_pknorm" | "cvt_pkrtz" => {
            let rounding = if stem == "cvt_pkrtz" { Rounding::Zero } else { Rounding::Nearest };
            raw(move |[a, b, ..], _| convert(a, rounding, adjust) | convert(b, rounding, adjust) << to.bits)
        }
        _ => None,
    }
}
