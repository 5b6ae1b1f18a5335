//! Calls of functions, intrinsics and inline assembly.

use smallvec::SmallVec;
use stepwell_dialects::Space;
use stepwell_dialects::abi::Signature;
use stepwell_dialects::arith::Fast;
use stepwell_dialects::func::{self, Callee, key};
use stepwell_dialects::sw::{self, Assembly};
use stepwell_ir::{Attrs, Build, Op, Props, Result, Type, Value, bail};

use crate::Importer;
use crate::attributes::ParamAttrs;
use crate::cursor::unescape_text;
use crate::functions::set_alignment;
use crate::globals::is_reserved;
use crate::intrinsics::{Intrinsic, is_ignored};
use crate::locals::{Values, one};
use crate::metadata::Item;
use crate::types::Ty;

#[derive(Clone, Copy)]
enum Target<'a> {
    /// A function's name, and where it stands.
    Named(&'a str, usize),
    Intrinsic(&'a str, Intrinsic<'a>),
    /// An intrinsic that only informs the optimiser or the debugger.
    Hint,
    Pointer(Value),
    Assembly(Assembly),
}

/// What stands before a call's arguments.
#[derive(Clone, Copy)]
pub struct CallHead<'a> {
    fast: Fast,
    result: Ty,
    result_attrs: ParamAttrs,
    pointer_type: Type,
    is_variadic: bool,
    target: Target<'a>,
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
    fn call_head(&mut self) -> Result<CallHead<'a>> {
        let (start, fast) = (self.cursor.offset(), self.flags()?.fast);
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
            b'@' => match (self.cursor.offset(), self.cursor.name(b'@')?) {
                (_, name) if result == Ty::Void && is_ignored(name) => Target::Hint,
                (_, name) if is_reserved(name) => Target::Intrinsic(name, self.classify(name)),
                (offset, name) => Target::Named(name, offset),
            },
            _ if self.cursor.eat_word("asm") => Target::Assembly(self.assembly()?),
            _ => Target::Pointer(self.operand(pointer_type)?),
        };
        let head = CallHead { fast, result, result_attrs, pointer_type, is_variadic, target };
        if !matches!(target, Target::Pointer(_)) {
            self.call_heads.keep(start, &self.cursor, head);
        }
        Ok(head)
    }

    pub(crate) fn call(&mut self) -> Result<(Ty, Values)> {
        let CallHead { fast, result, result_attrs, pointer_type, is_variadic, target } =
            self.call_heads.read(&mut self.cursor, |_| true).map_or_else(|| self.call_head(), Ok)?;
        if let Target::Hint = target {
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
        self.metadata.call_alignments.clear();
        call.half_ulps = self.trailer()?.half_ulps;

        let mut declared = None;
        let op = match target {
            Target::Assembly(assembly) => self.op(sw::InlineAsm, &call.values, &call.results, assembly.pack()),
            Target::Intrinsic(name, intrinsic) => return Ok((result, self.intrinsic(name, intrinsic, &call)?)),
            Target::Hint => unreachable!("a hint's arguments are skipped"),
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
            Target::Named(_, offset) => {
                let callee = self.at(offset, |this| this.constant(pointer_type))?;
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
            for item in &self.metadata.call_alignments {
                if let Item::Int(packed) = *item {
                    set_alignment(&mut signature, packed);
                }
            }
            signature.complete_call(declared.unwrap_or_default());
            let mut attrs = Attrs::default();
            signature.write(&self.cx, &mut attrs);
            if no_inline {
                attrs.set(&self.cx, key::NO_INLINE, self.cx.unit_attr());
            }
            self.body.set_attrs(op, attrs.intern(&self.cx));
        }
        Ok((result, self.results_of(op)))
    }

    #[inline]
    pub(crate) fn results_of(&self, op: Op) -> Values {
        if self.body.results(op).len() == 1 { one(self.body.result(op)) } else { self.body.results(op).collect() }
    }

    fn call_pointer(&mut self, callee: Value, call: &Call) -> Op {
        let operands: Values = std::iter::once(callee).chain(call.values.iter().copied()).collect();
        self.op(sw::CallIndirect, &operands, &call.results, 0)
    }

    fn assembly(&mut self) -> Result<Assembly> {
        let has_side_effects = self.cursor.eat_word("sideeffect");
        while self
            .cursor
            .keyword(|word| matches!(word, "alignstack" | "inteldialect" | "unwind").then_some(()))
            .is_some()
        {}
        let template = unescape_text(self.cursor.string()?, self.loc)?;
        let constraints = self.cursor.expect(b',').and_then(|()| self.cursor.string())?;
        Ok(Assembly::new(&self.cx, &template, constraints, has_side_effects))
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
