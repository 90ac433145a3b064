//! Wording and escaping that every format shares.

use crate::report::{EntryReport, Excess, Host, Kind, Report, Site, Status, Thread};
use zeroalloc_config::Limit;

/// One line in which nothing can move the cursor, recolour or reorder text.
pub fn printable(text: &str) -> String {
    let is_hazard = |character: char| {
        character.is_control()
            || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{FFFE}' | '\u{FFFF}')
    };
    let escaped: String = text
        .chars()
        .map(|character| {
            if is_hazard(character) { character.escape_default().to_string() } else { character.to_string() }
        })
        .collect();
    // A CI runner obeys this anywhere in a line.
    escaped.replace("##[", "##\\[")
}

/// The same for text with several lines. None starts with `::`, which a CI runner obeys too.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(|line| inert(printable(&line.replace('\t', "    ")))).collect::<Vec<_>>().join("\n")
}

pub fn inert(line: String) -> String {
    let is_command = line.trim_start().strip_prefix("::").is_some_and(|rest| !rest.starts_with(": "));
    if is_command { line.replacen("::", "\\::", 1) } else { line }
}

/// `1 allocation`, `2 allocations`
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Exact below 100 kB, where a budget is usually written in bytes.
pub fn size(bytes: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, bits)| bytes >= 100_000 && bytes >> bits > 0) {
        Some((unit, bits)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} B"),
    }
}

pub fn verdict(status: Status) -> &'static str {
    match status {
        Status::Pass => "pass",
        Status::Fail => "FAIL",
        Status::Error => "ERROR",
        Status::Skipped => "skip",
    }
}

pub fn violation(&Excess { budget, limit, measured }: &Excess) -> String {
    let figure = match budget {
        Limit::Allocs => format!("{} in the worst call", counted(measured, "allocation")),
        Limit::TotalAllocs => format!("{} over all calls", counted(measured, "allocation")),
        Limit::Bytes => format!("{} in the worst call", counted(measured, "byte")),
        Limit::Frees => format!("{} in the worst call", counted(measured, "free")),
        Limit::FirstCallAllocs => format!("{} in the first call", counted(measured, "allocation")),
        Limit::LeakedBytes => format!("the heap grew by {}", counted(measured, "byte")),
    };
    format!("{figure}, but the budget is `{budget} = {limit}`")
}

pub fn slack(&Excess { budget, limit, measured }: &Excess) -> String {
    format!("`{budget}` has slack: budget {limit}, measured {measured}")
}

/// Why an entry did not pass, one reason to a line.
pub fn reasons(entry: &EntryReport) -> Vec<String> {
    let denied = entry.slack.iter().filter(|_| entry.status == Status::Fail && entry.violations.is_empty());
    entry
        .message
        .iter()
        .cloned()
        .chain(entry.violations.iter().map(violation))
        .chain(denied.map(slack))
        .collect()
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
                && host.allocating_calls + 1 >= iterations / period =>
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
    let kind = match site.kind {
        Kind::Rust => "allocation",
        Kind::C => "C allocation",
        Kind::Mapping => "mapping",
    };
    let thread = if site.thread == Thread::Other { ", on another thread" } else { "" };
    format!("{}, {}{sizes}{thread}", counted(site.allocs, kind), size(site.bytes))
}

/// What became of a site's memory, and what follows from that.
pub fn lifetime(site: &Site) -> Option<String> {
    const FITS_ON_STACK: u64 = 4096;
    match (site.live_allocs, site.leaked_bytes) {
        _ if site.temporary == site.allocs && site.largest <= FITS_ON_STACK => Some(format!(
            "freed within the same call, so it never escapes, and at most {} bytes: a stack array or `SmallVec` would do",
            site.largest
        )),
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
    if parts.is_empty() { "no entries".to_owned() } else { parts.join(", ") }
}

/// `profile release, counter libc`
pub fn build_of(entry: &EntryReport) -> String {
    let counters: Vec<_> = entry.counters.iter().map(|counter| counter.name()).collect();
    format!("profile {}, counter {}", entry.settings.profile, counters.join("+"))
}
