//! Function summaries: what the few functions that are known by name do. Every other function has to show
//! that in its machine code.

use super::linked_allocators;
use crate::sites::Globs;
use crate::suite::generated;
use std::sync::LazyLock;

/// Imports, or functions of a static C library, that allocate.
const C_ALLOCATORS: [&str; 17] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "valloc",
    "pvalloc",
    "mmap",
    "mmap64",
    "mremap",
    "strdup",
    "strndup",
    "__cxa_thread_atexit_impl",
    "_Znwm",
    "_Znam",
];

/// Those that free.
const C_FREES: [&str; 5] = ["free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"];

/// Imports that do not allocate, free, call back or enter the kernel, in glibc or musl. `__tls_get_addr` is
/// not one.
const SELF_CONTAINED: &str = "__errno_location __memcpy_chk __memmove_chk __memset_chk bcmp gettimeofday \
    memchr memcmp memcpy memmove memrchr memset pthread_getspecific pthread_self strchr strcmp strlen strncmp \
    strnlen";

/// Imports that neither allocate nor call back, but can enter the kernel. `kernel` or `locks` knows each.
const INTO_KERNEL: &str = "clock_gettime clock_nanosleep close getpid gettid lseek lseek64 munmap nanosleep \
    poll pread64 pthread_cond_broadcast pthread_cond_signal pthread_mutex_lock pthread_mutex_trylock \
    pthread_mutex_unlock pwrite64 read readv recv recvfrom sched_yield send sendto write writev";

/// The harmless functions of `math.h`. Each also has a form for `f32`, with an `f` at the end.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ldexp log log10 log1p log2 nearbyint pow rint round \
    sin sincos sinh sqrt tan tanh trunc";

const ABORTS: [&str; 3] = ["abort", "__stack_chk_fail", "__assert_fail"];
/// The function that carries on a panic which is under way
/// (<https://itanium-cxx-abi.github.io/cxx-abi/abi-eh.html>).
const RESUME: &str = "_Unwind_Resume";

/// The x86-64 Linux numbers of `read`, `write`, `sched_yield`, `nanosleep`, `getpid`, `gettid`, `futex`,
/// `clock_gettime` and `getrandom`.
const HARMLESS_SYSTEM_CALLS: [u64; 9] = [0, 1, 24, 35, 39, 186, 202, 228, 318];
/// Those of `mmap`, `brk` and `mremap`.
const ALLOCATING_SYSTEM_CALLS: [u64; 3] = [9, 12, 25];

/// The starts of the paths of the functions that begin a panic.
const PANICS: [&str; 7] = [
    "core::panicking::",
    "std::panicking::begin_panic",
    "std::panicking::resume_unwind",
    "std::panicking::rust_panic",
    "std::panic::resume_unwind",
    "std::rt::begin_panic",
    "alloc::alloc::handle_alloc_error",
];

/// How the harness ends the process when a `?` meets an error.
const HARNESS_EXITS: [&str; 2] =
    ["zeroalloc_harness::driver::exchange::fail", "zeroalloc_harness::driver::propagate::Never::from"];

/// How a watched function that another calls tells the recorder of its own call.
const WINDOW_EDGES: [&str; 2] = ["zeroalloc_harness::watch::enter", "zeroalloc_harness::watch::leave"];

/// The standard library's calls on the `dyn fmt::Write` inside a `Formatter`.
const WRITER_CALLS: [&str; 13] = [
    "core::fmt::write",
    "core::fmt::Formatter::write_str",
    "core::fmt::Formatter::write_char",
    "core::fmt::Formatter::write_fmt",
    "core::fmt::Formatter::pad",
    "core::fmt::Formatter::pad_integral",
    "core::fmt::Formatter::pad_integral::write_prefix",
    "core::fmt::Formatter::padding",
    "core::fmt::Formatter::pad_formatted_parts",
    "core::fmt::Formatter::write_formatted_parts",
    "core::fmt::Formatter::write_formatted_parts::write_bytes",
    "core::fmt::PostPadding::write",
    "core::fmt::builders::PadAdapter::write_*",
];

/// What a call of a function does, for all that a proof cares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Summary {
    Allocates,
    Frees,
    /// It returns, and leaves the heap alone. It may still enter the kernel.
    Harmless,
    Panics,
    Aborts,
}

/// The summary of a function of the C or C++ library.
pub fn c_function(name: &str) -> Option<Summary> {
    let is_listed = |list: &str, name: &str| list.split(' ').any(|known| known == name);
    let is_mathematics = is_listed(MATHEMATICS, name)
        || name.strip_suffix('f').is_some_and(|name| is_listed(MATHEMATICS, name));
    if let Some(summary) = linked_allocators::summary(name) {
        Some(summary)
    } else if C_ALLOCATORS.contains(&name) {
        Some(Summary::Allocates)
    } else if C_FREES.contains(&name) {
        Some(Summary::Frees)
    } else if ABORTS.contains(&name) || name == RESUME {
        Some(Summary::Aborts)
    } else {
        (is_listed(SELF_CONTAINED, name) || is_listed(INTO_KERNEL, name) || is_mathematics)
            .then_some(Summary::Harmless)
    }
}

pub fn system_call(number: u64) -> Option<Summary> {
    if ALLOCATING_SYSTEM_CALLS.contains(&number) {
        return Some(Summary::Allocates);
    }
    HARMLESS_SYSTEM_CALLS.contains(&number).then_some(Summary::Harmless)
}

/// The summary of an entry point of the global allocator. They may be inlined, so any frame can be one.
pub fn allocator_shim(function: &str) -> Option<Summary> {
    let is_wrapper = function.starts_with("<zeroalloc_harness::own_allocator::Wrapped<");
    let method = if is_wrapper && function.contains("GlobalAlloc>::") {
        function.rsplit("::").next()?
    } else {
        let shim = function.strip_prefix("__rustc::").unwrap_or(function);
        ["__rust_", "__rdl_", "__rg_"].iter().find_map(|start| shim.strip_prefix(start))?
    };
    match method {
        "alloc" | "alloc_zeroed" | "realloc" => Some(Summary::Allocates),
        "dealloc" => Some(Summary::Frees),
        _ => None,
    }
}

/// Whether a function that begins a panic is given its payload.
pub fn takes_payload(paths: &[String]) -> bool {
    paths.iter().any(|path| path.ends_with("::resume_unwind") || path.ends_with("::rust_panic_without_hook"))
}

/// Whether a function of the standard library begins a panic. Here and below, `paths` are its spellings.
pub fn starts_panic(paths: &[String]) -> bool {
    paths.iter().any(|path| PANICS.iter().any(|start| path.starts_with(start)))
}

/// Whether a function is the harness's own, or one of the windows that its macros write.
pub fn is_harness(paths: &[String]) -> bool {
    let is_window = |path: &String| path.rsplit("::").next().is_some_and(generated::is_window);
    paths.iter().any(|path| path.starts_with("zeroalloc_harness::") || is_window(path))
}

/// Whether a function is one of the standard library's that only passes on a call, a poll or a value.
pub fn is_call_shim(paths: &[String]) -> bool {
    const SHIMS: [&str; 3] = ["core::ops::function::", "core::pin::Pin::poll", "core::hint::black_box"];
    paths.iter().any(|path| SHIMS.iter().any(|start| path.starts_with(start)))
}

/// Whether a function is a method of `Global`. Nearly every allocation passes through one, and by its
/// trait, `Allocator`, it would match `core::*`.
pub fn is_global_allocator_handle(paths: &[String]) -> bool {
    paths.iter().any(|path| path.starts_with("alloc::alloc::Global::"))
}

pub fn is_harness_exit(paths: &[String]) -> bool {
    paths.iter().any(|path| HARNESS_EXITS.contains(&path.as_str()))
}

pub fn opens_or_closes_window(paths: &[String]) -> bool {
    paths.iter().any(|path| WINDOW_EDGES.contains(&path.as_str()))
}

/// Whether a function of the harness hands no pointer to the entry's code. Its executor does: a `Waker`.
pub fn only_drives_the_entry(paths: &[String]) -> bool {
    const STARTS: [&str; 5] = [
        "zeroalloc_harness::driver::session::",
        "zeroalloc_harness::driver::inspect::",
        "zeroalloc_harness::driver::propagate::",
        "zeroalloc_harness::driver::stopwatch::",
        "zeroalloc_harness::recorder::",
    ];
    paths.iter().any(|path| STARTS.iter().any(|start| path.starts_with(start)))
}

/// Whether a function of the C library can lead to code that is not in the binary.
pub fn yields_code(name: &str) -> bool {
    const NAMES: &str = "dlmopen dlopen dlsym dlvsym getauxval mmap mmap64 mprotect pkey_mprotect";
    NAMES.split(' ').any(|known| known == name)
}

/// Whether a function of the standard library puts a writer of its own choosing into a `Formatter`.
pub fn makes_a_formatter(paths: &[String]) -> bool {
    let is_own = |path: &String| path.starts_with("core::fmt::") || path.ends_with("to_string");
    wraps_formatting(paths) || paths.iter().any(is_own)
}

pub fn calls_the_writer(paths: &[String]) -> bool {
    static GLOBS: LazyLock<Globs> = LazyLock::new(|| Globs::new(&WRITER_CALLS));
    GLOBS.matches_any(paths)
}

pub fn calls_a_formatter(paths: &[String]) -> bool {
    paths.iter().any(|path| path == "core::fmt::rt::Argument::fmt")
}

pub fn starts_formatting(function: &str) -> bool {
    function == "core::fmt::write"
}

/// Whether a function of the standard library is one of those that call `fmt::write`.
pub fn wraps_formatting(paths: &[String]) -> bool {
    const NAMES: [&str; 5] = ["fmt", "write_fmt", "spec_write_fmt", "default_write_fmt", "format_inner"];
    paths.iter().any(|path| path.rsplit("::").next().is_some_and(|name| NAMES.contains(&name)))
}

#[test]
fn each_import_that_can_enter_the_kernel_is_known_to() {
    let enters_kernel = |name| {
        let arguments = crate::binary::Arguments::default();
        super::kernel::KernelEntry::of_import(name, &arguments).is_some()
            || super::locks::c_function(name).is_some()
    };
    for name in INTO_KERNEL.split(' ') {
        assert!(enters_kernel(name), "{name}");
    }
    for name in SELF_CONTAINED.split(' ').chain(MATHEMATICS.split(' ')) {
        assert!(!enters_kernel(name), "{name}");
    }
}
