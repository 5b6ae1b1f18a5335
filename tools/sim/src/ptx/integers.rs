//! Integer and logic instructions, and the moves, selections and comparisons of every type.

use std::cmp::Ordering;

use stepwell_device::{Format, low, nvidia, signed};

use super::decode::{Decoded, Decoder, Operand, Type, compute, effect, mapped};
use super::warp::{CARRY, Place, SINK, Source};

const U32: Type = Type::U32;

/// The operation of `atom`, `redux` or a comparison's third operand, on extended elements.
pub fn reduction(name: &str) -> Option<fn(Type, u64, u64) -> u64> {
    Some(match name {
        "add" => |_, a, b| a.wrapping_add(b),
        "and" => |_, a, b| a & b,
        "or" => |_, a, b| a | b,
        "xor" => |_, a, b| a ^ b,
        "min" => |ty, a, b| ty.number(a).min(ty.number(b)) as u64,
        "max" => |ty, a, b| ty.number(a).max(ty.number(b)) as u64,
        "exch" => |_, _, b| b,
        "inc" => |_, a, b| if a >= b { 0 } else { a + 1 },
        "dec" => |_, a, b| if a == 0 || a > b { b } else { a - 1 },
        _ => return None,
    })
}

/// An instruction that ends in an addition, `term(operands) + operands.last()`, perhaps with `.cc` or a carry in.
fn with_carry<const N: usize>(
    decoder: &mut Decoder<'_>,
    ty: Type,
    term: impl Fn([u64; N]) -> (u64, u64) + 'static,
) -> Decoded {
    let (subtracts, reads) = (decoder.name.starts_with("sub"), decoder.name.ends_with('c'));
    let (result, writes) = (decoder.operand(0)?.register()?, if decoder.take("cc") { CARRY } else { SINK });
    let sources = decoder.sources([ty; N])?;
    let carry = Source {
        place: if reads { Place::Register(CARRY) } else { Place::Constant(0) },
        bits: 1,
        is_signed: false,
        negated: false,
    };
    effect(move |lanes| {
        let (rows, carries) = (sources.each_ref().map(|source| lanes.read(source)), lanes.read(&carry));
        for lane in lanes.active() {
            let (a, b) = term(mapped(&rows, |row| row[lane]));
            let (a, b) = (i128::from(low(a, ty.bits)), i128::from(low(b, ty.bits)) + i128::from(carries[lane]));
            let exact = if subtracts { a - b } else { a + b };
            lanes.registers[result][lane] = exact as u64;
            lanes.registers[writes][lane] = (exact >> ty.bits != 0).into();
        }
        Ok(())
    })
}

fn multiply(decoder: &mut Decoder<'_>, ty: Type) -> Decoded {
    let Some(part) = decoder.one_of(&["lo", "hi", "wide"]) else { return Decoder::unknown() };
    let is_narrow = decoder.name.ends_with("24");
    let shift = if part != "hi" {
        0
    } else if is_narrow {
        16
    } else {
        ty.bits
    };
    let factor = if is_narrow { Type { bits: 24, ..ty } } else { ty };
    let sum = if part == "wide" { Type { bits: (2 * ty.bits).min(64), ..ty } } else { ty };
    let product = move |a, b| (factor.number(a).wrapping_mul(factor.number(b)) >> shift) as u64;
    let name = decoder.name;
    match name {
        "mul" | "mul24" => decoder.map([factor; 2], move |[a, b]| product(a, b)),
        _ if decoder.name == "madc" || decoder.modifiers.contains(&"cc") => {
            with_carry(decoder, ty, move |[a, b, c]| (product(a, b), c))
        }
        _ if decoder.take("sat") => decoder.map([factor, factor, ty], move |[a, b, c]| {
            ty.saturate(ty.number(ty.extend(product(a, b))) + ty.number(c))
        }),
        _ => decoder.map([factor, factor, sum], move |[a, b, c]| product(a, b).wrapping_add(c)),
    }
}

fn permute(decoder: &mut Decoder<'_>) -> Decoded {
    // Each mode is four selectors of the default mode, chosen by the low two bits of the operand.
    let mode = decoder.take_by(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    decoder.map([U32; 3], move |[a, b, selector]| {
        nvidia::permute(a, b, mode.map_or(selector, |selectors| selectors[selector as usize & 3]))
    })
}

fn dot_product(decoder: &mut Decoder<'_>) -> Decoded {
    let ([left, right], terms) = (decoder.types()?, if decoder.name == "dp4a" { 4 } else { 2 });
    let skipped = if decoder.one_of(&["lo", "hi"]) == Some("hi") { 2 } else { 0 };
    let (left, right) = (Type { bits: 32 / terms, ..left }, Type { bits: 8, ..right });
    decoder.map([U32; 3], move |[a, b, c]| {
        let term =
            |index: u32| left.extend(a >> (index * left.bits)).wrapping_mul(right.extend(b >> ((index + skipped) * 8)));
        (0..terms).map(term).fold(c, u64::wrapping_add)
    })
}

fn bit_fields(decoder: &mut Decoder<'_>, ty: Type) -> Decoded {
    let bits = ty.bits;
    let clamps = decoder.one_of(&["clamp", "wrap"]) == Some("clamp");
    let amount = move |value: u64| if clamps { value.min(32) as u32 } else { value as u32 & 31 };
    match decoder.name {
        "popc" => decoder.map([ty], |[a]| a.count_ones().into()),
        "clz" => decoder.map([ty], move |[a]| (low(a, bits).leading_zeros() + bits - 64).into()),
        "brev" => decoder.map([ty], move |[a]| a.reverse_bits() >> (64 - bits)),
        "bfind" => {
            let as_shift = decoder.take("shiftamt");
            decoder.map([ty], move |[a]| {
                let top = if ty.number(a) < 0 { !a } else { a }.checked_ilog2();
                top.map_or(u32::MAX, |top| if as_shift { bits - 1 - top } else { top }).into()
            })
        }
        "bfe" => decoder.map([ty, U32, U32], move |[a, start, length]| {
            Type { bits: (length as u32 & 255).min(64), ..ty }
                .extend(ty.number(a).unbounded_shr(start as u32 & 255) as u64)
        }),
        "bfi" => decoder.map([ty, ty, U32, U32], |[field, base, start, length]| {
            let (start, mask) = (start as u32 & 255, low(u64::MAX, length as u32 & 255));
            base & !mask.unbounded_shl(start) | (field & mask).unbounded_shl(start)
        }),
        "bmsk" => decoder.map([U32; 2], move |[start, length]| low(u64::MAX, amount(length)) << amount(start)),
        "szext" => decoder.map([ty, U32], move |[a, length]| Type { bits: amount(length), ..ty }.extend(a)),
        "shf" => match decoder.one_of(&["l", "r"]) {
            Some("l") => decoder.map([U32; 3], move |[a, b, count]| (b << 32 | a) << amount(count) >> 32),
            _ => decoder.map([U32; 3], move |[a, b, count]| (b << 32 | a) >> amount(count)),
        },
        "prmt" => permute(decoder),
        "lop3" => decoder.map([U32; 4], |[a, b, c, table]| {
            let term = |row: u64| {
                [(a, 4), (b, 2), (c, 1)]
                    .iter()
                    .fold(!0, |term, &(input, bit)| term & if row & bit != 0 { input } else { !input })
            };
            (0..8).filter(|row| table >> row & 1 != 0).fold(0, |result, row| result | term(row))
        }),
        _ => Decoder::unknown(),
    }
}

pub fn decode(decoder: &mut Decoder<'_>) -> Decoded {
    if matches!(decoder.name, "dp4a" | "dp2a") {
        return dot_product(decoder);
    }
    let [ty] = decoder.types()?;
    let carries = decoder.name.ends_with('c') || decoder.modifiers.contains(&"cc");
    let number = move |value| ty.number(value);
    let name = decoder.name;
    match name {
        "add" | "addc" | "sub" | "subc" if carries => with_carry(decoder, ty, |[a, b]| (a, b)),
        "add" if decoder.take("sat") => decoder.map([ty; 2], move |[a, b]| ty.saturate(number(a) + number(b))),
        "sub" if decoder.take("sat") => decoder.map([ty; 2], move |[a, b]| ty.saturate(number(a) - number(b))),
        "add" => decoder.map([ty; 2], move |values| ty.each(values, |[a, b]| a.wrapping_add(b))),
        "sub" => decoder.map([ty; 2], move |values| ty.each(values, |[a, b]| a.wrapping_sub(b))),
        "mul" | "mad" | "madc" | "mul24" | "mad24" => multiply(decoder, ty),
        "div" => decoder.map([ty; 2], move |[a, b]| number(a).checked_div(number(b)).unwrap_or(-1) as u64),
        "rem" => decoder.map([ty; 2], move |[a, b]| number(a).checked_rem(number(b)).unwrap_or(-1) as u64),
        "sad" => decoder.map([ty; 3], move |[a, b, c]| c.wrapping_add(number(a).abs_diff(number(b)) as u64)),
        "abs" => decoder.map([ty], |[a]| (a as i64).unsigned_abs()),
        "neg" => decoder.map([ty], |[a]| a.wrapping_neg()),
        "min" | "max" => {
            let (choose, floor) = (
                if decoder.name == "min" { i128::min } else { i128::max },
                if decoder.take("relu") { 0 } else { i128::MIN },
            );
            decoder.map([ty; 2], move |values| ty.each(values, |[a, b]| choose(number(a), number(b)).max(floor) as u64))
        }
        "and" => decoder.map([ty; 2], |[a, b]| a & b),
        "or" => decoder.map([ty; 2], |[a, b]| a | b),
        "xor" => decoder.map([ty; 2], |[a, b]| a ^ b),
        "not" => decoder.map([ty], |[a]| !a),
        "cnot" => decoder.map([ty], |[a]| (a == 0).into()),
        "shl" => decoder.map([ty, U32], |[a, count]| a.unbounded_shl(count as u32)),
        "shr" if ty.is_signed => decoder.map([ty, U32], |[a, count]| (a as i64).unbounded_shr(count as u32) as u64),
        "shr" => decoder.map([ty, U32], |[a, count]| a.unbounded_shr(count as u32)),
        _ => bit_fields(decoder, ty),
    }
}

/// `mov`, which also packs and unpacks. A 128-bit register is two rows.
fn pack_or_unpack(decoder: &Decoder<'_>, ty: Type) -> Decoded {
    let [to, from] = decoder.operands else { return Decoder::unknown() };
    let pieces = |operand: &Operand<'_>| -> Result<Vec<Source>, String> {
        let piece = Type::unsigned((ty.width() / operand.elements().len().max(1) as u32).max(1));
        let sources = operand.elements().iter().map(|element| element.source(piece)).collect::<Result<Vec<_>, _>>()?;
        Ok(match sources[..] {
            [source @ Source { place: Place::Register(row), .. }] if ty.bits > 64 && row != SINK => {
                vec![source, Source { place: Place::Register(row + 1), ..source }]
            }
            _ => sources,
        })
    };
    let (results, sources) = (pieces(to)?, pieces(from)?);
    decoder.registers(0)?;
    effect(move |lanes| {
        let mut whole = [0u128; 32];
        for source in sources.iter().rev() {
            whole
                .iter_mut()
                .zip(lanes.read(source))
                .for_each(|(whole, piece)| *whole = *whole << source.bits | u128::from(piece));
        }
        for (index, result) in results.iter().enumerate() {
            if let Place::Register(row) = result.place {
                lanes.write(row, |lane| low(whole[lane].unbounded_shr(index as u32 * result.bits) as u64, result.bits));
            }
        }
        Ok(())
    })
}

/// Whether a comparison holds, on extended elements.
fn comparison(decoder: &mut Decoder<'_>, ty: Type) -> Result<impl Fn(u64, u64) -> u64 + use<>, String> {
    // A bit each for less, equal, greater and unordered.
    const OUTCOMES: [&str; 15] =
        ["", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"];
    const UNSIGNED: [&str; 7] = ["", "lo", "", "ls", "hi", "", "hs"];
    let position =
        |word: &str| OUTCOMES.iter().position(|name| *name == word).or(UNSIGNED.iter().position(|name| *name == word));
    let (outcomes, flushes) =
        (decoder.take_by(position).ok_or("the comparison is missing")? as u64, decoder.take("ftz"));
    let float = move |format: Format, bits| format.value(if flushes { format.flush(bits) } else { bits });
    Ok(move |a, b| {
        let order = match ty.format {
            Some(format) => float(format, a).partial_cmp(&float(format, b)),
            None => Some(ty.number(a).cmp(&ty.number(b))),
        };
        outcomes >> order.map_or(3, |order: Ordering| order as i8 + 1) & 1
    })
}

/// `setp` and `set`, whose true result is `truth`.
fn compare(decoder: &mut Decoder<'_>, ty: Type, truth: Option<Type>) -> Decoded {
    let holds = comparison(decoder, ty)?;
    let (combine, sources) = match decoder.take_by(reduction) {
        Some(combine) => (combine, decoder.sources([ty, ty, Type::PRED])?),
        None => {
            let [a, b] = decoder.sources([ty; 2])?;
            ((|_, holds, _| holds) as fn(Type, u64, u64) -> u64, [a, b, Source { place: Place::Constant(0), ..a }])
        }
    };
    let results = decoder.registers(0)?;
    let results = [0, 1].map(|index| results.get(index).copied().unwrap_or(SINK));
    compute(results, sources, move |[a, b, c]| {
        let first = holds(a, b);
        let both = [first, if ty.is_pair { holds(a >> ty.bits, b >> ty.bits) } else { first ^ 1 }];
        let [first, second] = mapped(&both, |&holds| combine(Type::PRED, holds, c));
        let Some(truth) = truth else { return [first, second] };
        let element_bits = if ty.is_pair { 16 } else { truth.bits };
        let one = truth.format.map_or(low(u64::MAX, element_bits), |format| format.nearest(1.0));
        [(first * one) | if ty.is_pair { (second * one) << 16 } else { 0 }, 0]
    })
}

pub fn decode_untyped(decoder: &mut Decoder<'_>) -> Decoded {
    match (decoder.name, decoder.types(), decoder.types()) {
        ("mov", Ok([ty]), _)
            if ty.bits > 64 || decoder.operands.iter().any(|operand| operand.elements().len() != 1) =>
        {
            pack_or_unpack(decoder, ty)
        }
        ("mov", Ok([ty]), _) => decoder.map([ty], |[a]| a),
        ("selp", Ok([ty]), _) => {
            decoder.map([ty, ty, Type::PRED], |[a, b, condition]| if condition != 0 { a } else { b })
        }
        ("setp", Ok([ty]), _) => compare(decoder, ty, None),
        ("set", _, Ok([truth, ty])) => compare(decoder, ty, Some(truth)),
        ("slct", _, Ok([ty, test])) => decoder.map([ty, ty, test], move |[a, b, c]| {
            if test.format.map_or(signed(c, 32) >= 0, |format| format.value(c) >= 0.0) { a } else { b }
        }),
        _ => Decoder::unknown(),
    }
}
