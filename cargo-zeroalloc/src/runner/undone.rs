//! Words for work that never ran. Each `place` is a file and line of the user's own.

use zeroalloc_harness::protocol::{Undone, UndoneKind};

/// The message of an entry that ended in `call`, which is a phrase such as "call 3 of 1000".
pub fn error(undone: &Undone, call: &str, place: Option<String>) -> String {
    format!("{call} left {}, so the work did not run", describe(undone, place))
}

/// The warning of an entry that was measured all the same.
pub fn warning(undone: &Undone, place: Option<String>) -> String {
    format!("the call left {}, so its work may not have run", describe(undone, place))
}

fn describe(undone: &Undone, place: Option<String>) -> String {
    let what = match undone.kind {
        UndoneKind::Closure => "a closure that was never called",
    };
    let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
    format!("{what}{place} (`{}`)", undone.detail)
}
