//! The assembly of an instruction, as `llvm-mc` reads it.

use std::fmt::Write;

use stepwell_dialect_amdgpu::{Alu, Bits, Extension, Features, Flags, Format, Kind, Matrix, Memory, Reg, isa};
use stepwell_ir::{Context, Props};

use super::instruction::{Instruction, LITERAL, Operand, Reference};
use crate::machine::Counts;

const FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];

/// The DPP controls that have a name of their own, and the first of each kind that takes a number.
const DPP_CONTROLS: [(u16, &str); 12] = [
    (0x100, "row_shl:"),
    (0x110, "row_shr:"),
    (0x120, "row_ror:"),
    (0x130, "wave_shl:1"),
    (0x134, "wave_rol:1"),
    (0x138, "wave_shr:1"),
    (0x13c, "wave_ror:1"),
    (0x140, "row_mirror"),
    (0x141, "row_half_mirror"),
    (0x142, "row_bcast:15"),
    (0x143, "row_bcast:31"),
    (0x150, "row_newbcast:"),
];

/// Writes a symbol's name, in quotes unless it is a plain identifier.
pub(super) fn symbol_name(name: &str, out: &mut String) {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    if is_plain {
        return out.push_str(name);
    }
    let _ = write!(out, "\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
}

pub(crate) fn registers(reg: Reg, count: usize, out: &mut String) {
    let mut digits = itoa::Buffer::new();
    match reg.special_name() {
        Some(name) => out.push_str(if count == 2 { name.trim_end_matches("_lo") } else { name }),
        None => {
            out.extend(reg.bank().map(|bank| bank.letter()));
            out.push_str(if count == 1 { "" } else { "[" });
            out.push_str(digits.format(reg.number()));
            if count != 1 {
                out.extend([":", digits.format(reg.number() + count - 1), "]"]);
            }
        }
    }
}

pub(super) struct Printer<'a> {
    pub cx: &'a Context,
    pub is_gfx6: bool,
    /// The number of the function, which its labels start with.
    pub function: usize,
    pub out: &'a mut String,
    is_first_operand: bool,
}

impl<'a> Printer<'a> {
    pub fn new(cx: &'a Context, is_gfx6: bool, function: usize, out: &'a mut String) -> Self {
        Self { cx, is_gfx6, function, out, is_first_operand: true }
    }

    pub fn label(&mut self, label: u32) {
        let _ = write!(self.out, ".LBB{}_{label}", self.function);
    }

    fn separate(&mut self) {
        self.out.push_str(if std::mem::take(&mut self.is_first_operand) { " " } else { ", " });
    }

    fn number(&mut self, prefix: &str, number: i64) {
        self.out.push_str(prefix);
        self.out.push_str(itoa::Buffer::new().format(number));
    }

    fn nonzero(&mut self, prefix: &str, number: i64) {
        if number != 0 {
            self.number(prefix, number);
        }
    }

    fn flag(&mut self, is_set: bool, text: &str) {
        self.out.push_str(if is_set { text } else { "" });
    }

    fn list(&mut self, name: &str, bits: impl Iterator<Item = bool>) {
        self.out.extend([name, ":["]);
        bits.for_each(|bit| self.out.push_str(if bit { "1," } else { "0," }));
        self.out.pop();
        self.out.push(']');
    }

    fn bare(&mut self, operand: Operand, kind: Kind) {
        match operand {
            Operand::Off => self.out.push_str("off"),
            Operand::Registers(reg, count) => registers(reg, count.into(), self.out),
            Operand::Constant(LITERAL, bits) => _ = write!(self.out, "{bits:#x}"),
            Operand::Constant(248, _) if matches!(kind, Kind::B64 | Kind::F64) => {
                self.out.push_str("0.15915494309189532")
            }
            Operand::Constant(code @ 240.., _) => self.out.push_str(FLOATS[usize::from(code) - 240]),
            Operand::Constant(code, _) => {
                self.number("", if code <= 192 { i64::from(code) - 128 } else { 192 - i64::from(code) })
            }
        }
    }

    fn operand(&mut self, operand: Operand) {
        self.separate();
        self.bare(operand, Kind::B32);
    }

    pub fn instruction(&mut self, instruction: &Instruction) {
        let (row, format) = (instruction.row, instruction.format);
        self.is_first_operand = true;
        self.out.push('\t');
        match instruction.name.split_once("_lds_").filter(|_| format == Format::Mubuf) {
            Some((start, size)) => self.out.extend([start, "_", size]),
            None => self.out.push_str(instruction.name),
        }
        if format.is_memory() {
            self.memory(instruction);
        } else if format.is_valu() {
            self.vector(instruction);
        } else {
            let is_setting = format == Format::Sopk && row.has(Flags::EFFECT) && row.result_words == 0;
            if is_setting {
                self.immediate(instruction);
            }
            instruction.results.into_iter().take(row.results().len()).for_each(|result| self.operand(result));
            for (&source, &kind) in instruction
                .sources
                .iter()
                .zip(row.sources())
                .filter(|(_, kind)| !matches!(kind, Kind::Scc | Kind::Vcc | Kind::M0))
            {
                self.separate();
                match (source, instruction.reference) {
                    (Operand::Constant(LITERAL, _), Reference::Symbol(symbol, is_high)) => {
                        symbol_name(self.cx.str(symbol.name), self.out);
                        let (kind, (half, bias)) = (
                            if symbol.got { "gotpcrel32" } else { "rel32" },
                            if is_high { ("hi", 12) } else { ("lo", 4) },
                        );
                        let _ = write!(self.out, "@{kind}@{half}{:+}", i64::from(symbol.addend) + bias);
                    }
                    (Operand::Constant(LITERAL, _), Reference::Distance(to, from)) => {
                        self.out.push('(');
                        self.label(to);
                        self.out.push('-');
                        self.label(from);
                        self.out.push_str(")&4294967295");
                    }
                    _ => self.bare(source, kind),
                }
            }
            if matches!(format, Format::Sopk | Format::Sopp) && !is_setting && !row.has(Flags::BARE) {
                self.immediate(instruction);
            }
        }
        self.out.push('\n');
    }

    fn immediate(&mut self, instruction: &Instruction) {
        let (bits, counts) = (instruction.props as u32 & 0xffff, Counts::decode(instruction.props as u32));
        let most = Counts { vm: if self.is_gfx6 { 15 } else { 63 }, ..Counts::NONE };
        match instruction.reference {
            Reference::Branch(label) => _ = (self.separate(), self.label(label)),
            _ if instruction.opcode == isa::s_waitcnt
                && counts.encode() == bits
                && counts != most
                && counts.vm <= most.vm =>
            {
                for (name, count, most) in [
                    (" vmcnt(", counts.vm, most.vm),
                    (" expcnt(", counts.exp, most.exp),
                    (" lgkmcnt(", counts.lgkm, most.lgkm),
                ] {
                    if count != most {
                        self.number(name, count.into());
                        self.out.push(')');
                    }
                }
            }
            _ => _ = (self.separate(), self.number("", bits.into())),
        }
    }

    fn vector(&mut self, instruction: &Instruction) {
        let (row, format) = (instruction.row, instruction.format);
        let alu = if format == Format::Mfma { Alu::default() } else { Alu::unpack(instruction.props) };
        let has_forms = matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc) && !row.has(Flags::SHORT);
        self.flag(
            has_forms,
            match alu.extension {
                Extension::None => {
                    if instruction.is_promoted {
                        "_e64"
                    } else {
                        "_e32"
                    }
                }
                Extension::Sdwa => "_sdwa",
                Extension::Dpp => "_dpp",
            },
        );
        let is_mixed = format == Format::Vop3p && row.sources()[0] == Kind::F32;
        let (count, has_signs) =
            (row.sources().iter().filter(|&&kind| kind != Kind::Vcc).count(), format != Format::Vop3p || is_mixed);
        instruction.results.into_iter().take(row.results().len()).for_each(|result| self.operand(result));
        for (index, (&source, &kind)) in instruction
            .sources
            .iter()
            .zip(row.sources())
            .enumerate()
            .take(if instruction.opcode == isa::v_swap_b32 { 0 } else { count })
        {
            let (is_negated, bars) = (has_signs && alu.neg.get(index), has_signs && alu.abs.get(index));
            let wrapper = if alu.sext.get(index) {
                "sext("
            } else if is_negated && !bars && matches!(source, Operand::Constant(..)) {
                "neg("
            } else {
                ""
            };
            self.separate();
            self.out.push_str(if is_negated && wrapper.is_empty() { "-" } else { wrapper });
            self.flag(bars, "|");
            self.bare(source, kind);
            self.flag(bars, "|");
            self.flag(!wrapper.is_empty(), ")");
        }
        let each = |bits: Bits<3>| (0..count).map(move |index| bits.get(index));
        match (format, alu.extension) {
            (Format::Mfma, _) => {
                let Matrix { cbsz, abid, blgp } = Matrix::unpack(instruction.props);
                self.nonzero(" cbsz:", cbsz.0.into());
                self.nonzero(" abid:", abid.0.into());
                if blgp.0 != 0 && row.name.ends_with("f64") {
                    self.list(" neg", each(blgp))
                } else {
                    self.nonzero(" blgp:", blgp.0.into())
                }
            }
            (Format::Vop3p, _) => {
                let usual_high = if is_mixed || count == 1 { 0 } else { (1 << count) - 1 };
                let lists = [
                    (" op_sel", Bits(alu.op_sel.0), 0),
                    (" op_sel_hi", alu.op_sel_hi, usual_high),
                    (" neg_lo", alu.neg, 0),
                    (" neg_hi", alu.abs, 0),
                ];
                lists
                    .into_iter()
                    .take(if is_mixed { 2 } else { 4 })
                    .filter(|list| list.1.0 != list.2)
                    .for_each(|(name, bits, _)| self.list(name, each(bits)));
                self.flag(alu.clamp, " clamp");
            }
            (_, Extension::None) => {
                if alu.op_sel.0 != 0 {
                    let places = (0..if instruction.name.contains("_sr_") { 3 } else { count }).chain([3]);
                    self.list(" op_sel", places.map(|index| alu.op_sel.get(index)));
                }
                self.flag(alu.clamp, " clamp");
            }
            (_, Extension::Sdwa) => {
                self.flag(alu.clamp, " clamp");
                if format != Format::Vopc && row.needs != Features::FP8 {
                    self.out.extend([" dst_sel:", alu.dst_sel.name(), " dst_unused:UNUSED_PAD"]);
                }
                self.out.extend(
                    [" src0_sel:", alu.src0_sel.name(), " src1_sel:", alu.src1_sel.name()]
                        .into_iter()
                        .take(2 * count.min(2)),
                );
            }
            (_, Extension::Dpp) => {
                let control = alu.dpp_ctrl.0;
                let _ = match DPP_CONTROLS.iter().rfind(|named| named.0 <= control) {
                    Some((first, name)) if name.ends_with(':') => write!(self.out, " {name}{}", control - first),
                    Some((_, name)) => write!(self.out, " {name}"),
                    None => write!(
                        self.out,
                        " quad_perm:[{},{},{},{}]",
                        control & 3,
                        control >> 2 & 3,
                        control >> 4 & 3,
                        control >> 6
                    ),
                };
                let _ = write!(self.out, " row_mask:{:#x} bank_mask:{:#x}", alu.row_mask.0, alu.bank_mask.0);
                self.flag(alu.bound_ctrl, " bound_ctrl:1");
            }
        }
    }

    fn memory(&mut self, instruction: &Instruction) {
        let (row, format, memory, mut sources) =
            (instruction.row, instruction.format, Memory::unpack(instruction.props), instruction.sources);
        let (count, mut offset) =
            (row.sources().iter().filter(|&&kind| kind != Kind::M0).count(), i64::from(memory.offset));
        if format == Format::Mubuf && row.has(Flags::STORE) {
            sources.swap(0, 1);
        } else if instruction.results[0] != Operand::Off {
            self.operand(instruction.results[0]);
        }
        for source in sources.into_iter().take(count) {
            match source {
                Operand::Off if format == Format::Smem => {
                    _ = write!(self.out, ", {:#x}", std::mem::take(&mut offset) / if self.is_gfx6 { 4 } else { 1 })
                }
                _ => self.operand(source),
            }
        }
        self.flag(memory.idxen, " idxen");
        self.flag(memory.offen, " offen");
        self.flag(memory.addr64, " addr64");
        if row.has(Flags::PAIRED) {
            self.nonzero(" offset0:", offset & 255);
            self.nonzero(" offset1:", offset >> 8);
        } else {
            self.nonzero(" offset:", offset);
        }
        let [coherent, streaming] =
            if self.is_gfx6 || format == Format::Smem { [" glc", " slc"] } else { [" sc0", " nt"] };
        self.flag(memory.sc0, coherent);
        self.flag(memory.nt, streaming);
        self.flag(memory.sc1, " sc1");
        self.flag(format == Format::Mubuf && row.has(Flags::TO_LDS), " lds");
    }
}
