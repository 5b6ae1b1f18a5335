//! The `builtin` dialect: modules, and the stand-in for ops of unknown dialects.

use crate::text::{OpState, Parser, Printer};
use crate::{Attr, Ident, NamedAttr, Op, Result, bail};

crate::props! {
    /// What is kept of an op that no registered dialect defines.
    pub struct UnregisteredProps {
        /// Its full name.
        name "name": Option<Ident>,
        /// Whatever stood between `<` and `>`.
        properties "properties": Option<Attr>,
    }
}

crate::dialect! {
    "builtin" in slot 0;

    /// An op that no registered dialect defines. Passes assume that it may do anything.
    Unregistered "unregistered" (; operands) -> (; results) { props: UnregisteredProps } []
        .any_regions().any_successors();
    /// A module nested in another.
    NestedModule "module" () [SYMBOL_TABLE].regions(1).named(&["sym_name", "sym_visibility"])
        .syntax(parse_module, print_module).verify(verify_module);
    /// Stands between two types while a conversion is half done.
    UnrealizedCast "unrealized_conversion_cast" (; inputs) -> (; outputs) [PURE]
        .format("{ $* : $type(*)} to $results$attrs");
}

/// Reads `@name attributes {...} { ops }`, where all but the region may be missing.
pub fn parse_module(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if p.at("@") {
        p.symbol_name_into(op)?;
    }
    p.keyword_attrs(op)?;
    let mut blocks = p.region(&[])?;
    if blocks.is_empty() {
        blocks.push(p.body().create_block());
    }
    op.regions.push(blocks);
    Ok(())
}

/// The inverse of [`parse_module`].
pub fn print_module(p: &mut Printer<'_>, op: Op) {
    let body = p.body();
    print_module_head(p, body.attr_entries(op));
    p.text(" ").region(body.region(op, 0), false);
}

pub(crate) fn print_module_head(p: &mut Printer<'_>, attrs: &[NamedAttr]) {
    let cx = p.cx();
    let name = crate::attr::find(cx, attrs, "sym_name").and_then(|name| cx.as_str(name));
    if let Some(name) = name {
        p.text(" ").symbol_name(name);
    }
    p.keyword_attrs(attrs, if name.is_some() { &["sym_name"] } else { &[] });
}

/// Checks that an op's first region is one block without arguments.
pub fn verify_module(body: &crate::Body, op: Op) -> Result<()> {
    match body.blocks(body.region(op, 0)) {
        &[block] if body.block_args(block).is_empty() => Ok(()),
        _ => bail!(body.loc(op), "a module must have one block, without arguments"),
    }
}
