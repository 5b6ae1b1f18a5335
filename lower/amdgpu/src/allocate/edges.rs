//! Where blocks meet: the registers that a block starts with, and the copies on the edges into it.

use std::ops::Range;

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::isa;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Value};
use stepwell_passes::analysis::Nesting;

use super::Allocator;
use super::copies::{Move, Place, Step};
use super::set::RegSet;
use super::survey::NOWHERE;
use crate::machine::{Machine, insert_before_terminator};

/// What the registers held at some point.
#[derive(Clone, Copy, Default)]
struct Snapshot {
    held: RegSet,
    stored: RegSet,
    /// Where the holder of the first register is in the pool.
    start: usize,
}

/// An edge: the position of its source, and which successor it is there.
#[derive(Clone, Copy, Default)]
struct Edge {
    from: u32,
    index: u32,
}

#[derive(Clone, Copy, Default)]
struct Ends {
    /// Where the edges into the block start. They are in the order of their sources.
    first_edge: u32,
    /// The indices of its snapshots: at its start, if paths meet there; and at its end.
    entry: u32,
    exit: u32,
    /// Whether the copies of one of its edges stand before its branch.
    has_copies: bool,
}

pub(super) struct Edges {
    blocks: Vec<Ends>,
    edges: Vec<Edge>,
    snapshots: Vec<Snapshot>,
    pool: Vec<Value>,
    /// For each block argument, its index.
    indices: Vec<u32>,
    /// The position whose exit the allocator's registers show, if any.
    loaded: Option<usize>,
}

impl Edges {
    pub fn new(body: &Body, nesting: &Nesting) -> Self {
        let count = nesting.order().len();
        let (mut blocks, mut indices) = (vec![Ends::default(); count + 1], Vec::new());
        (0..count).for_each(|from| nesting.targets(from).for_each(|target| blocks[target].first_edge += 1));
        let total = blocks.iter_mut().fold(0, |end, ends| {
            ends.first_edge += end;
            ends.first_edge
        });
        let mut edges = vec![Edge::default(); total as usize];
        for (from, &block) in nesting.order().iter().enumerate().rev() {
            for (index, target) in nesting.targets(from).enumerate().rev() {
                let first = &mut blocks[target].first_edge;
                *first -= 1;
                edges[*first as usize] = Edge { from: from as u32, index: index as u32 };
            }
            for (arg, index) in body.block_args(block).iter().zip(0..).filter(|_| from != 0) {
                indices.resize(body.value_count(), 0);
                indices[arg.index()] = index;
            }
        }
        let mut snapshots = Vec::with_capacity(count + count / 2);
        snapshots.push(Snapshot::default());
        Self { blocks, edges, snapshots, pool: Vec::with_capacity(32 * count), indices, loaded: Some(0) }
    }

    #[inline]
    fn indices_into(&self, position: usize) -> Range<usize> {
        self.blocks[position].first_edge as usize..self.blocks[position + 1].first_edge as usize
    }

    #[inline]
    fn entering(&self, position: usize) -> &[Edge] {
        &self.edges[self.indices_into(position)]
    }

    #[inline]
    fn exit(&self, position: usize) -> &Snapshot {
        &self.snapshots[self.blocks[position].exit as usize]
    }
}

impl Allocator<'_> {
    fn argument(&self, edge: Edge, param: Value) -> Option<Value> {
        // The block being walked has its ops taken out, and its branch is still to come.
        let branch = self.body.ops(self.nesting.order()[edge.from as usize]).last()?;
        Some(self.body.successor_args(*branch, edge.index as usize)[self.edges.indices[param.index()] as usize])
    }

    /// What the edges into the block at `position` pass for one of its arguments.
    pub(super) fn incoming(&self, position: usize, param: Value) -> impl Iterator<Item = Value> {
        self.edges.entering(position).iter().filter_map(move |&edge| self.argument(edge, param))
    }

    /// The numbers of the branches to the block at `position`.
    pub(super) fn edge_numbers(&self, position: usize) -> impl Iterator<Item = u32> {
        self.edges.entering(position).iter().map(|edge| self.first_number(edge.from as usize + 1) - 1)
    }

    /// Takes a snapshot, and gives its index.
    pub(super) fn save(&mut self) -> u32 {
        let Edges { snapshots, pool, .. } = &mut self.edges;
        snapshots.push(Snapshot { held: self.held, stored: self.stored & self.held, start: pool.len() });
        pool.extend_from_slice(&self.holders[..self.held.end()]);
        snapshots.len() as u32 - 1
    }

    pub(super) fn forget_last_snapshot(&mut self) {
        self.edges.snapshots.pop().inspect(|last| self.edges.pool.truncate(last.start));
    }

    pub(super) fn load(&mut self, snapshot: u32) {
        let Snapshot { held, stored, start } = self.edges.snapshots[snapshot as usize];
        let (words, wanted) = (&mut self.survey.words[..], &self.edges.pool[start..]);
        for number in self.held.iter() {
            words[self.holders[number].index()].reg = NOWHERE;
        }
        for number in held.iter() {
            let word = &mut words[wanted[number].index()];
            (word.reg, word.last_reg, self.holders[number]) = (number as u16, number as u16, wanted[number]);
        }
        (self.held, self.stored) = (held, stored);
    }

    fn load_exit(&mut self, position: usize) {
        if self.edges.loaded.replace(position) != Some(position) {
            self.load(self.edges.blocks[position].exit);
        }
    }

    pub(super) fn enter_block(&mut self) {
        let (position, order) = (self.position, self.nesting.order());
        let mut forward = self.edges.indices_into(position);
        forward.end -= self.edges.entering(position).iter().filter(|edge| edge.from as usize >= position).count();
        let edges = &self.edges.edges[forward.clone()];
        // The block starts as one predecessor ends. That should be one where copies would cost a branch.
        let cost = |edge: &&Edge| {
            (self.nesting.targets(edge.from as usize).len() > 1, self.body.ops(order[edge.from as usize]).len() == 1)
        };
        let last = *edges.last().expect("the blocks are reachable and in order");
        let first =
            if edges.len() == 1 { last } else { edges.iter().rev().max_by_key(cost).map_or(last, |edge| *edge) };
        self.load_exit(first.from as usize);
        self.edges.loaded = None;
        let mut params = SmallVec::<[(Value, [u16; 2]); 16]>::new();
        for &param in self.body.block_args(order[position]).iter().filter(|&&param| self.is_mine(param)) {
            let passed_in = |edge| self.argument(edge, param).map_or(NOWHERE, |arg| self.word(arg).last_reg);
            params.push((param, [passed_in(first), passed_in(last)]));
        }
        let live_in = self.liveness.live_in(position);
        // A jump that passes nothing and stays in its loop leaves nothing that its target does not need.
        let leaves_loop =
            self.nesting.loops_around(first.from as usize).next().is_some_and(|range| range.end <= position);
        if self.nesting.targets(first.from as usize).len() > 1 || !params.is_empty() || leaves_loop {
            for number in self.held.iter() {
                if !self.liveness.contains(live_in, self.holders[number]) {
                    self.release(self.holders[number]);
                }
            }
        }
        let is_header = !self.nesting.loop_at(position).is_empty();
        if params.is_empty() && forward.len() == 1 && !is_header {
            return;
        }
        if is_header {
            self.prepare_for_loop(params.len());
        }
        // Arguments that can stay in their registers choose first.
        for keeps_register in [true, false] {
            for &(param, ref hints) in &params {
                if self.word(param).last_reg == NOWHERE
                    && !self.dies(param)
                    && (!keeps_register || self.free().contains(hints[0].into()))
                    && let Some(number) = self.choose(param, 1, self.free(), RegSet::EMPTY, hints)
                {
                    self.define(param, number);
                }
            }
        }
        self.has_spilled |= params.iter().any(|&(param, _)| !self.dies(param) && self.reg_of(param).is_none());
        // A slot holds its word only if it does on every path.
        for index in forward.clone().filter(|_| forward.len() > 1) {
            let exit = *self.edges.exit(self.edges.edges[index].from as usize);
            if self.stored & self.held != RegSet::EMPTY {
                for number in (exit.held & !exit.stored).iter() {
                    self.reg_of(self.edges.pool[exit.start + number]).inspect(|&now| self.stored.remove(now));
                }
            }
        }
        self.moves.clear();
        self.origins.clear();
        let entry = self.save();
        self.edges.blocks[position].entry = entry;
        forward.for_each(|index| self.connect(self.edges.edges[index], position));
        if self.edges.loaded.take().is_some() {
            self.load(entry);
        }
    }

    pub(super) fn leave_block(&mut self) {
        let (position, nesting) = (self.position, self.nesting);
        self.edges.blocks[position].exit = self.save();
        self.edges.loaded = Some(position);
        for (target, index) in nesting.targets(position).zip(0..).filter(|&(target, _)| target <= position) {
            self.connect(Edge { from: position as u32, index }, target);
        }
    }

    /// Adds the copies that take an edge's source to what the block at `target` starts with.
    fn connect(&mut self, edge: Edge, target: usize) {
        let (block, live_in) = (self.nesting.order()[target], self.liveness.live_in(target));
        let (entry, exit) =
            (self.edges.snapshots[self.edges.blocks[target].entry as usize], *self.edges.exit(edge.from as usize));
        let first_number = self.first_number(target);
        // The registers that the target takes over as they are, and those that need a copy, with its source.
        let (mut kept, mut wanted) = (RegSet::EMPTY, SmallVec::<[(Place, Value); 8]>::new());
        let mut in_registers = SmallVec::<[bool; 32]>::from_elem(false, self.body.block_args(block).len());
        for number in entry.held.iter() {
            let word = self.edges.pool[entry.start + number];
            let is_there = |source| exit.held.contains(number) && self.edges.pool[exit.start + number] == source;
            let is_param = self.word(word).born == first_number;
            let source = if is_param { self.argument(edge, word).unwrap_or(word) } else { word };
            if is_param {
                in_registers[self.edges.indices[word.index()] as usize] = true;
            }
            if !is_there(source) {
                wanted.push((Place::Register(number), source));
            } else if !is_param {
                kept.insert(number);
            }
        }
        for (&param, _) in self.body.block_args(block).iter().zip(in_registers).filter(|(_, is_placed)| !is_placed) {
            if self.is_mine(param) && self.word(param).mark != first_number {
                wanted.extend(self.argument(edge, param).map(|arg| (Place::Slot(Some(param)), arg)));
            }
        }
        // What the target needs and the edge does not leave it in a register must go to its slot.
        let (mut stores, unsaved) = (SmallVec::<[usize; 8]>::new(), exit.held & !exit.stored & !(kept & !entry.stored));
        let is_live = |number: &usize| self.liveness.contains(live_in, self.edges.pool[exit.start + number]);
        unsaved.iter().filter(is_live).for_each(|number| stores.push(number));
        if wanted.is_empty() && stores.is_empty() {
            return;
        }
        self.load_exit(edge.from as usize);
        let mut moved = RegSet::EMPTY;
        for &(to, source) in &wanted {
            self.moves.push(Move { to, from: self.place_of(source) });
            if let (Place::Register(number), Some(old)) = (to, self.reg_of(source))
                && self.edges.pool[entry.start + number] == source
                && self.word(source).born != first_number
                && !entry.stored.contains(number)
            {
                moved.insert(old);
            }
        }
        for &number in stores.iter().filter(|&&number| !moved.contains(number)) {
            if let to @ Place::Slot(_) = self.rest_of(self.holders[number]) {
                self.moves.push(Move { to, from: Place::Register(number) });
            }
        }
        if !self.moves.is_empty() {
            self.locked = RegSet::EMPTY;
            let steps = self.sequence();
            self.insert_on_edge(edge, &steps);
        }
    }

    /// The branch before which the copies of an edge can stand, so that no block has to run just for them.
    fn branch_to_precede(&self, edge: Edge, steps: &[Step]) -> Option<usize> {
        let (order, from) = (self.nesting.order(), edge.from as usize);
        let Edge { from: branching, index } = match *self.edges.entering(from) {
            _ if self.nesting.targets(from).len() == 2 => edge,
            [only] if self.body.ops(order[from]).len() == 1 && self.body.block_args(order[from]).is_empty() => only,
            _ => return None,
        };
        let (branching, other) = (branching as usize, 1 - index as usize);
        let (sibling, ends) = (self.nesting.targets(branching).nth(other)?, &self.edges.blocks[branching]);
        let stays_in_loop = self.nesting.loops_around(branching).next().is_none_or(|range| {
            range.contains(&from) && (from != branching || !range.contains(&sibling) || range.contains(&self.position))
        });
        let branch = self.body.terminator(order[branching]);
        let is_needed = |word| {
            self.liveness.contains(self.liveness.live_in(sibling), word)
                || self.body.successor_args(branch, other).contains(&word)
        };
        let exit = self.edges.exit(branching);
        let mut needed: RegSet =
            exit.held.iter().filter(|number| is_needed(self.edges.pool[exit.start + number])).collect();
        let read = self.body.own_operands(branch).iter().map(|&operand| self.body.reg(operand));
        read.filter(|reg| reg.is_physical() && reg.bank() == Some(self.bank))
            .for_each(|reg| needed.insert(reg.number()));
        let is_harmless = |step: &Step| match *step {
            Step::Copy(Move { to: Place::Register(to), from: Place::Register(_) | Place::Constant(_) }) => {
                !needed.contains(to)
            }
            Step::Swap(a, b) => !needed.contains(a) && !needed.contains(b),
            _ => false,
        };
        (stays_in_loop && !ends.has_copies && steps.iter().all(is_harmless)).then_some(branching)
    }

    fn insert_on_edge(&mut self, edge: Edge, steps: &[Step]) {
        let (mut ops, from) = (Vec::new(), self.nesting.order()[edge.from as usize]);
        let branch = self.body.terminator(from);
        self.maker.loc = self.body.loc(branch);
        self.emit_steps(steps, &mut ops);
        if let Some(position) = self.branch_to_precede(edge, steps) {
            self.edges.blocks[position].has_copies = true;
            insert_before_terminator(self.body, self.nesting.order()[position], ops);
        } else if self.body.successors(branch).len() == 1 {
            insert_before_terminator(self.body, from, ops);
        } else {
            self.spills.detours.push((branch, edge.index as usize, ops));
        }
    }

    /// Removes the bank's block arguments, and gives a block to the copies of each edge that needs one.
    pub(super) fn drop_block_arguments(&mut self) {
        let words = &self.survey.words;
        let is_mine = |value: &Value| words.get(value.index()).is_some_and(|word| word.is_mine);
        for &block in self.nesting.order()[1..].iter().filter(|_| !self.edges.indices.is_empty()) {
            let branch = self.body.terminator(block);
            if self.body.operands(branch).iter().any(is_mine) {
                self.body.edit_successors(branch, |_, _, _, args| args.retain(|arg| !is_mine(arg)));
            }
            self.body.block_args_mut(block).retain(|arg| !is_mine(arg));
        }
        for (branch, index, mut ops) in std::mem::take(&mut self.spills.detours) {
            let (detour, target) = (self.body.add_block(Body::ROOT, &[]), self.body.successors(branch)[index].block);
            ops.push(self.maker.branch(self.body, isa::s_branch, &[], &[target]));
            *self.body.ops_mut(detour) = ops;
            self.body.set_successor_block(branch, index, detour);
        }
    }
}
