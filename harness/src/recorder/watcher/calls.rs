//! A call's way into its thread's list and out of it, with the number that it gets and the record that it leaves.

use super::{open_calls, Call, Phase, Watch, Watcher, Watchpoint};
use crate::protocol::{Count, Ended, Ending, Nested, Record, Tally};
use crate::recorder::{Busy, Thread};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long a process that has begun all its `iterations` waits for the open ones to end.
const PATIENCE: Duration = Duration::from_secs(1);

impl Watcher {
    /// Begins a call, or goes on with a future's.
    #[inline(always)]
    pub(in crate::recorder) fn enter(&'static self, thread: &Thread, point: &Watchpoint, call: &Call) {
        let phase = self.phase.load(Relaxed);
        if phase != Phase::InCall as u8 && (phase == Phase::Setup as u8 || thread.is_caller.get()) {
            return;
        }
        let outer = open_calls(thread).next().map_or(Watchpoint::OUTERMOST, |outer| outer.function.get());
        if point.known_outers[outer as usize % Watchpoint::KNOWN_OUTERS].load(Relaxed) != outer {
            self.introduce(thread, point, outer);
        }
        let Some(watch) = self.watches.get(self.watch_of(point)) else { return };
        // A recursive function's call is the outermost one.
        if open_calls(thread).any(|open| open.is_of(watch)) {
            return;
        }
        if thread.busy() != Busy::No {
            watch.row.set(Count::InAllocator, 1);
        }
        // What a long-lived future does after the warm-up is a call of its own.
        if call.watch.get().is_some() && self.has_outlived_warmup(watch, call) {
            self.leave(thread, call, Ending::Returned);
            call.is_in_journal.set(false);
            call.untraced.set(None);
        }
        if call.watch.get().is_none() && !self.begin(watch, call) {
            return self.pass_spare_call(thread, point);
        }
        if outer == Watchpoint::OUTERMOST {
            self.offer_shortcut(point, watch, call);
        }
        call.function.set(point.function);
        call.outer.set(thread.innermost.replace(call));
        call.is_listed.set(true);
        if watch.asked.all_threads {
            thread.is_driver.set(true);
            watch.open_calls.fetch_add(1, Relaxed);
        }
    }

    #[inline(always)]
    fn watch_of(&self, point: &Watchpoint) -> usize {
        let mut index = point.watch.load(Relaxed);
        if index == Watchpoint::UNRESOLVED {
            index = self.watch_of_function.get(&point.function).copied().unwrap_or(self.watches.len());
            point.watch.store(index, Relaxed);
        }
        index
    }

    /// Notes that a function was called inside another.
    #[cold]
    fn introduce(&self, thread: &Thread, point: &Watchpoint, outer: u64) {
        point.known_outers[outer as usize % Watchpoint::KNOWN_OUTERS].store(outer, Relaxed);
        let nested =
            Nested { inner: point.function, outer: (outer != Watchpoint::OUTERMOST).then_some(outer) };
        self.with_blocks(thread, |blocks| blocks.nested(nested));
    }

    fn has_outlived_warmup(&self, watch: &Watch, call: &Call) -> bool {
        let warmup = watch.row.get(Count::Warmup);
        let is_over = match self.snippet_warmup {
            Some(_) => warmup != u64::MAX,
            None => watch.row.get(Count::Begun) > warmup,
        };
        is_over && call.number.get() < warmup
    }

    /// Meets a call past `iterations`. An earlier one is still open, and may stay so for ever.
    #[cold]
    fn pass_spare_call(&self, thread: &Thread, point: &Watchpoint) {
        point.shortcut.store(std::ptr::null_mut(), Relaxed);
        if self.first_spare_call.get_or_init(Instant::now).elapsed() > PATIENCE {
            self.stop(thread);
        }
    }

    fn stop(&self, thread: &Thread) {
        // The program's own allocator may be refusing requests here.
        thread.while_busy(Busy::Recording, || (self.on_enough)());
    }

    /// Gives the call its number, and says whether it is one that counts.
    #[inline(always)]
    fn begin(&self, watch: &'static Watch, call: &Call) -> bool {
        let number = watch.row.add(Count::Begun, 1);
        match number.checked_sub(watch.row.get(Count::Warmup)) {
            Some(0) => {
                self.unmeasured.fetch_and(!watch.bit(), Relaxed);
                watch.start_sample();
            }
            Some(measured) if watch.asked.iterations.is_some_and(|limit| measured >= limit) => return false,
            _ => {}
        }
        call.watch.set(Some(watch));
        call.number.set(number);
        true
    }

    #[inline(always)]
    pub(in crate::recorder) fn leave(&self, thread: &Thread, call: &Call, ending: Ending) {
        let Some(watch) = call.watch.get() else { return };
        if call.is_listed.replace(false) {
            unlist(thread, call);
            if watch.asked.all_threads {
                watch.open_calls.fetch_sub(1, Relaxed);
            }
        }
        if ending == Ending::Suspended {
            return;
        }
        call.watch.set(None);
        let is_clean = !call.is_in_journal.get() && call.untraced.get().is_none();
        if !is_clean || watch.counts_ends() || ending == Ending::Panicked {
            self.end(thread, watch, call, ending);
        }
    }

    #[inline(never)]
    fn end(&self, thread: &Thread, watch: &Watch, call: &Call, ending: Ending) {
        let (number, untraced) = (call.number.get(), call.untraced.get());
        let is_measured = number >= watch.row.get(Count::Warmup);
        let needs_record = call.is_in_journal.get() || ending == Ending::Panicked;
        if needs_record && !self.is_forked.load(Relaxed) {
            let untraced = untraced.unwrap_or_default();
            let ended = Ended { watch: watch.index as u64, call: number, ending, untraced };
            self.with_blocks(thread, |blocks| blocks.journal.append(&Record::Ended(ended)));
        } else if let Some(tally) = untraced {
            watch.row.add_call(tally, is_measured);
        }
        if let (Some(tally), true) = (untraced, watch.keeps_pending(number)) {
            watch.row.add_pending(Tally::default() - tally);
        }
        if is_measured
            && watch.counts_ends()
            && Some(watch.row.add(Count::Ended, 1) + 1) == watch.asked.iterations
        {
            self.stop(thread);
        }
    }
}

#[inline(always)]
fn unlist(thread: &Thread, call: &Call) {
    if std::ptr::eq(thread.innermost.get(), call) {
        thread.innermost.set(call.outer.get());
    } else {
        unlist_out_of_order(thread, call);
    }
}

/// Coroutines with stacks of their own can end their calls in any order.
#[cold]
fn unlist_out_of_order(thread: &Thread, call: &Call) {
    let Some(inner) = open_calls(thread).find(|inner| std::ptr::eq(inner.outer.get(), call)) else {
        // Another thread's list still points to the call.
        eprintln!(
            "a watched call began on one thread and ended on another; watch a function that does not yield"
        );
        std::process::abort();
    };
    inner.outer.set(call.outer.get());
}
