//! What the copy of a watched function calls: a window around its body.
//!
//! The body becomes a closure, and runs as a `call` entry's callee does. A guard at its start would not
//! do, because the optimiser could then use what it knows of the caller's arguments and of the result's fate.

mod future;
mod startup;

pub use crate::recorder::watcher::{Call, Watchpoint};
pub use future::Watched;
pub(crate) use startup::watch_with;
pub use startup::{start, start_with};

use crate::protocol::Ending;
use crate::recorder::{Recorder, Thread};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::OnceLock;

static RECORDER: OnceLock<&'static dyn Recorder> = OnceLock::new();

static HAS_BEEN_CALLED: AtomicBool = AtomicBool::new(false);

fn report_to(recorder: &'static dyn Recorder) {
    RECORDER.get_or_init(|| recorder);
}

crate::sys::thread_local! {
    /// The recorder's state for this thread, from its first watched call on.
    static THREAD: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

/// A call, or one poll of it, that is open on this thread. Only a panic drops it unclosed.
pub struct Window<'a>(&'a Call);

impl<'a> Window<'a> {
    /// The window must be closed or dropped, because the thread points to `call` until then.
    #[inline(always)]
    pub fn open(point: &Watchpoint, call: &'a Call) -> Self {
        if !with_thread(|thread| call.try_enter(thread, point)) {
            enter(point, call);
        }
        Self(call)
    }

    /// Closes the window on a call whose result has the type `R`.
    #[inline(always)]
    pub fn close<R>(self) {
        if with_thread(|thread| self.0.try_leave(thread)) {
            std::mem::forget(self);
        } else {
            self.leave(if std::mem::needs_drop::<R>() { Ending::ReturnedOwner } else { Ending::Returned });
        }
    }

    #[inline(always)]
    fn leave(self, ending: Ending) {
        leave(self.0, ending);
        std::mem::forget(self);
    }
}

impl Drop for Window<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        leave(self.0, Ending::Panicked);
    }
}

#[inline(always)]
fn with_thread(shortcut: impl FnOnce(&Thread) -> bool) -> bool {
    // SAFETY: the recorder keeps a thread's state for as long as that thread runs.
    unsafe { THREAD.get().as_ref() }.is_some_and(shortcut)
}

#[inline(never)]
fn enter(point: &Watchpoint, call: &Call) {
    let Some(recorder) = RECORDER.get().copied().or_else(startup::start_late) else { return };
    if THREAD.get().is_null() {
        THREAD.set(recorder.thread());
        HAS_BEEN_CALLED.store(true, Relaxed);
        recorder.count_syscalls_of_caller();
    }
    recorder.enter(point, call);
}

#[inline(never)]
fn leave(call: &Call, ending: Ending) {
    if let Some(recorder) = RECORDER.get() {
        recorder.leave(call, ending);
    }
}

/// Defines `__zeroalloc_call(body)` around a function named `$window`, for the function with this id.
#[macro_export]
macro_rules! watch {
    ($window:ident, $id:literal) => {
        #[inline(always)]
        fn __zeroalloc_call<R>(body: impl $crate::driver::FnOnce() -> R) -> R {
            #[inline(never)]
            fn $window<R>(body: impl $crate::driver::FnOnce() -> R) -> R {
                // Keeps identical code folding from merging two functions' windows.
                $crate::driver::black_box::<u64>($id);
                $crate::driver::black_box($crate::driver::black_box(body)())
            }
            static __ZEROALLOC_POINT: $crate::watch::Watchpoint = $crate::watch::Watchpoint::new($id);
            $crate::before_main!($crate::watch::start);
            let __zeroalloc_open = $crate::watch::Call::new();
            let __zeroalloc_window = $crate::watch::Window::open(&__ZEROALLOC_POINT, &__zeroalloc_open);
            let __zeroalloc_result = $window(body);
            __zeroalloc_window.close::<R>();
            __zeroalloc_result
        }
    };
}

/// The same for a future: `__zeroalloc_call(future)` opens the window for each of its polls.
#[macro_export]
macro_rules! watch_async {
    ($window:ident, $id:literal) => {
        #[inline(always)]
        fn __zeroalloc_call<F: $crate::driver::Future>(future: F) -> $crate::watch::Watched<F> {
            use $crate::driver::{black_box, Context, Future, Pin, Poll};
            #[inline(never)]
            fn $window<F: Future>(future: Pin<&mut F>, context: &mut Context<'_>) -> Poll<F::Output> {
                black_box::<u64>($id);
                black_box(Future::poll(black_box(future), context))
            }
            static __ZEROALLOC_POINT: $crate::watch::Watchpoint = $crate::watch::Watchpoint::new($id);
            $crate::before_main!($crate::watch::start);
            $crate::watch::Watched::new(future, &__ZEROALLOC_POINT, $window)
        }
    };
}
