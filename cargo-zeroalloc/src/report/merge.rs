//! Joins saved reports, and records whatever makes the whole incomplete or ambiguous.

use super::{Demands, EntryReport, Report, Status, short_id, stored};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// A damaged report can claim any number of parts.
const MOST_NAMED_PARTS: usize = 100;

/// Why merged reports do not make one whole. A report that has one never holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "problem", rename_all = "kebab-case")]
pub enum MergeProblem {
    /// `among_other_splits` is whether other reports split another selection, or split it otherwise.
    MissingPart {
        index: u32,
        count: u32,
        among_other_splits: bool,
    },
    DoubledPart {
        index: u32,
        count: u32,
    },
    DoubledEntry {
        name: String,
    },
    DifferentCommits {
        commits: Vec<String>,
    },
}

impl MergeProblem {
    /// The problem as a row in error.
    fn row(&self) -> EntryReport {
        let (name, message) = match self {
            Self::MissingPart { index, count, among_other_splits } => {
                let mut message = "this part is missing".to_owned();
                if *among_other_splits {
                    message += "; the other reports split another selection, or into another number of parts";
                }
                (format!("partition {index}/{count}"), message + "\nhelp: give the report of every part")
            }
            Self::DoubledPart { index, count } => (
                format!("partition {index}/{count}"),
                "this part is doubled\nhelp: give each part once".to_owned(),
            ),
            Self::DoubledEntry { name } => {
                (name.clone(), "this entry is doubled: more than one report measures it".to_owned())
            }
            Self::DifferentCommits { commits } => (
                "reports".to_owned(),
                format!("they are of different commits ({}); `--baseline` compares two", commits.join(", ")),
            ),
        };
        EntryReport { name, status: Status::Error, message: Some(message), ..EntryReport::default() }
    }
}

impl Report {
    /// The report as it is shown and saved, with a row in error for each problem of its merge.
    ///
    /// A reader that knows only entries, such as a test dashboard or the first release, then sees no pass.
    pub fn with_problem_rows(&self) -> Cow<'_, Self> {
        if self.merge_problems.is_empty() || self.entries.iter().any(|entry| entry.is_problem_row) {
            return Cow::Borrowed(self);
        }
        let mut report = self.clone();
        for problem in &self.merge_problems {
            // A doubled entry has its own row.
            if !matches!(problem, MergeProblem::DoubledEntry { .. }) {
                report.entries.push(EntryReport { is_problem_row: true, ..problem.row() });
            }
        }
        Cow::Owned(report)
    }
}

pub fn merge(parts: Vec<Report>) -> Report {
    let mut merged = Report {
        demands: parts.iter().map(|part| part.demands).fold(Demands::default(), Demands::union),
        filtered: parts.iter().any(|part| part.filtered),
        partition: None,
        base: parts.iter().find_map(|part| part.base.clone()),
        merge_problems: parts.iter().flat_map(|part| part.merge_problems.clone()).collect(),
        notes: parts.iter().flat_map(|part| part.notes.clone()).chain(uneven_sources(&parts)).collect(),
        entries: Vec::new(),
        ..parts.first().cloned().unwrap_or_default()
    };
    if let Some(later) = parts.iter().find(|part| stored::is_later_release(&part.tool)) {
        merged.tool = later.tool.clone();
    }
    merged.provenance.dirty = parts.iter().any(|part| part.provenance.dirty);
    merged.merge_problems.extend(part_problems(&parts));
    merged.merge_problems.extend(different_commits(&parts));

    let mut positions = BTreeMap::new();
    for entry in parts.into_iter().flat_map(|part| part.entries) {
        let position = *positions.entry(entry.name.clone()).or_insert(merged.entries.len());
        match merged.entries.get_mut(position) {
            None => merged.entries.push(entry),
            // A runner with a GPU measures what one without had to skip.
            Some(_) if entry.status == Status::Skipped => {}
            Some(earlier) if earlier.status == Status::Skipped => *earlier = entry,
            Some(earlier) => {
                let problem = MergeProblem::DoubledEntry { name: entry.name };
                *earlier = EntryReport { settings: entry.settings, ..problem.row() };
                merged.merge_problems.push(problem);
            }
        }
    }
    merged
}

fn different_commits(parts: &[Report]) -> Option<MergeProblem> {
    let commits: BTreeSet<_> = parts.iter().filter_map(|part| part.provenance.commit.as_deref()).collect();
    if commits.len() < 2 {
        return None;
    }
    let commits = commits.into_iter().map(|commit| short_id(commit).to_owned()).collect();
    Some(MergeProblem::DifferentCommits { commits })
}

/// The parts that are missing or doubled, in each way that the reports split their entries.
fn part_problems(reports: &[Report]) -> Vec<MergeProblem> {
    let mut splits = BTreeMap::<_, BTreeMap<u32, u32>>::new();
    for part in reports.iter().filter_map(|report| report.partition.as_ref()) {
        let copies = splits.entry((part.count, &part.selection)).or_default();
        *copies.entry(part.index).or_default() += 1;
    }
    let among_other_splits = splits.len() > 1;
    let mut problems = Vec::new();
    for (&(count, _), copies) in &splits {
        let problem = |index| match copies.get(&index) {
            None => Some(MergeProblem::MissingPart { index, count, among_other_splits }),
            Some(1) => None,
            Some(_) => Some(MergeProblem::DoubledPart { index, count }),
        };
        problems.extend((1..=count).filter_map(problem).take(MOST_NAMED_PARTS));
    }
    problems
}

/// A note for each of several parts that has uncommitted changes, or another toolchain than the first.
fn uneven_sources(parts: &[Report]) -> Vec<String> {
    let mut notes = Vec::new();
    if parts.len() < 2 {
        return notes;
    }
    let mut first_toolchain = None;
    for (position, part) in parts.iter().enumerate() {
        let (name, toolchain) = (name_of(part, position), &part.provenance.toolchain);
        if part.provenance.dirty {
            notes.push(format!("{name} is dirty: it was measured with uncommitted changes"));
        }
        match &first_toolchain {
            _ if toolchain.is_empty() => {}
            None => first_toolchain = Some((name, toolchain)),
            Some((first, usual)) if *usual != toolchain => {
                notes.push(format!("{name} has the toolchain `{toolchain}`, but {first} has `{usual}`"));
            }
            Some(_) => {}
        }
    }
    notes
}

/// `` `b.json` (partition 2/3) ``, or as much of it as is known.
fn name_of(report: &Report, position: usize) -> String {
    let name = match &report.file {
        Some(file) => format!("`{file}`"),
        None => format!("report {}", position + 1),
    };
    match &report.partition {
        Some(part) => format!("{name} (partition {}/{})", part.index, part.count),
        None => name,
    }
}
