//! From flags to a project, and to the entries that a command works on.

use super::args::{Inline, Selection, Shared};
use super::inline;
use crate::project::{EntryFile, Project, Workspace};
use crate::support::git::Repository;
use anyhow::{Context, Result, anyhow, bail, ensure};
use zeroalloc_config::{Entry, FILE_NAME, Problem};

pub fn file(shared: &Shared) -> Result<EntryFile> {
    let here = std::env::current_dir()?;
    let beside_manifest =
        || EntryFile::find(std::path::absolute(shared.manifest_path.as_ref()?).ok()?.parent()?);
    let path = shared.config_file.clone().or_else(|| EntryFile::find(&here)).or_else(beside_manifest);
    EntryFile::read(&path.with_context(|| {
        format!(
            "found no {FILE_NAME} in {} or above\n\
             help: `cargo zeroalloc init` writes one, `--config-file` names one, \
             and `check --watch FUNCTION` or `check --call 'EXPR'` needs none",
            here.display()
        )
    })?)
}

pub fn project(shared: &Shared, inline: &Inline) -> Result<Project> {
    let file = match inline::file(inline)? {
        Some(file) => file,
        None => file(shared)?,
    };
    let workspace = Workspace::load(file.folder(), &shared.cargo_flags())?;
    let project = Project { file, workspace, overrides: shared.overrides() };
    // The usual message would point into a file that the user never wrote.
    if let Some(flag) = inline.main_flag()
        && let entry = &project.file.entries[0]
        && entry.driver.is_ok()
        && entry.build.package.is_none()
        && project.package_of(entry).is_err()
    {
        project.check_overrides(&[]).map_err(|problem| anyhow!(problem.render(&project.file.source)))?;
        let names: Vec<_> = project.workspace.members().iter().map(|package| package.name.as_str()).collect();
        let problem = Problem::new(format!("`{flag}` needs one package: name it with `-p`"))
            .suggest("", "packages", &names);
        bail!(problem.render(&project.file.source));
    }
    Ok(project)
}

/// The entries that the filters and `-p` select. There is at least one: measuring nothing is not a pass.
pub fn selected<'a>(project: &'a Project, selection: &Selection) -> Result<Vec<&'a Entry>> {
    let mut entries = project.file.select(&selection.filters, selection.exact)?;
    let packages = &project.overrides.packages;
    // An entry whose package is in doubt stays, to be reported.
    entries.retain(|entry| {
        packages.is_empty()
            || project.package_of(entry).map_or(true, |package| packages.contains(&package.name))
    });
    project.check_overrides(&entries).map_err(|problem| anyhow!(problem.render(&project.file.source)))?;
    ensure!(
        !entries.is_empty(),
        "no entry measures `{}`; `cargo zeroalloc list` shows the entries",
        packages.join("` or `")
    );
    Ok(entries)
}

/// The project's repository, and the full id of a commit in it.
pub fn commit(project: &Project, revision: &str) -> Result<(Repository, String)> {
    let repository = Repository::containing(&project.workspace.folder)?;
    let commit = repository.resolve(revision)?;
    Ok((repository, commit))
}
