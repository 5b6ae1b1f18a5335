//! Command lines in LLVM's style, where a long flag may have one dash or two.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Command, Parser, value_parser};
use clap_complete::Shell;
use stepwell::OptLevel;

const COMPLETIONS: &str = "completions";

/// The process's arguments. Wrong usage, `--help` and `--completions` end the process.
pub fn parse<P: Parser>() -> P {
    P::from_arg_matches(&matches(P::command())).unwrap_or_else(|error| error.exit())
}

/// The same, for a command that has flags besides those of a [`Parser`].
pub fn matches(command: Command) -> ArgMatches {
    let completions = Arg::new(COMPLETIONS).long(COMPLETIONS).value_name("SHELL").value_parser(value_parser!(Shell));
    let mut command = command.arg(completions.exclusive(true).help("Print this tool's completions for a shell"));
    let is_long = |name: &str| {
        matches!(name, "help" | "version") || command.get_arguments().any(|arg| arg.get_long() == Some(name))
    };
    let respell = |argument: OsString| match argument.to_str().and_then(|text| text.strip_prefix('-')) {
        Some(flag) if flag.split('=').next().is_some_and(is_long) => format!("--{flag}").into(),
        _ => argument,
    };
    let arguments: Vec<_> = std::env::args_os().map(respell).collect();
    let matches = command.try_get_matches_from_mut(arguments).unwrap_or_else(|error| error.exit());
    if let Some(&shell) = matches.get_one::<Shell>(COMPLETIONS) {
        let (name, mut script) = (command.get_name().to_owned(), Vec::new());
        clap_complete::generate(shell, &mut command, name, &mut script);
        std::process::exit(crate::files::write("-".as_ref(), &script).is_err().into());
    }
    matches
}

/// Reads the value of `-O`.
pub fn opt_level(level: &str) -> Result<OptLevel, &'static str> {
    match level {
        "0" => Ok(OptLevel::None),
        "1" | "2" | "3" => Ok(OptLevel::Full),
        _ => Err("the levels are 0 to 3"),
    }
}
