//! What would be left of a loop if it were fully unrolled and simplified.

use rustc_hash::FxHashMap;
use stepwell_dialects::memory::MemoryOp;
use stepwell_dialects::{Constants, PointerType, Space, arith, cf, ptr, sw};
use stepwell_ir::{Block, Body, Edge, Op, Traits, Value};

/// A longer array would not fit in registers.
const MAX_ARRAY_BYTES: u32 = 512;

pub struct Estimate {
    /// About how many ops of each copy are left once the counters are constants.
    pub lasting_ops: u64,
    /// Whether a private array may then live in registers.
    pub frees_array: bool,
}

/// What a value of a loop becomes in each copy of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unrolled {
    Constant,
    /// A value that all copies share.
    Shared,
    /// A shared value plus a constant, which is most often part of an address.
    Offset,
    Own,
}

/// `entry` and `latch` are the two edges to the first of the loop's blocks.
pub fn estimate(body: &Body, blocks: &[Block], entry: Edge, latch: Edge) -> Estimate {
    use Unrolled::*;
    let mut kinds = FxHashMap::default();
    for &block in blocks {
        kinds.extend(body.block_args(block).iter().map(|&arg| (arg, Own)));
    }
    for ((&arg, &first), &next) in body.block_args(blocks[0]).iter().zip(entry.args(body)).zip(latch.args(body)) {
        let steps = |op| matches!(*body.operands(op), [own, step] if own == arg && body.const_int(step).is_some());
        if body.def_op(next).is_some_and(steps) {
            kinds.insert(arg, if body.const_int(first).is_some() { Constant } else { Offset });
        }
    }
    let mut frees_array = false;
    let lasts = |&op: &Op| {
        let kind = |value: &Value| match kinds.get(value) {
            None if body.const_bits(*value).is_some() => Constant,
            known => known.copied().unwrap_or(Shared),
        };
        frees_array |= MemoryOp::of(body, op)
            .is_some_and(|access| kind(&access.address) != Own && is_in_small_array(body, access.address));
        let operands = body.own_operands(op).iter().map(kind);
        let (least, most) = (operands.clone().min().unwrap_or(Shared), operands.max().unwrap_or(Shared));
        let varies = body.own_operands(op).iter().any(|value| kinds.get(value).is_some_and(|&kind| kind != Shared));
        let own = match body.opcode(op) {
            cf::Br => Shared,
            cf::CondBr | cf::Switch if most == Constant => Constant,
            _ if !body.traits(op).contains(Traits::PURE) || most == Own => Own,
            _ if !varies => Shared,
            _ if most == Constant => Constant,
            arith::AddI | arith::SubI | arith::ExtSI | arith::ExtUI | arith::TruncI | ptr::PtrAdd => Offset,
            arith::MulI | arith::ShLI | arith::OrI if least == Constant => Offset,
            _ => Own,
        };
        kinds.extend(body.results(op).map(|result| (result, own)));
        own == Own
    };
    let lasting_ops = blocks.iter().flat_map(|&block| body.ops(block)).copied().filter(lasts).count() as u64;
    Estimate { lasting_ops, frees_array }
}

fn is_in_small_array(body: &Body, address: Value) -> bool {
    const MAX_ADDS: usize = 6;
    let bases = std::iter::successors(Some(address), |&sum| Some(body.defined_by::<ptr::PtrAdd>(sum)?.base));
    let array = || bases.take(MAX_ADDS).find_map(|base| body.defined_by::<sw::Alloca>(base));
    body.ty(address).space() == Some(Space::PRIVATE)
        && array().is_none_or(|array| array.allocation.size <= MAX_ARRAY_BYTES)
}
