//! Values that cross into a block or a function, as several of legal types.
//!
//! Before the sweep, each side of an edge gets a cast between the old value and the new ones, so that the function
//! stays whole. The sweep then expands the casts.

use smallvec::{SmallVec, smallvec};
use stepwell_dialects::abi::{self, Param, ParamFlags, Passing, Signature};
use stepwell_dialects::{DataLayout, Emit, func, intrinsic, sw};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Attrs, Block, Body, Build, Builder, Context, Loc, Op, Rewrite, Symbol, Type, Value, builtin};

use super::values::{Fill, holder_type};
use super::{Legalizer, Pieces, Values, is_container, is_plain};
use crate::Function;

/// The properties of a cast from the parts of a parameter, which lie as in memory. Other casts have none.
const FROM_MEMORY: u64 = 1;

type Types = SmallVec<[Type; 8]>;

/// The lanes of a vector, in pairs if they have 16 bits.
fn lane_groups(ty: Type) -> Types {
    let (element, lanes) = (ty.element(), ty.lanes().unwrap_or(1) as usize);
    let pairs = if element.scalar_bits() == Some(16) { lanes / 2 } else { 0 };
    std::iter::repeat_n(element.vector(2), pairs).chain(std::iter::repeat_n(element, lanes - 2 * pairs)).collect()
}

/// The types in which a value goes to a block.
fn edge_types(ty: Type) -> Types {
    match ty.int_bits() {
        _ if is_plain(ty) || ty.lanes() == Some(2) && ty.element().scalar_bits() == Some(16) => smallvec![ty],
        Some(bits @ ..=64) => smallvec![holder_type(bits)],
        Some(bits) => smallvec![Type::I64; bits.div_ceil(64) as usize],
        None if ty.is_vector() => lane_groups(ty).into_iter().flat_map(edge_types).collect(),
        None => smallvec![ty],
    }
}

/// The types in which a value goes to a function. They follow one another in memory.
fn call_types(layout: &DataLayout, ty: Type) -> Types {
    let is_stored = |ty| is_plain(ty) || matches!(ty, Type::I8 | Type::I16);
    match layout.bits(ty) {
        _ if is_stored(ty) || ty.is_interned() => smallvec![ty],
        _ if is_stored(ty.element()) && ty.element() != Type::I1 => lane_groups(ty),
        bits @ ..=64 => smallvec![Type::int(bits.next_power_of_two().max(8))],
        bits => smallvec![Type::I64; bits.div_ceil(64) as usize],
    }
}

fn is_passed_as_is(ty: Type) -> bool {
    is_plain(ty) || matches!(ty, Type::I8 | Type::I16)
}

/// Describes how the parameters are passed once their values are split, and gives the new values' types.
fn split_params(layout: &DataLayout, params: &mut [Param], types: &[Type]) -> Vec<Type> {
    let ranges: Vec<_> = abi::with_values(params).map(|(_, range)| range).collect();
    for (param, range) in params.iter_mut().zip(ranges) {
        let offsets_from = |(start, &ty): (u32, &Type)| {
            call_types(layout, ty)
                .into_iter()
                .scan(start, |next, part| Some(std::mem::replace(next, *next + layout.store_size(part) as u32)))
        };
        match (&mut param.passing, &types[range]) {
            (Passing::Parts { offsets, .. }, types) => {
                *offsets = offsets.iter().copied().zip(types).flat_map(offsets_from).collect()
            }
            (Passing::Value, [ty]) if ty.is_vector() || ty.int_bits() > Some(64) => {
                param.passing = Passing::Parts {
                    size: layout.stride(*ty) as u32,
                    align: layout.align(*ty),
                    offsets: offsets_from((0, ty)).collect(),
                };
            }
            _ => {}
        }
    }
    types.iter().flat_map(|&ty| call_types(layout, ty)).collect()
}

/// Whether the function's types changed.
fn split_head(cx: &Context, layout: &DataLayout, symbol: &mut Symbol) -> bool {
    let (inputs, results) = func::types(cx, symbol);
    if inputs.iter().chain(results).all(|&ty| is_passed_as_is(ty)) {
        return false;
    }
    let mut signature = Signature::of_function(cx, symbol);
    let (inputs, results) =
        (split_params(layout, &mut signature.params, inputs), split_params(layout, &mut signature.results, results));
    func::set_types(cx, &mut symbol.attrs, &inputs, &results);
    signature.write(cx, &mut symbol.attrs);
    true
}

pub fn signature(function: &mut Function<'_>) {
    if split_head(function.cx, function.layout, function.symbol) && !function.body.is_declaration() {
        let (entry, layout) = (function.body.entry(), function.layout);
        split_arguments(function.body, entry, FROM_MEMORY, function.symbol.loc, |body, arg| {
            call_types(layout, body.ty(arg))
        });
    }
}

/// Replaces each argument of a block by ones of the types that `parts` gives.
fn split_arguments(body: &mut Body, block: Block, props: u64, loc: Loc, parts: impl Fn(&Body, Value) -> Types) {
    let mut casts = Vec::new();
    for arg in std::mem::take(body.block_args_mut(block)) {
        let (ty, parts) = (body.ty(arg), parts(body, arg));
        if parts[..] == [ty] {
            body.block_args_mut(block).push(arg);
            continue;
        }
        let parts: Values = parts.into_iter().map(|part| body.add_block_arg(block, part)).collect();
        casts.push(body.create(builtin::UnrealizedCast, &parts, &[ty], props, loc));
        body.replace_value(arg, body.result(casts[casts.len() - 1]));
    }
    body.ops_mut(block).splice(..0, casts);
}

/// The tuples that intrinsics take and give, and the block arguments that carry them: they belong in one register range.
fn intrinsic_tuples(body: &Body) -> Vec<bool> {
    let mut is_kept = vec![false; body.value_count()];
    for op in body.root_ops().filter(|&op| intrinsic::is_intrinsic(body.opcode(op)) || body.opcode(op) == sw::InlineAsm)
    {
        let is_tuple = |value: &Value| is_container(body.ty(*value)) && body.ty(*value).lanes() >= Some(4);
        body.results(op).filter(is_tuple).for_each(|value| is_kept[value.index()] = true);
    }
    // Twice, so that it also goes round a loop.
    for &block in body.blocks(Body::ROOT).iter().cycle().take(2 * body.blocks(Body::ROOT).len()) {
        for (index, successor) in body.block_successors(block).iter().enumerate() {
            let passed =
                body.successor_args(body.terminator(block), index).iter().zip(body.block_args(successor.block));
            passed.for_each(|(value, arg)| is_kept[arg.index()] |= is_kept[value.index()]);
        }
    }
    is_kept
}

pub fn block_arguments(body: &mut Body) {
    let blocks = body.blocks(Body::ROOT).to_vec();
    let is_legal = |body: &Body, block: Block| body.block_args(block).iter().all(|&arg| is_plain(body.ty(arg)));
    if blocks[1..].iter().all(|&block| is_legal(body, block)) {
        return;
    }
    let is_kept = intrinsic_tuples(body);
    let parts =
        |body: &Body, arg: Value| if is_kept[arg.index()] { smallvec![body.ty(arg)] } else { edge_types(body.ty(arg)) };
    for &block in &blocks {
        if body.block_successors(block).iter().all(|successor| is_legal(body, successor.block)) {
            continue;
        }
        let terminator = body.terminator(block);
        Builder::before_terminator(body, block, |builder| {
            builder.body.edit_successors(terminator, |body, _, &mut target, args| {
                for (index, value) in std::mem::take(args).into_iter().enumerate() {
                    match parts(body, body.block_args(target)[index]) {
                        parts if parts[..] == [body.ty(value)] => args.push(value),
                        parts => {
                            let cast = Builder { loc: body.loc(terminator), body, block }.op(
                                builtin::UnrealizedCast,
                                &[value],
                                &parts,
                                0,
                            );
                            args.extend(body.results(cast));
                        }
                    }
                }
            });
        });
    }
    for &block in &blocks[1..] {
        split_arguments(body, block, 0, body.loc(body.terminator(block)), parts);
    }
}

impl Legalizer<'_, '_> {
    pub(super) fn boundary_cast(&mut self, op: Op) -> Rewrite {
        let (inputs, ty) = (
            Values::from_slice(self.s.body.operands(op)),
            self.s.body.results(op).next().map_or(Type::NONE, |result| self.ty(result)),
        );
        let output_types: Types = self.s.body.results(op).map(|result| self.ty(result)).collect();
        if self.s.body.raw_props(op) == FROM_MEMORY {
            return Rewrite::With(self.join_parameter(ty, &inputs));
        }
        if output_types.len() == 1 && edge_types(ty).into_iter().eq(inputs.iter().map(|&input| self.ty(input))) {
            return Rewrite::With(self.join_edge(ty, &mut &inputs[..]));
        }
        let [input] = inputs[..] else { return Rewrite::Keep };
        if edge_types(self.ty(input)) != output_types {
            return Rewrite::Keep;
        }
        let mut parts = Values::new();
        self.split_edge(input, &mut parts);
        self.s.body.results(op).zip(parts).for_each(|(old, new)| self.s.body.replace_value(old, new));
        Rewrite::Erase
    }

    fn split_edge(&mut self, value: Value, parts: &mut Values) {
        let ty = self.ty(value);
        match ty.int_bits() {
            _ if edge_types(ty)[..] == [ty] => parts.push(self.whole(value)),
            Some(..=64) => parts.push(self.holder(value, Fill::Anything)),
            Some(_) => parts.extend(self.limbs(value, Fill::Anything)),
            None => {
                lane_groups(ty).into_iter().fold(0, |lane, group| {
                    let width = group.lanes().unwrap_or(1);
                    let part = self.slice(value, lane, width);
                    self.split_edge(part, parts);
                    lane + width
                });
            }
        }
    }

    /// Takes from `parts` as many as a value of type `ty` needs.
    fn join_edge(&mut self, ty: Type, parts: &mut &[Value]) -> Value {
        let types = edge_types(ty);
        if ty.is_vector() && types[..] != [ty] {
            let mut lanes = Values::new();
            for group in lane_groups(ty) {
                let part = self.join_edge(group, parts);
                if group.is_vector() { lanes.extend(self.lanes(part)) } else { lanes.push(part) }
            }
            return self.stand_in(ty, &lanes);
        }
        let own;
        (own, *parts) = parts.split_at(types.len());
        if types[..] == [ty] { own[0] } else { self.stand_in(ty, own) }
    }

    fn join_parameter(&mut self, ty: Type, parts: &[Value]) -> Value {
        let mut pieces = Pieces::new();
        parts.iter().fold(0, |start, &part| {
            self.add_pieces(part, start, &mut pieces);
            start + self.width(part)
        });
        self.read(&pieces, 0, ty)
    }

    /// The values that go to a function or come back from one. `flags` gives those of each old value.
    fn split_parameters(&mut self, values: &[Value], mut flags: impl Iterator<Item = ParamFlags>) -> Values {
        let mut parts = Values::new();
        for &value in values {
            let (types, is_signed) = (
                call_types(self.s.layout, self.ty(value)),
                flags.next().unwrap_or_default().contains(ParamFlags::SIGNEXT),
            );
            let value = if let ([wider], true) = (&types[..], self.ty(value).is_int()) {
                self.resize(value, *wider, is_signed)
            } else {
                value
            };
            let pieces = self.pieces(value);
            types.into_iter().fold(0, |start, ty| {
                let part = self.read(&pieces, start, ty);
                parts.push(self.whole(part));
                start + self.s.layout.bits(ty)
            });
        }
        parts
    }

    pub(super) fn returned(&mut self, op: Op, signature: &Signature) -> Rewrite {
        let parts =
            self.split_parameters(&Values::from_slice(self.s.body.operands(op)), value_flags(&signature.results));
        self.s.body.set_operands(op, &parts);
        Rewrite::Keep
    }

    pub(super) fn call(&mut self, op: Op) -> Rewrite {
        let (body, layout) = (&self.s.body, self.s.layout);
        let (arguments, cx) = (Values::from_slice(sw::call_arguments(body, op)), body.cx().clone());
        let [inputs, outputs]: [Types; 2] = [
            arguments.iter().map(|&value| body.ty(value)).collect(),
            body.results(op).map(|value| body.ty(value)).collect(),
        ];
        if inputs.iter().chain(&outputs).all(|&ty| is_passed_as_is(ty)) {
            return self.keep(op);
        }
        let (mut signature, mut attrs) = (Signature::of_call(body, op), Attrs::of(&cx, body.attrs(op)));
        let mut operands = Values::from_slice(&body.operands(op)[..body.operands(op).len() - arguments.len()]);
        operands.extend(self.split_parameters(&arguments, value_flags(&signature.params)));
        split_params(layout, &mut signature.params, &inputs);
        let results = split_params(layout, &mut signature.results, &outputs);
        signature.write(&cx, &mut attrs);
        if results.len() > stepwell_ir::limits::RESULTS {
            self.refuse(Type::I1, format!("a call may return at most {} scalars", stepwell_ir::limits::RESULTS));
            return Rewrite::Erase;
        }
        let call = self.s.op(self.s.body.opcode(op), &operands, &results, self.s.body.raw_props(op));
        self.s.body.set_attrs(call, attrs.intern(&cx));
        let mut parts = self.s.body.results(call);
        for (old, ty) in self.s.body.results(op).zip(outputs) {
            let own: Values = parts.by_ref().take(call_types(layout, ty).len()).collect();
            let new = self.join_parameter(ty, &own);
            self.s.body.replace_value(old, new);
        }
        Rewrite::Erase
    }
}

fn value_flags(params: &[Param]) -> impl Iterator<Item = ParamFlags> {
    params.iter().flat_map(|param| std::iter::repeat_n(param.flags, param.value_count()))
}
