//! Reading types.

use smallvec::SmallVec;

use super::Parser;
use super::cursor::is_word_byte;
use crate::{AttrData, Loc, Result, ShapedKind, Type, TypeData, TypeFamily, bail, limits};

type Types = SmallVec<[Type; 8]>;

/// Whether a keyword names a builtin scalar that we keep as text.
fn is_other_scalar(word: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    ["i", "si", "ui"].iter().any(|prefix| word.strip_prefix(prefix).is_some_and(is_number))
        || ["f4E", "f6E", "f8E"].iter().any(|prefix| word.starts_with(prefix))
        || matches!(word, "tf32" | "f80" | "f128")
}

impl<'a> Parser<'a> {
    /// Reads a type.
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Type> {
        let (ty, length) = match self.text.as_bytes()[self.pos..] {
            [b'i', b'3', b'2', ..] => (Type::I32, 3),
            [b'i', b'6', b'4', ..] => (Type::I64, 3),
            [b'f', b'3', b'2', ..] => (Type::F32, 3),
            _ => return self.other_type(),
        };
        if is_word_byte(self.byte(self.pos + length)) {
            return self.other_type();
        }
        self.advance(length);
        Ok(ty)
    }

    fn other_type(&mut self) -> Result<Type> {
        let (start, word) = (self.pos, self.peek_word());
        let ty = match (self.peek(), word) {
            (b'!', _) => return self.dialect_type(),
            (b'(', _) => {
                let (inputs, results) = self.nested(Self::function_type)?;
                return Ok(self.cx.function_type(&inputs, &results));
            }
            (_, "vector") => return self.nested(|p| p.shaped_type(ShapedKind::Vector)),
            (_, "memref") => return self.nested(|p| p.shaped_type(ShapedKind::MemRef)),
            (_, "tensor") => return self.nested(|p| p.shaped_type(ShapedKind::Tensor)),
            (_, "complex" | "tuple") => {
                self.word()?;
                return self.opaque_type(start);
            }
            (_, "index") => Type::INDEX,
            (_, "f16") => Type::F16,
            (_, "bf16") => Type::BF16,
            (_, "f64") => Type::F64,
            (_, "none") => Type::NONE,
            (b'i', _) if let Ok(bits @ 1..=limits::INT_BITS) = word[1..].parse() => Type::int(bits),
            _ if is_other_scalar(word) => self.cx.intern_type(TypeData::Opaque(word.into())),
            _ => return self.expected("a type"),
        };
        self.advance(word.len());
        Ok(ty)
    }

    /// Keeps the text from `start` as a type, with the `<...>` that is next, if any.
    fn opaque_type(&mut self, start: usize) -> Result<Type> {
        if self.at("<") {
            self.balanced()?;
        }
        Ok(self.cx.intern_type(TypeData::Opaque(self.kept_since(start))))
    }

    fn shaped_type(&mut self, kind: ShapedKind) -> Result<Type> {
        let start = self.pos;
        self.word()?;
        let open = self.pos;
        self.expect("<")?;
        let mut dims = Vec::new();
        loop {
            match self.peek() {
                b'0'..=b'9' => dims.push(Some(self.digits()?)),
                b'?' if kind != ShapedKind::Vector => {
                    self.advance(1);
                    dims.push(None);
                }
                // Unranked, or scalable.
                b'*' | b'[' => {
                    self.pos = open;
                    return self.opaque_type(start);
                }
                _ => break,
            }
            self.times()?;
        }
        let (loc, element) = (self.loc(), self.ty()?);
        if kind == ShapedKind::Vector && (element.is_vector() || element == Type::NONE || dims.contains(&Some(0))) {
            bail!(loc, "a vector needs at least one element, of a scalar type");
        }
        let mut attrs = Vec::new();
        while kind != ShapedKind::Vector && self.eat(",") {
            let attr = self.attribute()?;
            // Memory space 0 is the default one.
            attrs.extend(Some(attr).filter(|_| kind != ShapedKind::MemRef || self.cx.as_int(attr) != Some(0)));
        }
        self.expect(">")?;
        Ok(self.cx.shaped_type(kind, dims.into(), element, attrs.into()))
    }

    /// Takes the `x` after a dimension.
    pub fn times(&mut self) -> Result<()> {
        if self.peek() != b'x' {
            return self.expected("`x`");
        }
        self.advance(1);
        Ok(())
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let start = self.pos;
        if let Some((text, ty)) = self.recent_type.filter(|recent| self.text[start..].starts_with(recent.0)) {
            self.advance(text.len());
            return Ok(ty);
        }
        self.pos += 1;
        let name = self.word()?;
        let ty = match self.type_aliases.get(name).copied() {
            Some(alias) => return self.expand(alias, start),
            None if !name.contains('.') && !self.at("<") => bail!(Loc::at(start), "the type `!{name}` is not defined"),
            None => self.type_named(name)?,
        };
        self.recent_type = Some((self.since(start), ty)).filter(|recent| recent.0.ends_with('>') && !ty.is_interned());
        Ok(ty)
    }

    /// Reads the rest of the dialect type `!name`.
    pub fn type_named(&mut self, name: &str) -> Result<Type> {
        let (start, registry) = (self.pos, self.cx.registry());
        if let Some(info) = registry.type_info(name)
            && let Some(params) = self.nested(|p| (info.parse)(p))?
        {
            return Ok(self.cx.dialect_type(name, &params));
        }
        self.pos = start;
        let rest = if self.at("<") { self.balanced()? } else { "" };
        let family = registry.dialects().flat_map(|dialect| dialect.type_families).find(|family| family.name == name);
        if let Some(ty) = family.and_then(|family| self.of_family(family, rest)) {
            return Ok(ty);
        }
        self.note_aliases(rest);
        Ok(self.cx.intern_type(TypeData::Opaque(format!("!{name}{rest}").into())))
    }

    fn of_family(&self, family: &TypeFamily, bracketed: &str) -> Option<Type> {
        let inside = bracketed.get(1..bracketed.len().saturating_sub(1)).unwrap_or("").trim();
        let alias = inside.strip_prefix('#').and_then(|name| self.attr_aliases.get(name));
        let inside = match alias.map(|alias| self.cx.attr_data(alias.value)) {
            Some(AttrData::Opaque { text, .. }) => text,
            _ => inside,
        };
        (family.parse)(inside).map(|parameter| Type::of_family(family.family, parameter))
    }

    /// Reads `(inputs) -> results`.
    pub fn function_type(&mut self) -> Result<(Types, Types)> {
        let mut inputs = SmallVec::new();
        self.list("(", ")", |p| p.ty().map(|ty| inputs.push(ty)))?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    /// Reads one type, or any number of them in parentheses.
    pub fn result_types(&mut self) -> Result<Types> {
        let mut types = SmallVec::new();
        if self.at("(") {
            self.list("(", ")", |p| p.ty().map(|ty| types.push(ty)))?;
        } else {
            types.push(self.ty()?);
        }
        Ok(types)
    }
}
