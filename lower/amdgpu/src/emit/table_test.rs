//! Every row of the instruction table, printed and encoded, against `llvm-mc`.

use std::io::Write;
use std::process::{Command, Stdio};

use stepwell_dialect_amdgpu::{Alu, Bank, Bits, Flags, Format, Kind, Memory, Reg, Row, SLOT, isa};
use stepwell_ir::{Context, Opcode, Props, Registry};

use super::encode::encode;
use super::instruction::{Instruction, LITERAL, Operand};
use super::print::Printer;
use crate::Processor;

/// Registers for the operand at `index`, apart from those of all others.
fn sample(row: &Row, kind: Kind, index: usize) -> Operand {
    let words = kind.words() as u8;
    let (scalar, vector) = (Bank::Scalar.reg(16 * index + 8), Bank::Vector.reg(32 * index + 2));
    let is_lane_operand = row.name.ends_with("lane_b32") && kind == Kind::B32 && index > 0;
    match kind {
        Kind::Literal => Operand::Constant(LITERAL, 0x1234_5678),
        Kind::Mask | Kind::Vcc => Operand::Registers(Reg::VCC, 2),
        Kind::A => Operand::Registers(Bank::Accumulator.reg(index + 1), 1),
        _ if is_lane_operand => Operand::Constant(129, 1),
        Kind::S(2) if row.format == Format::Global => Operand::Off,
        Kind::S(1) if matches!(row.format, Format::Scratch | Format::Smem) && index > 1 => Operand::Off,
        Kind::S(_) => Operand::Registers(scalar, words),
        Kind::V(_) => Operand::Registers(vector, words),
        _ => Operand::Registers(if row.format.is_valu() { vector } else { scalar }, words),
    }
}

fn instance(cpu: &Processor, opcode: Opcode, row: &'static Row) -> Option<Instruction> {
    let (mut results, mut sources) = ([Operand::Off; 2], [Operand::Off; 4]);
    row.results().iter().enumerate().for_each(|(index, &kind)| results[index] = sample(row, kind, 0));
    row.sources().iter().enumerate().for_each(|(index, &kind)| sources[index] = sample(row, kind, index + 1));
    let props = match row.format {
        _ if opcode == isa::v_swap_b32 => {
            (results[1], sources[1]) = (sources[0], results[0]);
            0
        }
        Format::Vop3p if row.sources().len() > 1 && row.sources()[0] != Kind::F32 => {
            Alu { op_sel_hi: Bits((1 << row.sources().len()) - 1), ..Alu::default() }.pack()
        }
        format if format.is_memory() && row.has(Flags::LOAD | Flags::STORE) => {
            let (is_buffer, is_atomic) =
                (format == Format::Mubuf, row.has(Flags::LOAD) && row.has(Flags::STORE) && format.is_vmem());
            let (addr64, both) = (is_buffer && cpu.is_gfx6(), is_buffer && !cpu.is_gfx6());
            let offset = if format == Format::Smem && sources.contains(&sample(row, Kind::S(1), 1)) { 0 } else { 16 };
            Memory { offset, sc0: is_atomic, offen: both, idxen: both, addr64, ..Memory::default() }.pack()
        }
        Format::Sopk | Format::Sopp if !row.has(Flags::BARE) => 1,
        _ => 0,
    };
    Instruction::new(cpu, opcode, results, sources, props)
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_row_assembles_to_our_bytes() {
    let cx = Context::new(&Registry::default());
    for (name, least_rows) in [("gfx942", 900), ("tahiti", 200)] {
        let (cpu, mut text, mut expected) = (Processor::new(name, "").unwrap(), String::new(), Vec::new());
        // Only the simulator's decoder uses `s_set_gpr_idx_on`, whose second field is no operand.
        for (index, row) in isa::ROWS.iter().enumerate().filter(|(_, row)| row.name != "s_set_gpr_idx_on") {
            let Some(instruction) = instance(&cpu, Opcode::new(SLOT, index), row) else { continue };
            Printer::new(&cx, cpu.is_gfx6(), 0, &mut text).instruction(&instruction);
            let mut bytes = Vec::new();
            encode(&instruction, cpu.is_gfx6(), &mut bytes);
            expected.push(bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(","));
        }
        let mut command = Command::new("llvm-mc-22");
        command.args(["-triple=amdgcn-amd-amdhsa", "--show-encoding", "-mcpu", name]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "llvm-mc refuses rows for {name}");
        let listing = String::from_utf8(output.stdout).unwrap();
        let found: Vec<_> =
            listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']')).collect();
        let wrong: Vec<_> =
            text.lines().zip(&expected).zip(&found).filter(|((_, ours), theirs)| ours != *theirs).collect();
        assert!(wrong.is_empty(), "{name}: {wrong:#?}");
        assert!(found.len() == expected.len() && found.len() >= least_rows, "{name}: {} rows", found.len());
    }
}
