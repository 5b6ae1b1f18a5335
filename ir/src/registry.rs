//! The set of dialects that a context knows.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::text::{Format, Parser, PrintHook, Printer, Syntax};
use crate::{Attr, Diagnostic, Loc, OpInfo, Opcode, Result, Type, builtin};

/// A named table of ops. [`dialect!`](crate::dialect) makes one.
#[derive(Debug)]
pub struct Dialect {
    /// The prefix of its ops' names.
    pub name: &'static str,
    /// The slot of its opcodes. Slots from [`Dialect::FIRST_EXTERNAL_SLOT`] are for dialects outside stepwell.
    pub slot: u8,
    /// Its ops, in the order of their opcodes.
    pub ops: &'static [OpInfo],
    /// Its types that fit in a handle.
    pub type_families: &'static [TypeFamily],
    /// Its other types.
    pub types: &'static [TypeInfo],
    /// The slots of other dialects whose ops print as one of this dialect's, and the hook that prints the whole op.
    pub stands_in_for: Option<(&'static [u8], PrintHook)>,
}

/// A type whose parameters are attributes; see [`Context::dialect_type`](crate::Context::dialect_type).
#[derive(Debug)]
pub struct TypeInfo {
    /// The name after `!`, such as `llvm.array`.
    pub name: &'static str,
    /// Reads what follows the name. `None` keeps the type as text.
    pub parse: fn(&mut Parser<'_>) -> Result<Option<Vec<Attr>>>,
    /// The inverse of `parse`.
    pub print: fn(&mut Printer<'_>, &[Attr]),
}

impl TypeInfo {
    /// A type that is written `!name<a, b>`, or `!name` if it has no parameters.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            parse: |p| Ok(Some(if p.at("<") { p.collect("<", ">", Parser::attribute)? } else { Vec::new() })),
            print: |p, params| {
                if !params.is_empty() {
                    p.text("<").list(params, |p, &param| p.element(param)).text(">");
                }
            },
        }
    }
}

/// Types with one small parameter, such as pointers or register classes. They need no table, and can be vector lanes.
#[derive(Debug)]
pub struct TypeFamily {
    /// The name after `!`, such as `ptr.ptr`.
    pub name: &'static str,
    /// Its number, one of [`Type::DIALECT_FAMILIES`].
    pub family: u8,
    /// Reads the parameter from the text between `<` and `>`, which is empty if they are missing.
    pub parse: fn(&str) -> Option<u16>,
    /// The inverse of `parse`.
    pub print: fn(u16, &mut String),
}

impl Dialect {
    /// The lowest slot that stepwell's own dialects leave free.
    pub const FIRST_EXTERNAL_SLOT: u8 = 24;

    /// A dialect with these ops and no types.
    pub const fn new(name: &'static str, slot: u8, ops: &'static [OpInfo]) -> Self {
        Self { name, slot, ops, type_families: &[], types: &[], stands_in_for: None }
    }

    /// Sets [`Dialect::type_families`].
    pub const fn type_families(self, type_families: &'static [TypeFamily]) -> Self {
        Self { type_families, ..self }
    }

    /// Sets [`Dialect::types`].
    pub const fn types(self, types: &'static [TypeInfo]) -> Self {
        Self { types, ..self }
    }

    /// Sets [`Dialect::stands_in_for`].
    pub const fn stands_in_for(self, slots: &'static [u8], print: PrintHook) -> Self {
        Self { stands_in_for: Some((slots, print)), ..self }
    }
}

type OpNames = FxHashMap<&'static str, Opcode>;
type Formats = Box<[OnceLock<Format>]>;

/// The known dialects. It is cheap to clone and can be shared between threads.
#[derive(Clone)]
pub struct Registry {
    ops: [&'static [OpInfo]; Opcode::SLOTS],
    dialects: [Option<&'static Dialect>; Opcode::SLOTS],
    /// Filled on first use, as most runs never look up a machine op by name.
    names: Arc<[OnceLock<OpNames>; Opcode::SLOTS]>,
    formats: Arc<[OnceLock<Formats>; Opcode::SLOTS]>,
}

impl Default for Registry {
    /// Only the `builtin` dialect.
    fn default() -> Self {
        let mut registry = Self { ops: [&[]; _], dialects: [None; _], names: Arc::default(), formats: Arc::default() };
        registry.ops[0] = builtin::DIALECT.ops;
        registry.dialects[0] = Some(&builtin::DIALECT);
        registry
    }
}

impl Registry {
    /// Adds dialects. Fails if one has the name, the slot or a type family of another.
    pub fn with(mut self, dialects: &[&'static Dialect]) -> Result<Self> {
        for &dialect in dialects {
            let shares_family = |other: &Dialect| {
                dialect.type_families.iter().any(|a| other.type_families.iter().any(|b| a.family == b.family))
            };
            let clashes =
                |other: &&Dialect| other.slot == dialect.slot || other.name == dialect.name || shares_family(other);
            if let Some(other) = self.dialects().filter(|other| !std::ptr::eq(*other, dialect)).find(clashes) {
                let message =
                    format!("dialect `{}` has the name, slot or a type family of `{}`", dialect.name, other.name);
                return Err(Diagnostic::new(Loc::UNKNOWN, message));
            }
            self.ops[usize::from(dialect.slot)] = dialect.ops;
            self.dialects[usize::from(dialect.slot)] = Some(dialect);
        }
        (self.names, self.formats) = Default::default();
        Ok(self)
    }

    /// The definition of an op of a registered dialect.
    #[inline]
    pub fn info(&self, opcode: Opcode) -> &'static OpInfo {
        &self.ops[usize::from(opcode.slot())][opcode.index()]
    }

    /// The op's [`Syntax::Format`], taken apart on first use.
    #[inline]
    pub(crate) fn format(&self, opcode: Opcode) -> Option<&Format> {
        let (slot, info) = (usize::from(opcode.slot()), self.info(opcode));
        let Syntax::Format(template) = info.syntax else { return None };
        let formats = self.formats[slot].get_or_init(|| self.ops[slot].iter().map(|_| OnceLock::new()).collect());
        Some(formats[opcode.index()].get_or_init(|| Format::new(info, template)))
    }

    /// Every dialect, by slot.
    pub fn dialects(&self) -> impl Iterator<Item = &'static Dialect> {
        self.dialects.iter().flatten().copied()
    }

    /// The dialect with this name.
    pub fn dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.dialects().find(|dialect| dialect.name == name)
    }

    /// The op of a registered `dialect` with this full name; the first, if forms of one op share it.
    pub fn opcode_in(&self, dialect: &Dialect, name: &str) -> Option<Opcode> {
        let index =
            || dialect.ops.iter().enumerate().rev().map(|(i, op)| (op.name, Opcode::new(dialect.slot, i))).collect();
        self.names[usize::from(dialect.slot)].get_or_init(index).get(name).copied()
    }

    /// The op with this full name.
    pub fn opcode(&self, name: &str) -> Option<Opcode> {
        self.opcode_in(self.dialect(name.split_once('.')?.0)?, name)
    }

    /// The definition of the type with this name.
    pub fn type_info(&self, name: &str) -> Option<&'static TypeInfo> {
        self.dialects().flat_map(|dialect| dialect.types).find(|info| info.name == name)
    }

    /// The definition of the family of a type or its lanes, if a dialect has one.
    pub fn type_family(&self, ty: Type) -> Option<&'static TypeFamily> {
        self.dialects().flat_map(|dialect| dialect.type_families).find(|family| family.family == ty.family())
    }
}
