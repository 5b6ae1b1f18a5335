//! The `ub` dialect: values and places that a program must not depend on.

use stepwell_ir::define::constraints::*;
use stepwell_ir::dialect;

dialect! {
    "ub" in slot 7;

    /// An unspecified value. It stands for LLVM's `undef` too, so no pass may spread it to the ops that use it.
    Poison "poison" () -> (ANY) [PURE | CONSTANT].named(&["value"]).format("$attrs{ <@value>} : $result");
    /// Ends a block that never runs to its end.
    Unreachable "unreachable" () [TERMINATOR].format("$attrs");
}
