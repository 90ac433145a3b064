//! The end of a bisection, for the terminal.

use super::{Detail, human};
use crate::report::bisection::{Bisection, EntryBisection};
use crate::report::{Report, short_id};
use crate::support::terminal::{BAD, GOOD, STRONG};
use crate::support::text::{counted, printable, printable_lines};
use anstyle::Style;

/// The most lines of a diff that are shown without `-v`.
const MOST_DIFF_LINES: usize = 30;

/// The evidence for each entry, and then the answers, which are what stays on the screen.
pub fn human(bisection: &Bisection, detail: Detail) -> String {
    let mut blocks = Vec::from_iter(bisection.message.iter().map(|message| printable_lines(message) + "\n"));
    for search in &bisection.entries {
        blocks.extend(search.comparison.iter().map(|report| comparison(report, detail)));
        blocks.extend(diff(search, detail));
    }
    blocks.extend(bisection.entries.iter().map(answer));
    blocks.join("\n")
}

fn answer(search: &EntryBisection) -> String {
    let name = format!("{STRONG}{}{STRONG:#}", printable(&search.name));
    match (&search.commits[..], &search.message) {
        ([commit], None) => {
            format!(
                "{name}: {STRONG}{}{STRONG:#} is the first commit that {}\n  {}\n",
                commit.id,
                search.criterion,
                printable(&commit.subject)
            )
        }
        (commits, message) => {
            let mut text = format!("{name}: {}\n", printable_lines(message.as_deref().unwrap_or_default()));
            if !commits.is_empty() {
                text += &format!(
                    "the first that {} is one of {}:\n",
                    search.criterion,
                    counted(commits.len() as u64, "commit")
                );
            }
            for commit in commits {
                text += &format!("  {} {}\n", short_id(&commit.id), printable(&commit.subject));
            }
            text
        }
    }
}

/// The entry at the commit against its parent. Only the answer names the commit as the one to blame.
fn comparison(report: &Report, detail: Detail) -> String {
    let mut report = report.clone();
    report.entries.iter_mut().for_each(|entry| entry.introduced_by = None);
    human::report(&report, Detail { quiet: false, ..detail })
}

fn diff(search: &EntryBisection, detail: Detail) -> Option<String> {
    let diff = printable_lines(search.diff.as_ref()?);
    let most = if detail.verbose { usize::MAX } else { MOST_DIFF_LINES };
    let mut text = String::new();
    for line in diff.lines().take(most) {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => Style::new(),
        };
        text += &format!("{style}{line}{style:#}\n");
    }
    if let more @ 1.. = diff.lines().count().saturating_sub(most) {
        text += &format!("… and {}; `-v` shows all\n", counted(more as u64, "more line"));
    }
    Some(text)
}
