//! What was not measured is an error for that entry, and the others still report.

use crate::support::{Project, Report, Status};
use std::sync::LazyLock;

const LIBRARY: &str = r#"
pub fn add(a: u32, b: u32) -> u32 { a + b }
pub fn checked(tick: usize) { assert!(tick != 20, "tick {tick} is unlucky") }
pub fn parse(text: &str) -> Result<u32, std::num::ParseIntError> { text.parse() }
pub async fn fetch() -> Vec<u8> { vec![1] }
pub fn words(text: &str) -> impl Iterator<Item = String> + '_ { text.split(' ').map(str::to_owned) }
"#;

const ENTRIES: &str = r#"
[[entry]]
name = "good"
call = "sim::add(1, 2)"

[[entry]]
name = "allocates"
call = "vec![1u8; iteration + 1]"

[[entry]]
name = "misspelt"
call = "sim::addd(1, 2)"

[[entry]]
name = "mistyped"
call = "sim::add"
args = ["1", "\"two\""]

[[entry]]
name = "unquoted"
call = "sim::parse"
args = ["twelve"]

[[entry]]
name = "unlinkable"
prelude = 'extern "C" { fn no_such_symbol(); }'
call = "unsafe { no_such_symbol() }"

[[entry]]
name = "panics"
call = "sim::checked(iteration)"

[[entry]]
name = "panic_caught"
call = "std::panic::catch_unwind(|| sim::checked(iteration)).is_ok()"

[[entry]]
name = "panics_elsewhere"
setup = 'let mixer = || std::thread::Builder::new().name("mixer".into());'
call = "if iteration == 1015 { mixer().spawn(|| sim::checked(20))?; }"
budget = "none"

[[entry]]
name = "panics_under_own_hook"
setup = "std::panic::set_hook(Box::new(|_| {}));"
call = "std::thread::spawn(move || sim::checked(iteration)).join().is_ok()"
budget = "none"

[[entry]]
name = "aborts"
call = "if iteration == 30 { std::process::abort() }"

[[entry]]
name = "exits"
call = "if iteration == 30 { std::process::exit(0) }"

[[entry]]
name = "hangs"
call = "if iteration == 25 { std::thread::sleep(std::time::Duration::MAX) }"
timeout = 2

[[entry]]
name = "err"
call = "sim::parse(\"x\")"

[[entry]]
name = "late_err"
call = "sim::parse(if iteration == 1015 { \"x\" } else { \"1\" })"

[[entry]]
name = "dropped_err"
call = "drop(sim::parse(\"x\"))"

[[entry]]
name = "err_accepted"
call = "sim::parse(\"x\")"
returns = "any"

[[entry]]
name = "future"
call = "sim::fetch"
args = []

[[entry]]
name = "iterator"
call = "sim::words(\"a b\")"

[[entry]]
name = "unverified"
call = "iteration"
args = []

[[entry]]
name = "verify"
call = "sim::add(1, iteration as u32)"
verify = "result < 100"

[[entry]]
name = "setup_fails"
setup = "let n = sim::parse(\"x\")?;"
call = "sim::add(n, 1)"

[[entry]]
name = "skips"
each = "if iteration > 20 { continue }"
call = "sim::add(1, 2)"

[[entry]]
name = "breaks"
each = "if iteration > 20 { break }"
call = "sim::add(1, 2)"
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::library(LIBRARY).shared();
    project.entries(ENTRIES);
    project
});

static REPORT: LazyLock<Report> = LazyLock::new(|| PROJECT.check(&[]).exits(2));

/// The place in `zeroalloc.toml` of this text.
fn written(text: &str) -> String {
    PROJECT.place_of("zeroalloc.toml", text)
}

#[test]
fn entries_beside_the_errors_are_still_judged() {
    assert_eq!(REPORT.entry("good").status, Status::Pass);
    assert_eq!(REPORT.entry("allocates").status, Status::Fail);
}

#[test]
fn a_snippet_that_does_not_build_is_an_error_on_its_line() {
    REPORT.assert_error("misspelt", &["cannot find function `addd`", &format!("{}:14", written("addd"))]);
    REPORT.assert_error("mistyped", &[&written("two"), "expected `u32`"]);
    REPORT.assert_error("unquoted", &["a string needs quotes of its own"]);
    REPORT.assert_error("unlinkable", &[&written("unsafe { no_such"), "no_such_symbol"]);
    REPORT.assert_error("unverified", &[&written("call = \"iteration\""), "usize"]);
}

#[test]
fn a_panic_is_an_error_even_if_it_is_caught_or_on_another_thread() {
    for name in ["panics", "panic_caught", "panics_under_own_hook"] {
        REPORT.assert_error(name, &["tick 20 is unlucky", "call 5 of 1000", "src/lib.rs:3"]);
    }
    REPORT.assert_error("panics_elsewhere", &["thread `mixer` panicked", "tick 20 is unlucky"]);
}

#[test]
fn a_process_that_ends_early_is_an_error_that_names_the_call() {
    #[cfg(unix)]
    REPORT.assert_error("aborts", &["SIGABRT", "call 15 of 1000"]);
    REPORT.assert_error("exits", &["exited with status 0", "call 15 of 1000"]);
}

#[test]
fn a_call_that_hangs_times_out() {
    REPORT.assert_error("hangs", &["timed out after 2 s", "25 of 1016 calls completed", "`iterations`"]);
}

#[test]
fn an_err_is_an_error_unless_the_entry_accepts_it() {
    for name in ["err", "dropped_err"] {
        REPORT.assert_error(name, &["Err(ParseIntError", "returns = \"any\""]);
    }
    REPORT.assert_error("late_err", &["call 1000 of 1000"]);
    assert_eq!(REPORT.entry("err_accepted").status, Status::Pass);
}

#[test]
fn a_lazy_result_is_an_error() {
    REPORT.assert_error("future", &["never polled", ".await"]);
    REPORT.assert_error("iterator", &["never driven"]);
}

#[test]
fn a_failed_verify_names_the_iteration() {
    REPORT.assert_error("verify", &["result < 100", "(iteration 99)"]);
}

#[test]
fn a_failed_setup_names_its_line() {
    REPORT.assert_error("setup_fails", &["in `setup`", &written("let n = sim::parse"), "InvalidDigit"]);
}

#[test]
fn each_cannot_skip_calls() {
    REPORT.assert_error("skips", &["`continue`"]);
    REPORT.assert_error("breaks", &["`break`"]);
}

#[test]
fn messages_show_no_generated_code() {
    let entries = REPORT.entries.iter().filter(|entry| entry.name != "unlinkable");
    for message in entries.flat_map(|entry| &entry.message) {
        assert!(!message.contains("__zeroalloc"), "generated code shows in:\n{message}");
    }
}

#[test]
fn a_filter_that_matches_nothing_is_an_error() {
    PROJECT.run(&["check", "good", "nothing"]).exits(2).says(&["no entry matches `nothing`"]);
    PROJECT.run(&["check", "--exact", "goo"]).exits(2).says(&["did you mean `good`?"]);
}

#[test]
fn errors_in_entries_that_are_filtered_out_do_not_count() {
    assert_eq!(PROJECT.check(&["--exact", "good"]).exits(0).entries.len(), 1);
}

#[test]
fn a_package_that_does_not_build_is_an_error_for_its_entries() {
    let project = Project::library("pub fn add() -> u32 { \"three\" }");
    project.entries("[[entry]]\nname = \"add\"\ncall = \"sim::add()\"");
    project.check(&[]).exits(2).assert_error("add", &["mismatched types", "src/lib.rs:1"]);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_malloc_in_the_binary_fails_the_self_check() {
    let project = Project::library(
        r#"extern "C" { fn __libc_malloc(size: usize) -> *mut u8; }
        #[no_mangle] pub unsafe extern "C" fn malloc(size: usize) -> *mut u8 { __libc_malloc(size) }
        pub fn make() -> Box<u64> { Box::new(1) }"#,
    );
    project.entries("[[entry]]\nname = \"make\"\ncall = \"sim::make()\"");
    project.check(&[]).exits(2).assert_error("make", &["failed its self-check", "counter = \"rust\""]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_leaves_no_process_running() {
    use crate::support::{is_running, wait_until};
    use nix::sys::signal::{Signal, kill};

    let project = Project::library("");
    project.entries(
        r#"[[entry]]
        name = "hangs"
        setup = '''
            let child = std::process::Command::new("sleep").arg("600").spawn()?;
            std::fs::write("ids.tmp", format!("{} {}", std::process::id(), child.id()))?;
            std::fs::rename("ids.tmp", "ids")?;
        '''
        call = "std::thread::sleep(std::time::Duration::MAX)""#,
    );
    let mut tool = project.command(&["check", "-q"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the entry runs", || project.path("ids").exists());
    let ids = project.read("ids");
    assert!(ids.split(' ').all(is_running));
    kill(nix::unistd::Pid::from_raw(tool.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(tool.wait().unwrap().code(), Some(130));
    wait_until("both processes have ended", || !ids.split(' ').any(is_running));
}
