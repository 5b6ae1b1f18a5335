//! Front ends repeat long pieces of text, such as a struct type or inline assembly. Comparing is cheaper than reading.

use crate::cursor::Cursor;

const KEPT: usize = 8;

/// The last few pieces of one kind, each with what it was read as.
pub struct Recent<'a, T> {
    entries: [Option<(&'a str, T)>; KEPT],
    oldest: usize,
}

impl<T: Copy> Default for Recent<'_, T> {
    fn default() -> Self {
        Self { entries: [None; _], oldest: 0 }
    }
}

impl<'a, T: Copy> Recent<'a, T> {
    /// Reads a piece that is known, if what it was read as `fits` here.
    pub fn read(&self, cursor: &mut Cursor<'a>, fits: impl Fn(T) -> bool) -> Option<T> {
        // The last byte tells most pieces apart without a call.
        let may_be_here = |text: &str, rest: &[u8]| rest.get(text.len() - 1) == text.as_bytes().last();
        let mut known = self.entries.iter().map_while(Option::as_ref);
        known
            .find(|(text, meaning)| may_be_here(text, cursor.rest()) && fits(*meaning) && cursor.eat_word(text))
            .map(|entry| entry.1)
    }

    /// Keeps the piece from `start` to the cursor. No longer one of its kind may start with it.
    pub fn keep(&mut self, start: usize, cursor: &Cursor<'a>, meaning: T) {
        let text = cursor.since(start);
        // Another comment could go on from where one after the piece ends.
        if !text.contains(';') || text.split('"').step_by(2).all(|unquoted| !unquoted.contains(';')) {
            self.entries[self.oldest] = Some((text, meaning));
            self.oldest = (self.oldest + 1) % KEPT;
        }
    }
}
