//! Lines of the repository, for links and annotations.

use super::{Code, Report, Site};
use crate::support::files;
use std::path::{Component, Path};

/// The name of the file that entries from flags are read as.
pub const COMMAND_LINE: &str = "<command line>";

#[derive(Clone)]
pub struct Place {
    /// Relative to the repository's root.
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl Report {
    /// A line of `file`, which is relative to the workspace. Nothing if it lies outside the repository.
    pub fn place(&self, file: &str, line: u32, column: Option<u32>) -> Option<Place> {
        let path = files::normalise(&Path::new(&self.provenance.workspace).join(file));
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || file.is_empty() || file.ends_with(COMMAND_LINE) || line == 0 {
            return None;
        }
        Some(Place { file: files::relative(&path, Path::new("")), line, column })
    }

    /// The site's own line. For one in a dependency, the nearest line of the repository that leads there.
    pub fn locate(&self, site: &Site) -> Option<Place> {
        if site.stack.is_empty() {
            return self.place(site.file.as_ref()?, site.line?, site.column);
        }
        let mut written =
            site.stack.iter().skip(site.frame).filter(|frame| matches!(frame.code, Code::Own | Code::Entry));
        written.find_map(|frame| self.place(frame.file.as_ref()?, frame.line?, frame.column))
    }
}
