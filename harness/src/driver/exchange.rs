//! The process's side of the files that it shares with the tool.

use crate::protocol::{self, Failure, Outcome, Progress, Request, Wire};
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
    let folder = std::env::var_os(protocol::FOLDER_VARIABLE).map(PathBuf::from);
    let request = folder
        .as_ref()
        .and_then(|folder| Request::decode(&std::fs::read(folder.join(protocol::REQUEST_FILE)).ok()?));
    let (Some(folder), Some(request)) = (folder, request) else {
        eprintln!("this is a harness binary; only `cargo zeroalloc` can run it");
        exit(NO_OUTCOME);
    };
    std::env::remove_var(protocol::FOLDER_VARIABLE);
    match &request.own_preload {
        Some(libraries) => std::env::set_var("LD_PRELOAD", libraries),
        None => std::env::remove_var("LD_PRELOAD"),
    }
    #[cfg(target_os = "linux")]
    die_with_parent();
    static UNSHARED: AtomicU64 = AtomicU64::new(0);
    let progress = shared_word(&folder.join(protocol::PROGRESS_FILE)).unwrap_or(&UNSHARED);
    EXCHANGE.get_or_init(|| Exchange { folder, process: std::process::id(), progress });
    request
}

/// A tool that is killed outright has no chance to stop this process.
#[cfg(target_os = "linux")]
fn die_with_parent() {
    const SET_PARENT_DEATH_SIGNAL: i32 = 1;
    const KILL: std::ffi::c_ulong = 9;
    extern "C" {
        fn prctl(option: i32, ...) -> i32;
    }
    // SAFETY: this option takes one number, and touches no memory.
    unsafe { prctl(SET_PARENT_DEATH_SIGNAL, KILL) };
}

pub(super) fn path(file: &str) -> PathBuf {
    EXCHANGE.get().map(|exchange| exchange.folder.join(file)).unwrap_or_default()
}

pub(super) fn publish(progress: Progress) {
    if let Some(exchange) = EXCHANGE.get() {
        exchange.progress.store(progress.to_word(), Relaxed);
    }
}

#[cold]
pub fn fail(failure: Failure) -> ! {
    conclude(&Outcome::Failed(failure))
}

/// Writes the outcome and ends the process. The first thread to get here decides it.
pub(super) fn conclude(outcome: &Outcome) -> ! {
    static CONCLUDING: AtomicBool = AtomicBool::new(false);
    // A forked child that runs on in the loop has no say.
    if EXCHANGE.get().map(|exchange| exchange.process) != Some(std::process::id()) {
        exit(NO_OUTCOME);
    }
    if CONCLUDING.swap(true, Relaxed) {
        loop {
            std::thread::park();
        }
    }
    if let Err(error) = std::fs::write(path(protocol::OUTCOME_FILE), outcome.encode()) {
        eprintln!("could not write the results: {error}");
        exit(NO_OUTCOME);
    }
    exit(0)
}

/// Runs no destructor or exit handler: one could wait for ever on a thread that is still at work.
fn exit(status: i32) -> ! {
    extern "C" {
        fn _exit(status: i32) -> !;
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { _exit(status) }
}

/// The file's first word, mapped so that each store outlives any kind of death.
#[cfg(all(unix, target_pointer_width = "64"))]
fn shared_word(path: &std::path::Path) -> Option<&'static AtomicU64> {
    use std::os::fd::AsRawFd;
    const READ_WRITE: i32 = 3;
    const SHARED: i32 = 1;
    extern "C" {
        fn mmap(at: *mut u8, length: usize, protection: i32, flags: i32, file: i32, offset: i64) -> *mut u8;
    }
    let file = std::fs::File::options().read(true).write(true).open(path).ok()?;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
    let word = unsafe { mmap(std::ptr::null_mut(), 8, READ_WRITE, SHARED, file.as_raw_fd(), 0) };
    // SAFETY: the tool wrote eight bytes there. The mapping is page-aligned and never removed.
    (word as isize != -1).then(|| unsafe { &*word.cast() })
}

#[cfg(not(all(unix, target_pointer_width = "64")))]
fn shared_word(_: &std::path::Path) -> Option<&'static AtomicU64> {
    None
}
