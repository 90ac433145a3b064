//! What the lockfile says about whether compiled registry crates can pass between build folders.

use crate::project::Workspace;
use serde::Deserialize;

#[derive(Default, Deserialize)]
struct Lockfile {
    package: Vec<LockedPackage>,
}

#[derive(Deserialize)]
struct LockedPackage {
    name: String,
    /// A local package has none.
    source: Option<String>,
    /// Each is a name, and then as much of its version and source as tells it from others.
    #[serde(default)]
    dependencies: Vec<String>,
}

/// Whether `[patch]` makes a registry crate depend on a local one, which may have windows in one folder only.
pub fn has_patched_dependency(workspace: &Workspace) -> bool {
    is_patched(&std::fs::read_to_string(workspace.root().join("Cargo.lock")).unwrap_or_default())
}

fn is_patched(lockfile: &str) -> bool {
    let packages = toml::from_str::<Lockfile>(lockfile).unwrap_or_default().package;
    let (foreign, local): (Vec<_>, Vec<_>) = packages.iter().partition(|package| package.source.is_some());
    let is_local =
        |dependency: &String| local.iter().any(|package| dependency.split(' ').next() == Some(&package.name));
    foreign.iter().flat_map(|package| &package.dependencies).any(is_local)
}

#[cfg(test)]
mod tests {
    use super::is_patched;

    #[test]
    fn only_a_registry_crate_above_a_local_one_is_a_patch() {
        let lockfile = |of_mid: &str| {
            format!(
                "version = 4\n[[package]]\nname = 'leaf'\n[[package]]\nname = 'sim'\ndependencies = ['leaf', 'mid']\n\
                 [[package]]\nname = 'mid'\nsource = 'registry+index'\ndependencies = [{of_mid}]\n"
            )
        };
        let patched = ["", "'other'", "'leaf'", "'leaf 0.1.0'"].map(|of_mid| is_patched(&lockfile(of_mid)));
        assert_eq!(patched, [false, false, true, true]);
    }
}
