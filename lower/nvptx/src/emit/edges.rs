//! Jumps, and the copies into block arguments, which all count as made at once.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialect_nvptx as ptx;
use stepwell_ir::{Block, Op, Value};

use super::function::Lines;
use super::registers::{CLASSES, class_of};

/// Targets and sources, by the values that name their registers.
type Copies = SmallVec<[(Value, Value); 4]>;

impl Lines<'_, '_> {
    /// The copies that are not from a register to itself.
    pub(super) fn needed(&self, targets: impl Iterator<Item = Value>, sources: &[Value]) -> Copies {
        let mut copies = Copies::new();
        for (&source, target) in sources.iter().zip(targets) {
            let (target, source) = (self.registers.owner(target), self.registers.owner(source));
            if target != source {
                copies.push((target, source));
            }
        }
        copies
    }

    /// A source that an earlier copy would overwrite is put aside first.
    pub(super) fn copy_all(&mut self, copies: &Copies) {
        let Some((_, earlier)) = copies.split_last() else { return };
        let written: FxHashMap<Value, usize> =
            earlier.iter().enumerate().map(|(index, copy)| (copy.0, index)).collect();
        let mut aside = SmallVec::<[_; 4]>::new();
        for (index, &(target, source)) in copies.iter().enumerate() {
            let class = class_of(self.body.ty(target));
            aside.push(written.get(&source).is_some_and(|&writer| writer < index).then(|| {
                let spare = format!("{}{}", CLASSES[class].1, self.registers.spare(class));
                self.move_start(target);
                self.push(&spare);
                self.push(", ");
                self.value(source);
                self.push(";\n");
                spare
            }));
        }
        for (&(target, source), spare) in copies.iter().zip(aside) {
            self.move_start(target);
            self.value(target);
            self.push(", ");
            match spare {
                Some(spare) => self.push(&spare),
                None => self.value(source),
            }
            self.push(";\n");
        }
    }

    fn jump(&mut self, guard: Option<(Value, bool)>, block: Block, suffix: &str) {
        match guard {
            Some((predicate, holds)) => {
                self.push(if holds { "\t@" } else { "\t@!" });
                self.value(predicate);
                self.push(" bra ");
            }
            None => self.push("\tbra.uni "),
        }
        self.label(block);
        self.push(suffix);
        self.push(";\n");
    }

    fn edge(&self, op: Op, index: usize) -> (Block, Copies) {
        let target = self.body.successors(op)[index].block;
        (target, self.needed(self.body.block_args(target).iter().copied(), self.body.successor_args(op, index)))
    }

    /// Prints a jump through a table. The edges with copies go by way of labels after it, one for all that are alike.
    #[inline(never)]
    pub(super) fn table(&mut self, op: Op, block: Block) {
        let (mut detours, mut numbers) = (Vec::new(), FxHashMap::default());
        self.label(block);
        self.push("_table: .branchtargets ");
        for index in 0..self.body.successors(op).len() {
            let edge = self.edge(op, index);
            self.push(if index == 0 { "" } else { ", " });
            if edge.1.is_empty() {
                self.label(edge.0);
                continue;
            }
            let number = *numbers.entry(edge.clone()).or_insert_with(|| {
                detours.push(edge);
                detours.len()
            });
            self.detour(block, number);
        }
        self.push(";\n\tbrx.idx ");
        self.value(self.body.operand(op, 0));
        self.push(", ");
        self.label(block);
        self.push("_table;\n");
        for (number, (target, copies)) in (1..).zip(detours) {
            self.detour(block, number);
            self.push(":\n");
            self.copy_all(&copies);
            self.jump(None, target, "");
        }
    }

    fn detour(&mut self, block: Block, number: usize) {
        self.label(block);
        self.push("_case");
        self.number(number as i64);
    }

    /// Prints the terminator of `block`, which `next` follows.
    #[inline(never)]
    pub(super) fn jumps(&mut self, op: Op, block: Block, next: Option<Block>) {
        let body = self.body;
        let mut last = self.edge(op, body.successors(op).len() - 1);
        if let Some(ptx::BraIf { predicate, .. }) = body.view(op) {
            let (mut first, mut holds) = (self.edge(op, 0), true);
            // Copies can come before the branch if the other way needs nothing that they overwrite.
            let is_harmless = |(_, copies): &(Block, Copies), (other, others): &(Block, Copies)| {
                let is_read = |target| {
                    target == self.registers.owner(predicate)
                        || others.len() > 64
                        || others.iter().any(|copy| copy.1 == target)
                };
                let is_kept =
                    |target| self.registers.is_live_into(target, *other) && others.iter().all(|copy| copy.0 != target);
                copies.iter().all(|&(target, _)| !is_read(target) && !is_kept(target))
            };
            let (first_is_harmless, last_is_harmless) = (is_harmless(&first, &last), is_harmless(&last, &first));
            if last_is_harmless && (Some(first.0) == next || !first_is_harmless)
                || !first_is_harmless && Some(first.0) == next
            {
                (first, last, holds) = (last, first, false);
            }
            if if holds { first_is_harmless } else { last_is_harmless } {
                self.copy_all(&first.1);
                self.jump(Some((predicate, holds)), first.0, "");
                last.1.retain(|copy| !first.1.contains(copy));
            } else {
                self.jump(Some((predicate, !holds)), block, "_else");
                self.copy_all(&first.1);
                self.jump(None, first.0, "");
                self.label(block);
                self.push("_else:\n");
            }
        }
        self.copy_all(&last.1);
        if Some(last.0) != next {
            self.jump(None, last.0, "");
        }
    }
}
