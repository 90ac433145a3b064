//! What is said about the sites of one line, as one block.

use super::advice::{self, Advice};
use super::block::{self, Block};
use super::callers::{self, Callers, Stack};
use super::{broken_evidence, figures, is_behind_concern};
use crate::render::{proof, wording};
use crate::report::metric::Evidence;
use crate::report::{EntryReport, Site};

pub struct SiteDiagnostic<'a> {
    /// The largest of `sites`, which gives the block its place and source.
    pub site: &'a Site,
    pub sites: Block<'a>,
    pub role: Role,
    /// The figures, without the function.
    pub figures: String,
    /// There is at least one.
    pub advice: Vec<Advice<'a>>,
}

/// Why a site is listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Counted,
    /// Counted, and absent from the base.
    New,
    FirstCall,
    /// In a warm-up call after the first.
    Warmup,
    Allowed,
    /// In a proof, where the call can do what is banned.
    Reachable,
    /// In a proof, where the analysis stopped.
    Obstacle,
}

impl Role {
    pub fn is_of_proof(self) -> bool {
        matches!(self, Self::Reachable | Self::Obstacle)
    }

    /// Whether the entry breaks a limit on the first call or the warm-up that counts sites of this role.
    pub(super) fn breaks_warmup_limit(self, entry: &EntryReport) -> bool {
        broken_evidence(entry).any(|evidence| match evidence {
            Evidence::InFirstCall => self == Self::FirstCall,
            Evidence::InWarmup => matches!(self, Self::FirstCall | Self::Warmup),
            _ => false,
        })
    }
}

impl<'a> SiteDiagnostic<'a> {
    pub fn new(entry: &EntryReport, sites: Block<'a>, role: Role) -> Self {
        let with_figures = |prefix| format!("{prefix}{}", figures::in_full(&sites));
        let figures = match role {
            Role::Counted => with_figures(""),
            Role::New => with_figures("new site: "),
            Role::FirstCall => with_figures("first call: "),
            Role::Warmup => with_figures("warm-up: "),
            Role::Allowed => with_figures("allowed: "),
            Role::Reachable => proof::reachability(entry, &sites),
            Role::Obstacle => proof::stop(&sites),
        };
        Self { site: sites[0], role, figures, advice: Advice::for_block(entry, &sites, role), sites }
    }

    /// Those of the sites that are part of why the entry needs attention, if any are.
    pub fn at_fault(&self, entry: &EntryReport) -> Option<Self> {
        let is_at_fault = |site: &&Site| match self.role {
            Role::Counted | Role::New => is_behind_concern(entry, site),
            Role::FirstCall | Role::Warmup => self.role.breaks_warmup_limit(entry),
            Role::Reachable | Role::Obstacle => true,
            Role::Allowed => false,
        };
        let sites = Vec::from_iter(self.sites.iter().copied().filter(is_at_fault));
        (!sites.is_empty()).then(|| Self::new(entry, sites, self.role))
    }

    pub fn title(&self) -> String {
        format!("{} in {}", self.figures, self.functions(|name| format!("`{name}`")))
    }

    /// The line's function. A closure or a macro can put several on one line.
    pub fn functions(&self, quote: impl Fn(&str) -> String) -> String {
        const MOST_NAMED: usize = 2;
        wording::series(&wording::distinct(self.sites.iter().map(|site| quote(&site.function))), MOST_NAMED)
    }

    /// The ids of the causes.
    pub fn causes(&self) -> Vec<&'a str> {
        wording::distinct(self.advice.iter().map(|advice| advice.sites[0].cause.as_str()))
    }

    pub fn notes(&self) -> Vec<String> {
        advice::labelled(&self.advice, |advice| advice.notes.clone())
    }

    pub fn helps(&self) -> Vec<String> {
        advice::labelled(&self.advice, |advice| vec![advice.help.to_owned()])
    }

    /// Where the blocks that the line frees were allocated, if that is known.
    pub fn births(&self) -> Option<String> {
        wording::births(&block::sum(&self.sites))
    }

    /// A proof has only the shortest way to each site, so it cannot tell a line's callers.
    pub fn callers(&self, shows_all: bool) -> Option<Callers> {
        if self.role.is_of_proof() { None } else { Callers::of(&self.sites, shows_all) }
    }

    pub fn stacks(&self, verbose: bool) -> Vec<Stack> {
        callers::stacks(&self.sites, verbose)
    }

    /// The title, the causes with their remedies, and the callers, for a format that has only a message.
    pub fn paragraph(&self) -> String {
        let births = self.births().map(|births| format!("; {births}")).unwrap_or_default();
        // A message cannot be put on a file without a line, so it names the file.
        let file = self.site.file.as_ref().filter(|_| self.site.line.is_none());
        let file = file.map(|file| format!(" ({file})")).unwrap_or_default();
        let mut text = format!("{}{file}{births}.", self.title());
        match &self.advice[..] {
            [only] => text += &format!(" {} {}", only.reason, only.help),
            several => text.extend(
                several.iter().map(|it| format!("\n{}: {} {}", it.label, it.reason_with_share(), it.help)),
            ),
        }
        if let Some(Callers { heading, lines }) = self.callers(false) {
            text += &format!("\n{heading}:\n  {}", lines.join("\n  "));
        }
        text
    }
}
