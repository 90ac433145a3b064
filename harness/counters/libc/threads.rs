//! Tells each new thread its line of descent, on which its hashers' keys depend.

use crate::RECORDER;
use std::ffi::{c_int, c_void};
use zeroalloc_harness::recorder::seeds::Descent;

/// `pthread_exit` unwinds through it.
type Start = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

struct NewThread {
    descent: Descent,
    start: Start,
    argument: *mut c_void,
}

#[no_mangle]
unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *const c_void,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    let boxed = |descent| Box::into_raw(Box::new(NewThread { descent, start, argument }));
    // The box stays behind if no thread starts, so that this can end in a jump and leave no frame.
    let (start, argument) = match RECORDER.uncounted(|| Descent::of_next_child().map(boxed)) {
        Some(new) => (begin as Start, new.cast()),
        None => (start, argument),
    };
    // SAFETY: the signature is the namesake's, and the caller's promises carry over.
    unsafe {
        call_next!(pthread_create(
            thread: *mut c_void, attributes: *const c_void, start: Start, argument: *mut c_void
        ) -> c_int)
    }
}

unsafe extern "C-unwind" fn begin(new: *mut c_void) -> *mut c_void {
    let (start, argument) = RECORDER.uncounted(|| {
        // SAFETY: this is the box from above, and only this thread has it.
        let new = unsafe { Box::from_raw(new.cast::<NewThread>()) };
        new.descent.adopt();
        (new.start, new.argument)
    });
    // SAFETY: the program asked for exactly this call.
    unsafe { start(argument) }
}
