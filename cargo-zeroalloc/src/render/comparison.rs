//! What is said about a comparison with a base.

use crate::report::compare::{SiteFate, Weight};
use crate::report::{Change, Device, EntryReport, Host, Kind, Provenance, Report, SiteChange, short_id};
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
    let counts = changes.into_iter().chain([(count(&|entry| !entry.loosened.is_empty()), "loosened")]);
    counts
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .reduce(|all, next| format!("{all}, {next}"))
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

/// `6`, or `0 → 6 (+6)`
pub fn before_and_after(before: Option<u64>, after: u64, format: fn(u64) -> String) -> String {
    match before.filter(|&before| before != after) {
        Some(before) => {
            let sign = if after > before { '+' } else { '-' };
            format!("{} → {} ({sign}{})", format(before), format(after), format(after.abs_diff(before)))
        }
        None => format(after),
    }
}

/// The figures that made an entry worse or better.
pub fn movement(entry: &EntryReport) -> Option<String> {
    type Figure = fn(Option<&Host>, Option<&Device>) -> Option<u64>;
    let count: fn(u64) -> String = |count| count.to_string();
    let figures: [(&str, Figure, _); 6] = [
        ("allocations", |host, _| Some(host?.allocs.total), count),
        ("worst call", |host, _| Some(host?.allocs.max), count),
        ("bytes", |host, _| Some(host?.bytes.total), size),
        ("device allocations", |_, device| Some(device?.allocs?.total), count),
        ("worst call on the device", |_, device| Some(device?.allocs?.max), count),
        ("device bytes", |_, device| Some(device?.bytes?.total), size),
    ];
    let base = entry.base.as_ref()?;
    let moved = figures.into_iter().filter_map(|(name, figure, format)| {
        let before = figure(base.host.as_ref(), base.device.as_ref())?;
        let after = figure(entry.host.as_ref(), entry.device.as_ref()).filter(|&after| after != before)?;
        Some(format!("{name} {}", before_and_after(Some(before), after, format)))
    });
    let moved = moved.reduce(|all, next| format!("{all}, {next}"))?;
    Some(format!("{} than the base: {moved}", word(entry.change?)))
}

/// What the reasons and the listed sites do not say.
pub fn notes(entry: &EntryReport, lists_sites: bool) -> Vec<String> {
    const MOST_SITES: usize = 10;
    let mut notes = Vec::from_iter(movement(entry).filter(|_| entry.change == Some(Change::Better)));
    notes.extend(entry.introduced_by.iter().map(|commit| {
        format!("introduced by {}: `{}`", short_id(&commit.id), commit.subject.replace('`', "'"))
    }));
    let is_unlisted = |change: &&SiteChange| !(lists_sites && change.change == SiteFate::New);
    notes.extend(entry.site_changes.iter().filter(is_unlisted).take(MOST_SITES).map(site_change));
    notes.extend(entry.loosened.iter().map(|how| format!("loosened since the base: {how}")));
    if let Some(base) = entry.base.as_ref().filter(|_| entry.host.is_some()) {
        let unmeasured = if base.host.is_none() { "the base could not be measured: " } else { "" };
        notes.extend(base.message.iter().map(|message| format!("{unmeasured}{message}")));
    }
    notes
}

fn site_change(SiteChange { change, function, cause, kind, before, after }: &SiteChange) -> String {
    let noun = if matches!(kind, Kind::Copy | Kind::Sync) { "call" } else { "allocation" };
    let weight = |weight: &Weight| format!("{}, {}", counted(weight.allocs, noun), size(weight.bytes));
    match change {
        SiteFate::New => format!("new site: `{cause}` in `{function}`, with {}", weight(after)),
        SiteFate::Gone => format!("site gone: `{cause}` in `{function}`, which had {}", weight(before)),
        SiteFate::Changed => {
            format!("site changed: `{cause}` in `{function}`, from {} to {}", weight(before), weight(after))
        }
    }
}
