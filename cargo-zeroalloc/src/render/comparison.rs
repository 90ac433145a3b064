//! What is said about a comparison with a base.

use super::{watch, wording};
use crate::report::compare::{SiteFate, SiteTotals};
use crate::report::{Change, EntryReport, Kind, Provenance, Report, SiteChange, movement, short_id};
use crate::support::text::{counted, size};

pub fn word(change: Change) -> &'static str {
    match change {
        Change::Worse => "worse",
        Change::Better => "better",
        Change::Same => "same",
        Change::New => "new",
        Change::Removed => "removed",
        Change::Unavailable => "not compared",
    }
}

/// `1 worse, 3 same`
pub fn totals(report: &Report) -> Option<String> {
    use Change::{Better, New, Removed, Same, Unavailable, Worse};
    let count =
        |holds: &dyn Fn(&EntryReport) -> bool| report.entries.iter().filter(|entry| holds(entry)).count();
    let changes = [Worse, Better, New, Removed, Unavailable, Same]
        .map(|change| (count(&|entry| entry.change == Some(change)), word(change)));
    let loosened = (count(&|entry| !entry.loosened.is_empty()), "loosened");
    wording::tally(changes.into_iter().chain([loosened]))
}

/// The two sides, and what else differs between them.
pub fn sides(report: &Report) -> Vec<String> {
    let Some(base) = &report.base else { return Vec::new() };
    let side = |side: &Provenance| match (&side.commit, side.dirty) {
        (Some(commit), false) => commit.clone(),
        (Some(commit), true) => format!("{commit} with uncommitted changes"),
        (None, _) => "(no commit)".to_owned(),
    };
    let sides = format!("base {}, head {}", side(&base.provenance), side(&report.provenance));
    std::iter::once(sides).chain(base.differences.iter().cloned()).collect()
}

/// What made an entry worse or better, if it is either.
pub fn movement(entry: &EntryReport) -> Option<String> {
    let (change, base) = (entry.change?, entry.base.as_ref()?);
    let mut moved: Vec<_> = movement::since_base(entry).iter().map(ToString::to_string).collect();
    let new_sites = entry.site_changes.iter().filter(|change| change.is_new()).count();
    if new_sites > 0 && !base.has_same_calls(entry) {
        moved.push(counted(new_sites as u64, "new site"));
    }
    let added = |change: &SiteChange| change.after.allocs.saturating_sub(change.before.allocs);
    if let places @ 1.. = entry.proof_changes.iter().map(added).fold(0, u64::saturating_add) {
        moved.push(format!("{} that the proof does not clear", counted(places, "new place")));
    }
    if moved.is_empty() {
        return None;
    }
    Some(format!("{} than the base: {}", word(change), moved.join(", ")))
}

/// What the reasons and the listed sites do not say.
pub fn notes(entry: &EntryReport, lists_new_sites: bool) -> Vec<String> {
    const MOST_SITES: usize = 10;
    let mut notes = Vec::new();
    if entry.change == Some(Change::Better) {
        notes.extend(movement(entry));
    }
    notes.extend(watch::other_calls(entry));
    if let Some(commit) = &entry.introduced_by {
        notes.push(format!("introduced by {}: `{}`", short_id(&commit.id), commit.subject.replace('`', "'")));
    }
    let unlisted = entry.site_changes.iter().filter(|change| !(lists_new_sites && change.is_new()));
    notes.extend(unlisted.take(MOST_SITES).map(|change| site_change("site", change)));
    notes.extend(entry.proof_changes.iter().take(MOST_SITES).map(proof_change));
    let newly_allowed = entry.new_allowed_sites.iter().take(MOST_SITES);
    notes.extend(newly_allowed.map(|change| site_change("allowed site", change)));
    notes.extend(entry.loosened.iter().map(|how| format!("loosened since the base: {how}")));
    if let Some(base) = &entry.base
        && let Some(message) = &base.message
        && entry.host.is_some()
    {
        let unmeasured = if base.host.is_none() { "the base could not be measured: " } else { "" };
        notes.push(format!("{unmeasured}{message}"));
    }
    notes
}

fn proof_change(SiteChange { function, cause, before, after, .. }: &SiteChange) -> String {
    format!(
        "in the proof, `{cause}` in `{function}` went from {} to {}",
        counted(before.allocs, "place"),
        after.allocs
    )
}

fn site_change(
    what: &str,
    SiteChange { change, function, cause, kind, before, after }: &SiteChange,
) -> String {
    let describe = |totals: &SiteTotals| {
        let events = counted(totals.allocs, wording::event_noun(*kind));
        if matches!(kind, Kind::Free | Kind::Syscall) {
            events
        } else {
            format!("{events}, {}", size(totals.bytes))
        }
    };
    let (site, before, after) = (format!("`{cause}` in `{function}`"), describe(before), describe(after));
    match change {
        SiteFate::New => format!("new {what}: {site}, with {after}"),
        SiteFate::Gone => format!("{what} gone: {site}, which had {before}"),
        SiteFate::Changed => format!("{what} changed: {site}, from {before} to {after}"),
    }
}
