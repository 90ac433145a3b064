//! File chores that several stages share.

use super::sys;
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::cmp::Reverse;
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

/// A short name for some content.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content)[..10].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Tells a file from a damaged copy of it, and is quick enough for every run.
pub fn checksum(path: &Path) -> std::io::Result<u32> {
    let mut file = flate2::CrcReader::new(fs::File::open(path)?);
    std::io::copy(&mut std::io::BufReader::with_capacity(128 << 10, &mut file), &mut std::io::sink())?;
    Ok(file.crc().sum())
}

/// Creates the folders above the file too.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, content)
    };
    write().with_context(|| format!("could not write {}", path.display()))
}

/// Replaces a user's file in one step, keeping its permissions and any link to it.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    // A new file has nothing to lose, and a device or pipe cannot be renamed over.
    let Some(existing) = existing.filter(fs::Metadata::is_file) else { return write(path, content) };
    let swap = || -> Result<()> {
        anyhow::ensure!(!existing.permissions().readonly(), "it is read-only");
        let real = real_path(path)?;
        let mut staged = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
        staged.write_all(content.as_ref())?;
        staged.as_file().set_permissions(existing.permissions())?;
        staged.as_file().sync_all()?;
        staged.persist(&real)?;
        Ok(())
    };
    swap().with_context(|| format!("could not write {}; it is unchanged", path.display()))
}

pub fn remove_folder(path: &Path) -> Result<()> {
    ensure_removed(path, fs::remove_dir_all(path))
}

/// Removes all that is in a folder, if there is one. To remove the folder too and make it again is much slower.
pub fn empty_folder(path: &Path) -> Result<()> {
    let Ok(items) = fs::read_dir(path) else { return remove_folder(path) };
    for item in items {
        let item = item?;
        if item.file_type()?.is_dir() { remove_folder(&item.path())? } else { remove_file(&item.path())? }
    }
    Ok(())
}

/// An empty file whose time says when its folder was last wanted.
const LAST_USE: &str = "used";

pub fn mark_used(folder: &Path) -> Result<()> {
    write(&folder.join(LAST_USE), "")
}

/// Removes the folders in `parent`, but for those that [`mark_used`] marked last.
pub fn keep_recently_used(parent: &Path, most: usize) -> Result<()> {
    let folders = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut folders = Vec::from_iter(folders.map(|folder| folder.path()).filter(|path| path.is_dir()));
    let last_use = |folder: &Path| folder.join(LAST_USE).metadata().and_then(|about| about.modified()).ok();
    folders.sort_by_cached_key(|folder| Reverse(last_use(folder)));
    folders.iter().skip(most).try_for_each(|folder| remove_folder(folder))
}

pub fn remove_file(path: &Path) -> Result<()> {
    ensure_removed(path, fs::remove_file(path))
}

fn ensure_removed(path: &Path, removal: std::io::Result<()>) -> Result<()> {
    match removal {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("could not remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// Whether a walk through a package's folder should enter or list this: it is no other package, no
/// build output, and not hidden.
pub fn belongs_to_package(entry: &walkdir::DirEntry) -> bool {
    let has = |name: &&str| entry.path().join(name).exists();
    let is_foreign = entry.file_type().is_dir() && ["Cargo.toml", "CACHEDIR.TAG"].iter().any(has);
    !is_foreign && !entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// The path without links. On Windows it lacks the `\\?\` of `canonicalize`, which git refuses, and which makes
/// it differ from the paths that Cargo gives.
pub fn real_path(path: impl AsRef<Path>) -> std::io::Result<PathBuf> {
    dunce::canonicalize(path)
}

pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Resolves `.` and `..` without asking the file system.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// The way from `base` to `path`, with forward slashes.
pub fn relative(path: &Path, base: &Path) -> String {
    let (path, base) = (normalise(path), normalise(base));
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    // No way leads from one drive to another.
    if shared == 0 && path.is_absolute() && base.is_absolute() {
        return with_slashes(&path);
    }
    let up = base.components().skip(shared).map(|_| "..".into());
    up.chain(path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy()))
        .collect::<Vec<_>>()
        .join("/")
}

/// A relative path that cannot leave the folder that it is joined to.
pub fn without_root(path: &Path) -> PathBuf {
    normalise(path).components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// A file to write and then rename, with the permissions that a new file would have.
pub fn staged_in(folder: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    sys::with_usual_permissions(&mut tempfile::Builder::new()).tempfile_in(folder)
}

pub fn link(original: &Path, link: &Path) -> Result<()> {
    sys::symlink(original, link).with_context(|| format!("could not link to {}", original.display()))
}

/// Copies the file or folder where the system refuses a link. It creates the folders above too.
pub fn link_or_copy(original: &Path, to: &Path) -> Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match link(original, to) {
        Err(_) if sys::MAY_REFUSE_LINKS => {}
        linked => return linked,
    }
    for found in walkdir::WalkDir::new(original).follow_links(true) {
        let found = found?;
        if found.file_type().is_file() {
            let copy = to.join(found.path().strip_prefix(original)?);
            let content = fs::read(found.path())
                .with_context(|| format!("could not read {}", found.path().display()))?;
            write(&normalise(&copy), content)?;
        }
    }
    Ok(())
}
