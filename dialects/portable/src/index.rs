//! The `index` dialect: arithmetic on `index`, which is 64 bits wide. `convert-to-portable` rewrites it into `arith`.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{EnumSpelling, FieldKind, dialect, prop_number, props};

use crate::arith::IntPredicate;
use crate::formats::CAST;

prop_number! {
    /// An [`IntPredicate`], in this dialect's spelling.
    pub struct Predicate(u8): 4 as match <IntPredicate as stepwell_ir::FieldValue>::KIND {
        FieldKind::Enum(names, _) => FieldKind::Enum(names, EnumSpelling::Prefixed("#index<cmp_predicate ")),
        kind => kind,
    };
}

props! {
    /// The properties of `index.cmp`. Packed, they are those of `arith.cmpi`.
    pub struct Compare {
        /// The comparison.
        predicate "pred": Predicate,
    }
}

const BINARY: &str = "$lhs, $rhs$attrs";

dialect! {
    "index" in slot 14;

    /// A number.
    Constant "constant" () -> (INDEX) [PURE].named(&["value"]).format("$attrs @value:index");
    /// A boolean.
    BoolConstant "bool.constant" () -> (BOOL) [PURE].named(&["value"]).format("$attrs @value");
    /// The bits of an `index`.
    SizeOf "sizeof" () -> (INDEX) [PURE].format("$attrs");
    /// Compares.
    Cmp "cmp" (lhs: INDEX, rhs: INDEX) -> (BOOL) { compare: Compare } [PURE].format("@pred($lhs, $rhs)$attrs");
    /// Converts a signed integer to or from `index`.
    CastS "casts" (value: INT) -> (INT) [PURE].format(CAST);
    /// Converts an unsigned integer to or from `index`.
    CastU "castu" (value: INT) -> (INT) [PURE].format(CAST);
    /// As `arith.addi`.
    Add "add" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.subi`.
    Sub "sub" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE].format(BINARY);
    /// As `arith.muli`.
    Mul "mul" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.divsi`.
    DivS "divs" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.divui`.
    DivU "divu" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.ceildivsi`.
    CeilDivS "ceildivs" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.ceildivui`.
    CeilDivU "ceildivu" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.floordivsi`.
    FloorDivS "floordivs" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.remsi`.
    RemS "rems" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.remui`.
    RemU "remu" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | MAY_FAULT].format(BINARY);
    /// As `arith.maxsi`.
    MaxS "maxs" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.maxui`.
    MaxU "maxu" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.minsi`.
    MinS "mins" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.minui`.
    MinU "minu" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.shli`.
    Shl "shl" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE].format(BINARY);
    /// As `arith.shrsi`.
    ShrS "shrs" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE].format(BINARY);
    /// As `arith.shrui`.
    ShrU "shru" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE].format(BINARY);
    /// As `arith.andi`.
    And "and" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.ori`.
    Or "or" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
    /// As `arith.xori`.
    Xor "xor" (lhs: INDEX, rhs: INDEX) -> (INDEX) [PURE | COMMUTATIVE].format(BINARY);
}
