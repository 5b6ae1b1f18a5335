//! Orders the instructions of each block: first for few registers, then for latency within the registers that cost
//! no occupancy.
//!
//! The first step runs only on crowded blocks, and its order is kept only if it is better. The second takes the nodes
//! in that order, but issues loads and their addresses early, and fills stalls with later work, as long as the words
//! that this keeps alive fit on top of what the order needs.

pub(crate) mod accumulators;
mod graph;
mod latency;
mod live;
pub(crate) mod pair_lds;
mod pressure;
mod updates;

use std::cell::LazyCell;

use stepwell_ir::{Body, Result};
use stepwell_passes::Function;
use stepwell_passes::analysis::Nesting;

use self::graph::{Graph, STRETCH};
use self::live::{ACCUMULATOR, NOTHING, SCALAR, VECTOR, all_banks, difference, greater, one, sum};
use crate::Processor;
use crate::function::{Budget, Record};
use crate::liveness::{Liveness, Pressure};
use crate::machine::{Machine, require_machine_code};

/// The scalar words to stay within. Masks come on top.
const SCALAR_WORDS: i32 = 72;
/// The vector registers that alignment and copies may need beyond the live words.
const SLACK: i32 = 4;
/// How many ready nodes are weighed at each step, and how far ahead they may be.
const CANDIDATES: usize = 16;
const WINDOW: usize = 768;
const NO_EDGE: u32 = u32::MAX;

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body) = (function.env.target_as::<Processor>()?, &mut *function.body);
    let budget = Budget::of(cpu, function.cx, function.symbol, &Record::of(function.cx, function.symbol));
    let nesting = Nesting::of_arranged(body);
    let liveness = all_banks(body, &nesting);
    let longest = body.code_blocks().iter().map(|&block| body.ops(block).len()).fold(0, usize::max);
    let mut scheduler = Scheduler {
        nesting: &nesting,
        liveness: &liveness,
        graph: Graph::new(body, longest, updates::carried(body, &nesting)),
        order: Vec::with_capacity(longest),
        uses_left: Vec::with_capacity(2 * longest),
        states: Vec::with_capacity(longest),
        users: Vec::with_capacity(3 * longest),
        ready: Default::default(),
    };
    let mut peaks = liveness.peaks.clone();
    for (position, &block) in nesting.order().iter().enumerate().skip(1) {
        let peak = peaks[position];
        let is_crowded = peak[SCALAR] > SCALAR_WORDS || peak[VECTOR] + peak[ACCUMULATOR] + SLACK > budget.free as i32;
        if is_crowded && body.ops(block).len() > 3 {
            scheduler.graph.build(body, &nesting, position, &liveness);
            peaks[position] = scheduler.reduce_pressure(body, position, peak);
        }
    }
    let peak = peaks.iter().copied().fold(NOTHING, greater);
    let total = budget.tier(cpu, (peak[VECTOR] + peak[ACCUMULATOR] + SLACK / 2) as u32) as i32;
    // Going over a tier costs a wave, but going over the last one costs spills.
    let vectors = (total - peak[ACCUMULATOR]).min(256);
    let slack = if total == budget.most as i32 || vectors == 256 { SLACK + vectors / 12 } else { SLACK + vectors / 32 };
    let limits = [SCALAR_WORDS, vectors - slack, peak[ACCUMULATOR], 0];
    for (position, &block) in nesting.order().iter().enumerate().skip(1) {
        if body.ops(block).len() > 2 {
            if nesting.loops_around(position).next().is_some() {
                updates::delay(body, block, &scheduler.graph.carried);
            }
            scheduler.graph.build(body, &nesting, position, &liveness);
            if scheduler.graph.can_stall {
                scheduler.hide_latency(body, position, peaks[position], limits);
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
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
    advance: Pressure,
}

/// An edge to a node, in the list of those from one source.
#[derive(Clone, Copy)]
struct User {
    node: u32,
    latency: u8,
    next: u32,
}

/// Nodes that can go next.
#[derive(Default)]
struct Ready {
    bits: Vec<u64>,
    count: usize,
}

impl Ready {
    #[inline]
    fn insert(&mut self, node: usize) {
        self.bits[node / 64] |= 1 << (node % 64);
        self.count += 1;
    }

    #[inline]
    fn remove(&mut self, node: usize) {
        self.bits[node / 64] &= !(1 << (node % 64));
        self.count -= 1;
    }

    /// At most so many of the nodes, which are all from `head` on, up to the end of the window.
    #[inline]
    fn first(&self, most: usize, head: usize) -> impl Iterator<Item = usize> {
        let (mut left, mut next, mut bits) = (self.count.min(most), head / 64, 0u64);
        let words = &self.bits[..self.bits.len().min(next + WINDOW / 64)];
        std::iter::from_fn(move || {
            left = left.checked_sub(1)?;
            while bits == 0 {
                (bits, next) = (*words.get(next)?, next + 1);
            }
            let lowest = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(64 * (next - 1) + lowest)
        })
    }
}

struct Scheduler<'a> {
    nesting: &'a Nesting,
    liveness: &'a Liveness<'a>,
    graph: Graph,
    order: Vec<u32>,
    uses_left: Vec<u32>,
    states: Vec<State>,
    users: Vec<User>,
    /// All nodes that can go next, and the urgent ones.
    ready: [Ready; 2],
}

fn users_from(users: &[User], first: u32) -> impl Iterator<Item = &User> {
    std::iter::successors(users.get(first as usize), |user| users.get(user.next as usize))
}

/// The words that are live when a block starts.
fn incoming(body: &Body, nesting: &Nesting, liveness: &Liveness<'_>, position: usize) -> Pressure {
    let args = body.block_args(nesting.order()[position]).iter().filter_map(|&arg| body.unassigned_bank(arg));
    args.map(one).fold(liveness.pressure(liveness.live_in(position)), sum)
}

#[inline]
fn mark_ready([all, urgent]: &mut [Ready; 2], node: usize, state: &State) {
    all.insert(node);
    if state.is_urgent {
        urgent.insert(node);
    }
}

impl Scheduler<'_> {
    fn apply(&self, body: &mut Body, position: usize) {
        let ops = body.ops_mut(self.nesting.order()[position]);
        let old = std::mem::replace(ops, Vec::with_capacity(ops.len() + ops.len() / 4));
        for &node in &self.order {
            let range = &self.graph.nodes[node as usize].ops;
            old[range.start as usize..range.end as usize].iter().for_each(|&op| ops.push(op));
        }
    }

    /// Turns the edges round, and marks the loads and what their addresses need.
    fn prepare(&mut self) {
        let (graph, count) = (&self.graph, self.graph.nodes.len());
        self.uses_left.clear();
        self.uses_left.extend(graph.words.iter().map(|word| word.uses));
        self.order.clear();
        self.users.clear();
        self.states.clear();
        self.states.extend(graph.nodes.iter().map(|node| State {
            waiting: node.sources.len() as u32,
            earliest: 0,
            first_user: NO_EDGE,
            is_urgent: node.is_load,
            is_done: false,
            advance: NOTHING,
        }));
        for ready in &mut self.ready {
            ready.bits.clear();
            ready.bits.resize(count.div_ceil(64), 0);
            ready.count = 0;
        }
        // The terminator goes last, whatever it waits for.
        self.states[count - 1].waiting += 1;
        for node in (0..count).rev() {
            let is_urgent = self.states[node].is_urgent;
            if self.states[node].waiting == 0 {
                mark_ready(&mut self.ready, node, &self.states[node]);
            }
            for &(source, latency) in graph.sources_of(node) {
                let state = &mut self.states[source as usize];
                state.is_urgent |= is_urgent && latency != 0;
                let next = std::mem::replace(&mut state.first_user, self.users.len() as u32);
                self.users.push(User { node: node as u32, latency, next });
            }
        }
    }

    /// `peak` is the most words that are live in the block as it stands.
    fn hide_latency(&mut self, body: &mut Body, position: usize, peak: Pressure, limits: Pressure) {
        self.prepare();
        let Self { nesting, liveness, graph, order, uses_left, states, users, ready } = self;
        let (graph, states, uses_left, last) = (&*graph, &mut states[..], &mut uses_left[..], graph.nodes.len() - 1);
        let profile = LazyCell::new(|| graph.profile(0..=last as u32, incoming(body, nesting, liveness, position)));
        let (mut head, mut now, mut matrix_free, mut ahead) = (0, 0, 0, NOTHING);
        while head < last {
            let earliest = |node: usize| match states[node].earliest {
                slot if slot < matrix_free && graph.nodes[node].passes != 0 => matrix_free,
                slot => slot,
            };
            let fits = |node: usize| {
                let growth = graph.results_of(node).iter().map(|word| one(word.bank)).fold(NOTHING, sum);
                let is_within = |growth: Pressure, base: Pressure| {
                    greater(difference(limits, sum(base, ahead)), NOTHING)
                        .into_iter()
                        .zip(growth)
                        .all(|(room, growth)| growth <= room)
                };
                is_within(growth, peak) || {
                    let ended = graph.operands_of(node).iter().filter(|&&word| uses_left[word as usize] == 1);
                    let growth = ended.map(|&word| one(graph.words[word as usize].bank)).fold(growth, difference);
                    is_within(growth, profile[head / STRETCH..=node / STRETCH].iter().copied().fold(NOTHING, greater))
                }
            };
            let urgent = ready[1]
                .first(CANDIDATES / 2, head)
                .find(|&node| earliest(node) <= now && (node == head || fits(node)));
            let node = urgent.unwrap_or_else(|| {
                let (mut best, mut candidates) = ((head, earliest(head)), ready[0].first(CANDIDATES, head));
                while best.1 > now
                    && let Some(node) = candidates.next()
                {
                    if earliest(node) < best.1 && fits(node) {
                        best = (node, earliest(node));
                    }
                }
                best.0
            });
            now = now.max(earliest(node)) + graph.nodes[node].ops.len() as u32;
            if graph.nodes[node].passes != 0 {
                matrix_free = now - 1 + u32::from(graph.nodes[node].passes);
            }
            if node == head {
                graph.operands_of(node).iter().for_each(|&word| uses_left[word as usize] -= 1);
                head += 1;
                while states[head].is_done {
                    (ahead, head) = (difference(ahead, states[head].advance), head + 1);
                }
            } else {
                let advance = greater(graph.run(node, uses_left), NOTHING);
                (states[node].is_done, states[node].advance, ahead) = (true, advance, sum(ahead, advance));
            }
            order.push(node as u32);
            ready[0].remove(node);
            if states[node].is_urgent {
                ready[1].remove(node);
            }
            for user in users_from(users, states[node].first_user) {
                let state = &mut states[user.node as usize];
                (state.waiting, state.earliest) =
                    (state.waiting - 1, state.earliest.max(now - 1 + u32::from(user.latency)));
                if state.waiting == 0 {
                    mark_ready(ready, user.node as usize, state);
                }
            }
        }
        drop(profile);
        self.order.push(last as u32);
        self.apply(body, position);
    }
}
