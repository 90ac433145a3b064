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

/// What other threads were doing when a wait ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Idle,
    /// One was at work in the second half of the longest wait, and may allocate later.
    Busy,
    /// One allocated in that half.
    Allocating,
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
    let (mut last_allocation, mut last_work, mut last_activity) = (start, start, start);
    loop {
        let others = sys::other_threads();
        let (latest, now) = (recorder.others(), Instant::now());
        if latest.allocs != tally.allocs {
            last_allocation = now;
        }
        if latest != tally {
            (last_work, last_activity) = (now, now);
        }
        if let OtherThreads::Active(active) = &others {
            last_activity = now;
            if active.iter().any(|activity| !earlier_sleepers.contains(activity)) {
                last_work = now;
            }
        }
        tally = latest;
        if others == OtherThreads::None || now - last_activity >= patience.quiet {
            return Ending::Idle;
        }
        if now - start >= patience.longest {
            let is_recent = |moment| moment - start >= patience.longest / 2;
            return match (is_recent(last_allocation), is_recent(last_work)) {
                (true, _) => Ending::Allocating,
                (false, true) => Ending::Busy,
                (false, false) => Ending::Idle,
            };
        }
        std::thread::sleep(POLL);
    }
}
