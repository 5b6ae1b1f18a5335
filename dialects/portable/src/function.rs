//! The syntax and the checks that the functions of `func`, `gpu` and `llvm` share.

use stepwell_ir::text::{Argument, OpState, Parser, Printer};
use stepwell_ir::{
    Attr, Attrs, Body, Module, Op, Result, Surroundings, Symbol, SymbolId, Traits, Type, Value, bail, builtin,
};

use crate::abi::{Signature, require_pointers};
use crate::func::{self, key};

/// What the head of a function declares.
#[derive(Default)]
pub(crate) struct Head<'a> {
    /// The arguments, if they have names.
    pub arguments: Vec<Argument<'a>>,
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
    pub is_variadic: bool,
}

/// Reads the dictionary after a type, or gives an empty one.
pub(crate) fn parse_value_attrs(p: &mut Parser<'_>) -> Result<Attr> {
    let attrs = if p.at("{") { p.dictionary()? } else { Attrs::default() };
    p.trailing_location(p.loc())?;
    Ok(p.cx().dict_attr(attrs))
}

/// Stores a dictionary for each value under `key`, unless all are empty.
pub(crate) fn set_value_attrs(p: &Parser<'_>, op: &mut OpState, key: &str, dicts: Vec<Attr>) {
    if dicts.iter().any(|&dict| !p.cx().entries(dict).is_empty()) {
        op.attrs.set(p.cx(), key, p.cx().array_attr(dicts));
    }
}

/// Reads `@name(arguments) -> results`.
pub(crate) fn parse_head<'a>(p: &mut Parser<'a>, op: &mut OpState) -> Result<Head<'a>> {
    p.symbol_name_into(op)?;
    parse_signature(p, op)
}

/// Reads `(arguments) -> results`, where each may have attributes and the arguments may have names.
pub(crate) fn parse_signature<'a>(p: &mut Parser<'a>, op: &mut OpState) -> Result<Head<'a>> {
    let (mut head, mut dicts) = (Head::default(), Vec::new());
    p.list("(", ")", |p| {
        if p.at("...") {
            head.is_variadic = true;
            return p.expect("...");
        }
        let argument = p.at("%").then(|| p.argument()).transpose()?;
        head.inputs.push(argument.map_or_else(|| p.ty(), |argument| Ok(argument.ty))?);
        head.arguments.extend(argument);
        parse_value_attrs(p).map(|dict| dicts.push(dict))
    })?;
    set_value_attrs(p, op, "arg_attrs", dicts);
    if !p.eat("->") {
        return Ok(head);
    }
    if p.at("(") {
        let dicts =
            p.collect("(", ")", |p| p.ty().map(|ty| head.results.push(ty)).and_then(|()| parse_value_attrs(p)))?;
        set_value_attrs(p, op, "res_attrs", dicts);
    } else {
        head.results.push(p.ty()?);
    }
    Ok(head)
}

/// Reads the region of a function, which a declaration leaves out.
pub(crate) fn parse_body<'a>(p: &mut Parser<'a>, op: &mut OpState, arguments: &[Argument<'a>]) -> Result<()> {
    op.regions.push(if p.at("{") && !p.at("{-#") { p.region(arguments)? } else { Vec::new() });
    Ok(())
}

/// Prints ` @name(arguments) -> results`.
pub(crate) fn print_head(p: &mut Printer<'_>, symbol: &Symbol) {
    let (cx, body) = (p.cx(), p.body());
    let (inputs, results) = func::types(cx, symbol);
    let dicts = |key| symbol.attrs.get(cx, key).and_then(|list| cx.as_array(list)).unwrap_or_default();
    let entries = |dicts: &[Attr], index: usize| dicts.get(index).map_or(&[][..], |&dict| cx.entries(dict));
    let (input_dicts, result_dicts) = (dicts("arg_attrs"), dicts("res_attrs"));
    let arguments = if body.is_declaration() { &[] } else { body.block_args(body.entry()) };
    p.text(" ").symbol_name(cx.str(symbol.name)).text("(").list(inputs.iter().enumerate(), |p, (index, &ty)| {
        if let Some(&argument) = arguments.get(index) {
            p.value(argument).text(": ");
        }
        p.ty(ty).entries(" {", "}", entries(input_dicts, index), |_| true)
    });
    p.text(")");
    if !result_dicts.is_empty() {
        let results = results.iter().enumerate();
        p.text(" -> (")
            .list(results, |p, (index, &ty)| p.ty(ty).entries(" {", "}", entries(result_dicts, index), |_| true));
        p.text(")");
    } else if !results.is_empty() {
        p.text(" -> ").result_types(results.iter().copied());
    }
}

/// Prints what follows the head, but for the `spelled` attributes.
pub(crate) fn print_attrs_and_body(p: &mut Printer<'_>, symbol: &Symbol, spelled: &[&str]) {
    p.keyword_attrs(&symbol.attrs.0, &[spelled, &[key::TYPE, "arg_attrs", "res_attrs"]].concat());
    if !p.body().is_declaration() {
        p.text(" ").region(Body::ROOT, false);
    }
}

/// Whether the first block's arguments start with the types that the function declares, and how many follow.
pub(crate) fn extra_arguments(body: &Body, inputs: &[Type]) -> Option<usize> {
    let arguments = body.block_args(body.entry());
    let declared = arguments.get(..inputs.len())?.iter().map(|&argument| body.ty(argument));
    declared.eq(inputs.iter().copied()).then_some(arguments.len() - inputs.len())
}

pub(crate) fn verify_function(module: &Module, id: SymbolId) -> Result<()> {
    let (cx, symbol, body) = (&module.cx, &module.symbols[id], module.body(id));
    let name = cx.str(symbol.name);
    let Some((inputs, _)) = symbol.attrs.get(cx, key::TYPE).and_then(|ty| cx.as_function(cx.as_type(ty)?)) else {
        bail!(symbol.loc, "`@{name}` needs a function type as its `{}`", key::TYPE);
    };
    let signature = Signature::of_function(cx, symbol);
    if !signature.is_well_formed(cx, &symbol.attrs) {
        bail!(symbol.loc, "the `sw.params` or `sw.result` of `@{name}` do not account for its values");
    }
    require_pointers(&signature.params, symbol.loc, |index| inputs[index])?;
    let allows = |extra| extra == 0 || symbol.opcode != func::Func;
    // Machine code takes its arguments as its target passes them.
    let is_machine_code = || body.root_ops().any(|op| body.traits(op).contains(Traits::MACHINE));
    if !body.is_declaration() && !extra_arguments(body, inputs).is_some_and(allows) && !is_machine_code() {
        bail!(symbol.loc, "the arguments of the first block of `@{name}` differ from those in its type");
    }
    Ok(())
}

pub(crate) fn verify_return(around: &Surroundings<'_>, op: Op) -> Result<()> {
    let body = around.body;
    match (around.symbol, around.parent) {
        (_, Some((parent, _))) if body.opcode(parent) == builtin::Unregistered => Ok(()),
        (Some(symbol), None) => {
            body.check_types(op, body.operands(op), func::types(body.cx(), symbol).1.iter().copied(), "the function")
        }
        _ => body.require(op, false, "must stand directly in a function"),
    }
}

pub(crate) fn check_call(
    body: &Body,
    op: Op,
    arguments: &[Value],
    (inputs, results): (&[Type], &[Type]),
) -> Result<()> {
    body.check_types(op, arguments, inputs.iter().copied(), "the callee")?;
    let own: smallvec::SmallVec<[_; 4]> = body.results(op).collect();
    body.check_types(op, &own, results.iter().copied(), "the callee's result")
}

pub(crate) fn verify_call(around: &Surroundings<'_>, op: Op) -> Result<()> {
    let (body, name) = (around.body, around.body.props::<func::Callee>(op).name);
    let is_function = |callee: &&Symbol| body.cx().info(callee.opcode).traits.contains(Traits::FUNCTION);
    match around.lookup(name).filter(is_function) {
        Some(callee) => check_call(body, op, body.operands(op), func::types(body.cx(), callee))?,
        None if around.symbol.is_none() => {}
        None => bail!(body.loc(op), "`@{}` is not a function of this module", body.cx().str(name)),
    }
    crate::checks::verify_passing(body, op)
}
