//! The ways in which an entry can come to ask less, which a reviewer should see.

use super::EntryReport;
use super::compare::Listed;
use std::collections::BTreeMap;
use zeroalloc_config::{Counter, Limit, Threads};

pub fn since(old: &Listed, new: &EntryReport) -> Vec<String> {
    let (before, after) = (&old.settings, &new.settings);
    let limits: BTreeMap<_, _> = after.limits().collect();
    let mut found: Vec<_> = before
        .limits()
        .filter_map(|(limit, was)| match limits.get(&limit) {
            Some(&is) => (is > was).then(|| format!("`{limit}` rose from {was} to {is}")),
            None if limit == Limit::Prove => Some("`prove` is no longer demanded".to_owned()),
            None => Some(format!("the limit `{limit} = {was}` is gone")),
        })
        .collect();
    for (key, was, is) in [("allow", &before.allow, &after.allow), ("trust", &before.trust, &after.trust)] {
        found.extend(
            is.iter().filter(|glob| !was.contains(glob)).map(|glob| format!("`{key}` gained `{glob}`")),
        );
    }
    let expected =
        |settings: &super::Settings| settings.device.as_ref().and_then(|device| device.expect.clone());
    let others = [
        (
            new.iterations < old.iterations,
            format!("`iterations` fell from {} to {}", old.iterations, new.iterations),
        ),
        (after.warmup > before.warmup, format!("`warmup` rose from {} to {}", before.warmup, after.warmup)),
        (
            (before.threads, after.threads) == (Threads::All, Threads::Caller),
            "other threads no longer count".to_owned(),
        ),
        (
            after.counter == Some(Counter::Rust) && before.counter != after.counter,
            "C allocations no longer count".to_owned(),
        ),
        (
            expected(before).zip(expected(after)).is_some_and(|(was, is)| was != is),
            "`expect` has changed".to_owned(),
        ),
    ];
    found.extend(others.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what));
    found
}
