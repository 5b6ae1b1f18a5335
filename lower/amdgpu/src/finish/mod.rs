//! What can be done only once every word has its register: the prologue and the epilogue, inline assembly, operands
//! whose form depends on their register, and jumps over blocks that turned out empty.

mod frame;
mod jumps;

use stepwell_dialect_amdgpu::{Alu, Format, Kind, Reg, isa};
use stepwell_dialects::func;
use stepwell_ir::{Body, Op, Result, bail};
use stepwell_passes::Function;

use self::frame::{function_frame, kernel_prologue};
use self::jumps::shorten_jumps;
use crate::Processor;
use crate::function::Record;
use crate::machine::{Machine, Maker, clobbers, inline_constant, require_machine_code};

pub(crate) fn run(function: &mut Function<'_>) -> Result<()> {
    require_machine_code(function.body, function.symbol.loc)?;
    let (cpu, body, mut maker) = (function.env.target_as::<Processor>()?, &mut *function.body, Maker::new());
    let (mut record, mut is_written) = (Record::of(function.cx, function.symbol), [false; Reg::COUNT]);
    let (mut counts, mut ops) = ([0; 3], Vec::new());
    let mut note = |reg: Reg, writes: bool| {
        if reg.is_numbered() {
            let count = &mut counts[usize::from(reg.0 >> 8)];
            *count = (*count).max(reg.number() as u32 + 1);
            is_written[usize::from(reg.0)] |= writes;
        }
    };
    for position in 0..body.code_blocks().len() {
        let block = body.code_blocks()[position];
        let mut old = std::mem::take(body.ops_mut(block));
        ops.reserve(old.len());
        for &op in &old {
            for reg in body.results(op).map(|result| body.reg(result)) {
                if !reg.is_physical() {
                    bail!(body.loc(op), "this pass needs registers; run the allocators first");
                }
                note(reg, body.opcode(op) != isa::entry);
            }
            match body.opcode(op) {
                isa::undef | isa::entry | isa::sched_barrier => {}
                isa::inline_asm => {
                    clobbers(body, op).for_each(|reg| note(reg, true));
                    let start = ops.len();
                    maker.loc = body.loc(op);
                    crate::assemble::assemble(cpu, body, &mut maker, op, &mut ops)?;
                    let named =
                        ops[start..].iter().flat_map(|&op| body.results(op).chain(body.operands(op).iter().copied()));
                    named.for_each(|word| note(body.reg(word), false));
                }
                isa::s_cbranch_vccz | isa::s_cbranch_vccnz => {
                    maker.loc = body.loc(op);
                    ops.extend(refresh_vccz(body, &mut maker, &ops).into_iter().chain([op]));
                }
                _ => settle(cpu, body, &mut maker, op, &mut ops, &mut note),
            }
        }
        old.clear();
        *body.ops_mut(block) = std::mem::replace(&mut ops, old);
    }
    [record.scalars, record.vectors, record.accumulators] = counts;
    maker.loc = function.symbol.loc;
    let prologue = match func::is_kernel(function.cx, function.symbol) {
        true => kernel_prologue(body, &mut maker, &mut record),
        false => function_frame(body, &mut maker, &mut record, &is_written),
    };
    let prologue = prologue.filter(|_| record.vector_total() <= cpu.vector_file && record.vectors <= 256);
    let Some(prologue) = prologue else {
        bail!(function.symbol.loc, "the function needs more vector registers than {} has", cpu.name)
    };
    let first = body.code_blocks()[0];
    if !prologue.is_empty() {
        body.ops_mut(first).splice(0..0, prologue);
    }
    shorten_jumps(body, &mut maker);
    Record::update(function.cx, function.symbol, |old| *old = record);
    Ok(())
}

/// A branch on `vcc` reads a flag that a write of one half leaves stale, as when a spilled mask comes back. Gives the
/// move that sets the flag, if `ops` need it.
fn refresh_vccz(body: &mut Body, maker: &mut Maker, ops: &[Op]) -> Option<Op> {
    let halves = |&op: &Op| body.results(op).filter(|&word| body.reg(word).0 & !1 == Reg::VCC.0).count();
    (ops.iter().rev().map(halves).find(|&count| count != 0) != Some(2)).then(|| {
        let vcc = maker.pair(body, Reg::VCC);
        maker.op(body, isa::s_mov_b64, Reg::VCC, &vcc, 0)
    })
}

/// Appends an op in the form that its registers call for.
fn settle(
    cpu: &Processor,
    body: &mut Body,
    maker: &mut Maker,
    op: Op,
    ops: &mut Vec<Op>,
    note: &mut impl FnMut(Reg, bool),
) {
    let row = body.row(op);
    maker.loc = body.loc(op);
    if row.format == Format::Vop3p && row.sources()[0] == Kind::PkF32 {
        // A word that stands for both halves is read from the pair that it is in.
        for (source, index) in (0..row.sources().len()).map(|source| (source, 2 * source)) {
            let (word, reg) = (body.operand(op, index), body.reg(body.operand(op, index)));
            if body.reg(body.operand(op, index + 1)) == Reg::OFF {
                let (mut alu, is_high) = (body.props::<Alu>(op), reg.is_physical() && reg.number() % 2 == 1);
                alu.op_sel.set(source, is_high);
                alu.op_sel_hi.set(source, is_high);
                body.set_props(op, alu);
                let pair = if reg.is_physical() { maker.pair(body, Reg(reg.0 & !1)) } else { [word; 2] };
                note(body.reg(pair[1]), false);
                body.operands_mut(op)[index..index + 2].copy_from_slice(&pair);
            }
        }
    } else if body.opcode(op) == isa::v_mad_u64_u32 && body.reg(body.operand(op, 3)) == Reg::OFF {
        // Only the low word counts. The addend must start a pair, or else it is added on its own.
        let ([a, b, addend], low) = ([0, 1, 2].map(|index| body.operand(op, index)), body.reg(body.result(op)));
        if body.reg(addend).number().is_multiple_of(2) {
            note(body.reg(addend).plus(1), false);
            body.operands_mut(op)[3] = maker.reg(body, body.reg(addend).plus(1));
        } else {
            let product = maker.reg(body, low);
            ops.extend(
                [(isa::v_mul_lo_u32, [a, b]), (isa::v_add_u32, [addend, product])]
                    .map(|(opcode, operands)| maker.op(body, opcode, low, &operands, 0)),
            );
            return;
        }
    } else if matches!(row.format, Format::Vop2 | Format::Vopc)
        && row.result_words > 1
        && row.results().last() == Some(&Kind::Mask)
        && row.sources()[0].words() == 1
    {
        // Only the form that writes `vcc` has a literal. For the other, the mask's own register carries it.
        let (mask, first) = (body.reg(body.nth_result(op, usize::from(row.result_words) - 2)), body.operand(op, 0));
        if mask != Reg::VCC
            && body
                .immediate(first)
                .is_some_and(|bits| inline_constant(row.sources()[0], bits.into(), cpu.is_gfx6()).is_none())
        {
            ops.push(maker.op(body, isa::s_mov_b32, mask, &[first], 0));
            body.operands_mut(op)[0] = maker.reg(body, mask);
        }
    }
    ops.push(op);
}
