//! The manifest as it is stored. Users keep archives, so these types only ever gain fields, each with a
//! default, and the working types in `suite` are free to change.
//!
//! | Format | Difference |
//! |---|---|
//! | 1 | Its binaries speak protocol 1, and a rejected entry has only its rendered message. |
//! | 2 | Each harness names its protocol, a rejected entry has its problems in parts, and entries may watch. |

use crate::report::{Provenance, Settings};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

pub const FORMAT: u32 = 2;
pub const DAMAGED: &str = "it is cut short, damaged or no archive at all";
pub const UPGRADE: &str = "upgrade cargo-zeroalloc here";

#[derive(Serialize, Deserialize)]
pub struct StoredManifest {
    pub format: u32,
    pub suite: StoredSuite,
    pub base: Option<StoredRevision>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSuite {
    pub file: StoredFile,
    pub root: PathBuf,
    /// The report's own type, which its schema keeps stable.
    pub provenance: Provenance,
    /// Each package's folder, and whether it is the user's own.
    pub packages: BTreeMap<PathBuf, bool>,
    pub entries: BTreeMap<String, StoredEntry>,
}

/// The file of entries, as text: every later release reads that.
#[derive(Serialize, Deserialize)]
pub struct StoredFile {
    pub path: PathBuf,
    pub name: String,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct StoredEntry {
    pub package: Option<String>,
    pub profile: String,
    pub target: Option<String>,
    /// An entry that has programs has none.
    pub harness: Option<Result<StoredHarness, StoredUnbuilt>>,
    #[serde(default)]
    pub programs: Vec<StoredProgram>,
    pub watched: Option<StoredWatched>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredProgram {
    pub harness: StoredHarness,
    pub name: String,
    pub flag: String,
    pub framework: StoredFramework,
    pub children: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StoredFramework {
    Libtest,
    LikeLibtest,
    None,
}

#[derive(Serialize, Deserialize)]
pub struct StoredWatched {
    pub functions: Vec<StoredFunction>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredFunction {
    pub id: u64,
    pub path: String,
    pub file: PathBuf,
    pub shifts: Vec<StoredShift>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredShift {
    pub line: u32,
    pub column: u32,
    pub by: i32,
}

#[derive(Serialize, Deserialize)]
pub enum StoredUnbuilt {
    /// Format 1's form of `Faulty`.
    Rejected(String),
    Faulty {
        problems: Vec<StoredProblem>,
        output: Option<String>,
    },
    Failed(String),
    Skipped(String),
}

#[derive(Serialize, Deserialize)]
pub struct StoredProblem {
    pub message: String,
    /// Byte ranges of the file's text, with their labels.
    pub places: Vec<(Range<usize>, String)>,
    pub suggestion: Option<String>,
    pub helps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredHarness {
    pub binary: StoredBinary,
    pub stamp: String,
    /// Format 1 has none, and means protocol 1.
    pub protocol: Option<u32>,
    pub number: usize,
    pub source: StoredSource,
    pub counter: StoredCounter,
    pub preload: Option<PathBuf>,
    pub device_probe: Option<PathBuf>,
    pub launch: StoredLaunch,
    pub is_optimised: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredCounter {
    Libc,
    Rust,
}

#[derive(Serialize, Deserialize)]
pub struct StoredBinary {
    pub path: PathBuf,
    pub checksum: u32,
    pub allocator_crate: Option<String>,
}

/// An entry's generated source, with its map back to the file.
#[derive(Serialize, Deserialize)]
pub struct StoredSource {
    pub text: String,
    pub snippets: Vec<(Range<usize>, StoredSnippet)>,
    pub keys: Vec<(Range<usize>, Range<usize>)>,
    pub call: Range<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSnippet {
    pub text: String,
    /// Sorted pairs of an offset in the text and its offset in the file, from the text's start.
    pub anchors: Vec<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredLaunch {
    pub folder: PathBuf,
    pub variables: Vec<StoredVariable>,
    pub library_folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredVariable {
    pub name: String,
    pub value: String,
    pub force: bool,
    #[serde(default)]
    pub is_path: bool,
}

#[derive(Serialize, Deserialize)]
pub struct StoredRevision {
    pub commit: String,
    pub suites: Result<Vec<StoredSuite>, String>,
    pub listed: Vec<StoredListing>,
}

/// An entry of the base's own file.
#[derive(Serialize, Deserialize)]
pub struct StoredListing {
    pub name: String,
    pub iterations: u64,
    /// The report's own type, which its schema keeps stable.
    pub settings: Settings,
}

impl StoredManifest {
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let Version { format } = serde_json::from_slice(json).ok().context(DAMAGED)?;
        ensure!(format <= FORMAT, "it has format {format}, and this release reads {FORMAT}; {UPGRADE}");
        // The archive's checksum finds damage, so what does not fit the types is a later release's.
        match serde_json::from_slice(json) {
            Ok(manifest) => Ok(manifest),
            Err(_) => bail!("it holds something that this release does not know; {UPGRADE}"),
        }
    }
}
