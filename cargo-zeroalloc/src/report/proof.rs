//! What `prove` found.

use super::Site;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub verdict: ProofVerdict,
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

    /// The figure that `prove = true` limits to 0.
    pub fn objections(&self) -> u64 {
        let listed = (self.sites.len() + self.obstacles.len()) as u64;
        if self.verdict == ProofVerdict::Proved { 0 } else { listed.max(1) }
    }
}
