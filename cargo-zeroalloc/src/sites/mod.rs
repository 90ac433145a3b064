//! Turns raw addresses into sites in the user's code, with their stacks and causes.
//!
//! The addresses come from a run's trace or from a proof's call chains. Nothing here starts a process.

mod address_space;
mod advice;
mod allocations;
mod arguments;
mod blanket;
mod call_chains;
mod classify;
mod events;
mod frames;
mod impls;
mod inputs;
mod leaks;
mod lost_frames;
mod merge;
mod names;
mod outline;
mod pdb_frames;
mod realtime;
mod resizing;
mod sources;
mod stack;
mod trace;
mod twins;
mod watched;
mod written_calls;

pub use blanket::generic_name;
pub use call_chains::{ChainEnd, ChainSites};
pub use frames::{SNIPPET, code_of};
pub use merge::merged;
pub use names::{Globs, last_segment, path_by_trait, plain_spellings, spellings};
pub use realtime::{is_of_lock, type_in_drop_glue};
pub use sources::Sources;
pub use trace::{Coverage, NeedsStacks, Period, Share, SymbolisedTrace};
pub use watched::BODY as WATCHED_BODY;

use crate::suite::{Harness, Suite, Watched};
use std::path::PathBuf;
use zeroalloc_config::Entry;

/// An entry, and the binary that was built for it: all that is needed to make sense of its addresses.
#[derive(Clone, Copy)]
pub struct MeasuredEntry<'a> {
    pub suite: &'a Suite,
    pub entry: &'a Entry,
    pub harness: &'a Harness,
}

impl MeasuredEntry<'_> {
    pub fn watched(&self) -> Option<&Watched> {
        self.suite.entries.get(&self.entry.name)?.watched.as_ref()
    }

    /// Where the harness binary is now.
    pub fn binary_path(&self) -> PathBuf {
        self.suite.locate(&self.harness.binary.path)
    }
}
