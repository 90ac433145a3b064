//! Host figures from one process, and stacks from a second where something allocated.

use super::Options;
use super::entry::{Measuring, OtherThreads};
use super::syscalls::{self, Logged};
use crate::report::{EntryReport, Host, Site};
use crate::runner::{Calls, Runner};
use crate::sites::{self, Coverage, NeedsStacks, Period, SymbolisedTrace};

use anyhow::{Context, Result};
use std::cmp::Reverse;
use zeroalloc_config::{Counter, Entry, Limit, Threads};
use zeroalloc_harness::protocol::{Figures, Measurement, Tally, Tracing};

/// The most allocations from which `check` takes stacks.
pub(super) const SAMPLE: u64 = 200_000;

impl Measuring<'_> {
    /// Runs the entry, and fills in the report's host figures and sites.
    pub(super) fn count_on_host(&mut self) -> Result<OtherThreads> {
        let mut earlier = Vec::new();
        self.under_each_seed(|measuring| measuring.count_under_one_seed(&mut earlier))
    }

    /// `earlier` has the counts under the other seeds. A run that repeats one is spared its stacks.
    fn count_under_one_seed(&mut self, earlier: &mut Vec<Figures>) -> Result<Measurement> {
        let Runner { entry, harness, .. } = self.runner;
        let sees_the_driver = entry.device.is_some() && harness.counter == Counter::Libc;
        // A second process may not repeat the first, so every figure that decides comes from one.
        let limits_sizes = entry.limits(Limit::PeakBytes) || entry.limits(Limit::LargestBytes);
        let is_traced = entry.leaves_sites_out() || sees_the_driver || limits_sizes;
        let measurement = self.runner.count(is_traced.then_some(Tracing::PerCall))?;
        let counts_decide = !is_traced && !needs_every_block(entry) && !entry.limits(Limit::Syscalls);
        if counts_decide && earlier.contains(&measurement.figures) {
            return Ok(measurement);
        }
        earlier.push(measurement.figures.clone());
        let syscall_log = self.runner.syscalls()?;
        self.report.counters = counters(harness.counter, measurement.own_allocator);
        self.warn_of_run(&measurement);
        let host = if is_traced {
            self.figures_from_trace(&measurement)?
        } else {
            let mut host = host_figures(&measurement.figures);
            if measurement.uncounted.as_ref().is_some_and(|uncounted| uncounted.input_allocs > 0) {
                // A call that allocates nothing can still leak what it is given.
                host.leaked_bytes = None;
            }
            self.add_sites(&mut host)?;
            host
        };
        self.report.host = Some(host);
        if let Some(log) = &syscall_log {
            let position = Box::new(|call: u64| call.checked_sub(entry.warmup));
            let process = Logged { log, measured: self.measured, watch: 0, position };
            syscalls::read(&[process], self.images, &mut self.report);
        }
        Ok(measurement)
    }

    /// The figures of a traced process. Only a stack tells whether an allocation is allowed or the driver's.
    fn figures_from_trace(&mut self, measurement: &Measurement) -> Result<Host> {
        let trace = measurement.trace.as_ref().context("the harness returned no trace")?;
        let traced = SymbolisedTrace::new(trace, &[], self.measured, self.images);
        note_lack_of_stacks(&traced, &mut self.report)?;
        let mut figures = Figures::new(measurement.figures.warmup, measurement.figures.iterations);
        if measurement.figures.in_warmup.is_none() {
            // An earlier release's trace has no sites for the warm-up.
            figures.in_warmup = None;
        }
        let mut peak = Some(0);
        for record in self.runner.calls()? {
            let record = record?;
            peak = peak.zip(traced.peak_bytes(&record)).map(|(earlier, own)| own.max(earlier));
            let shares = traced.counted_shares(&record);
            figures
                .add_call(record.call, shares.iter().fold(Tally::default(), |sum, share| sum + share.tally));
            let on_caller = shares.iter().filter(|share| share.site.is_some_and(|site| site.on_caller));
            figures.add_callers_part(record.call, on_caller.map(|share| share.tally.allocs).sum());
        }
        figures.other_thread_allocs = match self.runner.entry.threads {
            Threads::All => traced.other_thread_allocs(),
            Threads::Caller => measurement.figures.other_thread_allocs,
        };
        if let Some(device) = &mut self.report.device
            && self.runner.harness.counter == Counter::Libc
        {
            let Tally { allocs, bytes, .. } = traced.drivers_own();
            (device.driver_mallocs, device.driver_malloc_bytes) = (Some(allocs), Some(bytes));
        }
        let mut host = host_figures(&figures);
        host.leaked_bytes = Some(traced.leaked_bytes());
        self.explain_inputs(&traced, Limit::LeakedBytes);
        self.report.warmup_sites = traced.sites(Period::LaterWarmup, Coverage::Whole);
        self.report.sites = traced.sites(Period::Measured, Coverage::Whole);
        if self.runner.entry.limits(Limit::Frees) {
            self.report.free_sites = traced.event_sites();
        }
        if measurement.figures.total.allocs == host.allocs.total {
            peak = Some(trace.peak_live_bytes);
        }
        host.peak_live_bytes = host.peak_live_bytes.or(peak);
        host.largest_bytes = Some(traced.largest_bytes());
        add_allowed_sites([&traced].into_iter(), &mut self.report);
        if self.wants_first_call(&host) {
            self.report.first_call_sites = traced.sites(Period::FirstCall, Coverage::Whole);
        }
        Ok(host)
    }

    /// Says what became of the blocks from `each` and `args`, which have no sites in a report.
    pub(super) fn explain_inputs(&mut self, traced: &SymbolisedTrace<'_>, limit: Limit) {
        if traced.leaked_bytes() > 0 {
            for (place, bytes) in traced.kept_arguments() {
                self.note(format!(
                    "{bytes} bytes of the arguments that are made at {place} were never freed"
                ));
            }
        }
        if self.report.settings.limits().any(|(limited, _)| limited == limit) {
            for (place, bytes) in traced.rising_state() {
                self.warn(format!(
                    "{bytes} bytes that `each` allocated at {place} were never freed, and `{limit}` leaves \
                     them out; if the call takes them, hand them over in `args`"
                ));
            }
        }
    }

    /// Takes stacks in further processes, where the counts call for them. The counts stand if those fail.
    fn add_sites(&mut self, host: &mut Host) -> Result<()> {
        let entry = self.runner.entry;
        let wants_all = self.options.never_sample || needs_every_block(entry);
        let lacks_leaks =
            (self.options.never_sample || entry.limits(Limit::LeakedBytes)) && host.leaked_bytes.is_none();
        let has_limited_frees = entry.limits(Limit::Frees) && host.frees.total > 0;
        if (host.allocs.total > 0 || has_limited_frees || lacks_leaks)
            && let Err(error) = self.trace_measured_calls(host, wants_all)
        {
            if error.is::<NeedsStacks>() {
                return Err(error);
            }
            self.note(format!("the second run, which takes stacks, failed: {error:#}"));
            // A sample may fit the time that the whole trace did not, and still shows the sites.
            if wants_all
                && host.allocs.total > SAMPLE
                && let Err(error) = self.trace_measured_calls(host, false)
            {
                self.note(format!("so did a run that takes only a sample: {error:#}"));
            }
        }
        let lacks_later_sites = host.later_warmup_allocs() > Some(0) && self.report.warmup_sites.is_empty();
        let (calls, whose) = match (lacks_later_sites, self.wants_first_call(host)) {
            (true, _) => (Calls::Warmup, "warm-up's"),
            (false, true) => (Calls::First, "first call's"),
            (false, false) => return Ok(()),
        };
        if let Err(error) = self.trace_warmup(host, calls) {
            self.note(format!("the run that takes the {whose} stacks failed: {error:#}"));
        }
        Ok(())
    }

    fn trace_measured_calls(&mut self, host: &mut Host, wants_all: bool) -> Result<()> {
        let counted = host.allocs.total;
        let is_whole = counted <= SAMPLE || wants_all;
        let (tracing, coverage) = if is_whole {
            (Tracing::Whole, Coverage::Whole)
        } else {
            (Tracing::Sample(SAMPLE), Coverage::Sample)
        };
        let trace = self.runner.trace(Calls::All, tracing)?;
        let traced = SymbolisedTrace::new(&trace, &[], self.measured, self.images);
        note_lack_of_stacks(&traced, &mut self.report)?;
        if !traced.has_stacks() {
            host.peak_live_bytes = is_whole.then_some(trace.peak_live_bytes);
            host.largest_bytes = is_whole.then(|| traced.largest_bytes());
            return Ok(());
        }
        self.report.sites = traced.sites(Period::Measured, coverage);
        self.report.free_sites = traced.event_sites();
        self.report.notes.extend(free_shortfall(self.runner.entry, &self.report.free_sites, host));
        let allocs: u64 = self.report.sites.iter().map(|site| site.allocs).sum();
        let bytes = self.report.sites.iter().map(|site| site.bytes).fold(0, u64::saturating_add);
        if !is_whole {
            self.note(format!(
                "stacks were sampled: they cover the first {allocs} of {counted} allocations, and `explain` \
                 takes all"
            ));
        } else if (allocs, bytes) != (counted, host.bytes.total) {
            self.note(format!(
                "the traced run differs from the counted one: its sites have {allocs} allocations of {bytes} \
                 bytes, against {counted} of {}",
                host.bytes.total
            ));
        }
        // A run that allocated nothing says nothing about the leaks of one that did.
        if is_whole && (allocs > 0 || counted == 0) {
            self.report.warmup_sites = traced.sites(Period::LaterWarmup, coverage);
            self.explain_inputs(&traced, Limit::LeakedBytes);
            host.leaked_bytes = Some(traced.leaked_bytes());
            host.peak_live_bytes = Some(trace.peak_live_bytes);
            host.largest_bytes = Some(traced.largest_bytes());
        }
        Ok(())
    }

    /// Takes stacks from a process that makes only the first call, or only the warm-up calls.
    fn trace_warmup(&mut self, host: &Host, calls: Calls) -> Result<()> {
        let tracing = if self.options.never_sample { Tracing::Whole } else { Tracing::Sample(SAMPLE) };
        let trace = self.runner.trace(calls, tracing)?;
        let traced = SymbolisedTrace::new(&trace, &[], self.measured, self.images);
        if !traced.has_stacks() {
            return note_lack_of_stacks(&traced, &mut self.report);
        }
        if self.wants_first_call(host) {
            let sites = traced.sites(Period::FirstCall, Coverage::Sample);
            self.report.notes.extend(shortfall("first call's", &sites, host.first_call_allocs));
            self.report.first_call_sites = sites;
        }
        if let (Calls::Warmup, Some(counted)) = (calls, host.later_warmup_allocs()) {
            let sites = traced.sites(Period::LaterWarmup, Coverage::Sample);
            self.report.notes.extend(shortfall("later warm-up calls'", &sites, counted));
            self.report.warmup_sites = sites;
        }
        Ok(())
    }

    fn wants_first_call(&self, host: &Host) -> bool {
        wants_first_call(self.runner.entry, self.options, host)
    }
}

/// Whether the entry limits a figure that counts alone do not give, nor a sample.
pub(super) fn needs_every_block(entry: &Entry) -> bool {
    [Limit::LeakedBytes, Limit::PeakBytes, Limit::LargestBytes].into_iter().any(|limit| entry.limits(limit))
}

/// Says once why a trace has no sites. It is an error if the entry's verdict would need them.
pub(super) fn note_lack_of_stacks(traced: &SymbolisedTrace<'_>, report: &mut EntryReport) -> Result<()> {
    let note = traced.note_on_lack_of_stacks()?.filter(|note| !report.notes.contains(note));
    report.notes.extend(note);
    Ok(())
}

/// Lists the sites that `allow` leaves out of one run's traces, beside those of any other run.
pub(super) fn add_allowed_sites<'a: 'b, 'b>(
    traces: impl Iterator<Item = &'b SymbolisedTrace<'a>> + Clone,
    report: &mut EntryReport,
) {
    report.allowed_sites.extend(sites::merged(traces.clone().flat_map(SymbolisedTrace::allowed_sites)));
    report.allowed_sites.sort_by_key(|site| Reverse((site.events(), site.bytes)));
    for note in traces.flat_map(SymbolisedTrace::allow_notes) {
        if !report.notes.contains(&note) {
            report.notes.push(note);
        }
    }
}

/// The note for sites that do not add up to the frees that an entry limits.
pub(super) fn free_shortfall(entry: &Entry, sites: &[Site], host: &Host) -> Option<String> {
    let (traced, counted) = (sites.iter().map(Site::events).sum::<u64>(), host.frees.total);
    (entry.limits(Limit::Frees) && traced != counted)
        .then(|| format!("the stacks cover {traced} frees, against {counted} counted"))
}

/// Whether the first call allocated, and its sites were asked for, break a limit or check a proof.
pub(super) fn wants_first_call(entry: &Entry, options: Options, host: &Host) -> bool {
    let breaks = |limit, figure| entry.budget.get(limit).is_some_and(|most| figure > most);
    let is_wanted = options.first_call
        || options.proves
        || entry.prove
        || breaks(Limit::FirstCallAllocs, host.first_call_allocs)
        || breaks(Limit::WarmupAllocs, host.warmup_allocs.unwrap_or(0));
    is_wanted && host.first_call_allocs > 0
}

pub(super) fn host_figures(figures: &Figures) -> Host {
    let Some(warmup) = &figures.in_warmup else { return Host::new(figures) };
    Host {
        warmup_allocs: Some(warmup.allocs),
        warmup_caller_allocs: Some(warmup.caller_allocs),
        earliest_allocating_warmup_calls: warmup.earliest.clone(),
        ..Host::new(figures)
    }
}

/// The note for sites that do not add up to what was counted.
fn shortfall(whose: &str, sites: &[Site], counted: u64) -> Option<String> {
    let traced: u64 = sites.iter().map(|site| site.allocs).sum();
    (traced != counted)
        .then(|| format!("the {whose} stacks cover {traced} allocations, against {counted} counted"))
}

/// The counters that were at work. A crate's own allocator is counted beside the C library's.
pub(super) fn counters(counter: Counter, has_own_allocator: bool) -> Vec<Counter> {
    if counter == Counter::Libc && has_own_allocator {
        vec![Counter::Libc, Counter::Rust]
    } else {
        vec![counter]
    }
}
