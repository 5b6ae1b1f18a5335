//! The pass manager, the analyses, and the passes that serve every target.

mod pass;
mod target;

pub use pass::{Env, Function, OptLevel, Options, Pass, PassKind};
pub use target::{AddressForm, MemoryUse, Target};
