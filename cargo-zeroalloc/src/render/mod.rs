//! Each output format, as a function of the report.

pub mod human;
mod table;
pub mod text;

use crate::report::Report;
use anyhow::Result;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

pub fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

pub fn render(report: &Report, format: Format, detail: human::Detail) -> Result<String> {
    match format {
        Format::Human => Ok(human::report(report, detail)),
        Format::Json => json(report),
    }
}
