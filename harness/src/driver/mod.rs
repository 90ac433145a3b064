//! What generated code calls: it reads the request, proves the counter, and runs one entry.

mod counting;
mod device;
mod exchange;
mod executor;
pub mod inspect;
mod panics;
mod propagate;
mod self_check;
mod session;
mod settle;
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

use crate::own_allocator;
use crate::protocol::{Failure, Request};
use crate::recorder::Recorder;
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
        Self::Preloaded(unsafe { preloaded(c"ZEROALLOC_RECORDER") })
    }
}

/// # Safety
/// A symbol of this name is a `&'static T`. The libraries that export one are built from the same
/// compiled copy of this crate, so a trait's layout is the same on both sides.
#[cfg(target_os = "linux")]
unsafe fn preloaded<T: ?Sized>(name: &std::ffi::CStr) -> Option<&'static T> {
    use std::ffi::{c_char, c_void};
    extern "C" {
        fn dlsym(everywhere: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    // SAFETY: the name is a C string, and the caller vouches for the type.
    unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()).cast::<&'static T>().as_ref() }.copied()
}

#[cfg(not(target_os = "linux"))]
unsafe fn preloaded<T: ?Sized>(_: &std::ffi::CStr) -> Option<&'static T> {
    None
}

pub fn main(stamp: &str, counter: Counter, entries: &[(u64, EntryPoint)]) -> ! {
    let request = exchange::open();
    panics::watch();
    let entry =
        entries.iter().find(|(number, _)| *number == request.entry).filter(|_| request.stamp == stamp);
    let Some(&(_, run)) = entry else { fail(Failure::Harness("the binary is from another build".into())) };

    let probe = device::start(&request);
    let job = match (request.timer, counter) {
        (Some(timer), counter) => {
            if let Counter::Linked(recorder) = counter {
                recorder.stop_counting_caller();
            }
            Job::Time(Stopwatch::new(timer, &request, probe))
        }
        (None, counter) => {
            let recorder = probe.map_or_else(|| proven(counter, &request), Probe::recorder);
            Job::Count(Counting::start(&request, recorder, probe))
        }
    };
    let mut session = Session::start(&request, job);
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&mut session))) {
        Ok(Ok(never) | Err(never)) => match never {},
        Err(payload) => panics::report(&*payload, None),
    }
}

fn proven(counter: Counter, request: &Request) -> &'static dyn Recorder {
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
