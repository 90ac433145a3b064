//! What `prove` found.

use super::Site;
use super::causes::obstacles;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub verdict: ProofVerdict,
    /// How many copies of the code were read: 1 for a snippet, and one for each instance of a watched function
    /// in each binary.
    pub instances: u64,
    /// Whether paths that can only end in a panic were followed.
    pub includes_panics: bool,
    /// Whether the proof is about frees too, as it is where the entry limits them to 0.
    pub includes_frees: bool,
    /// The same for system calls and locks.
    pub includes_syscalls: bool,
    /// Where the call can do what the proof is about. Each site has its shortest call chain for a stack,
    /// and no figures.
    pub sites: Vec<Site>,
    /// The lines of `sites`, as `file:line`, that allocated in the warm-up and in no measured call.
    pub warmup_only: Vec<String>,
    /// Where the analysis could not go on. Each one's `cause` says why.
    pub obstacles: Vec<Site>,
    /// The functions that `allow` and `trust` left out.
    pub assumptions: Vec<String>,
    /// The functions that calls through trait objects and function pointers were followed to.
    pub implementations: Vec<String>,
    /// The single calls that `trust` left out.
    pub vouched_calls: Vec<WrittenCall>,
    /// The patterns of `trust` that left nothing out.
    pub unused_trust: Vec<String>,
}

/// One call in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenCall {
    /// The function that it is written in, without generics or closures.
    pub function: String,
    /// As it is written, such as `self.log.push`.
    pub callee: String,
    pub file: String,
    pub line: u32,
}

impl WrittenCall {
    /// What stands between the function and the callee in a pattern of `trust`.
    pub const ARROW: &str = "->";

    pub fn pattern(&self) -> String {
        format!("{} {} {}", self.function, Self::ARROW, self.callee)
    }

    /// Whether the site's stack passes through this call's line.
    pub fn leads_to(&self, site: &Site) -> bool {
        site.stack
            .iter()
            .any(|frame| (frame.file.as_ref(), frame.line) == (Some(&self.file), Some(self.line)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProofVerdict {
    Proved,
    Reachable,
    #[default]
    Unknown,
}

impl ProofVerdict {
    /// The verdict on two pieces of code together.
    pub fn or_worse(self, other: Self) -> Self {
        if self == Self::Proved || other == Self::Reachable { other } else { self }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Reachable => "reachable",
            Self::Unknown => "unknown",
        }
    }
}

impl Proof {
    pub fn ran_only_in_warmup(&self, site: &Site) -> bool {
        site.kind.is_on_host() && site.place().is_some_and(|place| self.warmup_only.contains(&place))
    }

    /// Whether the analysis found nothing, so that the run must show nothing either.
    pub fn is_clean(&self) -> bool {
        let is_all_trusted = self.sites.is_empty()
            && matches!(&self.obstacles[..], [only] if only.cause == obstacles::NOTHING_LEFT.id);
        self.verdict == ProofVerdict::Proved || is_all_trusted
    }

    /// The figure that `prove = true` limits to 0.
    pub fn objections(&self) -> u64 {
        let listed = (self.sites.len() + self.obstacles.len()) as u64;
        if self.verdict == ProofVerdict::Proved { 0 } else { listed.max(1) }
    }
}
