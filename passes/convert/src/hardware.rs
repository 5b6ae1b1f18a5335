//! What a thread knows and does with others, in either target's intrinsics. Indices and sizes are `i32`.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::gpu::ShuffleMode;
use stepwell_dialects::memory::{Access, Ordering, Scope};
use stepwell_dialects::ptr::PtrAddFlags;
use stepwell_dialects::{Constants, Emit, Space, Vendor, nvvm, ptr, rocdl, sw};
use stepwell_ir::{Align, Build, Builder, Opcode, Result, Type, Value};
use stepwell_passes::Env;

/// The target, and the launches of the function being built.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub is_amd: bool,
    pub warp_size: i64,
    bounds: LaunchBounds,
}

impl Hardware {
    pub fn new(env: &Env<'_>, bounds: LaunchBounds) -> Result<Self> {
        let target = env.require_target()?;
        let is_amd = Vendor::of_triple(target.triple()) == Some(Vendor::Amd);
        Ok(Self { is_amd, warp_size: target.warp_size().into(), bounds })
    }

    fn register(self, b: &mut Builder<'_>, nvidia: Opcode, amd: Opcode) -> Value {
        b.emit(if self.is_amd { amd } else { nvidia }, &[], Type::I32, 0)
    }

    pub fn thread_id(self, b: &mut Builder<'_>, axis: usize) -> Value {
        self.register(
            b,
            [nvvm::TidX, nvvm::TidY, nvvm::TidZ][axis],
            [rocdl::WorkitemIdX, rocdl::WorkitemIdY, rocdl::WorkitemIdZ][axis],
        )
    }

    pub fn block_id(self, b: &mut Builder<'_>, axis: usize) -> Value {
        self.register(
            b,
            [nvvm::CtaidX, nvvm::CtaidY, nvvm::CtaidZ][axis],
            [rocdl::WorkgroupIdX, rocdl::WorkgroupIdY, rocdl::WorkgroupIdZ][axis],
        )
    }

    pub fn block_dim(self, b: &mut Builder<'_>, axis: usize) -> Value {
        match self.bounds.block_size {
            Some(size) => b.int(Type::I32, size[axis].into()),
            None if self.is_amd => hidden_argument(b, Type::I16, 12 + 2 * axis as u64),
            None => b.emit([nvvm::NtidX, nvvm::NtidY, nvvm::NtidZ][axis], &[], Type::I32, 0),
        }
    }

    pub fn grid_dim(self, b: &mut Builder<'_>, axis: usize) -> Value {
        if self.is_amd {
            return hidden_argument(b, Type::I32, 4 * axis as u64);
        }
        b.emit([nvvm::NctaidX, nvvm::NctaidY, nvvm::NctaidZ][axis], &[], Type::I32, 0)
    }

    /// The thread's index in the grid, as an `i64`.
    pub fn global_id(self, b: &mut Builder<'_>, axis: usize) -> Value {
        let parts = [self.block_id(b, axis), self.block_dim(b, axis), self.thread_id(b, axis)];
        let [block, size, thread] = parts.map(|part| b.resize(part, Type::I64, false));
        let flags = arith::Overflow { wrap: arith::Wrap::all() };
        let start = b.build(arith::MulI { lhs: block, rhs: size, flags });
        b.build(arith::AddI { lhs: start, rhs: thread, flags })
    }

    /// The thread's index among all of its block, and how many those are.
    pub fn flat_thread(self, b: &mut Builder<'_>) -> (Value, Value) {
        let (mut index, mut count) = (self.thread_id(b, 0), self.block_dim(b, 0));
        for axis in 1..3 {
            let (thread, size) = (self.thread_id(b, axis), self.block_dim(b, axis));
            let before = b.mul(thread, count);
            (index, count) = (b.add(index, before), b.mul(count, size));
        }
        (index, count)
    }

    pub fn lane_id(self, b: &mut Builder<'_>) -> Value {
        if !self.is_amd {
            return b.emit(nvvm::LaneId, &[], Type::I32, 0);
        }
        let (mask, zero) = (b.int(Type::I32, -1), b.int(Type::I32, 0));
        let low = b.apply(rocdl::MbcntLo, &[mask, zero]);
        b.apply(rocdl::MbcntHi, &[mask, low])
    }

    pub fn barrier(self, b: &mut Builder<'_>) {
        if self.is_amd {
            let fence =
                |ordering| sw::Fence { access: Access { ordering, scope: Scope::Workgroup, ..Access::default() } };
            b.build_op(&[], fence(Ordering::Release));
            b.op(rocdl::Barrier, &[], &[], 0);
            b.build_op(&[], fence(Ordering::Acquire));
        } else {
            let id = b.int(Type::I32, 0);
            b.op(nvvm::Barrier, &[id], &[], 0);
        }
    }

    /// Reads a number or a vector of them from another lane, and says whether that is one of the `width` lanes.
    pub fn shuffle(
        self,
        b: &mut Builder<'_>,
        mode: ShuffleMode,
        value: Value,
        offset: Value,
        width: Value,
    ) -> (Value, Value) {
        let lane = self.lane_id(b);
        let source = match mode {
            ShuffleMode::Xor => b.xor(lane, offset),
            ShuffleMode::Down => b.add(lane, offset),
            ShuffleMode::Up => b.sub(lane, offset),
            ShuffleMode::Idx => offset,
        };
        let is_whole = b.body.const_int(width) == Some(self.warp_size);
        // As upstream has it, a wave falls into groups of `width` lanes.
        let place = if self.is_amd && !is_whole && mode != ShuffleMode::Idx {
            let (groups, last) = (b.neg(width), b.apply_int(arith::SubI, width, 1));
            let (is_aligned, start) = (b.and(width, last), b.and(lane, groups));
            let (is_aligned, zero) = (b.compare_int(IntPredicate::Eq, is_aligned, 0), b.int(Type::I32, 0));
            let start = b.select(is_aligned, start, zero);
            b.sub(source, start)
        } else {
            source
        };
        let stays_inside = is_whole
            && mode == ShuffleMode::Xor
            && b.body.const_bits(offset).is_some_and(|bits| bits < self.warp_size as u64);
        let is_valid = if stays_inside { b.int(Type::I1, 1) } else { b.compare(IntPredicate::Ult, place, width) };
        let moved = if self.is_amd {
            let source = b.select(is_valid, source, lane);
            let address = b.apply_int(arith::ShLI, source, 2);
            by_words(b, value, |b, word| b.apply(rocdl::DsBpermute, &[address, word]))
        } else {
            let (all, lanes) = (b.int(Type::I32, -1), b.int(Type::I32, self.warp_size));
            let absent = b.sub(lanes, width);
            let mask = b.shr_u(all, absent);
            let clamp = if mode == ShuffleMode::Up { b.int(Type::I32, 0) } else { b.apply_int(arith::SubI, width, 1) };
            let opcode = [nvvm::ShflBfly, nvvm::ShflDown, nvvm::ShflUp, nvvm::ShflIdx][mode as usize];
            by_words(b, value, |b, word| b.apply(opcode, &[mask, word, offset, clamp]))
        };
        (moved, is_valid)
    }
}

/// A field of the arguments that AMD's runtime adds to a kernel's own, since version 5 of the code object.
fn hidden_argument(b: &mut Builder<'_>, ty: Type, offset: u64) -> Value {
    let (base, bytes) = (b.emit(rocdl::ImplicitArgPtr, &[], Space::CONSTANT.pointer(), 0), b.bits(Type::I64, offset));
    let address =
        b.build_as(b.ty(base), ptr::PtrAdd { base, offset: bytes, flags: PtrAddFlags::new(true, true, true) });
    let field = b.load(ty, address, Access { invariant: true, ..Access::aligned(Align::of(8).at_offset(offset)) });
    b.resize(field, Type::I32, false)
}

/// Applies `map` to each 32 bits of a number or a vector of them.
fn by_words(b: &mut Builder<'_>, value: Value, mut map: impl FnMut(&mut Builder<'_>, Value) -> Value) -> Value {
    let ty = b.ty(value);
    let bits = ty.element().scalar_bits().unwrap_or(32) * ty.lanes().unwrap_or(1);
    let (exact, padded, words) = (Type::int(bits), Type::int(bits.next_multiple_of(32)), bits.div_ceil(32));
    let mut whole = value;
    if exact != padded {
        whole = b.bitcast(whole, exact);
        whole = b.resize(whole, padded, false);
    }
    whole = b.bitcast(whole, if words == 1 { Type::I32 } else { Type::I32.vector(words) });
    whole = if words == 1 {
        map(b, whole)
    } else {
        let moved: Vec<_> = (0..words).map(|word| b.extract(whole, word)).collect();
        let moved: Vec<_> = moved.into_iter().map(|word| map(b, word)).collect();
        b.vector(&moved)
    };
    if exact != padded {
        whole = b.bitcast(whole, padded);
        whole = b.resize(whole, exact, false);
    }
    b.bitcast(whole, ty)
}
