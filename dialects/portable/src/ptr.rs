//! The `ptr` dialect: opaque pointers, byte offsets, loads and stores.

use std::fmt::Write;

use stepwell_ir::define::Constraint;
use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{OpState, Parser};
use stepwell_ir::{
    Align, Body, EnumSpelling, FieldKind, Op, Result, Type, TypeFamily, dialect, prop_enum, prop_number, props,
};

use crate::checks::accesses_data;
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

/// A pointer or a container of them.
pub const PTRS: Constraint = Constraint::Elements("a pointer", 1 << FAMILY);

/// One pointer.
pub const PTR: Constraint = Constraint::Class("a pointer", |_, ty| ty.is_pointer() || ty.is_interned());

prop_enum! {
    /// The promise of a pointer add, as upstream can spell it.
    pub enum PtrAddKind as EnumSpelling::Integer(Type::I32) => { None "none", Nusw "nusw", Nuw "nuw", Inbounds "inbounds" }
}

prop_number! {
    /// `nuw` and `nsw`, from the lowest bit up.
    pub struct DifferenceFlags(u8): 2 as FieldKind::Flags(&["nuw", "nsw"], EnumSpelling::Integer(Type::I8));
}

props! {
    /// What a pointer add promises, as LLVM's `getelementptr` flags do.
    pub struct PtrAddFlags {
        /// The promise.
        kind "flags": PtrAddKind,
        /// `nuw`, on top of `nusw` or `inbounds`.
        also_nuw "sw.nuw": bool,
    }

    /// The properties of `ptr.ptr_diff`.
    pub struct Difference {
        /// What it promises.
        flags "flags": DifferenceFlags,
    }

    /// The properties of `ptr.type_offset`.
    pub struct Measured {
        /// The type whose size it gives.
        ty "elementType": Type,
    }

    /// The properties of an access under a mask.
    pub struct Masked {
        /// What the address is a multiple of; the element's natural alignment if absent.
        align "alignment": Option<Align>,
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

const MASKED_READ: &str = "$address, $mask, $fallback{ alignment = @alignment}$attrs : $type(address) -> $result";
const MASKED_WRITE: &str = "$value, $address, $mask{ alignment = @alignment}$attrs : $type(value), $type(address)";

/// The name of the type of `ptr.get_metadata`, whose parameter is the memref's type.
pub const METADATA: &str = "ptr.ptr_metadata";

dialect! {
    "ptr" in slot 1 => .type_families(&[TypeFamily { name: "ptr.ptr", family: FAMILY, parse: parse_space, print: print_space }])
        .types(&[stepwell_ir::TypeInfo::new(METADATA)]);

    /// Adds a byte offset to a pointer. The result points into the same object as `base`.
    /// The offset is sign-extended or truncated to the width of the pointer's indices.
    PtrAdd "ptr_add" (base: PTRS, offset: INT) -> (PTRS) { flags: PtrAddFlags } [PURE | ELEMENTWISE]
        .format("{ @flags} $base, $offset$attrs : $type(base), $type(offset)").after_parse(infer_sum).verify(verify_add);
    /// Reads a value from memory.
    Load "load" (address: PTR) -> (ANY) { access: Access } [].refine(load_traits)
        .named(&["syncscope", "invariantGroup"]).verify(accesses_data).after_parse(drop_false_group)
        .format("{ volatile@volatile_} $address{ atomic{ syncscope(@syncscope)} @ordering}{ nontemporal@nontemporal}\
            { invariant@invariant}{ invariant_group@invariantGroup:unit}{ alignment = @alignment}$attrs : $type(address) -> $result");
    /// Writes a value to memory.
    Store "store" (value: ANY, address: PTR) { access: Access } [].refine(store_traits)
        .named(&["syncscope", "invariantGroup"]).verify(accesses_data).after_parse(drop_false_group)
        .format("{ volatile@volatile_} $value, $address{ atomic{ syncscope(@syncscope)} @ordering}{ nontemporal@nontemporal}\
            { invariant_group@invariantGroup:unit}{ alignment = @alignment}$attrs : $type(value), $type(address)");

    // `convert-to-portable` rewrites the ops below into those above, so no later pass meets them.

    /// The bytes between the elements of an array of a type.
    TypeOffset "type_offset" () -> (INT) { measured: Measured } [PURE].format("@elementType$attrs : $result");
    /// The null pointer, or a fixed address.
    Constant "constant" () -> (PTR) [PURE].named(&["value"]).format("$attrs @value").after_parse(infer_constant);
    /// The bytes from `rhs` to `lhs`.
    PtrDiff "ptr_diff" (lhs: PTRS, rhs: SameAs(lhs)) -> (INT) { flags: Difference } [PURE]
        .format("{ @flags} $lhs, $rhs$attrs : $type(lhs) -> $result");
    /// The address of a memref.
    ToPtr "to_ptr" (value: ANY) -> (PTR) [PURE].format("$value$attrs : $type(value) -> $result");
    /// A memref at an address.
    FromPtr "from_ptr" (address: PTR; metadata) -> (ANY) [PURE].format("$address{ metadata $*}$attrs : $type(address) -> $result");
    /// What a memref holds besides its address.
    GetMetadata "get_metadata" (value: ANY) -> (ANY) [PURE].format("$value$attrs : $type(value)").after_parse(infer_metadata);
    /// Reads the consecutive lanes that the mask selects, and takes the others from `fallback`.
    MaskedLoad "masked_load" (address: PTR, mask: INT, fallback: VECTOR) -> (SameAs(fallback)) { access: Masked } [READS | MAY_FAULT]
        .format(MASKED_READ);
    /// Writes the consecutive lanes that the mask selects.
    MaskedStore "masked_store" (value: VECTOR, address: PTR, mask: BoolLike(value)) { access: Masked } [].format(MASKED_WRITE);
    /// Reads each lane that the mask selects from its own address, and takes the others from `fallback`.
    Gather "gather" (address: PTRS, mask: BoolLike(address), fallback: VECTOR) -> (SameAs(fallback)) { access: Masked } [READS | MAY_FAULT]
        .format(MASKED_READ);
    /// Writes each lane that the mask selects to its own address.
    Scatter "scatter" (value: VECTOR, address: PTRS, mask: BoolLike(value)) { access: Masked } [].format(MASKED_WRITE);
}

fn infer_sum(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if let ([base, offset], []) = (&op.operands[..], &op.results[..]) {
        let (base, offset) = (p.body().ty(*base), p.body().ty(*offset));
        let is_spread = base.is_pointer() && !offset.is_int();
        op.results.push(if is_spread { p.cx().with_element(offset, base) } else { base });
    }
    Ok(())
}

fn verify_add(body: &Body, op: Op) -> Result<()> {
    let [base, offset, result] =
        [body.operand(op, 0), body.operand(op, 1), body.result(op)].map(|value| body.ty(value));
    let lanes_agree = !offset.is_vector() || offset.lanes() == result.lanes();
    let fits = lanes_agree && (result == base || result == offset.with_element(base.element()) && !base.is_vector());
    body.require(op, fits || result.is_interned(), "must give pointers like its base, in the lanes of its operands")
}

/// The generic form spells out a flag that is not set.
fn drop_false_group(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if op.attrs.int(p.cx(), "invariantGroup") == Some(0) {
        op.attrs.remove(p.cx(), "invariantGroup");
    }
    Ok(())
}

fn infer_constant(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if op.results.is_empty() {
        op.results.extend(op.attrs.get(p.cx(), "value").and_then(|value| p.cx().attr_data(value).ty()));
    }
    Ok(())
}

fn infer_metadata(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if let (&[value], []) = (&op.operands[..], &op.results[..]) {
        op.results.push(p.cx().dialect_type(METADATA, &[p.cx().type_attr(p.body().ty(value))]));
    }
    Ok(())
}
