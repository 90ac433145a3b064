//! Asks the CUDA driver for its GPUs, before anything is built. The tool does it in a second copy
//! of itself, which has the entry's environment, and may hang or crash without harm.

use crate::support::process;
use crate::support::sys::cuda_driver;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

pub const SUBCOMMAND: &str = "survey-gpus";
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Serialize, Deserialize)]
pub struct Driver {
    pub major_version: u32,
}

/// A driver with a GPU, or why there is none.
pub type Survey = Result<Driver, String>;

/// Starts the second copy, with these variables added, and reads its answer.
pub fn ask(environment: &BTreeMap<String, String>) -> Result<Survey> {
    anyhow::ensure!(
        !cuda_driver::is_beyond_probe(),
        "`device` cannot work here: the probe needs 64-bit Linux\n\
         help: pass `--device skip` to measure the other entries"
    );
    let mut command =
        Command::new(std::env::current_exe().context("could not find this program's own path")?);
    command.args(["zeroalloc", SUBCOMMAND]).envs(environment);
    let said = process::run(command, TIMEOUT)?.tail;
    let answer = said.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    Ok(answer.unwrap_or_else(|| Err(format!("the CUDA driver did not answer: {}", said.trim()))))
}

/// Loads the driver and asks it. Only the second copy calls this.
pub fn answer() -> Survey {
    cuda_driver::major_version().map(|major_version| Driver { major_version })
}
