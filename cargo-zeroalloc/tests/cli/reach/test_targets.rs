//! `test`, `bench` and `example`: snippets that use the helpers of those targets.

use super::{assert_each_call, places};
use crate::support::{Project, Report};
use std::sync::LazyLock;

/// The fixture, and one check of all its entries. Some of them are meant to be errors.
static CHECKED: LazyLock<(Project, Report)> = LazyLock::new(|| {
    let project = Project::fixture("test-targets").shared();
    let report = project.check(&[]).exits(2);
    (project, report)
});

#[test]
fn snippets_use_each_targets_helpers_and_dev_dependencies_and_nothing_of_the_users_runs() {
    let (project, report) = &*CHECKED;
    for (name, bytes) in [("unit", 11), ("binary-unit", 12), ("integration", 13), ("bench", 15)] {
        assert_each_call(report, name, 1, bytes);
        assert_eq!(places(report, name), [project.place_of("src/lib.rs", "with_capacity(self.0")]);
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn an_example_has_its_required_features_and_its_own_allocator() {
    assert_each_call(&CHECKED.1, "example", 1, 16);
}

#[test]
fn an_allocator_that_only_a_test_function_links_is_counted() {
    assert_each_call(&CHECKED.1, "guarded", 1, 14);
}

#[test]
fn an_allocator_that_cannot_be_wrapped_is_not_taken_for_a_neighbouring_tests_system_one() {
    CHECKED.1.assert_error("unwrapped", &["allocator", "`unwrapped`"]);
}

#[test]
fn each_build_starts_the_binary_that_has_its_own_features() {
    assert_each_call(&CHECKED.1, "child", 1, 20);
    assert_each_call(&CHECKED.1, "wide", 1, 700);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_test_stays_in_the_build_as_the_writer_of_a_static() {
    let (project, report) = &*CHECKED;
    assert_each_call(report, "log", 0, 0);
    project.run(&["prove", "--exact", "log"]).says(&[&project.place_of("src/lib.rs", "with_capacity(1)")]);
}

#[test]
fn code_that_a_cfg_leaves_out_is_an_error_with_the_key_that_brings_it_in() {
    let report = &CHECKED.1;
    report.assert_error("switched-off", &["not part of this build", "`features`"]);
    report.assert_error("test-method", &["`sample`", "set `test = true`"]);
    report.assert_error("test-path", &["`tests`", "set `test = true`"]);
}

#[test]
fn a_wrong_module_or_target_is_refused_before_any_build() {
    let project = Project::fixture("test-targets");
    project.entries(
        r#"
        entry = [
            { name = "gated", module = "crate::tests", call = "work()" },
            { name = "module", test = "flow", module = "comon", call = "work()" },
            { name = "test", test = "flw", call = "work()" },
            { name = "bench", bench = "group", call = "work()" },
            { name = "example", example = "hots", call = "work()" },
        ]
        "#,
    );
    let report = project.check(&[]).exits(2);
    report.assert_error("gated", &["only under `cfg(test)`", "set `test = true`"]);
    report.assert_error("module", &["no module `comon`", "did you mean `crate::common`?"]);
    report.assert_error("test", &["no integration test `flw`", "`flow`, `guarded`", "`test = true`"]);
    report.assert_error("bench", &["no benchmark `group`", "did you mean `grouped`?"]);
    report.assert_error("example", &["no example `hots`", "did you mean `host`?"]);
    assert!(!project.path("Cargo.lock").exists(), "Cargo started a build");
}

#[test]
fn a_c_main_never_runs_in_a_unit_test_build_and_a_build_script_may_write_the_module() {
    let project = Project::empty();
    let main =
        "#![no_main]\nmod written;\n#[no_mangle]\nextern \"C\" fn main() -> i32 { std::process::abort() }";
    let script =
        format!("fn main() {{ std::fs::write(\"src/written.rs\", {:?}).unwrap() }}", super::reserving(7));
    project
        .write("Cargo.toml", crate::support::manifest("tool"))
        .write("build.rs", script)
        .write("src/main.rs", main)
        .entries("[[entry]]\nname = \"work\"\ntest = true\nmodule = \"written\"\ncall = \"work()\"\n");
    assert_each_call(&project.check(&[]).exits(1), "work", 1, 7);
}
