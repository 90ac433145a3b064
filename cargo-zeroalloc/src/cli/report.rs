//! `report`: merges, compares and renders saved reports.

use super::args::{Reports, Shared};
use super::{Exit, check};
use crate::report::compare::{self, Past};
use crate::report::{judge, merge, stored};
use crate::runner::cuda::Policy;
use anyhow::Result;

pub fn run(args: &Reports, shared: &Shared) -> Result<Exit> {
    let parts = args.files.iter().map(|file| stored::read(file)).collect::<Result<_>>()?;
    let mut report = merge::merge(parts);
    if let Some(baseline) = &args.comparison.baseline {
        let names: Vec<_> = report.entries.iter().map(|entry| entry.name.as_str()).collect();
        let past = Past::of_saved(stored::read(baseline)?, &names);
        let is_whole = !report.is_partial();
        compare::compare(&mut report, &past, |_| is_whole);
    }
    report.demands.no_increase |= args.comparison.deny_increase;
    report.demands.no_warnings |= args.deny_warnings;
    report.demands.device |= shared.device == Policy::Require;
    judge::enforce(&mut report);
    check::publish(&report, shared, shared.detail())?;
    Ok(Exit::of(&report))
}
