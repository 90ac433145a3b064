//! Where CUPTI may be. It comes with the toolkit or a Python package, and not with the driver.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The variable that names the library, or its folder. No other is then tried.
const SETTING: &str = "ZEROALLOC_CUPTI";
const PREFIX_VARIABLES: [&str; 5] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX", "VIRTUAL_ENV"];
const SYSTEM_PREFIXES: [&str; 4] = ["/usr/local/cuda*", "/opt/cuda*", "/usr/local", "/usr"];
const UNDER_A_PREFIX: [&str; 7] = [
    "lib",
    "lib64",
    "lib/*-linux-gnu",
    "targets/*/lib",
    "extras/CUPTI/lib64",
    "lib/python3*/*-packages/nvidia/*/lib",
    "lib64/python3*/*-packages/nvidia/*/lib",
];

/// The CUPTI libraries on this machine, best first: the driver's own major version, then earlier
/// ones, which a driver still serves, then the rest.
pub fn candidates(environment: &BTreeMap<String, String>, driver_major: u32) -> Vec<PathBuf> {
    let setting = variable(environment, SETTING).and_then(|setting| std::path::absolute(setting).ok());
    let folders = match setting {
        Some(folder) if folder.is_dir() => vec![literal(&folder)],
        Some(library) => return vec![library],
        None => usual_folders(environment),
    };
    let mut libraries = Vec::new();
    for folder in folders {
        let Ok(found) = glob::glob(&format!("{folder}/libcupti.so*")) else { continue };
        libraries.extend(found.flatten().filter_map(|library| std::path::absolute(library).ok()));
    }
    libraries.sort_by_key(|library| match major_version(library) {
        Some(major) if major <= driver_major => driver_major - major,
        _ => u32::MAX,
    });
    let mut seen = BTreeSet::new();
    libraries.retain(|library| library.canonicalize().is_ok_and(|real| seen.insert(real)));
    libraries
}

/// Glob patterns for the folders to search: the loader's own, and then those under each prefix.
fn usual_folders(environment: &BTreeMap<String, String>) -> Vec<String> {
    let variable = |name: &str| variable(environment, name);
    let paths_in = |name| Vec::from_iter(variable(name).iter().flat_map(std::env::split_paths));

    let mut prefixes: Vec<PathBuf> =
        PREFIX_VARIABLES.into_iter().filter_map(variable).map(Into::into).collect();
    prefixes.extend(paths_in("PATH").iter().filter_map(|programs| programs.parent()).map(Path::to_owned));
    prefixes.extend(variable("HOME").map(|home| Path::new(&home).join(".local")));
    let prefixes = prefixes.iter().map(|prefix| literal(prefix)).chain(SYSTEM_PREFIXES.map(str::to_owned));

    let mut folders = Vec::from_iter(paths_in("LD_LIBRARY_PATH").iter().map(|folder| literal(folder)));
    for prefix in prefixes {
        folders.extend(UNDER_A_PREFIX.map(|folder| format!("{prefix}/{folder}")));
    }
    folders
}

/// A variable as the entry's process would see it, unless it is empty.
fn variable(environment: &BTreeMap<String, String>, name: &str) -> Option<OsString> {
    let value = environment.get(name).map(OsString::from).or_else(|| std::env::var_os(name));
    value.filter(|value| !value.is_empty())
}

/// The glob pattern that matches only this folder.
fn literal(folder: &Path) -> String {
    glob::Pattern::escape(&folder.to_string_lossy())
}

/// The 12 of `libcupti.so.12`. The file that it links to is named after a year, and so ranks last.
fn major_version(library: &Path) -> Option<u32> {
    let version = library.file_name()?.to_str()?.strip_prefix("libcupti.so.")?;
    version.split('.').next()?.parse().ok()
}
