//! From entries to a report: build, count, trace where something allocated, and judge.

use crate::build::{self, Harness, Scratch};
use crate::project::Project;
use crate::report::{EntryReport, Host, Report, SCHEMA, Settings, judge};
use crate::run::{Calls, Ran, Runner};
use crate::sites::{Period, Symbols, Traced};
use crate::terminal::Progress;
use crate::{files, process};
use anyhow::{Context, Result};
use zeroalloc_config::{Counter, Entry, Limit};
use zeroalloc_harness::wire::{self, Measurement, Tracing};

/// Past this many allocations, `check` takes stacks from only that many.
const SAMPLE: u64 = 200_000;

/// How much to trace beyond what a verdict needs.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    pub never_sample: bool,
    pub first_call: bool,
}

pub fn measure(project: &Project, selected: &[&Entry], depth: Depth, progress: &Progress) -> Result<Report> {
    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    let harnesses = build::build(project, selected, &scratch, progress)?;
    let folder = scratch.temporary().join("exchange");
    let mut symbols = Symbols::default();
    let mut entries = Vec::new();
    for (index, &entry) in selected.iter().enumerate() {
        progress.detail("Measuring", &format!("{} ({} of {})", entry.name, index + 1, selected.len()));
        let mut report = unmeasured(project, entry);
        let measured = match harnesses.get(&entry.name).context("an entry was not built")? {
            Ok(harness) => Measuring {
                runner: Runner { project, entry, harness, folder: &folder },
                symbols: &mut symbols,
                depth,
                report: &mut report,
            }
            .run(),
            Err(message) => Err(anyhow::anyhow!("{message}")),
        };
        process::stop_if_interrupted()?;
        if let Err(error) = measured {
            report = EntryReport { message: Some(format!("{error:#}")), ..unmeasured(project, entry) };
        }
        entries.push(report);
    }
    let toolchain = project.workspace.rustc_version.lines().next().unwrap_or_default().to_owned();
    Ok(Report { schema: SCHEMA, tool: env!("CARGO_PKG_VERSION").to_owned(), toolchain, entries })
}

/// An error until it is judged.
fn unmeasured(project: &Project, entry: &Entry) -> EntryReport {
    let subject = project.subject_of(entry).ok();
    let settings = Settings {
        file: files::relative(&project.file.path, project.workspace.root()),
        line: project.file.source.position(entry.span.start).line,
        package: subject.as_ref().map(|subject| subject.package.clone()),
        profile: project.overrides.profile.as_ref().unwrap_or(&entry.build.profile).clone(),
        target: subject.map(|subject| subject.triple.unwrap_or_else(|| project.workspace.host().to_owned())),
        warmup: entry.warmup,
        threads: entry.threads,
        allow: entry.allow.clone(),
        budget: entry.budget.clone(),
    };
    EntryReport { name: entry.name.clone(), iterations: entry.iterations, settings, ..EntryReport::default() }
}

struct Measuring<'a> {
    runner: Runner<'a>,
    symbols: &'a mut Symbols,
    depth: Depth,
    report: &'a mut EntryReport,
}

impl Measuring<'_> {
    fn run(mut self) -> Result<()> {
        let has_allow = !self.runner.entry.allow.is_empty();
        let measurement = self.runner.measure(Calls::All, has_allow.then_some(Tracing::PerCall))?;
        self.report.counters = counters(self.runner.harness, &measurement);
        let host = if has_allow {
            self.without_allowed(&measurement)?
        } else {
            self.with_stacks(Host::new(&measurement.figures))
        };
        if !measurement.settled {
            self.note("other threads were still allocating when the wait for them ended");
        }
        judge::judge(self.report, host, measurement.settled);
        Ok(())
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
        let trace = match self
            .runner
            .run(Calls::All, Some(if is_whole { Tracing::Whole } else { Tracing::Sample(SAMPLE) }))?
        {
            Ran::ToTheEnd(measurement) => measurement.trace.context("the harness returned no trace")?,
            Ran::Sampled(trace) => trace,
        };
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
        let trace = self
            .runner
            .measure(Calls::First, Some(tracing))?
            .trace
            .context("the harness returned no trace")?;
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

    fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }
}

fn counters(harness: &Harness, measurement: &Measurement) -> Vec<Counter> {
    let also_rust = harness.counter == Counter::Libc && measurement.own_allocator;
    std::iter::once(harness.counter).chain(also_rust.then_some(Counter::Rust)).collect()
}
