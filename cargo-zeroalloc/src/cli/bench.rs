//! `bench`: `check`, with timings.

use super::args::{Bench, Shared};
use super::{Exit, check, load};
use crate::measure::{Depth, measure};
use crate::terminal::Progress;
use anyhow::Result;

pub fn run(args: &Bench, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let project = load::project(shared, &args.inline)?;
    let depth = Depth { time: Some(args.time), ..Depth::default() };
    let report = measure(&project, &load::selected(&project, &args.selection)?, depth, progress)?;
    progress.clear();
    check::publish(&report, shared, shared.detail())?;
    Ok(Exit::of(&report))
}
