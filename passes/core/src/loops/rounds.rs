//! An innermost loop with one latch, once its invariant code has left it: its counters, and what goes round it.

use smallvec::SmallVec;
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Constants, Emit, arith, ptr};
use stepwell_ir::entity::{EntityRef, SecondaryMap};
use stepwell_ir::{Block, Body, Builder, Cfg, Edge, Op, Type, Value};

use crate::analysis::{Loop, Loops};
use crate::copy::OpCopy;

/// The most counters that are looked at, and the most that are added.
pub const MAX_COUNTERS: usize = 8;

/// An argument of the header that each round adds an invariant to.
#[derive(Clone, Copy)]
pub struct Counter {
    pub arg: Value,
    /// The `arith.addi` or `ptr.ptr_add` that gives the next round's value, and what it adds.
    pub add: Op,
    pub step: Value,
}

pub struct Rounds<'a> {
    pub body: &'a mut Body,
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    pub this: Loop,
    pub latch: Edge,
    /// Made when it is first needed.
    pub preheader: Option<Block>,
    /// By value: a place in the order of the blocks, which is below `start` for what is defined before the loop.
    pub positions: &'a mut SecondaryMap<Value, u32>,
    pub start: u32,
    /// By value, from before any change.
    pub uses: &'a [u32],
    /// New constants, for the entry block.
    pub constants: &'a mut Vec<Op>,
    pub counters: SmallVec<[Counter; MAX_COUNTERS]>,
    pub has_replaced_values: bool,
}

impl Rounds<'_> {
    pub fn header(&self) -> Block {
        self.loops.header(self.this)
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.positions[value] < self.start
    }

    pub fn has_uses(&self, value: Value, count: u32) -> bool {
        self.uses.get(value.index()) == Some(&count)
    }

    pub fn counter(&self, arg: Value) -> Option<Counter> {
        self.counters.iter().copied().find(|counter| counter.arg == arg)
    }

    pub fn find_counters(&mut self) {
        let counter = |(&arg, &next): (&Value, &Value)| {
            let add = self.body.def_op(next).filter(|&op| matches!(self.body.opcode(op), arith::AddI | ptr::PtrAdd))?;
            let [lhs, rhs] = [0, 1].map(|index| self.body.operand(add, index));
            let step = if lhs == arg { rhs } else { (rhs == arg).then_some(lhs)? };
            self.is_invariant(step).then_some(Counter { arg, add, step })
        };
        let carried = self.body.block_args(self.header()).iter().zip(self.latch.args(self.body));
        self.counters = carried.filter_map(counter).take(MAX_COUNTERS).collect();
    }

    fn preheader(&mut self) -> Block {
        *self.preheader.get_or_insert_with(|| super::preheader(self.body, self.cfg, self.loops, self.this))
    }

    fn position(&self, arg: Value) -> usize {
        self.body.block_args(self.header()).iter().position(|&other| other == arg).unwrap_or(0)
    }

    /// The value of an argument of the header in the first round.
    pub fn first(&mut self, arg: Value) -> Value {
        let (position, preheader) = (self.position(arg), self.preheader());
        self.body.operand(self.body.terminator(preheader), position)
    }

    /// Builds at the end of the preheader.
    pub fn before<T>(&mut self, build: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        let preheader = self.preheader();
        Builder::before_terminator(self.body, preheader, build)
    }

    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        let entry = self.body.entry();
        let constant = Builder::new(self.body, entry).int(ty, value);
        self.constants.extend(self.body.ops_mut(entry).pop());
        constant
    }

    /// Replaces `old` by a new argument of the header, whose later values `next` builds at the end of the latch.
    pub fn carry(&mut self, old: Value, first: Value, next: impl FnOnce(&mut Builder<'_>, Value) -> Value) -> Value {
        let (preheader, header) = (self.preheader(), self.header());
        let arg = self.body.add_block_arg(header, self.body.ty(first));
        let next = Builder::before_terminator(self.body, self.latch.from, |b| next(b, arg));
        for (Edge { from, index }, value) in [(Edge { from: preheader, index: 0 }, first), (self.latch, next)] {
            self.body.edit_successors(self.body.terminator(from), |_, edge, _, args| {
                args.extend((edge == index as usize).then_some(value))
            });
        }
        self.body.replace_value(old, arg);
        (self.positions[arg], self.has_replaced_values) = (self.start, true);
        arg
    }

    /// Replaces `old` by a new counter.
    pub fn count(&mut self, old: Value, first: Value, step: Value) {
        let arg = self.carry(
            old,
            first,
            |b, arg| if b.body.ty(arg).is_int() { b.add(arg, step) } else { b.ptr_add(arg, step) },
        );
        let add = self.body.ops(self.latch.from)[self.body.ops(self.latch.from).len() - 2];
        self.positions[self.body.result(add)] = self.start;
        self.counters.push(Counter { arg, add, step });
    }

    /// Replaces a counter that always has the value of another, or that one's next value.
    pub fn merge_counters(&mut self) {
        for index in (1..self.counters.len()).rev() {
            let mut pairs = (0..index).flat_map(|other| [(other, index), (index, other)]);
            let Some((kept, spare, is_ahead)) = pairs.find_map(|(kept, spare)| {
                Some((kept, spare, self.is_ahead(self.counters[spare], self.counters[kept])?))
            }) else {
                continue;
            };
            let (kept, spare) = (self.counters[kept], self.counters.remove(spare));
            // Its step now comes before every use, and promises only what both did.
            let (header, next) = (self.header(), self.body.result(kept.add));
            self.body.ops_mut(self.latch.from).retain(|&op| op != kept.add);
            self.body.ops_mut(header).insert(0, kept.add);
            let shared = if is_ahead { 0 } else { self.body.raw_props(kept.add) & self.body.raw_props(spare.add) };
            self.body.set_opcode(kept.add, arith::AddI, shared);
            let (position, _unused) = (self.position(spare.arg), self.body.add_block_arg(header, self.body.ty(next)));
            self.body.block_args_mut(header).swap_remove(position);
            self.body.replace_value(spare.arg, if is_ahead { next } else { kept.arg });
            if !is_ahead {
                self.body.replace_value(self.body.result(spare.add), next);
            }
            self.has_replaced_values = true;
        }
    }

    /// Whether `spare` is one step ahead of `kept`, or level with it; `None` if it is neither.
    fn is_ahead(&self, spare: Counter, kept: Counter) -> Option<bool> {
        let body = &*self.body;
        let mut entries = self.cfg.predecessors(self.header()).iter().filter(|&&edge| edge != self.latch);
        let (Some(entry), None, true) = (entries.next(), entries.next(), spare.step == kept.step) else { return None };
        let first = |arg| body.const_int(*entry.args(body).get(self.position(arg))?);
        let lead = first(spare.arg)?.wrapping_sub(first(kept.arg)?);
        (lead == 0 || Some(lead) == body.const_int(kept.step))
            .then_some(lead != 0)
            .filter(|_| body.ops(self.latch.from).contains(&kept.add))
    }

    /// Moves each step in the latch down to its first use, so that a counter's old and new values can share a register.
    pub fn delay_steps(&mut self) {
        let old = std::mem::take(self.body.ops_mut(self.latch.from));
        self.body.ops_mut(self.latch.from).reserve(old.len());
        let mut waiting = SmallVec::<[Op; MAX_COUNTERS]>::new();
        let first =
            old.iter().position(|&op| self.counters.iter().any(|counter| counter.add == op)).unwrap_or(old.len());
        self.body.ops_mut(self.latch.from).extend(&old[..first]);
        for (index, &op) in old.iter().enumerate().skip(first) {
            waiting.retain(|&mut add| {
                let (next, body) = (self.body.result(add), &mut *self.body);
                let mut uses = (0..body.operands(op).len()).filter(|&at| body.resolve(body.operand(op, at)) == next);
                let (first, second) = (uses.next(), uses.next());
                // An access will take the old value and a constant, so it gets a copy that goes away then.
                let folds = |&at: &usize| {
                    MemoryOp::of(body, op).is_some_and(|access| access.address_index == at && second.is_none())
                        && body.const_int(body.operand(add, 1)).is_some()
                };
                if let Some(at) = first.filter(folds) {
                    let copy = OpCopy::of(body, add, |&value| value).append_to(body, self.latch.from);
                    body.operands_mut(op)[at] = body.result(copy);
                    self.positions[body.result(copy)] = self.start;
                    return true;
                }
                let is_due = first.is_some() || index + 1 == old.len();
                body.ops_mut(self.latch.from).extend(is_due.then_some(add));
                !is_due
            });
            if self.counters.iter().any(|counter| counter.add == op) {
                waiting.push(op);
            } else {
                self.body.ops_mut(self.latch.from).push(op);
            }
        }
    }

    /// What each round adds to a pointer, if that is a constant.
    pub fn constant_step(&self, pointer: Value) -> Option<i64> {
        if self.is_invariant(pointer) { Some(0) } else { self.body.const_int(self.counter(pointer)?.step) }
    }
}
