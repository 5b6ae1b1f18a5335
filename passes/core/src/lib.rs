//! The pass manager, the analyses, and the passes that serve every target.

pub mod addresses;
pub mod analysis;
mod backend;
pub mod control_flow;
pub mod copy;
pub mod dead_code;
pub mod expand;
pub mod if_conversion;
pub mod inline;
pub mod legalize;
pub mod loops;
mod manager;
pub mod memory;
pub mod narrow_arguments;
mod pass;
mod pipeline_text;
pub mod pipelines;
pub mod simplify;
pub mod sink;
mod target;

pub use backend::{Argument, Backend, FileType, Kernel, Output};
pub use manager::{Observer, PassManager, Step, Timings};
pub use pass::{Env, Function, OptLevel, Options, Pass, PassKind};
pub use pipeline_text::parse_pipeline;
pub use target::{AddressForm, MemoryUse, Target};

/// Every pass of this crate.
pub static PASSES: &[Pass] = &[
    simplify::CANONICALIZE,
    simplify::CANONICALIZE_RAW,
    simplify::CSE,
    dead_code::DCE,
    inline::INLINE,
    inline::SYMBOL_DCE,
    memory::PROMOTE_ALLOCAS,
    memory::FORWARD_MEMORY,
    memory::MARK_READ_ONLY,
    memory::MERGE_ACCESSES,
    addresses::INFER_ADDRESS_SPACES,
    addresses::LEGALIZE_PTRADD,
    addresses::FOLD_ADDRESS_MODES,
    loops::HOIST,
    loops::OPTIMIZE_LOOPS,
    loops::ROTATE,
    loops::UNROLL,
    if_conversion::IF_CONVERT,
    sink::SINK,
    narrow_arguments::NARROW_ARGUMENTS,
    memory::ALIGN_SHARED,
    expand::EXPAND_TRANSFERS,
    expand::EXPAND_CONTROL,
    legalize::LEGALIZE,
];
