//! Floating-point instructions and conversions. Approximate instructions give the correctly rounded result.

use stepwell_device::{Format, Rounding, low};

use super::decode::{Decoded, Decoder, Type, mapped};

/// The modifiers that change an instruction's operands and result.
#[derive(Clone, Copy)]
struct Finish {
    flushes: bool,
    saturates: bool,
    rectifies: bool,
    stays_finite: bool,
}

impl Finish {
    fn take(decoder: &mut Decoder<'_>) -> Self {
        let [flushes, saturates, rectifies, stays_finite] =
            ["ftz", "sat", "relu", "satfinite"].map(|word| decoder.take(word));
        Self { flushes, saturates, rectifies, stays_finite }
    }

    #[inline]
    fn input(self, format: Format, bits: u64) -> u64 {
        if self.flushes { format.flush(bits) } else { bits }
    }

    #[inline]
    fn output(self, format: Format, bits: u64) -> u64 {
        match format.value(bits) {
            value if self.saturates => format.nearest(if value > 0.0 { value.min(1.0) } else { 0.0 }),
            value if value.is_nan() && format != Format::F64 => format.sign() - 1,
            value if self.rectifies && value.is_sign_negative() => 0,
            _ => self.input(format, bits),
        }
    }
}

/// An instruction that computes with the values of `N` operands, in each element.
fn arithmetic<const N: usize>(
    decoder: &mut Decoder<'_>,
    ty: Type,
    format: Format,
    function: impl Fn([f64; N]) -> u64 + 'static,
) -> Decoded {
    let finish = Finish::take(decoder);
    decoder.map([ty; N], move |operands| {
        ty.each(operands, |elements| {
            finish.output(format, function(mapped(&elements, |&bits| format.value(finish.input(format, bits)))))
        })
    })
}

fn extreme(decoder: &mut Decoder<'_>, ty: Type, format: Format) -> Decoded {
    let (greater, nan_wins, finish) = (decoder.name == "max", decoder.take("NaN"), Finish::take(decoder));
    let (signs, cleared) =
        ([decoder.take("xorsign"), decoder.take("abs")].map(|given| u64::from(given) * format.sign())).into();
    let choose = move |a: u64, b: u64| {
        let chosen =
            format.extreme(finish.input(format, a & !cleared), finish.input(format, b & !cleared), greater, nan_wins);
        finish.output(format, chosen | (a ^ b) & signs)
    };
    match decoder.operands.len() {
        4 => decoder.map([ty; 3], move |[a, b, c]| choose(choose(a, b), c)),
        _ => decoder.map([ty; 2], move |operands| ty.each(operands, |[a, b]| choose(a, b))),
    }
}

pub fn decode(decoder: &mut Decoder<'_>) -> Decoded {
    let [ty @ Type { format: Some(format), .. }] = decoder.types()? else { return Decoder::unknown() };
    let (rounding, sign) = (decoder.rounding("").unwrap_or(Rounding::Nearest), format.sign());
    let is_approximate = decoder.one_of(&["approx", "full"]) == Some("approx");
    let elementary: fn(f64) -> f64 = match decoder.name {
        "add" => return arithmetic(decoder, ty, format, move |[a, b]| format.add(a, b, rounding)),
        "sub" => return arithmetic(decoder, ty, format, move |[a, b]| format.add(a, -b, rounding)),
        "mul" => return arithmetic(decoder, ty, format, move |[a, b]| format.mul(a, b, rounding)),
        "fma" | "mad" => return arithmetic(decoder, ty, format, move |[a, b, c]| format.fma(a, b, c, rounding)),
        // The approximate form multiplies by a reciprocal, which is zero once it would be denormal.
        "div" if is_approximate => {
            return arithmetic(decoder, ty, format, move |[a, b]| {
                format.nearest(if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b })
            });
        }
        "div" => return arithmetic(decoder, ty, format, move |[a, b]| format.div(a, b, rounding)),
        "rcp" => return arithmetic(decoder, ty, format, move |[a]| format.div(1.0, a, rounding)),
        "sqrt" => return arithmetic(decoder, ty, format, move |[a]| format.sqrt(a, rounding)),
        "min" | "max" => return extreme(decoder, ty, format),
        "abs" | "neg" => {
            let (finish, kept) = (Finish::take(decoder), if decoder.name == "abs" { !sign } else { !0 });
            return decoder.map([ty], move |operands| ty.each(operands, |[a]| (finish.input(format, a) ^ sign) & kept));
        }
        "copysign" => return decoder.map([ty; 2], move |[a, b]| a & sign | b & !sign),
        "testp" => {
            const CLASSES: [(&str, u64); 6] = [
                ("finite", 0x1f8),
                ("infinite", 0x204),
                ("number", 0x3fc),
                ("notanumber", 3),
                ("normal", 0x168),
                ("subnormal", 0x90),
            ];
            let classes =
                decoder.take_by(|word| CLASSES.iter().find(|class| class.0 == word)).ok_or("the test is missing")?.1;
            return decoder.map([ty], move |[a]| format.is_class(a, classes).into());
        }
        "rsqrt" => |a| 1.0 / a.sqrt(),
        "sin" => f64::sin,
        "cos" => f64::cos,
        "lg2" => f64::log2,
        "ex2" => f64::exp2,
        "tanh" => f64::tanh,
        _ => return Decoder::unknown(),
    };
    arithmetic(decoder, ty, format, move |[a]| format.nearest(elementary(a)))
}

/// The conversion of one element.
fn conversion(decoder: &mut Decoder<'_>, to: Type, from: Type) -> impl Fn(u64) -> u64 + use<> {
    let (whole, rounding, finish) =
        (decoder.rounding("i"), decoder.rounding("").unwrap_or(Rounding::Nearest), Finish::take(decoder));
    // `.ftz` concerns only single precision here.
    let [before, after] =
        [from, to].map(|ty| Finish { flushes: finish.flushes && ty.format == Some(Format::F32), ..finish });
    move |bits| {
        let float = from.format.map(|format| from.float(format, before.input(format, bits)));
        match (float.map(|value| whole.map_or(value, |whole| whole.whole(value))), to.format) {
            (None, None) if finish.saturates => to.saturate(from.number(bits)),
            (None, None) => to.extend(bits),
            (None, Some(format)) => after
                .output(format, format.of_integer(from.number(bits) < 0, from.number(bits).unsigned_abs(), rounding)),
            (Some(value), None) if value.is_nan() && (to.bits == 64 || from.bits == 64) => {
                to.extend(1 << (to.bits - 1))
            }
            (Some(value), None) => to.saturate(value as i128),
            (Some(value), Some(format)) => {
                let limit = if finish.stays_finite { format.value(format.largest()) } else { f64::INFINITY };
                after.output(format, format.round(value.clamp(-limit, limit), rounding)) << (to.bits - format.bits())
            }
        }
    }
}

pub fn convert(decoder: &mut Decoder<'_>) -> Decoded {
    let [to, from] = decoder.types()?;
    let convert = conversion(decoder, to, from);
    match (to.is_pair, from.is_pair) {
        (false, false) => decoder.map([from], move |[a]| convert(a)),
        (true, false) => decoder.map([from; 2], move |[a, b]| convert(a) << to.bits | low(convert(b), to.bits)),
        (true, true) => decoder
            .map([from], move |[a]| convert(a >> from.bits) << to.bits | low(convert(low(a, from.bits)), to.bits)),
        (false, true) => Decoder::unknown(),
    }
}
