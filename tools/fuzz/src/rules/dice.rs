//! Where the choices that make an instance come from.

use fastrand::Rng;

/// Choices at random, or every sequence of them in turn.
#[derive(Clone)]
pub enum Dice {
    Random(Rng),
    /// An odometer: each choice so far with its number of options, and how many have been used since the last turn.
    Every(Vec<(u64, u64)>, usize),
}

impl Dice {
    pub const EVERY: Self = Self::Every(Vec::new(), 0);

    /// A number below `count`.
    pub fn roll(&mut self, count: u64) -> u64 {
        match self {
            Self::Random(rng) => rng.u64(..count),
            Self::Every(digits, used) => {
                digits.extend((*used == digits.len()).then_some((0, count)));
                *used += 1;
                digits[*used - 1].0
            }
        }
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.roll(options.len() as u64) as usize]
    }

    /// Goes on to the next sequence, if there is one.
    pub fn turn(&mut self) -> bool {
        let Self::Every(digits, used) = self else { return true };
        *used = 0;
        while digits.pop_if(|(digit, count)| *digit + 1 == *count).is_some() {}
        digits.last_mut().map(|(digit, _)| *digit += 1).is_some()
    }
}

#[test]
fn the_odometer_gives_each_sequence_once() {
    let (mut dice, mut seen) = (Dice::EVERY, Vec::new());
    while seen.is_empty() || dice.turn() {
        let first = dice.roll(3);
        seen.push((first, dice.roll(first + 1)));
    }
    assert_eq!(seen, [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)]);
}
