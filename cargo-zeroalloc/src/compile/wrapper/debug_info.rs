//! Makes a compilation describe its code well enough for sites, without changing that code.
//!
//! This is done here because a change to the profile would also reach build scripts, some of which
//! then compile C differently.

use super::invocation::{Invocation, REMAP, REMAP_SCOPE};
use std::path::Path;

const STRIPPING: [&str; 4] = ["-s", "-S", "--strip-all", "--strip-debug"];

/// `has_remap_scope` says whether rustc can remap paths for the program alone.
pub fn add(rustc: &mut Invocation, has_remap_scope: bool) {
    // Less than this leaves inlined frames without their paths.
    if !matches!(rustc.codegen("debuginfo"), Some("2" | "full")) {
        rustc.add("-C", "debuginfo=1");
    }
    rustc.remove_codegen("split-debuginfo");
    rustc.remove_codegen("strip");
    rustc.remove("-C", asks_linker_to_strip);
    // These linkers merge equal functions of any crates, and leave no trace of the private ones.
    if rustc.value("--target").map_or(cfg!(target_env = "msvc"), |triple| triple.ends_with("-msvc")) {
        rustc.add("-C", "link-arg=/OPT:NOICF");
    }

    let reaches_program = rustc
        .value(REMAP_SCOPE)
        .is_none_or(|scopes| scopes.split(',').any(|scope| matches!(scope, "macro" | "object" | "all")));
    if !reaches_program {
        rustc.remove(REMAP, |_| true);
    }
    if has_remap_scope && rustc.value(REMAP).is_some() {
        rustc.set(REMAP_SCOPE, "macro");
    } else {
        stop_remapping_folders(rustc);
    }
}

/// Leaves the rules for relative paths, which alone decide what `file!()` is in a workspace member.
pub fn stop_remapping_folders(rustc: &mut Invocation) {
    rustc.remove(REMAP_SCOPE, |_| true);
    rustc.remove(REMAP, |rule| Path::new(rule).is_absolute());
}

fn asks_linker_to_strip(option: &str) -> bool {
    let Some(("link-arg" | "link-args", arguments)) = option.split_once('=') else { return false };
    let mut arguments = arguments.split([' ', ',']).filter(|argument| *argument != "-Wl");
    arguments.all(|argument| STRIPPING.contains(&argument))
}
