//! A bridge between real MLIR, through [melior], and stepwell. Modules cross it as text in generic form.

use melior::Context;
use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};
use stepwell::ir::text::{self, PrintOptions};
use stepwell::{Compiler, Output, Source, Unit};

/// Why a module could not cross the bridge, or could not be compiled.
#[derive(Debug)]
pub enum Error {
    /// MLIR could not print it, or did not accept it.
    Mlir(String),
    /// stepwell refused it. The place is the op's own location, if that names a file and a line.
    Stepwell(stepwell::Error),
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Mlir(message) => f.write_str(message),
            Self::Stepwell(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

fn with_source<T>(
    module: &Module<'_>,
    work: impl FnOnce(Source<'_>) -> Result<T, stepwell::Error>,
) -> Result<T, Error> {
    let flags = OperationPrintingFlags::new().print_generic_operation_form().enable_debug_info(true, false);
    let text = module.as_operation().to_string_with_flags(flags).map_err(|error| Error::Mlir(error.to_string()))?;
    work(Source { name: "<melior>.mlir", text: &text }).map_err(|error| Error::Stepwell(error.at_origin()))
}

/// Compiles a module.
pub fn compile(compiler: &Compiler, module: &Module<'_>) -> Result<Output, Error> {
    with_source(module, |source| compiler.compile(source))
}

/// A module in stepwell's IR, verified.
pub fn import(compiler: &Compiler, module: &Module<'_>) -> Result<Unit, Error> {
    with_source(module, |source| compiler.read(source, None))
}

/// A module in MLIR. The context needs the dialects that it uses, and must allow unregistered ones if it has `sw` ops.
pub fn export<'c>(context: &'c Context, module: &stepwell::ir::Module) -> Result<Module<'c>, Error> {
    let messages = std::cell::RefCell::new(Vec::new());
    let handler = context.attach_diagnostic_handler(|diagnostic| {
        messages.borrow_mut().push(diagnostic.to_string());
        true
    });
    let parsed = Module::parse(context, &text::print(module, PrintOptions { generic: true, positions: true }));
    context.detach_diagnostic_handler(handler);
    parsed.ok_or_else(|| Error::Mlir(messages.take().join("\n")))
}

/// A context with all of MLIR's dialects, which also accepts stepwell's own ops.
pub fn context() -> Context {
    let registry = melior::dialect::DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    context.set_allow_unregistered_dialects(true);
    context
}
