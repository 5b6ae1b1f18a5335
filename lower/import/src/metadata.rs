//! Metadata: what follows an instruction, source positions, and the module's flags and annotations.

use rustc_hash::FxHashMap;
use stepwell_dialects::memory::Access;
use stepwell_dialects::{Constants, Space};
use stepwell_ir::{Ident, Position, Result, bail};

use crate::Importer;
use crate::cursor::unescape;

#[derive(Default)]
pub struct Metadata<'a> {
    /// The position of the instruction being read.
    pub position: Option<Position>,
    /// The operands of its `!callalign`.
    pub call_alignments: Vec<Item<'a>>,
    positions: FxHashMap<u32, Option<Position>>,
    files: FxHashMap<u32, Option<Ident>>,
    /// Read on first use.
    flags: Option<FxHashMap<&'a str, i64>>,
    /// The entries of `!nvvm.annotations`, by function.
    pub annotations: FxHashMap<&'a str, Vec<(&'a str, Item<'a>)>>,
}

/// An operand of a metadata node.
#[derive(Clone, Copy, PartialEq)]
pub enum Item<'a> {
    /// Another node, by where it starts.
    Node(usize),
    Text(&'a str),
    Int(i64),
    Float(f64),
    Global(&'a str),
    Other,
}

/// What the alignment and the metadata after an instruction say.
#[derive(Clone, Copy, Default)]
pub struct Trailer {
    pub access: Access,
    pub half_ulps: u8,
    pub no_unroll: bool,
}

impl<'a> Importer<'a> {
    /// Reads `, align 4, !name !0` and the like.
    #[inline(always)]
    pub(crate) fn trailer(&mut self) -> Result<Trailer> {
        let mut trailer = Trailer::default();
        if self.cursor.peek() == b',' {
            self.trailer_entries(&mut trailer)?;
        }
        Ok(trailer)
    }

    fn trailer_entries(&mut self, trailer: &mut Trailer) -> Result<()> {
        while self.cursor.eat(b',') {
            if self.cursor.eat_word("align") {
                trailer.access.align = Some(self.alignment()?);
            } else {
                self.attachment(trailer)?;
            }
        }
        Ok(())
    }

    fn attachment(&mut self, trailer: &mut Trailer) -> Result<()> {
        let is_position = self.cursor.eat_word("!dbg");
        let name = if is_position { "dbg" } else { self.cursor.name(b'!')? };
        if is_position && let Some(number) = self.node_number() {
            self.metadata.position = self.position(number)?;
            return Ok(());
        }
        let (node, access) = (self.item()?, &mut trailer.access);
        match name {
            "invariant.load" => access.invariant = true,
            "callalign" => self.metadata.call_alignments = self.items(node)?,
            "nontemporal" => access.nontemporal = true,
            "amdgpu.noclobber" => access.unclobbered = true,
            "amdgpu.no.fine.grained.memory" => access.no_fine_grained = true,
            "amdgpu.no.remote.memory" => access.no_remote = true,
            "amdgpu.ignore.denormal.mode" => access.ignores_denormals = true,
            "noalias.addrspace" => {
                let private = i64::from(Space::PRIVATE.0);
                let covers = |range: &[Item<'_>]| matches!(*range, [Item::Int(low), Item::Int(high)] if (low..high).contains(&private));
                access.not_private = self.items(node)?.chunks(2).any(covers);
            }
            "mmra" => {
                let tags = self.items_two_deep(node)?;
                let names = |space| {
                    tags.windows(2).any(|tag| matches!(*tag, [Item::Text("amdgpu-as" | "amdgpu-synchronize-as"), Item::Text(name)] if name == space))
                };
                (access.skips_global, access.skips_shared) =
                    (names("local") && !names("global"), names("global") && !names("local"));
            }
            "fpmath" if let [Item::Float(ulps)] = self.items(node)?[..] => trailer.half_ulps = (2.0 * ulps) as u8,
            "llvm.loop" => {
                let hints = self.items_two_deep(node)?;
                let is_once = hints.windows(2).any(|hint| hint == [Item::Text("llvm.loop.unroll.count"), Item::Int(1)]);
                trailer.no_unroll = is_once || hints.contains(&Item::Text("llvm.loop.unroll.disable"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads `!N`, if it is there.
    fn node_number(&mut self) -> Option<u32> {
        self.cursor.numbered(b'!').or_else(|| {
            let mut after = Some(self.cursor).filter(|cursor| matches!(cursor.rest(), [b'!', b'0'..=b'9', ..]))?;
            let number = after.name(b'!').ok()?.parse().ok()?;
            self.cursor = after;
            Some(number)
        })
    }

    fn node_offset(&self, number: u32) -> Result<usize> {
        self.outline
            .metadata
            .get(&number)
            .map_or_else(|| bail!(self.loc, "the metadata `!{number}` is not defined"), |&offset| Ok(offset))
    }

    /// Reads one metadata operand.
    pub(crate) fn item(&mut self) -> Result<Item<'a>> {
        if let Some(number) = self.node_number() {
            return self.node_offset(number).map(Item::Node);
        }
        self.cursor.eat_word("distinct");
        let offset = self.cursor.offset();
        if self.cursor.eat(b'!') {
            if self.cursor.peek() == b'"' {
                return self.cursor.string().map(Item::Text);
            }
            self.cursor.word();
            if !matches!(self.cursor.peek(), b'(' | b'{') {
                return Err(self.cursor.expected("a metadata node"));
            }
            return self.cursor.skip_brackets().map(|()| Item::Node(offset));
        }
        if self.cursor.eat_word("null") {
            return Ok(Item::Other);
        }
        let ty = self.parse_type()?;
        if self.cursor.peek() == b'@' {
            return self.cursor.name(b'@').map(Item::Global);
        }
        let [value] = self.operands(ty)?[..] else { return Ok(Item::Other) };
        Ok(self
            .body
            .const_int(value)
            .map(Item::Int)
            .or(self.body.const_float(value).map(Item::Float))
            .unwrap_or(Item::Other))
    }

    /// The operands of a plain node; none for anything else.
    pub(crate) fn items(&mut self, node: Item<'a>) -> Result<Vec<Item<'a>>> {
        let mut items = Vec::new();
        if let Item::Node(offset) = node {
            self.at(offset, |this| {
                this.cursor.eat_word("distinct");
                let is_plain = this.cursor.eat(b'!') && this.cursor.eat(b'{');
                if is_plain { this.list(b'}', |this| this.item().map(|item| items.push(item))) } else { Ok(()) }
            })?;
        }
        Ok(items)
    }

    fn items_two_deep(&mut self, node: Item<'a>) -> Result<Vec<Item<'a>>> {
        let mut items = self.items(node)?;
        for index in 0..items.len() {
            let inner = self.items(items[index])?;
            items.extend(inner);
        }
        Ok(items)
    }

    /// The operands of each node that named metadata lists.
    fn named_nodes(&mut self, name: &str) -> Result<Vec<Vec<Item<'a>>>> {
        let nodes =
            self.items(self.outline.named_metadata.get(name).map_or(Item::Other, |&offset| Item::Node(offset)))?;
        nodes.into_iter().map(|node| self.items(node)).collect()
    }

    /// The value of a module flag that is an integer.
    pub(crate) fn module_flag(&mut self, name: &str) -> Result<Option<i64>> {
        if self.metadata.flags.is_none() {
            let flag = |items: &Vec<Item<'a>>| {
                if let [_, Item::Text(name), Item::Int(value)] = items[..] { Some((name, value)) } else { None }
            };
            self.metadata.flags = Some(self.named_nodes("llvm.module.flags")?.iter().filter_map(flag).collect());
        }
        Ok(self.metadata.flags.as_ref().and_then(|flags| flags.get(name).copied()))
    }

    pub(crate) fn read_annotations(&mut self) -> Result<()> {
        for items in self.named_nodes("nvvm.annotations")? {
            let [Item::Global(function), pairs @ ..] = &items[..] else { continue };
            let entries = pairs
                .chunks(2)
                .filter_map(|pair| if let [Item::Text(key), value] = *pair { Some((key, value)) } else { None });
            self.metadata.annotations.entry(function).or_default().extend(entries);
        }
        Ok(())
    }

    /// Calls `read` with the cursor at each `name: value` of a node such as `!DILocation(...)`.
    fn debug_fields(&mut self, number: u32, mut read: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.at(self.node_offset(number)?, |this| {
            this.cursor.eat_word("distinct");
            if !(this.cursor.eat(b'!') && this.cursor.word().starts_with("DI") && this.cursor.eat(b'(')) {
                return Ok(());
            }
            this.list(b')', |this| {
                let name = this.cursor.word();
                this.cursor.expect(b':')?;
                read(this, name)?;
                while !matches!(this.cursor.peek(), b',' | b')') {
                    match this.cursor.peek() {
                        b'(' | b'{' => this.cursor.skip_brackets()?,
                        b'"' => drop(this.cursor.string()?),
                        b'!' | b'|' => this.cursor.advance(1),
                        _ => drop(this.cursor.bare_name()?),
                    }
                }
                Ok(())
            })
        })
    }

    fn position(&mut self, number: u32) -> Result<Option<Position>> {
        if let Some(&position) = self.metadata.positions.get(&number) {
            return Ok(position);
        }
        let (mut line, mut column, mut file) = (0, 0, None);
        self.debug_fields(number, |this, name| {
            match name {
                "line" => line = this.cursor.number()?,
                "column" => column = this.cursor.number()?,
                "scope" if let Some(scope) = this.node_number() => file = this.file(scope)?,
                _ => {}
            }
            Ok(())
        })?;
        let position = file.filter(|_| line > 0).map(|file| Position { file, line, column });
        self.metadata.positions.insert(number, position);
        Ok(position)
    }

    /// The path of a file node, or of the file of a scope.
    fn file(&mut self, number: u32) -> Result<Option<Ident>> {
        if let Some(&file) = self.metadata.files.get(&number) {
            return Ok(file);
        }
        let (mut file, mut name, mut directory) = (None, None, "");
        self.debug_fields(number, |this, field| {
            match field {
                "file" if let Some(node) = this.node_number() => file = this.file(node)?,
                "filename" => name = Some(this.cursor.string()?),
                "directory" => directory = this.cursor.string()?,
                _ => {}
            }
            Ok(())
        })?;
        let path = |name: &str| {
            if directory.is_empty() || name.starts_with('/') { name.to_owned() } else { format!("{directory}/{name}") }
        };
        let file = file.or(name.map(|name| self.cx.ident(&String::from_utf8_lossy(&unescape(&path(name))))));
        self.metadata.files.insert(number, file);
        Ok(file)
    }
}
