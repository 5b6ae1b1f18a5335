//! What NVIDIA's intrinsics and the instructions behind them have in common.

/// A mode of `shfl`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    /// The mode that PTX spells so.
    pub fn named(name: &str) -> Option<Self> {
        [("up", Self::Up), ("down", Self::Down), ("bfly", Self::Butterfly), ("idx", Self::Index)]
            .into_iter()
            .find_map(|(spelling, mode)| (spelling == name).then_some(mode))
    }

    /// The lane that `lane` reads, unless that is outside its segment of the warp.
    pub fn source(self, lane: usize, selector: u64, bounds: u64) -> Option<usize> {
        let (lane, selector, segment) = (lane as i64, selector as i64 & 31, bounds as i64 >> 8 & 31);
        let limit = lane & segment | bounds as i64 & 31 & !segment;
        let source = match self {
            Self::Up => lane - selector,
            Self::Down => lane + selector,
            Self::Butterfly => lane ^ selector,
            Self::Index => lane & segment | selector & !segment,
        };
        if self == Self::Up { source >= limit } else { source <= limit }.then_some(source as usize)
    }
}

/// `prmt` in its default mode: each nibble of the selector picks a byte of `high:low`, or that byte's sign.
pub fn permute(low: u64, high: u64, selector: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let nibble = selector >> (4 * index);
        let byte = ((high << 32 | low) >> (8 * (nibble & 7))) as i8;
        result | u64::from(if nibble & 8 == 0 { byte } else { byte >> 7 } as u8) << (8 * index)
    })
}
