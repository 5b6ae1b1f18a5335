//! Runs passes on MLIR or LLVM IR, and prints MLIR.

fn main() -> std::process::ExitCode {
    stepwell_cli::opt::main("stepwell-opt", &[], &[], &[])
}
