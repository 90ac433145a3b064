//! What the Action adds to a saved report, for the job that comments with it later.

use crate::context::{Context, is_commit_id};
use serde::{Deserialize, Serialize};

/// What a report was measured for. In a report from another job, these are claims to check, not facts.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    pub pull_request: Option<u64>,
    pub head: Option<String>,
    /// A commit in which the report's line numbers hold.
    pub lines_of: Option<String>,
}

/// A report as the Action saves it, with the stamp as one more field.
#[derive(Serialize, Deserialize)]
pub struct Stamped<R> {
    #[serde(flatten)]
    pub report: R,
    #[serde(default)]
    pub action: Stamp,
}

impl Stamp {
    /// What a path in the repository is appended to, to make a permalink.
    pub fn file_links(&self, context: &Context) -> Option<String> {
        let commit = self.lines_of.as_ref()?;
        if !is_commit_id(commit) || context.repository.is_empty() {
            return None;
        }
        Some(format!("{}/{}/blob/{commit}", context.server_url, context.repository))
    }
}
