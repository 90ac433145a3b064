//! One run of Cargo, for the entries that have the same settings and the same counter.

use super::runtime::Runtime;
use super::wrapper::plan::{Plan, PlannedEntry};
use super::{Scratch, cargo, freshness, rejection};
use crate::project::{Project, Subject};
use crate::suite::{EntrySource, Harness, Launch, PackageFolders, Unbuilt, Variable};
use crate::support::files;
use crate::support::terminal::Progress;
use anyhow::Result;
use std::path::PathBuf;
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
    pub scratch: &'a Scratch,
    pub progress: &'a Progress,
}

impl PackageBuild<'_> {
    /// A result for each wanted entry, in their order. `packages` gains those of this build.
    pub fn run(
        &self,
        mut entries: Vec<Prepared<'_>>,
        inputs: &mut freshness::Record,
        packages: &mut PackageFolders,
    ) -> Result<Vec<Result<Harness, Unbuilt>>> {
        let Self { project, subject, counter, scratch, progress } = *self;
        let runtime = Runtime::new(&project.workspace, subject.triple.as_deref(), scratch, progress);
        let plan = self.plan(&entries, &runtime)?;
        let preload = match counter {
            Counter::Libc => Some(runtime.libc_counter(&plan.harness)?),
            Counter::Rust => None,
        };
        let built = cargo::build(&project.workspace, subject, &plan, scratch, inputs, progress)?;
        packages.extend(built.packages);
        let launch = self.launch(built.receipt.library_folders, built.variables)?;

        entries.retain(|prepared| prepared.is_wanted);
        let needs_probe = entries.iter().any(|prepared| prepared.entry.device.is_some());
        let probe = needs_probe.then(|| runtime.device_probe(&plan.harness));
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
                preload: preload.clone(),
                device_probe,
                launch: launch.clone(),
                is_optimised: built.is_optimised,
            })
        };
        Ok(entries.into_iter().map(finish).collect())
    }

    fn plan(&self, entries: &[Prepared<'_>], runtime: &Runtime<'_>) -> Result<Plan> {
        let Self { project, subject, counter, scratch, .. } = *self;
        let workspace = &project.workspace;
        let harness = runtime.harness()?;
        let rust_counter = match counter {
            Counter::Libc => None,
            Counter::Rust => Some(runtime.rust_counter(&harness).map_err(|error| format!("{error:#}"))),
        };
        let planned = |prepared: &Prepared<'_>| PlannedEntry {
            number: prepared.number,
            module: prepared.module.clone(),
            text: prepared.source.text.clone(),
        };
        let key = files::digest(serde_json::to_vec(&(subject, counter, &project.file.path))?);
        let mut plan = Plan {
            stamp: String::new(),
            executables: scratch.executables().join(&key),
            key,
            own_wrapper: workspace.config.build.rustc_wrapper.clone(),
            harness,
            counter,
            rust_counter,
            mirrors: scratch.mirrors(),
            unit: subject.unit,
            has_triple: subject.triple.is_some(),

            has_remap_scope: workspace.has_rust(95),
            executable_suffix: if self.triple().contains("windows") { ".exe" } else { "" }.to_owned(),
            entries: entries.iter().map(planned).collect(),
            wanted: Default::default(),
            jobs: 0,
        };
        // The last two fields change no binary, and so are no part of the stamp.
        plan.stamp = files::digest(serde_json::to_vec(&plan)?);
        plan.wanted = entries.iter().filter(|entry| entry.is_wanted).map(|entry| entry.number).collect();
        plan.jobs = workspace.jobs();
        Ok(plan)
    }

    fn triple(&self) -> &str {
        self.subject.triple.as_deref().unwrap_or(self.project.workspace.host())
    }

    fn launch(&self, library_folders: Vec<PathBuf>, of_cargo: Vec<Variable>) -> Result<Launch> {
        let config = &self.project.workspace.config;
        let runner =
            config.runner(self.triple())?.map(|runner| [vec![runner.path.into()], runner.args].concat());
        let variables = config.env.iter().map(|(name, setting)| Variable {
            name: name.clone(),
            value: setting.value.to_string_lossy().into_owned(),
            force: setting.force,
        });
        Ok(Launch {
            runner: runner.unwrap_or_default(),
            folder: self.subject.folder().to_owned(),
            variables: variables.chain(of_cargo).collect(),
            library_folders,
        })
    }
}
