//! Checks the kernels of a range of seeds, and leaves a shrunk case for each kind of failure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use clap::Parser;
use rayon::prelude::*;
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
    /// How many threads check kernels; 0 is one for each core
    #[arg(short = 'j', value_name = "N", default_value_t = 1)]
    threads: usize,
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

impl Options {
    /// How a seed's kernel fails on each processor.
    fn failures(&self, plan: &Plan) -> Vec<(Configuration, Failure)> {
        let compilers: &[_] = match (self.llc, self.cuda) {
            (true, _) => &[Compile::Llc],
            (_, true) => &[Compile::OursOnCard(OptLevel::None), Compile::OursOnCard(OptLevel::Full)],
            _ => &[Compile::Ours(OptLevel::None), Compile::Ours(OptLevel::Full)],
        };
        let only = if self.cuda { Some("sm_90") } else { self.mcpu.as_deref() };
        let first_failure = |cpu| match Case::new(plan, cpu) {
            Ok(case) => compilers.iter().find_map(|&compile| {
                let configuration = Configuration { cpu, compile };
                Some((configuration, case.check(configuration).err()?))
            }),
            Err((_, failure)) => Some((Configuration { cpu, compile: compilers[0] }, failure)),
        };
        let cpus = ["sm_90", "gfx942"].into_iter().filter(|&cpu| only.is_none_or(|only| only == cpu));
        cpus.filter_map(first_failure).collect()
    }

    /// Checks one seed, and counts its failures by kind.
    fn check(&self, seed: u64, kinds: &Mutex<BTreeMap<String, usize>>) {
        let plan = Plan::new(seed);
        for (configuration, failure) in self.failures(&plan) {
            let kind = format!("{configuration}, {}", failure.kind());
            let seen = *kinds.lock().unwrap().entry(kind).and_modify(|seen| *seen += 1).or_insert(1);
            let folder = self.out.join(format!("{seed}-{}", configuration.cpu));
            if seen > self.keep {
                println!("seed {seed}, {configuration}, {}: {}", failure.stage, failure.message);
            } else if let Err(error) = save_shrunk(&plan, configuration, &failure.kind(), &folder) {
                eprintln!("error: cannot write to `{}`: {error}", folder.display());
            }
        }
    }
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let (options, start, kinds) = (Options::parse(), Instant::now(), Mutex::default());
    rayon::ThreadPoolBuilder::new().num_threads(options.threads).build_global().expect("threads can start");
    // A panic is reported as a failure, with its message.
    std::panic::set_hook(Box::new(|_| {}));
    let has_time = |_: &u64| options.seconds.is_none_or(|seconds| start.elapsed() < Duration::from_secs(seconds));
    let seeds = (options.seed..options.seed.saturating_add(options.count)).take_while(has_time);
    let checked = seeds.par_bridge().map(|seed| options.check(seed, &kinds)).count();
    let kinds = kinds.into_inner().unwrap();
    kinds.iter().for_each(|(kind, count)| println!("{count:6} x {kind}"));
    println!("{} failures in {checked} kernels from seed {}", kinds.values().sum::<usize>(), options.seed);
    if kinds.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
