//! Limits, sequences, threads, several GPUs, skips and errors.

use super::{replayer, tool};
use crate::support::{Output, Project, Report, Status, Violation, assert_has};
use std::sync::LazyLock;

const ENTRIES: &str = r#"
[[entry]]
name = "host only"
setup = ""
call = "iteration + 1"
device = false

[[entry]]
name = "clean"
call = "script.run()"
env.CALLS = "cuLaunchKernel"

[[entry]]
name = "two gpus"
call = "script.run()"
env.CALLS = "useGpu:0:0:1 cuMemAlloc_v2:0:0:10 cuMemAllocAsync_ptsz:0:0:20 useGpu cuMemAllocManaged:0:0:5"
device = { allocs = 3, leaked_bytes = 3499 } # a comment

[[entry]]
name = "worker"
call = "script.run_on_another_thread()"
env.CALLS = "useGpu cuMemAlloc_v2:0:0:10 cuMemFree_v2"
budget = "none"

[[entry]]
name = "worker ignored"
call = "script.run_on_another_thread()"
env.CALLS = "useGpu cuMemAlloc_v2:0:0:10 cuMemFree_v2"
budget = "none"
threads = "caller"

[[entry]]
name = "uncounted"
each = "script.run();"
call = "iteration + 1"
env.CALLS = "cuMemAlloc_v2:0:0:10 cuMemFree_v2"

[[entry]]
name = "allowed"
call = "script.run()"
env.CALLS = "cuMemAlloc_v2:0:0:10 cuMemFree_v2"
allow = "sim::Script::run"

[[entry]]
name = "traffic"
call = "script.run()"
env.CALLS = """cuModuleGetGlobal_v2:0:0:64 cuMemcpy_ptds:0:0:7 cuMemcpy2DAsync_v2_ptsz:0:0:300 \
    cuMemcpyDtoD_v2:0:0:1 cuEventSynchronize cuCtxSynchronize_v2"""
device = { syncs = 1, copied-bytes = 307 }

[[entry]]
name = "still mapped"
call = "script.run()"
env.CALLS = "cuMemCreate:0:0:64 cuMemMap:0:0:64 cuMemRelease"

[[entry]]
name = "unmapped"
call = "script.run()"
env.CALLS = "cuMemCreate:0:0:64 cuMemMap:0:0:64 cuMemRelease cuMemUnmap:0:0:64"

[[entry]]
name = "reset"
call = "script.run()"
env.CALLS = """cuMemAlloc_v2:0:0:1000 cuMemAllocAsync:0:0:20 useGpu:0:0:1 cuMemAlloc_v2:0:0:3 \
    useGpu cuDevicePrimaryCtxReset_v2"""

[[entry]]
name = "sequence"
call = "script.run()"
env.CALLS = "cuMemAllocAsync:0:0:64 cuLaunchKernel cuStreamSynchronize_ptsz cuMemFreeAsync"
device = { allocs = 1, expect = ["cuMemAllocAsync(32)", "cuMemFreeAsync"] }

[[entry]]
name = "slow"
call = "script.run()"
env.CALLS = "slowKernel"
iterations = 3

[[entry]]
name = "unknown allocator"
call = "script.run()"
env.CALLS = "cuMemAllocSomeNewWay:0:0:10"

[[entry]]
name = "faulty"
call = "script.run()"
env.CALLS = "faultyKernel"

[[entry]]
name = "profiled"
call = "script.run()"
env = { CALLS = "", STAND_IN_PROFILER = 1 }
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| replayer(ENTRIES).shared());

static REPORT: LazyLock<Report> = LazyLock::new(|| run(&["check", "--format=json"]).exits(2).json());

fn run(args: &[&str]) -> Output {
    Output::of(&mut tool(&PROJECT, args))
}

/// `check` of one host entry and one device entry, with more arguments.
fn check_both(more: &[&str]) -> std::process::Command {
    tool(&PROJECT, &[&["check", "host only", "clean"], more].concat())
}

fn broken(budget: &str, limit: u64, measured: u64) -> Violation {
    Violation { budget: budget.into(), limit, measured }
}

#[test]
fn an_entry_that_takes_no_device_memory_in_its_call_passes() {
    for name in ["host only", "clean", "uncounted"] {
        assert_eq!(REPORT.entry(name).status, Status::Pass, "{name}");
    }
    assert!(REPORT.entry("host only").device.is_none());
}

#[test]
fn allowed_device_allocations_are_listed_and_pass() {
    let allowed = REPORT.entry("allowed");
    assert_eq!((allowed.status, allowed.allowed_sites[0].allocs), (Status::Pass, 100));
}

#[test]
fn allocations_are_told_apart_by_gpu() {
    let by_gpu = REPORT.device("two gpus").by_gpu.iter();
    let by_gpu: Vec<_> =
        by_gpu.map(|(gpu, taken)| (gpu.as_str(), taken.allocs.max, taken.bytes.max)).collect();
    assert_eq!(by_gpu, [("0", 1, 5), ("1", 2, 30)]);
    assert_eq!(REPORT.entry("two gpus").violations, [broken("device.leaked-bytes", 3499, 3500)]);
}

#[test]
fn other_threads_count_unless_they_are_left_out() {
    assert_eq!(REPORT.entry("worker").violations, [broken("device.allocs", 0, 1)]);
    assert_eq!(REPORT.device("worker").sites[0].thread, "other");
    assert_eq!(REPORT.entry("worker ignored").status, Status::Pass);
}

#[test]
fn copies_and_synchronisations_are_counted_and_limited() {
    let directions = &REPORT.device("traffic").copied_by_direction;
    let copied: Vec<_> = directions.iter().map(|(way, bytes)| (way.as_str(), bytes.max)).collect();
    assert_eq!(copied, [("device-to-device", 1), ("device-to-host", 300), ("host-to-device", 7)]);
    assert_eq!(
        REPORT.entry("traffic").violations,
        [broken("device.syncs", 1, 2), broken("device.copied-bytes", 307, 308)]
    );
    let checked = run(&["check", "traffic"]).exits(1);
    checked.says(&["2 synchronisations in the worst call", "device-sync", "device-copy"]);
}

#[test]
fn released_memory_leaks_until_it_is_unmapped() {
    assert_eq!(REPORT.device("still mapped").leaked_bytes, Some(6400));
    assert_eq!(REPORT.device("unmapped").leaked_bytes, Some(0));
}

#[test]
fn a_destroyed_context_takes_along_its_own_blocks_but_for_stream_ordered_ones() {
    assert_eq!(REPORT.device("reset").leaked_bytes, Some(100 * (20 + 3)));
}

#[test]
fn unexpected_driver_calls_are_shown_as_a_diff() {
    assert_eq!(REPORT.entry("sequence").violations, [broken("device.expect", 0, 100)]);
    let diff =
        ["- cuMemAllocAsync(32)", "+ cuMemAllocAsync(64)", "+ cuStreamSynchronize", "  cuMemFreeAsync(64)"];
    let checked = run(&["check", "sequence"]).exits(1);
    checked.says(&["100 calls made other driver calls than `expect` lists", &diff.join("\n    ")]);
}

#[test]
fn an_unknown_allocating_call_is_an_error() {
    let unknown = REPORT.entry("unknown allocator");
    assert_eq!(unknown.status, Status::Error);
    assert_has(unknown.message.as_ref().unwrap(), &["`device.allocs`", "cuMemAllocSomeNewWay"]);
}

#[test]
fn a_faulty_kernel_is_an_error() {
    REPORT.assert_error("faulty", &["CUDA_ERROR_ILLEGAL_ADDRESS (700)"]);
}

#[test]
fn an_attached_profiler_is_an_error() {
    REPORT.assert_error("profiled", &["one subscriber", "profiler"]);
}

#[test]
fn explain_shows_the_calls_the_pool_and_the_drivers_own_mallocs() {
    run(&["explain", "sequence"]).exits(1).says(&[
        "cuMemAllocAsync(64)\n    cuLaunchKernel\n",
        "pool of GPU 0: reserved 32.0 MiB, used 0 B, high water 64 B, release threshold 0 B",
        "the driver's own, left out of the host figures: 400 mallocs",
        "device-stream-ordered: 100 device allocations",
    ]);
}

#[test]
fn bench_waits_for_the_kernel() {
    // The launch returns at once, and the stand-in's kernel takes 2 ms.
    let report: Report = run(&["bench", "slow", "--time=0", "--format=json"]).exits(0).json();
    assert!(report.entry("slow").timing.as_ref().unwrap().min_ns > 1.9e6);
}

#[test]
fn bless_writes_device_limits() {
    PROJECT.write("blessed.toml", PROJECT.read("zeroalloc.toml"));
    let selection = ["--config-file=blessed.toml", "two gpus", "worker", "traffic"];
    run(&[&["bless"], &selection[..]].concat()).exits(0);
    let blessed = [
        "leaked_bytes = 3500 } # a comment",
        "budget = \"none\"\ndevice = { allocs = 1 }",
        "syncs = 2, copied-bytes = 308",
    ];
    assert_has(&PROJECT.read("blessed.toml"), &blessed);
    run(&[&["check", "--deny-slack"], &selection[..]].concat()).exits(0);
}

#[test]
fn a_skip_says_why() {
    let hidden = Output::of(check_both(&[]).env("CUDA_VISIBLE_DEVICES", "")).exits(0);
    hidden
        .says(&["skip clean: the CUDA driver sees no GPU, and CUDA_VISIBLE_DEVICES", "1 passed, 1 skipped"]);
    Output::of(&mut check_both(&["--device=skip"])).exits(0).says(&["skip clean: `--device skip`"]);
}

#[test]
fn a_run_that_skips_everything_is_an_error() {
    run(&["check", "clean", "--device=skip"]).exits(2).says(&["skip clean"]);
}

#[test]
fn a_required_device_must_be_there_and_the_saved_report_remembers_that() {
    Output::of(&mut check_both(&["--device=require"])).exits(0).says(&["2 passed"]);
    let mut hidden = check_both(&["--device=require", "--report=required.json"]);
    Output::of(hidden.env("CUDA_VISIBLE_DEVICES", "")).exits(2).says(&["--device require"]);
    PROJECT.run(&["report", "required.json"]).exits(2).says(&["--device require"]);
}

#[test]
fn without_a_driver_the_entry_is_neither_built_nor_run() {
    let project = Project::library("compile_error!(\"this crate needs CUDA\");");
    project.entries(
        "[[entry]]\nname = \"step\"\ncall = \"sim::step()\"\ndevice = true\nenv.CUDA_VISIBLE_DEVICES = \"\"",
    );
    let report = project.check(&[]).exits(2);
    let entry = report.entry("step");
    assert_eq!((entry.status, entry.host.is_some()), (Status::Skipped, false));
    assert_has(entry.message.as_ref().unwrap(), &["CUDA driver"]);
}

#[test]
fn a_mistake_in_expect_is_an_error_on_its_line() {
    let project = Project::library("");
    for (call, cause) in [
        ("cudaMalloc", "a driver function"),
        ("cuMemAlloc_v2", "no `_v2`"),
        ("cuMemAlloc(4", "optional size"),
    ] {
        project.entries(&format!("[[entry]]\nname = \"step\"\ncall = \"f()\"\ndevice.expect = [\"{call}\"]"));
        project.run(&["check"]).exits(2).says(&["zeroalloc.toml:4", cause]);
    }
}
