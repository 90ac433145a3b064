//! Which crate an entry measures, and with which Cargo settings.

use super::unit::{self, Unit};
use super::{Project, run_targets};
use cargo_metadata::Package;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::PathBuf;
use zeroalloc_config::{Counter, Entry, Located, Problem, Run, Targets};

/// Command-line settings. Features add to each entry's own, and the rest replace them.
#[derive(Clone, Default)]
pub struct Overrides {
    /// Only entries of these packages are measured. A single one is also the default package.
    pub packages: Vec<String>,
    pub features: Vec<String>,
    pub profile: Option<String>,
    pub target: Option<String>,
}

/// One Cargo build of harness binaries. Entries with equal subjects share it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    pub settings: CargoSettings,
    /// The target's name, as Cargo spells it.
    pub target_name: String,
    pub root_file: PathBuf,
    pub unit: Unit,
}

/// What Cargo is told, whichever targets it builds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct CargoSettings {
    pub package: String,
    /// Cargo's package id. The name alone is ambiguous when the graph has another version of the package.
    pub id: String,
    pub manifest: PathBuf,
    pub features: BTreeSet<String>,
    pub default_features: bool,
    pub profile: String,
    /// The target triple. It is unset when Cargo builds for the host without being told to.
    pub triple: Option<String>,
}

impl Subject {
    pub fn crate_name(&self) -> String {
        self.target_name.replace('-', "_")
    }
}

impl CargoSettings {
    pub fn folder(&self) -> &std::path::Path {
        self.manifest.parent().unwrap_or(&self.manifest)
    }
}

impl Project {
    /// The package that an entry measures: its own, that of `-p`, the only one, or the one beside the file.
    pub fn package_of(&self, entry: &Entry) -> Result<&Package, Problem> {
        let members = self.workspace.members();
        let names: Vec<_> = members.iter().map(|package| package.name.as_str()).collect();
        if let Some(Located { value, span }) = &entry.build.package {
            return self.workspace.member(value).map_err(|problem| problem.label(span, ""));
        }
        let chosen = if let [name] = &self.overrides.packages[..] { self.member(name) } else { None };
        let only = if let [only] = members { Some(only) } else { None };
        let holds = |package: &&Package| {
            package.manifest_path.parent().is_some_and(|folder| self.workspace.folder.starts_with(folder))
        };
        let beside = members.iter().filter(holds).max_by_key(|package| package.manifest_path.as_str().len());
        chosen.or(only).or(beside).ok_or_else(|| {
            Problem::at(&entry.span, "this entry does not say which package it measures")
                .help("set `package`, here or under `[defaults]`, or pass `-p`")
                .suggest("", "packages", &names)
        })
    }

    pub fn member(&self, name: &str) -> Option<&Package> {
        self.workspace.member(name).ok()
    }

    pub fn subject_of(&self, entry: &Entry) -> Result<Subject, Problem> {
        let (target, unit) = unit::select(entry, self.package_of(entry)?)?;
        let mut settings = self.settings_of(entry)?;
        settings.features.extend(target.required_features.iter().cloned());
        Ok(Subject {
            settings,
            target_name: target.name.clone(),
            root_file: target.src_path.clone().into(),
            unit,
        })
    }

    /// What Cargo builds for an entry's `run`.
    pub fn run_targets_of(&self, entry: &Entry, run: &Run) -> Result<(CargoSettings, Vec<Targets>), Problem> {
        let selected = run_targets::select(run, self.package_of(entry)?)?;
        let mut settings = self.settings_of(entry)?;
        settings.features.extend(selected.features);
        Ok((settings, selected.targets))
    }

    /// The settings, less the features that a target requires.
    pub fn settings_of(&self, entry: &Entry) -> Result<CargoSettings, Problem> {
        let package = self.package_of(entry)?;
        let known: Vec<_> = package.features.keys().map(String::as_str).collect();
        if let Some(Located { value, span }) =
            entry.build.features.iter().find(|feature| !has_feature(package, &feature.value))
        {
            return Err(Problem::at(span, format!("package `{}` has no feature `{value}`", package.name))
                .suggest(value, "features", &known));
        }
        let mut features: BTreeSet<_> =
            entry.build.features.iter().map(|feature| feature.value.clone()).collect();
        features
            .extend(self.overrides.features.iter().filter(|feature| has_feature(package, feature)).cloned());
        if entry.build.all_features {
            features.extend(package.features.keys().cloned());
        }
        Ok(CargoSettings {
            package: package.name.to_string(),
            id: package.id.repr.clone(),
            manifest: package.manifest_path.clone().into(),
            features,
            default_features: entry.build.default_features,
            profile: self.overrides.profile.as_ref().unwrap_or(&entry.build.profile).clone(),
            triple: self.triple_of(entry)?,
        })
    }

    /// Refuses names on the command line that the workspace does not have.
    pub fn check_overrides(&self, entries: &[&Entry]) -> Result<(), Problem> {
        for name in &self.overrides.packages {
            self.workspace.member(name)?;
        }
        let packages: Vec<_> = entries.iter().filter_map(|entry| self.package_of(entry).ok()).collect();
        let known: BTreeSet<_> =
            packages.iter().flat_map(|package| package.features.keys().map(String::as_str)).collect();
        let is_known = |feature: &String| packages.iter().any(|package| has_feature(package, feature));
        if !packages.is_empty()
            && let Some(name) = self.overrides.features.iter().find(|feature| !is_known(feature))
        {
            let problem = Problem::new(format!("no measured package has a feature `{name}`"));
            return Err(problem.suggest(name, "features", &Vec::from_iter(known)));
        }
        Ok(())
    }

    /// The counter that sees the most on the build's target, unless the entry names one.
    pub fn counter_of(&self, entry: &Entry, settings: &CargoSettings) -> Result<Counter, Problem> {
        let host = self.workspace.host();
        let triple = settings.triple.as_deref().unwrap_or(host);
        let flags = match self.workspace.config.rustflags(triple) {
            Ok(Some(configured)) => configured.flags,
            _ => Vec::new(),
        };
        let is_static = flags
            .iter()
            .rfind(|flag| flag.contains("crt-static"))
            .is_some_and(|flag| flag.contains("+crt-static"));
        let is_native = triple == host;
        let is_64_bit = if is_native {
            cfg!(target_pointer_width = "64")
        } else {
            triple.starts_with("x86_64-") || triple.starts_with("aarch64-")
        };
        let can_preload = triple.ends_with("-linux-gnu") && is_64_bit && !is_static;
        match entry.build.counter {
            Some(Counter::Libc) if !can_preload => {
                Err(Problem::at(&entry.span, "the `libc` counter cannot serve this build")
                    .help("it needs a dynamically linked binary, for 64-bit Linux with glibc")
                    .help("remove `counter`, or set it to \"rust\""))
            }
            Some(counter) => Ok(counter),
            // Another target's runner may not pass a preloaded library on.
            None => Ok(if can_preload && is_native { Counter::Libc } else { Counter::Rust }),
        }
    }

    fn triple_of(&self, entry: &Entry) -> Result<Option<String>, Problem> {
        let configured = self.workspace.config.build.target.as_deref().unwrap_or_default();
        let triple = match (self.overrides.target.as_ref().or(entry.build.target.as_ref()), configured) {
            (Some(named), _) => named.as_str(),
            (None, []) => return Ok(None),
            (None, [only]) => only.triple(),
            (None, _) => {
                return Err(Problem::at(&entry.span, "Cargo is configured to build for several targets")
                    .help("choose one with `target` or `--target`"));
            }
        };
        Ok(Some(if triple == "host-tuple" { self.workspace.host() } else { triple }.to_owned()))
    }
}

/// Whether the package has this feature. Of `dependency/feature`, the feature is left for Cargo to judge.
fn has_feature(package: &Package, feature: &str) -> bool {
    match feature.split_once('/') {
        Some((owner, _)) => {
            package.name == owner
                || package.dependencies.iter().any(|dependency| {
                    dependency.rename.as_ref().unwrap_or(&dependency.name) == owner.trim_end_matches('?')
                })
        }
        None => package.features.contains_key(feature),
    }
}
