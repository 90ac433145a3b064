//! Waits for other threads to finish the work that they were handed.

use crate::recorder::Recorder;
use crate::sys::{self, Activity, OtherThreads};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(1);

/// How long to wait.
pub(crate) struct Patience {
    /// How long other threads must be idle.
    pub quiet: Duration,
    /// When to stop waiting for threads that spin or keep allocating.
    pub longest: Duration,
}

impl Patience {
    /// For the wait after the last call.
    pub fn at_the_end(longest: Duration) -> Self {
        Self { quiet: longest.min(Duration::from_millis(250)), longest }
    }
}

/// What other threads were doing in the second half of the longest wait, if it lasted that long.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ending {
    pub is_allocating: bool,
    /// Whether one was at work in another way, and may allocate later.
    pub is_busy: bool,
}

/// The threads that are in a timed sleep now.
pub(super) fn sleepers() -> Vec<Activity> {
    let OtherThreads::Active(mut active) = sys::other_threads() else { return Vec::new() };
    active.retain(|activity| *activity != Activity::Running);
    active
}

/// Waits until other threads are idle. One that is still in a sleep of `earlier_sleepers` was given
/// no work since.
pub(crate) fn wait(recorder: &dyn Recorder, patience: &Patience, earlier_sleepers: &[Activity]) -> Ending {
    let start = Instant::now();
    let mut tally = recorder.others();
    let [mut last_allocation, mut last_request, mut last_work, mut last_activity] = [start; 4];
    loop {
        let others = sys::other_threads();
        let (latest, now) = (recorder.others(), Instant::now());
        if latest.allocs != tally.allocs {
            last_allocation = now;
        }
        if latest != tally {
            (last_request, last_activity) = (now, now);
        }
        if let OtherThreads::Active(active) = &others {
            last_activity = now;
            if active.iter().any(|activity| !earlier_sleepers.contains(activity)) {
                last_work = now;
            }
        }
        tally = latest;
        if others == OtherThreads::None || now - last_activity >= patience.quiet {
            return Ending::default();
        }
        if now - start >= patience.longest {
            let is_recent = |moment| moment - start >= patience.longest / 2;
            let is_allocating = is_recent(last_allocation);
            let is_busy = is_recent(last_work) || !is_allocating && is_recent(last_request);
            return Ending { is_allocating, is_busy };
        }
        std::thread::sleep(POLL);
    }
}
