//! The `scf` dialect: loops and branches as ops with regions. `convert-scf-to-cf` rewrites them into blocks.

use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{Argument, OpState, Parser, Printer};
use stepwell_ir::{Body, Op, Opcode, Region, Result, Surroundings, Type, Value, builtin, dialect, props};

use crate::formats::{RETURN, parse_arrow_types};

props! {
    /// The properties of `scf.for`.
    pub struct Counting {
        /// The counter is compared as an unsigned number.
        is_unsigned "unsignedCmp": bool,
    }
}

/// The key of the values of the cases of `scf.index_switch`.
pub const CASES: &str = "cases";

dialect! {
    "scf" in slot 13;

    /// Runs its region for a counter from `lower` up to `upper`. The region takes the counter and the carried values.
    For "for" (lower: INT, upper: SameAs(lower), step: SameAs(lower); carried) -> (; results) { counting: Counting } [RECURSIVE_EFFECTS]
        .regions(1).syntax(parse_for, print_for).verify(verify_for);
    /// Runs its first region if the condition holds, and else its second, which may have no block.
    If "if" (condition: BOOL) -> (; results) [RECURSIVE_EFFECTS].regions(2).syntax(parse_if, print_if).verify(verify_if);
    /// Runs its first region, and while that ends in a true `scf.condition`, the second and the first again.
    While "while" (; carried) -> (; results) [].regions(2).syntax(parse_while, print_while).verify(verify_while);
    /// Runs the region of the matching case. The first region is the default.
    IndexSwitch "index_switch" (flag: INDEX) -> (; results) [RECURSIVE_EFFECTS].any_regions().named(&[CASES])
        .parser(parse_switch).verify(verify_switch);
    /// Runs its region once. That may have several blocks.
    ExecuteRegion "execute_region" () -> (; results) [].regions(1).named(&["no_inline"]).parser(parse_execute).verify(verify_execute);
    /// Ends a region, and hands values to the op that holds it.
    Yield "yield" (; values) [TERMINATOR].format(RETURN).verify_place(verify_yield);
    /// Ends the first region of `scf.while`. The values go to its second region, or become its results.
    Condition "condition" (condition: BOOL; values) [TERMINATOR].format("($condition)$attrs{ $* : $type(*)}")
        .verify_place(verify_condition);
}

/// Reads `(%argument = %value, ...)`. The values become operands.
fn parse_assignments<'a>(p: &mut Parser<'a>, op: &mut OpState) -> Result<Vec<Argument<'a>>> {
    p.collect("(", ")", |p| {
        let argument = p.argument_of(Type::NONE)?;
        p.expect("=")?;
        op.operands.push(p.operand()?);
        Ok(argument)
    })
}

fn print_assignments<'p, 'a>(p: &'p mut Printer<'a>, arguments: &[Value], values: &[Value]) -> &'p mut Printer<'a> {
    p.text("(")
        .list(arguments.iter().zip(values), |p, (&argument, &value)| p.value(argument).text(" = ").value(value))
        .text(")")
}

/// The arguments of a region's first block.
fn arguments(body: &Body, region: Region) -> &[Value] {
    body.blocks(region).first().map_or(&[], |&block| body.block_args(block))
}

fn parse_for(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    op.props = p.eat("unsigned").into();
    let mut arguments = vec![p.argument_of(Type::INDEX)?];
    for word in ["=", "to", "step"] {
        p.expect(word)?;
        op.operands.push(p.operand()?);
    }
    if p.eat("iter_args") {
        arguments.extend(parse_assignments(p, op)?);
        parse_arrow_types(p, op)?;
    }
    if p.eat(":") {
        arguments[0].ty = p.ty()?;
    }
    p.give_types(op.loc, &op.operands[..3], &[arguments[0].ty; 3])?;
    p.give_types(op.loc, &op.operands[3..], &op.results)?;
    arguments[1..].iter_mut().zip(&op.results).for_each(|(argument, &ty)| argument.ty = ty);
    op.regions.push(p.region_ending_in(Yield, &arguments)?);
    p.attrs(op)
}

fn print_for(p: &mut Printer<'_>, op: Op) {
    let (body, region) = (p.body(), p.body().region(op, 0));
    let (operands, (counter, carried)) =
        (body.operands(op), arguments(body, region).split_at_checked(1).unwrap_or_default());
    p.text(if body.props::<Counting>(op).is_unsigned { " unsigned " } else { " " }).values(counter);
    p.text(" = ").value(operands[0]).text(" to ").value(operands[1]).text(" step ").value(operands[2]);
    if operands.len() > 3 {
        print_assignments(p.text(" iter_args"), carried, &operands[3..])
            .text(" -> (")
            .types_of(body.results(op))
            .text(")");
    }
    if body.ty(operands[0]) != Type::INDEX {
        p.text(" : ").types_of([operands[0]]);
    }
    p.text(" ").region(region, false).attrs(op, &["unsignedCmp"]);
}

fn parse_if(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    op.operands.push(p.operand()?);
    parse_arrow_types(p, op)?;
    op.regions.push(p.region_ending_in(Yield, &[])?);
    op.regions.push(if p.eat("else") { p.region_ending_in(Yield, &[])? } else { Vec::new() });
    p.attrs(op)
}

fn print_if(p: &mut Printer<'_>, op: Op) {
    let body = p.body();
    p.text(" ").value(body.operand(op, 0));
    if body.results(op).len() > 0 {
        p.text(" -> (").types_of(body.results(op)).text(")");
    }
    p.text(" ").region(body.region(op, 0), false);
    if !body.blocks(body.region(op, 1)).is_empty() {
        p.text(" else ").region(body.region(op, 1), false);
    }
    p.attrs(op, &[]);
}

fn parse_while(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let mut arguments = if p.at("(") { parse_assignments(p, op)? } else { Vec::new() };
    p.expect(":")?;
    p.signature(op)?;
    arguments.iter_mut().zip(&op.operands).for_each(|(argument, &value)| argument.ty = p.body().ty(value));
    op.regions.push(p.region(&arguments)?);
    p.expect("do")?;
    op.regions.push(p.region(&[])?);
    p.keyword_attrs(op)
}

fn print_while(p: &mut Printer<'_>, op: Op) {
    let (body, before) = (p.body(), p.body().region(op, 0));
    print_assignments(p.text(" "), arguments(body, before), body.operands(op)).text(" : ").signature(op);
    p.text(" ")
        .region(before, false)
        .text(" do ")
        .region(body.region(op, 1), true)
        .keyword_attrs(body.attr_entries(op), &[]);
}

fn parse_switch(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    op.operands.push(p.operand()?);
    p.attrs(op)?;
    if p.eat("->") {
        p.commas(|p| p.ty().map(|ty| op.results.push(ty)))?;
    }
    let mut cases = Vec::new();
    while p.eat("case") {
        cases.push(p.integer()?);
        op.regions.push(p.region_ending_in(Yield, &[])?);
    }
    op.attrs.set(p.cx(), CASES, p.cx().ints_attr(Type::I64, cases));
    p.expect("default")?;
    op.regions.insert(0, p.region_ending_in(Yield, &[])?);
    Ok(())
}

fn parse_execute(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    parse_arrow_types(p, op)?;
    if p.eat("no_inline") {
        op.attrs.set(p.cx(), "no_inline", p.cx().unit_attr());
    }
    op.regions.push(p.region(&[])?);
    p.attrs(op)
}

fn types(body: &Body, values: impl Iterator<Item = Value> + Clone) -> impl Iterator<Item = Type> + Clone {
    values.map(|value| body.ty(value))
}

/// Checks that a region is one block, which takes values like `inputs` and ends in `terminator`.
fn check_region(
    body: &Body,
    op: Op,
    index: usize,
    inputs: impl Iterator<Item = Value> + Clone,
    terminator: Opcode,
) -> Result<()> {
    let region = body.region(op, index);
    let last = if let &[block] = body.blocks(region) { body.ops(block).last() } else { None };
    let ends_well = last.is_some_and(|&last| body.opcode(last) == terminator);
    body.require(op, ends_well, "needs regions of one block that end in `scf.yield` or `scf.condition`")?;
    body.check_types(op, arguments(body, region), types(body, inputs), "what enters its region")
}

fn verify_for(body: &Body, op: Op) -> Result<()> {
    let operands = body.operands(op);
    body.require(op, body.ty(operands[0]).is_int(), "needs scalar bounds")?;
    body.check_types(op, &operands[3..], types(body, body.results(op)), "its result")?;
    check_region(body, op, 0, operands[2..].iter().copied(), Yield)
}

fn verify_if(body: &Body, op: Op) -> Result<()> {
    let has_else = body.results(op).len() > 0 || !body.blocks(body.region(op, 1)).is_empty();
    (0..=usize::from(has_else)).try_for_each(|index| check_region(body, op, index, std::iter::empty(), Yield))
}

fn verify_while(body: &Body, op: Op) -> Result<()> {
    check_region(body, op, 0, body.operands(op).iter().copied(), Condition)?;
    check_region(body, op, 1, body.results(op), Yield)
}

fn verify_switch(body: &Body, op: Op) -> Result<()> {
    let cases = body.attr(op, CASES).and_then(|cases| body.cx().as_ints(cases)).unwrap_or_default();
    body.require(op, cases.len() + 1 == body.regions(op).len(), "needs a default region, and one for each case")?;
    (0..=cases.len()).try_for_each(|index| check_region(body, op, index, std::iter::empty(), Yield))
}

fn verify_execute(body: &Body, op: Op) -> Result<()> {
    let region = body.region(op, 0);
    body.require(
        op,
        !body.blocks(region).is_empty() && arguments(body, region).is_empty(),
        "needs a first block without arguments",
    )
}

fn verify_yield(around: &Surroundings<'_>, op: Op) -> Result<()> {
    let (body, values) = (around.body, around.body.operands(op));
    match around.parent.map(|(parent, _)| (parent, body.opcode(parent))) {
        Some((_, builtin::Unregistered)) => Ok(()),
        Some((parent, self::While)) => {
            body.check_types(op, values, types(body, body.operands(parent).iter().copied()), "the loop")
        }
        Some((parent, opcode)) if opcode.slot() == SLOT => {
            body.check_types(op, values, types(body, body.results(parent)), "the result of the op around it")
        }
        _ => body.require(op, false, "must end a region of an `scf` op"),
    }
}

fn verify_condition(around: &Surroundings<'_>, op: Op) -> Result<()> {
    let body = around.body;
    match around.parent.filter(|&(parent, _)| body.opcode(parent) == While) {
        Some((parent, _)) => {
            body.check_types(op, &body.operands(op)[1..], types(body, body.results(parent)), "the loop's result")
        }
        None => body.require(op, false, "must end the first region of `scf.while`"),
    }
}
