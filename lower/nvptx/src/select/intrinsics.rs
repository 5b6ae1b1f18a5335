//! NVVM intrinsics, as the text of their instruction.

use smallvec::SmallVec;
use stepwell_dialect_nvptx::{self as ptx, StateSpace, Template};
use stepwell_dialects::nvvm::{
    self, Effects, Tabled,
    table::{self, Row, Variants},
};
use stepwell_dialects::{Constants, PointerType, Space, intrinsic};
use stepwell_ir::{Build, Ident, Op, Props, Result, Type, Value, bail};
use stepwell_passes::Target;

use super::{Selector, Values};

/// A row of the table, filled in for one name and one address space.
#[derive(Clone, Copy)]
pub(super) struct Resolved {
    text: Ident,
    signature: &'static str,
    /// The width that `t` stands for.
    typed_bits: u32,
}

fn is_constant(letter: u8) -> bool {
    matches!(letter, b'n' | b'z' | b'm')
}

impl Selector<'_> {
    #[inline(never)]
    pub(super) fn intrinsic(&mut self, op: Op) -> Result<()> {
        let (opcode, name) = (self.body.opcode(op), self.body.info(op).name);
        let (text, signature) = match opcode {
            nvvm::Instruction => {
                let resolved = self.resolve(op)?;
                return self.instantiate(op, resolved, self.body.props::<Tabled>(op).effects);
            }
            nvvm::WarpSize => ("mov.u32 $0, WARP_SZ;".to_owned(), "r="),
            _ if let Some(register) = name.strip_prefix("llvm.nvvm.read.ptx.sreg.") => {
                (["mov.u32 $0, %", register, ";"].concat(), "r=")
            }
            nvvm::Barrier if self.body.const_bits(self.body.operand(op, 0)) > Some(15) => {
                bail!(self.loc, "the barriers of a block have the numbers 0 to 15")
            }
            nvvm::Barrier => ("bar.sync $0;".to_owned(), "=r"),
            _ if let Some(mode) = name.strip_prefix("llvm.nvvm.shfl.sync.") => {
                (["shfl.sync.", mode, ".b32 $0, $2, $3, $4, $1;"].concat(), "r=rrrr")
            }
            nvvm::VoteBallot => ("vote.sync.ballot.b32 $0, $2, $1;".to_owned(), "r=rp"),
            nvvm::VoteAll => ("vote.sync.all.pred $0, $2, $1;".to_owned(), "p=rp"),
            nvvm::VoteAny => ("vote.sync.any.pred $0, $2, $1;".to_owned(), "p=rp"),
            _ => return Err(self.unsupported(op)),
        };
        let effects = if self.body.traits(op).is_removable() { Effects::Pure } else { Effects::Any };
        self.instantiate(op, Resolved { text: self.body.cx().ident(&text), signature, typed_bits: 0 }, effects)
    }

    fn resolve(&mut self, op: Op) -> Result<Resolved> {
        let name = self.body.props::<Tabled>(op).name.ok_or_else(|| self.unsupported(op))?;
        let pointer = self.body.operands(op).iter().copied().find(|&operand| self.ty(operand).is_pointer());
        let is_set = |value: &Value| self.ty(*value) == Type::I1 && self.body.const_bits(*value) == Some(1);
        let flags =
            self.body.operands(op).iter().take(32).rfold(0, |flags, value| flags << 1 | u64::from(is_set(value)));
        let key = (name, flags << 32 | pointer.map_or(0, |pointer| u64::from(self.ty(pointer).to_bits())));
        if let Some(&resolved) = self.templates.get(&key) {
            return Ok(resolved);
        }
        let (row, captures) = table::find(self.body.cx().str(name)).ok_or_else(|| self.unsupported(op))?;
        self.require_row(row, &format!("`{}`", intrinsic::name(&self.body, op)))?;
        let (mut text, mut rest) = (String::new(), row.ptx);
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            if let Some((choice, after)) = after.strip_prefix('?').and_then(|after| after.split_once('?')) {
                let (if_set, if_clear) = choice[1..].split_once('|').unwrap_or((&choice[1..], ""));
                text.push_str(if flags >> (choice.as_bytes()[0] - b'0') & 1 == 1 { if_set } else { if_clear });
                rest = after;
                continue;
            }
            match (after.as_bytes()[0], pointer.map(|pointer| self.state_space(pointer)).transpose()?) {
                (b's', None | Some(StateSpace::Generic)) => {}
                (b's', Some(space @ (StateSpace::Global | StateSpace::Shared | StateSpace::Cluster))) => {
                    text.extend([".", space.name()])
                }
                (b's', Some(space)) => {
                    bail!(self.loc, "`{}` cannot access `.{}` memory", intrinsic::name(&self.body, op), space.name())
                }
                (b'a', _) => text += &pointer.map_or(64, |pointer| self.layout.bits(self.ty(pointer))).to_string(),
                (digit @ b'1'..=b'9', _) => text.push_str(captures[usize::from(digit - b'1')]),
                _ => text.push('%'),
            }
            rest = &after[1..];
        }
        text.extend([rest, if row.ptx.starts_with('{') { "" } else { ";" }]);
        let resolved = Resolved {
            text: self.body.cx().ident(&text),
            signature: row.signature,
            typed_bits: table::typed_bits(&captures).unwrap_or(0),
        };
        self.templates.insert(key, resolved);
        Ok(resolved)
    }

    fn require_row(&self, row: &Row, what: &str) -> Result<()> {
        let target = self.processor.name();
        match row.variants {
            Variants::Only90a if target != "sm_90a" => {
                bail!(self.loc, "{what} needs sm_90a, but the target is {target}")
            }
            Variants::Specific if !target.ends_with(['a', 'f']) => bail!(
                self.loc,
                "{what} needs sm_{}a or a later processor with `a` or `f` in its name, but the target is {target}",
                row.sm
            ),
            _ => self.require_sm(row.sm, what).and_then(|()| self.require_ptx(row.version, what)),
        }
    }

    /// Checks an operand that the signature gives one of the letters for constants.
    fn require_constant(&self, op: Op, index: usize, letter: u8) -> Result<()> {
        let (is_right, wanted) = match (letter, self.body.const_bits(self.body.operand(op, index))) {
            (b'n', bits) => (bits.is_some_and(|bits| bits <= 0xffff), "a constant from 0 to 65535"),
            (b'z', bits) => (bits == Some(128), "the constant 128"),
            (_, bits) => {
                (matches!(bits, Some(count @ 24..=256) if count % 8 == 0), "a constant multiple of 8 from 24 to 256")
            }
        };
        if !is_right {
            bail!(self.loc, "operand {index} of `{}` must be {wanted}", intrinsic::name(&self.body, op));
        }
        Ok(())
    }

    fn instantiate(
        &mut self,
        op: Op,
        Resolved { text, signature, typed_bits }: Resolved,
        effects: Effects,
    ) -> Result<()> {
        let outputs = signature.bytes().take_while(|&letter| letter != b'=').count();
        let (outputs, inputs) = (&signature[..outputs], &signature[outputs + 1..]);
        let suits = |letter: u8, value: Value| match letter {
            b'a' => self.ty(value).is_pointer(),
            b's' => matches!(self.ty(value).space(), Some(Space::GENERIC | Space::SHARED)),
            _ if self.is_tuple(self.ty(value)) => false,
            _ if is_constant(letter) => self.ty(value).is_int(),
            _ => {
                self.layout.bits(self.ty(value))
                    == [(b'p', 1), (b'h', 16), (b'r', 32), (b'l', 64)]
                        .into_iter()
                        .find(|class| class.0 == letter)
                        .map_or(typed_bits, |class| class.1)
            }
        };
        let values: Values = self.body.results(op).chain(self.body.operands(op).iter().copied()).collect();
        let letters = outputs.bytes().chain(inputs.bytes());
        if (self.body.results(op).len(), values.len()) != (outputs.len(), signature.len() - 1)
            || !letters.zip(&values).all(|(letter, &value)| suits(letter, value))
        {
            return Err(self.unsupported(op));
        }
        for (index, letter) in inputs.bytes().enumerate().filter(|&(_, letter)| is_constant(letter)) {
            self.require_constant(op, index, letter)?;
        }
        // Only plain integers go in as immediates: the row does not say which operands are floats.
        let takes_immediates = self.body.opcode(op) != nvvm::Instruction;
        let input = |(letter, &value): (u8, &Value)| match self.ty(value) {
            _ if is_constant(letter) => self.immediate(Type::I32, self.body.const_bits(value).unwrap_or(0) as i64),
            Type::I32 if takes_immediates => self.operand(value),
            Type::I16 => self.half_register(value),
            _ => self.register(value),
        };
        let operands: Values = inputs.bytes().zip(&values[outputs.len()..]).map(input).collect();
        let classes: SmallVec<[Type; 4]> =
            self.body.results(op).map(|result| Type::int(self.layout.bits(self.ty(result)))).collect();
        let template =
            Template { text: Some(text), is_removable: matches!(effects, Effects::Pure | Effects::Reads), tied: 0 };
        let new = self.op(ptx::Text, &operands, &classes, template.pack());
        self.define_results(op, new);
        Ok(())
    }

    /// Takes the results of a piece of text, whose narrow integers are in 16-bit registers.
    pub(super) fn define_results(&mut self, old: Op, new: Op) {
        for (old, new) in self.body.results(old).zip(self.body.results(new)) {
            let (from, to) = (self.ty(new), self.class(self.ty(old)));
            let value = if self.is_tuple(self.ty(old)) {
                let halves = self.op(ptx::Unpack, &[new], &[self.class(self.ty(old).element()); 2], 0);
                self.body.result(halves)
            } else if from == to {
                new
            } else {
                self.convert_int(new, super::integers::int_kind(self.layout.bits(from), false), to, false)
            };
            self.define(old, value);
        }
    }
}
