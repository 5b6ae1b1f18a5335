//! The body of a function: one line for each op.

use std::fmt::Write;

use rustc_hash::{FxBuildHasher, FxHashMap};
use stepwell_dialect_nvptx::{self as ptx, Jump, Kind, Memory, Mode, Reach, Semantics, StateSpace, Suffixes};
use stepwell_ir::entity::{EntityRef, SecondaryMap};
use stepwell_ir::{Block, Body, Op, Opcode, Position, Props, Result, SymbolId, Type, Value, bail};

use super::registers::{CLASSES, Registers, class_of, tied};
use super::text::{Span, Text};
use super::{Printer, entry_ops};
use crate::names;

pub(super) struct Lines<'a, 'p> {
    printer: &'p mut Printer<'a>,
    out: Text,
    pub body: &'a Body,
    name: std::borrow::Cow<'a, str>,
    pub registers: Registers,
    labels: SecondaryMap<Block, u32>,
    /// The number of each object in local memory.
    locals: FxHashMap<Op, usize>,
    position: Option<Position>,
    /// Where each value was first written, and each instruction's name with its suffixes.
    spellings: Vec<Span>,
    mnemonics: FxHashMap<(Opcode, u64), Span>,
}

/// Whether an op is written where it is used, and has no line of its own.
#[inline]
fn is_operand_only(opcode: Opcode) -> bool {
    matches!(opcode, ptx::Immediate | ptx::Symbol | ptx::Parameter | ptx::ReturnSlot | ptx::Local)
}

impl Printer<'_> {
    pub(super) fn function(&mut self, id: SymbolId) -> Result<()> {
        let (body, name) = (self.module.body(id), self.name(self.module.symbols[id].name));
        let mut named = self.references[id.index()].iter().map(|&named| self.name(self.module.symbols[named].name));
        if let Some(hidden) = named.find(|named| names::is_parameter_of(&name, named)) {
            bail!(
                self.module.symbols[id].loc,
                "in PTX a parameter of this function would hide `{hidden}`; rename that"
            );
        }
        self.out.push_str("{\n");
        let (start, blocks) = (self.out.0.len(), body.blocks(Body::ROOT));
        let (mut locals, mut declarations) = (FxHashMap::default(), String::with_capacity(128));
        for (number, op) in entry_ops(body, ptx::Local).enumerate() {
            locals.insert(op, number);
            let object: ptx::Object = body.props(op);
            let _ = writeln!(
                declarations,
                "\t.local .align {} .b8 $local{number}[{}];",
                object.align.unwrap_or_default().bytes(),
                object.size.max(1)
            );
        }
        let mut lines = Lines {
            out: std::mem::take(&mut self.out),
            printer: self,
            body,
            name,
            registers: Registers::of(body),
            labels: SecondaryMap::with_capacity(body.block_count()),
            locals,
            position: None,
            spellings: vec![Span::default(); body.value_count()],
            mnemonics: FxHashMap::with_capacity_and_hasher(48, FxBuildHasher),
        };
        (0..).zip(blocks).for_each(|(number, &block)| lines.labels[block] = number);
        let mut keeps_rolled = vec![false; blocks.len()];
        for &block in blocks.iter().filter(|&&block| {
            !body.block_successors(block).is_empty() && body.props::<Jump>(body.terminator(block)).no_unroll
        }) {
            let headers = body
                .block_successors(block)
                .iter()
                .map(|successor| lines.labels[successor.block])
                .filter(|&label| label <= lines.labels[block]);
            headers.for_each(|label| keeps_rolled[label as usize] = true);
        }
        for (index, &block) in blocks.iter().enumerate() {
            if index > 0 {
                lines.label(block);
                lines.push(if keeps_rolled[index] { ":\n\t.pragma \"nounroll\";\n" } else { ":\n" });
            }
            lines.block(body, block, blocks.get(index + 1).copied())?;
        }
        for ((_, prefix, kind), count) in CLASSES.iter().zip(lines.registers.counts).filter(|class| class.1 > 0) {
            declarations.extend(["\t.reg .", kind, " ", prefix, "<", itoa::Buffer::new().format(count + 1), ">;\n"]);
        }
        self.out = lines.out;
        self.out.push_str(&declarations);
        self.out.0[start..].rotate_right(declarations.len());
        self.out.push_str("}\n");
        Ok(())
    }
}

impl Lines<'_, '_> {
    #[inline]
    pub(super) fn push(&mut self, text: &str) {
        self.out.push_str(text);
    }

    #[inline(never)]
    pub(super) fn number(&mut self, number: impl Into<i64>) {
        self.out.number(number.into());
    }

    #[inline]
    fn suffix(&mut self, is_present: bool, name: &str) {
        if is_present {
            self.push(".");
            self.push(name);
        }
    }

    pub(super) fn label(&mut self, block: Block) {
        self.push("$L");
        self.number(self.labels[block]);
    }

    /// A value with a comma after it.
    #[inline(always)]
    fn item(&mut self, value: Value) {
        self.value(value);
        self.push(", ");
    }

    #[inline(always)]
    pub(super) fn value(&mut self, value: Value) {
        match self.spellings[value.index()] {
            span if span.is_empty() => self.first_mention(value),
            span => self.out.repeat::<16>(span),
        }
    }

    #[inline(never)]
    fn first_mention(&mut self, value: Value) {
        let (body, ty, start) = (self.body, self.body.ty(value), self.out.0.len());
        match body.def_op(value).filter(|&op| is_operand_only(body.opcode(op))) {
            Some(op) => self.constant(op, ty),
            // The carry flag has no name, and takes the comma before it.
            None if ty == Type::NONE => return self.out.end_list(),
            None if self.registers.owner(value) != value => self.shared(value),
            None => {
                let class = class_of(ty);
                let prefix = CLASSES[class].1.as_bytes();
                self.out.push_first([prefix[0], prefix[1], prefix[prefix.len() - 1], 0], prefix.len());
                self.out.number(self.registers.spare(class).into());
            }
        }
        self.spellings[value.index()] = self.out.since(start);
    }

    #[cold]
    fn shared(&mut self, value: Value) {
        self.value(self.registers.owner(value));
    }

    #[inline(never)]
    fn constant(&mut self, op: Op, ty: Type) {
        match (self.body.opcode(op), self.body.raw_props(op)) {
            (ptx::Immediate, bits) if ty == Type::F32 => drop(write!(self.out, "0f{bits:08X}")),
            (ptx::Immediate, bits) if ty == Type::F64 => drop(write!(self.out, "0d{bits:016X}")),
            (ptx::Immediate, bits) => self.number(bits as i64),
            (ptx::Symbol, bits) => self.push(&self.printer.name(ptx::Name::unpack(bits).symbol)),
            (ptx::Parameter, index) => {
                self.out.extend([&self.name, "_param_"]);
                self.number(index as i64);
            }
            (ptx::ReturnSlot, _) => self.push("func_retval0"),
            _ => drop(write!(self.out, "$local{}", self.locals.get(&op).unwrap_or(&0))),
        }
    }

    /// Starts an instruction. `spell` writes the same text for all with one key.
    #[inline]
    fn mnemonic(&mut self, key: (Opcode, u64), spell: impl FnOnce(&mut Self)) {
        match self.mnemonics.get(&key) {
            Some(&span) if !span.is_empty() => self.out.repeat::<32>(span),
            _ => {
                std::hint::cold_path();
                let start = self.out.0.len();
                spell(self);
                self.mnemonics.insert(key, self.out.since(start));
            }
        }
    }

    /// One value, or several in braces, with a comma after them.
    #[inline(always)]
    fn group(&mut self, values: impl ExactSizeIterator<Item = Value>) {
        let has_braces = values.len() > 1;
        if has_braces {
            self.push("{");
        }
        for value in values {
            self.item(value);
        }
        if has_braces {
            self.out.end_list();
            self.push("}, ");
        }
    }

    pub(super) fn move_start(&mut self, whole: Value) {
        let class = class_of(self.body.ty(whole));
        self.mnemonic((ptx::Pack, class as u64), |this| this.out.extend(["\tmov.", CLASSES[class].2, " "]));
    }

    #[inline(never)]
    fn block(&mut self, body: &Body, block: Block, next: Option<Block>) -> Result<()> {
        for &op in body.ops(block) {
            self.op(body, op, block, next)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn op(&mut self, body: &Body, op: Op, block: Block, next: Option<Block>) -> Result<()> {
        let opcode = body.opcode(op);
        if is_operand_only(opcode) {
            return Ok(());
        }
        self.source_line(op);
        let (results, operands) = (body.results(op), body.operands(op).iter().copied());
        match opcode {
            ptx::Text => return self.text(op),
            ptx::Bra | ptx::BraIf => {
                self.jumps(op, block, next);
                return Ok(());
            }
            ptx::BraTable => {
                self.table(op, block);
                return Ok(());
            }
            ptx::Ld | ptx::St => self.access(op),
            ptx::Pack | ptx::Unpack => {
                self.move_start(if opcode == ptx::Pack { body.result(op) } else { body.operand(op, 0) });
                self.group(results);
                self.group(operands);
            }
            _ if opcode.slot() == ptx::SLOT => {
                self.mnemonic((opcode, body.raw_props(op)), |this| {
                    let Suffixes { mode, ftz, kind, source } = body.props(op);
                    this.out.extend(["\t", &body.info(op).name["nvptx.".len()..]]);
                    this.suffix(mode != Mode::None, mode.name());
                    this.suffix(ftz, "ftz");
                    this.suffix(kind != Kind::None, kind.name());
                    this.suffix(source != Kind::None, source.name());
                    this.push(if kind == Kind::None { "" } else { " " });
                });
                for result in results {
                    self.item(result);
                }
                for operand in operands {
                    self.item(operand);
                }
            }
            _ => bail!(body.loc(op), "`{}` has not been lowered to `nvptx`", body.info(op).name),
        }
        self.out.end_list();
        self.push(";\n");
        Ok(())
    }

    #[inline]
    fn source_line(&mut self, op: Op) {
        if let Some(position) = self.printer.cx.position(self.body.loc(op)).filter(|&new| Some(new) != self.position) {
            self.new_position(position);
        }
    }

    #[inline(never)]
    fn new_position(&mut self, position: Position) {
        let count = self.printer.files.len();
        let file = *self.printer.files.entry(position.file).or_insert(count + 1);
        self.position = Some(position);
        self.push("\t.loc");
        for number in [file as u32, position.line, position.column] {
            self.push(" ");
            self.number(number);
        }
        self.push("\n");
    }

    #[inline(never)]
    fn access(&mut self, op: Op) {
        let (body, is_load) = (self.body, self.body.opcode(op) == ptx::Ld);
        let (memory @ Memory { semantics, reach, space, kind, offset }, stored) =
            (body.props(op), &body.operands(op)[1..]);
        let count = stored.len() + body.results(op).len();
        // The count takes the place of the offset in the key.
        self.mnemonic((body.opcode(op), Memory { offset: count as i32, ..memory }.pack()), |this| {
            this.push(if is_load { "\tld" } else { "\tst" });
            this.suffix(semantics != Semantics::Weak, semantics.name());
            this.suffix(reach != Reach::None, reach.name());
            this.suffix(space != StateSpace::Generic, space.name());
            this.suffix(count > 1, if count == 2 { "v2" } else { "v4" });
            this.suffix(true, kind.name());
            this.push(" ");
        });
        self.group(body.results(op));
        self.push("[");
        self.value(body.operand(op, 0));
        if offset != 0 {
            self.push("+");
            self.number(offset);
        }
        self.push("], ");
        self.group(stored.iter().copied());
    }

    #[inline(never)]
    fn text(&mut self, op: Op) -> Result<()> {
        let (body, cx) = (self.body, self.printer.cx);
        if let tied @ [_, ..] = tied(body, op) {
            self.copy_all(&self.needed(body.results(op), tied));
        }
        self.printer.texts += 1;
        self.push("\t");
        let mut rest = body.props::<ptx::Template>(op).text.map_or("", |text| cx.str(text)).as_bytes();
        let (results, operands) = (body.results(op).len(), body.operands(op));
        while let Some(after) = self.out.push_until(rest, b'$') {
            let digits = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let append = |number: usize, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
            match (after.first(), after[..digits].iter().fold(0, append)) {
                (Some(b'$'), _) => self.push("$"),
                (Some(b'u'), _) => self.number(self.printer.texts),
                (_, number) if digits > 0 && number < results => self.value(body.nth_result(op, number)),
                (_, number) if digits > 0 && number - results < operands.len() => {
                    self.value(operands[number - results])
                }
                _ => bail!(body.loc(op), "this text refers to an operand that it does not have"),
            }
            rest = &after[digits.max(1)..];
        }
        self.push("\n");
        Ok(())
    }
}
