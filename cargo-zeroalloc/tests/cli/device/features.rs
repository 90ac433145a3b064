//! Limits, sequences, threads, several GPUs, skips and errors.

use super::{replayer, tool};
use crate::support::{Output, Project, Report, Status, Violation, assert_has};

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
env.CALLS = "cuMemcpy_ptds:0:0:7 cuMemcpy2DAsync_v2_ptsz:0:0:300 cuMemcpyDtoD_v2:0:0:1 cuEventSynchronize cuCtxSynchronize_v2"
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

#[test]
fn device_entries_are_measured_judged_explained_and_blessed() {
    let project = replayer(ENTRIES);
    let run = |args: &[&str], status| Output::of(&mut tool(&project, args)).exits(status);
    figures_are_exact(&run(&["check", "--format=json"], 2).json());

    run(&["check", "sequence"], 1).says(&[
        "100 calls made other driver calls than `expect` lists",
        "- cuMemAllocAsync(32)\n    + cuMemAllocAsync(64)\n    + cuStreamSynchronize\n      cuMemFreeAsync(64)",
    ]);
    run(&["check", "traffic"], 1).says(&[
        "2 synchronisations in the worst call",
        "device-sync",
        "device-copy",
    ]);
    run(&["explain", "sequence"], 1).says(&[
        "cuMemAllocAsync(64)\n    cuLaunchKernel\n",
        "pool of GPU 0: reserved 32.0 MiB, used 0 B, high water 64 B, release threshold 0 B",
        "the driver's own, left out of the host figures: 400 mallocs",
        "device-stream-ordered: 100 device allocations",
    ]);
    // The launch returns at once, and the stand-in's kernel takes 2 ms.
    let timed = run(&["bench", "slow", "--time=0", "--format=json"], 0).json::<serde_json::Value>();
    assert!(timed["entries"][0]["timing"]["min_ns"].as_f64().unwrap() > 1.9e6);

    run(&["bless", "two gpus", "worker", "traffic"], 0);
    let blessed = [
        "leaked_bytes = 3500 } # a comment",
        "budget = \"none\"\ndevice = { allocs = 1 }",
        "syncs = 2, copied-bytes = 308",
    ];
    assert_has(&project.read("zeroalloc.toml"), &blessed);
    run(&["check", "--deny-slack", "two gpus", "worker", "traffic"], 0);
    skips_are_visible(&project);
    cupti_is_found(&project);
}

fn figures_are_exact(report: &Report) {
    let broken = |budget: &str, limit, measured| Violation { budget: budget.into(), limit, measured };
    for name in ["host only", "clean", "worker ignored", "uncounted", "allowed"] {
        assert_eq!(report.entry(name).status, Status::Pass, "{name}");
    }
    assert!(report.entry("host only").device.is_none());
    assert_eq!(report.entry("allowed").allowed_sites[0].allocs, 100);

    let by_gpu = report.device("two gpus").by_gpu.iter();
    let by_gpu: Vec<_> =
        by_gpu.map(|(gpu, taken)| (gpu.as_str(), taken.allocs.max, taken.bytes.max)).collect();
    assert_eq!(by_gpu, [("0", 1, 5), ("1", 2, 30)]);
    assert_eq!(report.entry("two gpus").violations, [broken("device.leaked-bytes", 3499, 3500)]);
    assert_eq!(report.entry("worker").violations, [broken("device.allocs", 0, 1)]);
    assert_eq!(report.device("worker").sites[0].thread, "other");

    let copied =
        report.device("traffic").copied_by_direction.iter().map(|(way, bytes)| (way.as_str(), bytes.max));
    assert_eq!(
        Vec::from_iter(copied),
        [("device-to-device", 1), ("device-to-host", 300), ("host-to-device", 7)]
    );
    assert_eq!(
        report.entry("traffic").violations,
        [broken("device.syncs", 1, 2), broken("device.copied-bytes", 307, 308)]
    );
    assert_eq!(
        (report.device("still mapped").leaked_bytes, report.device("unmapped").leaked_bytes),
        (Some(6400), Some(0))
    );
    assert_eq!(report.entry("sequence").violations, [broken("device.expect", 0, 100)]);

    let unknown = report.entry("unknown allocator");
    assert_eq!(unknown.status, Status::Error);
    assert_has(unknown.message.as_ref().unwrap(), &["`device.allocs`", "cuMemAllocSomeNewWay"]);
    report.assert_error("faulty", &["CUDA_ERROR_ILLEGAL_ADDRESS (700)"]);
    report.assert_error("profiled", &["one subscriber", "profiler"]);
}

fn skips_are_visible(project: &Project) {
    let check = |more: &[&str]| tool(project, &[&["check", "host only", "clean"], more].concat());
    let hidden = |more| Output::of(check(more).env("CUDA_VISIBLE_DEVICES", ""));
    hidden(&[])
        .exits(0)
        .says(&["skip clean: the CUDA driver sees no GPU, and CUDA_VISIBLE_DEVICES", "1 passed, 1 skipped"]);
    hidden(&["--device=require", "--report=required.json"]).exits(2).says(&["--device require"]);
    project.run(&["report", "required.json"]).exits(2);
    Output::of(&mut check(&["--device=skip"])).exits(0).says(&["skip clean: `--device skip`"]);
    Output::of(&mut check(&["--device=require"])).exits(0).says(&["2 passed"]);
    Output::of(check(&["--device=require"]).env("ZEROALLOC_CUPTI", "absent.so"))
        .exits(2)
        .says(&["absent.so", "coarse"]);
    Output::of(&mut tool(project, &["check", "clean", "--device=skip"])).exits(2);
}

/// The blind one fits the driver's version better, and is passed over.
fn cupti_is_found(project: &Project) {
    for (from, to) in [
        ("old/libcupti.so.13", "cuda/extras/CUPTI/lib64"),
        ("cupti/libcupti.so.12", "venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib"),
    ] {
        project.write(
            &format!("{to}/{}", from.split('/').nth(1).unwrap()),
            std::fs::read(project.path(from)).unwrap(),
        );
    }
    let mut check = tool(project, &["check", "clean"]);
    check
        .env_remove("ZEROALLOC_CUPTI")
        .env("CUDA_HOME", project.path("cuda"))
        .env("VIRTUAL_ENV", project.path("venv"));
    Output::of(&mut check).exits(0);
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

    for (call, cause) in [
        ("cudaMalloc", "a driver function"),
        ("cuMemAlloc_v2", "no `_v2`"),
        ("cuMemAlloc(4", "optional size"),
    ] {
        project.entries(&format!("[[entry]]\nname = \"step\"\ncall = \"f()\"\ndevice.expect = [\"{call}\"]"));
        project.run(&["check"]).exits(2).says(&["zeroalloc.toml:4", cause]);
    }
}
