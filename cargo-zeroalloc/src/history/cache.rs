//! A commit's results, stored under everything that decides them. A cache that is damaged or cannot
//! be written only costs a build.

use super::revision::{LOCAL_SETTINGS, LOCKFILE};
use crate::project::Project;
use crate::report::compare::{Past, PastEntry};
use crate::support::files;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use zeroalloc_config::Entry;

/// Starts of the names of variables that differ between shells or CI runs, and that no build should depend on.
const VOLATILE: [&str; 19] = [
    "_",
    "ACTIONS_",
    "CI_",
    "COLUMNS",
    "GITHUB_",
    "INVOCATION_ID",
    "Image",
    "JOURNAL_STREAM",
    "LINES",
    "OLDPWD",
    "PWD",
    "RUNNER_",
    "SHLVL",
    "SSH_",
    "SYSTEMD_",
    "TERM",
    "TMUX",
    "WINDOWID",
    "XDG_SESSION_",
];

pub struct Cache {
    folder: PathBuf,
    /// Stands for every input but the commit, and the packages outside it.
    key: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    past: Past,
    /// The content of each local package outside the repository.
    outside: BTreeMap<PathBuf, String>,
}

impl Cache {
    pub fn new(project: &Project, folder: PathBuf) -> Self {
        let Project { file, workspace, overrides } = project;
        let is_steady = |name: &str| !VOLATILE.iter().any(|start| name.starts_with(start));
        let variables: BTreeMap<_, _> =
            std::env::vars_os().filter(|(name, _)| is_steady(&name.to_string_lossy())).collect();
        let settings =
            workspace.folder.ancestors().flat_map(|folder| LOCAL_SETTINGS.map(|name| folder.join(name)));
        let cargo_home = workspace.config.cargo_home().unwrap_or(Path::new(""));
        let others =
            [cargo_home.join("config.toml"), cargo_home.join("config"), workspace.root().join(LOCKFILE)];
        let contents: Vec<_> =
            settings.chain(others).map(|path| std::fs::read(path).ok().map(files::digest)).collect();
        let flags = (
            &overrides.packages,
            &overrides.features,
            &overrides.profile,
            &overrides.target,
            workspace.flags.locked,
        );
        let inputs = (
            crate::compile::identity(),
            &workspace.rustc_version,
            &workspace.folder,
            &file.path,
            file.source.text(),
            flags,
            variables,
            contents,
        );
        Self { folder, key: files::digest(format!("{inputs:?}")) }
    }

    fn path(&self, commit: &str) -> PathBuf {
        self.folder.join(format!("{commit}-{}", self.key))
    }

    pub fn read(&self, commit: &str) -> Option<Past> {
        let text = std::fs::read_to_string(self.path(commit)).ok()?;
        let (_, json) = text.split_once('\n').filter(|(checksum, json)| *checksum == files::digest(json))?;
        let Stored { past, outside } = serde_json::from_str(json).ok()?;
        outside.iter().all(|(package, content)| content_of(package) == *content).then_some(past)
    }

    pub fn write(&self, commit: &str, past: &Past, entries: &[Entry], outside: BTreeSet<PathBuf>) {
        let lasting: BTreeSet<_> =
            entries.iter().filter(|entry| depends_only_on_the_key(entry)).map(|entry| &entry.name).collect();
        let mut past = past.clone();
        // A failure may have been the network's, the disk's or a busy machine's.
        past.entries
            .retain(|name, entry| lasting.contains(name) && !matches!(entry, PastEntry::Unavailable(_)));
        let outside = outside.into_iter().map(|package| (package.clone(), content_of(&package))).collect();
        if !past.entries.is_empty()
            && let Ok(json) = serde_json::to_string(&Stored { past, outside })
        {
            let _ = files::write(&self.path(commit), format!("{}\n{json}", files::digest(&json)));
        }
    }
}

/// A GPU's driver is no part of the key, and neither is a file that a snippet includes from the working tree.
fn depends_only_on_the_key(entry: &Entry) -> bool {
    entry.device.is_none()
        && entry
            .code
            .as_ref()
            .is_ok_and(|code| code.snippets().all(|snippet| !snippet.text().contains("include")))
}

/// With the manifests above it, from which a package can inherit.
fn content_of(package: &Path) -> String {
    let is_source =
        |file: &walkdir::DirEntry| file.file_name() != ".git" && !file.path().join("CACHEDIR.TAG").exists();
    let files = walkdir::WalkDir::new(package)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_source)
        .flatten();
    let manifests = package.ancestors().skip(1).map(|folder| folder.join("Cargo.toml"));
    let paths =
        files.filter(|file| file.file_type().is_file()).map(walkdir::DirEntry::into_path).chain(manifests);
    let contents: Vec<_> = paths.map(|path| (std::fs::read(&path).ok().map(files::digest), path)).collect();
    files::digest(format!("{contents:?}"))
}
