//! What the passes record of a function among its attributes, and what its attributes ask of them.

use stepwell_dialect_amdgpu::{Bank, Reg};
use stepwell_dialects::func::LaunchBounds;
use stepwell_dialects::global::{DSO_LOCAL, Linkage, Visibility};
use stepwell_ir::{Context, Loc, Result, Symbol, bail};

use crate::Processor;
use crate::processor::WAVE;

/// The stack pointer of the calling convention.
pub(crate) const STACK_POINTER: Reg = Bank::Scalar.reg(32);
/// The frame pointer of the calling convention.
pub(crate) const FRAME_POINTER: Reg = Bank::Scalar.reg(33);
/// Two scalar registers that are never allocated, and that a callee may change. Copies and long branches use them.
pub(crate) const SPARE_PAIR: Reg = Bank::Scalar.reg(92);
/// The alignment of the stack pointer.
pub(crate) const STACK_ALIGN: u32 = 16;

/// Where a call leaves the address to come back to.
pub(crate) const RETURN_ADDRESS: Reg = Bank::Scalar.reg(30);
/// The most bytes of scratch for each lane: a wave gets at most 8191 units of 1 KiB.
const SCRATCH_BYTES: u64 = 8191 * 1024 / WAVE as u64;

/// Refuses more stack than the hardware can give.
pub(crate) fn require_scratch(cpu: &Processor, loc: Loc, bytes: u64) -> Result<()> {
    if bytes > SCRATCH_BYTES {
        bail!(loc, "the function needs {bytes} bytes of scratch for each lane, but {} has {SCRATCH_BYTES}", cpu.name);
    }
    Ok(())
}

/// Whether a reference to a symbol always means the definition in this code object.
pub(crate) fn binds_locally(cx: &Context, symbol: &Symbol) -> bool {
    symbol.attrs.has(cx, DSO_LOCAL)
        || Visibility::of(cx, symbol) != Visibility::Default
        || Linkage::of(cx, symbol, false) == Linkage::Internal
}

/// The key of the address of an LDS variable.
pub(crate) const LDS_OFFSET: &str = "amdgpu.lds_offset";

/// Whether a callee must leave a register as it found it.
pub(crate) fn is_callee_saved(reg: Reg) -> bool {
    let number = reg.number();
    match reg.bank() {
        Some(Bank::Scalar) => matches!(number, 32..40 | 48..56 | 64..72 | 80..88 | 96..106),
        Some(Bank::Vector) => number >= 40 && number & 8 != 0,
        _ => number >= 32,
    }
}

bitflags::bitflags! {
    /// What a function, or any that it calls, needs from the launch.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
    pub(crate) struct Inputs: u32 {
        const DISPATCH_PTR = 1 << 0;
        const QUEUE_PTR = 1 << 1;
        /// For a kernel, the address of all its arguments; for another function, of the hidden ones.
        const ARGUMENTS = 1 << 2;
        const DISPATCH_ID = 1 << 3;
        const GROUP_X = 1 << 4;
        const GROUP_Y = 1 << 5;
        const GROUP_Z = 1 << 6;
        const ITEM_X = 1 << 7;
        const ITEM_Y = 1 << 8;
        const ITEM_Z = 1 << 9;
        const HIDDEN_ARGUMENTS = 1 << 10;
    }
}

impl Inputs {
    /// The inputs in pairs of scalar registers, in their order.
    pub const PAIRS: [Self; 4] = [Self::DISPATCH_PTR, Self::QUEUE_PTR, Self::ARGUMENTS, Self::DISPATCH_ID];
    pub const GROUPS: [Self; 3] = [Self::GROUP_X, Self::GROUP_Y, Self::GROUP_Z];
    pub const ITEMS: Self = Self::ITEM_X.union(Self::ITEM_Y).union(Self::ITEM_Z);

    /// The last axis whose work-item id is needed.
    pub fn last_item_axis(self) -> u32 {
        if self.contains(Self::ITEM_Z) { 2 } else { self.contains(Self::ITEM_Y).into() }
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident $key:literal),* $(,)?) => {
        /// The numbers that passes hand on. Each is an integer attribute `amdgpu.KEY`, absent if zero.
        #[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
        pub(crate) struct Record { $($(#[$doc])* pub $name: u32),* }

        impl Record {
            pub fn of(cx: &Context, function: &Symbol) -> Self {
                let mut record = Self::default();
                for entry in &function.attrs.0 {
                    let Some(key) = cx.str(entry.name).strip_prefix("amdgpu.") else { continue };
                    let field = match key {
                        $($key => &mut record.$name,)*
                        _ => continue,
                    };
                    *field = cx.as_int(entry.value).unwrap_or(0) as u32;
                }
                record
            }

            /// Changes some of a function's numbers.
            pub fn update(cx: &Context, function: &mut Symbol, change: impl FnOnce(&mut Self)) {
                let old = Self::of(cx, function);
                let mut new = old;
                change(&mut new);
                $(if new.$name != old.$name {
                    function.attrs.set(cx, concat!("amdgpu.", $key), cx.int_attr(new.$name.into()));
                })*
            }
        }
    };
}

records! {
    /// The bits of its [`Inputs`].
    inputs "inputs",
    /// The bytes of LDS before the launch's dynamic part.
    lds_bytes "lds_bytes",
    /// Whether it uses the launch's dynamic LDS.
    has_dynamic_lds "has_dynamic_lds",
    /// The bytes of its stack frame so far.
    frame_bytes "frame_bytes",
    /// Whether it calls anything.
    has_calls "has_calls",
    /// Whether it allocates stack at run time.
    grows_stack "grows_stack",
    /// The words of arguments that the hardware loads before a kernel starts.
    preloaded "preloaded",
    /// One more than the highest register of each bank that is in use.
    scalars "scalars",
    vectors "vectors",
    accumulators "accumulators",
    /// The vector register from which those that hold spilled scalars are taken.
    first_lanes "first_lanes",
    /// The spill slots.
    scalar_spills "scalar_spills",
    vector_spills "vector_spills",
}

impl Record {
    pub fn inputs(&self) -> Inputs {
        Inputs::from_bits_truncate(self.inputs)
    }

    /// Whether the stack pointer moves past the frame.
    pub fn moves_stack(&self) -> bool {
        self.has_calls | self.grows_stack != 0
    }

    /// The register that holds the address of the frame; none in a kernel, whose frame is at zero.
    pub fn frame_base(&self, is_kernel: bool) -> Option<Reg> {
        (!is_kernel).then(|| if self.moves_stack() { FRAME_POINTER } else { STACK_POINTER })
    }

    /// The vector and accumulation registers together, as a wave is given them.
    pub fn vector_total(&self) -> u32 {
        if self.accumulators == 0 { self.vectors } else { self.vectors.next_multiple_of(4) + self.accumulators }
    }
}

/// The numbers of a string attribute such as `"1,256"`.
fn numbers(cx: &Context, function: &Symbol, key: &str) -> [Option<u32>; 2] {
    let Some(text) = function.attrs.str(cx, key) else { return [None; 2] };
    let parts: [&str; 2] = text.split_once(',').unwrap_or((text, "")).into();
    parts.map(|part| part.trim_ascii().parse().ok().filter(|&number| number != 0))
}

/// The most work-items in a work-group that runs the function.
pub(crate) fn max_threads(cx: &Context, function: &Symbol) -> u32 {
    let declared = numbers(cx, function, "amdgpu-flat-work-group-size")[1];
    LaunchBounds::of(cx, function).max_threads.or(declared).unwrap_or(1024).min(1024)
}

/// How many vector and accumulation registers a function may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// With more, a work-group would not fit.
    pub limit: u32,
    /// With more, `amdgpu-waves-per-eu` would be missed too. That is a hint, which gives way to what cannot be spilled.
    pub most: u32,
    /// Up to here they cost no occupancy.
    pub free: u32,
}

impl Budget {
    pub fn of(cpu: &Processor, cx: &Context, function: &Symbol, record: &Record) -> Self {
        let (threads, [least_waves, most_waves]) =
            (max_threads(cx, function), numbers(cx, function, "amdgpu-waves-per-eu"));
        let limit = cpu.vectors_for_waves(Processor::waves_of_group(threads));
        let most = cpu.vectors_for_waves(least_waves.unwrap_or(1)).min(limit);
        let waves = cpu.waves_for_lds(record.lds_bytes, threads).min(most_waves.unwrap_or(u32::MAX));
        Self { limit, most, free: cpu.vectors_for_waves(waves).min(most) }
    }

    /// The most registers that allow as many waves as `needed` do.
    pub fn tier(self, cpu: &Processor, needed: u32) -> u32 {
        cpu.vectors_for_waves(cpu.waves_for_vectors(needed)).clamp(self.free, self.most)
    }
}
