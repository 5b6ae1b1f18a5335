//! The passes that remove, move, merge or annotate accesses to memory.

mod forward;
mod merge;
mod promote;
mod read_only;
mod slices;

use crate::Pass;

/// Puts private variables in registers.
pub static PROMOTE_ALLOCAS: Pass = Pass::function(
    "promote-allocas",
    "Keep private variables whose address does not escape in SSA values",
    promote::run,
);

/// Removes loads whose value is known.
pub static FORWARD_MEMORY: Pass = Pass::function(
    "forward-memory",
    "Replace loads of what was just stored or loaded, or is constant, by that value",
    forward::run,
);

/// Marks the loads of memory that a kernel does not write.
pub static MARK_READ_ONLY: Pass = Pass::function(
    "mark-read-only",
    "Mark the loads of memory that the kernel does not write, or has not yet",
    read_only::run,
);

/// Merges neighbouring accesses.
pub static MERGE_ACCESSES: Pass =
    Pass::function("merge-accesses", "Merge loads or stores of neighbouring bytes into wider ones", merge::run);
