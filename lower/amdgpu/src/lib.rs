//! stepwell's back end for AMD GPUs: from the portable dialects to a code object, with no assembler or linker.
//!
//! [`Processor`] is a [`Backend`]. Its pipeline lists every step, and each step's module says how it works.

mod allocate;
mod arguments;
mod assemble;
mod emit;
mod finish;
mod function;
mod hazards;
mod liveness;
mod machine;
mod masks;
mod prepare;
mod processor;
mod ranges;
mod schedule;
mod select;
mod target;
mod waits;

pub use processor::Processor;
use stepwell_ir::{Module, Result};
use stepwell_passes::{Backend, FileType, OptLevel, Output, Pass, PassKind, pipelines};

const GUARD_ATOMICS: Pass = Pass::function(
    "amdgpu-guard-atomics",
    "Sends a 64-bit flat atomic whose address is private to the stack.",
    prepare::atomics::guard,
);
const WIDEN_SIGNATURES: Pass = Pass {
    name: "amdgpu-widen-signatures",
    summary: "Gives parameters and results of odd integer types the words that LLVM gives them.",
    kind: PassKind::Signature(prepare::signatures::run),
};
const COMBINE_ATOMICS: Pass = Pass::function(
    "amdgpu-combine-atomics",
    "Lets one lane do an atomic that is the same for its whole wave.",
    prepare::atomics::combine,
);
const EXPAND: Pass =
    Pass::function("amdgpu-expand", "Expands divisions, square roots and 64-bit conversions.", prepare::expand::run);
const PLAN: Pass = Pass::module(
    "amdgpu-plan-module",
    "Lays out LDS, and finds the launch inputs that each function needs.",
    prepare::plan::run,
);
const WATERFALL: Pass = Pass::function(
    "amdgpu-waterfall",
    "Loops over the values of a divergent operand that must be uniform.",
    prepare::waterfall::run,
);
const NORMALIZE: Pass = Pass::function(
    "amdgpu-normalize-cfg",
    "Makes the control flow reducible, and orders the blocks.",
    prepare::normalize::run,
);
const SELECT: Pass = Pass::function("amdgpu-select", "Selects machine instructions.", select::run);
const PAIR_LDS: Pass = Pass::function("amdgpu-pair-lds", "Joins LDS accesses in twos.", schedule::pair_lds::run);
const ACCUMULATORS: Pass = Pass::function(
    "amdgpu-place-accumulators",
    "Moves matrix accumulators out of the vector registers if need be.",
    schedule::accumulators::run,
);
const SCHEDULE: Pass =
    Pass::function("amdgpu-schedule", "Orders instructions for few registers and little waiting.", schedule::run);
const VECTORS: Pass =
    Pass::function("amdgpu-allocate-vectors", "Allocates vector and accumulation registers.", allocate::vectors);
const MASKS: Pass =
    Pass::function("amdgpu-insert-masks", "Turns divergent branches into changes of `exec`.", masks::run);
const SCALARS: Pass = Pass::function("amdgpu-allocate-scalars", "Allocates scalar registers.", allocate::scalars);
const FINISH: Pass =
    Pass::function("amdgpu-finish", "Adds prologues and epilogues, and assembles inline assembly.", finish::run);
const WAITS: Pass =
    Pass::function("amdgpu-insert-waits", "Waits for accesses before their results are used.", waits::run);
const HAZARDS: Pass =
    Pass::function("amdgpu-insert-nops", "Adds the wait states that the hardware needs.", hazards::run);

/// Every pass of this crate.
pub static PASSES: &[Pass] = &[
    WIDEN_SIGNATURES,
    GUARD_ATOMICS,
    EXPAND,
    COMBINE_ATOMICS,
    PLAN,
    WATERFALL,
    NORMALIZE,
    SELECT,
    PAIR_LDS,
    ACCUMULATORS,
    SCHEDULE,
    VECTORS,
    MASKS,
    SCALARS,
    FINISH,
    WAITS,
    HAZARDS,
];

impl Backend for Processor {
    fn pipeline(&self, level: OptLevel) -> Vec<Pass> {
        let optimized = |passes: &[Pass]| if level == OptLevel::Full { passes.to_vec() } else { Vec::new() };
        [
            pipelines::inline(),
            pipelines::simplify(level),
            vec![WIDEN_SIGNATURES, GUARD_ATOMICS],
            pipelines::legalize(),
            vec![EXPAND],
            pipelines::addresses(level),
            optimized(&[COMBINE_ATOMICS]),
            vec![WATERFALL, PLAN, NORMALIZE, SELECT],
            optimized(&[PAIR_LDS, ACCUMULATORS, SCHEDULE]),
            vec![VECTORS, MASKS, SCALARS, FINISH, WAITS, HAZARDS],
        ]
        .concat()
    }

    fn emit(&self, module: &Module, file_type: FileType) -> Result<Output> {
        emit::emit(self, module, file_type)
    }
}
