//! Where a command's entries come from: a workspace to build, or an archive.

use super::args::{Inline, Selection, Shared};
use super::load;
use crate::archive::Unpacked;
use crate::gpu::Gpus;
use crate::measure::{self, Options};
use crate::project::{EntryFile, Project};
use crate::report::Report;
use crate::terminal::Progress;
use anyhow::{Result, ensure};
use zeroalloc_config::Entry;

pub enum Work {
    Project(Box<Project>),
    Archive(Box<Unpacked>),
}

impl Work {
    pub fn load(shared: &Shared, inline: &Inline) -> Result<Self> {
        Ok(match &inline.archive {
            Some(path) => Self::Archive(Box::new(Unpacked::open(path)?)),
            None => Self::Project(Box::new(load::project(shared, inline)?)),
        })
    }

    pub fn file(&self) -> &EntryFile {
        match self {
            Self::Project(project) => &project.file,
            Self::Archive(archive) => &archive.manifest.suite.file,
        }
    }

    /// Never empty: measuring nothing is not a pass.
    pub fn select(&self, selection: &Selection, shared: &Shared) -> Result<Vec<&Entry>> {
        let suite = match self {
            Self::Project(project) => return load::selected(project, selection),
            Self::Archive(archive) => &archive.manifest.suite,
        };
        let mut entries = suite.file.select(&selection.filters, selection.exact)?;
        entries.retain(|entry| {
            let is_chosen = |package: &String| shared.package.is_empty() || shared.package.contains(package);
            suite.entries.get(&entry.name).is_some_and(|built| built.package.as_ref().is_none_or(is_chosen))
        });
        ensure!(
            !entries.is_empty(),
            "the archive holds no such entry; it was made with a filter, or `-p` names another package"
        );
        Ok(entries)
    }

    pub fn measure(&self, entries: &[&Entry], options: Options, progress: &Progress) -> Result<Report> {
        match self {
            Self::Project(project) => measure::measure(project, entries, options, progress),
            Self::Archive(archive) => {
                let mut gpus = Gpus::new(options.devices);
                measure::run(
                    &archive.manifest.suite,
                    entries,
                    options,
                    &mut gpus,
                    &archive.temporary(),
                    progress,
                )
            }
        }
    }
}
