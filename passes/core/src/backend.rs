//! A target that can be compiled for, and what comes out of it.

use stepwell_ir::{Module, Result};

use crate::{OptLevel, Pass, Target};

/// The form of the output.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum FileType {
    /// PTX, or AMDGPU assembly.
    #[default]
    Assembly,
    /// A relocatable ELF object.
    Object,
    /// A linked AMDGPU code object, ready to load.
    CodeObject,
}

/// Where one parameter lies among a kernel's arguments.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Argument {
    /// Its first byte.
    pub offset: u32,
    /// Its bytes.
    pub size: u32,
}

/// What a host needs to launch a kernel, and what the kernel takes of the hardware.
///
/// The counts that are `None` for PTX are up to NVIDIA's assembler.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in the output.
    pub name: String,
    /// Its parameters.
    pub arguments: Vec<Argument>,
    /// The bytes of shared memory that it declares.
    pub shared_bytes: u32,
    /// The bytes of private memory of one thread, as far as they are known before the launch.
    pub private_bytes: u32,
    /// Its vector registers, accumulation registers included.
    pub vector_registers: Option<u32>,
    /// Its scalar registers.
    pub scalar_registers: Option<u32>,
    /// The vector registers that were spilled.
    pub vector_spills: Option<u32>,
    /// The scalar registers that were spilled.
    pub scalar_spills: Option<u32>,
    /// The waves of it that one SIMD unit can hold.
    pub occupancy: Option<u32>,
}

/// A compiled module.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Output {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
}

/// A processor with a way down to its machine code.
pub trait Backend: Target {
    /// The passes from the portable dialects to machine ops.
    fn pipeline(&self, level: OptLevel) -> Vec<Pass>;

    /// Writes out a module that has been through the pipeline.
    fn emit(&self, module: &Module, file_type: FileType) -> Result<Output>;
}
