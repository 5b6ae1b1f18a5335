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
    /// Save every kernel before it is checked
    #[arg(long)]
    save: bool,
    /// Where each saved kernel gets a folder
    #[arg(long, value_name = "DIR", default_value = "fuzz-failures")]
    out: PathBuf,
}

fn failure_of(plan: &Plan, configuration: Configuration) -> Option<Failure> {
    Case::new(plan, configuration.cpu).map_or_else(|(_, failure)| Some(failure), |case| case.check(configuration).err())
}

/// Writes a plan's kernel and, if it can be interpreted, its launch.
fn save(plan: &Plan, cpu: &str, folder: &Path) {
    let case = Case::new(plan, cpu);
    let text = case.as_ref().map_or_else(|(text, _)| text, |case| &case.text);
    let flag = if case.as_ref().is_ok_and(|case| case.short_pointers) { ", for -nvptx-short-ptr" } else { "" };
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("kernel.ll"), text)?;
        case.as_ref().map_or(Ok(()), |case| case.save_launch(folder))
    };
    match write() {
        Ok(()) => println!("{}: {} lines{flag}", folder.display(), text.lines().count()),
        Err(error) => eprintln!("error: cannot write to `{}`: {error}", folder.display()),
    }
}

impl Options {
    fn cpus(&self) -> impl Iterator<Item = &'static str> {
        let only = if self.cuda { Some("sm_90") } else { self.mcpu.as_deref() };
        ["sm_90", "gfx942"].into_iter().filter(move |&cpu| only.is_none_or(|only| only == cpu))
    }

    /// How a seed's kernel fails on each processor.
    fn failures(&self, plan: &Plan) -> Vec<(Configuration, Failure)> {
        let compilers: &[_] = match (self.llc, self.cuda) {
            (true, _) => &[Compile::Llc],
            (_, true) => &[Compile::OursOnCard(OptLevel::None), Compile::OursOnCard(OptLevel::Full)],
            _ => &[Compile::Ours(OptLevel::None), Compile::Ours(OptLevel::Full)],
        };
        let first_failure = |cpu| match Case::new(plan, cpu) {
            Ok(case) => compilers.iter().find_map(|&compile| {
                let configuration = Configuration { cpu, compile };
                Some((configuration, case.check(configuration).err()?))
            }),
            Err((_, failure)) => Some((Configuration { cpu, compile: compilers[0] }, failure)),
        };
        self.cpus().filter_map(first_failure).collect()
    }

    /// Checks one seed, and counts its failures by kind.
    fn check(&self, seed: u64, kinds: &Mutex<BTreeMap<String, usize>>) {
        let (plan, folder) = (Plan::new(seed), |cpu| self.out.join(format!("{seed}-{cpu}")));
        self.cpus().filter(|_| self.save).for_each(|cpu| save(&plan, cpu, &folder(cpu)));
        for (configuration, failure) in self.failures(&plan) {
            let kind = format!("{configuration}, {}", failure.kind());
            let seen = *kinds.lock().unwrap().entry(kind).and_modify(|seen| *seen += 1).or_insert(1);
            println!("seed {seed}, {configuration}, {}: {}", failure.stage, failure.message);
            if seen <= self.keep {
                // Shrinking takes hundreds of runs, which is minutes on a card, so the whole kernel is saved first.
                let (cpu, kind) = (configuration.cpu, failure.kind());
                save(&plan, cpu, &folder(cpu));
                let fails_alike = |plan: &Plan| failure_of(plan, configuration).is_some_and(|it| it.kind() == kind);
                save(&plan.clone().shrink(fails_alike), cpu, &folder(cpu).join("shrunk"));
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
