//! Turns divergent branches into changes of `exec`. Afterwards the graph is the one that the wave follows.
//!
//! The wave walks the blocks in order, with a sorted list of the blocks where lanes wait and a mask for each. A block
//! takes its mask as `exec`, and is skipped if that is empty. An edge is a plain jump if it passes no waiting lanes;
//! otherwise its lanes join the list, and the wave goes to the list's first block. Masks are SSA values, which become
//! block arguments where paths meet.
//!
//! A block through which all lanes of its dominator must pass needs no mask of its own: it gets back the `exec` that
//! the dominator had. So an `if` costs two instructions, an `else` one more, and a loop one in each round.
//!
//! Where lanes wait at many blocks below one dominator, as after a loop with many exits, masks would fill the scalar
//! registers and every skip would pass them all on. There each lane notes the position that it goes to, its *ticket*,
//! in a vector register, and a block takes those lanes of its dominator that hold its ticket.

mod survey;
mod waiting;

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Bank, Flags, Format, Reg, isa};
use stepwell_ir::{Block, Body, Op, Opcode, Result, Value};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use self::survey::{Place, find_crowds, survey};
use self::waiting::{Lanes, List, Lists};
use crate::Processor;
use crate::allocate::lane_of;
use crate::function::{Budget, Record};
use crate::machine::{Machine, Maker, insert_before_terminator, require_machine_code};

/// A block of at most this many cheap instructions runs even with no lanes, since a branch would cost more.
const CHEAP_OPS: usize = 12;
/// What the wait for a read of LDS adds.
const LDS_READ_OPS: usize = 4;

/// Each skip passes on the masks that wait. Past this many, lanes take tickets, or a block runs with no lanes if it can.
const MANY_MASKS: usize = 16;

type Pair = [Value; 2];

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

struct Masker<'a> {
    body: &'a mut Body,
    nesting: &'a Nesting,
    maker: Maker,
    exec: Pair,
    has_inverting_save: bool,
    places: Vec<Place>,
    /// By position, the edges that have been sent there, and the block's `exec` if that was saved.
    arrivals: Vec<SmallVec<[Arrival; 2]>>,
    saved: Vec<Option<Pair>>,
    lists: Lists,
    /// The register for tickets, if any block takes them.
    tickets: Reg,
    position: usize,
    order: Vec<Block>,
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body) = (function.env.target_as::<Processor>()?, &mut *function.body);
    if body.code_blocks().iter().all(|&block| body.opcode(body.terminator(block)) != isa::branch_lanes) {
        return Ok(());
    }
    let (nesting, mut maker) = (Nesting::of_arranged(body), Maker::new());
    let (mut places, exec, order) = (survey(body, &nesting), maker.pair(body, Reg::EXEC), vec![body.entry()]);
    let (count, mut tickets) = (places.len(), Reg::OFF);
    if count > 2 * MANY_MASKS {
        // The first of the registers that are set aside for spilled masks, which tickets make fewer.
        let record = Record::of(function.cx, function.symbol);
        let limit = Budget::of(cpu, function.cx, function.symbol, &record).limit.saturating_sub(record.accumulators);
        if let Some((reg, _)) = lane_of(&Record { first_lanes: record.vectors, ..record }, 0)
            && (reg.number() as u32) < limit
            && find_crowds(body, &nesting, &mut places)
        {
            tickets = reg;
            Record::update(function.cx, function.symbol, |record| record.vectors = reg.number() as u32 + 1);
        }
    }
    let mut masker = Masker {
        body,
        nesting: &nesting,
        maker,
        exec,
        has_inverting_save: !cpu.is_gfx6(),
        places,
        arrivals: vec![SmallVec::new(); count],
        saved: vec![None; count],
        lists: Lists::with_capacity(count),
        tickets,
        position: 0,
        order,
    };
    masker.arrivals[1].push(Arrival { from: masker.body.entry(), index: 0, waiting: None, exec: Exec::Arriving });
    (1..count).for_each(|position| masker.block(position));
    *masker.body.blocks_mut(Body::ROOT) = masker.order;
    Ok(())
}

impl Masker<'_> {
    /// A list in which `change` has replaced the lanes that wait at `target`.
    fn update(&mut self, mut list: List, target: usize, change: impl FnOnce(&mut Self, Lanes) -> Lanes) -> List {
        let Place { rejoins, takes_tickets, .. } = self.places[target];
        if takes_tickets || rejoins && self.lists.contains(list, target) {
            return list;
        }
        let mut front = self.lists.take_before(&mut list, target);
        let old = self.lists.take(&mut list, target);
        front.push((target, if rejoins { Lanes::Implied } else { change(self, old) }));
        self.lists.link(front.into_iter(), list)
    }

    /// Gives the lanes that are active at the end of `block` a ticket for `target`, if a block on their way will look.
    fn give_tickets(&mut self, block: Block, target: usize) {
        if self.places[target].last_with_tickets > self.position {
            let ticket = self.maker.imm(self.body, target as u32);
            let op = self.maker.op(self.body, isa::v_mov_b32, self.tickets, &[ticket], 0);
            insert_before_terminator(self.body, block, [op]);
        }
    }

    /// Adds an instruction at the end of a block. It writes `exec`, or a new mask.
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
        if lanes.contains(&Lanes::Implied) {
            return Lanes::Implied;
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
            let target = arrivals.iter().map(|arrival| self.lists.first(arrival.waiting)).fold(usize::MAX, usize::min);
            let lanes: Vec<Lanes> =
                arrivals.iter_mut().map(|arrival| self.lists.take(&mut arrival.waiting, target)).collect();
            front.push((target, self.merge_lanes(block, arrivals, &lanes, false)));
        }
        self.lists.link(front.into_iter(), arrivals[0].waiting)
    }

    /// The `exec` of a block that was passed.
    fn saved_exec(&mut self, position: usize) -> Pair {
        let saved = self.saved[position]
            .unwrap_or_else(|| self.emit(self.nesting.order()[position], isa::s_mov_b64, false, &[self.exec]));
        *self.saved[position].insert(saved)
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
        self.arrivals[target].push(Arrival { from, index, waiting, exec });
    }

    /// Sends the active lanes of a block that ends in a jump to `target`, now or later.
    fn jump(&mut self, from: Block, target: usize, waiting: List) {
        self.give_tickets(from, target);
        if self.lists.first(waiting) >= target {
            return self.go(from, 0, target, waiting, Exec::Arriving);
        }
        let waiting = self.update(waiting, target, |this, lanes| this.with_active(from, lanes));
        self.go(from, 0, self.lists.first(waiting), waiting, Exec::Stale);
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
        if self.lists.lanes(waiting).take(2 * MANY_MASKS).filter(|&lanes| lanes != Lanes::Implied).count() < MANY_MASKS
        {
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
            .all(|target| target > position && self.places[target].destination >= self.lists.first(waiting));
        let reads_lds = |op: &&Op| self.body.row(**op).format == Format::Ds && self.body.results(**op).len() != 0;
        ops.len() <= CHEAP_OPS
            && ops.len() + LDS_READ_OPS * ops.iter().filter(reads_lds).count() <= CHEAP_OPS
            && leaves
            && ops.iter().all(|&op| self.is_harmless(op) && !self.body.row(op).format.is_vmem())
    }

    /// Sets `exec` for a block, skips it if that may be empty, and gives the list of lanes that go on waiting.
    fn enter(&mut self, position: usize) -> List {
        let (block, mut arrivals) = (self.nesting.order()[position], std::mem::take(&mut self.arrivals[position]));
        let mut own: SmallVec<[Lanes; 4]> =
            arrivals.iter_mut().map(|arrival| self.lists.take(&mut arrival.waiting, position)).collect();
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
        let Place { dominator, rejoins, takes_tickets, .. } = self.places[position];
        let has_lanes = |arrival: &Arrival| matches!(arrival.exec, Exec::Arriving | Exec::Filtered);
        if !is_masked || matches!(self.body.ops(block), &[only] if self.body.opcode(only) == isa::s_endpgm) {
            // The active lanes are the right ones, or no longer matter.
        } else if rejoins || takes_tickets {
            let saved = self.saved_exec(dominator);
            self.emit(head, isa::s_mov_b64, true, &[saved]);
            if takes_tickets {
                let sides = [self.maker.imm(self.body, position as u32), self.maker.reg(self.body, self.tickets)];
                let holders = self.emit(head, isa::v_cmp_eq_u32, false, &[sides]);
                self.emit(head, isa::s_mov_b64, true, &[holders]);
            }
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
        let has_lanes = waiting.is_none() || is_masked && rejoins;
        if !(has_lanes || self.is_cheap(position, waiting) || self.can_defer_skip(position, waiting)) {
            self.set_terminator(head, isa::s_cbranch_execz, &[block, block]);
            self.go(head, 0, self.lists.first(waiting), waiting, Exec::Empty);
        }
        waiting
    }

    /// Gives a divergent loop's header the masks of its exits as arguments.
    fn enter_loop(&mut self, position: usize, preheader: Arrival, mut waiting: List) -> List {
        let (header, mut exits) = (self.nesting.order()[position], std::mem::take(&mut self.places[position].exits));
        exits.retain(|&exit| !self.places[exit].takes_tickets);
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
            self.lists.take_before(&mut waiting, exit);
            let lanes = self.lists.take(&mut waiting, exit);
            if lanes != Lanes::Implied {
                let mask = self.mask(latch, lanes);
                self.pass(latch, 0, mask);
            }
        }
    }

    fn block(&mut self, position: usize) {
        let (block, Some(&first)) = (self.nesting.order()[position], self.arrivals[position].first()) else {
            return self.body.ops_mut(self.nesting.order()[position]).clear();
        };
        let branch = self.body.terminator(block);
        (self.position, self.maker.loc) = (position, self.body.loc(branch));
        let waiting = self.enter(position);
        let waiting = self.enter_loop(position, first, waiting);
        let waiting =
            self.lists.link(self.places[position].crowd.iter().map(|&target| (target, Lanes::Implied)), waiting);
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
                    if target < self.lists.first(waiting) && self.places[target].destination == target {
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
        self.give_tickets(block, yes.max(no));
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
        self.saved[position] = Some(exec);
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
        if self.lists.first(waiting) >= yes.min(no) {
            self.give_tickets(block, yes.min(no));
            self.go(block, 0, yes.min(no), waiting, Exec::Filtered)
        } else {
            self.jump(block, yes.min(no), waiting)
        }
    }
}
