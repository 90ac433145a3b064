//! One run of Cargo, for the entries that have the same settings and the same counter.

use super::cargo::Cargo;
use super::functions::Function;
use super::outfit::Outfit;
use super::wrapper::plan::{Plan, PlannedEntry};
use super::{receipt, rejection};
use crate::project::{Project, Subject};
use crate::suite::{EntrySource, Harness, PackageFolders, Unbuilt};
use crate::support::files;
use anyhow::Result;
use zeroalloc_config::{Counter, Entry};
use zeroalloc_harness::protocol;

/// An entry that is ready for the compiler.
pub struct Prepared<'a> {
    pub entry: &'a Entry,
    pub number: usize,
    pub module: Option<Vec<String>>,
    pub source: EntrySource,
    pub is_wanted: bool,
}

pub struct PackageBuild<'a> {
    pub project: &'a Project,
    pub subject: &'a Subject,
    pub counter: Counter,
    pub functions: &'a [Function],
}

impl PackageBuild<'_> {
    /// A result for each wanted entry, in their order. `packages` gains those of this build.
    pub fn run(
        &self,
        cargo: &mut Cargo<'_>,
        mut entries: Vec<Prepared<'_>>,
        packages: &mut PackageFolders,
    ) -> Result<Vec<Result<Harness, Unbuilt>>> {
        let Self { subject, counter, functions, .. } = *self;
        let outfit = Outfit::new(cargo, &subject.settings, counter, functions)?;
        let plan = self.plan(cargo, &entries, &outfit)?;
        let built = receipt::obtain(cargo, subject, &plan)?;
        packages.extend(built.packages);
        let folder = subject.settings.folder().to_owned();
        let launch = outfit.launch(folder, built.receipt.library_folders, built.variables)?;

        entries.retain(|prepared| prepared.is_wanted);
        let needs_probe = entries.iter().any(|prepared| prepared.entry.device.is_some());
        let probe = needs_probe.then(|| outfit.device_probe());
        let finish = |Prepared { entry, number, source, .. }| {
            let binary = match &built.receipt.outcomes[&number] {
                Ok(binary) => binary.clone(),
                Err(reason) => return Err(rejection::explain(reason, entry, subject, &source)),
            };
            let device_probe = match (&entry.device, &probe) {
                (Some(_), Some(Ok(library))) => Some(library.clone()),
                (Some(_), Some(Err(error))) => return Err(Unbuilt::Failed(format!("{error:#}"))),
                _ => None,
            };
            Ok(Harness {
                binary,
                stamp: plan.stamp.clone(),
                protocol: protocol::VERSION,
                number,
                source,
                counter,
                preload: outfit.preload.clone(),
                device_probe,
                launch: launch.clone(),
                is_optimised: built.is_optimised,
            })
        };
        Ok(entries.into_iter().map(finish).collect())
    }

    fn plan(&self, cargo: &Cargo<'_>, entries: &[Prepared<'_>], outfit: &Outfit<'_>) -> Result<Plan> {
        let Self { project, subject, counter, .. } = *self;
        let planned = |prepared: &Prepared<'_>| PlannedEntry {
            number: prepared.number,
            module: prepared.module.clone(),
            text: prepared.source.text.clone(),
        };
        let key = files::digest(serde_json::to_vec(&(subject, counter, &project.file.path))?);
        let mut plan = Plan {
            stamp: String::new(),
            executables: cargo.scratch.executables().join(&key),
            key,
            wrapping: outfit.wrapping.clone(),
            unit: subject.unit,
            executable_suffix: if outfit.triple.contains("windows") { ".exe" } else { "" }.to_owned(),
            entries: entries.iter().map(planned).collect(),
            wanted: Default::default(),
            jobs: 0,
        };
        // The last two fields change no binary, and so are no part of the stamp.
        plan.stamp = files::digest(serde_json::to_vec(&plan)?);
        plan.wanted = entries.iter().filter(|entry| entry.is_wanted).map(|entry| entry.number).collect();
        plan.jobs = project.workspace.jobs();
        Ok(plan)
    }
}
