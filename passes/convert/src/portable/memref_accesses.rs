//! The ops that read and write a memref's elements.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::memory::{Access, AtomicKind, Ordering};
use stepwell_dialects::memref::{self, Update};
use stepwell_dialects::{Emit, sw};
use stepwell_ir::{Body, Build, Builder, Op, Opcode, Result, Type, Value, bail};

use super::{Lowering, Values};
use crate::globals::alignment;
use crate::types::MemRef;

impl Lowering<'_, '_> {
    pub(super) fn access(&self, b: &mut Builder<'_>, op: Op, operands: &[Value]) -> Result<Values> {
        let (named, indices) = operands.split_at(b.body.info(op).operands.len());
        let (address, element) = self.address(b, op, named[named.len() - 1], indices, true)?;
        let attr = |key| b.body.attr(op, key);
        let align = alignment(self.cx, attr("alignment")).unwrap_or(self.types.layout.align(element));
        let access = Access {
            nontemporal: attr("nontemporal").and_then(|flag| self.cx.as_int(flag)).is_some_and(|flag| flag != 0),
            ..Access::aligned(align)
        };
        let ty = b.ty(if let [value, _] = *named { value } else { b.body.result(op) });
        let is_dense = ty == element
            || ty.element() == element
                && self.types.layout.bits(element) == 8 * self.types.layout.stride(element) as u32;
        b.body.require(op, is_dense, "needs lanes of the memref's element type, in whole bytes")?;
        let result = match *named {
            [value, _] if b.body.opcode(op) == memref::AtomicRmw => Some(update(b, op, address, value, access)),
            [value, _] => {
                b.store(value, address, access);
                None
            }
            _ => Some(b.load(ty, address, access)),
        };
        Ok(result.into_iter().collect())
    }

    pub(super) fn copy(&self, b: &mut Builder<'_>, op: Op, source: Value, target: Value) -> Result<()> {
        let mut ends = Values::new();
        for memref in [target, source] {
            let ty = MemRef::of(self.cx, b.ty(memref))?;
            let packed =
                ty.sizes.iter().zip(&ty.strides).rev().try_fold(1i64, |inner, (&size, &stride)| {
                    inner.checked_mul(size.filter(|_| stride == Some(inner))?)
                });
            let Some(count) = packed else { bail!(b.loc, "`memref.copy` needs contiguous memrefs of a static shape") };
            let origin = vec![b.int(Type::I64, 0); ty.sizes.len()];
            ends.push(self.address(b, op, memref, &origin, true)?.0);
            if ends.len() == 2 {
                ends.push(b.int(Type::I64, count.wrapping_mul(self.types.layout.stride(ty.element) as i64)));
                sw::transfer(b, sw::MemCopy, &ends, [Some(self.types.layout.align(ty.element)); 2], false);
            }
        }
        Ok(())
    }
}

fn update(b: &mut Builder<'_>, op: Op, address: Value, value: Value, access: Access) -> Value {
    let access = Access { ordering: Ordering::AcqRel, ..access };
    let kind = match b.body.props::<memref::Atomic>(op).kind {
        Update::MulF => return update_in_loop(b, arith::MulF, address, value, access),
        Update::MulI => return update_in_loop(b, arith::MulI, address, value, access),
        Update::AddF => AtomicKind::AddF,
        Update::AddI => AtomicKind::Add,
        Update::And => AtomicKind::And,
        Update::Or => AtomicKind::Or,
        Update::Xor => AtomicKind::Xor,
        Update::Assign => AtomicKind::Exchange,
        Update::MaximumF => AtomicKind::MaximumF,
        Update::MinimumF => AtomicKind::MinimumF,
        Update::MaxNumF => AtomicKind::MaxNumF,
        Update::MinNumF => AtomicKind::MinNumF,
        Update::MaxS => AtomicKind::MaxS,
        Update::MinS => AtomicKind::MinS,
        Update::MaxU => AtomicKind::MaxU,
        Update::MinU => AtomicKind::MinU,
    };
    b.build(sw::AtomicRmw { address, value, access: Access { kind, ..access } })
}

fn update_in_loop(b: &mut Builder<'_>, combine: Opcode, address: Value, value: Value, access: Access) -> Value {
    let (ty, bits) = (b.ty(value), Type::int(b.ty(value).scalar_bits().unwrap_or(32)));
    let (retry, done) = (b.body.add_block(Body::ROOT, &[bits]), b.body.add_block(Body::ROOT, &[]));
    let first = b.load(bits, address, Access { ordering: Ordering::Monotonic, ..access });
    b.jump(retry, &[first]);
    b.block = retry;
    let expected = b.body.block_args(retry)[0];
    let old = b.bitcast(expected, ty);
    let new = b.apply(combine, &[old, value]);
    let new = b.bitcast(new, bits);
    let found = b.build(sw::CompareExchange { address, expected, new, access });
    let has_stored = b.compare(IntPredicate::Eq, found, expected);
    b.branch_if(has_stored, (done, &[]), (retry, &[found]));
    b.block = done;
    old
}
