//! The bits of integer and floating-point literals.

use num_bigint::BigInt;
use rustc_apfloat::ieee::{BFloat, Half};
use rustc_apfloat::{Float, Round};
use stepwell_dialects::{float_bits, low_mask};
use stepwell_ir::{FloatKind, Type, limits};

use crate::cursor::Cursor;

/// Reads a literal of a scalar number type of at most 64 bits, if there is one.
#[inline]
pub fn scalar(cursor: &mut Cursor<'_>, ty: Type) -> Option<u64> {
    match ty.float_kind() {
        Some(kind) => float(cursor, kind),
        None => cursor.keyword(|word| match word {
            "true" => Some(1),
            "false" | "zeroinitializer" => Some(0),
            _ => word
                .parse::<i64>()
                .ok()
                .map(|value| value as u64)
                .or_else(|| (wide_int(word)? & BigInt::from(u64::MAX)).iter_u64_digits().next().or(Some(0))),
        }),
    }
}

/// An integer literal of any size.
pub fn wide_int(word: &str) -> Option<BigInt> {
    if word.len() > limits::INT_BITS as usize {
        return None;
    }
    let hex = |digits: &str| BigInt::parse_bytes(digits.as_bytes(), 16);
    if let Some(digits) = word.strip_prefix("s0x") {
        // LLVM takes the highest set bit for the sign.
        return hex(digits)
            .map(|value| if value.bits() == 0 { value } else { &value - (BigInt::from(1) << value.bits()) });
    }
    word.strip_prefix("u0x").map_or_else(|| word.parse().ok(), hex)
}

#[inline(never)]
fn float(cursor: &mut Cursor<'_>, kind: FloatKind) -> Option<u64> {
    let (fraction, sign) = (kind.fraction_bits(), 1 << (kind.bits() - 1));
    let infinity = (sign - 1) & !low_mask(fraction);
    let quiet = 1 << (fraction - 1);
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let mut after = *cursor;
    let word = after.word();
    let negative = if word.starts_with('-') { sign } else { 0 };
    let bits = match word.trim_start_matches(['+', '-']) {
        "zeroinitializer" => 0,
        "inf" => negative | infinity,
        "qnan" => negative | infinity | quiet,
        name @ ("nan" | "snan") => {
            after.expect(b'(').ok()?;
            let payload = hex(after.word().strip_prefix("0x")?)? & (quiet - 1);
            after.expect(b')').ok()?;
            negative | infinity | payload | if name == "nan" { quiet } else { 0 }
        }
        _ if let Some(digits) = ["f0x", "0xH", "0xR"].iter().find_map(|prefix| word.strip_prefix(prefix)) => {
            hex(digits)?
        }
        digits if digits.starts_with("0x") && digits.bytes().any(|byte| byte | 0x20 == b'p') => {
            float_bits(kind, f64::from_bits(rounded::<rustc_apfloat::ieee::Double>(word)?))
        }
        _ if let Some(digits) = word.strip_prefix("0x") => match f64::from_bits(hex(digits)?) {
            // A conversion would quiet a signalling NaN.
            nan if nan.is_nan() => {
                ((nan.to_bits() >> 63) * sign) | infinity | (nan.to_bits() & low_mask(52)) >> (52 - fraction)
            }
            value if kind == FloatKind::F32 => (value as f32).to_bits().into(),
            value => float_bits(kind, value),
        },
        digits if !digits.starts_with(|c: char| c.is_ascii_digit()) => return None,
        _ => match kind {
            FloatKind::F16 => rounded::<Half>(word)?,
            FloatKind::BF16 => rounded::<BFloat>(word)?,
            FloatKind::F32 => word.parse::<f32>().ok()?.to_bits().into(),
            FloatKind::F64 => word.parse::<f64>().ok()?.to_bits(),
        },
    };
    *cursor = after;
    Some(bits)
}

fn rounded<F: Float>(text: &str) -> Option<u64> {
    const LONGEST: usize = 1000;
    (text.len() <= LONGEST)
        .then(|| F::from_str_r(text, Round::NearestTiesToEven).ok())
        .flatten()
        .map(|value| value.value.to_bits() as u64)
}
