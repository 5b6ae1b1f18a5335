//! The control-flow graph of a region.

use cranelift_entity::EntityRef;

use crate::{Block, Body, Region, Value};

/// One successor of a block's terminator.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Edge {
    /// The block that branches.
    pub from: Block,
    /// Which of its successors this is.
    pub index: u32,
}

impl Edge {
    /// The values that the edge passes to its block.
    #[inline]
    pub fn args(self, body: &Body) -> &[Value] {
        body.successor_args(body.terminator(self.from), self.index as usize)
    }
}

/// A number for each block of one region. It spans only that region's ids, so a small region is cheap in a big body.
#[derive(Clone)]
struct BlockNumbers {
    lowest: usize,
    numbers: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl BlockNumbers {
    fn new(blocks: &[Block]) -> Self {
        let ids = blocks.iter().map(|block| block.index());
        let lowest = ids.clone().min().unwrap_or(0);
        Self { lowest, numbers: vec![UNREACHED; ids.max().map_or(0, |highest| highest + 1 - lowest)] }
    }

    fn of_order(blocks: &[Block], order: &[Block]) -> Self {
        let mut numbers = Self::new(blocks);
        order.iter().enumerate().for_each(|(number, &block)| numbers.set(block, number as u32));
        numbers
    }

    #[inline]
    fn get(&self, block: Block) -> u32 {
        self.numbers.get(block.index().wrapping_sub(self.lowest)).copied().unwrap_or(UNREACHED)
    }

    #[inline]
    fn set(&mut self, block: Block, number: u32) {
        self.numbers[block.index() - self.lowest] = number;
    }
}

/// The reachable blocks of a region in reverse postorder, with their predecessors.
#[derive(Clone)]
pub struct Cfg {
    order: Vec<Block>,
    numbers: BlockNumbers,
    /// Where each block's predecessors start in `edges`, by number.
    starts: Vec<u32>,
    edges: Vec<Edge>,
    /// The successors of all blocks in order, and where each block's end, by number.
    successors: Vec<Block>,
    successor_ends: Vec<u32>,
}

impl Cfg {
    /// The graph of a region as it is now.
    pub fn new(body: &Body, region: Region) -> Self {
        let order = Self::reverse_postorder(body, region);
        let numbers = BlockNumbers::of_order(body.blocks(region), &order);
        let (mut successors, mut successor_ends) =
            (Vec::with_capacity(2 * order.len()), Vec::with_capacity(order.len()));
        let mut starts = vec![0u32; order.len() + 2];
        for &block in &order {
            for successor in body.block_successors(block) {
                successors.push(successor.block);
                starts[numbers.get(successor.block) as usize + 2] += 1;
            }
            successor_ends.push(successors.len() as u32);
        }
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        // Each block's start is one place late, and has become the next block's once its edges are in.
        let (mut edges, mut first) = (vec![Edge { from: Block::new(0), index: 0 }; successors.len()], 0);
        for (&from, &end) in order.iter().zip(&successor_ends) {
            for (index, &target) in (0..).zip(&successors[first..end as usize]) {
                let next = &mut starts[numbers.get(target) as usize + 1];
                edges[*next as usize] = Edge { from, index };
                *next += 1;
            }
            first = end as usize;
        }
        Self { order, numbers, starts, edges, successors, successor_ends }
    }

    /// Whether this is still the graph of a region.
    pub(crate) fn describes(&self, body: &Body, region: Region) -> bool {
        let mut first = 0;
        body.blocks(region).first() == self.order.first()
            && self.order.iter().zip(&self.successor_ends).all(|(&block, &end)| {
                let known = &self.successors[std::mem::replace(&mut first, end as usize)..end as usize];
                let found = body.block_successors(block);
                found.len() == known.len() && found.iter().zip(known).all(|(found, &known)| found.block == known)
            })
    }

    /// The reachable blocks, each after its dominators. Where there is a choice, a first successor comes first.
    pub fn reverse_postorder(body: &Body, region: Region) -> Vec<Block> {
        let blocks = body.blocks(region);
        let [entry, _, ..] = *blocks else { return blocks.to_vec() };
        let mut seen = BlockNumbers::new(blocks);
        let mut order = Vec::with_capacity(blocks.len());
        let mut stack = Vec::with_capacity(blocks.len());
        stack.push((entry, body.block_successors(entry)));
        seen.set(entry, 0);
        while let Some((block, pending)) = stack.last_mut() {
            match pending.split_off_last() {
                Some(next) if seen.get(next.block) == UNREACHED => {
                    seen.set(next.block, 0);
                    stack.push((next.block, body.block_successors(next.block)));
                }
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// Erases the blocks of a region that are not among `kept`, and leaves the rest in their order.
    pub fn drop_blocks_outside(body: &mut Body, region: Region, kept: &[Block]) {
        if kept.len() == body.blocks(region).len() {
            return;
        }
        let numbers = BlockNumbers::of_order(body.blocks(region), kept);
        for block in std::mem::take(body.blocks_mut(region)) {
            match numbers.get(block) {
                UNREACHED => body.ops_mut(block).clear(),
                _ => body.blocks_mut(region).push(block),
            }
        }
    }

    /// The reachable blocks in reverse postorder.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The index of a reachable block in [`Cfg::order`].
    #[inline]
    pub fn number(&self, block: Block) -> usize {
        self.numbers.get(block) as usize
    }

    /// Whether a path from the entry leads to the block.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.numbers.get(block) != UNREACHED
    }

    /// The edges from reachable blocks to a reachable block, in the order of their sources.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Edge] {
        let number = self.number(block);
        &self.edges[self.starts[number] as usize..self.starts[number + 1] as usize]
    }
}
