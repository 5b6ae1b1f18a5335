//! The `arith` dialect: integer and floating-point arithmetic, on scalars and lane by lane on vectors.
//!
//! A shift by the width or more, like an op that breaks the promise of its flags, gives an unspecified value.

use stepwell_ir::define::constraints::*;
use stepwell_ir::text::{OpState, Parser, Printer};
use stepwell_ir::{
    Body, EnumSpelling, FieldKind, Op, Result, Type, dialect, prop_enum, prop_flags, prop_number, props,
};

use crate::checks::{narrows, same_lanes, same_width, widens};
use crate::formats::*;

bitflags::bitflags! {
    /// The ways in which an integer op promises not to wrap.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
    pub struct Wrap: u8 {
        /// Not as signed numbers.
        const NSW = 1;
        /// Not as unsigned numbers.
        const NUW = 2;
    }

    /// LLVM's fast-math flags.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
    pub struct Fast: u8 {
        /// The op may be reassociated.
        const REASSOC = 1;
        /// No operand or result is NaN.
        const NNAN = 2;
        /// No operand or result is infinite.
        const NINF = 4;
        /// The sign of a zero does not matter.
        const NSZ = 8;
        /// A division may multiply by the reciprocal.
        const ARCP = 16;
        /// The op may fuse with another, as into an `fma`.
        const CONTRACT = 32;
        /// The result may be approximate.
        const AFN = 64;
    }
}

prop_flags!(Wrap as EnumSpelling::Prefixed("#arith.overflow<") => ["nsw", "nuw"]);
prop_flags!(Fast as EnumSpelling::Prefixed("#arith.fastmath<") => ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"]);

prop_enum! {
    /// How `arith.cmpi` compares.
    pub enum IntPredicate as EnumSpelling::Integer(Type::I64) => {
        Eq "eq", Ne "ne", Slt "slt", Sle "sle", Sgt "sgt", Sge "sge", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
    }

    /// How `arith.truncf` rounds.
    pub enum Rounding as EnumSpelling::Integer(Type::I32) => {
        NearestEven "to_nearest_even", Downward "downward", Upward "upward", TowardZero "toward_zero", NearestAway "to_nearest_away",
    }

    /// How `arith.cmpf` compares. With a NaN operand an `O` predicate is false and a `U` one is true.
    pub enum FloatPredicate as EnumSpelling::Integer(Type::I64) => {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", Uno "uno", True "true",
    }
}

impl IntPredicate {
    /// The predicate that holds where this one does not.
    #[inline]
    pub fn inverse(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// The predicate that gives the same answer with the operands swapped.
    #[inline]
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }

    /// The same comparison of unsigned numbers.
    #[inline]
    pub fn unsigned(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Ult, Ule, Ugt, Uge][self as usize]
    }

    /// Whether it reads its operands as signed.
    #[inline]
    pub fn is_signed(self) -> bool {
        self.unsigned() != self
    }

    /// Whether it is `eq` or `ne`.
    #[inline]
    pub fn is_equality(self) -> bool {
        self <= Self::Ne
    }
}

impl FloatPredicate {
    /// The predicate that holds where this one does not.
    pub fn inverse(self) -> Self {
        use FloatPredicate::*;
        [True, Une, Ule, Ult, Uge, Ugt, Ueq, Uno, One, Ole, Olt, Oge, Ogt, Oeq, Ord, False][self as usize]
    }

    /// The predicate that gives the same answer with the operands swapped.
    pub fn swapped(self) -> Self {
        use FloatPredicate::*;
        [False, Oeq, Olt, Ole, Ogt, Oge, One, Ord, Ueq, Ult, Ule, Ugt, Uge, Une, Uno, True][self as usize]
    }
}

prop_number! {
    /// The bits of a constant, zero-extended, if its type [fits a word](Type::fits_word); or else its attribute as a field.
    pub struct ConstantBits(u64): 64 as FieldKind::Constant;
}

props! {
    /// The properties of `arith.constant`.
    pub struct ConstantProps {
        /// The value.
        value "value": ConstantBits,
    }

    /// The properties of an op that may wrap. Packed, they are the bits of [`Wrap`].
    pub struct Overflow {
        /// What it promises.
        wrap "overflowFlags": Wrap,
    }

    /// The properties of a division or a right shift.
    pub struct Exact {
        /// It promises to leave no remainder.
        exact "isExact": bool,
    }

    /// The properties of `arith.ori`.
    pub struct Disjoint {
        /// It promises that no bit is set in both operands, so it is also an add.
        disjoint "sw.disjoint": bool,
    }

    /// The properties of a conversion from unsigned.
    pub struct NonNegative {
        /// It promises that the operand's top bit is clear.
        nneg "sw.nneg": bool,
    }

    /// The properties of a floating-point op. Packed, they are the bits of [`Fast`].
    pub struct FastMath {
        /// The liberties that it allows.
        fast "fastmath": Fast,
    }

    /// The properties of `arith.divf` and `math.sqrt`. They start as [`FastMath`] does.
    pub struct Accuracy {
        /// The liberties that it allows.
        fast "fastmath": Fast,
        /// The error that it allows, in halves of an ulp (LLVM's `!fpmath`); zero for correct rounding.
        half_ulps "sw.half_ulps": u8,
    }

    /// The properties of `arith.cmpi`.
    pub struct IntCompare {
        /// The comparison.
        predicate "predicate": IntPredicate,
    }

    /// The properties of `arith.cmpf`. They start as [`FastMath`] does.
    pub struct FloatCompare {
        /// The liberties that it allows.
        fast "fastmath": Fast,
        /// The comparison.
        predicate "predicate": FloatPredicate,
    }
}

/// The key of the property that holds the index of a [`Rounding`].
pub const ROUNDING: &str = "roundingmode";

const BINARY_WRAP: &str = "$lhs, $rhs{ overflow@overflowFlags}$attrs : $type(lhs)";
const BINARY_EXACT: &str = "$lhs, $rhs{ exact@isExact}$attrs : $type(lhs)";
const BINARY_FAST: &str = "$lhs, $rhs{ fastmath@fastmath}$attrs : $type(lhs)";
const CAST_FAST: &str = "$value{ fastmath@fastmath}$attrs : $type(value) to $result";
const SCALING: &str = "$value, $scale{ fastmath@fastmath}$attrs : $type(value), $type(scale) to $result";

dialect! {
    "arith" in slot 2;

    /// A number, or a vector of them.
    Constant "constant" () -> (ANY) { props: ConstantProps } [PURE | CONSTANT].format("$attrs @value");

    /// Adds integers.
    AddI "addi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_WRAP);
    /// Subtracts integers.
    SubI "subi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE]
        .format(BINARY_WRAP);
    /// Multiplies integers, and keeps the low half.
    MulI "muli" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_WRAP);
    /// Divides signed integers, rounding towards zero.
    DivSI "divsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE | MAY_FAULT]
        .format(BINARY_EXACT);
    /// Divides unsigned integers.
    DivUI "divui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE | MAY_FAULT]
        .format(BINARY_EXACT);
    /// The remainder of `divsi`, with the sign of `lhs`.
    RemSI "remsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT].format(BINARY);
    /// The remainder of `divui`.
    RemUI "remui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT].format(BINARY);
    /// Bitwise and.
    AndI "andi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE].format(BINARY);
    /// Bitwise or.
    OrI "ori" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Disjoint } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY);
    /// Bitwise exclusive or.
    XOrI "xori" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE].format(BINARY);
    /// Shifts left.
    ShLI "shli" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE]
        .format(BINARY_WRAP);
    /// Shifts right, filling with the sign.
    ShRSI "shrsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE]
        .format(BINARY_EXACT);
    /// Shifts right, filling with zeros.
    ShRUI "shrui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE]
        .format(BINARY_EXACT);
    /// The lesser of two signed integers.
    MinSI "minsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE].format(BINARY);
    /// The greater of two signed integers.
    MaxSI "maxsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE].format(BINARY);
    /// The lesser of two unsigned integers.
    MinUI "minui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE].format(BINARY);
    /// The greater of two unsigned integers.
    MaxUI "maxui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE].format(BINARY);
    /// Compares integers.
    CmpI "cmpi" (lhs: INT, rhs: SameAs(lhs)) -> (BoolLike(lhs)) { compare: IntCompare } [PURE | ELEMENTWISE]
        .format("@predicate, $lhs, $rhs$attrs : $type(lhs)");
    /// Picks one of two values of any type. The condition is one `i1`, or one for each lane.
    Select "select" (condition: INT, if_true: ANY, if_false: SameAs(if_true)) -> (SameAs(if_true)) [PURE | ELEMENTWISE]
        .syntax(parse_select, print_select).verify(verify_select);

    /// Adds floats.
    AddF "addf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_FAST);
    /// Subtracts floats.
    SubF "subf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format(BINARY_FAST);
    /// Multiplies floats.
    MulF "mulf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_FAST);
    /// Divides floats.
    DivF "divf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Accuracy } [PURE | ELEMENTWISE]
        .format(BINARY_FAST);
    /// The remainder of a division that rounds towards zero, as C's `fmod`.
    RemF "remf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format(BINARY_FAST);
    /// Flips the sign bit.
    NegF "negf" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The lesser float, with -0 below +0; NaN if either is.
    MinimumF "minimumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_FAST);
    /// The greater float, with -0 below +0; NaN if either is.
    MaximumF "maximumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_FAST);
    /// The lesser float; the other one if one is NaN.
    MinNumF "minnumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_FAST);
    /// The greater float; the other one if one is NaN.
    MaxNumF "maxnumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format(BINARY_FAST);
    /// Compares floats.
    CmpF "cmpf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (BoolLike(lhs)) { compare: FloatCompare } [PURE | ELEMENTWISE]
        .format("@predicate, $lhs, $rhs{ fastmath@fastmath}$attrs : $type(lhs)");

    /// Widens a signed integer.
    ExtSI "extsi" (value: INT) -> (INT) [PURE | ELEMENTWISE].format(CAST).verify(widens);
    /// Widens an unsigned integer.
    ExtUI "extui" (value: INT) -> (INT) { flags: NonNegative } [PURE | ELEMENTWISE].format(CAST).verify(widens);
    /// Keeps the low bits of an integer.
    TruncI "trunci" (value: INT) -> (INT) { flags: Overflow } [PURE | ELEMENTWISE]
        .format("$value{ overflow@overflowFlags}$attrs : $type(value) to $result").verify(narrows);
    /// Widens a float.
    ExtF "extf" (value: FLOAT) -> (FLOAT) { flags: FastMath } [PURE | ELEMENTWISE]
        .named(&["fastmath"]).format(CAST_FAST).verify(widens);
    /// Rounds a float to the nearest of a narrower type.
    TruncF "truncf" (value: FLOAT) -> (FLOAT) { flags: FastMath } [PURE | ELEMENTWISE]
        .named(&["fastmath"]).syntax(parse_truncf, print_truncf).after_parse(choose_truncf).verify(narrows);
    /// Rounds a signed integer to the nearest float.
    SIToFP "sitofp" (value: INT) -> (FLOAT) [PURE | ELEMENTWISE].format(CAST).verify(same_lanes);
    /// Rounds an unsigned integer to the nearest float.
    UIToFP "uitofp" (value: INT) -> (FLOAT) { flags: NonNegative } [PURE | ELEMENTWISE]
        .format(CAST).verify(same_lanes);
    /// Rounds a float towards zero, to a signed integer. The result is unspecified if it does not fit.
    FPToSI "fptosi" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE].format(CAST).verify(same_lanes);
    /// Rounds a float towards zero, to an unsigned integer. The result is unspecified if it does not fit.
    FPToUI "fptoui" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE].format(CAST).verify(same_lanes);
    /// Reads the bits of each lane as another type of the same width.
    Bitcast "bitcast" (value: ANY) -> (ANY) [PURE | ELEMENTWISE].format(CAST).verify(same_width);

    // `convert-to-portable` rewrites the ops below into those above, so no later pass meets them.

    /// Divides signed integers, rounding up.
    CeilDivSI "ceildivsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT].format(BINARY);
    /// Divides unsigned integers, rounding up.
    CeilDivUI "ceildivui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT].format(BINARY);
    /// Divides signed integers, rounding down.
    FloorDivSI "floordivsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT].format(BINARY);
    /// The sum of unsigned integers, and whether it wrapped.
    AddUIExtended "addui_extended" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs), BoolLike(lhs)) [PURE | COMMUTATIVE]
        .format("$lhs, $rhs$attrs : $result, $result");
    /// The low and the high half of the product of signed integers.
    MulSIExtended "mulsi_extended" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs), SameAs(lhs)) [PURE | COMMUTATIVE].format(BINARY);
    /// The low and the high half of the product of unsigned integers.
    MulUIExtended "mului_extended" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs), SameAs(lhs)) [PURE | COMMUTATIVE].format(BINARY);
    /// Converts a signed integer to or from `index`.
    IndexCast "index_cast" (value: INT) -> (INT) [PURE | ELEMENTWISE].format(CAST).verify(same_lanes);
    /// Converts an unsigned integer to or from `index`.
    IndexCastUI "index_castui" (value: INT) -> (INT) [PURE | ELEMENTWISE].format(CAST).verify(same_lanes);
    /// The form of `arith.truncf` that names its `roundingmode`.
    TruncFRounded "truncf" (value: FLOAT) -> (FLOAT) { flags: FastMath } [PURE | ELEMENTWISE].named(&["fastmath", ROUNDING])
        .syntax(parse_truncf, print_truncf).verify(narrows);
    /// Widens a float and multiplies it by the power of two in `scale`.
    ScalingExtF "scaling_extf" (value: FLOAT, scale: FLOAT) -> (FLOAT) { flags: FastMath } [PURE].named(&["fastmath"])
        .format(SCALING).verify(same_lanes);
    /// Divides a float by the power of two in `scale` and narrows it.
    ScalingTruncF "scaling_truncf" (value: FLOAT, scale: FLOAT) -> (FLOAT) { flags: FastMath } [PURE].named(&["fastmath", ROUNDING])
        .format(SCALING).verify(same_lanes);
}

fn parse_select(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    p.operands(op)?;
    p.attrs(op)?;
    p.expect(":")?;
    let (loc, first) = (p.loc(), p.ty()?);
    let (condition, ty) = if p.eat(",") { (first, p.ty()?) } else { (Type::I1, first) };
    p.give_types(loc, &op.operands, &[condition, ty, ty])
}

fn print_select(p: &mut Printer<'_>, op: Op) {
    let operands = p.body().operands(op);
    let shown = usize::from(p.body().ty(operands[0]) == Type::I1)..2;
    p.text(" ").values(operands).attrs(op, &[]).text(" : ").types_of(operands[shown].iter().copied());
}

fn verify_select(body: &Body, op: Op) -> Result<()> {
    let (condition, ty) = (body.ty(body.operand(op, 0)), body.ty(body.result(op)));
    let fits =
        condition == Type::I1 || condition == ty.with_element(Type::I1) || ty.is_interned() && condition.is_interned();
    body.require(op, fits, "needs a condition of one `i1`, or of one for each lane")
}

fn parse_truncf(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    let cx = p.cx();
    op.operands.push(p.operand()?);
    if let Some(rounding) = Rounding::from_name(p.peek_word()) {
        p.word()?;
        op.attrs.set(cx, ROUNDING, crate::formats::i32_attr(cx, rounding as i64));
    }
    if p.eat("fastmath") {
        op.attrs.set(cx, "fastmath", crate::formats::text_attr(cx, format!("#arith.fastmath{}", p.balanced()?)));
    }
    parse_cast_types(p, op)
}

fn choose_truncf(p: &mut Parser<'_>, op: &mut OpState) -> Result<()> {
    if op.attrs.has(p.cx(), ROUNDING) {
        op.opcode = TruncFRounded;
    }
    Ok(())
}

fn print_truncf(p: &mut Printer<'_>, op: Op) {
    let (body, value) = (p.body(), p.body().operand(op, 0));
    p.text(" ").value(value).attrs(op, &[]).text(" : ").types_of([value]).text(" to ").types_of(body.results(op));
}
