//! Measures each call of a watched function. Counts and stacks come from the same run, because a test or a
//! program may not repeat itself.

mod births;
mod books;
mod calls;
mod device;
mod host;
mod observed;
mod programs;
mod repeat;
mod snippet;

pub(super) use programs::{SharedRun, can_share_run};

use super::Options;
use super::host::{SAMPLE, add_allowed_sites, counters, free_shortfall, needs_every_block, wants_first_call};
use super::syscalls;
use crate::binary::Images;
use crate::report::{EntryReport, Host};
use crate::sites::{Coverage, MeasuredEntry, Period, SymbolisedTrace};
use crate::suite::{Harness, Suite, Watched};
use crate::support::text::counted;
use anyhow::Result;
use host::CaseFigures;
use observed::{Named, Observed, Process};
use std::collections::BTreeMap;
use zeroalloc_config::{Counter, Entry, Limit, Threads};
use zeroalloc_harness::protocol::{Watch, Watching};

const IN_ALLOCATOR: &str = "the global allocator itself calls this function, and what it allocates there is not \
                            counted; call it from a test as well";
const NONE_ENDED: &str = "no call had returned when its process ended, so only the start of one may be counted; \
                          let the program run until the function returns";

/// Whether the processes must follow every block, which is the only way to know of leaks.
fn follows_setup(entry: &Entry, options: Options) -> bool {
    options.never_sample || entry.budget.get(Limit::LeakedBytes).is_some()
}

/// The request for the entries of one run, with a watch for each in their order.
fn request(entries: &[(&Entry, &Watched)], harness: &Harness, options: Options) -> Watching {
    let watch = |&(entry, watched): &(&Entry, &Watched)| {
        let all_threads = entry.threads == Threads::All;
        let needs_all = options.never_sample
            || needs_every_block(entry)
            || entry.leaves_sites_out()
            || entry.device.is_some();
        Watch {
            functions: watched.functions.iter().map(|function| function.id).collect(),
            warmup: entry.warmup,
            iterations: entry.run().and(entry.call_limit()),
            all_threads,
            sample: (!needs_all && !all_threads).then_some(SAMPLE),
            follows_frees: Some(entry.limits(Limit::Frees) || entry.device.is_some()),
        }
    };
    Watching {
        watches: entries.iter().map(watch).collect(),
        is_preloaded: harness.counter == Counter::Libc,
        follows_setup: entries.iter().any(|(entry, _)| follows_setup(entry, options)),
        needs_every_frame: entries.iter().any(|(entry, _)| !entry.allow.is_empty()),
        libtest_executable: None,
        follows_births: None,
    }
}

/// Fills in one entry's report from the recordings of a run.
struct Reading<'a> {
    suite: &'a Suite,
    entry: &'a Entry,
    options: Options,
    images: &'a mut Images,
    report: &'a mut EntryReport,
}

impl Reading<'_> {
    /// Sets the calls, the host's figures and the sites, and returns the figures of each case. `index` is the
    /// entry's place in the request.
    fn read_host(
        &mut self,
        processes: &[Process<'_>],
        request: &Watching,
        index: usize,
    ) -> Result<BTreeMap<usize, CaseFigures>> {
        let observed = Observed::new(processes, index, &request.watches[index], self.suite, self.images)?;
        let named = observed.named(self.suite, self.entry, self.images);
        named.traces().try_for_each(|traced| super::host::note_lack_of_stacks(traced, self.report))?;
        let host::Summary { mut host, mut cases, is_whole } = host::summarise(&named, request.follows_setup)?;
        if self.entry.threads == Threads::Caller {
            host.other_thread_allocs = None;
        }
        self.add_sites(&named, &host);
        if self.entry.device.is_some() && request.is_preloaded {
            self.add_drivers_own(&named);
        }
        let traced: u64 = self.report.sites.iter().map(|site| site.allocs).sum();
        let total = host.allocs.total;
        if !is_whole && traced < total {
            self.report.notes.push(if observed.is_sampled() {
                format!(
                    "stacks were sampled: they cover {traced} of {total} allocations, and `explain` takes all"
                )
            } else {
                format!("a child of `fork` takes no stacks, so they cover {traced} of {total} allocations")
            });
        }
        if let left_out @ 1.. = observed.callers.iter().map(|caller| caller.calls.left_out()).sum() {
            self.report
                .notes
                .push(format!("the figures leave out {} that ended in a panic", counted(left_out, "call")));
        }

        self.warn_of_blind_spots(&observed);
        // A proof lists the locks itself.
        if self.entry.realtime && !self.options.proves && !self.entry.prove {
            let (suite, entry, binaries) =
                (self.suite, self.entry, observed.binaries(self.suite, self.images));
            let measured = binaries.iter().map(|harness| MeasuredEntry { suite, entry, harness });
            super::locks::warn(measured, self.images, self.report);
        }
        // Another function's window can only bring back an allocation that the optimiser would remove.
        let lacks_sites = !is_whole && traced < total;
        self.report.needs_own_build =
            self.shares_build() && (lacks_sites || observed.may_meet_other_window(self.suite, self.images));
        for Process { harness, recording, .. } in processes {
            self.report.counters.extend(counters(harness.counter, recording.process.own_allocator));
        }
        self.report.counters.sort();
        self.report.counters.dedup();
        self.report.calls = Some(observed.measured_calls());
        self.report.host = Some(host);
        if let (Some(logs), true) =
            (observed.syscall_logs(self.suite, self.entry), self.entry.limits(Limit::Syscalls))
        {
            for (caller, total) in
                observed.callers.iter().zip(syscalls::read(&logs, self.images, self.report))
            {
                *cases.entry(caller.process.case).or_default().syscalls.get_or_insert(0) += total;
            }
        }
        Ok(cases)
    }

    fn shares_build(&self) -> bool {
        self.suite.entries[&self.entry.name].watched.as_ref().is_some_and(|watched| watched.shares_build)
    }

    fn warn_of_blind_spots(&mut self, observed: &Observed<'_>) {
        if observed.callers.iter().any(|caller| caller.calls.counts.is_in_allocator) {
            self.report.warnings.push(IN_ALLOCATOR.to_owned());
        }
        let has_measured_calls = observed.measured_calls() > 0;
        if has_measured_calls && observed.callers.iter().all(|caller| caller.calls.counts.ended == 0) {
            self.report.warnings.push(NONE_ENDED.to_owned());
        }
        let doubtful = observed.callers.iter().map(|caller| caller.account.taken_for_result).max();
        if let (Some(bytes @ 1..), Some(_)) = (doubtful, self.entry.budget.get(Limit::LeakedBytes)) {
            self.report.warnings.push(format!(
                "`leaked-bytes` leaves out {bytes} bytes that a process's last call allocated, because its result \
                 may own them; make several calls there, which tells a result from a leak"
            ));
        }
    }

    fn add_sites(&mut self, named: &Named<'_>, host: &Host) {
        // A test often holds what one call gave it, so a site speaks of leaks only where they are asked about.
        let coverage = if host.leaked_bytes.is_some() && follows_setup(self.entry, self.options) {
            Coverage::Whole
        } else {
            Coverage::Sample
        };
        let sites = |period| named.sites(|traced| traced.sites(period, coverage));
        self.report.sites = sites(Period::Measured);
        self.report.warmup_sites = sites(Period::LaterWarmup);
        if wants_first_call(self.entry, self.options, host) {
            self.report.first_call_sites = sites(Period::FirstCall);
        }
        if self.entry.limits(Limit::Frees) {
            self.report.free_sites = named.sites(SymbolisedTrace::event_sites);
        }
        self.report.notes.extend(free_shortfall(self.entry, &self.report.free_sites, host));
        add_allowed_sites(named.traces(), self.report);
    }
}

/// Why no call was measured, where some were made.
fn only_unmeasured_calls(processes: &[Process<'_>], index: usize, entry: &Entry) -> Option<String> {
    let counts = || processes.iter().filter_map(|process| process.recording.counts.get(index));
    let made = counts().map(|counts| counts.begun).sum();
    let name = entry.watch.as_ref().map_or("", |watch| &watch.value);
    match made {
        0 => None,
        _ if counts().any(|counts| counts.begun > counts.warmup) => Some(format!(
            "every call of `{name}` after the warm-up ended in a panic, so none was measured\n\
             help: run code in which it returns"
        )),
        _ => Some(format!(
            "`{name}` made {}, all in the warm-up, so none was measured\nhelp: lower `warmup` (now {})",
            counted(made, "call"),
            entry.warmup
        )),
    }
}

fn note_lack_of_timing(options: Options, report: &mut EntryReport) {
    if options.time.is_some() {
        report.notes.push("a watched function is not timed; time it in an entry without `watch`".to_owned());
    }
}
