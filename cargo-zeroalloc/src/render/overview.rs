//! The table with a row for each entry. It has only the columns that some entry has a figure for.

use super::{comparison, proof, wording};
use crate::report::{Device, EntryReport, Host, Proof, Report};
use crate::support::text::{duration, size};
use std::collections::BTreeSet;

pub struct Overview<'a> {
    /// Those of the figures, which follow the verdict and the name.
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row<'a>>,
    /// The profile and counter, if every measured entry has the same.
    pub build: Option<String>,
}

pub struct Row<'a> {
    pub entry: &'a EntryReport,
    pub figures: Vec<String>,
    pub remark: String,
}

/// A heading, the figure under it, and how that is written.
type Column = (&'static str, fn(Option<&Host>, Option<&Device>) -> Option<u64>, fn(u64) -> String);

fn count(figure: u64) -> String {
    figure.to_string()
}

const HOST_COLUMNS: [Column; 5] = [
    ("allocs", |host, _| Some(host?.allocs.total), count),
    ("worst call", |host, _| Some(host?.allocs.max), count),
    ("bytes", |host, _| Some(host?.bytes.total), size),
    ("frees", |host, _| Some(host?.frees.total), count),
    ("first call", |host, _| Some(host?.first_call_allocs), count),
];

const DEVICE_COLUMNS: [Column; 5] = [
    ("gpu allocs", |_, device| Some(device?.allocs?.total), count),
    ("gpu bytes", |_, device| Some(device?.bytes?.total), size),
    ("gpu leak", |_, device| device?.leaked_bytes, size),
    ("syncs", |_, device| Some(device?.syncs?.total), count),
    ("copied", |_, device| Some(device?.copied_bytes?.total), size),
];

impl<'a> Overview<'a> {
    pub fn new(report: &'a Report) -> Self {
        let measured = || report.entries.iter().filter(|entry| entry.host.is_some());
        let builds: BTreeSet<_> = measured().map(wording::build_of).collect();
        let row = |entry: &'a EntryReport| {
            let remarks = [
                entry.change.map(|change| comparison::word(change).to_owned()),
                (!entry.loosened.is_empty()).then(|| "loosened".to_owned()),
                (entry.settings.budget.is_none() && entry.verdict.is_none()).then(|| "no budget".to_owned()),
                (builds.len() > 1 && entry.host.is_some()).then(|| wording::build_of(entry)),
            ];
            Row {
                entry,
                figures: Vec::new(),
                remark: Vec::from_iter(remarks.into_iter().flatten()).join(", "),
            }
        };
        let rows = report.entries.iter().map(row).collect();
        let build = builds.first().filter(|_| builds.len() == 1).cloned();
        let mut overview = Self { headings: Vec::new(), rows, build };

        if proof::totals(report).is_some() {
            let tally = |entry: &EntryReport, figure: fn(&Proof) -> usize| {
                entry.proof.as_ref().map(|proof| figure(proof).to_string())
            };
            overview.add("reachable", |entry| tally(entry, |proof| proof.sites.len()));
            overview.add("seen in the run", |entry| {
                tally(entry, |proof| proof.sites.iter().filter(|site| site.seen == Some(true)).count())
            });
            overview.add("unknown", |entry| tally(entry, |proof| proof.obstacles.len()));
            return overview;
        }
        if report.entries.iter().any(|entry| entry.proof.is_some()) {
            overview.add("proof", |entry| Some(entry.proof.as_ref()?.verdict.name().to_owned()));
        }
        if report.entries.iter().any(|entry| entry.timing.is_some()) {
            overview.add("time/call", |entry| Some(duration(entry.timing.as_ref()?.median_ns)));
        }
        let has_device = report.entries.iter().any(|entry| entry.device.is_some());
        for (heading, figure, format) in
            HOST_COLUMNS.into_iter().chain(DEVICE_COLUMNS.into_iter().filter(|_| has_device))
        {
            overview.add(heading, |entry| {
                let before =
                    entry.base.as_ref().and_then(|base| figure(base.host.as_ref(), base.device.as_ref()));
                Some(comparison::before_and_after(
                    before,
                    figure(entry.host.as_ref(), entry.device.as_ref())?,
                    format,
                ))
            });
        }
        overview
    }

    fn add(&mut self, heading: &'static str, cell: impl Fn(&EntryReport) -> Option<String>) {
        self.headings.push(heading);
        for row in &mut self.rows {
            row.figures.push(cell(row.entry).unwrap_or_else(|| "-".to_owned()));
        }
    }
}
