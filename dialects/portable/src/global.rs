//! The attributes of global variables, and the linkage that they share with functions.

use stepwell_ir::{Align, Attr, Attrs, Context, EnumSpelling, Ident, NamedAttr, Symbol, prop_enum};

use crate::Space;

prop_enum! {
    /// Who else can see or define a symbol. LLVM's finer kinds map to these.
    pub enum Linkage as EnumSpelling::String => {
        /// Other modules can use it.
        External "external",
        /// Only this module can use it.
        Internal "internal",
        /// Another definition may win, and may differ.
        Weak "weak",
        /// Another definition may win, but means the same.
        WeakOdr "weak_odr",
        /// As `WeakOdr`, and it can be dropped if unused.
        LinkOnceOdr "linkonce_odr",
        /// A zeroed variable that merges with others of its name.
        Common "common",
    }

    /// The ELF visibility of a symbol.
    pub enum Visibility as EnumSpelling::String => { Default "default", Hidden "hidden", Protected "protected" }
}

const LINKAGE: &str = "sw.linkage";
const VISIBILITY: &str = "sw.visibility";
/// The key of a unit attribute on a symbol that must be kept although nothing uses it.
pub const USED: &str = "sw.used";
/// The key of a unit attribute on a symbol that resolves within its own code object.
pub const DSO_LOCAL: &str = "sw.dso_local";

impl Linkage {
    /// The linkage of a symbol. Where none is given, a private symbol with a definition is internal.
    pub fn of(cx: &Context, symbol: &Symbol, is_defined: bool) -> Self {
        let is_private = || is_defined && symbol.attrs.str(cx, "sym_visibility") == Some("private");
        let given = symbol.attrs.str(cx, LINKAGE).and_then(Self::from_name);
        given.unwrap_or_else(|| if is_private() { Self::Internal } else { Self::External })
    }

    /// Stores the linkage among a symbol's attributes.
    pub fn write(self, cx: &Context, attrs: &mut Attrs) {
        if self != Self::External {
            attrs.set(cx, LINKAGE, cx.string_attr(self.name()));
        }
    }

    /// Whether the definition here is the one that runs, or means the same.
    pub fn is_exact(self) -> bool {
        !matches!(self, Self::Weak | Self::Common)
    }

    /// Whether the symbol can be dropped if this module does not use it.
    pub fn is_discardable(self) -> bool {
        matches!(self, Self::Internal | Self::LinkOnceOdr)
    }
}

impl Visibility {
    /// The visibility of a symbol.
    pub fn of(cx: &Context, symbol: &Symbol) -> Self {
        symbol.attrs.str(cx, VISIBILITY).and_then(Self::from_name).unwrap_or_default()
    }

    /// Stores the visibility among a symbol's attributes.
    pub fn write(self, cx: &Context, attrs: &mut Attrs) {
        if self != Self::Default {
            attrs.set(cx, VISIBILITY, cx.string_attr(self.name()));
        }
    }
}

/// An address among the initial bytes of a global.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Relocation {
    /// Where in the global it goes.
    pub offset: u64,
    /// The function or global that it points into.
    pub symbol: Ident,
    /// The bytes added to that symbol's address.
    pub addend: i64,
    /// The space of the stored pointer, which is generic or the symbol's own.
    pub space: Space,
}

/// The description of an `sw.global`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Global<'a> {
    /// Where it lives.
    pub space: Space,
    /// Its bytes. A declaration in shared memory is the launch's dynamic shared memory.
    pub size: u64,
    /// Its alignment.
    pub align: Align,
    /// Nothing writes to it.
    pub is_constant: bool,
    /// Another module defines it.
    pub is_declaration: bool,
    /// The host may change it before a launch.
    pub is_externally_initialized: bool,
    /// Its first bytes at the start, with zeros after them; `None` if its contents are unspecified.
    pub bytes: Option<&'a [u8]>,
    /// The addresses among them, by rising offset.
    pub relocations: Vec<Relocation>,
}

impl<'a> Global<'a> {
    /// A variable whose contents are unspecified at the start. One in the generic space lives in the global one.
    pub fn new(space: Space, size: u64, align: Align) -> Self {
        let space = if space == Space::GENERIC { Space::GLOBAL } else { space };
        let (is_constant, is_declaration, is_externally_initialized, bytes, relocations) = Default::default();
        Self { space, size, align, is_constant, is_declaration, is_externally_initialized, bytes, relocations }
    }

    /// Reads the attributes of an `sw.global`.
    pub fn of(cx: &'a Context, symbol: &Symbol) -> Self {
        let relocation = |entry: &Attr| {
            let int = |name| cx.as_int(cx.lookup(*entry, name)?);
            let symbol = cx.as_symbol(cx.lookup(*entry, "symbol")?)?;
            Some(Relocation {
                offset: int("offset")? as u64,
                symbol,
                addend: int("addend")?,
                space: Space(int("space")? as u16),
            })
        };
        let mut global = Self { space: Space::GENERIC, ..Self::new(Space::GENERIC, 0, Align::BYTE) };
        for &NamedAttr { name, value } in &symbol.attrs.0 {
            let int = || cx.as_int(value).unwrap_or(0);
            match cx.str(name) {
                "space" => global.space = Space(int() as u16 & Space::MAX.0),
                "size" => global.size = int() as u64,
                "alignment" => global.align = Align::new(int() as u64).unwrap_or_default(),
                "constant" => global.is_constant = true,
                "declaration" => global.is_declaration = true,
                "externally_initialized" => global.is_externally_initialized = true,
                "bytes" => global.bytes = cx.as_bytes(value),
                "relocations" => {
                    global.relocations.extend(cx.as_array(value).into_iter().flatten().filter_map(relocation))
                }
                _ => {}
            }
        }
        global
    }

    /// The attributes of an `sw.global` with this description. An empty one in shared memory is a declaration, as in LLVM.
    pub fn to_attrs(&self, cx: &Context) -> Attrs {
        let is_declaration = self.is_declaration || (self.space, self.size) == (Space::SHARED, 0);
        let ints = |entries: &[(&str, i64)]| {
            let mut attrs = Attrs::default();
            entries.iter().for_each(|&(key, value)| attrs.set(cx, key, cx.int_attr(value)));
            attrs
        };
        let mut attrs = ints(&[
            ("space", self.space.0.into()),
            ("size", self.size as i64),
            ("alignment", self.align.bytes() as i64),
        ]);
        let flags = [
            ("constant", self.is_constant),
            ("declaration", is_declaration),
            ("externally_initialized", self.is_externally_initialized),
        ];
        flags.iter().filter(|flag| flag.1).for_each(|flag| attrs.set(cx, flag.0, cx.unit_attr()));
        if let Some(bytes) = self.bytes.filter(|_| !is_declaration) {
            attrs.set(cx, "bytes", cx.string_attr(bytes));
        }
        if !self.relocations.is_empty() {
            let entries = self.relocations.iter().map(|&Relocation { offset, symbol, addend, space }| {
                let mut entry = ints(&[("offset", offset as i64), ("addend", addend), ("space", space.0.into())]);
                entry.set(cx, "symbol", cx.symbol_attr(symbol));
                cx.dict_attr(entry)
            });
            attrs.set(cx, "relocations", cx.array_attr(entries));
        }
        attrs
    }
}
