//! The table with a row for each entry. It has only the columns that some entry has a figure for.

use super::text::{duration, size};
use super::wording;
use crate::report::{EntryReport, Host, Report};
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

struct Column {
    heading: &'static str,
    figure: fn(&Host) -> u64,
    format: fn(u64) -> String,
}

fn count(figure: u64) -> String {
    figure.to_string()
}

const HOST_COLUMNS: [Column; 5] = [
    Column { heading: "allocs", figure: |host| host.allocs.total, format: count },
    Column { heading: "worst call", figure: |host| host.allocs.max, format: count },
    Column { heading: "bytes", figure: |host| host.bytes.total, format: size },
    Column { heading: "frees", figure: |host| host.frees.total, format: count },
    Column { heading: "first call", figure: |host| host.first_call_allocs, format: count },
];

impl<'a> Overview<'a> {
    pub fn new(report: &'a Report) -> Self {
        let measured = || report.entries.iter().filter(|entry| entry.host.is_some());
        let builds: BTreeSet<_> = measured().map(wording::build_of).collect();
        let row = |entry: &'a EntryReport| {
            let untracked = entry.settings.budget.is_none().then(|| "no budget".to_owned());
            let build = (builds.len() > 1 && entry.host.is_some()).then(|| wording::build_of(entry));
            Row {
                entry,
                figures: Vec::new(),
                remark: Vec::from_iter(untracked.into_iter().chain(build)).join(", "),
            }
        };
        let rows = report.entries.iter().map(row).collect();
        let build = builds.first().filter(|_| builds.len() == 1).cloned();
        let mut overview = Self { headings: Vec::new(), rows, build };

        if report.entries.iter().any(|entry| entry.timing.is_some()) {
            overview.add("time/call", |entry| Some(duration(entry.timing.as_ref()?.median_ns)));
        }
        for Column { heading, figure, format } in HOST_COLUMNS {
            overview.add(heading, |entry| entry.host.as_ref().map(figure).map(format));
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
