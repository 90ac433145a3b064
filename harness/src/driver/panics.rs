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

/// A drop guard inside the panic hook, which notices when the measured code installs another.
struct Sentinel;

impl Drop for Sentinel {
    fn drop(&mut self) {
        REPLACED.store(true, Relaxed);
    }
}

/// Installs the panic hook. The first thread to do so is the calling thread.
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

/// Ends the process with the current thread's panic as its outcome.
pub(super) fn report(payload: &(dyn Any + Send), location: Option<&Location<'_>>) -> ! {
    let text = match (payload.downcast_ref::<&str>(), payload.downcast_ref::<String>()) {
        (Some(text), _) => text,
        (_, Some(text)) => text.as_str(),
        _ => "a value that is not text",
    };
    let thread = std::thread::current();
    let is_other_thread = CALLER.get() != Some(&thread.id());
    fail(Failure::Panic(Panic {
        message: super::inspect::shortened(format_args!("{text}")),
        place: location.map(place),
        other_thread: is_other_thread.then(|| thread.name().unwrap_or("<unnamed>").to_owned()),
    }))
}

pub(super) fn place(location: &Location<'_>) -> Place {
    Place { file: location.file().to_owned(), line: location.line().into() }
}
