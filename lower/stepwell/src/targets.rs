//! The back ends, and which one a compilation means.

use stepwell_dialects::Vendor;
use stepwell_ir::Dialect;
use stepwell_passes::{Backend, Pass};

use crate::Settings;

/// The machine dialects.
pub static DIALECTS: &[&Dialect] = &[&stepwell_dialect_nvptx::DIALECT, &stepwell_dialect_amdgpu::DIALECT];

/// The passes of the back ends.
pub static PASSES: &[&[Pass]] = &[stepwell_nvptx::PASSES, stepwell_amdgpu::PASSES];

/// What an input says of its own target.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    pub cpu: Option<&'a str>,
    pub triple: Option<&'a str>,
    pub data_layout: Option<&'a str>,
}

/// The back end that the settings, or else the input, name; `None` if neither names one.
pub fn select(settings: &Settings, hints: Hints<'_>) -> Result<Option<Box<dyn Backend>>, String> {
    let (triple, features) = (settings.triple.as_deref().or(hints.triple), &settings.features);
    let Some(cpu) = settings.cpu.as_deref().or(hints.cpu) else { return Ok(None) };
    let backend: Box<dyn Backend> = if Vendor::of_cpu(cpu) == Vendor::Nvidia {
        let short_pointers =
            settings.short_pointers || hints.data_layout.is_some_and(|layout| layout.contains("-p3:32:"));
        Box::new(stepwell_nvptx::Processor::new(cpu, features, short_pointers)?)
    } else {
        Box::new(stepwell_amdgpu::Processor::new(cpu, &features.join(",")).map_err(|error| error.to_string())?)
    };
    // LLVM 23 spells AMD's architecture `amdgpu9.42`.
    let architecture = |triple: &str| {
        triple.split('-').next().map(|name| if name.starts_with("amdgpu") { "amdgcn" } else { name }.to_owned())
    };
    match triple {
        Some(triple) if architecture(triple) != architecture(backend.triple()) => {
            Err(format!("the target is `{triple}`, but `{cpu}` needs `{}`", backend.triple()))
        }
        _ => Ok(Some(backend)),
    }
}
