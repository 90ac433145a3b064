//! `.await` in snippets, on the built-in executor and on tokio.

use super::{assert_each_call, places};
use crate::support::{Project, Report};
use std::sync::LazyLock;

const LIBRARY: &str = r#"
use std::sync::{Condvar, Mutex};
use std::task::{Poll, Waker};

pub async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|context| {
        context.waker().clone().wake();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

pub async fn reserve(bytes: usize) -> Vec<u8> {
    pause().await;
    Vec::with_capacity(bytes)
}

pub async fn find(bytes: usize) -> Option<usize> {
    Some(std::hint::black_box(reserve(bytes).await).capacity())
}

static WAITING: Mutex<Option<Waker>> = Mutex::new(None);
static CHANGED: Condvar = Condvar::new();

pub fn wake_forever() {
    loop {
        CHANGED.wait_while(WAITING.lock().unwrap(), |waker| waker.is_none()).unwrap().take().unwrap().wake();
    }
}

pub async fn woken_by_another_thread() {
    let mut asked = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut asked, true) {
            return Poll::Ready(());
        }
        *WAITING.lock().unwrap() = Some(context.waker().clone());
        CHANGED.notify_one();
        Poll::Pending
    })
    .await
}
"#;

/// The report of entries that run on the built-in executor.
static BUILT_IN: LazyLock<Report> = LazyLock::new(|| {
    let project = Project::library(LIBRARY);
    project.entries(
        r#"
        defaults = { budget = "none", iterations = 100 }
        entry = [
            { name = "pause", call = "sim::pause().await", warmup = 0 },
            { name = "parked", setup = "std::thread::spawn(sim::wake_forever);", call = "sim::woken_by_another_thread().await" },
            { name = "after a pause", call = "sim::reserve(9).await" },
            { name = "inside", module = "crate", call = "drop(reserve(10).await)" },
            { name = "setup", setup = "let n = sim::find(11).await?;", call = "vec![0u8; n]" },
            { name = "each", each = "let n = sim::find(12).await?;", call = "vec![0u8; n]" },
            { name = "args", call = "Vec::<u8>::with_capacity", args = ["sim::find(13).await?"] },
            { name = "verify", call = "14", verify = "sim::find(result).await == Some(14)" },
            { name = "in a macro", call = "assert_eq!(sim::find(15).await?, 15)" },
            { name = "unpolled", call = "sim::reserve", args = [1] },
            { name = "no tokio", call = "sim::pause().await", runtime = "tokio" },
        ]
        "#,
    );
    project.check(&[]).exits(2)
});

#[test]
fn the_built_in_executor_allocates_nothing() {
    for name in ["pause", "parked"] {
        assert_each_call(&BUILT_IN, name, 0, 0);
    }
}

#[test]
fn any_snippet_may_await() {
    for (name, bytes) in [("inside", 10), ("setup", 11), ("each", 12), ("args", 13), ("in a macro", 15)] {
        assert_each_call(&BUILT_IN, name, 1, bytes);
    }
    assert_each_call(&BUILT_IN, "verify", 0, 0);
}

#[test]
fn an_allocation_after_a_pause_is_counted_on_its_line() {
    assert_each_call(&BUILT_IN, "after a pause", 1, 9);
    let line = Project::library(LIBRARY).place_of("src/lib.rs", "with_capacity");
    assert_eq!(places(&BUILT_IN, "after a pause"), [line]);
}

#[test]
fn a_future_that_is_never_polled_is_an_error() {
    BUILT_IN.assert_error("unpolled", &["never polled", ".await"]);
}

#[test]
fn the_tokio_runtime_needs_tokio_as_a_dependency() {
    BUILT_IN.assert_error("no tokio", &["must depend on `tokio`"]);
}

#[test]
fn tokio_drives_timers_and_spawned_tasks() {
    let project = Project::fixture("tokio");
    project.write("src/lib.rs", LIBRARY).entries(
        r#"
        defaults = { runtime = "tokio", profile = "dev", budget = "none", iterations = 20 }
        entry = [
            { name = "sleep", call = "tokio::time::sleep(std::time::Duration::from_micros(1)).await" },
            { name = "inside", module = "crate", call = "reserve(9).await" },
            { name = "task", each = "let task = tokio::spawn(sim::reserve(21));", call = "task.await?" },
            { name = "context", call = "tokio::runtime::Handle::try_current()" },
            { name = "task panics", call = "{ tokio::spawn(async { panic!(\"lost\") }); tokio::task::yield_now().await }" },
        ]
        "#,
    );
    let report = project.check(&["--locked"]).exits(2);
    assert_each_call(&report, "sleep", 0, 0);
    assert_each_call(&report, "inside", 1, 9);
    // The task is made in `each`, and first runs while the call waits for it.
    assert_each_call(&report, "task", 1, 21);
    assert_each_call(&report, "context", 0, 0);
    report.assert_error("task panics", &["panicked", "lost"]);
}
