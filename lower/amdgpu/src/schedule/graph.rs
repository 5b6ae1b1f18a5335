//! The dependences among the ops of one block.
//!
//! The ops from one that sets `scc` or `m0` to the last that reads it are one node. Stores to one kind of memory are
//! chained, so a load needs only the last store that it may overlap.

use std::ops::Range;

use stepwell_dialect_amdgpu::{Alu, Bank, Extension, Flags, Format, Kind, Memory, Reg, Row, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::entity::packed_option::PackedOption;
use stepwell_ir::{Block, Body, Op, Value};

use crate::function::STACK_POINTER;
use crate::liveness::{Chunk, Liveness, Pressure};
use crate::machine::Machine;

/// How many stores a load is compared with before it is taken to overlap the next.
const STORES_SEARCHED: usize = 24;
/// Latencies in issue slots.
const VECTOR_MEMORY: u8 = 100;
const LDS: u8 = 16;
const SCALAR_MEMORY: u8 = 16;

#[derive(Clone, Default)]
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
    pub bank: u8,
    /// Its uses in the block, and one more if it is needed afterwards.
    pub uses: u32,

    /// One more than the index of the op that defines it; zero if it comes from outside.
    defined_by: u32,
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
    /// The words that are live when the block starts.
    pub incoming: Pressure,
    /// By value, the argument of a loop's header that it becomes.
    pub carried: Vec<PackedOption<Value>>,
    /// For each of `operands`: its node, and [`Word::last_use`] before it.
    earlier_uses: Vec<(u32, u32)>,
    /// By value: the stamp of the last block that met it, and its index in `words` there.
    seen: Vec<(u32, u32)>,
    stamp: u32,
    node_of_op: Vec<u32>,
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
fn is_wall(body: &Body, op: Op) -> bool {
    match body.opcode(op) {
        isa::entry | isa::call | isa::inline_asm | isa::sched_barrier | isa::s_setprio | isa::s_setreg_b32 => true,
        isa::s_memtime | isa::s_memrealtime => true,
        isa::s_mov_b32 => body.reg(body.result(op)) == STACK_POINTER,
        _ => false,
    }
}

/// The slots from one instruction to another that reads its result in `bank`, if neither is to wait.
fn latency(body: &Body, producer: Op, bank: u8, consumer: Op, reader: &Row) -> u8 {
    let row = body.row(producer);
    match row.format {
        Format::Smem => SCALAR_MEMORY,
        Format::Ds => LDS,
        format if format.is_vmem() => VECTOR_MEMORY,
        Format::Mfma if reader.format == Format::Mfma => 1,
        Format::Mfma => row.passes + 4,
        format if !format.is_valu() => 1,
        _ if bank == Bank::Scalar as u8 => match reader.format {
            format if format.is_vmem() => 6,
            format if format.is_valu() => 3 + 2 * u8::from(reader.sources().last() == Some(&Kind::Vcc)),
            _ => 1,
        },
        _ if !reader.format.is_valu() => 1,
        _ if reader.format == Format::Mfma || body.props::<Alu>(consumer).extension == Extension::Dpp => 3,
        _ if row.has(Flags::DOT) && !reader.has(Flags::DOT) => 4,
        format => 1 + u8::from(format == Format::Vop3p || row.has(Flags::TRANS) || reader.results() == [Kind::S(1)]),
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
    pub fn build(&mut self, body: &Body, block: Block, position: usize, liveness: &Liveness<'_>) {
        self.seen.resize(body.value_count(), (0, 0));
        self.stamp += 1;
        self.earlier_uses.clear();
        self.nodes.clear();
        self.sources.clear();
        self.operands.clear();
        self.words.clear();
        self.node_of_op.clear();
        self.memories.iter_mut().for_each(|memory| _ = (memory.stores.clear(), memory.loads_since_store.clear()));
        liveness.live_out_into(body, position, &mut self.live_out);
        self.incoming = liveness.pressure(liveness.live_in(position));
        body.block_args(block)
            .iter()
            .filter_map(|&arg| body.unassigned_bank(arg))
            .for_each(|bank| self.incoming[bank as usize] += 1);
        let (ops, mut wall) = (body.ops(block), None);
        self.group(body, ops);
        for index in 0..self.nodes.len() {
            let (first_source, first_operand, range) =
                (self.sources.len() as u32, self.operands.len() as u32, self.nodes[index].ops.clone());
            let own = &ops[range.start as usize..range.end as usize];
            own.iter().for_each(|&op| self.add_operands(body, ops, op, index, liveness));
            let first_result = self.words.len() as u32;
            for (number, &op) in range.zip(own) {
                body.results(op).for_each(|result| _ = self.word(body, result, number + 1, liveness));
                self.add_memory_order(body, op, index as u32);
                self.follow_old_value(body, op, index as u32);
            }
            if own.iter().any(|&op| is_wall(body, op)) {
                self.sources.extend((wall.unwrap_or(0)..index as u32).map(|earlier| (earlier, 0)));
                wall = Some(index as u32);
            } else if let Some(wall) =
                wall.filter(|&wall| self.sources[first_source as usize..].iter().all(|link| link.0 < wall))
            {
                self.sources.push((wall, 0));
            }
            let (node, row) = (&mut self.nodes[index], body.row(own[own.len() - 1]));
            (node.sources, node.operands) =
                (first_source..self.sources.len() as u32, first_operand..self.operands.len() as u32);
            (node.results, node.passes) = (first_result..self.words.len() as u32, row.passes);
            node.is_load = row.format.is_memory() && row.result_words != 0 && !row.has(Flags::STORE);
        }
    }

    fn group(&mut self, body: &Body, ops: &[Op]) {
        for (index, &op) in ops.iter().enumerate() {
            let mut start = index;
            let is_set_before = |value: &&Value| matches!(body.reg(**value), Reg::SCC | Reg::M0);
            if let Some(setter) =
                body.own_operands(op).iter().rev().take(2).find(is_set_before).and_then(|&value| body.def_op(value))
            {
                start = ops[..index].iter().rposition(|&earlier| earlier == setter).unwrap_or(index);
            }
            while let Some(merged) = self.nodes.pop_if(|node| node.ops.end as usize > start) {
                start = merged.ops.start as usize;
            }
            self.node_of_op.truncate(start);
            self.node_of_op.resize(index + 1, self.nodes.len() as u32);
            self.nodes.push(Node { ops: start as u32..index as u32 + 1, ..Node::default() });
        }
    }

    #[inline]
    fn word(&mut self, body: &Body, value: Value, defined_by: u32, liveness: &Liveness<'_>) -> Option<u32> {
        let bank = body.unassigned_bank(value)? as u8;
        let seen = &mut self.seen[value.index()];
        if seen.0 != self.stamp {
            *seen = (self.stamp, self.words.len() as u32);
            let is_needed_after = liveness.contains(&self.live_out, value);
            self.words.push(Word { bank, uses: is_needed_after.into(), defined_by, last_use: 0 });
        }
        Some(seen.1)
    }

    #[inline]
    fn add_operands(&mut self, body: &Body, ops: &[Op], op: Op, node: usize, liveness: &Liveness<'_>) {
        let (row, mut last_producer) = (body.row(op), 0);
        for &value in body.operands(op) {
            let is_own = self.nodes[node].ops.len() > 1
                && body.def_op(value).is_some_and(|def| {
                    ops[self.nodes[node].ops.start as usize..self.nodes[node].ops.end as usize].contains(&def)
                });
            let Some(index) = (!is_own).then(|| self.word(body, value, 0, liveness)).flatten() else { continue };
            let word = &mut self.words[index as usize];
            word.uses += 1;
            self.operands.push(index);
            self.earlier_uses.push((node as u32, std::mem::replace(&mut word.last_use, self.operands.len() as u32)));
            if word.defined_by != 0 && std::mem::replace(&mut last_producer, word.defined_by) != word.defined_by {
                let producer = word.defined_by as usize - 1;
                self.sources.push((self.node_of_op[producer], latency(body, ops[producer], word.bank, op, row)));
            }
        }
    }

    /// Keeps the update of a loop's variable after the uses of its old value that come before it.
    #[inline]
    fn follow_old_value(&mut self, body: &Body, op: Op, node: u32) {
        for old in body.results(op).filter_map(|result| self.carried.get(result.index())?.expand()) {
            let (stamp, word) = self.seen[old.index()];
            let mut next = if stamp == self.stamp { self.words[word as usize].last_use } else { 0 };
            while let Some(&(user, earlier)) = self.earlier_uses.get((next as usize).wrapping_sub(1)) {
                self.sources.extend((user != node).then_some((user, 0)));
                next = earlier;
            }
        }
    }

    fn add_memory_order(&mut self, body: &Body, op: Op, node: u32) {
        let row = body.row(op);
        if !row.has(Flags::LOAD | Flags::STORE | Flags::EFFECT) {
            return;
        }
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
    #[inline]
    pub fn run(&self, node: usize, uses_left: &mut [u32]) -> Pressure {
        let mut change = [0; 3];
        for &word in self.operands_of(node) {
            uses_left[word as usize] -= 1;
            change[usize::from(self.words[word as usize].bank)] -= i32::from(uses_left[word as usize] == 0);
        }
        self.results_of(node).iter().for_each(|word| change[usize::from(word.bank)] += i32::from(word.uses != 0));
        change
    }

    /// The live words after each node of an order.
    pub fn profile(&self, order: &[u32], uses_left: &mut Vec<u32>, out: &mut Vec<Pressure>) -> Pressure {
        uses_left.clear();
        uses_left.extend(self.words.iter().map(|word| word.uses));
        let (mut live, mut peak) = (self.incoming, self.incoming);
        out.clear();
        for &node in order {
            let change = self.run(node as usize, uses_left);
            (live, peak) = (super::sum(live, change), super::greater(peak, super::sum(live, change)));
            out.push(live);
        }
        peak
    }
}
