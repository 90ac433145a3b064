//! Links, permissions and library names on Windows.

use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::Path;
use tempfile::Builder;

/// It needs Developer Mode.
pub fn symlink(original: &Path, link: &Path) -> std::io::Result<()> {
    if original.is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) }
}

pub fn with_usual_permissions<'a, 'b>(builder: &'a mut Builder<'b, 'b>) -> &'a mut Builder<'b, 'b> {
    builder
}

pub fn name_for_loader(library: &Path) -> std::io::Result<(String, Option<std::fs::File>)> {
    Ok((library.to_string_lossy().into_owned(), None))
}
