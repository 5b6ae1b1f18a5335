//! Checks each rewrite rule against the interpreter. Instances come from the rule's pattern, so a new rule needs no test.
//!
//! Each instance has random types, constants and flags. It is tried on every input if its variables have at most 16 bits
//! together, and else on edge values. Fast-math flags stay clear, since they allow other results.

use fastrand::Rng;
use stepwell::dialects::{DataLayout, Emit, PointerType, Space, arith, float_bits, func, low_mask, math, ptr, sw};
use stepwell::ir::{
    Attrs, Body, Build, Builder, Context, FieldKind, FloatKind, Loc, Module, Opcode, Rewrite, Symbol, SymbolId, Type,
    Value, text, verify,
};
use stepwell::passes::simplify::{Effort, Pattern, Rule, clean_up, sweep};
use stepwell::passes::{Env, Function, Options, Target};
use stepwell_interpreter::evaluate;

use crate::types::pick;

const EDGE_INPUTS: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Int,
    Float,
    Pointer,
}

/// Builds one instance of a pattern.
struct Instance<'a> {
    builder: Builder<'a>,
    rng: &'a mut Rng,
    /// The widths that integers may have.
    widths: &'a [u32],
    variables: Vec<(&'static str, Value)>,
}

/// Bits that are likely to be special in a type.
fn edge(rng: &mut Rng, ty: Type) -> u64 {
    if let Some(kind) = ty.float_kind().filter(|_| rng.u8(..4) > 0) {
        return float_bits(
            kind,
            pick(rng, &[0.0, 0.0, 1.0, 1.0, 2.0, 0.25, 3.0, 1e-7, 1e-40, f64::INFINITY, f64::NAN])
                * pick(rng, &[1.0, -1.0]),
        );
    }
    let bits = ty.scalar_bits().unwrap_or(64);
    let power = 1u64 << if rng.u8(..4) == 0 { bits - 1 } else { rng.u32(..bits) };
    let options = [
        rng.i64(-2..3) as u64,
        rng.u32(..=bits).into(),
        power,
        power - 1,
        power.wrapping_neg(),
        u64::from(bits) - 1,
        rng.u64(..),
    ];
    pick(rng, &options) & low_mask(bits)
}

fn result_class(opcode: Opcode, rng: &mut Rng, cx: &Context) -> Class {
    let is_float = cx.info(opcode).fields.iter().any(|field| field.name == "fastmath");
    match opcode {
        ptr::PtrAdd | sw::IntToPtr | sw::SpaceCast => Class::Pointer,
        arith::CmpF => Class::Int,
        arith::Bitcast | sw::Repack | arith::Select if rng.u8(..3) == 0 => Class::Float,
        arith::SIToFP | arith::UIToFP | math::Fma => Class::Float,
        _ if is_float => Class::Float,
        _ => Class::Int,
    }
}

impl Instance<'_> {
    fn any(&mut self, class: Class) -> Type {
        match class {
            Class::Int => Type::int(pick(self.rng, self.widths)),
            Class::Float => {
                Type::float(pick(self.rng, &[FloatKind::F16, FloatKind::BF16, FloatKind::F32, FloatKind::F64]))
            }
            Class::Pointer => pick(self.rng, &[Space::GENERIC, Space::GLOBAL]).pointer(),
        }
    }

    /// Types for an op's operands. They need not be valid, since the verifier sorts the instances.
    fn operand_types(&mut self, opcode: Opcode, result: Type) -> [Type; 3] {
        let class = match opcode {
            arith::Select => return [Type::I1, result, result],
            ptr::PtrAdd => return [result, self.any(Class::Int), result],
            sw::IntToPtr => return [Type::I64; 3],
            sw::Repack if self.rng.bool() => {
                return [Type::I8.vector((result.scalar_bits().unwrap_or(0) / 8).max(2)); 3];
            }
            arith::Bitcast | sw::Repack => pick(self.rng, &[Class::Int, Class::Float]),
            arith::CmpI | arith::ExtUI | arith::ExtSI | arith::TruncI | arith::SIToFP | arith::UIToFP => Class::Int,
            arith::CmpF | arith::ExtF | arith::TruncF | arith::FPToSI | arith::FPToUI => Class::Float,
            sw::PtrToInt | sw::SpaceCast => Class::Pointer,
            _ => return [result; 3],
        };
        [self.any(class); 3]
    }

    /// A parameter, a parameter with some bits known, a constant, or poison.
    fn variable(&mut self, ty: Type) -> Value {
        let (choice, bits) = (self.rng.u8(..8), edge(self.rng, ty.element()));
        if ty.fits_word() && choice < if ty.is_float() { 3 } else { 1 } {
            return self.builder.bits(ty, bits);
        }
        if self.rng.u8(..40) == 0 {
            return self.builder.poison(ty);
        }
        let parameter = self.builder.body.add_block_arg(self.builder.block, ty);
        if !ty.is_int() || choice > 3 {
            return parameter;
        }
        let mask = self.builder.bits(ty, bits);
        self.builder.apply(pick(self.rng, &[arith::AndI, arith::AndI, arith::OrI, arith::ShRSI]), &[parameter, mask])
    }

    fn props(&mut self, opcode: Opcode) -> u64 {
        self.builder.body.cx().info(opcode).fields.iter().rfold(0, |props, field| {
            let value = match field.kind {
                FieldKind::Enum(cases, _) => self.rng.u64(..cases.len() as u64),
                FieldKind::Flag | FieldKind::Flags(..) if field.name != "fastmath" => {
                    self.rng.u64(..) & low_mask(field.bits)
                }
                _ => 0,
            };
            props << field.bits | value
        })
    }

    fn build(&mut self, pattern: &Pattern, ty: Type) -> Option<Value> {
        Some(match *pattern {
            Pattern::Variable(name) => {
                self.variables.iter().find(|known| known.0 == name).map(|known| known.1).unwrap_or_else(|| {
                    let value = self.variable(ty);
                    self.variables.push((name, value));
                    value
                })
            }
            Pattern::Literal(_) | Pattern::Const | Pattern::Op(arith::Constant, _) if !ty.fits_word() => return None,
            Pattern::Literal(number) => self.builder.bits(ty, number as u64 & low_mask(ty.scalar_bits()?)),
            Pattern::Const | Pattern::Op(arith::Constant, _) => self.builder.bits(ty, edge(self.rng, ty)),
            Pattern::Op(opcode, patterns) => {
                let (types, props) = (self.operand_types(opcode, ty), self.props(opcode));
                let operands = patterns
                    .iter()
                    .zip(types)
                    .map(|(pattern, ty)| self.build(pattern, ty))
                    .collect::<Option<Vec<_>>>()?;
                self.builder.emit(opcode, &operands, ty, props)
            }
        })
    }
}

/// A module with one function that returns an instance of the pattern, if a valid one comes out.
fn instantiate(cx: &Context, pattern: &Pattern, widths: &[u32], rng: &mut Rng) -> Option<(Module, SymbolId)> {
    let (&Pattern::Op(root, _), mut body) = (pattern, Body::new(cx)) else { return None };
    let (entry, class) = (body.add_block(Body::ROOT, &[]), result_class(root, rng, cx));
    let mut instance = Instance { builder: Builder::new(&mut body, entry), rng, widths, variables: Vec::new() };
    let ty = if matches!(root, arith::CmpI | arith::CmpF) { Type::I1 } else { instance.any(class) };
    let result = instance.build(pattern, ty)?;
    instance.builder.op(func::Return, &[result], &[], 0);
    let (mut module, mut attrs) = (Module::new(cx), Attrs::default());
    func::set_types(
        cx,
        &mut attrs,
        &body.block_args(entry).iter().map(|&value| body.ty(value)).collect::<Vec<_>>(),
        &[ty],
    );
    let symbol =
        Symbol { opcode: func::Func, name: cx.ident("instance"), attrs, loc: Loc::UNKNOWN, scope: module.root_scope() };
    let function = module.add(symbol, body).ok()?;
    verify(&module).ok().map(|()| (module, function))
}

/// Simplifies the function, and gives the rules that fired.
fn simplify(module: &mut Module, id: SymbolId, target: Option<&dyn Target>) -> Vec<&'static str> {
    let (layout, options, mut symbol, mut fired) =
        (DataLayout::default(), Options::default(), module.symbols[id].clone(), Vec::new());
    let Module { cx, symbols, bodies, .. } = module;
    let mut function = Function {
        body: &mut bodies[id.index()],
        symbol: &mut symbol,
        symbols,
        cx,
        layout: &layout,
        env: Env { target, options: &options },
    };
    // The return comes last, and by then every rule has fired.
    let _ = sweep(&mut function, Effort::Simplify, |simplifier, _| {
        fired.extend(simplifier.fired.replace(Vec::new()).into_iter().flatten());
        Ok(Rewrite::Keep)
    });
    clean_up(&mut function);
    fired
}

fn compare(before: &Module, after: &Module, id: SymbolId, after_id: SymbolId, rng: &mut Rng) -> Result<(), String> {
    let (types, &[result]) = func::types(&before.cx, &before.symbols[id]) else { return Ok(()) };
    let widths: Vec<u32> =
        types.iter().map(|ty| if ty.is_pointer() { 64 } else { ty.element().scalar_bits().unwrap_or(64) }).collect();
    let total: u32 = widths.iter().sum();
    let edges: Vec<Vec<u64>> = (0..if total > 16 { EDGE_INPUTS } else { 0 })
        .map(|_| types.iter().map(|ty| edge(rng, ty.element())).collect())
        .collect();
    let argument = |input: usize, index: usize| {
        edges.get(input).map_or_else(
            || input as u64 >> widths[..index].iter().sum::<u32>() & low_mask(widths[index]),
            |row| row[index],
        )
    };
    let count = if total > 16 { EDGE_INPUTS } else { 1 << total };
    verify(after).map_err(|error| error.to_string())?;
    let [wanted, got] = [(before, id), (after, after_id)]
        .map(|(module, id)| evaluate(module, id, count, argument).map_err(|error| error.to_string()));
    let is_nan =
        |bits: Option<u64>| result.float_kind().zip(bits).is_some_and(|(kind, bits)| kind.value(bits).is_nan());
    match wanted?
        .into_iter()
        .zip(got?)
        .enumerate()
        .find(|&(_, (wanted, got))| wanted.is_some() && wanted != got && !(is_nan(wanted) && is_nan(got)))
    {
        Some((input, (wanted, got))) => {
            let arguments: Vec<_> = (0..types.len()).map(|index| argument(input, index)).collect();
            Err(format!("for {arguments:x?} it gives {got:x?}, not {wanted:x?}"))
        }
        None => Ok(()),
    }
}

/// Checks up to `instances` instances of a rule with 8-bit integers, and eight times as many at mixed widths.
/// Gives the number in which it fired, or describes one that the simplifier gets wrong.
pub fn check_rule(
    cx: &Context,
    rule: &Rule,
    targets: &[Option<&dyn Target>],
    instances: usize,
) -> Result<usize, String> {
    let mut checked = 0;
    for (widths, wanted) in
        [(&[8, 8, 8, 8, 8, 8, 1, 4][..], instances), (&[1, 1, 3, 5, 8, 16, 24, 32, 32, 33, 64, 64], 8 * instances)]
    {
        let (mut fired, seeds) = (0, (0..4000 * wanted as u64).map(Rng::with_seed));
        for mut rng in seeds {
            let Some((mut after, after_id)) = instantiate(cx, &rule.pattern, widths, &mut rng.clone()) else {
                continue;
            };
            if !simplify(&mut after, after_id, targets[rng.get_seed() as usize % targets.len()]).contains(&rule.name) {
                continue;
            }
            let Some((before, id)) = instantiate(cx, &rule.pattern, widths, &mut rng) else { continue };
            let show = |module| text::print(module, Default::default());
            compare(&before, &after, id, after_id, &mut rng)
                .map_err(|error| format!("`{}`: {error}\n{}{}", rule.name, show(&before), show(&after)))?;
            (fired, checked) = (fired + 1, checked + 1);
            if fired == wanted {
                break;
            }
        }
    }
    Ok(checked)
}
