//! The parts of a pipeline that the targets share, in the order in which they run.

use crate::{OptLevel, Pass};

/// Inlines, puts variables in registers, finds address spaces and optimises.
pub fn optimize(_level: OptLevel) -> Vec<Pass> {
    vec![]
}

/// Leaves only the types and ops that the target has.
pub fn legalize(_level: OptLevel) -> Vec<Pass> {
    vec![]
}

/// Brings addresses into one form, merges accesses, and folds addresses into them. Selection comes next.
pub fn addresses(_level: OptLevel) -> Vec<Pass> {
    vec![]
}
