//! Which values are the same in all active lanes of a wave.
//!
//! A wave runs the blocks in their [`Nesting`] order. The lanes that a divergent branch sends to a block wait there
//! until the wave arrives, and so do those of any branch that would jump over waiting lanes. Divergence spreads
//! through operands, to the arguments of a block where lanes wait and paths meet, and to uses outside a loop that lanes
//! leave at different times. One sweep settles everything but loops, which are swept again a bounded number of times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use stepwell_dialects::abi::{self, ParamFlags};
use stepwell_dialects::{PointerType, Space, func, ptr, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Symbol, Traits, Value};

use super::Nesting;

/// After this many sweeps of one loop, all that it carries counts as divergent.
const SWEEPS: u8 = 6;
const DIVERGENT: u32 = 0;
const EVERYWHERE: u32 = u32::MAX;

/// The uniform values of a function. In an irreducible function, only those of the entry block are.
pub struct Uniformity {
    nesting: Option<Nesting>,
    /// For each value, the first position from which it is divergent.
    uniform_until: Vec<u32>,
    divergent_loops: Vec<bool>,
}

impl Uniformity {
    /// Analyses a function with any control flow.
    pub fn new(body: &Body, function: &Symbol) -> Self {
        Self::with_nesting(body, function, Nesting::new(body))
    }

    /// Analyses a function whose nesting is known.
    pub fn with_nesting(body: &Body, function: &Symbol, nesting: Option<Nesting>) -> Self {
        let mut uniform_until = vec![if nesting.is_some() { EVERYWHERE } else { DIVERGENT }; body.value_count()];
        let is_kernel = func::is_kernel(body.cx(), function);
        abi::for_each_argument(function, body, |arg, param| {
            let is_uniform = is_kernel || param.flags.contains(ParamFlags::INREG);
            uniform_until[arg.index()] = if is_uniform { EVERYWHERE } else { DIVERGENT };
        });
        let divergent_loops = match &nesting {
            Some(nesting) => Sweep::run(body, nesting, &mut uniform_until),
            None => {
                sweep_ops(body, body.entry(), 0, EVERYWHERE, &mut uniform_until);
                Vec::new()
            }
        };
        Self { nesting, uniform_until, divergent_loops }
    }

    /// The order that the analysis assumed; none for an irreducible function.
    pub fn nesting(&self) -> Option<&Nesting> {
        self.nesting.as_ref()
    }

    /// Whether a value is uniform where it is defined. One that is newer than the analysis is not.
    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        self.is_uniform_at(value, 0)
    }

    /// Whether a value is uniform where a reachable `block` uses it.
    #[inline]
    pub fn is_uniform_in(&self, value: Value, block: Block) -> bool {
        self.is_uniform_at(value, self.nesting.as_ref().map_or(0, |nesting| nesting.position(block)))
    }

    /// Whether a value is uniform where the block at `position` uses it.
    #[inline]
    pub fn is_uniform_at(&self, value: Value, position: usize) -> bool {
        self.uniform_until.get(value.index()).is_some_and(|&until| position < until as usize)
    }

    /// Whether lanes may leave the loop whose header is at `position` at different times.
    #[inline]
    pub fn is_divergent_loop(&self, position: usize) -> bool {
        self.divergent_loops[position]
    }
}

fn is_source_of_divergence(body: &Body, op: Op, traits: Traits) -> bool {
    traits.contains(Traits::DIVERGENT)
        || match body.opcode(op) {
            // One private address names other bytes in each lane, and a generic address may be private.
            ptr::Load => matches!(body.ty(body.operand(op, 0)).space(), Some(Space::GENERIC | Space::PRIVATE)),
            func::Call | sw::CallIndirect => true,
            _ => false,
        }
}

fn sweep_ops(body: &Body, block: Block, position: u32, until: u32, uniform_until: &mut [u32]) {
    for &op in body.ops(block) {
        // What an earlier sweep found divergent stays so.
        if position != 0 && body.results(op).next().is_none_or(|result| uniform_until[result.index()] == DIVERGENT) {
            continue;
        }
        let traits = body.traits(op);
        let is_uniform = traits.contains(Traits::UNIFORM)
            || body.operands(op).iter().all(|operand| position < uniform_until[operand.index()])
                && !is_source_of_divergence(body, op, traits);
        body.results(op).for_each(|result| uniform_until[result.index()] = if is_uniform { until } else { DIVERGENT });
    }
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    forward_edges: u32,
    back_edges: u32,
    is_waited_at: bool,
    /// For a header: lanes come back to it along different edges in one round.
    mixes_rounds: bool,
    /// For a header: something that its loop was swept under has changed.
    is_stale: bool,
    sweeps: u8,
}

struct Sweep<'a> {
    body: &'a Body,
    nesting: &'a Nesting,
    uniform_until: &'a mut [u32],
    states: Vec<BlockState>,
    divergent_loops: Vec<bool>,
    /// Twice the position of each block where lanes may wait; one less for the end of the loop before it.
    waiting: BinaryHeap<Reverse<usize>>,
}

impl<'a> Sweep<'a> {
    fn run(body: &'a Body, nesting: &'a Nesting, uniform_until: &'a mut [u32]) -> Vec<bool> {
        let count = nesting.order().len();
        let mut states = vec![BlockState::default(); count];
        for position in 0..count {
            for target in nesting.targets(position) {
                *if target > position { &mut states[target].forward_edges } else { &mut states[target].back_edges } +=
                    1;
            }
        }
        let (divergent_loops, waiting) = (vec![false; count], BinaryHeap::new());
        let mut sweep = Self { body, nesting, uniform_until, states, divergent_loops, waiting };
        let mut position = 0;
        while position < count {
            sweep.block(position);
            let mut ending = nesting.loops_around(position).take_while(|range| range.end == position + 1);
            let stale = ending.find(|range| sweep.states[range.start].is_stale);
            sweep.stop_waiting(2 * position + 2);
            position = stale.map_or(position + 1, |range| range.start);
        }
        sweep.divergent_loops
    }

    fn stop_waiting(&mut self, before: usize) {
        while self.waiting.peek().is_some_and(|first| first.0 < before) {
            self.waiting.pop();
        }
    }

    fn block(&mut self, position: usize) {
        self.stop_waiting(2 * position + 1);
        let block = self.nesting.order()[position];
        let state = &mut self.states[position];
        state.sweeps += u8::from(std::mem::take(&mut state.is_stale) && state.sweeps < SWEEPS);
        let mixes = state.is_waited_at && state.forward_edges > 1 || state.mixes_rounds || state.sweeps == SWEEPS;
        let mut loops = self.nesting.loops_around(position);
        let until = loops.find(|range| self.divergent_loops[range.start]).map_or(EVERYWHERE, |range| range.end as u32);
        for arg in self.body.block_args(block) {
            let slot = &mut self.uniform_until[arg.index()];
            *slot = if mixes { DIVERGENT } else { until.min(*slot) };
        }
        sweep_ops(self.body, block, position as u32, until, self.uniform_until);
        let terminator = self.body.terminator(block);
        let conditions = self.body.own_operands(terminator);
        let diverges = conditions.iter().any(|value| position >= self.uniform_until[value.index()] as usize);
        for (index, target) in self.nesting.targets(position).enumerate() {
            let used_at = self.edge(position, target, diverges);
            let params = self.body.block_args(self.nesting.order()[target]);
            let args = if params.is_empty() { &[] } else { self.body.successor_args(terminator, index) };
            for (arg, param) in args.iter().zip(params) {
                if used_at >= self.uniform_until[arg.index()] as usize {
                    let was_uniform = std::mem::replace(&mut self.uniform_until[param.index()], DIVERGENT) != DIVERGENT;
                    self.states[target].is_stale |= was_uniform && target <= position;
                }
            }
        }
    }

    /// Returns the position at which the edge's arguments must be uniform: past the divergent loops that it leaves.
    fn edge(&mut self, position: usize, target: usize, diverges: bool) -> usize {
        let place = if target > position { 2 * target } else { 2 * self.nesting.loop_at(target).end - 1 };
        let first = self.waiting.peek().map_or(usize::MAX, |first| first.0);
        let (mut waits, mut used_at) = (diverges || first < place, position.max(target));
        for range in self.nesting.loops_around(position).take_while(|range| !range.contains(&target)) {
            if (diverges || first < 2 * range.end) && !std::mem::replace(&mut self.divergent_loops[range.start], true) {
                self.states[range.start].is_stale = true;
            }
            if self.divergent_loops[range.start] {
                (waits, used_at) = (true, used_at.max(range.end));
            }
        }
        if waits {
            self.waiting.push(Reverse(place));
            let state = &mut self.states[target];
            state.is_waited_at |= target > position;
            if target <= position && state.back_edges > 1 && !state.mixes_rounds {
                (state.mixes_rounds, state.is_stale) = (true, true);
            }
        }
        used_at
    }
}
