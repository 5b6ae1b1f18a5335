//! A module: its symbols, their bodies, and the ops that stand around them.

use std::ops::{Index, IndexMut};

use id_arena::{Arena, Id};
use rustc_hash::FxHashMap;

use crate::{Attrs, Block, Body, Context, Ident, Loc, Op, Opcode, Result, Traits, bail};

/// A function or global of one module. Using it with another module panics.
pub type SymbolId = Id<Symbol>;

/// The head of a function or global: everything but its code.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// The op that defines it, which has [`Traits::SYMBOL`].
    pub opcode: Opcode,
    /// Its `sym_name`.
    pub name: Ident,
    /// Its other properties and attributes.
    pub attrs: Attrs,
    /// Where it is defined.
    pub loc: Loc,
    /// The block of [`Module::top`] that it stands in. Names are looked up in one scope.
    pub scope: Block,
}

/// The symbols of a module.
#[derive(Clone, Default)]
pub struct Symbols {
    arena: Arena<Symbol>,
    /// Every id by its index, erased symbols too.
    ids: Vec<SymbolId>,
    live: Vec<SymbolId>,
    by_name: FxHashMap<(Block, Ident), SymbolId>,
}

impl Symbols {
    /// The symbols, in the order in which they were added.
    #[expect(clippy::misnamed_getters, reason = "the field `ids` has erased symbols too")]
    pub fn ids(&self) -> &[SymbolId] {
        &self.live
    }

    /// The symbols with their ids, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = (SymbolId, &Symbol)> {
        self.live.iter().map(|&id| (id, &self.arena[id]))
    }

    /// The symbol called `name` in `scope`.
    #[inline]
    pub fn lookup(&self, scope: Block, name: Ident) -> Option<SymbolId> {
        self.by_name.get(&(scope, name)).copied()
    }

    /// How many symbols were ever added; the size for a table indexed by `SymbolId::index`.
    pub fn table_size(&self) -> usize {
        self.ids.len()
    }
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        &self.arena[id]
    }
}

/// The name and the scope must stay as they are.
impl IndexMut<SymbolId> for Symbols {
    #[inline]
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.arena[id]
    }
}

/// A unit of compilation.
#[derive(Clone)]
pub struct Module {
    /// The tables that its bodies share.
    pub cx: Context,
    /// The attributes of the outermost `builtin.module`.
    pub attrs: Attrs,
    /// The ops outside all symbols. An op with [`Traits::SYMBOL`] marks the place of one; see [`Module::symbol_at`].
    pub top: Body,
    /// Its functions and globals.
    pub symbols: Symbols,
    /// The code of each symbol, by `SymbolId::index`.
    pub bodies: Vec<Body>,
    /// Alias definitions from the text form, which types and attributes that are kept as text may refer to.
    pub aliases: Vec<String>,
}

impl Module {
    /// An empty module.
    pub fn new(cx: &Context) -> Self {
        let mut top = Body::new(cx);
        top.add_block(Body::ROOT, &[]);
        let (attrs, symbols) = Default::default();
        Self { cx: cx.clone(), attrs, top, symbols, bodies: Vec::new(), aliases: Vec::new() }
    }

    /// The scope of the symbols that stand in no nested module.
    pub fn root_scope(&self) -> Block {
        self.top.entry()
    }

    /// Adds a symbol at the end of its scope. Fails if the scope has one of that name.
    pub fn add(&mut self, symbol: Symbol, body: Body) -> Result<SymbolId> {
        let key = (symbol.scope, symbol.name);
        if self.symbols.by_name.contains_key(&key) {
            bail!(symbol.loc, "redefinition of symbol `{}`", self.cx.str(symbol.name));
        }
        let marker = self.top.create(symbol.opcode, &[], &[], self.bodies.len() as u64, symbol.loc);
        self.top.ops_mut(symbol.scope).push(marker);
        let id = self.symbols.arena.alloc(symbol);
        self.symbols.ids.push(id);
        self.symbols.live.push(id);
        self.symbols.by_name.insert(key, id);
        self.bodies.push(body);
        Ok(id)
    }

    /// The symbol that an op of [`Module::top`] marks the place of.
    pub fn symbol_at(&self, op: Op) -> Option<SymbolId> {
        self.top.traits(op).contains(Traits::SYMBOL).then(|| self.symbols.ids[self.top.raw_props(op) as usize])
    }

    /// The symbol called `name` in the root scope.
    pub fn lookup(&self, name: &str) -> Option<SymbolId> {
        self.symbols.lookup(self.root_scope(), self.cx.ident(name))
    }

    /// The code of a symbol.
    #[inline]
    pub fn body(&self, id: SymbolId) -> &Body {
        &self.bodies[id.index()]
    }

    /// The code of a symbol.
    #[inline]
    pub fn body_mut(&mut self, id: SymbolId) -> &mut Body {
        &mut self.bodies[id.index()]
    }

    /// Whether a symbol is a function.
    pub fn is_function(&self, id: SymbolId) -> bool {
        self.cx.info(self.symbols[id].opcode).traits.contains(Traits::FUNCTION)
    }

    /// The functions that have code.
    pub fn definitions(&self) -> impl Iterator<Item = SymbolId> {
        self.symbols.live.iter().copied().filter(|&id| self.is_function(id) && !self.body(id).is_declaration())
    }

    /// Erases the symbols for which `keep` is false.
    pub fn retain_symbols(&mut self, mut keep: impl FnMut(SymbolId) -> bool) {
        let mut erased = vec![false; self.bodies.len()];
        let Symbols { arena, live, by_name, .. } = &mut self.symbols;
        for id in live.extract_if(.., |id| !keep(*id)) {
            erased[id.index()] = true;
            by_name.remove(&(arena[id].scope, arena[id].name));
            self.bodies[id.index()] = Body::new(&self.cx);
        }
        for region in self.top.region_tree(Body::ROOT) {
            for block in self.top.blocks(region).to_vec() {
                let mut ops = std::mem::take(self.top.ops_mut(block));
                ops.retain(|&op| self.symbol_at(op).is_none_or(|id| !erased[id.index()]));
                *self.top.ops_mut(block) = ops;
            }
        }
    }
}
