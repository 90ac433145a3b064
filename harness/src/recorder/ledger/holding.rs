//! Follows how much one site holds from call to call, which tells a leak from a bounded store.

use crate::protocol::{History, Retention};

#[derive(Default)]
pub struct Holding {
    blocks: u64,
    bytes: u64,
    /// The most that the site has held.
    record: u64,
    /// The measured calls that broke the record, and those that allocated.
    records: Rhythm,
    allocations: Rhythm,
    freed_by_later_call: u64,
    handed_over: u64,
    shrinks: u64,
    shrunk_from: u64,
    /// The latest call that one of its freed blocks was from.
    newest_freed: Option<u32>,
    /// The earliest call that one of its surviving blocks is from.
    oldest_live: Option<u32>,
}

/// The measured calls in which something happened.
#[derive(Default)]
struct Rhythm {
    calls: u64,
    /// Counted from 1.
    last: u64,
    longest_gap: u64,
}

impl Rhythm {
    fn add(&mut self, measured_call: Option<u64>) {
        if let Some(call) = measured_call.map(|call| call + 1).filter(|&call| call > self.last) {
            *self = Self {
                calls: self.calls + 1,
                last: call,
                longest_gap: self.longest_gap.max(call - self.last),
            };
        }
    }

    /// A buffer that doubles waits twice as long each time, so only a longer silence is an end.
    fn has_stopped(&self, measured_calls: u64) -> bool {
        measured_calls.saturating_sub(self.last) > 3 * self.longest_gap
    }
}

/// What a site's record is kept in.
#[derive(Clone, Copy)]
pub enum Unit {
    Blocks,
    Bytes,
}

impl Holding {
    /// Adds a block. `measured_call` is counted from 0 without the warm-up.
    pub fn add(&mut self, size: u64, unit: Unit, measured_call: Option<u64>) {
        self.blocks += 1;
        self.bytes += size;
        self.allocations.add(measured_call);
        let held = match unit {
            Unit::Blocks => self.blocks,
            Unit::Bytes => self.bytes,
        };
        if held > self.record {
            self.record = held;
            self.records.add(measured_call);
        }
    }

    pub fn remove(&mut self, size: u64, from_call: u32) {
        self.blocks = self.blocks.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(size);
        self.newest_freed = self.newest_freed.max(Some(from_call));
    }

    /// Notes that a measured call has given a block of another size this one.
    pub fn resized(&mut self, old_size: u64, size: u64) {
        if size < old_size {
            self.shrinks += 1;
            self.shrunk_from = self.shrunk_from.max(old_size);
        }
    }

    pub fn freed_by_later_call(&mut self) {
        self.freed_by_later_call += 1;
    }

    pub fn handed_over(&mut self) {
        self.handed_over += 1;
    }

    /// Nothing, if no measured call allocated here.
    pub fn history(&self, measured_calls: u64) -> Option<History> {
        (self.allocations.calls > 0).then(|| History {
            calls: self.allocations.calls,
            last_call: self.allocations.last,
            has_stopped: self.allocations.has_stopped(measured_calls),
            keeps_growing: self.records.calls >= 3 && !self.records.has_stopped(measured_calls),
            freed_by_later_call: self.freed_by_later_call,
            handed_over: self.handed_over,
            shrinks: self.shrinks,
            shrunk_from: self.shrunk_from,
        })
    }

    /// Notes a block that is live after the last call.
    pub fn survives(&mut self, from_call: u32) {
        self.oldest_live = Some(self.oldest_live.map_or(from_call, |oldest| oldest.min(from_call)));
    }

    pub fn retention(&self, measured_calls: u64) -> Retention {
        if self.records.calls >= 2 && self.records.last > measured_calls / 2 {
            Retention::Rising
        } else if self.newest_freed.is_some() && self.oldest_live > self.newest_freed {
            Retention::Latest
        } else {
            Retention::Other
        }
    }
}
