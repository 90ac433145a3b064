//! Says why a stack enters the kernel, and what it drops. Runs and proofs share these answers.

use super::names::{Globs, last_segment, plain_spellings};
use super::stack::Stack;
use crate::report::causes::{Cause, realtime};
use crate::report::{Code, Frame};
use std::rc::Rc;
use std::sync::LazyLock;

/// The kernel's names for the calls that each cause is known by, whoever makes them.
const BY_NAME: [(&Cause, &str); 4] = [
    (&realtime::SLEEP, "clock_nanosleep nanosleep pause sched_yield"),
    (&realtime::THREAD, "clone clone3 execve execveat exit exit_group fork vfork wait4 waitid"),
    (&realtime::MEMORY, "brk madvise mlock mlock2 mlockall mmap mprotect mremap munlock munlockall munmap"),
    (
        &realtime::IO,
        "accept accept4 access bind close connect copy_file_range creat dup dup2 dup3 epoll_create1 epoll_ctl \
         epoll_pwait epoll_pwait2 epoll_wait faccessat faccessat2 fallocate fchmod fcntl fdatasync flock fstat \
         fsync ftruncate getdents64 getpeername getsockname getsockopt io_uring_enter ioctl listen lseek lstat \
         mkdir mkdirat msync newfstatat open openat openat2 pipe pipe2 poll ppoll pread64 preadv preadv2 \
         pselect6 pwrite64 pwritev pwritev2 read readlink readlinkat readv recvfrom recvmmsg recvmsg rename \
         renameat renameat2 rmdir select sendfile sendmmsg sendmsg sendto setsockopt shutdown socket socketpair \
         splice stat statx sync unlink unlinkat write writev",
    ),
];

/// The functions of locks, from their public methods down to the system's. Paths differ between releases.
const LOCKS: [&str; 24] = [
    "std::*::Mutex::*",
    "std::*::MutexGuard::*",
    "std::*::RwLock::*",
    "std::*::RwLock*Guard::*",
    "std::*::Reentrant*::*",
    "std::*::Once::*",
    "std::*::OnceLock::*",
    "std::*::LazyLock::*",
    "std::sys*::once::*",
    "lock_api::*",
    "parking_lot::raw_*",
    "parking_lot::once::*",
    "parking_lot_core::word_lock::*",
    "once_cell::imp::*",
    "once_cell::sync::*",
    "*pthread_mutex_*",
    "*pthread_rwlock_*",
    "*pthread_once*",
    "*pthread_spin_*",
    "*lll_lock_*",
    "*lll_mutex_*",
    "__cxa_guard_*",
    "std::mutex::lock*",
    "std::mutex::unlock*",
];

const PRINTING: [&str; 9] = [
    "std::io::stdio::_print",
    "std::io::stdio::_eprint",
    "std::io::stdio::print_to",
    "std::io::stdio::Stdout*",
    "std::io::stdio::Stderr*",
    "printf",
    "__printf*",
    "puts",
    "_IO_puts",
];

/// The functions that start or end a thread or a process, with all the calls that this takes.
const THREADING: [&str; 9] = [
    "std::thread::*spawn*",
    "std::thread::*::join",
    "std::sys::*::Thread::new",
    "std::process::Command::*",
    "std::process::Child::*",
    "*pthread_create*",
    "*pthread_detach*",
    "*pthread_join*",
    "*posix_spawn*",
];

/// Words in the own name of a function that waits, and of one that wakes.
const WAITING: &str = "join park recv select timedwait wait";
const WAKING: &str = "broadcast notify post send signal unpark wake";

/// Why a stack enters the kernel. `name` is the kernel's name for the call, if that is known.
pub(super) fn cause_of_syscall(name: Option<&str>, stack: &Stack) -> &'static Cause {
    static PRINTS: LazyLock<Globs> = LazyLock::new(|| Globs::new(&PRINTING));
    static THREADS: LazyLock<Globs> = LazyLock::new(|| Globs::new(&THREADING));
    let frames = library_frames(stack);
    let paths = Vec::from_iter(frames.iter().flat_map(|frame| plain_spellings(&frame.function)));
    let by_name = BY_NAME.iter().find(|(_, names)| name.is_some_and(|name| has_word(names, name)));
    let by_name = by_name.map(|(cause, _)| *cause);
    let is_locking = frames.iter().any(|frame| is_of_lock(&frame.function));
    let waits_or_wakes = frames.iter().find_map(|frame| waiting_or_waking(&frame.function));

    match name {
        Some("futex" | "futex_waitv" | "sched_yield") | None if is_locking => &realtime::LOCK,
        Some("futex" | "futex_waitv") => waits_or_wakes.unwrap_or(&realtime::WAIT),
        // A queue yields while it waits for the other side, whether it sends or receives.
        Some("sched_yield") if waits_or_wakes.is_some() => &realtime::WAIT,
        _ if THREADS.matches_any(&paths) => &realtime::THREAD,
        Some("write" | "writev") | None if PRINTS.matches_any(&paths) => &realtime::PRINT,
        // An event loop is woken through a file descriptor.
        Some("write") if frames.iter().any(|frame| last_segment(&frame.function) == "wake") => {
            &realtime::WAKE
        }
        _ => by_name.unwrap_or(&realtime::SYSTEM_CALL),
    }
}

/// The type whose drop the site's line runs, where a frame names it.
pub(super) fn dropped_type(stack: &Stack) -> Option<String> {
    let below_site = stack.frames.get(..stack.site_frame())?;
    let dropped = below_site.iter().rev().find_map(|frame| type_in_drop_glue(&frame.function))?;
    (!is_type_parameter(dropped)).then(|| dropped.to_owned())
}

/// How many of the innermost frames are inside a lock. One frame is always left to be the site.
pub(super) fn frames_of_lock(stack: &Stack) -> usize {
    let is_inside =
        |frame: &Rc<Frame>| is_of_lock(&frame.function) || frame.function.starts_with("parking_lot::");
    let outermost = library_frames(stack).iter().rposition(is_inside);
    outermost.map_or(0, |index| index + 1).min(stack.frames.len().saturating_sub(1))
}

/// The frames below the innermost that the user wrote. A lock further out only runs that code.
fn library_frames(stack: &Stack) -> &[Rc<Frame>] {
    let written = stack.frames.iter().position(|frame| matches!(frame.code, Code::Own | Code::Entry));
    &stack.frames[..written.unwrap_or(stack.frames.len())]
}

/// Whether a function belongs to a lock or its guard, whatever it does.
pub fn is_of_lock(function: &str) -> bool {
    static GLOBS: LazyLock<Globs> = LazyLock::new(|| Globs::new(&LOCKS));
    GLOBS.matches_any(&plain_spellings(function))
}

fn waiting_or_waking(function: &str) -> Option<&'static Cause> {
    let name = last_segment(function);
    let has_one_of = |words| name.split('_').any(|word| has_word(words, word));
    if has_one_of(WAKING) { Some(&realtime::WAKE) } else { has_one_of(WAITING).then_some(&realtime::WAIT) }
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// The `T` of `drop_in_place<T>`, in either scheme of symbol names.
pub fn type_in_drop_glue(function: &str) -> Option<&str> {
    let arguments = function.strip_prefix("core::ptr::drop_in_place")?;
    arguments.trim_start_matches("::").strip_prefix('<')?.strip_suffix('>')
}

/// Whether a type is `T`, `T1` or `[T]`, which say nothing. A snippet's own type has no path either.
fn is_type_parameter(name: &str) -> bool {
    let name = name.trim_matches(['[', ']']).trim_end_matches(|character: char| character.is_ascii_digit());
    name.len() == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stack of functions, innermost first and ` < ` between them. The crate `app` is the user's.
    fn stack(functions: &str) -> Stack {
        let frame = |function: &str| {
            let code = if function.starts_with("app::") { Code::Own } else { Code::Std };
            Rc::new(Frame { function: function.to_owned(), code, ..Frame::default() })
        };
        let mut stack = Stack::default();
        stack.frames = functions.split(" < ").chain(["app::process"]).map(frame).collect();
        stack
    }

    #[test]
    fn a_system_call_has_the_cause_that_its_name_and_callers_show() {
        for (name, functions, cause) in [
            ("futex", "std::sys::futex_wait < std::sys::sync::mutex::futex::Mutex::lock_contended", "lock"),
            ("futex", "<std::sync::poison::mutex::MutexGuard<T> as core::ops::drop::Drop>::drop", "lock"),
            ("futex", "parking_lot_core::parking_lot::park < parking_lot::raw_mutex::RawMutex::lock", "lock"),
            ("futex", "__lll_lock_wait < ___pthread_mutex_lock", "lock"),
            ("futex", "std::thread::park < std::sync::mpsc::SyncSender<T>::send", "wait"),
            ("futex", "std::thread::Thread::unpark < std::sync::mpsc::Receiver<T>::recv", "wake"),
            ("futex", "std::sync::poison::condvar::Condvar::notify_one", "wake"),
            ("futex", "pthread_join < std::thread::JoinHandle<T>::join", "wait"),
            ("futex", "std::thread::park < app::load < std::sync::once::Once::call_once", "wait"),
            ("futex", "<std::sync::mpsc::Sender<std::sync::Mutex<u8>>>::send", "wake"),
            ("sched_yield", "std::thread::yield_now", "sleep"),
            ("sched_yield", "std::thread::yield_now < std::sync::mpsc::Sender<T>::send", "wait"),
            ("sched_yield", "std::thread::yield_now < parking_lot::raw_mutex::RawMutex::lock_slow", "lock"),
            ("clock_nanosleep", "std::thread::sleep", "sleep"),
            ("write", "write < std::io::stdio::_print", "print"),
            ("write", "<std::io::stdio::StderrLock as std::io::Write>::write_all", "print"),
            ("write", "<std::fs::File as std::io::Write>::write", "io"),
            ("write", "<std::fs::File as std::io::Write>::write < mio::waker::Waker::wake", "wake"),
            ("read", "std::io::stdio::Stdin::read_line", "io"),
            ("sendto", "std::net::udp::UdpSocket::send", "io"),
            ("openat", "std::fs::File::open < std::sync::once_lock::OnceLock<T>::initialize", "io"),
            ("mmap", "pthread_create < std::thread::Builder::spawn_unchecked", "thread"),
            ("rt_sigprocmask", "std::thread::spawn", "thread"),
            ("mmap", "malloc < alloc::vec::Vec<T,A>::push", "kernel-memory"),
            ("brk", "malloc < std::io::stdio::_print", "kernel-memory"),
            ("getpid", "std::process::id", "system-call"),
        ] {
            assert_eq!(cause_of_syscall(Some(name), &stack(functions)).id, cause, "{name} in {functions}");
        }
        assert_eq!(cause_of_syscall(None, &stack("syscall")).id, "system-call");
    }

    #[test]
    fn the_dropped_type_is_the_outermost_below_the_site() {
        for (functions, dropped) in [
            ("free < core::ptr::drop_in_place<Vec<u8>> < core::ptr::drop_in_place<a::B>", Some("a::B")),
            ("free < core::ptr::drop_in_place::<[a::B<u8>]> < Vec<T,A>::clear", Some("[a::B<u8>]")),
            ("free < core::ptr::drop_in_place::<Tick>", Some("Tick")),
            ("free < core::ptr::drop_in_place<T>", None),
            ("free < app::release < core::ptr::drop_in_place<app::Voice>", None),
        ] {
            assert_eq!(dropped_type(&stack(functions)).as_deref(), dropped, "{functions}");
        }
    }
}
