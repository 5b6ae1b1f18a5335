//! Decides what needs the whole module: which launch inputs each function gets, and where each LDS variable lies.
//!
//! A variable that any non-kernel function uses has one address in all kernels that reach such a function. The other
//! variables follow, kernel by kernel, and the launch's dynamic LDS comes last.

use rustc_hash::FxHashSet;
use stepwell_dialects::global::Global;
use stepwell_dialects::{Emit, Space, arith, func, rocdl, sw};
use stepwell_ir::{Body, Context, Ident, Module, Op, Opcode, Result, Rewrite, SymbolId, Type, bail, rewrite};
use stepwell_passes::Env;

use crate::Processor;
use crate::function::{Inputs, LDS_OFFSET, Record};

/// The key of the high word of 32-bit constant addresses.
const HIGH_BITS: &str = "amdgpu-32bit-address-high-bits";

#[derive(Clone, Default)]
struct Needs {
    inputs: Inputs,
    /// The LDS variables that the function names, in the order of first use.
    variables: Vec<SymbolId>,
    /// The ops that name them.
    addresses: Vec<Op>,
    reaches_module_lds: bool,
    callers: Vec<usize>,
    has_calls: bool,
    grows_stack: bool,
    asks_lds_size: bool,
}

fn input_of(opcode: Opcode) -> Inputs {
    match opcode {
        rocdl::DispatchPtr => Inputs::DISPATCH_PTR,
        rocdl::QueuePtr => Inputs::QUEUE_PTR,
        rocdl::KernargSegmentPtr => Inputs::ARGUMENTS,
        rocdl::ImplicitArgPtr => Inputs::ARGUMENTS | Inputs::HIDDEN_ARGUMENTS,
        rocdl::DispatchId => Inputs::DISPATCH_ID,
        rocdl::WorkgroupIdX => Inputs::GROUP_X,
        rocdl::WorkgroupIdY => Inputs::GROUP_Y,
        rocdl::WorkgroupIdZ => Inputs::GROUP_Z,
        rocdl::WorkitemIdX => Inputs::ITEM_X,
        rocdl::WorkitemIdY => Inputs::ITEM_Y,
        rocdl::WorkitemIdZ => Inputs::ITEM_Z,
        _ => Inputs::empty(),
    }
}

pub(crate) fn run(module: &mut Module, env: &Env<'_>) -> Result<()> {
    let (cpu, cx) = (env.target_as::<Processor>()?, module.cx.clone());
    let functions: Vec<SymbolId> = module.definitions().collect();
    let mut needs = gather(module, &functions);
    spread_to_callers(&mut needs);
    let (kernels, others): (Vec<SymbolId>, Vec<SymbolId>) =
        functions.iter().partition(|&&id| func::is_kernel(&cx, &module.symbols[id]));
    let mut seen = FxHashSet::default();
    let shared = others.iter().flat_map(|id| &needs[id.index()].variables).copied().filter(|&id| seen.insert(id));
    let common = Layout::default().with(module, shared.collect());
    let layouts = kernels.iter().map(|id| {
        let Needs { variables, reaches_module_lds, .. } = &needs[id.index()];
        let start = if *reaches_module_lds { common.clone() } else { Layout::default() };
        start.with(module, variables.iter().copied().filter(|id| !(*reaches_module_lds && seen.contains(id))).collect())
    });
    let layouts: Vec<Layout> = layouts.collect();
    // A function that uses dynamic LDS needs it at one address, whichever kernel called.
    let sharing = kernels.iter().zip(&layouts).filter(|(id, _)| needs[id.index()].reaches_module_lds);
    let common_end = sharing.map(|(_, layout)| layout.dynamic_start()).fold(common.dynamic_start(), u64::max);
    let common_end = common_end.next_multiple_of(layouts.iter().fold(1, |most, layout| most.max(layout.dynamic_align)));
    let declared: Vec<SymbolId> = module
        .symbols
        .ids()
        .iter()
        .copied()
        .filter(|&id| module.is_function(id) && module.body(id).is_declaration())
        .collect();
    for id in declared {
        Record::update(&cx, &mut module.symbols[id], |record| record.inputs = Inputs::all().bits());
    }
    for (&id, layout) in kernels.iter().zip(&layouts).chain(others.iter().map(|id| (id, &common))) {
        let needs = &needs[id.index()];
        let is_bound = needs.reaches_module_lds && common.dynamic_align != 0;
        let end = if is_bound { common_end } else { layout.dynamic_start() };
        let symbol = &module.symbols[id];
        let is_kernel = func::is_kernel(&cx, symbol);
        if symbol
            .attrs
            .str(&cx, HIGH_BITS)
            .is_some_and(|bits| bits.trim_start_matches("0x").contains(|digit| digit != '0'))
        {
            bail!(symbol.loc, "`{HIGH_BITS}` other than zero is not supported");
        }
        if is_kernel && end > cpu.lds_bytes.into() {
            bail!(symbol.loc, "the kernel needs {end} bytes of LDS, but {} has {}", cpu.name, cpu.lds_bytes);
        }
        if !needs.variables.is_empty() || needs.asks_lds_size {
            place_variables(module, id, needs, layout, end)?;
        }
        Record::update(&cx, &mut module.symbols[id], |record| {
            (record.inputs, record.has_dynamic_lds) = (needs.inputs.bits(), (layout.dynamic_align != 0).into());
            record.lds_bytes = if is_kernel { end as u32 } else { 0 };
            (record.has_calls, record.grows_stack) = (needs.has_calls.into(), needs.grows_stack.into());
        });
    }
    Ok(())
}

/// What each symbol needs itself, by its index. One more entry stands for whatever an indirect call reaches.
fn gather(module: &Module, functions: &[SymbolId]) -> Vec<Needs> {
    let indirect = module.symbols.table_size();
    let mut needs = vec![Needs::default(); indirect + 1];
    let lookup = |from: SymbolId, name: Ident| module.symbols.lookup(module.symbols[from].scope, name);
    needs[indirect].inputs = Inputs::all();
    for (id, symbol) in module.symbols.iter() {
        if !module.is_function(id) {
            let targets =
                Global::of(&module.cx, symbol).relocations.into_iter().filter_map(|entry| lookup(id, entry.symbol));
            targets.for_each(|target| needs[target.index()].callers.push(indirect));
        } else if module.body(id).is_declaration() {
            needs[id.index()].inputs = Inputs::all();
            needs[indirect].callers.push(id.index());
        }
    }
    for &id in functions {
        let (body, own) = (module.body(id), id.index());
        // Most ops are arithmetic, which needs nothing.
        body.root_ops().filter(|&op| body.opcode(op).slot() != arith::SLOT).for_each(|op| match body.opcode(op) {
            func::Call | sw::CallIndirect => {
                let callee = body.view::<func::Call>(op).and_then(|call| lookup(id, call.callee.name));
                needs[callee.map_or(indirect, |callee| callee.index())].callers.push(own);
                needs[own].has_calls = true;
            }
            sw::AddressOf => match lookup(id, body.props::<sw::SymbolName>(op).name) {
                Some(target) if module.is_function(target) => needs[target.index()].callers.push(indirect),
                Some(target) if is_lds(&module.cx, module, target) => {
                    needs[own].variables.push(target);
                    needs[own].addresses.push(op);
                }
                _ => {}
            },
            sw::DynamicAlloca | sw::StackSave | sw::StackRestore => needs[own].grows_stack = true,
            rocdl::GroupStaticSize => needs[own].asks_lds_size = true,
            opcode => needs[own].inputs |= input_of(opcode),
        });
        let mut seen = FxHashSet::default();
        needs[own].variables.retain(|&variable| seen.insert(variable));
        needs[own].reaches_module_lds =
            !needs[own].variables.is_empty() && !func::is_kernel(&module.cx, &module.symbols[id]);
    }
    needs
}

fn is_lds(cx: &Context, module: &Module, id: SymbolId) -> bool {
    Global::of(cx, &module.symbols[id]).space == Space::SHARED
}

fn spread_to_callers(needs: &mut [Needs]) {
    let mut changed: Vec<usize> = (0..needs.len()).filter(|&index| !needs[index].callers.is_empty()).collect();
    while let Some(callee) = changed.pop() {
        let (inputs, reaches) = (needs[callee].inputs, needs[callee].reaches_module_lds);
        for index in 0..needs[callee].callers.len() {
            let caller = needs[callee].callers[index];
            let caller_needs = &mut needs[caller];
            if !caller_needs.inputs.contains(inputs) || reaches && !caller_needs.reaches_module_lds {
                caller_needs.inputs |= inputs;
                caller_needs.reaches_module_lds |= reaches;
                changed.push(caller);
            }
        }
    }
}

#[derive(Clone, Default)]
struct Layout {
    offsets: rustc_hash::FxHashMap<Ident, u64>,
    end: u64,
    /// The alignment of dynamic LDS; zero if there is none.
    dynamic_align: u64,
}

impl Layout {
    fn with(mut self, module: &Module, variables: Vec<SymbolId>) -> Self {
        let describe = |&id: &SymbolId| (module.symbols[id].name, Global::of(&module.cx, &module.symbols[id]));
        let mut variables: Vec<_> = variables.iter().map(describe).collect();
        variables.sort_by_key(|(_, global)| std::cmp::Reverse(global.align));
        for (name, global) in variables {
            if global.is_declaration && global.size == 0 {
                self.dynamic_align = self.dynamic_align.max(global.align.bytes());
            } else {
                let offset = self.end.next_multiple_of(global.align.bytes());
                self.offsets.insert(name, offset);
                self.end = offset + global.size;
            }
        }
        self
    }

    fn dynamic_start(&self) -> u64 {
        self.end.next_multiple_of(self.dynamic_align.max(1))
    }
}

/// Writes its address on each op that names an LDS variable.
fn place_variables(module: &mut Module, id: SymbolId, needs: &Needs, layout: &Layout, end: u64) -> Result<()> {
    let Needs { addresses, asks_lds_size, .. } = needs;
    let (cx, scope) = (module.cx.clone(), module.symbols[id].scope);
    let mut body = std::mem::replace(module.body_mut(id), Body::new(&cx));
    let place = |body: &mut Body, op| {
        if let Some(sw::AddressOf { symbol }) = body.view(op)
            && let Some(target) = module.symbols.lookup(scope, symbol.name)
            && !module.is_function(target)
            && let global @ Global { space: Space::SHARED, .. } = Global::of(&cx, &module.symbols[target])
        {
            if global.bytes.is_some() {
                bail!(
                    module.symbols[target].loc,
                    "LDS variable `{}` cannot have an initial value",
                    cx.str(symbol.name)
                );
            }
            let mut attrs = stepwell_ir::Attrs::default();
            attrs.set(&cx, LDS_OFFSET, cx.int_attr(layout.offsets.get(&symbol.name).copied().unwrap_or(end) as i64));
            body.set_attrs(op, attrs.intern(&cx));
        }
        Ok(())
    };
    let mut result = addresses.iter().try_for_each(|&op| place(&mut body, op));
    if result.is_ok() && *asks_lds_size {
        result = rewrite(&mut body, |builder, op| match builder.body.opcode(op) {
            rocdl::GroupStaticSize => Ok(Rewrite::With(builder.int(Type::I32, end as i64))),
            _ => Ok(Rewrite::Keep),
        });
    }
    *module.body_mut(id) = body;
    result
}
