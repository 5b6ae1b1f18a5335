//! The `math` dialect: bit counts, rounding and elementary functions.

use stepwell_ir::define::constraints::*;
use stepwell_ir::dialect;

use crate::arith::{Accuracy, FastMath};

dialect! {
    "math" in slot 5;

    /// The magnitude of a signed integer; the least one stays as it is.
    AbsI "absi" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE];
    /// The number of leading zero bits; the width for zero.
    Ctlz "ctlz" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE];
    /// The number of trailing zero bits; the width for zero.
    Cttz "cttz" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE];
    /// The number of set bits.
    CtPop "ctpop" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE];

    /// Clears the sign bit.
    AbsF "absf" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// `magnitude` with the sign bit of `sign`.
    CopySign "copysign" (magnitude: FLOAT, sign: SameAs(magnitude)) -> (SameAs(magnitude)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// `a * b + c`, rounded once.
    Fma "fma" (a: FLOAT, b: SameAs(a), c: SameAs(a)) -> (SameAs(a)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE];
    /// The square root.
    Sqrt "sqrt" (value: FLOAT) -> (SameAs(value)) { flags: Accuracy } [PURE | ELEMENTWISE];
    /// Rounds down to a whole number.
    Floor "floor" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Rounds up to a whole number.
    Ceil "ceil" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Rounds towards zero to a whole number.
    Trunc "trunc" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Rounds to the nearest whole number, halves away from zero.
    Round "round" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// Rounds to the nearest whole number, halves to the even one.
    RoundEven "roundeven" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];

    /// One over the square root.
    Rsqrt "rsqrt" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// e to the power of `value`.
    Exp "exp" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// 2 to the power of `value`.
    Exp2 "exp2" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The natural logarithm.
    Log "log" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The logarithm to base 2.
    Log2 "log2" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The logarithm to base 10.
    Log10 "log10" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The sine.
    Sin "sin" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The cosine.
    Cos "cos" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The hyperbolic tangent.
    Tanh "tanh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// The error function.
    Erf "erf" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// `base` to the power of `exponent`, as C's `pow`.
    PowF "powf" (base: FLOAT, exponent: SameAs(base)) -> (SameAs(base)) { flags: FastMath } [PURE | ELEMENTWISE];
    /// `base` to an integer power.
    FPowI "fpowi" (base: FLOAT, exponent: INT) -> (SameAs(base)) { flags: FastMath } [PURE | ELEMENTWISE];
}
