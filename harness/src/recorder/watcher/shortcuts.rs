//! The commonest ways into and out of a call. They allocate nothing, so the watched function can take them
//! itself, even where the recorder is in a preloaded library.

use super::{Busy, Call, Thread, Watch, Watcher, Watchpoint};
use crate::protocol::Count;
use std::sync::atomic::Ordering::{Acquire, Release};

impl Watcher {
    /// Opens the shortcut once a measured call has been made outside any other.
    pub(super) fn offer_shortcut(&self, point: &Watchpoint, watch: &'static Watch, call: &Call) {
        let is_measured = call.number.get() >= watch.row.get(Count::Warmup);
        if is_measured && self.snippet_warmup.is_none() && !watch.asked.all_threads {
            point.shortcut.store(std::ptr::from_ref(watch).cast_mut(), Release);
        }
    }
}

impl Call {
    /// Says whether it has done all that the recorder's `enter` would.
    #[inline(always)]
    pub fn try_enter(&self, thread: &Thread, point: &Watchpoint) -> bool {
        // SAFETY: only a `&'static Watch` is ever stored there.
        let Some(watch) = (unsafe { point.shortcut.load(Acquire).as_ref() }) else { return false };
        if !thread.innermost.get().is_null() || self.watch.get().is_some() || thread.busy() != Busy::No {
            return false;
        }
        let number = watch.row.add(Count::Begun, 1);
        // The recorder takes a further number, which is past the limit too.
        if watch.asked.iterations.is_some_and(|limit| number - watch.asked.warmup >= limit) {
            return false;
        }
        self.watch.set(Some(watch));
        self.number.set(number);
        self.function.set(point.function);
        self.is_listed.set(true);
        thread.innermost.set(self);
        true
    }

    /// The same for `leave`, after the call has returned.
    #[inline(always)]
    pub fn try_leave(&self, thread: &Thread) -> bool {
        let Some(watch) = self.watch.get() else { return true };
        let is_clean = !self.is_in_journal.get() && self.untraced.get().is_none();
        let is_innermost = std::ptr::eq(thread.innermost.get(), self);
        if !is_clean || !is_innermost || watch.counts_ends() || watch.asked.all_threads {
            return false;
        }
        thread.innermost.set(self.outer.get());
        self.is_listed.set(false);
        self.watch.set(None);
        true
    }
}
