//! The custom syntax of the `llvm` dialect that no template can express.

use stepwell_ir::text::{OpState, Parser, Printer};
use stepwell_ir::{Op, Result, Type, bail};

use super::types::{self, Aggregate};
use super::{CallIntrinsic, DYNAMIC_INDEX, INDICES};
use crate::formats::{i32_attr, text_attr};
use crate::{cf, function, intrinsic};

const LINKAGES: &[&str] = &[
    "external",
    "available_externally",
    "linkonce",
    "linkonce_odr",
    "weak",
    "weak_odr",
    "appending",
    "internal",
    "private",
    "extern_weak",
    "common",
];

/// Reads the keywords before the name of a function or a global.
fn parse_qualifiers(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    op.attrs.set(cx, "linkage", text_attr(cx, "#llvm.linkage<external>"));
    op.attrs.set(cx, "visibility_", cx.int_attr(0));
    op.attrs.set(cx, "unnamed_addr", cx.int_attr(0));
    while !p.at("@") {
        let (key, value) = match p.word()? {
            word if LINKAGES.contains(&word) => ("linkage", text_attr(cx, format!("#llvm.linkage<{word}>"))),
            "hidden" => ("visibility_", cx.int_attr(1)),
            "protected" => ("visibility_", cx.int_attr(2)),
            "local_unnamed_addr" => ("unnamed_addr", cx.int_attr(1)),
            "unnamed_addr" => ("unnamed_addr", cx.int_attr(2)),
            "thread_local" => ("thread_local_", cx.unit_attr()),
            "constant" => ("constant", cx.unit_attr()),
            word => ("CConv", text_attr(cx, format!("#llvm.cconv<{word}>"))),
        };
        op.attrs.set(cx, key, value);
    }
    Ok(())
}

pub(super) fn parse_func(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    parse_qualifiers(p, op)?;
    let (cx, head) = (p.cx(), function::parse_head(p, op)?);
    if head.results.len() > 1 {
        bail!(op.loc, "`llvm.func` can have at most one result");
    }
    let ty = types::function(cx, &head.inputs, head.results.first().copied(), head.is_variadic);
    op.attrs.set(cx, "function_type", cx.type_attr(ty));
    p.keyword_attrs(op)?;
    function::parse_body(p, op, &head.arguments)
}

pub(super) fn parse_global(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    parse_qualifiers(p, op)?;
    p.symbol_name_into(op)?;
    p.list("(", ")", |p| p.attribute().map(|value| op.attrs.set(cx, "value", value)))?;
    p.attrs(op)?;
    let ty = match op.attrs.get(cx, "value").and_then(|value| cx.as_bytes(value)) {
        Some(bytes) if !p.at(":") => types::array(cx, bytes.len() as u64, Type::I8),
        _ => p.expect(":").and_then(|()| p.ty())?,
    };
    op.attrs.set(cx, "global_type", cx.type_attr(ty));
    function::parse_body(p, op, &[])
}

pub(super) fn parse_switch(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let ty = cf::parse_flag(p, op)?;
    p.successor(op)?;
    p.expect("[")?;
    cf::parse_cases(p, op, ty)
}

pub(super) fn parse_call(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    while let word @ [_, ..] = p.peek_word().as_bytes() {
        let is_tail = word.ends_with(b"tail") || word == b"none";
        let (key, name) = if is_tail { ("TailCallKind", "tailcallkind") } else { ("CConv", "cconv") };
        op.attrs.set(cx, key, text_attr(cx, format!("#llvm.{name}<{}>", p.word()?)));
    }
    match p.peek() {
        _ if op.opcode == CallIntrinsic => op.attrs.set(cx, "intrin", cx.string_attr(p.string()?)),
        b'@' => op.attrs.set(cx, "callee", p.attribute()?),
        _ => op.operands.push(p.operand()?),
    }
    let first = op.operands.len();
    p.between("(", ")", |p| p.operands(op))?;
    if p.eat("vararg") {
        op.attrs.set(cx, "var_callee_type", p.between("(", ")", Parser::attribute)?);
    }
    p.attrs(op)?;
    p.expect(":")?;
    if first == 1 {
        p.operand_types(&op.operands[..1])?;
        p.expect(",")?;
    }
    let (loc, head) = (p.loc(), function::parse_signature(p, op)?);
    op.results.extend(head.results);
    p.give_types(loc, &op.operands[first..], &head.inputs)?;
    op.set_segments(cx, &[op.operands.len(), 0]);
    op.attrs.set(cx, "op_bundle_sizes", cx.ints_attr(Type::I32, []));
    Ok(())
}

/// A call that would not print as it was read stays a call, until `convert-to-portable`.
pub(super) fn choose_intrinsic(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    let name = op.attrs.str(cx, "intrin").unwrap_or("");
    let has_bundles =
        op.attrs.get(cx, "op_bundle_sizes").and_then(|sizes| cx.as_ints(sizes)).is_some_and(|sizes| !sizes.is_empty());
    let found = intrinsic::lookup(cx, name).filter(|&(opcode, props)| props != 0 || cx.info(opcode).name == name);
    let is_plain = op.props == 0 && !has_bundles && !op.results.iter().any(|ty| ty.is_interned());
    let has_llvm_pointer = op.operands.iter().any(|&value| types::pointer_space(p.body().ty(value)).is_some())
        || op.results.iter().any(|&ty| types::pointer_space(ty).is_some());
    if let Some(found) = found.filter(|_| is_plain && !has_llvm_pointer) {
        (op.opcode, op.props) = found;
        for key in ["intrin", "op_bundle_sizes", "operandSegmentSizes"] {
            op.attrs.remove(cx, key);
        }
    }
    Ok(())
}

/// Prints an op of a target's table as a call of its intrinsic.
pub(super) fn print_intrinsic(p: &mut Printer<'_>, op: Op) {
    let (body, name) = (p.body(), intrinsic::name(p.body(), op));
    let operands = body.operands(op);
    if p.is_generic() {
        p.text("\"llvm.call_intrinsic\"(").values(operands).text(") <{intrin = ").string(name);
        p.text(", op_bundle_sizes = array<i32>, operandSegmentSizes = array<i32: ").int(operands.len()).text(", 0>}>");
    } else {
        p.text("llvm.call_intrinsic ").string(name).text("(").values(operands).text(")");
    }
    p.entries(" {", "}", body.attr_entries(op), |_| true).text(" : ").signature(op);
}

pub(super) fn parse_asm(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    for flag in ["has_side_effects", "is_align_stack"] {
        if p.eat(flag) {
            op.attrs.set(cx, flag, cx.unit_attr());
        }
    }
    if p.eat("asm_dialect") {
        p.expect("=")?;
        op.attrs.set(cx, "asm_dialect", cx.int_attr(p.one_of(&["att", "intel"])? as i64));
    }
    if p.eat("operand_attrs") {
        p.expect("=")?;
        op.attrs.set(cx, "operand_attrs", p.attribute()?);
    }
    p.attrs(op)?;
    op.attrs.set(cx, "asm_string", cx.string_attr(p.string()?));
    p.expect(",")?;
    op.attrs.set(cx, "constraints", cx.string_attr(p.string()?));
    p.operands(op)?;
    p.expect(":")?;
    p.signature(op)
}

pub(super) fn parse_gep(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let (cx, mut flags) = (p.cx(), 0);
    while !p.at("%") {
        flags |= [0, 3, 2, 4][p.one_of(&["none", "inbounds", "nusw", "nuw"])?];
        p.eat("|");
    }
    op.operands.push(p.operand()?);
    let index = |p: &mut Parser<'_>| {
        if p.at("%") {
            return p.operand().map(|index| op.operands.push(index)).map(|()| DYNAMIC_INDEX);
        }
        p.number(Type::I32).map(|bits| i64::from(bits as i32))
    };
    let indices = p.collect("[", "]", index)?;
    op.attrs.set(cx, INDICES, cx.ints_attr(Type::I32, indices));
    op.attrs.set(cx, "noWrapFlags", i32_attr(cx, flags));
    p.attrs(op)?;
    p.expect(":")?;
    p.signature(op)?;
    p.expect(",")?;
    p.ty().map(|ty| op.attrs.set(cx, "elem_type", cx.type_attr(ty)))
}

pub(super) fn infer_exchange(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if let (&[.., new], []) = (&op.operands[..], &op.results[..]) {
        op.results.push(types::literal_struct(p.cx(), &[p.body().ty(new), Type::I1]));
    }
    Ok(())
}

pub(super) fn infer_part(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    let position = op.attrs.get(cx, "position").and_then(|position| cx.as_ints(position)).unwrap_or_default();
    if let (&[container], []) = (&op.operands[..], &op.results[..]) {
        match position.iter().try_fold(p.body().ty(container), |ty, &index| Aggregate::of(cx, ty)?.part(index)) {
            Some(ty) => op.results.push(ty),
            None => bail!(op.loc, "the container has no part at this position"),
        }
    }
    Ok(())
}
