//! The state of the reader, and the top level of a file.

use rustc_hash::FxHashMap;

use super::Format;
use super::aliases::Alias;
use super::locations::Locations;
use super::names::{Name, Names};
use crate::{Attr, Attrs, Body, Context, Module, Op, Opcode, Result, Type, Value, bail, builtin, limits};

/// Reads the text form. An op's parse hook gets one that stands just after the op's name.
pub struct Parser<'a> {
    pub(super) cx: &'a Context,
    pub(super) text: &'a str,
    /// The start of the next token.
    pub(super) pos: usize,
    pub(super) depth: usize,
    pub(super) deepest: usize,
    /// While ops outside symbols are read, its `top` is in `body`.
    pub(super) module: Module,
    pub(super) body: Body,
    /// The op of the symbol whose code is being read.
    pub(super) symbol: Option<Opcode>,
    /// The ops of the open blocks, each of which then needs one allocation.
    pub(super) listed: Vec<Op>,
    pub(super) values: Names<'a>,
    pub(super) blocks: Names<'a>,
    /// The placeholder and the first use of each result that is not yet defined, by name and number.
    pub(super) pending: FxHashMap<(Name<'a>, u32), (Value, usize)>,
    pub(super) has_placeholders: bool,
    /// The blocks that were named before their labels, each with the place.
    pub(super) forward_blocks: Vec<(Name<'a>, usize)>,
    pub(super) opcodes: FxHashMap<&'a str, (Opcode, Option<&'a Format>)>,
    /// The same for names of up to 15 bytes, which are compared as one number.
    pub(super) short_opcodes: Box<[(u128, Opcode, Option<&'a Format>); 64]>,
    /// The last dialect type, as most files repeat one.
    pub(super) recent_type: Option<(&'a str, Type)>,
    pub(super) type_aliases: FxHashMap<&'a str, Alias<Type>>,
    pub(super) attr_aliases: FxHashMap<&'a str, Alias<Attr>>,
    /// The bytes that the aliases used so far stand for.
    pub(super) expansion: usize,
    /// Whether text that is kept as it is refers to an alias.
    pub(super) needs_aliases: bool,
    pub(super) locations: Locations<'a>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(cx: &'a Context, text: &'a str) -> Result<Self> {
        limits::check_source(text)?;
        let mut parser = Self {
            cx,
            text,
            pos: 0,
            depth: 0,
            deepest: 0,
            module: Module::new(cx),
            body: Body::new(cx),
            symbol: None,
            listed: Vec::new(),
            values: Names::new(),
            blocks: Names::new(),
            pending: FxHashMap::default(),
            has_placeholders: false,
            forward_blocks: Vec::new(),
            opcodes: FxHashMap::default(),
            short_opcodes: Box::new([(u128::MAX, builtin::Unregistered, None); _]),
            recent_type: None,
            type_aliases: FxHashMap::default(),
            attr_aliases: FxHashMap::default(),
            expansion: 0,
            needs_aliases: false,
            locations: Locations::default(),
        };
        parser.advance(0);
        parser.eat("\u{feff}");
        Ok(parser)
    }

    /// The tables of the module.
    #[inline]
    pub fn cx(&self) -> &'a Context {
        self.cx
    }

    /// The code that is being read.
    #[inline]
    pub fn body(&mut self) -> &mut Body {
        &mut self.body
    }

    /// Runs `read` one level deeper, if the limit allows.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            bail!(self.loc(), "the text is nested more than {} deep", limits::NESTING);
        }
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(super) fn whole<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = read(&mut self)?;
        if self.pos < self.text.len() { self.expected("the end of the text") } else { Ok(result) }
    }

    pub(super) fn module(mut self) -> Result<Module> {
        let block = self.body.add_block(Body::ROOT, &[]);
        let (mut aliases, mut resources) = (Vec::new(), Vec::new());
        while self.pos < self.text.len() {
            let start = self.pos;
            match self.peek() {
                b'#' | b'!' => {
                    self.alias_definition()?;
                    aliases.push(self.since(start));
                }
                b'{' if self.at("{-#") => resources.push(self.balanced()?),
                _ => {
                    let op = self.operation(block)?;
                    self.body.ops_mut(block).extend(op);
                }
            }
        }
        self.finish_body()?;
        self.check_labels(0)?;
        let Self { mut module, body: mut top, needs_aliases, .. } = self;
        if let [op] = *top.ops(block)
            && top.opcode(op) == builtin::NestedModule
            && top.regions(op).len() == 1
        {
            builtin::verify_module(&top, op)?;
            module.attrs = Attrs::of(&module.cx, top.attrs(op));
            *top.blocks_mut(Body::ROOT) = std::mem::take(top.blocks_mut(top.region(op, 0)));
            top.ops_mut(block).clear();
        }
        module.top = top;
        module.aliases = aliases.into_iter().filter(|_| needs_aliases).chain(resources).map(str::to_owned).collect();
        Ok(module)
    }
}
