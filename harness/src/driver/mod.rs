//! What generated code calls: it reads the request, proves the counter, and runs one entry.

mod counting;
pub(crate) mod device;
pub(crate) mod exchange;
mod executor;
pub(crate) mod guards;
pub mod inspect;
mod panics;
mod propagate;
mod self_check;
mod session;
pub(crate) mod settle;
mod stopwatch;
mod window;

pub use device::Probe;
pub use exchange::fail;
pub use executor::block_on;
pub use propagate::{Never, Propagate};
pub use session::Session;

// Generated code may sit in a module without the standard prelude, or with its names redefined.
pub use core::future::{poll_fn, Future};
pub use core::hint::black_box;
pub use core::ops::FnOnce;
pub use core::option::Option::Some;
pub use core::pin::{pin, Pin};
pub use core::task::{Context, Poll};
pub use std;

use crate::protocol::{Failure, Request};
use crate::recorder::Recorder;
use crate::{own_allocator, sys};
use counting::Counting;
use session::Job;
use stopwatch::Stopwatch;

/// What a snippet evaluates to. A `?` that meets an error ends the process instead of returning.
pub type Flow<T> = Result<T, Never>;

#[inline(always)]
pub fn flow<T>(value: T) -> Flow<T> {
    Ok(value)
}

pub type EntryPoint = fn(&mut Session) -> Flow<Never>;

/// Where a binary's counts come from.
pub enum Counter {
    /// The preloaded library's recorder, if it is there.
    Preloaded(Option<&'static dyn Recorder>),
    Linked(&'static dyn Recorder),
}

impl Counter {
    pub fn preloaded() -> Self {
        // SAFETY: only the libc counter exports this name, as a static of this type.
        Self::Preloaded(unsafe { sys::preloaded(c"ZEROALLOC_RECORDER") })
    }
}

/// The libraries that bypass the libc counter, if that is in the process.
pub(crate) fn unhooked_libraries() -> Vec<String> {
    match Counter::preloaded() {
        Counter::Preloaded(Some(_)) => sys::unhooked_libraries(),
        _ => Vec::new(),
    }
}

/// A harness binary's `main`. `entries` pairs each entry's number with its generated function.
pub fn main(stamp: &str, counter: Counter, entries: &[(u64, EntryPoint)]) -> ! {
    let request = exchange::open();
    panics::watch();
    let run = match entries.iter().find(|(number, _)| *number == request.entry) {
        Some(&(_, run)) if request.stamp == stamp => run,
        _ => fail(Failure::Harness("the binary is from another build".into())),
    };

    let probe = device::start(&request);
    let job = match (request.timer, counter) {
        (Some(timer), counter) => {
            if let Counter::Linked(recorder) = counter {
                recorder.stop_counting_caller();
            }
            Job::Time(Stopwatch::new(timer, &request, probe))
        }
        (None, counter) => {
            let recorder = match probe {
                Some(probe) => probe.recorder(),
                None => checked_recorder(counter, &request),
            };
            Job::Count(Counting::start(&request, recorder, probe))
        }
    };
    let mut session = Session::start(&request, job);
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&mut session))) {
        Ok(Ok(never) | Err(never)) => match never {},
        Err(payload) => panics::report(&*payload, None),
    }
}

/// The counter's recorder, once it has passed its self-checks.
pub(crate) fn checked_recorder(counter: Counter, request: &Request) -> &'static dyn Recorder {
    let (recorder, sees_c) = match counter {
        Counter::Preloaded(recorder) => (recorder.unwrap_or_else(|| fail(Failure::PreloadMissing)), true),
        Counter::Linked(recorder) => (recorder, false),
    };
    if request.libc_only {
        self_check::rust(recorder);
    } else if request.own_allocator && !own_allocator::in_use() {
        fail(Failure::AllocatorNotWrapped);
    }
    own_allocator::report_to(recorder);
    self_check::rust(recorder);
    if sees_c {
        self_check::c(recorder);
    }
    recorder
}
