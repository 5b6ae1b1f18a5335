//! The `ptr` dialect: opaque pointers, byte offsets, loads and stores.

use std::fmt::Write;

use stepwell_ir::define::Constraint;
use stepwell_ir::define::constraints::*;
use stepwell_ir::{EnumSpelling, Type, TypeFamily, dialect, prop_enum, props};

use crate::memory::{Access, load_traits, store_traits};

/// An address space, numbered as in LLVM. Both targets agree on the named ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Space(pub u16);

impl Space {
    /// Any of the others, told apart at run time.
    pub const GENERIC: Self = Self(0);
    /// Device memory.
    pub const GLOBAL: Self = Self(1);
    /// Memory of one block: shared memory or LDS.
    pub const SHARED: Self = Self(3);
    /// Memory that kernels only read.
    pub const CONSTANT: Self = Self(4);
    /// Memory of one thread: local memory or scratch.
    pub const PRIVATE: Self = Self(5);
    /// The highest number that a pointer type can have.
    pub const MAX: Self = Self((1 << SPELLING_SHIFT) - 1);

    /// `!ptr.ptr<#llvm.address_space<N>>`.
    #[inline]
    pub const fn pointer(self) -> Type {
        Type::of_family(FAMILY, self.0)
    }
}

const FAMILY: u8 = 4;

/// Upstream has several attributes for a space. The type remembers which was written, above the number.
const SPELLING_SHIFT: u32 = 14;
const GENERIC_SPACE: u16 = 1 << SPELLING_SHIFT;
const NVVM_SPACE: u16 = 2 << SPELLING_SHIFT;
const NVVM_SPACES: [(&str, u16); 7] =
    [("generic", 0), ("global", 1), ("shared", 3), ("constant", 4), ("local", 5), ("tensor", 6), ("shared_cluster", 7)];

fn parse_space(text: &str) -> Option<u16> {
    let inside = |prefix| text.trim().strip_prefix(prefix)?.strip_suffix('>').map(str::trim);
    if let Some(number) = inside("#llvm.address_space<") {
        return number.parse().ok().filter(|&number| number <= Space::MAX.0);
    }
    if let Some(name) = inside("#nvvm.memory_space<") {
        return NVVM_SPACES.iter().find(|space| space.0 == name).map(|space| NVVM_SPACE | space.1);
    }
    (text.trim() == "#ptr.generic_space").then_some(GENERIC_SPACE)
}

fn print_space(parameter: u16, out: &mut String) {
    let _ = match NVVM_SPACES.iter().find(|space| NVVM_SPACE | space.1 == parameter) {
        Some((name, _)) => write!(out, "#nvvm.memory_space<{name}>"),
        None if parameter == GENERIC_SPACE => write!(out, "#ptr.generic_space"),
        None => write!(out, "#llvm.address_space<{parameter}>"),
    };
}

/// Reads pointer types.
pub trait PointerType: Copy {
    /// The address space of a scalar pointer.
    fn space(self) -> Option<Space>;

    /// Whether this is a scalar pointer.
    #[inline]
    fn is_pointer(self) -> bool {
        self.space().is_some()
    }
}

impl PointerType for Type {
    #[inline]
    fn space(self) -> Option<Space> {
        self.parameter_of(FAMILY).map(|parameter| Space(parameter & Space::MAX.0))
    }
}

/// A pointer or a container of them. Types kept as text pass, as nothing is known of them.
pub const PTRS: Constraint = Constraint::Class("a pointer", |cx, ty| {
    let element = cx.element_type(ty);
    element.is_pointer() || element.is_interned()
});

/// One pointer.
pub const PTR: Constraint = Constraint::Class("a pointer", |_, ty| ty.is_pointer() || ty.is_interned());

prop_enum! {
    /// The promise of a pointer add, as upstream can spell it.
    pub enum PtrAddKind as EnumSpelling::Integer(Type::I32) => { None "none", Nusw "nusw", Nuw "nuw", Inbounds "inbounds" }
}

props! {
    /// What a pointer add promises, as LLVM's `getelementptr` flags do.
    pub struct PtrAddFlags {
        /// The promise.
        kind "flags": PtrAddKind,
        /// `nuw`, on top of `nusw` or `inbounds`.
        also_nuw "sw.nuw": bool,
    }
}

impl PtrAddFlags {
    /// The flags with these promises; `inbounds` implies `nusw`.
    #[inline]
    pub fn new(inbounds: bool, nusw: bool, nuw: bool) -> Self {
        match (inbounds, nusw, nuw) {
            (true, ..) => Self { kind: PtrAddKind::Inbounds, also_nuw: nuw },
            (_, true, _) => Self { kind: PtrAddKind::Nusw, also_nuw: nuw },
            (.., true) => Self { kind: PtrAddKind::Nuw, also_nuw: false },
            _ => Self::default(),
        }
    }

    /// The base and the result lie in one object.
    #[inline]
    pub fn inbounds(self) -> bool {
        self.kind == PtrAddKind::Inbounds
    }

    /// Adding the offset as a signed number does not wrap.
    #[inline]
    pub fn nusw(self) -> bool {
        matches!(self.kind, PtrAddKind::Inbounds | PtrAddKind::Nusw)
    }

    /// Adding the offset as an unsigned number does not wrap.
    #[inline]
    pub fn nuw(self) -> bool {
        self.also_nuw || self.kind == PtrAddKind::Nuw
    }
}

dialect! {
    "ptr" in slot 1 => .type_families(&[TypeFamily { name: "ptr.ptr", family: FAMILY, parse: parse_space, print: print_space }]);

    /// Adds a byte offset to a pointer. The result points into the same object as `base`.
    /// The offset is sign-extended or truncated to the width of the pointer's indices.
    PtrAdd "ptr_add" (base: PTRS, offset: INT) -> (PTRS) { flags: PtrAddFlags } [PURE | ELEMENTWISE];
    /// Reads a value from memory.
    Load "load" (address: PTR) -> (ANY) { access: Access } [].refine(load_traits);
    /// Writes a value to memory.
    Store "store" (value: ANY, address: PTR) { access: Access } [].refine(store_traits);
}
