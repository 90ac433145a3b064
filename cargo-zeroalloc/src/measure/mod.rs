//! From entries to a report: build, count, trace where something allocated, and judge.

mod host;
mod time;

use crate::build::{self, Scratch};
use crate::project::Project;
use crate::report::{EntryReport, Report, SCHEMA, Settings, judge};
use crate::run::Runner;
use crate::sites::Symbols;
use crate::terminal::Progress;
use crate::{files, process};
use anyhow::{Context, Result};
use std::time::Duration;
use zeroalloc_config::Entry;

/// How much to find out beyond what a verdict needs.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    pub never_sample: bool,
    pub first_call: bool,
    /// How long to time each entry for.
    pub time: Option<Duration>,
}

pub fn measure(project: &Project, selected: &[&Entry], depth: Depth, progress: &Progress) -> Result<Report> {
    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    let harnesses = build::build(project, selected, &scratch, progress)?;
    let folder = scratch.temporary().join("exchange");
    let mut symbols = Symbols::default();
    let mut entries = Vec::new();
    for (index, &entry) in selected.iter().enumerate() {
        progress.detail("Measuring", &format!("{} ({} of {})", entry.name, index + 1, selected.len()));
        let mut report = unmeasured(project, entry);
        let measured = match harnesses.get(&entry.name).context("an entry was not built")? {
            Ok(harness) => Measuring {
                runner: Runner { project, entry, harness, folder: &folder },
                symbols: &mut symbols,
                depth,
                report: &mut report,
            }
            .run(),
            Err(message) => Err(anyhow::anyhow!("{message}")),
        };
        process::stop_if_interrupted()?;
        if let Err(error) = measured {
            report = EntryReport { message: Some(format!("{error:#}")), ..unmeasured(project, entry) };
        }
        entries.push(report);
    }
    let toolchain = project.workspace.rustc_version.lines().next().unwrap_or_default().to_owned();
    let root = project.workspace.root();
    let repository = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    let workspace = files::relative(root, repository);
    Ok(Report { schema: SCHEMA, tool: env!("CARGO_PKG_VERSION").to_owned(), toolchain, workspace, entries })
}

/// An error until it is judged.
fn unmeasured(project: &Project, entry: &Entry) -> EntryReport {
    let subject = project.subject_of(entry).ok();
    let settings = Settings {
        file: files::relative(&project.file.path, project.workspace.root()),
        line: project.file.source.position(entry.span.start).line,
        package: subject.as_ref().map(|subject| subject.package.clone()),
        profile: project.overrides.profile.as_ref().unwrap_or(&entry.build.profile).clone(),
        optimised: None,
        target: subject.map(|subject| subject.triple.unwrap_or_else(|| project.workspace.host().to_owned())),
        warmup: entry.warmup,
        threads: entry.threads,
        allow: entry.allow.clone(),
        budget: entry.budget.clone(),
    };
    EntryReport { name: entry.name.clone(), iterations: entry.iterations, settings, ..EntryReport::default() }
}

struct Measuring<'a> {
    runner: Runner<'a>,
    symbols: &'a mut Symbols,
    depth: Depth,
    report: &'a mut EntryReport,
}

impl Measuring<'_> {
    fn run(mut self) -> Result<()> {
        let (host, settled) = self.host()?;
        judge::judge(self.report, host, settled);
        self.report.settings.optimised = Some(self.runner.harness.is_optimised);
        if let Some(duration) = self.depth.time {
            self.report.timing = Some(time::per_call(&self.runner, duration).context("while timing")?);
        }
        Ok(())
    }

    fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }
}
