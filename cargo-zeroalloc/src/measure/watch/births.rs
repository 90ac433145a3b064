//! Where the blocks that a watched function frees were allocated, if that was outside it.
//!
//! Finding out takes the stack of every allocation in the process. So it has a run of its own, which only an
//! entry that needs explaining pays for, and which no figure comes from.

use super::Reading;
use super::observed::{Observed, Process};
use crate::sites::SymbolisedTrace;
use anyhow::Result;
use zeroalloc_config::Limit;
use zeroalloc_harness::protocol::Watching;

/// The request for that run.
pub(super) fn request(counted: &Watching) -> Watching {
    Watching { follows_births: Some(true), ..counted.clone() }
}

impl Reading<'_> {
    pub(super) fn lacks_births(&self) -> bool {
        let is_shown = self.options.never_sample
            || self.report.figure(Limit::Frees) > self.entry.budget.get(Limit::Frees);
        is_shown && self.report.free_sites.iter().any(|site| site.allocated_at.is_empty())
    }

    /// `index` is the entry's place in the request.
    pub(super) fn read_births(
        &mut self,
        processes: &[Process<'_>],
        request: &Watching,
        index: usize,
    ) -> Result<()> {
        let observed = Observed::new(processes, index, &request.watches[index], self.suite, self.images)?;
        let again = observed.named(self.suite, self.entry, self.images).sites(SymbolisedTrace::event_sites);
        for site in &mut self.report.free_sites {
            let at_line =
                again.iter().filter(|other| (other.place(), &other.dropped) == (site.place(), &site.dropped));
            if let Some(same) = at_line.min_by_key(|other| other.stack != site.stack) {
                site.allocated_at.clone_from(&same.allocated_at);
            }
        }
        Ok(())
    }

    pub(super) fn note_failed_births(&mut self, error: &anyhow::Error) {
        self.report
            .notes
            .push(format!("the run that finds where the freed blocks were allocated failed: {error:#}"));
    }
}
