//! Inlines calls, callees first, and drops the symbols that nothing uses any more.

use stepwell_dialects::abi::{self, Passing, Signature};
use stepwell_dialects::func::{self, key};
use stepwell_dialects::global::{self, Global, Linkage};
use stepwell_dialects::{DataLayout, Emit, Space, sw};
use stepwell_ir::entity::SecondaryMap;
use stepwell_ir::{
    Block, Body, Build, Builder, Cfg, Ident, Module, Op, Result, Rewrite, SymbolId, Type, Value, rewrite,
};

use crate::copy::OpCopy;
use crate::{Env, OptLevel, Pass};

/// Inlines calls.
pub static INLINE: Pass =
    Pass::module("inline", "Inline small functions, those called once and those that ask for it", inline);

/// Drops unused symbols.
pub static SYMBOL_DCE: Pass =
    Pass::module("symbol-dce", "Remove the internal symbols and declarations that nothing uses", symbol_dce);

/// A function of up to this many ops is inlined at every call.
const SMALL: usize = 200;
/// Inlining adds at most this many ops for each that the module had, and `SPARE` more.
const GROWTH: usize = 16;
const SPARE: usize = 100_000;

/// The symbol that an op names.
fn named(body: &Body, op: Op) -> Option<Ident> {
    match body.opcode(op) {
        func::Call => Some(body.props::<func::Callee>(op).name),
        sw::AddressOf => Some(body.props::<sw::SymbolName>(op).name),
        _ => None,
    }
}

/// The symbols that each symbol names, once for each mention, by index.
fn references(module: &Module) -> Vec<Vec<SymbolId>> {
    let mut references = vec![Vec::new(); module.symbols.table_size()];
    for (id, symbol) in module.symbols.iter() {
        let body = module.body(id);
        let relocations =
            if symbol.opcode == sw::GlobalVariable { Global::of(&module.cx, symbol).relocations } else { Vec::new() };
        let mut note = |name| references[id.index()].extend(module.symbols.lookup(symbol.scope, name));
        if body.may_hold(&[func::Call, sw::AddressOf]) {
            body.all_ops().filter_map(|op| named(body, op)).for_each(&mut note);
        }
        relocations.iter().for_each(|relocation| note(relocation.symbol));
    }
    references
}

/// The symbols that `roots` lead to, each after those that it names unless they name it in turn.
fn postorder(references: &[Vec<SymbolId>], roots: impl Iterator<Item = SymbolId>) -> Vec<SymbolId> {
    let (mut seen, mut order, mut stack) = (vec![false; references.len()], Vec::new(), Vec::new());
    for root in roots {
        if !std::mem::replace(&mut seen[root.index()], true) {
            stack.push((root, references[root.index()].iter()));
        }
        while let Some((id, pending)) = stack.last_mut() {
            match pending.find(|next| !std::mem::replace(&mut seen[next.index()], true)) {
                Some(&next) => stack.push((next, references[next.index()].iter())),
                None => {
                    order.push(*id);
                    stack.pop();
                }
            }
        }
    }
    order
}

fn is_discardable(module: &Module, id: SymbolId) -> bool {
    let (cx, symbol) = (&module.cx, &module.symbols[id]);
    let is_declaration = if symbol.opcode == func::Func {
        module.body(id).is_declaration()
    } else {
        symbol.attrs.has(cx, "declaration")
    };
    let is_ours = matches!(symbol.opcode, func::Func | sw::GlobalVariable)
        && !symbol.attrs.has(cx, global::USED)
        && !func::is_kernel(cx, symbol);
    is_ours && (is_declaration || Linkage::of(cx, symbol, true).is_discardable())
}

fn symbol_dce(module: &mut Module, _: &Env<'_>) -> Result<()> {
    if module.symbols.ids().iter().any(|&id| is_discardable(module, id)) {
        let mut is_used = vec![false; module.symbols.table_size()];
        let roots = module.symbols.ids().iter().copied().filter(|&id| !is_discardable(module, id));
        postorder(&references(module), roots).into_iter().for_each(|id| is_used[id.index()] = true);
        module.retain_symbols(|id| is_used[id.index()]);
    }
    Ok(())
}

fn inline(module: &mut Module, env: &Env<'_>) -> Result<()> {
    if module.definitions().nth(1).is_none() {
        return Ok(());
    }
    let (references, layout) = (references(module), DataLayout::of(module));
    let mut mentions = vec![0; references.len()];
    references.iter().flatten().for_each(|id| mentions[id.index()] += 1);
    let mut budget = SPARE + GROWTH * module.definitions().map(|id| module.body(id).root_ops().count()).sum::<usize>();
    // The size of each function that is finished and may be inlined. One in a cycle is not finished when it is met again.
    let mut sizes = vec![None; references.len()];
    for id in postorder(&references, module.definitions()) {
        if references[id.index()].iter().any(|callee| sizes[callee.index()].is_some())
            && !module.body(id).has_nested_regions()
        {
            let mut body = std::mem::replace(&mut module.bodies[id.index()], Body::new(&module.cx));
            let mut allocas = Vec::new();
            rewrite(&mut body, |b, op| {
                let callee = b
                    .body
                    .view::<func::Call>(op)
                    .and_then(|call| module.symbols.lookup(module.symbols[id].scope, call.callee.name));
                let Some((callee, size)) = callee.and_then(|callee| Some((callee, sizes[callee.index()]?))) else {
                    return Ok(Rewrite::Keep);
                };
                if size > budget || b.body.attr(op, key::NO_INLINE).is_some() || !keeps_meaning(module, callee, id) {
                    return Ok(Rewrite::Keep);
                }
                budget -= size;
                inline_call(b, op, module, callee, &layout, &mut allocas);
                Ok(Rewrite::Erase)
            })?;
            body.ops_mut(body.entry()).splice(..0, allocas);
            module.bodies[id.index()] = body;
        }
        let is_called_once = mentions[id.index()] == 1 && is_discardable(module, id);
        let pins_caller =
            |&callee: &SymbolId| callee == id || module.symbols[callee].attrs.has(&module.cx, key::NO_DUPLICATE);
        sizes[id.index()] = inlined_size(module, id, env.options.opt_level, is_called_once)
            .filter(|_| !references[id.index()].iter().any(pins_caller));
    }
    Ok(())
}

/// Whether the callee's code does the same under the caller's denormal modes, or asks to be inlined anyway.
fn keeps_meaning(module: &Module, callee: SymbolId, caller: SymbolId) -> bool {
    let modes = |id: SymbolId, is_f32| {
        let mode = func::denormal_mode(&module.cx, &module.symbols[id], is_f32);
        [mode.results, mode.inputs]
    };
    let agree = |is_f32| {
        modes(callee, is_f32)
            .into_iter()
            .zip(modes(caller, is_f32))
            .all(|(own, other)| own == other || own == func::Denormals::Dynamic)
    };
    agree(true) && agree(false) || module.symbols[callee].attrs.has(&module.cx, key::ALWAYS_INLINE)
}

fn inlined_size(module: &Module, id: SymbolId, level: OptLevel, is_called_once: bool) -> Option<usize> {
    let (cx, symbol, body) = (&module.cx, &module.symbols[id], module.body(id));
    let is_possible = symbol.opcode == func::Func
        && !body.is_declaration()
        && !body.has_nested_regions()
        && !func::is_kernel(cx, symbol);
    let is_allowed = is_possible && Linkage::of(cx, symbol, true).is_exact() && !symbol.attrs.has(cx, key::NO_INLINE);
    // Its dynamic allocations would last until the caller returns.
    let size = Some(body.root_ops().count())
        .filter(|_| is_allowed && body.root_ops().all(|op| body.opcode(op) != sw::DynamicAlloca))?;
    (symbol.attrs.has(cx, key::ALWAYS_INLINE) || level == OptLevel::Full && (size <= SMALL || is_called_once))
        .then_some(size)
}

/// Builds a copy of the callee, and leaves the builder after it.
fn inline_call(
    b: &mut Builder<'_>,
    call: Op,
    module: &Module,
    id: SymbolId,
    layout: &DataLayout,
    allocas: &mut Vec<Op>,
) {
    let (callee, mut arguments) = (module.body(id), b.body.operands(call).to_vec());
    for (param, range) in abi::with_values(&Signature::of_function(&module.cx, &module.symbols[id]).params) {
        if let Passing::ByVal { size, align } = param.passing {
            let copy = b.build_as(
                Space::PRIVATE.pointer(),
                sw::Alloca { allocation: sw::Allocation { size, align: Some(align) } },
            );
            allocas.extend(b.body.ops_mut(b.block).pop());
            let (source, bytes) = (arguments[range.start], b.int(layout.index_type(Space::PRIVATE), size.into()));
            sw::transfer(b, sw::MemCopy, &[copy, source, bytes], [Some(align); 2], false);
            arguments[range.start] = b.convert(sw::SpaceCast, copy, b.ty(source));
        }
    }
    let (order, mut blocks) = (Cfg::reverse_postorder(callee, Body::ROOT), SecondaryMap::<Block, Option<Block>>::new());
    let mut values = SecondaryMap::<Value, Option<Value>>::with_capacity(callee.value_count());
    for &block in &order {
        let copy = *blocks[block].insert(b.body.add_block(Body::ROOT, &[]));
        callee.block_args(block).iter().for_each(|&arg| values[arg] = Some(b.body.add_block_arg(copy, callee.ty(arg))));
    }
    let result_types: Vec<Type> = b.body.results(call).map(|result| b.ty(result)).collect();
    let (after, copy_of) =
        (b.body.add_block(Body::ROOT, &result_types), |block: Block| blocks[block].expect("the block is reachable"));
    b.jump(copy_of(order[0]), &arguments);
    for &block in &order {
        b.block = copy_of(block);
        for &op in callee.ops(block) {
            let mut copy = OpCopy::of(callee, op, |&value| values[value].expect("definitions come before uses"));
            if callee.opcode(op) == func::Return {
                b.jump(after, &copy.operands);
                continue;
            }
            copy.successors.iter_mut().for_each(|successor| successor.0 = copy_of(successor.0));
            let new = copy.append_to(b.body, b.block);
            callee.results(op).zip(b.body.results(new)).for_each(|(old, new)| values[old] = Some(new));
            if callee.opcode(op) == sw::Alloca {
                allocas.extend(b.body.ops_mut(b.block).pop());
            }
        }
    }
    b.block = after;
    b.body.results(call).zip(b.body.block_args(after).to_vec()).for_each(|(old, new)| b.body.replace_value(old, new));
}
