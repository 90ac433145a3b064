//! Streams each call's shares to the calls file, so that memory does not grow with the number of calls.

use super::word_map::WordMap;
use crate::protocol::{CallRecord, HeapStep, SiteShare, Tally, Wire};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub(super) struct CallLog {
    /// The file, or the first error. Code inside the allocator cannot report one, so `close` does.
    file: io::Result<BufWriter<File>>,
    /// The current call's tally for each site.
    shares: WordMap<Option<u32>, Tally>,
    /// The current call's steps, if they are wanted.
    steps: Option<Vec<HeapStep>>,
    /// The bytes of the latest record, kept for their capacity.
    buffer: Vec<u8>,
}

impl CallLog {
    pub(super) fn create(path: &Path, logs_steps: bool) -> Self {
        let file = File::create(path).map(BufWriter::new);
        Self { file, shares: WordMap::default(), steps: logs_steps.then(Vec::new), buffer: Vec::new() }
    }

    /// One site's steps in one direction become one, which has the same peak.
    pub(super) fn add_step(&mut self, step: HeapStep) {
        let Some(steps) = &mut self.steps else { return };
        match steps.last_mut() {
            Some(last) if (last.site, last.is_release) == (step.site, step.is_release) => {
                last.bytes += step.bytes
            }
            _ => steps.push(step),
        }
    }

    pub(super) fn add(&mut self, site: Option<u32>, tally: Tally) {
        let share = self.shares.entry(site).or_default();
        *share = *share + tally;
    }

    /// Writes the call's record, unless it did nothing.
    pub(super) fn end_call(&mut self, call: u64) {
        if self.shares.is_empty() {
            return;
        }
        let shares = self.shares.drain().map(|(site, tally)| SiteShare { site: site.map(u64::from), tally });
        self.buffer.clear();
        let steps = self.steps.as_mut().map(std::mem::take);
        CallRecord { call, shares: shares.collect(), steps }.put(&mut self.buffer);
        let Ok(file) = &mut self.file else { return };
        if let Err(error) = file.write_all(&self.buffer) {
            self.file = Err(error);
        }
    }

    pub(super) fn close(self) -> io::Result<()> {
        self.file?.flush()
    }
}

#[test]
fn only_steps_of_one_site_in_one_direction_are_joined() {
    let mut log = CallLog::create(Path::new(""), true);
    for (site, bytes, is_release) in
        [(0, 8, false), (0, 16, false), (1, 4, false), (1, 4, true), (0, 8, true), (0, 16, true)]
    {
        log.add_step(HeapStep { site, bytes, is_release });
    }
    let steps =
        Vec::from_iter(log.steps.unwrap().iter().map(|step| (step.site, step.bytes, step.is_release)));
    assert_eq!(steps, [(0, 24, false), (1, 4, false), (1, 4, true), (0, 24, true)]);
}
