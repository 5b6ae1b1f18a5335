//! The attributes of parameters and functions. Those that code generation does not need are skipped.

use stepwell_dialects::abi::{Param, ParamFlags, Passing};
use stepwell_dialects::func::{self, key};
use stepwell_ir::{Align, Attrs, Result, bail, limits};

use crate::Importer;
use crate::cursor::unescape_text;
use crate::types::Ty;

/// What is written between a parameter's type and its value.
#[derive(Clone, Copy, Default)]
pub struct ParamAttrs {
    flags: ParamFlags,
    align: Option<Align>,
    stack_align: Option<Align>,
    by_value: Option<Ty>,
    by_reference: Option<Ty>,
}

/// A function's attributes, under our keys.
pub type FunctionAttrs = Attrs;

/// Whether a word starts a type or a value, and so ends the attributes before it.
fn ends_attributes(word: &str) -> bool {
    matches!(
        word.as_bytes(),
        [] | [b'0'..=b'9' | b'-' | b'+', ..] | [b'i', b'0'..=b'9', ..] | [b'u' | b's' | b'f', b'0', b'x', ..]
    ) || matches!(
        word,
        "void"
            | "ptr"
            | "float"
            | "double"
            | "half"
            | "bfloat"
            | "metadata"
            | "token"
            | "fp128"
            | "x86_fp80"
            | "ppc_fp128"
            | "target"
            | "true"
            | "false"
            | "null"
            | "none"
            | "undef"
            | "poison"
            | "zeroinitializer"
            | "splat"
            | "c"
            | "asm"
            | "getelementptr"
            | "addrspacecast"
            | "bitcast"
            | "inttoptr"
            | "ptrtoint"
            | "ptrtoaddr"
            | "trunc"
            | "zext"
            | "sext"
            | "add"
            | "sub"
            | "mul"
            | "shl"
            | "lshr"
            | "ashr"
            | "and"
            | "or"
            | "xor"
            | "icmp"
            | "select"
            | "extractelement"
            | "insertelement"
            | "shufflevector"
            | "blockaddress"
            | "dso_local_equivalent"
            | "no_cfi"
            | "addrspace"
    )
}

impl<'a> Importer<'a> {
    /// Reads the attributes of a parameter or a result.
    #[inline(always)]
    pub(crate) fn param_attrs(&mut self) -> Result<ParamAttrs> {
        let mut attrs = ParamAttrs::default();
        if !matches!(self.cursor.peek(), b'%' | b'0'..=b'9') {
            self.add_param_attrs(&mut attrs)?;
        }
        Ok(attrs)
    }

    fn add_param_attrs(&mut self, attrs: &mut ParamAttrs) -> Result<()> {
        while !self.is_at_type() && !self.cursor.peek().is_ascii_digit() {
            if self.cursor.peek() == b'"' {
                if self.string_attribute()?.0 == "nvvm.grid_constant" {
                    attrs.flags |= ParamFlags::GRID_CONSTANT;
                }
                continue;
            }
            if self.cursor.eat_word("noundef") {
                continue;
            }
            match self.cursor.keyword(|word| (!ends_attributes(word)).then_some(word)) {
                None => break,
                Some("signext") => attrs.flags |= ParamFlags::SIGNEXT,
                Some("zeroext") => attrs.flags |= ParamFlags::ZEROEXT,
                Some("inreg") => attrs.flags |= ParamFlags::INREG,
                Some("noalias") => attrs.flags |= ParamFlags::NOALIAS,
                Some("readonly") => attrs.flags |= ParamFlags::READONLY,
                Some("writeonly") => attrs.flags |= ParamFlags::WRITEONLY,
                Some("readnone") => attrs.flags |= ParamFlags::READONLY | ParamFlags::WRITEONLY,
                Some("align") => attrs.align = Some(self.alignment()?),
                Some("alignstack") => attrs.stack_align = Some(self.alignment()?),
                Some("byval") => attrs.by_value = Some(self.in_parens(Self::sized_type)?),
                Some("byref") => attrs.by_reference = Some(self.in_parens(Self::sized_type)?),
                Some(word @ ("inalloca" | "preallocated")) => bail!(self.loc, "`{word}` is not supported"),
                Some(_) => self.skip_arguments()?,
            }
        }
        Ok(())
    }

    /// How a parameter of type `ty` is passed.
    pub(crate) fn param(&self, ty: Ty, attrs: ParamAttrs) -> Result<Param> {
        let size = |ty| match self.size_of(ty) {
            size @ ..=limits::OBJECT_BYTES => Ok(size as u32),
            size => bail!(self.loc, "a parameter of {size} bytes is past the limit of {}", limits::OBJECT_BYTES),
        };
        let align = |ty| attrs.stack_align.or(attrs.align).unwrap_or(self.align_of(ty));
        let passing = match (ty, attrs.by_value, attrs.by_reference) {
            (Ty::Void | Ty::Unsized, ..) => bail!(self.loc, "a parameter of this type is not supported"),
            (Ty::Aggregate(_), ..) => {
                let offsets = self.leaves(ty)?.iter().map(|leaf| leaf.1 as u32).collect();
                Passing::Parts { size: size(ty)?, align: align(ty), offsets }
            }
            (_, Some(object), _) => Passing::ByVal { size: size(object)?, align: align(object) },
            (.., Some(object)) => Passing::ByRef { size: size(object)?, align: align(object) },
            (Ty::Value(vector), ..) if vector.is_vector() && attrs.stack_align.is_some() => {
                Passing::Parts { size: size(ty)?, align: align(ty), offsets: vec![0] }
            }
            _ => Passing::Value,
        };
        let pointee_align = attrs.align.filter(|_| passing == Passing::Value);
        Ok(Param { passing, flags: attrs.flags, pointee_align, name: None })
    }

    fn string_attribute(&mut self) -> Result<(&'a str, &'a str)> {
        Ok((self.cursor.string()?, if self.cursor.eat(b'=') { self.cursor.string()? } else { "" }))
    }

    /// Reads one attribute or attribute group of a function, if there is one here.
    pub(crate) fn function_attribute(&mut self, attrs: &mut FunctionAttrs) -> Result<bool> {
        match self.cursor.peek() {
            b'#' => {
                self.cursor.advance(1);
                let number = self.cursor.number()?;
                attrs.0.extend_from_slice(&self.attribute_group(number)?.0);
            }
            b'"' => {
                let (name, value) = self.string_attribute()?;
                func::set_string_attribute(&self.cx, attrs, name, &unescape_text(value, self.loc)?);
            }
            _ => {
                match self.cursor.word() {
                    "" => return Ok(false),
                    "denormal_fpenv" => return self.denormal_environment(attrs).map(|()| true),
                    word => func::set_keyword_attribute(&self.cx, attrs, word, self.loc)?,
                }
                if self.cursor.eat(b'=') {
                    self.cursor.word();
                }
                self.skip_arguments()?;
            }
        }
        Ok(true)
    }

    /// Reads `(ieee, float: preservesign|dynamic)` or a part of it, which LLVM 23 writes for the two string attributes.
    fn denormal_environment(&mut self, attrs: &mut FunctionAttrs) -> Result<()> {
        let spelled = |word: &str| match word {
            "ieee" => Some("ieee"),
            "preservesign" => Some("preserve-sign"),
            "positivezero" => Some("positive-zero"),
            "dynamic" => Some("dynamic"),
            _ => None,
        };
        let half =
            |this: &mut Self| this.cursor.keyword(spelled).ok_or_else(|| this.cursor.expected("a denormal mode"));
        self.cursor.expect(b'(')?;
        self.list(b')', |this| {
            let is_f32 = this.cursor.eat_word("float");
            if is_f32 {
                this.cursor.expect(b':')?;
            }
            let results = half(this)?;
            let inputs = if this.cursor.eat(b'|') { half(this)? } else { results };
            let key = if is_f32 { key::DENORMALS_F32 } else { key::DENORMALS };
            attrs.set(&this.cx, key, this.cx.string_attr(format!("{results},{inputs}")));
            Ok(())
        })
    }

    /// A group that is not defined is empty, as it is for LLVM.
    pub(crate) fn attribute_group(&mut self, number: u32) -> Result<&FunctionAttrs> {
        if !self.attribute_groups.contains_key(&number) {
            let mut attrs = FunctionAttrs::default();
            if let Some(&offset) = self.outline.attribute_groups.get(&number) {
                self.at(offset, |this| {
                    this.cursor.expect(b'{')?;
                    while this.function_attribute(&mut attrs)? {}
                    this.cursor.expect(b'}')
                })?;
            }
            self.attribute_groups.insert(number, attrs);
        }
        Ok(&self.attribute_groups[&number])
    }
}
