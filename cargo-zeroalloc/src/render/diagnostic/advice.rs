//! Why a line does what it does, and the remedy. A line can have several of each.

use super::{Role, block, figures};
use crate::render::{proof, wording};
use crate::report::causes::{self, Cause, obstacles};
use crate::report::{EntryReport, Site};

/// The most library calls that a note names.
const MOST_CALLS: usize = 4;

/// What is said of those sites of a line that have the same cause, reason and help.
pub struct Advice<'a> {
    pub sites: Vec<&'a Site>,
    pub cause: &'static Cause,
    /// The cause's id, with a number where the line has other advice for the same cause.
    pub label: String,
    /// Its part of the line's figures, where the line has other advice.
    pub share: Option<String>,
    pub reason: &'a str,
    pub help: &'a str,
    pub notes: Vec<String>,
}

impl<'a> Advice<'a> {
    /// The advice for a block, with that of most sites first.
    pub fn for_block(entry: &EntryReport, sites: &[&'a Site], role: Role) -> Vec<Self> {
        let parts = block::grouped(sites.iter().copied(), |site| (&site.cause, reason_and_help(site, role)));
        let advice = |(index, part): (usize, &Vec<&'a Site>)| {
            let site = part[0];
            let with_cause =
                |parts: &[Vec<&Site>]| parts.iter().filter(|it| it[0].cause == site.cause).count();
            let label = match with_cause(&parts) {
                1 => site.cause.clone(),
                _ => format!("{} {}", site.cause, with_cause(&parts[..=index])),
            };
            let share = (parts.len() > 1 && block::events(part) > 0).then(|| figures::share(part, sites));
            let (reason, help) = reason_and_help(site, role);
            let (cause, notes) = (cause(site, role), notes(entry, part, role));
            Self { sites: part.clone(), cause, label, share, reason, help, notes }
        };
        parts.iter().enumerate().map(advice).collect()
    }

    /// The reason, after the share that it accounts for.
    pub fn reason_with_share(&self) -> String {
        self.share.as_ref().map_or(self.reason.to_owned(), |share| format!("{share}. {}", self.reason))
    }
}

/// Each text once. One that holds for only some of the advice follows their labels.
pub fn labelled(advice: &[Advice<'_>], texts: impl Fn(&Advice<'_>) -> Vec<String>) -> Vec<String> {
    let with_labels = |text: String| {
        let holders = advice.iter().filter(|advice| texts(advice).contains(&text));
        let labels = Vec::from_iter(holders.map(|advice| advice.label.as_str()));
        if labels.len() == advice.len() { text } else { format!("{}: {text}", labels.join(", ")) }
    };
    wording::distinct(advice.iter().flat_map(&texts)).into_iter().map(with_labels).collect()
}

fn cause(site: &Site, role: Role) -> &'static Cause {
    let obstacle = obstacles::by_id(&site.cause).filter(|_| role == Role::Obstacle);
    obstacle.unwrap_or_else(|| causes::by_id(&site.cause))
}

fn reason_and_help(site: &Site, role: Role) -> (&str, &str) {
    let cause = cause(site, role);
    let help = if site.help.is_empty() { cause.remedy } else { &site.help };
    (site.reason.as_deref().unwrap_or(cause.sentence), help)
}

fn notes(entry: &EntryReport, sites: &[&Site], role: Role) -> Vec<String> {
    let sum = block::sum(sites);
    let allocates = role != Role::Obstacle && sum.cause != obstacles::PANIC.id && sum.kind.is_allocation();
    let verb = if allocates { "allocated by" } else { "through" };
    let calls = sites.iter().filter_map(|site| site.library_call());
    let calls = wording::distinct(calls.map(|call| format!("`{}`", call.function)));
    let mut notes = Vec::new();
    if !calls.is_empty() {
        notes.push(format!("{verb} {}", wording::series(&calls, MOST_CALLS)));
    }
    notes.extend(wording::births(&sum));
    notes.extend(wording::distinct(sites.iter().filter_map(|site| site.caveat.clone())));
    if role.is_of_proof() {
        notes.extend(proof::way_to_trust(entry, sites, role == Role::Obstacle));
    }
    notes.extend(wording::lifetime(&sum));
    notes
}
