//! A machine op as the one instruction that the printer and the encoder both see.

use stepwell_dialect_amdgpu::{self as dialect, Alu, Extension, Flags, Format, Kind, Reg, Row, SymbolRef};
use stepwell_ir::{Body, Op, Opcode, Props, Value};

use super::gfx6;
use crate::Processor;
use crate::machine::{Machine, inline_constant};

/// The source code that stands for a literal.
pub(super) const LITERAL: u16 = 255;

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Operand {
    Off,
    /// The first register and how many.
    Registers(Reg, u8),
    /// A constant's source code, and its bits if that is [`LITERAL`].
    Constant(u16, u32),
}

impl Operand {
    /// Its number in a source field of nine bits. Accumulation registers look like vector ones there.
    #[inline]
    pub fn code(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Registers(reg, _) => u32::from(reg.0) - if reg.0 >= 512 { 256 } else { 0 },
            Self::Constant(code, _) => code.into(),
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Registers(reg, _) if reg.0 >= 256)
    }

    pub fn is_accumulator(self) -> bool {
        matches!(self, Self::Registers(reg, _) if reg.0 >= 512)
    }
}

/// A number in an instruction that is known only later.
#[derive(Clone, Copy)]
pub(super) enum Reference {
    None,
    /// The label that a short branch goes to.
    Branch(u32),
    /// The literal is the distance from the second label to the first.
    Distance(u32, u32),
    /// The literal is the low or the high half of the distance to a symbol.
    Symbol(SymbolRef, bool),
}

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub opcode: Opcode,
    pub row: &'static Row,
    /// Its name, its shortest encoding and its number there, on this processor.
    pub name: &'static str,
    pub format: Format,
    pub number: u32,
    /// Whether it is encoded as VOP3 although it has a shorter encoding.
    pub is_promoted: bool,
    pub results: [Operand; 2],
    pub sources: [Operand; 4],
    pub props: u64,
    pub reference: Reference,
}

impl Instruction {
    /// None if the processor lacks it.
    #[inline(always)]
    pub fn new(
        cpu: &Processor,
        opcode: Opcode,
        results: [Operand; 2],
        mut sources: [Operand; 4],
        props: u64,
    ) -> Option<Self> {
        let row = dialect::row(opcode);
        let (name, format, number) =
            if cpu.is_gfx6() { gfx6::encoding(opcode, &mut sources)? } else { (row.name, row.format, row.number) };
        let is_promoted = matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc) && !row.has(Flags::SHORT) && {
            let is_vcc =
                |(kind, operand): (&Kind, &Operand)| *kind != Kind::Mask || *operand == Operand::Registers(Reg::VCC, 2);
            let has_short_operands = (format == Format::Vop1 || sources[1].is_vector())
                && (row.result_words == 1 || row.results().iter().zip(&results).all(is_vcc))
                && (!row.has_wide_source() || row.sources().iter().zip(&sources).all(is_vcc));
            if props == 0 { !has_short_operands } else { Alu::unpack(props).extension == Extension::None }
        };
        let number = number.into();
        (format != Format::Pseudo).then_some(Self {
            opcode,
            row,
            name,
            format,
            number,
            is_promoted,
            results,
            sources,
            props,
            reference: Reference::None,
        })
    }

    #[inline(always)]
    pub fn of(cpu: &Processor, body: &Body, op: Op) -> Option<Self> {
        let (row, operands, mut results, mut sources) =
            (body.row(op), body.operands(op), [Operand::Off; 2], [Operand::Off; 4]);
        let (mut words, mut rest) = (body.results(op), operands);
        for (slot, &width) in results.iter_mut().zip(row.result_widths()) {
            *slot = words.next().map_or(Operand::Off, |first| Operand::Registers(body.reg(first), width));
            (1..width).for_each(|_| _ = words.next());
        }
        for (slot, (&kind, &width)) in sources.iter_mut().zip(row.sources().iter().zip(row.source_widths())) {
            *slot = match body.reg(*rest.first()?) {
                reg if width == 1 && reg.is_physical() => Operand::Registers(reg, 1),
                _ => operand(cpu, body, kind, rest.get(..width.into())?)?,
            };
            rest = &rest[width.into()..];
        }
        Self::new(cpu, body.opcode(op), results, sources, body.raw_props(op))
    }

    #[inline]
    pub fn literal(&self) -> Option<u32> {
        self.sources
            .iter()
            .find_map(|source| if let Operand::Constant(LITERAL, bits) = source { Some(*bits) } else { None })
    }
}

#[inline]
fn operand(cpu: &Processor, body: &Body, kind: Kind, words: &[Value]) -> Option<Operand> {
    Some(match body.reg(words[0]) {
        Reg::OFF => Operand::Off,
        Reg::IMM => {
            let low = body.immediate(words[0])?;
            let bits =
                u64::from(low) | u64::from(words.get(1).and_then(|&high| body.immediate(high)).unwrap_or(0)) << 32;
            let code = inline_constant(kind, bits, cpu.is_gfx6()).filter(|_| kind != Kind::Literal);
            Operand::Constant(
                code.unwrap_or(LITERAL),
                if matches!(kind, Kind::B16 | Kind::F16) { low & 0xffff } else { low },
            )
        }
        reg if reg.is_physical() => {
            Operand::Registers(reg, words.len() as u8 - u8::from(body.reg(words[words.len() - 1]) == Reg::OFF))
        }
        _ => return None,
    })
}
