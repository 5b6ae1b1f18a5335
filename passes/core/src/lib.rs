//! The pass manager, the analyses, and the passes that serve every target.

pub mod analysis;
mod backend;
pub mod control_flow;
pub mod dead_code;
mod manager;
mod pass;
mod pipeline_text;
pub mod pipelines;
pub mod simplify;
mod target;

pub use backend::{Argument, Backend, FileType, Kernel, Output};
pub use manager::{Observer, PassManager, Step, Timings};
pub use pass::{Env, Function, OptLevel, Options, Pass, PassKind};
pub use pipeline_text::parse_pipeline;
pub use target::{AddressForm, MemoryUse, Target};

/// Every pass of this crate.
pub static PASSES: &[Pass] = &[simplify::CANONICALIZE, simplify::CSE, dead_code::DCE];
