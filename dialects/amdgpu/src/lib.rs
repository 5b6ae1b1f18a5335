//! The `amdgpu` machine dialect. It is unrelated to upstream MLIR's dialect of that name.
//!
//! Every value is one 32-bit word, and its type is a [`Reg`]: a bank before allocation, and a register after it.
//! An operand of several words is that many values in a row, so building and splitting tuples takes no op.
//! An instruction's operands are the words of its [`Row::sources`], then any old value that its result is tied to.
//! Its results are the words of its [`Row::results`], then `scc` if a later op reads that.

pub mod isa;
mod modifiers;
mod reg;
mod row;

pub use modifiers::{Alu, Bits, Extension, Immediate, Lanes, Matrix, Memory, Select, SymbolRef};
pub use reg::{Bank, Reg};
pub use row::{Features, Flags, Format, Kind, Row};
use stepwell_ir::{Dialect, Opcode};

/// The slot of this dialect's opcodes.
pub const SLOT: u8 = 12;

/// The `amdgpu` dialect.
pub static DIALECT: Dialect = Dialect::new("amdgpu", SLOT, isa::OPS).type_families(&[reg::FAMILY]);

/// The row of an opcode of this dialect.
#[inline]
pub fn row(opcode: Opcode) -> &'static Row {
    &isa::ROWS[opcode.index()]
}
