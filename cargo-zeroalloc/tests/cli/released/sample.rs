//! A sample repository, the files that a tool stores in it, and the figures that follow from its source.

use super::Tool;
use crate::device::{self, replayer};
use crate::support::{Output, Project, Report, Spread, Status, Verdict, Violation};
use std::process::Command;
use std::sync::LazyLock;

/// The sample with what the release stored in it. Tests only read it.
pub static RELEASED: LazyLock<Project> = LazyLock::new(|| with_stored_files(Tool::Released).shared());

/// The CUDA stand-ins, with what the release stored beside them.
pub static RELEASED_DEVICE: LazyLock<Project> = LazyLock::new(|| with_device_files(Tool::Released).shared());

/// The reports that [`with_stored_files`] saves, each with its command and exit status.
pub const REPORTS: [(&str, &[&str], i32); 10] = [
    ("check.json", &["check"], 1),
    ("compared.json", &["check", "--base=HEAD~"], 1),
    ("part-1.json", &["check", "--partition=1/2", "clean", "libc", "rust"], 0),
    ("part-2.json", &["check", "--partition=2/2", "clean", "libc", "rust"], 0),
    ("explain.json", &["explain", "regressed"], 1),
    ("bench.json", &["bench", "--time=0", "clean", "libc"], 0),
    ("prove.json", &["prove", "clean", "regressed"], 1),
    ("bisect.json", &["bisect", "--good=HEAD~", "regressed"], 0),
    ("list.json", &["list"], 0),
    ("broken.json", &["check", "--config-file=broken.toml"], 2),
];

/// The entries that make one allocation in each call: name, bytes, and the mark on the allocating line.
const ALLOCATING: [(&str, u64, &str); 8] = [
    ("libc", 24, "make"),
    ("rust", 32, "make"),
    ("private", 48, "scratch"),
    ("allowing", 7, "step"),
    ("reading", 11, "make"),
    ("sized[n=8]", 8, "make"),
    ("sized[n=64]", 64, "make"),
    ("regressed", 5, "label"),
];

/// The default of `iterations`.
pub const CALLS: u64 = 1000;

const BROKEN: &str = r#"entry = [
    { name = "good", call = "sim::make(3)", budget = { allocs = 1 } },
    { name = "typo", call = "sim::mkae(3)" },
]"#;

/// The sample's source, with no `zeroalloc.toml` yet.
pub fn source() -> Project {
    Project::fixture("released")
}

/// Two commits, of which the second makes `regressed` allocate, and every kind of file that users store.
pub fn with_stored_files(tool: Tool) -> Project {
    let project = source();
    let run = |args: &[&str], status| tool.run(&project, args).exits(status);
    let regressed = project.read("src/lib.rs");
    project.init_git().write("src/lib.rs", regressed.replace("usize = 5", "usize = 0"));
    run(&["init"], 0);
    project.entries(&(project.read("zeroalloc.toml") + &project.read("entries.toml")));
    run(&["bless"], 0);
    project.write("broken.toml", BROKEN).commit("Start");
    run(&["check", "--report=before.json"], 0);
    project.write("src/lib.rs", regressed).commit("Allocate a label");

    for (file, command, status) in REPORTS {
        project.write(file, run(&[command, &["--format=json"]].concat(), status).stdout);
    }
    run(&["archive", "--output=plain.tar.gz", "--include=data"], 0);
    run(&["archive", "--output=compared.tar.gz", "--include=data", "--base=HEAD~"], 0);
    run(&["archive", "--output=broken.tar.gz", "--config-file=broken.toml"], 2);
    project
}

/// The first release's probe asks the driver for the GPU from inside a callback, and its archives carry that probe.
pub fn on_stand_ins(project: &Project, command: Command) -> Command {
    let mut command = device::on_stand_ins(project, command);
    command.env("STAND_IN_ANSWERS_CALLBACKS", "1");
    command
}

/// One device entry, with its report and its archive.
pub fn with_device_files(tool: Tool) -> Project {
    let project = replayer(
        r#"[[entry]]
        name = "device"
        call = "script.run()"
        env.CALLS = "cuMemAlloc_v2:0:0:10 cuMemcpyDtoD_v2:0:0:3 cuCtxSynchronize_v2 cuMemFree_v2""#,
    );
    let run = |args: &[&str]| Output::of(&mut on_stand_ins(&project, tool.command(&project, args)));
    run(&["check", "--report=device.json"]).exits(1);
    run(&["archive", "--output=device.tar.gz"]).exits(0);
    project
}

/// `file:line` of the line that ends in this mark.
pub fn line(mark: &str) -> String {
    RELEASED.place_of("src/lib.rs", &format!("// {mark}"))
}

/// The same amount in every one of the calls.
pub fn each_call(amount: u64) -> Spread {
    Spread { total: CALLS * amount, max: amount }
}

/// The report is that of the second commit, under the budgets that were blessed on the first.
#[track_caller]
pub fn assert_figures(report: &Report) {
    assert_eq!((report.schema, report.entries.len()), (1, ALLOCATING.len() + 2));
    for name in ["example", "clean"] {
        assert_eq!((report.entry(name).status, report.host(name).allocs), (Status::Pass, each_call(0)));
    }
    for (name, bytes, _) in ALLOCATING {
        let host = report.host(name);
        assert_eq!((host.allocs, host.bytes), (each_call(1), each_call(bytes)), "{name}");
        let status = if name == "regressed" { Status::Fail } else { Status::Pass };
        assert_eq!(report.entry(name).status, status, "{name}");
    }
    let broken = Violation { budget: "allocs".into(), limit: 0, measured: 1 };
    assert_eq!(report.entry("regressed").violations, [broken]);
    assert_eq!(report.entry("libc").counters, ["libc"]);
    assert_eq!(report.entry("rust").counters, ["rust"]);
    assert_sites(report);
}

#[track_caller]
fn assert_sites(report: &Report) {
    for (name, bytes, mark) in ALLOCATING {
        let [site] = &report.entry(name).sites[..] else { panic!("{:#?}", report.entry(name)) };
        assert_eq!((site.place(), site.allocs, site.bytes), (line(mark), CALLS, CALLS * bytes), "{name}");
        assert_eq!(site.cause, "with-capacity", "{name}");
    }
    let [allowed] = &report.entry("allowing").allowed_sites[..] else { panic!("{report:#?}") };
    assert_eq!((allowed.place(), allowed.bytes), (line("record"), CALLS * 100));
}

/// The report compares the second commit with the first, so `regressed` alone is worse.
#[track_caller]
pub fn assert_comparison(report: &Report) {
    assert_figures(report);
    for entry in &report.entries {
        let change = if entry.name == "regressed" { "worse" } else { "same" };
        assert_eq!(entry.change.as_deref(), Some(change), "{}", entry.name);
    }
    let regressed = report.entry("regressed");
    let base = regressed.base.as_ref().and_then(|base| base.host.as_ref());
    assert_eq!(base.map(|host| host.allocs), Some(each_call(0)));
    let changes: Vec<_> = regressed.site_changes.iter().map(|site| site.change.as_str()).collect();
    assert_eq!(changes, ["new"]);
}

/// The report is that of `broken.toml`.
#[track_caller]
pub fn assert_typo_alone_is_an_error(report: &Report) {
    assert_eq!((report.entry("good").status, report.host("good").bytes), (Status::Pass, each_call(3)));
    report.assert_error("typo", &["cannot find function `mkae`", "broken.toml:3"]);
}

/// The report has times for `clean` and `libc`, beside their counts.
#[track_caller]
pub fn assert_timings(report: &Report) {
    for (name, bytes) in [("clean", 0), ("libc", 24)] {
        assert_eq!(report.host(name).bytes.max, bytes, "{name}");
        assert!(report.entry(name).timing.as_ref().is_some_and(|timing| timing.samples > 0), "{name}");
    }
}

/// The report has proofs for `clean` and `regressed`.
#[track_caller]
pub fn assert_proofs(report: &Report) {
    assert_eq!(report.entry("clean").verdict, Some(Verdict::Proved));
    assert_eq!(report.entry("regressed").verdict, Some(Verdict::Reachable));
    let places: Vec<_> = report.entry("regressed").sites.iter().map(|site| site.place()).collect();
    assert_eq!(places, [line("label")]);
}

/// The report is that of the device entry, which makes 100 calls.
#[track_caller]
pub fn assert_device_figures(report: &Report) {
    let device = report.device("device");
    let figures = [device.allocs, device.bytes, device.frees, device.syncs, device.copied_bytes];
    assert_eq!(figures, [1, 10, 1, 1, 3].map(|max| Some(Spread { total: 100 * max, max })));
    assert_eq!((device.leaked_bytes, report.entry("device").status), (Some(0), Status::Fail));
}
