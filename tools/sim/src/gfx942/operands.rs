//! The sources and results of a vector ALU instruction, with the modifiers of all its encodings.

use stepwell_device::amd::{WIDTH, dpp_enables};
use stepwell_device::{Format as Float, low, signed};
use stepwell_dialect_amdgpu::{Flags, Format, Kind};

use super::decode::Decoder;
use super::wave::{M0, Operand, Row, Span, VCC, Wave};

const SDWA: usize = 0xf9;
pub const DPP: usize = 0xfa;

/// The shift and the width of some bits of a register.
pub type Part = (u32, u32);

/// One source, with what happens to it on the way to the ALU.
#[derive(Clone, Copy)]
pub struct Input {
    pub operand: Operand,
    pub kind: Kind,
    pub part: Option<Part>,
    extends_sign: bool,
    /// The part is an `f16` that is widened, as in `v_fma_mix`.
    widens: bool,
    absolute: bool,
    negated: bool,
}

/// What becomes of the rest of a register when a part is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Zero,
    Sign,
    Kept,
}

#[derive(Clone, Copy)]
pub struct Dpp {
    pub control: u32,
    pub enabled: u64,
    /// A lane without a source reads zero, where it would otherwise not be written.
    pub reads_zero: bool,
}

/// The operands of an instruction. A packed one has a second set of inputs, for its upper half.
pub struct Operands {
    pub inputs: Vec<Input>,
    pub upper: Vec<Input>,
    /// A vector result, a scalar one, or nothing.
    pub result: Span,
    pub mask_result: Span,
    pub part: Option<(Part, Rest)>,
    pub clamps: bool,
    pub factor: f64,
    pub dpp: Option<Dpp>,
}

pub fn float_of(kind: Kind) -> Option<Float> {
    match kind {
        Kind::F16 | Kind::PkF16 => Some(Float::F16),
        Kind::F32 | Kind::PkF32 => Some(Float::F32),
        Kind::F64 => Some(Float::F64),
        _ => None,
    }
}

fn sdwa_part(select: usize) -> Option<Part> {
    [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16)].get(select).copied()
}

/// The mode register's two bits for a format, from those at `first` for single precision.
pub fn mode_bits(wave: &Wave, first: u32, format: Float) -> usize {
    wave.mode as usize >> (first + if format == Float::F32 { 0 } else { 2 }) & 3
}

impl Input {
    fn of(operand: Operand, kind: Kind) -> Self {
        Self { operand, kind, part: None, extends_sign: false, widens: false, absolute: false, negated: false }
    }

    pub fn read(&self, wave: &Wave, may_flush: bool) -> Row {
        let mut row = wave.read(self.operand);
        if matches!(self.kind, Kind::Mask | Kind::Vcc) {
            row.iter_mut().enumerate().for_each(|(lane, value)| *value = *value >> lane & 1);
        }
        let mut apply = |change: &dyn Fn(u64) -> u64| row.iter_mut().for_each(|value| *value = change(*value));
        match self.part {
            Some((shift, bits)) if self.extends_sign => apply(&|value| low(signed(value >> shift, bits) as u64, 32)),
            Some((shift, _)) if self.widens => apply(&|value| Float::F32.nearest(Float::F16.value(value >> shift))),
            Some((shift, bits)) => apply(&|value| low(value >> shift, bits)),
            None => {}
        }
        if let Some(format) = float_of(self.kind) {
            let [cleared, flipped] = [self.absolute, self.negated].map(|is_set| u64::from(is_set) * format.sign());
            if cleared | flipped != 0 {
                apply(&|value| value & !cleared ^ flipped);
            }
            if may_flush && mode_bits(wave, 4, format) & 1 == 0 {
                apply(&|value| format.flush(value));
            }
        }
        row
    }
}

impl Operands {
    pub fn decode(decoder: &mut Decoder) -> Result<Self, String> {
        let (row, is_long) = (decoder.row, matches!(decoder.encoding, Format::Vop3 | Format::Vop3p));
        let extension = Some(decoder.field(0, 9)).filter(|&code| !is_long && matches!(code, SDWA | DPP));
        let indexing = decoder.indexing as usize;
        let index = |slot: usize| if indexing >> (12 + slot) & 1 != 0 { indexing & 255 } else { 0 };
        // In SDWA, a bit makes a register's number a scalar operand.
        let vector_unless = |decoder: &Decoder, bit| if extension == Some(SDWA) && decoder.bit(bit) { 0 } else { 256 };
        let mut codes = match extension {
            _ if is_long => vec![decoder.field(32, 9), decoder.field(41, 9), decoder.field(50, 9)],
            Some(_) => vec![
                decoder.field(32, 8) + vector_unless(decoder, 55),
                decoder.field(9, 8) + vector_unless(decoder, 63),
            ],
            None => vec![decoder.field(0, 9), decoder.field(9, 8) + 256],
        }
        .into_iter()
        .enumerate();
        let mut inputs = Vec::new();
        for &kind in row.sources() {
            let is_half = row.name.starts_with("v_fma_mix") && decoder.bit([59, 60, 14][inputs.len()]);
            let operand = match kind {
                Kind::Literal => Operand::Constant(decoder.literal()?),
                Kind::Vcc | Kind::Mask if kind == Kind::Vcc || !is_long => Operand::Registers(Span::new(VCC, 2)),
                _ => match codes.next().ok_or("the encoding has too few operands")? {
                    (_, 256..) if kind == Kind::Mask => return Err("a lane mask must be scalar".into()),
                    (slot, code @ 256..) => decoder.source(code + index(slot), kind, kind == Kind::A)?,
                    (_, code) => decoder.source(code, if is_half { Kind::F16 } else { kind }, false)?,
                },
            };
            inputs.push(Input::of(operand, kind));
        }
        let mut operands = Self {
            inputs,
            upper: Vec::new(),
            result: Span::default(),
            mask_result: Span::default(),
            part: None,
            clamps: false,
            factor: 1.0,
            dpp: None,
        };
        let number = decoder.field(if is_long { 0 } else { 17 }, 8);
        for (position, &kind) in row.results().iter().enumerate() {
            match kind {
                Kind::Mask if is_long => {
                    operands.mask_result =
                        decoder.scalar(if position == 0 { number } else { decoder.field(8, 7) }, 2)?
                }
                Kind::Mask if position == 0 && extension == Some(SDWA) && decoder.bit(47) => {
                    operands.mask_result = decoder.scalar(decoder.field(40, 7), 2)?
                }
                Kind::Mask => operands.mask_result = Span::new(VCC, 2),
                Kind::S(words) => operands.result = decoder.scalar(number, words.into())?,
                _ => operands.result = decoder.vector(number + index(3), kind.words(), kind == Kind::A)?,
            }
        }
        match (decoder.encoding, extension) {
            (Format::Vop3p, _) => operands.decode_packed(decoder),
            (Format::Vop3, _) => operands.decode_long(decoder),
            (_, Some(extension)) => operands.decode_extension(decoder, extension == SDWA),
            _ => {}
        }
        operands.account(decoder).map(|()| operands)
    }

    fn decode_long(&mut self, decoder: &Decoder) {
        let (selects, has_carry) = (decoder.row.has(Flags::OP_SEL), decoder.row.results().len() == 2);
        for (slot, input) in (0..3).zip(&mut self.inputs) {
            (input.absolute, input.negated) = (!has_carry && decoder.bit(8 + slot), decoder.bit(61 + slot));
            input.part = (selects && decoder.bit(11 + slot)).then_some((16, 16));
        }
        if selects && (matches!(decoder.row.results(), [Kind::B16 | Kind::F16]) || decoder.row.has(Flags::TIED)) {
            self.part = Some(((if decoder.bit(14) { 16 } else { 0 }, 16), Rest::Kept));
        }
        (self.clamps, self.factor) = (decoder.bit(15), [1.0, 2.0, 4.0, 0.5][decoder.field(59, 2)]);
    }

    fn decode_packed(&mut self, decoder: &Decoder) {
        let (name, lower) = (decoder.row.name, &mut self.inputs);
        for (slot, input) in (0..3).zip(lower) {
            let (high_first, high_second) = (decoder.bit(11 + slot), decoder.bit([59, 60, 14][slot as usize]));
            let bits = if input.kind == Kind::PkF32 { 32 } else { 16 };
            let half = |is_high: bool| Some((u32::from(is_high) * bits, bits));
            input.negated = decoder.bit(61 + slot);
            if name.starts_with("v_pk_") {
                input.part = half(high_first);
                self.upper.push(Input { part: half(high_second), negated: decoder.bit(8 + slot), ..*input });
            } else if name.starts_with("v_fma_mix") {
                (input.part, input.widens, input.absolute) =
                    (half(high_first).filter(|_| high_second), true, decoder.bit(8 + slot));
            }
        }
        if name == "v_pk_mov_b32" {
            self.upper = vec![self.inputs[1]];
        }
        self.part = ["v_fma_mixlo_f16", "v_fma_mixhi_f16"]
            .iter()
            .position(|mix| *mix == name)
            .map(|half| ((16 * half as u32, 16), Rest::Kept));
        self.clamps = decoder.bit(15);
    }

    fn decode_extension(&mut self, decoder: &mut Decoder, is_sdwa: bool) {
        decoder.bytes = 8;
        for (slot, input) in (0..2).zip(&mut self.inputs) {
            let first = 52 + slot * if is_sdwa { 8 } else { 2 };
            (input.negated, input.absolute) = (decoder.bit(first), decoder.bit(first + 1));
            if is_sdwa {
                (input.part, input.extends_sign) = (sdwa_part(decoder.field(first - 4, 3)), decoder.bit(first - 1));
            }
        }
        if !is_sdwa {
            let enabled =
                (0..WIDTH).filter(|&lane| dpp_enables(decoder.field(60, 4) as u32, decoder.field(56, 4) as u32, lane));
            self.dpp = Some(Dpp {
                control: decoder.field(40, 9) as u32,
                enabled: enabled.map(|lane| 1 << lane).sum(),
                reads_zero: decoder.bit(51),
            });
        } else if decoder.row.format != Format::Vopc {
            self.part = sdwa_part(decoder.field(40, 3))
                .map(|part| (part, [Rest::Zero, Rest::Sign, Rest::Kept, Rest::Kept][decoder.field(43, 2)]));
            (self.clamps, self.factor) = (decoder.bit(45), [1.0, 2.0, 4.0, 0.5][decoder.field(46, 2)]);
        }
    }

    /// Tells the checks which registers are used, and checks the limit on scalar sources.
    fn account(&mut self, decoder: &mut Decoder) -> Result<(), String> {
        let row = decoder.row;
        let mut scalars: Vec<Span> = self
            .inputs
            .iter()
            .map(|input| input.operand.span())
            .filter(|span| span.count > 0 && !span.is_vector())
            .collect();
        scalars.retain(|span| row.name != "v_writelane_b32" || *span != Span::new(M0, 1));
        scalars.dedup_by_key(|span| span.first);
        let has_literal = decoder.bytes == 8
            && decoder.encoding == row.format
            && (decoder.field(0, 9) == 255 || row.sources().contains(&Kind::Literal));
        if scalars.len() + usize::from(has_literal && !matches!(row.format, Format::Vop3 | Format::Vop3p)) > 1 {
            return Err("it reads more than one scalar value".into());
        }
        let (selects_upper, usage) = (decoder.bit(59), &mut decoder.usage);
        if row.has(Flags::TIED) && self.part.is_none() && row.name != "v_writelane_b32" {
            self.inputs.push(Input::of(Operand::Registers(self.result), row.results()[0]));
        }
        usage.reads.iter_mut().zip(&self.inputs).for_each(|(read, input)| *read = input.operand.span());
        if matches!(self.part, Some((_, Rest::Kept))) && (decoder.encoding != Format::Vop3 || row.has(Flags::TIED)) {
            usage.reads[3] = self.result;
        }
        usage.writes = [self.result, self.mask_result];
        usage.is_dpp = self.dpp.is_some();
        usage.writes_part = match decoder.encoding {
            // LLVM 22 takes the first bit of `op_sel_hi` for the result's `op_sel`. No card has shown that it need not.
            Format::Vop3p => selects_upper && !row.name.contains("accvgpr"),
            Format::Vop3 => self.part.is_some_and(|((shift, _), _)| shift != 0),
            _ => self.part.is_some(),
        };
        if row.name == "v_pk_fmac_f16" {
            self.upper = self.inputs.iter().map(|&input| Input { part: Some((16, 16)), ..input }).collect();
        }
        Ok(())
    }
}
