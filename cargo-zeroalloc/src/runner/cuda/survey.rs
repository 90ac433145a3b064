//! Asks the CUDA driver for its GPUs, and CUPTI for the calls that it can see. The tool does it in a
//! second copy of itself, which has the entry's environment, and may hang or crash without harm.

use super::Environment;
use crate::support::process;
use crate::support::sys::cuda_driver;
use anyhow::{Context, Result, anyhow, ensure};
use object::{Object, ObjectSymbol, ReadCache};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use zeroalloc_harness::protocol::FunctionKind;

pub const SUBCOMMAND: &str = "survey-gpus";
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Serialize, Deserialize)]
pub struct Driver {
    pub major_version: u32,
}

/// A driver with a GPU, or why there is none.
pub type Survey = Result<Driver, String>;

pub fn driver(environment: &Environment) -> Result<Survey> {
    ensure!(
        !cuda_driver::is_beyond_probe(),
        "`device` cannot work here: the probe needs 64-bit Linux\n\
         help: pass `--device skip` to measure the other entries"
    );
    ask(environment, None)
}

/// The driver's functions that allocate, free, copy or wait, and of which this CUPTI would report no call.
pub fn unseen_by(cupti: &Path, environment: &Environment) -> Result<Vec<String>> {
    ask(environment, Some(cupti))?.map_err(|reason| anyhow!(reason))
}

/// Starts the second copy, with these variables added, and reads its answer.
fn ask<T: DeserializeOwned>(environment: &Environment, cupti: Option<&Path>) -> Result<Result<T, String>> {
    let mut command =
        Command::new(std::env::current_exe().context("could not find this program's own path")?);
    command.args(["zeroalloc", SUBCOMMAND]).args(cupti).envs(environment);
    let said = process::run(command, TIMEOUT)?.tail;
    let answer = said.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    Ok(answer.unwrap_or_else(|| Err(format!("the CUDA driver did not answer: {}", said.trim()))))
}

/// The second copy's answer, as a line of JSON.
pub fn answer(cupti: Option<&Path>) -> serde_json::Result<String> {
    match cupti {
        None => {
            serde_json::to_string(&cuda_driver::major_version().map(|major_version| Driver { major_version }))
        }
        Some(cupti) => serde_json::to_string(&find_unseen(cupti)),
    }
}

fn find_unseen(cupti: &Path) -> Result<Vec<String>, String> {
    let (driver, seen) = (cuda_driver::file()?, cuda_driver::callback_names(cupti)?);
    let mut functions = exported_functions(&driver)
        .map_err(|error| format!("could not read the driver, {}: {error}", driver.display()))?;
    functions.retain(|name| affects_figures(name) && !seen.contains(name));
    functions.sort();
    Ok(functions)
}

fn affects_figures(function: &str) -> bool {
    /// These launch a graph, decide what its nodes do, or make a stream's calls count again.
    const OF_GRAPHS: [&str; 8] = [
        "cuGraphExecChildGraphNodeSetParams",
        "cuGraphExecMemcpyNodeSetParams",
        "cuGraphExecNodeSetParams",
        "cuGraphExecUpdate",
        "cuGraphInstantiate",
        "cuGraphLaunch",
        "cuGraphNodeSetEnabled",
        "cuStreamEndCapture",
    ];
    FunctionKind::of(function).is_some() || OF_GRAPHS.iter().any(|start| function.starts_with(start))
}

fn exported_functions(library: &Path) -> Result<Vec<String>> {
    let bytes = ReadCache::new(File::open(library)?);
    let library = object::File::parse(&bytes)?;
    let exported = library.dynamic_symbols().filter(ObjectSymbol::is_definition);
    exported.map(|symbol| Ok(symbol.name()?.to_owned())).collect()
}

#[test]
fn a_function_that_edits_a_graphs_copies_must_be_seen() {
    let functions = ["cuGraphExecNodeSetParams", "cuGraphExecUpdate_v2", "cuGraphGetNodes", "cuInit"];
    assert_eq!(functions.map(affects_figures), [true, true, false, false]);
}
