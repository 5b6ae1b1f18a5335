//! The `arith` dialect: integer and floating-point arithmetic, on scalars and lane by lane on vectors.
//!
//! A shift by the width or more, like an op that breaks the promise of its flags, gives an unspecified value.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{EnumSpelling, FieldKind, FieldValue, Type, dialect, prop_enum, prop_flags, props};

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

/// The bits of a constant, zero-extended, if its type [fits a word](Type::fits_word); or else its attribute as a field.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ConstantBits(pub u64);

impl FieldValue for ConstantBits {
    const BITS: u32 = 64;
    const KIND: FieldKind = FieldKind::Constant;

    #[inline]
    fn to_field(self) -> u64 {
        self.0
    }

    #[inline]
    fn from_field(bits: u64) -> Self {
        Self(bits)
    }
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

dialect! {
    "arith" in slot 2;

    /// A number, or a vector of them.
    Constant "constant" () -> (ANY) { props: ConstantProps } [PURE | CONSTANT];

    /// Adds integers.
    AddI "addi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Subtracts integers.
    SubI "subi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE];
    /// Multiplies integers, and keeps the low half.
    MulI "muli" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Divides signed integers, rounding towards zero.
    DivSI "divsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE | MAY_FAULT];
    /// Divides unsigned integers.
    DivUI "divui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE | MAY_FAULT];
    /// The remainder of `divsi`, with the sign of `lhs`.
    RemSI "remsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT];
    /// The remainder of `divui`.
    RemUI "remui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | MAY_FAULT];
    /// Bitwise and.
    AndI "andi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Bitwise or.
    OrI "ori" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Disjoint } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Bitwise exclusive or.
    XOrI "xori" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Shifts left.
    ShLI "shli" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Overflow } [PURE | ELEMENTWISE];
    /// Shifts right, filling with the sign.
    ShRSI "shrsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE];
    /// Shifts right, filling with zeros.
    ShRUI "shrui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Exact } [PURE | ELEMENTWISE];
    /// The lesser of two signed integers.
    MinSI "minsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The greater of two signed integers.
    MaxSI "maxsi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The lesser of two unsigned integers.
    MinUI "minui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The greater of two unsigned integers.
    MaxUI "maxui" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Compares integers.
    CmpI "cmpi" (lhs: INT, rhs: SameAs(lhs)) -> (BoolLike(lhs)) { compare: IntCompare } [PURE | ELEMENTWISE];
    /// Picks one of two values of any type. The condition is one `i1`, or one for each lane.
    Select "select" (condition: INT, if_true: ANY, if_false: SameAs(if_true)) -> (SameAs(if_true)) [PURE | ELEMENTWISE];

    /// Adds floats.
    AddF "addf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Subtracts floats.
    SubF "subf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Multiplies floats.
    MulF "mulf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Divides floats.
    DivF "divf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: Accuracy } [PURE | ELEMENTWISE];
    /// The remainder of a division that rounds towards zero, as C's `fmod`.
    RemF "remf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Flips the sign bit.
    NegF "negf" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The lesser float, with -0 below +0; NaN if either is.
    MinimumF "minimumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The greater float, with -0 below +0; NaN if either is.
    MaximumF "maximumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The lesser float; the other one if one is NaN.
    MinNumF "minnumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The greater float; the other one if one is NaN.
    MaxNumF "maxnumf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (SameAs(lhs)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// Compares floats.
    CmpF "cmpf" (lhs: FLOAT, rhs: SameAs(lhs)) -> (BoolLike(lhs)) { compare: FloatCompare } [PURE | ELEMENTWISE];

    /// Widens a signed integer.
    ExtSI "extsi" (value: INT) -> (INT) [PURE | ELEMENTWISE];
    /// Widens an unsigned integer.
    ExtUI "extui" (value: INT) -> (INT) { flags: NonNegative } [PURE | ELEMENTWISE];
    /// Keeps the low bits of an integer.
    TruncI "trunci" (value: INT) -> (INT) { flags: Overflow } [PURE | ELEMENTWISE];
    /// Widens a float.
    ExtF "extf" (value: FLOAT) -> (FLOAT) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Rounds a float to the nearest of a narrower type.
    TruncF "truncf" (value: FLOAT) -> (FLOAT) { flags: FastMath } [PURE | ELEMENTWISE].named(&["roundingmode"]);
    /// Rounds a signed integer to the nearest float.
    SIToFP "sitofp" (value: INT) -> (FLOAT) [PURE | ELEMENTWISE];
    /// Rounds an unsigned integer to the nearest float.
    UIToFP "uitofp" (value: INT) -> (FLOAT) { flags: NonNegative } [PURE | ELEMENTWISE];
    /// Rounds a float towards zero, to a signed integer. The result is unspecified if it does not fit.
    FPToSI "fptosi" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE];
    /// Rounds a float towards zero, to an unsigned integer. The result is unspecified if it does not fit.
    FPToUI "fptoui" (value: FLOAT) -> (INT) [PURE | ELEMENTWISE];
    /// Reads the bits of each lane as another type of the same width.
    Bitcast "bitcast" (value: ANY) -> (ANY) [PURE | ELEMENTWISE];
}
