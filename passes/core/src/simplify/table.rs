//! The table of computed values, for merging equal ops. Equal means equal in everything but the position.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use stepwell_dialects::arith;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Block, Body, Op, Opcode, Traits, Type, Value};

#[derive(Clone, Copy)]
struct Computed {
    op: Op,
    block: Block,
    hash: u32,
}

pub struct ValueTable {
    entries: HashTable<Computed>,
    /// By block: whether it dominates the one being swept. The sweep is depth first, so one that stops never does again.
    dominates: Vec<bool>,
}

#[inline]
fn hash(opcode: Opcode, operands: &[Value], ty: impl Fn() -> Type, props: u64) -> u32 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |state: u64, word: u64| (state.rotate_left(29) ^ word).wrapping_mul(ODD);
    let head = mix(u64::from(opcode.slot()) << 11 | opcode.index() as u64, props);
    let state = match *operands {
        // The same for either order, so that commutative ops meet.
        [a, b, ref rest @ ..] => {
            let pair = u64::from(a.as_u32().min(b.as_u32())) << 32 | u64::from(a.as_u32().max(b.as_u32()));
            rest.iter().fold(mix(head, pair), |state, value| mix(state, value.as_u32().into()))
        }
        // Only these have types that their operands seldom decide.
        [a] => mix(head, u64::from(ty().to_bits()) << 32 | u64::from(a.as_u32())),
        [] => mix(head, ty().to_bits().into()),
    };
    (state >> 32) as u32
}

#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline(never)]
fn is_equal(body: &Body, a: Op, b: Op, commutes: bool) -> bool {
    let operands_match = match (body.operands(a), body.operands(b)) {
        ([a0, a1, a_rest @ ..], [b0, b1, b_rest @ ..]) if commutes && (a0, a1) == (b1, b0) => a_rest == b_rest,
        (a, b) => a == b,
    };
    let types = |op| body.results(op).map(|value| body.ty(value));
    operands_match
        && (body.opcode(a), body.raw_props(a), body.attrs(a)) == (body.opcode(b), body.raw_props(b), body.attrs(b))
        && types(a).eq(types(b))
}

impl ValueTable {
    pub fn new(body: &Body, capacity: usize) -> Self {
        Self { entries: HashTable::with_capacity(capacity), dominates: vec![false; body.block_count()] }
    }

    pub fn set_dominates(&mut self, block: Block, dominates: bool) {
        self.dominates.resize(self.dominates.len().max(block.index() + 1), false);
        self.dominates[block.index()] = dominates;
    }

    /// An equal op that can stand in for `op`; if there is none, `op` becomes the one for later ops.
    #[inline(always)]
    pub fn find_or_insert(&mut self, body: &Body, op: Op, traits: Traits, block: Block) -> Option<Op> {
        let ty = || body.results(op).next().map_or(Type::NONE, |result| body.ty(result));
        let hash = hash(body.opcode(op), body.operands(op), ty, body.raw_props(op));
        let matches =
            |entry: &Computed| entry.hash == hash && is_equal(body, entry.op, op, traits.contains(Traits::COMMUTATIVE));
        match self.entries.entry(spread(hash), matches, |entry| spread(entry.hash)) {
            Entry::Occupied(mut slot) => {
                let known = *slot.get();
                if known.block == block || self.dominates[known.block.index()] && !traits.contains(Traits::CONVERGENT) {
                    return Some(known.op);
                }
                *slot.get_mut() = Computed { op, block, hash };
            }
            Entry::Vacant(slot) => drop(slot.insert(Computed { op, block, hash })),
        }
        None
    }

    /// The `arith.constant` with this type and value, if there is one yet.
    #[inline]
    pub fn find_constant(&self, body: &Body, ty: Type, props: u64) -> Option<Op> {
        let matches = |entry: &Computed| {
            (body.opcode(entry.op), body.raw_props(entry.op)) == (arith::Constant, props)
                && body.ty(body.result(entry.op)) == ty
                && body.is_plain(entry.op)
        };
        self.entries.find(spread(hash(arith::Constant, &[], || ty, props)), matches).map(|entry| entry.op)
    }
}
