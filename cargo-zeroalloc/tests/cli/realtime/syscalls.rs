//! System calls are counted at the kernel's boundary. The fixture's comments reason out each count.

use super::{REALTIME, rendered};
use crate::support::{Entry, Output, Spread, Status};
use std::collections::BTreeMap;

/// How often an entry made each system call.
fn by_name(entry: &Entry) -> BTreeMap<&str, u64> {
    let mut counts = BTreeMap::new();
    for site in &entry.syscall_sites {
        *counts.entry(site.syscall.as_deref().unwrap()).or_default() += site.count.unwrap();
    }
    assert_eq!(counts.values().sum::<u64>(), entry.host().syscalls.unwrap().total, "{entry:#?}");
    counts
}

#[test]
fn each_call_has_its_name_line_and_cause() {
    let (project, report) = &*REALTIME;
    for (name, expected) in [
        ("file", &[("lseek", "// lseek", "io"), ("read", "// read", "io"), ("write", "// write", "io")][..]),
        ("socket", &[("recvfrom", "// recvfrom", "io"), ("sendto", "// sendto", "io")]),
        ("sleep", &[("clock_nanosleep", "// sleep", "sleep")]),
        ("print", &[("write", "// print", "print")]),
        ("raw", &[("getpid", "// raw", "system-call")]),
        ("lock", &[("futex", "// lock", "lock"), ("futex", "// lock", "lock")]),
    ] {
        let entry = report.entry(name);
        let per_call = expected.len() as u64;
        assert_eq!(entry.host().syscalls, Some(Spread { total: 4 * per_call, max: per_call }), "{name}");
        assert_eq!((entry.status, entry.host().allocs.total), (Status::Fail, 0), "{name}");
        let sites = entry.syscall_sites.iter();
        let mut found =
            Vec::from_iter(sites.map(|site| (site.syscall.as_deref().unwrap(), site.place(), &*site.cause)));
        found.sort();
        let at_line = expected
            .iter()
            .map(|&(call, mark, cause)| (call, project.place_of("src/kernel.rs", mark), cause));
        assert_eq!(found, Vec::from_iter(at_line));
    }
    rendered("human").says(&[
        "3 system calls in the worst call",
        "4 system calls (`lseek`)",
        "Do the I/O on another",
    ]);
    rendered("github").says(&["file=src/kernel.rs,line=54,", "(`getpid`)"]);
}

#[test]
fn what_stays_out_of_the_kernel_passes_and_the_harness_adds_nothing() {
    for name in ["clock", "uncontended", "pending", "small-stack"] {
        let entry = REALTIME.1.entry(name);
        assert_eq!(
            (entry.status, entry.host().syscalls),
            (Status::Pass, Some(Spread { total: 0, max: 0 })),
            "{name}"
        );
    }
    assert_eq!(by_name(REALTIME.1.entry("huge")), [("mmap", 4), ("munmap", 4)].into());
}

#[test]
fn threads_and_processes_start_and_allocate_as_they_would_uncounted() {
    let (project, report) = &*REALTIME;
    let (counted, unlimited) = (report.host("spawn"), report.host("spawn-unlimited"));
    assert_eq!(
        (counted.allocs, counted.bytes, counted.frees),
        (unlimited.allocs, unlimited.bytes, unlimited.frees)
    );
    assert_eq!(unlimited.syscalls, None);

    let line = project.place_of("src/kernel.rs", "// spawn");
    let sites = &report.entry("spawn").syscall_sites;
    assert!(sites.iter().all(|site| site.place() == line && site.cause == "thread"), "{sites:#?}");
    assert!(sites.iter().any(|site| site.syscall.as_ref().unwrap().starts_with("clone")));
    assert_eq!(by_name(report.entry("child"))["wait4"], 4);

    let mut on_worker = report.entry("worker").syscall_sites.iter().filter(|site| site.thread == "other");
    let raw = on_worker.find(|site| site.place() == project.place_of("src/kernel.rs", "// raw")).unwrap();
    assert_eq!(raw.count, Some(4));
}

#[test]
fn a_program_may_block_and_handle_every_signal() {
    let expected =
        [("getpid", 4), ("kill", 4), ("rt_sigprocmask", 8), ("rt_sigreturn", 4), ("rt_sigsuspend", 4)];
    assert_eq!(by_name(REALTIME.1.entry("signal")), expected.into());
}

#[test]
fn what_cannot_be_counted_is_an_error() {
    REALTIME.1.assert_error("closes", &["system calls cannot be counted", "closed a descriptor", "help:"]);
    // A kernel without 32-bit calls kills the process instead.
    assert_eq!(REALTIME.1.entry("legacy").status, Status::Error);
}

#[test]
fn allow_leaves_out_a_call_and_lists_it() {
    let entry = REALTIME.1.entry("allowed-print");
    assert_eq!(by_name(entry), [("getpid", 4)].into());
    let allowed =
        Vec::from_iter(entry.allowed_sites.iter().map(|site| (site.syscall.as_deref(), site.count)));
    assert_eq!(allowed, [(Some("write"), Some(4))]);
}

#[test]
fn a_watched_function_has_only_its_own() {
    let report = &REALTIME.1;
    // It yields in every fifth call. The call that panics is left out, with the message that it prints.
    let watched = report.entry("watched");
    assert_eq!((watched.calls, by_name(watched)), (Some(12), [("sched_yield", 3)].into()));
    let by_test = BTreeMap::from_iter(watched.tests.iter().map(|test| (&*test.name, test.syscalls.unwrap())));
    let expected = [
        ("kernel::on_another_thread", 1),
        ("kernel::panics", 0),
        ("kernel::quiet", 0),
        ("kernel::ten_calls", 2),
    ];
    assert_eq!(by_test, expected.into());
    assert_eq!(by_name(report.entry("watched-snippet")), [("sched_yield", 4)].into());
    rendered("human")
        .says(&["tests that entered the kernel: 2 of 4", "first at call 5 (periodic, every 5 calls)"]);
}

#[test]
#[ignore = "needs strace; `tests/stress` runs it"]
fn counts_agree_with_strace_on_a_plain_binary() {
    let (project, report) = &*REALTIME;
    Output::of(project.program("cargo").args(["build", "--release", "--example=plain"])).exits(0);
    for name in
        ["file", "socket", "sleep", "lock", "spawn", "print", "raw", "clock", "child", "huge", "signal"]
    {
        let mut strace = project.program("strace");
        let traced =
            Output::of(strace.args(["-e", "signal=none", "target/release/examples/plain", name])).exits(0);
        let names = Vec::from_iter(traced.stderr.lines().filter_map(|line| Some(line.split_once('(')?.0)));
        // The stretches between marks are in turn outside a call and inside one. The first call is the warm-up.
        let mut expected = BTreeMap::new();
        for &call in names.split(|&call| call == "getppid").skip(3).step_by(2).flatten() {
            *expected.entry(call).or_default() += 1;
        }
        assert_eq!(by_name(report.entry(name)), expected, "{name}");
    }
}
