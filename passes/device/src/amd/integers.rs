//! The integer operations of the scalar and the vector ALU.

use super::{Element, Function};
use crate::{low, signed};

fn raw(function: impl Fn([u64; 4]) -> u64 + 'static) -> Option<Function> {
    Some(Box::new(move |operands, _| function(*operands).into()))
}

/// A function of operands that are all numbers of one type.
fn exact(ty: Element, function: impl Fn([i128; 3]) -> i128 + 'static) -> Option<Function> {
    Some(Box::new(move |&[a, b, c, _], _| function([ty.number(a), ty.number(b), ty.number(c)])))
}

/// The third operand, plus the sum of `term` over the pairs of narrow elements in the first two.
fn summed(result: Element, ty: Element, term: impl Fn(i128, i128) -> i128 + 'static) -> Option<Function> {
    let accumulator = Element { bits: 32, ..result };
    Some(Box::new(move |&[a, b, c, _], _| {
        let terms = (0..32).step_by(ty.bits as usize).map(|shift| term(ty.number(a >> shift), ty.number(b >> shift)));
        terms.sum::<i128>() + accumulator.number(c)
    }))
}

/// The position of a bit, or all ones if there is none.
fn position(count: u32, bits: u32) -> u64 {
    if count < bits { count.into() } else { u32::MAX.into() }
}

fn permute_byte(bytes: u64, selector: u64) -> u64 {
    match selector & 255 {
        index @ 0..8 => bytes >> (8 * index) & 255,
        sign @ 8..12 => (bytes >> (16 * (sign - 8) + 15) & 1) * 255,
        12 => 0,
        _ => 255,
    }
}

/// A bit each for less, equal and greater.
fn outcomes(relation: &str) -> Option<usize> {
    ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"]
        .iter()
        .position(|name| *name == relation)
        .or((relation == "lg").then_some(5))
}

pub fn function(stem: &str, result: Element, ty: Element) -> Option<Function> {
    let bits = ty.bits;
    let count = move |amount: u64| amount as u32 & (bits - 1);
    let field = move |value: u64, start: u32, width: u32| {
        Element { bits: width.min(64), ..ty }.number((ty.number(value) >> start) as u64) as u64
    };
    if let Some(relation) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_")) {
        let outcomes = outcomes(relation)?;
        return exact(ty, move |[a, b, _]| (outcomes >> (a.cmp(&b) as i8 + 1) & 1) as i128);
    }
    match stem {
        "add" | "add_co" | "addk" => exact(ty, |[a, b, _]| a + b),
        "sub" | "sub_co" => exact(ty, |[a, b, _]| a - b),
        "subrev" | "subrev_co" => exact(ty, |[a, b, _]| b - a),
        "addc" | "addc_co" | "add3" => exact(ty, |[a, b, c]| a + b + c),
        "subb" | "subb_co" => exact(ty, |[a, b, c]| a - b - c),
        "subbrev_co" => exact(ty, |[a, b, c]| b - a - c),
        "mul" | "mul_lo" | "mulk" => exact(ty, |[a, b, _]| a * b),
        "mul_hi" => exact(ty, |[a, b, _]| (a * b) >> 32),
        "mad" | "mad_legacy" => Some(Box::new(move |&[a, b, c, _], _| ty.number(a) * ty.number(b) + result.number(c))),
        "min" => exact(ty, |[a, b, _]| a.min(b)),
        "max" => exact(ty, |[a, b, _]| a.max(b)),
        "min3" => exact(ty, |[a, b, c]| a.min(b).min(c)),
        "max3" => exact(ty, |[a, b, c]| a.max(b).max(c)),
        "med3" => exact(ty, |[a, b, c]| c.clamp(a.min(b), a.max(b))),
        "abs" => exact(ty, |[a, ..]| a.abs()),
        "absdiff" => exact(ty, move |[a, b, _]| ty.number((a - b) as u64).abs()),
        "sext" => exact(ty, |[a, ..]| a),
        "sad" => summed(result, ty, |a, b| (a - b).abs()),
        "sad_hi" => summed(result, ty, |a, b| (a - b).abs() << 16),
        "msad" => summed(result, ty, |a, b| if b == 0 { 0 } else { (a - b).abs() }),
        "dot2" | "dot4" | "dot8" | "dot2c" | "dot4c" | "dot8c" => summed(result, ty, |a, b| a * b),
        "lerp" => raw(|[a, b, c, _]| {
            [0, 8, 16, 24].iter().map(|at| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at).sum()
        }),
        "sat_pk" => {
            raw(move |[a, ..]| (result.saturate(ty.number(a)) | result.saturate(ty.number(a >> 16)) << 8) as u64)
        }

        "mov" | "movk" | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write" => raw(|[a, ..]| a),
        "cndmask" => raw(|[a, b, c, _]| if c != 0 { b } else { a }),
        "cselect" => raw(|[a, b, c, _]| if c != 0 { a } else { b }),
        "cmov" | "cmovk" => raw(|[a, condition, old, _]| if condition != 0 { a } else { old }),
        "not" => raw(|[a, ..]| !a),
        "and" => raw(|[a, b, ..]| a & b),
        "or" => raw(|[a, b, ..]| a | b),
        "xor" => raw(|[a, b, ..]| a ^ b),
        "nand" => raw(|[a, b, ..]| !(a & b)),
        "nor" => raw(|[a, b, ..]| !(a | b)),
        "xnor" => raw(|[a, b, ..]| !(a ^ b)),
        "andn1" => raw(|[a, b, ..]| !a & b),
        "andn2" => raw(|[a, b, ..]| a & !b),
        "orn1" => raw(|[a, b, ..]| !a | b),
        "orn2" => raw(|[a, b, ..]| a | !b),
        "or3" => raw(|[a, b, c, _]| a | b | c),
        "and_or" => raw(|[a, b, c, _]| a & b | c),
        "xad" => raw(|[a, b, c, _]| (a ^ b).wrapping_add(c)),
        "bfi" => raw(|[mask, a, b, _]| mask & a | !mask & b),

        "lshl" => raw(move |[a, b, ..]| a << count(b)),
        "lshlrev" => raw(move |[a, b, ..]| b << count(a)),
        "lshr" | "ashr" => exact(ty, move |[a, b, _]| a >> count(b as u64)),
        "lshrrev" | "ashrrev" => exact(ty, move |[a, b, _]| b >> count(a as u64)),
        // The 64-bit form shifts by at most 4, and takes more as 0.
        "lshl_add" if bits == 64 => raw(|[a, b, c, _]| (a << if b & 7 <= 4 { b & 7 } else { 0 }).wrapping_add(c)),
        "lshl_add" => raw(move |[a, b, c, _]| (a << count(b)).wrapping_add(c)),
        "lshl_or" => raw(move |[a, b, c, _]| a << count(b) | c),
        "add_lshl" => raw(move |[a, b, c, _]| a.wrapping_add(b) << count(c)),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let shift = stem.as_bytes()[4] - b'0';
            exact(ty, move |[a, b, _]| (a << shift) + b)
        }
        "alignbit" => raw(|[a, b, c, _]| (a << 32 | low(b, 32)) >> (c & 31)),
        "alignbyte" => raw(|[a, b, c, _]| (a << 32 | low(b, 32)) >> (8 * (c & 3))),
        "perm" => {
            raw(|[a, b, c, _]| [0, 8, 16, 24].iter().map(|at| permute_byte(a << 32 | low(b, 32), c >> at) << at).sum())
        }
        "bfe" => raw(move |[a, start, width, _]| field(a, count(start), count(width))),
        "packed_bfe" => raw(move |[a, b, ..]| field(a, count(b), b as u32 >> 16 & 127)),
        "bfm" => raw(move |[width, start, ..]| low(u64::MAX, count(width)) << count(start)),
        "pack_ll" => raw(|[a, b, ..]| low(a, 16) | b << 16),
        "pack_lh" => raw(|[a, b, ..]| low(a, 16) | b >> 16 << 16),
        "pack_hh" => raw(|[a, b, ..]| low(a >> 16, 16) | b >> 16 << 16),

        "brev" | "bfrev" => raw(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
        "bcnt" => raw(|[a, b, ..]| b.wrapping_add(low(a, 32).count_ones().into())),
        "bcnt0" => raw(move |[a, ..]| low(!a, bits).count_ones().into()),
        "bcnt1" => raw(move |[a, ..]| low(a, bits).count_ones().into()),
        "ff0" => raw(move |[a, ..]| position(a.trailing_ones(), bits)),
        "ff1" | "ffbl" => raw(move |[a, ..]| position(a.trailing_zeros(), bits)),
        "flbit" | "ffbh" => raw(move |[a, ..]| {
            let differing = if ty.is_signed && signed(a, bits) < 0 { !a } else { a };
            position((differing << (64 - bits)).leading_zeros(), bits)
        }),
        "bitset0" => raw(move |[bit, old, ..]| old & !(1 << count(bit))),
        "bitset1" => raw(move |[bit, old, ..]| old | 1 << count(bit)),
        "bitcmp0" => raw(move |[a, bit, ..]| !a >> count(bit) & 1),
        "bitcmp1" => raw(move |[a, bit, ..]| a >> count(bit) & 1),
        "bitreplicate" => raw(|[a, ..]| (0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum()),
        "wqm" => raw(|[a, ..]| (0..64).step_by(4).map(|at| 15 << at).filter(|quad| a & quad != 0).sum()),
        "mbcnt_lo" | "mbcnt_hi" => {
            let skipped = if stem == "mbcnt_hi" { 32 } else { 0 };
            Some(Box::new(move |&[mask, base, ..], setting| {
                let below = low(mask, setting.lane.saturating_sub(skipped).min(32) as u32);
                i128::from(below.count_ones()) + i128::from(base)
            }))
        }
        _ => None,
    }
}
