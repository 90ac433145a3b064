//! `archive`: builds here, to measure elsewhere.

use super::args::{Archive, Inline, Shared};
use super::{Exit, load};
use crate::archive::{self, Manifest};
use crate::compile::{self, Scratch, Sharing};
use crate::history::{Checkout, History};
use crate::support::files;
use crate::support::terminal::{self, GOOD, Progress};
use crate::support::text::{printable, size};
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub fn run(args: &Archive, shared: &Shared, progress: &Progress) -> Result<Exit> {
    let project = load::project(shared, &Inline::default())?;
    let entries = shared.part_of(load::selected(&project, &args.selection)?);
    let mut included = args.include.iter().map(|path| existing(path)).collect::<Result<Vec<_>>>()?;
    let base = args.base.as_deref().map(|revision| load::commit(&project, revision)).transpose()?;

    let scratch = Scratch::open(project.workspace.scratch()?, progress)?;
    // Where the archive runs, no entry can be built again.
    let suite = compile::build(&project, &entries, &BTreeMap::new(), Sharing::Never, &scratch, progress)?;
    let errors = suite.entries.values().filter_map(|built| built.binaries.as_ref().err());
    let errors: BTreeSet<_> = errors.map(|unbuilt| unbuilt.message(&suite.file.source)).collect();
    // The base's tree and build must last until they are packed.
    let (revision, _base_files) = match &base {
        Some((repository, commit)) => {
            let history = History::new(&project, repository, &scratch, shared.options(), progress);
            let Checkout { revision, tree, scratch } =
                history.build(commit, &entries, &BTreeMap::new(), Sharing::Never)?;
            let on_base: Vec<_> = included.iter().map(|path| tree.path_of(path)).collect();
            included.extend(on_base.into_iter().filter(|path| path.exists()));
            (Some(revision), Some((tree, scratch)))
        }
        None => (None, None),
    };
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

/// The absolute form of a path to include, which must exist.
fn existing(path: &Path) -> Result<PathBuf> {
    let absolute = files::normalise(&std::env::current_dir()?.join(path));
    absolute.metadata().with_context(|| format!("could not include {}", path.display()))?;
    Ok(absolute)
}
