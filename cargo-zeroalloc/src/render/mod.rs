//! Each output format, as a function of the report.
//!
//! What is said lives in [`overview`] and [`diagnostic`], once. A format only decides how it looks.

pub mod annotations;
pub mod bisection;
mod column;
mod comparison;
mod device;
mod diagnostic;
mod findings;
pub mod flame;
mod html;
pub mod human;
mod junit;
pub mod markdown;
mod overview;
pub mod proof;
mod sarif;
pub mod scan;
mod snippet;
mod table;
#[cfg(test)]
mod tests;
mod watch;

pub mod wording;

use crate::report::Report;
use anyhow::Result;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Diagnostics and a table, for a terminal
    #[default]
    Human,
    /// The whole report, as `report` reads it
    Json,
    /// For a pull request or a job summary
    Markdown,
    /// One self-contained page, with flame graphs and plots
    Html,
    /// JUnit XML, with a test case for each entry
    Junit,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Workflow commands that annotate the allocating lines
    Github,
}

/// How much a format shows.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// Leave out the rows of passing entries.
    pub quiet: bool,
    /// Show the standard library's frames.
    pub verbose: bool,
    /// Show every site with its stack, whatever the verdict.
    pub explain: bool,
}

pub fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

pub fn render(report: &Report, format: Format, detail: Detail) -> Result<String> {
    let report = &report.with_problem_rows();
    Ok(match format {
        Format::Human => human::report(report, detail),
        Format::Json => json(report)?,
        Format::Markdown => markdown::report(report, &markdown::Options { detail, ..Default::default() }),
        Format::Html => html::page(report, detail),
        Format::Junit => junit::report(report, detail)?,
        Format::Sarif => json(&sarif::log(report))?,
        Format::Github => annotations::commands(report),
    })
}
