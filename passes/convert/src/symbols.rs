//! Makes the device code a flat module of `func.func` and `sw.global`. If there is a `gpu.module`, all else is host code.

use stepwell_dialects::func::{self, key};
use stepwell_dialects::global::Global;
use stepwell_dialects::{DataLayout, gpu, llvm, memref, sw};
use stepwell_ir::{Attrs, Block, Body, Module, Result, Symbol, SymbolId, Traits, bail, text};
use stepwell_passes::{Env, Pass};

use crate::attributes::{function_attrs, llvm_linkage, llvm_visibility};
use crate::globals;
use crate::types::{MemRef, Types};

/// Keeps the device code, as one flat module.
pub const CONVERT_GPU_MODULE: Pass =
    Pass::module("convert-gpu-module", "Keeps the device code, as a flat module of func.func and sw.global", run);

fn run(module: &mut Module, _: &Env<'_>) -> Result<()> {
    let top = &module.top;
    if top.root_ops().all(|op| matches!(top.opcode(op), func::Func | sw::GlobalVariable)) {
        return Ok(());
    }
    let modules = top.all_ops().filter(|&op| top.opcode(op) == gpu::Module);
    let mut scopes: Vec<Block> = modules.map(|op| top.blocks(top.region(op, 0))[0]).collect();
    if scopes.is_empty() {
        scopes.push(module.root_scope());
    }
    let mut ids = Vec::new();
    while let Some(scope) = scopes.pop() {
        for &op in top.ops(scope) {
            match module.symbol_at(op) {
                Some(id) => ids.push(id),
                None if top.traits(op).contains(Traits::SYMBOL_TABLE) => scopes.extend(top.blocks(top.region(op, 0))),
                None => bail!(top.loc(op), "`{}` is not supported outside a function", text::op_name(top, op)),
            }
        }
    }
    ids.sort_by_key(SymbolId::index);
    ids.dedup();

    let (cx, layout) = (module.cx.clone(), DataLayout::of(module));
    let mut flat = Module { attrs: module.attrs.clone(), aliases: module.aliases.clone(), ..Module::new(&cx) };
    let mut types = Types::new(&cx, &layout);
    for id in ids {
        let symbol = Symbol { scope: flat.root_scope(), ..module.symbols[id].clone() };
        let (loc, body) = (symbol.loc, std::mem::replace(module.body_mut(id), Body::new(&cx)));
        add(&mut flat, &mut types, symbol, body).map_err(|error| error.or_at(loc))?;
    }
    *module = flat;
    // Only now can the heads of `llvm.func` be held against their blocks, calls and returns.
    stepwell_ir::verify(module)
}

fn add(flat: &mut Module, types: &mut Types<'_>, mut symbol: Symbol, mut body: Body) -> Result<()> {
    let cx = types.cx;
    match symbol.opcode {
        memref::Global => (symbol.attrs, symbol.opcode) = (globals::from_memref(types, &symbol)?, sw::GlobalVariable),
        llvm::Global => {
            (symbol.attrs, symbol.opcode) = (globals::from_llvm(types, &symbol, &body)?, sw::GlobalVariable);
            body = Body::new(cx);
        }
        gpu::Func => {
            declare_arrays(flat, types, &symbol, &mut body)?;
            (symbol.attrs, symbol.opcode) = (function_attrs(cx, &symbol)?, func::Func);
        }
        llvm::Func => {
            let ty = symbol.attrs.get(cx, key::TYPE).and_then(|ty| llvm::types::as_function(cx, cx.as_type(ty)?));
            let Some((inputs, result)) = ty else {
                bail!(symbol.loc, "functions with a variable number of arguments are not supported")
            };
            let mut attrs = function_attrs(cx, &symbol)?;
            func::set_types(cx, &mut attrs, &inputs, result.as_slice());
            llvm_linkage(cx, &symbol)?.write(cx, &mut attrs);
            llvm_visibility(cx, &symbol, &mut attrs);
            if body.is_declaration() {
                attrs.set(cx, "sym_visibility", cx.string_attr("private"));
            }
            (symbol.attrs, symbol.opcode) = (attrs, func::Func);
        }
        func::Func | sw::GlobalVariable => {}
        other => bail!(symbol.loc, "`{}` is not supported", cx.info(other).name),
    }
    flat.add(symbol, body).map(drop)
}

/// Turns the extra arguments of a `gpu.func` into globals in shared memory and into allocations.
fn declare_arrays(flat: &mut Module, types: &mut Types<'_>, function: &Symbol, body: &mut Body) -> Result<()> {
    let cx = types.cx;
    if body.is_declaration() {
        return Ok(());
    }
    let (entry, shared) = (body.entry(), function.attrs.int(cx, gpu::WORKGROUP_ARRAYS).unwrap_or(0) as usize);
    let arrays = body.block_args_mut(entry).split_off(func::types(cx, function).0.len());
    let mut ops = Vec::new();
    for (index, array) in arrays.into_iter().enumerate() {
        let (list, position) =
            index.checked_sub(shared).map_or(("workgroup_attrib_attrs", index), |at| ("private_attrib_attrs", at));
        let asked =
            function.attrs.get(cx, list).and_then(|list| cx.lookup(*cx.as_array(list)?.get(position)?, "llvm.align"));
        let mut attrs = Attrs::default();
        if index < shared {
            let memref = MemRef::of(cx, body.ty(array))?;
            let align = globals::alignment(cx, asked).unwrap_or(types.layout.align(memref.element));
            let global = Global::new(stepwell_dialects::Space::SHARED, memref.bytes(types.layout)?, align);
            let name = cx.ident(&format!("__wg_{}_{index}", cx.str(function.name)));
            flat.add(
                Symbol { opcode: sw::GlobalVariable, name, attrs: globals::internal(cx, &global), ..*function },
                Body::new(cx),
            )?;
            attrs.set(cx, "name", cx.symbol_attr(name));
        } else if let Some(align) = asked {
            attrs.set(cx, "alignment", align);
        }
        let op = body.create(
            if index < shared { memref::GetGlobal } else { memref::Alloca },
            &[],
            &[body.ty(array)],
            0,
            function.loc,
        );
        body.set_attrs(op, attrs.intern(cx));
        body.replace_value(array, body.result(op));
        ops.push(op);
    }
    body.ops_mut(entry).splice(..0, ops);
    body.resolve_all();
    Ok(())
}
