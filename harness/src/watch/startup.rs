//! Starts watching in a program whose `main` is the user's own.
//!
//! It is done ahead of `main`. At the first call, the program's allocator may be refusing requests, or
//! counting them for a test of its own.

use super::RECORDER;
use crate::driver::settle::{self, Patience};
use crate::driver::{self, device, exchange, fail, guards, Counter};
use crate::protocol::{self, Failure, Outcome, WatchOutcome};
use crate::recorder::watcher::WatchSetup;
use crate::recorder::{Plain, Recorder, Recording};
use crate::{own_allocator, sys};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::OnceLock;
use std::time::Duration;

static STARTED: AtomicBool = AtomicBool::new(false);
/// How long other threads may take to finish the work that the calls gave them, if that counts.
static WAIT_AT_EXIT: OnceLock<Duration> = OnceLock::new();

/// Starts with the preloaded counter or device probe, or with the program's own allocator. With none of
/// them, the `rust` counter may yet call [`start_with`].
pub fn start() {
    if STARTED.load(Relaxed) || !is_requested() {
        return;
    }
    // An allocator of the program's own shows itself by serving a request.
    drop(std::hint::black_box(Box::new(0u8)));
    let counter = Counter::preloaded();
    if matches!(counter, Counter::Preloaded(Some(_))) || device::preloaded().is_some() {
        begin(counter);
    } else if own_allocator::in_use() {
        start_with(Recording::<Plain>::RECORDER);
    }
}

/// Starts with a counter that is linked into the program.
pub fn start_with(recorder: &'static dyn Recorder) {
    if is_requested() {
        begin(Counter::Linked(recorder));
    }
}

/// For a call that finds nothing started: one from another constructor, or in a process that has no counter
/// or no request.
#[cold]
#[inline(never)]
pub(super) fn start_late() -> Option<&'static dyn Recorder> {
    static TRIED: AtomicBool = AtomicBool::new(false);
    if TRIED.load(Relaxed) || TRIED.swap(true, Relaxed) {
        return None;
    }
    start();
    match std::env::var_os(protocol::WATCH_VARIABLE) {
        Some(folder) if folder == protocol::WATCH_OFF => {}
        Some(_) => begin(Counter::Preloaded(None)),
        None => drop(note_missed_call()),
    }
    RECORDER.get().copied()
}

fn is_requested() -> bool {
    std::env::var_os(protocol::WATCH_VARIABLE).is_some_and(|folder| folder != protocol::WATCH_OFF)
}

/// Tells the tool of a child process whose environment was cleared.
fn note_missed_call() -> std::io::Result<()> {
    let mut path = std::env::current_exe()?.into_os_string();
    path.push(protocol::MISSED_SUFFIX);
    std::fs::File::options().append(true).open(path)?.write_all(b"\n")
}

fn begin(counter: Counter) {
    // The allocator that this uses may itself call a watched function.
    if STARTED.swap(true, Relaxed) {
        return;
    }
    let request = exchange::open_beside_others();
    let probe = device::start(&request);
    let Some(watching) = &request.watching else { fail(Failure::UnknownRequest) };
    let recorder = match (probe, counter) {
        // Only the trial proves this probe. A proof now would initialise CUDA ahead of the program, and one
        // at exit would come after the CUDA runtime's own exit handlers.
        (Some(probe), _) => probe.recorder(),
        (None, Counter::Linked(_)) if watching.is_preloaded => fail(Failure::PreloadMissing),
        (None, Counter::Preloaded(None)) if !watching.is_preloaded => fail(Failure::AllocatorNotWrapped),
        (None, counter) => driver::checked_recorder(counter, &request),
    };
    watch_with(recorder, watching, None);
    guards::start(recorder, &request);
    if watching.watches.iter().any(|watch| watch.all_threads) {
        WAIT_AT_EXIT.get_or_init(|| Duration::from_millis(request.settle_millis));
    }
    sys::c_runtime::run_at_exit(at_exit);
}

/// Starts the recorder on the request's watches. With a harness binary's snippet, `snippet_warmup` is
/// the number of its warm-up calls.
pub(crate) fn watch_with(
    recorder: &'static dyn Recorder,
    watching: &protocol::Watching,
    snippet_warmup: Option<u64>,
) {
    let executable = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
    let setup = WatchSetup {
        watching,
        process: &protocol::Process { executable, own_allocator: own_allocator::in_use() },
        folder: &exchange::path(""),
        snippet_warmup,
        on_enough: || exchange::conclude(&Outcome::Watched(WatchOutcome { was_stopped: true, ..outcome() })),
    };
    if !recorder.start_watching(&setup) {
        fail(Failure::Harness("could not map a file for the results; is the disk full?".into()));
    }
    super::report_to(recorder);
}

/// What this allocates is kept out of the counts, because a watched function may have called `exit`.
extern "C" fn at_exit() {
    let Some(&recorder) = RECORDER.get() else { return };
    recorder.uncounted(|| {
        if !exchange::is_own_process() {
            return;
        }
        let settled = match WAIT_AT_EXIT.get() {
            Some(&longest) if super::HAS_BEEN_CALLED.load(Relaxed) => {
                !settle::wait(recorder, &Patience::at_the_end(longest), &[]).is_allocating
            }
            _ => true,
        };
        exchange::record(&Outcome::Watched(WatchOutcome { settled, ..outcome() }));
    });
}

fn outcome() -> WatchOutcome {
    WatchOutcome { was_stopped: false, settled: true, unhooked_libraries: driver::unhooked_libraries() }
}
