//! The back ends, and which one a compilation means.

use stepwell_ir::Dialect;
use stepwell_passes::{Backend, Pass};

use crate::Settings;

/// The machine dialects.
pub static DIALECTS: &[&Dialect] = &[&stepwell_dialect_amdgpu::DIALECT];

/// The passes of the back ends.
pub static PASSES: &[&[Pass]] = &[stepwell_amdgpu::PASSES];

/// What an input says of its own target.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    pub cpu: Option<&'a str>,
    pub triple: Option<&'a str>,
    pub data_layout: Option<&'a str>,
}

/// The back end that the settings, or else the input, name; `None` if neither names one.
pub fn select(settings: &Settings, hints: Hints<'_>) -> Result<Option<Box<dyn Backend>>, String> {
    if let Some(cpu) = settings.cpu.as_deref().or(hints.cpu).filter(|cpu| !cpu.starts_with("sm_")) {
        let processor = stepwell_amdgpu::Processor::new(cpu, &settings.features.join(","));
        return Ok(Some(Box::new(processor.map_err(|error| error.to_string())?)));
    }
    let _ = (settings, hints.cpu, hints.triple, hints.data_layout);
    Ok(None)
}
