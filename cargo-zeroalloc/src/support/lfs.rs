//! Git LFS: which files it tracks, and which of them a working tree has in full.

use crate::support::process;
use anyhow::Result;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::process::Command;

/// The variable that makes a checkout write pointers, and download nothing.
pub const SKIP_CONTENT: &str = "GIT_LFS_SKIP_SMUDGE";
/// How every pointer starts: <https://github.com/git-lfs/git-lfs/blob/main/docs/spec.md>
const POINTER_START: &[u8] = b"version https://git-lfs.github.com/spec/";

/// The paths in the index that go through LFS. `git` is a command that has no subcommand yet.
pub fn tracked(mut git: Command) -> Result<Vec<String>> {
    git.args(["--no-literal-pathspecs", "ls-files", "-z", "--", ":(attr:filter=lfs)"]);
    Ok(process::output(git)?.split_terminator('\0').map(str::to_owned).collect())
}

pub fn is_pointer(file: &Path) -> bool {
    let mut start = [0; POINTER_START.len()];
    file.symlink_metadata().is_ok_and(|about| about.is_file())
        && std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == POINTER_START
}

/// The LFS files of a working tree.
#[derive(Default)]
pub struct WorkingFiles {
    with_content: BTreeSet<String>,
    /// Pointers, and files that a sparse checkout leaves out.
    pub without_content: BTreeSet<String>,
}

impl WorkingFiles {
    /// `git` is a command that runs in `root`, and has no subcommand yet.
    pub fn read(git: Command, root: &Path) -> Result<Self> {
        let mut files = Self::default();
        for path in tracked(git)? {
            let file = root.join(&path);
            match file.symlink_metadata() {
                // Links and empty files never become pointers, so they tell nothing.
                Ok(about) if !about.is_file() || about.len() == 0 => continue,
                Ok(_) if !is_pointer(&file) => files.with_content.insert(path),
                _ => files.without_content.insert(path),
            };
        }
        Ok(files)
    }

    pub fn has_content(&self, path: &str) -> bool {
        self.with_content.contains(path)
    }

    /// Whether the checkout left every LFS file's content out.
    pub fn does_without_content(&self) -> bool {
        self.with_content.is_empty() && !self.without_content.is_empty()
    }

    /// Whether another commit's file needs its content, to be like this working tree.
    pub fn wants_content(&self, path: &str) -> bool {
        !self.does_without_content() && !self.without_content.contains(path)
    }
}
