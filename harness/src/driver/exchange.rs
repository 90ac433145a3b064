//! The process's side of the files that it shares with the tool.

use crate::protocol::{self, Failure, Outcome, Progress, Request, Wire};
use crate::sys::{self, c_runtime::exit_at_once, SharedFile};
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
    let Some((folder, message)) = read_request(protocol::FOLDER_VARIABLE) else {
        eprintln!("this is a harness binary; only `cargo zeroalloc` can run it");
        exit_at_once(NO_OUTCOME);
    };
    sys::die_with_parent();
    let request = settle_in(folder, &message);
    std::env::remove_var(protocol::FOLDER_VARIABLE);
    for variable in protocol::PADDING_VARIABLES {
        std::env::remove_var(variable);
    }
    match &request.own_preload {
        Some(libraries) => std::env::set_var(sys::PRELOAD_VARIABLE, libraries),
        None => std::env::remove_var(sys::PRELOAD_VARIABLE),
    }
    request
}

/// Reads the request of a watched program. Its children get the same one, so each process has a folder of its
/// own, and the environment stays.
pub(crate) fn open_beside_others() -> Request {
    let own_folder = |(shared, message): (PathBuf, Vec<u8>)| {
        // A process keeps its id when it executes another program.
        let mut candidates = (0..).map(|attempt| shared.join(format!("{}-{attempt}", std::process::id())));
        let folder = candidates.find(|folder| !folder.exists())?;
        std::fs::create_dir(&folder).ok()?;
        Some((folder, message))
    };
    let Some((folder, message)) = read_request(protocol::WATCH_VARIABLE).and_then(own_folder) else {
        eprintln!("could not use the folder that {} names", protocol::WATCH_VARIABLE);
        exit_at_once(NO_OUTCOME);
    };
    settle_in(folder, &message)
}

fn settle_in(folder: PathBuf, request: &[u8]) -> Request {
    static UNSHARED: AtomicU64 = AtomicU64::new(0);
    let file = SharedFile::open(&folder.join(protocol::PROGRESS_FILE)).ok();
    let progress = file.and_then(|file| Box::leak(Box::new(file)).words().first()).unwrap_or(&UNSHARED);
    EXCHANGE.get_or_init(|| Exchange { folder, process: std::process::id(), progress });
    Request::decode(request).unwrap_or_else(|| fail(Failure::UnknownRequest))
}

/// The folder that the variable names, and the intact message in its request file.
fn read_request(variable: &str) -> Option<(PathBuf, Vec<u8>)> {
    let folder = PathBuf::from(std::env::var_os(variable)?);
    let message = std::fs::read(folder.join(protocol::REQUEST_FILE)).ok()?;
    protocol::is_intact(&message).then_some((folder, message))
}

/// The path of one of the shared files.
pub(crate) fn path(file: &str) -> PathBuf {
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

/// Whether this is the process that read the request, and not a child of `fork`.
pub(crate) fn is_own_process() -> bool {
    EXCHANGE.get().map(|exchange| exchange.process) == Some(std::process::id())
}

/// Writes the outcome and ends the process.
pub(crate) fn conclude(outcome: &Outcome) -> ! {
    // A forked child that runs on in the loop has no say.
    if !is_own_process() {
        exit_at_once(NO_OUTCOME);
    }
    record(outcome);
    exit_at_once(0)
}

/// Writes the outcome of a process that is about to end. The first thread to get here decides it.
pub(crate) fn record(outcome: &Outcome) {
    static CONCLUDING: AtomicBool = AtomicBool::new(false);
    if CONCLUDING.swap(true, Relaxed) {
        loop {
            std::thread::park();
        }
    }
    if let Err(error) = std::fs::write(path(protocol::OUTCOME_FILE), outcome.encode()) {
        eprintln!("could not write the results: {error}");
        exit_at_once(NO_OUTCOME);
    }
}
