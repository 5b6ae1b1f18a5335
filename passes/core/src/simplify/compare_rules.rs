//! Rules for integer comparisons and selects. A canonical comparison has its constant on the right, and is strict.

use stepwell_dialects::arith::IntPredicate::{self, *};
use stepwell_dialects::arith::{
    AddI, AndI, CmpI, Constant, ExtSI, ExtUI, MaxSI, MaxUI, MinSI, MinUI, OrI, Select, SubI, XOrI,
};
use stepwell_dialects::sw::{PtrToInt, SpaceCast};
use stepwell_dialects::{Constants, Emit, Space};
use stepwell_ir::{Op, Type, Value};

use super::integer_rules::NSW;
use crate::analysis::Fact;
use crate::simplify::{self, Simplifier, rules};

fn holds_for_equal(predicate: IntPredicate) -> bool {
    matches!(predicate, Eq | Sle | Sge | Ule | Uge)
}

/// Whether two values have one type that can be compared.
fn comparable(s: &Simplifier<'_>, x: Value, y: Value) -> bool {
    s.body.ty(x) == s.body.ty(y) && s.is_legal(CmpI, x)
}

fn fits(s: &Simplifier<'_>, constant: Option<i64>, like: Value) -> bool {
    constant.is_some_and(|constant| Fact::exactly(constant).fits_signed(s.width(like)))
}

/// Whether an op is on whole generic addresses of global memory, which lie as far apart as its own.
fn are_global(s: &Simplifier<'_>, op: Op, casts: [Value; 2], pointers: [Value; 2]) -> bool {
    let types = [s.body.operand(op, 0), casts[0], casts[1], pointers[0], pointers[1]].map(|value| s.body.ty(value));
    let (generic, global) = (Space::GENERIC.pointer(), Space::GLOBAL.pointer());
    types == [Type::I64, generic, generic, global, global]
}

fn address(s: &mut Simplifier<'_>, pointer: Value) -> Value {
    s.convert(PtrToInt, pointer, Type::I64)
}

rules! {
    pub static RULES;

    constant_to_right: CmpI[p](Const(c), x) if s.const_int(x).is_none() => CmpI[p.swapped()](x, Const(c));
    compare_self: CmpI[p](x, x) => Const(-i64::from(holds_for_equal(p)));
    at_most_signed: CmpI[Sle](x, Const(c)) if fits(s, c.checked_add(1), x) => CmpI[Slt](x, Const(c + 1));
    at_least_signed: CmpI[Sge](x, Const(c)) if fits(s, c.checked_sub(1), x) => CmpI[Sgt](x, Const(c - 1));
    at_most_unsigned: CmpI[Ule](x, Const(c)) if c != -1 => CmpI[Ult](x, Const(c.wrapping_add(1)));
    at_least_unsigned: CmpI[Uge](x, Const(c)) if c != 0 => CmpI[Ugt](x, Const(c.wrapping_sub(1)));
    above_zero: CmpI[Ugt](x, 0) => CmpI[Ne](x, 0);
    below_one: CmpI[Ult](x, 1) => CmpI[Eq](x, 0);
    bools_differ: CmpI[Ne](x, y) if s.width(x) == 1 => XOrI(x, y);
    bools_agree: CmpI[Eq](x, y) if s.width(x) == 1 => XOrI(XOrI(x, y), -1);
    test_extended_bool: CmpI[p @ (Eq | Ne)](ExtUI(x), Const(c @ (0 | 1))) if s.width(x) == 1 => CmpI[p](x, Const(c));
    test_spread_bool: CmpI[p @ (Eq | Ne)](ExtSI(x), Const(c @ (0 | -1))) if s.width(x) == 1 => CmpI[p](x, Const(c));
    test_choice: CmpI[p](Select(c, a @ Constant(), b @ Constant()), Const(k)) if s.body.ty(c) == Type::I1 => Select(c, CmpI[p](a, Const(k)), CmpI[p](b, Const(k)));
    compare_zexts: CmpI[p](ExtUI(x), ExtUI(y)) if comparable(s, x, y) => CmpI[p.unsigned()](x, y);
    compare_sexts: CmpI[p](ExtSI(x), ExtSI(y)) if comparable(s, x, y) => CmpI[p](x, y);
    compare_zext: CmpI[p](ExtUI(x), Const(c)) if s.width(x) >= 32 && comparable(s, x, x) && Fact::exactly(c).fits_unsigned(s.width(x)) => CmpI[p.unsigned()](x, Const(c));
    compare_sext: CmpI[p](ExtSI(x), Const(c)) if s.width(x) >= 32 && comparable(s, x, x) && fits(s, Some(c), x) => CmpI[p](x, Const(c));
    compare_in_own_space: CmpI[p](PtrToInt(x @ SpaceCast(a)), PtrToInt(y @ SpaceCast(b))) if are_global(s, op, [x, y], [a, b]) => CmpI[p]({ address(s, a) }, { address(s, b) });
    subtract_in_own_space: SubI(PtrToInt(x @ SpaceCast(a)), PtrToInt(y @ SpaceCast(b))) if are_global(s, op, [x, y], [a, b]) => SubI({ address(s, a) }, { address(s, b) });
    difference_is_zero: CmpI[p @ (Eq | Ne)](SubI(x, y), 0) => CmpI[p](x, y);
    xor_is_zero: CmpI[p @ (Eq | Ne)](XOrI(x, y), 0) => CmpI[p](x, y);
    compare_offset: CmpI[p @ (Slt | Sgt)](AddI[f](x, Const(a)), Const(b)) if f & NSW != 0 && s.target.is_none() && fits(s, b.checked_sub(a), x) => CmpI[p](x, Const(b - a));
    invert_comparison: XOrI(CmpI[p](x, y), -1) => CmpI[p.inverse()](x, y);

    select_true: Select(-1, x, y) => x;
    select_false: Select(0, x, y) => y;
    select_same: Select(c, x, x) => x;
    select_over_poison: Select(c, x, y) if s.body.is_poison(y) => x;
    select_under_poison: Select(c, x, y) if s.body.is_poison(x) => y;
    select_on_not: Select(XOrI(c, -1), x, y) => Select(c, y, x);
    select_is_and: Select(c, x, 0) if bits == 1 => AndI(c, x);
    select_is_or: Select(c, -1, x) if bits == 1 => OrI(c, x);
    select_is_and_not: Select(c, 0, x) if bits == 1 => AndI(XOrI(c, -1), x);
    select_is_or_not: Select(c, x, -1) if bits == 1 => OrI(XOrI(c, -1), x);
    select_is_zext: Select(c, 1, 0) if ty != Type::INDEX => ExtUI(c);
    select_again_true: Select(c, Select(c, x, y), z) => Select(c, x, z);
    select_again_false: Select(c, x, Select(c, y, z)) => Select(c, x, z);
    select_of_equals: Select(CmpI[Eq](x, y), x, y) => y;
    select_of_unequals: Select(CmpI[Ne](x, y), x, y) => x;
    select_min_s: Select(CmpI[Slt | Sle](x, y), x, y) if s.is_legal(MinSI, x) => MinSI(x, y);
    select_max_s: Select(CmpI[Sgt | Sge](x, y), x, y) if s.is_legal(MaxSI, x) => MaxSI(x, y);
    select_min_u: Select(CmpI[Ult | Ule](x, y), x, y) if s.is_legal(MinUI, x) => MinUI(x, y);
    select_max_u: Select(CmpI[Ugt | Uge](x, y), x, y) if s.is_legal(MaxUI, x) => MaxUI(x, y);
    select_other_max_s: Select(CmpI[Slt | Sle](x, y), y, x) if s.is_legal(MaxSI, x) => MaxSI(x, y);
    select_other_min_s: Select(CmpI[Sgt | Sge](x, y), y, x) if s.is_legal(MinSI, x) => MinSI(x, y);
    select_other_max_u: Select(CmpI[Ult | Ule](x, y), y, x) if s.is_legal(MaxUI, x) => MaxUI(x, y);
    select_other_min_u: Select(CmpI[Ugt | Uge](x, y), y, x) if s.is_legal(MinUI, x) => MinUI(x, y);
}
