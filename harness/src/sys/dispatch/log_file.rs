//! A file to which a signal handler can append, from any thread, and from a child of `fork`.

use super::exempt::syscall;
use std::fs::File;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::path::Path;

const WRITEV: u64 = 20;
const FCNTL: u64 = 72;
const F_DUPFD_CLOEXEC: u64 = 1030;
/// Just under the usual limit, so that the program's own files get the numbers that they would have had.
const HIGH_DESCRIPTOR: u64 = 1000;

/// Stays open until the process ends.
pub(crate) struct LogFile(u64);

impl LogFile {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path)?;
        // SAFETY: this copies a descriptor, and touches no memory.
        let copy = unsafe { syscall(FCNTL, &[file.as_raw_fd() as u64, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR]) };
        Ok(Self(u64::try_from(copy).unwrap_or_else(|_| file.into_raw_fd() as u64)))
    }

    /// Appends the parts as one piece, and says whether all were written.
    pub(crate) fn append(&self, parts: &[IoSlice<'_>]) -> bool {
        // SAFETY: an `IoSlice` has the layout of an `iovec`, and the kernel only reads them.
        let written = unsafe { syscall(WRITEV, &[self.0, parts.as_ptr() as u64, parts.len() as u64]) };
        usize::try_from(written) == Ok(parts.iter().map(|part| part.len()).sum())
    }
}
