//! The types of the `llvm` dialect.

use stepwell_ir::text::{Parser, Printer};
use stepwell_ir::{Attr, Context, Result, Type, TypeFamily, TypeInfo};

use crate::Space;

const FAMILY: u8 = 10;
const ARRAY: &str = "llvm.array";
const STRUCT: &str = "llvm.struct";
const FUNCTION: &str = "llvm.func";
const VOID: &str = "llvm.void";

pub(super) const FAMILIES: &[TypeFamily] = &[TypeFamily {
    name: "llvm.ptr",
    family: FAMILY,
    parse: |text| if text.is_empty() { Some(0) } else { text.parse().ok().filter(|&space| space <= Space::MAX.0) },
    print: |space, out| out.extend((space != 0).then(|| space.to_string())),
}];

pub(super) const TYPES: &[TypeInfo] = &[
    TypeInfo { name: ARRAY, parse: parse_array, print: print_array },
    TypeInfo { name: STRUCT, parse: parse_struct, print: print_struct },
    TypeInfo { name: FUNCTION, parse: parse_function, print: print_function },
    TypeInfo::new(VOID),
];

/// The address space of a `!llvm.ptr`.
pub fn pointer_space(ty: Type) -> Option<Space> {
    ty.parameter_of(FAMILY).map(Space)
}

/// A struct or an array.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Aggregate {
    Array { count: u64, element: Type },
    Struct { is_packed: bool, fields: Vec<Type> },
}

fn types(cx: &Context, params: &[Attr]) -> Option<Vec<Type>> {
    params.iter().map(|&param| cx.as_type(param)).collect()
}

impl Aggregate {
    /// The aggregate that a type is, if any.
    pub fn of(cx: &Context, ty: Type) -> Option<Self> {
        if let Some(&[count, element]) = cx.type_params(ty, ARRAY) {
            return Some(Self::Array { count: cx.as_int(count)? as u64, element: cx.as_type(element)? });
        }
        let [_name, packed, fields @ ..] = cx.type_params(ty, STRUCT)? else { return None };
        Some(Self::Struct { is_packed: cx.as_int(*packed)? != 0, fields: types(cx, fields)? })
    }

    /// The type of the part at `index`.
    pub fn part(&self, index: i64) -> Option<Type> {
        match self {
            Self::Array { count, element } => ((index as u64) < *count).then_some(*element),
            Self::Struct { fields, .. } => fields.get(index as usize).copied(),
        }
    }
}

/// `!llvm.array<count x element>`.
pub fn array(cx: &Context, count: u64, element: Type) -> Type {
    cx.dialect_type(ARRAY, &[cx.int_attr(count as i64), cx.type_attr(element)])
}

/// `!llvm.struct<(fields)>`.
pub fn literal_struct(cx: &Context, fields: &[Type]) -> Type {
    let params = [cx.unit_attr(), cx.int_attr(0)].into_iter().chain(fields.iter().map(|&ty| cx.type_attr(ty)));
    cx.dialect_type(STRUCT, &params.collect::<Vec<_>>())
}

/// `!llvm.func<result (inputs)>`.
pub fn function(cx: &Context, inputs: &[Type], result: Option<Type>, is_variadic: bool) -> Type {
    let result = result.unwrap_or_else(|| cx.dialect_type(VOID, &[]));
    let types = [&result].into_iter().chain(inputs).map(|&ty| cx.type_attr(ty));
    cx.dialect_type(FUNCTION, &[cx.int_attr(is_variadic.into())].into_iter().chain(types).collect::<Vec<_>>())
}

/// The inputs and the result of a `!llvm.func` that is not variadic.
pub fn as_function(cx: &Context, ty: Type) -> Option<(Vec<Type>, Option<Type>)> {
    let [variadic, result, inputs @ ..] = cx.type_params(ty, FUNCTION)? else { return None };
    let result = Some(cx.as_type(*result)?).filter(|&result| cx.type_params(result, VOID).is_none());
    (cx.as_int(*variadic)? == 0).then_some((types(cx, inputs)?, result))
}

/// Inside a type of this dialect, another one may leave out `!llvm.`.
fn parse_inner(p: &mut Parser<'_>) -> Result<Attr> {
    let is_own = matches!(
        p.peek_word(),
        "ptr"
            | "array"
            | "struct"
            | "func"
            | "void"
            | "token"
            | "metadata"
            | "label"
            | "target"
            | "ppc_fp128"
            | "x86_amx"
    );
    let ty = if is_own { p.word().and_then(|name| p.type_named(&format!("llvm.{name}")))? } else { p.ty()? };
    Ok(p.cx().type_attr(ty))
}

fn parse_array(p: &mut Parser<'_>) -> Result<Option<Vec<Attr>>> {
    p.between("<", ">", |p| {
        let count = p.cx().int_attr(p.digits()? as i64);
        p.times()?;
        Ok(Some(vec![count, parse_inner(p)?]))
    })
}

fn print_array(p: &mut Printer<'_>, params: &[Attr]) {
    p.text("<").element(params[0]).text(" x ").attribute(params[1]).text(">");
}

/// A struct that has only a name stays text.
fn parse_struct(p: &mut Parser<'_>) -> Result<Option<Vec<Attr>>> {
    let cx = p.cx();
    p.expect("<")?;
    let is_named = p.at("\"");
    let name = if is_named { cx.string_attr(p.string()?) } else { cx.unit_attr() };
    if is_named && !p.eat(",") || p.at("opaque") {
        return Ok(None);
    }
    let mut params = vec![name, cx.int_attr(p.eat("packed").into())];
    params.extend(p.collect("(", ")", parse_inner)?);
    p.expect(">").map(|()| Some(params))
}

fn print_struct(p: &mut Printer<'_>, params: &[Attr]) {
    let cx = p.cx();
    p.text("<");
    if let Some(name) = cx.as_bytes(params[0]) {
        p.string(name).text(", ");
    }
    p.text(if cx.as_int(params[1]) == Some(0) { "(" } else { "packed (" });
    p.list(&params[2..], |p, &field| p.attribute(field)).text(")>");
}

fn parse_function(p: &mut Parser<'_>) -> Result<Option<Vec<Attr>>> {
    let cx = p.cx();
    p.between("<", ">", |p| {
        let mut params = vec![cx.int_attr(0), parse_inner(p)?];
        p.list("(", ")", |p| {
            if p.eat("...") {
                params[0] = cx.int_attr(1);
                return Ok(());
            }
            parse_inner(p).map(|input| params.push(input))
        })?;
        Ok(Some(params))
    })
}

fn print_function(p: &mut Printer<'_>, params: &[Attr]) {
    p.text("<").attribute(params[1]).text(" (").list(&params[2..], |p, &input| p.attribute(input));
    if p.cx().as_int(params[0]) != Some(0) {
        p.text(if params.len() > 2 { ", ..." } else { "..." });
    }
    p.text(")>");
}
