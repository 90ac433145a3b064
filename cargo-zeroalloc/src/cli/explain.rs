//! `explain`: all that is known about one entry.

use super::args::{Explain, Selection, Shared};
use super::{Exit, check, load};
use crate::files;
use crate::measure::{Depth, measure};
use crate::project::Project;
use crate::render::text::counted;
use crate::render::{Detail, flame};
use crate::report::EntryReport;
use crate::terminal::Progress;
use anyhow::{Result, bail};
use std::path::Path;
use zeroalloc_config::{Entry, Problem};

pub fn run(args: &Explain, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let project = load::project(shared, &args.inline)?;
    let entry = only_entry(&project, args.name.as_deref())?;
    let depth = Depth { never_sample: true, first_call: args.first_call, ..Depth::default() };
    let mut report = measure(&project, &[entry], depth, progress)?;
    if let [explained] = &mut report.entries[..]
        && explained.allocates_unoptimised()
    {
        let mut optimised = load::project(shared, &args.inline)?;
        optimised.overrides.profile = Some("release".to_owned());
        let release = measure(&optimised, &[entry], Depth::default(), progress)?;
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

/// A whole name wins over the longer names that contain it.
pub fn only_entry<'a>(project: &'a Project, name: Option<&str>) -> Result<&'a Entry> {
    let exact = project.file.entries.iter().any(|entry| Some(entry.name.as_str()) == name);
    let selection = Selection { filters: name.map(str::to_owned).into_iter().collect(), exact };
    match &load::selected(project, &selection)?[..] {
        [only] => Ok(only),
        several => {
            let names: Vec<_> = several.iter().map(|entry| entry.name.as_str()).collect();
            let problem =
                Problem::new(format!("`{}` is part of several names; give one", name.unwrap_or_default()));
            bail!(problem.suggest("", "entries", &names).render(&project.file.source))
        }
    }
}

fn draw(entry: &EntryReport, path: &Path, args: &Explain, detail: Detail) -> Result<()> {
    let sites = Vec::from_iter(if args.first_call { &entry.first_call_sites } else { &entry.sites });
    let is_folded = path.extension().is_some_and(|extension| extension == "folded" || extension == "txt");
    let picture = match is_folded {
        true => flame::folded(&sites, args.by, detail.verbose),
        false => flame::document(&entry.name, &sites, args.by, detail.verbose),
    };
    files::replace(path, picture)
}

fn under_release(entry: &EntryReport) -> String {
    match entry.host.as_ref().map(|host| host.allocs.total) {
        Some(0) => {
            "it allocates only without optimisation: under `release` it makes no allocation".to_owned()
        }
        Some(total) => format!("under `release` it makes {}", counted(total, "allocation")),
        None => "it could not be measured under `release`".to_owned(),
    }
}
