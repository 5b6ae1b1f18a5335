//! Vector memory and LDS instructions. A load's data arrives at once, but its registers are guarded until a wait covers it.

use stepwell_device::amd::{Element, Resource, WIDTH};
use stepwell_device::{
    Fault, Format as Float, Memory, Rounding, Space, from_bytes, junk, lanes, low, signed, to_bytes,
};
use stepwell_dialect_amdgpu::{Flags, Format, Kind};

use super::counters::{Footprint, MEMORY_LIMIT, Route, SHARED_LIMIT, check_unread};
use super::decode::{Decoder, Effect, effect, unknown};
use super::wave::{Context, M0, Operand, Span, Wave};
use super::{cycles, permute};

/// What an instruction does with the bytes that it addresses.
#[derive(Clone, Copy)]
enum Transfer {
    Load {
        extends_sign: bool,
    },
    Store,
    /// From the type, the old value and the two operands.
    Atomic(Element, fn(Element, u64, [u64; 2]) -> u64),
}

/// How a lane's address is formed.
#[derive(Clone, Copy)]
enum Addressing {
    Shared,
    Flat,
    Global { base: Operand },
    Scratch { base: Operand },
    Buffer { resource: Span, scalar_offset: Operand, has_index: bool, has_offset: bool },
}

struct Access {
    transfer: Transfer,
    addressing: Addressing,
    /// The bytes at each address.
    size: usize,
    /// For a `d16` instruction, the shift of the half that it uses.
    half: Option<u32>,
    address: Operand,
    /// Two for `ds_read2` and `ds_write2`.
    offsets: Vec<u64>,
    data: [Span; 2],
    result: Span,
    to_lds: bool,
}

fn float_sum(ty: Element, old: u64, [operand, _]: [u64; 2]) -> u64 {
    let sum = |format: Float, shift: u32| {
        format.add(format.value(old >> shift), format.value(operand >> shift), Rounding::Nearest) << shift
    };
    ty.format
        .map_or(old.wrapping_add(operand), |format| sum(format, 0) | if ty.bits == 16 { sum(format, 16) } else { 0 })
}

fn extreme(ty: Element, old: u64, operand: u64, greater: bool) -> u64 {
    let integer = if (ty.number(operand) > ty.number(old)) == greater { operand } else { old };
    ty.format.map_or(integer, |format| format.extreme(old, operand, greater, false))
}

/// The transfer and its size, from the words of the mnemonic after its prefix.
fn transfer(words: &[&str]) -> Option<(Transfer, usize)> {
    let (verb, has) = (*words.iter().find(|word| !matches!(**word, "atomic" | "pk"))?, |word| words.contains(&word));
    let ty = words.iter().find_map(|word| Element::named(word));
    let named = |word: &&str| match *word {
        "byte" | "ubyte" | "sbyte" => Some(1),
        "short" | "ushort" | "sshort" => Some(2),
        "dword" => Some(4),
        "b96" => Some(12),
        "b128" => Some(16),
        _ => word.strip_prefix("dwordx")?.parse().ok().map(|count: usize| 4 * count),
    };
    let size = words.iter().find_map(named).or(ty.map(|ty| ty.bits as usize / 8));
    let change: fn(Element, u64, [u64; 2]) -> u64 = match verb {
        "load" | "read" | "read2" | "read2st64" => {
            return Some((
                Transfer::Load { extends_sign: has("sbyte") || has("sshort") || ty.is_some_and(|ty| ty.is_signed) },
                size?,
            ));
        }
        "store" | "write" | "write2" | "write2st64" => return Some((Transfer::Store, size?)),
        "add" => float_sum,
        "sub" => |_, old, [operand, _]| old.wrapping_sub(operand),
        "and" => |_, old, [operand, _]| old & operand,
        "or" => |_, old, [operand, _]| old | operand,
        "xor" => |_, old, [operand, _]| old ^ operand,
        "min" | "smin" | "umin" => |ty, old, [operand, _]| extreme(ty, old, operand, false),
        "max" | "smax" | "umax" => |ty, old, [operand, _]| extreme(ty, old, operand, true),
        "inc" => |_, old, [limit, _]| if old >= limit { 0 } else { old + 1 },
        "dec" => |_, old, [limit, _]| if old == 0 || old > limit { limit } else { old - 1 },
        "swap" | "wrxchg" => |_, _, [operand, _]| operand,
        "cmpswap" => |_, old, [new, expected]| if old == expected { new } else { old },
        "cmpst" if ty?.format.is_none() => |_, old, [expected, new]| if old == expected { new } else { old },
        _ => return None,
    };
    let ty = ty.unwrap_or(Element {
        bits: if has("x2") { 64 } else { 32 },
        is_signed: matches!(verb, "smin" | "smax"),
        format: None,
    });
    Some((Transfer::Atomic(ty, change), (ty.bits as usize / 8).max(4)))
}

pub fn resource(wave: &Wave, span: Span) -> Resource {
    Resource(u128::from(wave.pair(span.first.into())) | u128::from(wave.pair(usize::from(span.first) + 2)) << 64)
}

impl Addressing {
    /// The space and the address for a lane's address registers, and the bytes from there that are in range.
    #[inline]
    fn locate(self, wave: &Wave, register: u64, offset: u64) -> Result<(Space, u64, u64), String> {
        let (space, address) = match self {
            Self::Shared => (Space::Shared, low(register + offset, 32)),
            Self::Global { base } => (Space::Global, wave.scalar(base).wrapping_add(register).wrapping_add(offset)),
            // The aperture is chosen before the offset is added.
            Self::Flat => (Space::of(register), (register - Space::of(register).window()).wrapping_add(offset)),
            Self::Scratch { base } if (wave.scalar(base) | register) >> 31 != 0 => {
                return Err("a register of a scratch address is negative".into());
            }
            Self::Scratch { base } => (Space::Private, (wave.scalar(base) + register).wrapping_add(offset)),
            Self::Buffer { resource: span, scalar_offset, has_index, has_offset } => {
                let offset = offset + if has_offset { low(register >> (32 * u32::from(has_index)), 32) } else { 0 };
                let (address, available) = resource(wave, span).locate(
                    has_index.then_some(register as u32),
                    offset,
                    wave.scalar(scalar_offset) as u32,
                )?;
                return Ok((Space::Global, address, available));
            }
        };
        Ok((space, address, u64::MAX))
    }
}

impl Access {
    /// Carries out one lane's transfer at one address. Words that fail the range check read zero and are not written.
    #[inline]
    fn lane(
        &self,
        wave: &mut Wave,
        memory: &mut Memory,
        lane: usize,
        part: usize,
        (space, address, available): (Space, u64, u64),
    ) -> Result<u64, String> {
        let (thread, words) = (wave.first_thread + lane, self.size.div_ceil(4));
        let size = if available < self.size as u64 { available as usize / 4 * 4 } else { self.size };
        if space == Space::Global && !matches!(self.transfer, Transfer::Load { .. }) {
            wave.written.extend((address / 4..).take(size / 4));
        }
        let mut value = 0;
        match self.transfer {
            Transfer::Load { extends_sign } => {
                let mut chunks = if size == 0 { &[] } else { memory.read(space, thread, address, size)? }.chunks(4);
                for word in 0..words {
                    value = chunks.next().map_or(0, from_bytes);
                    value = if extends_sign { signed(value, 8 * self.size as u32) as u64 } else { value };
                    // With ECC in the register file, the other half of a `d16` load's register is lost.
                    value =
                        self.half.map_or(value, |shift| low(value, 16) << shift | junk(lane) & 0xffff_0000 >> shift);
                    if !self.to_lds {
                        wave.vectors[self.result.rows().start + part * words + word][lane] = value as u32;
                    }
                }
            }
            Transfer::Store if size == 0 => {}
            Transfer::Store => {
                for (bytes, row) in
                    memory.write(space, thread, address, size)?.chunks_mut(4).zip(&wave.vectors[self.data[part].rows()])
                {
                    to_bytes((row[lane] >> self.half.unwrap_or(0)).into(), bytes);
                }
            }
            Transfer::Atomic(..) if space == Space::Private && words > 1 => {
                return Err("a 64-bit atomic cannot access scratch".into());
            }
            Transfer::Atomic(ty, change) => {
                let mut data =
                    self.data.iter().flat_map(|span| &wave.vectors[span.rows()]).map(|row| u64::from(row[lane]));
                let operands =
                    [(); 2].map(|()| data.by_ref().take(words).zip([0, 32]).map(|(word, shift)| word << shift).sum());
                if size == self.size {
                    value = memory.update(space, thread, address, size, |old| change(ty, old, operands))?;
                }
                wave.vectors[self.result.rows()]
                    .iter_mut()
                    .take(words)
                    .zip([0, 32])
                    .for_each(|(row, shift)| row[lane] = (value >> shift) as u32);
            }
        }
        Ok(value)
    }

    fn run(&self, context: &mut Context<'_>) -> Result<(), Fault> {
        let Context { wave, memory, unsettled, unread, .. } = context;
        let (registers, exec, writes) =
            (wave.read(self.address), wave.exec(), !matches!(self.transfer, Transfer::Load { .. }));
        let (mut lines, mut last_line, mut shared_cycles, mut landing) = (0, u64::MAX, 0, Vec::new());
        for (part, &offset) in self.offsets.iter().enumerate() {
            let mut footprint = Footprint { lanes: 0, addresses: [0; WIDTH], size: self.size as u32, writes };
            for lane in lanes(exec) {
                let located = self.addressing.locate(wave, registers[lane], offset);
                let outcome = located.and_then(|place @ (space, address, available)| {
                    if writes && space == Space::Global && available != 0 {
                        check_unread(wave, unread, address..address.saturating_add(available.min(self.size as u64)))?;
                    }
                    match space {
                        Space::Shared => {
                            (footprint.lanes, footprint.addresses[lane]) = (footprint.lanes | 1 << lane, address as u32)
                        }
                        Space::Private => {}
                        _ => {
                            lines +=
                                u64::from(std::mem::replace(&mut last_line, address / cycles::LINE_BYTES) != last_line)
                        }
                    }
                    self.lane(wave, memory, lane, part, place)
                });
                let value = outcome.map_err(|cause| Fault::in_lane(lane, cause))?;
                if self.to_lds {
                    landing.push((low(u64::from(wave.scalars[M0]).wrapping_add(offset), 32) + 4 * lane as u64, value));
                }
            }
            if footprint.lanes != 0 {
                unsettled.iter().try_for_each(|other| other.check(wave.first_thread, &footprint))?;
                shared_cycles += cycles::lds_cycles(&footprint, matches!(self.transfer, Transfer::Atomic(..)));
                if matches!(self.addressing, Addressing::Shared) {
                    wave.counters.touch(footprint);
                }
            }
        }
        let bytes = (self.size * self.offsets.len() * WIDTH) as u64;
        let (route, ready) = match self.addressing {
            Addressing::Shared => (Route::Shared, wave.clock.use_lds(shared_cycles, bytes, writes)),
            Addressing::Flat if shared_cycles > 0 => {
                (Route::Flat, wave.clock.use_cache(lines, bytes).max(wave.clock.use_lds(shared_cycles, 0, false)))
            }
            _ => (Route::Memory, wave.clock.use_cache(lines, bytes)),
        };
        wave.counters.issue(route, self.result, ready, landing);
        // A full counter stalls the wave, which lands its oldest loads to LDS.
        context.wait(MEMORY_LIMIT, SHARED_LIMIT)
    }
}

/// The addressing of an instruction that goes through the vector memory pipeline, and its address registers' words.
fn addressing(decoder: &mut Decoder) -> Result<(Addressing, usize, u64), String> {
    let (format, base_code, offset) =
        (decoder.row.format, decoder.field(48, 7), signed(decoder.field(0, 13) as u64, 13) as u64);
    let mut base = |words| {
        decoder.usage.reads[2] = if base_code == 0x7f { Span::default() } else { decoder.scalar(base_code, words)? };
        Ok::<_, String>(Operand::Registers(decoder.usage.reads[2]))
    };
    Ok(match format {
        Format::Global => (Addressing::Global { base: base(2)? }, if base_code == 0x7f { 2 } else { 1 }, offset),
        Format::Scratch => (Addressing::Scratch { base: base(1)? }, decoder.field(13, 1), offset),
        Format::Flat => (Addressing::Flat, 2, low(offset, 12)),
        _ => {
            let (resource, scalar_offset) =
                (decoder.scalar(decoder.field(48, 5) * 4, 4)?, decoder.source(decoder.field(56, 8), Kind::B32, false)?);
            let (has_offset, has_index) = (decoder.bit(12), decoder.bit(13));
            (decoder.usage.reads[2], decoder.usage.reads[3]) = (resource, scalar_offset.span());
            (
                Addressing::Buffer { resource, scalar_offset, has_index, has_offset },
                usize::from(has_offset) + usize::from(has_index),
                low(offset, 12),
            )
        }
    })
}

pub fn decode(decoder: &mut Decoder) -> Result<Effect, String> {
    let (row, words) = (decoder.row, decoder.row.name.split('_').skip(1).collect::<Vec<_>>());
    match words[0] {
        "swizzle" | "permute" | "bpermute" => return permute::decode(decoder),
        "inv" => return effect(|_| Ok(())),
        "wbl2" => {
            return effect(|Context { wave, .. }| {
                let ready = wave.clock.use_cache(0, 0);
                wave.counters.issue(Route::Memory, Span::default(), ready, Vec::new());
                Ok(())
            });
        }
        _ => {}
    }
    let Some((transfer, size)) = transfer(&words) else { return unknown() };
    let (is_ds, is_buffer) = (row.format == Format::Ds, row.format == Format::Mubuf);
    let (addressing, address_words, offset) =
        if is_ds { (Addressing::Shared, 1, decoder.field(0, 16) as u64) } else { addressing(decoder)? };
    let stride = size as u64 * if row.has(Flags::STRIDE64) { 64 } else { 1 };
    let offsets =
        if row.has(Flags::PAIRED) { vec![(offset & 255) * stride, (offset >> 8) * stride] } else { vec![offset] };
    let registers = |first, words, is_data: bool| match words {
        0 => Ok(Span::default()),
        _ => decoder.vector(decoder.field(first, 8), words, is_data && decoder.bit(if is_ds { 25 } else { 55 })),
    };
    let data_words = |index| {
        row.sources()
            .get(index)
            .filter(|kind| row.has(Flags::STORE) && matches!(kind, Kind::V(_)))
            .map_or(0, |kind| kind.words())
    };
    let to_lds = row.has(Flags::TO_LDS) || (is_buffer && decoder.bit(16));
    let returns = !to_lds && (is_ds || !row.has(Flags::STORE) || decoder.bit(if is_buffer { 14 } else { 16 }));
    let result = registers(
        if is_buffer { 40 } else { 56 },
        row.results().first().filter(|_| returns).map_or(0, |kind| kind.words()),
        true,
    )?;
    let (address, data) = (
        registers(32, address_words, false)?,
        [registers(40, data_words(1), true)?, registers(48, data_words(2), true)?],
    );
    let usage = &mut decoder.usage;
    (usage.reads[0], usage.reads[1], usage.writes[0], usage.to_lds) = (address, data[0], result, to_lds);
    if is_ds {
        usage.reads[2] = data[1];
    }
    let half = words.contains(&"d16").then(|| if words.contains(&"hi") { 16 } else { 0 });
    let access = Access {
        transfer,
        addressing,
        size,
        half,
        address: Operand::Registers(address),
        offsets,
        data,
        result,
        to_lds,
    };
    effect(move |context| access.run(context))
}
