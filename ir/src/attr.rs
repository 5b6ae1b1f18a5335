//! Attributes: interned constant data on ops and symbols.

use std::num::NonZeroU32;

use num_bigint::BigUint;

use crate::{Context, Ident, Type};

/// An interned attribute. Equal attributes have equal handles.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Attr(pub(crate) NonZeroU32);

/// An entry of a dictionary.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct NamedAttr {
    /// The key.
    pub name: Ident,
    /// The value.
    pub value: Attr,
}

/// What an [`Attr`] stands for.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
#[allow(missing_docs)]
pub enum AttrData {
    /// An attribute whose presence is all that it says.
    Unit,
    /// An integer of at most 64 bits, sign-extended. Booleans are `i1`, with true as -1.
    Int { ty: Type, value: i64 },
    /// The bits of an integer wider than 64 bits.
    WideInt { ty: Type, bits: BigUint },
    /// The bits of a float.
    Float { ty: Type, bits: u64 },
    /// Bytes, which need not be text.
    String(Box<[u8]>),
    /// A type.
    Type(Type),
    /// `[a, b]`.
    Array(Box<[Attr]>),
    /// `{a = b}`.
    Dict(Box<[NamedAttr]>),
    /// `@outer::@inner`.
    SymbolRef(Box<[Ident]>),
    /// `array<i32: 1, 2>`.
    IntArray { element: Type, values: Box<[i64]> },
    /// `dense<...>`: the bits of each element, or of a single one that fills the shape.
    Dense { ty: Type, elements: Box<[u64]> },
    /// `strided<[a, b], offset: c>`, the layout of a memref. A dynamic number is `None`.
    Strided { strides: Box<[Option<i64>]>, offset: Option<i64> },
    /// Any other attribute, kept as its text, with the type that followed it.
    Opaque { text: Box<str>, ty: Option<Type> },
}

/// A dictionary that can change, as a symbol or a module has. It is a short list, for use once per symbol.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Attrs(pub Vec<NamedAttr>);

pub(crate) fn find(cx: &Context, entries: &[NamedAttr], name: &str) -> Option<Attr> {
    entries.iter().find(|entry| cx.str(entry.name) == name).map(|entry| entry.value)
}

impl Attrs {
    /// The entries of an interned dictionary.
    pub fn of(cx: &Context, dict: Option<Attr>) -> Self {
        Self(dict.map_or(&[][..], |dict| cx.entries(dict)).to_vec())
    }

    /// The value under `name`.
    pub fn get(&self, cx: &Context, name: &str) -> Option<Attr> {
        find(cx, &self.0, name)
    }

    /// Whether `name` is present.
    pub fn has(&self, cx: &Context, name: &str) -> bool {
        self.get(cx, name).is_some()
    }

    /// The integer under `name`.
    pub fn int(&self, cx: &Context, name: &str) -> Option<i64> {
        cx.as_int(self.get(cx, name)?)
    }

    /// The text under `name`.
    pub fn str<'a>(&self, cx: &'a Context, name: &str) -> Option<&'a str> {
        cx.as_str(self.get(cx, name)?)
    }

    /// Adds or replaces an entry.
    pub fn set(&mut self, cx: &Context, name: &str, value: Attr) {
        let name = cx.ident(name);
        match self.0.iter_mut().find(|entry| entry.name == name) {
            Some(entry) => entry.value = value,
            None => self.0.push(NamedAttr { name, value }),
        }
    }

    /// Takes an entry out.
    pub fn remove(&mut self, cx: &Context, name: &str) -> Option<Attr> {
        let index = self.0.iter().position(|entry| cx.str(entry.name) == name)?;
        Some(self.0.remove(index).value)
    }

    /// The interned form, or `None` if there are no entries.
    pub fn intern(self, cx: &Context) -> Option<Attr> {
        (!self.0.is_empty()).then(|| cx.dict_attr(self))
    }
}
