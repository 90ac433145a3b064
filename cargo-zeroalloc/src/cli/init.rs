//! `init`: writes a starter file, and never overwrites one.

use super::Exit;
use super::args::Shared;
use crate::project::{EntryFile, Workspace, starter};
use crate::support::files;
use crate::support::terminal::{self, CAUTION, GOOD};
use crate::support::text::printable;
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::Path;
use zeroalloc_config::{FILE_NAME, shell_word};

pub fn run(github: bool, shared: &Shared) -> Result<Exit> {
    let here = std::env::current_dir()?;
    let workspace = Workspace::load(&here, &shared.cargo_flags())?;
    // A nearer file would hide the new one from `check`.
    let nearest = EntryFile::find(&here).filter(|found| found.starts_with(workspace.root()));
    let path = shared.config_file.clone().or(nearest).unwrap_or_else(|| workspace.root().join(FILE_NAME));
    let repository = workspace.repository().unwrap_or(workspace.root());
    let entries = files::relative(&files::normalise(&here.join(&path)), repository);
    ensure!(
        !(github && Path::new(&entries).starts_with("..")),
        "{} is outside the repository, where a workflow cannot read it; name a file inside",
        path.display()
    );
    let announce = |path: &Path, next: &str| {
        let shown = printable(&files::relative(&here.join(path), &here));
        terminal::say(&format!("{GOOD}Created{GOOD:#} {shown}; {next}"));
    };
    if github && path.exists() {
        warn_of_packages(&shared.package, "the file of entries exists already");
    } else {
        warn_of_packages(shared.package.get(1..).unwrap_or_default(), "the starter file is for one package");
        create(&path, &starter::text(&workspace, shared.package.first().map(String::as_str))?)?;
        let mut check = "cargo zeroalloc check".to_owned();
        if EntryFile::find(&here).is_none_or(|found| files::normalise(&here.join(&path)) != found) {
            check += &format!(
                " --config-file {}",
                printable(&shell_word(&files::relative(&here.join(&path), &here)))
            );
        }
        announce(&path, &format!("name your hot paths in it, and run `{check}`"));
        terminal::say(
            "help: `cargo zeroalloc scan` shows which functions allocate under your tests, and `scan --write` \
             adds entries for those that do not",
        );
    }
    if github {
        let workflow = repository.join(".github/workflows/zeroalloc.yml");
        create(&workflow, &starter::workflow(&entries, &starter::default_branch(repository)?))?;
        let next = if starter::repository().starts_with("OWNER/") {
            "in it, replace OWNER with the GitHub account that hosts cargo-zeroalloc"
        } else {
            "commit it"
        };
        announce(&workflow, next);
    }
    Ok(Exit::Success)
}

fn warn_of_packages(unused: &[String], reason: &str) {
    for package in unused {
        terminal::say(&format!(
            "{CAUTION}warning{CAUTION:#}: `-p {}` has no effect, because {reason}",
            printable(package)
        ));
    }
}

fn create(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).with_context(|| format!("could not create {}", folder.display()))?;
    let created = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    match created {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => anyhow::bail!(
            "{} already exists, and is unchanged; edit it, or remove it to start again",
            path.display()
        ),
        other => other.with_context(|| format!("could not write {}", path.display())),
    }
}
