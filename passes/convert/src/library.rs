//! Replaces calls of undefined functions of the vendors' device libraries with our own ops.

use rustc_hash::FxHashMap;
use stepwell_dialects::arith::{self, Fast, IntPredicate};
use stepwell_dialects::func::{self, LaunchBounds};
use stepwell_dialects::{Constants, Emit, math, sw};
use stepwell_ir::{Body, Build, Builder, Ident, Module, Op, Opcode, Result, Rewrite, Type, Value, rewrite};
use stepwell_passes::{Env, Pass};

use crate::hardware::Hardware;

/// Replaces calls of the vendors' libraries.
pub const CONVERT_LIBRARY_CALLS: Pass = Pass::module(
    "convert-library-calls",
    "Replaces calls of undefined __nv_*, __ocml_* and __ockl_* functions with ops",
    run,
);

type Query = fn(Hardware, &mut Builder<'_>, usize) -> Value;

#[derive(Clone, Copy)]
enum Meaning {
    /// An op on the arguments, which gives the type of the first.
    Op(Opcode, Fast),
    /// An index or a size along the axis in the argument, and its value for an axis past the third.
    Query(Query, i64),
}

fn float_op(stem: &str) -> Option<Opcode> {
    Some(match stem {
        "erf" => math::Erf,
        "pown" => math::FPowI,
        "rsqrt" => math::Rsqrt,
        "fmin" => arith::MinNumF,
        "fmax" => arith::MaxNumF,
        "fmod" => arith::RemF,
        "fdivide" => arith::DivF,
        "ldexp" | "scalbn" => sw::Ldexp,
        _ => math::function_named(stem)?,
    })
}

fn int_op(name: &str) -> Option<Opcode> {
    Some(match name {
        "__nv_abs" | "__nv_llabs" => math::AbsI,
        "__nv_min" | "__nv_llmin" => arith::MinSI,
        "__nv_max" | "__nv_llmax" => arith::MaxSI,
        "__nv_umin" | "__nv_ullmin" => arith::MinUI,
        "__nv_umax" | "__nv_ullmax" => arith::MaxUI,
        "__nv_popc" | "__nv_popcll" | "__ockl_popcount_u32" | "__ockl_popcount_u64" => math::CtPop,
        "__nv_clz" | "__nv_clzll" | "__ockl_clz_u32" | "__ockl_clz_u64" => math::Ctlz,
        "__ockl_ctz_u32" | "__ockl_ctz_u64" => math::Cttz,
        "__nv_brev" | "__nv_brevll" => sw::BitReverse,
        "__nv_mulhi" | "__nv_mul64hi" | "__ockl_mul_hi_i32" | "__ockl_mul_hi_i64" => sw::MulHighS,
        "__nv_umulhi" | "__nv_umul64hi" | "__ockl_mul_hi_u32" | "__ockl_mul_hi_u64" => sw::MulHighU,
        _ => return None,
    })
}

fn query(name: &str) -> Option<(Query, i64)> {
    Some(match name.strip_prefix("__ockl_get_")? {
        "local_id" => (Hardware::thread_id, 0),
        "group_id" => (Hardware::block_id, 0),
        "global_id" => (Hardware::global_id, 0),
        "local_size" => (Hardware::block_dim, 1),
        "num_groups" => (Hardware::grid_dim, 1),
        _ => return None,
    })
}

/// What a function means, if we know its name and it has the type that goes with that.
fn meaning(name: &str, inputs: &[Type], results: &[Type]) -> Option<Meaning> {
    let (&[first, ..], &[result]) = (inputs, results) else { return None };
    if let Some((query, beyond)) = query(name) {
        return (inputs == [Type::I32] && result.is_int()).then_some(Meaning::Query(query, beyond));
    }
    if let Some(opcode) = int_op(name) {
        return (first.is_int() && result.is_int()).then_some(Meaning::Op(opcode, Fast::empty()));
    }
    let stem = match name.strip_prefix("__nv_") {
        Some(stem) if first == Type::F32 => stem.strip_suffix('f')?,
        Some(stem) => stem,
        None => name.strip_prefix("__ocml_")?.rsplit_once('_')?.0,
    };
    let quick = stem.strip_prefix("fast_").or(stem.strip_prefix("native_"));
    let fast = if quick.is_some() { Fast::AFN | Fast::ARCP } else { Fast::empty() };
    // Those that we lack for doubles stay calls, which the library can still be linked to.
    let is_ours = |&opcode: &Opcode| first != Type::F64 || opcode == math::Rsqrt || !crate::math::is_elementary(opcode);
    float_op(quick.unwrap_or(stem))
        .filter(is_ours)
        .filter(|_| first.element().is_float() && result == first)
        .map(|opcode| Meaning::Op(opcode, fast))
}

fn run(module: &mut Module, env: &Env<'_>) -> Result<()> {
    let cx = module.cx.clone();
    let declarations =
        module.symbols.iter().filter(|&(id, symbol)| symbol.opcode == func::Func && module.body(id).is_declaration());
    let known = declarations.filter_map(|(_, symbol)| {
        let (inputs, results) = func::types(&cx, symbol);
        Some((symbol.name, meaning(cx.str(symbol.name), inputs, results)?))
    });
    let mut meanings: FxHashMap<Ident, Meaning> = known.collect();
    if meanings.is_empty() {
        return Ok(());
    }
    let mut addressed = Vec::new();
    for id in module.definitions().collect::<Vec<_>>() {
        let bounds = LaunchBounds::of(&cx, &module.symbols[id]);
        rewrite(module.body_mut(id), |b, op| {
            addressed.extend(b.body.view::<sw::AddressOf>(op).map(|address| address.symbol.name));
            Ok(match b.body.view::<func::Call>(op).and_then(|call| meanings.get(&call.callee.name)) {
                Some(&Meaning::Op(opcode, fast)) => Rewrite::With(compute(b, op, opcode, fast)),
                Some(&Meaning::Query(query, beyond)) => {
                    Rewrite::With(ask(b, op, Hardware::new(env, bounds)?, query, beyond))
                }
                None => Rewrite::Keep,
            })
        })?;
        stepwell_ir::verify_symbol(module, id)?;
    }
    let relocations =
        module.symbols.iter().flat_map(|(_, symbol)| stepwell_dialects::global::Global::of(&cx, symbol).relocations);
    for name in addressed.into_iter().chain(relocations.map(|relocation| relocation.symbol)) {
        meanings.remove(&name);
    }
    let is_replaced = |id| meanings.contains_key(&module.symbols[id].name) && Body::is_declaration(module.body(id));
    let replaced: rustc_hash::FxHashSet<_> =
        module.symbols.ids().iter().copied().filter(|&id| is_replaced(id)).collect();
    module.retain_symbols(|id| !replaced.contains(&id));
    Ok(())
}

fn compute(b: &mut Builder<'_>, call: Op, opcode: Opcode, fast: Fast) -> Value {
    let (operands, ty) = (b.body.operands(call).to_vec(), b.ty(b.body.result(call)));
    let value = b.emit(opcode, &operands, b.ty(operands[0]), fast.bits().into());
    b.resize(value, ty, false)
}

fn ask(b: &mut Builder<'_>, call: Op, hardware: Hardware, query: Query, beyond: i64) -> Value {
    let (asked, ty) = (b.body.operand(call, 0), b.ty(b.body.result(call)));
    let (mut answer, known) = (b.int(ty, beyond), b.body.const_int(asked));
    for axis in (0..3).filter(|&axis| known.is_none_or(|known| known == axis)) {
        let value = query(hardware, b, axis as usize);
        let (value, is_asked) = (b.resize(value, ty, false), b.compare_int(IntPredicate::Eq, asked, axis));
        answer = if known.is_some() { value } else { b.select(is_asked, value, answer) };
    }
    answer
}
