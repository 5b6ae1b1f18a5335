//! How many bits the integers of a function need.

use stepwell_ir::entity::EntityRef;
use stepwell_ir::{Body, Cfg, Value};
use stepwell_passes::Function;
use stepwell_passes::analysis::{Facts, tracked_bits};

pub(crate) struct Ranges {
    /// By value, its bits as an unsigned and as a signed number.
    bits: Vec<[u8; 2]>,
}

impl Ranges {
    pub fn new(function: &Function<'_>) -> Self {
        let (body, facts) = (&*function.body, Facts::of(function, &Cfg::new(function.body, Body::ROOT)));
        let mut bits = vec![[u8::MAX; 2]; body.value_count()];
        for &block in body.blocks(Body::ROOT) {
            for value in
                body.block_args(block).iter().copied().chain(body.ops(block).iter().flat_map(|&op| body.results(op)))
            {
                if let Some(width) = tracked_bits(body.ty(value)) {
                    let fact = facts.get(body, value);
                    let magnitude = 64 - (fact.max.max(0) | !fact.min.min(-1)).leading_zeros() as u8;
                    bits[value.index()] = [if fact.min < 0 { width as u8 } else { magnitude }, magnitude + 1];
                }
            }
        }
        Self { bits }
    }

    #[inline]
    pub fn unsigned_bits(&self, value: Value) -> u32 {
        self.bits[value.index()][0].into()
    }

    #[inline]
    pub fn signed_bits(&self, value: Value) -> u32 {
        self.bits[value.index()][1].into()
    }
}
