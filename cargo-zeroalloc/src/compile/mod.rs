//! Turns entries into binaries, with one Cargo build for each set of settings.

mod builds;
mod cargo;
mod cfg_test;
mod codegen;
mod dep_info;
mod executables;
mod freshness;
pub mod functions;
mod layout;
mod messages;
mod module_check;
mod outfit;
mod package_build;
mod receipt;
mod registry;
mod rejection;
mod runtime;
mod scratch;
mod units;
pub mod watching;
pub mod wrapper;

pub use runtime::identity;
pub use scratch::Scratch;
pub use watching::Sharing;

use crate::project::{Project, Subject};
use crate::suite::{Binaries, BuiltEntry, PackageFolders, Rejected, Suite, Unbuilt};
use crate::support::process;
use crate::support::terminal::Progress;
use anyhow::Result;
use builds::{Builds, HarnessGroup, ProgramGroup, ProgramKey};
use cargo::Cargo;
use functions::Function;
use package_build::PackageBuild;
use std::collections::{BTreeMap, BTreeSet};
use watching::ProgramBuild;
use zeroalloc_config::{Counter, Entry};

/// The reason for each entry that cannot run on this machine, and so is not built, by its name.
pub type Skips = BTreeMap<String, String>;

/// Builds the selected entries. The others that share their builds are planned too, so that a
/// filter changes neither the code that is measured nor what Cargo has cached.
pub fn build(
    project: &Project,
    selected: &[&Entry],
    skips: &Skips,
    sharing: Sharing,
    scratch: &Scratch,
    progress: &Progress,
) -> Result<Suite> {
    let mut builds = Builds::new(project, sharing);
    let mut builder = Builder {
        project,
        scratch,
        progress,
        binaries: BTreeMap::new(),
        packages: PackageFolders::default(),
    };
    let wanted: BTreeSet<_> = selected.iter().map(|entry| &entry.name).collect();
    for entry in &project.file.entries {
        let is_wanted = wanted.contains(&entry.name) && !skips.contains_key(&entry.name);
        if let Err(problem) = builds.add(entry, is_wanted) {
            builder.binaries.insert(&entry.name, Err(Unbuilt::Rejected(problem.into())));
        }
    }

    // A build can take minutes, and whoever mistyped a name should not wait to hear of it.
    if selected.iter().any(|entry| !builder.binaries.contains_key(entry.name.as_str())) {
        for entry in selected {
            if let Some(Err(Unbuilt::Rejected(Rejected { problems, .. }))) =
                builder.binaries.get(entry.name.as_str())
            {
                progress.log("Leaving out", &format!("{}: {}", entry.name, problems[0].message));
            }
        }
    }

    let mut cargo = Cargo::new(&project.workspace, scratch, progress)?;
    for ((subject, counter, _), group) in std::mem::take(&mut builds.harnesses) {
        builder.build_harnesses(&mut cargo, &subject, counter, group)?;
    }
    for (key, group) in &builds.programs {
        builder.build_programs(key, group, &builds.watched)?;
    }

    let Builder { mut binaries, packages, .. } = builder;
    let describe = |entry: &&Entry| {
        let settings = project.settings_of(entry).ok();
        let skipped = || Err(Unbuilt::Skipped(skips.get(&entry.name).cloned().unwrap_or_default()));
        let built = BuiltEntry {
            package: settings.as_ref().map(|settings| settings.package.clone()),
            profile: project.overrides.profile.as_ref().unwrap_or(&entry.build.profile).clone(),
            target: settings
                .map(|settings| settings.triple.unwrap_or_else(|| project.workspace.host().to_owned())),
            watched: builds
                .watched
                .get(entry.name.as_str())
                .map(|functions| watching::describe(functions, builds.shares_build(entry))),
            binaries: binaries.remove(entry.name.as_str()).unwrap_or_else(skipped),
        };
        (entry.name.clone(), built)
    };
    Ok(Suite {
        added_features: project.overrides.features.clone(),
        file: project.file.clone(),
        root: project.workspace.root().to_owned(),
        provenance: project.workspace.provenance(),
        packages,
        entries: selected.iter().map(describe).collect(),
        mount: None,
    })
}

/// Runs builds, and gathers what they make.
struct Builder<'a> {
    project: &'a Project,
    scratch: &'a Scratch,
    progress: &'a Progress,
    /// By the entry's name.
    binaries: BTreeMap<&'a str, Result<Binaries, Unbuilt>>,
    packages: PackageFolders,
}

impl<'a> Builder<'a> {
    /// `cargo` is for the builds that watch nothing.
    fn build_harnesses(
        &mut self,
        cargo: &mut Cargo<'_>,
        subject: &Subject,
        counter: Counter,
        HarnessGroup { entries, functions }: HarnessGroup<'a>,
    ) -> Result<()> {
        let wanted = Vec::from_iter(entries.iter().filter(|it| it.is_wanted).map(|prepared| prepared.entry));
        if wanted.is_empty() {
            return Ok(());
        }
        let build = PackageBuild { project: self.project, subject, counter, functions: &functions };
        let built = if functions.is_empty() {
            build.run(cargo, entries, &mut self.packages)
        } else {
            let (workspace, folder) = (&self.project.workspace, ((subject, counter), &functions[..]));
            let run = |cargo: &mut Cargo<'_>| build.run(cargo, entries, &mut self.packages);
            watching::in_own_folder(workspace, self.scratch, self.progress, folder, run)?
        };
        match built {
            Ok(harnesses) => {
                let binaries =
                    harnesses.into_iter().map(|harness| harness.map(|it| Binaries::Harness(it.into())));
                self.binaries.extend(wanted.iter().map(|entry| entry.name.as_str()).zip(binaries));
                Ok(())
            }
            Err(error) => self.fail(&wanted, &error),
        }
    }

    fn build_programs(
        &mut self,
        ProgramKey { settings, counter, subcommand, .. }: &ProgramKey,
        ProgramGroup { package, entries, functions }: &ProgramGroup<'a>,
        watched: &BTreeMap<&str, Vec<Function>>,
    ) -> Result<()> {
        for (targets, entries) in entries {
            let needs_probe = entries.iter().any(|entry| entry.device.is_some());
            let build = ProgramBuild {
                package,
                settings,
                counter: *counter,
                subcommand: *subcommand,
                targets,
                functions,
                needs_probe,
            };
            let built = match build.run(&self.project.workspace, self.scratch, self.progress) {
                Ok(built) => built,
                Err(error) => {
                    self.fail(entries, &error)?;
                    continue;
                }
            };
            for entry in entries {
                let problem = rejection::of_programs(entry, &watched[entry.name.as_str()], &built);
                let programs = || Ok(Binaries::Programs(built.programs.clone()));
                self.binaries.insert(&entry.name, problem.map_or_else(programs, Err));
            }
            self.packages.extend(built.packages);
        }
        Ok(())
    }

    fn fail(&mut self, entries: &[&'a Entry], error: &anyhow::Error) -> Result<()> {
        process::stop_if_interrupted()?;
        for entry in entries {
            self.binaries.insert(&entry.name, Err(Unbuilt::Failed(format!("{error:#}"))));
        }
        Ok(())
    }
}
