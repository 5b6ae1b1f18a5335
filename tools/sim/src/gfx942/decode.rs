//! Finds an instruction's row, and decodes its operands against the kernel's registers.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use stepwell_device::{Fault, Format as Float, Space, from_bytes};
use stepwell_dialect_amdgpu::{Format, Kind, Row, isa};

use super::cycles::Cost;
use super::hazards::Usage;
use super::loader::Allocation;
use super::wave::{Context, EXEC, M0, Operand, Span, VCC, VECTORS, field};
use super::{access, scalar, scalar_memory, vector};

pub type Effect = Box<dyn Fn(&mut Context<'_>) -> Result<(), Fault>>;

pub struct Instruction {
    pub bytes: u64,
    pub usage: Usage,
    pub cost: Cost,
    pub effect: Effect,
    /// The low half of its first word, which for a branch or a wait is the immediate.
    pub immediate: u16,
}

pub fn effect(run: impl Fn(&mut Context<'_>) -> Result<(), Fault> + 'static) -> Result<Effect, String> {
    Ok(Box::new(run))
}

pub fn unknown<T>() -> Result<T, String> {
    Err("the simulator does not know this instruction".into())
}

static ROWS: LazyLock<FxHashMap<(Format, usize), &Row>> =
    LazyLock::new(|| isa::ROWS.iter().map(|row| ((row.format, row.number.into()), row)).collect());

/// The row of the instruction that starts with this word, and the format that it is encoded in.
pub fn identify(word: u64) -> Option<(&'static Row, Format)> {
    use Format::*;
    let (encoding, first, count) = match (field(word, 26, 6), field(word, 23, 9)) {
        (_, 0x17d) => (Sop1, 8, 8),
        (_, 0x17e) => (Sopc, 16, 7),
        (_, 0x17f) => (Sopp, 16, 7),
        (_, 0x1a7) => (Vop3p, 16, 7),
        (_, 0xfc..=0xff) => (Vop1, 9, 8),
        (_, 0xf8..=0xfb) => (Vopc, 17, 8),
        (0..=0x1f, _) => (Vop2, 25, 6),
        (0x2c..=0x2f, _) => (Sopk, 23, 5),
        (0x20..=0x2b, _) => (Sop2, 23, 7),
        (0x30, _) => (Smem, 18, 8),
        (0x34, _) => (Vop3, 16, 10),
        (0x36, _) => (Ds, 17, 8),
        (0x37, _) => (*[Flat, Scratch, Global].get(field(word, 14, 2))?, 18, 7),
        (0x38, _) => (Mubuf, 18, 7),
        _ => return None,
    };
    let key = match (encoding, field(word, first, count)) {
        (Vop3, number @ ..0x100) => (Vopc, number),
        (Vop3, number @ ..0x140) => (Vop2, number - 0x100),
        (Vop3, number @ ..0x1c0) => (Vop1, number - 0x140),
        (Vop3p, number) if !ROWS.contains_key(&(Vop3p, number)) => (Mfma, number),
        key => key,
    };
    Some((ROWS.get(&key)?, encoding))
}

pub struct Decoder {
    pub row: &'static Row,
    pub encoding: Format,
    /// The first two words.
    word: u64,
    pub bytes: u64,
    allocation: Allocation,
    /// `m0`, while it indexes vector registers.
    pub indexing: u32,
    pub usage: Usage,
}

impl Decoder {
    pub fn field(&self, first: u32, count: u32) -> usize {
        field(self.word, first, count)
    }

    pub fn bit(&self, position: u32) -> bool {
        self.field(position, 1) != 0
    }

    pub fn scalar(&self, code: usize, words: usize) -> Result<Span, String> {
        let available = self.allocation.scalars.saturating_sub(6).min(102);
        match (code, code + words) {
            _ if !code.is_multiple_of(words.min(4)) => {
                Err(format!("a tuple of {words} scalar registers cannot start at {code}"))
            }
            (VCC.., ..=108) | (M0, 125) | (EXEC.., ..=128) => Ok(Span::new(code, words)),
            (_, end) if end <= available => Ok(Span::new(code, words)),
            (..102, end) => Err(format!("s{} is beyond the descriptor's {available} scalar registers", end - 1)),
            _ => Err(format!("the scalar operand {code} is not simulated")),
        }
    }

    pub fn vector(&self, number: usize, words: usize, is_accumulator: bool) -> Result<Span, String> {
        let Allocation { vectors, accumulators, .. } = self.allocation;
        let (bank, start, end) =
            if is_accumulator { ('a', accumulators, vectors) } else { ('v', 0, accumulators.min(vectors)) };
        match end.saturating_sub(start).min(256) {
            _ if words > 1 && number % 2 == 1 => {
                Err(format!("a tuple cannot start at the odd register {bank}{number}"))
            }
            available if number + words > available => Err(format!(
                "{bank}{} is beyond the descriptor's {available} registers of that bank",
                number + words - 1
            )),
            _ => Ok(Span::new(VECTORS + start + number, words)),
        }
    }

    /// The word after the instruction.
    pub fn literal(&mut self) -> Result<u64, String> {
        if !self.encoding.is_salu() && !matches!(self.encoding, Format::Vop1 | Format::Vop2 | Format::Vopc) {
            return Err("this encoding cannot have a literal".into());
        }
        self.bytes = 8;
        Ok(self.word >> 32)
    }

    /// A source that is encoded in up to nine bits.
    pub fn source(&mut self, code: usize, kind: Kind, is_accumulator: bool) -> Result<Operand, String> {
        const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532];
        let is_wide = matches!(kind, Kind::B64 | Kind::F64 | Kind::Mask);
        let value = match code {
            256.. => return self.vector(code - 256, kind.words(), is_accumulator).map(Operand::Registers),
            ..128 => return self.scalar(code, kind.words()).map(Operand::Registers),
            128..=192 => code as u64 - 128,
            193..=208 => 192u64.wrapping_sub(code as u64),
            235..=238 => {
                [Space::Shared, Space::Private][(code - 235) / 2].window()
                    + (code as u64 - 235) % 2 * u64::from(u32::MAX)
            }
            240..=248 if is_wide => FLOATS[code - 240].to_bits(),
            240..=248 if matches!(kind, Kind::F16 | Kind::PkF16) => Float::F16.nearest(FLOATS[code - 240]),
            240..=248 => Float::F32.nearest(FLOATS[code - 240]),
            251 => return Ok(Operand::IsZero(VCC)),
            252 => return Ok(Operand::IsZero(EXEC)),
            253 => return Ok(Operand::Scc),
            255 if kind == Kind::F64 => self.literal()? << 32,
            255 if self.row.name.ends_with("i64") => self.literal()? as i32 as u64,
            255 => self.literal()?,
            _ => return Err(format!("the operand {code} is not simulated")),
        };
        Ok(Operand::Constant(if is_wide { value } else { value & u64::from(u32::MAX) }))
    }
}

/// Decodes the instruction at the start of `code`.
pub fn decode(code: &[u8], allocation: Allocation, indexing: u32) -> Result<Instruction, String> {
    let word = from_bytes(&code[..code.len().min(8)]);
    let (row, encoding) =
        identify(word).ok_or_else(|| format!("{:#010x} is not an opcode of gfx942 that is simulated", word as u32))?;
    let bytes = if encoding.is_memory() || matches!(encoding, Format::Vop3 | Format::Vop3p) { 8 } else { 4 };
    let mut decoder = Decoder { row, encoding, word, bytes, allocation, indexing, usage: Usage::of(row) };
    let effect = match encoding {
        _ if encoding.is_valu() => vector::decode(&mut decoder),
        Format::Smem => scalar_memory::decode(&mut decoder),
        _ if encoding.is_memory() => access::decode(&mut decoder),
        _ => scalar::decode(&mut decoder),
    }?;
    if decoder.bytes > code.len() as u64 {
        return Err("the instruction runs past the end of the code".into());
    }
    Ok(Instruction {
        bytes: decoder.bytes,
        cost: Cost::of(&decoder.usage),
        usage: decoder.usage,
        effect,
        immediate: word as u16,
    })
}
