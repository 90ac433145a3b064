//! Thread-local variables that never use the global allocator.
//!
//! On `windows-gnu`, the standard library boxes each thread's value. From inside a counter that would
//! recurse, and anywhere else it would be counted as the program's allocation.

use std::alloc::{handle_alloc_error, GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

#[link(name = "kernel32")]
extern "system" {
    fn TlsAlloc() -> u32;
    fn TlsGetValue(index: u32) -> *mut c_void;
    fn TlsSetValue(index: u32, value: *mut c_void) -> i32;
    fn GetLastError() -> u32;
    fn SetLastError(code: u32);
}

/// Stands in for `thread_local!`, with one constant value that needs no destructor.
#[allow(unused_macros)]
macro_rules! declare {
    ($(#[$attribute:meta])* static $name:ident: $kind:ty = const $initial:block;) => {
        $(#[$attribute])*
        static $name: $crate::sys::windows::local_key::LocalKey<$kind> =
            $crate::sys::windows::local_key::LocalKey::new(|| $initial);
    };
}

#[allow(unused_imports)]
pub(crate) use declare;

/// A thread's value is never freed, because the thread may allocate until its last instruction.
pub(crate) struct LocalKey<T> {
    index: OnceLock<u32>,
    initial: fn() -> T,
}

impl<T> LocalKey<T> {
    pub(crate) const fn new(initial: fn() -> T) -> Self {
        Self { index: OnceLock::new(), initial }
    }

    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        // SAFETY: these calls touch only the thread's own slots. Reading a slot clears the last error, which
        // the program may be about to ask for.
        let value = unsafe {
            let last_error = GetLastError();
            let index = *self.index.get_or_init(|| TlsAlloc());
            let value = TlsGetValue(index).cast::<T>();
            let value = if value.is_null() { self.create(index) } else { value };
            SetLastError(last_error);
            value
        };
        // SAFETY: `create` wrote the value, for this thread alone.
        work(unsafe { &*value })
    }

    #[cold]
    fn create(&self, index: u32) -> *mut T {
        let layout = Layout::new::<T>();
        assert!(layout.size() > 0);
        // SAFETY: the size is not 0, and the block is written only if it is there.
        unsafe {
            let value = System.alloc(layout).cast::<T>();
            if value.is_null() || TlsSetValue(index, value.cast()) == 0 {
                handle_alloc_error(layout);
            }
            value.write((self.initial)());
            value
        }
    }
}

impl<T: Copy> LocalKey<Cell<T>> {
    #[inline]
    pub(crate) fn get(&self) -> T {
        self.with(Cell::get)
    }

    pub(crate) fn set(&self, value: T) {
        self.with(|cell| cell.set(value));
    }
}

#[test]
fn each_thread_has_its_own_value_and_keeps_its_last_error() {
    declare! {
        static NUMBER: Cell<u32> = const { Cell::new(7) };
    }
    NUMBER.set(8);
    assert_eq!(std::thread::spawn(|| NUMBER.get()).join().unwrap(), 7);
    // SAFETY: it sets a number of the thread's own.
    unsafe { SetLastError(1234) };
    assert_eq!(NUMBER.get(), 8);
    assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(1234));
}
