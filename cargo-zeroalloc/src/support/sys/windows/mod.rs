//! Windows.

mod process_group;

pub use process_group::ProcessGroup;

use std::fs::File;
use std::io;
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::SystemTime;
use tempfile::Builder;

/// The variable through which `cargo run` tells the loader where shared libraries are.
pub const LIBRARY_PATH: &str = "PATH";

/// A link to a file needs a privilege, and some file systems have no links at all.
pub const MAY_REFUSE_LINKS: bool = true;

/// The exceptions that commonly end a process, from
/// [`NTSTATUS`](https://learn.microsoft.com/openspecs/windows_protocols/ms-erref/596a1078-e883-4972-9bbc-49e60bebca55).
const CRASHES: [(u32, &str); 14] = [
    (0x8000_0002, "a misaligned access"),
    (0x8000_0003, "a breakpoint"),
    (0xC000_0005, "an access violation"),
    (0xC000_0006, "a page that could not be read"),
    (0xC000_0017, "a lack of memory"),
    (0xC000_001D, "an illegal instruction"),
    (0xC000_0094, "a division by zero"),
    (0xC000_0096, "a privileged instruction"),
    (0xC000_00FD, "a stack overflow"),
    (0xC000_0135, "a missing DLL"),
    (0xC000_0139, "a function that its DLL lacks"),
    (0xC000_0142, "a DLL that failed to start"),
    (0xC000_0374, "a corrupted heap"),
    (0xC000_0409, "an abort"),
];

pub fn default_library_folders() -> Vec<PathBuf> {
    Vec::new()
}

/// The file that a measured process calls by this path.
pub fn path_from_process(path: &str) -> PathBuf {
    dunce::simplified(Path::new(path)).to_owned()
}

/// Makes a symbolic link, which needs Developer Mode, or else for a folder a junction, which does not.
pub fn symlink(original: &Path, link: &Path) -> io::Result<()> {
    let made = if original.is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) };
    // Wine reports success, and makes nothing.
    match made.and_then(|()| link.symlink_metadata().map(drop)) {
        Err(_) if original.is_dir() && !link.exists() => {
            junction::create(original, link).inspect_err(|_| drop(std::fs::remove_dir(link)))
        }
        made => made,
    }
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

/// How a process died, as the predicate of a sentence. Nothing, if it exited by itself.
pub fn violent_end(status: ExitStatus) -> Option<String> {
    let code = status.code()?.cast_unsigned();
    let name = CRASHES.iter().find(|(known, _)| *known == code).map(|&(_, name)| name);
    // Any other error of the system's has the same first digits.
    let name = name.or((code >> 16 == 0xC000).then_some("an exception"))?;
    Some(format!("was ended by {name} ({code:#010X})"))
}

/// Runs a program to its end, because none can take this process's place.
pub fn hand_over(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}
