//! The `cf` dialect: branches between blocks.

use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{OpState, Parser, Printer};
use stepwell_ir::{Attr, AttrData, Body, Context, Op, Props, Result, ShapedKind, Type, bail, dialect, props};

props! {
    /// Hints on a branch that closes a loop.
    pub struct LoopHints {
        /// The loop should not be unrolled.
        no_unroll "sw.no_unroll": bool,
    }

    /// The properties of `cf.switch`.
    pub struct Cases {
        /// A dense vector with the value of each case.
        values "case_values": Option<Attr>,
    }
}

pub(crate) const BRANCH: &str = "$successor$attrs";
pub(crate) const CONDITIONAL_BRANCH: &str = "$condition{ weights(@branch_weights:[i32])}, $successor, $successor$attrs";

dialect! {
    "cf" in slot 4;

    /// Jumps to a block.
    Br "br" () { hints: LoopHints } [TERMINATOR].successors(1).format(BRANCH);
    /// Jumps to the first successor if the condition holds, and else to the second.
    CondBr "cond_br" (condition: BOOL) { hints: LoopHints } [TERMINATOR].successors(2).named(&["branch_weights"])
        .format(CONDITIONAL_BRANCH);
    /// Jumps to the successor of the matching case. The first successor is the default.
    Switch "switch" (flag: INT) { cases: Cases } [TERMINATOR].any_successors()
        .syntax(parse_switch, print_switch).verify(verify_switch);
    /// Stops the kernel unless the condition holds.
    Assert "assert" (condition: BOOL) [].named(&["msg"]).format("$condition, @msg$attrs");
}

impl Cases {
    /// The cases with these bits, for a flag of type `ty`.
    pub fn of(cx: &Context, ty: Type, bits: Vec<u64>) -> Self {
        let ty = cx.shaped_type(ShapedKind::Vector, [Some(bits.len() as u64)].into(), ty, [].into());
        Self { values: Some(cx.intern_attr(AttrData::Dense { ty, elements: bits.into() })) }
    }
}

/// The bits of each case of a `cf.switch`, in the order of its successors after the default.
pub fn case_values(body: &Body, op: Op) -> &[u64] {
    match body.props::<Cases>(op).values.map(|values| body.cx().attr_data(values)) {
        Some(AttrData::Dense { elements, .. }) => elements,
        _ => &[],
    }
}

/// Reads `%flag : type,`, and gives the type.
pub(crate) fn parse_flag(p: &mut Parser<'_>, op: &mut OpState) -> Result<Type> {
    op.operands.push(p.operand()?);
    p.expect(":")?;
    p.operand_types(&op.operands)?;
    let ty = p.body().ty(op.operands[0]);
    if !ty.fits_word() {
        bail!(op.loc, "a switch needs an integer of at most 64 bits");
    }
    p.expect(",").map(|()| ty)
}

/// Reads `value: ^block` items up to `]`, and the attributes after it.
pub(crate) fn parse_cases(p: &mut Parser<'_>, op: &mut OpState, ty: Type) -> Result<()> {
    let (cx, mut elements) = (p.cx(), Vec::new());
    while !p.eat("]") {
        p.eat(",");
        elements.push(p.number(ty)?);
        p.expect(":")?;
        p.successor(op)?;
    }
    if !elements.is_empty() {
        op.props = Cases::of(cx, ty, elements).pack();
    }
    p.attrs(op)
}

fn parse_switch(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let ty = parse_flag(p, op)?;
    ["[", "default", ":"].iter().try_for_each(|token| p.expect(token))?;
    p.successor(op)?;
    parse_cases(p, op, ty)
}

fn print_switch(p: &mut Printer<'_>, op: Op) {
    let (body, flag) = (p.body(), p.body().operand(op, 0));
    p.text(" ").value(flag).text(" : ").types_of([flag]).text(", [");
    for index in 0..body.successors(op).len() {
        match index.checked_sub(1).and_then(|case| case_values(body, op).get(case)) {
            Some(&bits) if body.ty(flag) == Type::I1 => p.text(",").line(1).int(bits),
            Some(&bits) => p.text(",").line(1).number(body.ty(flag), bits),
            None => p.line(1).text("default"),
        };
        p.text(": ").successor(op, index);
    }
    p.line(0).text("]").entries(" {", "}", body.attr_entries(op), |_| true);
}

pub(crate) fn verify_switch(body: &Body, op: Op) -> Result<()> {
    let (cx, ty, cases) = (body.cx(), body.ty(body.operand(op, 0)), case_values(body, op));
    body.require(op, ty.is_int(), "needs a scalar integer")?;
    body.require(
        op,
        cases.len() + 1 == body.successors(op).len(),
        "needs a default, and one value for each other successor",
    )?;
    let case_type = body.props::<Cases>(op).values.and_then(|values| cx.attr_data(values).ty());
    body.require(op, case_type.is_none_or(|cases| cx.element_type(cases) == ty), "needs cases of the type of its flag")
}
