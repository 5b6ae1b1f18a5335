//! The `memref` dialect: arrays with a shape and strides. `convert-to-portable` rewrites it into `ptr`.

use stepwell_ir::define::Constraint;
use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{OpState, Parser};
use stepwell_ir::{Body, Context, EnumSpelling, Op, Result, ShapedKind, Type, TypeData, dialect, prop_enum, props};

use crate::formats::{CAST, parse_cast_types, parse_mixed};

/// A memref. Types kept as text pass, as nothing is known of them.
pub const MEMREF: Constraint = Constraint::Class("a memref", |cx, ty| {
    matches!(cx.type_data(ty), Some(TypeData::Shaped { kind: ShapedKind::MemRef, .. } | TypeData::Opaque(_)))
});

prop_enum! {
    /// What `memref.atomic_rmw` stores.
    pub enum Update as EnumSpelling::Integer(Type::I64) => {
        AddF "addf", AddI "addi", And "andi", Assign "assign", MaximumF "maximumf", MaxNumF "maxnumf", MaxS "maxs", MaxU "maxu",
        MinimumF "minimumf", MinNumF "minnumf", MinS "mins", MinU "minu", MulF "mulf", MulI "muli", Or "ori", Xor "xori",
    }
}

props! {
    /// The properties of `memref.atomic_rmw`.
    pub struct Atomic {
        /// What it stores.
        kind "kind": Update,
    }
}

/// The keys of the offsets, sizes and strides of a view, in which [`DYNAMIC`](crate::DYNAMIC) stands for an operand.
pub const VIEW_KEYS: [&str; 3] = ["static_offsets", "static_sizes", "static_strides"];

const ACCESS: &[&str] = &["nontemporal", "alignment"];
const ALLOCATION: &[&str] = &["alignment", "operandSegmentSizes"];
const VIEW: &[&str] = &[VIEW_KEYS[0], VIEW_KEYS[1], VIEW_KEYS[2], "operandSegmentSizes"];

dialect! {
    "memref" in slot 15;

    /// A global array.
    Global "global" () [SYMBOL].named(&["sym_name", "sym_visibility", "type", "initial_value", "constant", "alignment"]).parser(parse_global);
    /// The memref of a global array.
    GetGlobal "get_global" () -> (MEMREF) [PURE].named(&["name"]).format("@name : $result$attrs");
    /// An array of one thread, until the function returns.
    Alloca "alloca" (; sizes) -> (MEMREF) [NO_MEMORY | REMOVABLE].named(ALLOCATION).parser(parse_allocation);
    /// An array on the heap, which kernels do not have.
    Alloc "alloc" (; sizes) -> (MEMREF) [NO_MEMORY | REMOVABLE].named(ALLOCATION).parser(parse_allocation);
    /// Frees an array on the heap.
    Dealloc "dealloc" (memref: MEMREF) [].format("$memref$attrs : $type(memref)");

    /// Reads an element.
    Load "load" (memref: MEMREF; indices) -> (ElementOf(memref)) [READS | MAY_FAULT].named(ACCESS)
        .format("$memref[$*]$attrs : $type(memref)").verify(verify_indices);
    /// Writes an element.
    Store "store" (value: ElementOf(memref), memref: MEMREF; indices) [].named(ACCESS)
        .format("$value, $memref[$*]$attrs : $type(memref)").verify(verify_indices);
    /// Updates an element in one step, and gives the old value.
    AtomicRmw "atomic_rmw" (value: ElementOf(memref), memref: MEMREF; indices) -> (SameAs(value)) { atomic: Atomic } []
        .format("@kind $value, $memref[$*]$attrs : ($type(value), $type(memref)) -> $result").verify(verify_indices);
    /// Copies each element to another memref of the same shape.
    CopyElements "copy" (source: MEMREF, target: MEMREF) [].format("$source, $target$attrs : $type(source) to $type(target)");

    /// The size of a dimension.
    Dim "dim" (memref: MEMREF, axis: INDEX) -> (INDEX) [PURE].format("$attrs $memref, $axis : $type(memref)");
    /// The address, as a number.
    Address "extract_aligned_pointer_as_index" (memref: MEMREF) -> (INDEX) [PURE].format("$memref : $type(memref) -> $result$attrs");
    /// The same memref, whose address is promised to be a multiple of `alignment`.
    AssumeAlignment "assume_alignment" (memref: MEMREF) -> (SameAs(memref)) [PURE].named(&["alignment"])
        .format("$memref, @alignment:i32$attrs : $type(memref)");
    /// The same memref, with more or less of its shape in the type.
    Cast "cast" (value: MEMREF) -> (MEMREF) [PURE].format(CAST);
    /// The same memref in another address space.
    SpaceCast "memory_space_cast" (value: MEMREF) -> (MEMREF) [PURE].format(CAST);
    /// A part of a memref.
    SubView "subview" (value: MEMREF; numbers) -> (MEMREF) [PURE].named(VIEW).parser(parse_subview);
    /// The same memory with another offset, shape and strides.
    ReinterpretCast "reinterpret_cast" (value: MEMREF; numbers) -> (MEMREF) [PURE].named(VIEW).parser(parse_reinterpret);
    /// An array of any type at an offset in one of bytes.
    View "view" (value: MEMREF, offset: INDEX; sizes) -> (MEMREF) [PURE].format("$value[$offset][$*]$attrs : $type(value) to $result");
    /// Merges neighbouring dimensions.
    CollapseShape "collapse_shape" (value: MEMREF) -> (MEMREF) [PURE].named(&["reassociation"])
        .format("$value @reassociation$attrs : $type(value) into $result");
    /// Splits dimensions.
    ExpandShape "expand_shape" (value: MEMREF; sizes) -> (MEMREF) [PURE].named(&["reassociation", "static_output_shape"]).parser(parse_expand);
}

/// The dimensions of a memref, a tensor or a vector that does not fit its handle.
pub fn shape(cx: &Context, ty: Type) -> Option<&[Option<u64>]> {
    if let TypeData::Shaped { dims, .. } = cx.type_data(ty)? { Some(dims) } else { None }
}

/// Checks that the operands after the named ones, of which the last is a memref, index it.
pub(crate) fn verify_indices(body: &Body, op: Op) -> Result<()> {
    let (named, indices) = body.operands(op).split_at(body.info(op).operands.len());
    let rank = shape(body.cx(), body.ty(named[named.len() - 1])).map_or(indices.len(), <[_]>::len);
    body.check_types(op, indices, std::iter::repeat_n(Type::INDEX, rank), "an index of the memref")
}

fn parse_global(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    if p.at("\"") {
        op.attrs.set(cx, "sym_visibility", cx.string_attr(p.string()?));
    }
    if p.eat("constant") {
        op.attrs.set(cx, "constant", cx.unit_attr());
    }
    p.symbol_name_into(op)?;
    p.expect(":")?;
    let ty = p.ty()?;
    op.attrs.set(cx, "type", cx.type_attr(ty));
    if p.eat("=") {
        let tensor =
            shape(cx, ty).map(|dims| cx.shaped_type(ShapedKind::Tensor, dims.into(), cx.element_type(ty), [].into()));
        op.attrs.set(
            cx,
            "initial_value",
            if p.eat("uninitialized") { cx.unit_attr() } else { p.attribute_of(tensor)? },
        );
    }
    p.attrs(op)
}

fn parse_allocation(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    p.between("(", ")", |p| p.operands(op))?;
    let sizes = op.operands.len();
    if p.at("[") {
        p.between("[", "]", |p| p.operands(op))?;
    }
    op.set_segments(p.cx(), &[sizes, op.operands.len() - sizes]);
    p.attrs(op)?;
    p.expect(":")?;
    p.ty().map(|ty| op.results.push(ty))
}

/// Reads a memref and three lists, each after its tokens.
fn parse_view(p: &mut Parser<'_>, op: &mut OpState, tokens: [&[&str]; 3]) -> Result<()> {
    op.operands.push(p.operand()?);
    let mut segments = vec![1];
    for (tokens, key) in tokens.into_iter().zip(VIEW_KEYS) {
        tokens.iter().try_for_each(|token| p.expect(token))?;
        segments.push(parse_mixed(p, op, key)?);
    }
    op.set_segments(p.cx(), &segments);
    parse_cast_types(p, op)
}

fn parse_subview(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    parse_view(p, op, [&[]; 3])
}

fn parse_reinterpret(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    parse_view(p, op, [&["to", "offset", ":"], &[",", "sizes", ":"], &[",", "strides", ":"]])
}

fn parse_expand(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    op.operands.push(p.operand()?);
    op.attrs.set(p.cx(), "reassociation", p.attribute()?);
    p.expect("output_shape")?;
    parse_mixed(p, op, "static_output_shape")?;
    p.attrs(op)?;
    p.expect(":")?;
    p.operand_types(&op.operands[..1])?;
    p.expect("into")?;
    p.ty().map(|ty| op.results.push(ty))
}
