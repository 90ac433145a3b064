//! What is said about allocations that the figures leave out: allowed ones, and those of the warm-up.

use super::{block, figures};
use crate::render::wording;
use crate::report::{EntryReport, Kind, Site};
use crate::support::text::counted;
use zeroalloc_config::Limit;

/// Past this many, the lines of allowed sites are counted and not named.
const MOST_ALLOWED: usize = 3;

/// Notes on the allowed sites, but for those of the first `shown` lines, which have blocks.
pub(super) fn allowed_notes(entry: &EntryReport, shown: usize) -> Vec<String> {
    let blocks = block::by_line(&entry.allowed_sites);
    let (named, rest) = blocks.split_at(blocks.len().min(shown.max(MOST_ALLOWED)));
    let note = |sites: &Vec<&Site>| {
        let place = sites[0].place().map(|place| format!(" at {place}")).unwrap_or_default();
        format!("allowed: {} in `{}`{place}", figures::in_full(sites), sites[0].function)
    };
    let mut notes: Vec<_> = named.iter().skip(shown).map(note).collect();
    if !rest.is_empty() {
        let rest = tally(&rest.concat(), "more site");
        notes.push(format!("allowed: {rest}; `cargo zeroalloc explain` shows all"));
    }
    notes
}

/// One sentence that counts all of an entry's allowed sites, if it has any.
pub fn allowed_summary(entry: &EntryReport) -> Option<String> {
    let sites = &Vec::from_iter(&entry.allowed_sites);
    let keys = match (entry.settings.allow.is_empty(), entry.settings.allow_sites.is_empty()) {
        (_, true) => "`allow` leaves",
        (true, false) => "`allow-sites` leaves",
        (false, false) => "`allow` and `allow-sites` leave",
    };
    (!sites.is_empty()).then(|| format!("{keys} out {}", tally(sites, "site")))
}

/// `400 allocations at 4 sites`, or `400 allocations and 2 frees at 5 sites`
fn tally(sites: &[&Site], noun: &str) -> String {
    let of_kind = |kind| {
        sites.iter().filter(|site| site.kind == kind).map(|site| site.events()).fold(0, u64::saturating_add)
    };
    let counts = [
        (allocations(sites.iter().copied()), Kind::Rust),
        (of_kind(Kind::Free), Kind::Free),
        (of_kind(Kind::Syscall), Kind::Syscall),
    ];
    let present = counts.into_iter().filter(|&(count, _)| count > 0);
    let parts = Vec::from_iter(present.map(|(count, kind)| counted(count, wording::event_noun(kind))));
    format!("{} at {}", parts.join(" and "), counted(sites.len() as u64, noun))
}

fn allocations<'a>(sites: impl IntoIterator<Item = &'a Site>) -> u64 {
    sites.into_iter().map(|site| site.allocs).fold(0, u64::saturating_add)
}

/// Whether the measured calls allocate at this site of the warm-up too.
pub(super) fn is_also_measured(entry: &EntryReport, site: &Site) -> bool {
    entry.sites.iter().any(|measured| measured.place() == site.place() && measured.cause == site.cause)
}

/// What the warm-up calls after the first allocated, if anything. No column of the table has that.
pub fn warmup_note(entry: &EntryReport) -> Option<String> {
    let host = entry.host.as_ref()?;
    let has_processes = entry.tests.len() > 1;
    let at_sites = allocations(&entry.warmup_sites);
    let allocs = match host.later_warmup_allocs() {
        // The figure is then of one process at best, and the sites are of all.
        Some(allocs) if has_processes => allocs.max(at_sites),
        Some(allocs) => allocs,
        None => at_sites,
    };
    // An entry that allocates as much in every measured call has nothing more to tell.
    let is_steady = host.allocating_calls == entry.measured_calls()
        && allocs <= later_warmup_calls(entry).saturating_mul(host.allocs.max)
        && entry.warmup_sites.iter().all(|site| is_also_measured(entry, site));
    if allocs == 0 || is_steady {
        return None;
    }
    let allocs = counted(allocs, "allocation");
    let mut note = if has_processes {
        format!("warm-up calls after each process's first made at least {allocs}")
    } else {
        format!("warm-up calls after the first made {allocs}")
    };
    if !has_processes && let Some(call) = host.earliest_allocating_warmup_calls.iter().find(|&&call| call > 1)
    {
        note += &format!(", first at warm-up call {call}");
    }
    if !entry.settings.has_limit(Limit::WarmupAllocs) {
        note += "; `warmup-allocs` limits them, and `explain` shows where";
    }
    Some(note)
}

/// About how many warm-up calls followed a first call, over all processes.
fn later_warmup_calls(entry: &EntryReport) -> u64 {
    let warmup = entry.settings.warmup;
    if entry.settings.run.is_some() {
        return warmup.saturating_sub(1).saturating_mul(entry.tests.len() as u64);
    }
    // `warmup` counts the snippet's calls, each of which may call a watched function many times.
    let per_iteration = entry.measured_calls().div_ceil(entry.iterations.max(1));
    warmup.saturating_mul(per_iteration).saturating_sub(1)
}
