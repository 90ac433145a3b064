//! Host figures from one process, and stacks from a second where something allocated.

use super::entry::{Measuring, OtherThreads};
use crate::report::Host;
use crate::runner::{Calls, Runner};
use crate::sites::{Coverage, Period, SymbolisedTrace};
use crate::suite::Harness;
use anyhow::{Context, Result};
use zeroalloc_config::{Counter, Limit, Threads};
use zeroalloc_harness::protocol::{Figures, Measurement, Tally, Tracing};

/// The most allocations from which `check` takes stacks.
const SAMPLE: u64 = 200_000;

impl Measuring<'_> {
    /// Runs the entry, and fills in the report's host figures and sites.
    pub(super) fn count_on_host(&mut self) -> Result<OtherThreads> {
        let Runner { entry, harness, .. } = self.runner;
        let sees_the_driver = entry.device.is_some() && harness.counter == Counter::Libc;
        let leaves_sites_out = !entry.allow.is_empty() || sees_the_driver;
        let measurement = self.runner.count(leaves_sites_out.then_some(Tracing::PerCall))?;
        self.report.counters = counters(harness, &measurement);
        self.report.warnings.extend(self.runner.undone_warnings(&measurement));
        let host = if leaves_sites_out {
            self.figures_from_trace(&measurement)?
        } else {
            let mut host = Host::new(&measurement.figures);
            self.add_sites(&mut host);
            host
        };
        self.report.host = Some(host);
        Ok(OtherThreads::after(&measurement))
    }

    /// The figures of a traced process. Only a stack tells whether an allocation is allowed or the driver's.
    fn figures_from_trace(&mut self, measurement: &Measurement) -> Result<Host> {
        let trace = measurement.trace.as_ref().context("the harness returned no trace")?;
        let traced = SymbolisedTrace::new(trace, &[], self.measured, self.images);
        let mut figures = Figures::new(measurement.figures.warmup, measurement.figures.iterations);
        for record in self.runner.calls()? {
            let record = record?;
            let shares = traced.counted_shares(&record);
            figures
                .add_call(record.call, shares.iter().fold(Tally::default(), |sum, share| sum + share.tally));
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
        let mut host = Host::new(&figures);
        host.leaked_bytes = Some(traced.leaked_bytes());
        self.report.sites = traced.sites(Period::Measured, Coverage::Whole);
        if measurement.figures.total.allocs == host.allocs.total {
            host.peak_live_bytes = Some(trace.peak_live_bytes);
        }
        self.report.allowed_sites.extend(traced.allowed_sites());
        if self.wants_first_call(&host) {
            self.report.first_call_sites = traced.sites(Period::FirstCall, Coverage::Whole);
        }
        Ok(host)
    }

    /// Takes stacks in further processes, where the counts call for them. The counts stand if those fail.
    fn add_sites(&mut self, host: &mut Host) {
        if host.allocs.total > 0
            && let Err(error) = self.trace_measured_calls(host)
        {
            self.note(format!("the second run, which takes stacks, failed: {error:#}"));
        }
        if self.wants_first_call(host)
            && let Err(error) = self.trace_first_call(host)
        {
            self.note(format!("the run that takes the first call's stacks failed: {error:#}"));
        }
    }

    fn trace_measured_calls(&mut self, host: &mut Host) -> Result<()> {
        let counted = host.allocs.total;
        let is_whole = counted <= SAMPLE
            || self.options.never_sample
            || self.runner.entry.budget.get(Limit::LeakedBytes).is_some();
        let (tracing, coverage) = if is_whole {
            (Tracing::Whole, Coverage::Whole)
        } else {
            (Tracing::Sample(SAMPLE), Coverage::Sample)
        };
        let trace = self.runner.trace(Calls::All, tracing)?;
        let traced = SymbolisedTrace::new(&trace, &[], self.measured, self.images);
        self.report.sites = traced.sites(Period::Measured, coverage);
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
        if is_whole && allocs > 0 {
            host.leaked_bytes = Some(traced.leaked_bytes());
            host.peak_live_bytes = Some(trace.peak_live_bytes);
        }
        Ok(())
    }

    fn trace_first_call(&mut self, host: &Host) -> Result<()> {
        let tracing = if self.options.never_sample { Tracing::Whole } else { Tracing::Sample(SAMPLE) };
        let trace = self.runner.trace(Calls::First, tracing)?;
        let symbolised = SymbolisedTrace::new(&trace, &[], self.measured, self.images);
        self.report.first_call_sites = symbolised.sites(Period::FirstCall, Coverage::Sample);
        let traced: u64 = self.report.first_call_sites.iter().map(|site| site.allocs).sum();
        if traced != host.first_call_allocs {
            self.note(format!(
                "the first call's stacks cover {traced} allocations, against {} counted",
                host.first_call_allocs
            ));
        }
        Ok(())
    }

    /// Whether the first call allocated, and its sites were asked for, break a limit or check a proof.
    fn wants_first_call(&self, host: &Host) -> bool {
        let limit = if self.options.first_call || self.options.proves || self.runner.entry.prove {
            Some(0)
        } else {
            self.runner.entry.budget.get(Limit::FirstCallAllocs)
        };
        limit.is_some_and(|limit| host.first_call_allocs > limit)
    }
}

/// The counters that were at work. A crate's own allocator is counted beside the C library's.
fn counters(harness: &Harness, measurement: &Measurement) -> Vec<Counter> {
    if harness.counter == Counter::Libc && measurement.own_allocator {
        vec![Counter::Libc, Counter::Rust]
    } else {
        vec![harness.counter]
    }
}
