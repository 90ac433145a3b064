//! `explain`: all that is known about one entry.

use super::args::{Explain, Selection, Shared};
use super::origin::Origin;
use super::{Exit, check};
use crate::measure::Options;
use crate::render::{Detail, flame};
use crate::report::{EntryReport, Kind};
use crate::support::files;
use crate::support::terminal::Progress;
use crate::support::text::counted;
use anyhow::{Result, bail};
use std::path::Path;
use zeroalloc_config::{Entry, Problem};

pub fn run(args: &Explain, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let mut origin = Origin::load(shared, &args.input)?;
    let entry = only_entry(&origin, args.name.as_deref(), shared)?.clone();
    let options = Options { never_sample: true, first_call: args.first_call, ..shared.options() };
    let mut report = origin.measure(&[&entry], options, progress)?;
    report.filtered = origin.file().entries.len() > 1;
    if let ([explained], Origin::Project(project)) = (&mut report.entries[..], &mut origin)
        && explained.allocates_unoptimised()
    {
        project.overrides.profile = Some("release".to_owned());
        let release = origin.measure(&[&entry], shared.options(), progress)?;
        explained.notes.extend(release.entries.iter().map(under_release));
    }
    progress.clear();
    let detail = Detail { explain: true, ..shared.detail() };
    check::publish(&report, shared, detail)?;
    if let (Some(path), Some(entry)) =
        (&args.flamegraph, report.entries.iter().find(|entry| entry.host.is_some()))
    {
        draw(entry, path, args, detail)?;
    }
    Ok(Exit::of(&report))
}

fn only_entry<'a>(origin: &'a Origin, name: Option<&str>, shared: &Shared) -> Result<&'a Entry> {
    let selection = Selection::by_names(&Vec::from_iter(name.map(str::to_owned)), origin.file());
    match &origin.select(&selection, shared)?[..] {
        [only] => Ok(only),
        several => {
            let names: Vec<_> = several.iter().map(|entry| entry.name.as_str()).collect();
            let problem = Problem::new(match name {
                Some(part) => format!("`{part}` is part of several names; give one"),
                None => "`explain` shows one entry; give its name".to_owned(),
            });
            bail!(problem.suggest("", "entries", &names).render(&origin.file().source))
        }
    }
}

fn draw(entry: &EntryReport, path: &Path, args: &Explain, detail: Detail) -> Result<()> {
    let on_device =
        entry.device.iter().flat_map(|device| &device.sites).filter(|site| site.kind == Kind::Device);
    let sites: Vec<_> = if args.first_call {
        entry.first_call_sites.iter().collect()
    } else {
        entry.sites.iter().chain(on_device).collect()
    };
    let is_folded = path.extension().is_some_and(|extension| extension == "folded" || extension == "txt");
    let picture = if is_folded {
        flame::folded(&sites, args.by, detail.verbose)
    } else {
        flame::document(&entry.name, &sites, args.by, detail.verbose)
    };
    files::replace(path, picture)
}

/// A note on an entry's figures under the `release` profile.
fn under_release(entry: &EntryReport) -> String {
    match entry.host.as_ref().map(|host| host.allocs.total) {
        Some(0) => {
            "it allocates only without optimisation: under `release` it makes no allocation".to_owned()
        }
        Some(total) => format!("under `release` it makes {}", counted(total, "allocation")),
        None => "it could not be measured under `release`".to_owned(),
    }
}
