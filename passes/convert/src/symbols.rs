//! Makes the device code a flat module of `func.func` and `sw.global`. If there is a `gpu.module`, all else is host code.

use stepwell_dialects::func::{self, key};
use stepwell_dialects::global::{Global, Linkage};
use stepwell_dialects::{DataLayout, attr_text, gpu, llvm, memref, sw};
use stepwell_ir::{Attr, Attrs, Block, Body, Context, Loc, Module, Result, Symbol, SymbolId, Traits, Type, bail, text};
use stepwell_passes::{Env, Pass};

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

pub fn llvm_linkage(cx: &Context, symbol: &Symbol) -> Result<Linkage> {
    Ok(match symbol.attrs.get(cx, "linkage").and_then(|linkage| attr_text(cx, linkage, "#llvm.linkage<")) {
        None => Linkage::External,
        Some("private") => Linkage::Internal,
        Some("linkonce") => Linkage::Weak,
        Some("available_externally") => Linkage::LinkOnceOdr,
        Some(name) if let Some(linkage) = Linkage::from_name(name) => linkage,
        Some(name) => bail!(symbol.loc, "`{name}` symbols are not supported"),
    })
}

/// The attributes that the back ends read, under our keys.
fn function_attrs(cx: &Context, symbol: &Symbol) -> Result<Attrs> {
    let mut attrs = Attrs::default();
    for entry in &symbol.attrs.0 {
        let as_text = || cx.string_attr(cx.as_int(entry.value).unwrap_or(0).to_string());
        let (name, value) = match cx.str(entry.name) {
            "nvvm.kernel" | "rocdl.kernel" => (key::KERNEL, cx.unit_attr()),
            "CConv" if attr_text(cx, entry.value, "#llvm.cconv<").is_some_and(|name| name.contains("kernel")) => {
                (key::KERNEL, cx.unit_attr())
            }
            "known_block_size" | "nvvm.reqntid" | "rocdl.reqd_work_group_size" => (key::BLOCK_SIZE, entry.value),
            "nvvm.maxntid" => (key::MAX_THREADS, entry.value),
            "rocdl.flat_work_group_size" | "rocdl.max_flat_work_group_size" => {
                let most = cx.as_str(entry.value).and_then(|range| range.split(',').nth(1)?.trim().parse().ok());
                (key::MAX_THREADS, cx.ints_attr(Type::I32, [most.or(cx.as_int(entry.value)).unwrap_or(1024)]))
            }
            "rocdl.waves_per_eu" => ("amdgpu-waves-per-eu", as_text()),
            name @ ("nvvm.minctasm" | "nvvm.maxnreg") => (name, as_text()),
            "nvvm.cluster_max_blocks" => ("nvvm.maxclusterrank", as_text()),
            name @ "nvvm.cluster_dim" => {
                let sizes: Vec<_> = cx.as_ints(entry.value).unwrap_or_default().iter().map(i64::to_string).collect();
                (name, cx.string_attr(sizes.join(",")))
            }
            "passthrough" => {
                for &item in cx.as_array(entry.value).unwrap_or_default() {
                    pass_through(cx, &mut attrs, item, symbol.loc)?;
                }
                continue;
            }
            "always_inline" => (key::ALWAYS_INLINE, entry.value),
            "denormal_fp_math" => (key::DENORMALS, entry.value),
            "denormal_fp_math_f32" => (key::DENORMALS_F32, entry.value),
            name @ (key::KERNEL
            | key::BLOCK_SIZE
            | key::TYPE
            | key::NO_INLINE
            | "arg_attrs"
            | "res_attrs"
            | "sym_visibility") => (name, entry.value),
            name if name.starts_with("sw.") || name.starts_with("amdgpu-") => (name, entry.value),
            name @ ("nvvm.maxclusterrank" | key::DENORMALS | key::DENORMALS_F32) => (name, entry.value),
            // These only allow what we need not do.
            "rocdl.uniform_work_group_size" | "rocdl.unsafe_fp_atomics" => continue,
            name if name.starts_with("nvvm.") || name.starts_with("rocdl.") || name == "denormal_fpenv" => {
                bail!(symbol.loc, "the function attribute `{name}` is not supported")
            }
            // MLIR has its own attribute for more and more of LLVM's keywords.
            name => {
                func::set_keyword_attribute(cx, &mut attrs, name, symbol.loc)?;
                continue;
            }
        };
        attrs.set(cx, name, value);
    }
    Ok(attrs)
}

/// One of LLVM's attributes: a word, or a key and a value.
fn pass_through(cx: &Context, attrs: &mut Attrs, item: Attr, loc: Loc) -> Result<()> {
    match (cx.as_str(item), cx.as_array(item)) {
        (Some(word), _) => func::set_keyword_attribute(cx, attrs, word, loc)?,
        (_, Some(&[name, value])) if let (Some(name), Some(value)) = (cx.as_str(name), cx.as_str(value)) => {
            func::set_string_attribute(cx, attrs, name, value)
        }
        _ => {}
    }
    Ok(())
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
