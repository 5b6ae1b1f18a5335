//! Copies of words to other banks, and the other small results that several operands share: where each is made, and how
//! long it serves.

use super::Selector;
use crate::machine::{Machine, Words, list};
use smallvec::SmallVec;
use std::ops::Range;
use stepwell_dialect_amdgpu::{Bank, Features, Kind, Reg, isa};
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Ident, Op, Value};

/// A vector copy that is this many ops old is made again, which is cheaper than holding its register.
const COPY_LIFETIME: u32 = 200;

/// The most copies that are made ahead of one loop. More could not stay in registers.
const HOISTED: u8 = 96;

/// Something that was computed to serve an operand, and may serve others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum CopyKey {
    /// Words in a bank.
    InBank(u8, Words),
    /// A symbol's address with an addend.
    Symbol(Ident, i32),
    /// The whole product of the first half of these words and the second.
    Product(Words),
    /// The words of a pointer plus a portable value.
    Sum([Value; 2], Value),
    /// So many words at an offset from what the launch points to.
    Launch([Value; 2], i64, usize),
}

pub(super) struct Placed {
    words: Words,
    /// The positions that may use it.
    scope: Range<u32>,
    /// The count of ops after which it is too old.
    expires: u32,
    /// Whether a sibling had made it before.
    is_repeated: bool,
}

impl Selector<'_> {
    /// Runs `emit` with ops going to the end of an earlier block.
    pub(super) fn at_position<T>(&mut self, position: usize, emit: impl FnOnce(&mut Self) -> T) -> T {
        let here = std::mem::replace(&mut self.at, position);
        let result = emit(self);
        self.at = here;
        result
    }

    /// Runs `emit` with ops going right after the definitions of `words`, in the finished block at `position`.
    pub(super) fn just_after<T>(&mut self, position: usize, words: &[Value], emit: impl FnOnce(&mut Self) -> T) -> T {
        let ((block, tail), definitions) = (
            self.blocks[position],
            words.iter().filter_map(|&word| self.out.def_op(word)).collect::<SmallVec<[Op; 4]>>(),
        );
        let ops = self.out.ops(block);
        let mut after =
            ops.iter().rev().take(COPY_LIFETIME as usize).take_while(|op| !definitions.contains(op)).count();
        while after > tail
            && self
                .out
                .operands(ops[ops.len() - after])
                .last()
                .is_some_and(|&word| matches!(self.out.reg(word), Reg::SCC | Reg::M0))
        {
            after -= 1;
        }
        self.blocks[position].1 = after.max(tail);
        let result = self.at_position(position, emit);
        self.blocks[position].1 = tail;
        result
    }

    /// What `make` computes: reused if it is at hand in this block, or else made here.
    pub(super) fn reused(&mut self, key: CopyKey, make: impl FnOnce(&mut Self) -> Words) -> Words {
        let scope = self.at as u32..self.at as u32 + 1;
        if let Some(placed) = self.copies.get(&key).filter(|placed| placed.scope == scope) {
            return placed.words.clone();
        }
        let words = make(self);
        self.copies.insert(key, Placed { words: words.clone(), scope, expires: u32::MAX, is_repeated: false });
        words
    }

    /// What `make` computes: reused if a recent block that dominates this one has it, or else made here.
    pub(super) fn dominating(&mut self, key: CopyKey, make: impl FnOnce(&mut Self) -> Words) -> Words {
        let (now, at) = (self.out.op_count() as u32, self.at as u32);
        if let Some(placed) = self.copies.get(&key).filter(|placed| now < placed.expires && placed.scope.contains(&at))
        {
            return placed.words.clone();
        }
        let (words, scope) = (make(self), at..self.scope_end.min(self.nesting.subtree(self.at).end as u32));
        self.copies
            .insert(key, Placed { words: words.clone(), scope, expires: now + 8 * COPY_LIFETIME, is_repeated: false });
        words
    }

    /// What `make` computes from `inputs`: reused if it is at hand, or else made outside the loops that allow it.
    pub(super) fn shared(&mut self, key: CopyKey, inputs: &[Value], make: impl FnOnce(&mut Self) -> Words) -> Words {
        let now = self.out.op_count() as u32;
        let recent = self.copies.get(&key).filter(|placed| now < placed.expires);
        if let Some(placed) = recent.filter(|placed| placed.scope.contains(&(self.at as u32))) {
            return placed.words.clone();
        }
        let recent = recent.filter(|placed| placed.expires != u32::MAX);
        let (is_repeated, earlier) =
            (recent.is_some(), recent.filter(|placed| placed.is_repeated).map(|placed| placed.scope.start as usize));
        if inputs.iter().any(|&word| self.out.reg(word).is_physical()) {
            return make(self);
        }
        let latest = inputs.iter().map(|&word| self.position_of(word)).max().unwrap_or(0);
        let invariant = self.nesting.loops_around(self.at).take_while(|range| range.start > latest).last();
        let invariant = invariant.filter(|range| {
            let count = self.hoisted.entry(range.start).or_default();
            *count = count.saturating_add(1);
            *count <= HOISTED
        });
        // What two siblings needed just now, the next ones may need too.
        let mut ancestors =
            std::iter::successors(Some(self.at), |&position| Some(self.nesting.parent(position))).take(4);
        let common = earlier.and_then(|earlier| ancestors.find(|&position| position <= earlier)).filter(|&position| {
            position >= latest
                && self.nesting.loops_around(position).next() == self.nesting.loops_around(self.at).next()
        });
        let position = invariant.as_ref().map_or(common.unwrap_or(self.at), |range| range.start - 1);
        let words = self.at_position(position, make);
        let (end, expires) = match invariant {
            Some(range) => (range.end, u32::MAX),
            None if self.all_scalar(&words) => (self.nesting.subtree(position).end, now + 8 * COPY_LIFETIME),
            None => (self.nesting.subtree(position).end, now + COPY_LIFETIME),
        };
        self.copies
            .insert(key, Placed { words: words.clone(), scope: position as u32..end as u32, expires, is_repeated });
        words
    }

    /// A new word of `bank`. One for the scalar bank must be uniform.
    pub(super) fn fresh_copy(&mut self, bank: Bank, word: Value) -> Value {
        let opcode = match (bank, self.out.reg(word).bank()) {
            _ if word == self.unspecified => {
                let op = self.push(isa::undef, &[], &[bank.ty()], 0);
                return self.out.result(op);
            }
            (Bank::Scalar, None | Some(Bank::Scalar)) => isa::s_mov_b32,
            (Bank::Scalar, _) => isa::v_readfirstlane_b32,
            (Bank::Vector, Some(Bank::Accumulator)) => isa::v_accvgpr_read_b32,
            (Bank::Vector, _) => isa::v_mov_b32,
            (Bank::Accumulator, _) => isa::v_accvgpr_write_b32,
        };
        let needs_vector = matches!(opcode, isa::v_readfirstlane_b32 | isa::v_accvgpr_write_b32);
        let word = if needs_vector { self.in_vector(word) } else { word };
        let op = self.instruction(opcode, &[word], 0);
        self.out.result(op)
    }

    /// `words` in `bank`, with a new word for each that is not there. Pairs take one move where they can.
    pub(super) fn fresh_copies(&mut self, bank: Bank, words: &[Value]) -> Words {
        let mut copies = Words::new();
        for chunk in words.chunks(2) {
            let is_pair = match (chunk, self.wide_constant(chunk)) {
                (&[low, high], _) if low == self.unspecified || high == self.unspecified => false,
                (_, Some(bits)) => self.is_inline(Kind::B64, bits) || bank == Bank::Scalar && bits < 1 << 31,
                (&[low, high], _) => bank == Bank::Vector && self.all_scalar(chunk) && self.are_adjacent(low, high),
                _ => false,
            };
            if is_pair && (bank == Bank::Scalar || bank == Bank::Vector && self.cpu.has(Features::PACKED_F32)) {
                let op = self.instruction(if bank == Bank::Scalar { isa::s_mov_b64 } else { isa::v_mov_b64 }, chunk, 0);
                copies.extend(self.out.results(op));
            } else {
                copies.extend(
                    chunk
                        .iter()
                        .map(|&word| if self.out.ty(word) == bank.ty() { word } else { self.fresh_copy(bank, word) }),
                );
            }
        }
        copies
    }

    /// Whether two words are an aligned pair among the results of one instruction.
    pub(super) fn are_adjacent(&self, low: Value, high: Value) -> bool {
        self.launch.pairs.contains(&Some([low, high]))
            || self.out.def_op(low).is_some_and(|op| {
                let index = low.index() - self.out.result(op).index();
                let is_wide = self.out.row(op).results().first().is_some_and(|kind| kind.words() > 1);
                is_wide && index.is_multiple_of(2) && self.out.results(op).nth(index + 1) == Some(high)
            })
    }

    /// Words in a bank, for an operand.
    #[inline]
    pub(super) fn in_bank(&mut self, bank: Bank, words: &[Value]) -> Words {
        if self.all_in(bank, words) { list(words) } else { self.moved_to(bank, words) }
    }

    #[inline]
    pub(super) fn all_in(&self, bank: Bank, words: &[Value]) -> bool {
        words.iter().all(|&word| self.out.ty(word) == bank.ty())
    }

    pub(super) fn moved_to(&mut self, bank: Bank, words: &[Value]) -> Words {
        if words.contains(&self.unspecified) {
            return self.fresh_copies(bank, words);
        }
        // The zero above a 32-bit offset can stay in its register for the next offset.
        if words.len() == 2 && words.iter().any(|&word| self.out.ty(word) == bank.ty()) {
            return words.iter().map(|&word| self.in_bank(bank, &[word])[0]).collect();
        }
        self.shared(CopyKey::InBank(bank as u8, list(words)), words, |this| this.fresh_copies(bank, words))
    }

    #[inline]
    pub(super) fn in_vector(&mut self, word: Value) -> Value {
        if self.out.ty(word) == Bank::Vector.ty() { word } else { self.in_bank(Bank::Vector, &[word])[0] }
    }

    /// A uniform word as a scalar register or a constant.
    pub(super) fn uniform_word(&mut self, word: Value) -> Value {
        if self.is_scalar(word) { word } else { self.fresh_copy(Bank::Scalar, word) }
    }
}
