//! Fits a site's reason and remedy to its evidence: its stack, its source, and what became of its blocks.
//!
//! Each rule says nothing unless its evidence is there. Where none speaks, the cause's own words stand.

mod buffers;
mod dependency;
mod idioms;

use super::names::{outer_function, plain_spellings};
use super::sources::Sources;
use super::stack::Stack;
use crate::report::{Code, Frame, Site};
use zeroalloc_harness::protocol::History;

/// The most particular comes first.
const RULES: [fn(&Evidence<'_>) -> Option<Advice>; 14] = [
    idioms::eager_argument,
    idioms::default_clone_from,
    dependency::inside_dependency,
    idioms::thread_local_destructor,
    buffers::shrunk,
    idioms::derived_clone,
    idioms::text_in_formatter,
    idioms::needless_copy,
    buffers::replaced,
    buffers::returned,
    buffers::lost,
    idioms::removals,
    buffers::grown,
    buffers::scratch,
];

/// What the measured calls showed of one site.
pub(super) struct Run<'a> {
    pub history: History,
    /// Some of the stacks that freed its blocks.
    pub frees: Vec<&'a Stack>,
}

struct Evidence<'a> {
    /// It has its cause, and from a run its figures and the fate of its blocks.
    site: &'a Site,
    frame: &'a Frame,
    /// Unset for a proof's site, and for one of the warm-up.
    history: Option<History>,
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
    if let Some(run) = &run {
        add_fate(&mut site, run);
    }
    let Some(frame) = site.stack.get(site.frame).filter(|_| site.kind.is_on_host()) else { return site };
    let evidence = Evidence { site: &site, frame, history: run.map(|run| run.history), sources };
    match RULES.iter().find_map(|rule| rule(&evidence)) {
        Some(Advice { reason, help }) => Site { reason, help, ..site },
        None => site,
    }
}

fn add_fate(site: &mut Site, Run { history, frees }: &Run<'_>) {
    site.last_call = Some(history.last_call);
    // A bounded channel's growth has an end, even where the calls stop short of it.
    site.keeps_growing = Some(history.keeps_growing && site.cause != "channel-fill");
    // A table that grows frees its old block on the very line that allocates the new one.
    let is_growth = |free: &Stack| free.frames.iter().any(|frame| frame.function.contains("reserve_rehash"));
    let Some(free) = frees.iter().find(|free| !is_growth(free) && !free.frames.is_empty()) else { return };
    let is_in_function =
        free.frames.iter().any(|frame| outer_function(&frame.function) == outer_function(&site.function));
    site.escapes = Some(!is_in_function || site.temporary < site.allocs / 2);
    let frame = free.frames.get(free.site_frame()).filter(|frame| frame.code == Code::Own);
    site.freed_at = frame.map(|frame| Frame::clone(frame));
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

    /// The path before the method that the site calls, such as `self.due`, if its line shows one.
    fn receiver(&self) -> Option<&str> {
        let line = self.site.source.as_deref()?;
        let before = line.get(..(self.site.column? as usize).checked_sub(1)?)?.strip_suffix('.')?;
        let receiver =
            before.rsplit(|character: char| !character.is_alphanumeric() && !"_.".contains(character)).next();
        receiver.filter(|receiver| receiver.starts_with(|first: char| first.is_alphabetic() || first == '_'))
    }

    /// ` at src/lib.rs:6`, if the line that frees its blocks is known.
    fn at_free(&self) -> String {
        let place = self.site.freed_at.as_ref().and_then(Frame::place);
        place.map(|place| format!(" at {place}")).unwrap_or_default()
    }
}
