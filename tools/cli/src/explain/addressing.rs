//! Words for the form that `fold-address-modes` has given each access, and for what it could not fold.

use stepwell::dialects::memory::MemoryOp;
use stepwell::dialects::{Constants, DataLayout, PointerType, arith, ptr, sw};
use stepwell::ir::{Body, Module, Op, Value};
use stepwell::passes::{AddressForm, MemoryUse, Target};

use super::Line;

pub(super) fn describe(module: &Module, target: &dyn Target) -> Vec<Line> {
    let layout = DataLayout::of(module);
    let line = |(body, op): (&Body, Op)| {
        let MemoryOp { address, ty, access, .. } = MemoryOp::of(body, op)?;
        let (opcode, space, bytes) = (body.opcode(op), body.ty(address).space()?, layout.store_size(ty));
        let query = MemoryUse { opcode, space, bytes, align: access.align_for(bytes), access, is_uniform: false };
        let folded =
            body.def_op(address).and_then(|op| Some((body.view::<sw::Address>(op)?, body.operands(op).len() > 1)));
        let form = match folded {
            Some((folded, true)) => format!("uniform base + 32-bit index + {}", folded.immediate.offset),
            Some((folded, false)) => format!("base + {}", folded.immediate.offset),
            None => "base".to_owned(),
        };
        let reason =
            left_over(body, folded.map_or(address, |(folded, _)| folded.base), &query, target).unwrap_or_default();
        let line = module.cx.position(body.loc(op)).map_or(0, |position| position.line);
        Some((
            line,
            format!("line {line}: {} of {bytes} bytes in space {}: [{form}]{reason}", body.info(op).name, space.0),
        ))
    };
    let ops = module.definitions().map(|id| module.body(id)).flat_map(|body| body.root_ops().map(move |op| (body, op)));
    ops.filter_map(line).collect()
}

/// Why the base still holds a constant, if it does.
fn left_over(body: &Body, base: Value, access: &MemoryUse, target: &dyn Target) -> Option<String> {
    let mut term = body.defined_by::<ptr::PtrAdd>(base)?.offset;
    if let Some(offset) = body.const_int(term) {
        let form = AddressForm { uniform_base: false, has_index: false, offset, base_in_bounds: true };
        let why = if target.address_fits(access, &form) {
            "the address without it may lie outside the object"
        } else {
            "it does not fit the instruction"
        };
        return Some(format!("; {offset} is added apart, as {why}"));
    }
    let mut is_extended = false;
    while let Some(op) = body
        .def_op(term)
        .filter(|&op| matches!(body.opcode(op), arith::ShLI | arith::MulI | arith::ExtSI | arith::ExtUI))
    {
        (term, is_extended) = (body.operand(op, 0), is_extended || body.operands(op).len() == 1);
    }
    let addend = body.const_int(body.defined_by::<arith::AddI>(term).filter(|_| is_extended)?.rhs)?;
    Some(format!("; {addend} stays inside the index, as the narrow add may wrap"))
}
