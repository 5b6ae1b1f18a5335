//! Makes `byval` explicit. A parameter that is only read is read where it lies, and any other is copied to a local
//! variable. An argument is loaded, so that the call passes values.

use stepwell_dialects::abi::{self, ParamFlags, Passing, Signature};
use stepwell_dialects::memory::Access;
use stepwell_dialects::{Constants, Emit, Space, func, ptr, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{
    Align, Attrs, Body, Build, Builder, Cfg, Loc, Op, Result, Rewrite, Type, Value, bail, limits, rewrite,
};
use stepwell_passes::Function;

use crate::processor::{PARAMETERS, Processor};

/// The key of a unit attribute on what was a direct call. Its values no longer have the types of the callee's, but its
/// slots do.
pub const BY_NAME: &str = "nvptx.by_name";

pub fn run(function: &mut Function<'_>) -> Result<()> {
    let is_call = |body: &Body, op| matches!(body.opcode(op), func::Call | sw::CallIndirect);
    if function.body.may_hold(&[func::Call, sw::CallIndirect])
        && function.body.root_ops().any(|op| is_call(function.body, op))
    {
        rewrite(function.body, |b, op| if is_call(b.body, op) { load_arguments(b, op) } else { Ok(Rewrite::Keep) })?;
    }
    let signature = Signature::of_function(function.cx, function.symbol);
    if signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. } | Passing::ByRef { .. })) {
        place_parameters(function, &signature, function.env.target_as::<Processor>()?.ptx >= 77)?;
    }
    Ok(())
}

/// The offsets and types of the widest aligned pieces of an object.
fn pieces(size: u32, align: Align, loc: Loc) -> Result<Vec<(u32, Type)>> {
    let bytes_at = move |offset: u32| (align.bytes().min(8) as u32).min(1 << (size - offset).ilog2());
    let offsets = std::iter::successors((size > 0).then_some(0), move |&offset| {
        Some(offset + bytes_at(offset)).filter(|&next| next < size)
    });
    if offsets.clone().nth(limits::RESULTS).is_some() {
        bail!(loc, "an argument of {size} bytes is too large to pass by value");
    }
    Ok(offsets.map(|offset| (offset, Type::int(8 * bytes_at(offset)))).collect())
}

fn load_piece(b: &mut Builder<'_>, object: Value, offset: u32, ty: Type, align: Align) -> Value {
    let bytes = b.int(Type::I64, offset.into());
    let address = b.ptr_add(object, bytes);
    b.load(ty, address, Access::aligned(align.at_offset(offset.into())))
}

fn load_arguments(b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
    let (cx, mut signature) = (b.body.cx().clone(), Signature::of_call(b.body, op));
    let mut arguments = sw::call_arguments(b.body, op).to_vec().into_iter();
    let mut operands = b.body.operands(op)[..b.body.operands(op).len() - arguments.len()].to_vec();
    if !signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. })) {
        return Ok(Rewrite::Keep);
    }
    let mut attrs = Attrs::of(&cx, b.body.attrs(op));
    if let Some(call) = b.body.view::<func::Call>(op) {
        operands.push(
            b.build_as(Space::GENERIC.pointer(), sw::AddressOf { symbol: sw::SymbolName { name: call.callee.name } }),
        );
        b.body.set_opcode(op, sw::CallIndirect, 0);
        attrs.set(&cx, BY_NAME, cx.unit_attr());
    }
    for param in &mut signature.params {
        let own: Vec<Value> = arguments.by_ref().take(param.value_count()).collect();
        let Passing::ByVal { size, align } = param.passing else {
            operands.extend(own);
            continue;
        };
        let pieces = pieces(size, align, b.loc)?;
        operands.extend(pieces.iter().map(|&(offset, ty)| load_piece(b, own[0], offset, ty, align)));
        param.passing = Passing::Parts { size, align, offsets: pieces.iter().map(|piece| piece.0).collect() };
    }
    signature.write(&cx, &mut attrs);
    b.body.set_attrs(op, attrs.intern(&cx));
    b.body.set_operands(op, &operands);
    Ok(Rewrite::Keep)
}

/// By value: whether an entry argument is used for more than loads. Outside kernels their offsets must be constant.
fn needs_copy(body: &Body, is_kernel: bool) -> Vec<bool> {
    let (mut roots, mut needs_copy) = (vec![None; body.value_count()], vec![false; body.value_count()]);
    body.block_args(body.entry()).iter().for_each(|arg| roots[arg.index()] = Some(*arg));
    for &op in Cfg::reverse_postorder(body, Body::ROOT).iter().flat_map(|&block| body.ops(block)) {
        for (index, operand) in body.operands(op).iter().enumerate() {
            let Some(root) = roots[operand.index()] else { continue };
            match body.view::<ptr::PtrAdd>(op) {
                Some(add)
                    if body.ty(add.base) == body.ty(body.result(op))
                        && (is_kernel || body.const_int(add.offset).is_some()) =>
                {
                    roots[body.result(op).index()] = roots[add.base.index()];
                }
                _ if is_kernel && index == 1 && matches!(body.opcode(op), sw::MemCopy | sw::MemMove) => {}
                _ => needs_copy[root.index()] |= !body.view::<ptr::Load>(op).is_some_and(|load| load.access.is_plain()),
            }
        }
    }
    needs_copy
}

fn place_parameters(function: &mut Function<'_>, signature: &Signature, has_generic_address: bool) -> Result<()> {
    let (is_kernel, entry) = (func::is_kernel(function.cx, function.symbol), function.body.entry());
    let (needs_copy, ops) = (needs_copy(function.body, is_kernel), std::mem::take(function.body.ops_mut(entry)));
    let mut b = Builder { body: function.body, block: entry, loc: function.symbol.loc };
    for (param, values) in abi::with_values(&signature.params) {
        let (Passing::ByVal { size, align } | Passing::ByRef { size, align }) = param.passing else { continue };
        let (old, mut object) =
            (b.body.block_args(entry)[values.start], b.body.add_block_arg(entry, PARAMETERS.pointer()));
        b.body.block_args_mut(entry).swap_remove(values.start);
        let is_shared = param.flags.contains(ParamFlags::GRID_CONSTANT)
            || has_generic_address && param.flags.contains(ParamFlags::READONLY);
        if needs_copy[old.index()] && !(is_kernel && is_shared) {
            let copy = b.build_as(
                Space::PRIVATE.pointer(),
                sw::Alloca { allocation: sw::Allocation { size, align: Some(align) } },
            );
            copy_object(&mut b, copy, object, size, align, is_kernel)?;
            object = copy;
        }
        let pointer = b.convert(sw::SpaceCast, object, b.ty(old));
        b.body.replace_value(old, pointer);
    }
    b.body.ops_mut(entry).extend(ops);
    b.body.resolve_all();
    let inputs: Vec<Type> = b.body.block_args(entry).iter().map(|&arg| b.ty(arg)).collect();
    let results = func::types(function.cx, function.symbol).1;
    func::set_types(function.cx, &mut function.symbol.attrs, &inputs, results);
    Ok(())
}

/// A device function's parameters have no address, so its copy cannot be a loop.
fn copy_object(
    b: &mut Builder<'_>,
    copy: Value,
    object: Value,
    size: u32,
    align: Align,
    is_kernel: bool,
) -> Result<()> {
    if is_kernel {
        let bytes = b.int(Type::I32, size.into());
        sw::transfer(b, sw::MemCopy, &[copy, object, bytes], [Some(align); 2], false);
        return Ok(());
    }
    for (offset, ty) in pieces(size, align, b.loc)? {
        let (piece, bytes) = (load_piece(b, object, offset, ty, align), b.int(Type::I32, offset.into()));
        let address = b.ptr_add(copy, bytes);
        b.store(piece, address, Access::aligned(align.at_offset(offset.into())));
    }
    Ok(())
}
