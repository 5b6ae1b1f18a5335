//! `loc(...)`. Of any location we keep the first `"file":line:column` in it.

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::is_name_byte;
use crate::{Loc, Position, Result, bail};

#[derive(Default)]
pub(super) struct Locations<'a> {
    /// Where each alias is defined. They usually follow their uses, so the text is searched once.
    definitions: Option<FxHashMap<&'a str, usize>>,
    resolved: FxHashMap<&'a str, Option<Position>>,
}

impl<'a> Parser<'a> {
    /// Reads `loc(...)` if it is next. `own` is the place in the text of the op that it belongs to.
    #[inline]
    pub fn trailing_location(&mut self, own: Loc) -> Result<Loc> {
        if !self.eat("loc") {
            return Ok(own);
        }
        Ok(self.first_position()?.map_or(own, |position| self.cx.positioned(position, own)))
    }

    fn first_position(&mut self) -> Result<Option<Position>> {
        if !self.at("(") {
            return self.expected("`(`");
        }
        let start = self.pos;
        let end = start + self.balanced()?.len();
        let after = std::mem::replace(&mut self.pos, start);
        let mut found = None;
        while found.is_none() && self.pos < end {
            match self.peek() {
                b'"' => found = self.file_position()?,
                b'#' => found = self.aliased_position()?,
                b'<' => drop(self.balanced()?),
                _ => self.pos = self.text.ceil_char_boundary(self.pos + 1),
            }
        }
        self.pos = after;
        Ok(found)
    }

    fn file_position(&mut self) -> Result<Option<Position>> {
        let file = self.string()?;
        if !self.eat(":") {
            return Ok(None);
        }
        let line = self.digits()? as u32;
        let column = if self.eat(":") { self.digits()? as u32 } else { 0 };
        Ok(Some(Position { file: self.cx.ident(&String::from_utf8_lossy(&file)), line, column }))
    }

    fn aliased_position(&mut self) -> Result<Option<Position>> {
        let loc = self.loc();
        let name = self.sigil_name(b'#')?;
        if let Some(&position) = self.locations.resolved.get(name) {
            return Ok(position);
        }
        let text = self.text;
        let Some(&definition) = self.locations.definitions.get_or_insert_with(|| definitions(text)).get(name) else {
            bail!(loc, "the location `#{name}` is not defined");
        };
        let after = std::mem::replace(&mut self.pos, definition);
        self.advance(0);
        let position = self.nested(Self::first_position)?;
        self.pos = after;
        self.locations.resolved.insert(name, position);
        Ok(position)
    }
}

/// For each `#name = loc`, the place after it.
fn definitions(text: &str) -> FxHashMap<&str, usize> {
    let definition = |(at, _)| {
        let rest = &text[at + 1..];
        let (name, rest) = rest.split_at(rest.bytes().take_while(|&byte| is_name_byte(byte)).count());
        let rest = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix("loc")?;
        Some((name, text.len() - rest.len()))
    };
    text.match_indices('#').filter_map(definition).collect()
}
