//! Linux and macOS.

pub mod process_group;

pub use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::SystemTime;
use tempfile::Builder;

/// The variable through which `cargo run` tells the loader where shared libraries are.
pub const LIBRARY_PATH: &str =
    if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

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

/// The number and name of the signal that ended a process, if one did.
pub fn fatal_signal(status: ExitStatus) -> Option<(i32, &'static str)> {
    let number = status.signal()?;
    Some((number, Signal::try_from(number).map_or("unknown", Signal::as_str)))
}

/// Runs a program in this process's place. It returns only if the program cannot be started.
pub fn hand_over(command: &mut Command) -> io::Result<ExitStatus> {
    Err(command.exec())
}
