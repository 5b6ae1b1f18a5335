//! Where the lanes of a divergent warp meet again.
//!
//! Blocks are put in topological order with each loop contiguous, and the lanes that are furthest behind run first.
//! A back edge leads to a place at its loop's end, so lanes start each iteration together and leave the loop together.

use std::collections::VecDeque;

/// The order in which a warp runs the blocks of a function. Block 0 is the entry.
#[derive(Clone, Default, Debug)]
pub struct BlockOrder {
    start: Vec<u32>,
    /// For a loop's header, the place after the loop's last block.
    repeat: Vec<u32>,
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut seen, mut order, mut stack) = (vec![false; successors.len()], Vec::new(), vec![(0, 0)]);
    seen[0] = true;
    while let Some((block, next)) = stack.pop() {
        let Some(&successor) = successors[block].get(next) else {
            order.push(block);
            continue;
        };
        stack.push((block, next + 1));
        if !std::mem::replace(&mut seen[successor], true) {
            stack.push((successor, 0));
        }
    }
    order.reverse();
    order
}

/// For each header, the blocks and inner headers directly in its loop. Blocks are numbered in reverse postorder.
fn loop_members(predecessors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); predecessors.len()];
    let mut outermost: Vec<usize> = (0..predecessors.len()).collect();
    for header in (0..predecessors.len()).rev() {
        let mut work = predecessors[header].clone();
        while let Some(mut block) = work.pop() {
            while outermost[block] != block {
                outermost[block] = outermost[outermost[block]];
                block = outermost[block];
            }
            if block > header {
                outermost[block] = header;
                members[header].push(block);
                work.extend(&predecessors[block]);
            }
        }
        members[header].sort_unstable();
    }
    members
}

impl BlockOrder {
    /// Orders at least one block, given the successors of each.
    pub fn new(successors: &[Vec<usize>]) -> Self {
        let blocks = reverse_postorder(successors);
        let (mut number, mut predecessors) = (vec![0; successors.len()], vec![Vec::new(); blocks.len()]);
        blocks.iter().enumerate().for_each(|(position, &block)| number[block] = position);
        for (position, &block) in blocks.iter().enumerate() {
            successors[block].iter().for_each(|&successor| predecessors[number[successor]].push(position));
        }
        let members = loop_members(&predecessors);
        let mut order = Self { start: vec![0; successors.len()], repeat: vec![0; successors.len()] };
        let mut work: Vec<_> = (0..blocks.len()).rev().map(|position| (position, false)).collect();
        let mut place = 0;
        while let Some((position, is_end)) = work.pop() {
            place += 1;
            let block = blocks[position];
            if is_end {
                order.repeat[block] = place;
            } else if order.start[block] == 0 {
                order.start[block] = place;
                work.push((position, true));
                work.extend(members[position].iter().rev().map(|&member| (member, false)));
            }
        }
        order
    }

    /// The [`Path::place`] of lanes that go from one block to another.
    #[inline]
    pub fn edge(&self, from: usize, to: usize) -> u32 {
        if self.start[to] <= self.start[from] { self.repeat[to] } else { self.start[to] }
    }

    /// The [`Path::place`] of lanes inside a block.
    #[inline]
    pub fn inside(&self, block: usize) -> u32 {
        self.start[block]
    }
}

/// Lanes that are at one instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Path {
    /// How far along they are, by the function's [`BlockOrder`].
    pub place: u32,
    /// Their next instruction.
    pub at: usize,
    /// A bit for each.
    pub lanes: u64,
}

/// The lanes of a warp that are in one call of a function and are not running.
#[derive(Clone, Default, Debug)]
pub struct Paths {
    /// Sorted so that the next to run is last.
    ready: Vec<Path>,
    parked: Vec<Path>,
    /// Those that wait for other lanes of the warp, in the order in which they came.
    gathering: VecDeque<Path>,
    /// The lanes that run next have waited in vain.
    is_released: bool,
}

impl Paths {
    /// Adds lanes, which join any others at the same point.
    #[inline]
    pub fn push(&mut self, path: Path) {
        if path.lanes != 0 {
            match self.ready.binary_search_by(|other| (path.place, path.at).cmp(&(other.place, other.at))) {
                Ok(index) => self.ready[index].lanes |= path.lanes,
                Err(index) => self.ready.insert(index, path),
            }
        }
    }

    /// Takes the lanes that are furthest behind, or else those that have waited longest for lanes that cannot come.
    #[inline]
    pub fn pop(&mut self) -> Option<Path> {
        self.ready.pop().or_else(|| self.gathering.pop_front().inspect(|_| self.is_released = true))
    }

    /// Takes lanes back if their instruction names `members` that may still come. Says whether it did.
    pub fn wait_for(&mut self, members: u64, path: Path) -> bool {
        let is_named = |other: &Path| other.lanes & members != 0;
        if std::mem::take(&mut self.is_released) || !self.ready.iter().chain(&self.gathering).any(is_named) {
            return false;
        }
        let earlier = self.gathering.iter().position(|other| other.at == path.at);
        match earlier.and_then(|index| self.gathering.remove(index)) {
            Some(earlier) => self.push(Path { lanes: earlier.lanes | path.lanes, ..path }),
            None => self.gathering.push_back(path),
        }
        true
    }

    /// Sets lanes aside, so that the others run first.
    pub fn park(&mut self, path: Path) {
        self.parked.push(path);
    }

    /// Makes the parked lanes ready, and says whether there were any.
    pub fn unpark(&mut self) -> bool {
        let parked = std::mem::take(&mut self.parked);
        parked.iter().for_each(|&path| self.push(path));
        !parked.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_repeats_after_its_body_and_before_its_exit() {
        // 1 is the exit; 2 is a header with the latches 3 and 4.
        let order = BlockOrder::new(&[vec![2], vec![], vec![3, 1], vec![2, 4], vec![2]]);
        assert!(order.edge(3, 4) < order.edge(3, 2));
        assert_eq!(order.edge(3, 2), order.edge(4, 2));
        assert!(order.edge(4, 2) < order.edge(2, 1));
    }
}
