//! The `rows` dialect: one type and six ops.

use stepwell::dialects::ptr::PTR;
use stepwell::ir::define::Constraint;
use stepwell::ir::define::constraints::*;
use stepwell::ir::{Body, Context, Dialect, EnumSpelling, Op, Result, Type, TypeInfo, dialect, prop_enum, props};

const ROW_NAME: &str = "rows.row";

/// `!rows.row<length>`.
pub fn row_type(cx: &Context, length: u32) -> Type {
    cx.dialect_type(ROW_NAME, &[cx.int_attr(length.into())])
}

/// The length of a row type.
pub fn length(cx: &Context, ty: Type) -> Option<i32> {
    let &[length] = cx.type_params(ty, ROW_NAME)? else { return None };
    cx.as_int(length)?.try_into().ok().filter(|&length| length > 0)
}

const ROW: Constraint = Constraint::Class("a row", |cx, ty| length(cx, ty).is_some());

prop_enum! {
    /// How the elements of a row combine.
    pub enum Kind as EnumSpelling::Prefixed("#rows.kind<") => { Sum "sum", Max "max" }
}

props! {
    /// The properties of `rows.reduce`.
    pub struct Reducing {
        /// How the elements combine.
        kind "kind": Kind,
    }
}

dialect! {
    "rows" in slot Dialect::FIRST_EXTERNAL_SLOT => .types(&[TypeInfo::new(ROW_NAME)]);

    /// The block's row of a matrix that the kernel does not write.
    Load "load" (matrix: PTR) -> (ROW) [PURE].format("$matrix$attrs : $type(matrix) -> $result");
    /// Writes the block's row of a matrix.
    Store "store" (row: ROW, matrix: PTR) [].format("$row, $matrix$attrs : $type(row), $type(matrix)");
    /// The same elements, last first.
    Reverse "reverse" (row: ROW) -> (SameAs(row)) [PURE].format("$row$attrs : $type(row)");
    /// Combines all elements.
    Reduce "reduce" (row: ROW) -> (F32) { props: Reducing } [PURE | CONVERGENT].format("@kind $row$attrs : $type(row)");
    /// Applies its region to each element.
    Map "map" (row: ROW) -> (SameAs(row)) [RECURSIVE_EFFECTS].regions(1).format("$row$attrs : $type(row) $region").verify(verify_map);
    /// Ends the region of `rows.map` with the new element.
    Yield "yield" (element: F32) [TERMINATOR].format("$element$attrs");
}

fn verify_map(body: &Body, op: Op) -> Result<()> {
    let &[block] = body.blocks(body.region(op, 0)) else { return body.require(op, false, "needs one block") };
    body.require(
        op,
        body.ops(block).last().is_some_and(|&last| body.opcode(last) == Yield),
        "must end in `rows.yield`",
    )?;
    body.check_types(op, body.block_args(block), [Type::F32], "an element")
}
