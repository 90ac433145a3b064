//! Links, permissions and library names on Unix.

pub use std::os::unix::fs::symlink;

use std::fs::{File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::Builder;

pub fn with_usual_permissions<'a, 'b>(builder: &'a mut Builder<'b, 'b>) -> &'a mut Builder<'b, 'b> {
    builder.permissions(Permissions::from_mode(0o666))
}

/// The loader splits its list at spaces and colons, and expands `$`. A library with one in its path
/// is named through a file, which must stay open until it is loaded.
pub fn name_for_loader(library: &Path) -> std::io::Result<(String, Option<File>)> {
    let path = library.to_string_lossy();
    if !path.contains([' ', ':', '$', char::REPLACEMENT_CHARACTER]) {
        return Ok((path.into_owned(), None));
    }
    let file = File::open(library)?;
    Ok((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()), Some(file)))
}
