//! The wait states that must lie between two instructions (CDNA3 manual, sections 4.5, 7.2 and 7.5).

use std::ops::Range;

use stepwell_dialect_amdgpu::{Alu, Extension, Features, Flags, Format, Kind, Reg, Row, Select, isa};
use stepwell_ir::{Body, Op, Value};

use crate::Processor;
use crate::machine::Machine;

/// The wait states after which an ordinary write of a vector register is harmless.
pub(super) const PLAIN_STATES: u32 = 2;

/// An instruction that can start a hazard.
#[derive(Clone)]
pub(super) struct Event {
    pub op: Op,
    /// The wait states that make it harmless.
    pub lasts: u32,
    /// If only instructions that name its registers must wait for it, the bits of those in a [`summary`].
    pub summary: Option<u64>,
    /// The vector and the scalar registers that it writes, and the vector ones that it goes on reading.
    vectors: Range<u16>,
    scalars: Range<u16>,
    reading: Range<u16>,
}

impl Event {
    /// Whether it writes either register of a mask. A spilled mask comes back one half at a time.
    fn writes_half_of(&self, mask: Reg) -> bool {
        self.scalars.contains(&mask.0) || self.scalars.contains(&(mask.0 + 1))
    }
}

/// One of 64 bits for a register. The low scalar and vector registers, which are used most, get different ones.
#[inline]
fn bit(reg: Reg) -> u64 {
    u64::from(reg.is_physical()) << (if reg.0 < 256 { !reg.0 } else { reg.0 } % 64)
}

/// A bit for each register that an instruction names; all bits for a call or a return.
#[inline]
pub(super) fn summary(body: &Body, op: Op) -> u64 {
    let any = if matches!(body.opcode(op), isa::call | isa::ret) { u64::MAX } else { 0 };
    body.operands(op).iter().copied().chain(body.results(op)).fold(any, |bits, word| bits | bit(body.reg(word)))
}

fn span(body: &Body, words: impl IntoIterator<Item = Value>) -> Range<u16> {
    let regs = words.into_iter().map(|word| body.reg(word)).filter(|&reg| reg.is_physical() && reg != Reg::SCC);
    regs.fold(
        0..0,
        |span, reg| if span.is_empty() { reg.0..reg.0 + 1 } else { span.start.min(reg.0)..span.end.max(reg.0 + 1) },
    )
}

fn is_f64_matrix(row: &Row) -> bool {
    row.name.ends_with("f64")
}

/// Whether a matrix instruction runs on the matrix cores proper, which `f32` and `f64` inputs do not.
fn is_xdl(row: &Row) -> bool {
    !is_f64_matrix(row) && !row.name.ends_with("_f32")
}

/// Whether an instruction writes its result in parts, which are not forwarded.
fn writes_part(body: &Body, op: Op) -> bool {
    let (row, alu) = (body.row(op), body.props::<Alu>(op));
    match row.format {
        Format::Vop3p => alu.op_sel_hi.get(0) || body.opcode(op) == isa::v_fma_mixhi_f16,
        _ => alu.dst_sel != Select::Dword || alu.op_sel.get(3) || row.needs == Features::FP8 && alu.op_sel.get(2),
    }
}

#[inline]
fn is_dpp(body: &Body, op: Op) -> bool {
    let format = body.row(op).format;
    format.is_valu() && format != Format::Mfma && body.props::<Alu>(op).extension == Extension::Dpp
}

/// Whether an instruction only writes whole vector registers in the ordinary way, which few instructions mind.
#[inline]
pub(super) fn is_plain(body: &Body, op: Op, row: &Row) -> bool {
    let is_vector = |word| body.reg(word).0 >= 256;
    row.format.is_valu()
        && row.format != Format::Mfma
        && !row.has(Flags::DOT | Flags::TRANS)
        && row.needs != Features::FP8
        && body.results(op).all(is_vector)
        && (body.raw_props(op) == 0 && row.format != Format::Vop3p || !writes_part(body, op))
}

/// Whether an instruction must wait even for a [plain](is_plain) one.
#[inline]
pub(super) fn minds_plain(body: &Body, op: Op, row: &Row) -> bool {
    row.format == Format::Mfma || row.reads_lane() || is_dpp(body, op)
}

/// Whether the field of an `s_setreg` holds the bit of `MODE` that makes the wave skip vector instructions.
fn sets_vskip(body: &Body, op: Op) -> bool {
    let field = body.raw_props(op);
    let (first, count) = (field >> 6 & 31, (field >> 11 & 31) + 1);
    field & 63 == 1 && (first..first + count).contains(&28)
}

#[inline]
pub(super) fn event(body: &Body, op: Op) -> Option<Event> {
    let (row, operands) = (body.row(op), body.operands(op));
    let mut event = Event { op, lasts: PLAIN_STATES, summary: None, vectors: 0..0, scalars: 0..0, reading: 0..0 };
    match row.format {
        Format::Mfma => {
            event.vectors = span(body, body.results(op));
            event.reading = span(body, operands[operands.len() - usize::from(row.result_words)..].iter().copied());
            event.lasts = if is_f64_matrix(row) { 18 } else { u32::from(row.passes) + 3 };
        }
        format if format.is_valu() => {
            let is_vector = |word: &Value| body.reg(*word).0 >= 256;
            (event.vectors, event.scalars) = (
                span(body, body.results(op).filter(is_vector)),
                span(body, body.results(op).filter(|word| !is_vector(word))),
            );
            event.lasts = if event.scalars.is_empty() { 2 + u32::from(row.has(Flags::DOT)) } else { 5 };
        }
        format if format.is_vmem() && row.has(Flags::STORE) && row.sources()[1].words() > 2 => {
            event.reading =
                span(body, operands[row.sources()[0].words()..][..row.sources()[1].words()].iter().copied());
        }
        Format::Sopk if matches!(body.opcode(op), isa::s_setreg_b32 | isa::s_setreg_imm32_b32) => return Some(event),
        // The callee may have written any vector register just before its return.
        Format::Pseudo if body.opcode(op) == isa::call => return Some(Event { lasts: PLAIN_STATES - 1, ..event }),
        format if format.is_salu() && body.results(op).next().is_some_and(|result| body.reg(result) == Reg::M0) => {
            return Some(Event { scalars: Reg::M0.0..Reg::M0.0 + 1, ..event });
        }
        _ => return None,
    }
    if !(event.writes_half_of(Reg::EXEC) || row.format == Format::Mfma && is_f64_matrix(row)) {
        let bits = |range: &Range<u16>| range.clone().fold(0, |bits, reg| bits | bit(Reg(reg)));
        event.summary = Some(bits(&event.vectors) | bits(&event.scalars) | bits(&event.reading));
    }
    Some(event)
}

/// The wait states that must lie between a matrix instruction and `op`.
fn after_matrix(body: &Body, event: &Event, op: Op) -> u32 {
    let (producer, row, operands) = (body.row(event.op), body.row(op), body.operands(op));
    let touches = |range: &Range<u16>, words: &[Value]| words.iter().any(|&word| range.contains(&body.reg(word).0));
    let writes = |range: &Range<u16>| body.results(op).any(|word| range.contains(&body.reg(word).0));
    let (passes, is_small) = (u32::from(producer.passes), producer.result_words == 2);
    // To an ALU's source, to memory, and to an accumulator that overlaps.
    let [to_source, to_memory, to_overlap] = match (is_f64_matrix(producer), is_xdl(producer)) {
        (true, _) => {
            if is_small {
                [6, 9, 4]
            } else {
                [11, 18, 9]
            }
        }
        (_, true) => [passes + 3, passes + 3, passes + 1],
        _ => [passes + 2, passes + 2, passes],
    };
    if row.format == Format::Mfma {
        let (sources, accumulator) = operands.split_at(operands.len() - usize::from(row.result_words));
        let continues =
            span(body, accumulator.iter().copied()) == event.vectors && body.opcode(op) == body.opcode(event.op);
        return match () {
            _ if touches(&event.vectors, sources) => to_source,
            _ if continues => {
                if is_small {
                    4
                } else {
                    2 * u32::from(passes == 2)
                }
            }
            _ => to_overlap * u32::from(touches(&event.vectors, accumulator)),
        };
    }
    let is_f64_fma = matches!(body.opcode(op), isa::v_fma_f64 | isa::v_fmac_f64) && is_f64_matrix(producer);
    let read = if touches(&event.vectors, operands) {
        if row.format.is_valu() { to_source } else { to_memory }
    } else {
        2 * u32::from(is_f64_fma)
    };
    read.max(to_source * u32::from(writes(&event.vectors))).max((passes - 1) * u32::from(writes(&event.reading)))
}

/// The wait states that must lie between an event and `op`.
pub(super) fn needed(cpu: &Processor, body: &Body, event: &Event, op: Op) -> u32 {
    let (producer, row, operands, opcode) = (body.row(event.op), body.row(op), body.operands(op), body.opcode(op));
    let reads =
        |range: &Range<u16>| !range.is_empty() && operands.iter().any(|&word| range.contains(&body.reg(word).0));
    let writes =
        |range: &Range<u16>| !range.is_empty() && body.results(op).any(|word| range.contains(&body.reg(word).0));
    let is_valu = row.format.is_valu();
    let is_dpp = is_dpp(body, op);
    match producer.format {
        Format::Pseudo => u32::from(is_dpp || row.format == Format::Mfma),
        // The other side cannot know what ran here. A callee starts with a wait, and a caller allows for a plain write.
        _ if matches!(opcode, isa::call | isa::ret) => event.lasts.saturating_sub(1 + u32::from(opcode == isa::call)),
        Format::Mfma => after_matrix(body, event, op),
        format if format.is_vmem() => (1 + u32::from(is_valu)) * u32::from(writes(&event.reading)),
        Format::Sopk if event.scalars.is_empty() => {
            let is_vector = is_valu || row.format.is_vmem() || row.format == Format::Ds;
            let is_register_op = matches!(opcode, isa::s_getreg_b32 | isa::s_setreg_b32 | isa::s_setreg_imm32_b32);
            2 * u32::from(is_register_op || is_vector && sets_vskip(body, event.op))
        }
        format if format.is_salu() => {
            u32::from(row.last_source() == Some(Kind::M0) || matches!(opcode, isa::s_sendmsg | isa::s_sendmsghalt))
        }
        _ => {
            let is_lane_op = matches!(opcode, isa::v_readlane_b32 | isa::v_writelane_b32);
            let by_scalar = match row.format {
                _ if event.writes_half_of(Reg::EXEC) && row.format != Format::Sopp => 5,
                _ if !reads(&event.scalars) => 0,
                format if format.is_vmem() => 5,
                Format::Smem => 4 * u32::from(cpu.is_gfx6()),
                _ if is_lane_op && event.scalars.contains(&body.reg(operands[1]).0) => 4,
                _ if row.sources().last() == Some(&Kind::Vcc) && is_valu && event.writes_half_of(Reg::VCC) => 4,
                _ => 2 * u32::from(is_valu && !cpu.is_gfx6()),
            };
            let (is_read, is_written) = (reads(&event.vectors), writes(&event.vectors));
            let by_vector = match () {
                _ if !(is_read || is_written) || cpu.is_gfx6() => 0,
                _ if producer.has(Flags::DOT) => {
                    let accumulates = opcode == body.opcode(event.op)
                        && !operands[..2].iter().any(|&word| event.vectors.contains(&body.reg(word).0));
                    3 * u32::from(!accumulates)
                }
                _ if is_dpp || is_read && row.format == Format::Mfma => 2,
                _ if !is_valu => 0,
                _ => u32::from(
                    is_read && (row.reads_lane() || producer.has(Flags::TRANS) && !row.has(Flags::TRANS))
                        || writes_part(body, event.op)
                        || [producer, row].iter().all(|row| row.needs == Features::FP8 && row.has(Flags::TIED)),
                ),
            };
            by_scalar.max(by_vector)
        }
    }
}
