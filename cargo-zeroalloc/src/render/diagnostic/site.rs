//! What is said about one site.

use super::{broken_evidence, is_behind_concern};
use crate::render::{proof, wording};
use crate::report::causes::{self, Cause, obstacles};
use crate::report::metric::Evidence;
use crate::report::{Code, EntryReport, Frame, Site};
use crate::support::text::counted;

pub struct SiteDiagnostic<'a> {
    pub site: &'a Site,
    pub role: Role,
    pub cause: &'static Cause,
    pub reason: &'a str,
    pub help: &'a str,
    /// The figures, without the function.
    pub figures: String,
    pub notes: Vec<String>,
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
    pub fn new(site: &'a Site, role: Role) -> Self {
        let with_figures = |prefix| format!("{prefix}{}", wording::site_figures(site));
        let figures = match role {
            Role::Counted => with_figures(""),
            Role::New => with_figures("new site: "),
            Role::FirstCall => with_figures("first call: "),
            Role::Warmup => with_figures("warm-up: "),
            Role::Allowed => with_figures("allowed: "),
            Role::Reachable => proof::reachability(site),
            Role::Obstacle => match site.stack.first() {
                Some(import) if site.cause == obstacles::FOREIGN_FUNCTION.id => {
                    format!("the analysis stops at `{}`", import.function)
                }
                _ => "the analysis stops".to_owned(),
            },
        };
        let allocates =
            role != Role::Obstacle && site.cause != obstacles::PANIC.id && site.kind.is_allocation();
        let verb = if allocates { "allocated by" } else { "through" };
        let mut notes = Vec::new();
        notes.extend(site.library_call().map(|call| format!("{verb} `{}`", call.function)));
        notes.extend(wording::births(site));
        notes.extend(site.caveat.clone());
        notes.extend(proof::way_to_trust(site).map(str::to_owned));
        notes.extend(wording::lifetime(site));
        let obstacle = obstacles::by_id(&site.cause).filter(|_| role == Role::Obstacle);
        let cause = obstacle.unwrap_or_else(|| causes::by_id(&site.cause));
        let reason = site.reason.as_deref().unwrap_or(cause.sentence);
        let help = if site.help.is_empty() { cause.remedy } else { &site.help };
        Self { site, role, cause, reason, help, figures, notes }
    }

    /// Whether the site is part of why its entry needs attention.
    pub fn is_at_fault(&self, entry: &EntryReport) -> bool {
        match self.role {
            Role::Counted | Role::New => is_behind_concern(entry, self.site),
            Role::FirstCall | Role::Warmup => self.role.breaks_warmup_limit(entry),
            Role::Reachable | Role::Obstacle => true,
            Role::Allowed => false,
        }
    }

    pub fn title(&self) -> String {
        format!("{} in `{}`", self.figures, self.site.function)
    }

    /// The title, the cause and the remedy, as one paragraph.
    pub fn paragraph(&self) -> String {
        let births = wording::births(self.site).map(|births| format!("; {births}")).unwrap_or_default();
        format!("{}{births}. {} {}", self.title(), self.reason, self.help)
    }

    /// The stack's lines, from the library call out to the entry. Repeats are folded, and so is the
    /// standard library unless `verbose`.
    pub fn call_chain(&self, verbose: bool) -> Vec<String> {
        let site = self.site;
        let first = if verbose { 0 } else { site.frame.saturating_sub(1) };
        let is_noise =
            |(index, frame): &(usize, &Frame)| !verbose && frame.code == Code::Std && *index > site.frame;
        let frames: Vec<_> = site.stack.iter().enumerate().skip(first).collect();
        let line = |run: &[(usize, &Frame)]| {
            if is_noise(&run[0]) {
                return format!("... {} in the standard library", counted(run.len() as u64, "frame"));
            }
            let frame = run[0].1;
            let place = frame.place().map(|place| format!(" at {place}")).unwrap_or_default();
            let repeats = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
            format!("{}{place}{repeats}", frame.function)
        };
        frames.chunk_by(|a, b| is_noise(a) && is_noise(b) || a.1 == b.1).map(line).collect()
    }
}
