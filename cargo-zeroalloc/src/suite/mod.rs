//! The result of building: all that is needed to run entries and to read their stacks, without Cargo.

mod entry_source;
pub mod generated;
mod packages;
mod revision;
mod unbuilt;
mod watched;

pub use entry_source::EntrySource;
pub use packages::PackageFolders;
pub use revision::Revision;
pub use unbuilt::{Rejected, Unbuilt};
pub use watched::{Framework, Program, Shift, Watched, WatchedFunction};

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
    /// The features that the command line added to each entry's own.
    pub added_features: Vec<String>,
}

pub struct BuiltEntry {
    pub package: Option<String>,
    pub profile: String,
    pub target: Option<String>,
    pub watched: Option<Watched>,
    pub binaries: Result<Binaries, Unbuilt>,
}

/// What runs when an entry is measured.
pub enum Binaries {
    Harness(Box<Harness>),
    /// What `run` builds. There is at least one.
    Programs(Vec<Program>),
}

impl BuiltEntry {
    pub fn programs(&self) -> &[Program] {
        match &self.binaries {
            Ok(Binaries::Programs(programs)) => programs,
            _ => &[],
        }
    }

    /// Each binary that the tool starts for the entry.
    pub fn harnesses(&self) -> impl Iterator<Item = &Harness> {
        let own = if let Ok(Binaries::Harness(harness)) = &self.binaries { Some(&**harness) } else { None };
        own.into_iter().chain(self.programs().iter().map(|program| &program.harness))
    }
}

/// A binary that measures an entry, and what goes with it.
#[derive(Clone)]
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

impl Harness {
    /// The same for another binary of its build, such as a program that a test starts.
    pub fn with_binary_at(&self, path: PathBuf) -> Self {
        Self { binary: Binary { path, ..self.binary.clone() }, ..self.clone() }
    }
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

/// A variable that Cargo sets, by itself or from its [`[env]`](https://doc.rust-lang.org/cargo/reference/config.html#env) table.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub force: bool,
    /// Whether it names a file of the build, which an archive has elsewhere.
    pub is_path: bool,
}

impl Suite {
    /// Where a file that the build named is now.
    pub fn locate(&self, path: &Path) -> PathBuf {
        match &self.mount {
            Some(mount) => mount.join(files::without_root(path)),
            None => path.to_owned(),
        }
    }

    /// What the build called a file that is here now.
    pub fn as_built(&self, path: &Path) -> PathBuf {
        let mount = self.mount.as_ref().and_then(|mount| files::real_path(mount).ok());
        match mount.and_then(|mount| path.strip_prefix(mount).ok()) {
            Some(below) => Path::new(std::path::MAIN_SEPARATOR_STR).join(below),
            None => path.to_owned(),
        }
    }

    /// The source file that a PDB file names so. A crate that was compiled from copies has paths relative to the
    /// workspace, which the linker has put at the root of the disk.
    pub fn source_in_pdb(&self, recorded: &str) -> PathBuf {
        let recorded = files::normalise(Path::new(recorded));
        let in_workspace = self.root.join(files::without_root(&recorded));
        let is_relative = !self.packages.has(&recorded) && self.locate(&in_workspace).is_file();
        if is_relative { in_workspace } else { recorded }
    }

    /// The file of entries, relative to the workspace.
    pub fn file_name(&self) -> String {
        files::relative(&self.file.path, &self.root)
    }

    /// Whether the entry was asked for, and does not fit this workspace.
    pub fn rejects(&self, name: &str) -> bool {
        self.entries.get(name).is_some_and(|built| matches!(built.binaries, Err(Unbuilt::Rejected(_))))
    }
}
