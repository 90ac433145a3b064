//! Why code frees, locks or enters the kernel.

use super::Cause;

pub const ALL: [&Cause; 11] =
    [&DROP, &C_FREE, &LOCK, &WAIT, &WAKE, &PRINT, &IO, &SLEEP, &THREAD, &MEMORY, &SYSTEM_CALL];

pub const DROP: Cause = Cause {
    id: "drop",
    sentence: "A value that owns heap memory is dropped.",
    remedy: "Keep it and reuse it, or hand it to another thread to drop, through a bounded queue.",
    signs: &[],
};

pub const C_FREE: Cause = Cause {
    id: "c-free",
    sentence: "C or C++ code frees memory, or a mapping is removed.",
    remedy: "Keep the object alive in the hot path, and release it on another thread or at shutdown.",
    signs: &[],
};

pub const LOCK: Cause = Cause {
    id: "lock",
    sentence: "A lock is used, so this thread may have to wait for another, or wake one.",
    remedy: "Share the data through atomics, a triple buffer or a wait-free queue, or give this thread its own \
        copy.",
    signs: &[],
};

pub const WAIT: Cause = Cause {
    id: "wait",
    sentence: "The thread waits for another.",
    remedy: "Use the variant that returns at once, such as `try_recv`, and carry on when nothing is there.",
    signs: &[],
};

pub const WAKE: Cause = Cause {
    id: "wake",
    sentence: "A sleeping thread is woken, which the kernel must do.",
    remedy: "Write to a wait-free queue or an atomic, and let the other thread poll it.",
    signs: &[],
};

pub const PRINT: Cause = Cause {
    id: "print",
    sentence: "Printing locks the standard stream, and writes to it.",
    remedy: "Remove it, or push the values to a bounded queue that another thread prints.",
    signs: &[],
};

pub const IO: Cause = Cause {
    id: "io",
    sentence: "A file, socket or device is used, which can block for any time.",
    remedy: "Do the I/O on another thread, and pass the data through a ring buffer.",
    signs: &[],
};

pub const SLEEP: Cause = Cause {
    id: "sleep",
    sentence: "The thread sleeps or yields, and the scheduler decides when it runs again.",
    remedy: "Return, and try again in the next call.",
    signs: &[],
};

pub const THREAD: Cause = Cause {
    id: "thread",
    sentence: "A thread or process starts or ends.",
    remedy: "Start workers once, and hand them work through a wait-free queue.",
    signs: &[],
};

pub const MEMORY: Cause = Cause {
    id: "kernel-memory",
    sentence: "Memory is taken from the kernel or given back, as the allocator does when its own runs out.",
    remedy: "Take the memory at start-up, and keep it.",
    signs: &[],
};

pub const SYSTEM_CALL: Cause = Cause {
    id: "system-call",
    sentence: "The code enters the kernel.",
    remedy: "Make the call once at start-up and keep its answer, or make it on another thread.",
    signs: &[],
};
