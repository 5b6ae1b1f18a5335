//! The lists of the blocks where lanes wait, sorted by position. Lists share their tails.

use super::Pair;

/// The lanes that wait at a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lanes {
    None,
    /// Those of the block's dominator, or those of them that hold its ticket. No mask is carried along.
    Implied,
    Mask(Pair),
    /// `exec & condition`, or `exec & ~condition`, not yet computed.
    Part {
        exec: Pair,
        condition: Pair,
        holds: bool,
    },
}

#[derive(Clone, Copy)]
struct Entry {
    target: usize,
    lanes: Lanes,
    next: List,
    /// A target that a search found from here on, so that the next search for it can stop.
    leads_to: usize,
}

pub(super) type List = Option<usize>;

pub(super) struct Lists(Vec<Entry>);

impl Lists {
    pub fn with_capacity(entries: usize) -> Self {
        Self(Vec::with_capacity(entries))
    }

    /// The first target of a list; past all blocks if it is empty.
    pub fn first(&self, list: List) -> usize {
        list.map_or(usize::MAX, |entry| self.0[entry].target)
    }

    pub fn lanes(&self, list: List) -> impl Iterator<Item = Lanes> {
        std::iter::successors(list, |&entry| self.0[entry].next).map(|entry| self.0[entry].lanes)
    }

    pub fn link(&mut self, entries: impl DoubleEndedIterator<Item = (usize, Lanes)>, tail: List) -> List {
        entries.rev().fold(tail, |next, (target, lanes)| {
            self.0.push(Entry { target, lanes, next, leads_to: target });
            Some(self.0.len() - 1)
        })
    }

    /// Takes the lanes that wait at `target` off the front of a list.
    pub fn take(&self, list: &mut List, target: usize) -> Lanes {
        let Some(entry) = list.map(|entry| self.0[entry]).filter(|entry| entry.target == target) else {
            return Lanes::None;
        };
        *list = entry.next;
        entry.lanes
    }

    /// Takes the entries before `target` off the front of a list.
    pub fn take_before(&self, list: &mut List, target: usize) -> smallvec::SmallVec<[(usize, Lanes); 4]> {
        let next =
            || Some(self.first(*list)).filter(|&first| first < target).map(|first| (first, self.take(list, first)));
        std::iter::from_fn(next).collect()
    }

    pub fn contains(&mut self, mut list: List, target: usize) -> bool {
        let mut end = list;
        while let Some(entry) = end.map(|entry| &self.0[entry])
            && entry.target < target
            && entry.leads_to != target
        {
            end = entry.next;
        }
        let is_found = end.is_some_and(|entry| self.0[entry].target <= target);
        while let Some(entry) = list.filter(|_| is_found && list != end) {
            (self.0[entry].leads_to, list) = (target, self.0[entry].next);
        }
        is_found
    }
}
