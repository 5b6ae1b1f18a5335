//! The passes that work on loops.

mod hoist;

use crate::Pass;

/// Moves invariant code out of loops.
pub static HOIST: Pass =
    Pass::function("loop-invariant-code-motion", "Move what is the same in every round out of loops", hoist::run);
