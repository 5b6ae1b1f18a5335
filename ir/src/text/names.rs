//! The names of values or blocks, in nested scopes.
//!
//! Generated text numbers its names, so those are found by their number. Leaving a scope erases nothing: an entry
//! holds the scope that defined it, and counts only while that is open.

use rustc_hash::FxHashMap;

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
    /// Larger numbers are hashed, so that the tables stay in proportion to the text.
    number_limit: usize,
    others: FxHashMap<&'a str, Entry>,
    is_open: Vec<bool>,
    current: u32,
    /// Scopes before this one are outside the symbol that is being read.
    first_visible: u32,
    /// The entries of open scopes that inner ones have overwritten.
    hidden: Vec<(&'a str, Entry)>,
}

/// What [`Names::leave`] restores.
pub(super) struct Outer {
    scope: u32,
    first_visible: u32,
    hidden: usize,
}

impl<'a> Names<'a> {
    pub(super) fn new(text_bytes: usize) -> Self {
        Self {
            numbered: Default::default(),
            number_limit: text_bytes / 16,
            others: FxHashMap::default(),
            is_open: vec![false, true],
            current: 1,
            first_visible: 1,
            hidden: Vec::new(),
        }
    }

    #[inline]
    fn split(&self, name: &str) -> Option<(usize, usize)> {
        let (prefix, digits) = match name.as_bytes() {
            digits @ [b'0'..=b'9', ..] => (0, digits),
            [b'a', b'r', b'g', digits @ ..] => (1, digits),
            [b'b', b'b', digits @ ..] => (2, digits),
            [letter @ b'a'..=b'z', digits @ ..] => (3 + usize::from(letter - b'a'), digits),
            _ => return None,
        };
        if matches!(digits, [] | [b'0', _, ..]) || digits.len() > 8 {
            return None;
        }
        let add_digit = |number, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + usize::from(digit - b'0'));
        digits.iter().try_fold(0, add_digit).filter(|&number| number < self.number_limit).map(|number| (prefix, number))
    }

    #[inline]
    fn slot(&mut self, name: &'a str) -> &mut Entry {
        let Some((prefix, number)) = self.split(name) else { return self.others.entry(name).or_default() };
        let entries = &mut self.numbered[prefix];
        if number >= entries.len() {
            entries.resize(number + 64, Entry::default());
        }
        &mut entries[number]
    }

    /// The entry of a name in this scope or a visible one around it.
    #[inline]
    pub(super) fn get(&mut self, name: &'a str) -> Option<Entry> {
        let entry = *self.slot(name);
        (entry.scope >= self.first_visible && self.is_open[entry.scope as usize]).then_some(entry)
    }

    /// Defines a name in this scope. Returns whether it had one there already.
    #[inline]
    pub(super) fn set(&mut self, name: &'a str, id: u32, count: u32) -> bool {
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
