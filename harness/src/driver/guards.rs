//! Starts what a request asks for beside allocations: fixed seeds, and the count of system calls.

use super::{exchange, fail};
use crate::protocol::{Failure, Request};
use crate::recorder::Recorder;
use std::sync::OnceLock;

/// The recorder, once it counts system calls.
static COUNTING_SYSCALLS: OnceLock<&'static dyn Recorder> = OnceLock::new();

/// Comes after the start of any watching, and before any code of the user's.
pub(crate) fn start(recorder: &'static dyn Recorder, request: &Request) {
    if let Some(seed) = request.seed {
        if !recorder.fix_seeds(seed.value) && seed.is_required {
            fail(Failure::SeedsNotFixed);
        }
    }
    if request.counts_syscalls == Some(true) {
        let all_threads = match &request.watching {
            Some(watching) => watching.watches.iter().any(|watch| watch.all_threads),
            None => request.all_threads,
        };
        if !recorder.count_syscalls(&exchange::path(""), all_threads) {
            fail(Failure::Harness("could not make a file for the system calls; is the disk full?".into()));
        }
        COUNTING_SYSCALLS.get_or_init(|| recorder);
    }
}

/// Makes system calls of the harness's own while a window may be open. `work` allocates nothing.
pub(super) fn without_counting(work: impl FnOnce()) {
    match COUNTING_SYSCALLS.get() {
        Some(recorder) => recorder.uncounted(work),
        None => work(),
    }
}
