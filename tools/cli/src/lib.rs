//! The command-line tools as library functions.

pub mod arguments;
pub mod explain;
pub mod files;
pub mod interpret;
pub mod opt;
pub mod report;

use std::process::ExitCode;

/// Prints a tool's error, if any, and gives its exit status.
pub fn finish(outcome: Result<(), String>) -> ExitCode {
    outcome.map_or_else(
        |message| {
            eprintln!("{message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
