//! Reading inputs and writing outputs, where `-` is the standard stream.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use stepwell_ir::limits;
use tempfile::NamedTempFile;

fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// The name that diagnostics give an input.
pub fn display_name(path: &Path) -> String {
    if is_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// The bytes of an input, up to one more than the readers accept.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let read = || {
        let (limit, mut bytes) = (limits::SOURCE_BYTES as u64 + 1, Vec::new());
        if is_stream(path) {
            io::stdin().take(limit).read_to_end(&mut bytes)?;
        } else {
            let file = File::open(path)?;
            bytes.reserve(file.metadata()?.len().min(limit) as usize + 1);
            file.take(limit).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    read().map_err(|error: io::Error| format!("error: cannot read `{}`: {error}", display_name(path)))
}

/// Writes an output whole, or leaves what was there.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    write_with(path, bytes, rename)
}

/// As [`write`], for what can be compiled again: like a new file, it may be empty after a power cut.
pub fn write_compiled(path: &Path, bytes: &[u8]) -> Result<(), String> {
    write_with(path, bytes, swap)
}

/// Gives a finished file its name, in one step.
type Commit = fn(NamedTempFile, &Path) -> io::Result<()>;

fn rename(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    Ok(staged.persist(path).map(drop)?)
}

/// ext4 sends a file to the disk when it is renamed over another, which costs as much as compiling a small kernel.
fn swap(staged: NamedTempFile, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, staged.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
            return staged.close();
        }
    }
    rename(staged, path)
}

fn write_with(path: &Path, bytes: &[u8], commit: Commit) -> Result<(), String> {
    let written = if is_stream(path) { io::stdout().lock().write_all(bytes) } else { replace(path, bytes, commit) };
    written.map_err(|error| format!("error: cannot write `{}`: {error}", path.display()))
}

/// The open descriptor that a path such as `/dev/stdout` or `/dev/fd/3` leads to.
fn descriptor(path: &Path) -> Option<u32> {
    const MAX_LINKS: usize = 40;
    let descriptors = fs::canonicalize("/dev/fd").ok()?;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let is_listed =
        |link: &PathBuf| link.parent().and_then(|folder| fs::canonicalize(folder).ok()).as_ref() == Some(&descriptors);
    std::iter::successors(Some(path.to_owned()), follow)
        .take(MAX_LINKS)
        .find(is_listed)?
        .file_name()?
        .to_str()?
        .parse()
        .ok()
}

fn replace(path: &Path, bytes: &[u8], commit: Commit) -> io::Result<()> {
    let existing = fs::symlink_metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // Whoever opened the descriptor goes on writing to that file, from where we leave off.
        match descriptor(path) {
            Some(1) => return io::stdout().lock().write_all(bytes),
            Some(2) => return io::stderr().lock().write_all(bytes),
            Some(_) => return File::options().append(true).open(path)?.write_all(bytes),
            None => {}
        }
        // A link keeps pointing where it did, and a device or a pipe cannot be renamed over.
        return match fs::canonicalize(path) {
            Ok(target) if target.is_file() => replace(&target, bytes, commit),
            _ => fs::write(path, bytes),
        };
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut staged = tempfile::Builder::new().make_in(folder, |staged| File::create_new(staged))?;
    staged.write_all(bytes)?;
    if let Some(existing) = existing
        && existing.permissions() != staged.as_file().metadata()?.permissions()
    {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    commit(staged, path)
}
