//! Linux and macOS.

mod process_group;

pub use process_group::ProcessGroup;
pub use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;
use tempfile::Builder;

/// The variable through which `cargo run` tells the loader where shared libraries are.
pub const LIBRARY_PATH: &str =
    if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

pub const MAY_REFUSE_LINKS: bool = false;

/// Where the loader looks while that variable is unset. Setting it would hide these.
pub fn default_library_folders() -> Vec<PathBuf> {
    if !cfg!(target_os = "macos") {
        return Vec::new();
    }
    let own = std::env::var_os("HOME").map(|home| Path::new(&home).join("lib"));
    own.into_iter().chain(["/usr/local/lib", "/usr/lib"].map(PathBuf::from)).collect()
}

/// The file that a measured process calls by this path. One under Wine has the root as a drive.
pub fn path_from_process(path: &str) -> PathBuf {
    match path.trim_start_matches(r"\\?\").split_once(r":\") {
        Some((drive, rest)) if drive.len() == 1 => format!("/{}", rest.replace('\\', "/")).into(),
        _ => path.into(),
    }
}

/// Gives a temporary file the permissions that any new file would have.
pub fn with_usual_permissions<'a, 'b>(builder: &'a mut Builder<'b, 'b>) -> &'a mut Builder<'b, 'b> {
    builder.permissions(Permissions::from_mode(0o666))
}

/// The inode and the time of its last change, which no program can set.
pub fn file_identity(about: &Metadata) -> [u64; 3] {
    [about.ino(), about.ctime() as u64, about.ctime_nsec() as u64]
}

/// Sets a file's modification time, even if the file is read-only.
pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    File::open(path)?.set_modified(time)
}

/// A library's name for `LD_PRELOAD`.
///
/// The loader splits that list at spaces and colons, and expands `$`
/// (<https://man7.org/linux/man-pages/man8/ld.so.8.html>). A library with one in its path is named
/// through a file, which must stay open until it is loaded.
pub fn name_for_loader(library: &Path) -> io::Result<(String, Option<File>)> {
    let path = library.to_string_lossy();
    if !path.contains([' ', ':', '$', char::REPLACEMENT_CHARACTER]) {
        return Ok((path.into_owned(), None));
    }
    let file = File::open(library)?;
    Ok((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()), Some(file)))
}

/// How a process died, as the predicate of a sentence. Nothing, if it exited by itself.
pub fn violent_end(status: ExitStatus) -> Option<String> {
    let number = status.signal()?;
    let name = Signal::try_from(number).map_or("unknown", Signal::as_str);
    Some(format!("was killed by signal {number} ({name})"))
}

/// Runs a program in this process's place. It returns only if the program cannot be started.
pub fn hand_over(command: &mut Command) -> io::Result<ExitStatus> {
    Err(command.exec())
}

#[test]
fn a_path_from_wine_loses_its_drive() {
    assert_eq!(path_from_process(r"Z:\work\sim\tests.exe"), Path::new("/work/sim/tests.exe"));
    assert_eq!(path_from_process(r"/work/a:\b"), Path::new(r"/work/a:\b"));
}
