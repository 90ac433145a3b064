//! The process's side of the files that it shares with the tool.

use crate::protocol::{self, Failure, Outcome, Progress, Request, Wire};
use crate::sys::{self, c_runtime::exit_at_once};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::OnceLock;

/// The status when no outcome could be written. With one, the status is 0.
const NO_OUTCOME: i32 = 125;

struct Exchange {
    folder: PathBuf,
    process: u32,
    progress: &'static AtomicU64,
}

static EXCHANGE: OnceLock<Exchange> = OnceLock::new();

/// Reads the request, and gives the entry the environment that it would have had without the tool.
pub(super) fn open() -> Request {
    let Some((folder, message)) = read_request() else {
        eprintln!("this is a harness binary; only `cargo zeroalloc` can run it");
        exit_at_once(NO_OUTCOME);
    };
    sys::die_with_parent();
    static UNSHARED: AtomicU64 = AtomicU64::new(0);
    let progress = sys::shared_word(&folder.join(protocol::PROGRESS_FILE)).unwrap_or(&UNSHARED);
    EXCHANGE.get_or_init(|| Exchange { folder, process: std::process::id(), progress });

    let Some(request) = Request::decode(&message) else { fail(Failure::UnknownRequest) };
    std::env::remove_var(protocol::FOLDER_VARIABLE);
    match &request.own_preload {
        Some(libraries) => std::env::set_var(sys::PRELOAD_VARIABLE, libraries),
        None => std::env::remove_var(sys::PRELOAD_VARIABLE),
    }
    request
}

/// The shared folder, and the intact message in its request file.
fn read_request() -> Option<(PathBuf, Vec<u8>)> {
    let folder = PathBuf::from(std::env::var_os(protocol::FOLDER_VARIABLE)?);
    let message = std::fs::read(folder.join(protocol::REQUEST_FILE)).ok()?;
    protocol::is_intact(&message).then_some((folder, message))
}

/// The path of one of the shared files.
pub(super) fn path(file: &str) -> PathBuf {
    EXCHANGE.get().map(|exchange| exchange.folder.join(file)).unwrap_or_default()
}

/// Records where the process has got to, in case it dies there.
pub(super) fn publish(progress: Progress) {
    if let Some(exchange) = EXCHANGE.get() {
        exchange.progress.store(progress.to_word(), Relaxed);
    }
}

/// Ends the process with this failure as its outcome.
#[cold]
pub fn fail(failure: Failure) -> ! {
    conclude(&Outcome::Failed(failure))
}

/// Writes the outcome and ends the process. The first thread to get here decides it.
pub(super) fn conclude(outcome: &Outcome) -> ! {
    static CONCLUDING: AtomicBool = AtomicBool::new(false);
    // A forked child that runs on in the loop has no say.
    if EXCHANGE.get().map(|exchange| exchange.process) != Some(std::process::id()) {
        exit_at_once(NO_OUTCOME);
    }
    if CONCLUDING.swap(true, Relaxed) {
        loop {
            std::thread::park();
        }
    }
    if let Err(error) = std::fs::write(path(protocol::OUTCOME_FILE), outcome.encode()) {
        eprintln!("could not write the results: {error}");
        exit_at_once(NO_OUTCOME);
    }
    exit_at_once(0)
}
