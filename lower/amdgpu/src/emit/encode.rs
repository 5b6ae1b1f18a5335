//! The bits of an instruction.

use stepwell_dialect_amdgpu::{Alu, Extension, Flags, Format, Kind, Matrix, Memory, Select};
use stepwell_ir::Props;

use super::instruction::{Instruction, Operand};

const SDWA: u32 = 249;
const DPP: u32 = 250;

/// One or two words, without the literal.
type Encoded = (u32, Option<u32>);

/// The number of a register in a field of eight bits.
#[inline]
fn byte(operand: Operand) -> u32 {
    operand.code() & 255
}

#[inline]
fn bit(on: bool, index: u32) -> u32 {
    u32::from(on) << index
}

#[inline(always)]
pub(super) fn encode(instruction: &Instruction, is_gfx6: bool, out: &mut Vec<u8>) {
    let Instruction { number, results: [result, _], sources: [a, b, ..], props, .. } = *instruction;
    let (first, second) = match instruction.format {
        Format::Sop1 => (0xbe80_0000 | result.code() << 16 | number << 8 | a.code(), None),
        Format::Sop2 => (0x8000_0000 | number << 23 | result.code() << 16 | b.code() << 8 | a.code(), None),
        Format::Sopc => (0xbf00_0000 | number << 16 | b.code() << 8 | a.code(), None),
        Format::Sopk => {
            let register = if instruction.row.sources() == [Kind::S(1)] { a } else { result };
            (0xb000_0000 | number << 23 | register.code() << 16 | props as u32 & 0xffff, None)
        }
        Format::Sopp => (0xbf80_0000 | number << 16 | props as u32 & 0xffff, None),
        Format::Vop1 | Format::Vop2 | Format::Vopc if !instruction.is_promoted => short_vector(instruction),
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 => long_vector(instruction, is_gfx6),
        Format::Vop3p | Format::Mfma => packed(instruction),
        Format::Smem => scalar_memory(instruction, is_gfx6),
        _ => vector_memory(instruction, is_gfx6),
    };
    out.extend_from_slice(&first.to_le_bytes());
    if let Some(word) = second.or_else(|| instruction.literal()) {
        out.extend_from_slice(&word.to_le_bytes());
    }
}

#[inline(always)]
fn short_vector(instruction: &Instruction) -> Encoded {
    let Instruction { number, results: [result, _], sources: [a, b, c, _], format, .. } = *instruction;
    let second_source = byte(if instruction.row.sources().get(1) == Some(&Kind::Literal) { c } else { b });
    let word = match format {
        Format::Vop1 => 0x7e00_0000 | byte(result) << 17 | number << 9,
        Format::Vop2 => number << 25 | byte(result) << 17 | second_source << 9,
        _ => 0x7c00_0000 | number << 17 | second_source << 9,
    };
    if instruction.props == 0 { (word | a.code(), None) } else { with_extension(instruction, word) }
}

/// A short vector instruction's word, and its DPP or SDWA word.
fn with_extension(instruction: &Instruction, word: u32) -> Encoded {
    let Instruction { results: [result, _], sources: [a, b, ..], format, .. } = *instruction;
    let alu = Alu::unpack(instruction.props);
    if alu.extension == Extension::Dpp {
        let signs =
            (0..2).map(|index| (bit(alu.neg.get(index), 20) | bit(alu.abs.get(index), 21)) << (2 * index)).sum::<u32>();
        let lanes = u32::from(alu.dpp_ctrl.0) << 8 | u32::from(alu.bank_mask.0) << 24 | u32::from(alu.row_mask.0) << 28;
        return (word | DPP, Some(byte(a) | lanes | bit(alu.bound_ctrl, 19) | signs));
    }
    let part = |select: Select| (select as u32 + 6) % 7;
    let source = |index: usize, select, operand: Operand| {
        part(select)
            | bit(alu.sext.get(index), 3)
            | bit(alu.neg.get(index), 4)
            | bit(alu.abs.get(index), 5)
            | bit(!operand.is_vector(), 7)
    };
    let destination = match format {
        Format::Vopc => {
            if result.code() == 106 {
                0
            } else {
                result.code() | 0x80
            }
        }
        _ => part(alu.dst_sel) | bit(alu.clamp, 5),
    };
    let second = if format == Format::Vop1 { 0 } else { source(1, alu.src1_sel, b) };
    (word | SDWA, Some(byte(a) | destination << 8 | source(0, alu.src0_sel, a) << 16 | second << 24))
}

fn three_sources(instruction: &Instruction) -> u32 {
    (0..3).map(|index| instruction.sources[index].code() << (9 * index)).sum()
}

fn long_vector(instruction: &Instruction, is_gfx6: bool) -> Encoded {
    let (alu, [result, carry]) = (Alu::unpack(instruction.props), instruction.results);
    let number = instruction.number
        + match instruction.format {
            Format::Vop1 => {
                if is_gfx6 {
                    0x180
                } else {
                    0x140
                }
            }
            Format::Vop2 => 0x100,
            _ => 0,
        };
    let middle = if carry == Operand::Off { u32::from(alu.abs.0 | alu.op_sel.0 << 3) } else { carry.code() };
    let top = if is_gfx6 { number << 17 | bit(alu.clamp, 11) } else { number << 16 | bit(alu.clamp, 15) };
    (0xd000_0000 | top | middle << 8 | byte(result), Some(three_sources(instruction) | u32::from(alu.neg.0) << 29))
}

fn packed(instruction: &Instruction) -> Encoded {
    let Instruction { number, results: [result, _], sources: [a, b, ..], row, .. } = *instruction;
    let (middle, top) = if instruction.format == Format::Mfma {
        let Matrix { cbsz, abid, blgp } = Matrix::unpack(instruction.props);
        let banks = bit(a.is_accumulator(), 0) | bit(b.is_accumulator(), 1);
        (u32::from(cbsz.0 | abid.0 << 3) | bit(result.is_accumulator(), 7), banks | u32::from(blgp.0) << 2)
    } else {
        // The assembler sets `op_sel_hi` for the sources that an instruction does not have.
        let alu = Alu::unpack(instruction.props);
        let high = u32::from(alu.op_sel_hi.0) | [7, 7, 4, 0][row.sources().len()];
        (
            u32::from(alu.abs.0 | (alu.op_sel.0 & 7) << 3) | high >> 2 << 6 | bit(alu.clamp, 7),
            high & 3 | u32::from(alu.neg.0) << 2,
        )
    };
    (0xd380_0000 | number << 16 | middle << 8 | byte(result), Some(three_sources(instruction) | top << 27))
}

fn scalar_memory(instruction: &Instruction, is_gfx6: bool) -> Encoded {
    let (memory, number, [a, b, c, _]) = (Memory::unpack(instruction.props), instruction.number, instruction.sources);
    let (data, base, index) =
        if instruction.row.has(Flags::STORE) { (a, b, c) } else { (instruction.results[0], a, b) };
    let offset = memory.offset as u32 & 0x1f_ffff;
    if is_gfx6 {
        return (
            0xc000_0000
                | number << 22
                | data.code() << 15
                | base.code() >> 1 << 9
                | bit(base != Operand::Off, 8)
                | (offset / 4),
            None,
        );
    }
    let (form, second) = match (base, index, offset) {
        (Operand::Off, ..) => (0, 0),
        (_, Operand::Off, _) => (1 << 17, offset),
        (.., 0) => (0, index.code()),
        _ => (1 << 17 | 1 << 14, offset | index.code() << 25),
    };
    (0xc000_0000 | number << 18 | form | bit(memory.sc0, 16) | data.code() << 6 | base.code() >> 1, Some(second))
}

fn vector_memory(instruction: &Instruction, is_gfx6: bool) -> Encoded {
    let Instruction { number, results: [result, _], sources, row, format, .. } = *instruction;
    let (memory, address) =
        (Memory::unpack(instruction.props), if sources[0].is_vector() { sources[0] } else { Operand::Off });
    let (data, after) = if row.has(Flags::STORE) { (sources[1], &sources[2..]) } else { (Operand::Off, &sources[1..]) };
    let (offset, is_accumulator) = (memory.offset as u32, result.is_accumulator() || sources[1].is_accumulator());
    match format {
        Format::Ds => {
            let registers = byte(address) | byte(sources[1]) << 8 | byte(sources[2]) << 16 | byte(result) << 24;
            (0xd800_0000 | bit(is_accumulator, 25) | number << 17 | offset & 0xffff, Some(registers))
        }
        Format::Mubuf => {
            let data = if data == Operand::Off { result } else { data };
            let caching = if is_gfx6 { bit(memory.addr64, 15) } else { bit(memory.nt, 17) | bit(memory.sc1, 15) };
            let form =
                bit(row.has(Flags::TO_LDS), 16) | bit(memory.sc0, 14) | bit(memory.idxen, 13) | bit(memory.offen, 12);
            let registers = byte(address)
                | byte(data) << 8
                | after[0].code() >> 2 << 16
                | bit(is_accumulator, 23)
                | after[1].code() << 24;
            (
                0xe000_0000 | number << 18 | caching | form | offset & 0xfff,
                Some(registers | bit(is_gfx6 && memory.nt, 22)),
            )
        }
        _ => {
            let (segment, base) = match (format, after[0]) {
                (Format::Flat, _) => (0, 0),
                (_, base) => (
                    if format == Format::Global { 2 } else { 1 },
                    if base == Operand::Off { 0x7f } else { base.code() },
                ),
            };
            let caching = bit(memory.sc1, 25) | bit(memory.nt, 17) | bit(memory.sc0, 16);
            let first = 0xdc00_0000
                | caching
                | number << 18
                | segment << 14
                | bit(format == Format::Scratch && address != Operand::Off, 13)
                | offset & 0x1fff;
            (first, Some(byte(address) | byte(data) << 8 | base << 16 | bit(is_accumulator, 23) | byte(result) << 24))
        }
    }
}
