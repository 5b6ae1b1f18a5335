//! Orders the instructions of each block: first for few registers, then for latency within the registers that cost
//! no occupancy.
//!
//! The first step runs only on crowded blocks, and its order is kept only if it is better. The second takes the nodes
//! in that order, but issues loads and their addresses early, and fills stalls with later work, as long as the words
//! that this keeps alive fit on top of what the order needs.

pub(crate) mod accumulators;
mod graph;
pub(crate) mod pair_lds;
mod pressure;
mod updates;

use stepwell_dialect_amdgpu::{Bank, Reg};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Result, Value};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use self::graph::{Graph, Link};
use crate::Processor;
use crate::function::{Budget, Record};
use crate::liveness::{Liveness, Pressure};
use crate::machine::{Machine, require_machine_code};

const SCALAR: usize = Bank::Scalar as usize;
const VECTOR: usize = Bank::Vector as usize;
const ACCUMULATOR: usize = Bank::Accumulator as usize;
/// The scalar words to stay within. Masks come on top.
const SCALAR_WORDS: i32 = 72;
/// The vector registers that alignment and copies may need beyond the live words.
const SLACK: i32 = 4;
/// How many ready nodes are weighed at each step, and how far ahead they may be.
const CANDIDATES: usize = 16;
const WINDOW: usize = 768;
/// The nodes that share one entry of the table of peaks.
const STRETCH: usize = 16;

fn sum(a: Pressure, b: Pressure) -> Pressure {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

fn greater(a: Pressure, b: Pressure) -> Pressure {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2])]
}

fn all_banks<'a>(body: &Body, nesting: &'a Nesting) -> Liveness<'a> {
    Liveness::new(body, nesting, |ty| !Reg::of(ty).is_physical() && Reg::of(ty).bank().is_some())
}

/// The most words that are live at once in each block, as its ops stand.
fn peaks(body: &Body, nesting: &Nesting, liveness: &Liveness<'_>) -> Vec<Pressure> {
    let (mut seen_in, mut live_out) = (vec![0; body.value_count()], Vec::new());
    let peak_of = |(position, &block): (usize, &Block)| {
        liveness.live_out_into(body, position, &mut live_out);
        let mut live = liveness.pressure(&live_out);
        let mut peak = live;
        for &op in body.ops(block).iter().rev().take_while(|_| position != 0) {
            let mut count = |value: Value, step: i32| {
                if let Some(bank) = body.unassigned_bank(value) {
                    let is_live = std::mem::replace(&mut seen_in[value.index()], position) == position
                        || liveness.contains(&live_out, value);
                    live[bank as usize] += if is_live == (step < 0) { step } else { 0 };
                }
            };
            body.results(op).for_each(|result| count(result, -1));
            body.operands(op).iter().for_each(|&operand| count(operand, 1));
            peak = greater(peak, live);
        }
        peak
    };
    nesting.order().iter().enumerate().map(peak_of).collect()
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body) = (function.env.target_as::<Processor>()?, &mut *function.body);
    let budget = Budget::of(cpu, function.cx, function.symbol, &Record::of(function.cx, function.symbol));
    let nesting = Nesting::of_arranged(body);
    let (liveness, mut scheduler) = (all_banks(body, &nesting), Scheduler::default());
    scheduler.graph.carried = updates::carried(body, &nesting);
    let mut peaks = peaks(body, &nesting, &liveness);
    for (position, &block) in nesting.order().iter().enumerate().skip(1) {
        let peak = peaks[position];
        let is_crowded = peak[SCALAR] > SCALAR_WORDS || peak[VECTOR] + peak[ACCUMULATOR] + SLACK > budget.free as i32;
        if is_crowded && body.ops(block).len() > 3 {
            scheduler.graph.build(body, block, position, &liveness);
            peaks[position] = scheduler.reduce_pressure(body, block);
        }
    }
    let peak = peaks.iter().copied().fold([0; 3], greater);
    let total = budget.tier(cpu, (peak[VECTOR] + peak[ACCUMULATOR] + SLACK / 2) as u32) as i32;
    // Going over a tier costs a wave, but going over the last one costs spills.
    let vectors = (total - peak[ACCUMULATOR]).min(256);
    let slack = if total == budget.most as i32 || vectors == 256 { SLACK + vectors / 12 } else { SLACK + vectors / 32 };
    let limits = [SCALAR_WORDS, vectors - slack, peak[ACCUMULATOR]];
    for (position, &block) in nesting.order().iter().enumerate().skip(1) {
        if body.ops(block).len() > 2 {
            if nesting.loops_around(position).next().is_some() {
                updates::delay(body, block, &scheduler.graph.carried);
            }
            scheduler.graph.build(body, block, position, &liveness);
            scheduler.hide_latency(body, block, limits);
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct State {
    /// The edges into the node that are not yet satisfied.
    waiting: u32,
    /// The slot from which it can issue without a stall.
    earliest: u32,
    /// The first of its edges in [`Scheduler::users`].
    first_user: u32,
    is_urgent: bool,
    is_done: bool,
    /// The words that it keeps alive by running ahead of its turn.
    advance: [i16; 3],
}

#[derive(Default)]
struct Scheduler {
    graph: Graph,
    order: Vec<u32>,
    uses_left: Vec<u32>,
    profile: Vec<Pressure>,
    states: Vec<State>,
    users: Vec<Link>,
    /// A bit for each node that can go next: all of them, and the urgent ones.
    ready: [Vec<u64>; 2],
}

/// The set bits from `from` on, up to the end of the window.
fn members(bits: &[u64], from: usize) -> impl Iterator<Item = usize> {
    let words = bits.iter().enumerate().skip(from / 64).take(WINDOW / 64).filter(|word| *word.1 != 0);
    words.flat_map(|(index, &word)| {
        let rests = std::iter::successors(Some(word), |&rest| Some(rest & (rest - 1)).filter(|&rest| rest != 0));
        rests.map(move |rest| 64 * index + rest.trailing_zeros() as usize)
    })
}

impl Scheduler {
    fn source_order(&mut self) -> Pressure {
        self.order.clear();
        self.order.extend(0..self.graph.nodes.len() as u32);
        self.graph.profile(&self.order, &mut self.uses_left, &mut self.profile)
    }

    fn apply(&self, body: &mut Body, block: Block) {
        let old = std::mem::take(body.ops_mut(block));
        let ranges = self.order.iter().map(|&node| &self.graph.nodes[node as usize].ops);
        let mut new = Vec::with_capacity(old.len());
        ranges.for_each(|range| new.extend(old[range.start as usize..range.end as usize].iter().copied()));
        *body.ops_mut(block) = new;
    }

    /// Turns the edges round, and marks the loads and what their addresses need.
    fn prepare(&mut self) {
        let (graph, count) = (&self.graph, self.graph.nodes.len());
        self.uses_left.iter_mut().zip(&graph.words).for_each(|(left, word)| *left = word.uses);
        self.order.clear();
        self.states.clear();
        self.states.resize(count + 1, State::default());
        graph.sources.iter().for_each(|link| self.states[link.0 as usize].first_user += 1);
        self.states.iter_mut().fold(0, |end, state| {
            state.first_user += end;
            state.first_user
        });
        self.users.resize(graph.sources.len(), (0, 0));
        self.ready.iter_mut().for_each(|bits| *bits = vec![0; count.div_ceil(64)]);
        for node in (0..count).rev() {
            let is_urgent = self.states[node].is_urgent || graph.nodes[node].is_load;
            (self.states[node].is_urgent, self.states[node].waiting) = (is_urgent, graph.sources_of(node).len() as u32);
            for &(source, latency) in graph.sources_of(node) {
                let state = &mut self.states[source as usize];
                (state.first_user, state.is_urgent) =
                    (state.first_user - 1, state.is_urgent || is_urgent && latency != 0);
                self.users[state.first_user as usize] = (node as u32, latency);
            }
        }
        // The terminator goes last, whatever it waits for.
        self.states[count - 1].waiting += 1;
        for node in 0..count {
            self.mark_if_ready(node);
        }
    }

    #[inline]
    fn mark_if_ready(&mut self, node: usize) {
        let state = self.states[node];
        self.ready[0][node / 64] |= u64::from(state.waiting == 0) << (node % 64);
        self.ready[1][node / 64] |= u64::from(state.waiting == 0 && state.is_urgent) << (node % 64);
    }

    fn hide_latency(&mut self, body: &mut Body, block: Block, limits: Pressure) {
        let peak = self.source_order();
        let stretches: Vec<Pressure> =
            self.profile.chunks(STRETCH).map(|stretch| stretch.iter().copied().fold([0; 3], greater)).collect();
        self.prepare();

        let (last, mut head, mut now, mut matrix_free, mut ahead) = (self.graph.nodes.len() - 1, 0, 0, 0, [0; 3]);
        while head < last {
            let earliest = |node: usize| {
                self.states[node].earliest.max(if self.graph.nodes[node].passes != 0 { matrix_free } else { 0 })
            };
            let fits = |node: usize| {
                let mut growth = [0; 3];
                self.graph.results_of(node).iter().for_each(|word| growth[usize::from(word.bank)] += 1);
                let is_within = |growth: Pressure, base: Pressure| {
                    (0..3).all(|bank| growth[bank] <= 0 || base[bank] + ahead[bank] + growth[bank] <= limits[bank])
                };
                node == head || is_within(growth, peak) || {
                    let ended = self.graph.operands_of(node).iter().filter(|&&word| self.uses_left[word as usize] == 1);
                    ended.for_each(|&word| growth[usize::from(self.graph.words[word as usize].bank)] -= 1);
                    is_within(growth, stretches[head / STRETCH..=node / STRETCH].iter().copied().fold([0; 3], greater))
                }
            };
            let urgent =
                members(&self.ready[1], head).take(CANDIDATES / 2).find(|&node| earliest(node) <= now && fits(node));
            let node = urgent.unwrap_or_else(|| {
                let mut best = head;
                for node in members(&self.ready[0], head).take(CANDIDATES) {
                    if earliest(best) <= now {
                        break;
                    } else if earliest(node) < earliest(best) && fits(node) {
                        best = node;
                    }
                }
                best
            });
            now = now.max(earliest(node)) + self.graph.nodes[node].ops.len() as u32;
            matrix_free = matrix_free.max(now - 1 + u32::from(self.graph.nodes[node].passes));
            let advance = self.graph.run(node, &mut self.uses_left).map(|change| change.max(0));
            (self.states[node].is_done, self.states[node].advance, ahead) =
                (true, advance.map(|words| words as i16), sum(ahead, advance));
            self.order.push(node as u32);
            self.ready.iter_mut().for_each(|bits| bits[node / 64] &= !(1 << (node % 64)));
            for index in self.states[node].first_user..self.states[node + 1].first_user {
                let (user, latency) = self.users[index as usize];
                let state = &mut self.states[user as usize];
                (state.waiting, state.earliest) = (state.waiting - 1, state.earliest.max(now - 1 + u32::from(latency)));
                self.mark_if_ready(user as usize);
            }
            while self.states[head].is_done {
                (ahead, head) = (sum(ahead, self.states[head].advance.map(|words| -i32::from(words))), head + 1);
            }
        }
        self.order.push(last as u32);
        self.apply(body, block);
    }
}
