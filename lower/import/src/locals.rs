//! The values of a function by name, and operands that refer to them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use stepwell_dialects::Emit;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Loc, Op, Result, Type, Value, bail};

use crate::Importer;
use crate::cursor::Cursor;
use crate::recent::Recent;
use crate::types::Ty;

/// The scalars of one LLVM value.
pub type Values = SmallVec<[Value; 4]>;

/// The scalars of a value that is no aggregate.
#[inline(always)]
pub fn one(value: Value) -> Values {
    Values::from_buf_and_len([value; _], 1)
}

/// What `%name` stands for.
#[derive(Clone, Copy)]
pub struct Local {
    /// `Ty::Unsized` for a block.
    ty: Ty,
    /// The value, the block, or where the values of an aggregate start in `Locals::leaves`.
    index: u32,
    /// Where it was first used, for as long as it is not defined.
    awaited: Option<Loc>,
}

#[derive(Clone, Copy)]
pub enum Name<'a> {
    Number(u32),
    Text(&'a str),
}

impl<'a> Name<'a> {
    /// Reads `%name`.
    #[inline(always)]
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        cursor.numbered(b'%').map_or_else(|| cursor.name(b'%').map(Self::of), |number| Ok(Self::Number(number)))
    }

    #[inline]
    pub fn of(text: &'a str) -> Self {
        /// Higher numbers are kept as text, so that none overflows.
        const DIGITS: usize = 6;
        let digit = |number: u32, byte: u8| byte.is_ascii_digit().then(|| number * 10 + u32::from(byte - b'0'));
        let number = (1..=DIGITS).contains(&text.len()).then(|| text.bytes().try_fold(0, digit)).flatten();
        number.map_or(Self::Text(text), Self::Number)
    }
}

#[derive(Default)]
pub struct Locals<'a> {
    numbered: Vec<Option<Local>>,
    /// Numbers far past the table, which would make it out of proportion to the function.
    far: FxHashMap<u32, Option<Local>>,
    named: FxHashMap<&'a str, Option<Local>>,
    /// The number that the next unnamed value or block gets.
    next_number: u32,
    awaited: usize,
    leaves: Vec<Value>,
    pub constants: FxHashMap<(Type, u64), Value>,
    /// Constants that are no plain numbers.
    pub expressions: Recent<'a, Value>,
    /// Whether an op may have a placeholder among its operands.
    pub has_early_uses: bool,
    /// The ops of constants, which go before all others.
    pub constant_ops: Vec<Op>,
}

impl<'a> Locals<'a> {
    /// Makes room for about this many instructions.
    pub fn reserve(&mut self, instructions: usize) {
        self.numbered.resize(instructions, None);
        self.constants.reserve(instructions.min(512) / 4);
        self.constant_ops.reserve(instructions.min(512) / 4);
    }

    /// The value with this number, if it is defined and has this type.
    #[inline(always)]
    fn value(&self, number: u32, ty: Type) -> Option<Value> {
        match *self.numbered.get(number as usize)? {
            Some(Local { ty: Ty::Value(own), index, awaited: None }) if own == ty => Some(Value::new(index as usize)),
            _ => None,
        }
    }

    #[inline(always)]
    fn slot(&mut self, name: Name<'a>) -> &mut Option<Local> {
        match name {
            Name::Number(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            _ => self.find_slot(name),
        }
    }

    #[inline(never)]
    fn find_slot(&mut self, name: Name<'a>) -> &mut Option<Local> {
        match name {
            Name::Number(number) if !self.far.is_empty() || number as usize > 4 * self.numbered.len() + 64 => {
                self.far.entry(number).or_default()
            }
            Name::Number(number) => {
                self.numbered.resize((2 * number as usize).max(64), None);
                &mut self.numbered[number as usize]
            }
            Name::Text(text) => self.named.entry(text).or_default(),
        }
    }

    /// Enters a definition, and returns what stood in for it until now.
    #[inline]
    fn define(&mut self, name: Option<Name<'a>>, ty: Ty, index: u32, loc: Loc) -> Result<Option<Local>> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number + 1;
        }
        let earlier = self.slot(name).replace(Local { ty, index, awaited: None });
        match earlier {
            Some(Local { awaited: None, .. }) => bail!(loc, "this name is defined twice"),
            Some(earlier) if earlier.ty != ty => bail!(loc, "an earlier use gives this name another type"),
            _ => self.awaited -= usize::from(earlier.is_some()),
        }
        Ok(earlier)
    }

    /// Fails at the first use of a name that was never defined.
    pub fn check_all_defined(&self, text_offset: impl Fn(Loc) -> Option<usize>) -> Result<()> {
        if self.awaited > 0 {
            let uses = self
                .numbered
                .iter()
                .chain(self.far.values())
                .chain(self.named.values())
                .filter_map(|local| local.as_ref()?.awaited);
            bail!(uses.min_by_key(|&loc| text_offset(loc)).unwrap_or_default(), "this name is not defined");
        }
        Ok(())
    }
}

impl<'a> Importer<'a> {
    fn keep(&mut self, ty: Ty, values: &[Value]) -> u32 {
        if let Ty::Value(_) = ty {
            return values[0].index() as u32;
        }
        self.locals.leaves.extend_from_slice(values);
        (self.locals.leaves.len() - values.len()) as u32
    }

    fn kept(&self, local: Local) -> Values {
        match local.ty {
            Ty::Value(_) => smallvec![Value::new(local.index as usize)],
            ty => Values::from_slice(&self.locals.leaves[local.index as usize..][..self.leaf_count(ty) as usize]),
        }
    }

    /// Gives a name, or else the next number, to the result of an instruction.
    pub(crate) fn define(&mut self, name: Option<Name<'a>>, ty: Ty, values: &[Value]) -> Result<()> {
        let index = self.keep(ty, values);
        if let Some(earlier) = self.locals.define(name, ty, index, self.loc)? {
            for (placeholder, &value) in self.kept(earlier).into_iter().zip(values) {
                // Unreachable code may define a value as itself.
                let is_itself = self.body.resolve(value) == placeholder;
                let value = if is_itself { self.hoisted(|this| Ok(this.poison(this.body.ty(value))))? } else { value };
                self.body.replace_value(placeholder, value);
            }
        }
        Ok(())
    }

    /// As [`Importer::define`], for one value.
    #[inline(always)]
    pub(crate) fn define_value(&mut self, name: Option<Name<'a>>, value: Value) -> Result<()> {
        let ty = Ty::Value(self.body.ty(value));
        if let Some(Name::Number(number)) = name
            && let Some(slot @ None) = self.locals.numbered.get_mut(number as usize)
        {
            (*slot, self.locals.next_number) = (Some(Local { ty, index: value.as_u32(), awaited: None }), number + 1);
            return Ok(());
        }
        self.define(name, ty, &[value])
    }

    /// The block with this label, or else the next number, which starts here.
    pub(crate) fn define_block(&mut self, name: Option<Name<'a>>) -> Result<Block> {
        let name = name.unwrap_or(Name::Number(self.locals.next_number));
        let block = self.block_named(name, self.loc)?;
        self.locals.define(Some(name), Ty::Unsized, block.index() as u32, self.loc).map(|_| block)
    }

    /// Gives the current block this label, or else the next number.
    pub(crate) fn define_entry(&mut self, name: Option<Name<'a>>) -> Result<()> {
        self.locals.define(name, Ty::Unsized, self.block.as_u32(), self.loc).map(drop)
    }

    /// Reads `%label`.
    pub(crate) fn label(&mut self) -> Result<Block> {
        let loc = self.cursor.loc();
        let name = Name::read(&mut self.cursor)?;
        self.block_named(name, loc)
    }

    fn block_named(&mut self, name: Name<'a>, loc: Loc) -> Result<Block> {
        let local = self.local(name, Ty::Unsized, loc)?;
        Ok(Block::new(local.index as usize))
    }

    #[inline(always)]
    fn local(&mut self, name: Name<'a>, ty: Ty, loc: Loc) -> Result<Local> {
        let local = match *self.locals.slot(name) {
            Some(local) if local.ty == ty => local,
            Some(_) => bail!(loc, "this name has another type than the one written here"),
            None => self.await_local(name, ty, loc)?,
        };
        self.locals.has_early_uses |= ty != Ty::Unsized && local.awaited.is_some();
        Ok(local)
    }

    #[inline(never)]
    fn await_local(&mut self, name: Name<'a>, ty: Ty, loc: Loc) -> Result<Local> {
        let index = if ty == Ty::Unsized {
            self.body.create_block().index() as u32
        } else {
            let placeholders: Values = self.leaf_types(ty)?.iter().map(|&leaf| self.body.placeholder(leaf)).collect();
            self.keep(ty, &placeholders)
        };
        self.locals.awaited += 1;
        Ok(*self.locals.slot(name).insert(Local { ty, index, awaited: Some(loc) }))
    }

    /// Reads an operand whose type is known.
    #[inline(never)]
    pub(crate) fn operand(&mut self, ty: Type) -> Result<Value> {
        let loc = self.cursor.loc();
        match self.cursor.numbered(b'%') {
            Some(number) => {
                self.locals.value(number, ty).map_or_else(|| self.named_value(Name::Number(number), ty, loc), Ok)
            }
            None if self.cursor.peek() == b'%' => self.spelled_value(ty),
            None if ty.word_bits().is_some()
                && let Some(number) = self.cursor.short_number() =>
            {
                self.number(ty, number.into())
            }
            None => self.constant(ty),
        }
    }

    #[inline(never)]
    fn spelled_value(&mut self, ty: Type) -> Result<Value> {
        let (loc, name) = (self.cursor.loc(), self.cursor.name(b'%')?);
        self.named_value(Name::of(name), ty, loc)
    }

    #[inline(never)]
    fn named_value(&mut self, name: Name<'a>, ty: Type, loc: Loc) -> Result<Value> {
        Ok(Value::new(self.local(name, Ty::Value(ty), loc)?.index as usize))
    }

    /// Reads a type and an operand.
    #[inline]
    pub(crate) fn typed_operand(&mut self) -> Result<Value> {
        let ty = self.value_type()?;
        self.operand(ty)
    }

    /// Reads a comma, a type and an operand.
    #[inline]
    pub(crate) fn next_operand(&mut self) -> Result<Value> {
        self.cursor.expect(b',')?;
        self.typed_operand()
    }

    /// Reads an aggregate, and has `choose` read which of its scalars are wanted. Only those are copied.
    pub(crate) fn some_operands(
        &mut self,
        ty: Ty,
        choose: impl FnOnce(&mut Self) -> Result<(Ty, Range<usize>)>,
    ) -> Result<(Ty, Values)> {
        let loc = self.cursor.loc();
        if !matches!((ty, self.cursor.peek()), (Ty::Aggregate(_), b'%')) {
            let values = self.operands(ty)?;
            return choose(self).map(|(member, range)| (member, values[range].into()));
        }
        let name = Name::read(&mut self.cursor)?;
        let first = self.local(name, ty, loc)?.index as usize;
        choose(self).map(|(member, range)| (member, self.locals.leaves[first..][range].into()))
    }

    /// Reads an operand that may be an aggregate.
    #[inline(always)]
    pub(crate) fn operands(&mut self, ty: Ty) -> Result<Values> {
        match ty {
            Ty::Value(ty) => Ok(one(self.operand(ty)?)),
            _ => self.aggregate_operand(ty),
        }
    }

    fn aggregate_operand(&mut self, ty: Ty) -> Result<Values> {
        let loc = self.cursor.loc();
        match ty {
            Ty::Aggregate(_) if self.cursor.peek() == b'%' => {
                let name = Name::read(&mut self.cursor)?;
                self.local(name, ty, loc).map(|local| self.kept(local))
            }
            Ty::Aggregate(_) => self.aggregate_constant(ty),
            _ => bail!(loc, "a value of this type is not supported"),
        }
    }
}
