//! A watched function's device figures, from a second run under the probe.

use super::Reading;
use super::observed::{Caller, Named, Observed, Process};
use crate::measure::device::{Totals, admit_shortcomings, notes};
use crate::measure::host::add_allowed_sites;
use crate::report::TestRun;
use crate::report::device::Device;
use crate::runner::cuda::{Choice, expected_driver_calls};
use crate::sites::{Coverage, Period};
use crate::support::text::counted;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use zeroalloc_config::{Entry, Limit};
use zeroalloc_harness::protocol::{self, DeviceRequest, Probing, Record, Tally, Watching};
use zeroalloc_harness::recorder::sequences::{Sequence, Sequences};

const MOST_NAMED: usize = 5;
const COARSE: &str = "the coarse probe cannot follow a watched function, so the device has no figures";
const FORKED: &str = "a child of `fork` called the CUDA driver inside the watched function, and the probe \
                      cannot follow it there\n\
                      help: start the child as a new program, or leave that test out of `run`";
const NO_CALLS: &str = "the watched function had no measured call in the second run, under the device probe\n\
                        help: run something that calls it every time";

/// The requests for the run under the probe, which has the host run's watch.
pub(super) fn requests(on_host: &Watching, probing: Probing) -> (Watching, DeviceRequest) {
    // Device blocks are few, so their leaks are always worked out.
    let watching = Watching { follows_setup: true, ..on_host.clone() };
    // The tool holds the journals against `expect` itself.
    (watching, DeviceRequest { probing, is_trial: false, expect: None })
}

impl Reading<'_> {
    /// Shows what the driver took from the host for itself, in the host's run.
    pub(super) fn add_drivers_own(&mut self, named: &Named<'_>) {
        let own = named.traces().fold(Tally::default(), |sum, traced| sum + traced.drivers_own());
        let device = self.report.device.get_or_insert_default();
        (device.driver_mallocs, device.driver_malloc_bytes) = (Some(own.allocs), Some(own.bytes));
    }

    /// Says why there are no device figures. The entry is then skipped, unless it fails on the host.
    pub(super) fn lack_cupti(&mut self, choice: Choice) {
        admit_shortcomings(choice, self.report);
        self.report.notes.push(COARSE.to_owned());
    }

    /// Sets the device's figures and sites. A device entry shares no run, so the request has one watch.
    /// A process's `case` is its place in the report's `tests`, if there are any.
    pub(super) fn read_device(
        &mut self,
        processes: &[Process<'_>],
        request: &Watching,
        pools: Vec<protocol::Pool>,
        choice: Choice,
    ) -> Result<()> {
        let mut counts = processes.iter().flat_map(|process| &process.recording.counts);
        ensure!(counts.all(|counts| counts.forked_driver_calls == 0), FORKED);
        let watch = &request.watches[0];
        let observed = Observed::new(processes, 0, watch, self.suite, self.images)?;
        let calls = observed.measured_calls();
        ensure!(calls > 0, NO_CALLS);
        let named = observed.named(self.suite, self.entry, self.images);

        let mut summary = Summary::new(self.entry);
        for caller in &observed.callers {
            summary.add_process(&named, caller, watch.all_threads)?;
        }
        let mut findings = protocol::DeviceFindings { pools, ..summary.sequences.findings() };
        self.report.notes.extend(notes(&findings));
        if !self.report.tests.is_empty() {
            self.report.notes.extend(summary.blame(&self.report.tests));
        }
        // The diff is of the first process that has one, and says which of its own calls that is.
        if let (Some(mismatch), Some(unexpected)) = (&mut findings.mismatch, &summary.first_unexpected) {
            mismatch.first -= unexpected.earlier_calls;
        }
        if self.report.calls != Some(calls) {
            self.report.notes.push(format!(
                "the device figures are from a second run, which measured {}",
                counted(calls, "call")
            ));
        }

        let sites = named.sites(|traced| traced.sites(Period::Measured, Coverage::Whole));
        let device = summary.totals.into_device(self.entry, &findings, summary.leaked_bytes, sites);
        let Device { driver_mallocs, driver_malloc_bytes, .. } =
            self.report.device.take().unwrap_or_default();
        self.report.device = Some(Device { driver_mallocs, driver_malloc_bytes, ..device });
        add_allowed_sites(named.traces(), self.report);
        admit_shortcomings(choice, self.report);
        Ok(())
    }
}

/// The figures of the processes so far.
struct Summary<'a> {
    entry: &'a Entry,
    totals: Totals,
    /// Numbers the measured calls through all processes.
    sequences: Sequences,
    calls: u64,
    /// The worst process's leak, so that a new test adds nothing to it.
    leaked_bytes: u64,
    /// The indices of the cases that broke a device limit.
    over_limit: BTreeSet<usize>,
    first_unexpected: Option<UnexpectedProcess>,
}

/// A process with a call that did not meet `expect`.
struct UnexpectedProcess {
    case: usize,
    /// The measured calls of the processes before it.
    earlier_calls: u64,
}

impl<'a> Summary<'a> {
    fn new(entry: &'a Entry) -> Self {
        Self {
            entry,
            totals: Totals::default(),
            sequences: Sequences::new(expected_driver_calls(entry)),
            calls: 0,
            leaked_bytes: 0,
            over_limit: BTreeSet::new(),
            first_unexpected: None,
        }
    }

    fn add_process(&mut self, named: &Named<'_>, caller: &Caller<'_>, all_threads: bool) -> Result<()> {
        let (case, mut own) = (caller.process.case, Totals::default());
        named.for_each_call(caller, |call, shares| {
            if caller.calls.position(call).is_some() {
                self.totals.add_call(shares);
                own.add_call(shares);
            }
        })?;
        let leaked_bytes = named.leaked_bytes(caller);
        self.leaked_bytes = self.leaked_bytes.max(leaked_bytes);

        let unexpected_before = self.sequences.unexpected_calls();
        self.judge_sequences(caller, all_threads)?;
        let is_unexpected = self.sequences.unexpected_calls() > unexpected_before;
        if is_unexpected {
            self.first_unexpected.get_or_insert(UnexpectedProcess { case, earlier_calls: self.calls });
        }
        let most = |limit| self.entry.device.as_ref()?.budget.get(limit);
        let mut figures = own.worst_call().into_iter().chain([(Limit::DeviceLeakedBytes, leaked_bytes)]);
        if is_unexpected || figures.any(|(limit, figure)| most(limit).is_some_and(|most| figure > most)) {
            self.over_limit.insert(case);
        }
        self.calls += caller.calls.measured();
        Ok(())
    }

    /// Judges each measured call of one process, those that the journal lacks included.
    fn judge_sequences(&mut self, caller: &Caller<'_>, all_threads: bool) -> Result<()> {
        let (calls, sequences, first_number) = (&caller.calls, &mut self.sequences, self.calls + 1);
        let position = |call| if calls.is_left_out(call) { None } else { calls.position(call) };
        // Both hold positions among the measured calls.
        let (mut open, mut recorded) = (BTreeMap::<u64, Sequence>::new(), Vec::new());
        caller.process.recording.replay(|record| match record {
            Record::DriverCalled(called) => {
                let Some(position) = position(called.call) else { return };
                sequences.add(open.entry(position).or_default(), called.seen);
            }
            // Where other threads count, they may still add to a call that has ended.
            Record::Ended(ended) if !all_threads => {
                let Some(position) = position(ended.call) else { return };
                sequences.end(first_number + position, 1, open.remove(&position).unwrap_or_default());
                recorded.push(position);
            }
            _ => {}
        })?;
        for (position, sequence) in open {
            sequences.end(first_number + position, 1, sequence);
            recorded.push(position);
        }

        if let without_driver_calls @ 1.. = calls.measured().saturating_sub(recorded.len() as u64) {
            recorded.sort_unstable();
            let earliest =
                recorded.iter().zip(0..).take_while(|&(&position, index)| position == index).count();
            sequences.end(first_number + earliest as u64, without_driver_calls, Sequence::default());
        }
        Ok(())
    }

    /// The notes that say which cases broke a limit.
    fn blame(&self, tests: &[TestRun]) -> Vec<String> {
        let Some(&first) = self.over_limit.first() else { return Vec::new() };
        let names = Vec::from_iter(self.over_limit.iter().take(MOST_NAMED).map(|&case| &*tests[case].name));
        let more = match self.over_limit.len() - names.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let mut notes = vec![
            format!("a device limit is broken under `{}`{more}", names.join("`, `")),
            format!("to repeat `{}` alone: {}", tests[first].name, tests[first].command),
        ];
        if let Some(UnexpectedProcess { case, .. }) = self.first_unexpected {
            notes.push(format!("the call that is set against `expect` is from `{}`", tests[case].name));
        }
        notes
    }
}
