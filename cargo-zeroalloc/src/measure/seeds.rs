//! Measures an entry under several fixed seeds of the hashers, and keeps the worst of each figure.

use super::entry::{Measuring, OtherThreads};
use crate::report::metric::METRICS;
use crate::report::{EntryReport, Host, Site, Spread};
use crate::support::sys;
use anyhow::{Context, Result};
use std::cmp::Reverse;
use zeroalloc_harness::protocol::Measurement;

/// Crates whose hashers take their keys from addresses, as a symbol spells them.
const ADDRESS_SEEDED: [&str; 2] = ["8foldhash", "5ahash"];
const RANDOM_ADDRESSES: &str = "this binary has a hasher that takes its keys from addresses, and this machine \
                                does not let them be fixed, so the figures may differ from run to run";

impl Measuring<'_> {
    /// Has `measure` fill in the report once for each seed that can matter, and keeps the worst.
    /// It may leave the host's figures unset where they only repeat an earlier seed's.
    pub(super) fn under_each_seed(
        &mut self,
        mut measure: impl FnMut(&mut Self) -> Result<Measurement>,
    ) -> Result<OtherThreads> {
        let blank = self.report.clone();
        let first = measure(self)?;
        let (mut other_threads, seeds) = (OtherThreads::after(&first), self.runner.entry.seed_count());
        let Some(drew_seed) = first.drew_seed else { return Ok(other_threads) };
        if seeds == 1 || !drew_seed && !self.has_address_seeded_hasher() {
            return Ok(other_threads);
        }
        let mut reports = Vec::new();
        for seed in 1..seeds {
            reports.push(std::mem::replace(&mut self.report, blank.clone()));
            self.runner.seed = seed;
            let measurement = measure(self).with_context(|| under(seed, seeds))?;
            if !measurement.settled {
                other_threads = OtherThreads::StillAllocating;
            }
        }
        self.runner.seed = 0;
        reports.push(std::mem::take(&mut self.report));
        self.report = worst(reports);
        if self.has_address_seeded_hasher() && !sys::can_fix_addresses() {
            self.note(RANDOM_ADDRESSES);
        }
        Ok(other_threads)
    }

    fn has_address_seeded_hasher(&mut self) -> bool {
        let image = self.images.image(&self.runner.binary());
        image.symbols().mangled_names().any(|name| ADDRESS_SEEDED.iter().any(|hasher| name.contains(hasher)))
    }
}

/// What an error begins with, where an earlier seed had none.
pub(super) fn under(seed: u64, seeds: u64) -> String {
    format!("under seed {} of {seeds} of the hashers", seed + 1)
}

/// One report from one for each seed. Each list of sites is from the seed that is worst for its figure.
pub(super) fn worst(mut reports: Vec<EntryReport>) -> EntryReport {
    let seeds = reports.len() as u64;
    reports.retain(|report| report.host.is_some());
    let Some(worst) = worst_by(&reports, |report, host| {
        (broken_limits(report), host.allocs.max, host.allocs.total, host.bytes.total)
    }) else {
        return EntryReport::default();
    };
    let sites_of = |figure: fn(&Host) -> Spread, list: fn(&EntryReport) -> &Vec<Site>| {
        let worst = worst_by(&reports, |_, host| (figure(host).max, figure(host).total));
        worst.map(list).cloned().unwrap_or_default()
    };
    let mut merged = EntryReport {
        host: worst.host.clone().map(|own| hosts(&reports).fold(own, Host::or_worse)),
        free_sites: sites_of(|host| host.frees, |report| &report.free_sites),
        syscall_sites: sites_of(|host| host.syscalls.unwrap_or_default(), |report| &report.syscall_sites),
        needs_own_build: reports.iter().any(|report| report.needs_own_build),
        seeds: Some(seeds),
        ..worst.clone()
    };
    for warning in reports.iter().flat_map(|report| &report.warnings) {
        if !merged.warnings.contains(warning) {
            merged.warnings.push(warning.clone());
        }
    }
    merged.notes.extend(variation(&reports, seeds));
    merged
}

/// The earliest of the reports that rank highest.
fn worst_by<K: Ord>(
    reports: &[EntryReport],
    rank: impl Fn(&EntryReport, &Host) -> K,
) -> Option<&EntryReport> {
    reports.iter().min_by_key(|report| Reverse(report.host.as_ref().map(|host| rank(report, host))))
}

fn hosts(reports: &[EntryReport]) -> impl Iterator<Item = &Host> {
    reports.iter().flat_map(|report| &report.host)
}

fn broken_limits(report: &EntryReport) -> usize {
    report.settings.limits().filter(|&(limit, most)| report.figure(limit) > Some(most)).count()
}

/// A sentence about the first figure that is not the same under every seed, if any does.
fn variation(reports: &[EntryReport], seeds: u64) -> Option<String> {
    METRICS.iter().find_map(|metric| {
        let figures = || reports.iter().filter_map(|report| metric.read(report.measured()));
        let (least, most) = (figures().min()?, figures().max()?);
        let [from, to] = [least, most].map(|figure| metric.unit.format(figure));
        let range = format!("{}: {from} to {to}", metric.name);
        (least < most).then(|| {
            format!("the figures differ between the runs under {seeds} seeds of the hashers ({range}), and the worst counts")
        })
    })
}
