//! Both counters, and allocators of the package's own, under its tests.

use super::{calls_allocs_bytes, tests_of};
use crate::support::{Project, manifest, repository};

const MAKE: &str = "pub fn make(bytes: usize) -> Vec<u8> {\n    vec![1; bytes]\n}\n";

/// Passes only if the allocator in `INSTALLED` serves the call's request, and none of the tool's.
const COUNTS_FOR_ITSELF: &str = "
    #[test]
    fn counts_for_itself() {
        // The main thread of the test framework may still be allocating, so any one clean round will do.
        let rounds = [(); 50].map(|()| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            let before = INSTALLED.requests();
            drop(make(24));
            INSTALLED.requests() - before
        });
        assert_eq!(rounds.iter().min(), Some(&1));
    }
";

/// A package that depends on an allocator which never calls libc.
fn with_bump(library: &str) -> Project {
    let project = Project::library(library);
    project.beside("bump").copy_from(&repository().join("cargo-zeroalloc/tests/fixtures/bump"));
    project.write("Cargo.toml", manifest("sim") + "[dependencies]\nbump = { path = '../bump' }\n");
    project
}

const BOTH_COUNTERS: &str = "entry = [
    { name = 'default', watch = 'make' },
    { name = 'rust', watch = 'make', counter = 'rust' },
]";

#[test]
fn an_allocator_in_the_library_is_counted_and_keeps_its_own_count() {
    let project = with_bump(&format!("{MAKE}bump::install!();\n{COUNTS_FOR_ITSELF}"));
    project.write("tests/api.rs", "#[test]\nfn makes() { sim::make(100); }\n");
    project.entries(&BOTH_COUNTERS.replace("\n]", "\n{ name = 'blind', watch = 'make', counter = 'libc' }]"));
    let report = project.check(&[]).exits(2);
    for entry in ["default", "rust"].map(|name| report.entry(name)) {
        assert_eq!(calls_allocs_bytes(entry), (51, 51, 50 * 24 + 100), "{}", entry.name);
        assert_eq!(entry.sites[0].place(), "src/lib.rs:2");
    }
    report.assert_error("blind", &["bypasses malloc", "remove `counter`"]);
}

#[test]
fn an_allocator_in_one_test_target_is_counted_beside_the_default_one() {
    let project = with_bump(&format!("{MAKE}#[test]\nfn makes() {{ make(100); }}\n"));
    let declared = "#[global_allocator]\nstatic INSTALLED: bump::Bump = bump::Bump::new();";
    project.write("tests/own.rs", format!("use sim::make;\n{declared}\n{COUNTS_FOR_ITSELF}"));
    for entry in &project.entries(BOTH_COUNTERS).check(&[]).exits(1).entries {
        assert_eq!(tests_of(entry), [("counts_for_itself", 50, 50), ("makes", 1, 1)], "{}", entry.name);
    }
}
