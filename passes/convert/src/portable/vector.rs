//! The ops of `vector` that move lanes, as extracts and inserts.

use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::vector::{self, Combine, Reducing};
use stepwell_dialects::{DYNAMIC, Emit, math, sw};
use stepwell_ir::{Build, Builder, Op, Opcode, Result, Rewrite, Type, Value};

use super::{Values, numbers, refuse, rename};

pub(super) fn lanes(b: &mut Builder<'_>, vector: Value) -> Values {
    (0..b.ty(vector).lanes().unwrap_or(0)).map(|lane| b.extract(vector, lane)).collect()
}

pub(super) fn combiner(kind: Combine, ty: Type) -> Opcode {
    match kind {
        Combine::Add if ty.element().is_float() => arith::AddF,
        Combine::Mul if ty.element().is_float() => arith::MulF,
        Combine::Add => arith::AddI,
        Combine::Mul => arith::MulI,
        Combine::MinU => arith::MinUI,
        Combine::MinS => arith::MinSI,
        Combine::MaxU => arith::MaxUI,
        Combine::MaxS => arith::MaxSI,
        Combine::MinNumF => arith::MinNumF,
        Combine::MaxNumF => arith::MaxNumF,
        Combine::MinimumF => arith::MinimumF,
        Combine::MaximumF => arith::MaximumF,
        Combine::And => arith::AndI,
        Combine::Or => arith::OrI,
        Combine::Xor => arith::XOrI,
    }
}

/// The lanes of the op's operands at these positions; any other position gives an unspecified one.
fn pick(b: &mut Builder<'_>, op: Op, positions: impl IntoIterator<Item = i64>) -> Value {
    let (operands, ty) = (Values::from_slice(b.body.operands(op)), b.ty(b.body.result(op)));
    let pool: Values = operands.into_iter().flat_map(|operand| lanes(b, operand)).collect();
    let picked: Values = positions
        .into_iter()
        .map(|at| pool.get(at as usize).copied().unwrap_or_else(|| b.poison(ty.element())))
        .collect();
    b.emit(vector::FromElements, &picked, ty, 0)
}

pub(super) fn shuffle(b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
    Ok(Rewrite::With(pick(b, op, numbers(b.body, op, "mask")?)))
}

/// 0, 1, 2 and so on, in a vector of integers.
fn steps(b: &mut Builder<'_>, ty: Type) -> Value {
    let lanes: Values = (0..ty.lanes().unwrap_or(1)).map(|lane| b.int(ty.element(), lane.into())).collect();
    b.vector(&lanes)
}

fn mask(b: &mut Builder<'_>, ty: Type, count: Value) -> Value {
    let counts = ty.with_element(Type::I64);
    let (lanes, count) = (steps(b, counts), b.convert(vector::Broadcast, count, counts));
    b.compare(IntPredicate::Slt, lanes, count)
}

pub(super) fn lower(b: &mut Builder<'_>, op: Op) -> Result<Rewrite> {
    let (opcode, operands) = (b.body.opcode(op), Values::from_slice(b.body.operands(op)));
    if opcode == vector::ToElements {
        let (lanes, results) = (lanes(b, operands[0]), b.body.results(op));
        b.body.check_types(op, &lanes, results.clone().map(|result| b.ty(result)), "its result")?;
        results.zip(lanes).for_each(|(result, lane)| b.body.replace_value(result, lane));
        return Ok(Rewrite::Erase);
    }
    let ty = b.ty(b.body.result(op));
    let count = i64::from(ty.lanes().unwrap_or(0));
    let list = |b: &Builder<'_>, key| numbers(b.body, op, key);
    let value = match (opcode, &operands[..]) {
        (vector::Fma, _) => return rename(b, op, math::Fma),
        (vector::Shuffle, _) => return shuffle(b, op),
        (vector::ExtractAt, &[vector, index]) if list(b, vector::POSITION)? == [DYNAMIC] => {
            b.emit(sw::ExtractLane, &[vector, index], ty, 0)
        }
        (vector::InsertAt, &[value, vector, index]) if list(b, vector::POSITION)? == [DYNAMIC] => {
            b.emit(sw::InsertLane, &[vector, value, index], ty, 0)
        }
        (vector::ExtractAt | vector::InsertAt, _) if list(b, vector::POSITION)? == [-1] => b.poison(ty),
        (vector::Stretch | vector::ShapeCast, &[value]) if b.ty(value) == ty => value,
        (vector::Stretch, &[value]) if b.ty(value).lanes() == Some(1) => pick(b, op, (0..count).map(|_| 0)),
        (vector::Bitcast, &[value]) => b.bitcast(value, ty),
        (vector::Step, _) if ty.element().is_int() => steps(b, ty),
        (vector::CreateMask, &[count]) => mask(b, ty, count),
        (vector::ConstantMask, _) if let [count] = list(b, "mask_dim_sizes")?[..] => {
            let count = b.int(Type::I64, count);
            mask(b, ty, count)
        }
        (vector::ExtractSlice, _) if let [start @ 0..0x10000] = list(b, "offsets")?[..] => {
            pick(b, op, start..start + count)
        }
        (vector::InsertSlice, &[part, _]) if let [start @ 0..0x10000] = list(b, "offsets")?[..] => {
            let length = i64::from(b.ty(part).lanes().unwrap_or(0));
            pick(
                b,
                op,
                (0..count)
                    .map(|lane| if (start..start + length).contains(&lane) { lane - start } else { length + lane }),
            )
        }
        (vector::Reduction, &[vector, ref start @ ..]) => {
            let Reducing { fast, kind } = b.body.props(op);
            let (combine, props) = (combiner(kind, ty), if ty.is_float() { fast.bits().into() } else { 0 });
            let terms = [start, &lanes(b, vector)].concat();
            terms[1..].iter().fold(terms[0], |total, &term| b.emit(combine, &[total, term], ty, props))
        }
        _ => return refuse(b.body, op),
    };
    b.body.check_types(op, &[value], [ty], "its result").map(|()| Rewrite::With(value))
}
