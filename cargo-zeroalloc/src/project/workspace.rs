//! The Cargo workspace, and the configuration that Cargo would use in it.

use crate::report::Provenance;
use crate::support::files;
use crate::support::git;
use crate::support::process;
use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand, Package};
use std::path::{Path, PathBuf};
use std::process::Command;
use zeroalloc_config::Problem;

/// Command-line flags that say how Cargo runs.
#[derive(Clone, Default)]
pub struct CargoFlags {
    pub manifest_path: Option<PathBuf>,
    pub target_dir: Option<PathBuf>,
    pub locked: bool,
    pub offline: bool,
    pub jobs: Option<String>,
    pub rebuild: bool,
}

#[derive(Clone)]
pub struct Workspace {
    pub metadata: Metadata,
    pub config: cargo_config2::Config,
    pub flags: CargoFlags,
    /// Where Cargo runs. It looks from here for its configuration, and rustup for the toolchain.
    pub folder: PathBuf,
    pub rustc: PathBuf,
    /// The output of `rustc -vV`.
    pub rustc_version: String,
}

impl Workspace {
    /// The workspace that holds `folder`, unless the flags name a manifest.
    pub fn load(folder: &Path, flags: &CargoFlags) -> Result<Self> {
        let manifest = flags
            .manifest_path
            .as_ref()
            .map(|path| files::real_path(path).with_context(|| format!("could not find {}", path.display())))
            .transpose()?;
        let folder = manifest.as_ref().and_then(|manifest| manifest.parent()).unwrap_or(folder).to_owned();
        let config =
            cargo_config2::Config::load_with_cwd(&folder).context("could not read Cargo's configuration")?;
        let rustc = config.build.rustc.clone().unwrap_or("rustc".into());

        let mut ask_cargo = Command::new(cargo());
        ask_cargo.args(["metadata", "--no-deps", "--format-version=1", "--color=never"]).current_dir(&folder);
        if let Some(manifest) = &manifest {
            ask_cargo.arg("--manifest-path").arg(manifest);
        }
        // Cargo runs in another folder than the user did.
        for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] {
            if let Some(target) = std::env::var_os(variable).and_then(|path| std::path::absolute(path).ok()) {
                ask_cargo.env(variable, target);
            }
        }
        let mut ask_rustc = Command::new(&rustc);
        ask_rustc.arg("-vV").current_dir(&folder);
        let (metadata, rustc_version) = outputs_of(ask_cargo, ask_rustc);
        let metadata =
            metadata.context("could not read the Cargo workspace (`--manifest-path` names one elsewhere)")?;
        Ok(Self {
            metadata: MetadataCommand::parse(metadata)?,
            config,
            flags: flags.clone(),
            folder,
            rustc,
            rustc_version: rustc_version?,
        })
    }

    pub fn root(&self) -> &Path {
        self.metadata.workspace_root.as_std_path()
    }

    pub fn members(&self) -> &[Package] {
        &self.metadata.packages
    }

    pub fn member(&self, name: &str) -> Result<&Package, Problem> {
        self.members().iter().find(|package| package.name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.members().iter().map(|package| package.name.as_str()));
            Problem::new(format!("the workspace has no package `{name}`")).suggest(name, "packages", &names)
        })
    }

    pub fn host(&self) -> &str {
        self.rustc_version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap_or_default()
    }

    /// The top of the git working tree that it is in.
    pub fn repository(&self) -> Option<&Path> {
        self.root().ancestors().find(|folder| folder.join(".git").exists())
    }

    pub fn provenance(&self) -> Provenance {
        let root = self.root();
        let repository = self.repository();
        let head = repository.and_then(git::head);
        Provenance {
            dirty: head.as_ref().is_some_and(|(_, is_dirty)| *is_dirty),
            commit: head.map(|(commit, _)| commit),
            toolchain: self.rustc_version.lines().next().unwrap_or_default().to_owned(),
            workspace: files::relative(root, repository.unwrap_or(root)),
        }
    }

    /// How many jobs Cargo runs at once. A negative number counts back from the number of processors.
    pub fn jobs(&self) -> usize {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let given = self.flags.jobs.as_ref().and_then(|jobs| jobs.parse().ok());
        match given.or(self.config.build.jobs) {
            Some(jobs @ 1..) => jobs as usize,
            Some(fewer) => processors.saturating_sub(fewer.unsigned_abs() as usize).max(1),
            None => processors,
        }
    }

    /// Whether the compiler is Rust 1.`minor` or later.
    pub fn has_rust(&self, minor: u32) -> bool {
        let own_minor = self.rustc_version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
        own_minor.is_some_and(|own_minor| own_minor >= minor)
    }

    /// The tool's own folder, beside the ordinary build cache.
    pub fn scratch(&self) -> Result<PathBuf> {
        let target = self.flags.target_dir.as_deref().unwrap_or(self.metadata.target_directory.as_std_path());
        let target = std::path::absolute(target)?;
        if files::normalise(&target).parent() == Some(self.root()) {
            return Ok(target.join("zeroalloc"));
        }
        // Other checkouts may build here too, and Cargo would take one's crates for another's.
        Ok(target.join(format!("zeroalloc-{}", files::digest(self.metadata.workspace_root.as_str()))))
    }

    /// Cargo with a subcommand, and the flags that every build shares.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut command = Command::new(cargo());
        command.arg(subcommand).arg("--color=never").current_dir(&self.folder);
        command.args(self.flags.locked.then_some("--locked")).args(self.flags.offline.then_some("--offline"));
        command
    }

    pub fn rustc(&self) -> Command {
        let mut command = Command::new(&self.rustc);
        command.current_dir(&self.folder);
        command
    }
}

/// The output of Cargo and of rustc.
///
/// rustup installs a pinned toolchain on its first use, and two processes that do so at once both fail. So the two
/// run side by side only if Cargo has started this program, which shows that the toolchain is there.
fn outputs_of(cargo: Command, rustc: Command) -> (Result<String>, Result<String>) {
    if std::env::var_os("CARGO").is_none() {
        return (process::output(cargo), process::output(rustc));
    }
    std::thread::scope(|scope| {
        let version = scope.spawn(|| process::output(rustc));
        (process::output(cargo), version.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn cargo() -> std::ffi::OsString {
    std::env::var_os("CARGO").unwrap_or("cargo".into())
}
