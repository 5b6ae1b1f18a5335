//! The vector ALU and the matrix unit.

use stepwell_device::amd::{Broadcast, Element, Matrix, Operation, Setting, WIDTH, dpp_source};
use stepwell_device::{Format as Float, Rounding, lanes, low, signed};
use stepwell_dialect_amdgpu::{Flags, Format, Kind};

use super::decode::{Decoder, Effect, effect, unknown};
use super::operands::{Input, Operands, Rest, float_of, mode_bits};
use super::wave::{Context, Operand, Row, Wave};

/// An instruction that works in each lane alone, apart from DPP.
struct Lanewise {
    operands: Operands,
    operation: Operation,
    /// The width of the result, or of each half of a packed one, and its format if it is one float.
    bits: u32,
    format: Option<Float>,
    /// It only moves or classifies bits, so the denormal mode does not apply.
    keeps_denormals: bool,
}

impl Lanewise {
    /// The results of one set of inputs, and the lanes that carry out or compare true.
    fn compute(&self, context: &Context<'_>, inputs: &[Input], enabled: &mut u64) -> (Row, u64) {
        let (wave, Operands { clamps, factor, dpp, result, .. }) = (&*context.wave, &self.operands);
        let mut rows = [[0; WIDTH]; 4];
        rows.iter_mut().zip(inputs).for_each(|(row, input)| *row = input.read(wave, !self.keeps_denormals));
        if let Some(dpp) = dpp {
            let source = |lane| dpp_source(dpp.control, lane).filter(|source| wave.exec() >> source & 1 != 0);
            rows[0] = std::array::from_fn(|lane| source(lane).map_or(0, |source| rows[0][source]));
            *enabled = lanes(*enabled & dpp.enabled)
                .filter(|&lane| dpp.reads_zero || source(lane).is_some())
                .map(|lane| 1 << lane)
                .sum();
        }
        let rounding = [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::Zero]
            [mode_bits(wave, 0, self.format.unwrap_or(Float::F32))];
        let mut setting =
            Setting { lane: 0, rounding, reciprocals: context.launch.reciprocals, is_ieee: wave.mode >> 9 & 1 != 0 };
        let flushes = self.format.is_some_and(|format| !self.keeps_denormals && mode_bits(wave, 4, format) & 2 == 0);
        // The hardware ignores the output multiplier in IEEE mode and where it keeps denormals.
        let factor = if flushes && !setting.is_ieee { *factor } else { 1.0 };
        let flag_shift = if result.count == 0 {
            0
        } else if self.format.is_some() {
            64
        } else {
            self.bits
        };
        let (mut values, mut flags) = ([0; WIDTH], 0);
        for lane in lanes(*enabled) {
            setting.lane = lane;
            let exact =
                (self.operation.function)(&[rows[0][lane], rows[1][lane], rows[2][lane], rows[3][lane]], &setting);
            flags |= u64::from(exact >> flag_shift != 0) << lane;
            values[lane] = low(
                if *clamps || flushes { self.finish(exact, factor, flushes, wave) } else { exact as u64 },
                self.bits,
            );
        }
        (values, flags)
    }

    fn finish(&self, exact: i128, factor: f64, flushes: bool, wave: &Wave) -> u64 {
        let Some(format) = self.format else {
            return Element { bits: self.bits, ..self.operation.result }.saturate(exact) as u64;
        };
        let bits = match format.value(exact as u64) * factor {
            value if value.is_nan() && wave.mode >> 8 & 1 == 0 => exact as u64,
            value if self.operands.clamps => format.nearest(if value > 0.0 { value.min(1.0) } else { 0.0 }),
            value => format.nearest(value),
        };
        if flushes { format.flush(bits) } else { bits }
    }

    fn run(&self, context: &mut Context<'_>) {
        let (Operands { inputs, upper, result, mask_result, part, .. }, mut enabled) =
            (&self.operands, context.wave.exec());
        let (mut values, flags) = self.compute(context, inputs, &mut enabled);
        if !upper.is_empty() {
            values
                .iter_mut()
                .zip(self.compute(context, upper, &mut enabled).0)
                .for_each(|(value, upper)| *value |= upper << self.bits);
        }
        if let Some(((shift, bits), rest)) = *part {
            for (value, old) in values.iter_mut().zip(context.wave.read(Operand::Registers(*result))) {
                let kept = if rest == Rest::Kept { old & !(low(u64::MAX, bits) << shift) } else { 0 };
                *value =
                    kept | if rest == Rest::Sign { signed(*value, bits) as u64 } else { low(*value, bits) } << shift;
            }
        }
        context.wave.write(*result, enabled, &values);
        context.wave.set_scalar(*mask_result, flags);
    }
}

fn matrix(decoder: &mut Decoder) -> Result<Effect, String> {
    let (row, is_sparse) = (decoder.row, decoder.row.has(Flags::TIED));
    let (&[sum], &[a, b, third]) = (row.results(), row.sources()) else { return unknown() };
    let Some(matrix) = row.name.splitn(3, '_').nth(2).and_then(|name| Matrix::named(name, a.words(), is_sparse)) else {
        return unknown();
    };
    let result = decoder.vector(decoder.field(0, 8), sum.words(), decoder.bit(15))?;
    let (a, b) = (
        decoder.source(decoder.field(32, 9), a, decoder.bit(59))?.span(),
        decoder.source(decoder.field(41, 9), b, decoder.bit(60))?.span(),
    );
    let is_double = row.name.ends_with("f64");
    let third = match decoder.field(50, 9) {
        code @ 128..256 => decoder.source(code, if is_double { Kind::F64 } else { Kind::F32 }, false)?,
        code => decoder.source(code, third, decoder.bit(15) && !is_sparse)?,
    };
    let (accumulator, indices) =
        if is_sparse { (Operand::Registers(result), Some(third.span())) } else { (third, None) };
    let initial = accumulator.span();
    if !a.is_vector()
        || !b.is_vector()
        || !(third.span().is_vector() || (!is_sparse && matches!(third, Operand::Constant(_))))
    {
        return Err("its operands must be vector registers".into());
    }
    if result.count > 4 && result.overlaps(initial) && result != initial {
        return Err("its result partly overlaps its accumulator".into());
    }
    (decoder.usage.reads, decoder.usage.writes[0]) = ([a, b, initial, indices.unwrap_or_default()], result);
    let broadcast = Broadcast { cbsz: decoder.field(8, 3), abid: decoder.field(11, 4), blgp: decoder.field(61, 3) };
    effect(move |context| {
        let vectors = &mut context.wave.vectors;
        let mut sums: Vec<_> = match accumulator {
            Operand::Constant(bits) => (0..result.count)
                .map(|word| [(bits >> if is_double { word % 2 * 32 } else { 0 }) as u32; WIDTH])
                .collect(),
            _ => vectors[initial.rows()].to_vec(),
        };
        matrix.multiply(
            &vectors[a.rows()],
            &vectors[b.rows()],
            &mut sums,
            indices.map(|span| &vectors[span.rows().start]),
            broadcast,
        );
        vectors[result.rows()].copy_from_slice(&sums);
        Ok(())
    })
}

fn swap(decoder: &mut Decoder) -> Result<Effect, String> {
    let spans = [decoder.vector(decoder.field(17, 8), 1, false)?, decoder.vector(decoder.field(0, 8), 1, false)?];
    (decoder.usage.reads[0], decoder.usage.reads[1], decoder.usage.writes) = (spans[0], spans[1], spans);
    effect(move |Context { wave, .. }| {
        let [first, second] = spans.map(|span| wave.read(Operand::Registers(span)));
        wave.write(spans[0], wave.exec(), &second);
        wave.write(spans[1], wave.exec(), &first);
        Ok(())
    })
}

/// `v_readlane`, `v_readfirstlane` and `v_writelane`, which ignore whether their lane is active.
fn one_lane(operands: &Operands) -> Result<Effect, String> {
    let (result, value, selector) =
        (operands.result, operands.inputs[0].operand, operands.inputs.get(1).map(|input| input.operand));
    if selector.is_some_and(|selector| selector.span().is_vector()) || value.span().is_vector() == result.is_vector() {
        return Err("an operand is in the wrong bank".into());
    }
    effect(move |Context { wave, .. }| {
        let lane =
            selector.map_or(wave.exec().trailing_zeros() as usize, |selector| wave.scalar(selector) as usize) % WIDTH;
        let values = wave.read(value);
        if result.is_vector() {
            wave.write(result, 1 << lane, &values)
        } else {
            wave.set_scalar(result, values[lane])
        }
        Ok(())
    })
}

pub fn decode(decoder: &mut Decoder) -> Result<Effect, String> {
    let row = decoder.row;
    match row.name {
        _ if row.format == Format::Mfma => return matrix(decoder),
        "v_swap_b32" => return swap(decoder),
        "v_nop" => return effect(|_| Ok(())),
        _ => {}
    }
    let operands = Operands::decode(decoder)?;
    if row.name.contains("lane") {
        return one_lane(&operands);
    }
    let Some(operation) = Operation::named(row.name.strip_prefix("v_pk_").unwrap_or(&row.name[2..])) else {
        return unknown();
    };
    let (kind, is_packed) = (row.results()[0], !operands.upper.is_empty());
    let bits =
        if matches!(kind, Kind::B16 | Kind::F16) { 16 } else { (kind.words() as u32 * 32) >> u32::from(is_packed) };
    let format = float_of(kind).filter(|format| format.bits() == bits);
    let keeps_denormals =
        ["cndmask", "mov", "cmp_class", "div_scale", "div_fmas", "dot2", "dot2c"].contains(&&*operation.stem);
    let lanewise = Lanewise { operands, operation, bits, format, keeps_denormals };
    effect(move |context| {
        lanewise.run(context);
        Ok(())
    })
}
