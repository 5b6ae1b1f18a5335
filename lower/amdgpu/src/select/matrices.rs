//! The MFMA and SMFMAC intrinsics.

use super::Selector;
use crate::machine::{Words, row_after};
use stepwell_dialect_amdgpu::{self as dialect, Bank, Bits, Format, Matrix, isa};
use stepwell_dialects::{Constants, intrinsic, rocdl};
use stepwell_ir::{Op, Opcode, Props};

/// The matrix instruction of an intrinsic's variant, such as `f32.32x32x8bf16.1k`.
fn matrix_opcode(is_sparse: bool, variant: &str) -> Option<Opcode> {
    let (result, rest) = variant.split_once('.')?;
    let (shape, inputs) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
    let (is_1k, inputs) = inputs.strip_suffix(".1k").map_or((false, inputs), |inputs| (true, inputs));
    // gfx908's `bf16` instructions, which have no `1k`, take half as many numbers and are gone.
    (is_sparse || is_1k == (inputs == "bf16")).then_some(())?;
    let family = if is_sparse { "v_smfmac_" } else { "v_mfma_" };
    let is_it = |row: &dialect::Row| {
        let rest = row
            .name
            .strip_prefix(family)?
            .strip_prefix(result)?
            .strip_prefix('_')?
            .strip_prefix(shape)?
            .strip_prefix('_')?;
        Some(rest.split('_').filter(|part| !part.ends_with('b')).eq(inputs.split('.').filter(|part| !part.is_empty())))
    };
    let first = isa::v_mfma_f32_16x16x8_xf32;
    let mut rows = isa::ROWS[first.index()..].iter().take_while(|row| row.format != Format::Ds);
    rows.position(|row| is_it(row) == Some(true)).map(|steps| row_after(first, steps))
}

impl Selector<'_> {
    pub(super) fn matrix(&mut self, op: Op) -> Option<Words> {
        let (source, operands, is_sparse) =
            (self.source, self.source.operands(op), self.source.opcode(op) == rocdl::Smfmac);
        let opcode = matrix_opcode(is_sparse, intrinsic::variant(source, op))
            .filter(|&opcode| self.cpu.has(dialect::row(opcode).needs))?;
        let field = |index: usize, bits: u32| {
            source.const_bits(operands[index]).filter(|&value| value < 1 << bits).map(|value| value as u16)
        };
        let (order, modifiers): (&[usize], _) = match is_sparse {
            true => (&[0, 1, 3, 2], Matrix { cbsz: Bits(field(4, 3)?), abid: Bits(field(5, 4)?), blgp: Bits(0) }),
            false => {
                (&[0, 1, 2], Matrix { cbsz: Bits(field(3, 3)?), abid: Bits(field(4, 4)?), blgp: Bits(field(5, 3)?) })
            }
        };
        let (row, mut words) = (dialect::row(opcode), Vec::new());
        for (&index, kind) in order.iter().zip(row.sources().iter().chain(row.results())) {
            let own = Some(self.words(operands[index])).filter(|own| own.len() == kind.words())?;
            let is_zero = own.iter().all(|&word| self.constant(word) == Some(0));
            words.extend(match index {
                2 if is_zero && !is_sparse => own,
                2 => self.fresh_copies(Bank::Vector, &own),
                _ => self.in_bank(Bank::Vector, &own),
            });
        }
        let op = self.instruction(opcode, &words, modifiers.pack());
        Some(self.result_words(op))
    }
}
