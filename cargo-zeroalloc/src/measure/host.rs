//! Host figures from one process, and stacks from a second where something allocated.

use super::Measuring;
use crate::report::Host;
use crate::runner::{Calls, Runner};
use crate::sites::{Period, Traced};
use crate::suite::Harness;
use anyhow::{Context, Result};
use zeroalloc_config::{Counter, Limit, Threads};
use zeroalloc_harness::protocol::{Figures, Measurement, Tally, Tracing};

/// Past this many allocations, `check` takes stacks from only that many.
const SAMPLE: u64 = 200_000;

impl Measuring<'_> {
    /// Returns whether other threads had stopped allocating by the end.
    pub(super) fn host(&mut self) -> Result<bool> {
        let Runner { entry, harness, .. } = self.runner;
        let sets_apart =
            !entry.allow.is_empty() || entry.device.is_some() && harness.counter == Counter::Libc;
        let measurement = self.runner.count(sets_apart.then_some(Tracing::PerCall))?;
        self.report.counters = counters(harness, &measurement);
        self.report.host = Some(match sets_apart {
            true => self.by_site(&measurement)?,
            false => self.with_stacks(Host::new(&measurement.figures)),
        });
        Ok(measurement.settled)
    }

    /// Only a stack tells whether an allocation is allowed or the driver's, so every figure comes from the traced process.
    fn by_site(&mut self, measurement: &Measurement) -> Result<Host> {
        let trace = measurement.trace.as_ref().context("the harness returned no trace")?;
        let traced = Traced::new(trace, &[], &self.runner, self.symbols);
        let mut figures = Figures::new(measurement.figures.warmup, measurement.figures.iterations);
        traced.replay(|call, shares| {
            figures.add_call(call, shares.iter().fold(Tally::default(), |sum, share| sum + share.1))
        })?;
        figures.other_thread_allocs = match self.runner.entry.threads {
            Threads::All => traced.other_thread_allocs(),
            Threads::Caller => measurement.figures.other_thread_allocs,
        };
        if let Some(device) =
            self.report.device.as_mut().filter(|_| self.runner.harness.counter == Counter::Libc)
        {
            let Tally { allocs, bytes, .. } = traced.drivers_own();
            (device.driver_mallocs, device.driver_malloc_bytes) = (Some(allocs), Some(bytes));
        }
        let mut host = Host::new(&figures);
        host.leaked_bytes = Some(traced.leaked_bytes());
        self.report.sites = traced.sites(Period::Measured, true);
        if measurement.figures.total.allocs == host.allocs.total {
            host.peak_live_bytes = Some(trace.peak_live_bytes);
        }
        self.report.allowed_sites.extend(traced.allowed_sites());
        if self.wants_first_call(&host) {
            self.report.first_call_sites = traced.sites(Period::FirstCall, true);
        }
        Ok(host)
    }

    /// The counts stand whatever happens to the second process.
    fn with_stacks(&mut self, mut host: Host) -> Host {
        if host.allocs.total > 0
            && let Err(error) = self.trace_measured_calls(&mut host)
        {
            self.note(format!("the second run, which takes stacks, failed: {error:#}"));
        }
        if self.wants_first_call(&host)
            && let Err(error) = self.trace_first_call(&host)
        {
            self.note(format!("the run that takes the first call's stacks failed: {error:#}"));
        }
        host
    }

    fn trace_measured_calls(&mut self, host: &mut Host) -> Result<()> {
        let counted = host.allocs.total;
        let is_whole = counted <= SAMPLE
            || self.options.never_sample
            || self.runner.entry.budget.get(Limit::LeakedBytes).is_some();
        let tracing = if is_whole { Tracing::Whole } else { Tracing::Sample(SAMPLE) };
        let trace = self.runner.trace(Calls::All, tracing)?;
        let traced = Traced::new(&trace, &[], &self.runner, self.symbols);
        self.report.sites = traced.sites(Period::Measured, is_whole);
        let (allocs, bytes) = self.report.sites.iter().fold((0, 0u64), |(allocs, bytes), site| {
            (allocs + site.allocs, bytes.saturating_add(site.bytes))
        });
        if !is_whole {
            self.report.notes.push(format!("stacks were sampled: they cover the first {allocs} of {counted} allocations, and `explain` takes all"));
        } else if (allocs, bytes) != (counted, host.bytes.total) {
            self.report.notes.push(format!(
                "the traced run differs from the counted one: its sites have {allocs} allocations of {bytes} bytes, against {counted} of {}",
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
        self.report.first_call_sites =
            Traced::new(&trace, &[], &self.runner, self.symbols).sites(Period::FirstCall, false);
        let traced: u64 = self.report.first_call_sites.iter().map(|site| site.allocs).sum();
        if traced != host.first_call_allocs {
            self.note(format!(
                "the first call's stacks cover {traced} allocations, against {} counted",
                host.first_call_allocs
            ));
        }
        Ok(())
    }

    fn wants_first_call(&self, host: &Host) -> bool {
        let limit = if self.options.first_call || self.options.proves || self.runner.entry.prove {
            Some(0)
        } else {
            self.runner.entry.budget.get(Limit::FirstCallAllocs)
        };
        limit.is_some_and(|limit| host.first_call_allocs > limit)
    }
}

fn counters(harness: &Harness, measurement: &Measurement) -> Vec<Counter> {
    let also_rust = harness.counter == Counter::Libc && measurement.own_allocator;
    std::iter::once(harness.counter).chain(also_rust.then_some(Counter::Rust)).collect()
}
