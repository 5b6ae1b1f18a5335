//! NVIDIA's intrinsics, which are told apart by their names.

use stepwell_device::nvidia::Shuffle;
use stepwell_device::{Fault, Format, Rounding, Space, lanes, low, signed};
use stepwell_dialects::memory::AtomicKind;
use stepwell_dialects::{intrinsic, nvvm};
use stepwell_ir::{Body, Op};

use crate::access::combine;
use crate::step::{Outcome, Step, unknown};

/// A junk byte, for what is read from a lane that does not take part.
const UNSPECIFIED: u8 = 0xd1;

fn special_register(step: &mut Step<'_>, words: &[&str]) -> Outcome {
    let (launch, axis) = (step.program.launch, words.get(1).and_then(|axis| "xyz".find(axis)).unwrap_or(0));
    match words {
        ["tid", _] => step.define(0, |step, lane| launch.thread_index(step.first_thread + lane)[axis].into()),
        ["ntid", _] => step.define(0, |_, _| launch.block[axis].into()),
        ["ctaid", _] => step.define(0, |step, _| step.block[axis].into()),
        ["nctaid", _] => step.define(0, |_, _| launch.grid[axis].into()),
        ["laneid"] => step.define(0, |_, lane| lane as u64),
        ["warpsize"] => step.define(0, |_, _| 32),
        ["warpid"] => step.define(0, |step, _| step.first_thread as u64 / 32),
        ["clock" | "clock64" | "globaltimer"] => step.define(0, |step, _| step.clock),
        ["lanemask", relation] => step.define(0, |_, lane| {
            let parts = [("lt le", (1 << lane) - 1), ("eq le ge", 1 << lane), ("gt ge", u64::MAX << (lane + 1))];
            parts.iter().filter(|part| part.0.contains(relation)).map(|part| part.1).sum()
        }),
        _ => unknown(),
    }
}

/// An intrinsic in which the lanes named by the operand at `mask_index` take part.
fn collective(step: &mut Step<'_>, words: &[&str], mask_index: usize) -> Outcome {
    let members = |step: &Step<'_>, lane| step.bits(mask_index, lane) & step.mask;
    if let Some(lane) = step.active().find(|&lane| members(step, lane) >> lane & 1 == 0) {
        return Err(Fault::in_lane(lane, "the thread is not in the member mask"));
    }
    let votes = step.ballot(1);
    let equal = |step: &Step<'_>, lane| {
        lanes(members(step, lane))
            .filter(|&other| step.bits(1, other) == step.bits(1, lane))
            .map(|other| 1 << other)
            .sum()
    };
    match words {
        ["shfl", mode, ..] => {
            let Some(mode) = Shuffle::named(mode) else { return unknown() };
            let source = |step: &Step<'_>, lane| mode.source(lane, step.bits(2, lane), step.bits(3, lane));
            step.define(1, |step, lane| source(step, lane).is_some().into())?;
            step.gather(UNSPECIFIED, |step, lane| {
                Some((1, source(step, lane).unwrap_or(lane))).filter(|(_, from)| members(step, lane) >> from & 1 != 0)
            })
        }
        ["vote", "ballot"] => step.define(0, |step, lane| votes & members(step, lane)),
        ["vote", "all"] => step.define(0, |step, lane| (!votes & members(step, lane) == 0).into()),
        ["vote", "any"] => step.define(0, |step, lane| (votes & members(step, lane) != 0).into()),
        ["vote", "uni"] => {
            step.define(0, |step, lane| [0, members(step, lane)].contains(&(votes & members(step, lane))).into())
        }
        ["match", "any", ..] => step.define(0, equal),
        ["match", "all", ..] => {
            step.define(1, |step, lane| (equal(step, lane) == members(step, lane)).into())?;
            step.define(0, |step, lane| if equal(step, lane) == members(step, lane) { members(step, lane) } else { 0 })
        }
        ["redux", name] => {
            let Some(kind) = AtomicKind::from_name(name) else { return unknown() };
            step.define(0, |step, lane| {
                lanes(members(step, lane))
                    .map(|other| step.bits(0, other))
                    .reduce(|a, b| low(combine(kind, None, 32, a, b), 32))
                    .unwrap_or(0)
            })
        }
        _ => unknown(),
    }
}

/// An intrinsic such as `fma.rn.ftz.f` or `f2i.rz`.
fn arithmetic(step: &mut Step<'_>, name: &str, modifiers: &[&str]) -> Outcome {
    let directions = [("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
    let rounding = directions
        .iter()
        .find(|direction| modifiers.contains(&direction.0))
        .map_or(Rounding::Nearest, |direction| direction.1);
    let from = step.body.operands(step.op).first().and_then(|&operand| step.format(operand));
    let to = step.body.results(step.op).next().and_then(|result| step.format(result));
    let (from_bits, to_bits) = (step.operand(0).bits.min(64), step.result(0).bits.min(64));
    let known = |word: &&str| {
        ["rn", "rz", "rm", "rp", "ftz", "approx", "full", "f", "d"].contains(word) || intrinsic::is_type_suffix(word)
    };
    let flush = |format: Format, bits| if modifiers.contains(&"ftz") { format.flush(bits) } else { bits };
    let function: fn(Format, [f64; 3], Rounding) -> u64 = match (name, from, to) {
        _ if !modifiers.iter().all(known) => return unknown(),
        ("f2i" | "f2ui" | "f2ll" | "f2ull" | "d2i" | "d2ui" | "d2ll" | "d2ull", Some(format), None) => {
            let (least, span) =
                if name.contains('u') { (0, 1i128 << to_bits) } else { (-1 << (to_bits - 1), 1 << (to_bits - 1)) };
            return step
                .map(|[a, ..]| (rounding.whole(format.value(flush(format, a))) as i128).clamp(least, span - 1) as u64);
        }
        ("i2f" | "ui2f" | "ll2f" | "ull2f" | "i2d" | "ui2d" | "ll2d" | "ull2d", None, Some(format)) => {
            let number =
                |bits: u64| if name.starts_with('u') { i128::from(bits) } else { signed(bits, from_bits).into() };
            return step.map(|[a, ..]| format.of_integer(number(a) < 0, number(a).unsigned_abs(), rounding));
        }
        ("add", ..) => |format, [a, b, _], rounding| format.add(a, b, rounding),
        ("mul", ..) => |format, [a, b, _], rounding| format.mul(a, b, rounding),
        ("div", ..) => |format, [a, b, _], rounding| format.div(a, b, rounding),
        ("fma", ..) => |format, [a, b, c], rounding| format.fma(a, b, c, rounding),
        ("rcp", ..) => |format, [a, ..], rounding| format.div(1.0, a, rounding),
        ("sqrt", ..) => |format, [a, ..], rounding| format.sqrt(a, rounding),
        ("d2f", ..) => |format, [a, ..], rounding| format.round(a, rounding),
        ("fmin", ..) => |format, [a, b, _], _| format.extreme(format.nearest(a), format.nearest(b), false, false),
        ("fmax", ..) => |format, [a, b, _], _| format.extreme(format.nearest(a), format.nearest(b), true, false),
        ("fabs", ..) => |format, [a, ..], _| format.nearest(a.abs()),
        ("floor", ..) => |format, [a, ..], _| format.nearest(a.floor()),
        ("ceil", ..) => |format, [a, ..], _| format.nearest(a.ceil()),
        ("trunc", ..) => |format, [a, ..], _| format.nearest(a.trunc()),
        ("round", ..) => |format, [a, ..], _| format.nearest(a.round_ties_even()),
        ("saturate", ..) => |format, [a, ..], _| format.nearest(if a > 0.0 { a.min(1.0) } else { 0.0 }),
        ("rsqrt", ..) => |format, [a, ..], _| format.nearest(1.0 / a.sqrt()),
        ("ex2", ..) => |format, [a, ..], _| format.nearest(a.exp2()),
        ("lg2", ..) => |format, [a, ..], _| format.nearest(a.log2()),
        ("sin", ..) => |format, [a, ..], _| format.nearest(a.sin()),
        ("cos", ..) => |format, [a, ..], _| format.nearest(a.cos()),
        _ => return unknown(),
    };
    let (Some(from), Some(to)) = (from, to) else { return unknown() };
    step.map(|operands| flush(to, function(to, operands.map(|bits| from.value(flush(from, bits))), rounding)))
}

fn name_of(body: &Body, op: Op) -> Option<String> {
    (body.opcode(op).slot() == nvvm::SLOT).then(|| intrinsic::name(body, op))
}

/// Whether the op is an intrinsic that waits for all threads of the block.
pub fn is_barrier(body: &Body, op: Op) -> bool {
    matches!(
        name_of(body, op).as_deref(),
        Some("llvm.nvvm.barrier0" | "llvm.nvvm.barrier.cta.sync.aligned.all" | "llvm.nvvm.barrier.cta.sync.all")
    )
}

fn words(name: &str) -> Vec<&str> {
    name.split('.').skip(2).filter(|word| *word != "sync").collect()
}

/// Which operand names the lanes that take part, if the intrinsic waits for them.
fn mask_index(words: &[&str]) -> Option<usize> {
    match words {
        ["shfl" | "vote" | "match", ..] | ["bar", "warp"] => Some(0),
        ["redux", _] => Some(1),
        _ => None,
    }
}

/// The lanes that the op waits for, if it is such an intrinsic.
pub fn members(step: &Step<'_>) -> Option<u64> {
    let index = mask_index(&words(&name_of(step.body, step.op)?))?;
    Some(step.active().fold(0, |members, lane| members | step.bits(index, lane)))
}

pub fn run(step: &mut Step<'_>) -> Outcome {
    let name = intrinsic::name(step.body, step.op);
    let (words, bits) = (words(&name), step.result(0).bits.min(64));
    match words[..] {
        ["read", "ptx", "sreg", ref register @ ..] => special_register(step, register),
        ["activemask"] => step.define(0, |step, _| step.mask),
        ["bar", "warp"] | ["membar" | "fence" | "nanosleep", ..] => Ok(()),
        _ if let Some(index) = mask_index(&words) => collective(step, &words, index),
        ["isspacep", "global"] => step.map(|[pointer, ..]| (Space::of(pointer) == Space::Global).into()),
        ["isspacep", "shared"] => step.map(|[pointer, ..]| (Space::of(pointer) == Space::Shared).into()),
        ["isspacep", "local"] => step.map(|[pointer, ..]| (Space::of(pointer) == Space::Private).into()),
        ["mulhi", "ui" | "ull" | "us"] => step.map(|[a, b, _]| ((u128::from(a) * u128::from(b)) >> bits) as u64),
        ["mulhi", _] => {
            step.map(|[a, b, _]| ((i128::from(signed(a, bits)) * i128::from(signed(b, bits))) >> bits) as u64)
        }
        ["prmt"] => step.map(|[a, b, selector]| stepwell_device::nvidia::permute(a, b, selector)),
        [name, ref modifiers @ ..] => arithmetic(step, name, modifiers),
        [] => unknown(),
    }
}
