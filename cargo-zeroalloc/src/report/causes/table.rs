//! Every cause, most telling first: `format!` grows a `String`, which grows a `Vec`.

use super::Cause;
use super::Sign::{Calls, CallsForError, CallsNear, Device, Kind, Within};
use crate::report;
use zeroalloc_harness::protocol::Memory;

const BOX_NEW: &[&str] = &[
    "alloc::boxed::Box::new",
    "alloc::boxed::Box::new_*",
    "alloc::boxed::Box::default",
    "alloc::boxed::Box::from",
    "alloc::boxed::box_new*",
    "alloc::alloc::exchange_malloc",
];

pub const OTHER: Cause = Cause {
    id: "other",
    sentence: "This code asks the allocator for memory.",
    remedy: "Read the stack with `explain -v`, then take the memory once, outside the hot path, and reuse \
        it.",
    signs: &[],
};

pub const CAUSES: &[Cause] = &[
    Cause {
        id: "device-alloc",
        sentence: "Device memory is allocated, which can stall every stream.",
        remedy: "Allocate the buffer once, keep it in your state, and reuse it.",
        signs: &[Device(Memory::Device)],
    },
    Cause {
        id: "device-stream-ordered",
        sentence: "Memory is taken from a stream's pool.",
        remedy: "Keep the buffer between calls. If it must come and go, raise the pool's release threshold \
            and budget it.",
        signs: &[Device(Memory::StreamOrdered)],
    },
    Cause {
        id: "device-managed",
        sentence: "Managed memory is allocated, and its pages fault in on first use.",
        remedy: "Allocate it once, prefetch it, and reuse it.",
        signs: &[Device(Memory::Managed)],
    },
    Cause {
        id: "device-pinned",
        sentence: "Host memory is pinned, which can take milliseconds.",
        remedy: "Pin one staging buffer at start-up, and copy through it.",
        signs: &[Device(Memory::PinnedHost)],
    },
    Cause {
        id: "device-array",
        sentence: "A CUDA array is created.",
        remedy: "Create the array and its texture once, and copy new contents into it.",
        signs: &[Device(Memory::Array)],
    },
    Cause {
        id: "device-virtual",
        sentence: "Physical memory is created for a virtual range.",
        remedy: "Create and map the largest size up front.",
        signs: &[Device(Memory::Virtual)],
    },
    Cause {
        id: "device-graph",
        sentence: "A launched graph holds an allocation node.",
        remedy: "Allocate before the capture, so that the graph uses a buffer that stays.",
        signs: &[Device(Memory::Graph)],
    },
    Cause {
        id: "device-copy",
        sentence: "Data is copied through the driver.",
        remedy: "Keep the data on the device between calls, and copy only what changed.",
        signs: &[Kind(report::Kind::Copy)],
    },
    Cause {
        id: "device-sync",
        sentence: "The host waits for the device.",
        remedy: "Order the work with streams and events, and wait only where the host reads a result.",
        signs: &[Kind(report::Kind::Sync)],
    },
    Cause {
        id: "thread-local",
        sentence: "A thread-local is set up, which costs once on each thread.",
        remedy: "Keep the value in the state that the hot path is given. Or use it once on that very thread, \
            before the hot path starts there.",
        signs: &[Within(&[
            "std::sys::thread_local::*initialize",
            "std::sys::thread_local::*get_or_init_slow",
            "std::sys::thread_local::destructors::*",
            "__cxa_thread_atexit_impl",
            "thread_local::ThreadLocal::insert",
        ])],
    },
    Cause {
        id: "lazy-init",
        sentence: "A lazy value is initialised on first use.",
        remedy: "Force it during start-up (`LazyLock::force`, or one call before the hot path), or make it \
            a `const`.",
        signs: &[Within(&[
            "std::sync::once_lock::OnceLock::initialize*",
            "std::sync::once::Once::call_once*",
            "std::sync::poison::once::Once::call_once*",
            "std::sys::sync::once::*",
            "std::sync::lazy_lock::LazyLock::force*",
            "core::cell::once::OnceCell::try_init",
            "core::cell::lazy::LazyCell::really_init",
            "once_cell::*initialize",
            "once_cell::unsync::OnceCell::get_or_try_init",
            "lazy_static::lazy::Lazy::get",
        ])],
    },
    Cause {
        id: "backtrace",
        sentence: "A backtrace is captured, which stores every frame on the heap.",
        remedy: "Return a plain error value from the hot path, and capture the backtrace where the error \
            is handled.",
        signs: &[Within(&["std::backtrace::*", "backtrace::*"])],
    },
    Cause {
        id: "boxed-error",
        sentence: "An error value is boxed.",
        remedy: "Return a small `enum` of errors (or a bare `io::ErrorKind`), and box it outside the hot \
            path.",
        signs: &[
            Within(&[
                "anyhow::error::*",
                "anyhow::Error::*",
                "eyre::*",
                // Rust 1.100 has the type in `core`.
                "*::io::error::Error::new",
                "*::io::error::Error::_new",
                "*::io::error::Error::other",
            ]),
            CallsForError(&[
                "alloc::boxed::Box::from",
                "alloc::boxed::convert::from",
                "alloc::boxed::Box::new",
            ]),
        ],
    },
    Cause {
        id: "spawn",
        sentence: "A thread or task is spawned.",
        remedy: "Start workers once, and hand them work through a bounded channel or a shared slot.",
        signs: &[
            Calls(&[
                "std::thread::*spawn",
                "std::thread::*spawn_unchecked",
                "std::thread::*spawn_unchecked_",
                "std::thread::*spawn_scoped",
                "std::thread::scoped::scope",
            ]),
            Within(&[
                "tokio::task::spawn::*",
                "tokio::runtime::task::new_task",
                "tokio::runtime::*spawn_blocking",
                "rayon_core::spawn::*",
                "async_task::raw::*allocate",
            ]),
        ],
    },
    Cause {
        id: "channel-fill",
        sentence: "This channel takes its memory as messages arrive, even if it is bounded.",
        remedy: "Fill it and drain it at start-up, until it has held its most messages and passed a hundred. Or use \
            one that takes its memory up front, such as `sync_channel` or a ring buffer. Both need a bound.",
        signs: &[Within(&[
            "tokio::sync::mpsc::bounded::*send*",
            "flume::*::send*",
            "flume::*::try_send",
            "kanal::*::*send*",
        ])],
    },
    Cause {
        id: "channel-block",
        sentence: "An unbounded channel allocates a block for its next messages.",
        remedy: "Use a bounded channel (`sync_channel`, or a ring buffer), which takes its memory up front.",
        signs: &[Within(&[
            "std::sync::mpmc::list::*",
            "crossbeam_channel::flavors::list::*",
            "tokio::sync::mpsc::block::*",
            "crossbeam_queue::seg_queue::*",
            "concurrent_queue::unbounded::*",
        ])],
    },
    Cause {
        id: "channel",
        sentence: "A channel is created, or a thread registers to wait on one.",
        remedy: "Create the channel once, and use `try_send` and `try_recv` in the hot path.",
        signs: &[
            Calls(&["std::sync::mpmc::*", "std::sync::mpsc::*"]),
            Within(&["crossbeam_channel::*", "tokio::sync::oneshot::channel", "tokio::sync::mpsc::*channel"]),
        ],
    },
    Cause {
        id: "sort-scratch",
        sentence: "A stable sort allocates scratch space.",
        remedy: "Use `sort_unstable` or `sort_unstable_by_key`; add the original index to the key if ties \
            must keep their order.",
        signs: &[Calls(&[
            "core::slice::sort::stable::*",
            "alloc::slice::stable_sort",
            "alloc::slice::merge_sort",
            "alloc::slice::sort_by_cached_key",
        ])],
    },
    Cause {
        id: "format",
        sentence: "`format!` or `to_string` builds a new `String`.",
        remedy: "`write!` straight to where the text goes, into a `String` that you `clear()` and reuse, or \
            into a stack buffer such as `ArrayString`.",
        signs: &[Calls(&[
            "alloc::fmt::format*",
            "alloc::string::ToString::to_string",
            "alloc::string::SpecToString::*",
        ])],
    },
    Cause {
        id: "string-method",
        sentence: "A `str` method, such as `to_lowercase` or `replace`, returns a new `String`.",
        remedy: "Compare with `eq_ignore_ascii_case`, work in place (`make_ascii_lowercase`), or use an iterator \
            such as `chars()` or `split`.",
        signs: &[Calls(&["str::to_*case", "str::replace*", "str::repeat"])],
    },
    Cause {
        id: "c-string-or-path",
        sentence: "A `CString`, `OsString` or `PathBuf` is built.",
        remedy: "Build it once and pass `&CStr` or `&Path`; a `c\"…\"` literal needs no memory.",
        signs: &[Calls(&[
            "alloc::ffi::c_str::*",
            "std::path::*",
            "std::ffi::os_str::*",
            "std::sys::*run_with_cstr_allocating",
        ])],
    },
    Cause {
        id: "shrink",
        sentence: "A buffer is shrunk to fit its contents, which reallocates it.",
        remedy: "Keep it as it is, with its spare capacity, or create it with exactly the size that it needs.",
        signs: &[Calls(&["alloc::*::shrink*", "core::alloc::Allocator::shrink", "hashbrown::*::shrink_to*"])],
    },
    Cause {
        id: "clone",
        sentence: "`clone`, `to_vec` or `to_owned` copies the data to the heap.",
        remedy: "Borrow it instead, or copy into a kept buffer with `clone_from` or `copy_from_slice`.",
        signs: &[Calls(&[
            "core::clone::Clone::clone",
            "alloc::borrow::ToOwned::to_owned",
            "alloc::slice::to_vec*",
            "alloc::borrow::Cow::into_owned",
            "alloc::borrow::Cow::to_mut",
        ])],
    },
    Cause {
        id: "collect",
        sentence: "`collect` builds a new collection.",
        remedy: "Consume the iterator directly, or `clear()` a kept collection and `extend` it.",
        signs: &[Calls(&[
            "core::iter::traits::iterator::Iterator::collect",
            "core::iter::traits::collect::FromIterator::from_iter",
            "alloc::vec::spec_from_iter*",
        ])],
    },
    Cause {
        id: "hash-growth",
        sentence: "A hash table is created or outgrows its capacity.",
        remedy: "Create it once `with_capacity` for the most keys that it will hold, and `clear()` it \
            between uses.",
        signs: &[Within(&[
            "hashbrown::raw::*alloc*",
            "hashbrown::raw::*::new_uninitialized",
            "hashbrown::raw::*reserve*",
            "hashbrown::raw::*with_capacity*",
        ])],
    },
    Cause {
        id: "btree-growth",
        sentence: "A B-tree allocates a node.",
        remedy: "A B-tree cannot reserve: keep a sorted `Vec` with spare capacity, and use `binary_search`.",
        signs: &[Calls(&["alloc::collections::btree::*"])],
    },
    Cause {
        id: "rc-arc",
        sentence: "An `Rc` or `Arc` is created.",
        remedy: "Create it once and clone the handle, which only counts, or pass a reference.",
        signs: &[Calls(&["alloc::rc::*", "alloc::sync::*"])],
    },
    Cause {
        id: "boxed-future",
        sentence: "A future is boxed, as `Box::pin` and `#[async_trait]` do.",
        remedy: "Use a native `async fn` or return `impl Future`, and `pin!` it on the stack.",
        signs: &[Calls(&["alloc::boxed::Box::pin"])],
    },
    Cause {
        id: "boxed-dyn",
        sentence: "A closure or other value is boxed to hide its type.",
        remedy: "Take `impl Trait` or `&dyn Trait`, or use an `enum` of the possible types.",
        signs: &[CallsNear(BOX_NEW, &["dyn ", "Box::new(|", "Box::new(move"])],
    },
    Cause {
        id: "with-capacity",
        sentence: "`vec!` or `with_capacity` makes a new buffer.",
        remedy: "Keep one buffer in your state and `clear()` it, or let the caller pass a `&mut` slice.",
        signs: &[
            Calls(&[
                "alloc::vec::from_elem",
                "alloc::vec::spec_from_elem::*",
                "alloc::*with_capacity",
                "alloc::*with_capacity_in",
            ]),
            CallsNear(BOX_NEW, &["vec!["]),
        ],
    },
    Cause {
        id: "box-new",
        sentence: "`Box::new` moves a value to the heap.",
        remedy: "Keep the value inline, or keep one box and overwrite its contents.",
        signs: &[Calls(BOX_NEW)],
    },
    Cause {
        id: "string-growth",
        sentence: "A `String` outgrows its capacity.",
        remedy: "Reserve its largest size up front, and `clear()` it between uses.",
        signs: &[Calls(&["alloc::string::String::*"])],
    },
    Cause {
        id: "vec-growth",
        sentence: "A `Vec` outgrows its capacity.",
        remedy: "Reserve its largest size up front and `clear()` it between uses, or bound it as a ring \
            buffer.",
        signs: &[Calls(&["alloc::raw_vec::*"])],
    },
    Cause {
        id: "mapping",
        sentence: "Memory is mapped from the kernel.",
        remedy: "Map the region once at start-up, and reuse it.",
        signs: &[Kind(report::Kind::Mapping)],
    },
    Cause {
        id: "c-malloc",
        sentence: "C or C++ code calls `malloc`.",
        remedy: "Create the library's context once and reuse it, or call a variant that takes your buffer.",
        signs: &[Kind(report::Kind::C)],
    },
];
