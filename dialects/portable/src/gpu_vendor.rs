//! Which maker's GPUs a processor, a triple or a module means.

use stepwell_ir::Module;

use crate::DataLayout;

/// The maker of a GPU, which decides the intrinsics, the null pointers and the form of the code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Vendor {
    /// NVIDIA, whose code is PTX.
    Nvidia,
    /// AMD, whose code is a code object.
    Amd,
}

impl Vendor {
    /// The vendor of a processor such as `sm_90`. AMD's names follow no one pattern, so every other name is theirs.
    pub fn of_cpu(cpu: &str) -> Self {
        if cpu.starts_with("sm_") { Self::Nvidia } else { Self::Amd }
    }

    /// The vendor of a target triple, if it names a GPU.
    pub fn of_triple(triple: &str) -> Option<Self> {
        match triple {
            _ if triple.starts_with("nvptx") => Some(Self::Nvidia),
            _ if triple.starts_with("amd") => Some(Self::Amd),
            _ => None,
        }
    }

    /// The vendor of a module's target triple; NVIDIA for a module without one.
    pub fn of(module: &Module) -> Self {
        module.attrs.str(&module.cx, DataLayout::TRIPLE_KEY).and_then(Self::of_triple).unwrap_or(Self::Nvidia)
    }
}
