//! What this job tells the runner: log commands, the step summary and outputs.

use crate::context::{redact, variable};
use anyhow::{Context, Result};
use cargo_zeroalloc::internal::{Change, Report, Status, Verdict, annotations, judge, markdown};
use std::io::Write;

/// The most bytes of a step summary. GitHub drops one of more than 1 MiB whole.
const SUMMARY_BYTES: usize = (1 << 20) - 4096;

/// Writes a line to the job's log, with the token masked.
pub fn log(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", redact(text));
}

/// Writes a workflow command, which the runner shows as an annotation.
fn command(name: &str, message: &str) {
    log(&format!("::{name} title=zeroalloc::{}", annotations::data(&redact(message))));
}

pub fn notice(message: &str) {
    command("notice", message);
}

pub fn warning(message: &str) {
    command("warning", message);
}

pub fn error(message: &str) {
    command("error", message);
}

fn unguessable() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(32).collect()
}

/// A guard that turns workflow commands off, so that nothing that is logged can be one until it is dropped.
pub struct CommandsStopped(String);

impl CommandsStopped {
    pub fn new() -> Self {
        let token = unguessable();
        log(&format!("::stop-commands::{token}"));
        Self(token)
    }
}

impl Drop for CommandsStopped {
    fn drop(&mut self) {
        log(&format!("::{}::", self.0));
    }
}

/// Appends to the file that one of the runner's variables names, if it is set.
fn append(file_variable: &str, text: &str) -> Result<()> {
    let Some(path) = variable(file_variable) else { return Ok(()) };
    let file = std::fs::File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(redact(text).as_bytes()))
        .with_context(|| format!("could not write to {file_variable}"))
}

/// Sets one of the step's outputs.
pub fn output(name: &str, value: &str) -> Result<()> {
    let delimiter = unguessable();
    let text = if value.contains(['\n', '\r']) {
        format!("{name}<<{delimiter}\n{value}\n{delimiter}\n")
    } else {
        format!("{name}={value}\n")
    };
    append("GITHUB_OUTPUT", &text)
}

/// Writes the step summary, and the outputs that describe the report.
pub fn publish(report: &Report, file_links: Option<String>) -> Result<()> {
    // Each problem of a merge counts among the errors.
    let report = &*report.with_problem_rows();
    let options = markdown::Options { limit: Some(SUMMARY_BYTES), file_links, ..Default::default() };
    append("GITHUB_STEP_SUMMARY", &markdown::report(report, &options))?;
    let verdict = match judge::verdict(report) {
        Verdict::Holds => "pass",
        Verdict::Broken => "fail",
        Verdict::NotMeasured => "error",
    };
    output("verdict", verdict)?;
    for (name, status) in [
        ("passed", Status::Pass),
        ("failed", Status::Fail),
        ("errors", Status::Error),
        ("skipped", Status::Skipped),
    ] {
        output(name, &report.count(status).to_string())?;
    }
    for (name, change) in [("worse", Change::Worse), ("better", Change::Better)] {
        let count = report.entries.iter().filter(|entry| entry.change == Some(change)).count();
        output(name, &count.to_string())?;
    }
    Ok(())
}
