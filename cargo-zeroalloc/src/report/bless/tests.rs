use super::*;
use crate::report::{Device, EntryReport, Spread, Status};
use crate::testing::watched::watched;
use Limit::{Allocs, DeviceAllocs, TotalAllocs};
use zeroalloc_config::Source;

const WATCH: &str = "[[entry]]\nname = 'step'\nwatch = 'step'\n";

fn read(text: &str) -> (Source, Vec<Entry>) {
    let source = Source::from_text("zeroalloc.toml", text);
    let entries = zeroalloc_config::read(&source).unwrap();
    (source, entries)
}

/// A measurement whose calls make this many allocations each, of 8 bytes, and free them.
fn measured(entry: &Entry, calls: &[u64]) -> EntryReport {
    let report = watched(Budget::NONE, &[("a", calls)]);
    EntryReport { name: entry.name.clone(), settings: Settings::of(entry), ..report }
}

fn gathered(mut reports: impl Iterator<Item = EntryReport>) -> Measurements {
    let mut result = Measurements::new(reports.next().unwrap());
    reports.for_each(|report| result.add(report));
    result
}

/// A limit that got a remark, its value, and whether it is broken.
type Remarked = (Limit, Option<u64>, bool);

fn outcome(text: &str, percent: &str, measure: impl Fn(&Entry) -> Measurements) -> (String, Vec<Remarked>) {
    let (source, entries) = read(text);
    let plan = plan(&entries, &Vec::from_iter(entries.iter().map(measure)), percent.parse().unwrap());
    let remarks = plan.remarks.iter().map(|remark| (remark.limit, remark.value, remark.is_broken()));
    (zeroalloc_config::with_budgets(&source, &plan.edits).unwrap(), remarks.collect())
}

/// The text after `bless`, and the remarks, given the calls of each measurement.
fn blessed(text: &str, percent: &str, runs: &[&[u64]]) -> (String, Vec<Remarked>) {
    outcome(text, percent, |entry| gathered(runs.iter().map(|calls| measured(entry, calls))))
}

#[test]
fn a_run_gains_no_total_that_a_new_test_would_break() {
    assert_eq!(blessed(WATCH, "0", &[&[2, 0, 1]]).0, format!("{WATCH}budget = {{ allocs = 2 }}\n"));
}

#[test]
fn a_total_is_blessed_where_it_is_written_or_a_snippet_makes_the_calls() {
    let total = |limits: &str| format!("{WATCH}budget = {{ {limits} }}");
    assert_eq!(
        blessed(&total("total-allocs = 0"), "0", &[&[2, 0, 1]]).0,
        total("total-allocs = 3, allocs = 2")
    );
    let snippet = format!("{WATCH}call = 'f()'\n");
    let both = format!("{snippet}budget = {{ allocs = 2, total-allocs = 3 }}\n");
    assert_eq!(blessed(&snippet, "0", &[&[2, 0, 1]]).0, both);
}

#[test]
fn headroom_raises_every_figure_but_zero() {
    let text = |limits: &str| format!("{WATCH}budget = {{ {limits} }}");
    let before = text("allocs = 1, bytes = 1, leaked-bytes = 5");
    let after = text("allocs = 11, bytes = 88, leaked-bytes = 0");
    assert_eq!(blessed(&before, "10", &[&[10], &[10]]), (after, vec![]));
}

#[test]
fn a_figure_that_varies_is_written_only_with_room_as_wide_as_its_range() {
    let runs: &[&[u64]] = &[&[100], &[90], &[95]];
    assert_eq!(blessed(WATCH, "9", runs), (WATCH.to_owned(), vec![(Allocs, Some(0), true)]));
    let written = format!("{WATCH}budget = {{ allocs = 110 }}\n");
    assert_eq!(blessed(WATCH, "10", runs), (written.clone(), vec![(Allocs, Some(110), false)]));
    assert_eq!(blessed(&written, "0", runs), (written.clone(), vec![(Allocs, Some(110), false)]));
}

#[test]
fn the_advised_headroom_gives_a_safe_limit() {
    for high in 1..200 {
        for range in (0..high).map(|low| Range { low, high }) {
            let headroom: Headroom = range.advised_headroom().to_string().parse().unwrap();
            assert!(headroom.above(high) >= 2 * high - range.low, "{range:?}");
        }
    }
}

#[test]
fn a_total_that_varies_is_not_added() {
    let snippet = format!("{WATCH}call = 'f()'\n");
    let written = format!("{snippet}budget = {{ allocs = 2 }}\n");
    assert_eq!(blessed(&snippet, "0", &[&[2, 0], &[2, 1]]), (written, vec![(TotalAllocs, None, false)]));
}

#[test]
fn arithmetic_stays_whether_it_holds_or_not() {
    let text =
        format!("{WATCH}call = 'f($n)'\nmatrix.n = [1, 9]\nbudget = {{ allocs = '2 * $n', frees = 7 }}");
    assert_eq!(blessed(&text, "0", &[&[3, 1]]), (text.replace('7', "3"), vec![(Allocs, Some(2), true)]));
}

#[test]
fn the_zeros_of_a_realtime_entry_stay_and_its_exceptions_move() {
    let text = format!("{WATCH}realtime = true\nbudget.frees = 7");
    assert_eq!(blessed(&text, "0", &[&[3, 1]]), (text.replace('7', "3"), vec![(Allocs, Some(0), true)]));
}

#[test]
fn an_error_in_a_later_measurement_keeps_the_budget() {
    let (text, _) = outcome(WATCH, "0", |entry| {
        let failed = EntryReport { status: Status::Error, ..measured(entry, &[3]) };
        gathered([measured(entry, &[3]), failed].into_iter())
    });
    assert_eq!(text, WATCH);
}

#[test]
fn a_shared_device_limit_stays_where_one_combination_would_flake() {
    let text = format!("{WATCH}call = 'f($n)'\nmatrix.n = [1, 2]\ndevice.allocs = 0");
    let measure = |entry: &Entry| {
        let figures = if entry.name == "step[n=1]" { [5, 5] } else { [4, 6] };
        gathered(figures.into_iter().map(|max| {
            let device = Device { allocs: Some(Spread { total: max, max }), ..Device::default() };
            EntryReport { device: Some(device), ..measured(entry, &[0]) }
        }))
    };
    assert_eq!(outcome(&text, "0", measure), (text.clone(), vec![(DeviceAllocs, Some(0), true); 2]));
    assert_eq!(outcome(&text, "50", measure).0, text.replace("= 0", "= 9"));
}
