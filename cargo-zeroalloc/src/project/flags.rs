//! An entry's keys as flags, for the commands that the tool suggests.

use zeroalloc_config::Build;

/// Cargo's flags for the entry's features and target.
pub fn of_build(build: &Build) -> Vec<String> {
    let mut flags =
        Vec::from_iter(build.features.iter().map(|feature| format!("--features={}", feature.value)));
    flags.extend(build.all_features.then(|| "--all-features".to_owned()));
    flags.extend((!build.default_features).then(|| "--no-default-features".to_owned()));
    flags.extend(build.target.iter().map(|triple| format!("--target={triple}")));
    flags
}
