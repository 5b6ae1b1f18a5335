//! Wraps in a loop each op that needs a uniform operand but has a divergent one. Every round serves the lanes that
//! agree with the first active lane.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{DataLayout, Emit, PointerType, math, rocdl, sw};
use stepwell_ir::{Block, Body, Build, Builder, Op, Opcode, Result, Rewrite, Type, Value, rewrite};
use stepwell_passes::Function;
use stepwell_passes::analysis::Uniformity;

use crate::select::buffers::BufferAccess;

const WITH_SCALAR_OPERANDS: [Opcode; 7] = [
    sw::CallIndirect,
    sw::DynamicAlloca,
    rocdl::BufferLoad,
    rocdl::BufferStore,
    rocdl::BufferAtomic,
    rocdl::RawBuffer,
    rocdl::StructBuffer,
];

/// The operands of an op that must be in scalar registers.
fn scalar_operands(body: &Body, op: Op) -> [Option<usize>; 2] {
    match body.opcode(op) {
        sw::CallIndirect | sw::DynamicAlloca => [Some(0), None],
        _ => BufferAccess::of(body, op).map_or([None; 2], |access| [Some(access.resource), Some(access.scalar_offset)]),
    }
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    let (body, layout) = (&mut *function.body, function.layout);
    let has_operands = |op| scalar_operands(body, op)[0].is_some();
    if !body.may_hold(&WITH_SCALAR_OPERANDS) || !body.root_ops().any(has_operands) {
        return Ok(());
    }
    let uniformity = Uniformity::new(body, function.symbol);
    let is_served = |&block: &Block| {
        let mut operands = body
            .ops(block)
            .iter()
            .flat_map(|&op| scalar_operands(body, op).into_iter().flatten().map(move |index| (op, index)));
        operands.all(|(op, index)| uniformity.is_uniform_in(body.operand(op, index), block))
    };
    if uniformity.nesting().is_some_and(|nesting| nesting.order().iter().all(is_served)) {
        return Ok(());
    }
    let mut current = None;
    rewrite(body, |builder, op| {
        // Blocks that this pass makes are unknown to the analysis, and stand for the one that they were split from.
        let block =
            current.filter(|&(split, _)| split == builder.block).map_or(builder.block, |(_, original)| original);
        let is_divergent = |index: &usize| !uniformity.is_uniform_in(builder.body.operand(op, *index), block);
        let divergent: Vec<usize> =
            scalar_operands(builder.body, op).into_iter().flatten().filter(is_divergent).collect();
        if divergent.is_empty() {
            return Ok(Rewrite::Keep);
        }
        let outcome = if builder.body.opcode(op) == sw::DynamicAlloca {
            let bytes = wave_maximum(builder, builder.body.operand(op, 0));
            builder.body.operands_mut(op)[0] = bytes;
            Rewrite::Keep
        } else {
            serve_in_turns(builder, layout, op, &divergent);
            Rewrite::Erase
        };
        current = Some((builder.block, block));
        Ok(outcome)
    })
}

fn serve_in_turns(builder: &mut Builder<'_>, layout: &DataLayout, op: Op, divergent: &[usize]) {
    let types: Vec<Type> = builder.body.results(op).map(|result| builder.ty(result)).collect();
    let [header, serve, latch, after] =
        [&[][..], &[], &types, &[]].map(|types| builder.body.add_block(Body::ROOT, types));
    builder.jump(header, &[]);
    builder.block = header;
    let (mut operands, mut agrees) = (builder.body.operands(op).to_vec(), builder.int(Type::I1, 1));
    for &index in divergent {
        let value = operands[index];
        operands[index] = builder.build(rocdl::ReadFirstLane { value });
        let [own, first] = [value, operands[index]].map(|value| integer_parts(builder, layout, value));
        for (own, first) in own.into_iter().zip(first) {
            let is_equal = builder.compare(IntPredicate::Eq, own, first);
            agrees = builder.and(agrees, is_equal);
        }
    }
    let unspecified: Vec<Value> = types.iter().map(|&ty| builder.poison(ty)).collect();
    builder.branch_if(agrees, (serve, &[]), (latch, &unspecified));
    builder.block = serve;
    let served = builder.op(builder.body.opcode(op), &operands, &types, builder.body.raw_props(op));
    builder.body.set_attrs(served, builder.body.attrs(op));
    let results: Vec<Value> = builder.body.results(served).collect();
    builder.jump(latch, &results);
    builder.block = latch;
    builder.branch_if(agrees, (after, &[]), (header, &[]));
    builder.block = after;
    for (index, old) in builder.body.results(op).enumerate() {
        builder.body.replace_value(old, builder.body.block_args(latch)[index]);
    }
}

/// The bits of a value, as integers of at most 64 bits.
fn integer_parts(builder: &mut Builder<'_>, layout: &DataLayout, value: Value) -> Vec<Value> {
    let (ty, bits) = (builder.ty(value), layout.bits(builder.ty(value)));
    let value = if ty.is_pointer() { builder.convert(sw::PtrToInt, value, Type::int(bits)) } else { value };
    if bits <= 64 {
        return vec![value];
    }
    let parts = builder.bitcast(value, Type::I64.vector(bits / 64));
    (0..bits / 64).map(|lane| builder.extract(parts, lane)).collect()
}

/// The greatest of an unsigned value over the active lanes.
fn wave_maximum(builder: &mut Builder<'_>, value: Value) -> Value {
    let value = builder.resize(value, Type::I32, false);
    let [header, raise, after] = [&[Type::I32][..], &[], &[]].map(|types| builder.body.add_block(Body::ROOT, types));
    let (zero, greatest) = (builder.int(Type::I32, 0), builder.body.block_args(header)[0]);
    builder.jump(header, &[zero]);
    builder.block = header;
    let condition = builder.compare(IntPredicate::Ugt, value, greatest);
    let greater = builder.build_as(Type::I64, rocdl::Ballot { condition });
    let any = builder.compare_int(IntPredicate::Ne, greater, 0);
    builder.branch_if(any, (raise, &[]), (after, &[]));
    builder.block = raise;
    let lane = builder.apply(math::Cttz, &[greater]);
    let lane = builder.convert(arith::TruncI, lane, Type::I32);
    let raised = builder.build(rocdl::ReadLane { value, lane });
    builder.jump(header, &[raised]);
    builder.block = after;
    greatest
}
