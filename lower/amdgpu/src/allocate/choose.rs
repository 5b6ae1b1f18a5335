//! Picking free registers for new words.

use stepwell_ir::{Value, ValueDef};

use super::Allocator;
use super::set::RegSet;
use super::survey::NOWHERE;
use crate::machine::tuple_align;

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
    fn tuple_owner(&self, value: Value) -> Option<Value> {
        std::iter::once(value)
            .chain(self.fed(value).take_while(|&param| self.word(param).last_reg == NOWHERE))
            .find(|&word| self.word(word).tuple_len != 0)
    }

    /// The lowest window in `available`, clear of `unwanted` if that costs no occupancy.
    pub(super) fn first_fit(&self, available: RegSet, unwanted: RegSet, len: usize, align: usize) -> Option<usize> {
        let wanted = available & !unwanted & !self.reserved;
        let hole = if len == 1 {
            wanted.singles().first().filter(|&number| number < self.count.min(self.target))
        } else {
            None
        };
        let is_cheap = |&base: &usize| base + len <= self.target.max(self.count.min(self.spare));
        hole.or_else(|| wanted.window(len, align).filter(is_cheap))
            .or_else(|| (available & !self.reserved).window(len, align).filter(is_cheap))
            .or_else(|| available.window(len, align))
    }

    /// Free registers for words that are born together, trying `hints` for the first of them before anything else.
    pub(super) fn choose(
        &self,
        values: &[Value],
        mut available: RegSet,
        mut unwanted: RegSet,
        hints: &[u16],
    ) -> Option<usize> {
        let (len, align) = (values.len(), tuple_align(self.bank, values.len()));
        if values.iter().any(|&value| self.word(value).crosses_call)
            && (available & self.saved).window(len, align).is_some()
        {
            available = available & self.saved;
        } else if self.keeps_saved {
            unwanted |= self.saved;
        }
        let base_for = |reg: u16, index: usize| {
            usize::from(reg)
                .checked_sub(index)
                .filter(|&base| base % align == 0 && available.contains_all(base..base + len))
        };
        let owner = values.iter().enumerate().find_map(|(index, &value)| Some((index, self.tuple_owner(value)?)));
        let suits_tuple = |base: &usize| {
            owner.is_none_or(|(index, owner)| {
                let word = self.word(owner);
                (base + index)
                    .checked_sub(word.lane.into())
                    .is_some_and(|start| start % tuple_align(self.bank, word.tuple_len.into()) == 0)
            })
        };
        let planned = values.iter().enumerate().find_map(|(index, &value)| base_for(self.word(value).planned, index));
        let hinted = || hints.iter().find_map(|&reg| base_for(reg, 0).filter(suits_tuple));
        let passed = || {
            values.iter().enumerate().take(2).find_map(|(index, &value)| {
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
    #[inline]
    pub(super) fn define(&mut self, value: Value, number: usize) {
        let word = self.word_mut(value);
        let (was_reserved, planned) = (std::mem::take(&mut word.is_reserved), usize::from(word.planned));
        word.is_saved = false;
        if was_reserved {
            self.reserved.remove(planned);
        }
        self.occupy(value, number);
        self.body.set_type(value, self.bank.reg(number).ty());
        if let Some(owner) = self.tuple_owner(value).filter(|_| !was_reserved) {
            self.plan_siblings(owner, number);
        }
    }

    fn plan_siblings(&mut self, owner: Value, number: usize) {
        let word = *self.word(owner);
        let start = number
            .checked_sub(word.lane.into())
            .filter(|start| start % tuple_align(self.bank, word.tuple_len.into()) == 0);
        for lane in (0..usize::from(word.tuple_len)).take_while(|_| start.is_some()) {
            let (sibling, reg) = (self.survey.members[word.tuple as usize + lane], start.unwrap_or(0) + lane);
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
