//! Written apart from the tool's own types, so that a renamed field breaks a test.

use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Error,
    Skipped,
}

#[derive(Debug, Deserialize)]
pub struct Entry {
    pub name: String,
    pub status: Status,
    pub message: Option<String>,
    pub iterations: u64,
    pub counters: Vec<String>,
    pub violations: Vec<Violation>,
    pub slack: Vec<Violation>,
    pub host: Option<Host>,
    pub device: Option<Device>,
    pub sites: Vec<Site>,
    #[serde(default)]
    pub free_sites: Vec<Site>,
    #[serde(default)]
    pub syscall_sites: Vec<Site>,
    pub seeds: Option<u64>,
    pub allowed_sites: Vec<Site>,
    pub first_call_sites: Vec<Site>,
    pub warmup_sites: Vec<Site>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub change: Option<String>,
    pub base: Option<Base>,
    pub site_changes: Vec<SiteChange>,
    pub loosened: Vec<String>,
    pub verdict: Option<Verdict>,
    pub proof: Option<Proof>,
    pub timing: Option<Timing>,
    pub calls: Option<u64>,
    #[serde(default)]
    pub tests: Vec<TestRun>,
}

#[derive(Debug, Deserialize)]
pub struct TestRun {
    pub name: String,
    pub calls: u64,
    pub allocs: u64,
    pub syscalls: Option<u64>,
    pub command: String,
}

#[derive(Debug, Deserialize)]
pub struct Timing {
    pub min_ns: f64,
    pub median_ns: f64,
    pub samples: u64,
    pub calls_per_sample: u64,
    pub clock_per_call: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Proved,
    Reachable,
    Unknown,
}

#[derive(Debug, Deserialize)]
pub struct Proof {
    pub verdict: Verdict,
    pub sites: Vec<Site>,
    pub obstacles: Vec<Site>,
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub implementations: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Base {
    pub status: Status,
    pub host: Option<Host>,
}

#[derive(Debug, Deserialize)]
pub struct SiteChange {
    pub change: String,
    pub cause: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Violation {
    pub budget: String,
    pub limit: u64,
    pub measured: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Spread {
    pub total: u64,
    pub max: u64,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Host {
    pub allocs: Spread,
    pub reallocs: Spread,
    pub bytes: Spread,
    pub frees: Spread,
    pub allocating_calls: u64,
    pub first_call_allocs: u64,
    pub other_thread_allocs: Option<u64>,
    pub leaked_bytes: Option<u64>,
    pub peak_live_bytes: Option<u64>,
    pub largest_bytes: Option<u64>,
    pub syscalls: Option<Spread>,
    pub warmup_allocs: Option<u64>,
    pub warmup_caller_allocs: Option<u64>,
    #[serde(default)]
    pub earliest_allocating_warmup_calls: Vec<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Device {
    pub probe: String,
    pub allocs: Option<Spread>,
    pub bytes: Option<Spread>,
    pub frees: Option<Spread>,
    pub syncs: Option<Spread>,
    pub copied_bytes: Option<Spread>,
    pub leaked_bytes: Option<u64>,
    pub by_kind: BTreeMap<String, Amount>,
    pub by_gpu: BTreeMap<String, Amount>,
    pub copied_by_direction: BTreeMap<String, Spread>,
    pub driver_mallocs: Option<u64>,
    pub sites: Vec<Site>,
}

#[derive(Debug, Deserialize)]
pub struct Amount {
    pub allocs: Spread,
    pub bytes: Spread,
}

#[derive(Debug, Deserialize)]
pub struct Site {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: String,
    pub allocs: u64,
    pub bytes: u64,
    pub cause: String,
    #[serde(default)]
    pub help: String,
    pub stack: Vec<Frame>,
    pub thread: String,
    pub kind: String,
    pub smallest: u64,
    pub largest: u64,
    pub temporary: u64,
    pub leaked_bytes: Option<u64>,
    pub caveat: Option<String>,
    pub seen: Option<bool>,
    pub count: Option<u64>,
    pub syscall: Option<String>,
    pub dropped: Option<String>,
    #[serde(default)]
    pub allocated_at: Vec<Frame>,
}

#[derive(Debug, Deserialize)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Report {
    #[track_caller]
    pub fn entry(&self, name: &str) -> &Entry {
        self.entries.iter().find(|entry| entry.name == name).unwrap_or_else(|| panic!("no entry `{name}`"))
    }

    #[track_caller]
    pub fn host(&self, name: &str) -> &Host {
        self.entry(name).host()
    }

    #[track_caller]
    pub fn device(&self, name: &str) -> &Device {
        let entry = self.entry(name);
        entry.device.as_ref().unwrap_or_else(|| panic!("{entry:#?}"))
    }

    /// The entry is in error, has no figures, and its message holds each text.
    #[track_caller]
    pub fn assert_error(&self, name: &str, texts: &[&str]) {
        let entry = self.entry(name);
        assert!(entry.status == Status::Error && entry.host.is_none(), "{entry:#?}");
        super::assert_has(entry.message.as_deref().unwrap(), texts);
    }
}

impl Entry {
    #[track_caller]
    pub fn host(&self) -> &Host {
        self.host.as_ref().unwrap_or_else(|| {
            panic!("`{}` was not measured: {}", self.name, self.message.as_deref().unwrap_or_default())
        })
    }
}

impl Site {
    /// `file:line`
    pub fn place(&self) -> String {
        format!(
            "{}:{}",
            self.file.as_deref().unwrap_or("?"),
            self.line.map_or("?".to_owned(), |line| line.to_string())
        )
    }
}
