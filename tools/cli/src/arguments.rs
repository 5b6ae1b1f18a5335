//! Command lines in LLVM's style, where a long flag may have one dash or two.

use std::ffi::OsString;

use clap::Command;
use clap_complete::Shell;

/// The process's arguments, with a second dash on each long flag of `command` that has only one.
///
/// `--completions=SHELL` alone prints that shell's completions for the command, and ends the process.
pub fn with_double_dashes(command: &Command) -> Vec<OsString> {
    let first = std::env::args_os().nth(1);
    if let Some(shell) = first.and_then(|flag| flag.to_str()?.strip_prefix("--completions=")?.parse::<Shell>().ok()) {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), command.get_name(), &mut script);
        std::process::exit(crate::files::write("-".as_ref(), &script).is_err().into());
    }
    let is_long = |name: &str| {
        matches!(name, "help" | "version") || command.get_arguments().any(|arg| arg.get_long() == Some(name))
    };
    let respell = |argument: OsString| match argument.to_str().and_then(|text| text.strip_prefix('-')) {
        Some(flag) if flag.split('=').next().is_some_and(is_long) => format!("--{flag}").into(),
        _ => argument,
    };
    std::env::args_os().map(respell).collect()
}
