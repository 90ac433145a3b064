//! The sentences that every format shares.

use super::{comparison, proof, watch};
use crate::report::metric::Bound;
use crate::report::{
    Change, EntryReport, Excess, Fault, Frame, Kind, Report, Site, Status, Timing, judge, stored,
};
use crate::support::text::{counted, duration, size};
use zeroalloc_config::Limit;

pub fn verdict(entry: &EntryReport) -> &'static str {
    match entry.status {
        _ if let Some(verdict) = entry.verdict => verdict.name(),
        _ if entry.is_removed() => "gone",
        Status::Pass => "pass",
        Status::Fail => "FAIL",
        Status::Error => "ERROR",
        Status::Skipped => "skip",
    }
}

fn violation(entry: &EntryReport, &Excess { budget, limit, measured }: &Excess) -> String {
    if let (Limit::Prove, Some(proof)) = (budget, &entry.proof) {
        return proof::objection(proof);
    }
    let figure = Bound::of(budget).describe(measured);
    if budget.is_in_a_budget() { format!("{figure}, but the budget is `{budget} = {limit}`") } else { figure }
}

pub fn slack(&Excess { budget, limit, measured }: &Excess) -> String {
    format!("`{budget}` has slack: budget {limit}, measured {measured}; `cargo zeroalloc bless` tightens it")
}

/// Why an entry is a concern, one reason to a line.
pub fn reasons(entry: &EntryReport) -> Vec<String> {
    let is_worse = entry.change == Some(Change::Worse);
    let mut reasons = Vec::from_iter(entry.message.clone());
    reasons.extend(entry.violations.iter().map(|excess| violation(entry, excess)));
    if is_worse {
        reasons.extend(comparison::movement(entry));
    } else if entry.status == Status::Fail && entry.violations.is_empty() {
        // Only `--deny-slack` fails such an entry.
        reasons.extend(entry.slack.iter().map(slack));
    }
    reasons
}

/// Why an entry in error was not measured, in one line.
pub fn brief_error(entry: &EntryReport) -> Option<String> {
    let Some(fault) = entry.faults.first() else {
        return Some(entry.message.as_ref()?.lines().next().unwrap_or_default().to_owned());
    };
    let file = &entry.settings.file;
    let place = match (fault.line, fault.column) {
        (Some(line), Some(column)) => format!(" ({file}:{line}:{column})"),
        (Some(line), None) => format!(" ({file}:{line})"),
        (None, _) => String::new(),
    };
    let summary = fault.summary.lines().next().unwrap_or_default();
    Some(format!("{summary}{place}{}", suggestion(fault)))
}

/// What follows a fault's summary where a name is misspelt.
pub fn suggestion(fault: &Fault) -> String {
    fault.suggestion.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// `6 of 1000, first at call 1`, and the pattern that they make, where one sequence of calls has any.
/// `calls` are the earliest of the `count` that are meant.
pub fn some_calls(entry: &EntryReport, count: u64, calls: &[u64]) -> Option<String> {
    let measured = entry.measured_calls();
    if count == 0 {
        return None;
    }
    let share = format!("{count} of {measured}");
    if calls.is_empty() || watch::has_several_tests(entry) {
        return Some(share);
    }
    let gaps: Vec<_> = calls.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let pattern = if count == measured {
        "every call".to_owned()
    } else if gaps.is_empty() {
        "once".to_owned()
    } else if let Some(period) = period(&gaps)
        && count.saturating_add(1) >= measured / period
    {
        format!("periodic, every {period} calls")
    } else if is_doubling(&gaps) {
        "doubling, as when a buffer grows".to_owned()
    } else {
        "irregular".to_owned()
    };
    Some(format!("{share}, first at call {} ({pattern})", calls.first()?))
}

/// The length that several gaps between allocating calls all have, if it is more than 1.
fn period(gaps: &[u64]) -> Option<u64> {
    match *gaps {
        [first, _, ..] if first > 1 && gaps.iter().all(|&gap| gap == first) => Some(first),
        _ => None,
    }
}

/// Whether each of the last gaps is 1.4 to 2.5 times the one before it. The range is wide because hash
/// tables grow at seven eighths, and some buffers by half.
fn is_doubling(gaps: &[u64]) -> bool {
    let grows = |pair: &[u64]| {
        (pair[0].saturating_mul(14)..=pair[0].saturating_mul(25)).contains(&pair[1].saturating_mul(10))
    };
    gaps.len() >= 2 && gaps.windows(2).rev().take(4).all(grows)
}

/// Each item once, where it first comes.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// `a, b and c`, or `a, b and 7 more` where there are more than `most`.
pub fn series(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > most => format!("{} and {} more", items[..most].join(", "), items.len() - most),
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    }
}

/// What one event is called, at a site of this kind.
pub fn event_noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Rust | Kind::C | Kind::Mapping | Kind::Device => "allocation",
        Kind::Copy | Kind::Sync => "call",
        Kind::Free => "free",
        Kind::Syscall => "system call",
        Kind::Lock => "lock",
    }
}

/// Where the blocks that a site frees were allocated, if that is known.
pub fn births(site: &Site) -> Option<String> {
    let birth = |frame: &Frame| match frame.place() {
        Some(place) => format!("at {place} in `{}`", frame.function),
        None => format!("in `{}`", frame.function),
    };
    let births = Vec::from_iter(site.allocated_at.iter().map(birth));
    (!births.is_empty()).then(|| format!("the memory was allocated {}", births.join(", and ")))
}

/// What became of a site's memory.
pub fn lifetime(site: &Site) -> Option<String> {
    if site.allocs == 0 {
        return None;
    }
    let at = site
        .freed_at
        .as_ref()
        .and_then(Frame::place)
        .map(|place| format!(", at {place}"))
        .unwrap_or_default();
    let held = site.leaked_bytes.filter(|&bytes| bytes > 0).map(size);
    Some(match (held, site.escapes) {
        (_, Some(true)) if site.temporary == site.allocs => {
            format!("it outlives this function, and is freed later in the same call{at}")
        }
        _ if site.temporary == site.allocs => format!("freed within the same call{at}"),
        // Its stack does not tell whether a channel has a bound that the calls stopped short of.
        (Some(held), _) if site.keeps_growing == Some(true) && site.cause == "channel-fill" => {
            format!(
                "this site holds {held} more after the last call than before the first, and was still growing"
            )
        }
        (Some(held), _) if site.keeps_growing == Some(true) => {
            format!(
                "this site holds {held} more after the last call than before the first, and was still growing: a leak or unbounded growth"
            )
        }
        (Some(held), _) => format!("this site holds {held} more after the last call than before the first"),
        // The first release has no `last_call`, and took every resized block for a freed one.
        (None, _) if site.temporary > 0 && site.last_call.is_some() => {
            let share = if site.temporary > site.allocs / 2 { "most" } else { "some" };
            format!("{share} of its blocks are freed within the same call, and the rest outlive it")
        }
        (None, Some(_)) => format!("it outlives the call, and is freed later{at}"),
        (None, None) => return None,
    })
}

/// `2 passed, 1 failed`, without the counts that are 0. Nothing if all are.
pub fn tally<'a>(counts: impl IntoIterator<Item = (usize, &'a str)>) -> Option<String> {
    let present = counts.into_iter().filter(|&(count, _)| count > 0);
    let parts: Vec<_> = present.map(|(count, word)| format!("{count} {word}")).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The headline of a report: `2 passed, 1 failed; 1 worse, 2 same`
pub fn totals(report: &Report) -> String {
    let words = [
        (Status::Pass, "passed"),
        (Status::Fail, "failed"),
        (Status::Error, "could not be measured"),
        (Status::Skipped, "skipped"),
    ];
    let statuses = tally(words.map(|(status, word)| (report.count(status), word)));
    let mut parts = vec![proof::totals(report).or(statuses).unwrap_or_else(|| "no entries".to_owned())];
    parts.extend(comparison::totals(report));
    let warnings: usize = report.entries.iter().map(|entry| entry.warnings.len()).sum();
    if warnings > 0 {
        parts.push(counted(warnings as u64, "warning"));
    }
    parts.extend(judge::unmet_demand(report).map(str::to_owned));
    parts.join("; ")
}

/// `profile release, counter libc`
pub fn build_of(entry: &EntryReport) -> String {
    let counters: Vec<_> = entry.counters.iter().map(|counter| counter.name()).collect();
    format!("profile {}, counter {}", entry.settings.profile, counters.join("+"))
}

/// The times, the allocations that go with them, and how the times were taken.
pub fn timing(entry: &EntryReport, timing: &Timing) -> [String; 3] {
    let [min, median, mean, deviation] =
        [timing.min_ns, timing.median_ns, timing.mean_ns, timing.deviation_ns].map(duration);
    let calls = entry.measured_calls().max(1) as f64;
    let per_call = |total: u64| (1000.0 * total as f64 / calls).round() / 1000.0;
    let allocations = entry.host.as_ref().map(|host| {
        let (allocs, bytes) = (host.allocs, host.bytes);
        format!(
            "allocations per call: {} ({} in the worst); bytes per call: {} ({} in the worst)",
            per_call(allocs.total),
            allocs.max,
            per_call(bytes.total),
            bytes.max
        )
    });
    let clock = if timing.clock_per_call { ", with the clock read around each call" } else { "" };
    [
        format!("min {min}, median {median}, mean {mean} ± {deviation}"),
        allocations.unwrap_or_default(),
        format!(
            "{} of {}{clock}",
            counted(timing.samples, "sample"),
            counted(timing.calls_per_sample, "call")
        ),
    ]
}

/// What holds for the whole report.
pub fn preamble(report: &Report) -> Vec<String> {
    let mut lines = comparison::sides(report);
    lines.extend(report.notes.iter().cloned());
    if stored::is_later_release(&report.tool) {
        let tool = &report.tool;
        lines.push(format!("this report is from release {tool}; upgrade cargo-zeroalloc to see all of it"));
    }
    lines.extend(proof::scope(report));
    lines
}
