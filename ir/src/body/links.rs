//! What few ops have: successors, regions and free-form attributes.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Block, Body, Op, Region, Value};
use crate::{Attr, NamedAttr};

/// A block that a terminator may branch to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Successor {
    /// The block.
    pub block: Block,
    /// The operands from the first of this successor's arguments to the op's last.
    from_end: u32,
    arg_count: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Links {
    first_successor: u32,
    successor_count: u32,
    first_region: u32,
    region_count: u32,
    attrs: Option<Attr>,
}

impl Body {
    #[inline]
    fn links(&self, op: Op) -> &Links {
        &self.links[self.entries[op].links as usize]
    }

    fn links_mut(&mut self, op: Op) -> &mut Links {
        if self.entries[op].links == 0 {
            self.entries[op].links = self.links.len() as u32;
            self.links.push(Links::default());
        }
        &mut self.links[self.entries[op].links as usize]
    }

    /// Whether the op surely has no successors, regions or attributes.
    #[inline]
    pub fn is_plain(&self, op: Op) -> bool {
        self.entries[op].links == 0
    }

    /// The dictionary of the op's attributes and unpacked properties.
    #[inline]
    pub fn attrs(&self, op: Op) -> Option<Attr> {
        self.links(op).attrs
    }

    /// The entries of [`Body::attrs`].
    pub fn attr_entries(&self, op: Op) -> &[NamedAttr] {
        self.attrs(op).map_or(&[], |attrs| self.cx.entries(attrs))
    }

    /// The attribute or unpacked property with this name.
    pub fn attr(&self, op: Op, name: &str) -> Option<Attr> {
        self.cx.lookup(self.attrs(op)?, name)
    }

    /// Replaces the op's dictionary.
    #[inline]
    pub fn set_attrs(&mut self, op: Op, attrs: Option<Attr>) {
        if attrs != self.attrs(op) {
            self.links_mut(op).attrs = attrs;
        }
    }

    /// The op's regions. The iterator does not borrow the body.
    #[inline]
    pub fn regions(&self, op: Op) -> impl ExactSizeIterator<Item = Region> + DoubleEndedIterator + Clone + use<> {
        let links = self.links(op);
        (links.first_region..links.first_region + links.region_count).map(Region)
    }

    /// The region at `index`, which the op must have.
    pub fn region(&self, op: Op, index: usize) -> Region {
        self.regions(op).nth(index).expect("the op's definition fixes its regions")
    }

    /// Gives the op one region for each list of blocks, in place of any that it had.
    pub fn set_regions(&mut self, op: Op, regions: impl IntoIterator<Item = Vec<Block>>) {
        let first_region = self.regions.len() as u32;
        for blocks in regions {
            self.regions.push(blocks);
        }
        let region_count = self.regions.len() as u32 - first_region;
        *self.links_mut(op) = Links { first_region, region_count, ..*self.links(op) };
    }

    /// The blocks that the op may branch to.
    #[inline(always)]
    pub fn successors(&self, op: Op) -> &[Successor] {
        let links = self.links(op);
        &self.successor_pool[links.first_successor as usize..][..links.successor_count as usize]
    }

    /// Gives the op these successors, each with its number of arguments. Those are the op's last operands.
    pub fn set_successors(&mut self, op: Op, successors: &[(Block, usize)]) {
        let (first_successor, successor_count) = (self.successor_pool.len() as u32, successors.len() as u32);
        let mut from_end: u32 = successors.iter().map(|&(_, count)| count as u32).sum();
        for &(block, count) in successors {
            self.successor_pool.push(Successor { block, from_end, arg_count: count as u32 });
            from_end -= count as u32;
        }
        *self.links_mut(op) = Links { first_successor, successor_count, ..*self.links(op) };
    }

    /// Points the successor at `index` at another block, with the same arguments.
    pub fn set_successor_block(&mut self, op: Op, index: usize, block: Block) {
        debug_assert!(index < self.successors(op).len());
        let first = self.links(op).first_successor as usize;
        self.successor_pool[first + index].block = block;
    }

    /// Which of the op's operands go to the successor at `index`.
    #[inline(always)]
    pub fn successor_range(&self, op: Op, index: usize) -> Range<usize> {
        let successor = self.successors(op)[index];
        let start = (self.entries[op].operand_count - successor.from_end) as usize;
        start..start + successor.arg_count as usize
    }

    /// The values that the op passes to the successor at `index`.
    #[inline(always)]
    pub fn successor_args(&self, op: Op, index: usize) -> &[Value] {
        &self.operands(op)[self.successor_range(op, index)]
    }

    /// The operands that go to no successor.
    #[inline(always)]
    pub fn own_operands(&self, op: Op) -> &[Value] {
        let operands = self.operands(op);
        if self.is_plain(op) {
            return operands;
        }
        std::hint::cold_path();
        &operands[..operands.len() - self.successors(op).first().map_or(0, |first| first.from_end as usize)]
    }

    /// Lets `edit` change the block and the arguments of each successor, which it also gets the index of.
    pub fn edit_successors(
        &mut self,
        op: Op,
        mut edit: impl FnMut(&mut Body, usize, &mut Block, &mut SmallVec<[Value; 8]>),
    ) {
        let mut operands = SmallVec::<[Value; 16]>::from_slice(self.own_operands(op));
        let mut successors = SmallVec::<[(Block, usize); 2]>::new();
        for index in 0..self.successors(op).len() {
            let mut block = self.successors(op)[index].block;
            let mut args = SmallVec::from_slice(self.successor_args(op, index));
            edit(self, index, &mut block, &mut args);
            operands.extend_from_slice(&args);
            successors.push((block, args.len()));
        }
        self.set_operands(op, &operands);
        self.set_successors(op, &successors);
    }
}
