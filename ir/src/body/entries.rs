//! The one table of ops and values. Passes go back and forth between an op and its result, so the two share an entry.

use std::hint::cold_path;
use std::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;

use super::{Op, Value};
use crate::{Loc, Opcode, Traits, Type};

/// An op with its first result, or any other value. It is one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Entry {
    pub opcode: Opcode,
    pub result_count: u16,
    /// What the op's definition says for its properties.
    pub traits: Traits,
    pub operand_count: u32,
    /// The operands, if they fit. Otherwise the first is where they start in `Body::operand_pool`.
    pub operands: [Value; INLINE_OPERANDS],
    /// An index in `Body::links`, where entry 0 is empty.
    pub links: u32,
    pub loc: Loc,
    pub props: u64,
    pub value: ValueData,
}

pub const INLINE_OPERANDS: usize = 4;
const _: () = assert!(size_of::<Entry>() == 64);

impl Entry {
    #[inline]
    fn of_value(value: ValueData) -> Self {
        let (opcode, traits, operands, loc) = (Opcode::NONE, Traits::empty(), [Value(0); _], Loc::UNKNOWN);
        Self { opcode, result_count: 0, traits, operand_count: 0, operands, links: 0, loc, props: 0, value }
    }

    #[inline(always)]
    pub fn operands<'a>(&'a self, pool: &'a [Value]) -> &'a [Value] {
        match self.operand_count as usize {
            count @ ..=INLINE_OPERANDS => &self.operands[..count],
            count => {
                cold_path();
                &pool[self.operands[0].index()..][..count]
            }
        }
    }

    #[inline(always)]
    pub fn operands_mut<'a>(&'a mut self, pool: &'a mut [Value]) -> &'a mut [Value] {
        match self.operand_count as usize {
            count @ ..=INLINE_OPERANDS => &mut self.operands[..count],
            count => {
                cold_path();
                &mut pool[self.operands[0].index()..][..count]
            }
        }
    }
}

/// The field `Entry::operands` for a list, which goes to the pool if it is too long.
#[inline(always)]
pub fn store_operands(pool: &mut Vec<Value>, operands: &[Value]) -> [Value; INLINE_OPERANDS] {
    if operands.len() <= INLINE_OPERANDS {
        return std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Value(0)));
    }
    cold_path();
    pool.extend_from_slice(operands);
    [Value::new(pool.len() - operands.len()); _]
}

#[derive(Clone, Copy)]
pub struct ValueData {
    pub ty: Type,
    /// A [`ValueDef`](super::ValueDef): its case in the top two bits, and its id.
    pub def: u32,
    /// The opcode of the op that defines it, so that most patterns fail without a look at the op.
    pub opcode: Opcode,
}

impl ValueData {
    #[inline]
    pub fn without_op(ty: Type, def: u32) -> Self {
        Self { ty, def, opcode: Opcode::NONE }
    }
}

#[derive(Clone, Default)]
pub struct Entries {
    pub list: Vec<Entry>,
}

impl Entries {
    #[inline]
    pub fn push_value(&mut self, value: ValueData) -> Value {
        self.list.push(Entry::of_value(value));
        Value::new(self.list.len() - 1)
    }

    /// The end of a chain of replacements.
    #[inline]
    pub fn follow(&self, mut value: Value) -> Value {
        while let Some(next) = self[value].def.checked_sub(FORWARD) {
            cold_path();
            value = Value(next);
        }
        value
    }

    /// As `follow`, and points all of the chain at its end, so that long chains are walked once.
    #[inline]
    pub fn shorten(&mut self, mut value: Value) -> Value {
        let end = self.follow(value);
        while value != end {
            value = Value(std::mem::replace(&mut self[value].def, FORWARD + end.0) - FORWARD);
        }
        end
    }
}

impl Index<Op> for Entries {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, op: Op) -> &Entry {
        &self.list[op.index()]
    }
}

impl IndexMut<Op> for Entries {
    #[inline(always)]
    fn index_mut(&mut self, op: Op) -> &mut Entry {
        &mut self.list[op.index()]
    }
}

impl Index<Value> for Entries {
    type Output = ValueData;

    #[inline(always)]
    fn index(&self, value: Value) -> &ValueData {
        &self.list[value.index()].value
    }
}

impl IndexMut<Value> for Entries {
    #[inline(always)]
    fn index_mut(&mut self, value: Value) -> &mut ValueData {
        &mut self.list[value.index()].value
    }
}

pub const ARGUMENT: u32 = 1 << 30;
pub const FORWARD: u32 = 1 << 31;
