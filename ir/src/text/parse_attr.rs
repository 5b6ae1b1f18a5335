//! Reading attributes.

use num_bigint::{BigInt, BigUint, Sign};
use rustc_hash::FxHashSet;

use super::Parser;
use super::cursor::hex_byte;
use crate::{Attr, AttrData, Attrs, Ident, Loc, NamedAttr, Result, Type, TypeData, bail, limits, sign_extend};

/// A number or a boolean, before its type is known.
#[derive(Clone, Copy)]
pub(super) struct Literal<'a> {
    loc: Loc,
    is_negative: bool,
    digits: &'a str,
    kind: LiteralKind,
}

#[derive(Clone, Copy, PartialEq)]
enum LiteralKind {
    Decimal,
    Hex,
    Float,
    Bool,
}

impl Literal<'_> {
    fn radix(self) -> u32 {
        if self.kind == LiteralKind::Hex { 16 } else { 10 }
    }

    /// The bits, zero-extended, as a type that fits a word.
    #[inline]
    pub(super) fn bits(self, ty: Type) -> Result<u64> {
        let width = ty.scalar_bits().unwrap_or(64);
        let mask = u64::MAX >> (64 - width);
        let magnitude = || u64::from_str_radix(self.digits, self.radix()).ok();
        let bits = match (self.kind, ty.float_kind()) {
            (LiteralKind::Float, Some(kind)) => {
                self.digits.parse::<f64>().ok().map(|value| kind.nearest(if self.is_negative { -value } else { value }))
            }
            (LiteralKind::Decimal, Some(_)) => bail!(self.loc, "a float needs a decimal point, as in `1.0`"),
            (LiteralKind::Bool, _) => (ty == Type::I1).then(|| u64::from(self.digits == "true")),
            (LiteralKind::Float, None) => None,
            (_, None) if self.is_negative => {
                magnitude().filter(|&n| n <= mask / 2 + 1).map(|n| n.wrapping_neg() & mask)
            }
            _ => magnitude().filter(|&n| n <= mask && !self.is_negative),
        };
        bits.map_or_else(|| self.unfit(ty), Ok)
    }

    fn wide_bits(self, ty: Type, width: u32) -> Result<BigUint> {
        let is_short = self.digits.len() <= limits::INT_BITS as usize;
        let magnitude = is_short.then(|| BigUint::parse_bytes(self.digits.as_bytes(), self.radix())).flatten();
        let sign = if self.is_negative { Sign::Minus } else { Sign::Plus };
        let modulus = BigInt::from(1) << width;
        match magnitude.map(|magnitude| BigInt::from_biguint(sign, magnitude)) {
            Some(value) if value < modulus && &value * -2 <= modulus => {
                Ok(((value + &modulus) % modulus).into_parts().1)
            }
            _ => self.unfit(ty),
        }
    }

    #[cold]
    fn unfit<T>(self, ty: Type) -> Result<T> {
        bail!(self.loc, "this is not a value of type `{ty:?}`")
    }
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn literal(&mut self) -> Result<Literal<'a>> {
        let (loc, is_negative) = (self.loc(), self.eat("-"));
        let decimals = |p: &Self, from| p.run_end(from, |byte| byte.is_ascii_digit());
        let mut end = decimals(self, self.pos);
        let kind = if end == self.pos {
            let word @ ("true" | "false") = self.peek_word() else { return self.expected("a number") };
            end += word.len();
            LiteralKind::Bool
        } else if self.byte(end) == b'x' && self.peek() == b'0' && end == self.pos + 1 {
            self.pos += 2;
            end = self.run_end(self.pos, |byte| byte.is_ascii_hexdigit());
            LiteralKind::Hex
        } else if self.byte(end) == b'.' {
            end = decimals(self, end + 1);
            let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
            if matches!(self.byte(end), b'e' | b'E') && self.byte(exponent).is_ascii_digit() {
                end = decimals(self, exponent);
            }
            LiteralKind::Float
        } else {
            LiteralKind::Decimal
        };
        Ok(Literal { loc, is_negative, digits: self.take_to(end), kind })
    }

    /// Reads an integer, without a type.
    pub fn integer(&mut self) -> Result<i64> {
        Ok(self.literal()?.bits(Type::I64)? as i64)
    }

    /// Reads a number of a type that fits a word, without the type, and gives its bits.
    pub fn number(&mut self, ty: Type) -> Result<u64> {
        self.literal()?.bits(ty)
    }

    /// Reads a number and the type after it, if any.
    #[inline]
    pub(super) fn typed_literal(&mut self) -> Result<(Literal<'a>, Type)> {
        let literal = self.literal()?;
        let ty = match literal.kind {
            LiteralKind::Bool => Type::I1,
            _ if self.eat(":") => self.ty()?,
            LiteralKind::Float => Type::F64,
            _ => Type::I64,
        };
        Ok((literal, ty))
    }

    /// Reads an attribute.
    pub fn attribute(&mut self) -> Result<Attr> {
        self.attribute_of(None)
    }

    /// Reads an attribute. Given a type, `dense<...>` has that one and names none.
    pub fn attribute_of(&mut self, ty: Option<Type>) -> Result<Attr> {
        let start = self.pos;
        let data = match (self.peek(), self.peek_word()) {
            (b'0'..=b'9' | b'-', _) | (_, "true" | "false") => self.number_attr()?,
            (b'"', _) => {
                let bytes = self.string()?;
                if self.at(":") { self.opaque_attr(start, None)? } else { AttrData::String(bytes.into()) }
            }
            (b'[', _) => AttrData::Array(self.nested(|p| p.collect("[", "]", Self::attribute))?.into()),
            (b'{', _) => return Ok(self.cx.dict_attr(self.nested(Self::dictionary)?)),
            (b'@', _) => {
                let mut path = vec![self.symbol_name()?];
                while self.eat("::") {
                    path.push(self.symbol_name()?);
                }
                AttrData::SymbolRef(path.into())
            }
            (b'#', _) => {
                let name = self.sigil_name(b'#')?;
                match self.attr_aliases.get(name).copied() {
                    Some(alias) => return self.expand(alias, start),
                    None if self.at("<") => drop(self.balanced()?),
                    None if !name.contains('.') => bail!(Loc::at(start), "the attribute `#{name}` is not defined"),
                    None => {}
                }
                self.opaque_attr(start, None)?
            }
            (_, "unit") => self.word().map(|_| AttrData::Unit)?,
            (_, "array") => self.array_attr()?,
            (_, "dense") => self.dense_attr(ty)?,
            (_, "strided") => self.strided_attr()?,
            (_, word @ ("affine_map" | "affine_set" | "loc" | "distinct" | "dense_resource" | "sparse")) => {
                self.word()?;
                self.balanced()?;
                if word == "distinct" {
                    self.balanced()?;
                }
                self.opaque_attr(start, ty)?
            }
            (b'!' | b'(' | b'a'..=b'z', _) => AttrData::Type(self.ty()?),
            _ => return self.expected("an attribute"),
        };
        Ok(self.cx.intern_attr(data))
    }

    /// Keeps the text from `start` as an attribute, and reads the type after it, if any.
    fn opaque_attr(&mut self, start: usize, ty: Option<Type>) -> Result<AttrData> {
        let text = self.kept_since(start);
        Ok(AttrData::Opaque { text, ty: if ty.is_none() && self.eat(":") { Some(self.nested(Self::ty)?) } else { ty } })
    }

    fn number_attr(&mut self) -> Result<AttrData> {
        let start = self.pos;
        let (literal, ty) = self.nested(Self::typed_literal)?;
        Ok(match ty.int_bits() {
            Some(width @ 65..) => AttrData::WideInt { ty, bits: literal.wide_bits(ty, width)? },
            _ if ty.fits_word() => AttrData::number(ty, literal.bits(ty)?),
            _ if ty.is_interned() => {
                self.pos = start;
                self.literal()?;
                self.opaque_attr(start, None)?
            }
            _ => return literal.unfit(ty),
        })
    }

    /// Reads `@name`.
    pub fn symbol_name(&mut self) -> Result<Ident> {
        self.expect("@")?;
        Ok(self.cx.ident(&self.word_or_string()?))
    }

    /// Reads `{key = value, key}`.
    pub fn dictionary(&mut self) -> Result<Attrs> {
        let (mut attrs, mut seen) = (Attrs::default(), FxHashSet::default());
        self.list("{", "}", |p| {
            let (loc, key) = (p.loc(), p.word_or_string()?);
            let name = p.cx.ident(&key);
            if !seen.insert(name) {
                bail!(loc, "the key `{key}` occurs twice");
            }
            let value = if p.eat("=") { p.attribute()? } else { p.cx.unit_attr() };
            attrs.0.push(NamedAttr { name, value });
            Ok(())
        })?;
        Ok(attrs)
    }

    fn array_attr(&mut self) -> Result<AttrData> {
        let start = self.pos;
        self.word()?;
        let open = self.pos;
        self.expect("<")?;
        let element = self.nested(Self::ty)?;
        let Some(width @ ..=64) = element.int_bits() else {
            self.pos = open;
            self.balanced()?;
            return self.opaque_attr(start, None);
        };
        let mut values = Vec::new();
        if self.eat(":") {
            self.commas(|p| p.number(element).map(|bits| values.push(sign_extend(bits, width))))?;
        }
        self.expect(">")?;
        Ok(AttrData::IntArray { element, values: values.into() })
    }

    fn strided_attr(&mut self) -> Result<AttrData> {
        let dynamic = |p: &mut Self| if p.eat("?") { Ok(None) } else { p.integer().map(Some) };
        self.word()?;
        self.between("<", ">", |p| {
            let (strides, mut offset) = (p.collect("[", "]", dynamic)?.into(), Some(0));
            if p.eat(",") {
                p.expect("offset")?;
                p.expect(":")?;
                offset = dynamic(p)?;
            }
            Ok(AttrData::Strided { strides, offset })
        })
    }

    fn dense_attr(&mut self, known: Option<Type>) -> Result<AttrData> {
        let start = self.pos;
        self.word()?;
        let open = self.pos;
        self.balanced()?;
        let close = self.pos;
        let ty = known.map_or_else(|| self.expect(":").and_then(|()| self.nested(Self::ty)), Ok)?;
        let after = std::mem::replace(&mut self.pos, open);
        let count = match self.cx.type_data(ty) {
            Some(TypeData::Shaped { dims, .. }) => dims.iter().try_fold(1u64, |count, &dim| count.checked_mul(dim?)),
            Some(_) => None,
            None => {
                Some(ty.lanes().map_or_else(|| bail!(Loc::at(start), "`dense` needs a vector or a tensor"), Ok)?.into())
            }
        };
        let element = self.cx.element_type(ty);
        let elements = match count {
            Some(count @ 1..) if element.fits_word() => self.dense_elements(element, count)?,
            _ => None,
        };
        self.pos = close;
        let data = match elements {
            Some(elements) => AttrData::Dense { ty, elements: elements.into() },
            None => self.opaque_attr(start, Some(ty))?,
        };
        self.pos = after;
        Ok(data)
    }

    /// `None` for packed bytes of elements that are not whole bytes.
    fn dense_elements(&mut self, element: Type, count: u64) -> Result<Option<Vec<u64>>> {
        let (loc, mut elements) = (self.loc(), Vec::new());
        self.expect("<")?;
        let is_list = self.at("[");
        if self.at("\"") {
            let Some(width @ (8 | 16 | 32 | 64)) = element.scalar_bits() else { return Ok(None) };
            let (text, size) = (self.string()?, width as usize / 4);
            let digits = text.strip_prefix(b"0x").filter(|digits| digits.len().is_multiple_of(size));
            let little_endian = |digits: &[u8]| {
                digits.rchunks(2).try_fold(0, |bits, pair| Some(bits << 8 | u64::from(hex_byte(pair[0], pair[1])?)))
            };
            let Some(read) = digits.and_then(|digits| digits.chunks(size).map(little_endian).collect()) else {
                bail!(loc, "expected `0x` and the hexadecimal digits of whole elements");
            };
            elements = read;
        } else {
            self.commas(|p| {
                while p.eat("[") {}
                elements.push(p.number(element)?);
                while p.eat("]") {}
                Ok(())
            })?;
        }
        self.expect(">")?;
        if elements.len() as u64 != count && (is_list || elements.len() != 1) {
            bail!(loc, "the type has {count} elements, but there are {}", elements.len());
        }
        Ok(Some(elements))
    }
}

impl AttrData {
    /// The integer or float with these bits, of a type that fits a word.
    pub fn number(ty: Type, bits: u64) -> Self {
        ty.int_bits().map_or(Self::Float { ty, bits }, |width| Self::Int { ty, value: sign_extend(bits, width) })
    }

    /// The type of a value, for an attribute that has one.
    pub fn ty(&self) -> Option<Type> {
        match *self {
            Self::Int { ty, .. } | Self::WideInt { ty, .. } | Self::Float { ty, .. } | Self::Dense { ty, .. } => {
                Some(ty)
            }
            Self::Opaque { ty, .. } => ty,
            _ => None,
        }
    }
}
