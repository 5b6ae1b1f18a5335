//! Pieces of custom syntax that several dialects share.

use stepwell_ir::text::{OpState, Parser, Printer};
use stepwell_ir::{Attr, AttrData, Context, Result, Type, Value};

pub(crate) const UNARY: &str = "$value$attrs : $type(value)";
pub(crate) const UNARY_FAST: &str = "$value{ fastmath@fastmath}$attrs : $type(value)";
pub(crate) const BINARY: &str = "$lhs, $rhs$attrs : $type(lhs)";
pub(crate) const CAST: &str = "$value$attrs : $type(value) to $result";
pub(crate) const RETURN: &str = "$attrs{ $* : $type(*)}";
pub(crate) const NULLARY: &str = "$attrs : $result";

/// Stands among static indices for one that is the next operand.
pub const DYNAMIC: i64 = i64::MIN;

pub(crate) fn i32_attr(cx: &Context, value: i64) -> Attr {
    cx.intern_attr(AttrData::Int { ty: Type::I32, value })
}

/// An attribute that is kept as this text.
pub(crate) fn text_attr(cx: &Context, text: impl Into<Box<str>>) -> Attr {
    cx.intern_attr(AttrData::Opaque { text: text.into(), ty: None })
}

/// What stands between `prefix` and the last `>` of an attribute that is kept as text.
pub fn attr_text<'a>(cx: &'a Context, attr: Attr, prefix: &str) -> Option<&'a str> {
    let AttrData::Opaque { text, .. } = cx.attr_data(attr) else { return None };
    Some(text.strip_prefix(prefix)?.strip_suffix('>')?.trim())
}

/// Reads `{...} : type to type`, for an op whose first operand is converted.
pub(crate) fn parse_cast_types(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    p.attrs(op)?;
    p.expect(":")?;
    p.operand_types(&op.operands[..1])?;
    p.expect("to")?;
    p.ty().map(|ty| op.results.push(ty))
}

/// Reads `[1, %a]` into the property `key` and the operands, and gives the number of those.
pub(crate) fn parse_mixed(p: &mut Parser<'_>, op: &mut OpState, key: &str) -> Result<usize> {
    let before = op.operands.len();
    let item = |p: &mut Parser<'_>| {
        if p.at("%") { p.operand().map(|value| op.operands.push(value)).map(|()| DYNAMIC) } else { p.integer() }
    };
    let numbers = p.collect("[", "]", item)?;
    op.attrs.set(p.cx(), key, p.cx().ints_attr(Type::I64, numbers));
    Ok(op.operands.len() - before)
}

/// The inverse of [`parse_mixed`].
pub(crate) fn print_mixed<'p, 'a>(p: &'p mut Printer<'a>, numbers: &[i64], operands: &[Value]) -> &'p mut Printer<'a> {
    let mut operands = operands.iter();
    p.text("[").list(numbers, |p, &number| match (number == DYNAMIC).then(|| operands.next()).flatten() {
        Some(&value) => p.value(value),
        None => p.int(number),
    });
    p.text("]")
}

/// Reads `-> type` or `-> (types)` into the op's results, if it is next.
pub(crate) fn parse_arrow_types(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if p.eat("->") {
        op.results.extend(p.result_types()?);
    }
    Ok(())
}
