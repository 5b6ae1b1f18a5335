//! What the graph says of each block before any mask is made: where edges to it end, and how it gets its lanes.

use std::ops::Range;

use stepwell_dialect_amdgpu::isa;
use stepwell_ir::Body;
use stepwell_passes::analysis::Nesting;

use super::MANY_MASKS;
use crate::machine::{DIVERGENT_LOOP, Machine};

#[derive(Clone, Default)]
pub(super) struct Place {
    /// The block that edges to this one go to, past blocks that do nothing.
    pub destination: usize,
    /// The closest block that all its lanes have passed together: its parent, or the preheader of the loop that it follows.
    pub dominator: usize,
    /// Whether all lanes of the dominator reach it.
    pub rejoins: bool,
    /// Whether a later block takes over its `exec`, and so counts on that having lanes.
    pub is_rejoined: bool,
    /// For the header of a divergent loop, the blocks that its exits lead to.
    pub exits: Vec<usize>,
    /// The blocks that wait from this one's end on, with no masks, since there are too many of them.
    pub crowd: Vec<usize>,
    /// Whether it is in a crowd and does not rejoin.
    pub takes_tickets: bool,
    /// The last block up to this one that takes tickets, or zero.
    pub last_with_tickets: usize,
}

pub(super) fn survey(body: &Body, nesting: &Nesting) -> Vec<Place> {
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
        let (dominator, rejoins) = (parent - usize::from(has_left_loop), so_far[parent] <= position);
        (places[position].dominator, places[position].rejoins) = (dominator, rejoins);
        places[dominator].is_rejoined |= rejoins;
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
            is_bare && nesting.loop_at(position).is_empty() && (edges_to[position] == 1 || places[*next].rejoins)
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

/// Finds the dominators below which lanes wait at many blocks at once. Returns whether there are any.
pub(super) fn find_crowds(body: &Body, nesting: &Nesting, places: &mut [Place]) -> bool {
    let (order, mut is_awaited) = (nesting.order(), vec![false; places.len()]);
    for (position, place) in places.iter().enumerate() {
        if body.opcode(body.terminator(order[position])) == isa::branch_lanes {
            is_awaited[nesting.targets(position).map(|target| places[target].destination).fold(0, usize::max)] = true;
        }
        place.exits.iter().for_each(|&exit| is_awaited[exit] = true);
    }
    let mut awaited = vec![0; places.len()];
    places.iter().zip(&is_awaited).for_each(|(place, &is_awaited)| awaited[place.dominator] += usize::from(is_awaited));
    if awaited.iter().all(|&count| count <= MANY_MASKS) {
        return false;
    }
    // A jump that passes scalar words must go straight to its target, so nothing may be made to wait in between.
    let (mut direct, mut last_with_tickets) = (Vec::<Range<usize>>::new(), 0);
    for position in 1..places.len() {
        while direct.pop_if(|jump| jump.end < position).is_some() {}
        let Place { dominator, destination, rejoins, .. } = places[position];
        if awaited[dominator] > MANY_MASKS
            && destination == position
            && (is_awaited[position] || !places[dominator].crowd.is_empty())
            && direct.last().is_none_or(|jump| jump.start < dominator)
        {
            places[dominator].crowd.push(position);
            places[position].takes_tickets = !rejoins;
            last_with_tickets = if rejoins { last_with_tickets } else { position };
        }
        places[position].last_with_tickets = last_with_tickets;
        let with_arguments = nesting.targets(position).filter(|&target| !body.block_args(order[target]).is_empty());
        direct.extend(with_arguments.map(|target| position..target));
    }
    true
}
