//! The names of values or blocks, in nested scopes.
//!
//! Generated text numbers its names, so those are found by their number. Leaving a scope erases nothing: an entry
//! holds the scope that defined it, and counts only while that is open.

use std::fmt;

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::is_name_byte;
use crate::Result;

/// What follows `%` or `^`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Name<'a> {
    text: &'a [u8],
    /// Which of the `PREFIXES` it has, if a number follows that.
    prefix: u32,
    number: u32,
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.escape_ascii().fmt(f)
    }
}

impl<'a> Parser<'a> {
    #[inline(always)]
    pub(super) fn name(&mut self, sigil: u8) -> Result<Name<'a>> {
        let bytes = &self.text.as_bytes()[self.pos..];
        let (prefix, start) = match *bytes {
            [first, ..] if first != sigil => return self.other_name(sigil),
            [_, b'0'..=b'9', ..] => (0, 1),
            [_, letter @ b'a'..=b'z', b'0'..=b'9', ..] => (3 + u32::from(letter - b'a'), 2),
            [_, b'a', b'r', b'g', b'0'..=b'9', ..] => (1, 4),
            [_, b'b', b'b', b'0'..=b'9', ..] => (2, 3),
            _ => return self.other_name(sigil),
        };
        let (mut end, mut number) = (start, 0u32);
        while let Some(&digit @ b'0'..=b'9') = bytes.get(end) {
            (end, number) = (end + 1, number.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')));
        }
        // Larger numbers are hashed, so that the tables stay in proportion to the text.
        let is_small = end - start <= 9 && (number as usize) < self.text.len() / 16;
        if !is_small
            || bytes[start] == b'0' && end > start + 1
            || bytes.get(end).is_some_and(|&next| is_name_byte(next))
        {
            return self.other_name(sigil);
        }
        self.advance(end);
        Ok(Name { text: &bytes[1..end], prefix, number })
    }

    #[inline(never)]
    fn other_name(&mut self, sigil: u8) -> Result<Name<'a>> {
        Ok(Name { text: self.sigil_name(sigil)?.as_bytes(), prefix: PREFIXES as u32, number: 0 })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    /// The first value, or the block.
    pub id: u32,
    /// How many values have the name. For a block, whether its label was read.
    pub count: u32,
    scope: u32,
}

/// No prefix, one letter, `arg` or `bb`.
const PREFIXES: usize = 29;

pub(super) struct Names<'a> {
    numbered: [Vec<Entry>; PREFIXES],
    others: FxHashMap<&'a [u8], Entry>,
    is_open: Vec<bool>,
    current: u32,
    /// Scopes before this one are outside the symbol that is being read.
    first_visible: u32,
    /// The entries of open scopes that inner ones have overwritten.
    hidden: Vec<(Name<'a>, Entry)>,
}

/// What [`Names::leave`] restores.
pub(super) struct Outer {
    scope: u32,
    first_visible: u32,
    hidden: usize,
}

impl<'a> Names<'a> {
    pub(super) fn new() -> Self {
        Self {
            numbered: Default::default(),
            others: FxHashMap::default(),
            is_open: vec![false, true],
            current: 1,
            first_visible: 1,
            hidden: Vec::new(),
        }
    }

    #[inline(always)]
    fn slot(&mut self, name: Name<'a>) -> &mut Entry {
        let (prefix, number) = (name.prefix as usize, name.number as usize);
        if self.numbered.get(prefix).is_some_and(|entries| number < entries.len()) {
            &mut self.numbered[prefix][number]
        } else {
            self.new_slot(name)
        }
    }

    #[inline(never)]
    fn new_slot(&mut self, name: Name<'a>) -> &mut Entry {
        let Some(entries) = self.numbered.get_mut(name.prefix as usize) else {
            return self.others.entry(name.text).or_default();
        };
        entries.resize(name.number as usize + 64, Entry::default());
        &mut entries[name.number as usize]
    }

    /// The entry of a name in this scope or a visible one around it.
    #[inline(always)]
    pub(super) fn get(&mut self, name: Name<'a>) -> Option<Entry> {
        let entry = *self.slot(name);
        (entry.scope >= self.first_visible && self.is_open[entry.scope as usize]).then_some(entry)
    }

    /// Defines a name in this scope. Returns whether it had one there already.
    #[inline(always)]
    pub(super) fn set(&mut self, name: Name<'a>, id: u32, count: u32) -> bool {
        let scope = self.current;
        let old = std::mem::replace(self.slot(name), Entry { id, count, scope });
        if old.scope != scope && self.is_open[old.scope as usize] {
            self.hidden.push((name, old));
        }
        old.scope == scope
    }

    pub(super) fn enter(&mut self, is_isolated: bool) -> Outer {
        let outer = Outer { scope: self.current, first_visible: self.first_visible, hidden: self.hidden.len() };
        self.current = self.is_open.len() as u32;
        self.is_open.push(true);
        if is_isolated {
            self.first_visible = self.current;
        }
        outer
    }

    pub(super) fn leave(&mut self, outer: Outer) {
        self.is_open[self.current as usize] = false;
        (self.current, self.first_visible) = (outer.scope, outer.first_visible);
        for (name, entry) in self.hidden.split_off(outer.hidden) {
            *self.slot(name) = entry;
        }
    }
}
