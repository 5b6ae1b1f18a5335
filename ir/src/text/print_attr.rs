//! Printing types and attributes.

use std::fmt::Write;

use super::Printer;
use super::cursor::is_word_byte;

use crate::{Attr, AttrData, FloatKind, NamedAttr, ShapedKind, Type, TypeData, sign_extend};

impl Printer<'_> {
    /// Prints a type.
    #[inline]
    pub fn ty(&mut self, ty: Type) -> &mut Self {
        match ty {
            Type::I32 => self.out.push_str("i32"),
            Type::I64 => self.out.push_str("i64"),
            Type::F32 => self.out.push_str("f32"),
            _ => self.other_type(ty),
        }
        self
    }

    fn other_type(&mut self, ty: Type) {
        let cx = self.cx;
        if let Some(lanes) = ty.lanes() {
            self.text("vector<").int(lanes).text("x").ty(ty.element()).text(">");
        } else if let Some(data) = cx.type_data(ty) {
            self.interned_type(data);
        } else if ty == self.recent_type.0 && ty != Type::NONE {
            self.out.push_str(&self.recent_type.1);
        } else if let Some(family) =
            Type::DIALECT_FAMILIES.contains(&ty.family()).then(|| cx.registry().type_family(ty)).flatten()
        {
            let mut inside = String::new();
            (family.print)(ty.parameter_of(family.family).unwrap_or(0), &mut inside);
            let text =
                if inside.is_empty() { format!("!{}", family.name) } else { format!("!{}<{inside}>", family.name) };
            self.out.push_str(&text);
            self.recent_type = (ty, text);
        } else {
            let _ = write!(self.out, "{ty:?}");
        }
    }

    fn interned_type(&mut self, data: &TypeData) {
        match data {
            TypeData::Function { inputs, results } => {
                self.text("(").list(inputs, |p, &ty| p.ty(ty)).text(") -> ").result_types(results.iter().copied());
            }
            TypeData::Shaped { kind, dims, element, attrs } => {
                self.text(match kind {
                    ShapedKind::Vector => "vector<",
                    ShapedKind::Tensor => "tensor<",
                    ShapedKind::MemRef => "memref<",
                });
                for &dim in dims {
                    self.dynamic(dim).text("x");
                }
                self.ty(*element);
                for &attr in attrs {
                    self.text(", ").element(attr);
                }
                self.text(">");
            }
            TypeData::Dialect { name, params } => {
                let (name, registry) = (self.cx.str(*name), self.cx.registry());
                let print = registry.type_info(name).map_or(crate::TypeInfo::new("").print, |info| info.print);
                print(self.text("!").text(name), params);
            }
            TypeData::Opaque(text) => self.out.push_str(text),
        }
    }

    fn dynamic(&mut self, number: Option<impl itoa::Integer>) -> &mut Self {
        match number {
            Some(number) => self.int(number),
            None => self.text("?"),
        }
    }

    /// Prints one type, or else any number of them in parentheses.
    pub fn result_types(&mut self, types: impl ExactSizeIterator<Item = Type> + Clone) -> &mut Self {
        match types.clone().next() {
            Some(ty) if types.len() == 1 && self.cx.as_function(ty).is_none() => self.ty(ty),
            _ => self.text("(").list(types, Self::ty).text(")"),
        }
    }

    /// Prints bytes in quotes.
    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.out.push('"');
        for &byte in bytes.as_ref() {
            let digit = |nibble: u8| char::from(b"0123456789ABCDEF"[usize::from(nibble)]);
            match byte {
                b'\\' => self.out.push_str("\\\\"),
                b' '..=b'~' if byte != b'"' => self.out.push(byte.into()),
                _ => self.out.extend(['\\', digit(byte >> 4), digit(byte & 15)]),
            }
        }
        self.text("\"")
    }

    /// Prints a name, in quotes unless it is a keyword.
    pub(super) fn key(&mut self, name: &str) -> &mut Self {
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.bytes().all(is_word_byte);
        if is_word { self.text(name) } else { self.string(name) }
    }

    /// Prints `@name`.
    pub fn symbol_name(&mut self, name: &str) -> &mut Self {
        self.text("@").key(name)
    }

    pub(super) fn named_attr(&mut self, entry: &NamedAttr) -> &mut Self {
        let cx = self.cx;
        self.key(cx.str(entry.name));
        if *cx.attr_data(entry.value) == AttrData::Unit { self } else { self.text(" = ").attribute(entry.value) }
    }

    /// Prints the number with these bits, of a type that fits a word, without the type.
    #[inline]
    pub fn number(&mut self, ty: Type, bits: u64) -> &mut Self {
        match ty.float_kind() {
            Some(kind) => self.float(kind, bits),
            None if ty == Type::I1 => self.text(if bits & 1 == 0 { "false" } else { "true" }),
            None => self.int(sign_extend(bits, ty.int_bits().unwrap_or(64))),
        }
    }

    #[inline]
    pub(super) fn typed_number(&mut self, ty: Type, bits: u64) -> &mut Self {
        self.number(ty, bits);
        if ty == Type::I1 { self } else { self.text(" : ").ty(ty) }
    }

    /// Six decimals as MLIR has them, or as many as it takes to read the same bits back.
    fn float(&mut self, kind: FloatKind, bits: u64) -> &mut Self {
        let value = kind.value(bits);
        if !value.is_finite() {
            return self.text(&format!("0x{bits:0width$X}", width = kind.bits() as usize / 4));
        }
        let reads_back = |text: &String| text.parse().is_ok_and(|read| kind.nearest(read) == bits);
        let text = (6..16).map(|decimals| format!("{value:.decimals$e}")).find(reads_back);
        let text = text.unwrap_or_else(|| format!("{value:.16e}"));
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        self.text(&format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0)))
    }

    /// Prints an attribute, without its type if that is `i64`.
    pub fn element(&mut self, attr: Attr) -> &mut Self {
        match *self.cx.attr_data(attr) {
            AttrData::Int { ty: Type::I64, value } => self.int(value),
            _ => self.attribute(attr),
        }
    }

    /// Prints an attribute.
    pub fn attribute(&mut self, attr: Attr) -> &mut Self {
        let cx = self.cx;
        match cx.attr_data(attr) {
            AttrData::Unit => self.text("unit"),
            &AttrData::Int { ty, value } => self.typed_number(ty, value as u64),
            &AttrData::Float { ty, bits } => self.typed_number(ty, bits),
            AttrData::WideInt { ty, bits } => self.text(&bits.to_string()).text(" : ").ty(*ty),
            AttrData::String(bytes) => self.string(bytes),
            &AttrData::Type(ty) => self.ty(ty),
            AttrData::Array(items) => self.text("[").list(items, |p, &item| p.element(item)).text("]"),
            AttrData::Dict(entries) => self.text("{").list(entries, Self::named_attr).text("}"),
            AttrData::SymbolRef(path) => {
                for (index, &name) in path.iter().enumerate() {
                    self.text(if index > 0 { "::" } else { "" }).symbol_name(cx.str(name));
                }
                self
            }
            AttrData::IntArray { element, values } => {
                self.text("array<").ty(*element).text(if values.is_empty() { "" } else { ": " });
                self.list(values, |p, &value| p.number(*element, value as u64)).text(">")
            }
            AttrData::Dense { ty, elements } => self.text("dense<").dense_elements(*ty, elements).text("> : ").ty(*ty),
            AttrData::Strided { strides, offset } => {
                self.text("strided<[").list(strides, |p, &stride| p.dynamic(stride)).text("]");
                if *offset != Some(0) {
                    self.text(", offset: ").dynamic(*offset);
                }
                self.text(">")
            }
            AttrData::Opaque { text, ty: None } => self.text(text),
            AttrData::Opaque { text, ty: Some(ty) } => self.text(text).text(" : ").ty(*ty),
        }
    }

    fn dense_elements(&mut self, ty: Type, elements: &[u64]) -> &mut Self {
        let element = self.cx.element_type(ty);
        // How many elements each level of brackets holds.
        let spans: Vec<usize> = match self.cx.type_data(ty) {
            _ if elements.len() == 1 => Vec::new(),
            Some(TypeData::Shaped { dims, .. }) => {
                let span = |span: &mut usize, dim: &Option<u64>| {
                    *span *= dim.unwrap_or(1) as usize;
                    Some(*span)
                };
                dims.iter().rev().scan(1, span).collect()
            }
            _ => vec![elements.len()],
        };
        let edges = |index: usize| spans.iter().take_while(move |&&span| index.is_multiple_of(span));
        self.list(elements.iter().enumerate(), |p, (index, &bits)| {
            p.out.extend(edges(index).map(|_| '['));
            p.number(element, bits).out.extend(edges(index + 1).map(|_| ']'));
            p
        })
    }
}
