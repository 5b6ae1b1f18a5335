//! The tables that a module's functions share: names, types, attributes and source positions.

use std::num::NonZeroU32;
use std::sync::Arc;

use crate::interner::Interner;
use crate::{Attr, AttrData, Attrs, Loc, NamedAttr, OpInfo, Opcode, Position, Registry, ShapedKind, Type, TypeData};

/// An interned name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Ident(pub(crate) NonZeroU32);

/// A shared handle on a module's tables. Interning takes `&self`, and a clone is the same context.
#[derive(Clone)]
pub struct Context(Arc<Tables>);

struct Tables {
    registry: Registry,
    idents: Interner<Box<str>>,
    types: Interner<TypeData>,
    attrs: Interner<AttrData>,
    positions: boxcar::Vec<(Position, Loc)>,
}

fn handle(index: u32) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(index)
}

impl Context {
    /// Empty tables for a module in the dialects of `registry`.
    pub fn new(registry: &Registry) -> Self {
        Self(Arc::new(Tables {
            registry: registry.clone(),
            idents: Interner::default(),
            types: Interner::default(),
            attrs: Interner::default(),
            positions: boxcar::Vec::new(),
        }))
    }

    /// The dialects that this context knows.
    #[inline]
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// The definition of an op.
    #[inline]
    pub fn info(&self, opcode: Opcode) -> &'static OpInfo {
        self.0.registry.info(opcode)
    }

    /// Interns a name.
    pub fn ident(&self, text: &str) -> Ident {
        Ident(handle(self.0.idents.intern::<str, _>(text, Box::from)))
    }

    /// The text of a name.
    #[inline]
    pub fn str(&self, ident: Ident) -> &str {
        self.0.idents.get(ident.0.get() - 1)
    }

    /// Interns a type.
    pub fn intern_type(&self, data: TypeData) -> Type {
        Type::interned(self.0.types.intern::<TypeData, _>(data, |data| data))
    }

    /// The description of an interned type.
    #[inline]
    pub fn type_data(&self, ty: Type) -> Option<&TypeData> {
        Some(self.0.types.get(ty.interned_index()?))
    }

    /// The type `(inputs) -> results`.
    pub fn function_type(&self, inputs: &[Type], results: &[Type]) -> Type {
        self.intern_type(TypeData::Function { inputs: inputs.into(), results: results.into() })
    }

    /// The inputs and results of a function type.
    pub fn as_function(&self, ty: Type) -> Option<(&[Type], &[Type])> {
        match self.type_data(ty)? {
            TypeData::Function { inputs, results } => Some((inputs, results)),
            _ => None,
        }
    }

    /// The element of any vector, tensor or memref, or else the type itself.
    #[inline]
    pub fn element_type(&self, ty: Type) -> Type {
        match self.type_data(ty) {
            Some(TypeData::Shaped { element, .. }) => *element,
            _ => ty.element(),
        }
    }

    /// `element` in the shape of any vector or tensor, or else `element` itself.
    #[inline]
    pub fn with_element(&self, ty: Type, element: Type) -> Type {
        match self.type_data(ty).cloned() {
            Some(TypeData::Shaped { kind, dims, attrs, .. }) => self.shaped_type(kind, dims, element, attrs),
            _ => ty.with_element(element),
        }
    }

    /// A vector, tensor or memref, in the handle if it fits there.
    pub fn shaped_type(&self, kind: ShapedKind, dims: Box<[Option<u64>]>, element: Type, attrs: Box<[Attr]>) -> Type {
        let lanes = 1..=u64::from(crate::limits::VECTOR_LANES);
        match (kind, &*dims) {
            (ShapedKind::Vector, &[Some(count)]) if lanes.contains(&count) && !element.is_interned() => {
                element.vector(count as u32)
            }
            _ => self.intern_type(TypeData::Shaped { kind, dims, element, attrs }),
        }
    }

    /// The type `!name<params>` of a dialect that has a [`TypeInfo`](crate::TypeInfo) for it.
    pub fn dialect_type(&self, name: &str, params: &[Attr]) -> Type {
        self.intern_type(TypeData::Dialect { name: self.ident(name), params: params.into() })
    }

    /// The parameters of a type that [`Context::dialect_type`] made with this name.
    pub fn type_params(&self, ty: Type, name: &str) -> Option<&[Attr]> {
        match self.type_data(ty)? {
            TypeData::Dialect { name: own, params } if self.str(*own) == name => Some(params),
            _ => None,
        }
    }

    /// Interns an attribute.
    pub fn intern_attr(&self, data: AttrData) -> Attr {
        Attr(handle(self.0.attrs.intern::<AttrData, _>(data, |data| data)))
    }

    /// The description of an attribute.
    #[inline]
    pub fn attr_data(&self, attr: Attr) -> &AttrData {
        self.0.attrs.get(attr.0.get() - 1)
    }

    /// The unit attribute.
    pub fn unit_attr(&self) -> Attr {
        self.intern_attr(AttrData::Unit)
    }

    /// An `i64` attribute.
    pub fn int_attr(&self, value: i64) -> Attr {
        self.intern_attr(AttrData::Int { ty: Type::I64, value })
    }

    /// A string attribute.
    pub fn string_attr(&self, bytes: impl AsRef<[u8]>) -> Attr {
        self.intern_attr(AttrData::String(bytes.as_ref().into()))
    }

    /// An attribute that holds a type.
    pub fn type_attr(&self, ty: Type) -> Attr {
        self.intern_attr(AttrData::Type(ty))
    }

    /// An array of attributes.
    pub fn array_attr(&self, items: impl IntoIterator<Item = Attr>) -> Attr {
        self.intern_attr(AttrData::Array(items.into_iter().collect()))
    }

    /// `array<element: values>`.
    pub fn ints_attr(&self, element: Type, values: impl IntoIterator<Item = i64>) -> Attr {
        self.intern_attr(AttrData::IntArray { element, values: values.into_iter().collect() })
    }

    /// A reference to a symbol of the same module.
    pub fn symbol_attr(&self, name: Ident) -> Attr {
        self.intern_attr(AttrData::SymbolRef(Box::new([name])))
    }

    /// A dictionary, sorted by key so that equal ones are one attribute.
    pub fn dict_attr(&self, mut attrs: Attrs) -> Attr {
        attrs.0.sort_by_key(|entry| self.str(entry.name));
        self.intern_attr(AttrData::Dict(attrs.0.into()))
    }

    /// The value of an integer attribute.
    pub fn as_int(&self, attr: Attr) -> Option<i64> {
        if let AttrData::Int { value, .. } = self.attr_data(attr) { Some(*value) } else { None }
    }

    /// The bytes of a string attribute.
    pub fn as_bytes(&self, attr: Attr) -> Option<&[u8]> {
        if let AttrData::String(bytes) = self.attr_data(attr) { Some(bytes) } else { None }
    }

    /// The text of a string attribute.
    pub fn as_str(&self, attr: Attr) -> Option<&str> {
        str::from_utf8(self.as_bytes(attr)?).ok()
    }

    /// The type in a type attribute.
    pub fn as_type(&self, attr: Attr) -> Option<Type> {
        if let AttrData::Type(ty) = self.attr_data(attr) { Some(*ty) } else { None }
    }

    /// The items of an array attribute.
    pub fn as_array(&self, attr: Attr) -> Option<&[Attr]> {
        if let AttrData::Array(items) = self.attr_data(attr) { Some(items) } else { None }
    }

    /// The values of an `array<...>` attribute.
    pub fn as_ints(&self, attr: Attr) -> Option<&[i64]> {
        if let AttrData::IntArray { values, .. } = self.attr_data(attr) { Some(values) } else { None }
    }

    /// The name in a reference to a symbol of the same module.
    pub fn as_symbol(&self, attr: Attr) -> Option<Ident> {
        match self.attr_data(attr) {
            AttrData::SymbolRef(path) if path.len() == 1 => Some(path[0]),
            _ => None,
        }
    }

    /// The entries of a dictionary; none for any other attribute.
    pub fn entries(&self, dict: Attr) -> &[NamedAttr] {
        if let AttrData::Dict(entries) = self.attr_data(dict) { entries } else { &[] }
    }

    /// The value under `name` in a dictionary.
    pub fn lookup(&self, dict: Attr, name: &str) -> Option<Attr> {
        crate::attr::find(self, self.entries(dict), name)
    }

    /// A location in the program that the IR was made from. `text` is where the op stands in the IR's own text.
    pub fn positioned(&self, position: Position, text: Loc) -> Loc {
        Loc::interned(self.0.positions.push((position, text)) as u32)
    }

    /// The position that [`Context::positioned`] gave to a location.
    #[inline]
    pub fn position(&self, loc: Loc) -> Option<Position> {
        Some(self.0.positions[loc.interned_index()? as usize].0)
    }

    /// The byte offset of a location in the IR's own text.
    pub fn text_offset(&self, loc: Loc) -> Option<usize> {
        loc.interned_index().map_or(loc, |index| self.0.positions[index as usize].1).offset()
    }
}
