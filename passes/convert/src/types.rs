//! What the types of MLIR input become: each is one portable value, or several.

use stepwell_dialects::llvm::types::{Aggregate, pointer_space};
use stepwell_dialects::{DataLayout, PointerType, Space, attr_text, ptr};
use stepwell_ir::{
    Align, Attr, AttrData, Context, Diagnostic, Loc, Result, ShapedKind, Type, TypeData, bail, limits, text,
};

/// The one portable type that stands for `ty`, if there is one.
#[inline]
pub fn plain(cx: &Context, ty: Type) -> Option<Type> {
    let element = match ty.element() {
        Type::INDEX => Type::I64,
        number if number.scalar_bits().is_some() => return Some(ty),
        other => {
            other.space().or(pointer_space(other)).or_else(|| cx.as_function(ty).map(|_| Space::GENERIC))?.pointer()
        }
    };
    Some(ty.with_element(element))
}

pub fn unsupported(cx: &Context, ty: Type) -> Diagnostic {
    let name = text::type_to_string(cx, ty);
    let is_past = |prefix, limit| {
        let digits = name.strip_prefix(prefix).and_then(|rest| rest.split('x').next());
        digits.and_then(|digits| digits.parse::<u64>().ok()).is_some_and(|count| count > u64::from(limit))
    };
    let message = if is_past("i", limits::INT_BITS) {
        format!("an integer must have 1 to {} bits", limits::INT_BITS)
    } else if is_past("vector<", limits::VECTOR_LANES) {
        format!("a vector must have 1 to {} lanes", limits::VECTOR_LANES)
    } else {
        format!("the type `{name:.400}` is not supported here")
    };
    Diagnostic::new(Loc::UNKNOWN, message)
}

/// The type of a memref. A number that is `None` is a value at run time.
#[derive(Clone)]
pub struct MemRef {
    pub element: Type,
    pub space: Space,
    pub offset: Option<i64>,
    pub sizes: Vec<Option<i64>>,
    pub strides: Vec<Option<i64>>,
}

fn space_of(cx: &Context, attr: Attr) -> Option<Space> {
    match (cx.as_int(attr), attr_text(cx, attr, "#gpu.address_space<")) {
        (Some(number), _) => u16::try_from(number).ok().filter(|&number| number <= Space::MAX.0).map(Space),
        (_, Some("global")) => Some(Space::GLOBAL),
        (_, Some("workgroup")) => Some(Space::SHARED),
        (_, Some("private")) => Some(Space::PRIVATE),
        _ => text::parse_type(cx, &format!("!ptr.ptr<{}>", text::attr_to_string(cx, attr))).ok()?.space(),
    }
}

impl MemRef {
    /// The memref that `ty` is, or is the metadata of.
    pub fn of(cx: &Context, ty: Type) -> Result<Self> {
        let described = cx.type_params(ty, ptr::METADATA).and_then(|params| cx.as_type(*params.first()?));
        Self::read(cx, described.unwrap_or(ty)).ok_or_else(|| unsupported(cx, ty))
    }

    fn read(cx: &Context, ty: Type) -> Option<Self> {
        let TypeData::Shaped { kind: ShapedKind::MemRef, dims, element, attrs } = cx.type_data(ty)? else {
            return None;
        };
        let sizes: Vec<_> = dims.iter().map(|dim| dim.map(|size| size as i64)).collect();
        let packed = |inner: &mut Option<i64>, size: &Option<i64>| {
            Some(std::mem::replace(inner, inner.zip(*size).map(|(inner, size)| inner.saturating_mul(size))))
        };
        let mut strides: Vec<_> = sizes.iter().rev().scan(Some(1), packed).collect();
        strides.reverse();
        let mut memref = Self { element: plain(cx, *element)?, space: Space::GENERIC, offset: Some(0), sizes, strides };
        for &attr in attrs {
            match cx.attr_data(attr) {
                AttrData::Strided { strides, offset } if strides.len() == dims.len() => {
                    (memref.strides, memref.offset) = (strides.to_vec(), *offset);
                }
                _ => memref.space = space_of(cx, attr)?,
            }
        }
        Some(memref)
    }

    /// The offset, the sizes and the strides.
    pub fn numbers(&self) -> impl Iterator<Item = Option<i64>> {
        [&self.offset].into_iter().chain(&self.sizes).chain(&self.strides).copied()
    }

    /// The bytes from its base to the end of its last element.
    pub fn bytes(&self, layout: &DataLayout) -> Result<u64> {
        let extend = |end: i64, (size, stride): (&Option<i64>, &Option<i64>)| {
            Some(end.saturating_add(((*size)? - 1).max(0).saturating_mul(stride.filter(|&stride| stride >= 0)?)))
        };
        let last = self.offset.and_then(|offset| self.sizes.iter().zip(&self.strides).try_fold(offset, extend));
        let Some(last) = last else { bail!(Loc::UNKNOWN, "an array that is allocated needs a static shape") };
        checked_size((last as u64).saturating_add(1).saturating_mul(layout.stride(self.element)))
    }
}

pub fn checked_size(bytes: u64) -> Result<u64> {
    if bytes > limits::OBJECT_BYTES {
        bail!(Loc::UNKNOWN, "an object is past the limit of {} bytes", limits::OBJECT_BYTES);
    }
    Ok(bytes)
}

/// Where the parts of a value lie in memory. A memref, which is never stored, has none.
#[derive(Clone)]
pub struct Shape {
    pub size: u64,
    pub align: Align,
    /// How many portable values stand for it.
    pub count: u64,
    /// The offset of each field of a struct, and how many values precede it.
    fields: Vec<(u64, u64)>,
}

/// Answers questions about types, each of them once.
pub struct Types<'a> {
    pub cx: &'a Context,
    pub layout: &'a DataLayout,
    shapes: rustc_hash::FxHashMap<Type, Shape>,
    depth: usize,
}

impl<'a> Types<'a> {
    pub fn new(cx: &'a Context, layout: &'a DataLayout) -> Self {
        Self { cx, layout, shapes: Default::default(), depth: 0 }
    }

    pub fn shape(&mut self, ty: Type) -> Result<&Shape> {
        if !self.shapes.contains_key(&ty) {
            // Aliases can nest a type more deeply than any one line does.
            if self.depth > limits::NESTING {
                bail!(Loc::UNKNOWN, "a type is nested more than {} deep", limits::NESTING);
            }
            self.depth += 1;
            let shape = self.measure(ty)?;
            self.depth -= 1;
            self.shapes.insert(ty, shape);
        }
        Ok(&self.shapes[&ty])
    }

    fn measure(&mut self, ty: Type) -> Result<Shape> {
        let mut shape = Shape { size: 0, align: Align::BYTE, count: 0, fields: Vec::new() };
        match (plain(self.cx, ty), Aggregate::of(self.cx, ty)) {
            (Some(ty), _) => {
                (shape.size, shape.align, shape.count) = (self.layout.stride(ty), self.layout.align(ty), 1)
            }
            (_, Some(Aggregate::Array { count, element })) => {
                let element = self.shape(element)?;
                (shape.size, shape.align) = (element.size.saturating_mul(count), element.align);
                shape.count = element.count.saturating_mul(count);
            }
            (_, Some(Aggregate::Struct { is_packed, fields })) => {
                for field in fields {
                    let field = self.shape(field)?;
                    let align = if is_packed { Align::BYTE } else { field.align };
                    let offset = shape.size.next_multiple_of(align.bytes());
                    shape.fields.push((offset, shape.count));
                    (shape.size, shape.align) = (checked_size(offset + field.size)?, shape.align.max(align));
                    shape.count += field.count;
                }
                shape.size = shape.size.next_multiple_of(shape.align.bytes());
            }
            _ => return Err(unsupported(self.cx, ty)),
        }
        checked_size(shape.size).map(|_| shape)
    }

    /// The type of a part of an aggregate, its offset, and how many values precede it.
    pub fn part(&mut self, ty: Type, index: i64) -> Result<(Type, u64, u64)> {
        let Some(part) = Aggregate::of(self.cx, ty).and_then(|aggregate| aggregate.part(index)) else {
            bail!(Loc::UNKNOWN, "`{}` has no part {index}", text::type_to_string(self.cx, ty));
        };
        if let Some(&(offset, before)) = self.shape(ty)?.fields.get(index as usize) {
            return Ok((part, offset, before));
        }
        self.shape(part).map(|shape| (part, shape.size * index as u64, shape.count * index as u64))
    }

    /// The portable values that stand for one of `ty`, with their offsets.
    ///
    /// For a memref they are its base, then each of its [numbers](MemRef::numbers) that the type does not give.
    pub fn leaves(&mut self, ty: Type) -> Result<Vec<(Type, u64)>> {
        if let Some(ty) = plain(self.cx, ty) {
            return Ok(vec![(ty, 0)]);
        }
        let parts = match Aggregate::of(self.cx, ty) {
            Some(_) if self.shape(ty)?.count == 0 => 0,
            Some(_) if self.shape(ty)?.count > limits::RESULTS as u64 => {
                bail!(Loc::UNKNOWN, "a value has more than {} parts", limits::RESULTS)
            }
            Some(Aggregate::Array { count, .. }) => count as i64,
            Some(Aggregate::Struct { fields, .. }) => fields.len() as i64,
            None => {
                let memref = MemRef::of(self.cx, ty)?;
                let numbers = memref.numbers().filter(Option::is_none).map(|_| (Type::I64, 0));
                return Ok([(memref.space.pointer(), 0)].into_iter().chain(numbers).collect());
            }
        };
        let mut leaves = Vec::new();
        for index in 0..parts {
            let (part, start, _) = self.part(ty, index)?;
            leaves.extend(self.leaves(part)?.into_iter().map(|(leaf, offset)| (leaf, start + offset)));
        }
        Ok(leaves)
    }
}
