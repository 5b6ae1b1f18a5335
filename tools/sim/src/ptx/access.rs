//! Loads, stores, atomics, asynchronous copies and the stack.

use stepwell_device::{Fault, Format, Memory, Rounding, Space, from_bytes, low, to_bytes};

use super::decode::{Decoded, Decoder, Operand, StateSpace, Type, Value, effect};
use super::integers::reduction;
use super::warp::{Copies, Lanes, Place, Row, SINK, Source};

/// Threads run one at a time and there are no caches, so orderings, scopes and cache hints change nothing.
const ORDERINGS: &[&str] = &["volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "mmio"];
const HINTS: &[&str] =
    &["weak", "cta", "cluster", "gpu", "sys", "gl", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "noftz"];
/// Copies are kept until a wait, so a loop without one must stop before it fills the host's memory.
const COPIES_IN_FLIGHT: usize = 1 << 13;

/// An address operand, with the memory that it is in.
#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    base: Source,
    offset: u64,
    /// Where a bank of constants or parameters starts in global memory.
    window: u64,
}

impl Address {
    pub fn decode(decoder: &Decoder<'_>, index: usize, space: Option<StateSpace>) -> Result<Self, String> {
        let Operand::Address(base, offset) = decoder.operand(index)? else {
            return Err("an address is missing".into());
        };
        let (bits, declared) =
            if let Operand::Value(Value { bits, space, .. }) = **base { (bits, space) } else { (64, None) };
        if i32::try_from(*offset as i64).is_err() {
            return Err("the offset of an address must fit 32 signed bits".into());
        }
        let written = match space {
            // The parameters of calls, and of functions other than kernels, are on the stack.
            Some(StateSpace::Param) if declared == Some(StateSpace::Local) || !decoder.in_kernel => {
                Some(StateSpace::Local)
            }
            _ => space,
        };
        if written.zip(declared).is_some_and(|(written, declared)| written != declared) {
            return Err("the variable is in another state space".into());
        }
        let (space, window) = match written.or(declared).unwrap_or(StateSpace::Generic) {
            StateSpace::Generic => (Space::Generic, 0),
            StateSpace::Shared => (Space::Shared, 0),
            StateSpace::Local => (Space::Private, 0),
            bank => (Space::Global, decoder.program.window(bank)),
        };
        Ok(Self { space, base: base.source(Type::unsigned(bits.min(64)))?, offset: *offset, window })
    }

    pub fn read(&self, lanes: &Lanes<'_>) -> Row {
        // The hardware's addresses outside global memory have 32 bits, whatever register holds them.
        let bits = if matches!(self.space, Space::Shared | Space::Private) || self.window != 0 { 32 } else { 64 };
        lanes.read(&self.base).map(|base| self.window + low(base.wrapping_add(self.offset), bits))
    }
}

/// Runs `access` for each active lane with its thread, and blames the lane for its fault.
#[inline]
pub fn each_thread(
    lanes: &mut Lanes<'_>,
    mut access: impl FnMut(&mut Lanes<'_>, usize, usize) -> Result<(), String>,
) -> Result<(), Fault> {
    lanes.active().try_for_each(|lane| {
        access(lanes, lane, lanes.first_thread + lane).map_err(|cause| Fault::in_lane(lane, cause))
    })
}

/// The type of an element, and the elements of the operand at `index`. A 128-bit register counts as two.
fn data(decoder: &mut Decoder<'_>, index: usize) -> Result<(Type, Vec<Source>), String> {
    let count = decoder.take_by(|word| word.strip_prefix('v')?.parse().ok().filter(|count| [2, 4, 8].contains(count)));
    let [ty] = decoder.types()?;
    match decoder.vector(index, ty)? {
        elements if elements.len() != count.unwrap_or(1) => Err("the vector has the wrong length".into()),
        elements if ty.bits <= 64 => Ok((ty, elements)),
        elements => match elements[..] {
            [first @ Source { place: Place::Register(row), .. }] if row != SINK => {
                Ok((Type::U64, vec![first, Source { place: Place::Register(row + 1), ..first }]))
            }
            _ => Decoder::unknown(),
        },
    }
}

fn load(decoder: &mut Decoder<'_>, space: Option<StateSpace>, polls: bool) -> Decoded {
    let ((ty, elements), address) = (data(decoder, 0)?, Address::decode(decoder, 1, space)?);
    decoder.registers(0)?;
    let (ty, size) = (Type { bits: ty.width(), ..ty }, ty.bytes() * elements.len());
    effect(move |lanes| {
        let addresses = address.read(lanes);
        lanes.polled |= polls;
        each_thread(lanes, |lanes, lane, thread| {
            Memory::check_aligned(addresses[lane], size)?;
            let bytes = lanes.memory.read(address.space, thread, addresses[lane], size)?;
            for (element, bytes) in elements.iter().zip(bytes.chunks(size / elements.len())) {
                if let Place::Register(row) = element.place {
                    lanes.registers[row][lane] = ty.extend(from_bytes(bytes));
                }
            }
            Ok(())
        })
    })
}

fn store(decoder: &mut Decoder<'_>, space: Option<StateSpace>) -> Decoded {
    let ((ty, elements), address) = (data(decoder, 1)?, Address::decode(decoder, 0, space)?);
    let size = ty.bytes() * elements.len();
    effect(move |lanes| {
        let (addresses, rows) =
            (address.read(lanes), elements.iter().map(|element| lanes.read(element)).collect::<Vec<_>>());
        each_thread(lanes, |lanes, lane, thread| {
            Memory::check_aligned(addresses[lane], size)?;
            let bytes = lanes.memory.write(address.space, thread, addresses[lane], size)?;
            rows.iter().zip(bytes.chunks_mut(ty.bytes())).for_each(|(row, bytes)| to_bytes(row[lane], bytes));
            Ok(())
        })
    })
}

fn atomic(decoder: &mut Decoder<'_>, space: Option<StateSpace>) -> Decoded {
    let first = usize::from(decoder.name == "atom");
    let ((ty, operands), address) = (data(decoder, first + 1)?, Address::decode(decoder, first, space)?);
    let results = if first == 1 { decoder.registers(0)? } else { vec![SINK; operands.len()] };
    let replacement = decoder.take("cas").then(|| decoder.operand(first + 2)?.source(ty)).transpose()?;
    let operation = decoder.take_by(|word| Some((word, reduction(word)?)));
    let (name, integer) = operation
        .or(replacement.map(|_| ("cas", (|_, old, _| old) as fn(_, _, _) -> _)))
        .ok_or("the operation is missing")?;
    let (is_sum, is_max) = (name == "add", name == "max");
    let combine = move |old, operand, is_global| {
        ty.each([ty.number(if ty.is_pair { old } else { ty.extend(old) }) as u64, operand], |[old, operand]| {
            match ty.format {
                // In global memory, the single-precision sum flushes denormals.
                Some(format @ Format::F32) if is_sum && is_global => format.flush(format.add(
                    format.value(format.flush(old)),
                    format.value(format.flush(operand)),
                    Rounding::Nearest,
                )),
                Some(format) if is_sum => format.add(format.value(old), format.value(operand), Rounding::Nearest),
                Some(format) => format.extreme(old, operand, is_max, false),
                None => integer(ty, old, operand),
            }
        })
    };
    effect(move |lanes| {
        let (addresses, rows) =
            (address.read(lanes), operands.iter().map(|operand| lanes.read(operand)).collect::<Vec<_>>());
        let replacements = replacement.map(|replacement| lanes.read(&replacement));
        lanes.polled = true;
        each_thread(lanes, |lanes, lane, thread| {
            let space = if address.space == Space::Generic { Space::of(addresses[lane]) } else { address.space };
            if space == Space::Private {
                return Err("an atomic cannot access local memory".into());
            }
            Memory::check_aligned(addresses[lane], ty.bytes() * rows.len())?;
            for (index, (row, &result)) in rows.iter().zip(&results).enumerate() {
                let change = |old| match replacements {
                    Some(replacements) if old == low(row[lane], ty.bits) => replacements[lane],
                    _ => combine(old, row[lane], space == Space::Global),
                };
                let at = addresses[lane] + (index * ty.bytes()) as u64;
                lanes.registers[result][lane] = lanes.memory.update(address.space, thread, at, ty.bytes(), change)?;
            }
            Ok(())
        })
    })
}

/// `cp.async`. A copy lands only when a wait covers it.
fn copy(decoder: &mut Decoder<'_>, has_policy: bool) -> Decoded {
    if !decoder.take("async") {
        return Decoder::unknown();
    }
    if let Some(kind) = decoder.one_of(&["commit_group", "wait_group", "wait_all"]) {
        let commits = kind != "wait_group";
        let pending = match kind {
            "wait_group" => decoder.immediate(0)?,
            "wait_all" => 0,
            _ => u64::MAX,
        };
        return effect(move |lanes| {
            each_thread(lanes, |lanes, lane, thread| {
                let Copies { in_flight, groups } = &mut lanes.copies[lane];
                *groups += u64::from(commits);
                while let Some((_, address, bytes)) = in_flight.pop_front_if(|copy| *groups - copy.0 > pending) {
                    lanes.memory.write(Space::Shared, thread, address, bytes.len())?.copy_from_slice(&bytes);
                }
                Ok(())
            })
        });
    }
    decoder.ignore(&["global"]);
    let (to, from) = (
        Address::decode(decoder, 0, Some(StateSpace::Shared))?,
        Address::decode(decoder, 1, Some(StateSpace::Global))?,
    );
    let size = Some(decoder.immediate(2)? as usize)
        .filter(|size| [4, 8, 16].contains(size))
        .ok_or("the size must be 4, 8 or 16")?;
    let limit = decoder.operands.get(3).filter(|_| decoder.operands.len() > 3 + usize::from(has_policy));
    let skips = matches!(limit, Some(Operand::Value(Value { bits: 1, .. })));
    let limit = limit.map(|limit| limit.source(if skips { Type::PRED } else { Type::U32 })).transpose()?;
    effect(move |lanes| {
        let (targets, sources, limits) = (to.read(lanes), from.read(lanes), limit.map(|limit| lanes.read(&limit)));
        each_thread(lanes, |lanes, lane, thread| {
            let copied =
                limits.map_or(
                    size,
                    |limits| if skips { size * usize::from(limits[lane] == 0) } else { limits[lane] as usize },
                );
            let mut bytes = Vec::new();
            if copied > 0 {
                Memory::check_aligned(sources[lane], size)?;
                bytes.extend(lanes.memory.read(Space::Global, thread, sources[lane], copied.min(size))?);
            }
            bytes.resize(size, 0);
            Memory::check_aligned(targets[lane], size)?;
            lanes.memory.read(Space::Shared, thread, targets[lane], size)?;
            let Copies { in_flight, groups } = &mut lanes.copies[lane];
            if in_flight.len() == COPIES_IN_FLIGHT {
                return Err(format!("the thread has not waited for its last {COPIES_IN_FLIGHT} copies"));
            }
            in_flight.push_back((*groups, targets[lane], bytes));
            Ok(())
        })
    })
}

fn stack(decoder: &Decoder<'_>) -> Decoded {
    let ([ty], row) = (decoder.types()?, decoder.operand(0)?.register()?);
    if decoder.name == "stackrestore" {
        let top = decoder.operand(0)?.source(ty)?;
        return effect(move |lanes| {
            let tops = lanes.read(&top);
            each_thread(lanes, |lanes, lane, thread| lanes.memory.set_stack_top(thread, tops[lane]))
        });
    }
    let size = decoder.operands.get(1).map(|size| size.source(ty)).transpose()?;
    let align = if size.is_some() { decoder.immediate(2).unwrap_or(8) } else { 1 };
    effect(move |lanes| {
        let sizes = size.map_or([0; 32], |size| lanes.read(&size));
        each_thread(lanes, |lanes, lane, thread| {
            lanes.memory.push_stack(thread, sizes[lane], align).map(|address| lanes.registers[row][lane] = address)
        })
    })
}

pub fn decode(decoder: &mut Decoder<'_>) -> Decoded {
    let space = decoder.take_by(StateSpace::named);
    let window = decoder.program.window(space.unwrap_or(StateSpace::Generic));
    let (polls, has_policy) = (decoder.one_of(ORDERINGS).is_some(), decoder.take("L2::cache_hint"));
    decoder.ignore(HINTS);
    decoder.modifiers.retain(|word| !word.starts_with("L1") && !word.starts_with("L2"));
    let name = decoder.name;
    match name {
        "ld" | "ldu" => load(decoder, space, polls),
        "st" => store(decoder, space),
        "atom" | "red" => atomic(decoder, space),
        "cp" => copy(decoder, has_policy),
        "alloca" | "stacksave" | "stackrestore" => stack(decoder),
        "cvta" if decoder.take("to") => decoder.map(decoder.types()?, move |[address]| address.wrapping_sub(window)),
        "cvta" => decoder.map(decoder.types()?, move |[address]| address.wrapping_add(window)),
        "isspacep" => decoder.map([Type::U64], move |[address]| {
            u64::from(if window == 0 { Space::of(address) == Space::Global } else { address >> 32 == window >> 32 })
        }),
        "createpolicy" => {
            let row = decoder.operand(0)?.register()?;
            decoder.ignore(&["fractional", "range", "cvt"]);
            effect(move |lanes| {
                lanes.write(row, |_| 0);
                Ok(())
            })
        }
        _ => {
            decoder.modifiers.retain(|word| !matches!(*word, "proxy" | "alias") && !word.starts_with("async"));
            effect(|_| Ok(()))
        }
    }
}
