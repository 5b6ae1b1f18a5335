//! Calls of functions, intrinsics and inline assembly.

use smallvec::SmallVec;
use stepwell_dialects::Space;
use stepwell_dialects::abi::Signature;
use stepwell_dialects::arith::Fast;
use stepwell_dialects::func::{self, Callee, key};
use stepwell_dialects::sw::{self, Assembly};
use stepwell_ir::{Attrs, Build, Props, Result, Type, Value, bail};

use crate::Importer;
use crate::attributes::ParamAttrs;
use crate::cursor::{Cursor, unescape_text};
use crate::locals::Values;
use crate::types::Ty;

enum Target<'a> {
    Named(&'a str, Cursor<'a>),
    Pointer(Value),
    Assembly(Assembly),
}

/// A call, read but not yet built.
pub struct Call {
    pub values: Values,
    pub params: SmallVec<[(Ty, ParamAttrs); 4]>,
    pub results: SmallVec<[Type; 4]>,
    pub fast: Fast,
    pub half_ulps: u8,
}

impl<'a> Importer<'a> {
    pub(crate) fn call(&mut self) -> Result<(Ty, Values)> {
        let fast = self.flags()?.fast;
        if !self.is_at_type() && self.calling_convention()? {
            bail!(self.loc, "a kernel cannot be called");
        }
        let result_attrs = self.param_attrs()?;
        let pointer_type = self.address_space()?.unwrap_or(Space::GENERIC).pointer();
        let result = self.parse_type()?;
        let type_start = self.cursor.offset();
        self.skip_arguments()?;
        let is_variadic = self.cursor.offset() != type_start && self.cursor.since(type_start).contains("...");
        let target = match self.cursor.peek() {
            b'@' => {
                let start = self.cursor;
                Target::Named(self.cursor.name(b'@')?, start)
            }
            _ if self.cursor.eat_word("asm") => Target::Assembly(self.assembly()?),
            _ => Target::Pointer(self.operand(pointer_type)?),
        };
        if let Target::Named(name, _) = target
            && result == Ty::Void
            && crate::intrinsics::is_ignored(name)
        {
            self.skip_arguments()?;
            return self.call_attributes(true).map(|_| (Ty::Void, Values::new()));
        }

        let results = self.leaf_types(result)?;
        let mut call = Call { values: Values::new(), params: SmallVec::new(), results, fast, half_ulps: 0 };
        self.cursor.expect(b'(')?;
        self.list(b')', |this| {
            let (ty, attrs) = (this.parse_type()?, this.param_attrs()?);
            match ty {
                Ty::Value(ty) => call.values.push(this.operand(ty)?),
                Ty::Unsized => return this.item().map(drop),
                _ => call.values.extend(this.operands(ty)?),
            }
            call.params.push((ty, attrs));
            Ok(())
        })?;
        let no_inline = self.call_attributes(false)?;
        call.half_ulps = self.trailer()?.half_ulps;

        let mut declared = None;
        let op = match target {
            Target::Assembly(assembly) => self.op(sw::InlineAsm, &call.values, &call.results, assembly.pack()),
            Target::Named(name, _) if name.starts_with("llvm.") || name == "__nvvm_reflect" => {
                return Ok((result, self.intrinsic(name, &call)?));
            }
            _ if is_variadic => bail!(self.loc, "calls with a variable number of arguments are not supported"),
            Target::Named(name, _)
                if self.head_of(name).is_some_and(|head| {
                    head.result == result
                        && head.params.iter().map(|param| param.0).eq(call.params.iter().map(|param| param.0))
                }) =>
            {
                declared = self.head_of(name).map(|head| head.signature.clone());
                self.op(func::Call, &call.values, &call.results, Callee { name: self.symbol_name(name)? }.pack())
            }
            Target::Named(_, start) => {
                let callee = self.at(start.offset(), |this| this.constant(pointer_type))?;
                self.call_pointer(callee, &call)
            }
            Target::Pointer(callee) => self.call_pointer(callee, &call),
        };
        if self.body.opcode(op) != sw::InlineAsm {
            let mut signature = Signature {
                params: call.params.iter().map(|&(ty, attrs)| self.param(ty, attrs)).collect::<Result<_>>()?,
                results: (result != Ty::Void)
                    .then(|| self.param(result, result_attrs))
                    .into_iter()
                    .collect::<Result<_>>()?,
            };
            signature.complete_call(declared.unwrap_or_default());
            let mut attrs = Attrs::default();
            signature.write(&self.cx, &mut attrs);
            if no_inline {
                attrs.set(&self.cx, key::NO_INLINE, self.cx.unit_attr());
            }
            self.body.set_attrs(op, attrs.intern(&self.cx));
        }
        Ok((result, self.body.results(op).collect()))
    }

    fn call_pointer(&mut self, callee: Value, call: &Call) -> stepwell_ir::Op {
        let operands: Values = std::iter::once(callee).chain(call.values.iter().copied()).collect();
        self.op(sw::CallIndirect, &operands, &call.results, 0)
    }

    fn assembly(&mut self) -> Result<Assembly> {
        if let Some(known) = self.assemblies.read(&mut self.cursor, |_| true) {
            return Ok(known);
        }
        let start = self.cursor.offset();
        let has_side_effects = self.cursor.eat_word("sideeffect");
        while self
            .cursor
            .keyword(|word| matches!(word, "alignstack" | "inteldialect" | "unwind").then_some(()))
            .is_some()
        {}
        let template = unescape_text(self.cursor.string()?, self.loc)?;
        let constraints = self.cursor.expect(b',').and_then(|()| self.cursor.string())?;
        let assembly = Assembly::new(&self.cx, &template, constraints, has_side_effects);
        self.assemblies.keep(start, &self.cursor, assembly);
        Ok(assembly)
    }

    /// Reads the attributes after a call's arguments, and says whether they forbid inlining. Only a call that is a mere
    /// hint can do without its operand bundles.
    fn call_attributes(&mut self, is_hint: bool) -> Result<bool> {
        let mut attrs = Attrs::default();
        loop {
            match self.cursor.rest() {
                [b'#', b'0'..=b'9', ..] => {
                    self.cursor.advance(1);
                    let number = self.cursor.number()?;
                    attrs.0.extend_from_slice(&self.attribute_group(number)?.0);
                }
                [b'[', ..] if is_hint => self.cursor.skip_brackets()?,
                [b'[', ..] => bail!(self.cursor.loc(), "operand bundles are not supported"),
                // No keyword tells an attribute from the next instruction or label, but attributes stay on their line.
                [b'"' | b'a'..=b'z', ..]
                    if !self.cursor.starts_line() && !crate::flow::is_terminator(self.cursor.peek_word()) =>
                {
                    self.function_attribute(&mut attrs)?;
                }
                _ if attrs.0.is_empty() => return Ok(false),
                _ => break,
            }
        }
        self.globals.has_unique_call |= attrs.has(&self.cx, key::NO_DUPLICATE);
        Ok(attrs.has(&self.cx, key::NO_INLINE))
    }
}
