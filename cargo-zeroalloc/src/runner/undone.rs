//! Words for work that never ran. Each `place` is a file and line of the user's own.

use zeroalloc_harness::protocol::{Fate, Undone, UndoneKind};

const ACCEPT_ANY: &str = "if that is what you mean to measure, set `returns = \"any\"`";

/// The message of an entry whose work certainly did not run.
pub fn error(undone: &Undone, place: Option<String>) -> String {
    let (event, remedy) = (event(undone, place), remedy(undone.kind));
    format!(
        "{event}, so the work did not run: `{}`\n\
         help: {remedy}; {ACCEPT_ANY} (`--returns any` beside `--call`)",
        undone.detail
    )
}

/// The warning of an entry that was measured all the same.
pub fn warning(undone: &Undone, place: Option<String>) -> String {
    let (event, remedy) = (event(undone, place), remedy(undone.kind));
    format!("{event} (`{}`), so some work may not have run: {remedy}; {ACCEPT_ANY}", undone.detail)
}

fn event(undone: &Undone, place: Option<String>) -> String {
    let value = match undone.kind {
        UndoneKind::Closure => "a closure that was never called",
        UndoneKind::Function => "a function that was never called",
        UndoneKind::Error => "an `Err`",
        UndoneKind::Future => "a future that was never polled",
        UndoneKind::Iterator => "a lazy sequence that was never driven",
        UndoneKind::Pending => "`Poll::Pending` on every call",
    };
    let place = place.unwrap_or_else(|| "a snippet".to_owned());
    match undone.fate {
        Fate::Returned => format!("the result holds {value}"),
        Fate::Dropped | Fate::Removed => format!("{place} dropped {value}"),
        Fate::Ignored => format!("{place} ignored {value}"),
        Fate::Named => format!("{place} names {value}"),
        Fate::DroppedBeforeCall | Fate::IgnoredBeforeCall => {
            format!("before the call, {place} dropped {value}")
        }
    }
}

fn remedy(kind: UndoneKind) -> &'static str {
    match kind {
        UndoneKind::Closure | UndoneKind::Function => "call it",
        UndoneKind::Error => "fix the inputs (a `?` shows the error)",
        UndoneKind::Future => "add `.await`",
        UndoneKind::Iterator => "consume it, as with `.into_iter().for_each(drop)`",
        UndoneKind::Pending => "supply what it waits for, in `setup` or `each`",
    }
}
