//! Turns a panic on any thread into the outcome, even one that the measured code would catch.

use super::fail;
use crate::protocol::{Failure, Panic, Place};
use std::any::Any;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::OnceLock;
use std::thread::ThreadId;

static CALLER: OnceLock<ThreadId> = OnceLock::new();
static REPLACED: AtomicBool = AtomicBool::new(false);

/// Lives inside the hook, and so notices when the measured code installs another.
struct Sentinel;

impl Drop for Sentinel {
    fn drop(&mut self) {
        REPLACED.store(true, Relaxed);
    }
}

pub(super) fn watch() {
    CALLER.get_or_init(|| std::thread::current().id());
    let sentinel = Sentinel;
    std::panic::set_hook(Box::new(move |panic| {
        let _held = &sentinel;
        report(panic.payload(), panic.location())
    }));
    REPLACED.store(false, Relaxed);
}

pub(super) fn watch_again_if_replaced() {
    if REPLACED.load(Relaxed) {
        watch();
    }
}

pub(super) fn report(payload: &(dyn Any + Send), location: Option<&Location<'_>>) -> ! {
    let text =
        payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    let thread = std::thread::current();
    fail(Failure::Panic(Panic {
        message: super::inspect::shortened(format_args!("{}", text.unwrap_or("a value that is not text"))),
        place: location.map(place),
        other_thread: (CALLER.get() != Some(&thread.id()))
            .then(|| thread.name().unwrap_or("<unnamed>").to_owned()),
    }))
}

pub(super) fn place(location: &Location<'_>) -> Place {
    Place { file: location.file().to_owned(), line: location.line().into() }
}
