//! Runs of scalar or of vector accesses. After a page fault one runs again as a whole, so it must not change its inputs.

use stepwell_dialect_amdgpu::{Flags, Format, Reg, Row};
use stepwell_ir::{Body, Op};

use crate::machine::Machine;

/// A bit for each register, and for the constants after them.
type Registers = [u64; Reg::COUNT / 64 + 1];

#[derive(Default)]
pub(super) struct Clause {
    /// None between runs.
    is_vector: Option<bool>,
    read: Registers,
    written: Registers,
    has_results: bool,
    /// Whether it writes a register that it reads, which one instruction alone may do.
    overwrites: bool,
}

impl Clause {
    /// Adds the next instruction. Returns whether the run must be broken before it.
    #[inline]
    pub fn add(&mut self, body: &Body, op: Op, row: &Row, is_broken: bool) -> bool {
        let kind = (row.format.is_vmem() || row.format == Format::Smem).then_some(row.format.is_vmem());
        let continues = std::mem::replace(&mut self.is_vector, kind) == kind && !is_broken;
        kind.is_some() && self.add_access(body, op, continues)
    }

    fn add_access(&mut self, body: &Body, op: Op, continues: bool) -> bool {
        let (had_results, mut must_break) = (self.has_results, false);
        if continues {
            self.note(body, op);
            must_break = had_results && (self.overwrites || body.row(op).has(Flags::STORE));
        }
        if must_break || !continues {
            *self = Self { is_vector: self.is_vector, ..Self::default() };
            self.note(body, op);
        }
        must_break
    }

    fn note(&mut self, body: &Body, op: Op) {
        let mut note = |own: &mut Registers, other: &Registers, reg: Reg| {
            let (word, bit) = (usize::from(reg.0 / 64), 1 << (reg.0 % 64));
            own[word] |= bit;
            self.overwrites |= other[word] & bit != 0;
        };
        body.operands(op).iter().for_each(|&word| note(&mut self.read, &self.written, body.reg(word)));
        body.results(op).for_each(|word| note(&mut self.written, &self.read, body.reg(word)));
        self.has_results |= body.results(op).len() != 0;
    }
}
