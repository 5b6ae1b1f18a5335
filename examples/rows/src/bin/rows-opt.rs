//! `stepwell-opt`, with the `rows` dialect, its pass and its rules.

fn main() -> std::process::ExitCode {
    stepwell_cli::opt::main("rows-opt", &[&rows::dialect::DIALECT], &[rows::lower::LOWER_ROWS], &rows::simplify::RULES)
}
