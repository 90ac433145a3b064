//! A file that is mapped into memory, so that each store outlives any kind of death.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::AtomicU64;

const WORD_BYTES: usize = 8;

pub(crate) struct SharedFile {
    start: *mut u8,
    words: usize,
}

// SAFETY: it owns its mapping, which belongs to no thread.
unsafe impl Send for SharedFile {}

impl SharedFile {
    /// A new file of so many zero words. They are written, so that a full disk is an error now and not a
    /// signal later.
    pub(crate) fn create(path: &Path, words: usize) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).create(true).truncate(true).open(path)?;
        io::copy(&mut io::repeat(0).take((words * WORD_BYTES) as u64), &mut file)?;
        Ok(Self { start: super::map_file(&file, words * WORD_BYTES)?, words })
    }

    /// All the whole words of a file that exists.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let words = file.metadata()?.len() as usize / WORD_BYTES;
        Ok(Self { start: super::map_file(&file, words * WORD_BYTES)?, words })
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, has this length, and lasts as long as `self`.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.words) }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and nothing else in the process borrows it.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.words * WORD_BYTES) }
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        unsafe { super::unmap_file(self.start, self.words * WORD_BYTES) }
    }
}
