//! Command lines in LLVM's style, where a long flag may have one dash or two.

use std::ffi::OsString;

use clap::Command;

/// The process's arguments, with a second dash on each long flag of `command` that has only one.
pub fn with_double_dashes(command: &Command) -> Vec<OsString> {
    let is_long = |name: &str| {
        matches!(name, "help" | "version") || command.get_arguments().any(|arg| arg.get_long() == Some(name))
    };
    let respell = |argument: OsString| match argument.to_str().and_then(|text| text.strip_prefix('-')) {
        Some(flag) if flag.split('=').next().is_some_and(is_long) => format!("--{flag}").into(),
        _ => argument,
    };
    std::env::args_os().map(respell).collect()
}
