//! Runs GPU kernels: PTX and gfx942 code objects on simulators, and PTX on an NVIDIA card.
//!
//! The simulators are stricter than the hardware. They share no semantics with the compiler.
//!
//! ```
//! use stepwell_sim::{Arg, Buffer, Device, Launch};
//!
//! let ptx = ".entry fill(.param .u64 out) {
//!     .reg .b64 %address;
//!     ld.param.u64 %address, [out];
//!     st.u8 [%address], 7;
//! }";
//! let launch = Launch::new("fill", [1, 1, 1], [1, 1, 1], vec![Arg::Buffer { index: 0, offset: 1 }]);
//! let mut out = [0; 2];
//! stepwell_sim::run(ptx.as_bytes(), Device::Simulator, &launch, &mut [Buffer { name: "out", bytes: &mut out }])?;
//! assert_eq!(out, [0, 7]);
//! # Ok::<(), stepwell_sim::Error>(())
//! ```

mod cuda;
mod gfx942;
mod launch_file;
mod npy;
mod ptx;

use std::fmt;

pub use launch_file::LaunchFile;
pub use stepwell_device::{Arg, Buffer, Launch, Rounding, Stats};

const ELF_MAGIC: &[u8] = b"\x7fELF";

/// What runs a kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum Device {
    /// The simulator for the program's target.
    #[default]
    Simulator,
    /// The first NVIDIA card, through its driver.
    Cuda,
}

/// Why a program was refused, or why its run stopped.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Error {
    /// The line and the column in PTX text, both from 1.
    pub position: Option<(u32, u32)>,
    /// The cause, and for a run that stopped the instruction and the thread.
    pub message: String,
}

impl Error {
    /// `FILE:LINE:COL: error: message`, for a program called `file`.
    pub fn render(&self, file: &str) -> String {
        let position = self.position.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        format!("{file}{position}: error: {}", self.message)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self { position: None, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, column)) => write!(f, "{line}:{column}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Whether a program is PTX or an ELF file, rather than IR. PTX starts with a directive, after any comments.
pub fn is_machine_code(program: &[u8]) -> bool {
    program.starts_with(ELF_MAGIC) || str::from_utf8(program).is_ok_and(ptx::is_ptx)
}

/// Runs a kernel of `program`, which is PTX text or a loadable gfx942 code object, and updates the buffers.
pub fn run(program: &[u8], device: Device, launch: &Launch, buffers: &mut [Buffer<'_>]) -> Result<Stats, Error> {
    launch.check(buffers.len())?;
    if program.len() > stepwell_ir::limits::SOURCE_BYTES {
        return Err(format!("the program is over {} bytes", stepwell_ir::limits::SOURCE_BYTES).into());
    }
    let ptx = || match str::from_utf8(program) {
        Ok(text) => Ok(text),
        Err(error) => Err(format!("the program is neither a code object nor PTX text: {error}")),
    };
    match (device, program.starts_with(ELF_MAGIC)) {
        (Device::Simulator, true) => Ok(gfx942::run(program, launch, buffers)?),
        (Device::Simulator, false) => ptx::run(ptx()?, launch, buffers),
        (Device::Cuda, true) => Err("an NVIDIA card runs PTX text, but this is a code object".to_owned().into()),
        (Device::Cuda, false) => cuda::run(ptx()?, launch, buffers),
    }
}
