//! A file of entries, which may not exist yet, and the keys that make a new entry measure what `scan` does.
//!
//! `scan` runs with the settings of such an entry, so the file's `[defaults]` hold for it too.

use super::{CargoFlags, EntryFile, Overrides, Project, Workspace};
use crate::support::files;
use anyhow::{Context, Result, anyhow, bail, ensure};
use cargo_metadata::Package;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use zeroalloc_config::{
    Budget, Entry, FILE_NAME, Keys, Problem, Run, Source, Span, Threads, quoted, table_text,
};

const HEADING: &str = "# Hot paths that must not allocate. `cargo zeroalloc check` measures each one.\n";
/// The name and the `watch` of the entry that stands for all functions. No function has this name.
const STAND_IN: &str = "<every function>";

/// What the command line says of a scan.
pub struct ScanFlags<'a> {
    pub config_file: Option<&'a Path>,
    pub cargo: CargoFlags,
    pub overrides: Overrides,
    pub run: Option<&'a str>,
    pub timeout: Option<Duration>,
}

pub struct Draft {
    /// Its file ends in the stand-in.
    pub project: Project,
    original: Original,
    /// The keys that each new entry needs.
    shared_keys: Keys,
}

/// The file as it is saved.
struct Original {
    path: PathBuf,
    /// Empty if there is no file.
    source: Source,
    exists: bool,
}

impl Draft {
    pub fn open(flags: &ScanFlags<'_>) -> Result<Self> {
        let here = std::env::current_dir()?;
        let named = flags.config_file.map(Original::read).transpose()?;
        let mut workspace = Workspace::load(named.as_ref().map_or(&here, Original::folder), &flags.cargo)?;
        let standpoint = if flags.cargo.manifest_path.is_some() { workspace.folder.clone() } else { here };
        let original = match named {
            Some(named) => named,
            None => {
                let nearest =
                    EntryFile::find(&standpoint).filter(|found| found.starts_with(workspace.root()));
                Original::read(&nearest.unwrap_or_else(|| workspace.root().join(FILE_NAME)))?
            }
        };
        // `check` runs Cargo in the file's folder, and that decides the toolchain and the configuration.
        if flags.cargo.manifest_path.is_none() && workspace.folder != original.folder() {
            workspace = Workspace::load(original.folder(), &flags.cargo)?;
        }

        let mut keys = Keys::from_iter(flags.run.map(|run| ("run", quoted(run))));
        let file = match original.with_stand_in(&keys) {
            Ok(file) if file.entries.last().is_some_and(|entry| entry.combination.is_none()) => file,
            // A matrix under `[defaults]` is for other entries.
            _ => {
                keys.push(("matrix", "{}".to_owned()));
                original.with_stand_in(&keys)?
            }
        };
        let project = Project { file, workspace, overrides: flags.overrides.clone() };
        let mut draft = Self { project, original, shared_keys: keys };
        let more_keys = draft.keys_against_defaults(flags, draft.choose_package(&standpoint)?);
        draft.shared_keys.extend(more_keys);
        draft.project.file = draft.original.with_stand_in(&draft.shared_keys)?;
        draft.project.overrides = Overrides::default();
        Ok(draft)
    }

    /// The entry whose settings the scan has.
    pub fn stand_in(&self) -> &Entry {
        let entries = &self.project.file.entries;
        &entries[entries.len() - 1]
    }

    /// The flags with which `--watch` builds and runs what the scan does. Some keys have none.
    pub fn as_flags(&self) -> Option<Vec<String>> {
        let (entry, build) = (self.stand_in(), &self.stand_in().build);
        if build.all_features || !build.default_features || build.counter.is_some() || !entry.env.is_empty() {
            return None;
        }
        let mut flags = Vec::new();
        if self.project.workspace.members().len() > 1 {
            flags.extend(build.package.as_ref().map(|package| format!("--package={}", package.value)));
        }
        flags.extend(super::flags::of_build(build));
        flags.extend((build.profile != "release").then(|| format!("--profile={}", build.profile)));
        flags.extend(
            entry.run().map(Run::to_string).filter(|run| run != "test").map(|run| format!("--run={run}")),
        );
        Some(flags)
    }

    /// The entries that the file has already.
    pub fn entries(&self) -> &[Entry] {
        let entries = &self.project.file.entries;
        &entries[..entries.len() - 1]
    }

    /// The file's name, as messages show it.
    pub fn name(&self) -> &str {
        self.original.source.name()
    }

    /// The error for a fault of the stand-in.
    pub fn refuse(&self, problem: Problem) -> anyhow::Error {
        self.original.refuse(problem, &self.project.file.source)
    }

    /// The file with these entries added. Each has its `name` and `watch`.
    pub fn with_entries(&self, entries: &[Keys]) -> Result<EntryFile> {
        let Original { path, source, exists } = &self.original;
        let (mut start, mut shared) = (source.text().to_owned(), self.shared_keys.clone());
        if !exists {
            start += HEADING;
            let defaults = Keys::from_iter(shared.extract_if(.., |(key, _)| *key == "package"));
            if !defaults.is_empty() {
                start += &format!("\n{}", table_text("[defaults]", &defaults));
            }
        }
        let whole = Vec::from_iter(entries.iter().map(|own| [&own[..], &shared].concat()));
        let text = zeroalloc_config::with_entries(&Source::from_text("", &start), &whole);
        EntryFile::new(path.clone(), Source::from_text(source.name(), &text))
    }

    /// Saves the file with these entries added, in the encoding and with the line endings that it has.
    pub fn save(&self, entries: &[Keys]) -> Result<()> {
        let Original { path, source, exists } = &self.original;
        let now = Original::read(path)?;
        ensure!(
            now.exists == *exists && now.source.text() == source.text(),
            "{} was edited during the scan, and is left as it is; run `scan --write` again",
            source.name()
        );
        files::replace(path, source.encode_edit(self.with_entries(entries)?.source.text()))
    }

    /// The package that a flag names, or the member that the user stands in, or that of the file's entries.
    fn choose_package(&self, standpoint: &Path) -> Result<&Package> {
        let (project, entry) = (&self.project, self.stand_in());
        project.check_overrides(&[]).map_err(|problem| self.refuse(problem))?;
        let added = self.original.added_in(&project.file.source);
        let in_run = entry.build.package.as_ref().filter(|package| added.contains(&package.span.start));
        match (&project.overrides.packages[..], in_run) {
            ([], _) => {}
            ([name], Some(other)) if *name != other.value => {
                bail!("`-p` and `--run` name different packages; `scan` takes one")
            }
            ([name], _) => return project.member(name).context("the workspace has no such package"),
            _ => bail!("`scan` takes one package at a time; pass `-p` once"),
        }
        let is_around_user = |package: &&Package| {
            let folder = package.manifest_path.parent().map_or(Path::new(""), |folder| folder.as_std_path());
            standpoint.starts_with(folder) && !self.original.folder().starts_with(folder)
        };
        let members = project.workspace.members();
        let around = members.iter().filter(is_around_user);
        match around.max_by_key(|package| package.manifest_path.as_str().len()) {
            Some(package) if in_run.is_none() => Ok(package),
            _ => project.package_of(entry).map_err(|problem| {
                if entry.build.package.is_some() {
                    return self.refuse(problem);
                }
                let names = Vec::from_iter(members.iter().map(|package| package.name.as_str()));
                let problem =
                    Problem::new("`scan` needs one package: name it with `-p`, or run in its folder");
                self.refuse(problem.suggest("", "packages", &names))
            }),
        }
    }

    /// The keys that carry the flags, and those that undo a default under which a clean function could fail
    /// or an allocating one pass.
    fn keys_against_defaults(&self, flags: &ScanFlags<'_>, package: &Package) -> Keys {
        let (entry, overrides) = (self.stand_in(), &flags.overrides);
        let mut keys = Keys::new();
        let inherited_package = entry.build.package.as_ref().map(|name| name.value.as_str());
        let is_another = inherited_package.is_some_and(|name| package.name != name);
        if is_another || inherited_package.is_none() && self.project.workspace.members().len() > 1 {
            keys.push(("package", quoted(&package.name)));
        }
        // Features under `[defaults]` are those of the package that is named there.
        let drops_features = is_another && !entry.build.features.is_empty();
        if drops_features || !overrides.features.is_empty() {
            let mut features = BTreeSet::from_iter(&overrides.features);
            if !drops_features {
                features.extend(entry.build.features.iter().map(|feature| &feature.value));
            }
            // The entry's own key takes the place of an inherited `--all-features`.
            if entry.build.all_features {
                features.extend(package.features.keys());
            }
            let list = Vec::from_iter(features.into_iter().map(|feature| quoted(feature)));
            keys.push(("features", format!("[{}]", list.join(", "))));
        }
        keys.extend(overrides.profile.as_ref().map(|profile| ("profile", quoted(profile))));
        keys.extend(overrides.target.as_ref().map(|target| ("target", quoted(target))));
        if let Some(longer) = flags.timeout.filter(|&timeout| timeout > entry.timeout) {
            keys.push(("timeout", longer.as_secs_f64().to_string()));
        }
        let undoing = [
            (entry.warmup > 0, "warmup", "0"),
            (entry.threads == Threads::All, "threads", "\"caller\""),
            (entry.budget != Budget::default(), "budget", "{ allocs = 0 }"),
            (entry.realtime, "realtime", "false"),
            (entry.device.is_some(), "device", "false"),
            (entry.prove, "prove", "false"),
        ];
        for (is_needed, key, value) in undoing {
            if is_needed {
                keys.push((key, value.to_owned()));
            }
        }
        keys
    }
}

impl Original {
    fn read(path: &Path) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            let (path, source) = EntryFile::read_source(path)?;
            return Ok(Self { path, source, exists: true });
        }
        let absolute = std::path::absolute(path)?;
        let folder = files::real_path(absolute.parent().unwrap_or(&absolute))
            .with_context(|| format!("could not find the folder of {}", path.display()))?;
        let path = folder.join(absolute.file_name().unwrap_or_default());
        let name = files::relative(&path, &std::env::current_dir()?);
        Ok(Self { path, source: Source::from_text(&name, ""), exists: false })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The file with one more entry, which has these keys and a sound `run`.
    fn with_stand_in(&self, keys: &Keys) -> Result<EntryFile> {
        let own = [("name", quoted(STAND_IN)), ("watch", quoted(STAND_IN))];
        let text = zeroalloc_config::with_entries(&self.source, &[[&own[..], keys].concat()]);
        let source = Source::from_text(self.source.name(), &text);
        let entries = zeroalloc_config::read(&source).map_err(|problem| self.refuse(problem, &source))?;
        if let Some(Err(problem)) = entries.last().map(|entry| &entry.driver) {
            return Err(self.refuse(problem.clone(), &source));
        }
        Ok(EntryFile { path: self.path.clone(), source, entries })
    }

    /// The part of a longer text that the file does not have.
    fn added_in(&self, longer: &Source) -> Span {
        let (own, longer) = (self.source.text(), longer.text());
        let start = own.bytes().zip(longer.bytes()).take_while(|(a, b)| a == b).count();
        start..start + longer.len() - own.len()
    }

    /// The error for a problem in a longer text. It points only to lines that the user wrote.
    fn refuse(&self, mut problem: Problem, longer: &Source) -> anyhow::Error {
        let added = self.added_in(longer);
        problem.places.retain(|(span, _)| !added.contains(&span.start));
        anyhow!(problem.render(longer))
    }
}
