//! What was not measured is an error for that entry, and the others still report.

use crate::support::{Project, Status};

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
call = "if iteration == 1015 { std::thread::Builder::new().name(\"mixer\".into()).spawn(|| sim::checked(20))?; }"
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

#[test]
fn each_way_of_not_measuring_is_an_error_with_its_cause() {
    let project = Project::library(LIBRARY);
    let report = project.entries(ENTRIES).check(&[]).exits(2);
    let written = |text| project.place_of("zeroalloc.toml", text);
    assert_eq!(report.entry("good").status, Status::Pass);
    assert_eq!(report.entry("err_accepted").status, Status::Pass);
    assert_eq!(report.entry("allocates").status, Status::Fail);

    report.assert_error("misspelt", &["cannot find function `addd`", &format!("{}:14", written("addd"))]);
    report.assert_error("mistyped", &[&written("two"), "expected `u32`"]);
    report.assert_error("unquoted", &["a string needs quotes of its own"]);
    report.assert_error("unlinkable", &[&written("unsafe { no_such"), "no_such_symbol"]);
    report.assert_error("unverified", &[&written("call = \"iteration\""), "usize"]);
    for name in ["panics", "panic_caught", "panics_under_own_hook"] {
        report.assert_error(name, &["tick 20 is unlucky", "call 5 of 1000", "src/lib.rs:3"]);
    }
    report.assert_error("panics_elsewhere", &["thread `mixer` panicked", "tick 20 is unlucky"]);
    #[cfg(unix)]
    report.assert_error("aborts", &["SIGABRT", "call 15 of 1000"]);
    report.assert_error("exits", &["exited with status 0", "call 15 of 1000"]);
    report.assert_error("hangs", &["timed out after 2 s", "25 of 1016 calls completed", "`iterations`"]);
    for name in ["err", "dropped_err"] {
        report.assert_error(name, &["Err(ParseIntError", "returns = \"any\""]);
    }
    report.assert_error("late_err", &["call 1000 of 1000"]);
    report.assert_error("future", &["never polled", ".await"]);
    report.assert_error("iterator", &["never driven"]);
    report.assert_error("verify", &["result < 100", "(iteration 99)"]);
    report.assert_error("setup_fails", &["in `setup`", &written("let n = sim::parse"), "InvalidDigit"]);
    report.assert_error("skips", &["`continue`"]);
    report.assert_error("breaks", &["`break`"]);
    for message in
        report.entries.iter().filter(|entry| entry.name != "unlinkable").flat_map(|entry| &entry.message)
    {
        assert!(!message.contains("__zeroalloc"), "generated code shows in:\n{message}");
    }

    project.run(&["check", "good", "nothing"]).exits(2).says(&["no entry matches `nothing`"]);
    project.run(&["check", "--exact", "goo"]).exits(2).says(&["did you mean `good`?"]);
    assert_eq!(project.check(&["--exact", "good"]).exits(0).entries.len(), 1);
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
