//! Follows how much one site holds from call to call, which tells a leak from a bounded store.

use crate::protocol::Retention;

#[derive(Default)]
pub struct Holding {
    blocks: u64,
    bytes: u64,
    /// The most that the site has held.
    record: u64,
    /// The latest measured call that broke the record, and how many have.
    record_call: Option<u64>,
    record_calls: u64,
    /// The latest call that one of its freed blocks was from.
    newest_freed: Option<u32>,
    /// The earliest call that one of its surviving blocks is from.
    oldest_live: Option<u32>,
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
        let held = match unit {
            Unit::Blocks => self.blocks,
            Unit::Bytes => self.bytes,
        };
        if held > self.record {
            self.record = held;
            self.record_calls += u64::from(measured_call != self.record_call);
            self.record_call = measured_call;
        }
    }

    pub fn remove(&mut self, size: u64, from_call: u32) {
        self.blocks = self.blocks.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(size);
        self.newest_freed = self.newest_freed.max(Some(from_call));
    }

    /// Notes a block that is live after the last call.
    pub fn survives(&mut self, from_call: u32) {
        self.oldest_live = Some(self.oldest_live.map_or(from_call, |oldest| oldest.min(from_call)));
    }

    pub fn retention(&self, measured_calls: u64) -> Retention {
        let is_recent = self.record_call.is_some_and(|call| call >= measured_calls / 2);
        if self.record_calls >= 2 && is_recent {
            Retention::Rising
        } else if self.newest_freed.is_some() && self.oldest_live > self.newest_freed {
            Retention::Latest
        } else {
            Retention::Other
        }
    }
}
