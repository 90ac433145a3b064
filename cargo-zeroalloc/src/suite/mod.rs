//! The result of building: all that is needed to run entries and to read their stacks, without Cargo.
//!
//! An archive stores these types, so fields are only ever added, each with a default.

mod entry_source;
pub mod generated;
mod packages;

use crate::support::files;
pub use entry_source::EntrySource;
pub use packages::PackageFolders;

use crate::project::EntryFile;
use crate::report::Provenance;

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use zeroalloc_config::Counter;

#[derive(Serialize, Deserialize)]
pub struct Suite {
    pub file: EntryFile,
    /// The workspace's root, as debug information names it.
    pub root: PathBuf,
    pub provenance: Provenance,
    pub packages: PackageFolders,
    /// By name. An entry that was not asked for is absent.
    pub entries: BTreeMap<String, BuiltEntry>,
    /// In an unpacked archive, the folder that stands for the builder's file system.
    #[serde(skip)]
    pub mount: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct BuiltEntry {
    pub package: Option<String>,
    pub profile: String,
    pub target: Option<String>,
    pub harness: Result<Harness, Unbuilt>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Unbuilt {
    /// The entry does not fit this workspace.
    Rejected(String),
    /// The workspace, or the harness, does not build.
    Failed(String),
    Skipped(String),
}

#[derive(Serialize, Deserialize)]
pub struct Harness {
    pub binary: Binary,
    pub stamp: String,
    /// The version of the protocol that the binary speaks. One from an archive may be older than this tool.
    #[serde(default = "first_protocol")]
    pub protocol: u32,
    /// The entry's number in the binary.
    pub number: usize,
    pub source: EntrySource,
    pub counter: Counter,
    /// The libc counter, when it is the one in use.
    pub preload: Option<PathBuf>,
    pub device_probe: Option<PathBuf>,
    pub launch: Launch,
    pub is_optimised: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Binary {
    pub path: PathBuf,
    pub checksum: u32,
    /// The crate that declares a global allocator, if one does.
    pub allocator_crate: Option<String>,
}

/// How `cargo run` would start the binary.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    /// Cargo's configured runner and its arguments. It belongs to the machine that builds.
    #[serde(skip)]
    pub runner: Vec<std::ffi::OsString>,
    pub folder: PathBuf,
    pub variables: Vec<Variable>,
    pub library_folders: Vec<PathBuf>,
}

/// From Cargo's `[env]`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub force: bool,
}

fn first_protocol() -> u32 {
    1
}

impl Unbuilt {
    pub fn message(&self) -> &str {
        let (Self::Rejected(message) | Self::Failed(message) | Self::Skipped(message)) = self;
        message
    }
}

impl Suite {
    /// Where a file that the build named is now.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.mount.as_ref().map_or_else(|| path.to_owned(), |mount| mount.join(files::without_root(path)))
    }

    /// The file of entries, relative to the workspace.
    pub fn file_name(&self) -> String {
        files::relative(&self.file.path, &self.root)
    }
}
