//! Hunts for wrong code. A seed gives a valid kernel without races; the interpreter runs it before any pass, and
//! the simulators must get the same bytes from its compiled code.

mod addresses;
mod check;
mod collectives;
mod effects;
mod loops;
mod plan;
mod rules;
mod types;
mod values;
mod writer;

pub use check::{Case, Compile, Configuration, Failure};
pub use plan::Plan;
pub use rules::{Coverage, check_rule};
