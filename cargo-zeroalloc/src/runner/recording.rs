//! The counters and the journal that one watched process left behind.

use super::SyscallLog;
use crate::support::sys;
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use zeroalloc_harness::protocol::{
    COUNTERS_FILE, Count, Process, Record, Tally, WatchOutcome, Wire, journal_file,
};

const WORD_BYTES: usize = 8;
const DAMAGED: &str = "the record of the calls is damaged";

pub struct Recording {
    folder: PathBuf,
    pub process: Process,
    /// One for each watch of the request.
    pub counts: Vec<Counts>,
    /// Unset if the process was killed, or is a harness binary.
    pub outcome: Option<WatchOutcome>,
    /// Set if it counted them.
    pub syscalls: Option<SyscallLog>,
}

/// One watch's counters.
#[derive(Clone, Copy)]
pub struct Counts {
    pub begun: u64,
    pub warmup: u64,
    /// The measured calls that ended. Unless the request made the process count them, it is 1 for any number.
    pub ended: u64,
    /// This and the rest cover the calls that have no record in the journal.
    pub warmup_allocs: u64,
    pub allocating_calls: u64,
    pub total: Tally,
    pub max: Tally,
    pub forked_driver_calls: u64,
    /// Whether a call began inside the program's own allocator.
    pub is_in_allocator: bool,
}

impl Recording {
    /// Nothing, if the process never began to watch.
    pub(super) fn read(folder: &Path, outcome: Option<WatchOutcome>) -> Result<Option<Self>> {
        let Some(first_part) = read_part(folder, 0)? else { return Ok(None) };
        if first_part.is_empty() {
            return Ok(None);
        }
        let Some(Record::Started(mut process)) = Record::take(&mut &first_part[..]) else { bail!(DAMAGED) };
        process.executable = sys::path_from_process(&process.executable).to_string_lossy().into_owned();
        let file = std::fs::read(folder.join(COUNTERS_FILE)).context(DAMAGED)?;
        let words = Vec::from_iter(file.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)));
        let counts = words.as_chunks().0.iter().map(Counts::of_row).collect::<Result<_>>()?;
        Ok(Some(Self {
            folder: folder.to_owned(),
            process,
            counts,
            outcome,
            syscalls: SyscallLog::read(folder)?,
        }))
    }

    /// Visits the journal's records in order. Only one part of it is in memory at a time.
    pub fn replay(&self, mut visit: impl FnMut(Record)) -> Result<()> {
        for part in 0.. {
            let Some(records) = read_part(&self.folder, part)? else { break };
            let mut rest = &records[..];
            while !rest.is_empty() {
                visit(Record::take(&mut rest).context(DAMAGED)?);
            }
        }
        Ok(())
    }
}

impl Counts {
    fn of_row(row: &[u64; Count::WORDS]) -> Result<Self> {
        ensure!(
            row[Count::Lost as usize] == 0,
            "a process could not record all its calls; is the disk full?"
        );
        let tally = |first: Count| {
            let figure = |offset| row[first as usize + offset];
            Tally { allocs: figure(0), reallocs: figure(1), bytes: figure(2), frees: figure(3) }
        };
        // Calls that never ended are taken for one. A child of `fork` may take away what its parent did too.
        let mut pending = tally(Count::Pending);
        for figure in [&mut pending.allocs, &mut pending.reallocs, &mut pending.bytes, &mut pending.frees] {
            *figure = figure.cast_signed().max(0).cast_unsigned();
        }
        Ok(Self {
            is_in_allocator: row[Count::InAllocator as usize] != 0,
            begun: row[Count::Begun as usize],
            warmup: row[Count::Warmup as usize],
            ended: row[Count::Ended as usize],
            warmup_allocs: row[Count::WarmupAllocs as usize],
            allocating_calls: row[Count::AllocatingCalls as usize] + u64::from(pending.allocs > 0),
            total: tally(Count::Total) + pending,
            max: tally(Count::Max).max(pending),
            forked_driver_calls: row[Count::ForkedDriverCalls as usize],
        })
    }
}

/// The records in one part of the journal, if the process got that far.
fn read_part(folder: &Path, part: usize) -> Result<Option<Vec<u8>>> {
    let file = match std::fs::read(folder.join(journal_file(part))) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        file => file.context("could not read the record of the calls")?,
    };
    // A process may be killed while it makes the file.
    let Some((length, records)) = file.split_first_chunk::<WORD_BYTES>() else { return Ok(None) };
    Ok(Some(records.get(..u64::from_ne_bytes(*length) as usize).context(DAMAGED)?.to_vec()))
}
