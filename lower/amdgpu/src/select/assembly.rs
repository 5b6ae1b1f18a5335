//! The operands of inline assembly. `amdgpu-finish` assembles its text, once they have registers.

use stepwell_dialect_amdgpu::{Bank, Reg, isa};
use stepwell_dialects::sw::Assembly;
use stepwell_ir::{Op, Result, Type, bail};

use super::Selector;
use crate::assemble::parse_registers;
use crate::machine::{CLOBBERS, Pin, Words, group_attrs, tuple_align};

/// What a constraint asks of one operand.
#[derive(Clone, Copy)]
enum Constraint {
    InBank(Bank, Pin),
    Constant,
    /// It is in the registers of the output with this index.
    Output(usize),
}

fn constraint(text: &str) -> Option<Constraint> {
    Some(match text {
        "s" | "r" => Constraint::InBank(Bank::Scalar, Pin::Free),
        "v" | "^VA" => Constraint::InBank(Bank::Vector, Pin::Free),
        "a" => Constraint::InBank(Bank::Accumulator, Pin::Free),
        "i" | "n" | "I" | "J" | "A" | "B" | "C" => Constraint::Constant,
        _ => match text.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) => {
                parse_registers(name).and_then(|(reg, _)| Some(Constraint::InBank(reg.bank()?, Pin::At(reg))))?
            }
            None => Constraint::Output(text.parse().ok()?),
        },
    })
}

/// Whether `count` words can be pinned to the registers from `reg` on.
fn can_pin(reg: Reg, count: usize) -> bool {
    let (bank, end) = (reg.bank().unwrap_or(Bank::Scalar), reg.number() + count);
    let fits = if bank == Bank::Scalar {
        end <= 102 || reg >= Reg::VCC && end <= Reg::VCC.number() + 2 || reg == Reg::M0 && count == 1
    } else {
        end <= 256
    };
    fits && reg.number().is_multiple_of(tuple_align(bank, count))
}

impl Selector<'_> {
    pub(super) fn inline_assembly(&mut self, op: Op) -> Result<()> {
        let (source, cx, loc) = (self.source, self.source.cx(), self.source.loc(op));
        let list = source.props::<Assembly>(op).constraints.map_or("", |list| cx.str(list));
        let (mut inputs, mut outputs) = (source.operands(op).iter(), source.results(op));
        let (mut operands, mut types, mut clobbers) = (Vec::new(), Vec::<Type>::new(), Vec::new());
        let (mut operand_groups, mut result_groups, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for text in list.split(',').filter(|text| !text.is_empty()) {
            if let Some(name) = text.strip_prefix('~') {
                let named = parse_registers(name.trim_matches(['{', '}']));
                clobbers.extend(named.into_iter().flat_map(|(reg, count)| {
                    (0..count)
                        .map(move |word| reg.plus(word))
                        .filter(|&reg| can_pin(reg, 1) || reg >= Reg::VCC)
                        .map(|reg| i64::from(reg.0))
                }));
                continue;
            }
            let is_output = text.starts_with('=');
            let value = if is_output { outputs.next() } else { inputs.next().copied() };
            let Some((value, constraint)) = value.zip(constraint(text.trim_start_matches(['=', '&', '$']))) else {
                bail!(loc, "constraint `{text}` is not supported");
            };
            let (count, is_bool) = (self.word_count(source.ty(value))?, source.ty(value) == Type::I1);
            let (bank, pin) = match constraint {
                Constraint::InBank(bank, pin) => (Some(bank), pin),
                Constraint::Constant if !is_output => (None, Pin::Free),
                Constraint::Output(index)
                    if !is_output
                        && let Some(&(_, start, words, bank)) = results.get(index)
                        && words == count =>
                {
                    (Some(bank), Pin::Tied(start as u16))
                }
                _ => bail!(loc, "constraint `{text}` does not fit its operand"),
            };
            if count > 32
                || matches!(pin, Pin::At(reg) if !can_pin(reg, count))
                || is_bool && bank != Some(Bank::Scalar)
            {
                bail!(loc, "constraint `{text}` does not fit its operand");
            }
            match bank {
                Some(bank) if is_output => {
                    results.push((value, types.len(), count, bank));
                    types.extend(std::iter::repeat_n(bank.ty(), count));
                    result_groups.push((count, pin));
                }
                _ => {
                    let words = self.words(value);
                    if bank.is_none() && words.iter().any(|&word| self.constant(word).is_none()) {
                        bail!(loc, "constraint `{text}` needs a constant");
                    }
                    operands.extend(bank.map_or(words.clone(), |bank| self.fresh_copies(bank, &words)));
                    operand_groups.push((count, pin));
                }
            }
        }
        if inputs.next().is_some() || outputs.next().is_some() || operands.len() + types.len() > 2048 {
            bail!(loc, "the assembly has too many operands");
        }
        let assembly = self.push(isa::inline_asm, &operands, &types, source.raw_props(op));
        let mut attrs = group_attrs(cx, &operand_groups, &result_groups);
        attrs.set(cx, CLOBBERS, cx.ints_attr(Type::I32, clobbers));
        self.out.set_attrs(assembly, attrs.intern(cx));
        for (value, start, count, _) in results {
            self.define(value, &self.out.results(assembly).skip(start).take(count).collect::<Words>());
        }
        Ok(())
    }
}
