//! Reading regions and blocks, and resolving the names of values and blocks.

use cranelift_entity::EntityRef;

use super::names::Name;
use super::{OpState, Parser, type_to_string};
use crate::{Block, Loc, Opcode, Result, Traits, Type, Value, bail, builtin};

/// An argument of a region's first block, which the op's syntax names before the region.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    name: Name<'a>,
    loc: Loc,
    /// Its type.
    pub ty: Type,
}

impl<'a> Parser<'a> {
    /// Reads the use of a value.
    #[inline(always)]
    pub fn operand(&mut self) -> Result<Value> {
        let (start, name) = (self.pos, self.name(b'%')?);
        let mut number = 0;
        if self.peek() == b'#' && self.byte(self.pos + 1).is_ascii_digit() {
            self.advance(1);
            number = self.digits()?.min(u32::MAX.into()) as u32;
        }
        match self.values.get(name) {
            Some(entry) if number < entry.count => Ok(Value::from_u32(entry.id + number)),
            Some(_) => bail!(Loc::at(start), "`%{name}` has no result {number}"),
            None => Ok(self.forward_use(name, number, start)),
        }
    }

    #[cold]
    fn forward_use(&mut self, name: Name<'a>, number: u32, start: usize) -> Value {
        self.has_placeholders = true;
        self.pending.entry((name, number)).or_insert_with(|| (self.body.placeholder(Type::UNKNOWN), start)).0
    }

    /// Reads any number of values into the op's operands. A comma that no value follows is left.
    #[inline]
    pub fn operands(&mut self, op: &mut OpState) -> Result<()> {
        while self.at("%") {
            op.operands.push(self.operand()?);
            let after = self.pos;
            if !(self.eat(",") && self.at("%")) {
                self.pos = after;
                break;
            }
        }
        Ok(())
    }

    /// Checks that a value has the type that the text at `loc` gives it.
    #[inline]
    pub fn give_type(&mut self, loc: Loc, value: Value, ty: Type) -> Result<()> {
        if self.body.ty(value) == ty { Ok(()) } else { self.give_other_type(loc, value, ty) }
    }

    #[cold]
    fn give_other_type(&mut self, loc: Loc, value: Value, ty: Type) -> Result<()> {
        if self.body.ty(value) != Type::UNKNOWN {
            let (here, elsewhere) = (type_to_string(self.cx, ty), type_to_string(self.cx, self.body.ty(value)));
            bail!(loc, "a value has type `{here}` here, but `{elsewhere}` elsewhere");
        }
        self.body.set_type(value, ty);
        Ok(())
    }

    /// [`Parser::give_type`] for lists, which must be equally long.
    pub fn give_types(&mut self, loc: Loc, values: &[Value], types: &[Type]) -> Result<()> {
        if values.len() != types.len() {
            bail!(loc, "there are {} operands, but {} types", values.len(), types.len());
        }
        values.iter().zip(types).try_for_each(|(&value, &ty)| self.give_type(loc, value, ty))
    }

    /// Reads the type of each of these values.
    #[inline]
    pub fn operand_types(&mut self, values: &[Value]) -> Result<()> {
        for (index, &value) in values.iter().enumerate() {
            if index > 0 {
                self.expect(",")?;
            }
            let (loc, ty) = (self.loc(), self.ty()?);
            self.give_type(loc, value, ty)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn define(&mut self, loc: Loc, name: Name<'a>, first: Value, count: u32) -> Result<()> {
        if self.values.set(name, first.as_u32(), count) {
            bail!(loc, "redefinition of `%{name}`");
        }
        if self.pending.is_empty() { Ok(()) } else { self.resolve_pending(loc, name, first, count) }
    }

    fn resolve_pending(&mut self, loc: Loc, name: Name<'a>, first: Value, count: u32) -> Result<()> {
        for number in 0..count {
            if let Some((placeholder, _)) = self.pending.remove(&(name, number)) {
                let value = Value::from_u32(first.as_u32() + number);
                self.give_type(loc, placeholder, self.body.ty(value))?;
                self.body.replace_value(placeholder, value);
            }
        }
        Ok(())
    }

    pub(super) fn finish_body(&mut self) -> Result<()> {
        if let Some((&(name, _), &(_, start))) = self.pending.iter().min_by_key(|(_, first_use)| first_use.1) {
            bail!(Loc::at(start), "`%{name}` is not defined");
        }
        if self.has_placeholders {
            self.body.resolve_all();
        }
        Ok(())
    }

    /// Reads `%name` as an argument of type `ty`.
    pub fn argument_of(&mut self, ty: Type) -> Result<Argument<'a>> {
        Ok(Argument { loc: self.loc(), name: self.name(b'%')?, ty })
    }

    /// Reads `%name: type`.
    pub fn argument(&mut self) -> Result<Argument<'a>> {
        let argument = self.argument_of(Type::NONE)?;
        self.expect(":")?;
        Ok(Argument { ty: self.ty()?, ..argument })
    }

    fn add_argument(&mut self, block: Block, argument: Argument<'a>) -> Result<()> {
        let value = self.body.add_block_arg(block, argument.ty);
        self.define(argument.loc, argument.name, value, 1)
    }

    pub(super) fn block_use(&mut self) -> Result<Block> {
        let (start, name) = (self.pos, self.name(b'^')?);
        if let Some(entry) = self.blocks.get(name) {
            return Ok(Block::from_u32(entry.id));
        }
        let block = self.body.create_block();
        self.blocks.set(name, block.as_u32(), 0);
        self.forward_blocks.push((name, start));
        Ok(block)
    }

    /// Reads `^block` or `^block(values : types)`. The op's own operands must have been read.
    pub fn successor(&mut self, op: &mut OpState) -> Result<()> {
        let (block, first) = (self.block_use()?, op.operands.len());
        if self.eat("(") {
            self.operands(op)?;
            if op.operands.len() > first {
                self.expect(":")?;
                self.operand_types(&op.operands[first..])?;
            }
            self.expect(")")?;
        }
        op.successors.push((block, op.operands.len() - first));
        Ok(())
    }

    /// Reads `{ blocks }`. With arguments, the first block has no label.
    pub fn region(&mut self, arguments: &[Argument<'a>]) -> Result<Vec<Block>> {
        self.expect("{")?;
        let (values, labels, forward) = (self.values.enter(false), self.blocks.enter(true), self.forward_blocks.len());
        let mut blocks = Vec::new();
        if !arguments.is_empty() || !(self.at("^") || self.at("}")) {
            let entry = self.body.create_block();
            arguments.iter().try_for_each(|&argument| self.add_argument(entry, argument))?;
            self.nested(|p| p.block_ops(entry))?;
            blocks.push(entry);
        }
        while !self.eat("}") {
            let block = self.label()?;
            self.nested(|p| p.block_ops(block))?;
            blocks.push(block);
        }
        self.check_labels(forward)?;
        self.values.leave(values);
        self.blocks.leave(labels);
        Ok(blocks)
    }

    pub(super) fn check_labels(&mut self, first: usize) -> Result<()> {
        for (name, start) in self.forward_blocks.drain(first..) {
            if self.blocks.get(name).is_none_or(|entry| entry.count == 0) {
                bail!(Loc::at(start), "`^{name}` is not a block of this region");
            }
        }
        Ok(())
    }

    fn label(&mut self) -> Result<Block> {
        let (loc, name) = (self.loc(), self.name(b'^')?);
        let block = match self.blocks.get(name) {
            Some(entry) if entry.count > 0 => bail!(loc, "redefinition of `^{name}`"),
            Some(entry) => Block::new(entry.id as usize),
            None => self.body.create_block(),
        };
        self.blocks.set(name, block.as_u32(), 1);
        if self.at("(") {
            self.list("(", ")", |p| {
                let argument = p.argument()?;
                p.trailing_location(loc)?;
                p.add_argument(block, argument)
            })?;
        }
        self.expect(":").map(|()| block)
    }

    fn block_ops(&mut self, block: Block) -> Result<()> {
        let first = self.listed.len();
        while !matches!(self.peek(), b'^' | b'}') {
            match self.operation(block)? {
                Some(op) if self.symbol.is_some() => self.listed.push(op),
                // Symbols join their block at once, so the ops between them must too.
                op => self.body.ops_mut(block).extend(op),
            }
        }
        self.body.ops_mut(block).extend_from_slice(&self.listed[first..]);
        self.listed.truncate(first);
        Ok(())
    }

    /// Reads a region, and ends it with `terminator` if the text gives it none.
    pub fn region_ending_in(&mut self, terminator: Opcode, arguments: &[Argument<'a>]) -> Result<Vec<Block>> {
        let (loc, mut blocks) = (self.loc(), self.region(arguments)?);
        if blocks.is_empty() {
            blocks.push(self.body.create_block());
        }
        let (body, block) = (&mut self.body, blocks[blocks.len() - 1]);
        let ends = |&op| body.traits(op).contains(Traits::TERMINATOR);
        let may_end = |&op| body.opcode(op) == builtin::Unregistered && !body.successors(op).is_empty();
        if !body.ops(block).last().is_some_and(|op| ends(op) || may_end(op)) {
            let op = body.create(terminator, &[], &[], 0, loc);
            body.ops_mut(block).push(op);
        }
        Ok(blocks)
    }
}
