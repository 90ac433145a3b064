//! `archive`: builds here, to measure elsewhere.

use super::args::{Archive, Inline, Shared};
use super::{Exit, load};
use crate::archive::{self, Manifest};
use crate::compile::{self, Scratch};
use crate::history::History;

use crate::support::git::Repository;
use crate::support::terminal::{self, GOOD, Progress};
use crate::support::text::{printable, size};
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet};

pub fn run(args: &Archive, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let project = load::project(shared, &Inline::default())?;
    let entries = shared.part_of(load::selected(&project, &args.selection)?);
    let find = |path: &std::path::PathBuf| {
        let absolute = crate::support::files::normalise(&std::env::current_dir()?.join(path));
        absolute.metadata().map(|_| absolute).with_context(|| format!("could not include {}", path.display()))
    };
    let mut included = args.include.iter().map(find).collect::<Result<Vec<_>>>()?;

    let base = args.base.as_deref().map(|revision| load::commit(&project, revision)).transpose()?;

    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    let suite = compile::build(&project, &entries, &BTreeMap::new(), &scratch, progress)?;
    let errors = suite.entries.values().filter_map(|built| built.harness.as_ref().err());
    let errors: BTreeSet<_> = errors.map(|unbuilt| unbuilt.message(&suite.file.source)).collect();
    let build_base = |(repository, commit): &(Repository, String)| {
        History::new(&project, repository, &scratch, shared.options(), progress).build(
            commit,
            &entries,
            &BTreeMap::new(),
        )
    };
    let (revision, base_files) = base
        .as_ref()
        .map(build_base)
        .transpose()?
        .map(|built| (built.revision, (built.tree, built.scratch)))
        .unzip();
    if let Some((tree, _)) = &base_files {
        included.extend(Vec::from_iter(
            included.iter().map(|path| tree.path_of(path)).filter(|path| path.exists()),
        ));
    }
    progress.step("Archiving", &args.output.to_string_lossy());
    archive::write(Manifest { suite, base: revision }, &included, &args.output)?;
    progress.clear();

    let (name, bytes) = (printable(&args.output.to_string_lossy()), size(args.output.metadata()?.len()));
    if !errors.is_empty() {
        let errors = Vec::from_iter(errors).join("\n\nerror: ");
        bail!("{errors}\n\n{name} holds the other entries, and will report these errors");
    }
    terminal::say(&format!(
        "{GOOD}Wrote{GOOD:#} {name} ({bytes}); `cargo-zeroalloc check --archive {name}` runs it"
    ));
    Ok(Exit::Success)
}
