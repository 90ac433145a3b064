//! `prove`: every allocation that an entry can reach, run or not.

use super::args::{Prove, Shared};
use super::origin::Origin;
use super::{Exit, check};
use crate::measure::Options;
use crate::report::judge;
use crate::support::terminal::Progress;
use anyhow::Result;

pub fn run(args: &Prove, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let origin = Origin::load(shared, &args.input)?;
    let options = Options { proves: true, includes_panics: args.include_panics, ..shared.options() };
    let mut report = origin.measure_part(&args.selection, shared, options, progress)?;
    report.entries.iter_mut().for_each(judge::by_proof);
    progress.clear();
    check::publish(&report, shared, shared.detail())?;
    Ok(Exit::of(&report))
}
