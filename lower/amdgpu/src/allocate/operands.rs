//! Giving one op its registers: bringing its operands into place, and making room for its results.

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{Bank, Flags, Format, Kind, Reg, isa};
use stepwell_ir::{Op, Result, Value};

use super::Allocator;
use super::copies::{Move, Place};
use super::set::RegSet;
use super::survey::own_words;
use crate::machine::{CLOBBERS, Group, Groups, Machine, Pin, Words, tuple_align};

/// How long after a wide store or a matrix instruction its sources should not be written.
const DELAY: u32 = 3;

/// How many spilled words share one wait.
const RELOADS: usize = 8;

impl Allocator<'_> {
    /// The registers that an op changes, apart from results that may go anywhere.
    fn clobbers(&self, op: Op, results: &Groups) -> RegSet {
        let mut set = match self.body.opcode(op) {
            isa::call => !self.saved,
            isa::inline_asm => {
                let listed =
                    self.body.attr(op, CLOBBERS).and_then(|list| self.body.cx().as_ints(list)).unwrap_or_default();
                listed
                    .iter()
                    .map(|&reg| Reg(reg as u16))
                    .filter(|reg| reg.is_physical() && reg.bank() == Some(self.bank))
                    .map(Reg::number)
                    .collect()
            }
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
        let is_whole = base % tuple_align(self.bank, words.len()) == 0
            && words[1..].iter().zip(base + 1..).all(|(&word, reg)| self.reg_of(word) == Some(reg));
        is_whole.then_some(base)
    }

    /// The short way for the commonest op: single words that are in vector registers already, and one new word.
    fn plain_op(&mut self, op: Op) -> bool {
        let (row, operands) = (self.body.row(op), self.body.operands(op));
        let is_plain = self.bank == Bank::Vector
            && row.format.is_valu()
            && !row.has(Flags::EARLY)
            && row.result_words == 1
            && operands.len() == row.sources().len()
            && operands.len() == row.source_words.into()
            && self.is_mine(self.body.result(op))
            && operands.iter().all(|&word| !self.is_mine(word) || self.reg_of(word).is_some());
        if !is_plain || self.free == RegSet::EMPTY {
            return false;
        }
        for index in 0..operands.len() {
            let word = self.body.operand(op, index);
            if self.is_mine(word) {
                self.body.operands_mut(op)[index] =
                    self.maker.reg(self.body, self.bank.reg(self.word(word).last_reg.into()));
                if self.dies(word) {
                    self.release(word);
                }
            }
        }
        let result = self.body.result(op);
        let number = self.choose(&[result], self.free, self.delayed_now(), &[]).expect("a register is free");
        self.define(result, number);
        if self.dies(result) {
            self.release(result);
        }
        true
    }

    fn delayed_now(&self) -> RegSet {
        if self.now <= self.delayed.1 { self.delayed.0 } else { RegSet::EMPTY }
    }

    pub(super) fn op(&mut self, op: Op) -> Result<()> {
        if self.plain_op(op) {
            return Ok(());
        }
        let operands: SmallVec<[Value; 8]> = self.body.own_operands(op).iter().copied().collect();
        let (mut groups, mut results) = (self.body.operand_groups(op), self.body.result_groups(op));
        groups.retain(|group| {
            group.len = own_words(&operands[group.range()], |word| self.is_mine(word)).len() as u16;
            group.len != 0
        });
        results.retain(|group| self.is_mine(self.body.nth_result(op, group.start.into())));
        let clobbers = self.clobbers(op, &results);
        self.locked = RegSet::EMPTY;
        if clobbers != RegSet::EMPTY {
            self.clear(clobbers, self.body.opcode(op) == isa::inline_asm);
        }
        let bases = self.place_operands(&operands, &groups, clobbers, self.body.opcode(op) == isa::inline_asm)?;
        let is_terminator = !self.body.successors(op).is_empty();
        let read = self.locked;
        let mut copies = read & self.free;
        for &word in operands.iter().filter(|_| !is_terminator) {
            if self.is_mine(word) && self.dies(word) {
                self.reg_of(word).inspect(|&number| copies.insert(number));
                self.release(word);
            }
        }
        self.place_results(op, &results, &groups, &bases, clobbers, copies & read)?;
        self.emit_moves();
        for (group, base) in groups.iter().zip(bases) {
            for (index, number) in group.range().zip(base..) {
                self.body.operands_mut(op)[index] = self.maker.reg(self.body, self.bank.reg(number));
            }
        }
        for result in results
            .iter()
            .flat_map(|group| group.range())
            .map(|index| self.body.nth_result(op, index))
            .collect::<Words>()
        {
            if self.dies(result) {
                self.release(result);
            }
        }
        let row = self.body.row(op);
        if row.format == Format::Mfma || row.format.is_vmem() && groups.iter().any(|group| group.len > 2) {
            self.delayed = (read, self.now + DELAY + u32::from(row.passes));
        }
        Ok(())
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
            if let (None, Some(number)) = (self.reg_of(word), self.first_fit(self.free, RegSet::EMPTY, 1, 1)) {
                self.relocate(word, number);
            }
        }
        self.emit_moves();
    }

    /// Moves the words that outlive the op out of the registers that it changes.
    fn clear(&mut self, clobbers: RegSet, counts: bool) {
        for number in clobbers.iter() {
            self.count = self.count.max(if counts { number + 1 } else { 0 });
            if let Some(word) = self.holders[number].filter(|&word| !self.dies(word)) {
                self.displace(word, !clobbers);
            }
        }
    }

    /// Returns the first register of each group. Pinned groups go first, then those that are in place, then wide ones.
    fn place_operands(
        &mut self,
        operands: &[Value],
        groups: &Groups,
        clobbers: RegSet,
        avoids_clobbers: bool,
    ) -> Result<SmallVec<[usize; 6]>> {
        let mut bases: SmallVec<[usize; 6]> = SmallVec::new();
        let is_simple = clobbers == RegSet::EMPTY && groups.iter().all(|group| group.pin == Pin::Free);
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
            if let Some(holder) = self.holders[number] {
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
            self.nesting.loops_around(self.position).next().map_or(0, |range| self.survey.starts[range.start]);
        self.reg_of(word).is_none()
            || self.word(word).born >= loop_start && usize::from(self.word(word).tuple_len) <= len
    }

    /// The registers that take the fewest copies to hold these words.
    fn window_for(&mut self, words: &[Value], is_destroyed: bool, banned: RegSet, operands: &[Value]) -> Option<usize> {
        let (len, align) = (words.len(), tuple_align(self.bank, words.len()));
        let available = |this: &Self| this.free & !this.locked & !banned;
        let copies = |this: &Self, base: usize| {
            let each = |(&word, number): (&Value, usize)| match this.can_stay(word, number, is_destroyed)
                && !banned.contains(number)
            {
                true => Some(0),
                false if available(this).contains(number) => Some(2),
                false => (this.usable.contains(number) && !this.locked.contains(number) && !banned.contains(number))
                    .then_some(5),
            };
            words.iter().zip(base..).map(each).sum::<Option<usize>>().filter(|_| base.is_multiple_of(align))
        };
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
            self.choose(words, available(self), unwanted, &[])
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

    /// `spent` are the registers that the op reads and nothing needs afterwards.
    fn place_results(
        &mut self,
        op: Op,
        results: &Groups,
        groups: &Groups,
        bases: &[usize],
        clobbers: RegSet,
        spent: RegSet,
    ) -> Result<()> {
        let (row, read) = (self.body.row(op), self.locked);
        let is_early = row.has(Flags::EARLY)
            || matches!(row.format, Format::Mfma | Format::Pseudo)
            || row.format == Format::Smem && self.cpu.replays();
        let mut unwanted = self.delayed_now();
        if row.format.is_vmem() || row.format == Format::Smem {
            self.clause = (read | if self.clause.1 + 1 == self.now { self.clause.0 } else { RegSet::EMPTY }, self.now);
            unwanted |= self.clause.0;
        }
        let fixed = |group: &Group| match group.pin {
            Pin::At(reg) => Some(reg.number()),
            _ => groups.iter().position(|operand| operand.pin == Pin::Tied(group.start)).map(|index| bases[index]),
        };
        let mut taken = if is_early { clobbers | read } else { clobbers | read & !spent };
        for group in results
            .iter()
            .filter(|group| fixed(group).is_some())
            .chain(results.iter().filter(|group| fixed(group).is_none()))
        {
            let values: Words = group.range().map(|index| self.body.nth_result(op, index)).collect();
            let len = values.len();
            // A matrix instruction may write exactly over its accumulator, and over no other source.
            let accumulator = groups.last().zip(bases.last()).filter(|(last, base)| {
                let is_apart = bases.iter().rev().skip(1).all(|other| !(**base..**base + len).contains(other));
                row.format == Format::Mfma
                    && last.range().end == row.source_words.into()
                    && is_apart
                    && spent.contains_all(**base..**base + len)
            });
            let base = match fixed(group).or(accumulator.map(|found| *found.1)) {
                Some(base) => base,
                None => {
                    let likes_vcc = self.bank == Bank::Scalar
                        && row.results().last() == Some(&Kind::Mask)
                        && row.format != Format::Vop3
                        && !self.liveness.leaves_block(values[0]);
                    let hints: &[u16] = if likes_vcc { &[Reg::VCC.0] } else { &[] };
                    match self.choose(&values, self.free & !taken, unwanted, hints) {
                        Some(base) => base,
                        None => self.vacate(&values, taken, read | clobbers)?,
                    }
                }
            };
            for (value, number) in values.into_iter().zip(base..) {
                if self.holders[number].is_some() {
                    return self.out_of_registers();
                }
                self.define(value, number);
                taken.insert(number);
                self.locked.insert(number);
            }
        }
        Ok(())
    }

    /// Frees registers for results, outside `taken`. What stands there moves, but not into `in_use`.
    fn vacate(&mut self, values: &[Value], taken: RegSet, in_use: RegSet) -> Result<usize> {
        let (len, align) = (values.len(), tuple_align(self.bank, values.len()));
        self.make_room(len, !taken, &[]);
        let (allowed, free) = (self.usable & !taken, self.free);
        let windows = (0..256).step_by(align).filter(|&base| allowed.contains_all(base..base + len));
        let Some(base) =
            windows.min_by_key(|&base| (base..base + len).filter(|&number| !free.contains(number)).count())
        else {
            return self.out_of_registers();
        };
        for holder in (base..base + len).filter_map(|number| self.holders[number]).collect::<Words>() {
            self.displace(holder, !(RegSet::range(base..base + len) | in_use));
        }
        Ok(base)
    }

    /// Moves a word to a free register among `allowed`, or else to its slot.
    fn displace(&mut self, word: Value, allowed: RegSet) {
        let is_constant = matches!(self.rest_of(word), Place::Constant(_));
        match self.first_fit(self.free & allowed & !self.locked, RegSet::EMPTY, 1, 1).filter(|_| !is_constant) {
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
        self.word_mut(word).is_saved |= self.reg_of(word).is_none();
        let from = self.lift(word);
        self.moves.push(Move { to: Place::Register(number), from });
        self.occupy(word, number);
    }

    pub(super) fn evict(&mut self, word: Value) {
        let (from, to) = (self.lift(word), self.rest_of(word));
        if !std::mem::replace(&mut self.word_mut(word).is_saved, true) && matches!(to, Place::Slot(_)) {
            self.moves.push(Move { to, from });
        }
    }
}
