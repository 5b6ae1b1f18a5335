//! Runs every `.ll` and `.mlir` file with `RUN:` lines under a `tests` folder of the repository.
//!
//! `cargo test --test ir -- NAME` runs the files whose paths contain `NAME`.

mod file_check;
mod shell;

use std::path::{Path, PathBuf};
use std::{fs, io};

use libtest_mimic::{Arguments, Trial};

fn find_files(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        if path.is_dir() && name != "target" && name != "shared" && !name.as_encoded_bytes().starts_with(b".") {
            find_files(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "ll" || extension == "mlir") {
            found.push(path);
        }
    }
    Ok(())
}

/// The commands of a file. A line that ends in a backslash continues on the next `RUN:` line.
fn run_lines(text: &str) -> Vec<String> {
    let lines = text.lines().filter_map(|line| line.trim_start_matches([' ', '/', ';']).strip_prefix("RUN:"));
    let script: String =
        lines.map(|line| line.trim_end().strip_suffix('\\').map_or(format!("{line}\n"), str::to_owned)).collect();
    script.lines().map(str::to_owned).collect()
}

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in the repository");
    let mut files = Vec::new();
    find_files(root, &mut files)?;
    files.sort();
    let mut trials = vec![Trial::test("file_check", || Ok(file_check::test_itself()?))];
    for file in files {
        let name = file.strip_prefix(root).expect("the search starts at the root").to_owned();
        let commands = run_lines(&String::from_utf8_lossy(&fs::read(&file)?));
        if name.iter().any(|part| part == "tests") && !commands.is_empty() {
            trials.push(Trial::test(name.to_string_lossy(), move || Ok(shell::run_all(&file, &commands)?)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
