//! A rule's pattern with a type for each value. Constants and flags then make it an instance.

use fastrand::Rng;
use stepwell::dialects::{Emit, Space, arith, float_bits, func, low_mask, math, ptr, sw};
use stepwell::ir::{
    Attrs, Body, Build, Builder, Context, FieldKind, FloatKind, Loc, Module, Opcode, Symbol, SymbolId, Type, Value,
};
use stepwell::passes::simplify::Pattern;

use super::dice::Dice;
use crate::types::pick;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Int,
    Float,
    Pointer,
}

#[derive(Clone, PartialEq)]
enum Node {
    Variable(&'static str),
    Literal(i64),
    Constant,
    /// The operands are earlier nodes.
    Op(Opcode, Vec<usize>),
}

/// The root comes last.
#[derive(Clone, Default, PartialEq)]
pub struct Shape(Vec<(Node, Type)>);

/// What varies between the instances of a shape, besides constants and predicates.
#[derive(Clone, Copy)]
pub struct Variety {
    pub flags: bool,
    /// Variables have some bits known.
    pub known_bits: bool,
}

/// Bits that are likely to be special in a type.
pub fn edge(rng: &mut Rng, ty: Type) -> u64 {
    if let Some(kind) = ty.float_kind().filter(|_| rng.u8(..4) > 0) {
        let magnitude = pick(rng, &[0.0, 0.0, 1.0, 1.0, 2.0, 0.25, 3.0, 1e-7, 1e-40, f64::INFINITY, f64::NAN]);
        return float_bits(kind, magnitude * pick(rng, &[1.0, -1.0]));
    }
    let bits = ty.scalar_bits().unwrap_or(64);
    let power = 1u64 << if rng.u8(..4) == 0 { bits - 1 } else { rng.u32(..bits) };
    let (small, amount) = (rng.i64(-2..3) as u64, rng.u32(..=bits).into());
    let options = [small, amount, power, power - 1, power.wrapping_neg(), u64::from(bits) - 1, rng.u64(..)];
    pick(rng, &options) & low_mask(bits)
}

/// Chooses the types of a shape. They need not be valid, since the verifier sorts the shapes.
struct Typist<'a> {
    dice: &'a mut Dice,
    /// The widths that integers may have.
    widths: &'a [u32],
    nodes: Vec<(Node, Type)>,
}

impl Typist<'_> {
    fn any(&mut self, class: Class) -> Type {
        match class {
            Class::Int => Type::int(self.dice.pick(self.widths)),
            Class::Float => {
                Type::float(self.dice.pick(&[FloatKind::F16, FloatKind::BF16, FloatKind::F32, FloatKind::F64]))
            }
            Class::Pointer => self.dice.pick(&[Space::GENERIC, Space::GLOBAL]).pointer(),
        }
    }

    fn result_type(&mut self, opcode: Opcode, cx: &Context) -> Type {
        let class = match opcode {
            arith::CmpI | arith::CmpF => return Type::I1,
            ptr::PtrAdd | sw::IntToPtr | sw::SpaceCast => Class::Pointer,
            arith::Bitcast | sw::Repack | arith::Select => self.dice.pick(&[Class::Int, Class::Float]),
            arith::SIToFP | arith::UIToFP | math::Fma => Class::Float,
            _ if cx.info(opcode).fields.iter().any(|field| field.name == "fastmath") => Class::Float,
            _ => Class::Int,
        };
        self.any(class)
    }

    fn operand_types(&mut self, opcode: Opcode, result: Type) -> [Type; 3] {
        let class = match opcode {
            arith::Select => return [Type::I1, result, result],
            ptr::PtrAdd => return [result, self.any(Class::Int), result],
            sw::IntToPtr => return [Type::I64; 3],
            sw::Repack if self.dice.roll(2) == 0 => {
                return [Type::I8.vector((result.scalar_bits().unwrap_or(0) / 8).max(2)); 3];
            }
            arith::Bitcast | sw::Repack => self.dice.pick(&[Class::Int, Class::Float]),
            arith::CmpI | arith::ExtUI | arith::ExtSI | arith::TruncI | arith::SIToFP | arith::UIToFP => Class::Int,
            arith::CmpF | arith::ExtF | arith::TruncF | arith::FPToSI | arith::FPToUI => Class::Float,
            sw::PtrToInt | sw::SpaceCast => Class::Pointer,
            _ => return [result; 3],
        };
        [self.any(class); 3]
    }

    fn add(&mut self, pattern: &Pattern, ty: Type) -> Option<usize> {
        let node = match *pattern {
            Pattern::Variable(name) => match self.nodes.iter().position(|node| node.0 == Node::Variable(name)) {
                Some(known) => return Some(known),
                None => Node::Variable(name),
            },
            Pattern::Literal(_) | Pattern::Const | Pattern::Op(arith::Constant, _) if !ty.fits_word() => return None,
            Pattern::Literal(number) => Node::Literal(number),
            Pattern::Const | Pattern::Op(arith::Constant, _) => Node::Constant,
            Pattern::Op(opcode, patterns) => {
                let operands = patterns.iter().zip(self.operand_types(opcode, ty));
                Node::Op(opcode, operands.map(|(pattern, ty)| self.add(pattern, ty)).collect::<Option<_>>()?)
            }
        };
        self.nodes.push((node, ty));
        Some(self.nodes.len() - 1)
    }
}

fn constant(builder: &mut Builder<'_>, dice: &mut Dice, ty: Type) -> Value {
    let bits = match dice {
        Dice::Random(rng) => edge(rng, ty),
        Dice::Every(..) => dice.roll(1 << ty.scalar_bits().unwrap_or(0)),
    };
    builder.bits(ty, bits)
}

/// A parameter, or one with some bits known. At random also a constant, or poison.
fn variable(builder: &mut Builder<'_>, dice: &mut Dice, parameter: Value, variety: Variety) -> Value {
    let (ty, is_random) = (builder.body.ty(parameter), matches!(dice, Dice::Random(_)));
    if is_random && ty.fits_word() && dice.roll(8) < if ty.is_float() { 3 } else { 1 } {
        return constant(builder, dice, ty);
    }
    if is_random && dice.roll(40) == 0 {
        return builder.poison(ty);
    }
    if !variety.known_bits || !ty.is_int() || dice.roll(2) == 0 {
        return parameter;
    }
    let masks: &[_] =
        if is_random { &[arith::AndI, arith::AndI, arith::OrI, arith::ShRSI] } else { &[arith::AndI, arith::OrI] };
    let (opcode, mask) = (dice.pick(masks), constant(builder, dice, ty));
    builder.apply(opcode, &[parameter, mask])
}

fn props(cx: &Context, opcode: Opcode, dice: &mut Dice, variety: Variety) -> u64 {
    cx.info(opcode).fields.iter().rfold(0, |props, field| {
        let value = match field.kind {
            FieldKind::Enum(cases, _) => dice.roll(cases.len() as u64),
            // Fast-math flags allow other results.
            _ if !variety.flags || field.name == "fastmath" => 0,
            FieldKind::Flag => dice.roll(2),
            FieldKind::Flags(names, _) => dice.roll(1 << names.len()),
            _ => 0,
        };
        props << field.bits | value
    })
}

impl Shape {
    /// The shape that the dice give, which may not be valid.
    pub fn new(cx: &Context, pattern: &Pattern, widths: &[u32], dice: &mut Dice) -> Option<Self> {
        let (&Pattern::Op(root, _), mut typist) = (pattern, Typist { dice, widths, nodes: Vec::new() }) else {
            return None;
        };
        let ty = typist.result_type(root, cx);
        typist.add(pattern, ty).map(|_| Self(typist.nodes))
    }

    /// The types of its variables.
    pub fn parameters(&self) -> Vec<Type> {
        self.0.iter().filter(|node| matches!(node.0, Node::Variable(_))).map(|node| node.1).collect()
    }

    /// The type of its root.
    pub fn result(&self) -> Type {
        self.0[self.0.len() - 1].1
    }

    /// The width of its widest value, if all are integers.
    pub fn integer_width(&self) -> Option<u32> {
        self.0.iter().try_fold(0, |widest, node| Some(node.1.int_bits()?.max(widest)))
    }

    /// The bits of its variables, and those of its constants.
    pub fn free_bits(&self) -> [u32; 2] {
        let sum = |is_wanted: fn(&Node) -> bool| {
            self.0.iter().filter(|node| is_wanted(&node.0)).map(|node| node.1.scalar_bits().unwrap_or(64)).sum()
        };
        [sum(|node| matches!(node, Node::Variable(_))), sum(|node| *node == Node::Constant)]
    }

    /// A module with a function that returns instances. After each, `next`
    /// readies the dice for the next, or says that there is none.
    pub fn instantiate(
        &self,
        cx: &Context,
        variety: Variety,
        dice: &mut Dice,
        mut next: impl FnMut(&mut Dice) -> bool,
    ) -> (Module, SymbolId) {
        let (mut body, types) = (Body::new(cx), self.parameters());
        let entry = body.add_block(Body::ROOT, &types);
        let (parameters, mut values) = (body.block_args(entry).to_vec(), Vec::new());
        let builder = &mut Builder::new(&mut body, entry);
        let mut instance = |dice: &mut Dice| {
            let mut parameters = parameters.iter();
            values.clear();
            for &(ref node, ty) in &self.0 {
                values.push(match *node {
                    Node::Variable(_) => variable(builder, dice, *parameters.next()?, variety),
                    Node::Literal(number) => builder.bits(ty, number as u64 & low_mask(ty.scalar_bits()?)),
                    Node::Constant => constant(builder, dice, ty),
                    Node::Op(opcode, ref operands) => {
                        let operands: Vec<_> = operands.iter().map(|&index| values[index]).collect();
                        builder.emit(opcode, &operands, ty, props(cx, opcode, dice, variety))
                    }
                });
            }
            values.pop()
        };
        let mut results = Vec::from_iter(instance(dice));
        while next(dice) {
            results.extend(instance(dice));
        }
        builder.op(func::Return, &results, &[], 0);
        let (mut module, mut attrs) = (Module::new(cx), Attrs::default());
        func::set_types(cx, &mut attrs, &types, &vec![self.result(); results.len()]);
        let (name, scope) = (cx.ident("instance"), module.root_scope());
        let function = module.add(Symbol { opcode: func::Func, name, attrs, loc: Loc::UNKNOWN, scope }, body);
        (module, function.expect("the module is empty"))
    }
}
