//! What to measure: the file's entries, and the workspace that holds their code.

mod draft;
pub mod flags;
mod lockfile;
mod partition;
mod run_targets;
pub mod starter;
mod subject;
mod unit;
mod workspace;

pub use draft::{Draft, ScanFlags};
pub use lockfile::Lockfile;
pub use partition::Partition;
pub use subject::{CargoSettings, Overrides, Subject};
pub use unit::{Mode, Unit};
pub use workspace::{CargoFlags, Workspace};

use crate::report::COMMAND_LINE;
use crate::support::files;
use anyhow::{Context, Result, anyhow, bail};

use std::io::Read;
use std::path::{Path, PathBuf};
use zeroalloc_config::{Driver, Entry, FILE_NAME, Problem, Source};

/// A file of entries, read and checked.
#[derive(Clone)]
pub struct EntryFile {
    /// The file's absolute path. For entries from the command line, where such a file would be.
    pub path: PathBuf,
    pub source: Source,
    pub entries: Vec<Entry>,
}

impl EntryFile {
    /// The nearest file in `start` or a folder above it.
    pub fn find(start: &Path) -> Option<PathBuf> {
        start.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.symlink_metadata().is_ok())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (path, source) = Self::read_source(path)?;
        Self::new(path, source)
    }

    /// The file's absolute path, and its text.
    fn read_source(path: &Path) -> Result<(PathBuf, Source)> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(Source::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("could not read {}", path.display()))?;
        let absolute = std::path::absolute(path)?;
        // Cargo reports real paths. The file itself may be a link, and still belongs to its own folder.
        let folder = files::real_path(absolute.parent().unwrap_or(&absolute))?;
        let path = folder.join(absolute.file_name().unwrap_or_default());
        let name = crate::support::files::relative(&path, &std::env::current_dir()?);
        let source = Source::decode(&name, &bytes)
            .map_err(|problem| anyhow!(problem.render(&Source::from_text(&name, ""))))?;
        Ok((path, source))
    }

    pub fn new(path: PathBuf, source: Source) -> Result<Self> {
        let entries = zeroalloc_config::read(&source).map_err(|problem| anyhow!(problem.render(&source)))?;
        Ok(Self { path, source, entries })
    }

    pub fn is_from_command_line(&self) -> bool {
        self.source.name() == COMMAND_LINE
    }

    /// Makes each entry that has `run` measure only the test, benchmark or program of this name.
    pub fn restrict_runs(&mut self, case: &str) {
        for entry in &mut self.entries {
            if let Ok(Driver::Run(run)) = &mut entry.driver {
                run.only = Some(case.to_owned());
            }
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn matches(filter: &str, exact: bool, name: &str) -> bool {
        if exact { name == filter } else { name.contains(filter) }
    }

    /// The entries that any filter matches. A filter that matches nothing is a mistake, not a pass.
    pub fn select(&self, filters: &[String], exact: bool) -> Result<Vec<&Entry>> {
        let matches = |filter: &String, entry: &Entry| Self::matches(filter, exact, &entry.name);
        if let Some(unmatched) =
            filters.iter().find(|filter| !self.entries.iter().any(|entry| matches(filter, entry)))
        {
            let names: Vec<_> = self.entries.iter().map(|entry| entry.name.as_str()).collect();
            bail!(
                Problem::new(format!("no entry matches `{unmatched}`"))
                    .suggest(unmatched, "entries", &names)
                    .render(&self.source)
            );
        }
        Ok(self
            .entries
            .iter()
            .filter(|entry| filters.is_empty() || filters.iter().any(|filter| matches(filter, entry)))
            .collect())
    }
}

/// Entries, their workspace, and what the command line changes about them.
pub struct Project {
    pub file: EntryFile,
    pub workspace: Workspace,
    pub overrides: Overrides,
}
