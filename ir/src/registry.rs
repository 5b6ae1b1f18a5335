//! The set of dialects that a context knows.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::{Diagnostic, Loc, OpInfo, Opcode, Result, Type, builtin};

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
        Self { name, slot, ops, type_families: &[] }
    }

    /// Sets [`Dialect::type_families`].
    pub const fn type_families(self, type_families: &'static [TypeFamily]) -> Self {
        Self { type_families, ..self }
    }
}

type OpNames = FxHashMap<&'static str, Opcode>;

/// The known dialects. It is cheap to clone and can be shared between threads.
#[derive(Clone)]
pub struct Registry {
    ops: [&'static [OpInfo]; Opcode::SLOTS],
    dialects: [Option<&'static Dialect>; Opcode::SLOTS],
    /// Filled on first use, as most runs never look up a machine op by name.
    names: Arc<[OnceLock<OpNames>; Opcode::SLOTS]>,
}

impl Default for Registry {
    /// Only the `builtin` dialect.
    fn default() -> Self {
        let mut registry = Self { ops: [&[]; _], dialects: [None; _], names: Arc::default() };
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
        self.names = Arc::default();
        Ok(self)
    }

    /// The definition of an op of a registered dialect.
    #[inline]
    pub fn info(&self, opcode: Opcode) -> &'static OpInfo {
        &self.ops[usize::from(opcode.slot())][opcode.index()]
    }

    /// Every dialect, by slot.
    pub fn dialects(&self) -> impl Iterator<Item = &'static Dialect> {
        self.dialects.iter().flatten().copied()
    }

    /// The dialect with this name.
    pub fn dialect(&self, name: &str) -> Option<&'static Dialect> {
        self.dialects().find(|dialect| dialect.name == name)
    }

    /// The op of a registered `dialect` with this full name.
    pub fn opcode_in(&self, dialect: &Dialect, name: &str) -> Option<Opcode> {
        let index = || dialect.ops.iter().enumerate().map(|(i, op)| (op.name, Opcode::new(dialect.slot, i))).collect();
        self.names[usize::from(dialect.slot)].get_or_init(index).get(name).copied()
    }

    /// The op with this full name.
    pub fn opcode(&self, name: &str) -> Option<Opcode> {
        self.opcode_in(self.dialect(name.split_once('.')?.0)?, name)
    }

    /// The definition of the family of a type or its lanes, if a dialect has one.
    pub fn type_family(&self, ty: Type) -> Option<&'static TypeFamily> {
        self.dialects().flat_map(|dialect| dialect.type_families).find(|family| family.family == ty.family())
    }
}
