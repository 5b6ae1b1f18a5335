//! The wait states that gfx942 needs between dependent instructions, and the rule for replayable clauses.
//!
//! Every instruction is one wait state, and `s_nop N` is N + 1. The distances are those of the CDNA3 manual's
//! tables of software-inserted wait states. The simulator must pass what LLVM 22 emits, so it lacks the rules that LLVM
//! lacks: a load over the data of a wide store, two 8-bit conversions into one register, and a change of `MODE.vskip`.

use stepwell_dialect_amdgpu::{Flags, Format, Kind, Row};

use super::wave::{EXEC, M0, Span, VCC};

/// What the checks need to know of an instruction.
#[derive(Clone, Copy)]
pub struct Usage {
    pub row: &'static Row,
    /// An ALU's sources in order; or a memory instruction's address, its data, then its scalar operands.
    pub reads: [Span; 4],
    pub writes: [Span; 2],
    /// The wait states that it provides.
    pub states: u8,
    pub is_dpp: bool,
    /// SDWA or `op_sel` moves its result within the register.
    pub writes_part: bool,
    pub to_lds: bool,
    class: Class,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Other,
    ReadLane,
    WriteLane,
    DivFmas,
    DoubleFma,
    SetRegister,
    GetRegister,
    RelativeMove,
    /// The three pipelines of the matrix unit: for narrow types, for `f32` and for `f64`.
    Xdl,
    Sgemm,
    Dgemm,
}

/// Enough for the longest hazard.
const REACH: u64 = 19;

impl Usage {
    pub fn of(row: &'static Row) -> Self {
        let class = match row.name {
            name if row.format == Format::Mfma && name.ends_with("_f64") => Class::Dgemm,
            name if row.format == Format::Mfma && name.ends_with("_f32") => Class::Sgemm,
            _ if row.format == Format::Mfma => Class::Xdl,
            "v_readlane_b32" | "v_readfirstlane_b32" => Class::ReadLane,
            "v_writelane_b32" => Class::WriteLane,
            "v_div_fmas_f32" | "v_div_fmas_f64" => Class::DivFmas,
            "v_fma_f64" | "v_fmac_f64" => Class::DoubleFma,
            "s_setreg_b32" | "s_setreg_imm32_b32" => Class::SetRegister,
            "s_getreg_b32" => Class::GetRegister,
            name if name.starts_with("s_movrel") => Class::RelativeMove,
            _ => Class::Other,
        };
        let (reads, writes) = Default::default();
        Self { row, reads, writes, states: 1, is_dpp: false, writes_part: false, to_lds: false, class }
    }

    #[inline]
    fn writes(&self, span: Span) -> bool {
        self.writes[0].overlaps(span) || self.writes[1].overlaps(span)
    }

    /// The wait states after which nothing depends on this instruction.
    fn reach(&self) -> u64 {
        match self.row.format {
            Format::Mfma => REACH,
            format if format.is_valu() && self.writes.iter().any(|span| span.count > 0 && !span.is_vector()) => 5,
            format if format.is_valu() => 2 + u64::from(self.row.has(Flags::DOT)),
            format if format.is_vmem() && self.reads[1].count > 2 => 2,
            _ if self.class == Class::SetRegister || self.writes(Span::new(M0, 1)) => 2,
            _ => 0,
        }
    }
}

/// A condition, the wait states that it needs, and its description.
type Rule = (bool, u8, &'static str);

fn after_matrix(first: &Usage, then: &Usage, check: impl Fn(&[Rule]) -> Option<Rule>) -> Option<Rule> {
    let (result, passes, format) = (first.writes[0], first.row.passes, then.row.format);
    let (is_xdl, is_small) = (first.class == Class::Xdl, passes == 4);
    let pick = |double_small: u8, double: u8, xdl: u8, single: u8| match first.class {
        Class::Dgemm => {
            if is_small {
                double_small
            } else {
                double
            }
        }
        _ => passes + if is_xdl { xdl } else { single },
    };
    let reads = |slots: &[usize]| slots.iter().any(|&slot| result.overlaps(then.reads[slot]));
    let settled = pick(6, 11, 3, 2);
    if format == Format::Mfma {
        let is_chain = then.reads[2] == result && std::ptr::eq(first.row, then.row);
        let chained = if passes == 2 {
            2
        } else if first.class == Class::Dgemm && is_small {
            4
        } else {
            0
        };
        return check(&[
            (reads(&[0, 1, 3]), settled, "an MFMA writes a register that an MFMA multiplies"),
            (is_chain, chained, "a short MFMA accumulates into its predecessor's result"),
            (
                reads(&[2]) && !is_chain && (first.class != Class::Dgemm || then.class != Class::Xdl),
                pick(4, 9, 1, 0),
                "an MFMA writes another's accumulator",
            ),
        ]);
    }
    let is_vector = format.is_valu() || format.is_memory();
    check(&[
        (format.is_valu() && reads(&[0, 1, 2, 3]), settled, "an MFMA writes a register that the VALU reads"),
        (
            format.is_memory() && reads(&[0, 1, 2, 3]),
            pick(9, 18, 3, 2),
            "an MFMA writes a register that a memory instruction reads",
        ),
        (is_vector && then.writes(result), settled, "an MFMA writes a register that is overwritten"),
        (
            is_vector && is_xdl && then.writes(first.reads[2]),
            passes - 1,
            "an MFMA's accumulator is overwritten while it is read",
        ),
        (first.class == Class::Dgemm && then.class == Class::DoubleFma, 2, "an `f64` MFMA precedes an `f64` FMA"),
    ])
}

fn after_valu(first: &Usage, then: &Usage, check: impl Fn(&[Rule]) -> Option<Rule>) -> Option<Rule> {
    let (format, is_lane) = (then.row.format, matches!(then.class, Class::ReadLane | Class::WriteLane));
    let feeds = |is_vector: bool| then.reads.iter().any(|&span| span.is_vector() == is_vector && first.writes(span));
    let (scalar, vector, exec) = (feeds(false), feeds(true), first.writes(Span::new(EXEC, 2)));
    let overwritten = first.writes[0].is_vector() && then.writes(first.writes[0]);
    if !(scalar || vector || exec || overwritten) {
        return None;
    }
    let (is_valu, is_matrix, is_dot) = (format.is_valu(), format == Format::Mfma, first.row.has(Flags::DOT));
    let is_same = std::ptr::eq(first.row, then.row);
    check(&[
        (scalar && format.is_vmem(), 5, "the VALU writes an SGPR that a vector memory instruction reads"),
        (scalar && is_lane && first.writes(then.reads[1]), 4, "the VALU writes an SGPR that selects a lane"),
        (
            then.class == Class::DivFmas && first.writes(Span::new(VCC, 2)),
            4,
            "the VALU writes `vcc` before `v_div_fmas`",
        ),
        (scalar && is_valu, 2, "the VALU writes an SGPR that the VALU reads"),
        (exec && then.is_dpp, 5, "the VALU writes `exec` before a DPP instruction"),
        (exec && (is_lane || is_matrix), 4, "the VALU writes `exec` before a lane access or an MFMA"),
        (
            is_dot && vector && (!is_same || first.writes(then.reads[0]) || first.writes(then.reads[1])),
            3,
            "a dot product's result is read",
        ),
        (is_dot && overwritten && !is_same && !is_matrix, 3, "a dot product's result is overwritten"),
        (then.is_dpp && vector, 2, "the VALU writes a VGPR that a DPP instruction reads"),
        (vector && is_matrix, 2, "the VALU writes a VGPR that an MFMA reads"),
        (vector && then.class == Class::ReadLane, 1, "the VALU writes a VGPR of which a lane is read"),
        (
            vector && is_valu && first.row.has(Flags::TRANS) && !then.row.has(Flags::TRANS),
            1,
            "a transcendental result is read",
        ),
        (
            (vector || overwritten) && is_valu && first.writes_part,
            1,
            "a result that is packed, or placed by SDWA or `op_sel`, is used",
        ),
    ])
}

/// The rule that `then` breaks by coming `elapsed` wait states after `first`.
fn broken_rule(first: &Usage, then: &Usage, elapsed: u64) -> Option<Rule> {
    let check = |rules: &[Rule]| rules.iter().copied().find(|&(applies, states, _)| applies && elapsed < states.into());
    match first.row.format {
        Format::Mfma => after_matrix(first, then, check),
        format if format.is_valu() => after_valu(first, then, check),
        format if format.is_vmem() => {
            // LLVM 22 leaves out the one wait state that a buffer store with a scalar offset register needs.
            let states = if first.reads[3].count > 0 { 1 } else { 2 };
            check(&[(
                then.row.format.is_valu() && then.writes(first.reads[1]),
                states,
                "the VALU overwrites the data of a wide store",
            )])
        }
        _ => check(&[
            (
                first.writes(Span::new(M0, 1)) && (then.to_lds || then.class == Class::RelativeMove),
                1,
                "the SALU writes `m0` before it is used",
            ),
            (
                first.class == Class::SetRegister && matches!(then.class, Class::SetRegister | Class::GetRegister),
                2,
                "a hardware register is set before it is used",
            ),
        ]),
    }
}

/// The recent past of one wave.
#[derive(Default)]
pub struct Hazards {
    now: u64,
    /// Each instruction that can still matter, with the times at which it ended and stops mattering.
    recent: Vec<(Usage, u64, u64)>,
    /// The memory instructions of one kind that directly precede this point.
    clause: Vec<Usage>,
    /// Whether the last write of `vcc` was to one half, which does not set the flag that branches read.
    is_vccz_stale: bool,
}

/// LLVM looks this far back for a clause's start.
const CLAUSE_LENGTH: usize = 5;

impl Hazards {
    /// Checks the next instruction. With `may_replay`, XNACK can restart a clause from its first instruction.
    #[inline]
    pub fn step(&mut self, usage: &Usage, may_replay: bool) -> Result<(), String> {
        let now = self.now;
        self.recent.retain(|&(.., expiry)| now < expiry);
        for (first, end, _) in &self.recent {
            if let Some((_, states, rule)) = broken_rule(first, usage, now - end) {
                return Err(format!(
                    "{states} wait states must follow `{}`, but {} do: {rule}",
                    first.row.name,
                    now - end
                ));
            }
        }
        if let Some(written) = usage.writes.iter().find(|span| span.overlaps(Span::new(VCC, 2))) {
            self.is_vccz_stale = written.count == 1;
        } else if self.is_vccz_stale && usage.row.sources() == [Kind::Vcc] {
            return Err("`vccz` is stale after a write to one half of `vcc`".into());
        }
        self.now += u64::from(usage.states);
        if let reach @ 1.. = usage.reach() {
            self.recent.push((*usage, self.now, self.now + reach));
        }
        if may_replay { self.extend_clause(usage) } else { Ok(()) }
    }

    #[inline]
    fn extend_clause(&mut self, usage: &Usage) -> Result<(), String> {
        let kind = |usage: &Usage| (usage.row.format == Format::Smem, usage.row.format.is_vmem());
        if self.clause.last().is_some_and(|last| kind(last) != kind(usage)) {
            self.clause.clear();
        }
        if kind(usage) == (false, false) {
            return Ok(());
        }
        let has_loaded = self.clause.iter().any(|member| member.writes[0].count > 0);
        self.clause.drain(..self.clause.len().saturating_sub(CLAUSE_LENGTH));
        self.clause.push(*usage);
        let clobbers =
            |writer: &Usage| self.clause.iter().any(|reader| reader.reads.iter().any(|&span| writer.writes(span)));
        match self.clause.iter().find(|writer| has_loaded && clobbers(writer)) {
            Some(writer) => {
                Err(format!("`{}` overwrites a source of its clause, which XNACK may replay", writer.row.name))
            }
            None => Ok(()),
        }
    }
}
