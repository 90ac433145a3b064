//! The rules that turn figures into verdicts. `.cargo/mutants.toml` lists the code that these must pin down.

use crate::report::compare::{Past, PastEntry, compare, compare_entry};
use crate::report::device::Probe;
use crate::report::judge::{Verdict, by_proof, enforce, judge, verdict};
use crate::report::merge::MergeProblem::{DifferentCommits, DoubledEntry, DoubledPart, MissingPart};
use crate::report::merge::merge;
use crate::report::{
    Change, Demands, Device, EntryReport, Excess, Host, Proof, ProofVerdict, Report, Settings, Site, Spread,
    Status,
};
use crate::report::{Thread, stored};
use zeroalloc_config::{Budget, Counter, Limit, Source, Threads};

fn host() -> Host {
    Host {
        allocs: Spread { total: 20, max: 2 },
        bytes: Spread { total: 300, max: 30 },
        frees: Spread { total: 40, max: 4 },
        first_call_allocs: 5,
        warmup_allocs: Some(7),
        leaked_bytes: Some(60),
        ..Host::default()
    }
}

fn judged(budget: Budget, host: Host, settled: bool) -> EntryReport {
    let mut entry = EntryReport { host: Some(host), ..EntryReport::default() };
    entry.settings.budget = budget;
    judge(&mut entry, settled);
    entry
}

fn without_slack(entry: EntryReport) -> Status {
    let demands = Demands { no_slack: true, ..Demands::default() };
    let mut report = Report { demands, entries: vec![entry], ..Report::default() };
    enforce(&mut report);
    report.entries[0].status
}

#[test]
fn each_limit_holds_at_its_figure_and_breaks_one_below() {
    let figures = [
        (Limit::Allocs, 2),
        (Limit::TotalAllocs, 20),
        (Limit::Bytes, 30),
        (Limit::Frees, 4),
        (Limit::FirstCallAllocs, 5),
        (Limit::WarmupAllocs, 7),
        (Limit::LeakedBytes, 60),
    ];
    let exact = judged(Budget::new(figures), host(), true);
    assert_eq!((exact.status, exact.slack.len()), (Status::Pass, 0));
    for (budget, measured) in figures {
        let with = |limit| judged(Budget::new(figures.into_iter().chain([(budget, limit)])), host(), true);
        let (tight, loose) = (with(measured - 1), with(measured + 1));
        assert_eq!(
            (tight.status, tight.violations),
            (Status::Fail, vec![Excess { budget, limit: measured - 1, measured }])
        );
        assert_eq!(
            (loose.status, &loose.slack),
            (Status::Pass, &vec![Excess { budget, limit: measured + 1, measured }])
        );
        assert_eq!(without_slack(loose), Status::Fail);
    }
}

#[test]
fn a_limit_on_an_unmeasured_figure_is_an_error() {
    let budget = Budget::new([(Limit::Allocs, 3), (Limit::LeakedBytes, 1000)]);
    assert_eq!(without_slack(judged(budget, Host { leaked_bytes: None, ..host() }, true)), Status::Error);
}

#[test]
fn a_proof_that_the_run_contradicts_is_a_fault_of_the_tool() {
    let proved = |other_thread_allocs| {
        let proof = Some(Proof { verdict: ProofVerdict::Proved, ..Proof::default() });
        let host =
            Host { other_thread_allocs: Some(other_thread_allocs), warmup_caller_allocs: Some(0), ..host() };
        let mut entry = EntryReport { proof, ..judged(Budget::NONE, host, true) };
        judge(&mut entry, true);
        let checked = entry.status;
        by_proof(&mut entry);
        (
            checked,
            entry.verdict.unwrap(),
            entry.message.is_some_and(|message| message.contains("a fault of cargo-zeroalloc")),
        )
    };
    assert_eq!(proved(19), (Status::Error, ProofVerdict::Unknown, true));
    assert_eq!(proved(20), (Status::Pass, ProofVerdict::Proved, false));
}

#[test]
fn a_function_with_no_measured_call_never_passes() {
    let with_calls = |calls, budget| {
        let mut entry = EntryReport { calls: Some(calls), ..judged(budget, Host::default(), true) };
        judge(&mut entry, true);
        entry
    };
    for budget in [Budget::default(), Budget::NONE] {
        assert_eq!(
            [0, 1].map(|calls| with_calls(calls, budget.clone()).status),
            [Status::Error, Status::Pass]
        );
    }
    let uncalled = proved(Some(Host::default()), ProofVerdict::Proved, |entry| entry.calls = Some(0));
    assert_eq!((uncalled.status, uncalled.verdict), (Status::Error, Some(ProofVerdict::Unknown)));

    let claims_to_pass = EntryReport { status: Status::Pass, ..with_calls(0, Budget::default()) };
    let saved = serde_json::to_vec(&Report { entries: vec![claims_to_pass], ..Report::default() }).unwrap();
    assert!(stored::parse(&saved).err().unwrap().to_string().contains("passes without figures"));
}

#[test]
fn the_help_for_unsettled_threads_names_a_snippet_only_where_that_is_the_window() {
    let mut entry = judged(Budget::default(), Host::default(), false);
    assert!(entry.message.as_ref().unwrap().contains("wait for the work in `call`"));
    entry.settings.watch = Some("step".to_owned());
    judge(&mut entry, false);
    let message = entry.message.unwrap();
    assert!(message.contains("inside the function") && !message.contains("`call`"), "{message}");
}

#[test]
fn threads_that_never_settle_cannot_pass_a_budget() {
    assert_eq!(judged(Budget::new([(Limit::Allocs, 2)]), host(), false).status, Status::Error);
    assert_eq!(judged(Budget::default(), host(), false).status, Status::Fail);
    assert_eq!(judged(Budget::NONE, host(), false).status, Status::Pass);
}

#[test]
fn the_coarse_probe_can_fail_an_entry_and_never_pass_one() {
    let with = |probe, at_least: Option<u64>| {
        let at_least = at_least.map(|figure| (Limit::DeviceAllocs, figure)).into_iter().collect();
        let mut entry = EntryReport {
            device: Some(Device { probe, at_least, ..Device::default() }),
            ..judged(Budget::NONE, host(), true)
        };
        entry.settings.device = serde_json::from_str(r#"{ "budget": { "device.allocs": 1 } }"#).unwrap();
        judge(&mut entry, true);
        entry.status
    };
    assert_eq!(
        [None, Some(0), Some(1), Some(2)].map(|seen| with(Probe::Coarse, seen)),
        [Status::Skipped, Status::Skipped, Status::Skipped, Status::Fail]
    );
    assert_eq!(with(Probe::Cupti, None), Status::Error);
}

fn proved(host: Option<Host>, verdict: ProofVerdict, change: impl FnOnce(&mut EntryReport)) -> EntryReport {
    let proof = Some(Proof { verdict, ..Proof::default() });
    let mut entry =
        EntryReport { host, proof, message: Some("it crashed".to_owned()), ..EntryReport::default() };
    change(&mut entry);
    by_proof(&mut entry);
    entry
}

#[test]
fn only_a_proof_of_a_call_that_runs_passes() {
    use ProofVerdict::{Proved, Reachable, Unknown};
    let outcome = |host, found| {
        let entry = proved(host, found, |_| {});
        (
            entry.status,
            entry.verdict.unwrap(),
            entry.violations.len(),
            entry.message.is_some(),
            entry.notes.len(),
        )
    };
    let (sites, obstacles) = (vec![Site::default(); 3], vec![Site::default(); 2]);
    assert_eq!(Proof { sites, obstacles, ..Proof::default() }.objections(), 5);
    let ran = || Some(Host::default());
    assert_eq!(outcome(ran(), Proved), (Status::Pass, Proved, 0, false, 0));
    assert_eq!(outcome(ran(), Reachable), (Status::Fail, Reachable, 1, false, 0));
    assert_eq!(outcome(ran(), Unknown), (Status::Error, Unknown, 1, false, 0));
    assert_eq!(outcome(None, Proved), (Status::Error, Unknown, 0, true, 0));
    assert_eq!(outcome(None, Reachable), (Status::Fail, Reachable, 1, false, 1));
}

#[test]
fn any_allocation_on_the_calling_thread_contradicts_a_proof() {
    let message = |host, change: fn(&mut EntryReport)| {
        proved(Some(host), ProofVerdict::Proved, change).message.unwrap_or_default()
    };
    let fault = "a fault of cargo-zeroalloc";
    assert!(
        message(Host::default(), |entry| entry.first_call_sites.push(Site::default())).starts_with(fault)
    );
    assert!(
        message(Host { other_thread_allocs: Some(20), ..host() }, |entry| entry.settings.threads =
            Threads::Caller)
        .starts_with(fault)
    );
    assert!(message(host(), |entry| entry.settings.trust.push("unused".to_owned())).starts_with(fault));
}

/// A proved entry whose first call made 2 allocations and whose later warm-up calls made 3, with stacks for
/// these many of each, all of one thread.
fn after_warmup(stacks: [u64; 2], thread: Thread, change: impl FnOnce(&mut EntryReport)) -> EntryReport {
    let host = Host { first_call_allocs: 2, warmup_allocs: Some(5), ..Host::default() };
    let sites = |allocs| vec![Site { allocs: 1, thread, ..Site::default() }; allocs as usize];
    proved(Some(host), ProofVerdict::Proved, |entry| {
        entry.settings.warmup = 16;
        [entry.first_call_sites, entry.warmup_sites] = stacks.map(sites);
        change(entry);
    })
}

#[test]
fn a_proof_stands_only_if_every_allocation_of_the_warmup_is_another_threads() {
    #[track_caller]
    fn assert_refused(entry: EntryReport, cause: &str) {
        assert_eq!((entry.status, entry.verdict), (Status::Error, Some(ProofVerdict::Unknown)));
        assert!(entry.message.as_ref().unwrap().contains(cause), "{:?}", entry.message);
    }
    let on_caller = "allocated on the calling thread";
    assert_eq!(after_warmup([2, 3], Thread::Other, |_| {}).status, Status::Pass);
    assert_refused(after_warmup([0, 3], Thread::Other, |_| {}), "2 allocations with no stack");
    assert_refused(after_warmup([2, 2], Thread::Other, |_| {}), "1 allocation with no stack");
    assert_refused(after_warmup([5, 0], Thread::Other, |_| {}), "3 allocations with no stack");
    assert_refused(after_warmup([0, 1], Thread::Caller, |_| {}), on_caller);
    let caller_only = |entry: &mut EntryReport| entry.settings.threads = Threads::Caller;
    assert_refused(after_warmup([0, 0], Thread::Other, caller_only), on_caller);

    let counting = |allocs| {
        move |entry: &mut EntryReport| {
            entry.host.as_mut().unwrap().warmup_caller_allocs = Some(allocs);
        }
    };
    assert_eq!(after_warmup([0, 0], Thread::Other, counting(0)).status, Status::Pass);
    assert_refused(after_warmup([2, 3], Thread::Other, counting(1)), on_caller);
}

#[test]
fn a_verdict_by_proof_keeps_notes_and_warnings() {
    let entry = proved(None, ProofVerdict::Reachable, |entry| {
        entry.notes.push("a note".to_owned());
        entry.warnings.push("a warning".to_owned());
    });
    assert_eq!(entry.notes, ["a note", "the run failed: it crashed"]);
    assert_eq!(entry.warnings, ["a warning"]);
}

fn report_of(entries: &[(Status, Option<Change>)], demands: Demands) -> Report {
    let entry = |(&(status, change), number): (&(Status, _), u32)| EntryReport {
        name: number.to_string(),
        status,
        change,
        ..EntryReport::default()
    };
    Report { entries: entries.iter().zip(0..).map(entry).collect(), demands, ..Report::default() }
}

#[test]
fn a_report_holds_only_if_something_was_measured_and_every_demand_is_met() {
    use Status::{Error, Fail, Pass, Skipped};
    use Verdict::{Broken, Holds, NotMeasured};
    let plain = |statuses: &[Status], demands| {
        verdict(&report_of(&Vec::from_iter(statuses.iter().map(|&status| (status, None))), demands))
    };
    let (none, device) = (Demands::default(), Demands { device: true, ..Demands::default() });
    let cases: [(&[Status], _, _); 8] = [
        (&[], NotMeasured, NotMeasured),
        (&[Skipped], NotMeasured, NotMeasured),
        (&[Pass], Holds, Holds),
        (&[Fail], Broken, Broken),
        (&[Pass, Skipped], Holds, NotMeasured),
        (&[Pass, Fail], Broken, Broken),
        (&[Pass, Error], NotMeasured, NotMeasured),
        (&[Fail, Error], NotMeasured, NotMeasured),
    ];
    for (statuses, usually, with_a_required_device) in cases {
        assert_eq!(
            (plain(statuses, none), plain(statuses, device)),
            (usually, with_a_required_device),
            "{statuses:?}"
        );
    }
    assert_eq!((verdict(&part(1, 2, &[])), verdict(&part(1, 2, &[Skipped]))), (Holds, NotMeasured));

    let compared = |change, no_increase| {
        let mut report = report_of(&[(Pass, change), (Skipped, None)], Demands { no_increase, ..none });
        report.entries[0].slack.push(Excess { budget: Limit::Allocs, limit: 1, measured: 0 });
        enforce(&mut report);
        verdict(&report)
    };
    let changes =
        [Some(Change::Same), Some(Change::New), Some(Change::Worse), Some(Change::Unavailable), None];
    assert_eq!(
        changes.map(|change| compared(change, true)),
        [Holds, Holds, Broken, NotMeasured, NotMeasured]
    );
    assert_eq!(changes.map(|change| compared(change, false)), [Holds; 5]);
    assert_eq!(without_slack(judged(Budget::default(), Host::default(), true)), Pass);
    assert_eq!(without_slack(judged(Budget::default(), host(), true)), Fail);
}

fn part(index: u32, count: u32, statuses: &[Status]) -> Report {
    let partition =
        serde_json::from_value(serde_json::json!({ "index": index, "count": count, "selection": "" }))
            .unwrap();
    Report {
        partition,
        ..report_of(&Vec::from_iter(statuses.iter().map(|&status| (status, None))), Demands::default())
    }
}

#[test]
fn a_merge_hides_no_failure_and_no_gap() {
    use Status::{Error, Fail, Pass, Skipped};
    let outcome = |parts| {
        let merged = merge(parts);
        assert_eq!(verdict(&merged) == Verdict::Holds, merged.merge_problems.is_empty());
        (Vec::from_iter(merged.entries.iter().map(|entry| entry.status)), merged.merge_problems)
    };
    let missing = |index, count, among_other_splits| MissingPart { index, count, among_other_splits };
    assert_eq!(
        outcome(vec![part(1, 2, &[Skipped, Fail, Pass]), part(2, 2, &[Fail, Skipped, Pass])]),
        (vec![Fail, Fail, Error], vec![DoubledEntry { name: "2".to_owned() }])
    );
    assert_eq!(outcome(vec![part(1, 2, &[Pass])]), (vec![Pass], vec![missing(2, 2, false)]));
    assert_eq!(
        outcome(vec![part(1, 1, &[Pass]), part(1, 1, &[])]),
        (vec![Pass], vec![DoubledPart { index: 1, count: 1 }])
    );
    assert_eq!(outcome(vec![part(1, 2, &[]), part(1, 1, &[])]).1, [missing(2, 2, true)]);
    // One entry in error in two parts leaves as many errors as the parts had, had the gap been one.
    assert!(outcome(vec![part(1, 3, &[Error]), part(2, 3, &[Error])]).1.contains(&missing(3, 3, false)));
    assert_eq!(verdict(&merge(vec![part(1, 2, &[]), part(2, 2, &[])])), Verdict::NotMeasured);

    let mut twice = part(1, 1, &[Pass]);
    twice.entries[0].settings.line = 4;
    let merged = merge(vec![twice.clone(), twice]);
    let rows = &merged.with_problem_rows().entries;
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &*row.name)), ["0", "partition 1/1"]);
    assert!(merged.partition.is_none() && rows[0].settings.line == 4);
    assert!(rows.iter().all(|row| row.message.as_ref().unwrap().contains("doubled")));
    let mut compared = part(2, 2, &[]);
    compare(&mut compared, &Past::of_saved(Report::default(), &[]), |_| true);
    assert!(merge(vec![part(1, 2, &[]), compared]).base.is_some());
    let at = |commit: &str, mut part: Report| {
        part.provenance.commit = Some(commit.repeat(40));
        part
    };
    assert_eq!(outcome(vec![at("a", part(1, 2, &[Pass])), at("a", part(2, 2, &[]))]).1, []);
    let (_, problems) = outcome(vec![at("a", part(1, 2, &[Pass])), at("b", part(2, 2, &[]))]);
    assert!(matches!(&problems[..], [DifferentCommits { commits }] if commits.len() == 2));
    let strict = Report {
        demands: Demands { device: true, no_slack: true, no_increase: true, no_warnings: true },
        filtered: true,
        ..part(2, 2, &[])
    };
    let Report { demands, filtered, .. } = merge(vec![part(1, 2, &[Pass]), strict]);
    assert!(demands.device && demands.no_slack && demands.no_increase && demands.no_warnings && filtered);
}

#[test]
fn a_saved_merge_with_a_gap_is_no_pass_to_any_reader() {
    let mut half = part(1, 2, &[Status::Pass]);
    half.entries[0].host = Some(host());
    let saved = serde_json::to_value(merge(vec![half])).unwrap();
    let read = |json: &serde_json::Value| merge(vec![stored::parse(json.to_string().as_bytes()).unwrap()]);
    let again = read(&saved);
    assert_eq!(
        (verdict(&again), again.entries.len(), again.merge_problems.len()),
        (Verdict::NotMeasured, 1, 1)
    );
    assert_eq!(serde_json::to_value(&again).unwrap(), saved);

    // The first release ignores the field, and goes by the entries.
    let mut as_first_read = saved;
    as_first_read.as_object_mut().unwrap().remove("merge_problems");
    assert_eq!(as_first_read["entries"][1]["status"], "error");
    assert_eq!(verdict(&read(&as_first_read)), Verdict::NotMeasured);
}

#[test]
fn a_merge_names_parts_that_are_dirty_or_of_another_toolchain() {
    let mut parts = [1, 2, 3].map(|index| part(index, 3, &[]));
    for (part, toolchain) in parts.iter_mut().zip(["rustc 1.95", "rustc 1.95", "rustc 1.94"]) {
        part.provenance.toolchain = toolchain.to_owned();
    }
    (parts[1].provenance.dirty, parts[1].file) = (true, Some("b.json".to_owned()));
    assert_eq!(merge(vec![parts[1].clone()]).notes, [""; 0]);
    let merged = merge(parts.to_vec());
    let expected = [
        "`b.json` (partition 2/3) is dirty: it was measured with uncommitted changes",
        "report 3 (partition 3/3) has the toolchain `rustc 1.94`, \
         but report 1 (partition 1/3) has `rustc 1.95`",
    ];
    assert_eq!(merged.notes, expected);
    assert!(merged.provenance.dirty && merged.merge_problems.is_empty());
    assert_eq!(merge(vec![merged]).notes, expected);
}

#[test]
fn a_warning_is_news_and_fails_a_run_only_on_demand() {
    let run = |warnings: &[&str], no_warnings| {
        let mut report = report_of(&[(Status::Pass, None)], Demands { no_warnings, ..Demands::default() });
        report.entries[0].warnings.extend(warnings.iter().map(ToString::to_string));
        (verdict(&report), report.entries[0].needs_attention())
    };
    assert_eq!(run(&[], true), (Verdict::Holds, false));
    assert_eq!(run(&["a thread was busy"], false), (Verdict::Holds, true));
    assert_eq!(run(&["a thread was busy"], true), (Verdict::NotMeasured, true));
}

#[test]
fn every_setting_that_decides_a_verdict_reaches_the_report() {
    let text = r#"[[entry]]
        name = "all"
        call = "f()"
        warmup = 3
        threads = "caller"
        counter = "rust"
        allow = ["allowed"]
        trust = ["trusted"]
        prove = true
        budget = { bytes = 9 }
        device = { allocs = 4, expect = [] }"#;
    let entries = zeroalloc_config::read(&Source::from_text("zeroalloc.toml", text)).ok().unwrap();
    let settings = Settings::of(&entries[0]);
    assert_eq!(
        (settings.warmup, settings.threads, settings.counter),
        (3, Threads::Caller, Some(Counter::Rust))
    );
    assert_eq!([&settings.allow[..], &settings.trust[..]].concat(), ["allowed", "trusted"]);
    let limits = [(Limit::Bytes, 9), (Limit::Prove, 0), (Limit::DeviceAllocs, 4), (Limit::DeviceExpect, 0)];
    assert!(limits.iter().all(|limit| settings.limits().any(|set| set == *limit)));
}

#[test]
fn what_an_entry_watches_and_runs_reaches_the_report() {
    let text = r#"[[entry]]
        name = "step"
        watch = "Engine::step"
        run = "test --lib mix"
        allow-sites = ["mock::*"]"#;
    let entries = zeroalloc_config::read(&Source::from_text("zeroalloc.toml", text)).ok().unwrap();
    let Settings { watch, run, allow_sites, .. } = Settings::of(&entries[0]);
    assert_eq!((watch.as_deref(), run.as_deref()), (Some("Engine::step"), Some("test --lib mix")));
    assert_eq!(allow_sites, ["mock::*"]);
}

#[test]
fn a_removed_entry_is_shown_and_decides_nothing() {
    let mut old =
        EntryReport { name: "old".to_owned(), iterations: 7, ..judged(Budget::default(), host(), true) };
    (old.settings.file, old.settings.line, old.settings.warmup) = ("zeroalloc.toml".to_owned(), 3, 5);
    let mut report = report_of(&[(Status::Pass, None)], Demands { device: true, ..Demands::default() });
    compare(&mut report, &Past::of_saved(Report { entries: vec![old], ..Report::default() }, &[]), |_| true);
    let EntryReport { name, status, change, message, iterations, settings, .. } = &report.entries[1];
    assert_eq!((&**name, *status, *change, *iterations), ("old", Status::Skipped, Some(Change::Removed), 7));
    // Its place is in another commit's file.
    assert_eq!((&*settings.file, settings.line, settings.warmup), ("", 0, 5));
    assert!(message.is_some() && verdict(&report) == Verdict::Holds);
}

#[test]
fn the_base_keeps_its_figures_or_says_why_it_has_none() {
    let device = Device { sites: vec![Site::default()], trace: vec![String::new()], ..Device::default() };
    let before =
        EntryReport { device: Some(device), uses_own_entry: true, ..judged(Budget::default(), host(), true) };
    let base_of = |past| {
        let mut entry = judged(Budget::NONE, host(), true);
        compare_entry(&mut entry, Some(&past));
        (entry.change.unwrap(), entry.base.unwrap())
    };
    let (change, base) = base_of(before.into());
    assert_eq!((change, base.status), (Change::Same, Status::Fail));
    assert!(base.message.unwrap().contains("measured with its own"));
    assert!(
        base.host.is_some()
            && base.device.is_some_and(|device| device.sites.is_empty() && device.trace.is_empty())
    );
    let (change, base) = base_of(PastEntry::Unavailable("no build".to_owned()));
    assert_eq!((change, base.message.as_deref()), (Change::Unavailable, Some("no build")));
}
