//! Appends records to mapped files, so that none is lost when the process is killed, and none stays in memory.

use crate::protocol::{journal_file, Record, Wire};
use crate::sys::SharedFile;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Release;

const WORD_BYTES: usize = 8;
/// Most processes write little, so the parts start small and double.
const FIRST_PART_WORDS: usize = 1 << 9;
const LARGEST_PART_WORDS: usize = 1 << 17;

pub(super) struct Journal {
    folder: PathBuf,
    parts: usize,
    part: Option<SharedFile>,
    /// The length of the records in the latest part.
    used: usize,
    /// The bytes of the latest record, kept for their capacity.
    buffer: Vec<u8>,
}

impl Journal {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), parts: 0, part: None, used: 0, buffer: Vec::new() }
    }

    pub(super) fn append(&mut self, record: &Record) -> io::Result<()> {
        self.buffer.clear();
        record.put(&mut self.buffer);
        let words = self.part.as_ref().map_or(0, |part| part.words().len());
        let part = match &mut self.part {
            Some(part) if WORD_BYTES + self.used + self.buffer.len() <= words * WORD_BYTES => part,
            full => {
                let needed = 1 + self.buffer.len().div_ceil(WORD_BYTES);
                let words = (2 * words).clamp(FIRST_PART_WORDS, LARGEST_PART_WORDS).max(needed);
                let part = SharedFile::create(&self.folder.join(journal_file(self.parts)), words)?;
                (self.parts, self.used) = (self.parts + 1, 0);
                full.insert(part)
            }
        };
        part.bytes_mut()[WORD_BYTES + self.used..][..self.buffer.len()].copy_from_slice(&self.buffer);
        self.used += self.buffer.len();
        part.words()[0].store(self.used as u64, Release);
        Ok(())
    }
}
