//! Names, lines and causes, and the keys that depend on them.

use crate::support::{Project, Report, Site, Status};
use std::collections::BTreeSet;
use std::sync::LazyLock;

static CHECKED: LazyLock<(Project, Report)> = LazyLock::new(|| {
    let project = Project::fixture("portable").shared();
    let report = project.check(&[]).exits(1);
    (project, report)
});

/// The entry has one site, on the line of `src/grid.rs` with this comment.
#[track_caller]
fn assert_site(entry: &str, comment: &str, function: &str, cause: &str) {
    let (project, report) = &*CHECKED;
    let [site] = &report.entry(entry).sites[..] else { panic!("{:#?}", report.entry(entry)) };
    assert_eq!(
        (site.place(), &*site.function, &*site.cause),
        (project.place_of("src/grid.rs", comment), function, cause)
    );
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn the_demos_failure_names_its_line() {
    let project = Project::example("demo");
    let output = project.run(&["check", "--config-file", "failing.toml"]).exits(1);
    output.says(&["particles/src/lib.rs:38", "A `Vec` outgrows its capacity"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn an_inlined_method_has_its_type_and_its_trait() {
    assert_site("log", "// log", "<sim::grid::Grid as sim::Log>::log", "format");
    let derived = &CHECKED.1.entry("derived").sites[0];
    assert_eq!(
        (&*derived.function, &*derived.cause),
        ("<sim::grid::Grid as core::clone::Clone>::clone", "clone")
    );
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn module_reaches_a_private_function_in_another_file() {
    assert_site("private", "// private", "sim::grid::private", "clone");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn allow_leaves_out_only_what_it_names() {
    assert_site("allowed by trait", "// doubled", "sim::grid::Grid::doubled", "collect");
    assert_eq!(CHECKED.1.host("allowed by trait").allocs.total, 10);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn allow_sees_past_a_thousand_frames() {
    let entry = CHECKED.1.entry("allowed far above");
    assert_eq!((entry.status, entry.allowed_sites.iter().map(|site| site.allocs).sum()), (Status::Pass, 10));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn a_function_that_ends_in_a_jump_is_not_taken_for_its_caller() {
    assert_eq!(CHECKED.1.host("tail call").allocs.total, 10);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn twins_on_one_line_are_not_allowed_by_one_name() {
    for twin in ["left", "right"] {
        assert!(CHECKED.1.host(&format!("{twin} twin")).allocs.total >= 10, "{twin}");
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn an_inlined_call_does_not_take_the_name_of_its_neighbour() {
    let (project, report) = &*CHECKED;
    let entry = report.entry("neighbours");
    assert_eq!(entry.host().allocs.total, 2 * 10);
    let boxed = entry.sites.iter().find(|site| site.cause == "box-new").unwrap();
    assert_eq!((boxed.place(), &*boxed.function), (project.place_of("src/lib.rs", "// loud"), "sim::loud"));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn what_a_merged_mock_calls_is_not_taken_for_the_mock() {
    assert_eq!(CHECKED.1.host("merged mock").allocs.total, 10);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn an_input_from_the_second_statement_of_a_line_can_leak() {
    assert_eq!(CHECKED.1.host("leaked input").leaked_bytes, Some(10 * 100));
}

#[test]
fn a_function_is_not_allowed_by_its_namesake_on_the_same_line() {
    for name in ["merged calls", "inlined namesake"] {
        assert_eq!(CHECKED.1.host(name).allocs.total, 10, "{name}");
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn a_watched_function_has_its_sites() {
    assert_site("watched", "// doubled", "sim::grid::Grid::doubled", "collect");
    // The first of the test's five calls is warm-up.
    assert_eq!(CHECKED.1.host("watched").bytes.total, 4 * 16);
    assert_eq!(CHECKED.1.entry("watched and allowed").status, Status::Pass);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn each_cause_of_rusts_is_named_on_its_line() {
    let project = Project::fixture("causes");
    let source = project.read("src/lib.rs");
    // Windows has no `mmap` to link to.
    project.write("src/lib.rs", source.replace("pub mod mapping", "#[cfg(unix)] pub mod mapping"));
    let modules = source.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(" {"));
    let modules = Vec::from_iter(modules.filter(|module| !["c_malloc", "mapping"].contains(module)));
    let cause_of = |module: &str| module.split("__").next().unwrap().replace('_', "-");
    let call = |module| format!("black_box(sim::{module}::faulty(black_box(&mut kept)));\n");
    let calls = String::from_iter(modules.iter().map(call));
    project.entries(&format!(
        "[[entry]]
        name = 'all'
        counter = 'rust'
        prelude = 'use std::hint::black_box;'
        setup = 'let mut kept = sim::kept();'
        each = 'kept.tick = iteration;'
        call = '''{{ {calls} }}'''
        threads = 'caller'
        returns = 'any'
        iterations = 100"
    ));
    let report = project.check(&[]).exits(1);
    let found = |site: &Site| (site.place(), site.cause.clone());
    let expected =
        |module: &&str| (project.place_of("src/lib.rs", &format!("// {module};")), cause_of(module));
    let found = BTreeSet::from_iter(report.entry("all").sites.iter().map(found));
    assert_eq!(found, modules.iter().map(expected).collect());
}
