//! Runs IR on the interpreter, alone or after each pass of a compilation.

use stepwell::passes::Step;
use stepwell::{Compiler, Error, FileType, Unit};
use stepwell_interpreter::Vendor;
use stepwell_ir::{Module, Source, Traits};
use stepwell_sim::{Device, LaunchFile, Stats};

/// A module on its way through its pipeline.
pub struct Session<'a> {
    compiler: &'a Compiler,
    source: Source<'a>,
    unit: Unit,
}

fn has_machine_ops(module: &Module) -> bool {
    module
        .definitions()
        .map(|id| module.body(id))
        .any(|body| body.all_ops().any(|op| body.traits(op).contains(Traits::MACHINE)))
}

impl<'a> Session<'a> {
    /// Reads a module, and converts it to the portable ops.
    pub fn read(compiler: &'a Compiler, source: Source<'a>) -> Result<Self, String> {
        let mut session =
            Self { compiler, source, unit: compiler.read(source, None).map_err(|error| error.to_string())? };
        session.run_passes(&Compiler::conversions()).map(|()| session)
    }

    fn render(&self, error: &stepwell_ir::Diagnostic) -> String {
        Error::new(error, &self.unit.module.cx, self.source).to_string()
    }

    fn run_passes(&mut self, steps: &[Step]) -> Result<(), String> {
        let manager = self.compiler.pass_manager(self.unit.backend.as_deref(), None);
        manager.run_verified(&mut self.unit.module, steps).map_err(|error| self.render(&error))
    }

    /// Interprets the module as it is now.
    pub fn interpret(&self, file: &mut LaunchFile) -> Result<Stats, String> {
        let (vendor, (launch, mut buffers)) = (Vendor::of(&self.unit.module), file.parts());
        stepwell_interpreter::interpret(&self.unit.module, vendor, launch, &mut buffers)
            .map_err(|error| self.render(&error))
    }

    /// Compiles the module, and runs it after every pass: on the interpreter, and in the end on `device`.
    /// The error names the first pass after which the results are wrong.
    ///
    /// Right means what the launch file expects, or where it expects nothing, what the module computed at first.
    pub fn find_broken_pass(mut self, file: &mut LaunchFile, device: Device) -> Result<Stats, String> {
        let name = self.source.name;
        let blame =
            |culprit: String| move |error: String| format!("{name}: error: the kernel goes wrong {culprit}\n{error}");
        let (steps, mut first) = (self.compiler.pipeline(&self.unit).map_err(|error| error.to_string())?, file.clone());
        self.interpret(&mut first)
            .and_then(|_| first.check())
            .map_err(blame("before any pass but the conversions".into()))?;
        file.expect_by_default(&first);
        let mut last_right = "reading".to_owned();
        for (index, step) in steps.iter().enumerate() {
            let run = steps[..=index].iter().filter(|earlier| earlier.pass.name == step.pass.name).count();
            let pass = format!("`{},{run}`", step.pass.name);
            self.run_passes(&[*step])?;
            if !has_machine_ops(&self.unit.module) {
                let mut trial = file.clone();
                self.interpret(&mut trial).and_then(|_| trial.check()).map_err(blame(format!("in the pass {pass}")))?;
                last_right = pass;
            }
        }
        let file_type =
            if Vendor::of(&self.unit.module) == Vendor::Amd { FileType::CodeObject } else { FileType::Assembly };
        let backend = self.unit.require_backend().map_err(|error| error.to_string())?;
        let code = backend.emit(&self.unit.module, file_type).map_err(|error| self.render(&error))?.bytes;
        let (launch, mut buffers) = file.parts();
        let outcome =
            stepwell_sim::run(&code, device, launch, &mut buffers).map_err(|error| error.render("<compiled>"));
        outcome
            .and_then(|stats| file.check().map(|()| stats))
            .map_err(blame(format!("in code generation, after {last_right}")))
    }
}
