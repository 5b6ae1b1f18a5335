//! The first look at a file: where each top-level entity starts.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use stepwell_ir::{Loc, Result, bail, limits};

use crate::cursor::Cursor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntityKind {
    Variable,
    Declaration,
    Definition,
}

/// A global variable or a function.
#[derive(Clone, Copy)]
pub(crate) struct Entity<'a> {
    pub kind: EntityKind,
    pub name: &'a str,
    pub loc: Loc,
    /// Where it goes on after `=`, `declare` or `define`.
    pub offset: usize,
    /// Where the next entity of any kind starts.
    pub end: usize,
}

/// An LLVM IR file whose entities have been found but not read.
#[derive(Default)]
pub struct Outline<'a> {
    text: &'a str,
    /// The file's target triple.
    pub triple: Option<&'a str>,
    /// The file's data layout.
    pub data_layout: Option<&'a str>,
    pub(crate) entities: Vec<Entity<'a>>,
    pub(crate) entity_index: FxHashMap<&'a str, usize>,
    pub(crate) types: FxHashMap<&'a str, usize>,
    pub(crate) attribute_groups: FxHashMap<u32, usize>,
    pub(crate) metadata: FxHashMap<u32, usize>,
    pub(crate) named_metadata: FxHashMap<&'a str, usize>,
}

impl<'a> Outline<'a> {
    /// Finds the entities of `text`.
    pub fn scan(text: &'a str) -> Result<Self> {
        limits::check_source(text)?;
        let mut outline = Self { text, ..Self::default() };
        outline.entities.reserve(USUAL_ENTITIES);
        outline.entity_index.reserve(USUAL_ENTITIES);
        outline.metadata.reserve(USUAL_ENTITIES);
        let mut cursor = outline.cursor(if text.starts_with('\u{feff}') { 3 } else { 0 });
        while !cursor.rest().is_empty() {
            let entities = outline.entities.len();
            outline.entity(&mut cursor)?;
            if let Some(entity) = outline.entities.get_mut(entities) {
                entity.end = cursor.offset();
            }
        }
        Ok(outline)
    }

    /// The processor that the first `"target-cpu"` attribute names.
    pub fn target_cpu(&self) -> Option<&'a str> {
        const KEY: &str = "\"target-cpu\"=";
        let start = *self.attribute_groups.values().min()?;
        self.cursor(start + self.text[start..].find(KEY)? + KEY.len()).string().ok()
    }

    pub(crate) fn cursor(&self, offset: usize) -> Cursor<'a> {
        Cursor::new(self.text, offset)
    }

    fn entity(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let (loc, sigil) = (cursor.loc(), cursor.peek());
        if matches!(sigil, b'@' | b'%' | b'!' | b'$' | b'^') {
            let name = cursor.name(sigil)?;
            cursor.expect(b'=')?;
            let offset = cursor.offset();
            let earlier = match (sigil, name.parse()) {
                (b'@', _) => {
                    self.add(Entity { kind: EntityKind::Variable, name, loc, offset, end: 0 }).map(|()| None)?
                }
                (b'%', _) => self.types.insert(name, offset),
                (b'!', Ok(number)) => self.metadata.insert(number, offset),
                (b'!', Err(_)) => self.named_metadata.insert(name, offset),
                _ => None,
            };
            if earlier.is_some() {
                bail!(loc, "redefinition of `{}{name}`", char::from(sigil));
            }
            return if sigil == b'!' { skip_node(cursor) } else { skip_to_entity(cursor, false).map(drop) };
        }
        match cursor.keyword(|word| STARTERS.contains(&word).then_some(word)) {
            Some(word @ ("define" | "declare")) => {
                let kind = if word == "define" { EntityKind::Definition } else { EntityKind::Declaration };
                let offset = cursor.offset();
                let Some(name) = skip_to_entity(cursor, true)? else { bail!(loc, "this function has no name") };
                self.add(Entity { kind, name, loc, offset, end: 0 })?;
            }
            Some("attributes") => {
                cursor.expect(b'#')?;
                let number = cursor.number()?;
                cursor.expect(b'=')?;
                self.attribute_groups.insert(number, cursor.offset());
                skip_node(cursor)?;
            }
            Some("source_filename") => drop(cursor.expect(b'=').and_then(|()| cursor.string())?),
            Some("target") => {
                let slot = if cursor.eat_word("triple") {
                    &mut self.triple
                } else {
                    cursor.expect_word("datalayout").map(|()| &mut self.data_layout)?
                };
                cursor.expect(b'=')?;
                *slot = Some(cursor.string()?).filter(|text| !text.is_empty());
            }
            Some("module") => bail!(loc, "module-level assembly is not supported"),
            Some(_) => drop(skip_to_entity(cursor, false)?),
            None => return Err(cursor.expected(AN_ENTITY)),
        }
        Ok(())
    }

    fn add(&mut self, entity: Entity<'a>) -> Result<()> {
        match self.entity_index.entry(entity.name) {
            Entry::Occupied(_) => bail!(entity.loc, "redefinition of `@{}`", entity.name),
            Entry::Vacant(slot) => slot.insert(self.entities.len()),
        };
        self.entities.push(entity);
        Ok(())
    }
}

/// Tables start with room for this many, since growing them is much of the work on a small file.
pub(crate) const USUAL_ENTITIES: usize = 28;

pub(crate) const AN_ENTITY: &str = "a top-level entity of LLVM IR, such as `define`";

const STARTERS: [&str; 8] =
    ["define", "declare", "attributes", "target", "source_filename", "module", "uselistorder", "uselistorder_bb"];

/// Skips a metadata node or a group of attributes.
fn skip_node(cursor: &mut Cursor<'_>) -> Result<()> {
    cursor.eat_word("distinct");
    if cursor.eat(b'!') {
        cursor.word();
    }
    if matches!(cursor.peek(), b'{' | b'(') { cursor.skip_brackets() } else { Err(cursor.expected("`{` or `(`")) }
}

/// Skips to the next entity. If `wants_name`, returns the function's name on the way.
///
/// Another function's name or a stray `=` is refused, since a misspelt keyword would otherwise hide its whole entity.
fn skip_to_entity<'a>(cursor: &mut Cursor<'a>, wants_name: bool) -> Result<Option<&'a str>> {
    let mut first_name = None;
    loop {
        let before = *cursor;
        let starts_entity = match cursor.peek() {
            _ if cursor.rest().is_empty() => true,
            b'(' | b'[' | b'{' => cursor.skip_brackets().map(|()| false)?,
            b'"' => cursor.string().map(|_| cursor.eat(b'=')).map(|_| false)?,
            b'!' if cursor.rest().get(1) == Some(&b'{') => !cursor.eat(b'!'),
            sigil @ (b'@' | b'%' | b'!' | b'$' | b'^') => {
                let name = cursor.name(sigil)?;
                if sigil == b'@' && cursor.peek() == b'(' && (!wants_name || first_name.replace(name).is_some()) {
                    bail!(before.loc(), "expected `define` or `declare` before the function `@{name}`");
                }
                cursor.peek() == b'='
            }
            b',' | b'*' | b'<' | b'>' | b'#' | b':' => {
                cursor.advance(1);
                false
            }
            _ => match cursor.word() {
                "" => return Err(cursor.expected(AN_ENTITY)),
                word => STARTERS.contains(&word) && cursor.peek() != b'(',
            },
        };
        if starts_entity {
            *cursor = before;
            return Ok(first_name);
        }
    }
}
