//! As much of a shell as `RUN:` lines need: `|`, `&&`, `not`, `<`, `>`, `2>&1`, our tools, `FileCheck` and `diff`.
//!
//! `%s` is the test's file, `%S` its folder and `%t` a temporary path.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::file_check;

type Outcome<T> = Result<T, String>;

pub fn run_all(file: &Path, lines: &[String]) -> Outcome<()> {
    let scratch = tempfile::tempdir().map_err(|error| error.to_string())?;
    let places = [("%s", file), ("%S", file.parent().unwrap_or(file)), ("%t", &scratch.path().join("t"))];
    let fill =
        |word: String| places.iter().fold(word, |word, (mark, path)| word.replace(mark, &path.to_string_lossy()));
    for line in lines {
        let words: Vec<_> = shlex::split(line).ok_or("a RUN line has an open quote")?.into_iter().map(fill).collect();
        for pipeline in words.split(|word| word == "&&") {
            let output = pipeline
                .split(|word| word == "|")
                .try_fold(Vec::new(), |input, words| run(words, input, scratch.path()));
            output.map_err(|error| format!("RUN:{line}\n{error}"))?;
        }
    }
    Ok(())
}

fn read(path: &str) -> Outcome<Vec<u8>> {
    fs::read(path).map_err(|error| format!("{path}: {error}"))
}

/// Runs one command of a pipeline, and gives its output.
fn run(words: &[String], mut input: Vec<u8>, scratch: &Path) -> Outcome<Vec<u8>> {
    let (mut arguments, mut words) = (Vec::new(), words.iter().map(String::as_str));
    let (mut must_fail, mut merges_errors, mut target) = (false, false, None);
    while let Some(word) = words.next() {
        match word {
            "not" if arguments.is_empty() => must_fail = true,
            "2>&1" => merges_errors = true,
            "<" => input = read(words.next().unwrap_or(""))?,
            ">" => target = words.next(),
            _ => arguments.push(word),
        }
    }
    let built_in = |outcome: Outcome<()>| (outcome.is_ok(), Vec::new(), outcome.err().unwrap_or_default().into_bytes());
    let (succeeded, mut output, errors) = match arguments[..] {
        ["FileCheck", ref arguments @ ..] => built_in(file_check::main(arguments, &String::from_utf8_lossy(&input))),
        ["diff" | "cmp", first, second] => {
            let [first, second] = [first, second].map(|path| if path == "-" { Ok(input.clone()) } else { read(path) });
            built_in(if first? == second? { Ok(()) } else { Err("the files differ".to_owned()) })
        }
        [tool, ref arguments @ ..] if tool.starts_with("stepwell-") => run_tool(tool, arguments, &input, scratch)?,
        _ => return Err(format!("a RUN line cannot use `{}`", arguments.join(" "))),
    };
    if succeeded == must_fail {
        let verb = if must_fail { "should have failed" } else { "failed" };
        return Err(format!("`{}` {verb}\n{}", arguments[0], String::from_utf8_lossy(&errors)));
    }
    if merges_errors {
        output.extend(errors);
    }
    match target {
        Some(path) => fs::write(path, output).map(|()| Vec::new()).map_err(|error| format!("{path}: {error}")),
        None => Ok(output),
    }
}

/// Whether the tool succeeded, its output and its errors. A crash is neither success nor failure.
fn run_tool(tool: &str, arguments: &[&str], input: &[u8], scratch: &Path) -> Outcome<(bool, Vec<u8>, Vec<u8>)> {
    let program = Path::new(env!("CARGO_BIN_EXE_stepwell-opt")).with_file_name(tool);
    let (stdin, mut command) = (scratch.join("stdin"), Command::new(program));
    command
        .args(arguments)
        .args((tool == "stepwell-opt" && !arguments.contains(&"--verify-each")).then_some("--verify-each"));
    let done = fs::write(&stdin, input).and_then(|()| command.stdin(File::open(&stdin)?).output());
    let done = done.map_err(|error| format!("{tool}: {error}"))?;
    match done.status.code() {
        Some(code @ 0..=2) => Ok((code == 0, done.stdout, done.stderr)),
        _ => Err(format!("`{tool}` crashed\n{}", String::from_utf8_lossy(&done.stderr))),
    }
}
