//! Upstream's `nvvm` and `rocdl` dialects, as the targets' intrinsics.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::vendor::nvvm::{self, ShuffleKind, Shuffling, Voting};
use stepwell_dialects::vendor::rocdl;
use stepwell_dialects::{self as dialects, Emit, intrinsic};
use stepwell_ir::{Build, Builder, Op, Result, Type, Value, bail};

use super::{Lowering, Values, refuse};

impl Lowering<'_, '_> {
    pub(super) fn vendor(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Values> {
        let (hardware, opcode, name) = (self.hardware()?, b.body.opcode(op), b.body.info(op).name);
        if hardware.is_amd != (opcode.slot() == rocdl::SLOT) {
            bail!(b.loc, "`{name}` is for another vendor than the target");
        }
        let (operands, axis) =
            (Values::from_slice(b.body.operands(op)), ["x", "y", "z"].iter().position(|axis| name.ends_with(axis)));
        let ty = b.body.results(op).next().map(|result| b.ty(result));
        let register = match (opcode, axis) {
            (nvvm::Barrier0 | rocdl::Barrier, _) => {
                hardware.barrier(b);
                return Ok(Values::new());
            }
            (nvvm::Shuffle, _) => return Ok(shuffle(b, b.body.props(op), &operands)),
            (rocdl::WorkgroupDimX | rocdl::WorkgroupDimY | rocdl::WorkgroupDimZ, Some(axis)) => {
                hardware.block_dim(b, axis)
            }
            (rocdl::GridDimX | rocdl::GridDimY | rocdl::GridDimZ, Some(axis)) => hardware.grid_dim(b, axis),
            (rocdl::WavefrontSize, _) => b.int(Type::I32, hardware.warp_size),
            _ => {
                let intrinsic = match opcode {
                    nvvm::Vote => format!("llvm.nvvm.vote.{}.sync", b.body.props::<Voting>(op).kind.name()),
                    _ => format!("llvm.{}", name.replace("rocdl", "amdgcn").replace('_', ".")),
                };
                let Some((opcode, props)) = intrinsic::lookup(self.cx, &intrinsic) else { return refuse(b.body, op) };
                if ty.is_none() || !operands.is_empty() {
                    let new = b.op(opcode, &operands, ty.as_slice(), props);
                    return Ok(b.body.results(new).collect());
                }
                b.emit(opcode, &[], Type::I32, props)
            }
        };
        Ok(ty.map(|ty| b.resize(register, ty, false)).into_iter().collect())
    }
}

fn shuffle(b: &mut Builder<'_>, Shuffling { kind, has_flag }: Shuffling, operands: &[Value]) -> Values {
    use dialects::nvvm::{LaneId, ShflBfly, ShflDown, ShflIdx, ShflUp};
    let value = b.emit([ShflBfly, ShflUp, ShflDown, ShflIdx][kind as usize], operands, b.ty(operands[1]), 0);
    if !has_flag {
        return Values::from_slice(&[value]);
    }
    // The range check of `shfl.sync`, as the PTX manual defines it.
    let (lane, segments) = (b.emit(LaneId, &[], Type::I32, 0), b.apply_int(arith::ShRUI, operands[3], 8));
    let [offset, clamp, segments] =
        [operands[2], operands[3], segments].map(|field| b.apply_int(arith::AndI, field, 31));
    let (first, within) = (b.and(lane, segments), b.not(segments));
    let [bound, indexed] = [clamp, offset].map(|low| {
        let low = b.and(low, within);
        b.or(first, low)
    });
    let (source, predicate) = match kind {
        ShuffleKind::Up => (b.sub(lane, offset), IntPredicate::Sge),
        ShuffleKind::Down => (b.add(lane, offset), IntPredicate::Sle),
        ShuffleKind::Bfly => (b.xor(lane, offset), IntPredicate::Sle),
        ShuffleKind::Idx => (indexed, IntPredicate::Sle),
    };
    Values::from_slice(&[value, b.compare(predicate, source, bound)])
}
