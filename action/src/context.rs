//! What the runner says about this run.

use anyhow::{Context as _, Result};
use serde::Deserialize;

/// The job's event and `GITHUB_*` variables.
pub struct Context {
    pub event_name: String,
    pub event: Event,
    /// `owner/name`
    pub repository: String,
    pub api_url: String,
    pub server_url: String,
    /// The event's commit. For a pull request, that is the test merge commit.
    pub sha: Option<String>,
    /// The id of this workflow run. Later runs have larger ones.
    pub run_id: u64,
    pub token: Option<String>,
}

/// The few fields that are used, from the payload of any event.
///
/// <https://docs.github.com/en/webhooks/webhook-events-and-payloads>
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub pull_request: Option<PullRequest>,
    pub merge_group: Option<MergeGroup>,
    pub workflow_run: Option<WorkflowRun>,
    /// For a push, the tip of the branch before it.
    pub before: Option<String>,
    pub repository: Option<Repository>,
}

impl Event {
    /// Whether it is of a kind that is compared with a base.
    pub fn has_base(&self) -> bool {
        self.pull_request.is_some() || self.merge_group.is_some() || self.before.is_some()
    }
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub head: Branch,
    #[serde(default)]
    pub base: Branch,
}

#[derive(Default, Deserialize)]
pub struct Branch {
    pub sha: String,
    #[serde(rename = "ref")]
    pub name: Option<String>,
    /// The branch's repository, which is null once a fork is deleted.
    pub repo: Option<Repository>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: Option<String>,
}

#[derive(Deserialize)]
pub struct MergeGroup {
    pub base_sha: String,
}

#[derive(Deserialize)]
pub struct WorkflowRun {
    #[serde(default)]
    pub id: u64,
    pub head_sha: String,
    pub head_branch: Option<String>,
    pub head_repository: Option<Repository>,
}

/// The value of an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Text with the token masked. A token too short to be real would mask ordinary words.
pub fn redact(text: &str) -> String {
    let token = variable("GITHUB_TOKEN").filter(|token| token.len() >= 8);
    token.map_or_else(|| text.to_owned(), |token| text.replace(&token, "***"))
}

/// Whether this is a full SHA-1 or SHA-256 id. All zeros, which stand for no commit, are not.
pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64)
        && text.bytes().all(|digit| digit.is_ascii_hexdigit())
        && text.contains(|digit| digit != '0')
}

fn read_event(path: &str) -> Result<Event> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

impl Context {
    pub fn from_environment() -> Result<Self> {
        let event = match variable("GITHUB_EVENT_PATH") {
            Some(path) => read_event(&path)
                .with_context(|| format!("could not read the event that GITHUB_EVENT_PATH names, {path}"))?,
            None => Event::default(),
        };
        let url =
            |name, usual: &str| variable(name).as_deref().unwrap_or(usual).trim_end_matches('/').to_owned();
        Ok(Self {
            event_name: variable("GITHUB_EVENT_NAME").unwrap_or_default(),
            event,
            repository: variable("GITHUB_REPOSITORY").unwrap_or_default(),
            api_url: url("GITHUB_API_URL", "https://api.github.com"),
            server_url: url("GITHUB_SERVER_URL", "https://github.com"),
            sha: variable("GITHUB_SHA"),
            run_id: variable("GITHUB_RUN_ID").and_then(|id| id.parse().ok()).unwrap_or(0),
            token: variable("GITHUB_TOKEN"),
        })
    }

    /// Whether the job holds secrets and a write token while the code may be a stranger's.
    pub fn is_privileged_over_strangers(&self) -> bool {
        let is_own = |repository: &Repository| repository.full_name.eq_ignore_ascii_case(&self.repository);
        let is_foreign_run = match &self.event.workflow_run {
            Some(run) => !run.head_repository.as_ref().is_some_and(is_own),
            None => false,
        };
        self.event_name == "pull_request_target" || is_foreign_run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct Examples {
        name: String,
        examples: Vec<Box<serde_json::value::RawValue>>,
    }

    #[test]
    #[ignore = "action/checks/run installs the payloads, and runs this"]
    fn published_payloads_parse() {
        let text = std::fs::read(variable("WEBHOOK_EXAMPLES").unwrap()).unwrap();
        let mut parsed = std::collections::BTreeSet::new();
        for Examples { name, examples } in serde_json::from_slice::<Vec<Examples>>(&text).unwrap() {
            for example in examples {
                let event: Event =
                    serde_json::from_str(example.get()).unwrap_or_else(|error| panic!("{name}: {error}"));
                let commit = match name.as_str() {
                    "pull_request" => event.pull_request.map(|pull| pull.base.sha),
                    "merge_group" => event.merge_group.map(|group| group.base_sha),
                    "workflow_run" => event.workflow_run.map(|run| run.head_sha),
                    "push" => event.before,
                    _ => continue,
                };
                assert_eq!(commit.map(|id| id.len()), Some(40), "{name}");
                parsed.insert(name.clone());
            }
        }
        assert_eq!(parsed.len(), 4);
    }
}
