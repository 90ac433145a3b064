//! The end of a bisection, for the terminal.

use super::{Detail, human};
use crate::report::bisection::{Bisection, EntryBisection};
use crate::report::{Report, short_id};
use crate::support::terminal::{BAD, GOOD, STRONG};
use crate::support::text::{counted, printable, printable_lines};
use anstyle::Style;

pub fn human(bisection: &Bisection, detail: Detail) -> String {
    let blocks = bisection.entries.iter().map(|search| block(search, detail));
    let blocks = bisection.message.iter().map(|message| printable_lines(message) + "\n").chain(blocks);
    Vec::from_iter(blocks).join("\n")
}

fn block(search: &EntryBisection, detail: Detail) -> String {
    let name = format!("{STRONG}{}{STRONG:#}", printable(&search.name));
    let mut text = match (&search.commits[..], &search.message) {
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
    };
    if let Some(comparison) = &search.comparison {
        let mut comparison = Report::clone(comparison);
        comparison.entries.iter_mut().for_each(|entry| entry.introduced_by = None);
        text += &format!("\n{}", human::report(&comparison, Detail { quiet: false, ..detail }));
    }
    if let Some(diff) = &search.diff {
        text += "\n";
        for line in printable_lines(diff).lines() {
            let style = match line.chars().next() {
                Some('+') => GOOD,
                Some('-') => BAD,
                _ => Style::new(),
            };
            text += &format!("{style}{line}{style:#}\n");
        }
    }
    text
}
