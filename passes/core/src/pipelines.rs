//! The parts of a pipeline that the targets share, in the order in which they run.

use crate::addresses::{FOLD_ADDRESS_MODES, INFER_ADDRESS_SPACES, LEGALIZE_PTRADD};
use crate::dead_code::DCE;
use crate::expand::{EXPAND_CONTROL, EXPAND_TRANSFERS};
use crate::if_conversion::IF_CONVERT;
use crate::inline::{INLINE, SYMBOL_DCE};
use crate::legalize::LEGALIZE;
use crate::loops::{OPTIMIZE_LOOPS, ROTATE, UNROLL};
use crate::memory::{ALIGN_SHARED, FORWARD_MEMORY, MARK_READ_ONLY, MERGE_ACCESSES, PROMOTE_ALLOCAS};
use crate::narrow_arguments::NARROW_ARGUMENTS;
use crate::simplify::CANONICALIZE_RAW;
use crate::sink::SINK;
use crate::{OptLevel, Pass};

fn at(level: OptLevel, unoptimized: &[Pass], optimized: &[Pass]) -> Vec<Pass> {
    if level == OptLevel::None { unoptimized } else { optimized }.to_vec()
}

/// Inlines, and drops what is no longer needed.
pub fn inline() -> Vec<Pass> {
    vec![INLINE, SYMBOL_DCE, ALIGN_SHARED]
}

/// Finds address spaces, puts variables in registers and optimises.
pub fn simplify(level: OptLevel) -> Vec<Pass> {
    at(
        level,
        &[INFER_ADDRESS_SPACES, EXPAND_TRANSFERS],
        &[
            INFER_ADDRESS_SPACES,
            EXPAND_TRANSFERS,
            PROMOTE_ALLOCAS,
            ROTATE,
            NARROW_ARGUMENTS,
            CANONICALIZE_RAW,
            IF_CONVERT,
            UNROLL,
            PROMOTE_ALLOCAS,
            INFER_ADDRESS_SPACES,
            FORWARD_MEMORY,
            MARK_READ_ONLY,
        ],
    )
}

/// Leaves only the types and ops that the target has.
pub fn legalize() -> Vec<Pass> {
    vec![EXPAND_CONTROL, LEGALIZE]
}

/// Brings addresses into one form, merges accesses, and folds addresses into them. Selection comes next.
pub fn addresses(level: OptLevel) -> Vec<Pass> {
    at(level, &[FOLD_ADDRESS_MODES], &[LEGALIZE_PTRADD, MERGE_ACCESSES, DCE, OPTIMIZE_LOOPS, SINK, FOLD_ADDRESS_MODES])
}
