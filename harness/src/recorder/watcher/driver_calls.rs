//! Puts the device probe's driver calls in the journal, with the watched calls that they belong to.
//!
//! The probe then has nothing left to say at exit, when the driver may have shut down already.

use super::{active, open_calls};
use crate::protocol::{Count, DriverCalled, Record, SeenCall};
use crate::recorder::{Counter, Plain};
use std::sync::atomic::Ordering::Relaxed;

/// Gives the next index of a [`crate::protocol::DeviceEvent`] its driver function.
pub fn name_driver_function(name: &str) {
    let Some(watcher) = active() else { return };
    let record = Record::DriverFunction(name.to_owned());
    Plain::with_thread(|thread| watcher.with_blocks(thread, |blocks| blocks.journal.append(&record)));
}

/// Charges a driver call that this thread has made to the watched calls that are open.
pub fn record_driver_call(seen: &SeenCall) {
    let Some(watcher) = active() else { return };
    // The first thread to call the driver may well be a worker, and must not be taken for the test's own.
    watcher.has_test_thread.store(true, Relaxed);
    Plain::with_thread(|thread| {
        let mut charged = Vec::new();
        for call in open_calls(thread) {
            call.is_in_journal.set(true);
            charged.extend(call.watch.get().map(|watch| (watch, call.number.get())));
        }
        charged.extend(watcher.calls_on_other_threads(thread).map(|(watch, charge)| (watch, charge.call)));
        for (watch, call) in charged {
            if watcher.is_forked.load(Relaxed) {
                watch.row.add(Count::ForkedDriverCalls, 1);
            }
            let called = DriverCalled { watch: watch.index as u64, call, seen: seen.clone() };
            watcher.with_blocks(thread, |blocks| blocks.journal.append(&Record::DriverCalled(called)));
        }
    });
}
