//! Processes that do not end well, and keys that a system cannot serve.

use super::{is_windows_target, is_windows_tool};
use crate::support::{Project, Report, wait_until};
use std::sync::LazyLock;

const LIBRARY: &str = r#"
use std::time::{Duration, Instant};

/// Starts a copy of this program, which `linger` keeps from its `main`.
pub fn start_child() {
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.env("LINGER", "").spawn().unwrap();
    loop { std::thread::sleep(Duration::from_secs(1)) }
}

/// Answers each `question` file for as long as it lives, or for ten minutes.
extern "C" fn linger() {
    let start = Instant::now();
    while std::env::var_os("LINGER").is_some() && start.elapsed().as_secs() < 600 {
        std::fs::write("started", "").unwrap();
        let _ = std::fs::rename("question", "answer");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[used]
#[cfg_attr(target_os = "linux", link_section = ".init_array")]
#[cfg_attr(target_os = "macos", link_section = "__DATA,__mod_init_func")]
#[cfg_attr(windows, link_section = ".CRT$XCU")]
static BEFORE_MAIN: extern "C" fn() = linger;

pub fn worker() -> std::sync::Arc<std::sync::Barrier> {
    let barrier = std::sync::Arc::new(std::sync::Barrier::new(2));
    let own = barrier.clone();
    std::thread::spawn(move || {
        own.wait();
        own.wait();
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(700) {}
        std::hint::black_box(vec![1u8; 77]);
        loop { std::thread::park() }
    });
    barrier.wait();
    barrier
}
"#;

const ENTRIES: &str = r#"
defaults = { counter = "rust", warmup = 0, iterations = 10 }
[[entry]]
name = "panics"
call = "assert!(iteration < 2)"
[[entry]]
name = "crashes"
call = "if iteration == 3 { unsafe { std::hint::black_box(8 as *mut u8).write_volatile(1) } }"
[[entry]]
name = "hangs"
call = "if iteration == 4 { sim::start_child() }"
timeout = 10
[[entry]]
name = "late"
setup = "let worker = sim::worker();"
call = "if iteration == 9 { worker.wait(); }"
"#;

static CHECKED: LazyLock<(Project, Report)> = LazyLock::new(|| {
    let project = Project::library(LIBRARY).shared();
    let report = project.entries(ENTRIES).check(&[]).exits(2);
    (project, report)
});

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn a_panic_and_a_crash_name_their_calls() {
    CHECKED.1.assert_error("panics", &["panicked in call 3 of 10"]);
    let name = match (is_windows_tool(), is_windows_target()) {
        (true, _) => "an access violation (0xC0000005)",
        // Wine has only a byte for the status.
        (false, true) => "status 5",
        (false, false) => "SIGSEGV",
    };
    CHECKED.1.assert_error("crashes", &[name, "in call 4 of 10"]);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn a_time_out_ends_the_process_and_its_children() {
    let (project, report) = &*CHECKED;
    report.assert_error("hangs", &["timed out after 10 s in call 5 of 10"]);
    wait_until("the child has started", || project.path("started").exists());
    project.write("question", "");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(!project.path("answer").exists());
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn a_thread_that_is_still_at_work_is_waited_for() {
    assert_eq!(CHECKED.1.host("late").bytes.total, 77);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "for other systems")]
fn keys_that_need_linux_are_errors_elsewhere() {
    if cfg!(target_os = "linux") && !is_windows_target() {
        return;
    }
    let keys = [
        ("budget = { syscalls = 0 }", "system calls cannot be counted here"),
        ("realtime = true", "system calls cannot be counted here"),
        ("counter = 'libc'", "the `libc` counter cannot serve this build"),
        ("seeds = 2", "`seeds` cannot work here"),
        ("prove = true", "x86-64 Linux"),
    ];
    let entry =
        |(number, (key, _))| format!("[[entry]]\nname = 'e{number}'\ncall = 'iteration + 1'\n{key}\n");
    let project = Project::library("");
    let report =
        project.entries(&String::from_iter(keys.iter().copied().enumerate().map(entry))).check(&[]).exits(2);
    for (number, (_, message)) in keys.iter().enumerate() {
        let entry = report.entry(&format!("e{number}"));
        assert_eq!(entry.status, crate::support::Status::Error, "{entry:#?}");
        crate::support::assert_has(entry.message.as_deref().unwrap(), &[message]);
    }
}
