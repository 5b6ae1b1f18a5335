//! Parameters, results and calls, which all go through the `.param` space.

use std::fmt::Write;

use stepwell_dialect_nvptx::{self as ptx, Kind, Memory, Mode, StateSpace};
use stepwell_dialects::abi::{ParamFlags, Passing, Signature};
use stepwell_dialects::{func, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Build, Op, Props, Result, Symbol, Type, Value, bail, limits};

use super::{Selector, Values, bits_kind, suffixes};
use crate::by_value::BY_NAME;
use crate::slots::{Slot, result_param, slots};

fn in_slot(kind: Kind, offset: u32) -> u64 {
    Memory { space: StateSpace::Param, kind, offset: offset as i32, ..Memory::default() }.pack()
}

impl Selector<'_> {
    /// The class that a value of `ty` is read from a slot into.
    fn slot_class(&self, ty: Type) -> Type {
        if ty == Type::I1 { Type::I32 } else { self.class(ty) }
    }

    /// Defines a value from what its accesses have loaded.
    fn take_from_slot(&mut self, portable: Value, pieces: &[Value]) {
        let Some((&last, lower)) = pieces.split_last() else { return };
        let (class, raw) = (self.ty(last), suffixes(Mode::None, bits_kind(self.ty(last))));
        let register = lower.iter().rfold(last, |high, &low| {
            let eight = self.immediate(Type::I32, 8);
            let raised = self.instruction(ptx::Shl, raw, class, &[high, eight]);
            self.instruction(ptx::Or, raw, class, &[raised, low])
        });
        let value = if self.ty(portable) == Type::I1 { self.low_bit(register) } else { register };
        self.define(portable, value);
    }

    /// A value as it is written to its slot, with the type of the store.
    fn for_slot(&mut self, slot: &Slot<'_>, value: Value) -> (Value, Kind) {
        let (ty, flags) = (self.ty(value), slot.param.flags);
        let is_extended = ty == Type::I1
            || matches!(ty, Type::I8 | Type::I16)
                && slot.is_scalar
                && flags.intersects(ParamFlags::SIGNEXT | ParamFlags::ZEROEXT);
        let register = if is_extended {
            self.extend(value, Type::I32, flags.contains(ParamFlags::SIGNEXT))
        } else {
            self.operand(value)
        };
        (register, self.memory_kind(if slot.is_scalar { self.slot_class(ty) } else { ty }, false))
    }

    /// The offset and the type of each access to a value in a slot. A field of a packed struct goes byte by byte.
    fn accesses(
        &self,
        slot: &Slot<'_>,
        index: usize,
        whole: Kind,
        ty: Type,
    ) -> impl Iterator<Item = (u32, Kind)> + use<> {
        let (offset, size) = (slot.offset_of(index), self.layout.store_size(ty) as u32);
        let (count, kind) =
            if slot.align.at_offset(offset.into()).bytes() < size.into() { (size, Kind::U8) } else { (1, whole) };
        (offset..offset + count).map(move |offset| (offset, kind))
    }

    /// The stores that put a value in its slot.
    fn stores(&mut self, slot: &Slot<'_>, index: usize, value: Value) -> Vec<(Value, u32, Kind)> {
        let ((mut rest, kind), class) = (self.for_slot(slot, value), self.slot_class(self.ty(value)));
        let mut stores = Vec::new();
        for (offset, piece) in self.accesses(slot, index, kind, self.ty(value)) {
            if piece != kind && stores.is_empty() {
                rest = self.in_register(rest);
            } else if piece != kind {
                let eight = self.immediate(Type::I32, 8);
                rest = self.instruction(ptx::Shr, suffixes(Mode::None, bits_kind(class)), class, &[rest, eight]);
            }
            stores.push((
                if matches!(piece, Kind::U8 | Kind::U16) { self.for_narrow_store(rest) } else { rest },
                offset,
                piece,
            ));
        }
        stores
    }

    #[inline(never)]
    pub(super) fn parameters(&mut self, symbol: &Symbol) -> Result<()> {
        let cx = self.body.cx().clone();
        let (signature, (types, results)) = (Signature::of_function(&cx, symbol), func::types(&cx, symbol));
        if self.is_kernel && !results.is_empty() {
            bail!(self.loc, "a kernel cannot return a value");
        }
        for (index, slot) in (0..).zip(slots(self.layout, &signature.params, types, self.is_kernel)) {
            let name = self.constant(ptx::Parameter, Type::I64, index);
            for value in slot.values.clone() {
                let (arg, ty) = (self.body.block_args(self.block)[value], types[value]);
                if matches!(slot.param.passing, Passing::ByVal { .. } | Passing::ByRef { .. }) {
                    self.define(arg, name);
                } else if self.usage[arg.index()].count > 0 {
                    let kind = self.memory_kind(ty, self.usage[arg.index()].is_sign_extended);
                    let loads = self
                        .accesses(&slot, value, kind, ty)
                        .map(|(offset, kind)| self.emit(ptx::Ld, &[name], self.slot_class(ty), in_slot(kind, offset)));
                    let pieces: Values = loads.collect();
                    self.take_from_slot(arg, &pieces);
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn return_op(&mut self, op: Op, symbol: &Symbol) {
        let (cx, values) = (self.body.cx().clone(), Values::from_slice(self.body.operands(op)));
        if !values.is_empty() {
            let types = func::types(&cx, symbol).1;
            let result = result_param(self.layout, &Signature::of_function(&cx, symbol).results, types);
            for slot in slots(self.layout, result.as_slice(), types, false) {
                let name = self.constant(ptx::ReturnSlot, Type::I64, 0);
                for index in slot.values.clone() {
                    for (register, offset, kind) in self.stores(&slot, index, values[index]) {
                        self.op(ptx::St, &[name, register], &[], in_slot(kind, offset));
                    }
                }
            }
        }
        self.op(ptx::Ret, &[], &[], 0);
    }

    /// A call is one piece of text, since its parameters are declared in a scope around it.
    #[inline(never)]
    pub(super) fn call(&mut self, op: Op) -> Result<()> {
        let (signature, arguments) =
            (Signature::of_call(&self.body, op), Values::from_slice(sw::call_arguments(&self.body, op)));
        let [types, result_types]: [Vec<Type>; 2] = [
            arguments.iter().map(|&value| self.ty(value)).collect(),
            self.body.results(op).map(|value| self.ty(value)).collect(),
        ];
        let result = result_param(self.layout, &signature.results, &result_types);
        let (inputs, outputs) = (
            slots(self.layout, &signature.params, &types, false),
            slots(self.layout, result.as_slice(), &result_types, false),
        );
        let is_direct = self.body.opcode(op) == func::Call || self.body.attr(op, BY_NAME).is_some();
        let callee = match self.body.opcode(op) {
            func::Call => self.constant(ptx::Symbol, Type::I64, self.body.raw_props(op)),
            _ if is_direct => self.raw(self.body.operand(op, 0)),
            _ => self.register(self.body.operand(op, 0)),
        };
        // For each piece of the result: its value, its offset and its type.
        let mut loads = Vec::new();
        for (slot, index) in outputs.iter().flat_map(|slot| slot.values.clone().map(move |index| (slot, index))) {
            let ty = result_types[index];
            loads.extend(
                self.accesses(slot, index, self.memory_kind(ty, false), ty).map(|(offset, kind)| (index, offset, kind)),
            );
        }
        if loads.len() > limits::RESULTS {
            bail!(self.loc, "this call returns too much in fields that are not aligned");
        }

        let (mut text, mut operands, first) = (String::from("{\n\t"), Values::from_slice(&[callee]), loads.len());
        for (number, slot) in inputs.iter().enumerate() {
            slot.declare(&["$$argument", itoa::Buffer::new().format(number)], &mut text);
            text.push_str(";\n\t");
            for index in slot.values.clone() {
                for (register, offset, kind) in self.stores(slot, index, arguments[index]) {
                    let _ = write!(
                        text,
                        "st.param.{} [$$argument{number}+{offset}], ${};\n\t",
                        kind.name(),
                        first + operands.len()
                    );
                    operands.push(register);
                }
            }
        }
        for slot in &outputs {
            slot.declare(&["$$result"], &mut text);
            text.push_str(";\n\t");
        }
        if !is_direct {
            let _ = write!(text, "$$prototype: .callprototype ({}) _ ({});\n\t", unnamed(&outputs), unnamed(&inputs));
        }
        let names: Vec<String> = (0..inputs.len()).map(|number| format!("$$argument{number}")).collect();
        let (returned, prototype) =
            (if outputs.is_empty() { "" } else { "($$result), " }, if is_direct { "" } else { ", $$prototype" });
        let _ = write!(text, "call {returned}${first}, ({}){prototype};\n\t", names.join(", "));
        for (number, (_, offset, kind)) in loads.iter().enumerate() {
            let _ = write!(text, "ld.param.{} ${number}, [$$result+{offset}];\n\t", kind.name());
        }
        text.push('}');
        let classes: Vec<Type> = loads.iter().map(|load| self.slot_class(result_types[load.0])).collect();
        let call = self.text(&text, &classes, &operands, false);
        let mut registers = self.body.results(call);
        for (portable, own) in self.body.results(op).zip(loads.chunk_by(|a, b| a.0 == b.0)) {
            self.take_from_slot(portable, &registers.by_ref().take(own.len()).collect::<Values>());
        }
        self.carry = None;
        Ok(())
    }
}

/// The declarations of slots in a prototype.
fn unnamed(slots: &[Slot<'_>]) -> String {
    let mut text = String::new();
    for slot in slots {
        text.push_str(if text.is_empty() { "" } else { ", " });
        slot.declare(&["_"], &mut text);
    }
    text
}
