//! What the counters cannot see gets a warning, and nothing else does.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Report, Status, assert_has};
use std::sync::LazyLock;

static REPORT: LazyLock<Report> = LazyLock::new(|| Project::fixture("blind-spots").check(&[]).exits(1));

#[track_caller]
fn assert_passes_with_warning(name: &str, texts: &[&str]) {
    let entry = REPORT.entry(name);
    let (Status::Pass, [warning]) = (entry.status, &entry.warnings[..]) else { panic!("{entry:#?}") };
    assert_has(warning, texts);
}

#[track_caller]
fn assert_passes_cleanly(name: &str) {
    let entry = REPORT.entry(name);
    assert!(entry.status == Status::Pass && entry.warnings.is_empty(), "{entry:#?}");
}

#[test]
fn a_library_is_counted_or_named() {
    assert_eq!((REPORT.host("dlopen").bytes.total, REPORT.entry("dlopen").warnings.len()), (64_000, 0));
    for name in ["deepbind[binding=NOW]", "deepbind[binding=LAZY]", "dlmopen"] {
        assert_passes_with_warning(name, &["`libplugin.so` bypasses the counter"]);
    }
}

#[test]
fn a_library_may_look_for_a_missing_symbol_as_it_loads() {
    assert_passes_cleanly("constructor");
}

#[test]
fn only_a_thread_with_work_left_is_busy() {
    assert_passes_with_warning("busy", &["still busy"]);
    assert_passes_cleanly("busy, left out");
    assert_passes_cleanly("idle");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_machine_code_shows_a_deleted_call_and_a_linked_allocator() {
    assert_passes_with_warning("deleted", &["deleted this call whole"]);
    assert_passes_with_warning("linked allocator", &["`mi_malloc`"]);
}

#[test]
fn an_abort_by_the_crates_own_guard_names_it() {
    let project = Project::library(
        "
        use std::alloc::{GlobalAlloc, Layout, System, handle_alloc_error};
        use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
        static FORBIDDEN: AtomicBool = AtomicBool::new(false);
        struct Guard;
        unsafe impl GlobalAlloc for Guard {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                if FORBIDDEN.swap(false, SeqCst) { handle_alloc_error(layout) } else { System.alloc(layout) }
            }
            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) { System.dealloc(block, layout) }
        }
        #[global_allocator]
        static HEAP: Guard = Guard;
        pub fn work() -> Vec<u8> { FORBIDDEN.store(true, SeqCst); vec![1; 32] }
        ",
    );
    let report = project
        .entries("[[entry]]\nname = \"work\"\ncall = \"sim::work()\"")
        .check(&["--profile=dev"])
        .exits(2);
    report.assert_error("work", &["SIGABRT", "global allocator that crate `sim` declares", "guard"]);
}
