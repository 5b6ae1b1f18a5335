//! Inserts `s_nop` where the hardware does not check a dependence itself.
//!
//! An instruction that can start a hazard is kept as an event for as many wait states as any hazard of it lasts. Each
//! block is first made safe alone. Then the events that are alive at its end are carried along every edge until they
//! expire, so each path counts by itself.

mod clause;
mod rules;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialect_amdgpu::isa;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Result};
use stepwell_passes::Function;

use self::clause::Clause;
use self::rules::{Event, PLAIN_STATES, event, is_plain, minds_plain, needed, summary};
use crate::Processor;
use crate::machine::{Machine, Maker, insert_ops, require_machine_code};

/// The most wait states of one `s_nop`.
const NOP_STATES: u32 = 8;

/// Recent events, each with the wait states since it.
type Events = SmallVec<[(Event, u32); 4]>;

struct Checker<'a> {
    cpu: &'a Processor,
    maker: Maker,
    clause: Clause,
    /// The `s_nop`s for the current block, with the index of the op that each comes before.
    nops: Vec<(usize, Op)>,
}

/// The last two plain instructions, with the times at which they ended. So few mind them that they are no events yet.
#[derive(Default)]
struct Plain([Option<(Op, u32)>; PLAIN_STATES as usize]);

impl Plain {
    fn add_to(&mut self, body: &Body, now: u32, events: &mut Events) {
        for (op, end) in std::mem::take(&mut self.0).into_iter().flatten().filter(|(_, end)| now - end < PLAIN_STATES) {
            event(body, op).into_iter().for_each(|event| events.push((event, now - end)));
        }
    }
}

impl Checker<'_> {
    /// The wait states that an op still needs.
    fn missing(&self, body: &Body, events: &Events, op: Op) -> u32 {
        let own = summary(body, op);
        let related = events.iter().filter(|(event, _)| event.summary.is_none_or(|bits| bits & own != 0));
        related.fold(0, |most, (event, age)| most.max(needed(self.cpu, body, event, op).saturating_sub(*age)))
    }

    #[cold]
    fn pad(&mut self, body: &mut Body, states: u32, index: usize, before: Op) {
        self.maker.loc = body.loc(before);
        for done in (0..states).step_by(NOP_STATES as usize) {
            self.nops.push((index, self.maker.plain(body, isa::s_nop, (states - done).min(NOP_STATES) - 1)));
        }
    }

    fn insert_nops(&mut self, body: &mut Body, block: Block) {
        insert_ops(body.ops_mut(block), &self.nops);
        self.nops.clear();
    }

    /// Makes a block safe against its own instructions, and gives the events at its end.
    fn block(&mut self, body: &mut Body, block: Block, next: Option<Block>) -> Events {
        let (mut events, mut plain, mut now, replays) = (Events::new(), Plain::default(), 0, self.cpu.replays());
        for index in 0..body.ops(block).len() {
            let op = body.ops(block)[index];
            let (row, own) = (body.row(op), states_of(body, op, next));
            if minds_plain(body, op, row) {
                plain.add_to(body, now, &mut events);
            }
            let mut states = if events.is_empty() { 0 } else { self.missing(body, &events, op) };
            if own != 0 && replays && self.clause.add(body, op, row, states != 0) {
                states = 1;
            }
            if states != 0 {
                self.pad(body, states, index, op);
            }
            now += states + own;
            age(&mut events, states + own);
            if is_plain(body, op, row) {
                plain.0 = [plain.0[1], Some((op, now))];
            } else if let Some(event) = event(body, op) {
                events.push((event, 0));
            }
        }
        self.insert_nops(body, block);
        plain.add_to(body, now, &mut events);
        events
    }

    /// Checks a block against events from before it, and leaves those that outlive it.
    fn carry(&mut self, body: &mut Body, block: Block, next: Option<Block>, events: &mut Events) {
        let mut index = 0;
        while let Some(&op) = body.ops(block).get(index).filter(|_| !events.is_empty()) {
            let states = self.missing(body, events, op);
            if states != 0 {
                self.pad(body, states, index, op);
            }
            age(events, states + states_of(body, op, next));
            index += 1;
        }
        self.insert_nops(body, block);
    }
}

#[inline]
fn age(events: &mut Events, states: u32) {
    let mut has_expired = false;
    for (event, age) in events.iter_mut() {
        *age += states;
        has_expired |= *age >= event.lasts;
    }
    if has_expired {
        events.retain(|(event, age)| *age < event.lasts);
    }
}

/// The wait states that an op provides. A jump to the `next` block is no instruction.
#[inline]
fn states_of(body: &Body, op: Op, next: Option<Block>) -> u32 {
    match body.opcode(op) {
        isa::s_nop => (body.raw_props(op) as u32 & 7) + 1,
        isa::s_branch => (Some(body.successors(op)[0].block) != next).into(),
        _ => 1,
    }
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body) = (function.env.target_as::<Processor>()?, &mut *function.body);
    let mut checker = Checker { cpu, maker: Maker::new(), clause: Clause::default(), nops: Vec::new() };
    let (blocks, mut next, mut pending) = (body.code_blocks().to_vec(), vec![None; body.block_count()], Vec::new());
    for (position, &block) in blocks.iter().enumerate() {
        next[block.index()] = blocks.get(position + 1).copied();
        let events = checker.block(body, block, next[block.index()]);
        if !events.is_empty() {
            pending.push((block, events));
        }
    }
    // The youngest that each event has been at the end of each block.
    let mut seen = FxHashMap::default();
    pending.reverse();
    while let Some((from, events)) = pending.pop() {
        for index in 0..body.block_successors(from).len() {
            let (block, mut events) = (body.block_successors(from)[index].block, events.clone());
            checker.carry(body, block, next[block.index()], &mut events);
            events.retain(|(event, age)| {
                let youngest = seen.entry((block, event.op)).or_insert(u32::MAX);
                std::mem::replace(youngest, (*age).min(*youngest)) > *age
            });
            if !events.is_empty() {
                pending.push((block, events));
            }
        }
    }
    Ok(())
}
