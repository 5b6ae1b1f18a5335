//! Pointers, memory and the stack.

use stepwell_device::Rounding::Nearest;
use stepwell_device::{self as device, Format, Memory, low, signed};
use stepwell_dialects::memory::{Access, AtomicKind, MemoryOp};
use stepwell_dialects::sw::{Allocation, Immediate, SymbolName};
use stepwell_dialects::{PointerType, Space, ptr, sw};
use stepwell_ir::Value;

use crate::step::{Outcome, Step, unknown};

/// What an atomic stores, for elements of `bits` bits.
pub fn combine(kind: AtomicKind, format: Option<Format>, bits: u32, old: u64, operand: u64) -> u64 {
    use AtomicKind::*;
    let float = format.unwrap_or(Format::F32);
    let is_less = signed(operand, bits) < signed(old, bits);
    match kind {
        Exchange => operand,
        Add => old.wrapping_add(operand),
        Sub => old.wrapping_sub(operand),
        And => old & operand,
        Nand => !(old & operand),
        Or => old | operand,
        Xor => old ^ operand,
        MinS | MaxS => {
            if is_less == (kind == MinS) {
                operand
            } else {
                old
            }
        }
        MinU => old.min(operand),
        MaxU => old.max(operand),
        AddF => float.add(float.value(old), float.value(operand), Nearest),
        SubF => float.add(float.value(old), -float.value(operand), Nearest),
        MinNumF | MaxNumF => float.extreme(old, operand, kind == MaxNumF, false),
        MinimumF | MaximumF => float.extreme(old, operand, kind == MaximumF, true),
        IncWrap => {
            if old >= operand {
                0
            } else {
                old + 1
            }
        }
        DecWrap => {
            if old == 0 || old > operand {
                operand
            } else {
                old - 1
            }
        }
        SubCond => old.checked_sub(operand).unwrap_or(old),
        SubSat => old.saturating_sub(operand),
    }
}

impl Step<'_> {
    pub fn space(&self, pointer: Value) -> Space {
        self.body.ty(pointer).element().space().unwrap_or(Space::GENERIC)
    }

    /// Where an operand points in one lane.
    pub fn place(&self, index: usize, lane: usize) -> (device::Space, u64) {
        self.program.locate(self.space(self.body.operand(self.op, index)), self.bits(index, lane))
    }

    /// Updates memory with the operand at `index` in one step, and makes the old value the result.
    pub fn update(
        &mut self,
        kind: AtomicKind,
        index: usize,
        lane: usize,
        (space, address): (device::Space, u64),
    ) -> Result<(), String> {
        let (operand, result, thread) = (self.operand(index), self.result(0), self.first_thread + lane);
        if operand.bits > 64 || operand.bits % 8 != 0 {
            return Err(format!("the interpreter has no atomics of {} bits", operand.bits));
        }
        let (format, size) = (self.format(self.body.operand(self.op, index)), operand.bits as usize / 8);
        for element in 0..operand.elements.min(result.elements) {
            let change = |old| combine(kind, format, operand.bits, old, self.values.get(operand, element, lane));
            let old = self.memory.update(space, thread, address + (element * size) as u64, size, change)?;
            self.values.set(result, element, lane, old);
        }
        Ok(())
    }

    /// Sets the result to a generic address, as a pointer of its own space.
    pub fn point_to(&mut self, address: impl Fn(&mut Self, usize, usize) -> Result<u64, String>) -> Outcome {
        let (space, result) = (self.space(self.body.result(self.op)), self.result(0));
        self.each_thread(|step, lane, thread| {
            let pointer = step.program.pointer_into(space, address(step, lane, thread)?);
            step.values.set_bytes(result, lane, &pointer.to_le_bytes());
            Ok(())
        })
    }
}

fn transfer(step: &mut Step<'_>, MemoryOp { address_index, access, .. }: MemoryOp) -> Outcome {
    let (opcode, result) = (step.body.opcode(step.op), step.result(0));
    let size = if opcode == ptr::Store { step.operand(0) } else { result }.bytes();
    if step.operand(address_index).bits > 64 {
        return unknown();
    }
    step.each_thread(|step, lane, thread| {
        let place @ (space, address) = step.place(address_index, lane);
        Memory::check_aligned(address, access.align_for(size as u64).bytes() as usize)?;
        match opcode {
            ptr::Store => step
                .memory
                .write(space, thread, address, size)?
                .copy_from_slice(&step.values.bytes(step.code.slots[step.body.operand(step.op, 0)], lane)),
            sw::AtomicRmw => step.update(access.kind, 1, lane, place)?,
            _ => step.values.set_bytes(result, lane, step.memory.read(space, thread, address, size)?),
        }
        if opcode == sw::CompareExchange && step.values.bytes(result, lane) == step.values.bytes(step.operand(1), lane)
        {
            let new = step.values.bytes(step.operand(2), lane);
            step.memory.write(space, thread, address, size)?.copy_from_slice(&new);
        }
        Ok(())
    })
}

fn copy(step: &mut Step<'_>, fills: bool) -> Outcome {
    let align = step.body.props::<Access>(step.op).align_for(1).bytes() as usize;
    step.each_thread(|step, lane, thread| {
        let ((space, address), size) = (step.place(0, lane), step.bits(2, lane) as usize);
        if size == 0 {
            return Ok(());
        }
        Memory::check_aligned(address, align)?;
        if fills {
            let byte = step.bits(1, lane) as u8;
            return step.memory.write(space, thread, address, size).map(|bytes| bytes.fill(byte));
        }
        let (from_space, from) = step.place(1, lane);
        let bytes = step.memory.read(from_space, thread, from, size)?.to_vec();
        step.memory.write(space, thread, address, size).map(|target| target.copy_from_slice(&bytes))
    })
}

/// Runs the op if it is one of this file's.
pub fn run(step: &mut Step<'_>) -> Option<Outcome> {
    let (body, op, program) = (step.body, step.op, step.program);
    if let Some(access) = MemoryOp::of(body, op) {
        return Some(transfer(step, access));
    }
    let on_stack = |offset: u64| device::Space::Private.window() + offset;
    Some(match body.opcode(op) {
        ptr::PtrAdd | sw::Address | sw::SpaceCast if step.operand(0).bits.max(step.result(0).bits) > 64 => unknown(),
        ptr::PtrAdd => {
            let index_bits = program.layout.bits(program.layout.index_type(step.space(body.result(op))));
            let offset_bits = step.operand(1).bits.min(64);
            step.map(|[base, offset, _]| {
                base - low(base, index_bits) + low(base.wrapping_add_signed(signed(offset, offset_bits)), index_bits)
            })
        }
        sw::Address => {
            let (offset, has_index) = (body.props::<Immediate>(op).offset, body.operands(op).len() > 1);
            step.map(|[base, index, _]| {
                base.wrapping_add(if has_index { index } else { 0 }).wrapping_add_signed(offset)
            })
        }
        sw::SpaceCast => {
            let (from, to) = (step.space(body.operand(op, 0)), step.space(body.result(op)));
            step.map(|[pointer, ..]| program.cast(from, to, pointer))
        }
        sw::AddressOf => {
            let address = program.address_of(step.code.symbol, body.props::<SymbolName>(op).name);
            step.point_to(|_, _, _| address.clone())
        }
        opcode @ (sw::Alloca | sw::DynamicAlloca) => {
            let Allocation { size, align } = body.props(op);
            step.point_to(|step, lane, thread| {
                let size = if opcode == sw::Alloca { size.into() } else { step.bits(0, lane) };
                step.memory.push_stack(thread, size, align.map_or(16, |align| align.bytes())).map(on_stack)
            })
        }
        sw::StackSave => step.point_to(|step, _, thread| Ok(on_stack(step.memory.stack_top(thread)))),
        sw::StackRestore => {
            step.each_thread(|step, lane, thread| step.memory.set_stack_top(thread, low(step.bits(0, lane), 32)))
        }
        sw::MemCopy | sw::MemMove => copy(step, false),
        sw::MemSet => copy(step, true),
        sw::Fence => Ok(()),
        _ => return None,
    })
}
