//! The processors, each a row of what its generation has.

use stepwell_dialect_amdgpu::Features;
use stepwell_ir::{Diagnostic, Loc, Result, bail};

/// A generation's instruction encodings.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Generation {
    Gfx6,
    Gfx9,
}

/// Whether code needs a mode of the hardware on, off, or runs with either.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Mode {
    Unsupported,
    Any,
    Off,
    On,
}

/// An AMD GPU to compile for.
#[derive(Clone, Debug)]
pub struct Processor {
    pub(crate) name: &'static str,
    /// Its name in a target id.
    pub(crate) isa_name: &'static str,
    /// Its `EF_AMDGPU_MACH` number.
    pub(crate) elf_machine: u32,
    pub(crate) generation: Generation,
    pub(crate) features: Features,
    /// The vector and accumulation registers of one lane of a SIMD, which its waves share.
    pub(crate) vector_file: u32,
    /// The unit in which a wave gets them.
    pub(crate) vector_granule: u32,
    pub(crate) max_waves: u32,
    /// The scalar registers that a wave holds besides the numbered ones.
    pub(crate) extra_scalars: u32,
    /// The most scalar registers with which 10, 9, 8 and so on waves fit on a SIMD.
    pub(crate) scalar_tiers: &'static [u32],
    /// The most LDS of a work-group.
    pub(crate) lds_bytes: u32,
    pub(crate) xnack: Mode,
    pub(crate) sramecc: Mode,
    /// Whether an independent checker follows the register allocator.
    pub(crate) checks_allocation: bool,
}

const PROCESSORS: [Processor; 2] = [
    Processor {
        name: "gfx942",
        isa_name: "gfx942",
        elf_machine: 0x4c,
        generation: Generation::Gfx9,
        features: Features::all(),
        vector_file: 512,
        vector_granule: 8,
        max_waves: 8,
        extra_scalars: 6,
        scalar_tiers: &[80, 88, 100],
        lds_bytes: 65536,
        xnack: Mode::Any,
        sramecc: Mode::Any,
        checks_allocation: false,
    },
    Processor {
        name: "tahiti",
        isa_name: "gfx600",
        elf_machine: 0x20,
        generation: Generation::Gfx6,
        features: Features::empty(),
        vector_file: 256,
        vector_granule: 4,
        max_waves: 10,
        extra_scalars: 2,
        scalar_tiers: &[48, 56, 64, 72, 80],
        lds_bytes: 32768,
        xnack: Mode::Unsupported,
        sramecc: Mode::Unsupported,
        checks_allocation: false,
    },
];

/// The lanes of a wave.
pub(crate) const WAVE: u32 = 64;
/// The SIMDs of a compute unit, and the LDS that they share.
const SIMDS: u32 = 4;
const UNIT_LDS_BYTES: u32 = 65536;

impl Processor {
    /// The names that `-mcpu` takes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        PROCESSORS.iter().map(|processor| processor.name)
    }

    /// The processor called `cpu`, with `attributes` as `-mattr` takes them: `+xnack` or `-sramecc`, between commas.
    pub fn new(cpu: &str, attributes: &str) -> Result<Self> {
        let known = PROCESSORS.iter().find(|processor| processor.name == cpu || processor.isa_name == cpu);
        let mut processor = known.cloned().ok_or_else(|| {
            let names = Self::names().collect::<Vec<_>>().join(", ");
            Diagnostic::new(Loc::UNKNOWN, format!("`{cpu}` is not a supported AMD processor; those are {names}"))
        })?;
        for attribute in attributes.split(',').map(str::trim).filter(|attribute| !attribute.is_empty()) {
            let mode = match attribute.trim_start_matches(['+', '-']) {
                "xnack" if processor.xnack != Mode::Unsupported => &mut processor.xnack,
                "sramecc" if processor.sramecc != Mode::Unsupported => &mut processor.sramecc,
                "check-allocation" => {
                    processor.checks_allocation = !attribute.starts_with('-');
                    continue;
                }
                "wavefrontsize64" if !attribute.starts_with('-') => continue,
                _ => bail!(Loc::UNKNOWN, "`{attribute}` is not an attribute of {cpu}"),
            };
            *mode = if attribute.starts_with('-') { Mode::Off } else { Mode::On };
        }
        Ok(processor)
    }

    #[inline]
    pub(crate) fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    #[inline]
    pub(crate) fn is_gfx6(&self) -> bool {
        self.generation == Generation::Gfx6
    }

    /// Whether a faulting access may run again, so that a clause must not overwrite its own addresses.
    pub(crate) fn replays(&self) -> bool {
        matches!(self.xnack, Mode::Any | Mode::On)
    }

    /// The triple, processor and modes that a code object names.
    pub(crate) fn target_id(&self) -> String {
        let modes = [("sramecc", self.sramecc), ("xnack", self.xnack)].map(|(name, mode)| match mode {
            Mode::On => format!(":{name}+"),
            Mode::Off => format!(":{name}-"),
            _ => String::new(),
        });
        format!("amdgcn-amd-amdhsa--{}{}", self.isa_name, modes.concat())
    }

    /// The waves on a SIMD that this many vector and accumulation registers allow.
    pub(crate) fn waves_for_vectors(&self, registers: u32) -> u32 {
        (self.vector_file / registers.max(1).next_multiple_of(self.vector_granule)).clamp(1, self.max_waves)
    }

    /// The most vector and accumulation registers with which this many waves fit on a SIMD.
    pub(crate) fn vectors_for_waves(&self, waves: u32) -> u32 {
        self.vector_file / waves.clamp(1, self.max_waves) / self.vector_granule * self.vector_granule
    }

    /// The waves on a SIMD that this many scalar registers allow, the extra ones included.
    pub(crate) fn waves_for_scalars(&self, registers: u32) -> u32 {
        (10 - self.scalar_tiers.iter().filter(|&&tier| registers > tier).count() as u32).min(self.max_waves)
    }

    /// The waves on a SIMD that work-groups of this size and this much LDS allow.
    pub(crate) fn waves_for_lds(&self, bytes: u32, threads: u32) -> u32 {
        (UNIT_LDS_BYTES / bytes.max(1)).saturating_mul(threads.div_ceil(WAVE)).div_ceil(SIMDS).clamp(1, self.max_waves)
    }

    /// The waves on each SIMD that one work-group of this size needs.
    pub(crate) fn waves_of_group(threads: u32) -> u32 {
        threads.div_ceil(WAVE * SIMDS)
    }
}
