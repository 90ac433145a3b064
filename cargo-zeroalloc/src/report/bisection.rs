//! The result of `bisect`. Its JSON form is stored, as a report's is.

use super::{Commit, Report};
use serde::{Deserialize, Serialize};

/// The searches for all entries. `first_bad` and `candidates` repeat those of the first.
#[derive(Serialize, Deserialize)]
pub struct Bisection {
    pub schema: u32,
    pub first_bad: Option<String>,
    pub candidates: Vec<String>,
    /// Why there are no entries.
    pub message: Option<String>,
    pub entries: Vec<EntryBisection>,
}

/// The search for one entry.
#[derive(Default, Serialize, Deserialize)]
pub struct EntryBisection {
    pub name: String,
    pub outcome: Outcome,
    pub first_bad: Option<String>,
    /// Newest first. Empty once one commit is found.
    pub candidates: Vec<String>,
    /// The first bad commit or the candidates, with their subjects.
    pub commits: Vec<Commit>,
    pub criterion: String,
    pub message: Option<String>,
    /// The entry at the first bad commit, against its parent.
    pub comparison: Option<Report>,
    pub diff: Option<String>,
}

/// How a search ended, from best to worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Found,
    Candidates,
    /// The time ran out before a good end was found, so there is no range to list.
    TimeLimit,
    #[default]
    NoChange,
    Error,
}
