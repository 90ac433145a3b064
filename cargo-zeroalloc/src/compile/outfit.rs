//! What every build needs of the tool, whether it makes harness binaries or the user's own programs.

use super::cargo::Cargo;
use super::functions::Function;
use super::runtime::Runtime;
use super::wrapper::plan::{PlannedFunction, Wrapping};
use crate::project::CargoSettings;
use crate::suite::{Launch, Variable};
use crate::support::files;
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::PathBuf;
use zeroalloc_config::Counter;

/// The harness and a counter, compiled for one build's target.
pub struct Outfit<'a> {
    pub wrapping: Wrapping,
    /// The libc counter, when it is the one in use.
    pub preload: Option<PathBuf>,
    pub triple: &'a str,
    runtime: Runtime<'a>,
    config: &'a cargo_config2::Config,
}

impl<'a> Outfit<'a> {
    pub fn new(
        cargo: &Cargo<'a>,
        settings: &'a CargoSettings,
        counter: Counter,
        watched: &[Function],
    ) -> Result<Self> {
        let Cargo { workspace, scratch, progress, .. } = *cargo;
        let runtime = Runtime::new(workspace, settings.triple.as_deref(), scratch, progress);
        let harness = runtime.harness()?;
        let (preload, rust_counter) = match counter {
            Counter::Libc => (Some(runtime.libc_counter(&harness)?), None),
            Counter::Rust => {
                (None, Some(runtime.rust_counter(&harness).map_err(|error| format!("{error:#}"))))
            }
        };
        let wrapping = Wrapping {
            own_wrapper: workspace.config.build.rustc_wrapper.clone(),
            harness,
            counter,
            rust_counter,
            mirrors: scratch.mirrors(),
            notes: scratch.unit_notes(),
            has_triple: settings.triple.is_some(),
            has_remap_scope: workspace.has_rust(95),
            watched: planned(watched)?,
        };
        let triple = settings.triple.as_deref().unwrap_or(workspace.host());
        Ok(Self { wrapping, preload, triple, runtime, config: &workspace.config })
    }

    pub fn device_probe(&self) -> Result<PathBuf> {
        self.runtime.device_probe(&self.wrapping.harness)
    }

    /// `of_cargo` are the variables that Cargo would add to those of its configuration.
    pub fn launch(
        &self,
        folder: PathBuf,
        library_folders: Vec<PathBuf>,
        of_cargo: Vec<Variable>,
    ) -> Result<Launch> {
        let runner = self.config.runner(self.triple)?;
        let runner = runner.map(|runner| [vec![runner.path.into()], runner.args].concat());
        let variables = self.config.env.iter().map(|(name, setting)| Variable {
            name: name.clone(),
            value: setting.value.to_string_lossy().into_owned(),
            force: setting.force,
            is_path: false,
        });
        let variables = variables.chain(of_cargo).collect();
        Ok(Launch { runner: runner.unwrap_or_default(), folder, variables, library_folders })
    }
}

fn planned(functions: &[Function]) -> Result<Vec<PlannedFunction>> {
    let (mut planned, mut checksums) = (Vec::new(), BTreeMap::new());
    for Function { id, file, lines, edits, .. } in functions {
        if !checksums.contains_key(file) {
            checksums.insert(file, files::checksum(file)?);
        }
        let (file, checksum) = (files::normalise(file), checksums[file]);
        planned.push(PlannedFunction { id: *id, file, checksum, lines: lines.clone(), edits: edits.clone() });
    }
    Ok(planned)
}
