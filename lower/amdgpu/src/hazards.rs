//! Inserts `s_nop` where the hardware does not check a dependence itself (CDNA3 manual, sections 4.5 and 7.5).
//!
//! An instruction that can start a hazard is kept as an event for as many wait states as any hazard of it lasts. Each
//! block is first made safe alone. Then the events that are alive at its end are carried along every edge until they
//! expire, so each path counts by itself.

use std::ops::Range;

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Alu, Extension, Features, Flags, Format, Kind, Reg, Row, Select, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Result, Value};
use stepwell_passes::Function;

use crate::Processor;
use crate::allocate::set::RegSet;
use crate::machine::{Machine, Maker, require_machine_code};

/// The most wait states of one `s_nop`.
const NOP_STATES: u32 = 8;

#[derive(Clone, PartialEq)]
struct Event {
    op: Op,
    /// The wait states since it, and how many make it harmless.
    age: u32,
    lasts: u32,
    /// Whether it only writes whole vector registers in the ordinary way, which few instructions mind.
    is_plain: bool,

    /// The vector and the scalar registers that it writes, and the vector ones that it goes on reading.
    vectors: Range<u16>,
    scalars: Range<u16>,
    reading: Range<u16>,
}

type Events = SmallVec<[Event; 8]>;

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

fn is_dpp(body: &Body, op: Op) -> bool {
    let format = body.row(op).format;
    format.is_valu() && format != Format::Mfma && body.props::<Alu>(op).extension == Extension::Dpp
}

fn event(body: &Body, op: Op) -> Option<Event> {
    let (row, operands) = (body.row(op), body.operands(op));
    let mut event = Event { op, age: 0, lasts: 2, is_plain: false, vectors: 0..0, scalars: 0..0, reading: 0..0 };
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
            event.is_plain = event.lasts == 2 && !row.has(Flags::TRANS) && !writes_part(body, op);
        }
        format if format.is_vmem() && row.has(Flags::STORE) && row.sources()[1].words() > 2 => {
            event.reading =
                span(body, operands[row.sources()[0].words()..][..row.sources()[1].words()].iter().copied());
        }
        Format::Sopk if row.name.starts_with("s_setreg") => {}
        // The callee may have written any vector register just before its return.
        Format::Pseudo if body.opcode(op) == isa::call => event.age = 1,
        format if format.is_salu() && body.results(op).next().is_some_and(|result| body.reg(result) == Reg::M0) => {
            event.scalars = Reg::M0.0..Reg::M0.0 + 1
        }
        _ => return None,
    }
    Some(event)
}

struct Checker<'a> {
    cpu: &'a Processor,
    maker: Maker,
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

impl Checker<'_> {
    /// The wait states that must lie between an event and `op`.
    fn needed(&self, body: &Body, event: &Event, op: Op) -> u32 {
        let (producer, row, operands, opcode) = (body.row(event.op), body.row(op), body.operands(op), body.opcode(op));
        let reads =
            |range: &Range<u16>| !range.is_empty() && operands.iter().any(|&word| range.contains(&body.reg(word).0));
        let writes =
            |range: &Range<u16>| !range.is_empty() && body.results(op).any(|word| range.contains(&body.reg(word).0));
        let is_valu = row.format.is_valu();
        let is_dpp = is_dpp(body, op);
        match producer.format {
            Format::Pseudo => 2 * u32::from(is_dpp || row.format == Format::Mfma),
            // The other side cannot know what ran here. A callee starts with a wait, and a caller allows for a plain write.
            _ if matches!(opcode, isa::call | isa::ret) => {
                event.lasts.saturating_sub(1 + u32::from(opcode == isa::call))
            }
            Format::Mfma => after_matrix(body, event, op),
            format if format.is_vmem() => 2 * u32::from(is_valu && writes(&event.reading)),
            Format::Sopk if event.scalars.is_empty() => 2 * u32::from(row.name.contains("etreg")),
            format if format.is_salu() => u32::from(row.sources().contains(&Kind::M0) || opcode == isa::s_sendmsg),
            _ => {
                let is_lane_op = matches!(opcode, isa::v_readlane_b32 | isa::v_writelane_b32);

                let by_scalar = match row.format {
                    _ if event.scalars.contains(&Reg::EXEC.0) => 5,
                    _ if !reads(&event.scalars) => 0,
                    format if format.is_vmem() => 5,
                    Format::Smem => 4 * u32::from(self.cpu.is_gfx6()),
                    _ if is_lane_op && event.scalars.contains(&body.reg(operands[1]).0) => 4,
                    _ if row.sources().last() == Some(&Kind::Vcc) && is_valu && event.scalars.contains(&Reg::VCC.0) => {
                        4
                    }
                    _ => 2 * u32::from(is_valu && !self.cpu.is_gfx6()),
                };
                let (is_read, is_written) = (reads(&event.vectors), writes(&event.vectors));
                let by_vector = match () {
                    _ if !(is_read || is_written) || self.cpu.is_gfx6() => 0,
                    _ if producer.has(Flags::DOT) => {
                        let accumulates = opcode == body.opcode(event.op)
                            && !operands[..2].iter().any(|&word| event.vectors.contains(&body.reg(word).0));
                        3 * u32::from(!accumulates)
                    }
                    _ if is_dpp || is_read && row.format == Format::Mfma => 2,
                    _ if !is_valu => 0,
                    _ => u32::from(
                        is_read
                            && (row.results() == [Kind::S(1)] || producer.has(Flags::TRANS) && !row.has(Flags::TRANS))
                            || writes_part(body, event.op),
                    ),
                };
                by_scalar.max(by_vector)
            }
        }
    }

    fn pad(&mut self, body: &mut Body, states: u32, before: Op) -> impl Iterator<Item = Op> + use<> {
        self.maker.loc = body.loc(before);
        let counts = (0..states).step_by(NOP_STATES as usize).map(|done| (states - done).min(NOP_STATES) - 1);
        counts.map(|count| self.maker.plain(body, isa::s_nop, count)).collect::<SmallVec<[Op; 3]>>().into_iter()
    }

    fn missing(&self, body: &Body, events: &Events, op: Op) -> u32 {
        let row = body.row(op);
        let is_concerned = row.format != Format::Sopp || body.opcode(op) == isa::s_sendmsg;
        let minds_plain = row.format == Format::Mfma || row.results() == [Kind::S(1)] || is_dpp(body, op);
        events
            .iter()
            .filter(|event| is_concerned && (minds_plain || !event.is_plain))
            .map(|event| self.needed(body, event, op).saturating_sub(event.age))
            .max()
            .unwrap_or(0)
    }

    /// Makes a block safe against its own instructions, and gives the events at its end.
    fn block(&mut self, body: &mut Body, block: Block, next: Option<Block>, clause: &mut Clause) -> Events {
        let (old, mut events) = (std::mem::take(body.ops_mut(block)), Events::new());
        let mut ops = Vec::with_capacity(old.len() + old.len() / 8);
        for op in old {
            let (mut states, own) = (self.missing(body, &events, op), states_of(body, op, next));
            if own != 0 && self.cpu.replays() {
                states = states.max(clause.add(body, op, states != 0).into());
            }
            if states != 0 {
                ops.extend(self.pad(body, states, op));
            }
            ops.push(op);
            age(&mut events, states + own);
            events.extend(event(body, op));
        }
        *body.ops_mut(block) = ops;
        events
    }

    /// Checks a block against events from before it, and gives those that outlive it.
    fn carry(&mut self, body: &mut Body, block: Block, next: Option<Block>, mut events: Events) -> Events {
        let mut index = 0;
        while let Some(&op) = body.ops(block).get(index).filter(|_| !events.is_empty()) {
            let states = self.missing(body, &events, op);
            for nop in self.pad(body, states, op) {
                body.ops_mut(block).insert(index, nop);
                index += 1;
            }
            age(&mut events, states + states_of(body, op, next));
            index += 1;
        }
        events
    }
}

#[inline]
fn age(events: &mut Events, states: u32) {
    events.retain(|event| {
        event.age += states;
        event.age < event.lasts
    });
}

/// The wait states that an op provides. A jump to the `next` block is no instruction.
fn states_of(body: &Body, op: Op, next: Option<Block>) -> u32 {
    match body.opcode(op) {
        isa::s_nop => (body.raw_props(op) as u32 & 7) + 1,
        isa::s_branch => (Some(body.successors(op)[0].block) != next).into(),
        _ => 1,
    }
}

/// A run of scalar or of vector accesses. After a page fault it runs again as a whole, so it must not change its inputs.
#[derive(Default)]
struct Clause {
    is_vector: Option<bool>,
    /// By bank.
    read: [RegSet; 3],
    written: [RegSet; 3],
}

impl Clause {
    /// Adds the next instruction. Returns whether the run must be broken before it.
    fn add(&mut self, body: &Body, op: Op, is_broken: bool) -> bool {
        let row = body.row(op);
        let kind = (row.format.is_vmem() || row.format == Format::Smem).then_some(row.format.is_vmem());
        let continues = std::mem::replace(&mut self.is_vector, kind) == kind && !is_broken;
        if kind.is_none() {
            return false;
        }
        let has_results = continues && self.written != [RegSet::EMPTY; 3];
        let mut own = Self { is_vector: kind, ..Self::default() };
        let note = |sets: &mut [RegSet; 3], reg: Reg| {
            reg.is_physical().then(|| sets[usize::from(reg.0 >> 8)].insert(reg.number()))
        };
        body.operands(op).iter().for_each(|&word| _ = note(&mut own.read, body.reg(word)));
        body.results(op).for_each(|word| _ = note(&mut own.written, body.reg(word)));
        let [read, written] = [(self.read, own.read), (self.written, own.written)]
            .map(|(old, new)| std::array::from_fn::<_, 3, _>(|bank| old[bank] | new[bank]));
        let must_break =
            has_results && (row.has(Flags::STORE) || (0..3).any(|bank| read[bank] & written[bank] != RegSet::EMPTY));
        *self = if continues && !must_break { Self { is_vector: kind, read, written } } else { own };
        must_break
    }
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (mut checker, body) =
        (Checker { cpu: function.env.target_as::<Processor>()?, maker: Maker::new() }, &mut *function.body);
    let (blocks, mut clause, mut pending) = (body.code_blocks().to_vec(), Clause::default(), Vec::new());
    let mut next = vec![None; body.block_count()];
    for (position, &block) in blocks.iter().enumerate() {
        next[block.index()] = blocks.get(position + 1).copied();
        pending.push((block, checker.block(body, block, next[block.index()], &mut clause)));
    }
    // The youngest that each event has been at the start of each block.
    let mut seen = rustc_hash::FxHashMap::default();
    pending.reverse();
    while let Some((from, events)) = pending.pop() {
        for index in (0..body.block_successors(from).len()).filter(|_| !events.is_empty()) {
            let (block, mut events) = (body.block_successors(from)[index].block, events.clone());
            events.retain(|event| {
                let youngest = seen.entry((block, event.op)).or_insert(u32::MAX);
                std::mem::replace(youngest, event.age.min(*youngest)) > event.age
            });
            pending.push((block, checker.carry(body, block, next[block.index()], events)));
        }
    }
    Ok(())
}
