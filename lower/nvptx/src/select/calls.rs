//! Parameters, results and calls, which all go through the `.param` space.

use std::fmt::Write;

use stepwell_dialect_nvptx::{self as ptx, Kind, Memory, StateSpace};
use stepwell_dialects::abi::{ParamFlags, Passing, Signature};
use stepwell_dialects::{func, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Build, Op, Props, Result, Symbol, Type, Value, bail};

use super::{Selector, Values};
use crate::slots::{Slot, result_param, slots};

fn in_slot(kind: Kind, offset: u32) -> u64 {
    Memory { space: StateSpace::Param, kind, offset: offset as i32, ..Memory::default() }.pack()
}

impl Selector<'_> {
    /// The class that a value of `ty` is read from a slot into.
    fn slot_class(&self, ty: Type) -> Type {
        if ty == Type::I1 { Type::I32 } else { self.class(ty) }
    }

    fn take_from_slot(&mut self, portable: Value, register: Value) {
        let value = if self.ty(portable) == Type::I1 { self.low_bit(register) } else { register };
        self.define(portable, value);
    }

    /// A value as it is written to its slot, with the type of the store.
    fn for_slot(&mut self, slot: &Slot<'_>, value: Value) -> (Value, Kind) {
        let (ty, flags) = (self.ty(value), slot.param.flags);
        let is_extended = ty == Type::I1 || matches!(ty, Type::I8 | Type::I16) && slot.is_scalar && flags.intersects(ParamFlags::SIGNEXT | ParamFlags::ZEROEXT);
        let register = if is_extended { self.extend(value, Type::I32, flags.contains(ParamFlags::SIGNEXT)) } else { self.operand(value) };
        (register, self.memory_kind(if slot.is_scalar { self.slot_class(ty) } else { ty }, false))
    }

    fn check_alignment(&self, slots: &[Slot<'_>], types: &[Type]) -> Result<()> {
        let is_aligned = |slot: &Slot<'_>, value: usize| slot.align.at_offset(slot.offset_of(value).into()).bytes() >= self.layout.store_size(types[value]);
        let has_parts = |slot: &&Slot<'_>| matches!(slot.param.passing, Passing::Parts { .. });
        if !slots.iter().filter(has_parts).all(|slot| slot.values.clone().all(|value| is_aligned(slot, value))) {
            bail!(self.loc, "a parameter has a field that is not aligned");
        }
        Ok(())
    }

    pub(super) fn parameters(&mut self, symbol: &Symbol) -> Result<()> {
        let cx = self.body.cx().clone();
        let (signature, (types, results)) = (Signature::of_function(&cx, symbol), func::types(&cx, symbol));
        if self.is_kernel && !results.is_empty() {
            bail!(self.loc, "a kernel cannot return a value");
        }
        let inputs = slots(self.layout, &signature.params, types, self.is_kernel);
        self.check_alignment(&inputs, types)?;
        self.check_alignment(&slots(self.layout, &signature.results, results, false), results)?;
        for (index, slot) in (0..).zip(inputs) {
            let name = self.constant(ptx::Parameter, Type::I64, index);
            for value in slot.values.clone() {
                let (arg, ty) = (self.body.block_args(self.block)[value], types[value]);
                if matches!(slot.param.passing, Passing::ByVal { .. } | Passing::ByRef { .. }) {
                    self.define(arg, name);
                } else if self.usage[arg.index()].count > 0 {
                    let kind = self.memory_kind(ty, self.usage[arg.index()].is_sign_extended);
                    let register = self.emit(ptx::Ld, &[name], self.slot_class(ty), in_slot(kind, slot.offset_of(value)));
                    self.take_from_slot(arg, register);
                }
            }
        }
        Ok(())
    }

    pub(super) fn return_op(&mut self, op: Op, symbol: &Symbol) {
        let (cx, values) = (self.body.cx().clone(), Values::from_slice(self.body.operands(op)));
        if !values.is_empty() {
            let types = func::types(&cx, symbol).1;
            let result = result_param(self.layout, &Signature::of_function(&cx, symbol).results, types);
            for slot in slots(self.layout, result.as_slice(), types, false) {
                let name = self.constant(ptx::ReturnSlot, Type::I64, 0);
                for index in slot.values.clone() {
                    let (register, kind) = self.for_slot(&slot, values[index]);
                    self.op(ptx::St, &[name, register], &[], in_slot(kind, slot.offset_of(index)));
                }
            }
        }
        self.op(ptx::Ret, &[], &[], 0);
    }

    /// A call is one piece of text, since its parameters are declared in a scope around it.
    pub(super) fn call(&mut self, op: Op) -> Result<()> {
        let (signature, arguments) = (Signature::of_call(self.body, op), Values::from_slice(sw::call_arguments(self.body, op)));
        let [types, result_types]: [Vec<Type>; 2] = [arguments.iter().map(|&value| self.ty(value)).collect(), self.body.results(op).map(|value| self.ty(value)).collect()];
        let result = result_param(self.layout, &signature.results, &result_types);
        let (inputs, outputs) = (slots(self.layout, &signature.params, &types, false), slots(self.layout, result.as_slice(), &result_types, false));
        self.check_alignment(&inputs, &types)?;
        self.check_alignment(&outputs, &result_types)?;
        let is_direct = self.body.opcode(op) == func::Call;
        let callee = if is_direct { self.constant(ptx::Symbol, Type::I64, self.body.raw_props(op)) } else { self.register(self.body.operand(op, 0)) };

        let (mut text, mut operands, first) = (String::from("{\n\t"), Values::from_slice(&[callee]), result_types.len());
        for (number, slot) in inputs.iter().enumerate() {
            slot.declare(format_args!("$$argument{number}"), &mut text);
            text.push_str(";\n\t");
            for index in slot.values.clone() {
                let (register, kind) = self.for_slot(slot, arguments[index]);
                let _ = write!(text, "st.param.{} [$$argument{number}+{}], ${};\n\t", kind.name(), slot.offset_of(index), first + operands.len());
                operands.push(register);
            }
        }
        for slot in &outputs {
            slot.declare("$$result", &mut text);
            text.push_str(";\n\t");
        }
        if !is_direct {
            let _ = write!(text, "$$prototype: .callprototype ({}) _ ({});\n\t", unnamed(&outputs), unnamed(&inputs));
        }
        let names: Vec<String> = (0..inputs.len()).map(|number| format!("$$argument{number}")).collect();
        let (returned, prototype) = (if outputs.is_empty() { "" } else { "($$result), " }, if is_direct { "" } else { ", $$prototype" });
        let _ = write!(text, "call {returned}${first}, ({}){prototype};\n\t", names.join(", "));
        for (slot, index) in outputs.iter().flat_map(|slot| slot.values.clone().map(move |index| (slot, index))) {
            let _ = write!(text, "ld.param.{} ${index}, [$$result+{}];\n\t", self.memory_kind(result_types[index], false).name(), slot.offset_of(index));
        }
        text.push('}');
        let classes: Vec<Type> = result_types.iter().map(|&ty| self.slot_class(ty)).collect();
        let call = self.text(&text, &classes, &operands, false);
        self.body.results(op).zip(self.body.results(call)).for_each(|(old, new)| self.take_from_slot(old, new));
        self.carry = None;
        Ok(())
    }
}

/// The declarations of slots in a prototype.
fn unnamed(slots: &[Slot<'_>]) -> String {
    let mut text = String::new();
    for slot in slots {
        text.push_str(if text.is_empty() { "" } else { ", " });
        slot.declare('_', &mut text);
    }
    text
}
