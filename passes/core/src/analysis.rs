//! What passes can find out about a function. An analysis describes the function as it was when it ran.

mod assumptions;
mod fact;
mod facts;

mod nesting;
mod pointers;
mod propagate;
mod uniformity;
mod variation;
mod writes;

pub use assumptions::Assumptions;
pub use fact::Fact;
pub use facts::Facts;
pub use nesting::Nesting;
pub use pointers::{Origin, Place, Pointers};
pub use propagate::propagate;
pub use stepwell_ir::{Loop, Loops};
pub use uniformity::Uniformity;
pub use variation::Variation;
pub use writes::Writes;
