//! Where CUPTI may be. It comes with the toolkit or a Python package, and not with the driver.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Names the library, or its folder. No other is then tried.
const SETTING: &str = "ZEROALLOC_CUPTI";
const PREFIX_VARIABLES: [&str; 5] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX", "VIRTUAL_ENV"];
const SYSTEM_PREFIXES: [&str; 4] = ["/usr/local/cuda*", "/opt/cuda*", "/usr/local", "/usr"];
const UNDER_A_PREFIX: [&str; 6] = [
    "lib",
    "lib64",
    "lib/*-linux-gnu",
    "targets/*/lib",
    "extras/CUPTI/lib64",
    "lib/python3*/*-packages/nvidia/*/lib",
];

/// Best first: the driver's own major version, then earlier ones, which a driver still serves, then the rest.
pub fn candidates(environment: &BTreeMap<String, String>, driver_major: u32) -> Vec<PathBuf> {
    let variable = |name: &str| {
        environment
            .get(name)
            .map(OsString::from)
            .or_else(|| std::env::var_os(name))
            .filter(|value| !value.is_empty())
    };
    let list = |name| Vec::from_iter(variable(name).iter().flat_map(std::env::split_paths));
    let literal = |folder: &Path| glob::Pattern::escape(&folder.to_string_lossy());
    let folders: Vec<String> = match variable(SETTING).and_then(|setting| std::path::absolute(setting).ok()) {
        Some(folder) if folder.is_dir() => vec![literal(&folder)],
        Some(library) => return vec![library],
        None => {
            let named = PREFIX_VARIABLES.into_iter().filter_map(variable).map(PathBuf::from);
            let of_programs =
                list("PATH").into_iter().filter_map(|programs| Some(programs.parent()?.to_owned()));
            let of_user = variable("HOME").map(|home| Path::new(&home).join(".local"));
            let prefixes = named.chain(of_programs).chain(of_user).map(|prefix| literal(&prefix));
            let prefixes = prefixes.chain(SYSTEM_PREFIXES.map(str::to_owned));
            let under = prefixes.flat_map(|prefix| UNDER_A_PREFIX.map(|folder| format!("{prefix}/{folder}")));
            list("LD_LIBRARY_PATH").iter().map(|folder| literal(folder)).chain(under).collect()
        }
    };
    let found = folders
        .iter()
        .filter_map(|folder| glob::glob(&format!("{folder}/libcupti.so*")).ok())
        .flatten()
        .flatten();
    let mut libraries: Vec<_> = found.filter_map(|library| std::path::absolute(library).ok()).collect();
    libraries.sort_by_key(|library| match major_version(library) {
        Some(major) if major <= driver_major => driver_major - major,
        _ => u32::MAX,
    });
    let mut seen = BTreeSet::new();
    libraries.retain(|library| library.canonicalize().is_ok_and(|real| seen.insert(real)));
    libraries
}

/// `libcupti.so.12` has one. The file that it links to is named after a year, which ranks last.
fn major_version(library: &Path) -> Option<u32> {
    library.file_name()?.to_str()?.strip_prefix("libcupti.so.")?.split('.').next()?.parse().ok()
}
