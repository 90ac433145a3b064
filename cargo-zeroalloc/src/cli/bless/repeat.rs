//! Measures entries again and again, with the binaries of their first measurement.

use crate::compile::{self, Scratch, Sharing, Skips};
use crate::measure::{self, Options};
use crate::project::Project;
use crate::report::EntryReport;
use crate::report::bless::Measurements;
use crate::runner::cuda::Gpus;
use crate::support::terminal::Progress;
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use zeroalloc_config::Entry;

const FEWEST_MEASUREMENTS: usize = 5;
const MOST_MEASUREMENTS: usize = 10;
/// How long to go on looking for variation, after the fewest measurements.
const TIME_IF_STEADY: Duration = Duration::from_secs(2);
/// How long to go on finding the range of a figure that varies.
const TIME_IF_VARYING: Duration = Duration::from_secs(30);

/// All measurements of each entry, in the order of the first ones.
pub fn measure_again(
    project: &Project,
    first: &[EntryReport],
    options: Options,
    progress: &Progress,
) -> Result<Vec<Measurements>> {
    let mut results = Vec::from_iter(first.iter().cloned().map(Measurements::new));
    let by_name: BTreeMap<_, _> = project.file.entries.iter().map(|entry| (&entry.name, entry)).collect();
    let pending = (first.iter().zip(&mut results))
        .map(|(report, result)| Pending { entry: by_name[&report.name], result })
        .filter(|pending| pending.has_limits() && pending.wants_more(Duration::ZERO));

    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    let mut repeater = Repeater { project, scratch, gpus: Gpus::new(options.devices), options, progress };
    let in_doubt = repeater.repeat(pending.collect(), Sharing::Provisional)?;
    repeater.repeat(in_doubt, Sharing::Never)?;
    Ok(results)
}

struct Pending<'a> {
    entry: &'a Entry,
    result: &'a mut Measurements,
}

impl Pending<'_> {
    fn has_limits(&self) -> bool {
        !self.entry.budget.is_none() || self.entry.device.is_some()
    }

    fn wants_more(&self, spent: Duration) -> bool {
        let count = self.result.count();
        let has_time = spent < if self.result.vary() { TIME_IF_VARYING } else { TIME_IF_STEADY };
        self.result.report().is_judged()
            && (count < FEWEST_MEASUREMENTS || count < MOST_MEASUREMENTS && has_time)
    }
}

struct Repeater<'a> {
    project: &'a Project,
    scratch: Scratch,
    gpus: Gpus,
    options: Options,
    progress: &'a Progress,
}

impl Repeater<'_> {
    /// Returns the entries whose figures another entry's window may have changed, which need builds of their own.
    fn repeat<'a>(&mut self, mut pending: Vec<Pending<'a>>, sharing: Sharing) -> Result<Vec<Pending<'a>>> {
        let Self { project, ref scratch, ref mut gpus, options, progress } = *self;
        let mut in_doubt = Vec::new();
        if pending.is_empty() {
            return Ok(in_doubt);
        }
        let what = match sharing {
            Sharing::Never => "the entries that need builds of their own",
            _ => "the measurement, to see whether the figures are steady",
        };
        progress.step("Repeating", what);
        let entries = Vec::from_iter(pending.iter().map(|pending| pending.entry));
        // Cargo finds everything fresh, and only says where the binaries are.
        let suite = compile::build(project, &entries, &Skips::new(), sharing, scratch, progress)?;
        // Each snippet has its own time, so that a slow one takes none from the rest. Entries with `run` share theirs.
        let with_run = Vec::from_iter(pending.extract_if(.., |pending| pending.entry.run().is_some()));
        for mut batch in pending.into_iter().map(|pending| vec![pending]).chain([with_run]) {
            let start = Instant::now();
            while !batch.is_empty() {
                // A proof comes out the same each time.
                let entries =
                    Vec::from_iter(batch.iter().map(|it| Entry { prove: false, ..it.entry.clone() }));
                let round = measure::run(
                    &suite,
                    &Vec::from_iter(&entries),
                    options,
                    gpus,
                    &scratch.temporary(),
                    progress,
                )?;
                for (one, report) in std::mem::take(&mut batch).into_iter().zip(round.entries) {
                    if report.needs_own_build && sharing == Sharing::Provisional {
                        in_doubt.push(one);
                        continue;
                    }
                    one.result.add(report);
                    if one.wants_more(start.elapsed()) {
                        batch.push(one);
                    }
                }
            }
        }
        Ok(in_doubt)
    }
}
