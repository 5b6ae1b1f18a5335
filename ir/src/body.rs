//! The tables of one function: ops, values, blocks and regions.
//!
//! There are no use lists. A replaced value forwards to its replacement until a sweep resolves the operands, and an
//! op that no block lists is erased. Tables only grow, so ids stay valid. Reading text numbers them anew, so a pass
//! must never let the order of ids decide anything.

mod blocks;
mod entries;
mod links;
mod opcodes;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use self::entries::{ARGUMENT, Entries, Entry, FORWARD, INLINE_OPERANDS, ValueData, store_operands};
pub use self::links::Successor;
use self::opcodes::OpcodeSet;
use crate::graph::GraphCache;
use crate::{Context, Loc, OpInfo, OpView, Opcode, Props, Traits, Type};

/// An operation in a [`Body`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Op(u32);
entity_impl!(Op, "op");

/// An SSA value in a [`Body`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A basic block in a [`Body`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(u32);
entity_impl!(Block, "bb");

/// A list of blocks in a [`Body`], of which the first is the entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Region(u32);
entity_impl!(Region, "region");

/// Where a value comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ValueDef {
    /// A result of this op.
    Result(Op),
    /// An argument of this block.
    Argument(Block),
    /// It was replaced by this value.
    Forward(Value),
}

#[derive(Clone, Default)]
struct BlockData {
    args: Vec<Value>,
    ops: Vec<Op>,
}

/// The code of one function.
#[derive(Clone)]
pub struct Body {
    cx: Context,
    entries: Entries,
    blocks: PrimaryMap<Block, BlockData>,
    regions: PrimaryMap<Region, Vec<Block>>,
    operand_pool: Vec<Value>,
    links: Vec<links::Links>,
    successor_pool: Vec<Successor>,
    opcodes: OpcodeSet,
    /// Whether an operand may be a value that was replaced.
    has_replacements: bool,
    pub(crate) graph: GraphCache,
}

impl Body {
    /// The region that holds the function's blocks.
    pub const ROOT: Region = Region(0);

    /// A body with no blocks, as a declaration has.
    pub fn new(cx: &Context) -> Self {
        Self {
            cx: cx.clone(),
            entries: Entries::default(),
            blocks: PrimaryMap::new(),
            regions: PrimaryMap::from_iter([Vec::new()]),
            operand_pool: Vec::new(),
            links: vec![links::Links::default()],
            successor_pool: Vec::new(),
            opcodes: OpcodeSet::default(),
            has_replacements: false,
            graph: GraphCache::default(),
        }
    }

    /// Moves the body out, and leaves one with no blocks. A pass that holds its body, not a reference, runs faster.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.cx))
    }

    /// Makes room for about `ops` more ops.
    pub fn reserve(&mut self, ops: usize) {
        self.entries.list.reserve(ops);
        self.blocks.reserve(ops / 8);
        self.links.reserve(ops / 8);
        self.successor_pool.reserve(ops / 8);
    }

    /// Whether the table must grow for another op.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.entries.list.len() == self.entries.list.capacity()
    }

    /// The module's shared tables.
    #[inline]
    pub fn cx(&self) -> &Context {
        &self.cx
    }

    /// The size for a table of ops. It grows with each op and each value that is created.
    #[inline]
    pub fn op_count(&self) -> usize {
        self.entries.list.len()
    }

    /// The size for a table of values.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.entries.list.len()
    }

    /// Creates an op that is in no block yet, with at most [`RESULTS`](crate::limits) results.
    #[inline(always)]
    pub fn create(&mut self, opcode: Opcode, operands: &[Value], results: &[Type], props: u64, loc: Loc) -> Op {
        self.opcodes.insert(opcode);
        let op = Op::new(self.entries.list.len());
        let value = |ty| ValueData { ty, def: op.0, opcode };
        self.entries.list.push(Entry {
            opcode,
            result_count: u16::try_from(results.len()).expect("readers limit the results of an op"),
            traits: self.cx.info(opcode).traits_for(props),
            operand_count: operands.len() as u32,
            operands: store_operands(&mut self.operand_pool, operands),
            links: 0,
            loc,
            props,
            // An op without results leaves a value that nothing uses.
            value: results.first().map_or(ValueData::without_op(Type::I1, op.0), |&ty| value(ty)),
        });
        for &ty in results.iter().skip(1) {
            self.entries.push_value(value(ty));
        }
        op
    }

    /// Which op this is.
    #[inline]
    pub fn opcode(&self, op: Op) -> Opcode {
        self.entries[op].opcode
    }

    /// Turns an op into another with the same operands and results.
    #[inline]
    pub fn set_opcode(&mut self, op: Op, opcode: Opcode, props: u64) {
        self.opcodes.insert(opcode);
        self.entries[op].opcode = opcode;
        self.set_raw_props(op, props);
        for result in self.results(op) {
            if self.def_op(result).is_some() {
                self.entries[result].opcode = opcode;
            }
        }
    }

    /// The op's definition.
    #[inline]
    pub fn info(&self, op: Op) -> &'static OpInfo {
        self.cx.info(self.opcode(op))
    }

    /// The op's traits, given its properties.
    #[inline]
    pub fn traits(&self, op: Op) -> Traits {
        self.entries[op].traits
    }

    /// The op's packed properties.
    #[inline]
    pub fn raw_props(&self, op: Op) -> u64 {
        self.entries[op].props
    }

    /// The op's properties, which must be of type `P`.
    #[inline]
    pub fn props<P: Props>(&self, op: Op) -> P {
        P::unpack(self.raw_props(op))
    }

    /// Replaces the op's properties.
    #[inline]
    pub fn set_props(&mut self, op: Op, props: impl Props) {
        self.set_raw_props(op, props.pack());
    }

    #[inline]
    fn set_raw_props(&mut self, op: Op, props: u64) {
        (self.entries[op].traits, self.entries[op].props) = (self.info(op).traits_for(props), props);
    }

    /// The op as a `V`, if it is one.
    #[inline(always)]
    pub fn view<V: OpView>(&self, op: Op) -> Option<V> {
        (self.opcode(op) == V::OPCODE).then(|| V::from_parts(self.operands(op), self.raw_props(op)))
    }

    /// The op that defines `value`, if it is a `V`.
    #[inline(always)]
    pub fn defined_by<V: OpView>(&self, value: Value) -> Option<V> {
        self.def_as(value, V::OPCODE).map(|op| V::from_parts(self.operands(op), self.raw_props(op)))
    }

    /// Where the op came from.
    #[inline]
    pub fn loc(&self, op: Op) -> Loc {
        self.entries[op].loc
    }

    /// Sets where the op came from.
    #[inline]
    pub fn set_loc(&mut self, op: Op, loc: Loc) {
        self.entries[op].loc = loc;
    }

    /// Every value that the op uses: its own operands, then the arguments of each successor.
    #[inline]
    pub fn operands(&self, op: Op) -> &[Value] {
        self.entries[op].operands(&self.operand_pool)
    }

    /// The operand at `index`.
    #[inline]
    pub fn operand(&self, op: Op, index: usize) -> Value {
        self.operands(op)[index]
    }

    /// The operands, for changing in place.
    #[inline]
    pub fn operands_mut(&mut self, op: Op) -> &mut [Value] {
        self.entries[op].operands_mut(&mut self.operand_pool)
    }

    /// Replaces all operands. The successors' argument counts must still hold.
    #[inline]
    pub fn set_operands(&mut self, op: Op, operands: &[Value]) {
        let data = &mut self.entries[op];
        if (INLINE_OPERANDS + 1..=data.operand_count as usize).contains(&operands.len()) {
            data.operands_mut(&mut self.operand_pool)[..operands.len()].copy_from_slice(operands);
        } else {
            data.operands = store_operands(&mut self.operand_pool, operands);
        }
        data.operand_count = operands.len() as u32;
    }

    /// The op's results. The iterator does not borrow the body.
    #[inline]
    pub fn results(&self, op: Op) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone + use<> {
        (0..u32::from(self.entries[op].result_count)).map(move |index| Value(op.0 + index))
    }

    /// The first result, which the op must have.
    #[inline]
    pub fn result(&self, op: Op) -> Value {
        self.nth_result(op, 0)
    }

    /// The result at `index`, which the op must have.
    #[inline]
    pub fn nth_result(&self, op: Op, index: usize) -> Value {
        debug_assert!(index < self.results(op).len(), "`{}` has no result {index}", self.info(op).name);
        Value(op.0 + index as u32)
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.entries[value].ty
    }

    /// Changes the type of a value.
    #[inline]
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.entries[value].ty = ty;
    }

    /// Where a value comes from.
    #[inline]
    pub fn def(&self, value: Value) -> ValueDef {
        match self.entries[value].def {
            def @ ..ARGUMENT => ValueDef::Result(Op(def)),
            def @ ARGUMENT..FORWARD => ValueDef::Argument(Block(def - ARGUMENT)),
            def => ValueDef::Forward(Value(def - FORWARD)),
        }
    }

    /// The op that has `value` as a result.
    #[inline]
    pub fn def_op(&self, value: Value) -> Option<Op> {
        let def = self.entries[value].def;
        (def < ARGUMENT).then_some(Op(def))
    }

    /// The op that has `value` as a result, if it has this opcode.
    #[inline(always)]
    pub fn def_as(&self, value: Value, opcode: Opcode) -> Option<Op> {
        let data = &self.entries[value];
        (data.opcode == opcode).then_some(Op(data.def))
    }

    /// A value that stands for one not yet defined. It must be replaced before the body is used.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.entries.push_value(ValueData::without_op(ty, FORWARD - 1))
    }

    /// Makes every use of `old` a use of `new`, once the operands are resolved.
    #[inline]
    pub fn replace_value(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.entries[old] = ValueData::without_op(self.ty(old), FORWARD + new.0);
            self.has_replacements = true;
        }
    }

    /// The value that `value` has been replaced by, or itself.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        self.entries.follow(value)
    }

    /// Applies earlier replacements to the op's operands, and says whether there were any.
    #[inline(always)]
    pub fn resolve_operands(&mut self, op: Op) -> bool {
        if !self.has_replacements {
            return false;
        }
        let is_changed = self.operands(op).iter().any(|&operand| self.entries[operand].def >= FORWARD);
        if is_changed {
            self.resolve_each(op);
        }
        is_changed
    }

    #[inline(never)]
    fn resolve_each(&mut self, op: Op) {
        for index in 0..self.operands(op).len() {
            self.operands_mut(op)[index] = self.entries.shorten(self.operand(op, index));
        }
    }

    /// Applies earlier replacements to every op. A pass that does not sweep in dominance order ends with this.
    pub fn resolve_all(&mut self) {
        for block in self.blocks.keys() {
            for index in 0..self.blocks[block].ops.len() {
                self.resolve_operands(self.blocks[block].ops[index]);
            }
        }
    }

    /// Declares that no operand is a replaced value, as holds after each pass. Resolving is free until the next replacement.
    #[inline]
    pub fn forget_replacements(&mut self) {
        self.has_replacements = false;
    }

    /// Every value that was ever created. As with [`Body::may_hold`], this may only serve to skip a search.
    #[inline]
    pub fn all_values(&self) -> impl Iterator<Item = Value> {
        (0..self.entries.list.len()).map(Value::new)
    }
}
