//! Holds figures against budgets. Every verdict is decided here.

use super::device::Probe;
use super::{Change, Demands, EntryReport, Excess, ProofVerdict, Report, Site, Status, Thread};
use zeroalloc_config::{Limit, Threads};

const UNSETTLED: &str = "other threads were still allocating when the wait for them ended, so the figures are incomplete\n\
    help: wait for the work in `call`, or set `threads = \"caller\"` if those threads are unrelated";
const COARSE: &str = "without a working CUPTI the device probe is coarse: it saw nothing over a limit, but cannot pass an entry\n\
    help: install the CUDA toolkit or `pip install nvidia-cuda-cupti`, or set ZEROALLOC_CUPTI to the library";

/// The verdict on a whole report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Holds,
    Broken,
    NotMeasured,
}

/// Sets the verdict of an entry that has its figures. `settled` is whether other threads had stopped allocating.
pub fn judge(entry: &mut EntryReport, settled: bool) {
    let coarse = entry.device.as_ref().filter(|device| device.probe == Probe::Coarse);
    let (mut violations, mut slack, mut unmeasured) = (Vec::new(), Vec::new(), None);
    for (budget, limit) in entry.settings.limits() {
        match (entry.figure(budget), coarse.filter(|_| budget.is_device())) {
            (Some(measured), _) if measured > limit => violations.push(Excess { budget, limit, measured }),
            (Some(measured), _) if measured < limit => slack.push(Excess { budget, limit, measured }),
            (Some(_), _) => {}
            (None, Some(coarse)) => {
                let at_least = coarse.at_least.get(&budget).filter(|&&measured| measured > limit);
                violations.extend(at_least.map(|&measured| Excess { budget, limit, measured }));
            }
            (None, None) => unmeasured = Some(budget),
        }
    }
    let has_limits = entry.settings.limits().next().is_some();
    (entry.status, entry.message) = match unmeasured {
        Some(limit) => (
            Status::Error,
            Some(format!("`{limit}` has a limit, but could not be measured: {}", entry.notes.join("; "))),
        ),
        None if let Some(contradiction) = contradiction(entry) => (Status::Error, Some(contradiction)),
        None if !violations.is_empty() => (Status::Fail, None),
        None if !settled && has_limits => (Status::Error, Some(UNSETTLED.to_owned())),
        None if coarse.is_some() => (Status::Skipped, Some(COARSE.to_owned())),
        None => (Status::Pass, None),
    };
    (entry.violations, entry.slack) = (violations, slack);
}

/// What to say if the run allocated on the calling thread although the proof says that it cannot.
fn contradiction(entry: &EntryReport) -> Option<String> {
    let (proof, host) =
        (entry.proof.as_ref().filter(|proof| proof.verdict == ProofVerdict::Proved)?, entry.host.as_ref()?);
    let elsewhere = if entry.settings.threads == Threads::All { host.other_thread_allocs } else { 0 };
    let in_first_call = entry.first_call_sites.iter().any(|site| site.thread == Thread::Caller);
    (host.allocs.total > elsewhere || in_first_call).then(|| {
        let place = entry.sites.iter().chain(&entry.first_call_sites).find_map(Site::place);
        let allocated = format!("the run allocated on the calling thread, at {}", place.as_deref().unwrap_or("an unknown line"));
        match proof.assumptions.is_empty() || entry.settings.trust.is_empty() {
            true => format!("a fault of cargo-zeroalloc: the analysis found no path to an allocator, but {allocated}\nhelp: please report it; do not rely on this proof"),
            false => format!("`trust` vouches for a function that allocates: {allocated}\nhelp: remove it from `trust`, or move it to `allow`"),
        }
    })
}

/// Makes the proof alone decide, as the `prove` command has it. A proof of a call that does not run shows nothing.
pub fn by_proof(entry: &mut EntryReport) {
    let contradiction = contradiction(entry);
    let found = entry.proof.as_ref().map(|proof| proof.verdict).unwrap_or_default();
    let verdict = match found {
        ProofVerdict::Proved if entry.host.is_none() || contradiction.is_some() => ProofVerdict::Unknown,
        found => found,
    };
    let failure = entry.message.take().filter(|_| entry.host.is_none());
    (entry.status, entry.message) = match verdict {
        ProofVerdict::Proved => (Status::Pass, None),
        ProofVerdict::Reachable => (Status::Fail, None),
        ProofVerdict::Unknown => (Status::Error, contradiction.or(failure.clone())),
    };
    entry.notes = Vec::from_iter(
        failure.filter(|_| entry.message.is_none()).map(|failure| format!("the run failed: {failure}")),
    );
    let objections = entry.figure(Limit::Prove).filter(|&objections| objections > 0);
    entry.violations =
        Vec::from_iter(objections.map(|measured| Excess { budget: Limit::Prove, limit: 0, measured }));
    entry.sites = entry.proof.as_ref().map(|proof| proof.sites.clone()).unwrap_or_default();
    (entry.verdict, entry.slack) = (Some(verdict), Vec::new());
}

/// What makes a run unmeasured, other than an entry in error.
pub fn unmet_demand(report: &Report) -> Option<&'static str> {
    let has = |status| report.count(status) > 0;
    let lacks_base = |entry: &EntryReport| {
        matches!(entry.status, Status::Pass | Status::Fail)
            && matches!(entry.change, None | Some(Change::Unavailable))
    };
    let is_empty_part = report.partition.is_some() && !has(Status::Skipped);
    if has(Status::Skipped) && report.demands.device {
        Some("--device require allows no skip")
    } else if report.demands.no_increase && report.entries.iter().any(lacks_base) {
        Some("--deny-increase has no base to compare with")
    } else if !has(Status::Pass) && !has(Status::Fail) && !has(Status::Error) && !is_empty_part {
        Some("nothing was measured")
    } else {
        None
    }
}

pub fn verdict(report: &Report) -> Verdict {
    let has = |status| report.count(status) > 0;
    if has(Status::Error) || unmet_demand(report).is_some() {
        Verdict::NotMeasured
    } else if has(Status::Fail) {
        Verdict::Broken
    } else {
        Verdict::Holds
    }
}

/// Fails the entries that keep their budgets and do not meet the report's demands.
pub fn enforce(report: &mut Report) {
    let Demands { no_slack, no_increase, .. } = report.demands;
    for entry in report.entries.iter_mut().filter(|entry| matches!(entry.status, Status::Pass | Status::Fail))
    {
        let is_denied =
            no_slack && !entry.slack.is_empty() || no_increase && entry.change == Some(Change::Worse);
        entry.status = if is_denied || !entry.violations.is_empty() { Status::Fail } else { Status::Pass };
    }
}
