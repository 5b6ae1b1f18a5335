//! How many bits the integers of a function need.

use stepwell_ir::{Body, Value};
use stepwell_passes::Function;
use stepwell_passes::analysis::{Fact, Facts};

/// What a value that is no integer of at most 64 bits is said to need.
const UNKNOWN: u32 = 255;

pub(crate) struct Ranges<'a> {
    body: &'a Body,
    facts: Facts<'a>,
}

fn magnitude(fact: Fact) -> u32 {
    64 - (fact.max.max(0) | !fact.min.min(-1)).leading_zeros()
}

impl<'a> Ranges<'a> {
    pub fn new(function: &'a Function<'a>) -> Self {
        Self { body: function.body, facts: Facts::of(function, &function.body.graph()) }
    }

    pub fn unsigned_bits(&self, value: Value) -> u32 {
        let fact = self.facts.get(self.body, value);
        self.body.ty(value).word_bits().map_or(UNKNOWN, |width| if fact.min < 0 { width } else { magnitude(fact) })
    }

    pub fn signed_bits(&self, value: Value) -> u32 {
        self.body.ty(value).word_bits().map_or(UNKNOWN, |_| magnitude(self.facts.get(self.body, value)) + 1)
    }
}
