//! Reads LLVM IR text, as LLVM 15 to 23 write it, into the portable dialects.
//!
//! [`Outline::scan`] first finds where each top-level entity starts. Types, attribute groups and metadata are then read
//! when something refers to them, so the many that code generation ignores cost almost nothing.
//!
//! Aggregates become one value for each scalar, phis become block arguments, and a `getelementptr` becomes byte
//! offsets. The result still has to be verified: only what building it depends on is checked here.

mod attributes;
mod calls;
mod constants;
mod cursor;
mod flow;
mod functions;
mod globals;
mod instructions;
mod intrinsics;
mod literals;
mod locals;
mod memory;
mod metadata;
mod outline;
mod recent;
mod types;

use rustc_hash::FxHashMap;
use stepwell_dialects::DataLayout;
use stepwell_ir::{Block, Body, Build, Context, Loc, Module, Op, Result, bail, limits};

use crate::cursor::Cursor;
pub use crate::outline::Outline;

/// What the reader needs to know of the target.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// The triple that the module gets.
    pub triple: &'a str,
    /// The data layout that the module is read with.
    pub data_layout: &'a str,
    /// What `__nvvm_reflect("__CUDA_ARCH")` gives, such as 900.
    pub cuda_arch: u32,
}

/// The state of reading one module.
struct Importer<'a> {
    cursor: Cursor<'a>,
    outline: &'a Outline<'a>,
    settings: Settings<'a>,
    cx: Context,
    layout: DataLayout,
    types: types::Types<'a>,
    metadata: metadata::Metadata<'a>,
    attribute_groups: FxHashMap<u32, attributes::FunctionAttrs>,
    globals: globals::Globals<'a>,
    intrinsics: FxHashMap<&'a str, intrinsics::Intrinsic<'a>>,
    call_heads: recent::Recent<'a, calls::CallHead<'a>>,
    /// How deep in types and constants the cursor is.
    depth: usize,

    body: Body,
    block: Block,
    /// The ops of that block so far.
    ops: Vec<Op>,
    loc: Loc,
    locals: locals::Locals<'a>,
    flow: flow::Flow,
}

impl<'a> Outline<'a> {
    /// Reads the whole module.
    pub fn import(&'a self, cx: &Context, settings: Settings<'a>) -> Result<Module> {
        let Some(layout) = DataLayout::parse(settings.data_layout) else {
            bail!(Loc::at(0), "the data layout `{}` is malformed or big-endian", settings.data_layout);
        };

        let mut importer = Importer {
            cursor: self.cursor(0),
            outline: self,
            settings,
            cx: cx.clone(),
            layout,
            types: Default::default(),
            metadata: Default::default(),
            attribute_groups: Default::default(),
            globals: Default::default(),
            intrinsics: FxHashMap::with_capacity_and_hasher(outline::USUAL_ENTITIES, Default::default()),
            call_heads: Default::default(),
            depth: 0,
            body: Body::new(cx),
            block: Block::from_u32(0),
            ops: Vec::with_capacity(256),
            loc: Loc::UNKNOWN,
            locals: Default::default(),
            flow: Default::default(),
        };
        let mut module = importer.module()?;
        module.attrs.set(cx, DataLayout::KEY, cx.string_attr(settings.data_layout));
        if !settings.triple.is_empty() {
            module.attrs.set(cx, DataLayout::TRIPLE_KEY, cx.string_attr(settings.triple));
        }
        Ok(module)
    }
}

impl Importer<'_> {
    /// Reads something at another place in the text, and comes back.
    fn at<T>(&mut self, offset: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let back = std::mem::replace(&mut self.cursor, self.outline.cursor(offset));
        let result = self.nested(read);
        self.cursor = back;
        result
    }

    /// Reads something that may contain its own kind.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            bail!(self.cursor.loc(), "this is nested more than {} deep, or contains itself", limits::NESTING);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads items with commas between them, and the bracket that closes them.
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.cursor.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(close);
            }
        }
    }
}

impl Build for Importer<'_> {
    #[inline]
    fn body(&self) -> &Body {
        &self.body
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    #[inline]
    fn loc(&self) -> Loc {
        self.loc
    }

    #[inline]
    fn append(&mut self, op: Op) {
        self.ops.push(op);
    }
}
