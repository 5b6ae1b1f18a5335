//! What passes can find out about a function. An analysis describes the function as it was when it ran.

mod fact;
mod facts;
mod loops;

pub use fact::Fact;
pub use facts::{Facts, tracked_bits};
pub use loops::{Loop, Loops};
