//! The dependences among the ops of one block.
//!
//! The ops from one that sets `scc` or `m0` to the last that reads it are one node. Stores to one kind of memory are
//! chained, so a load needs only the last store that it may overlap.

use std::ops::Range;

use stepwell_dialect_amdgpu::{Bank, Flags, Format, Kind, Memory, Reg, Row, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Body, Op, Value};
use stepwell_passes::analysis::Nesting;

use super::latency::{Latencies, Reader, latencies};
use super::live::{NOTHING, difference, greater, one, sum};
use crate::function::STACK_POINTER;
use crate::liveness::{Chunk, Liveness, Pressure};
use crate::machine::Machine;

/// How many stores a load is compared with before it is taken to overlap the next.
const STORES_SEARCHED: usize = 24;
/// The nodes that share one entry of a [profile](Graph::profile).
pub(super) const STRETCH: usize = 16;
const OUTSIDE: u32 = u32::MAX;

pub(super) struct Node {
    /// Its ops in the block.
    pub ops: Range<u32>,
    pub sources: Range<u32>,
    pub operands: Range<u32>,
    /// Its results that something uses, which follow one another among the [`Graph::words`].
    pub results: Range<u32>,
    pub is_load: bool,
    /// For a matrix instruction, the slots for which it holds its unit.
    pub passes: u8,
}

/// A value that the block defines or uses.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub bank: Bank,
    /// Its uses in the block, and one more if it is needed afterwards.
    pub uses: u32,
    /// The node that defines it, or [`OUTSIDE`].
    defined_by: u32,
    latencies: Latencies,
    /// One more than the index of its latest use among the [`Graph::operands`].
    last_use: u32,
}

/// An edge from or to a node, with its latency.
pub(super) type Link = (u32, u8);

#[derive(Default)]
pub(super) struct Graph {
    /// The nodes, of which the last holds the terminator.
    pub nodes: Vec<Node>,
    pub sources: Vec<Link>,
    /// Indices of `words`.
    pub operands: Vec<u32>,
    pub words: Vec<Word>,
    /// Whether anything loads, or may have to wait.
    pub can_stall: bool,
    /// By value, the argument of a loop's header that it becomes.
    pub carried: Vec<PackedOption<Value>>,
    is_in_loop: bool,
    /// In a loop, for each of `operands`: its node, and [`Word::last_use`] before it.
    earlier_uses: Vec<(u32, u32)>,
    /// By value, one more than its index among the words of all blocks so far; and how many earlier blocks had.
    seen: Vec<u32>,
    earlier_words: u32,
    /// The first op of each node.
    starts: Vec<u32>,
    live_out: Vec<Chunk>,
    memories: [Accesses; 3],
}

/// The accesses to one kind of memory so far.
#[derive(Default)]
struct Accesses {
    stores: Vec<(u32, Op)>,
    loads_since_store: Vec<u32>,
}

/// Whether nothing at all may move across an op.
#[inline]
fn is_wall(body: &Body, op: Op) -> bool {
    match body.opcode(op) {
        isa::entry | isa::call | isa::inline_asm | isa::sched_barrier | isa::s_setprio | isa::s_setreg_b32 => true,
        isa::s_memtime | isa::s_memrealtime => true,
        isa::s_mov_b32 => body.reg(body.result(op)) == STACK_POINTER,
        _ => false,
    }
}

/// The words that make up an access's address, but for its constant; and the most bytes that it touches.
fn footprint(body: &Body, op: Op) -> (&[Value], &[Value], i32) {
    let (row, operands) = (body.row(op), body.operands(op));
    let first = if row.format == Format::Smem { 0 } else { row.sources()[0].words() };
    let data = match row.format {
        _ if !row.has(Flags::STORE) => 0,
        Format::Ds => operands.len() - first,
        _ => row.sources()[1].words(),
    };
    let narrow = [("byte", 1), ("8", 1), ("short", 2), ("16", 2)]
        .into_iter()
        .find(|(end, _)| row.name.ends_with(end) && !row.name.ends_with("128"));
    (
        &operands[..first],
        &operands[first + data..],
        narrow.map_or(4 * data.max(row.result_words.into()) as i32, |found| found.1),
    )
}

/// Whether two accesses may touch the same byte.
pub(super) fn may_overlap(body: &Body, a: Op, b: Op) -> bool {
    let (rows, [first, second]) = ([body.row(a), body.row(b)], [a, b].map(|op| body.props::<Memory>(op)));
    if rows.iter().any(|row| !row.has(Flags::LOAD | Flags::STORE) || row.has(Flags::TO_LDS) || row.sources().is_empty())
        || first.ordered
        || second.ordered
    {
        return true;
    }
    if first.object != second.object && first.object != 0 && second.object != 0 {
        return false;
    }
    if rows[0].format != rows[1].format || rows.iter().any(|row| row.has(Flags::PAIRED)) {
        return true;
    }
    let (x, y) = (footprint(body, a), footprint(body, b));
    (x.0, x.1) != (y.0, y.1) || first.offset < second.offset + y.2 && second.offset < first.offset + x.2
}

impl Graph {
    /// An empty graph, with room for blocks of so many ops.
    pub fn new(body: &Body, ops: usize, carried: Vec<PackedOption<Value>>) -> Self {
        Self {
            nodes: Vec::with_capacity(ops),
            sources: Vec::with_capacity(3 * ops),
            operands: Vec::with_capacity(3 * ops),
            words: Vec::with_capacity(2 * ops),
            earlier_uses: Vec::with_capacity(if carried.is_empty() { 0 } else { 3 * ops }),
            carried,
            seen: vec![0; body.value_count()],
            starts: Vec::with_capacity(ops + 1),
            ..Self::default()
        }
    }

    pub fn build(&mut self, body: &Body, nesting: &Nesting, position: usize, liveness: &Liveness<'_>) {
        self.earlier_words += self.words.len() as u32;
        (self.is_in_loop, self.can_stall) = (nesting.loops_around(position).next().is_some(), false);
        self.earlier_uses.clear();
        self.nodes.clear();
        self.sources.clear();
        self.operands.clear();
        self.words.clear();
        self.memories.iter_mut().for_each(|memory| _ = (memory.stores.clear(), memory.loads_since_store.clear()));
        liveness.live_out_into(position, &mut self.live_out);
        let (ops, mut wall) = (body.ops(nesting.order()[position]), None);
        self.group(body, ops);
        for index in 0..self.starts.len() as u32 - 1 {
            let (first_source, first_operand) = (self.sources.len() as u32, self.operands.len() as u32);
            let range = self.starts[index as usize]..self.starts[index as usize + 1];
            let (own, mut has_wall) = (&ops[range.start as usize..range.end as usize], false);
            own.iter().for_each(|&op| self.add_operands(body, own, op, index, liveness));
            let (first_result, mut row) = (self.words.len() as u32, body.row(own[0]));
            for &op in own {
                row = body.row(op);
                for result in body.results(op) {
                    if let Some(bank) = body.unassigned_bank(result) {
                        self.add_word(result, bank, index, latencies(row, bank), liveness);
                    }
                }
                if row.has(Flags::LOAD | Flags::STORE | Flags::EFFECT) {
                    self.add_memory_order(body, op, row, index);
                }
                if self.is_in_loop {
                    self.follow_old_value(body, op, index);
                }
                has_wall |= is_wall(body, op);
            }
            if has_wall {
                self.sources.extend((wall.unwrap_or(0)..index).map(|earlier| (earlier, 0)));
                wall = Some(index);
            } else if let Some(wall) =
                wall.filter(|&wall| self.sources[first_source as usize..].iter().all(|link| link.0 < wall))
            {
                self.sources.push((wall, 0));
            }
            let is_load = row.format.is_memory() && row.result_words != 0 && !row.has(Flags::STORE);
            self.can_stall |= is_load || row.passes != 0;
            self.nodes.push(Node {
                ops: range,
                sources: first_source..self.sources.len() as u32,
                operands: first_operand..self.operands.len() as u32,
                results: first_result..self.words.len() as u32,
                is_load,
                passes: row.passes,
            });
        }
    }

    fn group(&mut self, body: &Body, ops: &[Op]) {
        self.starts.clear();
        for (index, &op) in ops.iter().enumerate() {
            let is_set_before = |value: &&Value| matches!(body.reg(**value), Reg::SCC | Reg::M0);
            if (matches!(body.row(op).last_source(), Some(Kind::Scc | Kind::M0))
                || body.opcode(op) == isa::v_writelane_b32)
                && let Some(&set) = body.own_operands(op).iter().rev().take(2).find(is_set_before)
                && let Some(setter) = ops[..index].iter().rposition(|&earlier| Some(earlier) == body.def_op(set))
            {
                while self.starts.pop_if(|start| *start as usize > setter).is_some() {}
            } else {
                self.starts.push(index as u32);
            }
        }
        self.starts.push(ops.len() as u32);
    }

    /// The index of a value among the words, if the block has met it.
    #[inline]
    fn index_of(&self, value: Value) -> Option<u32> {
        self.seen[value.index()].checked_sub(self.earlier_words + 1)
    }

    #[inline]
    fn add_word(
        &mut self,
        value: Value,
        bank: Bank,
        defined_by: u32,
        latencies: Latencies,
        liveness: &Liveness<'_>,
    ) -> u32 {
        let uses = liveness.contains(&self.live_out, value).into();
        self.words.push(Word { bank, uses, defined_by, latencies, last_use: 0 });
        self.seen[value.index()] = self.earlier_words + self.words.len() as u32;
        self.words.len() as u32 - 1
    }

    /// Adds what an op reads from outside the ops of its `own` node.
    #[inline]
    fn add_operands(&mut self, body: &Body, own: &[Op], op: Op, node: u32, liveness: &Liveness<'_>) {
        let (reader, mut last_producer) = (Reader::of(body, op, body.row(op)), OUTSIDE);
        for &value in body.operands(op) {
            let index = match self.index_of(value) {
                Some(index) => index,
                None => match body.unassigned_bank(value) {
                    Some(bank) if own.len() == 1 || body.def_op(value).is_none_or(|def| !own.contains(&def)) => {
                        self.add_word(value, bank, OUTSIDE, Latencies::default(), liveness)
                    }
                    _ => continue,
                },
            };
            let word = &mut self.words[index as usize];
            word.uses += 1;
            self.operands.push(index);
            if self.is_in_loop {
                self.earlier_uses.push((node, std::mem::replace(&mut word.last_use, self.operands.len() as u32)));
            }
            if word.defined_by != OUTSIDE && std::mem::replace(&mut last_producer, word.defined_by) != word.defined_by {
                self.can_stall |= word.latencies[reader as usize] > 1;
                self.sources.push((word.defined_by, word.latencies[reader as usize]));
            }
        }
    }

    /// Keeps the update of a loop's variable after the uses of its old value that come before it.
    #[inline]
    fn follow_old_value(&mut self, body: &Body, op: Op, node: u32) {
        for old in body.results(op).filter_map(|result| self.carried[result.index()].expand()) {
            let mut next = self.index_of(old).map_or(0, |word| self.words[word as usize].last_use);
            while let Some(&(user, earlier)) = self.earlier_uses.get((next as usize).wrapping_sub(1)) {
                self.sources.extend((user != node).then_some((user, 0)));
                next = earlier;
            }
        }
    }

    #[inline(never)]
    fn add_memory_order(&mut self, body: &Body, op: Op, row: &Row, node: u32) {
        let memory =
            if row.has(Flags::EFFECT) { Memory { ordered: true, ..Memory::default() } } else { body.props(op) };
        let kinds = match row.format {
            _ if memory.ordered => 0..3,
            _ if memory.invariant => return,
            _ if row.has(Flags::TO_LDS) => 0..2,
            Format::Flat => 0..3,
            Format::Ds => 1..2,
            Format::Scratch => 2..3,
            _ => 0..1,
        };
        for accesses in &mut self.memories[kinds] {
            if memory.ordered || row.has(Flags::STORE | Flags::TO_LDS) {
                let earlier = accesses.loads_since_store.drain(..).chain(accesses.stores.last().map(|store| store.0));
                self.sources.extend(earlier.filter(|&earlier| earlier != node).map(|earlier| (earlier, 0)));
                accesses.stores.push((node, op));
            } else {
                let mut stores = accesses.stores.iter().rev().enumerate();
                let last =
                    stores.find(|(distance, store)| *distance == STORES_SEARCHED || may_overlap(body, store.1, op));
                self.sources.extend(last.map(|(_, store)| (store.0, 0)).filter(|link| link.0 != node));
                accesses.loads_since_store.push(node);
            }
        }
    }

    #[inline]
    pub fn sources_of(&self, node: usize) -> &[Link] {
        let range = &self.nodes[node].sources;
        &self.sources[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn operands_of(&self, node: usize) -> &[u32] {
        let range = &self.nodes[node].operands;
        &self.operands[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn results_of(&self, node: usize) -> &[Word] {
        let range = &self.nodes[node].results;
        &self.words[range.start as usize..range.end as usize]
    }

    /// Runs a node: counts its uses off, and gives by how much that changes the live words.
    #[inline(always)]
    pub fn run(&self, node: usize, uses_left: &mut [u32]) -> Pressure {
        let mut change = NOTHING;
        for &word in self.operands_of(node) {
            uses_left[word as usize] -= 1;
            if uses_left[word as usize] == 0 {
                change = difference(change, one(self.words[word as usize].bank));
            }
        }
        self.results_of(node)
            .iter()
            .filter(|word| word.uses != 0)
            .fold(change, |change, word| sum(change, one(word.bank)))
    }

    /// For each [`STRETCH`] of an order, the most words that are live after one of them.
    pub fn profile(&self, order: impl Iterator<Item = u32>, incoming: Pressure) -> Vec<Pressure> {
        let mut uses_left: Vec<u32> = self.words.iter().map(|word| word.uses).collect();
        let (mut peaks, mut live) = (vec![NOTHING; self.nodes.len().div_ceil(STRETCH)], incoming);
        for (step, node) in order.enumerate() {
            live = sum(live, self.run(node as usize, &mut uses_left));
            peaks[step / STRETCH] = greater(peaks[step / STRETCH], live);
        }
        peaks
    }
}
