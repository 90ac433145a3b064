//! Fits a site's reason and remedy to its evidence: its stack, its source, and what became of its blocks.
//!
//! Each rule says nothing unless its evidence is there. Where none speaks, the cause's own words stand.

mod buffers;
mod dependency;
mod fate;
mod growth;
mod idioms;

use super::names::{last_segment, outer_function, plain_spellings};
use super::sources::Sources;
use super::stack::Stack;
use super::written_calls;
use crate::report::{Frame, Site};
use zeroalloc_harness::protocol::History;

/// The most particular comes first.
const RULES: &[fn(&Evidence<'_>) -> Option<Advice>] = &[
    idioms::eager_argument,
    idioms::default_clone_from,
    idioms::split_off,
    growth::taken,
    growth::removals,
    dependency::inside_dependency,
    dependency::inside_std,
    idioms::thread_local_destructor,
    idioms::fresh_lazy_value,
    buffers::shrunk,
    idioms::unfit_clone_from,
    idioms::derived_clone,
    idioms::callers_text,
    idioms::text_in_formatter,
    idioms::needless_copy,
    buffers::replaced,
    buffers::built_for_caller,
    buffers::returned,
    growth::in_fresh_owner,
    growth::lost,
    growth::in_thread_local,
    growth::settled,
    buffers::scratch,
];

/// What the measured calls showed of one site.
pub(super) struct Run<'a> {
    pub history: History,
    /// How many of its blocks were resized in the call that made them.
    pub resized: u64,
    /// Some of the stacks that freed its blocks, and how often each did.
    pub frees: Vec<(&'a Stack, u64)>,
}

struct Evidence<'a> {
    /// It has its cause, and from a run its figures and the fate of its blocks.
    site: &'a Site,
    frame: &'a Frame,
    /// Unset for a proof's site, and for one of the warm-up.
    history: Option<History>,
    /// Whether most of its blocks were resized in the call that made them.
    is_resized: bool,
    /// The stack that freed most of its blocks.
    free: Option<&'a Stack>,
    sources: &'a Sources<'a>,
}

struct Advice {
    /// Unset where the cause's sentence is right.
    reason: Option<String>,
    help: String,
}

impl Advice {
    fn help(help: impl Into<String>) -> Option<Self> {
        Some(Self { reason: None, help: help.into() })
    }

    fn new(reason: impl Into<String>, help: impl Into<String>) -> Option<Self> {
        Some(Self { reason: Some(reason.into()), help: help.into() })
    }
}

/// The site of an allocation, with the fate of its blocks and the advice that fits.
pub(super) fn advised(mut site: Site, run: Option<Run<'_>>, sources: &Sources<'_>) -> Site {
    let free = run.as_ref().and_then(Run::usual_free);
    if let Some(run) = &run {
        fate::add_fate(&mut site, run.history, free, sources);
    }
    let Some(frame) = site.stack.get(site.frame).filter(|_| site.kind.is_on_host()) else { return site };
    let is_resized = run.as_ref().is_some_and(|run| 2 * run.resized > site.allocs);
    let evidence =
        Evidence { site: &site, frame, history: run.map(|run| run.history), is_resized, free, sources };
    match RULES.iter().find_map(|rule| rule(&evidence)) {
        Some(Advice { reason, help }) => Site { reason, help, ..site },
        None => site,
    }
}

/// `Slab::insert` for `slab::Slab<T>::insert`, and `parse` for `sim::text::parse`
fn short_name(function: &str) -> String {
    let path = plain_spellings(outer_function(function)).swap_remove(0);
    let mut segments = path.rsplit("::");
    match (segments.next(), segments.next()) {
        (Some(name), Some(owner)) if owner.starts_with(char::is_uppercase) => format!("{owner}::{name}"),
        (name, _) => name.unwrap_or_default().to_owned(),
    }
}

impl Evidence<'_> {
    fn has_cause(&self, causes: &[&str]) -> bool {
        causes.contains(&&*self.site.cause)
    }

    fn is_growth(&self) -> bool {
        self.has_cause(&["vec-growth", "string-growth", "hash-growth"])
    }

    /// Whether most of its blocks were freed in the call that allocated them.
    fn is_temporary(&self) -> bool {
        2 * self.site.temporary > self.site.allocs
    }

    /// The frames between the allocator and the site.
    fn below(&self) -> &[Frame] {
        &self.site.stack[..self.site.frame]
    }

    /// The path before the method that the site calls, such as `self.due`, if the source shows one.
    fn receiver(&self) -> Option<String> {
        let frame =
            Frame { column: self.frame.column.or_else(|| self.column_of_method()), ..self.frame.clone() };
        let callee = written_calls::written_callee(&frame, self.sources)?;
        callee.rsplit_once('.').map(|(receiver, _)| receiver.to_owned())
    }

    /// For debug information without columns: where the line calls the library's method, if it does so once.
    fn column_of_method(&self) -> Option<u32> {
        let line = self.sources.line(self.frame, 0)?;
        let call = format!(".{}(", last_segment(&self.below().last()?.function));
        let dot = line.find(&call).filter(|&first| line.rfind(&call) == Some(first))?;
        Some(line[..dot].chars().count() as u32 + 2)
    }

    /// The name of the library's function that the freeing line called, such as `clear`.
    fn freed_by(&self) -> Option<String> {
        let free = self.free?;
        Some(last_segment(&free.frames.get(free.site_frame().checked_sub(1)?)?.function))
    }

    /// The functions and methods whose first argument holds the frame's place, innermost first. One that the
    /// same file defines is the user's own, whatever its name.
    fn library_callees_around(&self, frame: &Frame) -> Vec<String> {
        let callees = self.sources.callees_around(frame).into_iter();
        callees.take_while(|callee| !self.sources.defines(frame, callee)).collect()
    }

    /// ` at src/lib.rs:6`, if the line that frees its blocks is known.
    fn at_free(&self) -> String {
        let place = self.site.freed_at.as_ref().and_then(Frame::place);
        place.map(|place| format!(" at {place}")).unwrap_or_default()
    }
}
