//! Why code allocates: each cause with its sentence, its remedy and the signs by which it is known.

pub mod obstacles;
pub mod realtime;
mod table;

pub use table::{CAUSES, OTHER};

use crate::report::Kind;
use zeroalloc_harness::protocol::Memory;

pub struct Cause {
    /// Stable: reports store it.
    pub id: &'static str,
    pub sentence: &'static str,
    pub remedy: &'static str,
    pub signs: &'static [Sign],
}

/// Evidence for a cause. A pattern is a function path without generics, where `*` matches anything.
pub enum Sign {
    /// A frame anywhere in the stack.
    Within(&'static [&'static str]),
    /// A frame between the site and the allocator.
    Calls(&'static [&'static str]),
    /// Such a frame, and one of these words in the site's line or its function's result. This is for what
    /// symbols do not say, such as what a `Box` holds.
    CallsNear(&'static [&'static str], &'static [&'static str]),
    /// Such a frame, where the site makes an error.
    CallsForError(&'static [&'static str]),
    Kind(Kind),
    Device(Memory),
}

/// The cause with this id, or `other`: a stored report may name a cause from a later release.
pub fn by_id(id: &str) -> &'static Cause {
    CAUSES.iter().chain(realtime::ALL).chain(obstacles::ALL).find(|cause| cause.id == id).unwrap_or(&OTHER)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table ends its page.
    fn assert_documented<'a>(page: &str, causes: impl Iterator<Item = &'a Cause>) {
        const RULE: &str = "|---|---|---|\n";
        let rows: String = causes
            .map(|cause| format!("| `{}` | {} | {} |\n", cause.id, cause.sentence, cause.remedy))
            .collect();
        crate::testing::assert_page(page, |page| {
            format!("{}{RULE}{rows}", page.rsplit_once(RULE).unwrap().0)
        });
    }

    #[test]
    fn the_documented_tables_are_these() {
        assert_documented("causes.md", CAUSES.iter().chain([&OTHER]).chain(realtime::ALL));
        assert_documented("prove.md", obstacles::ALL.into_iter());
    }
}
