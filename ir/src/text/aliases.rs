//! `!name = type` and `#name = attribute`. An alias counts against the limits as if it were written out.

use std::mem::{replace, take};

use super::Parser;
use crate::{Loc, Result, bail, limits};

#[derive(Clone, Copy)]
pub(super) struct Alias<T> {
    pub value: T,
    bytes: usize,
    depth: usize,
    /// It holds text that is kept as it is, and refers to an alias.
    needs_aliases: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn alias_definition(&mut self) -> Result<()> {
        let (loc, sigil) = (self.loc(), self.peek());
        let name = self.sigil_name(sigil)?;
        self.expect("=")?;
        let is_new = if sigil == b'!' {
            let alias = self.alias_of(Self::ty)?;
            self.type_aliases.insert(name, alias).is_none()
        } else {
            let alias = self.alias_of(Self::attribute)?;
            self.attr_aliases.insert(name, alias).is_none()
        };
        if !is_new {
            bail!(loc, "redefinition of alias `{}{name}`", char::from(sigil));
        }
        Ok(())
    }

    /// A definition counts, and is printed again, only if something uses it.
    fn alias_of<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<Alias<T>> {
        let (start, needed, expansion) = (self.pos, take(&mut self.needs_aliases), take(&mut self.expansion));
        self.deepest = 0;
        let value = read(self)?;
        let bytes = self.pos - start + replace(&mut self.expansion, expansion);
        Ok(Alias { value, bytes, depth: self.deepest, needs_aliases: replace(&mut self.needs_aliases, needed) })
    }

    /// The value of an alias that is used at `start`.
    pub(super) fn expand<T>(&mut self, alias: Alias<T>, start: usize) -> Result<T> {
        self.needs_aliases |= alias.needs_aliases;
        self.expansion += alias.bytes;
        self.deepest = self.deepest.max(self.depth + alias.depth);
        if self.depth + alias.depth > limits::NESTING {
            bail!(Loc::at(start), "with this alias written out, the text is nested more than {} deep", limits::NESTING);
        }
        if self.expansion > limits::SOURCE_BYTES {
            bail!(
                Loc::at(start),
                "with its aliases written out, the input is past the limit of {} bytes",
                limits::SOURCE_BYTES
            );
        }
        Ok(alias.value)
    }

    /// The text from `start` on, which is kept as it is.
    pub(super) fn kept_since(&mut self, start: usize) -> Box<str> {
        let text = self.since(start);
        self.note_aliases(text);
        text.into()
    }

    pub(super) fn note_aliases(&mut self, text: &str) {
        let is_alias = |(at, _)| {
            let name = &text[at + 1..];
            let name = &name[..name.bytes().take_while(|&byte| super::cursor::is_name_byte(byte)).count()];
            self.attr_aliases.contains_key(name) || self.type_aliases.contains_key(name)
        };
        self.needs_aliases = self.needs_aliases || text.match_indices(['#', '!']).any(is_alias);
    }
}
