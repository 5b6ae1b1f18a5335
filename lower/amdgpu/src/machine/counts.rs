//! The immediate of `s_waitcnt`.

/// The accesses that may still be outstanding after an `s_waitcnt`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Counts {
    pub vm: u8,
    pub lgkm: u8,
    pub exp: u8,
}

impl Counts {
    /// No wait.
    pub const NONE: Self = Self { vm: 63, lgkm: 15, exp: 7 };

    pub fn encode(self) -> u32 {
        let [vm, lgkm, exp] = [self.vm.min(63), self.lgkm.min(15), self.exp.min(7)].map(u32::from);
        vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14
    }

    pub fn decode(bits: u32) -> Self {
        Self { vm: (bits & 15 | (bits >> 14 & 3) << 4) as u8, lgkm: (bits >> 8 & 15) as u8, exp: (bits >> 4 & 7) as u8 }
    }

    pub fn array(self) -> [u8; 3] {
        [self.vm, self.lgkm, self.exp]
    }
}
