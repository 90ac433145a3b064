//! Which functions of the C library enter the kernel, and the kernel's names for their calls.

use crate::binary::{Argument, Arguments};
use syscalls::x86_64::Sysno;

/// The functions that glibc serves with a call of another name.
const RENAMED: [(&str, &str); 14] = [
    ("eventfd", "eventfd2"),
    ("fork", "clone"),
    ("fstatat", "newfstatat"),
    ("lstat", "newfstatat"),
    ("nanosleep", "clock_nanosleep"),
    ("open", "openat"),
    ("pread", "pread64"),
    ("pwrite", "pwrite64"),
    ("recv", "recvfrom"),
    ("send", "sendto"),
    ("sleep", "clock_nanosleep"),
    ("stat", "newfstatat"),
    ("usleep", "clock_nanosleep"),
    ("waitpid", "wait4"),
];

/// The functions that wait or wake with `futex`, and are no locks.
const FUTEX: [&str; 5] = ["pthread_barrier_wait", "pthread_join", "sem_post", "sem_timedwait", "sem_wait"];

/// The functions that have a system call's name, but that the vDSO serves in the process itself.
const VDSO: [&str; 4] = ["clock_getres", "getcpu", "gettimeofday", "time"];
/// The clocks that it reads: real, monotonic, raw, the two coarse ones, boot time and atomic time. Those of
/// processor time are not among them.
const VDSO_CLOCKS: [u64; 7] = [0, 1, 4, 5, 6, 7, 11];

/// One entry into the kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KernelEntry {
    pub name: Option<&'static str>,
}

impl KernelEntry {
    /// The call with this number on x86-64 Linux, if the number is known.
    pub fn numbered(number: Option<u64>) -> Self {
        let call = number.and_then(|number| Sysno::new(usize::try_from(number).ok()?));
        Self { name: call.map(|call| call.name()) }
    }

    /// The call that an imported function makes, if it is known to make one.
    pub fn of_import(function: &str, arguments: &Arguments) -> Option<Self> {
        let first = match arguments[0] {
            Argument::Number(number) => Some(number),
            _ => None,
        };
        let named = |function: &str| {
            let renamed = RENAMED.iter().find(|(name, _)| *name == function);
            renamed.map_or(function, |(_, call)| call).parse::<Sysno>().ok()
        };
        match function {
            "syscall" => Some(Self::numbered(first)),
            "clock_gettime" if first.is_some_and(|clock| VDSO_CLOCKS.contains(&clock)) => None,
            _ if VDSO.contains(&function) => None,
            _ if FUTEX.contains(&function) => Some(Self { name: Some("futex") }),
            // glibc's functions for large files end in 64.
            _ => named(function)
                .or_else(|| named(function.strip_suffix("64")?))
                .map(|call| Self { name: Some(call.name()) }),
        }
    }

    pub fn unmaps(self) -> bool {
        self.name == Some("munmap")
    }
}

/// Whether a function of the standard library reads the clock for `Instant` or `SystemTime`. It is given
/// only clocks of the vDSO.
pub fn reads_std_clock(paths: &[String]) -> bool {
    paths.iter().any(|path| path.starts_with("std::sys::") && path.ends_with("::Timespec::now"))
}

#[test]
fn a_wrapper_has_the_kernels_name_for_its_call() {
    let name = |function, first| {
        let mut arguments = Arguments::default();
        arguments[0] = first;
        KernelEntry::of_import(function, &arguments).map(|entry| entry.name)
    };
    for (function, call) in [
        ("write", "write"),
        ("pread64", "pread64"),
        ("lseek64", "lseek"),
        ("open64", "openat"),
        ("send", "sendto"),
    ] {
        assert_eq!(name(function, Argument::Unknown), Some(Some(call)));
    }
    assert_eq!(name("syscall", Argument::Number(202)), Some(Some("futex")));
    assert_eq!(name("syscall", Argument::Unknown), Some(None));
    let (monotonic, of_thread) = (Argument::Number(1), Argument::Number(3));
    assert_eq!(name("clock_gettime", monotonic), None);
    assert_eq!(name("clock_gettime", of_thread), Some(Some("clock_gettime")));
    assert_eq!(name("clock_gettime", Argument::Unknown), Some(Some("clock_gettime")));
    for function in ["gettimeofday", "memcpy", "sinf"] {
        assert_eq!(name(function, Argument::Unknown), None);
    }
}
