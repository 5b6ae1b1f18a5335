//! The command-line tools, as their users run them.

mod files;
#[cfg(target_os = "linux")]
mod limits;
mod run;

use std::path::{Path, PathBuf};
use std::process::Command;

const LLC: &str = env!("CARGO_BIN_EXE_stepwell-llc");
const RUN: &str = env!("CARGO_BIN_EXE_stepwell-run");

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// What `stepwell-llc` writes for a file with this name and text.
fn compile(name: &str, text: &str, flags: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    let done = Command::new(LLC).current_dir(&folder).args([name, "-o", "-"]).args(flags.split(' ')).output().unwrap();
    assert!(done.status.success(), "{name} {flags}: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}
