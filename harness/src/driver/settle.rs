//! Waits for other threads to finish the work that they were handed.

use crate::recorder::Recorder;
use crate::sys::{self, OtherThreads};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(1);

/// How long to wait.
pub(super) struct Patience {
    /// How long other threads must be idle.
    pub quiet: Duration,
    /// When to stop waiting for threads that spin or keep allocating.
    pub longest: Duration,
}

/// Waits until other threads are idle. Returns false if they were still allocating in the second
/// half of the longest wait.
pub(super) fn wait(recorder: &dyn Recorder, patience: &Patience) -> bool {
    let start = Instant::now();
    let (mut tally, mut last_allocation, mut last_activity) = (recorder.others(), start, start);
    loop {
        let others = sys::other_threads();
        let (latest, now) = (recorder.others(), Instant::now());
        if latest.allocs != tally.allocs {
            last_allocation = now;
        }
        if latest != tally || others == OtherThreads::Active {
            last_activity = now;
        }
        tally = latest;
        if others == OtherThreads::None || now - last_activity >= patience.quiet {
            return true;
        }
        if now - start >= patience.longest {
            return last_allocation - start < patience.longest / 2;
        }
        std::thread::sleep(POLL);
    }
}
