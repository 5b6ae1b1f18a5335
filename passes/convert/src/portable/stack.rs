//! Allocations on a thread's stack.

use rustc_hash::FxHashSet;
use stepwell_dialects::sw::{self, Allocation};
use stepwell_dialects::{Emit, Space, arith, func, memref};
use stepwell_ir::{Align, Body, Build, Builder, Op, Props, Result, Type, Value};

use super::Lowering;

impl Lowering<'_, '_> {
    /// Memory that is the same each time that the op runs.
    pub(super) fn allocate(&mut self, b: &mut Builder<'_>, bytes: u64, align: Align, ty: Type) -> Result<Value> {
        let allocation = Allocation { size: crate::types::checked_size(bytes)? as u32, align: Some(align) };
        let op = b.body.create(sw::Alloca, &[], &[Space::PRIVATE.pointer()], allocation.pack(), b.loc);
        self.allocas.push(op);
        Ok(b.convert(sw::SpaceCast, b.body.result(op), ty))
    }

    /// Memory for `count` objects of `size` bytes, new each time that the op runs.
    pub(super) fn allocate_anew(&self, b: &mut Builder<'_>, count: Value, size: u64, align: Align, ty: Type) -> Value {
        let count = b.resize(count, self.types.layout.index_type(Space::PRIVATE), false);
        let (bytes, allocation) =
            (b.apply_int(arith::MulI, count, size as i64), Allocation { size: 0, align: Some(align) });
        let private = b.build_as(Space::PRIVATE.pointer(), sw::DynamicAlloca { bytes, allocation });
        b.convert(sw::SpaceCast, private, ty)
    }
}

/// Whether something derived from a `memref.alloca` outside the entry block may go round a loop.
pub fn carries_allocas(body: &Body) -> bool {
    if !body.may_hold(&[memref::Alloca]) {
        return false;
    }
    let (cfg, mut derived, mut has_escaped) = (body.graph(), FxHashSet::default(), false);
    for &block in &cfg.order()[1..] {
        for &op in body.ops(block) {
            if body.opcode(op) == memref::Alloca || body.operands(op).iter().any(|operand| derived.contains(operand)) {
                has_escaped |= lets_escape(body, op, &derived);
                derived.extend(body.results(op).filter(|&result| body.ty(result).element().scalar_bits().is_none()));
            }
        }
        for (index, successor) in body.block_successors(block).iter().enumerate() {
            let goes_back = cfg.number(successor.block) <= cfg.number(block);
            if has_escaped && goes_back {
                return true;
            }
            for (value, &arg) in
                body.successor_args(body.terminator(block), index).iter().zip(body.block_args(successor.block))
            {
                if derived.contains(value) && goes_back {
                    return true;
                }
                derived.extend(derived.contains(value).then_some(arg));
            }
        }
    }
    false
}

/// Whether an op puts the address of one of `allocations` where it cannot be followed: in an integer or in memory.
fn lets_escape(body: &Body, op: Op, allocations: &FxHashSet<Value>) -> bool {
    match body.opcode(op) {
        memref::Address => true,
        memref::Store => allocations.contains(&body.operands(op)[0]),
        // A callee may hand back an integer, or keep the address in memory that outlives the round.
        func::Call => true,
        _ => false,
    }
}
