//! Runs passes on MLIR or LLVM IR, and prints MLIR.

/// The system allocator hands memory back between functions, and faults it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    stepwell_cli::opt::main("stepwell-opt", &[], &[], &[])
}
