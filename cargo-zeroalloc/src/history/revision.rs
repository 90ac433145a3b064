//! One commit, built: with today's entries, and with its own for those that do not compile there.

use super::check_out::check_out;
use super::tree::Tree;
use crate::compile::{self, Scratch, Sharing};

use crate::compile::Skips;
use crate::project::{CargoFlags, EntryFile, Lockfile, Project, Workspace};
use crate::report::compare::Listed;
use crate::report::{Settings, short_id};
use crate::suite::{Revision, Suite};
use crate::support::git::Repository;
use crate::support::terminal::Progress;
use crate::support::{files, process};
use anyhow::{Result, anyhow, bail};

use std::collections::BTreeSet;

use zeroalloc_config::{Entry, FILE_NAME, Located};

/// Untracked files that decide a build, and come from the working tree when git ignores them.
pub const LOCAL_SETTINGS: [&str; 4] =
    [".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain"];

/// Checks a commit out in `tree`, and builds it. One that cannot be had is like one that does not build.
pub struct Builder<'a> {
    pub today: &'a Project,
    pub repository: &'a Repository,
    pub commit: &'a str,
    pub tree: &'a Tree,
    pub scratch: &'a Scratch,
    pub sharing: Sharing,
    pub progress: &'a Progress,
}

impl Builder<'_> {
    pub fn build(&self, entries: &[&Entry], skips: &Skips) -> Result<Revision> {
        let mut listed = Vec::new();
        let suites = self.suites(entries, skips, &mut listed).map_err(|error| format!("{error:#}"));
        process::stop_if_interrupted()?;
        Ok(Revision { commit: self.commit.to_owned(), suites, listed })
    }

    /// The build of today's entries, and then that of the commit's own, if any are needed.
    ///
    /// The entries of the commit's own file go to `listed`, even if no build succeeds.
    fn suites(&self, entries: &[&Entry], skips: &Skips, listed: &mut Vec<Listed>) -> Result<Vec<Suite>> {
        check_out(self.repository, self.commit, &self.tree.root)?;
        self.borrow_local_settings()?;
        let mut workspace = self.workspace(entries)?;
        let (lockfile, todays_lockfile) =
            (workspace.root().join(Lockfile::NAME), self.today.workspace.root().join(Lockfile::NAME));
        if !lockfile.exists() {
            // It may be a link to nowhere.
            let _ = std::fs::remove_file(&lockfile);
            if let Ok(text) = std::fs::read(todays_lockfile) {
                files::write(&lockfile, text)?;
            }
            // It may list other packages than this commit has, and the copy is ours to change.
            workspace.flags.locked = false;
        }
        let own_file = self.own_file(&workspace);
        let list = |entry: &Entry| Listed {
            name: entry.name.clone(),
            iterations: entry.iterations,
            settings: Settings::of(entry),
        };
        listed.extend(own_file.iter().flat_map(|file| &file.entries).map(list));

        let mut project = Project {
            file: self.with_packages_named(&workspace),
            workspace,
            overrides: self.today.overrides.clone(),
        };
        let named = |file: &EntryFile, is_wanted: &dyn Fn(&str) -> bool| -> Vec<Entry> {
            file.entries.iter().filter(|entry| is_wanted(&entry.name)).cloned().collect()
        };
        let wanted: BTreeSet<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let selected = named(&project.file, &|name| wanted.contains(name));
        let mut suite = compile::build(
            &project,
            &Vec::from_iter(&selected),
            skips,
            self.sharing,
            self.scratch,
            self.progress,
        )?;
        self.refuse_todays_packages(&suite)?;
        suite.file.path = project
            .workspace
            .root()
            .join(files::relative(&self.today.file.path, self.today.workspace.root()));

        let is_rejected = |name: &str| suite.rejects(name);
        let mut own_entries = own_file.as_ref().map(|file| named(file, &is_rejected)).unwrap_or_default();
        for own in &mut own_entries {
            own.device =
                entries.iter().find(|today| today.name == own.name).and_then(|today| today.device.clone());
        }
        let Some(mut own_file) = own_file else { return Ok(vec![suite]) };
        if own_entries.is_empty() {
            return Ok(vec![suite]);
        }
        own_file.entries = own_entries.clone();
        project.file = own_file;
        Ok(vec![
            suite,
            compile::build(
                &project,
                &Vec::from_iter(&own_entries),
                skips,
                self.sharing,
                self.scratch,
                self.progress,
            )?,
        ])
    }

    /// Links the settings and the `vendor` folders that git ignores into the commit's tree.
    fn borrow_local_settings(&self) -> Result<()> {
        let folders = self
            .today
            .workspace
            .folder
            .ancestors()
            .take_while(|folder| folder.starts_with(&self.repository.root));
        for real in
            folders.flat_map(|folder| LOCAL_SETTINGS.iter().chain(&["vendor"]).map(|name| folder.join(name)))
        {
            let copy = self.tree.path_of(&real);
            if real.exists() && !copy.exists() && self.repository.is_ignored(&real)? {
                files::link_or_copy(&real, &copy)?;
            }
        }
        Ok(())
    }

    /// The workspace in today's place, or else wherever the commit has one of the entries' packages.
    fn workspace(&self, entries: &[&Entry]) -> Result<Workspace> {
        let today = &self.today.workspace;
        let packages: BTreeSet<_> = entries
            .iter()
            .filter_map(|entry| Some(self.today.package_of(entry).ok()?.name.as_str()))
            .collect();
        let flags = CargoFlags { manifest_path: None, rebuild: false, ..today.flags.clone() };
        let has_package = |workspace: &Workspace| {
            workspace.members().iter().any(|member| packages.contains(member.name.as_str()))
        };
        let same_place =
            today.folder.ancestors().map(|folder| self.tree.path_of(folder)).find(|folder| folder.is_dir());
        let in_place = Workspace::load(&same_place.unwrap_or_else(|| self.tree.root.clone()), &flags);
        if in_place.as_ref().is_ok_and(has_package) {
            return in_place;
        }
        let may_declare = |manifest: &walkdir::DirEntry| {
            if manifest.file_name() != "Cargo.toml" {
                return false;
            }
            let text = std::fs::read_to_string(manifest.path()).unwrap_or_default();
            packages.iter().any(|name| text.contains(name))
        };
        let manifests = walkdir::WalkDir::new(&self.tree.root)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(may_declare);
        let mut elsewhere =
            manifests.filter_map(|manifest| Workspace::load(manifest.path().parent()?, &flags).ok());
        elsewhere
            .find(has_package)
            .map_or(in_place, Ok)
            .map_err(|error| anyhow!("{} has no usable workspace: {error:#}", short_id(self.commit)))
    }

    /// The commit's own file of entries. It is only a second choice, so an unreadable one counts as none.
    fn own_file(&self, workspace: &Workspace) -> Option<EntryFile> {
        let today = &self.today.file.path;
        // Entries from the command line have no file on any commit.
        if !today.exists() {
            return None;
        }
        let mut places = vec![self.tree.path_of(today)];
        if today.ends_with(FILE_NAME) {
            places.push(workspace.root().join(FILE_NAME));
        }
        let place = places.iter().find(|place| place.starts_with(&self.tree.root) && place.is_file())?;
        EntryFile::read(place).ok()
    }

    /// Today's file with each entry's package named, because the default one depends on the layout.
    fn with_packages_named(&self, workspace: &Workspace) -> EntryFile {
        let mut file = self.today.file.clone();
        for entry in &mut file.entries {
            let package = self.today.package_of(entry).ok().map(|package| package.name.to_string());
            if let Some(value) =
                package.filter(|name| workspace.members().iter().any(|member| member.name == *name))
            {
                entry.build.package.get_or_insert(Located { value, span: entry.span.clone() });
            }
        }
        file
    }

    /// Fails if an absolute path, or a link, has led the commit's build back into the working tree.
    fn refuse_todays_packages(&self, suite: &Suite) -> Result<()> {
        for folder in suite.packages.own().flat_map(files::real_path) {
            if folder.starts_with(&self.repository.root)
                && self.tree.path_of(&folder).join("Cargo.toml").exists()
            {
                bail!(
                    "{} would be built with today's {}; depend on it by a relative path",
                    short_id(self.commit),
                    folder.display()
                );
            }
        }
        Ok(())
    }
}
