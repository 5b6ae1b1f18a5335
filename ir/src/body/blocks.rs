//! The order of things in a body: ops in blocks, and blocks in regions.

use cranelift_entity::EntityRef;

use super::{ARGUMENT, Block, BlockData, Body, Op, Region, Successor, Value, ValueData};
use crate::Type;

impl Body {
    /// How many blocks were ever created; the size for a table of them.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Whether the function has no code.
    pub fn is_declaration(&self) -> bool {
        self.blocks(Self::ROOT).is_empty()
    }

    /// The function's first block, which a definition has.
    #[inline]
    pub fn entry(&self) -> Block {
        self.blocks(Self::ROOT)[0]
    }

    /// The blocks of a region.
    #[inline]
    pub fn blocks(&self, region: Region) -> &[Block] {
        &self.regions[region]
    }

    /// The blocks of a region, for adding, removing or reordering.
    #[inline]
    pub fn blocks_mut(&mut self, region: Region) -> &mut Vec<Block> {
        &mut self.regions[region]
    }

    /// Creates an empty block that is in no region yet.
    pub fn create_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Adds a block with arguments of these types to the end of a region.
    pub fn add_block(&mut self, region: Region, arg_types: &[Type]) -> Block {
        let block = self.create_block();
        self.regions[region].push(block);
        for &ty in arg_types {
            self.add_block_arg(block, ty);
        }
        block
    }

    /// The arguments of a block.
    #[inline]
    pub fn block_args(&self, block: Block) -> &[Value] {
        &self.blocks[block].args
    }

    /// Adds an argument. The branches to the block need one too.
    #[inline]
    pub fn add_block_arg(&mut self, block: Block, ty: Type) -> Value {
        let value = self.entries.push_value(ValueData::without_op(ty, ARGUMENT + block.0));
        self.blocks[block].args.push(value);
        value
    }

    /// The arguments of a block, for removing or reordering.
    #[inline]
    pub fn block_args_mut(&mut self, block: Block) -> &mut Vec<Value> {
        &mut self.blocks[block].args
    }

    /// The ops of a block, in order.
    #[inline]
    pub fn ops(&self, block: Block) -> &[Op] {
        &self.blocks[block].ops
    }

    /// The ops of a block, for adding, removing or reordering.
    #[inline]
    pub fn ops_mut(&mut self, block: Block) -> &mut Vec<Op> {
        &mut self.blocks[block].ops
    }

    /// The last op of a block, which must not be empty.
    #[inline]
    pub fn terminator(&self, block: Block) -> Op {
        *self.ops(block).last().expect("a verified block ends in a terminator")
    }

    /// Where a block branches to.
    #[inline(always)]
    pub fn block_successors(&self, block: Block) -> &[Successor] {
        self.ops(block).last().map_or(&[], |&op| self.successors(op))
    }

    /// The ops directly in the function's blocks, in the order in which they print.
    pub fn root_ops(&self) -> impl Iterator<Item = Op> {
        self.blocks(Self::ROOT).iter().flat_map(|&block| self.ops(block)).copied()
    }

    #[inline]
    pub(crate) fn may_have_nested_regions(&self) -> bool {
        self.regions.len() > 1
    }

    /// Whether any op has a region.
    #[inline]
    pub fn has_nested_regions(&self) -> bool {
        self.may_have_nested_regions() && self.root_ops().any(|op| self.regions(op).len() > 0)
    }

    /// `region` and all regions nested in it, each before those that it holds.
    pub fn region_tree(&self, region: Region) -> Vec<Region> {
        let mut found = vec![region];
        let mut next = 0;
        while let Some(&region) = found.get(next).filter(|_| self.may_have_nested_regions()) {
            found
                .extend(self.blocks(region).iter().flat_map(|&block| self.ops(block)).flat_map(|&op| self.regions(op)));
            next += 1;
        }
        found
    }

    /// Every op of the function, those in nested regions last.
    pub fn all_ops(&self) -> impl Iterator<Item = Op> {
        let blocks = self.region_tree(Self::ROOT).into_iter().flat_map(|region| self.blocks(region));
        blocks.flat_map(|&block| self.ops(block)).copied()
    }

    /// How often each value is an operand, indexed by value.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        for &block in self.region_tree(Self::ROOT).iter().flat_map(|&region| self.blocks(region)) {
            for &op in self.ops(block) {
                self.operands(op).iter().for_each(|value| counts[value.index()] += 1);
            }
        }
        counts
    }
}
