//! The few functions that the analysis knows by name. Everything else must show what it does in its machine code.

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

/// Imports that neither allocate nor call back, in glibc or musl. `__tls_get_addr` is not one.
const HARMLESS: &str = "__errno_location __memcpy_chk __memmove_chk __memset_chk bcmp clock_gettime clock_nanosleep \
    close free getpid gettid gettimeofday lseek lseek64 memchr memcmp memcpy memmove memrchr memset munmap nanosleep \
    poll pread64 pthread_cond_broadcast pthread_cond_signal pthread_getspecific pthread_mutex_lock \
    pthread_mutex_trylock pthread_mutex_unlock pthread_self pwrite64 read readv recv recvfrom sched_yield send sendto \
    strchr strcmp strlen strncmp strnlen write writev _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm";

/// Each also has a form for `f32`, with an `f` at the end.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp10 exp2 expm1 fabs \
    fdim floor fma fmax fmin fmod frexp hypot ldexp log log10 log1p log2 nearbyint pow rint round sin sincos sinh sqrt \
    tan tanh trunc";

const ABORTS: [&str; 3] = ["abort", "__stack_chk_fail", "__assert_fail"];
/// It carries on a panic that is under way.
const RESUME: &str = "_Unwind_Resume";

/// `read`, `write`, `sched_yield`, `nanosleep`, `getpid`, `gettid`, `futex`, `clock_gettime` and `getrandom`.
const HARMLESS_SYSTEM_CALLS: [u64; 9] = [0, 1, 24, 35, 39, 186, 202, 228, 318];
/// `mmap`, `brk` and `mremap`.
const ALLOCATING_SYSTEM_CALLS: [u64; 3] = [9, 12, 25];

/// Where a panic starts. These count only in the standard library's own source files.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Allocates,
    Harmless,
    Panics,
    Aborts,
}

pub fn c_function(name: &str) -> Option<Role> {
    let is_listed = |list: &str, name: &str| list.split(' ').any(|known| known == name);
    let is_mathematics = is_listed(MATHEMATICS, name)
        || name.strip_suffix('f').is_some_and(|name| is_listed(MATHEMATICS, name));
    if C_ALLOCATORS.contains(&name) {
        Some(Role::Allocates)
    } else if ABORTS.contains(&name) || name == RESUME {
        Some(Role::Aborts)
    } else {
        (is_listed(HARMLESS, name) || is_mathematics).then_some(Role::Harmless)
    }
}

pub fn system_call(number: u64) -> Option<Role> {
    let harmless = HARMLESS_SYSTEM_CALLS.contains(&number).then_some(Role::Harmless);
    harmless.or(ALLOCATING_SYSTEM_CALLS.contains(&number).then_some(Role::Allocates))
}

/// The global allocator's entry points, which the compiler names. They may be inlined, so any frame can be one.
pub fn allocator_shim(function: &str) -> Option<Role> {
    let wrapped = function
        .strip_prefix("<zeroalloc_harness::own_allocator::Wrapped<")
        .filter(|rest| rest.contains("GlobalAlloc>::"));
    let shim = function.strip_prefix("__rustc::").unwrap_or(function);
    let method = wrapped
        .and_then(|rest| rest.rsplit("::").next())
        .or(["__rust_", "__rdl_", "__rg_"].iter().find_map(|start| shim.strip_prefix(start)));
    match method? {
        "alloc" | "alloc_zeroed" | "realloc" => Some(Role::Allocates),
        "dealloc" => Some(Role::Harmless),
        _ => None,
    }
}

/// `paths` are a function's spellings.
pub fn std_function(paths: &[String]) -> Option<Role> {
    paths.iter().any(|path| PANICS.iter().any(|start| path.starts_with(start))).then_some(Role::Panics)
}

pub fn is_harness_exit(paths: &[String]) -> bool {
    paths.iter().any(|path| HARNESS_EXITS.contains(&path.as_str()))
}

pub fn calls_the_writer(paths: &[String]) -> bool {
    let fits = |known: &str, path: &str| {
        known.strip_suffix('*').map_or(known == path, |start| path.starts_with(start))
    };
    paths.iter().any(|path| WRITER_CALLS.iter().any(|known| fits(known, path)))
}

pub fn calls_a_formatter(paths: &[String]) -> bool {
    paths.iter().any(|path| path == "core::fmt::rt::Argument::fmt")
}

pub fn starts_formatting(function: &str) -> bool {
    function == "core::fmt::write"
}

pub fn wraps_formatting(paths: &[String]) -> bool {
    const NAMES: [&str; 5] = ["fmt", "write_fmt", "spec_write_fmt", "default_write_fmt", "format_inner"];
    paths.iter().any(|path| path.rsplit("::").next().is_some_and(|name| NAMES.contains(&name)))
}
