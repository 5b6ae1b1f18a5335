//! Reading and building machine ops.
//!
//! A machine function's entry block holds only constants, and keeps the source's arguments, unused. Its blocks stand
//! in a [`Nesting`](stepwell_passes::analysis::Nesting) order until the scalar registers are allocated.

mod constants;
mod counts;
mod groups;
mod maker;

use smallvec::SmallVec;
use stepwell_dialect_amdgpu::{self as dialect, Bank, Flags, Format, Kind, Reg, Row, SLOT, isa};
use stepwell_ir::{Block, Body, Loc, Op, Opcode, Result, Value, bail};

pub(crate) use self::constants::inline_constant;
pub(crate) use self::counts::Counts;
pub(crate) use self::groups::{Group, Pin, group_attrs, is_aligned, tuple_align};
use self::groups::{Groups, OPERAND_GROUPS, RESULT_GROUPS};
pub(crate) use self::maker::{FrameAccess, Maker, insert_before_terminator, insert_ops};

/// A few machine values.
pub(crate) type Words = SmallVec<[Value; 6]>;

/// A copy of some words. The common counts avoid a call to `memcpy`.
#[inline(always)]
pub(crate) fn list(words: &[Value]) -> Words {
    match *words {
        [a] => Words::from_buf_and_len([a; 6], 1),
        [a, b] => Words::from_buf_and_len([a, b, b, b, b, b], 2),
        [a, b, c] => Words::from_buf_and_len([a, b, c, c, c, c], 3),
        _ => Words::from_slice(words),
    }
}

/// The key of the list of registers that inline assembly changes besides its results.
pub(crate) const CLOBBERS: &str = "clobbers";
/// The key of a direct call's symbol.
pub(crate) const CALLEE: &str = "callee";
/// The immediate of the jump back in a loop that lanes leave at different times.
pub(crate) const DIVERGENT_LOOP: u64 = 1;

/// The opcode `steps` rows after another.
#[inline]
pub(crate) const fn row_after(opcode: Opcode, steps: usize) -> Opcode {
    Opcode::new(SLOT, opcode.index() + steps)
}

/// Questions about machine ops and values.
pub(crate) trait Machine {
    fn row(&self, op: Op) -> &'static Row;
    fn reg(&self, value: Value) -> Reg;
    /// The bits of an `imm`.
    fn immediate(&self, value: Value) -> Option<u32>;
    /// The bank of a value that has no register yet.
    fn unassigned_bank(&self, value: Value) -> Option<Bank>;
    /// How the operands that go to no successor group.
    fn operand_groups(&self, op: Op) -> Groups<'_>;
    /// How the results group, but for `scc`.
    fn result_groups(&self, op: Op) -> Groups<'_>;
    /// The blocks that hold code.
    fn code_blocks(&self) -> &[Block];
}

impl Machine for Body {
    #[inline]
    fn row(&self, op: Op) -> &'static Row {
        dialect::row(self.opcode(op))
    }

    #[inline]
    fn reg(&self, value: Value) -> Reg {
        Reg::of(self.ty(value))
    }

    #[inline]
    fn immediate(&self, value: Value) -> Option<u32> {
        self.def_as(value, isa::imm).map(|op| self.raw_props(op) as u32)
    }

    #[inline]
    fn unassigned_bank(&self, value: Value) -> Option<Bank> {
        self.reg(value).unassigned_bank()
    }

    #[inline(always)]
    fn operand_groups(&self, op: Op) -> Groups<'_> {
        let (row, count) = (self.row(op), self.own_operands(op).len());
        if row.format == Format::Pseudo && self.attrs(op).is_some() {
            return Groups::of_attribute(self, op, OPERAND_GROUPS, count);
        }
        let tied = returns_in_data(self, op, row).then(|| row.source_widths()[0].into());
        Groups::of_kinds(row.sources(), count).with_tied(tied)
    }

    #[inline(always)]
    fn result_groups(&self, op: Op) -> Groups<'_> {
        let (row, count) = (self.row(op), self.results(op).len());
        match row.format {
            Format::Pseudo if self.attrs(op).is_some() => Groups::of_attribute(self, op, RESULT_GROUPS, count),
            Format::Pseudo if self.opcode(op) == isa::undef => Groups::of_kinds(&[Kind::B32], count),
            _ => Groups::of_kinds(row.results(), count.min(row.result_words.into())),
        }
    }

    #[inline]
    fn code_blocks(&self) -> &[Block] {
        &self.blocks(Body::ROOT)[1..]
    }
}

/// The registers that inline assembly changes besides its results.
pub(crate) fn clobbers(body: &Body, op: Op) -> impl Iterator<Item = Reg> {
    let listed = body.attr(op, CLOBBERS).and_then(|list| body.cx().as_ints(list)).unwrap_or_default();
    listed.iter().map(|&reg| Reg(reg as u16))
}

/// Whether a function may have a matrix instruction.
pub(crate) fn may_hold_matrices(body: &Body) -> bool {
    let rows = isa::v_mfma_f32_16x16x8_xf32.index()..=isa::v_smfmac_f32_32x32x32_fp8_fp8.index();
    rows.into_iter().any(|index| body.may_hold(&[Opcode::new(SLOT, index)]))
}

/// Whether an op is a buffer atomic that leaves its result where its data was.
#[inline]
pub(crate) fn returns_in_data(body: &Body, op: Op, row: &Row) -> bool {
    row.format == Format::Mubuf && row.has(Flags::STORE) && body.results(op).len() != 0
}

/// Refuses a function that a pass on machine code cannot take.
pub(crate) fn require_machine_code(body: &Body, loc: Loc) -> Result<()> {
    if body.opcode(body.terminator(body.entry())) != isa::s_branch {
        bail!(loc, "this pass needs machine code; run `amdgpu-select` first");
    }
    Ok(())
}
