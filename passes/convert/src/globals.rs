//! `memref.global` and `llvm.mlir.global`, as `sw.global`.

use stepwell_dialects::global::{Global, Linkage};
use stepwell_dialects::llvm::types::Aggregate;
use stepwell_dialects::{Space, llvm};
use stepwell_ir::{Align, Attr, AttrData, Attrs, Body, Context, Loc, Result, Symbol, Type, bail, limits};

use crate::attributes::{llvm_linkage, llvm_visibility};
use crate::types::{MemRef, Types, plain};

/// The attributes of a variable that only this module can see.
pub fn internal(cx: &Context, global: &Global<'_>) -> Attrs {
    let mut attrs = global.to_attrs(cx);
    Linkage::Internal.write(cx, &mut attrs);
    attrs
}

pub fn alignment(cx: &Context, attr: Option<Attr>) -> Option<Align> {
    Align::new(cx.as_int(attr?)? as u64)
}

fn declared_type(cx: &Context, symbol: &Symbol, key: &str) -> Result<Type> {
    let Some(ty) = symbol.attrs.get(cx, key).and_then(|ty| cx.as_type(ty)) else {
        bail!(symbol.loc, "a global needs a `{key}`")
    };
    Ok(ty)
}

fn describe(cx: &Context, symbol: &Symbol, mut global: Global<'_>) -> Attrs {
    global.align = alignment(cx, symbol.attrs.get(cx, "alignment")).unwrap_or(global.align);
    global.is_constant = symbol.attrs.has(cx, "constant");
    global.is_externally_initialized = symbol.attrs.has(cx, "externally_initialized");
    global.to_attrs(cx)
}

pub fn from_memref(types: &mut Types<'_>, symbol: &Symbol) -> Result<Attrs> {
    let (cx, memref) = (types.cx, MemRef::of(types.cx, declared_type(types.cx, symbol, "type")?)?);
    let (size, value) = (memref.bytes(types.layout)?, symbol.attrs.get(cx, "initial_value"));
    let bytes = value
        .filter(|&value| value != cx.unit_attr())
        .map(|value| image(types, value, memref.element, size))
        .transpose()?;
    let base = Global::new(memref.space, size, types.layout.align(memref.element));
    let mut attrs = describe(cx, symbol, Global { is_declaration: value.is_none(), bytes: bytes.as_deref(), ..base });
    Linkage::of(cx, symbol, value.is_some()).write(cx, &mut attrs);
    Ok(attrs)
}

pub fn from_llvm(types: &mut Types<'_>, symbol: &Symbol, initializer: &Body) -> Result<Attrs> {
    let cx = types.cx;
    if symbol.attrs.has(cx, "thread_local_") {
        bail!(symbol.loc, "`thread_local` symbols are not supported");
    }
    let ty = declared_type(cx, symbol, "global_type")?;
    let shape = types.shape(ty)?.clone();
    let (mut value, mut is_zero) = (symbol.attrs.get(cx, "value"), false);
    let is_alone = initializer.root_ops().count() == 2;
    for op in initializer.root_ops() {
        match initializer.opcode(op) {
            llvm::Constant if is_alone => value = initializer.attr(op, "value"),
            llvm::Zero if is_alone => is_zero = true,
            llvm::Undef | llvm::Poison | llvm::Return => {}
            _ => bail!(initializer.loc(op), "the region of a global can only return one constant"),
        }
    }
    let bytes = value.map(|value| image(types, value, ty, shape.size)).transpose()?.or(is_zero.then(Vec::new));
    let linkage = llvm_linkage(cx, symbol)?;
    let is_declaration = linkage == Linkage::External && value.is_none() && initializer.is_declaration();
    let space = match symbol.attrs.int(cx, "addr_space").unwrap_or(0) {
        number if (0..=Space::MAX.0.into()).contains(&number) => Space(number as u16),
        number => bail!(symbol.loc, "address space {number} is past the limit of {}", Space::MAX.0),
    };
    let global = Global { is_declaration, bytes: bytes.as_deref(), ..Global::new(space, shape.size, shape.align) };
    let mut attrs = describe(cx, symbol, global);
    linkage.write(cx, &mut attrs);
    llvm_visibility(cx, symbol, &mut attrs);
    Ok(attrs)
}

/// The initial bytes of a variable of `size` bytes, which is or holds values of type `own`. Zeros at the end may be missing.
fn image(types: &Types<'_>, value: Attr, own: Type, size: u64) -> Result<Vec<u8>> {
    let (cx, data) = (types.cx, types.cx.attr_data(value));
    // A plain integer need not be written in the variable's width.
    let written = if matches!(data, AttrData::Int { .. }) && own.is_int() { Some(own) } else { data.ty() };
    // The lanes of a vector have no padding between them.
    let innermost = std::iter::successors(Some(own), |&ty| Aggregate::of(cx, ty)?.part(0)).last().unwrap_or(own);
    let lies_apart =
        |ty: Type| !innermost.is_vector() || u64::from(types.layout.bits(ty)) == 8 * types.layout.stride(ty);
    let element = written.and_then(|ty| plain(cx, cx.element_type(ty))).filter(|&ty| ty.fits_word() && lies_apart(ty));
    let elements = match (data, element) {
        (AttrData::String(bytes), _) if bytes.len() as u64 == size => return Ok(bytes.to_vec()),
        (&AttrData::Int { value, ty: Type::I1 }, Some(_)) if own.is_int() => &[value as u64 & 1][..],
        (&AttrData::Int { value, .. }, Some(_)) if own.is_int() => &[value as u64][..],
        (AttrData::Float { bits, ty }, Some(_)) if *ty == own => std::slice::from_ref(bits),
        (AttrData::Dense { elements, .. }, Some(_)) => elements,
        _ => &[],
    };
    let stride = element.map_or(1, |ty| types.layout.stride(ty)) as usize;
    let mask = stepwell_dialects::low_mask(element.and_then(Type::scalar_bits).unwrap_or(64));
    let bytes: Vec<u8> =
        elements.iter().flat_map(|bits| (bits & mask).to_le_bytes().into_iter().take(stride)).collect();
    match elements {
        [0] => Ok(Vec::new()),
        _ if size > limits::INITIAL_BYTES => {
            bail!(Loc::UNKNOWN, "a variable must be zero past its first {} bytes", limits::INITIAL_BYTES)
        }
        [_] if size.is_multiple_of(stride as u64) => Ok(bytes.repeat(size as usize / stride)),
        [_, ..] if bytes.len() as u64 == size => Ok(bytes),
        _ => bail!(Loc::UNKNOWN, "this initial value is not supported"),
    }
}
