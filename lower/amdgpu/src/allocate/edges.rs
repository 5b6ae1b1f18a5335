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

/// A word in a register, and whether its slot holds it too.
#[derive(Clone, Copy)]
struct Resident {
    word: Value,
    number: u16,
    is_saved: bool,
}

/// An edge: the position of its source, and which successor it is there.
#[derive(Clone, Copy)]
struct Edge {
    from: u32,
    index: u32,
}

#[derive(Clone, Default)]
struct Ends {
    /// The edges into the block, in the order of their sources.
    edges: SmallVec<[Edge; 2]>,
    /// Its residents in the pool at its start, if it is a loop's header; and at its end.
    entry: Range<usize>,
    exit: Range<usize>,
    /// Whether the copies of one of its edges stand before its branch.
    has_copies: bool,
}

pub(super) struct Edges {
    blocks: Vec<Ends>,
    pool: Vec<Resident>,
    /// For each block argument, its index.
    indices: Vec<u32>,
    /// The position whose exit the allocator's registers show, if any.
    loaded: Option<usize>,
}

impl Edges {
    pub fn new(body: &Body, nesting: &Nesting) -> Self {
        let (mut blocks, mut indices) = (vec![Ends::default(); nesting.order().len()], Vec::new());
        for (from, &block) in nesting.order().iter().enumerate() {
            for (target, index) in nesting.targets(body, from).zip(0..) {
                blocks[target].edges.push(Edge { from: from as u32, index });
            }
            for (arg, index) in body.block_args(block).iter().zip(0..).filter(|_| from != 0) {
                indices.resize(body.value_count(), 0);
                indices[arg.index()] = index;
            }
        }
        Self { blocks, pool: Vec::new(), indices, loaded: Some(0) }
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
        self.edges.blocks[position].edges.iter().filter_map(move |&edge| self.argument(edge, param))
    }

    /// The numbers of the branches to the block at `position`.
    pub(super) fn edge_numbers(&self, position: usize) -> impl Iterator<Item = u32> {
        self.edges.blocks[position].edges.iter().map(|edge| self.survey.starts[edge.from as usize + 1] - 1)
    }

    fn save(&mut self) -> Range<usize> {
        let (start, mut pool) = (self.edges.pool.len(), std::mem::take(&mut self.edges.pool));
        pool.extend(self.residents().map(|(word, number)| Resident {
            word,
            number: number as u16,
            is_saved: self.word(word).is_saved,
        }));
        self.edges.pool = pool;
        start..self.edges.pool.len()
    }

    fn load(&mut self, residents: Range<usize>) {
        for number in 0..self.count {
            if let Some(word) = self.holders[number].take() {
                self.word_mut(word).reg = NOWHERE;
            }
        }
        self.free = self.usable;
        for index in residents {
            let Resident { word, number, is_saved } = self.edges.pool[index];
            self.occupy(word, number.into());
            self.word_mut(word).is_saved = is_saved;
        }
    }

    fn load_exit(&mut self, position: usize) {
        if self.edges.loaded.replace(position) != Some(position) {
            self.load(self.edges.blocks[position].exit.clone());
        }
    }

    pub(super) fn enter_block(&mut self) {
        let (position, order) = (self.position, self.nesting.order());
        let mut edges = self.edges.blocks[position].edges.clone();
        edges.retain(|edge| (edge.from as usize) < position);
        // The block starts as one predecessor ends. That should be one where copies would cost a branch.
        let cost = |edge: &&Edge| {
            (
                self.body.block_successors(order[edge.from as usize]).len() > 1,
                self.body.ops(order[edge.from as usize]).len() == 1,
            )
        };
        let first = *edges.iter().rev().max_by_key(cost).expect("the blocks are reachable and in order");
        self.load_exit(first.from as usize);
        self.edges.loaded = None;
        let params: Vec<Value> =
            self.body.block_args(order[position]).iter().copied().filter(|&param| self.is_mine(param)).collect();
        let passed_in =
            |this: &Self, edge, param| this.argument(edge, param).map_or(NOWHERE, |arg| this.word(arg).last_reg);
        let hints: Vec<[u16; 2]> = params
            .iter()
            .map(|&param| [first, edges[edges.len() - 1]].map(|edge| passed_in(self, edge, param)))
            .collect();
        let live_in = self.liveness.live_in(position);
        for number in 0..self.count {
            if let Some(word) = self.holders[number].filter(|&word| !self.liveness.contains(live_in, word)) {
                self.release(word);
            }
        }
        let is_header = !self.nesting.loop_at(position).is_empty();
        if params.is_empty() && edges.len() == 1 && !is_header {
            return;
        }
        if is_header {
            self.prepare_for_loop(params.len());
        }
        // Arguments that can stay in their registers choose first.
        for keeps_register in [true, false] {
            for (&param, hints) in params.iter().zip(&hints) {
                if self.word(param).last_reg == NOWHERE
                    && !self.dies(param)
                    && (!keeps_register || self.free.contains(hints[0].into()))
                    && let Some(number) = self.choose(&[param], self.free, RegSet::EMPTY, hints)
                {
                    self.define(param, number);
                }
            }
        }
        for edge in edges.iter().filter(|_| edges.len() > 1) {
            for resident in &self.edges.pool[self.edges.blocks[edge.from as usize].exit.clone()] {
                self.survey.words[resident.word.index()].is_saved &= resident.is_saved;
            }
        }
        self.moves.clear();
        self.origins.clear();
        let entry = self.save();
        self.edges.blocks[position].entry = entry.clone();
        edges.iter().for_each(|&edge| self.connect(edge, position));
        self.load(entry);
        self.edges.loaded = None;
    }

    pub(super) fn leave_block(&mut self) {
        let position = self.position;
        self.edges.blocks[position].exit = self.save();
        self.edges.loaded = Some(position);
        let targets: SmallVec<[usize; 2]> = self.nesting.targets(self.body, position).collect();
        for (target, index) in targets.into_iter().zip(0..).filter(|&(target, _)| target <= position) {
            self.connect(Edge { from: position as u32, index }, target);
        }
    }

    /// Adds the copies that take an edge's source to what the block at `target` starts with.
    fn connect(&mut self, edge: Edge, target: usize) {
        self.load_exit(edge.from as usize);
        let (block, live_in, first_number) =
            (self.nesting.order()[target], self.liveness.live_in(target), self.survey.starts[target]);
        let (entry, mut kept) = (self.edges.blocks[target].entry.clone(), RegSet::EMPTY);
        let mut in_registers = SmallVec::<[bool; 32]>::from_elem(false, self.body.block_args(block).len());
        for index in entry {
            let Resident { word, number, is_saved } = self.edges.pool[index];
            let is_param = self.word(word).born == first_number;
            let source = if is_param { self.argument(edge, word).unwrap_or(word) } else { word };
            if is_param {
                in_registers[self.edges.indices[word.index()] as usize] = true;
            } else if let Some(old) = self.reg_of(word).filter(|_| !is_saved) {
                kept.insert(old);
            }
            if self.reg_of(source) != Some(number.into()) {
                self.moves.push(Move { to: Place::Register(number.into()), from: self.place_of(source) });
            }
        }
        for (&param, _) in self.body.block_args(block).iter().zip(in_registers).filter(|(_, is_placed)| !is_placed) {
            if let Some(arg) =
                self.argument(edge, param).filter(|_| self.is_mine(param) && self.word(param).mark != first_number)
            {
                self.moves.push(Move { to: Place::Slot(Some(param)), from: self.place_of(arg) });
            }
        }
        let unsaved = self.residents().filter(|&(word, number)| {
            !kept.contains(number) && !self.word(word).is_saved && self.liveness.contains(live_in, word)
        });
        let stores: Vec<Move> =
            unsaved.map(|(word, number)| Move { to: self.rest_of(word), from: Place::Register(number) }).collect();
        self.moves.extend(stores.into_iter().filter(|store| matches!(store.to, Place::Slot(_))));
        if !self.moves.is_empty() {
            self.locked = RegSet::EMPTY;
            let steps = self.sequence();
            self.insert_on_edge(edge, &steps);
        }
    }

    /// The branch before which the copies of an edge can stand, so that no block has to run just for them.
    fn branch_to_precede(&self, edge: Edge, steps: &[Step]) -> Option<usize> {
        let (order, from) = (self.nesting.order(), edge.from as usize);
        let Edge { from: branching, index } = match self.edges.blocks[from].edges[..] {
            _ if self.body.block_successors(order[from]).len() == 2 => edge,
            [only] if self.body.ops(order[from]).len() == 1 && self.body.block_args(order[from]).is_empty() => only,
            _ => return None,
        };
        let (branching, other) = (branching as usize, 1 - index as usize);
        let (sibling, ends) = (self.nesting.targets(self.body, branching).nth(other)?, &self.edges.blocks[branching]);
        let stays_in_loop = self.nesting.loops_around(branching).next().is_none_or(|range| {
            range.contains(&from) && (from != branching || !range.contains(&sibling) || range.contains(&self.position))
        });
        let branch = self.body.terminator(order[branching]);
        let is_needed = |word| {
            self.liveness.contains(self.liveness.live_in(sibling), word)
                || self.body.successor_args(branch, other).contains(&word)
        };
        let mut needed: RegSet = self.edges.pool[ends.exit.clone()]
            .iter()
            .filter(|resident| is_needed(resident.word))
            .map(|resident| resident.number.into())
            .collect();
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
        for &block in &self.nesting.order()[1..] {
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
