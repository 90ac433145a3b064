//! The saved form of a report. One that is read may be damaged, foreign or from a later release.

use super::{Combination, Demands, EntryReport, Report, SCHEMA, Status, judge};
use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::semver::Version;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

const MOST_BYTES: u64 = 256 << 20;
const RELEASE: &str = env!("CARGO_PKG_VERSION");

// `remote = "Self"` makes the derived code inherent functions, which these two wrap.
// https://serde.rs/container-attrs.html#remote
impl Serialize for Report {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        Report::serialize(&self.with_problem_rows(), output)
    }
}

impl<'de> Deserialize<'de> for Report {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut report = Report::deserialize(input)?;
        if !report.merge_problems.is_empty() {
            report.entries.retain(|entry| !entry.is_problem_row);
        }
        for entry in report.entries.iter_mut().filter(|entry| entry.settings.matrix.is_none()) {
            entry.settings.matrix = Combination::in_name(&entry.name);
        }
        Ok(report)
    }
}

/// The one field that every schema has.
#[derive(Deserialize)]
struct Schema {
    schema: u32,
}

/// The fields of schema 1 that say whether this release can read the rest.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    tool: String,
    #[serde(default)]
    demands: BTreeMap<String, Value>,
}

/// A report that is refused for being newer than this release, and not for being damaged.
#[derive(Debug)]
struct NeedsUpgrade(String);

impl std::fmt::Display for NeedsUpgrade {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}; upgrade cargo-zeroalloc", self.0)
    }
}

pub fn read(path: &Path) -> Result<Report> {
    let name = path.display();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("could not read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "{name} is larger than the limit of {} MiB for a report; `--partition` makes smaller ones",
        MOST_BYTES >> 20
    );
    match parse(&bytes) {
        Ok(report) => Ok(Report { file: Some(name.to_string()), ..report }),
        Err(error) if error.is::<NeedsUpgrade>() => bail!("cannot use {name} as a report: {error}"),
        Err(error) => bail!(
            "cannot use {name} as a report: {error:#}\nhelp: `cargo zeroalloc check --report FILE` writes one"
        ),
    }
}

pub fn parse(bytes: &[u8]) -> Result<Report> {
    // A shell's `>` may have saved it as UTF-16.
    let text = zeroalloc_config::decode(bytes).text;
    let Schema { schema } = serde_json::from_str(&text)?;
    if schema > SCHEMA {
        bail!(NeedsUpgrade(format!("it has schema {schema}, and this release reads {SCHEMA}")));
    }
    let Header { tool, demands } = serde_json::from_str(&text)?;
    // Other fields that are unknown can be ignored. To ignore a demand could turn a failure into a pass.
    let known = serde_json::to_value(Demands::default())?;
    for (demand, value) in demands {
        if known.get(&demand).is_none() && !matches!(value, Value::Null | Value::Bool(false)) {
            bail!(NeedsUpgrade(format!("it demands `{demand}`, which release {RELEASE} does not know")));
        }
    }
    let report: Report = serde_json::from_str(&text).map_err(|error| explain(error, &tool))?;
    if let Some(entry) = report.entries.iter().find(|entry| passes_without_grounds(entry)) {
        bail!("entry `{}` passes without figures that would let it", entry.name);
    }
    // Statuses are derived again from their grounds, which would turn this one into a pass.
    if let Some(entry) = report.entries.iter().find(|entry| fails_without_grounds(entry, report.demands)) {
        let reason = format!("entry `{}` fails for no reason that release {RELEASE} knows", entry.name);
        if is_later_release(&tool) {
            bail!(NeedsUpgrade(reason));
        }
        bail!(reason);
    }
    Ok(report)
}

/// Whether `tool`, the version in a report, is newer than this one.
pub fn is_later_release(tool: &str) -> bool {
    match (Version::parse(tool), Version::parse(RELEASE)) {
        (Ok(theirs), Ok(ours)) => theirs > ours,
        _ => false,
    }
}

/// Why a report does not fit this release's types.
fn explain(error: serde_json::Error, tool: &str) -> anyhow::Error {
    // Serde has no kind of error for this, only these words. It covers every enum, at any depth.
    let said = error.to_string();
    let unknown = said.strip_prefix("unknown variant `").and_then(|rest| rest.split_once("`, expected"));
    let reason = match unknown {
        Some((value, _)) => format!("it has the value `{value}`, which release {RELEASE} does not know"),
        None if is_later_release(tool) => format!("it is from release {tool}, and this is {RELEASE}"),
        None => return error.into(),
    };
    anyhow::Error::msg(NeedsUpgrade(reason))
}

fn fails_without_grounds(entry: &EntryReport, demands: Demands) -> bool {
    entry.status == Status::Fail && !judge::has_grounds_to_fail(entry, demands)
}

fn passes_without_grounds(entry: &EntryReport) -> bool {
    entry.status == Status::Pass
        && (entry.host.is_none() || entry.has_no_calls() || !entry.violations.is_empty())
}
