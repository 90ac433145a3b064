//! Gathers what a suite needs to run and to show its sites, and writes the archive.

use super::format::StoredManifest;
use super::{FILES, MANIFEST, Manifest, convert};
use crate::binary::Images;
use crate::suite::Suite;
use crate::support::files;
use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

/// `included` are the user's files and folders, as absolute paths.
pub fn write(mut manifest: Manifest, included: &[PathBuf], output: &Path) -> Result<()> {
    let mut paths = BTreeSet::new();
    for suite in manifest.suites() {
        paths.extend(files_of(suite));
    }
    for path in included {
        for file in walkdir::WalkDir::new(path).follow_links(true) {
            let file = file.with_context(|| format!("could not include {}", path.display()))?;
            paths.extend(file.file_type().is_file().then(|| file.into_path()));
        }
    }
    let manifest = convert::store(manifest);
    let output = std::path::absolute(output)?;
    let folder = output.parent().unwrap_or(&output);
    let write = || -> Result<()> {
        ensure!(!output.is_dir(), "it is a folder");
        std::fs::create_dir_all(folder)?;
        let mut staged = files::staged_in(folder)?;
        pack(&manifest, &paths, &mut staged)?;
        staged.persist(&output)?;
        Ok(())
    };
    write().with_context(|| format!("could not write {}", output.display()))
}

fn pack(manifest: &StoredManifest, paths: &BTreeSet<PathBuf>, out: impl Write) -> Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(std::io::BufWriter::new(out), Compression::default()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.sparse(false);
    let text = serde_json::to_vec(manifest)?;
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    header.set_mode(0o644);
    tar.append_data(&mut header, MANIFEST, &text[..])?;
    for path in paths {
        let name = Path::new(FILES).join(files::without_root(path));
        tar.append_path_with_name(path, name)
            .with_context(|| format!("could not read {}", path.display()))?;
    }
    Ok(tar.into_inner()?.finish()?.flush()?)
}

/// The binaries, the libraries of the build that they load, the user's sources and the counters.
fn files_of(suite: &Suite) -> BTreeSet<PathBuf> {
    let harnesses = || suite.entries.values().flat_map(|entry| entry.harnesses());
    let children =
        suite.entries.values().flat_map(|entry| entry.programs()).flat_map(|program| &program.children);
    let binaries: BTreeSet<_> =
        harnesses().map(|harness| &harness.binary.path).chain(children).cloned().collect();
    let probes = harnesses().flat_map(|harness| harness.preload.iter().chain(&harness.device_probe)).cloned();
    let library_folders: BTreeSet<_> =
        harnesses().flat_map(|harness| &harness.launch.library_folders).collect();

    let mut images = Images::default();
    let (mut paths, mut unread) = (BTreeSet::new(), Vec::from_iter(binaries));
    while let Some(image) = unread.pop() {
        let read = images.image(&image);
        let path_of = |file: String| {
            if read.has_pdb() { suite.source_in_pdb(&file) } else { files::normalise(file.as_ref()) }
        };
        let sources = read.source_files().into_iter().map(path_of);
        paths.extend(sources.filter(|file| suite.packages.is_own(file) && file.is_file()));
        let in_build = |name: &String| {
            library_folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
        };
        paths.extend(read.debug_file().map(Path::to_owned));
        let libraries = needed_libraries(&image).unwrap_or_default();
        paths.insert(image);
        unread.extend(libraries.iter().filter_map(in_build).filter(|library| !paths.contains(library)));
    }
    paths.extend(probes);
    paths
}

/// The shared libraries that an ELF file names.
fn needed_libraries(image: &Path) -> Option<Vec<String>> {
    let cache = object::ReadCache::new(std::fs::File::open(image).ok()?);
    let file = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&cache).ok()?;
    let table = file.elf_dynamic_table().ok()?;
    let needed = table.iter().filter(|entry| entry.tag == object::elf::DT_NEEDED);
    Some(
        needed
            .filter_map(|entry| Some(String::from_utf8_lossy(table.string(entry).ok()?).into_owned()))
            .collect(),
    )
}
