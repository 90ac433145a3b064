//! Tells whether other threads are running from the processor time that they use, on systems that do not
//! show each thread's state. A thread in a timed sleep then looks blocked.

use super::{Activity, OtherThreads};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Windows counts in ticks of 16 ms, and the two clocks may each be one behind.
const LEAST_WORK: Duration = Duration::from_millis(35);

/// The processor time that has been used so far.
pub(super) struct ProcessorTimes {
    pub process: Duration,
    /// By the thread that asks.
    pub thread: Duration,
}

/// The other threads count as running each time that they have done some more work.
pub(crate) fn other_threads() -> OtherThreads {
    static NOTICED: Mutex<Duration> = Mutex::new(Duration::ZERO);
    let Some(ProcessorTimes { process, thread }) = super::processor_times() else {
        return OtherThreads::Blocked;
    };
    let (used, mut noticed) =
        (process.saturating_sub(thread), NOTICED.lock().unwrap_or_else(PoisonError::into_inner));
    if used < *noticed + LEAST_WORK {
        return OtherThreads::Blocked;
    }
    *noticed = used;
    OtherThreads::Active(vec![Activity::Running])
}
