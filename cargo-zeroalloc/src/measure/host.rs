//! Host figures from one process, and stacks from a second where something allocated.

use super::Measuring;
use crate::build::Harness;
use crate::report::Host;
use crate::run::Calls;
use crate::sites::{Period, Traced};
use anyhow::{Context, Result};
use zeroalloc_config::{Counter, Limit};
use zeroalloc_harness::wire::{self, Measurement, Tracing};

/// Past this many allocations, `check` takes stacks from only that many.
const SAMPLE: u64 = 200_000;

impl Measuring<'_> {
    /// The figures, and whether other threads had stopped allocating by the end.
    pub(super) fn host(&mut self) -> Result<(Host, bool)> {
        let has_allow = !self.runner.entry.allow.is_empty();
        let measurement = self.runner.count(has_allow.then_some(Tracing::PerCall))?;
        self.report.counters = counters(self.runner.harness, &measurement);
        let host = if has_allow {
            self.without_allowed(&measurement)?
        } else {
            self.with_stacks(Host::new(&measurement.figures))
        };
        if !measurement.settled {
            self.note("other threads were still allocating when the wait for them ended");
        }
        Ok((host, measurement.settled))
    }

    /// Only a stack tells whether an allocation is allowed, so every figure comes from the traced process.
    fn without_allowed(&mut self, measurement: &Measurement) -> Result<Host> {
        let trace = measurement.trace.as_ref().context("the harness returned no trace")?;
        let traced = Traced::new(trace, &self.runner, self.symbols);
        let calls =
            std::fs::read(self.runner.folder.join(wire::CALLS_FILE)).context("could not read the trace")?;
        let mut host = Host::new(&traced.figures_without_allowed(&calls, &measurement.figures)?);
        host.leaked_bytes = Some(traced.leaked_bytes());
        self.report.sites = traced.sites(Period::Measured, true);
        if measurement.figures.total.allocs == host.allocs.total {
            host.peak_live_bytes = Some(trace.peak_live_bytes);
        }
        self.report.allowed_sites = traced.allowed_sites();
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
            || self.depth.never_sample
            || self.runner.entry.budget.get(Limit::LeakedBytes).is_some();
        let tracing = if is_whole { Tracing::Whole } else { Tracing::Sample(SAMPLE) };
        let trace = self.runner.trace(Calls::All, tracing)?;
        let traced = Traced::new(&trace, &self.runner, self.symbols);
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
        let tracing = if self.depth.never_sample { Tracing::Whole } else { Tracing::Sample(SAMPLE) };
        let trace = self.runner.trace(Calls::First, tracing)?;
        self.report.first_call_sites =
            Traced::new(&trace, &self.runner, self.symbols).sites(Period::FirstCall, false);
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
        let limit = if self.depth.first_call {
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
