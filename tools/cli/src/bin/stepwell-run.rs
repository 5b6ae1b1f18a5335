//! Runs a kernel on the IR interpreter, a simulator or an NVIDIA card.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use stepwell::{Compiler, OptLevel, Settings};
use stepwell_cli::interpret::Session;
use stepwell_cli::{arguments, files, finish};
use stepwell_sim::{Device, Launch, LaunchFile, Stats};

/// Runs a GPU kernel and checks its results. Interprets LLVM IR and MLIR, and simulates PTX and gfx942 code objects.
#[derive(Parser)]
#[command(name = "stepwell-run", version)]
struct Options {
    /// A .ll, .mlir, .ptx or .hsaco file
    program: PathBuf,
    /// The JSON file that gives the kernel, the grid, the arguments and the expected results
    #[arg(long, value_name = "FILE")]
    launch: PathBuf,
    /// The processor whose warp size and intrinsics IR is run with
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Write each buffer to DIR/NAME.npy
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the instructions executed, and the cycles or the time, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// What runs the kernel
    #[arg(long, value_enum, default_value_t = DeviceName::Sim)]
    device: DeviceName,
    /// Stop with an error after this many instructions, each counted once for a warp
    #[arg(long, value_name = "N", default_value_t = Launch::BUDGET)]
    max_instructions: u64,
    /// On gfx942, also demand a wait between an LDS access and a barrier in the next iteration of a loop
    #[arg(long)]
    pedantic: bool,
    /// Compile the IR, run it after every pass, and name the first pass after which the results are wrong
    #[arg(long)]
    find_broken_pass: bool,
    /// How hard to optimise IR that is compiled
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = arguments::opt_level)]
    opt_level: OptLevel,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    /// The interpreter, or the simulator for the program's target
    Sim,
    /// The first NVIDIA card
    Cuda,
}

fn stats_json(stats: Stats) -> String {
    let mut entries = vec![format!("\"instructions\": {}", stats.instructions)];
    entries.extend(stats.cycles.map(|cycles| format!("\"cycles\": {cycles}")));
    entries.extend(stats.microseconds.map(|time| format!("\"microseconds\": {time:.3}")));
    format!("{{{}}}\n", entries.join(", "))
}

fn execute(options: &Options, file: &mut LaunchFile) -> Result<Stats, String> {
    let (name, program) = (files::display_name(&options.program), files::read(&options.program)?);
    let device = match options.device {
        DeviceName::Sim => Device::Simulator,
        DeviceName::Cuda => Device::Cuda,
    };
    let simulate = |code: &[u8], name: &str, file: &mut LaunchFile| {
        let (launch, mut buffers) = file.parts();
        stepwell_sim::run(code, device, launch, &mut buffers).map_err(|error| error.render(name))
    };
    if name.ends_with(".ptx") || stepwell_sim::is_machine_code(&program) {
        return if options.find_broken_pass {
            Err(format!("{name}: error: `--find-broken-pass` needs LLVM IR or MLIR"))
        } else {
            simulate(&program, &name, file)
        };
    }
    let mut settings = Settings { cpu: options.mcpu.clone(), ..Settings::default() };
    settings.options.opt_level = options.opt_level;
    let compiler = Compiler::new(settings).map_err(|error| error.to_string())?;
    let source = compiler.decode(&name, &program).map_err(|error| error.to_string())?;
    match device {
        _ if options.find_broken_pass => Session::read(&compiler, source)?.find_broken_pass(file, device),
        Device::Simulator => Session::read(&compiler, source)?.interpret(file),
        Device::Cuda => {
            simulate(&compiler.compile(source).map_err(|error| error.to_string())?.bytes, "<compiled>", file)
        }
    }
}

fn run(options: &Options) -> Result<(), String> {
    let in_launch = |error| format!("{}: error: {error}", files::display_name(&options.launch));
    let folder = options.launch.parent().unwrap_or(Path::new(""));
    let mut file = LaunchFile::parse(&files::read(&options.launch)?, folder).map_err(in_launch)?;
    (file.launch.budget, file.launch.is_pedantic) = (options.max_instructions, options.pedantic);
    let stats = execute(options, &mut file)?;
    if let Some(folder) = &options.out {
        std::fs::create_dir_all(folder)
            .map_err(|error| format!("error: cannot create `{}`: {error}", folder.display()))?;
        file.npy_files().try_for_each(|(name, bytes)| files::write(&folder.join(format!("{name}.npy")), &bytes))?;
    }
    if let Some(path) = &options.stats {
        files::write(path, stats_json(stats).as_bytes())?;
    }
    file.check().map_err(in_launch)
}

fn main() -> ExitCode {
    finish(run(&arguments::parse()))
}
