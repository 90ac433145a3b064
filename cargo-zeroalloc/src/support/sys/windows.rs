//! Windows.

use std::fs::File;
use std::io;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::SystemTime;
use tempfile::Builder;

/// The variable through which `cargo run` tells the loader where shared libraries are.
pub const LIBRARY_PATH: &str = "PATH";

/// Makes a symbolic link, which needs Developer Mode.
pub fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    if original.is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) }
}

pub fn with_usual_permissions<'a, 'b>(builder: &'a mut Builder<'b, 'b>) -> &'a mut Builder<'b, 'b> {
    builder
}

/// The time of creation. Stable Rust does not give a file's index.
pub fn file_identity(about: &std::fs::Metadata) -> [u64; 3] {
    [std::os::windows::fs::MetadataExt::creation_time(about), 0, 0]
}

pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    File::options().write(true).open(path)?.set_modified(time)
}

pub fn name_for_loader(library: &Path) -> io::Result<(String, Option<File>)> {
    Ok((library.to_string_lossy().into_owned(), None))
}

pub fn fatal_signal(_: ExitStatus) -> Option<(i32, &'static str)> {
    None
}

/// Runs a program to its end, because none can take this process's place.
pub fn hand_over(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

/// Children share the console, and so get its Ctrl-C themselves.
pub mod process_group {
    use std::process::Command;

    pub fn lead(_: &mut Command) {}

    pub fn ask_to_stop(leader: u32) {
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
    }

    pub fn kill(_: u32) {}

    pub fn has_members(_: u32) -> bool {
        false
    }

    pub struct Watched;

    impl Watched {
        pub fn new(_: u32) -> Self {
            Self
        }
    }
}
