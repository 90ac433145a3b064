//! A watched function under a `call` snippet.

use super::observed::Process;
use super::{Reading, births, device, note_lack_of_timing, only_unmeasured_calls, request};
use crate::measure::entry::{Measuring, OtherThreads, add_proof};
use crate::report::judge;
use crate::runner::cuda::Choice;
use crate::runner::{Recording, Runner};
use crate::suite::Watched;
use anyhow::{Context, Result, bail};
use zeroalloc_config::Threads;
use zeroalloc_harness::protocol::{DeviceRequest, Measurement, Probing, Watching};

impl Measuring<'_> {
    pub(in crate::measure) fn fill_watched_report(&mut self, watched: &Watched) -> Result<()> {
        let (entry, options) = (self.runner.entry, self.options);
        note_lack_of_timing(options, &mut self.report);
        let request = request(&[(entry, watched)], self.runner.harness, options);
        // The trial goes first, because it is what finds out that there is no GPU to run on.
        let choice = match entry.device {
            Some(_) => Some(self.gpus.choice(entry, |probing| self.runner.try_probe(probing))?),
            None => None,
        };
        let on_host = self.under_each_seed(|measuring| measuring.watch_on_host(&request))?;
        let mut is_settled = on_host.but_for_the_drivers(&self.report) == OtherThreads::Settled;
        match choice {
            Some(choice @ Choice { probing: Probing::Cupti(_), .. }) => {
                is_settled &= self.watch_on_device(&request, choice)? == OtherThreads::Settled;
            }
            Some(choice) => self.reading().lack_cupti(choice),
            None => {}
        }
        add_proof(&[self.measured], options, self.prover, self.images, &mut self.report)?;
        judge::judge(&mut self.report, is_settled);
        Ok(())
    }

    fn watch_on_host(&mut self, request: &Watching) -> Result<Measurement> {
        let entry = self.runner.entry;
        let (measurement, recording) = self.run_watched(request, None)?;
        self.warn_of_run(&measurement);

        let processes = [Process { harness: self.runner.harness, recording: &recording, case: 0 }];
        self.reading().read_host(&processes, request, 0)?;
        if self.report.has_no_calls() {
            let name = entry.watch.as_ref().map_or("", |watch| &watch.value);
            bail!(only_unmeasured_calls(&processes, 0, entry).unwrap_or_else(|| format!(
                "`{name}` never ran in {} calls of `call`\n\
                 help: make `call` reach it; what `setup`, `each` and `args` do is not measured",
                entry.warmup + entry.iterations
            )));
        }
        if self.reading().lacks_births()
            && let Err(error) = self.find_births(&births::request(request))
        {
            self.reading().note_failed_births(&error);
        }
        Ok(measurement)
    }

    fn find_births(&mut self, request: &Watching) -> Result<()> {
        let (_, recording) = self.run_watched(request, None)?;
        let processes = [Process { harness: self.runner.harness, recording: &recording, case: 0 }];
        self.reading().read_births(&processes, request, 0)
    }

    fn watch_on_device(&mut self, on_host: &Watching, choice: Choice) -> Result<OtherThreads> {
        let (request, device) = device::requests(on_host, choice.probing.clone());
        let (measurement, recording) = self.run_watched(&request, Some(device))?;
        let pools = measurement.device.as_ref().context("the probe returned nothing")?.pools.clone();
        let processes = [Process { harness: self.runner.harness, recording: &recording, case: 0 }];
        self.reading().read_device(&processes, &request, pools, choice)?;
        Ok(OtherThreads::after(&measurement))
    }

    fn run_watched(
        &self,
        request: &Watching,
        device: Option<DeviceRequest>,
    ) -> Result<(Measurement, Recording)> {
        let (mut measurement, recording) = self.runner.watch(request, device)?;
        // The wait was for calls on other threads. Their other work matters only if it counts.
        if let (Threads::Caller, Some(uncounted)) = (self.runner.entry.threads, &mut measurement.uncounted) {
            (uncounted.has_busy_thread, measurement.settled) = (false, true);
        }
        Ok((measurement, recording))
    }

    fn reading(&mut self) -> Reading<'_> {
        let Runner { suite, entry, .. } = self.runner;
        Reading { suite, entry, options: self.options, images: self.images, report: &mut self.report }
    }
}
