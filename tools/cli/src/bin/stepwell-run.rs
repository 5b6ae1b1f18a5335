//! Runs a kernel on the IR interpreter, a simulator or an NVIDIA card.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, ValueEnum};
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

fn run(options: &Options) -> Result<(), String> {
    let in_launch = |error| format!("{}: error: {error}", files::display_name(&options.launch));
    let folder = options.launch.parent().unwrap_or(Path::new(""));
    let mut file = LaunchFile::parse(&files::read(&options.launch)?, folder).map_err(in_launch)?;
    (file.launch.budget, file.launch.is_pedantic) = (options.max_instructions, options.pedantic);
    let (name, program) = (files::display_name(&options.program), files::read(&options.program)?);
    let device = match options.device {
        DeviceName::Sim => Device::Simulator,
        DeviceName::Cuda => Device::Cuda,
    };
    let (launch, mut buffers) = file.parts();
    let stats = stepwell_sim::run(&program, device, launch, &mut buffers).map_err(|error| error.render(&name))?;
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
    finish(run(&Options::parse_from(arguments::with_double_dashes(&Options::command()))))
}
