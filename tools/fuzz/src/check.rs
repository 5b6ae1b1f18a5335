//! Runs a kernel on the interpreter and its compiled code on a simulator, and compares the buffers.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::process::Command;
use std::{fmt, fs, io};

use fastrand::Rng;
use serde_json::json;
use stepwell::ir::Source;
use stepwell::{Compiler, OptLevel, Settings};
use stepwell_interpreter::{Vendor, interpret};
use stepwell_sim::{Arg, Buffer, Device, Launch, Rounding};

use crate::Plan;
use crate::types::pick;
use crate::writer::{self, COUNTER_BYTES, INPUT_BYTES, OUTPUT_BYTES, SLOT};

const NAMES: [&str; 4] = ["in", "slots", "counters", "out"];
type Buffers = [Vec<u8>; 4];

/// What compiles a kernel.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Compile {
    /// stepwell.
    Ours(OptLevel),
    /// stepwell, with the PTX run on an NVIDIA card in place of the simulator.
    OursOnCard(OptLevel),
    /// LLVM 22, which tests the generator, the interpreter and the simulators against each other.
    Llc,
}

/// One way to compile a kernel.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Configuration {
    /// `sm_90` or `gfx942`.
    pub cpu: &'static str,
    /// The compiler.
    pub compile: Compile,
}

/// How a kernel went wrong.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Failure {
    /// The step that failed, such as "simulating".
    pub stage: &'static str,
    /// What it said.
    pub message: String,
}

/// A kernel for one processor, with what the interpreter makes of it.
pub struct Case {
    /// The LLVM IR.
    pub text: String,
    /// Whether it is compiled with `-nvptx-short-ptr`.
    pub short_pointers: bool,
    /// Whether the register allocator's checker runs. It is slow, so most cases go without.
    pub checks_allocation: bool,
    launch: Launch,
    before: Buffers,
    after: Buffers,
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = match self.compile {
            Compile::Ours(OptLevel::None) => "-O0",
            Compile::Ours(OptLevel::Full) => "-O3",
            Compile::OursOnCard(OptLevel::None) => "-O0 on a card",
            Compile::OursOnCard(OptLevel::Full) => "-O3 on a card",
            Compile::Llc => "with llc",
        };
        write!(f, "-mcpu={} {flag}", self.cpu)
    }
}

impl Failure {
    /// What stays the same while a failure shrinks: its stage, and the end of its first line without numbers.
    pub fn kind(&self) -> String {
        let cause = self.message.lines().next().and_then(|line| line.rsplit(": ").next()).unwrap_or("");
        let words: Vec<_> =
            cause.split(' ').filter(|word| !word.contains(|letter: char| letter.is_ascii_digit())).collect();
        format!("{}: {}", self.stage, words.join(" "))
    }
}

/// Runs a step, and turns its error or its panic into a failure.
fn attempt<T, E: ToString>(stage: &'static str, step: impl FnOnce() -> Result<T, E>) -> Result<T, Failure> {
    let message = match panic::catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
            format!("panic: {}", text.unwrap_or(""))
        }
    };
    Err(Failure { stage, message })
}

fn borrow(buffers: &mut Buffers) -> Vec<Buffer<'_>> {
    NAMES.iter().zip(buffers).map(|(name, bytes)| Buffer { name, bytes }).collect()
}

/// Bytes in which small numbers, the ends of ranges and ordinary floats are common.
fn contents(rng: &mut Rng, bytes: u32) -> Vec<u8> {
    let word = |_| match rng.u8(..8) {
        0 => rng.i32(-4..12) as u32,
        1 => pick(rng, &[0, 0, u32::MAX, 1 << 31, u32::MAX >> 1, 0x8000, 0xffff, 0x7f80_0000, 0x3c00_bc00]),
        2 => (rng.f32() * 64.0 - 32.0).to_bits(),
        _ => rng.u32(..),
    };
    (0..bytes / 4).map(word).flat_map(u32::to_le_bytes).collect()
}

fn with_llc(text: &str, cpu: &str) -> io::Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let run = |program: &str, arguments: &[&str]| {
        let output = Command::new(program).args(arguments).current_dir(&folder).output()?;
        if output.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&output.stderr))) }
    };
    fs::write(folder.path().join("kernel.ll"), text)?;
    if cpu == "gfx942" {
        run("llc-22", &["kernel.ll", "-mcpu=gfx942", "-filetype=obj"])?;
        run("ld.lld-22", &["-shared", "kernel.o", "-o", "code"])?;
    } else {
        run("llc-22", &["kernel.ll", "-mcpu=sm_90", "-mattr=+ptx87", "-o", "code"])?;
    }
    fs::read(folder.path().join("code"))
}

impl Case {
    /// Writes the plan's kernel for a processor, and interprets it before any pass.
    pub fn new(plan: &Plan, cpu: &str) -> Result<Self, (String, Failure)> {
        let (vendor, rng) = (Vendor::of_cpu(cpu), &mut Rng::with_seed(plan.seed));
        let (text, threads) = (writer::module(plan, vendor == Vendor::Amd), plan.threads * plan.groups);
        let outputs = plan.functions.last().map_or(0, |kernel| kernel.variables.len()) as u32 * OUTPUT_BYTES * threads;
        let before = [
            contents(rng, INPUT_BYTES),
            contents(rng, threads * SLOT),
            contents(rng, COUNTER_BYTES),
            vec![0; outputs as usize],
        ];
        let args = (0..NAMES.len())
            .map(|index| Arg::Buffer { index, offset: 0 })
            .chain(plan.biases.map(|bias| Arg::Bytes(bias.to_le_bytes().into())));
        let launch = Launch::new("fuzz", [plan.groups, 1, 1], [plan.threads, 1, 1], args.collect());
        let launch = Launch { reciprocals: pick(rng, &[Rounding::Nearest, Rounding::Up, Rounding::Down]), ..launch };
        let mut after = before.clone();
        let outcome = attempt("interpreting", || {
            let source = Source { name: "kernel.ll", text: &text };
            let module = Compiler::new(Settings::for_cpu(cpu))?.read(source, None)?.module;
            interpret(&module, vendor, &launch, &mut borrow(&mut after))
                .map_err(|error| stepwell::Error::new(&error, &module.cx, source))
        });
        match outcome {
            // A wide division takes some thousand instructions.
            Ok(stats) => Ok(Self {
                text,
                short_pointers: vendor == Vendor::Nvidia && plan.seed.is_multiple_of(4),
                checks_allocation: vendor == Vendor::Amd && plan.seed.is_multiple_of(16),
                launch: Launch { budget: 100_000 + 200 * stats.instructions, ..launch },
                before,
                after,
            }),
            Err(failure) => Err((text, failure)),
        }
    }

    /// Compiles and simulates the kernel, and compares the buffers with the interpreter's.
    pub fn check(&self, Configuration { cpu, compile }: Configuration) -> Result<(), Failure> {
        let source = Source { name: "kernel.ll", text: &self.text };
        let code = match compile {
            Compile::Ours(level) | Compile::OursOnCard(level) => attempt("compiling", || {
                let mut settings = Settings { short_pointers: self.short_pointers, ..Settings::for_cpu(cpu) };
                settings.options.opt_level = level;
                settings.features.extend(self.checks_allocation.then(|| "+check-allocation".into()));
                Compiler::new(settings)?.compile(source).map(|output| output.bytes)
            })?,
            Compile::Llc => attempt("compiling", || with_llc(&self.text, cpu))?,
        };
        let (launch, mut buffers) =
            (Launch { is_pedantic: compile != Compile::Llc, ..self.launch.clone() }, self.before.clone());
        let device = if matches!(compile, Compile::OursOnCard(_)) { Device::Cuda } else { Device::Simulator };
        attempt("simulating", || stepwell_sim::run(&code, device, &launch, &mut borrow(&mut buffers)))?;
        for ((name, got), wanted) in
            NAMES.iter().zip(&buffers).zip(&self.after).filter(|((_, got), wanted)| got != wanted)
        {
            if let Some(at) = got.iter().zip(wanted).position(|(got, wanted)| got != wanted) {
                return Err(Failure {
                    stage: "comparing",
                    message: format!("{name}[{at}] is {:#04x}, not {:#04x}: the values differ", got[at], wanted[at]),
                });
            }
        }
        Ok(())
    }

    /// Writes `launch.json` and its arrays, so that `stepwell-run` can repeat the case.
    pub fn save_launch(&self, folder: &Path) -> io::Result<()> {
        for ((name, before), after) in NAMES.iter().zip(&self.before).zip(&self.after) {
            npyz::to_file_1d(folder.join(format!("{name}.npy")), before.iter().copied())?;
            npyz::to_file_1d(folder.join(format!("{name}.expected.npy")), after.iter().copied())?;
        }
        let argument = |arg: &Arg| match arg {
            Arg::Buffer { index, .. } => {
                json!({"type": "buffer", "name": NAMES[*index], "file": format!("{}.npy", NAMES[*index])})
            }
            Arg::Bytes(bytes) => {
                json!({"type": "i32", "value": bytes.iter().rfold(0, |value, &byte| value << 8 | i32::from(byte))})
            }
        };
        let (Launch { kernel, grid, block, args, .. }, expect) =
            (&self.launch, NAMES.map(|name| json!({"name": name, "file": format!("{name}.expected.npy")})));
        let launch = json!({"kernel": kernel, "grid": grid, "block": block, "args": args.iter().map(argument).collect::<Vec<_>>(), "expect": expect});
        fs::write(folder.join("launch.json"), launch.to_string())
    }
}
