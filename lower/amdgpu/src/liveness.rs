//! Which unassigned values are live into each block, in two sweeps (Boissinot and others, "Computing Liveness Sets
//! for SSA-Form Programs").
//!
//! Only values that leave their block get a number, in the order of their definitions. A set keeps only its nonzero
//! words, so long functions and deep nests both stay small.

use std::ops::Range;

use stepwell_dialect_amdgpu::Bank;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Successor, Type, Value};
use stepwell_passes::analysis::Nesting;

use crate::machine::Machine;

const LOCAL: u32 = u32::MAX;

/// The index of a word of a set, and its bits.
pub(crate) type Chunk = (u32, u64);

pub(crate) struct Liveness<'a> {
    nesting: &'a Nesting,
    /// By value; empty if there is only one block.
    numbers: Vec<u32>,
    /// By number, the value and the position of its definition.
    values: Vec<(Value, u32)>,
    /// For each word of a set, the bits of each bank.
    banks: Vec<[u64; 3]>,
    sets: Vec<Range<u32>>,
    pool: Vec<Chunk>,
}

fn union(a: &[Chunk], b: &[Chunk], out: &mut Vec<Chunk>) {
    let (mut i, mut j) = (0, 0);
    while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
        let word = x.0.min(y.0);
        out.push((word, if x.0 == word { x.1 } else { 0 } | if y.0 == word { y.1 } else { 0 }));
        (i, j) = (i + usize::from(x.0 == word), j + usize::from(y.0 == word));
    }
    a[i..].iter().chain(&b[j..]).for_each(|&chunk| out.push(chunk));
}

/// Where the chunk of a number is in a set, or would be.
#[inline]
fn find(set: &[Chunk], number: u32) -> Result<usize, usize> {
    match set {
        [first, ..] if first.0 == number / 64 => Ok(0),
        [_, second, ..] if second.0 == number / 64 => Ok(1),
        _ => set.binary_search_by_key(&(number / 64), |chunk| chunk.0),
    }
}

impl<'a> Liveness<'a> {
    /// Follows the values whose types pass `is_tracked`.
    pub fn new(body: &Body, nesting: &'a Nesting, is_tracked: impl Fn(Type) -> bool) -> Self {
        let count = nesting.order().len();
        let (numbers, values, banks, pool) = Default::default();
        let mut this = Self { nesting, numbers, values, banks, sets: vec![0..0; count], pool };
        if count <= 2 {
            return this;
        }
        // By value, twice the rank of its definition, and one more once it is known to leave its block.
        let (mut ranks, mut rank) = (vec![0u32; body.value_count()], 0);
        // The uses of values from other blocks; and for each block, where its own start and its last rank.
        let (mut outside_uses, mut starts) = (Vec::with_capacity(8 * count), vec![(0, 0); count + 1]);
        this.values.reserve(4 * count);
        for (position, &block) in nesting.order().iter().enumerate().skip(1) {
            let earlier = rank;
            for arg in body.block_args(block) {
                rank += 2;
                ranks[arg.index()] = rank;
            }
            for &op in body.ops(block) {
                for &value in body.operands(op) {
                    let defined = &mut ranks[value.index()];
                    if defined.wrapping_sub(2) < earlier && is_tracked(body.ty(value)) {
                        if *defined & 1 == 0 {
                            this.values.push((value, *defined));
                            *defined |= 1;
                        }
                        outside_uses.push(value);
                    }
                }
                for result in body.results(op) {
                    rank += 2;
                    ranks[result.index()] = rank;
                }
            }
            starts[position + 1] = (outside_uses.len(), rank);
        }
        this.values.sort_unstable_by_key(|entry| entry.1);
        ranks.fill(LOCAL);
        (this.numbers, this.banks) = (ranks, vec![[0; 3]; this.values.len().div_ceil(64)]);
        let mut position = 0;
        for (number, (value, place)) in this.values.iter_mut().enumerate() {
            while starts[position + 1].1 < *place {
                position += 1;
            }
            (*place, this.numbers[value.index()]) = (position as u32, number as u32);
            this.banks[number / 64][body.reg(*value).bank().map_or(0, |bank| bank as usize)] |= 1 << (number % 64);
        }
        this.pool.reserve(2 * count);
        this.sweep_backwards(body, &outside_uses, &starts);
        this.fill_loops();
        this
    }

    fn store(&mut self, position: usize, set: &[Chunk]) {
        self.sets[position] = self.pool.len() as u32..(self.pool.len() + set.len()) as u32;
        set.iter().for_each(|&chunk| self.pool.push(chunk));
    }

    fn sweep_backwards(&mut self, body: &Body, outside_uses: &[Value], starts: &[(usize, u32)]) {
        let (mut set, mut first_own) = (Vec::new(), self.values.len());
        for position in (1..self.sets.len()).rev() {
            self.live_out_into(body, position, &mut set);
            while first_own > 0 && self.values[first_own - 1].1 as usize == position {
                first_own -= 1;
            }
            while let Some(last) = set.last_mut() {
                last.1 &= !u64::MAX.unbounded_shl(first_own.saturating_sub(64 * last.0 as usize) as u32);
                if last.1 != 0 {
                    break;
                }
                set.pop();
            }
            for value in &outside_uses[starts[position].0..starts[position + 1].0] {
                let number = self.numbers[value.index()];
                match find(&set, number) {
                    Ok(index) => set[index].1 |= 1 << (number % 64),
                    Err(index) => set.insert(index, (number / 64, 1 << (number % 64))),
                }
            }
            self.store(position, &set);
        }
    }

    /// What is live into a loop's header is live throughout the loop.
    fn fill_loops(&mut self) {
        let mut set = Vec::new();
        for position in 1..self.sets.len() {
            if let Some(range) = self.nesting.loops_around(position).find(|range| range.start != position) {
                set.clear();
                union(self.live_in(range.start), self.live_in(position), &mut set);
                self.store(position, &set);
            }
        }
    }

    #[inline]
    pub fn live_in(&self, position: usize) -> &[Chunk] {
        let range = &self.sets[position];
        &self.pool[range.start as usize..range.end as usize]
    }

    /// Fills `set` with what is live after a block's terminator, which has at most two successors.
    pub fn live_out_into(&self, body: &Body, position: usize, set: &mut Vec<Chunk>) {
        let live_in = |successor: &Successor| self.live_in(self.nesting.position(successor.block));
        set.clear();
        match body.block_successors(self.nesting.order()[position]) {
            [] => {}
            [only] => live_in(only).iter().for_each(|&chunk| set.push(chunk)),
            [first, second, ..] => union(live_in(first), live_in(second), set),
        }
    }

    #[inline]
    fn number(&self, value: Value) -> Option<u32> {
        self.numbers.get(value.index()).copied().filter(|&number| number != LOCAL)
    }

    #[inline]
    pub fn contains(&self, set: &[Chunk], value: Value) -> bool {
        self.number(value).is_some_and(|number| find(set, number).is_ok_and(|at| set[at].1 >> (number % 64) & 1 != 0))
    }

    /// Whether another block uses a value.
    #[inline]
    pub fn leaves_block(&self, value: Value) -> bool {
        self.number(value).is_some()
    }

    /// The position of the block that defines a value which leaves it.
    pub fn position(&self, value: Value) -> usize {
        self.values[self.numbers[value.index()] as usize].1 as usize
    }

    pub fn members(&self, set: &[Chunk]) -> impl Iterator<Item = Value> {
        set.iter().flat_map(move |&(word, bits)| {
            let rests = std::iter::successors(Some(bits), |&rest| Some(rest & (rest - 1)).filter(|&rest| rest != 0));
            rests.map(move |rest| self.values[64 * word as usize + rest.trailing_zeros() as usize].0)
        })
    }

    /// How many words of a set are in a bank.
    #[inline]
    pub fn count(&self, set: &[Chunk], bank: Bank) -> u32 {
        set.iter().map(|&(word, bits)| (bits & self.banks[word as usize][bank as usize]).count_ones()).sum()
    }
}
