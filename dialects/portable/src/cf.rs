//! The `cf` dialect: branches between blocks.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{Attr, AttrData, Body, Op, dialect, props};

props! {
    /// Hints on a branch that closes a loop.
    pub struct LoopHints {
        /// The loop should not be unrolled.
        no_unroll "sw.no_unroll": bool,
    }

    /// The properties of `cf.switch`.
    pub struct Cases {
        /// A dense vector with the value of each case.
        values "case_values": Option<Attr>,
    }
}

dialect! {
    "cf" in slot 4;

    /// Jumps to a block.
    Br "br" () { hints: LoopHints } [TERMINATOR].successors(1);
    /// Jumps to the first successor if the condition holds, and else to the second.
    CondBr "cond_br" (condition: BOOL) { hints: LoopHints } [TERMINATOR].successors(2).named(&["branch_weights"]);
    /// Jumps to the successor of the matching case. The first successor is the default.
    Switch "switch" (flag: INT) { cases: Cases } [TERMINATOR].any_successors();
}

/// The bits of each case of a `cf.switch`, in the order of its successors after the default.
pub fn case_values(body: &Body, op: Op) -> &[u64] {
    match body.props::<Cases>(op).values.map(|values| body.cx().attr_data(values)) {
        Some(AttrData::Dense { elements, .. }) => elements,
        _ => &[],
    }
}
