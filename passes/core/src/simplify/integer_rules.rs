//! Rules for integer arithmetic. The canonical forms have constants on the right and outermost, a shift for a multiply
//! by a power of two, an add for the subtraction of a constant, and unsigned ops where the sign does not matter.

use stepwell_dialects::arith::{self, *};
use stepwell_dialects::math::AbsI;
use stepwell_dialects::sw::{self, FunnelLeft, FunnelRight, MulHighS, MulHighU};
use stepwell_dialects::{Constants, Emit, low_mask};
use stepwell_ir::{Op, Rewrite, Type, Value};

use crate::simplify::{self, Simplifier, rules};

pub const NSW: u64 = Wrap::NSW.bits() as u64;
pub const NUW: u64 = Wrap::NUW.bits() as u64;

/// The exponent of a constant that is a power of two as an unsigned number.
pub fn log2(constant: i64, bits: u32) -> Option<i64> {
    let unsigned = constant as u64 & low_mask(bits);
    unsigned.is_power_of_two().then(|| unsigned.ilog2().into())
}

/// Whether a shift by `amount` is defined.
pub fn within(amount: i64, bits: u32) -> bool {
    (0..bits.into()).contains(&amount)
}

/// The promises that still hold when two adds of constants become one.
fn gathered(flags: u64, a: i64, b: i64, bits: u32) -> u64 {
    let fits = a.checked_add(b).is_some_and(|sum| crate::analysis::Fact::exactly(sum).fits_signed(bits));
    if fits { flags } else { flags & NUW }
}

/// The promises of a multiply by `1 << amount`, for a shift.
fn as_shift(flags: u64, constant: i64) -> u64 {
    if constant < 0 { flags & NUW } else { flags }
}

fn ones_below(amount: i64) -> i64 {
    low_mask(amount as u32) as i64
}

rules! {
    pub static RULES;

    add_zero: AddI(x, 0) => x;
    add_bools: AddI(x, y) if bits == 1 => XOrI(x, y);
    gather_addends: AddI[f](AddI[g](x, Const(a)), Const(b)) => AddI[gathered(f & g, a, b, bits)](x, Const(a.wrapping_add(b)));
    gather_disjoint: AddI[f](OrI[1](x, Const(a)), Const(b)) => AddI[gathered(f, a, b, bits)](x, Const(a.wrapping_add(b)));
    add_to_difference: AddI(SubI(Const(a), x), Const(b)) => SubI(Const(a.wrapping_add(b)), x);
    add_negation: AddI(x, SubI(0, y)) => SubI(x, y);
    add_back: AddI(SubI(x, y), y) => x;
    add_to_not: AddI(XOrI(x, -1), Const(c)) => SubI(Const(c.wrapping_sub(1)), x);
    add_shifted_negation: AddI(x, ShLI(SubI(0, y), n)) => SubI(x, ShLI(y, n));

    sub_self: SubI(x, x) => 0;
    sub_bools: SubI(x, y) if bits == 1 => XOrI(x, y);
    sub_constant: SubI[f](x, Const(c)) => AddI[if c < 0 && log2(c, bits).is_some() { 0 } else { f & NSW }](x, Const(c.wrapping_neg()));
    sub_addend: SubI(AddI(x, y), y) => x;
    sub_sum: SubI(x, AddI(x, y)) => SubI(0, y);
    sub_difference: SubI(x, SubI(x, y)) => y;
    sub_from_difference: SubI(SubI(x, y), x) => SubI(0, y);
    sub_negation: SubI(x, SubI(0, y)) => AddI(x, y);
    sub_offset_from_constant: SubI(Const(a), AddI(x, Const(b))) => SubI(Const(a.wrapping_sub(b)), x);
    sub_difference_from_constant: SubI(Const(a), SubI(Const(b), x)) => AddI(x, Const(a.wrapping_sub(b)));
    sub_common_addend: SubI(AddI(x, y), AddI(x, z)) => SubI(y, z);

    mul_by_zero: MulI(x, 0) => 0;
    mul_bools: MulI(x, y) if bits == 1 => AndI(x, y);
    mul_by_minus_one: MulI(x, -1) => SubI(0, x);
    gather_factors: MulI(MulI(x, Const(a)), Const(b)) if log2(b, bits).is_none() => MulI(x, Const(a.wrapping_mul(b)));
    mul_by_power_of_two: MulI[f](x, Const(c)) if log2(c, bits).is_some() => ShLI[as_shift(f, c)](x, Const(c.trailing_zeros().into()));
    mul_shifted: MulI[f](ShLI[g](x, Const(a)), Const(b)) if within(a, bits)
        => MulI[if crate::analysis::Fact::exactly(b).fits_signed(bits - a as u32) { f & g } else { 0 }](x, Const(b << a));
    mul_high_by_zero: MulHighS(x, 0) => 0;
    mul_high_by_power_of_two: MulHighU(x, Const(c)) if log2(c, bits) > Some(0) => ShRUI(x, Const((bits - c.trailing_zeros()).into()));

    div_by_one: DivSI(x, 1) => x;
    div_by_minus_one: DivSI(x, -1) => SubI(0, x);
    div_non_negative: DivSI[f](x, y) if s.is_non_negative(x) && s.is_non_negative(y) => DivUI[f](x, y);
    div_exactly: DivSI[f](x, Const(c)) if c > 0 && log2(c, bits).is_some() && (f != 0 || s.is_clear(x, c - 1)) => ShRSI[1](x, Const(c.trailing_zeros().into()));
    div_by_power_of_two: DivUI[f](x, Const(c)) if log2(c, bits).is_some() => ShRUI[f](x, Const(c.trailing_zeros().into()));
    div_by_shifted_one: DivUI(x, ShLI(1, n)) => ShRUI(x, n);
    rem_non_negative: RemSI(x, y) if s.is_non_negative(x) && s.is_non_negative(y) => RemUI(x, y);
    rem_by_power_of_two: RemUI(x, Const(c)) if log2(c, bits).is_some() => AndI(x, Const(c.wrapping_sub(1)));
    rem_by_shifted_one: RemUI(x, y @ ShLI(1, n)) => AndI(x, AddI(y, -1));
    rem_of_less: RemUI(x, y) if s.fact(x).compare(IntPredicate::Ult, s.fact(y), bits) == Some(true) => x;

    and_self: AndI(x, x) => x;
    and_keeps_all: AndI(x, y) if s.is_clear(x, !s.fact(y).ones) => x;
    gather_masks: AndI(AndI(x, Const(a)), Const(b)) => AndI(x, Const(a & b));
    and_drops_or: AndI(OrI(x, y), Const(c)) if s.is_clear(y, c) => AndI(x, Const(c));
    and_drops_xor: AndI(XOrI(x, y), Const(c)) if s.is_clear(y, c) => AndI(x, Const(c));
    and_drops_addend: AndI(AddI(x, y), Const(c)) if c > 0 && s.is_clear(y, ones_below((c.ilog2() + 1).into())) => AndI(x, Const(c));
    and_drops_sign: AndI(ShRSI(x, Const(n)), Const(c)) if within(n, bits) && n > 0 && c >> (i64::from(bits) - n) == 0 => AndI(ShRUI(x, Const(n)), Const(c));
    and_complement: AndI(x, XOrI(x, -1)) => 0;
    and_absorbs: AndI(x, OrI(x, y)) => x;

    or_self: OrI(x, x) => x;
    or_adds_nothing: OrI(x, y) if s.is_clear(y, !s.fact(x).ones) => x;
    gather_ors: OrI[f](OrI[g](x, Const(a)), Const(b)) => OrI[f & g](x, Const(a | b));
    or_of_masks: OrI(AndI(x, Const(a)), AndI(x, Const(b))) => AndI(x, Const(a | b));
    or_complement: OrI(x, XOrI(x, -1)) => -1;
    or_absorbs: OrI(x, AndI(x, y)) => x;
    rotate: OrI(ShLI(x, Const(a)), ShRUI(y, Const(b))) if within(a, bits) && a > 0 && b == i64::from(bits) - a && bits == 32 && s.target.is_some() && s.is_legal(FunnelRight, x)
        => FunnelRight(x, y, Const(b));

    xor_zero: XOrI(x, 0) => x;
    xor_self: XOrI(x, x) => 0;
    gather_xors: XOrI(XOrI(x, Const(a)), Const(b)) => XOrI(x, Const(a ^ b));
    xor_twice: XOrI(XOrI(x, y), y) => x;

    shl_by_zero: ShLI(x, 0) => x;
    gather_shl: ShLI[f](ShLI[g](x, Const(a)), Const(b)) if within(a, bits) && within(b, bits) && within(a + b, bits) => ShLI[f & g](x, Const(a + b));
    shl_product: ShLI[f](MulI[g](x, Const(a)), Const(b)) if within(b, bits)
        => MulI[if crate::analysis::Fact::exactly(a).fits_signed(bits - b as u32) { f & g } else { 0 }](x, Const(a << b));
    shl_undoes_shr: ShLI(ShRUI(x, Const(a)), Const(b)) if a == b && within(a, bits) => AndI(x, Const(-1 << a));
    shl_undoes_sar: ShLI(ShRSI(x, Const(a)), Const(b)) if a == b && within(a, bits) => AndI(x, Const(-1 << a));
    shr_by_zero: ShRUI(x, 0) => x;
    gather_shr: ShRUI(ShRUI(x, Const(a)), Const(b)) if within(a, bits) && within(b, bits) && within(a + b, bits) => ShRUI(x, Const(a + b));
    shr_undoes_shl: ShRUI(ShLI(x, Const(a)), Const(b)) if a == b && within(a, bits) => AndI(x, Const(ones_below(i64::from(bits) - a)));
    shr_drops_or: ShRUI(OrI(x, y), Const(n)) if within(n, bits) && s.is_clear(y, -1 << n) => ShRUI(x, Const(n));
    shr_drops_mask: ShRUI(AndI(x, Const(c)), Const(n)) if within(n, bits) && c >> n == -1 => ShRUI(x, Const(n));
    shr_for_sign: ShRUI(ShRSI(x, Const(a)), Const(b)) if within(a, bits) && b == i64::from(bits) - 1 => ShRUI(x, Const(b));
    sar_by_zero: ShRSI(x, 0) => x;
    sar_non_negative: ShRSI[f](x, n) if s.is_non_negative(x) => ShRUI[f](x, n);
    sar_drops_mask: ShRSI(AndI(x, Const(c)), Const(n)) if within(n, bits) && c >> n == -1 => ShRSI(x, Const(n));
    gather_sar: ShRSI(ShRSI(x, Const(a)), Const(b)) if within(a, bits) && within(b, bits) => ShRSI(x, Const((a + b).min(i64::from(bits) - 1)));
    sar_undoes_shl: ShRSI(ShLI[f](x, Const(a)), Const(b)) if a == b && within(a, bits) && (f & NSW != 0 || s.fact(x).fits_signed(bits - a as u32)) => x;
    funnel_left_by_zero: FunnelLeft(x, y, Const(n)) if (n as u64 & low_mask(bits)) % u64::from(bits) == 0 => x;
    funnel_right_by_zero: FunnelRight(x, y, Const(n)) if (n as u64 & low_mask(bits)) % u64::from(bits) == 0 => y;

    min_s_decided: MinSI(x, y) if x == y || s.fact(x).max <= s.fact(y).min => x;
    max_s_decided: MaxSI(x, y) if x == y || s.fact(x).min >= s.fact(y).max => x;
    min_u_decided: MinUI(x, y) if x == y || s.fact(x).compare(IntPredicate::Ule, s.fact(y), bits) == Some(true) => x;
    max_u_decided: MaxUI(x, y) if x == y || s.fact(x).compare(IntPredicate::Uge, s.fact(y), bits) == Some(true) => x;
    abs_non_negative: AbsI(x) if s.is_non_negative(x) => x;
}

/// What no pattern can say: ops with two results, and flags that known bits prove.
#[inline(always)]
pub fn by_hand(s: &mut Simplifier<'_>, op: Op) -> Rewrite {
    match (s.body.opcode(op), s.body.operands(op)) {
        (arith::OrI, &[lhs, rhs]) if s.is_clear(lhs, !s.fact(rhs).zeros) => {
            s.body.set_props(op, Disjoint { disjoint: true })
        }
        // These cannot wrap, and without the flags that say so they merge with those that `legalize-ptradd` builds.
        (opcode @ (arith::ShLI | arith::MulI), &[lhs, rhs]) if s.body.raw_props(op) != 0 && s.width(lhs) == 64 => {
            let most = if opcode == arith::ShLI { 31 } else { i32::MAX.into() };
            if s.fact(lhs).fits_signed(33) && s.const_int(rhs).is_some_and(|factor| (0..most).contains(&factor)) {
                s.body.set_opcode(op, opcode, 0);
            }
        }
        (arith::ExtUI, &[value]) if s.is_non_negative(value) => s.body.set_props(op, NonNegative { nneg: true }),
        (opcode @ (sw::AddCarry | sw::SubBorrow), &[lhs, rhs, carry]) if s.body.const_bits(carry) == Some(0) => {
            let (bits, is_add) = (s.width(lhs), opcode == sw::AddCarry);
            let (left, right) = (s.fact(lhs).unsigned_range(bits), s.fact(rhs).unsigned_range(bits));
            if if is_add { left.1 <= low_mask(bits) - right.1 } else { left.0 >= right.1 } {
                let results: [Value; 2] = [s.apply(if is_add { AddI } else { SubI }, &[lhs, rhs]), s.int(Type::I1, 0)];
                s.body.results(op).zip(results).for_each(|(old, new)| s.body.replace_value(old, new));
                return Rewrite::Erase;
            }
        }
        _ => {}
    }
    Rewrite::Keep
}
