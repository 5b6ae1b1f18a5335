//! The instructions that use LDS's crossbar but not its memory. An inactive lane gives zero.

use stepwell_device::amd::{WIDTH, swizzle_source};
use stepwell_device::lanes;

use super::counters::Route;
use super::cycles;
use super::decode::{Decoder, Effect, effect};
use super::wave::{Context, Operand};

pub fn decode(decoder: &mut Decoder) -> Result<Effect, String> {
    let (name, offset, is_accumulator) = (decoder.row.name, decoder.field(0, 16), decoder.bit(25));
    let (result, first) =
        (decoder.vector(decoder.field(56, 8), 1, is_accumulator)?, decoder.vector(decoder.field(32, 8), 1, false)?);
    let (swizzles, scatters) = (name == "ds_swizzle_b32", name == "ds_permute_b32");
    let data = if swizzles { first } else { decoder.vector(decoder.field(40, 8), 1, is_accumulator)? };
    (decoder.usage.reads[0], decoder.usage.reads[1], decoder.usage.writes[0]) = (first, data, result);
    effect(move |Context { wave, .. }| {
        let ([addresses, values], exec, mut moved) =
            ([first, data].map(|span| wave.read(Operand::Registers(span))), wave.exec(), [0; WIDTH]);
        for lane in lanes(exec) {
            let other = if swizzles {
                swizzle_source(offset as u32, lane)
            } else {
                (addresses[lane] as usize + offset) / 4 % WIDTH
            };
            let (from, to) = if scatters { (lane, other) } else { (other, lane) };
            moved[to] = values[from] * (exec >> from & 1);
        }
        wave.write(result, exec, &moved);
        let ready = wave.clock.use_lds(cycles::CROSSBAR_CYCLES, 4 * WIDTH as u64, !swizzles);
        wave.counters.issue(Route::Shared, result, ready, Vec::new());
        Ok(())
    })
}
