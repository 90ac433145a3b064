//! Programs with a `#[global_allocator]` of their own.

use super::{WORK, WORK_INSIDE, assert_each_call, places, reserving};
use crate::support::{Output, Project, Report, is_full_stress, manifest, repository};

const DECLARE_BUMP: &str = "#[global_allocator]\npub static HEAP: bump::Bump = bump::Bump::new();\n";

const WORKLOAD: &str = r#"
extern "C" {
    fn malloc(size: usize) -> *mut u8;
    fn free(block: *mut u8);
}
pub fn grow() -> Vec<u8> {
    let mut bytes = std::hint::black_box(Vec::with_capacity(10));
    bytes.reserve_exact(200);
    bytes
}
pub fn from_c() {
    unsafe { free(std::hint::black_box(malloc(33))) }
}
pub fn huge() -> Vec<u8> {
    Vec::with_capacity(1 << 30)
}
"#;

const WORKLOAD_ENTRIES: &str = r#"
    defaults = { module = "crate", budget = "none", iterations = 50 }
    entry = [
        { name = "nothing", call = "iteration + 1" },
        { name = "grow", call = "drop(grow())" },
        { name = "from_c", call = "from_c()" },
        { name = "rust counter", call = "drop(grow())", counter = "rust" },
        { name = "libc counter", call = "drop(grow())", counter = "libc" },
"#;

/// Package `sim`, which may use the bump allocator in the folder beside it and has these other dependencies.
fn with_bump(dependencies: &str) -> Project {
    let project = Project::empty();
    let bump = repository().join("cargo-zeroalloc/tests/fixtures/bump");
    for file in ["Cargo.toml", "src/lib.rs"] {
        project.write(&format!("bump/{file}"), std::fs::read(bump.join(file)).unwrap());
    }
    project.write("Cargo.toml", manifest("sim") + "[dependencies]\nbump.path = \"bump\"\n" + dependencies);
    project
}

#[track_caller]
fn assert_workload(project: &Project, file: &str, report: &Report) {
    assert_each_call(report, "nothing", 0, 0);
    for name in ["grow", "rust counter"] {
        assert_each_call(report, name, 2, 210);
        let host = report.host(name);
        assert_eq!((host.reallocs.max, host.frees.max, host.leaked_bytes), (1, 1, Some(0)));
        let mut found = places(report, name);
        found.sort();
        assert_eq!(found, ["with_capacity(10)", "reserve_exact"].map(|line| project.place_of(file, line)));
    }
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        assert_each_call(report, "from_c", 1, 33);
        assert_eq!(report.entry("grow").counters, ["libc", "rust"]);
        report.assert_error("libc counter", &["bypasses malloc"]);
    }
}

#[test]
fn a_bump_allocator_in_the_library_is_counted_once_beside_c() {
    let project = with_bump("");
    let served = r#"{ name = "served", call = "(HEAP.requests(), grow(), HEAP.requests())", verify = "result.2 - result.0 == 2" }"#;
    project
        .write("src/lib.rs", format!("{WORKLOAD}{DECLARE_BUMP}"))
        .entries(&format!("{WORKLOAD_ENTRIES}{served}]"));
    let report = project.check(&[]).exits(2);
    assert_workload(&project, "src/lib.rs", &report);
    assert_each_call(&report, "served", 2, 210);
}

#[test]
fn mimalloc_in_a_binary_is_counted_once_even_when_it_maps_memory() {
    let project = Project::fixture("mimalloc");
    let declare =
        "#[global_allocator]\nstatic HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;\nfn main() {}\n";
    project.write("src/main.rs", format!("{WORKLOAD}{declare}")).entries(&format!(
        "{WORKLOAD_ENTRIES}{{ name = \"huge\", call = \"huge()\", warmup = 0, iterations = 2 }}]"
    ));
    let report = project.check(&["--locked"]).exits(2);
    assert_workload(&project, "src/main.rs", &report);
    assert_each_call(&report, "huge", 1, 1 << 30);
}

#[test]
fn a_path_dependency_may_declare_it_under_conditions_and_strict_lints() {
    let project = with_bump("heap.path = \"heap\"\n");
    let declaration = r#"
        #![forbid(unsafe_code, unused, rust_2018_idioms, unused_crate_dependencies)]
        use bump as harness;
        #[cfg(any())]
        #[global_allocator]
        static OFF: Missing = Missing;
        #[cfg_attr(not(test), global_allocator)]
        static ON: harness::Bump = harness::Bump::new();
    "#;
    project
        .write("heap/Cargo.toml", manifest("heap") + "[dependencies]\nbump.path = \"../bump\"\n")
        .write("heap/src/lib.rs", declaration)
        .write("src/lib.rs", format!("use heap as _;\n{}", reserving(5)))
        .entries(WORK);
    assert_each_call(&project.check(&[]).exits(0), "work", 1, 5);

    // One crate's macro, called in a second, under a third.
    project.write("heap/src/lib.rs", "bump::install!();");
    assert_each_call(&project.check(&[]).exits(0), "work", 1, 5);

    project
        .write("heap/src/lib.rs", "#[path = \"../../shared/heap.rs\"]\nmod heap;")
        .write("shared/heap.rs", DECLARE_BUMP);
    assert_each_call(&project.check(&[]).exits(0), "work", 1, 5);
}

#[test]
fn a_vendored_registry_crate_may_declare_it_under_frozen() {
    let project = Project::library(&format!("use heap as _;\n{}", reserving(6)));
    let bump = std::fs::read_to_string(repository().join("cargo-zeroalloc/tests/fixtures/bump/src/lib.rs"));
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nheap = \"=0.0.0\"\n")
        .write(
            ".cargo/config.toml",
            "[source.crates-io]\nreplace-with = \"vendored\"\n[source.vendored]\ndirectory = \"vendor\"\n",
        )
        .write("vendor/heap/Cargo.toml", manifest("heap"))
        .write("vendor/heap/.cargo-checksum.json", r#"{"files":{},"package":"00"}"#)
        .write("vendor/heap/src/lib.rs", bump.unwrap() + "install!();\n")
        .entries(&format!("{WORK}{WORK_INSIDE}"));
    Output::of(project.program("cargo").args(["generate-lockfile", "--offline"])).exits(0);

    let report = project.check(&["--frozen"]).exits(0);
    assert_each_call(&report, "work", 1, 6);
    assert_each_call(&report, "inside", 1, 6);
    assert_eq!(places(&report, "work"), ["src/lib.rs:2"]);
}

#[test]
fn one_that_cannot_be_wrapped_is_an_error_that_names_its_crate() {
    let project = with_bump("");
    let generate = format!(
        "fn main() {{ std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/heap.rs\", {DECLARE_BUMP:?}).unwrap() }}"
    );
    project
        .write("build.rs", generate)
        .write("src/lib.rs", reserving(5) + "include!(concat!(env!(\"OUT_DIR\"), \"/heap.rs\"));")
        .entries(&format!("{WORK}{WORK_INSIDE}counter = \"rust\""));
    let report = project.check(&[]).exits(2);
    for name in ["work", "inside"] {
        report.assert_error(name, &["crate `sim` declares a global allocator", "help:"]);
    }
}

/// The reference is the allocator's own count, in a program that Cargo alone built.
#[test]
fn wrapping_neither_keeps_nor_removes_what_the_optimiser_decides_on() {
    let program = r#"
        #[inline(never)] fn boxed(n: usize) -> usize { *Box::new(n) }
        #[inline(never)] fn unused(n: usize) -> usize { Vec::<u8>::with_capacity(n & 63).len() }
        #[inline(never)] fn summed(n: usize) -> usize { vec![n, n, n].iter().sum() }
        #[inline(never)] fn printed(n: usize) -> usize { std::hint::black_box(format!("{n}")).len() }
        fn main() {
            for work in [boxed, unused, summed, printed] {
                let before = HEAP.requests();
                std::hint::black_box(work(std::hint::black_box(5)));
                let made = HEAP.requests() - before;
                println!("{made}");
            }
        }
    "#;
    let project = with_bump("[profile.fat]\ninherits = \"release\"\nlto = true\n");
    project.write("src/main.rs", format!("{DECLARE_BUMP}{program}")).entries(
        "[[entry]]\nname = \"w\"\nmatrix.f = [\"boxed\", \"unused\", \"summed\", \"printed\"]\ncall = \"$f\"\nargs = [5]\nbudget = \"none\"",
    );
    for profile in ["--profile=release", "--profile=fat"] {
        let plain = Output::of(project.program("cargo").args(["run", profile])).exits(0).stdout;
        let mut plain = Vec::from_iter(plain.lines());
        let mut args = vec![profile];
        // Each entry in a binary is linked by itself, which takes seconds under LTO.
        if profile.ends_with("fat") && !is_full_stress() {
            args.extend(["summed", "printed"]);
            plain.drain(..2);
        }
        let report = project.check(&args).exits(0);
        let measured: Vec<_> =
            report.entries.iter().map(|entry| entry.host().allocs.max.to_string()).collect();
        assert_eq!(measured, plain, "{profile}");
    }
}
