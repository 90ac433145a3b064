//! The result of a run, as one plain value. Its JSON form is a stored format: fields are only ever
//! added, and each added one has a default.

pub mod bisection;
pub mod bless;
pub mod causes;
mod combination;
pub mod compare;
mod cross_check;
pub mod device;
mod entry;
mod fault;
pub mod function_name;
mod host;
pub mod judge;
mod loosened;
pub mod merge;
pub mod metric;
pub mod movement;
mod place;
pub mod proof;
pub mod scan;
mod settings;
mod site;
pub mod stored;
mod test_run;
mod timing;

pub use crate::support::git::{Commit, short_id};
pub use combination::Combination;
pub use compare::{Base, Baseline, Change, SiteChange};
pub use device::Device;
pub use entry::{EntryReport, Excess, Status};
pub use fault::Fault;
pub use host::{Host, SomeCalls, Spread};
pub use place::{COMMAND_LINE, Place};
pub use proof::{Proof, ProofVerdict};
pub use settings::{Fixed, Settings};
pub use site::{Code, Frame, Kind, Site, Thread};
pub use test_run::TestRun;
pub use timing::{Histogram, Timing};

use merge::MergeProblem;
use serde::{Deserialize, Serialize};

pub const SCHEMA: u32 = 1;

/// The results of a run, or of several that were merged. [`stored`] completes its serialisation.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Report {
    pub schema: u32,
    /// The version of this tool.
    #[serde(default)]
    pub tool: String,
    #[serde(flatten)]
    pub provenance: Provenance,
    #[serde(default)]
    pub demands: Demands,
    /// Whether a filter left entries of the file out.
    #[serde(default)]
    pub filtered: bool,
    pub partition: Option<Part>,
    pub base: Option<Baseline>,
    /// Why the reports that were merged into this one do not make one whole.
    #[serde(default)]
    pub merge_problems: Vec<MergeProblem>,
    /// What a reader should know about the whole report.
    #[serde(default)]
    pub notes: Vec<String>,
    pub entries: Vec<EntryReport>,
    /// The file that the report was read from.
    #[serde(skip)]
    pub file: Option<String>,
}

/// One of several reports that together cover a selection of entries.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// Counted from 1.
    pub index: u32,
    pub count: u32,
    /// The same in every part of one selection.
    pub selection: String,
}

/// What was measured.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub commit: Option<String>,
    /// Whether tracked files differed from the commit.
    pub dirty: bool,
    /// The first line of `rustc -V`.
    pub toolchain: String,
    /// The workspace's folder within its repository. Paths in the report start from there.
    pub workspace: String,
}

/// Flags that the exit status depends on. They are stored so that a saved report has the same one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Demands {
    pub device: bool,
    pub no_slack: bool,
    pub no_increase: bool,
    pub no_warnings: bool,
}

impl Demands {
    /// The demands that either makes.
    pub fn union(self, other: Self) -> Self {
        Self {
            device: self.device || other.device,
            no_slack: self.no_slack || other.no_slack,
            no_increase: self.no_increase || other.no_increase,
            no_warnings: self.no_warnings || other.no_warnings,
        }
    }
}

impl Report {
    /// Whether the file of entries may have some that this report lacks.
    pub fn is_partial(&self) -> bool {
        self.filtered
            || self.partition.is_some()
            || self.merge_problems.iter().any(|problem| matches!(problem, MergeProblem::MissingPart { .. }))
            || self.entries.iter().any(EntryReport::is_error_of_run)
    }

    /// How many entries have this status. Removed entries have none.
    pub fn count(&self, status: Status) -> usize {
        self.entries.iter().filter(|entry| entry.status == status && !entry.is_removed()).count()
    }
}
