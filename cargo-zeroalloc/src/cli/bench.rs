//! `bench`: `check`, with timings.

use super::args::{Bench, Shared};
use super::origin::Origin;
use super::{Exit, check};
use crate::measure::Options;
use crate::support::terminal::Progress;
use anyhow::Result;

pub fn run(args: &Bench, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let origin = Origin::load(shared, &args.input)?;
    let options = Options { time: Some(args.time), ..shared.options() };
    let report = origin.measure_part(&args.selection, shared, options, progress)?;
    progress.clear();
    check::publish(&report, shared, shared.detail())?;
    Ok(Exit::of(&report))
}
