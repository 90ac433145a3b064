//! The command that starts a harness binary, as `cargo run` would start it.

use super::Runner;
use anyhow::Result;
use std::fs::File;
use std::process::Command;
use zeroalloc_config::Entry;
use zeroalloc_harness::wire;

const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// What the entry would find in `LD_PRELOAD` without the counter.
pub fn own_preload(entry: &Entry) -> Option<String> {
    entry.env.get("LD_PRELOAD").cloned().or_else(|| std::env::var("LD_PRELOAD").ok())
}

/// The file must stay open until the process has started.
pub fn command(runner: &Runner<'_>) -> Result<(Command, Option<File>)> {
    let Runner { project, entry, harness, folder } = runner;
    let config = &project.workspace.config;
    let mut command =
        match config.runner(harness.subject.triple.as_deref().unwrap_or(project.workspace.host()))? {
            Some(configured) => {
                let mut command = Command::new(&configured.path);
                command.args(&configured.args).arg(&harness.binary.path);
                command
            }
            None => Command::new(&harness.binary.path),
        };
    command.current_dir(harness.subject.folder()).env("CARGO_MANIFEST_DIR", harness.subject.folder());
    let configured =
        config.env.iter().filter(|(name, setting)| setting.force || std::env::var_os(name).is_none());
    command.envs(configured.map(|(name, setting)| (name, &setting.value))).envs(&entry.env);

    let inherited = entry.env.get(LIBRARY_PATH).map(Into::into).or_else(|| std::env::var_os(LIBRARY_PATH));
    let folders =
        harness.library_folders.iter().cloned().chain(inherited.iter().flat_map(std::env::split_paths));
    // A folder with a colon in its name cannot be listed, and few programs need any.
    if let Ok(folders) = std::env::join_paths(folders) {
        command.env(LIBRARY_PATH, folders);
    }
    command.env(wire::FOLDER_VARIABLE, folder);

    let mut held = None;
    if let Some(library) = &harness.preload {
        let mut path = library.to_string_lossy().into_owned();
        // The loader splits the list at spaces and colons, and expands `$`.
        #[cfg(unix)]
        if path.contains([' ', ':', '$', char::REPLACEMENT_CHARACTER]) {
            path = format!(
                "/proc/{}/fd/{}",
                std::process::id(),
                std::os::fd::AsRawFd::as_raw_fd(held.insert(File::open(library)?))
            );
        }
        command.env(
            "LD_PRELOAD",
            [Some(path), own_preload(entry)].into_iter().flatten().collect::<Vec<_>>().join(":"),
        );
    }
    Ok((command, held))
}
