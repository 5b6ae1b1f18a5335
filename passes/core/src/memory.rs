//! The passes that remove, move, merge or annotate accesses to memory.

pub(crate) mod forward;
mod merge;
mod promote;
mod read_only;
mod slices;

use stepwell_dialects::global::Global;
use stepwell_dialects::{Space, sw};
use stepwell_ir::{Align, Module, Result};

use crate::{Env, Pass};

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

/// Aligns shared variables for wide accesses.
pub static ALIGN_SHARED: Pass = Pass::module(
    "align-shared",
    "Align variables in shared memory for wide accesses, where that needs no padding",
    align_shared,
);

fn align_shared(module: &mut Module, _: &Env<'_>) -> Result<()> {
    let Module { cx, symbols, .. } = module;
    for id in symbols.ids().to_vec() {
        let global = (symbols[id].opcode == sw::GlobalVariable).then(|| Global::of(cx, &symbols[id]));
        if let Some(global) = global.filter(|global| global.space == Space::SHARED && !global.is_declaration) {
            let align = global.align.max(Align::of(16).at_offset(global.size));
            symbols[id].attrs.set(cx, "alignment", cx.int_attr(align.bytes() as i64));
        }
    }
    Ok(())
}
