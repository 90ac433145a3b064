//! What `prove` can meet besides an allocation. No stack is classified as one of these.

use super::Cause;

const fn obstacle(id: &'static str, sentence: &'static str, remedy: &'static str) -> Cause {
    Cause { id, sentence, remedy, signs: &[] }
}

pub const PANIC: Cause = obstacle(
    "panic",
    "A panic can start here, and its message and unwinding allocate.",
    "Make the failure impossible, as with `get` or an iterator in place of an index, or return it as a \
        value.",
);
pub const DYNAMIC_CALL: Cause = obstacle(
    "dynamic-call",
    "The target of this call is chosen at run time.",
    "Make it static with a generic or an `enum`, or vouch for this call with `trust`.",
);
pub const FOREIGN_FUNCTION: Cause = obstacle(
    "foreign-function",
    "This function is in another library, whose code is not read.",
    "Link that library statically, or vouch for the function with `trust`.",
);
pub const SYSTEM_CALL: Cause = obstacle(
    "system-call",
    "This system call is not one that is known to take no memory.",
    "Vouch for the function around it with `trust`.",
);
pub const CAUGHT_PANIC: Cause = obstacle(
    "caught-panic",
    "A panic here would be caught, so the program could go on after its allocations.",
    "Move `catch_unwind` out of the hot path, or build with `panic = \"abort\"`.",
);
pub const UNREADABLE_CODE: Cause = obstacle(
    "unreadable-code",
    "This instruction transfers control in a way that is not understood.",
    "Vouch for the function around it with `trust`.",
);
pub const NEVER_RETURNS: Cause = obstacle(
    "never-returns",
    "The call cannot return: every path panics, or goes on for ever.",
    "Measure one turn of the loop, or fix the inputs that make it panic.",
);

pub const NOTHING_LEFT: Cause = obstacle(
    "nothing-left",
    "`trust` covers the very function that is to be proved, so none of it was read.",
    "Remove it from `trust`. The proof then names each call that needs vouching for.",
);

pub const ALL: [&Cause; 8] = [
    &PANIC,
    &DYNAMIC_CALL,
    &FOREIGN_FUNCTION,
    &SYSTEM_CALL,
    &CAUGHT_PANIC,
    &UNREADABLE_CODE,
    &NEVER_RETURNS,
    &NOTHING_LEFT,
];

/// The obstacle with this id. `system-call` is also the id of a site's cause, which has other words.
pub fn by_id(id: &str) -> Option<&'static Cause> {
    ALL.into_iter().find(|cause| cause.id == id)
}
