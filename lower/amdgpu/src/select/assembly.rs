//! The operands of inline assembly. `amdgpu-finish` assembles its text, once they have registers.

use stepwell_dialect_amdgpu::{Bank, Reg, isa};
use stepwell_dialects::Constants;
use stepwell_dialects::sw::Assembly;
use stepwell_ir::{Op, Result, Type, Value, bail};

use super::Selector;
use crate::assemble::parse_registers;
use crate::function::{FRAME_POINTER, STACK_POINTER};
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
                let (reg, _) = parse_registers(&name.to_ascii_lowercase())?;
                Constraint::InBank(reg.bank()?, Pin::At(reg))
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
    /// Refuses a constraint on `count` registers from `first` on if the stack is reached through one of them.
    fn require_unreserved(&self, text: &str, first: Reg, count: usize) -> Result<()> {
        let moves_stack = self.record.moves_stack();
        for (reg, is_used, name) in [
            (STACK_POINTER, moves_stack || !self.is_kernel, "stack"),
            (FRAME_POINTER, moves_stack && !self.is_kernel, "frame"),
        ] {
            if is_used && (first..first.plus(count)).contains(&reg) {
                bail!(self.maker.loc, "constraint `{text}` names `{reg}`, which is this function's {name} pointer");
            }
        }
        Ok(())
    }

    /// The words of a constant operand. As in LLVM, only `i` and `n` extend the sign of a narrow literal.
    fn constant_operand(&mut self, text: &str, value: Value) -> Result<Words> {
        let words = self.words(value);
        if words.len() > 2 || words.iter().any(|&word| self.constant(word).is_none()) {
            bail!(self.maker.loc, "constraint `{text}` needs a constant of at most 64 bits");
        }
        let signed = self.source.ty(value).int_bits().and_then(|_| self.source.const_int(value));
        Ok(match signed.filter(|number| matches!(text, "i" | "n") || (-16..0).contains(number)) {
            Some(number) => self.constant_pair(number as u64)[..words.len()].into(),
            None => words,
        })
    }

    pub(super) fn inline_assembly(&mut self, op: Op) -> Result<()> {
        let (source, cx, loc) = (self.source, self.source.cx(), self.source.loc(op));
        let list = source.props::<Assembly>(op).constraints.map_or("", |list| cx.str(list));
        let (mut inputs, mut outputs) = (source.operands(op).iter(), source.results(op));
        let (mut operands, mut types, mut clobbers) = (Vec::new(), Vec::<Type>::new(), Vec::new());
        let (mut operand_groups, mut result_groups, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for text in list.split(',').filter(|text| !text.is_empty()) {
            if let Some(name) = text.strip_prefix('~') {
                let named = parse_registers(&name.trim_matches(['{', '}']).to_ascii_lowercase());
                named.map_or(Ok(()), |(reg, count)| self.require_unreserved(text, reg, count))?;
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
            let mut is_early = text.contains('&');
            let (bank, pin) = match constraint {
                Constraint::InBank(bank, pin) => (Some(bank), pin),
                Constraint::Constant if !is_output => (None, Pin::Free),
                Constraint::Output(index)
                    if !is_output
                        && let Some(&(_, start, words, bank, is_written_early)) = results.get(index)
                        && words == count =>
                {
                    is_early = is_written_early;
                    let (_, pin) = result_groups[index];
                    (Some(bank), if pin == Pin::Free { Pin::Tied(start as u16) } else { pin })
                }
                _ => bail!(loc, "constraint `{text}` does not fit its operand"),
            };
            if count > 32
                || matches!(pin, Pin::At(reg) if !can_pin(reg, count))
                || is_bool && bank != Some(Bank::Scalar)
            {
                bail!(loc, "constraint `{text}` does not fit its operand");
            }
            if let Pin::At(reg) = pin {
                self.require_unreserved(text, reg, count)?;
            }
            match bank {
                Some(bank) if is_output => {
                    results.push((value, types.len(), count, bank, is_early));
                    types.extend(std::iter::repeat_n(bank.ty(), count));
                    result_groups.push((count, pin));
                }
                Some(bank) => {
                    let words = self.words(value);
                    // What is overwritten early must not be another operand too.
                    operands.extend(match is_early {
                        true => words.iter().map(|&word| self.fresh_copy(bank, word)).collect(),
                        false => self.fresh_copies(bank, &words),
                    });
                    operand_groups.push((count, pin));
                }
                None => {
                    operands.extend(self.constant_operand(text, value)?);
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
        for (value, start, count, ..) in results {
            self.define(value, &self.out.results(assembly).skip(start).take(count).collect::<Words>());
        }
        Ok(())
    }
}
