//! The ways in which an entry can come to ask less, which a reviewer should see.

use super::compare::Listed;
use super::{EntryReport, Settings};
use std::collections::BTreeMap;
use zeroalloc_config::{Counter, DriverCall, Limit, Threads};

/// A sentence for each way in which `new` asks less than `old`.
pub fn since(old: &Listed, new: &EntryReport) -> Vec<String> {
    let (before, after) = (&old.settings, &new.settings);
    let mut found = limits(before, after);
    found.extend(window(before, after));
    let globs = [
        ("allow", &before.allow, &after.allow),
        ("allow-sites", &before.allow_sites, &after.allow_sites),
        ("trust", &before.trust, &after.trust),
    ];
    for (key, was, is) in globs {
        let gained = is.iter().filter(|glob| !was.contains(glob));
        found.extend(gained.map(|glob| format!("`{key}` gained `{glob}`")));
    }
    found.extend(iterations(old.iterations, new.iterations));
    if after.warmup > before.warmup {
        found.push(format!("`warmup` rose from {} to {}", before.warmup, after.warmup));
    }
    if before.threads == Threads::All && after.threads == Threads::Caller {
        found.push("other threads no longer count".to_owned());
    }
    if before.realtime && !after.realtime {
        found.push("`realtime` is no longer demanded".to_owned());
    }
    if let (Some(was), Some(is)) = (before.seeds, after.seeds)
        && is < was
    {
        found.push(format!("`seeds` fell from {was} to {is}"));
    }
    if after.counter == Some(Counter::Rust) && before.counter != after.counter {
        found.push("C allocations no longer count".to_owned());
    }
    if let (Some(was), Some(is)) = (expected_calls(before), expected_calls(after))
        && was != is
    {
        found.push("`expect` has changed".to_owned());
    }
    found
}

/// Changes to what is counted, and to what runs. Nothing tells whether the new covers the old.
fn window(before: &Settings, after: &Settings) -> Vec<String> {
    let mut found = Vec::new();
    match (&before.watch, &after.watch) {
        (Some(was), Some(is)) if was != is => found.push(format!("`watch` changed from `{was}` to `{is}`")),
        (None, Some(is)) => found.push(format!("`watch` is new, so only calls of `{is}` count")),
        // Without `watch` the whole `call` counts, which is more.
        _ => {}
    }
    match (&before.run, &after.run) {
        (Some(was), Some(is)) if was != is => found.push(format!("`run` changed from `{was}` to `{is}`")),
        (Some(was), None) => found.push(format!("`cargo {was}` no longer runs")),
        (None, Some(is)) => found.push(format!("`cargo {is}` runs in place of `call`")),
        _ => {}
    }
    found
}

/// A fall in `iterations`, where 0 stands for no end.
fn iterations(was: u64, is: u64) -> Option<String> {
    match (was, is) {
        (_, 0) => None,
        (0, _) => Some(format!("`iterations` fell from no end to {is}")),
        _ if is < was => Some(format!("`iterations` fell from {was} to {is}")),
        _ => None,
    }
}

fn limits(before: &Settings, after: &Settings) -> Vec<String> {
    let now: BTreeMap<_, _> = after.limits().collect();
    let describe = |(limit, was)| match now.get(&limit) {
        Some(&is) if is > was => Some(format!("`{limit}` rose from {was} to {is}")),
        Some(_) => None,
        None if limit == Limit::Prove => Some("`prove` is no longer demanded".to_owned()),
        None => Some(format!("the limit `{limit} = {was}` is gone")),
    };
    before.limits().filter_map(describe).collect()
}

fn expected_calls(settings: &Settings) -> Option<&[DriverCall]> {
    settings.device.as_ref()?.expect.as_deref()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(before: Settings, after: Settings) -> Vec<String> {
        let old = Listed { name: String::new(), iterations: 0, settings: before };
        since(&old, &EntryReport { settings: after, ..EntryReport::default() })
    }

    #[test]
    fn turning_realtime_off_is_noted() {
        let realtime = |realtime| Settings { realtime, ..Settings::default() };
        assert_eq!(between(realtime(true), realtime(false)), ["`realtime` is no longer demanded"]);
        assert!(between(realtime(false), realtime(true)).is_empty());
    }

    #[test]
    fn only_a_known_fall_in_seeds_is_noted() {
        let seeds = |seeds| Settings { seeds, ..Settings::default() };
        assert_eq!(between(seeds(Some(5)), seeds(Some(2))), ["`seeds` fell from 5 to 2"]);
        assert!(between(seeds(Some(2)), seeds(Some(5))).is_empty());
        assert!(between(seeds(None), seeds(Some(1))).is_empty());
    }
}
