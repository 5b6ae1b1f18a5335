//! Rewrites the ops and types of MLIR input into the portable ones, in one sweep with a file for each dialect.
//!
//! Expects a flat module without nested regions. A value of a type such as `index` is retyped in place. One that stands
//! for several, such as a memref or a struct, keeps its type, and its [parts](Lowering::parts) are looked up.

mod arith;
mod calls;
mod gpu;
mod llvm;
mod llvm_memory;
mod memref;
mod memref_accesses;
mod ptr;
mod stack;
mod vector;
mod vendor;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::global::Global;
use stepwell_dialects::sw::{self, SymbolName};
use stepwell_dialects::{self as dialects, DataLayout, Emit, Space, cf, func, intrinsic, math, ub};
use stepwell_ir::{
    Attr, Block, Body, Build, Builder, Context, Ident, Loc, Module, Op, Opcode, Result, Rewrite, Symbol, SymbolId,
    Traits, Type, Value, bail, builtin, text,
};
use stepwell_passes::{Env, Pass};

use crate::branches::{rewrite_with_branches, when};
use crate::hardware::Hardware;
use crate::types::{Types, plain, unsupported};

/// Rewrites the dialects of MLIR input into the portable ones.
pub const CONVERT_TO_PORTABLE: Pass = Pass::module(
    "convert-to-portable",
    "Rewrites index, memref, gpu, llvm and the rest of MLIR input into the portable ops",
    run,
);

type Values = SmallVec<[Value; 4]>;

/// Each dialect lists the ops that the passes after this one know first. These are the first that they do not.
const FIRST_FOREIGN: [Opcode; 6] = [
    dialects::arith::CeilDivSI,
    dialects::ptr::TypeOffset,
    dialects::vector::ExtractAt,
    math::Tan,
    func::Constant,
    cf::Assert,
];

/// The first op of a dialect that the passes after this one do not know, if it has one.
#[inline]
fn first_foreign(slot: u8) -> Option<Opcode> {
    let first = Opcode::new(slot, 0);
    let is_all_known = matches!(slot, ub::SLOT | sw::SLOT) || intrinsic::is_intrinsic(first);
    (!is_all_known).then(|| FIRST_FOREIGN.into_iter().find(|opcode| opcode.slot() == slot).unwrap_or(first))
}

/// Whether the passes after this one know the op.
#[inline]
fn is_portable(opcode: Opcode) -> bool {
    first_foreign(opcode.slot()).is_none_or(|first| opcode.index() < first.index())
}

fn has_work(cx: &Context, symbol: &Symbol, body: &Body, calls_count: bool) -> bool {
    let is_foreign = |ty: Type| plain(cx, ty) != Some(ty);
    let is_foreign_value = |value: Value| {
        let ty = body.ty(value);
        let is_number = ty.fits_word() && ty != Type::INDEX;
        !is_number && (is_foreign(ty) || ty.is_vector() && body.def_as(value, dialects::arith::Constant).is_some())
    };
    let is_foreign_op = |op: Op| !is_portable(body.opcode(op)) || body.results(op).any(is_foreign_value);
    let may_be_foreign = (0..Opcode::SLOTS as u8)
        .any(|slot| body.may_hold_dialect(slot) && first_foreign(slot).is_some_and(|first| body.may_hold_from(first)))
        || body.all_values().any(is_foreign_value);
    let mut block_args = body.blocks(Body::ROOT).iter().flat_map(|&block| body.block_args(block));
    let (inputs, results) = func::types(cx, symbol);
    let found = inputs.iter().chain(results).any(|&ty| is_foreign(ty))
        || is_annotated(cx, symbol)
        || calls_count && body.root_ops().any(|op| body.opcode(op) == func::Call)
        || may_be_foreign && (block_args.any(|&arg| is_foreign(body.ty(arg))) || body.root_ops().any(is_foreign_op));
    found && !body.root_ops().any(|op| body.traits(op).contains(Traits::MACHINE))
}

fn is_annotated(cx: &Context, function: &Symbol) -> bool {
    function.attrs.has(cx, "arg_attrs") || function.attrs.has(cx, "res_attrs")
}

fn run(module: &mut Module, env: &Env<'_>) -> Result<()> {
    let cx = module.cx.clone();
    // A call takes on the attributes of its callee's arguments and results.
    let has_annotated = module.symbols.iter().any(|(_, symbol)| is_annotated(&cx, symbol));
    let needs_it = |&id: &SymbolId| {
        module.symbols[id].opcode == func::Func && has_work(&cx, &module.symbols[id], module.body(id), has_annotated)
    };
    let functions: Vec<_> = module.symbols.ids().iter().copied().filter(needs_it).collect();
    if functions.is_empty() {
        return Ok(());
    }
    let layout = DataLayout::of(module);
    let mut types = Types::new(&cx, &layout);
    for (is_head, &id) in [true, false].into_iter().flat_map(|is_head| functions.iter().map(move |id| (is_head, id))) {
        let mut body = std::mem::replace(module.body_mut(id), Body::new(&cx));
        let Symbol { loc, scope, .. } = module.symbols[id];
        let (bounds, (parts, allocas, carries_allocas)) =
            (LaunchBounds::of(&cx, &module.symbols[id]), Default::default());
        let mut lowering =
            Lowering { cx: &cx, types: &mut types, module, scope, env, bounds, parts, allocas, carries_allocas };
        // All heads come first, as calls read them.
        if is_head { lowering.head(id) } else { lowering.code(&mut body) }.map_err(|error| error.or_at(loc))?;
        *module.body_mut(id) = body;
    }
    // The verifier is lenient with the ops that went in, and this refuses what it let through.
    functions.into_iter().try_for_each(|id| stepwell_ir::verify_symbol(module, id))
}

struct Lowering<'a, 'm> {
    cx: &'a Context,
    types: &'m mut Types<'a>,
    module: &'m mut Module,
    scope: Block,
    env: &'m Env<'m>,
    bounds: LaunchBounds,
    parts: FxHashMap<Value, Values>,
    /// The allocations that go to the entry block.
    allocas: Vec<Op>,
    /// Whether a round of a loop may use what an earlier one allocated.
    carries_allocas: bool,
}

impl Lowering<'_, '_> {
    fn code(&mut self, body: &mut Body) -> Result<()> {
        if body.is_declaration() {
            return Ok(());
        }
        self.carries_allocas = stack::carries_allocas(body);
        for block in body.blocks(Body::ROOT).to_vec() {
            for argument in std::mem::take(body.block_args_mut(block)) {
                if retype(body, argument) {
                    body.block_args_mut(block).push(argument);
                } else {
                    let leaves = self.types.leaves(body.ty(argument))?;
                    self.parts.insert(argument, leaves.iter().map(|leaf| body.add_block_arg(block, leaf.0)).collect());
                }
            }
        }
        if let Some(op) = body.root_ops().find(|&op| body.regions(op).any(|region| !body.blocks(region).is_empty())) {
            return refuse(body, op);
        }
        rewrite_with_branches(body, |b, op| self.op(b, op).map_err(|error| error.or_at(b.body.loc(op))))?;
        body.ops_mut(body.entry()).splice(..0, self.allocas.drain(..));
        Ok(())
    }

    fn op(&mut self, b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
        let opcode = b.body.opcode(op);
        let composite = b.body.results(op).filter(|&result| !retype(b.body, result)).last();
        let composite =
            composite.or(b.body.own_operands(op).iter().copied().find(|&operand| b.ty(operand).is_interned()));
        if !b.body.successors(op).is_empty() {
            b.body.edit_successors(op, |_, _, _, arguments| *arguments = self.flatten(arguments).into_iter().collect());
        }
        if let Some(done) = self.on_any_types(b, op, composite.is_some())? {
            return Ok(done);
        }
        if let Some(value) = composite {
            return Err(unsupported(self.cx, b.ty(value)));
        }
        match opcode.slot() {
            _ if opcode == dialects::arith::Constant => arith::constant(b, op),
            _ if is_portable(opcode) => Ok(Rewrite::Keep),
            dialects::arith::SLOT | dialects::index::SLOT | math::SLOT => arith::lower(b, op),
            dialects::vector::SLOT => vector::lower(b, op),
            dialects::ptr::SLOT => self.ptr(b, op),
            dialects::gpu::SLOT => self.gpu(b, op),
            dialects::llvm::SLOT => self.llvm(b, op),
            cf::SLOT => {
                let has_failed = b.not(b.body.operand(op, 0));
                when(b, has_failed, [], |b| {
                    b.op(sw::Trap, &[], &[], 0);
                    []
                });
                Ok(Rewrite::Erase)
            }
            _ => refuse(b.body, op),
        }
    }

    /// The ops that may take or give memrefs and aggregates.
    fn on_any_types(&mut self, b: &mut Builder<'_>, op: Op, has_composite: bool) -> Result<Option<Rewrite>> {
        use dialects::{gpu, llvm, memref, ptr, vector, vendor};
        let operands = Values::from_slice(b.body.own_operands(op));
        let parts = match b.body.opcode(op) {
            func::Return | gpu::Return | llvm::Return => {
                b.op(func::Return, &self.flatten(&operands), &[], 0);
                Values::new()
            }
            func::Call | func::CallIndirect | llvm::Call | llvm::CallIntrinsic | llvm::InlineAsm => self.call(b, op)?,
            func::Constant => [self.address_of(b, b.body.attr(op, "value"), Space::GENERIC.pointer())?][..].into(),
            dialects::arith::Select | llvm::Select if has_composite && b.ty(operands[0]) == Type::I1 => {
                let pairs = self.parts(operands[1]).into_iter().zip(self.parts(operands[2]));
                pairs.map(|(if_true, if_false)| b.select(operands[0], if_true, if_false)).collect()
            }
            ub::Poison | llvm::Poison | llvm::Undef => {
                self.types.leaves(b.ty(b.body.result(op)))?.into_iter().map(|leaf| b.poison(leaf.0)).collect()
            }
            builtin::UnrealizedCast => self.flatten(&operands),
            ptr::ToPtr | ptr::FromPtr | ptr::GetMetadata | gpu::DynamicSharedMemory => self.memref(b, op)?,
            vector::Load | vector::Store | vector::MaskedLoad | vector::MaskedStore => self.memref(b, op)?,
            llvm::Zero | llvm::Load | llvm::Store | llvm::CmpXchg | llvm::ExtractValue | llvm::InsertValue => {
                self.llvm_composite(b, op)?
            }
            opcode if opcode.slot() == memref::SLOT => self.memref(b, op)?,
            opcode if matches!(opcode.slot(), vendor::nvvm::SLOT | vendor::rocdl::SLOT) => self.vendor(b, op)?,
            _ => return Ok(None),
        };
        self.define(b.body, op, &parts).map(|()| Some(Rewrite::Erase))
    }

    /// The portable values that stand for one.
    fn parts(&self, value: Value) -> Values {
        self.parts.get(&value).cloned().unwrap_or_else(|| Values::from_slice(&[value]))
    }

    fn flatten(&self, values: &[Value]) -> Values {
        values.iter().flat_map(|&value| self.parts(value)).collect()
    }

    /// Makes these values stand for the op's results, if they have the types for that.
    fn define(&mut self, body: &mut Body, op: Op, mut parts: &[Value]) -> Result<()> {
        for result in body.results(op) {
            let leaves = self.types.leaves(body.ty(result))?;
            let own = parts.split_off(..leaves.len().min(parts.len())).unwrap_or_default();
            body.check_types(op, own, leaves.iter().map(|leaf| leaf.0), "its result")?;
            if body.ty(result).is_interned() {
                self.parts.insert(result, own.into());
            } else {
                body.replace_value(result, own[0]);
            }
        }
        body.require(op, parts.is_empty(), "has too few results")
    }

    fn hardware(&self) -> Result<Hardware> {
        Hardware::new(self.env, self.bounds)
    }

    /// The address of the symbol that `reference` names, as a pointer of type `ty`.
    fn address_of(&self, b: &mut Builder<'_>, reference: Option<Attr>, ty: Type) -> Result<Value> {
        let name = reference.and_then(|reference| self.cx.as_symbol(reference));
        let Some(id) = name.and_then(|name| self.module.symbols.lookup(self.module.root_scope(), name)) else {
            bail!(b.loc, "`@{}` is not defined", name.map_or("", |name| self.cx.str(name)));
        };
        let symbol = &self.module.symbols[id];
        let home = if self.module.is_function(id) { Space::GENERIC } else { Global::of(self.cx, symbol).space };
        let address = b.build_as(home.pointer(), sw::AddressOf { symbol: SymbolName { name: symbol.name } });
        Ok(b.convert(sw::SpaceCast, address, ty))
    }

    /// The address of a variable that the module gets on first use.
    fn helper_variable(&mut self, b: &mut Builder<'_>, name: &str, global: &Global<'_>) -> Result<Value> {
        let (cx, name, scope): (_, Ident, _) = (self.cx, self.cx.ident(name), self.module.root_scope());
        if self.module.symbols.lookup(scope, name).is_none() {
            let attrs = if global.is_declaration { global.to_attrs(cx) } else { crate::globals::internal(cx, global) };
            self.module.add(Symbol { opcode: sw::GlobalVariable, name, attrs, loc: b.loc, scope }, Body::new(cx))?;
        }
        self.address_of(b, Some(cx.symbol_attr(name)), global.space.pointer())
    }
}

/// Gives a value its portable type, if one stands for its own.
fn retype(body: &mut Body, value: Value) -> bool {
    plain(body.cx(), body.ty(value)).inspect(|&ty| body.set_type(value, ty)).is_some()
}

fn refuse<T>(body: &Body, op: Op) -> Result<T> {
    bail!(body.loc(op), "`{}` is not supported in a kernel", text::op_name(body, op))
}

/// Turns an op into another with the same operands and packed properties.
fn rename(b: &mut Builder<'_>, op: Op, opcode: Opcode) -> Result<Rewrite> {
    let props = if b.body.cx().info(opcode).fields.is_empty() { 0 } else { b.body.raw_props(op) };
    b.body.set_opcode(op, opcode, props);
    b.body.set_attrs(op, None);
    Ok(Rewrite::Keep)
}

/// The numbers in an `array<...>` or `[...]` property.
fn numbers(body: &Body, op: Op, key: &str) -> Result<Vec<i64>> {
    let (cx, attr) = (body.cx(), body.attr(op, key));
    let listed = || cx.as_array(attr?)?.iter().map(|&item| cx.as_int(item)).collect();
    let Some(numbers) = attr.and_then(|attr| cx.as_ints(attr)).map(<[_]>::to_vec).or_else(listed) else {
        bail!(Loc::UNKNOWN, "`{}` needs a list of numbers as its `{key}`", body.info(op).name);
    };
    Ok(numbers)
}
