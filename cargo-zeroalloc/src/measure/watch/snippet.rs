//! A watched function under a `call` snippet.

use super::observed::Process;
use super::{Reading, check_demands, only_unmeasured_calls, request};
use crate::measure::entry::{Measuring, OtherThreads};
use crate::report::judge;
use crate::suite::Watched;
use anyhow::{Result, bail};
use zeroalloc_config::Threads;

impl Measuring<'_> {
    pub(in crate::measure) fn fill_watched_report(&mut self, watched: &Watched) -> Result<()> {
        let (suite, entry, options) = (self.runner.suite, self.runner.entry, self.options);
        check_demands(entry, options, &mut self.report)?;
        let request = request(&[(entry, watched)], self.runner.harness, options);
        let (mut measurement, recording) = self.runner.watch(&request, None)?;
        // The wait was for calls on other threads. Their other work matters only if it counts.
        if let (Threads::Caller, Some(uncounted)) = (entry.threads, &mut measurement.uncounted) {
            (uncounted.has_busy_thread, measurement.settled) = (false, true);
        }
        self.warn_of_run(&measurement);

        let processes = [Process { harness: self.runner.harness, recording: &recording, case: 0 }];
        Reading { suite, entry, options, images: self.images, report: &mut self.report }
            .read_host(&processes, &request, 0)?;
        if self.report.has_no_calls() {
            let name = entry.watch.as_ref().map_or("", |watch| &watch.value);
            bail!(only_unmeasured_calls(&processes, 0, entry).unwrap_or_else(|| format!(
                "`{name}` never ran in {} calls of `call`\n\
                 help: make `call` reach it; what `setup`, `each` and `args` do is not measured",
                entry.warmup + entry.iterations
            )));
        }
        judge::judge(&mut self.report, OtherThreads::after(&measurement) == OtherThreads::Settled);
        Ok(())
    }
}
