//! The runs of operands or results that must stand in consecutive registers.

use std::ops::Range;
use stepwell_dialect_amdgpu::{Bank, Kind, Reg};
use stepwell_ir::{Attrs, Body, Context, Op, Type};

pub(super) const OPERAND_GROUPS: &str = "operand_groups";
pub(super) const RESULT_GROUPS: &str = "result_groups";

/// Where the allocator must put a group of words.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Pin {
    Free,
    At(Reg),
    /// An operand in the registers of the results from this index on.
    Tied(u16),
}

/// Operands or results that stand in consecutive registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub start: u16,
    pub len: u16,
    pub pin: Pin,
}

/// The groups of an op's operands or results: those of its row or of its attribute, then the words that are tied.
#[derive(Clone)]
pub(crate) struct Groups<'a> {
    kinds: &'static [Kind],
    listed: &'a [[i64; 2]],
    words: Range<u16>,
    /// The start of the one of `kinds` that is tied to the results, if any is.
    tied: Option<u16>,
}

impl<'a> Groups<'a> {
    #[inline]
    pub(super) fn of_kinds(kinds: &'static [Kind], words: usize) -> Self {
        Self { kinds, listed: &[], words: 0..words as u16, tied: None }
    }

    /// The same groups, of which the one from `start` on is tied to the results.
    #[inline]
    pub(super) fn with_tied(self, start: Option<u16>) -> Self {
        Self { tied: start, ..self }
    }

    #[cold]
    pub(super) fn of_attribute(body: &'a Body, op: Op, key: &str, words: usize) -> Self {
        let numbers = body.attr(op, key).and_then(|list| body.cx().as_ints(list)).unwrap_or_default();
        Self { listed: numbers.as_chunks().0, ..Self::of_kinds(&[], if numbers.is_empty() { 0 } else { words }) }
    }
}

impl Iterator for Groups<'_> {
    type Item = Group;

    #[inline(always)]
    fn next(&mut self) -> Option<Group> {
        let start = self.words.start;
        if start >= self.words.end {
            return None;
        }
        let (len, pin) = match self.kinds.split_off_first() {
            Some(Kind::Vcc) => (2, Pin::At(Reg::VCC)),
            Some(kind) => (kind.words() as u16, if self.tied == Some(start) { Pin::Tied(0) } else { Pin::Free }),
            None => match self.listed.split_off_first() {
                Some(&[len, -1]) => (len as u16, Pin::Free),
                Some(&[len, pin]) if pin >= 0 => (len as u16, Pin::At(Reg(pin as u16))),
                Some(&[len, pin]) => (len as u16, Pin::Tied((-2 - pin) as u16)),
                None => (self.words.end - start, Pin::Tied(0)),
            },
        };
        self.words.start += len;
        Some(Group { start, len, pin })
    }
}

impl Group {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start.into()..usize::from(self.start + self.len)
    }
}

/// The multiple that the first of `words` registers of a bank must be.
#[inline]
pub(crate) fn tuple_align(bank: Bank, words: usize) -> usize {
    if bank == Bank::Scalar && words > 2 { 4 } else { words.min(2) }
}

/// Whether a tuple of `words` registers may start at this one.
#[inline]
pub(crate) fn is_aligned(bank: Bank, words: usize, number: usize) -> bool {
    number & (tuple_align(bank, words) - 1) == 0
}

/// The attributes that give the groups of an op with no fixed operands: a length and a pin for each.
pub(crate) fn group_attrs(cx: &Context, operands: &[(usize, Pin)], results: &[(usize, Pin)]) -> Attrs {
    let mut attrs = Attrs::default();
    for (key, groups) in [(OPERAND_GROUPS, operands), (RESULT_GROUPS, results)] {
        let pin = |pin| match pin {
            Pin::Free => -1,
            Pin::At(reg) => i64::from(reg.0),
            Pin::Tied(index) => -2 - i64::from(index),
        };
        attrs.set(cx, key, cx.ints_attr(Type::I32, groups.iter().flat_map(|group| [group.0 as i64, pin(group.1)])));
    }
    attrs
}
