//! Inline PTX.

use std::fmt::Write;

use smallvec::SmallVec;
use stepwell_dialect_nvptx::{self as ptx, Template};
use stepwell_dialects::{Constants, sw};
use stepwell_ir::{Build, Diagnostic, Op, Props, Result, Type, Value, bail};

use super::integers::int_kind;
use super::{Selector, Values};

/// The register class that a constraint asks for.
fn class_of(constraint: &str) -> Option<Type> {
    Some(match constraint {
        "b" => Type::I1,
        "c" | "h" => Type::I16,
        "r" | "f" => Type::I32,
        "l" | "d" | "N" => Type::I64,
        "q" => Type::int(128),
        _ => return None,
    })
}

impl Selector<'_> {
    #[inline(never)]
    pub(super) fn inline_assembly(&mut self, op: Op) -> Result<()> {
        let (cx, assembly) = (self.body.cx().clone(), self.body.props::<sw::Assembly>(op));
        let [text, constraints] =
            [assembly.template, assembly.constraints].map(|text| text.map_or("", |text| cx.str(text)));
        let constraints =
            constraints.split([',']).filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'));
        let (outputs, inputs): (SmallVec<[&str; 8]>, SmallVec<[&str; 8]>) =
            constraints.partition(|constraint| constraint.starts_with('='));
        if (outputs.len(), inputs.len()) != (self.body.results(op).len(), self.body.operands(op).len()) {
            bail!(self.loc, "the constraints of this assembly do not match its results and operands");
        }
        let output = |(constraint, result): (&&str, Value)| {
            self.fitting_class(constraint.trim_start_matches(['=', '&']), result)
        };
        let classes = outputs.iter().zip(self.body.results(op)).map(output).collect::<Result<SmallVec<[Type; 8]>>>()?;

        // What each `$N` of the user's text becomes, as tied operands leave the list.
        let mut numbers: SmallVec<[usize; 16]> = (0..classes.len()).collect();
        let (mut operands, mut tied) = (Values::new(), SmallVec::<[Option<Value>; 8]>::new());
        for (index, constraint) in inputs.into_iter().enumerate() {
            let value = self.body.operand(op, index);
            if let Some(result) = constraint.parse::<usize>().ok().filter(|&result| result < classes.len()) {
                self.fitting_class(outputs[result].trim_start_matches(['=', '&']), value)?;
                tied.resize(tied.len().max(result + 1), None);
                tied[result] = Some(self.assembly_input(value, classes[result]));
                numbers.push(result);
                continue;
            }
            numbers.push(classes.len() + operands.len());
            operands.push(match constraint {
                "n" | "i" if self.body.const_bits(value).is_some() => self.raw(value),
                _ => self.fitting_class(constraint, value).map(|class| self.assembly_input(value, class))?,
            });
        }
        let tied_count = tied.len() as u16;
        operands.extend(
            tied.into_iter().zip(&classes).map(|(value, &class)| value.unwrap_or_else(|| self.immediate(class, 0))),
        );
        let text = match self.assemblies.get(&assembly.pack()) {
            Some(&known) => known,
            None => {
                let text = self.renumbered(text, &numbers)?.map_or(assembly.template, |text| Some(cx.ident(&text)));
                *self.assemblies.entry(assembly.pack()).or_insert(text)
            }
        };
        let new = self.op(
            ptx::Text,
            &operands,
            &classes,
            Template { text, is_removable: !assembly.has_side_effects, tied: tied_count }.pack(),
        );
        self.define_results(op, new);
        self.carry = None;
        Ok(())
    }

    fn fitting_class(&self, constraint: &str, value: Value) -> Result<Type> {
        let (ty, class) = (self.ty(value), class_of(constraint));
        if constraint == "q" {
            self.require_ptx(83, "the constraint `q`")?;
        }
        let (bits, is_number) = (self.layout.bits(ty), ty.is_int() || stepwell_dialects::PointerType::is_pointer(ty));
        let resizes = |class: Type| {
            is_number && matches!(bits, 8 | 16 | 32 | 64) && matches!(class, Type::I16 | Type::I32 | Type::I64)
        };
        let class = class.filter(|&class| {
            (!self.is_tuple(ty) || ty.lanes() == Some(2)) && (Type::int(bits) == class || resizes(class))
        });
        class.ok_or_else(|| {
            Diagnostic::new(
                self.loc,
                format!("the constraint `{constraint}` does not suit a value of {bits} bits on NVPTX"),
            )
        })
    }

    fn assembly_input(&mut self, value: Value, class: Type) -> Value {
        if let Some(packed) = self.is_tuple(self.ty(value)).then(|| self.repack_tuple(value, class)).flatten() {
            return packed;
        }
        let (register, bits) = (self.register(value), self.layout.bits(self.ty(value)));
        match class {
            _ if self.ty(register) == class => register,
            Type::I16 if bits <= 32 => self.half_register(value),
            _ => self.convert_int(register, int_kind(bits, false), class, false),
        }
    }

    /// The text with plain `$N`s under their new numbers; `None` if it is that already.
    fn renumbered(&self, text: &str, numbers: &[usize]) -> Result<Option<String>> {
        let (mut out, mut rest) = (String::with_capacity(text.len()), text);
        while let Some((before, after)) = rest.split_once(['$']) {
            out.push_str(before);
            let (reference, length) = match after.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
                Some((inside, _)) => (inside.split(':').next().unwrap_or(""), inside.len() + 2),
                None => after
                    .bytes()
                    .position(|byte| !byte.is_ascii_digit())
                    .map_or((after, after.len()), |digits| (&after[..digits], digits)),
            };
            rest = &after[length..];
            let _ = match reference.parse::<usize>().ok().and_then(|number| numbers.get(number)) {
                Some(number) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
                    bail!(self.loc, "a digit cannot follow operand {number} of this assembly")
                }
                Some(number) => out.write_str("$").and_then(|()| out.write_str(itoa::Buffer::new().format(*number))),
                None if length == 0
                    && let Some(after) = rest.strip_prefix('$') =>
                {
                    rest = after;
                    out.write_str("$$")
                }
                // `${:uid}` is a number that no other piece of assembly has.
                None if after.starts_with("{:uid}") => out.write_str("$u"),
                None => bail!(self.loc, "this assembly refers to an operand that it does not have"),
            };
        }
        out.push_str(rest);
        Ok((out != text).then_some(out))
    }
}
