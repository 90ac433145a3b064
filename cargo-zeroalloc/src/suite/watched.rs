//! What a build for `watch` has beyond a harness binary: the functions, and the user's own programs.

use super::Harness;
use crate::support::files;
use std::path::{Path, PathBuf};

/// What one entry watches.
#[derive(Clone)]
pub struct Watched {
    pub functions: Vec<WatchedFunction>,
    /// What their windows may not cover, as the source shows.
    pub warnings: Vec<String>,
    /// Whether other entries' functions have windows in the same build. In an archive none do.
    pub shares_build: bool,
}

#[derive(Clone)]
pub struct WatchedFunction {
    /// What its window and the harness know it by.
    pub id: u64,
    pub path: String,
    pub file: PathBuf,
    pub shifts: Vec<Shift>,
}

/// In the copy that was compiled, a line's text from this column on stands further right. Both count bytes.
#[derive(Clone, Copy)]
pub struct Shift {
    pub line: u32,
    pub column: u32,
    pub by: i32,
}

/// A test, benchmark or program that Cargo built with the watched functions in it.
#[derive(Clone)]
pub struct Program {
    /// It has no snippet, and so an empty stamp and source.
    pub harness: Harness,
    /// The target's name.
    pub name: String,
    /// Cargo's flag for the target, such as `--lib` or `--test=api`.
    pub flag: String,
    pub framework: Framework,
    /// The package's binaries, which it may start.
    pub children: Vec<PathBuf>,
}

/// What a program's `main` is, which decides how its cases are found and chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum Framework {
    Libtest,
    /// criterion, divan and libtest-mimic take libtest's `--list` and `--exact`.
    LikeLibtest,
    None,
}

impl Watched {
    pub fn has(&self, function: u64) -> bool {
        self.functions.iter().any(|own| own.id == function)
    }

    /// The column in the user's file for one in the copy. Added code stands where it was added.
    pub fn written_column(&self, file: &Path, line: u32, mut column: u32) -> u32 {
        let in_file = self.functions.iter().filter(|function| files::normalise(&function.file) == file);
        for shift in in_file.flat_map(|function| &function.shifts).filter(|shift| shift.line == line) {
            if column >= shift.column.saturating_add_signed(shift.by.min(0)) {
                column = column.saturating_add_signed(-shift.by).max(shift.column);
            }
        }
        column
    }
}
