//! Checks the kernels of a range of seeds, and leaves a shrunk case for each kind of failure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, io};

use clap::Parser;
use stepwell::OptLevel;
use stepwell_fuzz::{Case, Compile, Configuration, Failure, Plan};

/// Compiles random kernels, and compares the simulators' results with the interpreter's.
#[derive(Parser)]
#[command(name = "stepwell-fuzz", version)]
struct Options {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many kernels to check
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Stop after this many seconds
    #[arg(long)]
    seconds: Option<u64>,
    /// Check only this processor
    #[arg(long, value_parser = ["sm_90", "gfx942"])]
    mcpu: Option<String>,
    /// Compile with llc-22, which tests the interpreter and the simulators
    #[arg(long)]
    llc: bool,
    /// Run the PTX on an NVIDIA card, which also tests NVIDIA's assembler
    #[arg(long, conflicts_with_all = ["llc", "mcpu"])]
    cuda: bool,
    /// How many failures of one kind to shrink and save
    #[arg(long, default_value_t = 3)]
    keep: usize,
    /// Where each saved failure gets a folder
    #[arg(long, value_name = "DIR", default_value = "fuzz-failures")]
    out: PathBuf,
}

/// The failure of a plan, with its kernel and, if it could be interpreted, its case.
fn failure_of(plan: &Plan, configuration: Configuration) -> Option<(Failure, String, Option<Case>)> {
    match Case::new(plan, configuration.cpu) {
        Ok(case) => case.check(configuration).err().map(|failure| (failure, case.text.clone(), Some(case))),
        Err((text, failure)) => Some((failure, text, None)),
    }
}

fn save_shrunk(plan: &Plan, configuration: Configuration, kind: &str, folder: &Path) -> io::Result<()> {
    let small =
        plan.clone().shrink(|plan| failure_of(plan, configuration).is_some_and(|(failure, ..)| failure.kind() == kind));
    let Some((failure, text, case)) = failure_of(&small, configuration) else { return Ok(()) };
    let flag = if case.as_ref().is_some_and(|case| case.short_pointers) { " -nvptx-short-ptr" } else { "" };
    println!(
        "{} ({} lines), {configuration}{flag}, {}: {}",
        folder.display(),
        text.lines().count(),
        failure.stage,
        failure.message
    );
    fs::create_dir_all(folder)?;
    fs::write(folder.join("kernel.ll"), text)?;
    case.map_or(Ok(()), |case| case.save_launch(folder))
}

fn main() -> ExitCode {
    let (options, start) = (Options::parse(), Instant::now());
    // A panic is reported as a failure, with its message.
    std::panic::set_hook(Box::new(|_| {}));
    let compilers: &[_] = match (options.llc, options.cuda) {
        (true, _) => &[Compile::Llc],
        (_, true) => &[Compile::OursOnCard(OptLevel::None), Compile::OursOnCard(OptLevel::Full)],
        _ => &[Compile::Ours(OptLevel::None), Compile::Ours(OptLevel::Full)],
    };
    let only = if options.cuda { Some("sm_90") } else { options.mcpu.as_deref() };
    let (mut kinds, mut checked) = (BTreeMap::<String, usize>::new(), 0);
    let has_time = |_: &u64| options.seconds.is_none_or(|seconds| start.elapsed() < Duration::from_secs(seconds));
    for seed in (options.seed..options.seed.saturating_add(options.count)).take_while(has_time) {
        let plan = Plan::new(seed);
        for cpu in ["sm_90", "gfx942"].into_iter().filter(|&cpu| only.is_none_or(|only| only == cpu)) {
            let case = Case::new(&plan, cpu);
            let fails = |configuration| {
                Some((
                    configuration,
                    case.as_ref()
                        .map_or_else(|(_, failure)| Some(failure.clone()), |case| case.check(configuration).err())?,
                ))
            };
            let Some((configuration, failure)) =
                compilers.iter().find_map(|&compile| fails(Configuration { cpu, compile }))
            else {
                continue;
            };
            let seen = kinds.entry(format!("{configuration}, {}", failure.kind())).or_default();
            *seen += 1;
            if *seen > options.keep {
                println!("seed {seed}, {configuration}, {}: {}", failure.stage, failure.message);
            }
            if *seen <= options.keep
                && let Err(error) =
                    save_shrunk(&plan, configuration, &failure.kind(), &options.out.join(format!("{seed}-{cpu}")))
            {
                eprintln!("error: cannot write to `{}`: {error}", options.out.display());
                return ExitCode::FAILURE;
            }
        }
        checked += 1;
    }
    kinds.iter().for_each(|(kind, count)| println!("{count:6} x {kind}"));
    println!("{} failures in {checked} kernels from seed {}", kinds.values().sum::<usize>(), options.seed);
    if kinds.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
