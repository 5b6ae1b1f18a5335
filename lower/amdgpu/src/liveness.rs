//! Which unassigned values are live into each block, in two sweeps (Boissinot and others, "Computing Liveness Sets
//! for SSA-Form Programs").
//!
//! Only values that leave their block get a number, in the order of their definitions. A set keeps only its nonzero
//! words, so long functions and deep nests both stay small.

use std::ops::Range;

use stepwell_dialect_amdgpu::Bank;
use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Type, Value};
use stepwell_passes::analysis::Nesting;

use crate::machine::Machine;

const LOCAL: u32 = u32::MAX;

/// The index of a word of a set, and its bits.
pub(crate) type Chunk = (u32, u64);

/// A count of words for each [`Bank`].
pub(crate) type Pressure = [i32; 3];

pub(crate) struct Liveness<'a> {
    nesting: &'a Nesting,
    numbers: Vec<u32>,
    values: Vec<Value>,
    /// For each word of a set, the bits of each bank.
    banks: Vec<[u64; 3]>,
    /// The position of each tracked value's definition.
    positions: Vec<u32>,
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
    out.extend(a[i..].iter().chain(&b[j..]));
}

impl<'a> Liveness<'a> {
    /// Follows the values whose types pass `is_tracked`.
    pub fn new(body: &Body, nesting: &'a Nesting, is_tracked: impl Fn(Type) -> bool) -> Self {
        let count = nesting.order().len();
        let (numbers, positions) = (vec![LOCAL; body.value_count()], vec![0; body.value_count()]);
        let (values, banks, sets, pool) = (Vec::new(), Vec::new(), vec![0..0; count], Vec::new());
        let mut this = Self { nesting, numbers, values, banks, positions, sets, pool };
        if count <= 2 {
            return this;
        }
        // The uses of values from other blocks, and where each block's start.
        let (mut outside_uses, mut starts) = (Vec::new(), vec![0; count + 1]);
        for (position, &block) in nesting.order().iter().enumerate().skip(1) {
            let define = |this: &mut Self, value: Value| {
                if is_tracked(body.ty(value)) {
                    this.positions[value.index()] = position as u32;
                    this.values.push(value);
                }
            };
            body.block_args(block).iter().for_each(|&arg| define(&mut this, arg));
            for &op in body.ops(block) {
                for &value in body.operands(op) {
                    if !matches!(this.positions[value.index()], defined if defined == 0 || defined == position as u32) {
                        this.numbers[value.index()] = 0;
                        outside_uses.push(value);
                    }
                }
                body.results(op).for_each(|result| define(&mut this, result));
            }
            starts[position + 1] = outside_uses.len();
        }
        this.values.retain(|value| this.numbers[value.index()] != LOCAL);
        this.banks = vec![[0; 3]; this.values.len().div_ceil(64)];
        for (number, &value) in this.values.iter().enumerate() {
            this.numbers[value.index()] = number as u32;
            this.banks[number / 64][body.reg(value).bank().map_or(0, |bank| bank as usize)] |= 1 << (number % 64);
        }
        this.sweep_backwards(body, &outside_uses, &starts);
        this.fill_loops();
        this
    }

    fn store(&mut self, position: usize, set: &[Chunk]) {
        self.sets[position] = self.pool.len() as u32..(self.pool.len() + set.len()) as u32;
        self.pool.extend_from_slice(set);
    }

    fn sweep_backwards(&mut self, body: &Body, outside_uses: &[Value], starts: &[usize]) {
        let (mut set, mut first_own) = (Vec::new(), self.values.len());
        for position in (1..self.sets.len()).rev() {
            self.live_out_into(body, position, &mut set);
            while first_own > 0 && self.positions[self.values[first_own - 1].index()] as usize == position {
                first_own -= 1;
            }
            while let Some(last) = set.last_mut() {
                last.1 &= !u64::MAX.unbounded_shl(first_own.saturating_sub(64 * last.0 as usize) as u32);
                if last.1 != 0 {
                    break;
                }
                set.pop();
            }
            for value in &outside_uses[starts[position]..starts[position + 1]] {
                let number = self.numbers[value.index()];
                match set.binary_search_by_key(&(number / 64), |chunk| chunk.0) {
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
        let mut sets = self.nesting.targets(body, position).map(|target| self.live_in(target));
        set.clear();
        union(sets.next().unwrap_or_default(), sets.next().unwrap_or_default(), set);
    }

    #[inline]
    pub fn contains(&self, set: &[Chunk], value: Value) -> bool {
        let number = self.numbers[value.index()];
        number != LOCAL
            && set
                .binary_search_by_key(&(number / 64), |chunk| chunk.0)
                .is_ok_and(|index| set[index].1 >> (number % 64) & 1 != 0)
    }

    /// Whether another block uses a value.
    #[inline]
    pub fn leaves_block(&self, value: Value) -> bool {
        self.numbers[value.index()] != LOCAL
    }

    /// The position of the block that defines a value which leaves it.
    pub fn position(&self, value: Value) -> usize {
        self.positions[value.index()] as usize
    }

    pub fn members(&self, set: &[Chunk]) -> impl Iterator<Item = Value> {
        set.iter().flat_map(move |&(word, bits)| {
            let rests = std::iter::successors(Some(bits), |&rest| Some(rest & (rest - 1)).filter(|&rest| rest != 0));
            rests.map(move |rest| self.values[64 * word as usize + rest.trailing_zeros() as usize])
        })
    }

    pub fn pressure(&self, set: &[Chunk]) -> Pressure {
        [Bank::Scalar, Bank::Vector, Bank::Accumulator].map(|bank| {
            set.iter().map(|&(word, bits)| (bits & self.banks[word as usize][bank as usize]).count_ones() as i32).sum()
        })
    }
}
