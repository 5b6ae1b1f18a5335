//! Sets of the registers of one bank.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Range};

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub(super) struct RegSet([u64; 4]);

impl RegSet {
    pub const EMPTY: Self = Self([0; 4]);

    #[inline]
    pub fn range(range: Range<usize>) -> Self {
        let below = |end: usize, word: usize| !u64::MAX.unbounded_shl(end.saturating_sub(64 * word) as u32);
        Self(std::array::from_fn(|word| below(range.end, word) & !below(range.start, word)))
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }

    #[inline]
    pub fn contains_all(&self, mut range: Range<usize>) -> bool {
        range.all(|number| self.contains(number))
    }

    #[inline]
    pub fn insert(&mut self, number: usize) {
        self.0[number / 64] |= 1 << (number % 64);
    }

    #[inline]
    pub fn remove(&mut self, number: usize) {
        self.remove_if(true, number);
    }

    #[inline]
    pub fn remove_if(&mut self, condition: bool, number: usize) {
        self.0[number / 64] &= !(u64::from(condition) << (number % 64));
    }

    #[inline]
    pub fn first(&self) -> Option<usize> {
        self.0.iter().position(|&word| word != 0).map(|word| 64 * word + self.0[word].trailing_zeros() as usize)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// One more than the highest register.
    #[inline]
    pub fn end(&self) -> usize {
        self.0
            .iter()
            .rposition(|&word| word != 0)
            .map_or(0, |word| 64 * word + 64 - self.0[word].leading_zeros() as usize)
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let (mut word, mut bits) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.0.get(word)?;
            }
            let lowest = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(64 * word + lowest)
        })
    }

    /// The registers whose partner in an aligned pair is not in the set.
    #[inline]
    pub fn singles(self) -> Self {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        Self(self.0.map(|word| word & !((word & EVEN) << 1 | word >> 1 & EVEN)))
    }

    /// The lowest multiple of `align`, which is 1, 2 or 4, from which `len` registers are in the set.
    #[inline(always)]
    pub fn window(self, len: usize, align: usize) -> Option<usize> {
        let (mut starts, mut covered) = (self.0, 1);
        while covered < len {
            let step = covered.min(len - covered);
            starts = std::array::from_fn(|word| {
                starts[word] & (starts[word] >> step | starts.get(word + 1).map_or(0, |next| next << (64 - step)))
            });
            covered += step;
        }
        let aligned = [u64::MAX, 0x5555_5555_5555_5555, 0x1111_1111_1111_1111][align / 2];
        Self(starts.map(|word| word & aligned)).first()
    }
}

impl FromIterator<usize> for RegSet {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        let mut set = Self::EMPTY;
        numbers.into_iter().for_each(|number| set.insert(number));
        set
    }
}

impl BitAnd for RegSet {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RegSet {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Not for RegSet {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}
