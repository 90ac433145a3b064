//! Where Cargo puts things in a profile's folder. It has two layouts:
//!
//! | | First | Second, from Cargo 1.100 |
//! |---|---|---|
//! | what rustc writes | `deps`, `examples` or `build/<package>-<hash>` | `build/<package>/<hash>/out` |
//! | a build script's `OUT_DIR` | `build/<package>-<hash>/out` | `build/<package>/<hash>/out` |
//! | what it printed | `output`, beside that | `run/stdout`, beside that |

use std::path::{Path, PathBuf};

/// The profile's folder, from one that holds a crate's library or executable.
pub fn profile_folder(holder: &Path) -> &Path {
    let above = |levels| holder.ancestors().nth(levels).unwrap_or(holder);
    if holder.ends_with("deps") || holder.ends_with("examples") {
        above(1)
    } else if holder.ends_with("out") && above(3).ends_with("build") {
        above(4)
    } else {
        holder
    }
}

/// The file with what a build script printed, if this folder is one's `OUT_DIR`.
pub fn build_script_output(out_dir: &Path) -> Option<PathBuf> {
    let files = ["output", "run/stdout"].map(|name| out_dir.with_file_name(name));
    files.into_iter().find(|file| out_dir.ends_with("out") && file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profiles_folder_is_found_in_both_layouts() {
        for below in ["", "deps", "examples", "build/sim/0123456789abcdef/out"] {
            let profile = Path::new("target/release");
            assert_eq!(profile_folder(&profile.join(below)), profile, "{below}");
        }
    }
}
