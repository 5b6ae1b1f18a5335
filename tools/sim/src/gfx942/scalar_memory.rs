//! Loads through the scalar cache, and the clocks, which take the same way.

use stepwell_device::{Memory, Space, from_bytes, signed};
use stepwell_dialect_amdgpu::Flags;

use super::access::resource;
use super::counters::Route;
use super::decode::{Decoder, Effect, effect, unknown};
use super::wave::{Context, Operand};

pub fn decode(decoder: &mut Decoder) -> Result<Effect, String> {
    let row = decoder.row;
    let result = row
        .results()
        .first()
        .map(|kind| decoder.scalar(decoder.field(6, 7), kind.words()))
        .transpose()?
        .unwrap_or_default();
    let mut address = None;
    if row.has(Flags::LOAD) {
        let base = decoder.scalar(decoder.field(0, 6) * 2, row.sources()[0].words())?;
        let (has_immediate, has_register) = (decoder.bit(17), decoder.bit(14));
        let register = (has_register || !has_immediate)
            .then(|| decoder.scalar(decoder.field(if has_register { 57 } else { 32 }, 7), 1));
        let register = register.transpose()?.unwrap_or_default();
        (decoder.usage.reads[0], decoder.usage.reads[1]) = (base, register);
        address = Some((base, register, if has_immediate { signed(decoder.field(32, 21) as u64, 21) } else { 0 }));
    } else if row.has(Flags::STORE) {
        return unknown();
    }
    decoder.usage.writes[0] = result;
    effect(move |Context { wave, memory, written, .. }| {
        let mut words = [wave.clock.now as u32, (wave.clock.now >> 32) as u32].to_vec();
        if let Some((base, register, immediate)) = address {
            let (size, register) = (4 * u64::from(result.count), wave.scalar(Operand::Registers(register)));
            let offset = register.checked_add_signed(immediate).ok_or("the offset of a scalar load is negative")?;
            let (address, available) = match base.count {
                4 => resource(wave, base).locate(None, offset, 0)?,
                _ => (wave.pair(base.first.into()).wrapping_add(offset), size),
            };
            // The hardware would drop the low two bits.
            Memory::check_aligned(address, 4)?;
            let size = size.min(available) as usize / 4 * 4;
            if (address / 4..).take(size / 4).any(|word| written.contains(&word) || wave.written.contains(&word)) {
                return Err(
                    "the work-group has written this memory, and the scalar cache does not see vector stores".into()
                );
            }
            words = if size == 0 { &[] } else { memory.read(Space::Global, 0, address, size)? }
                .chunks(4)
                .map(|word| from_bytes(word) as u32)
                .collect();
            let read = address..address + size as u64;
            if size != 0 && !wave.counters.unread.contains(&read) {
                wave.counters.unread.push(read);
            }
        }
        words.resize(result.count.into(), 0);
        wave.scalars[result.registers()].copy_from_slice(&words);
        let ready = wave.clock.use_scalar_cache();
        wave.counters.issue(Route::Scalar, result, ready, Vec::new());
        Ok(())
    })
}
