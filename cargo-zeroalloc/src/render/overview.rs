//! The table with a row for each entry. It has only the columns that some entry has a figure for.

use super::column::{self, Figure};
use super::{comparison, diagnostic, proof, watch, wording};
use crate::report::metric::{METRICS, Metric};
use crate::report::{EntryReport, Proof, Report, movement};
use crate::support::text::counted;
use std::collections::BTreeSet;
use zeroalloc_config::Limit;

pub struct Overview<'a> {
    /// The headings of the figures, which follow the verdict and the name.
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

impl<'a> Overview<'a> {
    pub fn new(report: &'a Report) -> Self {
        let measured = report.entries.iter().filter(|entry| entry.host.is_some());
        let builds: BTreeSet<_> = measured.map(wording::build_of).collect();
        let builds_differ = builds.len() > 1;
        let row = |entry| Row { entry, figures: Vec::new(), remark: remark(entry, builds_differ) };
        let rows = report.entries.iter().map(row).collect();
        let build = if builds_differ { None } else { builds.into_iter().next() };
        let mut overview = Self { headings: Vec::new(), rows, build };
        if proof::totals(report).is_some() {
            overview.add_proof_columns();
        } else {
            overview.add_run_columns(report);
        }
        overview
    }

    fn add_proof_columns(&mut self) {
        let mut add = |heading, count: fn(&Proof) -> usize| {
            self.add(heading, |entry| Some(count(entry.proof.as_ref()?).to_string()));
        };
        add("reachable", |proof| proof.sites.len());
        add("seen in the run", |proof| proof.sites.iter().filter(|site| site.seen == Some(true)).count());
        add("unknown", |proof| proof.obstacles.len());
    }

    fn add_run_columns(&mut self, report: &Report) {
        if report.entries.iter().any(|entry| entry.proof.is_some()) {
            self.add("proof", |entry| Some(entry.proof.as_ref()?.verdict.name().to_owned()));
        }
        if report.entries.iter().any(|entry| entry.timing.is_some()) {
            let medians = self.of_rows(|entry| Some(entry.timing.as_ref()?.median_ns));
            self.add_cells("time/call", column::times(&medians));
        }
        let has_device = report.entries.iter().any(|entry| entry.device.is_some());
        let has_syscalls = report.entries.iter().any(|entry| entry.figure(Limit::Syscalls).is_some());
        let is_shown = |metric: &&Metric| match metric.total_of {
            Some(Limit::Syscalls) => has_syscalls,
            _ => has_device || !metric.is_on_device(),
        };
        for metric in METRICS.iter().filter(is_shown) {
            if let Some(heading) = metric.column {
                let figures = self.of_rows(|entry| figure(metric, entry));
                self.add_cells(heading, column::figures(metric.unit, &figures));
            }
        }
    }

    fn of_rows<T>(&self, read: impl Fn(&EntryReport) -> T) -> Vec<T> {
        self.rows.iter().map(|row| read(row.entry)).collect()
    }

    fn add(&mut self, heading: &'static str, cell: impl Fn(&EntryReport) -> Option<String>) {
        self.add_cells(heading, self.of_rows(cell));
    }

    fn add_cells(&mut self, heading: &'static str, cells: Vec<Option<String>>) {
        self.headings.push(heading);
        for (row, cell) in self.rows.iter_mut().zip(cells) {
            row.figures.push(cell.unwrap_or_else(|| "-".to_owned()));
        }
    }
}

/// The entry's figure, against a base that has one to compare with.
fn figure(metric: &Metric, entry: &EntryReport) -> Option<Figure> {
    let after = metric.read(entry.measured())?;
    let base = entry.base.as_ref().filter(|base| movement::is_comparable(metric, base, entry));
    let before = base.and_then(|base| metric.read(base.measured()));
    Some(Figure { before: before.unwrap_or(after), after })
}

/// The row's last cell, which has what the figures do not show.
fn remark(entry: &EntryReport, names_build: bool) -> String {
    let mut remarks = Vec::from_iter(entry.change.map(|change| comparison::word(change).to_owned()));
    if entry.has_other_calls_than_base() {
        remarks.push("totals not compared".to_owned());
    }
    if !entry.loosened.is_empty() {
        remarks.push("loosened".to_owned());
    }
    if entry.settings.budget.is_none() && entry.verdict.is_none() {
        remarks.push("no budget".to_owned());
    }
    if !entry.warnings.is_empty() {
        remarks.push(counted(entry.warnings.len() as u64, "warning"));
    }
    if !entry.allowed_sites.is_empty() {
        let sites = counted(entry.allowed_sites.len() as u64, "allowed site");
        remarks.push(match entry.new_allowed_sites.len() {
            0 => sites,
            new => format!("{sites} ({new} new)"),
        });
    }
    // Without this, the row would read as if the entry never allocated after its first call.
    let reads_as_clean = entry.host.as_ref().is_some_and(|host| host.allocs.total == 0);
    if reads_as_clean && diagnostic::warmup_note(entry).is_some() {
        remarks.push("allocates during the warm-up".to_owned());
    }
    remarks.extend(watch::scope(entry));
    if names_build && entry.host.is_some() {
        remarks.push(wording::build_of(entry));
    }
    remarks.join(", ")
}
