//! Choosing what to spill, and where.
//!
//! A word is stored when it loses its register, unless its slot still holds it. Slots are numbered at the end, and
//! shared by words whose lifetimes do not meet. Scalar slots are lanes of vector registers. Vector slots are spare
//! accumulation registers, and then words of the frame.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use stepwell_dialect_amdgpu::{Bank, Features, Reg, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Loc, Op, Result, Value, ValueDef, bail};

use super::Allocator;
use super::copies::Place;
use super::lanes::lane_of;
use super::set::RegSet;
use crate::function::{Budget, Record};
use crate::liveness::Mention;
use crate::machine::{FrameAccess, Machine};

/// What is added to the distance of a use that comes after the current loop.
const AFTER_LOOP: u64 = 1 << 32;

/// The most scalar words that are spilled at once to save looking for them one by one, and how gladly each must go.
const BATCH: usize = 48;
const DISTANT: u64 = 512;

#[derive(Clone, Copy)]
struct Access {
    slot: Option<Value>,
    number: usize,
    is_store: bool,
}

#[derive(Default)]
pub(super) struct Spills {
    /// Where each word's uses start in `uses`; empty until something is spilled.
    starts: Vec<u32>,
    uses: Vec<u32>,
    /// The accesses to slots. Until slots have numbers, an `undef` with one more than the index stands for each.
    accesses: Vec<Access>,
    /// The copies of critical edges: the branch, which successor, and the ops.
    pub detours: Vec<(Op, usize, Vec<Op>)>,
}

impl Allocator<'_> {
    fn index_uses(&mut self) {
        if self.spills.starts.is_empty() {
            let mut starts = vec![0u32; self.survey.words.len() + 1];
            let uses = self.liveness.mentions.list.iter().filter(|mention| mention.is_use());
            uses.clone().for_each(|mention| starts[mention.value.index()] += 1);
            starts.iter_mut().fold(0, |end, start| {
                *start += end;
                *start
            });
            self.spills.uses = vec![0; starts[starts.len() - 1] as usize];
            for &Mention { value: word, op: number, .. } in uses.rev() {
                starts[word.index()] -= 1;
                self.spills.uses[starts[word.index()] as usize] = number;
            }
            self.spills.starts = starts;
        }
    }

    fn uses_of(&self, word: Value) -> &[u32] {
        &self.spills.uses[self.spills.starts[word.index()] as usize..self.spills.starts[word.index() + 1] as usize]
    }

    /// How many ops away the next use of a word is, going round the loop with these op numbers if need be.
    fn distance(&self, word: Value, around: &Option<Range<u32>>) -> u64 {
        let uses = self.uses_of(word);
        let next = uses.get(uses.partition_point(|&number| number < self.now)).map(|&number| number - self.now);
        let Some(around) = around else { return next.unwrap_or(u32::MAX).into() };
        let again = uses
            .get(uses.partition_point(|&number| number < around.start))
            .filter(|&&number| number < around.end && self.word(word).born < around.start);
        match (next, again) {
            (Some(next), _) if self.now + next < around.end => next.into(),
            (_, Some(&number)) => (around.end - self.now + number - around.start).into(),
            _ => AFTER_LOOP + u64::from(next.unwrap_or(u32::MAX)),
        }
    }

    /// The words in the registers of `among`, each with how gladly it is spilled.
    fn victims(&mut self, among: RegSet, spared: &[Value]) -> Vec<(u64, Reverse<usize>)> {
        self.index_uses();
        let around = self.nesting.loops_around(self.position).next().map(|range| self.liveness.mentions.numbers(range));
        let candidates = self.residents().filter(|(word, number)| among.contains(*number) && !spared.contains(word));
        // A word that needs no store is cheaper to lose, and a constant needs no load either.
        let weight = |word| match self.rest_of(word) {
            Place::Constant(_) => 8,
            _ => 2 + u64::from(self.is_stored(word)),
        };
        candidates.map(|(word, number)| (self.distance(word, &around) * weight(word), Reverse(number))).collect()
    }

    fn evict_most_wanted(&mut self, mut victims: Vec<(u64, Reverse<usize>)>, count: usize) {
        let kept = victims.len().saturating_sub(count);
        if (1..victims.len()).contains(&kept) {
            victims.select_nth_unstable(kept);
        }
        victims[kept..].sort_unstable();
        for &(_, Reverse(number)) in victims[kept..].iter().rev() {
            self.holder(number).inspect(|&word| self.evict(word));
        }
    }

    /// Spills until `count` registers of `among` are free, as far as words outside `spared` allow.
    pub(super) fn make_room(&mut self, count: usize, among: RegSet, spared: &[Value]) {
        let missing = count.saturating_sub((self.free() & among).len());
        if missing != 0 {
            let victims = self.victims(among & self.usable & !self.locked, spared);
            // Where many more words are live than fit, the next ops will need room too.
            let peak =
                if self.bank == Bank::Scalar { self.liveness.peaks[self.position][self.bank as usize] } else { 0 };
            let distant = victims.iter().filter(|victim| victim.0 >= DISTANT).count();
            let batch = ((peak as usize).saturating_sub(self.usable.len()) / 4).min(distant).min(BATCH);
            self.evict_most_wanted(victims, missing.max(batch));
        }
    }

    /// Before a loop, spills what it has no room for and does not use, and reloads what it uses and has room for.
    /// The edge into the loop does the copying.
    pub(super) fn prepare_for_loop(&mut self, params: usize) {
        let (range, limit) = (self.nesting.loop_at(self.position), self.usable.len());
        let peak =
            self.liveness.peaks[range.clone()].iter().map(|peak| peak[self.bank as usize] as usize).fold(0, usize::max);
        if peak <= limit && self.spills.starts.is_empty() {
            return;
        }
        self.index_uses();
        let (around, live_in) = (Some(self.liveness.mentions.numbers(range)), self.liveness.live_in(self.position));
        let live: Vec<Value> = self.liveness.members(live_in).collect();
        let mut missing: Vec<(u64, usize)> = (0..live.len())
            .filter(|&index| self.reg_of(live[index]).is_none())
            .map(|index| (self.distance(live[index], &around), index))
            .collect();
        missing.retain(|&(distance, _)| distance < AFTER_LOOP);
        missing.sort_unstable();
        // What the loop defines needs its share, and tuples a little more.
        let room = limit.saturating_sub(peak.saturating_sub(live.len()).max(params) + if peak > limit { 2 } else { 0 });
        let (held, mut victims) = (limit - self.free().len(), self.victims(self.usable, &[]));
        let unused = victims.iter().filter(|victim| victim.0 >= AFTER_LOOP).count();
        let count = (held + missing.len()).saturating_sub(room).min(unused).max(held.saturating_sub(room));
        victims.retain(|victim| victim.0 >= AFTER_LOOP || count > unused);
        self.evict_most_wanted(victims, count);
        for (_, index) in missing.into_iter().take(room.saturating_sub(limit - self.free().len())) {
            if let Some(number) = self.choose(live[index], 1, self.free(), RegSet::EMPTY, &[]) {
                self.relocate(live[index], number);
            }
        }
    }

    pub(super) fn spill_access(&mut self, slot: Option<Value>, number: usize, is_store: bool) -> Op {
        self.spills.accesses.push(Access { slot, number, is_store });
        self.maker.plain(self.body, isa::undef, self.spills.accesses.len() as u32)
    }

    /// The op numbers between which a word's slot may be written or read.
    fn lifetime(&self, word: Value) -> (u32, u32) {
        let (born, last) = (self.word(word).born, self.uses_of(word).last().copied().unwrap_or(0));
        let position = self.liveness.mentions.starts.partition_point(|start| start.0 <= last) - 1;
        let outer = self
            .nesting
            .loops_around(position)
            .map(|range| self.liveness.mentions.numbers(range))
            .take_while(|numbers| numbers.start > born)
            .last();
        let edges = match self.body.def(word) {
            ValueDef::Argument(block) => Some(self.edge_numbers(self.nesting.position(block))),
            _ => None,
        };
        edges.into_iter().flatten().fold((born, outer.map_or(last, |numbers| numbers.end)), |(start, end), number| {
            (start.min(number), end.max(number))
        })
    }

    /// Numbers the slots, lowest first. Returns each word's, and how many there are.
    fn number_slots(&mut self) -> (FxHashMap<Option<Value>, u32>, u32) {
        self.index_uses();
        let mut slots = FxHashMap::default();
        let words =
            self.spills.accesses.iter().map(|access| access.slot).filter(|&word| slots.insert(word, 0).is_none());
        let mut lifetimes: Vec<_> =
            words.map(|word| (word.map_or((0, u32::MAX), |word| self.lifetime(word)), word)).collect();
        lifetimes.sort_by_key(|((start, _), _)| *start);
        let (mut active, mut free, mut count) = (BinaryHeap::new(), BinaryHeap::new(), 0);
        for ((start, end), word) in lifetimes {
            while let Some(&Reverse((_, slot))) = active.peek().filter(|Reverse((end, _))| *end < start) {
                active.pop();
                free.push(Reverse(slot));
            }
            let slot = free.pop().map_or(count, |Reverse(slot)| slot);
            count = count.max(slot + 1);
            active.push(Reverse((end, slot)));
            slots.insert(word, slot);
        }
        (slots, count)
    }

    /// Turns the accesses to slots into instructions.
    pub(super) fn place_spills(&mut self, record: &mut Record, is_kernel: bool, budget: Budget) -> Result<()> {
        if self.spills.accesses.is_empty() {
            return Ok(());
        }
        let (slots, count) = self.number_slots();
        let has_spare = self.bank == Bank::Vector && is_kernel && record.has_calls == 0 && self.cpu.has(Features::MFMA);
        let in_registers = if has_spare { budget.most.saturating_sub(256 + record.accumulators).min(count) } else { 0 };
        let (first_accumulator, first_byte) = (record.accumulators, record.frame_bytes.next_multiple_of(4));
        if self.bank == Bank::Scalar {
            record.scalar_spills = count;
            if lane_of(record, count - 1)
                .is_none_or(|(reg, _)| (reg.number() as u32) >= budget.limit.saturating_sub(record.accumulators))
            {
                bail!(Loc::UNKNOWN, "the function keeps too many uniform values and masks alive at once");
            }
        } else {
            (record.vector_spills, record.accumulators) =
                (record.vector_spills + count, record.accumulators + in_registers);
            record.frame_bytes =
                if count > in_registers { first_byte + 4 * (count - in_registers) } else { record.frame_bytes };
            if !self.cpu.has(Features::FLAT) {
                bail!(Loc::UNKNOWN, "the function keeps too many values alive at once for {}", self.cpu.name);
            }
        }
        let access_of = |this: &Self, op: Op| {
            let index =
                (this.body.raw_props(op) as usize).checked_sub(1).filter(|_| this.body.opcode(op) == isa::undef)?;
            Some((this.spills.accesses[index], slots[&this.spills.accesses[index].slot]))
        };
        for block in self.body.code_blocks().to_vec() {
            let (old, mut ops) = (std::mem::take(self.body.ops_mut(block)), Vec::new());
            let mut rest = &old[..];
            while let Some(&op) = rest.split_off_first() {
                let Some((Access { number, is_store, .. }, slot)) = access_of(self, op) else {
                    ops.push(op);
                    continue;
                };
                let reg = self.bank.reg(number);
                if self.bank == Bank::Scalar {
                    ops.extend(
                        lane_of(record, slot)
                            .map(|lane| super::lanes::lane_access(self.body, &mut self.maker, lane, reg, is_store)),
                    );
                } else if slot < in_registers {
                    let spare = Bank::Accumulator.reg((first_accumulator + slot) as usize);
                    ops.push(accumulator_move(
                        self.body,
                        &mut self.maker,
                        if is_store { [spare, reg] } else { [reg, spare] },
                    ));
                } else {
                    let continues = |(&op, step): (&Op, u32)| {
                        access_of(self, op).is_some_and(|(next, at)| {
                            (next.number, next.is_store, at) == (number + step as usize, is_store, slot + step)
                        })
                    };
                    let words =
                        1 + rest.iter().zip(1..4).take_while(|&next| number % 2 == 0 && continues(next)).count();
                    rest = &rest[words - 1..];
                    let (base, offset) = (record.frame_base(is_kernel), first_byte + 4 * (slot - in_registers));
                    self.maker.frame_access(self.body, FrameAccess { is_store, reg, words, base, offset }, &mut ops);
                }
            }
            *self.body.ops_mut(block) = ops;
        }
        Ok(())
    }
}

fn accumulator_move(body: &mut Body, maker: &mut crate::machine::Maker, [to, from]: [Reg; 2]) -> Op {
    let opcode = if to.bank() == Some(Bank::Accumulator) { isa::v_accvgpr_write_b32 } else { isa::v_accvgpr_read_b32 };
    let source = maker.reg(body, from);
    maker.op(body, opcode, to, &[source], 0)
}
