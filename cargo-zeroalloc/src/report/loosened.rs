//! The ways in which an entry can come to ask less, which a reviewer should see.

use super::compare::Listed;
use super::{EntryReport, Settings};
use std::collections::BTreeMap;
use zeroalloc_config::{Counter, DriverCall, Limit, Threads};

/// A sentence for each way in which `new` asks less than `old`.
pub fn since(old: &Listed, new: &EntryReport) -> Vec<String> {
    let (before, after) = (&old.settings, &new.settings);
    let mut found = limits(before, after);
    for (key, was, is) in [("allow", &before.allow, &after.allow), ("trust", &before.trust, &after.trust)] {
        let gained = is.iter().filter(|glob| !was.contains(glob));
        found.extend(gained.map(|glob| format!("`{key}` gained `{glob}`")));
    }
    if new.iterations < old.iterations {
        found.push(format!("`iterations` fell from {} to {}", old.iterations, new.iterations));
    }
    if after.warmup > before.warmup {
        found.push(format!("`warmup` rose from {} to {}", before.warmup, after.warmup));
    }
    if before.threads == Threads::All && after.threads == Threads::Caller {
        found.push("other threads no longer count".to_owned());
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
