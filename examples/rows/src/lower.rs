//! Lowers the dialect to loops. No row is ever stored on the way: each loop computes the elements that it needs.

#![allow(non_upper_case_globals)]

use stepwell::build::*;
use stepwell::ir::{Result, Rewrite, bail, rewrite};
use stepwell::passes::{Function, Pass};

use crate::dialect::{self, Kind, Load, Map, Reduce, Reverse, Store};

/// Replaces the dialect's ops with `scf`, `gpu` and `ptr` ones.
pub static LOWER_ROWS: Pass = Pass::function("lower-rows", "Lower the rows dialect to loops", run);

fn run(function: &mut Function<'_>) -> Result<()> {
    rewrite(function.body, |b, op| {
        if let Some(Reduce { row, props }) = b.body.view(op) {
            let (start, opcode, combine) = match props.kind {
                Kind::Sum => (0.0, arith::AddF, Combine::Add),
                Kind::Max => (f64::NEG_INFINITY, arith::MaxNumF, Combine::MaxNumF),
            };
            let start = b.float(Type::F32, start);
            let own =
                each_element(b, row, &[start], |b, _, element, total| vec![b.apply(opcode, &[total[0], element])])?;
            return Ok(Rewrite::With(b.reduce_block(combine, own[0])));
        }
        if let Some(Store { row, matrix }) = b.body.view(op) {
            each_element(b, row, &[], |b, index, element, _| {
                let place = place_in_matrix(b, row, index);
                b.write(matrix, place, element);
                Vec::new()
            })?;
            return Ok(Rewrite::Erase);
        }
        Ok(Rewrite::Keep)
    })?;
    // Nothing uses the rows any more.
    stepwell::passes::dead_code::remove(function.body);
    Ok(())
}

fn length(b: &Builder<'_>, row: Value) -> i64 {
    dialect::length(b.body.cx(), b.ty(row)).expect("the verifier checked the type").into()
}

fn place_in_matrix(b: &mut Builder<'_>, row: Value, index: Value) -> Value {
    let [block, index] = [b.block_id(Axis::X), index].map(|number| b.resize(number, Type::I64, false));
    let start = b.apply_int(arith::MulI, block, length(b, row));
    b.add(start, index)
}

/// A loop in which the threads of a block share the elements of a row. `body` gets an index, its element and the carried values.
fn each_element(
    b: &mut Builder<'_>,
    row: Value,
    initial: &[Value],
    body: impl FnOnce(&mut Builder<'_>, Value, Value, &[Value]) -> Vec<Value>,
) -> Result<Vec<Value>> {
    let (start, end, step) = (b.thread_id(Axis::X), b.int(Type::I32, length(b, row)), b.block_dim(Axis::X));
    let mut fault = None;
    let results = b.for_range(start, end, step, initial, |b, index, carried| match element(b, row, index) {
        Ok(element) => body(b, index, element, carried),
        Err(error) => {
            fault = Some(error);
            carried.to_vec()
        }
    });
    fault.map_or(Ok(results), Err)
}

/// Computes one element of a row, by going back to where the row was loaded.
fn element(b: &mut Builder<'_>, mut row: Value, mut index: Value) -> Result<Value> {
    let mut maps = Vec::new();
    let loaded = loop {
        let Some(op) = b.body.def_op(row) else { bail!(b.loc, "a row cannot be a parameter or a carried value") };
        match b.body.opcode(op) {
            Map => maps.push(b.body.blocks(b.body.region(op, 0))[0]),
            Reverse => {
                let last = b.int(Type::I32, length(b, row) - 1);
                index = b.sub(last, index);
            }
            Load => {
                let place = place_in_matrix(b, row, index);
                break b.read(Type::F32, b.body.operand(op, 0), place);
            }
            _ => bail!(b.body.loc(op), "`{}` cannot give a row", b.body.info(op).name),
        }
        row = b.body.operand(op, 0);
    };
    Ok(maps.into_iter().rev().fold(loaded, |element, map| b.splice(map, &[element])[0]))
}
