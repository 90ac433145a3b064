//! The steps of one entry's measurement: count, prove, judge and time.

use super::{Options, locks, time};
use crate::binary::Images;
use crate::prove::{PanicPaths, Prover};
use crate::report::{EntryReport, Thread, judge};
use crate::runner::Runner;
use crate::runner::cuda::Gpus;
use crate::sites::MeasuredEntry;
use crate::support::process;
use anyhow::{Context, Result};
use zeroalloc_harness::protocol::Measurement;

/// One entry's measurement in progress.
pub(super) struct Measuring<'a> {
    pub runner: Runner<'a>,
    pub measured: MeasuredEntry<'a>,
    pub images: &'a mut Images,
    pub prover: &'a mut Prover,
    pub gpus: &'a mut Gpus,
    pub options: Options,
    pub report: EntryReport,
}

/// What the process's other threads were doing when the wait after the last call ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherThreads {
    Settled,
    StillAllocating,
}

impl OtherThreads {
    pub fn after(measurement: &Measurement) -> Self {
        if measurement.settled { Self::Settled } else { Self::StillAllocating }
    }

    /// A thread of the CUDA driver's allocates for as long as the process lives, and is in no figure.
    pub fn but_for_the_drivers(self, report: &EntryReport) -> Self {
        let sees_the_driver = report.device.as_ref().is_some_and(|device| device.driver_mallocs.is_some());
        let has_no_other = report.host.as_ref().is_some_and(|host| host.other_thread_allocs == Some(0))
            && report.allowed_sites.iter().all(|site| site.thread == Thread::Caller);
        if sees_the_driver && has_no_other { Self::Settled } else { self }
    }
}

impl Measuring<'_> {
    pub fn fill_report(&mut self) -> Result<()> {
        let measured = self.measured;
        if let Some(watched) = measured.watched() {
            return self.fill_watched_report(watched);
        }
        let counted = self.count();
        // What a call can reach is worth knowing even where it did not run to the end.
        if self.options.proves || counted.is_ok() {
            add_proof(&[measured], self.options, self.prover, self.images, &mut self.report)?;
        }
        judge::judge(&mut self.report, counted? == OtherThreads::Settled);
        locks::warn([measured], self.images, &mut self.report);
        if let Some(duration) = self.options.time {
            self.report.timing = Some(time::per_call(&self.runner, duration).context("while timing")?);
        }
        Ok(())
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }

    fn count(&mut self) -> Result<OtherThreads> {
        // The probe goes first, because it is what finds out that there is no GPU to run on.
        let on_device = match self.runner.entry.device {
            Some(_) => self.count_on_device()?,
            None => OtherThreads::Settled,
        };
        let on_host = self.count_on_host()?.but_for_the_drivers(&self.report);
        self.warn_of_code();
        if on_device == OtherThreads::Settled && on_host == OtherThreads::Settled {
            return Ok(OtherThreads::Settled);
        }
        self.note("other threads were still allocating when the wait for them ended");
        Ok(OtherThreads::StillAllocating)
    }
}

/// Proves the entry in these binaries, if it or the command asks for that.
pub(super) fn add_proof(
    binaries: &[MeasuredEntry<'_>],
    options: Options,
    prover: &mut Prover,
    images: &mut Images,
    report: &mut EntryReport,
) -> Result<()> {
    if options.proves || report.settings.prove {
        process::stop_if_interrupted()?;
        let panic_paths = if options.includes_panics { PanicPaths::Followed } else { PanicPaths::LeftOut };
        report.proof = Some(prover.prove(binaries, report, panic_paths, images)?);
    }
    Ok(())
}
