//! The end of a bisection, for the terminal.

use super::{Detail, human};
use crate::report::bisection::{Bisection, Finding};
use crate::report::{Report, short_id};
use crate::support::terminal::{BAD, GOOD, STRONG};
use crate::support::text::{counted, printable, printable_lines};
use anstyle::Style;

pub fn human(bisection: &Bisection, detail: Detail) -> String {
    let blocks = bisection.entries.iter().map(|finding| block(finding, detail));
    let blocks = bisection.message.iter().map(|message| printable_lines(message) + "\n").chain(blocks);
    Vec::from_iter(blocks).join("\n")
}

fn block(finding: &Finding, detail: Detail) -> String {
    let name = format!("{STRONG}{}{STRONG:#}", printable(&finding.name));
    let mut text = match (&finding.commits[..], &finding.message) {
        ([commit], None) => {
            format!(
                "{name}: {STRONG}{}{STRONG:#} is the first commit that {}\n  {}\n",
                commit.id,
                finding.criterion,
                printable(&commit.subject)
            )
        }
        (commits, message) => {
            let mut text = format!("{name}: {}\n", printable_lines(message.as_deref().unwrap_or_default()));
            if !commits.is_empty() {
                text += &format!(
                    "the first that {} is one of {}:\n",
                    finding.criterion,
                    counted(commits.len() as u64, "commit")
                );
            }
            text.extend(
                commits
                    .iter()
                    .map(|commit| format!("  {} {}\n", short_id(&commit.id), printable(&commit.subject))),
            );
            text
        }
    };
    if let Some(comparison) = &finding.comparison {
        let mut comparison = Report::clone(comparison);
        comparison.entries.iter_mut().for_each(|entry| entry.introduced_by = None);
        text += &format!("\n{}", human::report(&comparison, Detail { quiet: false, ..detail }));
    }
    if let Some(diff) = &finding.diff {
        text += "\n";
        for line in printable_lines(diff).lines() {
            let style = [('+', GOOD), ('-', BAD)].into_iter().find(|(sign, _)| line.starts_with(*sign));
            let style = style.map_or(Style::new(), |(_, style)| style);
            text += &format!("{style}{line}{style:#}\n");
        }
    }
    text
}
