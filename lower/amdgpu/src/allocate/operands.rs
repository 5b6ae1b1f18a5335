//! Giving one op its registers: bringing its operands into place, and making room for its results.

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Bank, Flags, Format, Kind, Reg, Row, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Op, Result, Value};

use super::Allocator;
use super::copies::{Move, Place};
use super::set::RegSet;
use super::survey::own_words;
use crate::liveness::Mention;
use crate::machine::{
    Group, Machine, Pin, Words, clobbers, is_aligned, may_hold_matrices, returns_in_data, tuple_align,
};

/// How long after a wide store or a matrix instruction its sources should not be written.
const DELAY: u32 = 3;

/// How many spilled words share one wait.
const RELOADS: usize = 8;

/// The registers of a bank that assembly lists as changed.
fn listed_clobbers(body: &Body, op: Op, bank: Bank) -> RegSet {
    clobbers(body, op).filter(|reg| reg.is_physical() && reg.bank() == Some(bank)).map(Reg::number).collect()
}

/// The registers of a bank with which every op can be given its own, if all else is spilled; and one for copies.
pub(super) fn least_registers(body: &Body, bank: Bank) -> usize {
    if !body.may_hold(&[isa::inline_asm, isa::call, isa::ret]) && !may_hold_matrices(body) {
        return 0;
    }
    let needed = |op: Op| {
        let operands = body.operand_groups(op).map(|group| (group, body.operand(op, group.start.into())));
        let results = body.result_groups(op).map(|group| (group, body.nth_result(op, group.start.into())));
        let (mut fixed, mut free) = (listed_clobbers(body, op, bank).end(), 0);
        for (Group { len, pin, .. }, _) in operands.chain(results).filter(|(_, first)| body.ty(*first) == bank.ty()) {
            match pin {
                Pin::At(reg) => fixed = fixed.max(reg.number() + usize::from(len)),
                _ => free += usize::from(len).next_multiple_of(2),
            }
        }
        fixed.next_multiple_of(2) + free + 1
    };
    let ops = body.code_blocks().iter().flat_map(|&block| body.ops(block));
    ops.filter(|&&op| body.row(op).format == Format::Mfma || body.attrs(op).is_some())
        .map(|&op| needed(op))
        .fold(0, usize::max)
}

impl Allocator<'_> {
    /// The registers that an op changes, apart from results that may go anywhere.
    fn clobbers(&self, op: Op, results: &[Group]) -> RegSet {
        let mut set = match self.body.opcode(op) {
            isa::call => !self.saved,
            isa::inline_asm => listed_clobbers(self.body, op, self.bank),
            _ => return RegSet::EMPTY,
        };
        for group in results {
            if let Pin::At(reg) = group.pin {
                set |= RegSet::range(reg.number()..reg.number() + usize::from(group.len));
            }
        }
        set
    }

    /// The first register of words that already stand side by side and aligned.
    #[inline]
    fn in_place(&self, words: &[Value]) -> Option<usize> {
        let base = self.reg_of(words[0])?;
        let is_whole = is_aligned(self.bank, words.len(), base)
            && words[1..].iter().zip(base + 1..).all(|(&word, reg)| self.reg_of(word) == Some(reg));
        is_whole.then_some(base)
    }

    /// The words of an op's widest operand, if it has no pins and every operand stands where it can be read.
    #[inline]
    fn widest_in_place(&self, op: Op, row: &Row, mentions: &[Mention]) -> Option<usize> {
        let mut operands = self.body.own_operands(op);
        let has_pins = match row.format {
            Format::Pseudo => self.body.opcode(op) == isa::undef || self.body.attrs(op).is_some(),
            format => format == Format::Mfma || returns_in_data(self.body, op, row),
        };
        if has_pins || operands.len() != row.source_words.into() {
            return None;
        }
        if !row.has_wide_source() {
            let is_placed = |mention: &Mention| !mention.is_use() || self.reg_of(mention.value).is_some();
            return (!self.has_spilled || mentions.iter().all(is_placed)).then_some(1);
        }
        let mut widest = 0;
        for &width in row.source_widths() {
            let own = own_words(operands.split_off(..usize::from(width))?, |word| self.word(word).is_mine);
            if !own.is_empty() {
                self.in_place(own)?;
                widest = own.len().max(widest);
            }
        }
        (row.sources().last() != Some(&Kind::Vcc)).then_some(widest)
    }

    /// Gives an op its registers, the short way if its operands need no copies.
    #[inline]
    pub(super) fn op(&mut self, op: Op, mentions: &[Mention]) -> Result<()> {
        let row = self.body.row(op);
        self.locked = RegSet::EMPTY;
        let Some(widest) = self.widest_in_place(op, row, mentions) else {
            return self.constrained_op(op, row, mentions);
        };
        let (mut results, frees) = (mentions, !row.has(Flags::BRANCH));
        while let [mention, rest @ ..] = results
            && mention.operand < row.source_words.into()
        {
            let number = usize::from(self.word(mention.value).last_reg);
            self.release_if(mention.is_last & frees, mention.value, number);
            self.locked.insert(number);
            self.body.operands_mut(op)[usize::from(mention.operand)] = self.maker.reg(self.body, self.bank.reg(number));
            results = rest;
        }
        let unwanted = self.note_reads(row, widest);
        match *results {
            [] => return Ok(()),
            [Mention { value, is_last, .. }] if row.result_words != 0 => {
                let number = self.room_for(row, value, 1, self.early_clobbers(row), unwanted)?;
                self.define_all(value, 1, number);
                self.emit_moves_for(op);
                self.release_if(is_last, value, number);
            }
            // What a terminator passes on has its place among the copies of the edge.
            _ if row.result_words == 0 => {}
            _ => {
                let (banned, mut first) = (self.early_clobbers(row), self.body.result(op));
                for width in row.result_widths().iter().map(|&width| usize::from(width)) {
                    if self.is_mine(first) {
                        let base = self.room_for(row, first, width, banned, unwanted)?;
                        self.define_all(first, width, base);
                    }
                    first = Value::new(first.index() + width);
                }
                self.emit_moves_for(op);
                self.release_unused(results);
            }
        }
        Ok(())
    }

    /// Gives an op its registers the long way. Operands that stay where they are may leave no gap for a wide group.
    #[inline(never)]
    fn constrained_op(&mut self, op: Op, row: &Row, mentions: &[Mention]) -> Result<()> {
        self.mark_deaths(mentions);
        let before = (row.format == Format::Mfma || self.body.opcode(op) == isa::inline_asm).then(|| self.save());
        let mut outcome = self.place_all(op, row);
        if let (Err(_), Some(before)) = (&outcome, before) {
            self.load(before);
            self.moves.clear();
            self.origins.clear();
            (self.locked, self.is_packing) = (RegSet::EMPTY, true);
            outcome = self.place_all(op, row);
            self.is_packing = false;
        }
        before.inspect(|_| self.forget_last_snapshot());
        self.release_unused(mentions);
        outcome
    }

    fn place_all(&mut self, op: Op, row: &Row) -> Result<()> {
        let operands = SmallVec::<[Value; 16]>::from_slice(self.body.own_operands(op));
        let (mut groups, mut results) = (SmallVec::<[Group; 8]>::new(), SmallVec::<[Group; 8]>::new());
        for group in self.body.operand_groups(op) {
            if let len @ 1.. = own_words(&operands[group.range()], |word| self.is_mine(word)).len() as u16 {
                groups.push(Group { len, ..group });
            }
        }
        let is_mine = |group: &Group| self.is_mine(self.body.nth_result(op, group.start.into()));
        self.body.result_groups(op).filter(is_mine).for_each(|group| results.push(group));
        let (clobbers, is_assembly) = (self.clobbers(op, &results), self.body.opcode(op) == isa::inline_asm);
        if clobbers != RegSet::EMPTY {
            self.clear(clobbers, is_assembly);
        }
        let bases = self.place_operands(&operands, &groups, clobbers, is_assembly)?;
        for &word in operands.iter().filter(|_| !row.has(Flags::BRANCH)) {
            if self.is_mine(word) && self.dies(word) {
                self.release(word);
            }
        }
        let unwanted = self.note_reads(row, groups.iter().map(|group| group.len.into()).max().unwrap_or(0));
        self.place_results(op, &results, &groups, &bases, clobbers | self.early_clobbers(row), unwanted)?;
        self.emit_moves_for(op);
        for (group, &base) in groups.iter().zip(&bases) {
            for (index, number) in group.range().zip(base..) {
                self.body.operands_mut(op)[index] = self.maker.reg(self.body, self.bank.reg(number));
            }
        }
        Ok(())
    }

    #[inline]
    fn emit_moves_for(&mut self, op: Op) {
        self.maker.loc = self.body.loc(op);
        self.emit_moves();
    }

    #[inline]
    fn release_unused(&mut self, mentions: &[Mention]) {
        mentions
            .iter()
            .filter(|mention| mention.is_last && !mention.is_use())
            .for_each(|unused| self.release(unused.value));
    }

    /// Notes which of the locked registers had better not be written soon, and gives all that had better not be now.
    #[inline(always)]
    fn note_reads(&mut self, row: &Row, widest: usize) -> RegSet {
        let mut unwanted = if self.now <= self.delayed.1 { self.delayed.0 } else { RegSet::EMPTY };
        if row.format.is_vmem() || row.format == Format::Smem {
            let earlier = if self.clause.1 + 1 == self.now { self.clause.0 } else { RegSet::EMPTY };
            self.clause = (self.locked | earlier, self.now);
            unwanted |= self.clause.0;
        }
        if row.format == Format::Mfma || row.format.is_vmem() && widest > 2 {
            self.delayed = (self.locked, self.now + DELAY + u32::from(row.passes));
        }
        unwanted
    }

    /// The locked registers, if an instruction may write its results before it is done with them.
    #[inline(always)]
    fn early_clobbers(&self, row: &Row) -> RegSet {
        let is_early = row.has(Flags::EARLY)
            || matches!(row.format, Format::Mfma | Format::Pseudo)
            || row.format == Format::Smem && self.cpu.replays();
        if is_early { self.locked } else { RegSet::EMPTY }
    }

    /// If the first of `ops` must wait for a spilled word, reloads those of the next ones with it.
    pub(super) fn reload_ahead(&mut self, ops: &[Op]) {
        let is_spilled = |&word: &Value| {
            self.is_mine(word)
                && self.word(word).born < self.now
                && self.word(word).tuple_len < 2
                && matches!(self.place_of(word), Place::Slot(_))
        };
        if !self.body.own_operands(ops[0]).iter().any(is_spilled) {
            return;
        }
        let ops = ops.iter().take(4 * RELOADS).take_while(|&&op| self.body.opcode(op) != isa::call);
        let needed: Vec<Value> = ops.flat_map(|&op| self.body.own_operands(op)).copied().collect();
        let spilled: Words = needed.iter().copied().filter(is_spilled).take(RELOADS).collect();
        self.locked = RegSet::EMPTY;
        self.make_room(spilled.len(), self.usable, &needed);
        for word in spilled {
            if let (None, Some(number)) = (self.reg_of(word), self.first_fit(self.free(), RegSet::EMPTY, 1, 1)) {
                self.relocate(word, number);
            }
        }
        self.emit_moves();
    }

    /// Moves the words that outlive the op out of the registers that it changes.
    fn clear(&mut self, clobbers: RegSet, counts: bool) {
        self.count = self.count.max(if counts { clobbers.end() } else { 0 });
        for number in (clobbers & self.held).iter() {
            if let Some(word) = self.holder(number).filter(|&word| !self.dies(word)) {
                self.displace(word, !clobbers);
            }
        }
    }

    /// Moves out the words that assembly left in registers such as `m0`, which others write without asking.
    #[cold]
    pub(super) fn leave_unusable(&mut self, op: Op) {
        self.locked = RegSet::EMPTY;
        for number in (self.held & !self.usable).iter() {
            self.displace(self.holders[number], self.usable);
        }
        self.emit_moves_for(op);
    }

    /// Returns the first register of each group. Pinned groups go first, then those that are in place, then wide ones.
    fn place_operands(
        &mut self,
        operands: &[Value],
        groups: &[Group],
        clobbers: RegSet,
        avoids_clobbers: bool,
    ) -> Result<SmallVec<[usize; 6]>> {
        let mut bases: SmallVec<[usize; 6]> = SmallVec::new();
        let is_simple =
            !self.is_packing && clobbers == RegSet::EMPTY && groups.iter().all(|group| group.pin == Pin::Free);
        bases.extend(groups.iter().map_while(|group| self.in_place(&operands[group.range()]).filter(|_| is_simple)));
        if bases.len() == groups.len() {
            groups.iter().zip(&bases).for_each(|(group, &base)| {
                (base..base + usize::from(group.len)).for_each(|number| self.locked.insert(number))
            });
            return Ok(bases);
        }
        let mut order: SmallVec<[usize; 6]> = (0..groups.len()).collect();
        order.sort_by_key(|&index| {
            let group = groups[index];
            (
                !matches!(group.pin, Pin::At(_)),
                group.len == 1,
                self.in_place(&operands[group.range()]).is_none(),
                std::cmp::Reverse(group.len),
            )
        });
        bases.resize(groups.len(), 0);
        for (position, &index) in order.iter().enumerate() {
            let (words, banned) =
                (&operands[groups[index].range()], if avoids_clobbers { clobbers } else { RegSet::EMPTY });
            // A vector instruction reads one scalar value, so a pair that it uses twice must be in one place.
            let is_twin = |&&other: &&usize| {
                [index, other].iter().all(|&group| groups[group].pin == Pin::Free)
                    && operands[groups[other].range()] == *words
            };
            let earlier = if self.bank == Bank::Scalar && groups.len() <= 3 { &order[..position] } else { &[] };
            bases[index] = match earlier.iter().find(is_twin) {
                Some(&twin) => bases[twin],
                None => self.gather(words, groups[index].pin, clobbers, banned, operands)?,
            };
        }
        Ok(bases)
    }

    /// Whether a word may serve as it is in a register whose contents the op may destroy.
    fn can_stay(&self, word: Value, number: usize, is_destroyed: bool) -> bool {
        self.reg_of(word) == Some(number) && (!is_destroyed || self.dies(word) && !self.locked.contains(number))
    }

    fn gather(
        &mut self,
        words: &[Value],
        pin: Pin,
        clobbers: RegSet,
        banned: RegSet,
        operands: &[Value],
    ) -> Result<usize> {
        let (len, is_destroyed) = (words.len(), matches!(pin, Pin::Tied(_)));
        let base = match pin {
            Pin::At(reg) => reg.number(),
            _ => self.window_for(words, is_destroyed, banned, operands).map_or_else(|| self.out_of_registers(), Ok)?,
        };
        let window = RegSet::range(base..base + len);
        let stays: SmallVec<[bool; 16]> =
            words.iter().zip(base..).map(|(&word, number)| self.can_stay(word, number, is_destroyed)).collect();
        for (number, _) in (base..).zip(&stays).filter(|(_, stays)| !**stays) {
            if self.locked.contains(number) {
                return self.out_of_registers();
            }
            if let Some(holder) = self.holder(number) {
                self.displace(holder, !window & if self.dies(holder) { !RegSet::EMPTY } else { !clobbers });
            }
        }
        for ((&word, number), stays) in words.iter().zip(base..).zip(stays) {
            if !stays {
                let is_kept = self.dies(word) || !is_destroyed && !clobbers.contains(number);
                let is_needed_there =
                    self.reg_of(word).is_some_and(|old| self.locked.contains(old) || window.contains(old));
                if is_kept && !is_needed_there && (self.dies(word) || self.is_better_moved(word, len)) {
                    self.relocate(word, number);
                } else {
                    self.moves.push(Move { to: Place::Register(number), from: self.origin(word) });
                    self.count = self.count.max(number + 1);
                }
            }
            self.locked.insert(number);
        }
        Ok(base)
    }

    /// Whether a word should leave its register for a tuple. A loop or a wider tuple would need it back there.
    fn is_better_moved(&self, word: Value, len: usize) -> bool {
        let loop_start =
            self.nesting.loops_around(self.position).next().map_or(0, |range| self.first_number(range.start));
        self.reg_of(word).is_none()
            || self.word(word).born >= loop_start && usize::from(self.word(word).tuple_len) <= len
    }

    /// The registers that take the fewest copies to hold these words.
    fn window_for(&mut self, words: &[Value], is_destroyed: bool, banned: RegSet, operands: &[Value]) -> Option<usize> {
        let (len, align) = (words.len(), tuple_align(self.bank, words.len()));
        let available = |this: &Self| this.free() & !this.locked & !banned;
        let copies = |this: &Self, base: usize| {
            let each = |(&word, number): (&Value, usize)| match this.can_stay(word, number, is_destroyed)
                && !banned.contains(number)
            {
                true => Some(0),
                false if available(this).contains(number) => Some(2),
                false => (this.usable.contains(number) && !this.locked.contains(number) && !banned.contains(number))
                    .then_some(5),
            };
            words.iter().zip(base..).map(each).sum::<Option<usize>>().filter(|_| is_aligned(this.bank, len, base))
        };
        if self.is_packing {
            return (0..256).find(|&base| copies(self, base).is_some());
        }
        let around_members =
            words.iter().enumerate().filter_map(|(index, &word)| self.reg_of(word)?.checked_sub(index));
        let best = around_members.filter_map(|base| Some((copies(self, base)?, base))).min();
        if let Some((_, base)) = best.filter(|&(cost, _)| cost < 2 * len) {
            return Some(base);
        }
        let missing = words.iter().filter(|&&word| self.reg_of(word).is_none()).count();
        self.make_room(missing.max(1), !self.locked & !banned, operands);
        let unwanted = if self.keeps_saved { self.saved } else { RegSet::EMPTY };
        let fresh = if missing == 1 && len == 1 {
            self.choose(words[0], 1, available(self), unwanted, &[])
        } else {
            self.first_fit(available(self), unwanted, len, align)
        };
        fresh
            .filter(|base| base + len <= self.target.max(self.count) || best.is_none())
            .or(best.map(|best| best.1))
            .or_else(|| {
                (0..256).step_by(align).filter_map(|base| Some((copies(self, base)?, base))).min().map(|best| best.1)
            })
    }

    fn place_results(
        &mut self,
        op: Op,
        results: &[Group],
        groups: &[Group],
        bases: &[usize],
        banned: RegSet,
        unwanted: RegSet,
    ) -> Result<()> {
        // The registers that the op reads and nothing needs afterwards.
        let (row, spent) = (self.body.row(op), self.locked & !self.held);
        let fixed = |group: &Group| match group.pin {
            Pin::At(reg) => Some(reg.number()),
            _ => groups.iter().position(|operand| operand.pin == Pin::Tied(group.start)).map(|index| bases[index]),
        };
        for group in results
            .iter()
            .filter(|group| fixed(group).is_some())
            .chain(results.iter().filter(|group| fixed(group).is_none()))
        {
            let (first, len) = (self.body.nth_result(op, group.start.into()), usize::from(group.len));
            // A matrix instruction may write exactly over its accumulator, and over no other source.
            let accumulator = groups.last().zip(bases.last()).filter(|(last, base)| {
                let is_apart = bases.iter().rev().skip(1).all(|other| !(**base..**base + len).contains(other));
                row.format == Format::Mfma
                    && last.range().end == row.source_words.into()
                    && is_apart
                    && spent.contains_all(**base..**base + len)
            });
            let base = match fixed(group).or(accumulator.map(|found| *found.1)) {
                Some(base) if (base..base + len).any(|number| self.held.contains(number)) => {
                    return self.out_of_registers();
                }
                Some(base) => base,
                None => self.room_for(row, first, len, banned, unwanted)?,
            };
            self.define_all(first, len, base);
        }
        Ok(())
    }

    /// The first of the registers for `len` results from `first` on.
    #[inline(always)]
    fn room_for(&mut self, row: &Row, first: Value, len: usize, banned: RegSet, unwanted: RegSet) -> Result<usize> {
        let likes_vcc = self.bank == Bank::Scalar
            && row.results().last() == Some(&Kind::Mask)
            && row.format != Format::Vop3
            && !self.liveness.leaves_block(first);
        let hints: &[u16] = if likes_vcc { &[Reg::VCC.0] } else { &[] };
        match self.choose(first, len, self.free() & !banned, unwanted, hints) {
            Some(base) => Ok(base),
            None => self.vacate(len, banned),
        }
    }

    #[inline(always)]
    fn define_all(&mut self, first: Value, len: usize, base: usize) {
        for index in 0..len {
            self.define(Value::new(first.index() + index), base + index);
            self.locked.insert(base + index);
        }
    }

    /// Frees `len` registers for results, outside `banned`. What stands there moves to where the op does not reach.
    #[cold]
    fn vacate(&mut self, len: usize, banned: RegSet) -> Result<usize> {
        let (align, taken, in_use) =
            (tuple_align(self.bank, len), banned | self.locked & self.held, banned | self.locked);
        self.make_room(len, !taken, &[]);
        let (allowed, free) = (self.usable & !taken, self.free());
        let windows = (0..256).step_by(align).filter(|&base| allowed.contains_all(base..base + len));
        let Some(base) =
            windows.min_by_key(|&base| (base..base + len).filter(|&number| !free.contains(number)).count())
        else {
            return self.out_of_registers();
        };
        for holder in (base..base + len).filter_map(|number| self.holder(number)).collect::<Words>() {
            self.displace(holder, !(RegSet::range(base..base + len) | in_use));
        }
        Ok(base)
    }

    /// Moves a word to a free register among `allowed`, or else to its slot.
    fn displace(&mut self, word: Value, allowed: RegSet) {
        let is_constant = matches!(self.rest_of(word), Place::Constant(_));
        match self.first_fit(self.free() & allowed & !self.locked, RegSet::EMPTY, 1, 1).filter(|_| !is_constant) {
            Some(number) => self.relocate(word, number),
            None => self.evict(word),
        }
    }

    /// Where a word was before the copies of this op.
    pub(super) fn origin(&self, word: Value) -> Place {
        self.origins.iter().find(|origin| origin.0 == word).map_or_else(|| self.place_of(word), |origin| origin.1)
    }

    /// Takes a word out of its register, and drops any copy that was to put it there.
    fn lift(&mut self, word: Value) -> Place {
        let from = self.origin(word);
        self.origins.push((word, from));
        if let Some(number) = self.reg_of(word) {
            self.moves.retain(|pending| pending.to != Place::Register(number));
        }
        self.release(word);
        from
    }

    pub(super) fn relocate(&mut self, word: Value, number: usize) {
        let (is_stored, from) = (self.is_stored(word), self.lift(word));
        if is_stored {
            self.stored.insert(number)
        } else {
            self.stored.remove(number)
        }
        self.moves.push(Move { to: Place::Register(number), from });
        self.occupy(word, number);
    }

    pub(super) fn evict(&mut self, word: Value) {
        self.has_spilled = true;
        let (is_stored, from, to) = (self.is_stored(word), self.lift(word), self.rest_of(word));
        if !is_stored && matches!(to, Place::Slot(_)) {
            self.moves.push(Move { to, from });
        }
    }
}
