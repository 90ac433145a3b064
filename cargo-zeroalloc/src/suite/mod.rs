//! The result of building: all that is needed to run entries and to read their stacks, without Cargo.

mod entry_source;
pub mod generated;
mod packages;
mod revision;
mod unbuilt;

pub use entry_source::EntrySource;
pub use packages::PackageFolders;
pub use revision::Revision;
pub use unbuilt::{Rejected, Unbuilt};

use crate::project::EntryFile;
use crate::report::Provenance;
use crate::support::files;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use zeroalloc_config::Counter;

/// The built entries of one file.
pub struct Suite {
    pub file: EntryFile,
    /// The workspace's root, as debug information names it.
    pub root: PathBuf,
    pub provenance: Provenance,
    pub packages: PackageFolders,
    /// By name. An entry that was not asked for is absent.
    pub entries: BTreeMap<String, BuiltEntry>,
    /// In an unpacked archive, the folder that stands for the builder's file system.
    pub mount: Option<PathBuf>,
}

pub struct BuiltEntry {
    pub package: Option<String>,
    pub profile: String,
    pub target: Option<String>,
    pub harness: Result<Harness, Unbuilt>,
}

/// The binary that measures an entry, and what goes with it.
pub struct Harness {
    pub binary: Binary,
    /// Identifies the generated code, so that a binary from another build refuses to run.
    pub stamp: String,
    /// The version of the protocol that the binary speaks. One from an archive may be older than this tool.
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

/// A linked harness binary. The rustc wrapper hands it to the tool as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Binary {
    pub path: PathBuf,
    pub checksum: u32,
    /// The crate that declares a global allocator, if one does.
    pub allocator_crate: Option<String>,
}

/// How `cargo run` would start the binary.
#[derive(Clone)]
pub struct Launch {
    /// Cargo's configured runner and its arguments. It belongs to the machine that builds.
    pub runner: Vec<OsString>,
    pub folder: PathBuf,
    pub variables: Vec<Variable>,
    pub library_folders: Vec<PathBuf>,
}

/// A variable from Cargo's [`[env]`](https://doc.rust-lang.org/cargo/reference/config.html#env) table.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub force: bool,
}

impl Suite {
    /// Where a file that the build named is now.
    pub fn locate(&self, path: &Path) -> PathBuf {
        match &self.mount {
            Some(mount) => mount.join(files::without_root(path)),
            None => path.to_owned(),
        }
    }

    /// The file of entries, relative to the workspace.
    pub fn file_name(&self) -> String {
        files::relative(&self.file.path, &self.root)
    }

    /// Whether the entry was asked for, and does not fit this workspace.
    pub fn rejects(&self, name: &str) -> bool {
        self.entries.get(name).is_some_and(|built| matches!(built.harness, Err(Unbuilt::Rejected(_))))
    }
}
