//! The `vector` dialect: building vectors and taking them apart.

use stepwell_ir::define::constraints::*;
use stepwell_ir::{FieldKind, FieldValue, dialect, props};

/// The index of a lane.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Lane(pub u32);

impl FieldValue for Lane {
    const BITS: u32 = 32;
    const KIND: FieldKind = FieldKind::Position;

    #[inline]
    fn to_field(self) -> u64 {
        self.0.into()
    }

    #[inline]
    fn from_field(bits: u64) -> Self {
        Self(bits as u32)
    }
}

props! {
    /// Which lane an op concerns. Any position but one constant stays among the op's attributes.
    pub struct Position {
        /// The lane.
        lane "static_position": Lane,
    }
}

dialect! {
    "vector" in slot 6;

    /// Reads one lane.
    Extract "extract" (vector: VECTOR; dynamic_position) -> (ANY) { position: Position } [PURE];
    /// Replaces one lane.
    Insert "insert" (value: ANY, vector: VECTOR; dynamic_position) -> (SameAs(vector)) { position: Position } [PURE];
    /// A vector of the operands.
    FromElements "from_elements" (; elements) -> (VECTOR) [PURE];
    /// A vector with one value in every lane.
    Broadcast "broadcast" (value: ANY) -> (VECTOR) [PURE];
}
