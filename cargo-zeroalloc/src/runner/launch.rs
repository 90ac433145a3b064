//! The command that starts a harness binary, as `cargo run` would start it.

use super::Runner;
use crate::suite::Launch;
use crate::support::sys::{self, LIBRARY_PATH};
use anyhow::Result;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use zeroalloc_config::Entry;

/// What the entry would find in `LD_PRELOAD` without the counter.
pub fn own_preload(entry: &Entry) -> Option<String> {
    entry.env.get("LD_PRELOAD").cloned().or_else(|| std::env::var("LD_PRELOAD").ok())
}

/// The command, and the file that names `preload` for the loader, if one does. That file must stay
/// open until the process has started.
pub fn command(runner: &Runner<'_>, preload: Option<&Path>) -> Result<(Command, Option<File>)> {
    let Runner { suite, entry, harness, .. } = runner;
    let Launch { runner: configured, folder: package, variables, library_folders } = &harness.launch;
    let binary = runner.binary().into_os_string();
    let mut words = configured.iter().chain([&binary]);
    let mut command = Command::new(words.next().unwrap_or(&binary));
    let package = suite.locate(package);
    command.args(words).current_dir(&package).env("CARGO_MANIFEST_DIR", &package);
    for variable in variables {
        if variable.force || std::env::var_os(&variable.name).is_none() {
            let value = Path::new(&variable.value);
            command
                .env(&variable.name, if variable.is_path { suite.locate(value) } else { value.to_owned() });
        }
    }
    command.envs(&entry.env);

    let inherited: Option<OsString> =
        entry.env.get(LIBRARY_PATH).map(Into::into).or_else(|| std::env::var_os(LIBRARY_PATH));
    let inherited =
        inherited.map_or_else(sys::default_library_folders, |list| std::env::split_paths(&list).collect());
    let folders = library_folders.iter().map(|folder| suite.locate(folder)).chain(inherited);
    // A folder with a colon in its name cannot be listed, and few programs need any.
    if let Ok(folders) = std::env::join_paths(folders) {
        command.env(LIBRARY_PATH, folders);
    }

    let Some(library) = preload else { return Ok((command, None)) };
    let (name, held) = sys::name_for_loader(&suite.locate(library))?;
    let libraries = match own_preload(entry) {
        Some(own) => format!("{name}:{own}"),
        None => name,
    };
    command.env("LD_PRELOAD", libraries);
    Ok((command, held))
}
