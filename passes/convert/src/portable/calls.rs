//! The heads of functions, and calls.

use stepwell_dialects::abi::{Param, ParamFlags, Passing, Signature, require_pointers};
use stepwell_dialects::llvm::types::Aggregate;
use stepwell_dialects::{func, intrinsic, llvm, sw};
use stepwell_ir::{Attr, Attrs, Build, Builder, Loc, Op, Props, Result, SymbolId, Type, bail};

use super::{Lowering, Values};
use crate::attributes::is_kernel_convention;
use crate::globals::alignment;

const FLAGS: [(&str, ParamFlags); 7] = [
    ("llvm.signext", ParamFlags::SIGNEXT),
    ("llvm.zeroext", ParamFlags::ZEROEXT),
    ("llvm.inreg", ParamFlags::INREG),
    ("llvm.noalias", ParamFlags::NOALIAS),
    ("llvm.readonly", ParamFlags::READONLY),
    ("llvm.writeonly", ParamFlags::WRITEONLY),
    ("nvvm.grid_constant", ParamFlags::GRID_CONSTANT),
];

impl Lowering<'_, '_> {
    /// The portable types of some values, and how they are passed, given a dictionary of attributes for each.
    fn passing(&mut self, types: &[Type], dicts: Option<Attr>) -> Result<(Vec<Type>, Vec<Param>)> {
        let (cx, mut flat, mut params) = (self.cx, Vec::new(), Vec::new());
        for (index, &ty) in types.iter().enumerate() {
            let attr = |key| cx.lookup(*cx.as_array(dicts?)?.get(index)?, key);
            let (leaves, asked) = (self.types.leaves(ty)?, alignment(cx, attr("llvm.align")));
            let mut param = Param {
                flags: FLAGS.iter().filter(|flag| attr(flag.0).is_some()).map(|flag| flag.1).collect(),
                ..Param::default()
            };
            if let Some(key) = ["llvm.inalloca", "llvm.preallocated"].into_iter().find(|key| attr(key).is_some()) {
                bail!(Loc::UNKNOWN, "`{key}` is not supported");
            }
            let slot_align = alignment(cx, attr("llvm.alignstack")).or(asked);
            let mut object =
                |ty| self.types.shape(ty).map(|shape| (shape.size as u32, slot_align.unwrap_or(shape.align)));
            let pointee = |key| attr(key).and_then(|ty| cx.as_type(ty));
            if Aggregate::of(cx, ty).is_some() {
                let ((size, align), offsets) = (object(ty)?, leaves.iter().map(|leaf| leaf.1 as u32).collect());
                param.passing = Passing::Parts { size, align, offsets };
            } else if let Some((size, align)) = pointee("llvm.byval").map(&mut object).transpose()? {
                param.passing = Passing::ByVal { size, align };
            } else if let Some((size, align)) = pointee("llvm.byref").map(&mut object).transpose()? {
                param.passing = Passing::ByRef { size, align };
            } else {
                param.pointee_align = asked;
            }
            let numbers = leaves.len() - param.value_count();
            params.extend([param].into_iter().chain(std::iter::repeat_n(Param::default(), numbers)));
            flat.extend(leaves.iter().map(|leaf| leaf.0));
        }
        require_pointers(&params, Loc::UNKNOWN, |index| flat[index])?;
        Ok((flat, params))
    }

    pub(super) fn head(&mut self, id: SymbolId) -> Result<()> {
        let (cx, symbol) = (self.cx, &self.module.symbols[id]);
        let ((inputs, results), is_kernel, mut attrs) =
            (func::types(cx, symbol), func::is_kernel(cx, symbol), symbol.attrs.clone());
        let (flat_inputs, params) = self.passing(inputs, attrs.remove(cx, "arg_attrs"))?;
        let (flat_results, results) = self.passing(results, attrs.remove(cx, "res_attrs"))?;
        if is_kernel && params.len() != inputs.len() {
            bail!(
                Loc::UNKNOWN,
                "a kernel takes a memref as a bare pointer, so its shape, strides and offset must be static"
            );
        }
        func::set_types(cx, &mut attrs, &flat_inputs, &flat_results);
        self.write_signature(Signature { params, results }, &mut attrs);
        self.module.symbols[id].attrs = attrs;
        Ok(())
    }

    /// What the input says in our own attributes stands.
    fn write_signature(&self, signature: Signature, attrs: &mut Attrs) {
        let mut written = Attrs::default();
        signature.write(self.cx, &mut written);
        written.0.retain(|entry| attrs.0.iter().all(|own| own.name != entry.name));
        attrs.0.extend(written.0);
    }

    pub(super) fn call(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Values> {
        let (cx, opcode, operands) = (self.cx, b.body.opcode(op), Values::from_slice(b.body.operands(op)));
        let old = Attrs::of(cx, b.body.attrs(op));
        if old.get(cx, "op_bundle_sizes").and_then(|sizes| cx.as_ints(sizes)).is_some_and(|sizes| !sizes.is_empty()) {
            bail!(b.loc, "operand bundles are not supported");
        }
        if old.get(cx, "CConv").map_or(Ok(false), |convention| is_kernel_convention(cx, convention, b.loc))? {
            bail!(b.loc, "a kernel cannot be called");
        }
        let callee = old.get(cx, "callee").and_then(|callee| cx.as_symbol(callee));
        let (new_opcode, props) = match opcode {
            func::Call => (func::Call, b.body.raw_props(op)),
            llvm::Call if let Some(name) = callee => (func::Call, func::Callee { name }.pack()),
            llvm::InlineAsm => {
                let [template, constraints] = ["asm_string", "constraints"].map(|key| old.str(cx, key).unwrap_or(""));
                (sw::InlineAsm, sw::Assembly::new(cx, template, constraints, old.has(cx, "has_side_effects")).pack())
            }
            llvm::CallIntrinsic => {
                let name = old.str(cx, "intrin").unwrap_or("");
                let found =
                    super::llvm::intrinsic(cx, name, b.body.raw_props(op)).or_else(|| intrinsic::lookup(cx, name));
                found.map_or_else(|| bail!(b.loc, "the intrinsic `{name}` is not supported"), Ok)?
            }
            _ => (sw::CallIndirect, 0),
        };
        let arguments = operands.get(usize::from(new_opcode == sw::CallIndirect)..).unwrap_or_default();
        let inputs: Vec<_> = arguments.iter().map(|&argument| b.ty(argument)).collect();
        let outputs: Vec<_> = b.body.results(op).map(|result| b.ty(result)).collect();
        let (_, params) = self.passing(&inputs, old.get(cx, "arg_attrs"))?;
        let (flat_results, results) = self.passing(&outputs, old.get(cx, "res_attrs"))?;
        b.body.require(op, flat_results.len() <= stepwell_ir::limits::RESULTS, "has too many results")?;
        let new = b.op(new_opcode, &self.flatten(&operands), &flat_results, props);
        if matches!(new_opcode, func::Call | sw::CallIndirect) {
            let mut attrs = old;
            attrs.0.retain(|entry| cx.str(entry.name) == func::key::NO_INLINE || cx.str(entry.name).starts_with("sw."));
            let callee = b
                .body
                .view::<func::Call>(new)
                .and_then(|call| self.module.symbols.lookup(self.scope, call.callee.name));
            let mut signature = Signature { params, results };
            signature.complete_call(
                callee.map(|id| Signature::of_function(cx, &self.module.symbols[id])).unwrap_or_default(),
            );
            self.write_signature(signature, &mut attrs);
            b.body.set_attrs(new, attrs.intern(cx));
        }
        Ok(b.body.results(new).collect())
    }
}
