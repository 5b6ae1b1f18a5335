//! Turns divergent branches into changes of `exec`. Afterwards the graph is the one that the wave follows.
//!
//! The wave walks the blocks in order, with a sorted list of the blocks where lanes wait and a mask for each. A block
//! takes its mask as `exec`, and is skipped if that is empty. An edge is a plain jump if it passes no waiting lanes;
//! otherwise its lanes join the list, and the wave goes to the list's first block. Masks are SSA values, which become
//! block arguments where paths meet.
//!
//! A block through which all lanes of its dominator must pass needs no mask of its own: it gets back the `exec` that
//! the dominator had. So an `if` costs two instructions, an `else` one more, and a loop one in each round.

use std::ops::Range;

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Bank, Flags, Format, Reg, isa};
use stepwell_ir::{Block, Body, Op, Opcode, Result, Value};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use crate::Processor;
use crate::machine::{DIVERGENT_LOOP, Machine, Maker, insert_before_terminator, require_machine_code};

/// A block of at most this many cheap instructions runs even with no lanes, since a branch would cost more.
const CHEAP_OPS: usize = 12;
/// What the wait for a read of LDS adds.
const LDS_READ_OPS: usize = 4;

/// Each skip passes on the masks that wait. From this many on, a block runs with no lanes if it can.
const MANY_MASKS: usize = 16;

type Pair = [Value; 2];

/// The lanes that wait at a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    None,
    /// All lanes of the block's dominator, in the end.
    Rejoining,
    Mask(Pair),
    /// `exec & condition`, or `exec & ~condition`, not yet computed.
    Part {
        exec: Pair,
        condition: Pair,
        holds: bool,
    },
}

/// An entry of a list of waiting lanes. Lists share their tails.
#[derive(Clone, Copy)]
struct Entry {
    target: usize,
    lanes: Lanes,
    next: List,
}

type List = Option<usize>;

/// What `exec` holds on an edge.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exec {
    /// Lanes for the edge's block, and at least one.
    Arriving,
    /// Lanes for the edge's block, perhaps none.
    Filtered,
    Empty,
    /// Lanes that wait elsewhere.
    Stale,
}

#[derive(Clone, Copy)]
struct Arrival {
    from: Block,
    index: usize,
    waiting: List,
    exec: Exec,
}

#[derive(Clone, Default)]
struct Place {
    arrivals: SmallVec<[Arrival; 2]>,
    /// The block that edges to this one go to, past blocks that do nothing.
    destination: usize,
    /// For a block that all lanes of a dominator reach, the dominator.
    rejoins: Option<usize>,
    /// Whether a later block takes over its `exec`, and so counts on that having lanes.
    is_rejoined: bool,
    /// Its `exec`, if that was saved.
    saved: Option<Pair>,
    /// For the header of a divergent loop, the blocks that its exits lead to.
    exits: Vec<usize>,
}

struct Masker<'a> {
    body: &'a mut Body,
    nesting: &'a Nesting,
    maker: Maker,
    exec: Pair,
    has_inverting_save: bool,
    places: Vec<Place>,
    entries: Vec<Entry>,
    order: Vec<Block>,
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body) = (function.env.target_as::<Processor>()?, &mut *function.body);
    if body.code_blocks().iter().all(|&block| body.opcode(body.terminator(block)) != isa::branch_lanes) {
        return Ok(());
    }
    let (nesting, mut maker) = (Nesting::of_arranged(body), Maker::new());
    let (places, exec, order) = (survey(body, &nesting), maker.pair(body, Reg::EXEC), vec![body.entry()]);
    let mut masker = Masker {
        body,
        nesting: &nesting,
        maker,
        exec,
        has_inverting_save: !cpu.is_gfx6(),
        places,
        entries: Vec::with_capacity(nesting.order().len()),
        order,
    };
    masker.places[1].arrivals.push(Arrival {
        from: masker.body.entry(),
        index: 0,
        waiting: None,
        exec: Exec::Arriving,
    });
    (1..nesting.order().len()).for_each(|position| masker.block(position));
    *masker.body.blocks_mut(Body::ROOT) = masker.order;
    Ok(())
}

fn survey(body: &Body, nesting: &Nesting) -> Vec<Place> {
    let (order, count) = (nesting.order(), nesting.order().len());
    let (mut places, mut edges_to) = (vec![Place::default(); count], vec![0; count]);
    (0..count).flat_map(|position| nesting.targets(position)).for_each(|target| edges_to[target] += 1);
    // The furthest block that anything before each block, within its parent's subtree, branches to.
    let mut reach: Vec<usize> = (0..count).map(|position| nesting.targets(position).fold(0, usize::max)).collect();
    let own_reach = reach.clone();
    (1..count)
        .rev()
        .for_each(|position| reach[nesting.parent(position)] = reach[nesting.parent(position)].max(reach[position]));
    let mut so_far = own_reach;
    for position in 1..count {
        let parent = nesting.parent(position);
        let has_left_loop = !nesting.loop_at(parent).is_empty() && !nesting.loop_at(parent).contains(&position);
        places[position].rejoins = (so_far[parent] <= position).then_some(parent - usize::from(has_left_loop));
        places[position].rejoins.inspect(|&dominator| places[dominator].is_rejoined = true);
        so_far[parent] = so_far[parent].max(reach[position]);
    }
    for position in (1..count).rev() {
        let (block, branch) = (order[position], body.terminator(order[position]));
        let is_idle = body
            .ops(block)
            .iter()
            .all(|&op| op == branch || body.opcode(op) == isa::undef && body.reg(body.result(op)).is_physical());
        let next = nesting
            .targets(position)
            .next()
            .filter(|&next| next > position && edges_to[next] > 1 && nesting.loop_at(next).is_empty());
        let is_bare = is_idle
            && body.opcode(branch) == isa::s_branch
            && body.operands(branch).is_empty()
            && body.block_args(block).is_empty();
        let skips = |next: &usize| {
            is_bare
                && nesting.loop_at(position).is_empty()
                && (edges_to[position] == 1 || places[*next].rejoins.is_some())
        };
        places[position].destination = next.filter(skips).map_or(position, |next| places[next].destination);
    }
    for position in 1..count {
        for target in nesting.targets(position) {
            let is_divergent =
                |range: &Range<usize>| body.raw_props(body.terminator(order[range.end - 1])) == DIVERGENT_LOOP;
            for range in
                nesting.loops_around(position).take_while(|range| !range.contains(&target)).filter(is_divergent)
            {
                let destination = places[target].destination;
                places[range.start].exits.push(destination);
            }
        }
    }
    places
}

impl Masker<'_> {
    fn first(&self, list: List) -> usize {
        list.map_or(usize::MAX, |entry| self.entries[entry].target)
    }

    fn link(&mut self, entries: impl DoubleEndedIterator<Item = (usize, Lanes)>, tail: List) -> List {
        entries.rev().fold(tail, |next, (target, lanes)| {
            self.entries.push(Entry { target, lanes, next });
            Some(self.entries.len() - 1)
        })
    }

    /// Takes the lanes that wait at `target` off the front of a list.
    fn take(&self, list: &mut List, target: usize) -> Lanes {
        let Some(entry) = list.map(|entry| self.entries[entry]).filter(|entry| entry.target == target) else {
            return Lanes::None;
        };
        *list = entry.next;
        entry.lanes
    }

    /// A list in which `change` has replaced the lanes that wait at `target`.
    fn update(&mut self, mut list: List, target: usize, change: impl FnOnce(&mut Self, Lanes) -> Lanes) -> List {
        let (original, mut front) = (list, SmallVec::<[(usize, Lanes); 4]>::new());
        while let first = self.first(list)
            && first < target
        {
            front.push((first, self.take(&mut list, first)));
        }
        let old = self.take(&mut list, target);
        let new = if self.places[target].rejoins.is_some() { Lanes::Rejoining } else { change(self, old) };
        front.push((target, new));
        if new == old && old != Lanes::None { original } else { self.link(front.into_iter(), list) }
    }

    /// Adds a 64-bit scalar instruction at the end of a block. It writes `exec`, or a new mask.
    fn emit(&mut self, block: Block, opcode: Opcode, sets_exec: bool, sources: &[Pair]) -> Pair {
        let result = if sets_exec { Reg::EXEC } else { Reg::of(Bank::Scalar.ty()) };
        let op = self.maker.op(self.body, opcode, result, sources.as_flattened(), 0);
        insert_before_terminator(self.body, block, [op]);
        [self.body.nth_result(op, 0), self.body.nth_result(op, 1)]
    }

    /// The instruction and the sources that compute some lanes.
    fn recipe(&mut self, lanes: Lanes) -> (Opcode, SmallVec<[Pair; 2]>) {
        match lanes {
            Lanes::Mask(mask) => (isa::s_mov_b64, [mask][..].into()),
            Lanes::Part { exec, condition, holds } => {
                (if holds { isa::s_and_b64 } else { isa::s_andn2_b64 }, [exec, condition].into())
            }
            _ => (isa::s_mov_b64, [[self.maker.imm(self.body, 0); 2]][..].into()),
        }
    }

    fn mask(&mut self, block: Block, lanes: Lanes) -> Pair {
        if let Lanes::Mask(mask) = lanes {
            return mask;
        }
        let (opcode, sources) = self.recipe(lanes);
        self.emit(block, opcode, false, &sources)
    }

    /// Some lanes and those that are active at the end of `block`.
    fn with_active(&mut self, block: Block, lanes: Lanes) -> Lanes {
        Lanes::Mask(match lanes {
            Lanes::None => self.emit(block, isa::s_mov_b64, false, &[self.exec]),
            _ => {
                let mask = self.mask(block, lanes);
                self.emit(block, isa::s_or_b64, false, &[mask, self.exec])
            }
        })
    }

    fn pass(&mut self, from: Block, index: usize, mask: Pair) {
        self.body.edit_successors(self.body.terminator(from), |_, successor, _, args| {
            args.extend(mask.into_iter().filter(|_| successor == index))
        });
    }

    /// The lanes that wait at a block, given those on each edge into `block`.
    fn merge_lanes(&mut self, block: Block, arrivals: &[Arrival], lanes: &[Lanes], is_header: bool) -> Lanes {
        if lanes.contains(&Lanes::Rejoining) {
            return Lanes::Rejoining;
        }
        if !is_header && lanes.iter().all(|other| *other == lanes[0]) {
            return lanes[0];
        }
        for (arrival, &lanes) in arrivals.iter().zip(lanes) {
            let mask = self.mask(arrival.from, lanes);
            self.pass(arrival.from, arrival.index, mask);
        }
        Lanes::Mask([(); 2].map(|()| self.body.add_block_arg(block, Bank::Scalar.ty())))
    }

    fn merge_lists(&mut self, block: Block, arrivals: &mut [Arrival]) -> List {
        let mut front = Vec::new();
        while arrivals.iter().any(|arrival| arrival.waiting != arrivals[0].waiting) {
            let target = arrivals.iter().map(|arrival| self.first(arrival.waiting)).fold(usize::MAX, usize::min);
            let lanes: Vec<Lanes> =
                arrivals.iter_mut().map(|arrival| self.take(&mut arrival.waiting, target)).collect();
            front.push((target, self.merge_lanes(block, arrivals, &lanes, false)));
        }
        self.link(front.into_iter(), arrivals[0].waiting)
    }

    /// The `exec` of a block that was passed.
    fn saved_exec(&mut self, position: usize) -> Pair {
        let saved = self.places[position]
            .saved
            .unwrap_or_else(|| self.emit(self.nesting.order()[position], isa::s_mov_b64, false, &[self.exec]));
        *self.places[position].saved.insert(saved)
    }

    fn new_block(&mut self, jump_to: Block) -> Block {
        let (block, jump) = (self.body.create_block(), self.maker.branch(self.body, isa::s_branch, &[], &[jump_to]));
        self.body.ops_mut(block).push(jump);
        self.order.push(block);
        block
    }

    fn set_terminator(&mut self, block: Block, opcode: Opcode, targets: &[Block]) {
        let branch = self.maker.branch(self.body, opcode, &[], targets);
        self.body.ops_mut(block).pop();
        self.body.ops_mut(block).push(branch);
    }

    /// Sends one edge to the block at `target`.
    fn go(&mut self, from: Block, index: usize, target: usize, waiting: List, exec: Exec) {
        self.body.set_successor_block(self.body.terminator(from), index, self.nesting.order()[target]);
        self.places[target].arrivals.push(Arrival { from, index, waiting, exec });
    }

    /// Sends the active lanes of a block that ends in a jump to `target`, now or later.
    fn jump(&mut self, from: Block, target: usize, waiting: List) {
        if self.first(waiting) >= target {
            return self.go(from, 0, target, waiting, Exec::Arriving);
        }
        let waiting = self.update(waiting, target, |this, lanes| this.with_active(from, lanes));
        self.go(from, 0, self.first(waiting), waiting, Exec::Stale);
    }

    /// Whether an op can run with no lanes.
    fn is_harmless(&self, op: Op) -> bool {
        let row = self.body.row(op);
        let needs_lanes =
            matches!(self.body.opcode(op), isa::v_readfirstlane_b32 | isa::v_readlane_b32 | isa::v_writelane_b32);
        let writes_special =
            self.body.results(op).next().is_some_and(|result| self.body.reg(result) == crate::function::STACK_POINTER);
        !(row.has(Flags::EFFECT | Flags::BRANCH | Flags::END)
            || needs_lanes
            || writes_special
            || matches!(row.format, Format::Smem | Format::Mfma))
    }

    /// Whether many masks wait, and a block can leave its skip to the one after its divergent branch.
    fn can_defer_skip(&self, position: usize, waiting: List) -> bool {
        let entries = std::iter::successors(waiting, |&entry| self.entries[entry].next).take(2 * MANY_MASKS);
        if entries.filter(|&entry| self.entries[entry].lanes != Lanes::Rejoining).count() < MANY_MASKS {
            return false;
        }
        let Some((&branch, ops)) = self.body.ops(self.nesting.order()[position]).split_last() else { return false };
        let mut destinations = self.nesting.targets(position).map(|target| self.places[target].destination);
        self.body.opcode(branch) == isa::branch_lanes
            && destinations.next() != destinations.next()
            && !self.places[position].is_rejoined
            && self.nesting.loop_at(position).is_empty()
            && ops.iter().all(|&op| self.is_harmless(op) || self.body.opcode(op) == isa::soft_wait)
    }

    /// Whether a block can run with no lanes, and is over sooner than a branch.
    fn is_cheap(&self, position: usize, waiting: List) -> bool {
        let ops = self.body.ops(self.nesting.order()[position]);
        let leaves = self
            .nesting
            .targets(position)
            .all(|target| target > position && self.places[target].destination >= self.first(waiting));
        let reads_lds = |op: &&Op| self.body.row(**op).format == Format::Ds && self.body.results(**op).len() != 0;
        ops.len() <= CHEAP_OPS
            && ops.len() + LDS_READ_OPS * ops.iter().filter(reads_lds).count() <= CHEAP_OPS
            && leaves
            && ops.iter().all(|&op| self.is_harmless(op) && !self.body.row(op).format.is_vmem())
    }

    /// Sets `exec` for a block, skips it if that may be empty, and gives the list of lanes that go on waiting.
    fn enter(&mut self, position: usize) -> List {
        let (block, mut arrivals) =
            (self.nesting.order()[position], std::mem::take(&mut self.places[position].arrivals));
        let mut own: SmallVec<[Lanes; 4]> =
            arrivals.iter_mut().map(|arrival| self.take(&mut arrival.waiting, position)).collect();
        let is_masked = own.iter().any(|&lanes| lanes != Lanes::None)
            || arrivals.iter().any(|arrival| matches!(arrival.exec, Exec::Stale | Exec::Empty));
        if !is_masked && arrivals.iter().all(|arrival| arrival.exec == Exec::Arriving) {
            return self.merge_lists(block, &mut arrivals);
        }
        let head = match arrivals[..] {
            [only] if self.body.block_successors(only.from).len() == 1 && self.body.block_args(block).is_empty() => {
                only.from
            }
            _ => {
                let head = self.new_block(block);
                arrivals.iter().for_each(|arrival| {
                    self.body.set_successor_block(self.body.terminator(arrival.from), arrival.index, head)
                });
                head
            }
        };
        let waiting = self.merge_lists(head, &mut arrivals);
        let (rejoins, has_lanes) = (self.places[position].rejoins, |arrival: &Arrival| {
            matches!(arrival.exec, Exec::Arriving | Exec::Filtered)
        });
        if !is_masked || matches!(self.body.ops(block), &[only] if self.body.opcode(only) == isa::s_endpgm) {
            // The active lanes are the right ones, or no longer matter.
        } else if let Some(dominator) = rejoins {
            let saved = self.saved_exec(dominator);
            self.emit(head, isa::s_mov_b64, true, &[saved]);
        } else if arrivals.iter().any(has_lanes) && arrivals.iter().all(|arrival| arrival.exec != Exec::Stale) {
            let lanes = self.merge_lanes(head, &arrivals, &own, false);
            let mask = self.mask(head, lanes);
            self.emit(head, isa::s_or_b64, true, &[self.exec, mask]);
        } else {
            for (arrival, lanes) in arrivals.iter().zip(&mut own).filter(|(arrival, _)| has_lanes(arrival)) {
                *lanes = self.with_active(arrival.from, *lanes);
            }
            let lanes = self.merge_lanes(head, &arrivals, &own, false);
            let (opcode, sources) = self.recipe(lanes);
            self.emit(head, opcode, true, &sources);
        }
        let has_lanes = waiting.is_none() || is_masked && rejoins.is_some();
        if !(has_lanes || self.is_cheap(position, waiting) || self.can_defer_skip(position, waiting)) {
            self.set_terminator(head, isa::s_cbranch_execz, &[block, block]);
            self.go(head, 0, self.first(waiting), waiting, Exec::Empty);
        }
        waiting
    }

    /// Gives a divergent loop's header the masks of its exits as arguments.
    fn enter_loop(&mut self, position: usize, preheader: Arrival, mut waiting: List) -> List {
        let (header, mut exits) = (self.nesting.order()[position], std::mem::take(&mut self.places[position].exits));
        exits.sort_unstable();
        exits.dedup();
        for &exit in &exits {
            waiting = self.update(waiting, exit, |this, lanes| this.merge_lanes(header, &[preheader], &[lanes], true));
        }
        self.places[position].exits = exits;
        waiting
    }

    fn repeat_loop(&mut self, latch: Block, header: usize, mut waiting: List) {
        for exit in std::mem::take(&mut self.places[header].exits) {
            while let first = self.first(waiting)
                && first < exit
            {
                self.take(&mut waiting, first);
            }
            let lanes = self.take(&mut waiting, exit);
            if lanes != Lanes::Rejoining {
                let mask = self.mask(latch, lanes);
                self.pass(latch, 0, mask);
            }
        }
    }

    fn block(&mut self, position: usize) {
        let (block, Some(&first)) = (self.nesting.order()[position], self.places[position].arrivals.first()) else {
            return self.body.ops_mut(self.nesting.order()[position]).clear();
        };
        let branch = self.body.terminator(block);
        self.maker.loc = self.body.loc(branch);
        let waiting = self.enter(position);
        let waiting = self.enter_loop(position, first, waiting);
        self.order.push(block);
        let targets: SmallVec<[usize; 2]> = self.nesting.targets(position).collect();
        match targets[..] {
            [header] if header <= position => self.repeat_loop(block, header, waiting),
            [target] => self.jump(block, self.places[target].destination, waiting),
            [yes, no] if self.body.opcode(branch) == isa::branch_lanes => {
                self.diverge(position, [yes, no].map(|target| self.places[target].destination), waiting)
            }
            _ => {
                for (index, target) in targets.into_iter().enumerate() {
                    if target < self.first(waiting) && self.places[target].destination == target {
                        self.go(block, index, target, waiting, Exec::Arriving);
                    } else {
                        // Masks may have to be computed on the edge, which `scc` must not be live across.
                        let edge = self.new_block(block);
                        self.body.set_successor_block(branch, index, edge);
                        self.jump(edge, self.places[target].destination, waiting);
                    }
                }
            }
        }
    }

    /// Leaves the lanes for the later target waiting, and goes on with the others.
    fn diverge(&mut self, position: usize, [yes, no]: [usize; 2], waiting: List) {
        let block = self.nesting.order()[position];
        let branch = self.body.terminator(block);
        let condition = [self.body.operand(branch, 0), self.body.operand(branch, 1)];
        self.set_terminator(block, isa::s_branch, &[block]);
        if yes == no {
            return self.jump(block, yes, waiting);
        }
        let exec = if yes < no || self.has_inverting_save {
            self.emit(
                block,
                if yes < no { isa::s_and_saveexec_b64 } else { isa::s_andn1_saveexec_b64 },
                false,
                &[condition],
            )
        } else {
            let exec = self.emit(block, isa::s_mov_b64, false, &[self.exec]);
            self.emit(block, isa::s_andn2_b64, true, &[self.exec, condition]);
            exec
        };
        self.places[position].saved = Some(exec);
        let is_clean = self
            .body
            .def_op(condition[0])
            .is_some_and(|op| self.body.row(op).format == Format::Vopc && self.body.ops(block).contains(&op));
        let leaving = if is_clean && yes > no {
            Lanes::Mask(condition)
        } else {
            Lanes::Part { exec, condition, holds: yes > no }
        };
        let waiting = self.update(waiting, yes.max(no), |this, lanes| {
            if lanes == Lanes::None {
                return leaving;
            }
            let masks = [lanes, leaving].map(|lanes| this.mask(block, lanes));
            Lanes::Mask(this.emit(block, isa::s_or_b64, false, &masks))
        });
        if self.first(waiting) >= yes.min(no) {
            self.go(block, 0, yes.min(no), waiting, Exec::Filtered)
        } else {
            self.jump(block, yes.min(no), waiting)
        }
    }
}
