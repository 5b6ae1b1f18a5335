//! NVIDIA's intrinsics, under LLVM's names.

pub mod table;

use stepwell_ir::define::constraints::*;
use stepwell_ir::{EnumSpelling, Ident, Props, Traits, dialect, prop_enum, props};

prop_enum! {
    /// What an intrinsic of the table does besides giving its results.
    pub enum Effects as EnumSpelling::String => {
        /// Anything, memory and barriers included.
        Any "any",
        /// Nothing.
        Pure "pure",
        /// It reads memory.
        Reads "reads",
        /// It reads or changes some state that is not memory.
        Stateful "stateful",
        /// It exchanges values with other lanes.
        Warp "warp",
        /// As `Any`, and what other grids or the host wrote may show after it.
        Fence "fence",
    }
}

props! {
    /// The properties of an intrinsic of the table. They start as [`Variant`](crate::intrinsic::Variant) does.
    pub struct Tabled {
        /// Its name, without `llvm.nvvm.`.
        name "variant": Option<Ident>,
        /// What its row says that it does.
        effects "effects": Effects,
    }
}

fn tabled_traits(props: u64) -> Traits {
    Traits::DIVERGENT
        | match Tabled::unpack(props).effects {
            Effects::Any | Effects::Fence => Traits::CONVERGENT,
            Effects::Pure => Traits::PURE,
            Effects::Reads => Traits::READS,
            Effects::Stateful => Traits::NO_MEMORY,
            Effects::Warp => Traits::NO_MEMORY | Traits::CONVERGENT,
        }
}

dialect! {
    "llvm.nvvm" in slot 9;

    /// The thread's index in its block, along x.
    TidX "read.ptx.sreg.tid.x" () -> (I32) [PURE | DIVERGENT];
    /// The thread's index in its block, along y.
    TidY "read.ptx.sreg.tid.y" () -> (I32) [PURE | DIVERGENT];
    /// The thread's index in its block, along z.
    TidZ "read.ptx.sreg.tid.z" () -> (I32) [PURE | DIVERGENT];
    /// The size of a block, along x.
    NtidX "read.ptx.sreg.ntid.x" () -> (I32) [PURE];
    /// The size of a block, along y.
    NtidY "read.ptx.sreg.ntid.y" () -> (I32) [PURE];
    /// The size of a block, along z.
    NtidZ "read.ptx.sreg.ntid.z" () -> (I32) [PURE];
    /// The block's index in the grid, along x.
    CtaidX "read.ptx.sreg.ctaid.x" () -> (I32) [PURE];
    /// The block's index in the grid, along y.
    CtaidY "read.ptx.sreg.ctaid.y" () -> (I32) [PURE];
    /// The block's index in the grid, along z.
    CtaidZ "read.ptx.sreg.ctaid.z" () -> (I32) [PURE];
    /// The size of the grid, along x.
    NctaidX "read.ptx.sreg.nctaid.x" () -> (I32) [PURE];
    /// The size of the grid, along y.
    NctaidY "read.ptx.sreg.nctaid.y" () -> (I32) [PURE];
    /// The size of the grid, along z.
    NctaidZ "read.ptx.sreg.nctaid.z" () -> (I32) [PURE];
    /// The thread's index in its warp.
    LaneId "read.ptx.sreg.laneid" () -> (I32) [PURE | DIVERGENT];
    /// The threads in a warp.
    WarpSize "read.ptx.sreg.warpsize" () -> (I32) [PURE];

    /// Waits for all threads of the block at the numbered barrier, and orders their accesses to memory.
    Barrier "barrier.cta.sync.aligned.all" (id: I32) [CONVERGENT];
    /// Reads `value` from the lane with the given index.
    ShflIdx "shfl.sync.idx" (mask: I32, value: ANY, lane: I32, clamp: I32) -> (SameAs(value)) [NO_MEMORY | CONVERGENT | DIVERGENT];
    /// Reads `value` from the lane that is `lane` lower.
    ShflUp "shfl.sync.up" (mask: I32, value: ANY, lane: I32, clamp: I32) -> (SameAs(value)) [NO_MEMORY | CONVERGENT | DIVERGENT];
    /// Reads `value` from the lane that is `lane` higher.
    ShflDown "shfl.sync.down" (mask: I32, value: ANY, lane: I32, clamp: I32) -> (SameAs(value)) [NO_MEMORY | CONVERGENT | DIVERGENT];
    /// Reads `value` from the lane whose index differs in the bits of `lane`.
    ShflBfly "shfl.sync.bfly" (mask: I32, value: ANY, lane: I32, clamp: I32) -> (SameAs(value)) [NO_MEMORY | CONVERGENT | DIVERGENT];
    /// A bit for each lane of `mask` in which the condition holds.
    VoteBallot "vote.ballot.sync" (mask: I32, condition: BOOL) -> (I32) [NO_MEMORY | CONVERGENT | DIVERGENT];
    /// Whether the condition holds in all lanes of `mask`.
    VoteAll "vote.all.sync" (mask: I32, condition: BOOL) -> (BOOL) [NO_MEMORY | CONVERGENT | DIVERGENT];
    /// Whether the condition holds in any lane of `mask`.
    VoteAny "vote.any.sync" (mask: I32, condition: BOOL) -> (BOOL) [NO_MEMORY | CONVERGENT | DIVERGENT];

    /// Any intrinsic of [`table::ROWS`].
    Instruction "instruction" (; operands) -> (; results) { tabled: Tabled } [].refine(tabled_traits);
}
