//! An order of the blocks in which every loop and every subtree of dominators is one unbroken range.
//!
//! A wave runs blocks in this order, and jumps backwards only to repeat a loop. For dominance a loop counts as one
//! block: what follows it hangs from its header, after its body.

use std::ops::Range;

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body};

const NONE: u32 = u32::MAX;

/// The blocks in a nested order. A block's index in that order is its *position*; a loop is named by its header's.
#[derive(Clone)]
pub struct Nesting {
    order: Vec<Block>,
    positions: Vec<u32>,
    places: Vec<Place>,
    /// The positions that the blocks branch to, one block after another.
    targets: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Place {
    /// The innermost loop around the block, which a header is itself.
    within: u32,
    /// For a header, the loop around its own.
    outer: u32,
    /// For a header, the position after its loop.
    loop_end: u32,
    parent: u32,
    subtree_end: u32,
    /// Where its own end among the targets.
    targets_end: u32,
}

impl Nesting {
    /// Finds a nested order of the reachable blocks; none if the graph is irreducible.
    pub fn new(body: &Body) -> Option<Self> {
        if body.blocks(Body::ROOT).len() == 1 {
            return Some(Self::of_arranged(body));
        }
        let cfg = body.graph();
        let (count, dominators) = (cfg.order().len(), cfg.dominators());
        let loops = Some(cfg.loops()).filter(|loops| !loops.is_irreducible())?;
        // Two lists of children for each block: those in its own loop, and for a header those after the loop.
        let (mut first_child, mut next_sibling) = (vec![[NONE; 2]; count], vec![NONE; count]);
        for (number, &block) in cfg.order().iter().enumerate().skip(1).rev() {
            let (mut parent, mut list) = (dominators.parent(&cfg, block)?, 0);
            let around = std::iter::successors(loops.of(&cfg, parent), |&inner| loops.parent(inner));
            if let Some(left) = around.take_while(|&around| !loops.contains(&cfg, around, block)).last() {
                (parent, list) = (loops.header(left), 1);
            }
            next_sibling[number] = std::mem::replace(&mut first_child[cfg.number(parent)][list], number as u32);
        }
        let (mut order, mut stack) = (Vec::with_capacity(count), vec![0]);
        while let Some(number) = stack.pop() {
            order.push(cfg.order()[number as usize]);
            let [inside, after] = first_child[number as usize];
            stack.extend([next_sibling[number as usize], after, inside].into_iter().filter(|&next| next != NONE));
        }
        Some(Self::of_order(body, order))
    }

    /// The nesting of a function whose blocks already stand in a nested order.
    pub fn of_arranged(body: &Body) -> Self {
        Self::of_order(body, body.blocks(Body::ROOT).to_vec())
    }

    fn of_order(body: &Body, order: Vec<Block>) -> Self {
        let mut positions = vec![NONE; body.block_count()];
        order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position as u32);
        let end = order.len() as u32;
        let mut places =
            vec![
                Place { within: NONE, outer: NONE, loop_end: 0, parent: NONE, subtree_end: end, targets_end: 0 };
                order.len()
            ];
        let mut targets = Vec::with_capacity(2 * order.len());
        // `parent` first holds each block's earliest predecessor.
        for (&block, position) in order.iter().zip(0..) {
            for successor in body.block_successors(block) {
                let target = positions[successor.block.index()];
                let place = &mut places[target as usize];
                match target > position {
                    true => place.parent = place.parent.min(position),
                    false => place.loop_end = position + 1,
                }
                targets.push(target);
            }
            places[position as usize].targets_end = targets.len() as u32;
        }
        let (mut current, mut ancestor) = (NONE, 0);
        for position in 0..order.len() {
            while current != NONE && places[current as usize].loop_end <= position as u32 {
                current = places[current as usize].outer;
            }
            // The ancestors that start after a predecessor do not dominate the block, nor those inside a finished loop.
            let is_finished =
                |header: u32, places: &[Place]| header != NONE && places[header as usize].loop_end <= position as u32;
            let earliest = if places[position].parent == NONE { 0 } else { places[position].parent };
            while ancestor > earliest || {
                let place = places[ancestor as usize];
                position > 0 && is_finished(if place.within == ancestor { place.outer } else { place.within }, &places)
            } {
                places[ancestor as usize].subtree_end = position as u32;
                ancestor = places[ancestor as usize].parent;
            }
            places[position].parent = std::mem::replace(&mut ancestor, position as u32);
            let loop_end = places[position].loop_end;
            if loop_end != 0 {
                places[position].outer = std::mem::replace(&mut current, position as u32);
                // An inner loop may hold the last back edge of an outer one.
                let mut outer = places[position].outer;
                while outer != NONE && places[outer as usize].loop_end < loop_end {
                    places[outer as usize].loop_end = loop_end;
                    outer = places[outer as usize].outer;
                }
            }
            places[position].within = current;
        }
        Self { order, positions, places, targets }
    }

    /// The blocks, by position.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The position of a reachable block.
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.positions[block.index()] as usize
    }

    /// The positions that the block at `position` branched to when the order was found.
    #[inline]
    pub fn targets(&self, position: usize) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator {
        let start = position.checked_sub(1).map_or(0, |before| self.places[before].targets_end);
        self.targets[start as usize..self.places[position].targets_end as usize].iter().map(|&target| target as usize)
    }

    /// The positions of the loop that starts at `position`; empty if none does.
    #[inline]
    pub fn loop_at(&self, position: usize) -> Range<usize> {
        position..position.max(self.places[position].loop_end as usize)
    }

    /// The loops around a position, from the innermost.
    #[inline]
    pub fn loops_around(&self, position: usize) -> impl Iterator<Item = Range<usize>> {
        let known = |header: u32| (header != NONE).then_some(header as usize);
        std::iter::successors(known(self.places[position].within), move |&header| known(self.places[header].outer))
            .map(|header| self.loop_at(header))
    }

    /// The closest dominator, or the header of the outermost loop that holds that but not the block.
    #[inline]
    pub fn parent(&self, position: usize) -> usize {
        self.places[position].parent as usize
    }

    /// The positions of a block and all below it by [`Nesting::parent`]. It dominates them.
    #[inline]
    pub fn subtree(&self, position: usize) -> Range<usize> {
        position..self.places[position].subtree_end as usize
    }
}
