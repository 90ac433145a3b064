//! Measures a built commit.

use crate::measure::{self, Options};
use crate::project::EntryFile;
use crate::report::Provenance;
use crate::report::compare::{Past, PastEntry};
use crate::runner::cuda::Gpus;
use crate::suite::Revision;
use crate::support::terminal::Progress;
use anyhow::Result;
use std::path::Path;
use zeroalloc_config::Entry;

/// What the commit says about each of today's entries. `temporary` is a folder that nothing else is using.
pub fn measure_revision(
    revision: &Revision,
    entries: &[&Entry],
    options: Options,
    gpus: &mut Gpus,
    temporary: &Path,
    progress: &Progress,
) -> Result<Past> {
    let suites = revision.suites.as_deref().unwrap_or_default();
    let provenance = suites.first().map(|suite| suite.provenance.clone()).unwrap_or_default();
    let provenance = Provenance { commit: Some(revision.commit.clone()), dirty: false, ..provenance };
    let mut past = Past { provenance, listed: revision.listed.clone(), entries: Default::default() };

    let mut unmeasured = entries.to_vec();
    for (index, suite) in suites.iter().enumerate() {
        let has_own_entries = index > 0;
        let fits =
            |entry: &mut &Entry| suite.entries.contains_key(&entry.name) && !suite.rejects(&entry.name);
        let as_built = |today: &Entry| {
            if has_own_entries { with_own_code(today, &suite.file) } else { Some(today.clone()) }
        };
        let fitting: Vec<_> = unmeasured.extract_if(.., fits).filter_map(as_built).collect();
        let measured = measure::run(suite, &Vec::from_iter(&fitting), options, gpus, temporary, progress)?;
        for mut report in measured.entries {
            report.uses_own_entry = has_own_entries;
            past.entries.insert(report.name.clone(), PastEntry::from(report));
        }
    }
    for entry in unmeasured {
        past.entries.insert(entry.name.clone(), why_unmeasured(revision, &entry.name));
    }
    Ok(past)
}

/// What stands in for an entry that no build of the commit has.
fn why_unmeasured(revision: &Revision, name: &str) -> PastEntry {
    let suites = match &revision.suites {
        Ok(suites) => suites,
        Err(reason) => return PastEntry::Unavailable(reason.clone()),
    };
    if let Some(suite) = suites.first()
        && let Some(Err(unbuilt)) = suite.entries.get(name).map(|built| &built.binaries)
    {
        return PastEntry::Absent(unbuilt.message(&suite.file.source));
    }
    PastEntry::Unavailable("the base was built without it".to_owned())
}

/// The commit's entry of the same name, measured and judged as today's is so that the figures compare.
fn with_own_code(today: &Entry, file: &EntryFile) -> Option<Entry> {
    let own = file.entries.iter().find(|own| own.name == today.name)?;
    // A snippet's calls are not a test's.
    let counting = if own.run().is_some() == today.run().is_some() { today } else { own };
    let (warmup, iterations) = (counting.warmup, counting.iterations);
    let Entry { span, driver, watch, build, env, .. } = own.clone();
    Some(Entry { span, driver, watch, build, env, warmup, iterations, ..today.clone() })
}
