//! Holds figures against budgets. Every verdict is decided here.

use super::cross_check::contradiction;
use super::device::Probe;
use super::{Change, Demands, EntryReport, Excess, ProofVerdict, Report, Status};
use zeroalloc_config::Limit;

const UNSETTLED: &str =
    "other threads were still allocating when the wait for them ended, so the figures are incomplete";
const NO_CALLS: &str = "\
    no call of the watched function was measured\n\
    help: run something that calls it, more often than `warmup` leaves out";
const COARSE: &str = "\
    without a working CUPTI the device probe is coarse: it saw nothing over a limit, \
    but cannot pass an entry";

/// The verdict on a whole report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Holds,
    Broken,
    NotMeasured,
}

/// Sets the status of an entry that has its figures. `settled` is whether other threads had come to rest.
pub fn judge(entry: &mut EntryReport, settled: bool) {
    let coarse = entry.device.as_ref().filter(|device| device.probe == Probe::Coarse);
    let (mut violations, mut slack, mut unmeasured) = (Vec::new(), Vec::new(), None);
    for (budget, limit) in entry.settings.limits() {
        if let Some(measured) = entry.figure(budget) {
            if measured > limit {
                violations.push(Excess { budget, limit, measured });
            } else if measured < limit && entry.settings.can_bless(budget) {
                slack.push(Excess { budget, limit, measured });
            }
        } else if let Some(coarse) = coarse
            && budget.is_device()
        {
            let measured = coarse.at_least.get(&budget).copied().unwrap_or(0);
            if measured > limit {
                violations.push(Excess { budget, limit, measured });
            }
        } else {
            unmeasured = Some(budget);
        }
    }
    let has_limits = entry.settings.limits().next().is_some();
    (entry.status, entry.message) = if entry.has_no_calls() {
        (Status::Error, Some(NO_CALLS.to_owned()))
    } else if let Some(limit) = unmeasured {
        (Status::Error, Some(lacks_figure(limit, &entry.notes)))
    } else if let Some(contradiction) = contradiction(entry) {
        (Status::Error, Some(contradiction))
    } else if !violations.is_empty() {
        (Status::Fail, None)
    } else if !settled && has_limits {
        (Status::Error, Some(unsettled(entry)))
    } else if let Some(coarse) = coarse {
        (Status::Skipped, Some(format!("{COARSE}\n{}", coarse.cupti_help())))
    } else {
        (Status::Pass, None)
    };
    entry.violations = violations;
    entry.slack = slack;
}

/// The message for figures that other threads were still adding to.
fn unsettled(entry: &EntryReport) -> String {
    let help = if entry.settings.watch.is_some() {
        "set `threads = \"caller\"` to count only the thread that is inside the function"
    } else {
        "wait for the work in `call`, or set `threads = \"caller\"` if those threads are unrelated"
    };
    format!("{UNSETTLED}\nhelp: {help}")
}

/// The message for a limit whose figure is missing. The entry's notes say what went wrong, if anything did.
fn lacks_figure(limit: Limit, notes: &[String]) -> String {
    let mut cause = notes.join("; ");
    if cause.is_empty() {
        cause += "this build does not count it; if it is from an older archive, make the archive again";
    }
    format!("`{limit}` has a limit, but could not be measured: {cause}")
}

/// Makes the proof alone decide, as the `prove` command has it.
pub fn by_proof(entry: &mut EntryReport) {
    let contradiction = contradiction(entry);
    let has_run = entry.host.is_some() && !entry.has_no_calls();
    let verdict = match entry.proof.as_ref().map(|proof| proof.verdict).unwrap_or_default() {
        // A proof of a call that does not run shows nothing.
        ProofVerdict::Proved if !has_run || contradiction.is_some() => ProofVerdict::Unknown,
        found => found,
    };
    // The message of an entry that ran is about its budget, which no longer counts.
    let failure = if has_run { None } else { entry.message.take() };
    (entry.status, entry.message) = match verdict {
        ProofVerdict::Proved => (Status::Pass, None),
        ProofVerdict::Reachable => {
            entry.notes.extend(failure.map(|failure| format!("the run failed: {failure}")));
            (Status::Fail, None)
        }
        ProofVerdict::Unknown => (Status::Error, contradiction.or(failure)),
    };
    entry.violations.clear();
    if let Some(measured @ 1..) = entry.figure(Limit::Prove) {
        entry.violations.push(Excess { budget: Limit::Prove, limit: 0, measured });
    }
    entry.slack.clear();
    entry.sites = entry.proof.as_ref().map(|proof| proof.sites.clone()).unwrap_or_default();
    entry.verdict = Some(verdict);
}

/// What makes a run unmeasured, other than an entry in error or a problem of a merge.
pub fn unmet_demand(report: &Report) -> Option<&'static str> {
    let has = |status| report.count(status) > 0;
    let lacks_base =
        |entry: &EntryReport| entry.is_judged() && matches!(entry.change, None | Some(Change::Unavailable));
    let is_empty_part = report.partition.is_some() && !has(Status::Skipped);
    if has(Status::Skipped) && report.demands.device {
        Some("--device require allows no skip")
    } else if report.demands.no_increase && report.entries.iter().any(lacks_base) {
        Some("--deny-increase has no base to compare with")
    } else if report.demands.no_warnings && report.entries.iter().any(|entry| !entry.warnings.is_empty()) {
        Some("--deny-warnings allows no warning")
    } else if !has(Status::Pass) && !has(Status::Fail) && !has(Status::Error) && !is_empty_part {
        Some("nothing was measured")
    } else {
        None
    }
}

pub fn verdict(report: &Report) -> Verdict {
    let has = |status| report.count(status) > 0;
    if has(Status::Error) || !report.merge_problems.is_empty() || unmet_demand(report).is_some() {
        Verdict::NotMeasured
    } else if has(Status::Fail) {
        Verdict::Broken
    } else {
        Verdict::Holds
    }
}

/// Fails the entries that keep their budgets and do not meet the report's demands.
pub fn enforce(report: &mut Report) {
    for entry in report.entries.iter_mut().filter(|entry| entry.is_judged()) {
        entry.status = if has_grounds_to_fail(entry, report.demands) { Status::Fail } else { Status::Pass };
    }
}

/// Whether the entry breaks a limit, or one of these demands.
pub fn has_grounds_to_fail(entry: &EntryReport, demands: Demands) -> bool {
    let has_denied_slack = demands.no_slack && !entry.slack.is_empty();
    let has_denied_increase = demands.no_increase && entry.change == Some(Change::Worse);
    has_denied_slack || has_denied_increase || !entry.violations.is_empty()
}
