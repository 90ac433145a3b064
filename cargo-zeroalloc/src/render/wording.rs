//! The sentences that every format shares.

use super::{comparison, proof};
use crate::report::{Change, EntryReport, Excess, Host, Kind, Report, Site, Status, Thread, Timing, judge};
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
    let figure = match budget {
        Limit::Allocs => format!("{} in the worst call", counted(measured, "allocation")),
        Limit::TotalAllocs => format!("{} over all calls", counted(measured, "allocation")),
        Limit::Bytes => format!("{} in the worst call", counted(measured, "byte")),
        Limit::Frees => format!("{} in the worst call", counted(measured, "free")),
        Limit::FirstCallAllocs => format!("{} in the first call", counted(measured, "allocation")),
        Limit::LeakedBytes => format!("the heap grew by {}", counted(measured, "byte")),
        Limit::Prove => return entry.proof.as_ref().map_or("not proved".to_owned(), proof::objection),
        Limit::DeviceAllocs => format!("{} in the worst call", counted(measured, "device allocation")),
        Limit::DeviceBytes => format!("{} in the worst call", counted(measured, "device byte")),
        Limit::DeviceSyncs => format!("{} in the worst call", counted(measured, "synchronisation")),
        Limit::DeviceCopiedBytes => format!("{} copied in the worst call", counted(measured, "byte")),
        Limit::DeviceLeakedBytes => format!("device memory grew by {}", counted(measured, "byte")),
        Limit::DeviceExpect => {
            return format!("{} made other driver calls than `expect` lists", counted(measured, "call"));
        }
    };
    format!("{figure}, but the budget is `{budget} = {limit}`")
}

pub fn slack(&Excess { budget, limit, measured }: &Excess) -> String {
    format!("`{budget}` has slack: budget {limit}, measured {measured}; `cargo zeroalloc bless` tightens it")
}

/// Why an entry is a concern, one reason to a line.
pub fn reasons(entry: &EntryReport) -> Vec<String> {
    let is_worse = entry.change == Some(Change::Worse);
    let is_denied = entry.status == Status::Fail && entry.violations.is_empty() && !is_worse;
    let mut reasons: Vec<_> = entry
        .message
        .iter()
        .cloned()
        .chain(entry.violations.iter().map(|excess| violation(entry, excess)))
        .collect();
    reasons.extend(entry.slack.iter().filter(|_| is_denied).map(slack));
    reasons.extend(comparison::movement(entry).filter(|_| is_worse));
    reasons
}

/// `6 of 1000, first at call 1`, and the pattern that they make.
pub fn allocating_calls(host: &Host, iterations: u64) -> Option<String> {
    let calls = &host.earliest_allocating_calls;
    let gaps: Vec<_> = calls.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let pattern = match gaps[..] {
        _ if host.allocating_calls == iterations => "every call".to_owned(),
        [] => "once".to_owned(),
        [period, _, ..]
            if gaps.iter().all(|&gap| gap == period)
                && period > 1
                && host.allocating_calls.saturating_add(1) >= iterations / period =>
        {
            format!("periodic, every {period} calls")
        }
        // Hash tables grow at seven eighths, and some buffers by half.
        [_, _, ..]
            if gaps.windows(2).rev().take(4).all(|pair| {
                (pair[0].saturating_mul(14)..=pair[0].saturating_mul(25))
                    .contains(&pair[1].saturating_mul(10))
            }) =>
        {
            "doubling, as when a buffer grows".to_owned()
        }
        _ => "irregular".to_owned(),
    };
    Some(format!("{} of {iterations}, first at call {} ({pattern})", host.allocating_calls, calls.first()?))
}

/// `6 allocations, 16128 B (256 B to 8192 B each)`, and what sets the site apart.
pub fn site_figures(site: &Site) -> String {
    let sizes = match (site.allocs, site.smallest == site.largest) {
        (1, _) => String::new(),
        (_, true) => format!(" ({} each)", size(site.largest)),
        (_, false) => format!(" ({} to {} each)", size(site.smallest), size(site.largest)),
    };
    let thread = if site.thread == Thread::Other { ", on another thread" } else { "" };
    let kind = match site.kind {
        Kind::Rust => "allocation",
        Kind::C => "C allocation",
        Kind::Mapping => "mapping",
        Kind::Device => "device allocation",
        Kind::Copy => "copy call",
        Kind::Sync => return format!("{}{thread}", counted(site.allocs, "synchronisation")),
    };
    format!("{}, {}{sizes}{thread}", counted(site.allocs, kind), size(site.bytes))
}

/// What became of a site's memory, and what follows from that.
pub fn lifetime(site: &Site) -> Option<String> {
    const FITS_ON_STACK: u64 = 4096;
    match (site.live_allocs, site.leaked_bytes) {
        _ if site.allocs == 0 => None,
        _ if site.temporary == site.allocs && site.largest <= FITS_ON_STACK && site.kind != Kind::Device => {
            Some(format!(
                "freed within the same call, so it never escapes, and at most {} bytes in this run: a stack array or `SmallVec` would do",
                site.largest
            ))
        }
        _ if site.temporary == site.allocs => Some(
            "freed within the same call, so it never escapes: a reused scratch buffer would do".to_owned(),
        ),
        (Some(live), Some(bytes @ 1..)) if live == site.allocs && live > 1 => Some(format!(
            "never freed: this site holds {} after the last call, a leak or unbounded growth",
            size(bytes)
        )),
        (_, Some(bytes @ 1..)) => Some(format!(
            "never freed in full: this site holds {} more after the last call than before the first, which may be unbounded growth",
            size(bytes)
        )),
        _ => None,
    }
}

/// `2 passed, 1 failed`
pub fn totals(report: &Report) -> String {
    let words = [
        (Status::Pass, "passed"),
        (Status::Fail, "failed"),
        (Status::Error, "could not be measured"),
        (Status::Skipped, "skipped"),
    ];
    let parts: Vec<_> = words
        .iter()
        .filter(|(status, _)| report.count(*status) > 0)
        .map(|(status, word)| format!("{} {word}", report.count(*status)))
        .collect();
    let totals = if parts.is_empty() { "no entries".to_owned() } else { parts.join(", ") };
    let totals = proof::totals(report).unwrap_or(totals);
    let more = comparison::totals(report).into_iter().chain(judge::unmet_demand(report).map(str::to_owned));
    Vec::from_iter(std::iter::once(totals).chain(more)).join("; ")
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
    let per_call = |total: u64| (1000.0 * total as f64 / entry.iterations.max(1) as f64).round() / 1000.0;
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
    comparison::sides(report).into_iter().chain(proof::scope(report)).collect()
}
