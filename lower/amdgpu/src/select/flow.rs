//! Block arguments and branches.

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Bank, Format, isa};
use stepwell_dialects::{PointerType, arith, cf, ptr};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Loc, Op, Opcode, Result, Type, Value, bail};

use super::Selector;
use crate::machine::{DIVERGENT_LOOP, Machine, Words};

/// Refuses, as far as is cheap to see, a function that did not go through `amdgpu-normalize-cfg`.
pub(super) fn require_normal_form(body: &Body, loc: Loc) -> Result<()> {
    let (mut edges_to, mut is_reached) = (vec![0u32; body.block_count()], true);
    for (index, &block) in body.blocks(Body::ROOT).iter().enumerate() {
        is_reached &= index == 0 || edges_to[block.index()] != 0;
        body.block_successors(block).iter().for_each(|successor| edges_to[successor.block.index()] += 1);
    }
    let is_split = |&block| match body.block_successors(block) {
        [] | [_] => true,
        several => several.iter().all(|to| edges_to[to.block.index()] == 1 && body.block_args(to.block).is_empty()),
    };
    if !is_reached || !body.blocks(Body::ROOT).iter().all(is_split) {
        bail!(loc, "`amdgpu-normalize-cfg` must run just before selection");
    }
    Ok(())
}

impl Selector<'_> {
    /// The bank of an argument of the block at `position`. A boolean in the vector bank is one word.
    fn argument_bank(&self, arg: Value, position: usize) -> Bank {
        let ty = self.source.ty(arg);
        // All lanes come to a loop's header together, so a mask can pass there even if it differs between them.
        let is_mask = ty == Type::I1 && !self.nesting.loop_at(position).is_empty();
        if is_mask || self.uniformity.is_uniform(arg) && !ty.element().is_float() { Bank::Scalar } else { Bank::Vector }
    }

    pub(super) fn block_arguments(&mut self, position: usize) -> Result<()> {
        let (source, block) = (self.source, self.blocks[position].0);
        for &arg in source.block_args(self.nesting.order()[position]).iter().filter(|_| position != 0) {
            let (bank, ty) = (self.argument_bank(arg, position), source.ty(arg));
            let is_word = ty == Type::I1 && bank == Bank::Vector;
            let count = if is_word { 1 } else { self.word_count(ty)? };
            let words: Words = (0..count).map(|_| self.out.add_block_arg(block, bank.ty())).collect();
            self.place(words.iter().copied());
            if let (&[low, high], true) = (&words[..], ty.is_vector()) {
                self.pairs.extend([low, high].map(|word| (word, [low, high])));
            }
            let words = if is_word { Words::from_slice(&self.word_to_mask(words[0])) } else { words };
            self.define(arg, &words);
        }
        Ok(())
    }

    pub(super) fn terminator(&mut self, op: Op) -> Result<()> {
        match self.source.opcode(op) {
            cf::Br => self.jump(op),
            cf::CondBr => self.conditional_branch(op),
            _ => self.end_block(if self.is_kernel { isa::s_endpgm } else { isa::unreachable }, &[], &[], 0),
        }
        Ok(())
    }

    /// Ends the block. Successors are positions, with their counts of arguments.
    pub(super) fn end_block(&mut self, opcode: Opcode, operands: &[Value], successors: &[(usize, usize)], props: u64) {
        let op = self.push(opcode, operands, &[], props);
        if !successors.is_empty() {
            let successors: SmallVec<[_; 2]> = successors.iter().map(|&(to, args)| (self.blocks[to].0, args)).collect();
            self.out.set_successors(op, &successors);
        }
        self.blocks[self.at].1 = if opcode == isa::s_cbranch_scc1 { 2 } else { 1 };
    }

    fn jump(&mut self, op: Op) {
        let (source, here) = (self.source, self.at);
        let block = source.successors(op)[0].block;
        let target = self.nesting.position(block);
        // A block that only passes values on stays empty, and so needs no mask, if they are made before the branch to it.
        let parent = self.nesting.parent(here);
        let is_bare = source.ops(self.nesting.order()[here]).len() == 1
            && self.nesting.targets(parent).any(|to| to == here)
            && self.nesting.targets(parent).len() == 2
            && self.nesting.loops_around(parent).next() == self.nesting.loops_around(here).next();
        let mut operands = SmallVec::<[Value; 16]>::new();
        for (index, (&arg, &param)) in source.successor_args(op, 0).iter().zip(source.block_args(block)).enumerate() {
            let (bank, words) = (self.argument_bank(param, target), self.words(arg));
            let is_ready = words.iter().all(|&word| self.position_of(word) != here);
            let position = if is_bare && is_ready && words[0] != self.unspecified { parent } else { here };
            operands.extend(self.at_position(position, |this| match source.ty(arg) {
                Type::I1 if bank == Bank::Vector => {
                    let word = this.mask_to_word([words[0], words[1]], 1);
                    this.fresh_copies(bank, &[word])
                }
                _ => this.fresh_copies(bank, &words),
            }));
            if target > here && source.ty(arg).is_pointer() && self.is_walked_only(target, index) {
                self.lowered[param.index()].object = self.object_of(arg);
            }
        }
        let is_divergent_loop = target <= here && self.uniformity.is_divergent_loop(target);
        self.end_block(
            isa::s_branch,
            &operands,
            &[(target, operands.len())],
            if is_divergent_loop { DIVERGENT_LOOP } else { 0 },
        );
    }

    /// Whether a loop starts at `position` and only ever adds to its argument at `index`.
    fn is_walked_only(&self, position: usize, index: usize) -> bool {
        let (range, order) = (self.nesting.loop_at(position), self.nesting.order());
        !range.is_empty() && {
            let next = self.source.successor_args(self.source.terminator(order[range.end - 1]), 0)[index];
            let bases = std::iter::successors(Some(next), |&value| Some(self.defined_as(value, ptr::PtrAdd)?[0]));
            bases.take(8).any(|base| base == self.source.block_args(order[position])[index])
        }
    }

    fn conditional_branch(&mut self, op: Op) {
        let mut condition = self.source.operand(op, 0);
        let mut targets = [0, 1].map(|index| (self.nesting.position(self.source.successors(op)[index].block), 0));
        let is_uniform = self.uniformity.is_uniform_at(condition, self.at);
        if let Some((inner, 1)) = self.with_constant(condition, arith::XOrI) {
            condition = inner;
            targets.reverse();
        }
        let mask = self.pair(condition);
        if !is_uniform {
            let mask = self.in_bank(Bank::Scalar, &mask);
            self.end_block(isa::branch_lanes, &mask, &targets, 0);
        } else if self.is_clean_mask(mask) && !self.cpu.is_gfx6() {
            self.end_block(isa::s_cbranch_vccnz, &mask, &targets, 0);
        } else {
            let flag = self.mask_flag(mask);
            self.end_block(isa::s_cbranch_scc1, &[flag], &targets, 0);
        }
    }

    /// Whether a mask is known to have no bit for an inactive lane.
    pub(super) fn is_clean_mask(&self, mask: [Value; 2]) -> bool {
        let is_compare = self.out.def_op(mask[0]).is_some_and(|op| self.out.row(op).format == Format::Vopc);
        is_compare && self.position_of(mask[0]) == self.at
    }
}
