//! What `Cargo.lock` says of the packages in a build, which is quicker to read than to ask Cargo.

use super::Workspace;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Lockfile {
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

impl Lockfile {
    pub const NAME: &str = "Cargo.lock";

    /// Nothing where Cargo has yet to write it, or would refuse it.
    pub fn read(workspace: &Workspace) -> Option<Self> {
        toml::from_str(&std::fs::read_to_string(workspace.root().join(Self::NAME)).ok()?).ok()
    }

    pub fn package_names(&self) -> impl Iterator<Item = &str> {
        self.package.iter().map(|package| package.name.as_str())
    }

    /// Whether `[patch]` makes a registry crate depend on a local one.
    pub fn has_patched_dependency(&self) -> bool {
        let (foreign, local): (Vec<_>, Vec<_>) =
            self.package.iter().partition(|package| package.source.is_some());
        let is_local = |dependency: &String| {
            local.iter().any(|package| dependency.split(' ').next() == Some(&package.name))
        };
        foreign.iter().flat_map(|package| &package.dependencies).any(is_local)
    }
}

#[cfg(test)]
mod tests {
    use super::Lockfile;

    #[test]
    fn only_a_registry_crate_above_a_local_one_is_a_patch() {
        let lockfile = |of_mid: &str| {
            format!(
                "version = 4\n[[package]]\nname = 'leaf'\n[[package]]\nname = 'sim'\ndependencies = ['leaf', 'mid']\n\
                 [[package]]\nname = 'mid'\nsource = 'registry+index'\ndependencies = [{of_mid}]\n"
            )
        };
        let is_patched = |text: &str| toml::from_str::<Lockfile>(text).unwrap().has_patched_dependency();
        let patched = ["", "'other'", "'leaf'", "'leaf 0.1.0'"].map(|of_mid| is_patched(&lockfile(of_mid)));
        assert_eq!(patched, [false, false, true, true]);
    }
}
