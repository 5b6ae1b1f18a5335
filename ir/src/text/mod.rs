//! MLIR's text form, generic and custom.
//!
//! Reading never folds, merges or reorders. Ops, types and attributes that no dialect defines are kept as they are.

mod aliases;
mod cursor;
mod fields;
mod format;
mod locations;
mod names;
mod parse_attr;
mod parse_op;
mod parse_region;
mod parse_type;
mod parser;
mod print_attr;
mod print_op;
mod printer;

pub(crate) use format::Format;
pub use parse_op::OpState;
pub use parse_region::Argument;
pub use parser::Parser;
pub use printer::Printer;

use crate::{Attr, Body, Context, Module, Op, Result, Symbol, Type};

/// Reads what follows an op's name.
pub type ParseHook = fn(&mut Parser<'_>, &mut OpState) -> Result<()>;
/// Prints what follows an op's name.
pub type PrintHook = fn(&mut Printer<'_>, Op);
/// Prints what follows the name of a symbol's op. The printer's body is the symbol's.
pub type PrintSymbolHook = fn(&mut Printer<'_>, &Symbol);

/// The custom text form of an op.
#[derive(Clone, Copy, Debug)]
pub enum Syntax {
    /// The generic form, which other tools can read. A machine op has a shorter one: `name(operands) {...} : results`.
    Default,
    /// A template for what follows the name, such as `"$lhs, $rhs{ exact@isExact}$attrs : $type(lhs)"`.
    ///
    /// Text prints as it stands and is read with any spacing. Result types that it omits follow from the constraints.
    ///
    /// | directive | stands for |
    /// | --- | --- |
    /// | `$name`, `$type(name)` | the named operand, and its type |
    /// | `$*`, `$type(*)` | the operands after the named ones, and their types |
    /// | `$result`, `$results` | the type of the next result, or those of all results |
    /// | `$signature` | `(operand types) -> result types` |
    /// | `@key` | the value of a property; a flag has no text |
    /// | `@key:unit`, `@key:i32`, `@key:index`, `@key:[i32]`, `@key:[i64]` | a named property of that kind, without its type |
    /// | `$attrs` | the dictionary of attributes, and of properties that the template omits |
    /// | `$successor`, `$region` | the next successor with its arguments, or the next region |
    /// | `{...}` | text that is there only if its property, operands or results are |
    Format(&'static str),
    /// Code that reads it, and code that prints it.
    Hooks(ParseHook, PrintHook),
    /// The same for a symbol.
    Symbol(ParseHook, PrintSymbolHook),
    /// Code that reads it. It prints in generic form.
    ParseOnly(ParseHook),
}

/// How to print.
#[derive(Clone, Copy, Default, Debug)]
pub struct PrintOptions {
    /// Print every op in generic form.
    pub generic: bool,
    /// Print `loc("file":line:column)` after the ops that have a [`Position`](crate::Position).
    pub positions: bool,
}

/// Reads a module. It is not verified.
pub fn parse(cx: &Context, text: &str) -> Result<Module> {
    Parser::new(cx, text)?.module()
}

/// Reads a type.
pub fn parse_type(cx: &Context, text: &str) -> Result<Type> {
    Parser::new(cx, text)?.whole(Parser::ty)
}

/// Reads an attribute.
pub fn parse_attr(cx: &Context, text: &str) -> Result<Attr> {
    Parser::new(cx, text)?.whole(Parser::attribute)
}

/// The text of a module.
pub fn print(module: &Module, options: PrintOptions) -> String {
    let mut printer = Printer::new(&module.cx, Some(&module.top), options);
    printer.module(module);
    printer.finish()
}

/// The text of a type.
pub fn type_to_string(cx: &Context, ty: Type) -> String {
    let mut printer = Printer::new(cx, None, PrintOptions::default());
    printer.ty(ty);
    printer.finish()
}

/// The text of an attribute.
pub fn attr_to_string(cx: &Context, attr: Attr) -> String {
    let mut printer = Printer::new(cx, None, PrintOptions::default());
    printer.attribute(attr);
    printer.finish()
}

/// The name of an op, also of one that no dialect defines.
pub fn op_name(body: &Body, op: Op) -> &str {
    let is_unknown = body.opcode(op) == crate::builtin::Unregistered;
    let name = is_unknown.then(|| body.props::<crate::builtin::UnregisteredProps>(op).name).flatten();
    name.map_or(body.info(op).name, |name| body.cx().str(name))
}
