//! The `math` dialect: bit counts, rounding and elementary functions.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{Opcode, dialect};

use crate::arith::{Accuracy, FastMath};
use crate::checks::same_operand_lanes;
use crate::formats::{BINARY, UNARY, UNARY_FAST};

dialect! {
    "math" in slot 5;

    /// The magnitude of a signed integer; the least one stays as it is.
    AbsI "absi" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE].format(UNARY);
    /// The number of leading zero bits; the width for zero.
    Ctlz "ctlz" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE].format(UNARY);
    /// The number of trailing zero bits; the width for zero.
    Cttz "cttz" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE].format(UNARY);
    /// The number of set bits.
    CtPop "ctpop" (value: INT) -> (SameAs(value)) [PURE | ELEMENTWISE].format(UNARY);

    /// Clears the sign bit.
    AbsF "absf" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// `magnitude` with the sign bit of `sign`.
    CopySign "copysign" (magnitude: FLOAT, sign: SameAs(magnitude)) -> (SameAs(magnitude)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format("$magnitude, $sign{ fastmath@fastmath}$attrs : $type(magnitude)");
    /// `a * b + c`, rounded once.
    Fma "fma" (a: FLOAT, b: SameAs(a), c: SameAs(a)) -> (SameAs(a)) { flags: FastMath } [PURE | ELEMENTWISE | COMMUTATIVE]
        .format("$a, $b, $c{ fastmath@fastmath}$attrs : $type(a)");
    /// The square root.
    Sqrt "sqrt" (value: FLOAT) -> (SameAs(value)) { flags: Accuracy } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// Rounds down to a whole number.
    Floor "floor" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// Rounds up to a whole number.
    Ceil "ceil" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// Rounds towards zero to a whole number.
    Trunc "trunc" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// Rounds to the nearest whole number, halves away from zero.
    Round "round" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// Rounds to the nearest whole number, halves to the even one.
    RoundEven "roundeven" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format(UNARY_FAST);

    /// One over the square root.
    Rsqrt "rsqrt" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// e to the power of `value`.
    Exp "exp" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// 2 to the power of `value`.
    Exp2 "exp2" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The natural logarithm.
    Log "log" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The logarithm to base 2.
    Log2 "log2" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The logarithm to base 10.
    Log10 "log10" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The sine.
    Sin "sin" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The cosine.
    Cos "cos" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The hyperbolic tangent.
    Tanh "tanh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The error function.
    Erf "erf" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// `base` to the power of `exponent`, as C's `pow`.
    PowF "powf" (base: FLOAT, exponent: SameAs(base)) -> (SameAs(base)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format("$base, $exponent{ fastmath@fastmath}$attrs : $type(base)");
    /// `base` to an integer power.
    FPowI "fpowi" (base: FLOAT, exponent: INT) -> (SameAs(base)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format("$base, $exponent{ fastmath@fastmath}$attrs : $type(base), $type(exponent)").verify(same_operand_lanes);

    // `convert-to-portable` rewrites or refuses the ops below, so no later pass meets them.

    /// The tangent.
    Tan "tan" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The hyperbolic sine.
    Sinh "sinh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The hyperbolic cosine.
    Cosh "cosh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The inverse sine.
    Asin "asin" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The inverse cosine.
    Acos "acos" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The inverse tangent.
    Atan "atan" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The inverse hyperbolic sine.
    Asinh "asinh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The inverse hyperbolic cosine.
    Acosh "acosh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The inverse hyperbolic tangent.
    Atanh "atanh" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The cube root.
    Cbrt "cbrt" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// One minus the error function.
    Erfc "erfc" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// e to the power of `value`, minus one.
    ExpM1 "expm1" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// The natural logarithm of one plus `value`.
    Log1p "log1p" (value: FLOAT) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY_FAST);
    /// Whether a float is NaN.
    IsNan "isnan" (value: FLOAT) -> (BoolLike(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY);
    /// Whether a float is infinite.
    IsInf "isinf" (value: FLOAT) -> (BoolLike(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY);
    /// Whether a float is neither infinite nor NaN.
    IsFinite "isfinite" (value: FLOAT) -> (BoolLike(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY);
    /// Whether a float is finite, and neither zero nor denormal.
    IsNormal "isnormal" (value: FLOAT) -> (BoolLike(value)) { flags: FastMath } [PURE | ELEMENTWISE].format(UNARY);
    /// The angle of the point `(x, y)`.
    Atan2 "atan2" (y: FLOAT, x: SameAs(y)) -> (SameAs(y)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format("$y, $x{ fastmath@fastmath}$attrs : $type(y)");
    /// An integer to an integer power.
    IPowI "ipowi" (lhs: INT, rhs: SameAs(lhs)) -> (SameAs(lhs)) [PURE | ELEMENTWISE].format(BINARY);
    /// The nearest value between two bounds.
    ClampF "clampf" (value: FLOAT, min: SameAs(value), max: SameAs(value)) -> (SameAs(value)) { flags: FastMath } [PURE | ELEMENTWISE]
        .format("$value to [$min, $max]{ fastmath@fastmath}$attrs : $type(value)");
    /// The sine and the cosine.
    SinCos "sincos" (value: FLOAT) -> (SameAs(value), SameAs(value)) { flags: FastMath } [PURE].format(UNARY_FAST);
}

/// The op for a float function under the name that LLVM's intrinsics and C's library share, without prefix or suffix.
pub fn function_named(name: &str) -> Option<Opcode> {
    Some(match name {
        "fabs" => AbsF,
        "copysign" => CopySign,
        "fma" => Fma,
        "sqrt" => Sqrt,
        "floor" => Floor,
        "ceil" => Ceil,
        "trunc" => Trunc,
        "round" => Round,
        "rint" | "nearbyint" | "roundeven" => RoundEven,
        "exp" => Exp,
        "exp2" => Exp2,
        "log" => Log,
        "log2" => Log2,
        "log10" => Log10,
        "sin" => Sin,
        "cos" => Cos,
        "tanh" => Tanh,
        "pow" => PowF,
        "powi" => FPowI,
        _ => return None,
    })
}
