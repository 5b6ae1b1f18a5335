//! How long a result takes to reach the instructions that read it, in issue slots.

use stepwell_dialect_amdgpu::{Alu, Bank, Extension, Flags, Format, Kind, Row};
use stepwell_ir::{Body, Op};

const VECTOR_MEMORY: u8 = 100;
const LDS: u8 = 16;
const SCALAR_MEMORY: u8 = 16;

/// The kinds of instruction that wait differently long.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    Other,
    Memory,
    Vector,
    Dot,
    Lane,
    Vcc,
    Dpp,
    Matrix,
}

/// By [`Reader`], the slots until a result can be read with no stall and no `s_nop`.
pub(super) type Latencies = [u8; 8];

impl Reader {
    #[inline]
    pub fn of(body: &Body, op: Op, row: &Row) -> Self {
        match row.format {
            format if format.is_vmem() => Self::Memory,
            format if !format.is_valu() => Self::Other,
            Format::Mfma => Self::Matrix,
            _ if body.props::<Alu>(op).extension == Extension::Dpp => Self::Dpp,
            _ if row.has(Flags::DOT) => Self::Dot,
            _ if row.reads_lane() => Self::Lane,
            _ if row.last_source() == Some(Kind::Vcc) => Self::Vcc,
            _ => Self::Vector,
        }
    }
}

#[inline]
pub(super) fn latencies(row: &Row, result: Bank) -> Latencies {
    match row.format {
        Format::Mfma => {
            std::array::from_fn(|reader| if reader == Reader::Matrix as usize { 1 } else { row.passes + 4 })
        }
        format if format.is_valu() => match result {
            Bank::Scalar => [1, 6, 3, 3, 3, 5, 3, 3],
            _ if row.has(Flags::DOT) => [1, 1, 4, 2, 4, 4, 3, 3],
            _ if format == Format::Vop3p || row.has(Flags::TRANS) => [1, 1, 2, 2, 2, 2, 3, 3],
            _ => [1, 1, 1, 1, 2, 1, 3, 3],
        },
        format if format.is_vmem() => [VECTOR_MEMORY; 8],
        Format::Smem => [SCALAR_MEMORY; 8],
        Format::Ds => [LDS; 8],
        _ => [1; 8],
    }
}
