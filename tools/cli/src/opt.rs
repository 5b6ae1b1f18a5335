//! `stepwell-opt`, as a function that a tool with its own dialects and passes can call.

mod expectations;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};
use stepwell::ir::text::{self, PrintOptions};
use stepwell::ir::{Diagnostic, Dialect, Module, Source, bail, builtin, verify};
use stepwell::passes::simplify::RuleSet;
use stepwell::passes::{Pass, Step, Timings, parse_pipeline};
use stepwell::{Compiler, Error, Settings};

use crate::{arguments, files, finish};

const SEPARATOR: &str = "// -----";

/// Reads MLIR or LLVM IR, runs passes on it in the order of their flags, and prints MLIR.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// A .mlir or .ll file, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The output file, or - for standard output
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The processor, for passes that need one: sm_90, gfx942...
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Passes to run after those named by flags, such as 'builtin.module(func.func(canonicalize,cse))'
    #[arg(long, value_name = "PIPELINE")]
    pass_pipeline: Option<String>,
    /// Treat the parts between `// -----` lines as separate inputs
    #[arg(long)]
    split_input_file: bool,
    /// Check errors against `expected-error {{text}}` comments, in place of reporting them
    #[arg(long)]
    verify_diagnostics: bool,
    /// Verify the module after each pass, and not only before the first
    #[arg(long)]
    verify_each: bool,
    /// Accept ops of unknown dialects, in generic form
    #[arg(long)]
    allow_unregistered_dialect: bool,
    /// Print every op in generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Print source positions
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// Print the module to standard error after each pass
    #[arg(long)]
    mlir_print_ir_after_all: bool,
    /// Print the time of each pass to standard error
    #[arg(long)]
    mlir_timing: bool,
    /// Use one thread, which is the default
    #[arg(long, conflicts_with = "threads")]
    mlir_disable_threading: bool,
    /// Spread functions over this many threads
    #[arg(short = 'j', value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: u16,
}

/// Runs an `-opt` tool called `name` on the process's arguments, with these dialects, passes and rules besides stepwell's own.
pub fn main(
    name: &'static str,
    dialects: &[&'static Dialect],
    passes: &[Pass],
    rules: &[&'static RuleSet],
) -> ExitCode {
    let passes = [&Compiler::passes()[..], passes].concat();
    let flag = |pass: &Pass| {
        let flag = Arg::new(pass.name).long(pass.name).help(pass.summary).help_heading("Passes");
        flag.action(ArgAction::Append).num_args(0).default_missing_value("")
    };
    let matches = arguments::matches(Options::command().name(name).args(passes.iter().map(flag)));
    let options = Options::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut settings = Settings { cpu: options.mcpu.clone(), threads: options.threads.into(), ..Settings::default() };
    settings.options.rules = [&[&stepwell_convert::RULES], rules].concat();
    let compiler = match Compiler::new(settings).and_then(|compiler| compiler.with_dialects(dialects)) {
        Ok(compiler) => compiler,
        Err(error) => return finish(Err(error.to_string())),
    };
    let mut steps = flagged_steps(&matches, &passes);
    match parse_pipeline(options.pass_pipeline.as_deref().unwrap_or(""), &passes, compiler.registry()) {
        Ok(more) => steps.extend(more),
        Err(message) => Options::command().name(name).error(clap::error::ErrorKind::InvalidValue, message).exit(),
    }
    let timings = options.mlir_timing.then(Timings::default);
    finish(Tool { options, compiler, steps, timings }.run())
}

fn flagged_steps(matches: &ArgMatches, passes: &[Pass]) -> Vec<Step> {
    let uses = |&pass: &Pass| matches.indices_of(pass.name).into_iter().flatten().map(move |index| (index, pass));
    let mut flagged: Vec<_> = passes.iter().flat_map(uses).collect();
    flagged.sort_by_key(|&(index, _)| index);
    flagged.into_iter().map(|(_, pass)| pass.into()).collect()
}

struct Tool {
    options: Options,
    compiler: Compiler,
    steps: Vec<Step>,
    timings: Option<Timings>,
}

impl Tool {
    fn run(&self) -> Result<(), String> {
        let (name, bytes) = (files::display_name(&self.options.input), files::read(&self.options.input)?);
        let source = self.compiler.decode(&name, &bytes).map_err(|error| error.to_string())?;
        let output = if self.options.split_input_file { self.each_part(source)? } else { self.checked(source)? };
        if let Some(timings) = &self.timings {
            eprint!("{timings}");
        }
        files::write(&self.options.output, output.as_bytes())
    }

    fn each_part(&self, source: Source<'_>) -> Result<String, String> {
        let (mut outputs, mut errors, mut lines_before) = (Vec::new(), Vec::new(), 0);
        let lines: Vec<_> = source.text.split_inclusive('\n').collect();
        for part in lines.split(|line| line.trim() == SEPARATOR) {
            // Blank lines keep the numbers in messages those of the whole file.
            let text = "\n".repeat(lines_before) + &part.concat();
            lines_before += part.len() + 1;
            match self.checked(Source { text: &text, ..source }) {
                Ok(output) => outputs.push(output),
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() { Ok(outputs.join(&format!("\n{SEPARATOR}\n"))) } else { Err(errors.join("\n")) }
    }

    fn checked(&self, source: Source<'_>) -> Result<String, String> {
        let outcome = self.transform(source);
        if !self.options.verify_diagnostics {
            return outcome.map_err(|error| error.to_string());
        }
        expectations::check(source, outcome.as_ref().err()).map(|()| outcome.unwrap_or_default())
    }

    fn transform(&self, source: Source<'_>) -> Result<String, Error> {
        let (options, timings) = (&self.options, self.timings.as_ref());
        let mut unit = self.compiler.read(source, timings)?;
        let style = PrintOptions { generic: options.mlir_print_op_generic, positions: options.mlir_print_debuginfo };
        let manager = self.compiler.pass_manager(unit.backend.as_deref(), timings);
        let mut observe = |pass: &Pass, module: &Module| {
            if options.mlir_print_ir_after_all {
                eprintln!("// -----// IR Dump After {} //----- //\n{}", pass.name, text::print(module, style));
            }
            let verified = if options.verify_each { verify(module) } else { Ok(()) };
            verified.map_err(|error| Diagnostic::new(error.loc(), format!("after `{}`: {error}", pass.name)))
        };
        // An unknown op is in generic form, so its name is in quotes.
        let known = if options.allow_unregistered_dialect || !source.text.contains('"') {
            Ok(())
        } else {
            check_dialects(&unit.module)
        };
        let outcome = known.and_then(|()| match options.mlir_print_ir_after_all || options.verify_each {
            true => manager.run_observed(&mut unit.module, &self.steps, &mut observe),
            false => manager.run(&mut unit.module, &self.steps),
        });
        outcome.map_err(|error| Error::new(&error, &unit.module.cx, source))?;
        let output = Timings::measure(timings, "print", || text::print(&unit.module, style));
        if !options.split_input_file {
            // The process is about to end, which frees the module faster.
            std::mem::forget(unit);
        }
        Ok(output)
    }
}

fn check_dialects(module: &Module) -> stepwell::ir::Result<()> {
    for body in [&module.top].into_iter().chain(&module.bodies) {
        for op in body.all_ops().filter(|&op| body.opcode(op) == builtin::Unregistered) {
            let name = text::op_name(body, op);
            if name.split('.').next().and_then(|dialect| module.cx.registry().dialect(dialect)).is_none() {
                bail!(body.loc(op), "`{name}` is of an unknown dialect; `--allow-unregistered-dialect` accepts it");
            }
        }
    }
    Ok(())
}
