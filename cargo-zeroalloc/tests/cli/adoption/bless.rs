//! `bless`, and the slack that it removes.

use super::LIBRARY;
use crate::support::{Output, Project, Status, Violation, count_builds};

const BEFORE: &str = r#"# Größen, by hand.
[defaults]
budget = { allocs = 1 } # shared

[[entry]]
name = "inherits"
call = "sim::boxes(1)"

[[entry]]
name = "outgrows"
call = "sim::boxes(3)" # three

# Too generous.
[[entry]]
name = "loose"
budget = { bytes = "1 KiB", allocs = 10 } # a guess
call = "sim::boxes(2)"

[[entry]]
name = "periodic"
call = "sim::every_hundredth(iteration)"
[entry.budget]
allocs = 0 # hoped for

[[entry]]
name = "sizes"
matrix = { n = [0, 1, 4] }
call = "sim::boxes($n)"

[[entry]]
name = "tracked"
call = "sim::boxes(5)"
budget = "none"
"#;

/// Calls 16 to 1015 are measured, and ten of those numbers are multiples of 100.
fn blessed() -> String {
    let by_size = "($n)\"\nbudgets.\"n=0\" = { allocs = 0 }\nbudgets.\"n=4\" = { allocs = 4 }\n";
    BEFORE
        .replace("# three\n", "# three\nbudget = { allocs = 3 }\n")
        .replace("bytes = \"1 KiB\", allocs = 10", "bytes = 16, allocs = 2")
        .replace("allocs = 0 # hoped for\n", "allocs = 1 # hoped for\ntotal-allocs = 10\n")
        .replace("($n)\"\n", by_size)
}

fn as_windows_saves(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn measured_values_go_in_and_the_rest_stays() {
    let project = Project::library(LIBRARY);
    project.entries(BEFORE).run(&["bless"]).exits(0).says(&[
        "loose: allocs = 10, bytes = 1024 -> allocs = 2, bytes = 16",
        "periodic: allocs = 0 -> allocs = 1, total-allocs = 10",
        "+ budget = { allocs = 3 }",
        "5 budgets changed in zeroalloc.toml",
    ]);
    assert_eq!(project.read("zeroalloc.toml"), blessed());
    project.check(&["--deny-slack"]).exits(0);
    project.run(&["bless"]).exits(0).says(&["0 budgets changed"]);
    assert_eq!(project.read("zeroalloc.toml"), blessed());

    project.entries(&BEFORE.replace('\n', "\r\n")).run(&["bless"]).exits(0);
    assert_eq!(project.read("zeroalloc.toml"), blessed().replace('\n', "\r\n"));

    project.write("zeroalloc.toml", as_windows_saves(BEFORE)).run(&["bless"]).exits(0);
    assert_eq!(std::fs::read(project.path("zeroalloc.toml")).unwrap(), as_windows_saves(&blessed()));
}

#[test]
fn calls_that_differ_get_limits_that_stop_either_regression() {
    let entries = "[[entry]]\nname = 'send'\n\
                   setup = 'let every: usize = std::env::var(\"EVERY\")?.parse()?;'\n\
                   call = 'sim::boxes(if iteration % every == 0 { 50 } else { 1 })'\n";
    let project = Project::library(LIBRARY);
    let flushing = |every, command| Output::of(project.command(&[command]).env("EVERY", every));
    project.entries(entries);
    flushing("1000", "bless").exits(0);
    // One of the 1000 measured calls makes 50, and each other makes 1.
    assert_eq!(
        project.read("zeroalloc.toml"),
        format!("{entries}budget = {{ allocs = 50, total-allocs = 1049 }}\n")
    );
    flushing("1000", "check").exits(0);
    flushing("1", "check").exits(1).says(&["50000 allocations over all calls"]);
}

#[test]
fn slack_is_shown_denied_and_removed() {
    let project = Project::library(LIBRARY);
    project.entries(BEFORE).run(&["check", "loose"]).exits(0).says(&["budget 10, measured 2"]);
    let report = project.check(&["loose", "--deny-slack"]).exits(1);
    let entry = report.entry("loose");
    assert_eq!(entry.status, Status::Fail);
    assert_eq!(entry.slack[0], Violation { budget: "allocs".into(), limit: 10, measured: 2 });

    project.run(&["bless", "loose"]).exits(0);
    assert_eq!(project.read("zeroalloc.toml"), BEFORE.replace("\"1 KiB\", allocs = 10", "16, allocs = 2"));
}

#[test]
fn entries_in_error_keep_their_budgets() {
    let entry = |name: &str, call: &str, allocs: u32| {
        format!("[[entry]]\nname = '{name}'\ncall = '{call}'\nbudget.allocs = {allocs}\n")
    };
    let faulty = entry("panics", "assert!(iteration < 20)", 9) + &entry("malformed", "sim::boxes(", 9);
    let project = Project::library(LIBRARY);
    project.entries(&(entry("sound", "sim::boxes(2)", 9) + &faulty));
    project.run(&["bless"]).exits(2).says(&["1 budget changed", "panics", "malformed", "keep their budgets"]);
    assert_eq!(project.read("zeroalloc.toml"), entry("sound", "sim::boxes(2)", 2) + &faulty);
}

/// `shifting` makes 12 allocations in each call of the process that creates `marker`, and 10 in later ones.
const UNSTEADY: &str = r#"
[[entry]]
name = "shifting"
setup = 'let count = if std::fs::File::create_new("../marker").is_ok() { 12 } else { 10 };'
call = "sim::boxes(count)"

[[entry]]
name = "sized"
matrix = { n = [1, 4] }
call = "sim::boxes($n)"
budget = { allocs = 4, bytes = "8 * $n + 16" }
"#;

#[test]
fn a_figure_that_varies_needs_headroom_and_arithmetic_stays() {
    let project = Project::library(LIBRARY);
    let builds = count_builds(&project, ".");
    // Twice the range of 2 is a third of 12.
    let advice = ["`shifting`: `allocs` varied from 10 to 12", "it stays 0", "`--headroom 34`"];
    project.entries(UNSTEADY).run(&["bless", "shifting", "--rebuild"]).exits(1).says(&advice);
    assert_eq!((project.read("zeroalloc.toml").as_str(), builds()), (UNSTEADY, 1));

    std::fs::remove_file(project.path("../marker")).unwrap();
    project.run(&["bless", "--headroom", "34"]).exits(0).says(&["the limit 17 leaves room", "--deny-slack"]);
    let by_size = [(1, 2), (4, 6)]
        .map(|(n, allocs)| format!("budgets.\"n={n}\" = {{ allocs = {allocs}, bytes = \"8 * $n + 16\" }}\n"));
    let blessed =
        UNSTEADY.replace("(count)\"\n", "(count)\"\nbudget = { allocs = 17 }\n") + &by_size.concat();
    assert_eq!(project.read("zeroalloc.toml"), blessed);
    project.check(&[]).exits(0);

    let tight = UNSTEADY.replace("8 * $n + 16", "7 * $n");
    let broken = "`sized[n=4]`: `bytes` measured 32; the limit \"7 * $n\" is 28";
    project.entries(&tight).run(&["bless", "sized[n=4]"]).exits(1).says(&[broken]);
    assert_eq!(project.read("zeroalloc.toml"), tight);
    let report = project.check(&["sized[n=4]"]).exits(1);
    let violation = Violation { budget: "bytes".into(), limit: 28, measured: 32 };
    assert_eq!(report.entry("sized[n=4]").violations, [violation]);
}

#[cfg(unix)]
#[test]
fn a_link_and_permissions_survive_and_a_read_only_file_is_refused() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let text = "[[entry]]\nname = 'two'\ncall = 'sim::boxes(2)'\n";
    let project = Project::library(LIBRARY);
    let real = project.write("ci/budgets.toml", text).path("ci/budgets.toml");
    symlink(&real, project.path("zeroalloc.toml")).unwrap();

    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o444)).unwrap();
    project.run(&["bless"]).exits(2).says(&["read-only"]);
    assert_eq!(project.read("ci/budgets.toml"), text);

    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    project.run(&["bless"]).exits(0);
    assert_eq!(project.read("ci/budgets.toml"), format!("{text}budget = {{ allocs = 2 }}\n"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#[test]
fn a_realtime_entry_keeps_its_zeros_and_its_other_limits_follow_their_figures() {
    let entry = |limits: &str| {
        format!(
            "[[entry]]\nname = 'audio'\ncall = '(sim::boxes(2), std::thread::yield_now())'\n\
             realtime = true\niterations = 10\nbudget = {{ {limits} }}\n"
        )
    };
    let project = Project::library(LIBRARY);
    project.entries(&entry("allocs = 9, syscalls = 9, peak-bytes = 99, largest-bytes = 99"));
    project
        .run(&["bless"])
        .exits(1)
        .says(&["`frees` measured 2; the limit stays 0", "`budget = { frees = 2 }`"]);
    // Each box is freed before the next is made.
    let blessed = entry("allocs = 2, syscalls = 1, peak-bytes = 8, largest-bytes = 8");
    assert_eq!(project.read("zeroalloc.toml"), blessed);
}
