//! The `gpu` dialect.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::global::Global;
use stepwell_dialects::gpu::{self, Along, ShuffleMode, Shuffling};
use stepwell_dialects::memory::Access;
use stepwell_dialects::vector::Combine;
use stepwell_dialects::{Emit, Space, attr_text};
use stepwell_ir::{Align, Build, Builder, Op, Opcode, Result, Rewrite, Type, Value, bail, limits};

use super::{Lowering, Values, refuse};
use crate::branches::when;
use crate::hardware::Hardware;

/// The warps of the largest block.
const MOST_WARPS: u64 = 32;

impl Lowering<'_, '_> {
    pub(super) fn gpu(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
        let (hardware, axis) = (self.hardware()?, b.body.props::<Along>(op).axis as usize);
        let operands = Values::from_slice(b.body.operands(op));
        if let Some(ty) = operands.first().map(|&value| b.ty(value)) {
            let is_movable = ty.element().scalar_bits().is_some() && self.types.layout.bits(ty) <= limits::INT_BITS;
            b.body.require(op, is_movable, "needs a number, or a short vector of them")?;
        }
        let index = match b.body.opcode(op) {
            gpu::ThreadId => hardware.thread_id(b, axis),
            gpu::BlockId => hardware.block_id(b, axis),
            gpu::BlockDim => hardware.block_dim(b, axis),
            gpu::GridDim => hardware.grid_dim(b, axis),
            gpu::GlobalId => hardware.global_id(b, axis),
            gpu::LaneId => hardware.lane_id(b),
            gpu::SubgroupSize => b.int(Type::I32, hardware.warp_size),
            gpu::SubgroupId => warps(b, hardware).0,
            gpu::NumSubgroups => warps(b, hardware).1,
            gpu::Barrier => {
                hardware.barrier(b);
                return Ok(Rewrite::Erase);
            }
            gpu::Shuffle => {
                let (value, is_valid) =
                    hardware.shuffle(b, b.body.props::<Shuffling>(op).mode, operands[0], operands[1], operands[2]);
                return self.define(b.body, op, &[value, is_valid]).map(|()| Rewrite::Erase);
            }
            gpu::SubgroupReduce => return self.reduce_warp(b, op, hardware).map(Rewrite::With),
            gpu::AllReduce => return self.reduce_block(b, op, hardware).map(Rewrite::With),
            _ => return refuse(b.body, op),
        };
        Ok(Rewrite::With(b.resize(index, Type::I64, false)))
    }

    fn combiner(&self, b: &Builder<'_>, op: Op) -> Result<Opcode> {
        let name = b.body.attr(op, "op").and_then(|name| attr_text(self.cx, name, gpu::REDUCE_PREFIX));
        let Some(kind) = name.and_then(Combine::from_name) else { bail!(b.loc, "a reduction needs a known `op`") };
        Ok(super::vector::combiner(kind, b.ty(b.body.operand(op, 0))))
    }

    /// As upstream's lowering does, this counts on all lanes being active.
    fn reduce_warp(&self, b: &mut Builder<'_>, op: Op, hardware: Hardware) -> Result<Value> {
        let number = |key| b.body.attr(op, key).and_then(|number| self.cx.as_int(number));
        let (size, stride) =
            (number("cluster_size").unwrap_or(hardware.warp_size), number("cluster_stride").unwrap_or(1));
        let fits = [size, stride].iter().all(|&n| (1..=64).contains(&n) && n.count_ones() == 1)
            && size * stride <= hardware.warp_size;
        b.body.require(op, fits, "needs a cluster whose size and stride are powers of two that fit a warp")?;
        let (combine, width) = (self.combiner(b, op)?, b.int(Type::I32, hardware.warp_size));
        Ok((0..size.ilog2()).fold(b.body.operand(op, 0), |total, step| {
            let offset = b.int(Type::I32, stride << step);
            let (other, _) = hardware.shuffle(b, ShuffleMode::Xor, total, offset, width);
            b.apply(combine, &[total, other])
        }))
    }

    /// Each warp leaves its total in shared memory. The first combines those, and leaves the result for all.
    fn reduce_block(&mut self, b: &mut Builder<'_>, op: Op, hardware: Hardware) -> Result<Value> {
        let (combine, value) = (self.combiner(b, op)?, b.body.operand(op, 0));
        let (ty, layout) = (b.ty(value), self.types.layout);
        let (stride, access) = (layout.stride(ty), Access::aligned(layout.align(ty)));
        let scratch = Global::new(Space::SHARED, (MOST_WARPS + 1) * stride, Align::of(stride).max(layout.align(ty)));
        let base = self.helper_variable(b, &format!("__all_reduce_{stride}"), &scratch)?;
        let slot = |b: &mut Builder<'_>, index: Value| {
            let offset = b.apply_int(arith::MulI, index, stride as i64);
            b.ptr_add(base, offset)
        };
        let store_if = |b: &mut Builder<'_>, zero: Value, total: Value, index: Value| {
            let is_first = b.compare_int(IntPredicate::Eq, zero, 0);
            when(b, is_first, [], |b| {
                let address = slot(b, index);
                b.store(total, address, access);
                []
            });
            hardware.barrier(b);
        };
        let ((thread, threads), (warp, warps), lane) =
            (hardware.flat_thread(b), warps(b, hardware), hardware.lane_id(b));
        let total = reduce_down(b, hardware, combine, value, thread, threads);
        store_if(b, lane, total, warp);
        let last = b.apply_int(arith::SubI, warps, 1);
        let index = b.apply(arith::MinUI, &[lane, last]);
        let address = slot(b, index);
        let partial = b.load(ty, address, access);
        let (total, end) =
            (reduce_down(b, hardware, combine, partial, lane, warps), b.int(Type::I32, MOST_WARPS as i64));
        store_if(b, thread, total, end);
        let address = slot(b, end);
        Ok(b.load(ty, address, access))
    }
}

/// The index of the thread's warp in its block, and the number of those.
fn warps(b: &mut Builder<'_>, hardware: Hardware) -> (Value, Value) {
    let ((thread, threads), shift) = (hardware.flat_thread(b), hardware.warp_size.ilog2().into());
    let padded = b.apply_int(arith::AddI, threads, hardware.warp_size - 1);
    (b.apply_int(arith::ShRUI, thread, shift), b.apply_int(arith::ShRUI, padded, shift))
}

/// Gives lane 0 the total of the lanes whose `index` is below `count`.
fn reduce_down(
    b: &mut Builder<'_>,
    hardware: Hardware,
    combine: Opcode,
    value: Value,
    index: Value,
    count: Value,
) -> Value {
    let width = b.int(Type::I32, hardware.warp_size);
    (0..hardware.warp_size.ilog2()).fold(value, |total, step| {
        let offset = b.int(Type::I32, 1 << step);
        let ((other, _), partner) = (hardware.shuffle(b, ShuffleMode::Xor, total, offset, width), b.add(index, offset));
        let (combined, exists) = (b.apply(combine, &[total, other]), b.compare(IntPredicate::Ult, partner, count));
        b.select(exists, combined, total)
    })
}
