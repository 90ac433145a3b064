use super::*;
use crate::report::{Proof, ProofVerdict, Spread};
use Change::{Better, Same, Unavailable, Worse};
use zeroalloc_config::{Budget, Limit};

/// An entry whose every figure is 5, with these limits.
fn entry(limits: &[Limit]) -> EntryReport {
    let (spread, five) = (Spread { total: 5, max: 5 }, Some(5));
    let host = Host {
        allocs: spread,
        bytes: spread,
        frees: spread,
        first_call_allocs: 5,
        warmup_allocs: five,
        leaked_bytes: five,
        ..Host::default()
    };
    let device = Device {
        allocs: Some(spread),
        bytes: Some(spread),
        syncs: Some(spread),
        copied_bytes: Some(spread),
        leaked_bytes: five,
        ..Device::default()
    };
    let mut entry = EntryReport { host: Some(host), device: Some(device), ..EntryReport::default() };
    entry.settings.budget = Budget::new(limits.iter().map(|&limit| (limit, 9)));
    entry
}

type Field = fn(&mut EntryReport) -> &mut u64;

fn host(entry: &mut EntryReport) -> &mut Host {
    entry.host.as_mut().unwrap()
}

fn device(entry: &mut EntryReport) -> &mut Device {
    entry.device.as_mut().unwrap()
}

const WORST_CALLS: [Field; 2] =
    [|entry| &mut host(entry).allocs.max, |entry| &mut device(entry).allocs.as_mut().unwrap().max];

const TOTALS: [Field; 6] = [
    |entry| &mut host(entry).allocs.total,
    |entry| &mut host(entry).bytes.total,
    |entry| host(entry).leaked_bytes.as_mut().unwrap(),
    |entry| &mut device(entry).allocs.as_mut().unwrap().total,
    |entry| &mut device(entry).bytes.as_mut().unwrap().total,
    |entry| device(entry).leaked_bytes.as_mut().unwrap(),
];

/// The change when one figure goes from 5 to `figure`.
fn moving(field: Field, figure: u64, mut after: EntryReport) -> Change {
    *field(&mut after) = figure;
    change(&entry(&[]), &after)
}

#[test]
fn any_rise_is_worse_whatever_else_fell() {
    let mut lower = entry(&[]);
    WORST_CALLS.iter().chain(&TOTALS).for_each(|field| *field(&mut lower) = 0);
    for field in WORST_CALLS.into_iter().chain(TOTALS) {
        assert_eq!(moving(field, 6, lower.clone()), Worse);
        assert_eq!([4, 5].map(|figure| moving(field, figure, entry(&[]))), [Better, Same]);
    }
    assert_eq!(change(&entry(&[]), &EntryReport::default()), Unavailable);
}

#[test]
fn any_other_figure_counts_where_the_entry_limits_it() {
    let figures: [(Limit, Field); 7] = [
        (Limit::Bytes, |entry| &mut host(entry).bytes.max),
        (Limit::Frees, |entry| &mut host(entry).frees.max),
        (Limit::FirstCallAllocs, |entry| &mut host(entry).first_call_allocs),
        (Limit::WarmupAllocs, |entry| host(entry).warmup_allocs.as_mut().unwrap()),
        (Limit::DeviceBytes, |entry| &mut device(entry).bytes.as_mut().unwrap().max),
        (Limit::DeviceSyncs, |entry| &mut device(entry).syncs.as_mut().unwrap().max),
        (Limit::DeviceCopiedBytes, |entry| &mut device(entry).copied_bytes.as_mut().unwrap().max),
    ];
    for (limit, field) in figures {
        assert_eq!([6, 4].map(|figure| moving(field, figure, entry(&[limit]))), [Worse, Better], "{limit}");
        assert_eq!(moving(field, 6, entry(&[])), Same, "{limit}");
    }
}

#[test]
fn with_another_number_of_calls_the_worst_call_and_new_sites_decide() {
    let longer = || EntryReport { iterations: 7, ..entry(&[Limit::TotalAllocs, Limit::LeakedBytes]) };
    for field in TOTALS {
        assert_eq!([0, 50].map(|figure| moving(field, figure, longer())), [Same, Same]);
    }
    let worst_bytes: Field = |entry| &mut host(entry).bytes.max;
    for field in WORST_CALLS.into_iter().chain([worst_bytes]) {
        assert_eq!([6, 4].map(|figure| moving(field, figure, longer())), [Worse, Better]);
    }

    let at = |function: &str, allocs, entry| EntryReport {
        sites: vec![Site { function: function.to_owned(), allocs, ..Site::default() }],
        ..entry
    };
    let before = at("old", 5, entry(&[]));
    assert_eq!(change(&before, &at("old", 35, longer())), Same);
    assert!(counted_site_changes(&before, &at("old", 35, longer())).is_empty());
    assert_eq!(change(&before, &at("new", 5, longer())), Worse);
    // With equal totals of as many calls, the function was only renamed.
    assert_eq!(change(&before, &at("new", 5, entry(&[]))), Same);
}

#[test]
fn the_total_of_another_number_of_warmup_calls_says_nothing() {
    let mut after = entry(&[Limit::WarmupAllocs]);
    after.settings.warmup = 100;
    assert_eq!(moving(|entry| host(entry).warmup_allocs.as_mut().unwrap(), 6, after), Same);
}

#[test]
fn a_deciding_figure_that_one_side_lacks_is_a_warning() {
    let whole = entry(&[Limit::WarmupAllocs]);
    let mut lacking = whole.clone();
    (host(&mut lacking).leaked_bytes, host(&mut lacking).warmup_allocs) = (None, None);
    let warnings = |before: &EntryReport, after: &mut EntryReport| {
        compare_entry(after, Some(&PastEntry::Measured(Box::new(before.clone()))));
        after.warnings.join("\n")
    };
    let mut after = whole.clone();
    assert!(warnings(&lacking, &mut after).ends_with(": allocations in the warm-up, leaked bytes"));
    // A later comparison replaces it.
    assert_eq!(warnings(&whole, &mut after), "");
    assert!(warnings(&whole, &mut lacking.clone()).ends_with(": leaked bytes"));
    // A figure of 0 cannot have risen.
    (host(&mut after).leaked_bytes, host(&mut after).warmup_allocs) = (Some(0), Some(0));
    assert_eq!(warnings(&lacking, &mut after), "");
}

#[test]
fn a_proof_is_worse_with_more_sites_and_better_only_once_it_holds() {
    let with = |objections| {
        let verdict = if objections == 0 { ProofVerdict::Proved } else { ProofVerdict::Reachable };
        let proof = Proof { verdict, sites: vec![Site::default(); objections], ..Proof::default() };
        EntryReport { proof: Some(proof), ..entry(&[]) }
    };
    let changes = [(0, 1), (1, 3), (3, 1), (3, 0)].map(|(before, after)| change(&with(before), &with(after)));
    assert_eq!(changes, [Worse, Worse, Same, Better]);
}

#[test]
fn a_new_allowed_site_is_news_and_not_worse() {
    let allowing = |functions: &[&str], allocs| {
        let site = |function: &&str| Site { function: function.to_string(), allocs, ..Site::default() };
        EntryReport {
            status: Status::Pass,
            allowed_sites: functions.iter().map(site).collect(),
            ..entry(&[])
        }
    };
    let compared = |mut after| {
        compare_entry(&mut after, Some(&allowing(&["log", "trace"], 1).into()));
        let new: Vec<_> = after.new_allowed_sites.iter().map(|site| site.function.clone()).collect();
        (after.change, after.needs_attention(), new)
    };
    assert_eq!(compared(allowing(&["log"], 2)), (Some(Same), false, vec![]));
    assert_eq!(compared(allowing(&["log", "hot"], 1)), (Some(Same), true, vec!["hot".to_owned()]));
}
