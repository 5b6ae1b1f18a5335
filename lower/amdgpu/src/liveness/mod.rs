//! Which unassigned values are live into each block, in two sweeps (Boissinot and others, "Computing Liveness Sets
//! for SSA-Form Programs").
//!
//! Only values that leave their block get a number, in the order of their definitions. A set keeps only its nonzero
//! words, so long functions and deep nests both stay small.

mod mentions;

use std::ops::Range;

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Value};
use stepwell_passes::analysis::Nesting;

pub(crate) use self::mentions::{Mention, Mentions};

/// The number of every word that stays in its block. No set has it.
const LOCAL: u32 = 0;

/// The index of a word of a set, and its bits.
pub(crate) type Chunk = (u32, u64);

/// A count of words for each bank. A fourth, always zero, lets the host work on all at once.
pub(crate) type Pressure = [i32; 4];

pub(crate) struct Liveness<'a> {
    nesting: &'a Nesting,
    pub mentions: Mentions,
    /// By position, the most words that are live at once.
    pub peaks: Vec<Pressure>,
    /// By value.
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

/// The numbers in a chunk.
#[inline]
fn members((word, bits): Chunk) -> impl Iterator<Item = usize> {
    let nonzero = |bits: u64| (bits != 0).then_some(bits);
    let rests = std::iter::successors(nonzero(bits), move |&rest| nonzero(rest & (rest - 1)));
    rests.map(move |rest| 64 * word as usize + rest.trailing_zeros() as usize)
}

/// Where the chunk of a number is in a set, or would be.
#[inline]
fn find(set: &[Chunk], number: u32) -> Result<usize, usize> {
    let (word, Some(first)) = (number / 64, set.first()) else { return Err(0) };
    // Most sets have no gaps.
    match word.wrapping_sub(first.0) as usize {
        index if set.get(index).is_some_and(|chunk| chunk.0 == word) => Ok(index),
        _ => set.binary_search_by_key(&word, |chunk| chunk.0),
    }
}

impl<'a> Liveness<'a> {
    pub fn new(body: &Body, nesting: &'a Nesting, mentions: Mentions) -> Self {
        let count = nesting.order().len();
        let (numbers, values) = (vec![LOCAL; body.value_count()], Vec::with_capacity(4 * count));
        let (peaks, sets, pool) = (vec![[0; 4]; count], vec![0..0; count], Vec::with_capacity(2 * count));
        let mut this = Self { nesting, mentions, peaks, numbers, values, banks: Vec::new(), sets, pool };
        let mut scratch = vec![0; body.value_count()];
        if count > 2 {
            let (outside_uses, starts) = this.outside_uses(&mut scratch);
            this.number_values(&outside_uses, &scratch);
            this.sweep_backwards(&outside_uses, &starts);
            this.fill_loops();
        }
        this.find_last_mentions(&mut scratch);
        this
    }

    /// The uses of words from other blocks, and where each block's start. Notes the index of each definition.
    fn outside_uses(&self, definitions: &mut [u32]) -> (Vec<Value>, Vec<usize>) {
        let (mut uses, mut starts) = (Vec::with_capacity(self.mentions.list.len() / 2), vec![0; self.sets.len() + 1]);
        for position in 1..self.sets.len() {
            let own = self.mentions.in_block(position);
            for (index, mention) in (own.start as u32..).zip(&self.mentions.list[own.clone()]) {
                let defined = &mut definitions[mention.value.index()];
                *defined = std::hint::select_unpredictable(mention.is_use(), *defined, index);
                if *defined < own.start as u32 {
                    uses.push(mention.value);
                }
            }
            starts[position + 1] = uses.len();
        }
        (uses, starts)
    }

    fn number_values(&mut self, outside_uses: &[Value], definitions: &[u32]) {
        let mut is_leaving = vec![0u64; self.mentions.list.len().div_ceil(64)];
        for index in outside_uses.iter().map(|value| definitions[value.index()] as usize) {
            is_leaving[index / 64] |= 1 << (index % 64);
        }
        let mut position = 0;
        self.values.push((Value::new(0), 0));
        self.banks.push([0; 3]);
        for index in is_leaving.iter().zip(0..).flat_map(|(&bits, word)| members((word, bits))) {
            let (Mention { value, bank, .. }, number) = (self.mentions.list[index], self.values.len());
            while self.mentions.in_block(position).end <= index {
                position += 1;
            }
            self.values.push((value, position as u32));
            self.numbers[value.index()] = number as u32;
            self.banks.resize(number / 64 + 1, [0; 3]);
            self.banks[number / 64][bank as usize] |= 1 << (number % 64);
        }
    }

    /// Sets [`Mention::is_last`], and finds the peaks. `seen` must hold no numbers near the highest.
    fn find_last_mentions(&mut self, seen: &mut [u32]) {
        let (mut live_out, mut is_live_out) = (Vec::new(), vec![0u64; self.banks.len().max(1)]);
        for position in 1..self.sets.len() {
            self.live_out_into(position, &mut live_out);
            live_out.iter().for_each(|&(word, bits)| is_live_out[word as usize] = bits);
            let (mut live, stamp, own) =
                (self.pressure(&live_out), !(position as u32), self.mentions.in_block(position));
            let (mut peak, numbers) = (live, &self.numbers[..seen.len()]);
            for mention in self.mentions.list[own].iter_mut().rev() {
                let (number, bank) = (numbers[mention.value.index()] as usize, mention.bank as usize);
                let is_new = std::mem::replace(&mut seen[mention.value.index()], stamp) != stamp;
                mention.is_last = is_new & (is_live_out[number / 64] >> (number % 64) & 1 == 0);
                live[bank] += i32::from(mention.is_last) - i32::from(!mention.is_use());
                peak[bank] = peak[bank].max(live[bank]);
            }
            live_out.iter().for_each(|&(word, _)| is_live_out[word as usize] = 0);
            self.peaks[position] = peak;
        }
    }

    fn store(&mut self, position: usize, set: &[Chunk]) {
        self.sets[position] = self.pool.len() as u32..(self.pool.len() + set.len()) as u32;
        set.iter().for_each(|&chunk| self.pool.push(chunk));
    }

    fn sweep_backwards(&mut self, outside_uses: &[Value], starts: &[usize]) {
        let (mut set, mut first_own) = (Vec::with_capacity(8), self.values.len());
        for position in (1..self.sets.len()).rev() {
            self.live_out_into(position, &mut set);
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
            for value in &outside_uses[starts[position]..starts[position + 1]] {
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
    pub fn live_out_into(&self, position: usize, set: &mut Vec<Chunk>) {
        let mut sets = self.nesting.targets(position).map(|target| self.live_in(target));
        set.clear();
        match (sets.next().unwrap_or_default(), sets.next()) {
            (only, None) => only.iter().for_each(|&chunk| set.push(chunk)),
            (first, Some(second)) => union(first, second, set),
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
        set.iter().flat_map(|&chunk| members(chunk)).map(|number| self.values[number].0)
    }

    #[inline]
    pub fn pressure(&self, set: &[Chunk]) -> Pressure {
        let mut pressure = [0; 4];
        for &(word, bits) in set {
            for (count, own) in pressure.iter_mut().zip(self.banks[word as usize]).filter(|(_, own)| *own != 0) {
                *count += (bits & own).count_ones() as i32;
            }
        }
        pressure
    }
}
