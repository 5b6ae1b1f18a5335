//! Gives parameters and results of odd integer types the words that LLVM's calling convention gives them.
//!
//! `legalize` would pass such a value as it lies in memory. LLVM gives a word to each lane of a vector such as
//! `<4 x i4>`, and three words to an `i96`, not two limbs.

use stepwell_dialects::abi::{Param, ParamFlags, Signature};
use stepwell_dialects::{DataLayout, Emit, func, sw};
use stepwell_ir::{Body, Build, Builder, Op, Result, Rewrite, Type, Value, rewrite};
use stepwell_passes::Function;

use crate::select::calls::{RESULT_WORDS, by_value};

fn passed_type(ty: Type) -> Type {
    match (ty.lanes(), ty.element().int_bits()) {
        (Some(lanes), Some(bits @ ..32)) if !matches!(bits, 8 | 16) => Type::I32.vector(lanes),
        (None, Some(bits @ 65..)) if bits.div_ceil(32) % 2 == 1 => Type::I32.vector(bits.div_ceil(32)),
        _ => ty,
    }
}

/// Results that are too many for registers go through memory, and so keep their types.
fn returned_types(layout: &DataLayout, types: &[Type]) -> Vec<Type> {
    let words = |ty: Type| match layout.bits(ty.element()) {
        16 => layout.bits(ty).div_ceil(32),
        bits => ty.lanes().unwrap_or(1) * bits.div_ceil(32),
    };
    let fits = types.iter().map(|&ty| words(ty) as usize).sum::<usize>() <= RESULT_WORDS;
    types.iter().map(|&ty| if fits { passed_type(ty) } else { ty }).collect()
}

/// The type of the same shape as `odd` that has all the bits of `words`.
fn filled(odd: Type, words: Type) -> Type {
    if odd.is_vector() { words } else { Type::int(32 * words.lanes().unwrap_or(1)) }
}

fn send(builder: &mut Builder<'_>, values: &[Value], params: &[Param], types: &[Type]) -> Vec<Value> {
    let each = |((&value, param), &ty): ((&Value, &Param), &Type)| match builder.ty(value) {
        own if own == ty => value,
        own => {
            let wide = builder.resize(value, filled(own, ty), param.flags.contains(ParamFlags::SIGNEXT));
            builder.bitcast(wide, ty)
        }
    };
    values.iter().zip(by_value(params)).zip(types).map(each).collect()
}

/// Replaces `old` by what the value `passed` holds.
fn receive(builder: &mut Builder<'_>, old: Value, mut passed: Value) {
    let (own, ty) = (builder.ty(old), builder.ty(passed));
    if own != ty {
        let wide = builder.bitcast(passed, filled(own, ty));
        passed = builder.resize(wide, own, false);
    }
    builder.body.replace_value(old, passed);
}

fn is_odd_call(body: &Body, op: Op) -> bool {
    let is_odd = |value| passed_type(body.ty(value)) != body.ty(value);
    matches!(body.opcode(op), func::Call | sw::CallIndirect)
        && body.operands(op).iter().copied().chain(body.results(op)).any(is_odd)
}

fn call(builder: &mut Builder<'_>, layout: &DataLayout, op: Op) {
    let body = &*builder.body;
    let (signature, arguments) = (Signature::of_call(body, op), sw::call_arguments(body, op).to_vec());
    let inputs: Vec<Type> = arguments.iter().map(|&value| passed_type(body.ty(value))).collect();
    let results = returned_types(layout, &body.results(op).map(|value| body.ty(value)).collect::<Vec<_>>());
    let mut operands = body.operands(op)[..body.operands(op).len() - arguments.len()].to_vec();
    operands.extend(send(builder, &arguments, &signature.params, &inputs));
    let new = builder.op(builder.body.opcode(op), &operands, &results, builder.body.raw_props(op));
    builder.body.set_attrs(new, builder.body.attrs(op));
    builder.body.results(op).zip(builder.body.results(new)).for_each(|(old, passed)| receive(builder, old, passed));
}

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    let (cx, body, layout) = (function.cx, &mut *function.body, function.layout);
    let (inputs, results) = func::types(cx, function.symbol);
    let is_odd = inputs.iter().chain(results).any(|&ty| passed_type(ty) != ty) && !func::is_kernel(cx, function.symbol);
    let has_odd_call =
        body.may_hold(&[func::Call, sw::CallIndirect]) && body.root_ops().any(|op| is_odd_call(body, op));
    if !is_odd && !has_odd_call {
        return Ok(());
    }
    let (signature, results) = (Signature::of_function(cx, function.symbol), returned_types(layout, results));
    if is_odd {
        let inputs: Vec<Type> = inputs.iter().map(|&ty| passed_type(ty)).collect();
        func::set_types(cx, &mut function.symbol.attrs, &inputs, &results);
        if body.is_declaration() {
            return Ok(());
        }
        let block = body.entry();
        let (args, ops) = (std::mem::take(body.block_args_mut(block)), std::mem::take(body.ops_mut(block)));
        for (old, ty) in args.into_iter().zip(inputs) {
            let passed = body.add_block_arg(block, ty);
            receive(&mut Builder { body, block, loc: function.symbol.loc }, old, passed);
        }
        body.ops_mut(block).extend(ops);
    }
    rewrite(body, |builder, op| {
        if is_odd_call(builder.body, op) {
            call(builder, layout, op);
            return Ok(Rewrite::Erase);
        }
        if is_odd && builder.body.opcode(op) == func::Return {
            let values = builder.body.operands(op).to_vec();
            let values = send(builder, &values, &signature.results, &results);
            builder.body.set_operands(op, &values);
        }
        Ok(Rewrite::Keep)
    })
}
