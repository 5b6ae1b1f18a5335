//! Picking free registers for new words.

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Value, ValueDef};

use super::Allocator;
use super::set::RegSet;
use super::survey::NOWHERE;
use crate::machine::{is_aligned, tuple_align};

/// How many block arguments in a row are followed to find a word's register.
const FOLLOWED: usize = 4;

impl Allocator<'_> {
    /// The block arguments that a word becomes, one after another.
    fn fed(&self, value: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(self.word(value).feeds.expand(), |&param| self.word(param).feeds.expand()).take(FOLLOWED)
    }

    /// The register in which a word is passed on without a copy.
    fn register_of_argument(&self, value: Value, accepts: impl Fn(u16) -> bool) -> Option<u16> {
        self.fed(value).find_map(|param| {
            let (word, ValueDef::Argument(block)) = (self.word(param), self.body.def(param)) else { return None };
            let others = self.incoming(self.nesting.position(block), param).map(|arg| self.word(arg).last_reg);
            [word.last_reg, word.planned].into_iter().chain(others.take(FOLLOWED)).find(|&reg| accepts(reg))
        })
    }

    /// The word whose tuple decides where `value` belongs: itself, or an argument that it becomes.
    #[inline]
    fn tuple_owner(&self, value: Value) -> Option<Value> {
        if self.word(value).tuple_len != 0 {
            return Some(value);
        }
        let mut unplaced = self.fed(value).take_while(|&param| self.word(param).last_reg == NOWHERE);
        unplaced.find(|&param| self.word(param).tuple_len != 0)
    }

    /// The lowest window in `available`, clear of `unwanted` if that costs no occupancy.
    #[inline(always)]
    pub(super) fn first_fit(&self, available: RegSet, unwanted: RegSet, len: usize, align: usize) -> Option<usize> {
        let wanted = available & !unwanted & !self.reserved;
        let hole = if len == 1 {
            wanted.singles().first().filter(|&number| number < self.count.min(self.target))
        } else {
            None
        };
        let is_cheap = |&base: &usize| base + len <= self.target.max(self.count.min(self.spare));
        if hole.is_some() {
            return hole;
        }
        wanted.window(len, align).filter(is_cheap).or_else(|| self.any_fit(available, len, align, is_cheap))
    }

    #[cold]
    fn any_fit(&self, available: RegSet, len: usize, align: usize, is_cheap: impl Fn(&usize) -> bool) -> Option<usize> {
        (available & !self.reserved).window(len, align).filter(is_cheap).or_else(|| available.window(len, align))
    }

    /// Free registers for the `len` results from `first` on, trying `hints` for that one before anything else.
    #[inline(always)]
    pub(super) fn choose(
        &self,
        first: Value,
        len: usize,
        available: RegSet,
        unwanted: RegSet,
        hints: &[u16],
    ) -> Option<usize> {
        if len == 1 && hints.is_empty() && !self.keeps_saved && self.word(first).is_indifferent() {
            return self.first_fit(available, unwanted, 1, 1);
        }
        self.choose_by_wishes(first, len, available, unwanted, hints)
    }

    fn choose_by_wishes(
        &self,
        first: Value,
        len: usize,
        mut available: RegSet,
        mut unwanted: RegSet,
        hints: &[u16],
    ) -> Option<usize> {
        let (words, align) = (&self.survey.words[first.index()..][..len], tuple_align(self.bank, len));
        let values = || (0..len).map(|index| (index, Value::new(first.index() + index)));
        if words.iter().any(|word| word.crosses_call) && (available & self.saved).window(len, align).is_some() {
            available = available & self.saved;
        } else if self.keeps_saved {
            unwanted |= self.saved;
        }
        let base_for = |reg: u16, index: usize| {
            usize::from(reg)
                .checked_sub(index)
                .filter(|&base| is_aligned(self.bank, len, base) && available.contains_all(base..base + len))
        };
        let owner = values().find_map(|(index, value)| Some((index, self.tuple_owner(value)?)));
        let suits_tuple = |base: &usize| {
            owner.is_none_or(|(index, owner)| {
                let word = self.word(owner);
                (base + index)
                    .checked_sub(word.lane.into())
                    .is_some_and(|start| is_aligned(self.bank, word.tuple_len.into(), start))
            })
        };
        let planned = words
            .iter()
            .enumerate()
            .filter(|(_, word)| word.planned != NOWHERE)
            .find_map(|(index, word)| base_for(word.planned, index));
        let hinted = || hints.iter().find_map(|&reg| base_for(reg, 0).filter(suits_tuple));
        let passed = || {
            values().take(2).filter(|(index, _)| words[*index].feeds.is_some()).find_map(|(index, value)| {
                base_for(
                    self.register_of_argument(value, |reg| base_for(reg, index).filter(suits_tuple).is_some())?,
                    index,
                )
            })
        };
        let beside_siblings = || {
            let (index, owner) = owner?;
            let (members, lane) = (self.survey.tuple_of(owner), usize::from(self.word(owner).lane));
            let by_sibling = |(at, &sibling): (usize, &Value)| {
                base_for((self.reg_of(sibling)? + lane).checked_sub(at)? as u16, index).filter(suits_tuple)
            };
            members.iter().enumerate().find_map(by_sibling).or_else(|| {
                let start = self.first_fit(
                    available & !self.reserved,
                    unwanted,
                    members.len(),
                    tuple_align(self.bank, members.len()),
                )?;
                base_for((start + lane) as u16, index).filter(|_| start + members.len() <= self.target.max(self.count))
            })
        };
        planned
            .or_else(hinted)
            .or_else(passed)
            .or_else(beside_siblings)
            .or_else(|| self.first_fit(available, unwanted, len, align))
    }

    /// Puts a new word in its register, and keeps the registers beside it for its unborn siblings.
    #[inline(always)]
    pub(super) fn define(&mut self, value: Value, number: usize) {
        let word = self.word_mut(value);
        let (was_reserved, planned) = (std::mem::take(&mut word.is_reserved), usize::from(word.planned));
        let has_siblings = word.tuple_len != 0 || word.feeds.is_some();
        self.stored.remove(number);
        if was_reserved {
            self.reserved.remove(planned);
        }
        self.occupy(value, number);
        self.body.set_type(value, self.bank.reg(number).ty());
        if has_siblings && !was_reserved {
            self.plan_siblings(value, number);
        }
    }

    fn plan_siblings(&mut self, value: Value, number: usize) {
        let Some(word) = self.tuple_owner(value).map(|owner| *self.word(owner)) else { return };
        let start = number.checked_sub(word.lane.into());
        let Some(start) = start.filter(|&start| is_aligned(self.bank, word.tuple_len.into(), start)) else { return };
        for lane in 0..usize::from(word.tuple_len) {
            let (sibling, reg) = (self.survey.members[word.tuple as usize + lane], start + lane);
            let other = self.word(sibling);
            if other.born > self.now
                && other.planned == NOWHERE
                && other.tuple == word.tuple
                && self.usable.contains(reg)
                && !self.reserved.contains(reg)
            {
                let other = self.word_mut(sibling);
                (other.planned, other.is_reserved) = (reg as u16, true);
                self.reserved.insert(reg);
            }
        }
    }
}
