//! Calls that end late or never, children, and entries that meet in one build. Each could hide an allocation,
//! or invent one.

use super::calls_allocs_bytes;
use crate::support::{Project, Report, Status, assert_has};
use std::sync::LazyLock;

const LIBRARY: &str = r#"
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::{future::Future, pin::Pin, time::Duration};
extern "C" { pub fn fork() -> i32; pub fn _exit(status: i32) -> !; pub fn wait(status: *mut i32) -> i32; }

pub fn append(log: &mut Vec<u8>) -> Result<(), String> {
    log.reserve_exact(100);
    log.extend_from_slice(&[0; 100]);
    Ok(())
}
pub fn label(text: &mut String) { text.push_str("label") }
pub fn serve(last: bool) { if last { black_box(vec![1u8; 100]); unsafe { _exit(0) } } }
pub fn inner(value: &u64) -> u64 { *value + 1 }
pub fn outer(value: u64, rare: bool) -> u64 { let boxed = Box::new(value); if rare { inner(&boxed) } else { *boxed } }
pub fn quit() { std::process::exit(0) }
pub fn tick(blocks: bool) { while blocks { std::thread::park() } }

static POSTED: AtomicBool = AtomicBool::new(false);
pub fn post() { POSTED.store(true, SeqCst) }
pub fn start_worker() {
    let (ready, started) = std::sync::mpsc::sync_channel(1);
    std::thread::spawn(move || {
        ready.send(()).unwrap();
        while !POSTED.load(SeqCst) { std::thread::sleep(Duration::from_millis(5)) }
        black_box(vec![1u8; 100]);
        loop { std::thread::park() }
    });
    started.recv().unwrap();
}

pub async fn connection(polls: u64) {
    for _ in 0..polls {
        black_box(Box::new(0u64));
        let mut is_ready = false;
        std::future::poll_fn(|_| if std::mem::replace(&mut is_ready, true) { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}
struct Asleep;
impl std::task::Wake for Asleep { fn wake(self: std::sync::Arc<Self>) {} }
pub fn poll(future: Pin<&mut impl Future>) {
    let _ = future.poll(&mut Context::from_waker(&Waker::from(std::sync::Arc::new(Asleep))));
}
"#;

const PROGRAM: &str = r#"
fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("worker") => { sim::start_worker(); sim::post() }
        Some("late") => { std::thread::sleep(std::time::Duration::from_millis(100)); sim::serve(true) }
        _ => {
            std::thread::spawn(|| sim::tick(true));
            std::thread::sleep(std::time::Duration::from_millis(200));
            loop { sim::tick(false); std::thread::sleep(std::time::Duration::from_millis(1)) }
        }
    }
}
"#;

const TESTS: &str = r#"
fn program(mode: &str) -> std::process::Child {
    std::process::Command::new(env!("CARGO_BIN_EXE_sim")).arg(mode).spawn().unwrap()
}
#[test] fn appends() { let mut log = Vec::new(); for _ in 0..10 { sim::append(&mut log).unwrap() } }
#[test] fn labels() { for _ in 0..10 { sim::label(&mut String::new()) } }
#[test] fn forks() { sim::serve(false); unsafe { if sim::fork() == 0 { sim::serve(true) } sim::wait(&mut 0); } }
#[test] fn leaves_child() { program("late"); }
#[test] fn quits() { sim::quit() }
#[test] fn starts_example() {
    let tests = std::env::current_exe().unwrap();
    let example = tests.ancestors().map(|folder| folder.join("examples/once")).find(|path| path.exists());
    assert!(std::process::Command::new(example.unwrap()).status().unwrap().success())
}
#[test] fn nests() { assert_eq!(sim::outer(3, false) + sim::inner(&3), 7) }
#[test] fn posts_in_child() { program("worker").wait().unwrap(); }
#[test] fn polls() {
    let mut long = Box::pin(sim::connection(1000));
    for _ in 0..4 { sim::poll(long.as_mut()); sim::poll(std::pin::pin!(sim::connection(0))) }
}
"#;

const ENTRIES: &str = r#"

[[entry]]
name = "leak"
matrix = { f = ["append", "label"] }
watch = "$f"
budget = { leaked-bytes = 0 }
[[entry]]
name = "plain"
matrix = { f = ["inner", "outer", "serve", "quit"] }
watch = "$f"
[[entry]]
name = "post"
watch = "post"
threads = "all"
[[entry]]
name = "connection"
watch = "connection"
warmup = 2
[[entry]]
name = "endless"
watch = "tick"
run = "run"
iterations = 50
[[entry]]
name = "brief"
watch = "tick"
run = "run --example once"
iterations = 50
"#;

static CHECKED: LazyLock<Report> = LazyLock::new(|| {
    let project = Project::library(LIBRARY);
    project.write("src/main.rs", PROGRAM).write("tests/edges.rs", TESTS).entries(ENTRIES);
    project.write("examples/once.rs", "fn main() { sim::tick(false) }").check(&[]).exits(1)
});

#[test]
fn a_buffer_that_grows_is_no_result_and_one_that_the_test_drops_is_no_leak() {
    assert_eq!(CHECKED.host("leak[f=append]").leaked_bytes, Some(1000));
    assert_eq!(CHECKED.host("leak[f=label]").leaked_bytes, Some(0));
}

#[test]
fn a_call_counts_that_ends_its_forked_process_or_comes_after_its_test() {
    // `forks` makes two calls, and the child of `leaves_child` one.
    assert_eq!(calls_allocs_bytes(CHECKED.entry("plain[f=serve]")), (3, 2, 200));
}

#[test]
fn another_entrys_window_brings_no_allocation_back_even_where_it_never_opens() {
    assert_eq!(calls_allocs_bytes(CHECKED.entry("plain[f=outer]")), (1, 0, 0));
}

#[test]
fn a_worker_counts_after_the_call_and_in_a_tests_child() {
    let entry = CHECKED.entry("post");
    assert_eq!(entry.status, Status::Fail);
    assert_has(&Vec::from_iter(entry.sites.iter().map(|site| &*site.function)).join(" "), &["start_worker"]);
}

#[test]
fn a_future_that_outlives_the_warm_up_is_measured_from_then_on() {
    // The warm-up is over when the second short future begins, and the long one is polled twice after that.
    assert_eq!(CHECKED.host("connection").allocs.total, 2);
}

#[test]
fn a_pass_that_covers_less_than_was_meant_has_a_warning() {
    assert_has(&CHECKED.entry("plain[f=quit]").warnings.join("\n"), &["no call had returned"]);
    assert_has(&CHECKED.entry("brief").warnings.join("\n"), &["after 1 of its 50"]);
    assert_eq!(CHECKED.entry("plain[f=inner]").warnings, [""; 0]);
}

#[test]
fn a_call_that_never_ends_does_not_keep_iterations_from_ending_the_program() {
    assert_eq!(calls_allocs_bytes(CHECKED.entry("endless")), (50, 0, 0));
}
