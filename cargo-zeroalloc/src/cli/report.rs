//! `report`: renders saved reports.

use super::args::{Reports, Shared};
use super::{Exit, check};
use crate::report::stored;
use anyhow::{Context, Result};

pub fn run(args: &Reports, shared: &Shared) -> Result<Exit> {
    let parts = args.files.iter().map(|file| stored::read(file)).collect::<Result<Vec<_>>>()?;
    let merged = parts.into_iter().reduce(|mut merged, part| {
        merged.entries.extend(part.entries);
        merged
    });
    let report = merged.context("name a report")?;
    check::publish(&report, shared, shared.detail())?;
    Ok(Exit::of(&report))
}
