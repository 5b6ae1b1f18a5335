//! Compiles LLVM IR or MLIR to PTX or to an AMDGPU code object.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use stepwell::dialects::Vendor;
use stepwell::ir::text::{self, PrintOptions};
use stepwell::passes::{Options, Step, Timings};
use stepwell::{Compiler, Error, FileType, OptLevel, Settings};
use stepwell_cli::{arguments, explain, files, finish, report};

/// Compiles GPU kernels from LLVM IR or MLIR to PTX, or to AMDGPU assembly, objects and code objects.
#[derive(Parser)]
#[command(name = "stepwell-llc", version, after_help = EXAMPLES, args_override_self = true)]
struct Flags {
    /// A .ll or .mlir file, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write, or - for standard output [default: the input with the extension of the output]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The processor: sm_75 to sm_121, gfx942 or tahiti [default: the input's own]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// The target triple [default: the processor's]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The architecture: nvptx64 or amdgcn [default: the processor's]
    #[arg(long, value_name = "ARCH")]
    march: Option<String>,
    /// Target features, such as +ptx87
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// 0 does only what lowering needs; 1 to 3 all optimise fully
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = arguments::opt_level)]
    level: OptLevel,
    /// The form of the output
    #[arg(long, value_enum, default_value_t = Form::Asm)]
    filetype: Form,
    /// Which multiplies and adds may fuse
    #[arg(long, value_enum, default_value_t = Contraction::On)]
    fp_contract: Contraction,
    /// Use 32-bit pointers into shared, constant and local memory on NVPTX
    #[arg(long)]
    nvptx_short_ptr: bool,
    /// Compile functions on this many threads; the output is the same
    #[arg(short = 'j', value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: u16,
    /// Print each kernel's memory, and on AMD its registers, spills and occupancy, to standard error
    #[arg(long)]
    report: bool,
    /// Print the time of each pass to standard error
    #[arg(long)]
    time_passes: bool,
    /// Write the IR after a pass, or after its Nth run, and stop
    #[arg(long, value_name = "PASS[,N]")]
    stop_after: Option<String>,
    /// Go on from IR that -stop-after wrote
    #[arg(long, value_name = "PASS[,N]")]
    start_after: Option<String>,
    /// Print the pipeline's passes in place of compiling
    #[arg(long)]
    print_pipeline: bool,
    /// Also write a page that shows what each pass made of each line
    #[arg(long, value_name = "FILE.html")]
    explain: Option<PathBuf>,
    /// Verify the IR after each pass
    #[arg(long)]
    verify_each: bool,
    /// Do the whole job N times, for timing
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    time_compilations: u32,
}

const EXAMPLES: &str = "Long flags take one dash or two. Examples:
  stepwell-llc kernel.ll -mcpu=sm_90 -o kernel.ptx
  stepwell-llc kernel.ll -mcpu=gfx942 -filetype=hsaco -o kernel.hsaco";

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// PTX, or AMDGPU assembly
    Asm,
    /// A relocatable AMDGPU object
    Obj,
    /// A linked AMDGPU code object
    Hsaco,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Contraction {
    /// Those with the `contract` flag
    On,
    /// All
    Fast,
}

impl Flags {
    fn settings(&self) -> Settings {
        Settings {
            cpu: self.mcpu.clone(),
            triple: self.mtriple.clone().or(self.march.clone()),
            features: self.mattr.clone(),
            short_pointers: self.nvptx_short_ptr,
            file_type: match self.filetype {
                Form::Asm => FileType::Assembly,
                Form::Obj => FileType::Object,
                Form::Hsaco => FileType::CodeObject,
            },
            options: Options {
                opt_level: self.level,
                contract_fast: self.fp_contract == Contraction::Fast,
                ..Options::default()
            },
            threads: self.threads.into(),
        }
    }

    fn output_path(&self, cpu: &str) -> PathBuf {
        let extension = match self.filetype {
            _ if self.stop_after.is_some() => "stopped.mlir",
            Form::Asm if Vendor::of_cpu(cpu) == Vendor::Nvidia => "ptx",
            Form::Asm => "s",
            Form::Obj => "o",
            Form::Hsaco => "hsaco",
        };
        let beside_input =
            || if self.input.as_os_str() == "-" { self.input.clone() } else { self.input.with_extension(extension) };
        self.output.clone().unwrap_or_else(beside_input)
    }
}

/// The number of steps up to and with `PASS` or `PASS,N`.
fn steps_through(steps: &[Step], place: &str) -> Result<usize, String> {
    let (name, run) = place.split_once(',').unwrap_or((place, "1"));
    let mut runs = (1..).zip(steps).filter(|(_, step)| step.pass.name == name).map(|(count, _)| count);
    let found = run.parse::<usize>().ok().and_then(|run| runs.nth(run.checked_sub(1)?));
    found.ok_or_else(|| format!("error: the pipeline has no pass `{place}`; -print-pipeline lists them"))
}

fn compile(flags: &Flags, timings: Option<&Timings>) -> Result<(), Box<dyn std::error::Error>> {
    let compiler = Compiler::new(flags.settings())?;
    let (name, bytes) = (files::display_name(&flags.input), files::read(&flags.input)?);
    let source = compiler.decode(&name, &bytes)?;
    let mut unit = compiler.read(source, timings)?;
    let mut steps = compiler.pipeline(&unit)?;
    if flags.print_pipeline {
        let names: String = steps.iter().flat_map(|step| [step.pass.name, "\n"]).collect();
        return Ok(files::write("-".as_ref(), names.as_bytes())?);
    }
    if let Some(path) = &flags.explain {
        files::write(path, explain::page(&compiler, source)?.as_bytes())?;
    }
    steps.truncate(flags.stop_after.as_ref().map_or(Ok(steps.len()), |place| steps_through(&steps, place))?);
    let steps = &steps[flags.start_after.as_ref().map_or(Ok(0), |place| steps_through(&steps, place))?..];

    let manager = compiler.pass_manager(unit.backend.as_deref(), timings);
    let outcome = if flags.verify_each {
        manager.run_verified(&mut unit.module, steps)
    } else {
        manager.run(&mut unit.module, steps)
    };
    outcome.map_err(|error| Error::new(&error, &unit.module.cx, source))?;
    let path = flags.output_path(unit.require_backend()?.name());
    if flags.stop_after.is_some() {
        return Ok(files::write(
            &path,
            text::print(&unit.module, PrintOptions { positions: true, ..PrintOptions::default() }).as_bytes(),
        )?);
    }
    let output = Timings::measure(timings, "emit", || compiler.emit(&unit, source))?;
    if flags.report {
        output.kernels.iter().for_each(|kernel| eprintln!("{}", report::resources(kernel)));
    }
    Ok(Timings::measure(timings, "write", || files::write_compiled(&path, &output.bytes))?)
}

/// The system allocator hands memory back between functions, and faults it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let flags: Flags = arguments::parse();
    let timings = flags.time_passes.then(Timings::default);
    let outcome = (0..flags.time_compilations).try_for_each(|_| compile(&flags, timings.as_ref()));
    timings.inspect(|timings| eprint!("{timings}"));
    finish(outcome.map_err(|error| error.to_string()))
}
