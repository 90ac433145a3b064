//! Opens an archive in a temporary folder, and lets nothing in it leave that folder.

use super::format::{DAMAGED, StoredManifest};
use super::{FILES, MANIFEST, Manifest, convert};
use crate::suite::{Suite, Unbuilt};
use crate::support::process;
use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::bufread::GzDecoder;

use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};

const MOST_BYTES: u64 = 16 << 30;
const LONGEST_MANIFEST: u64 = 256 << 20;

pub struct Unpacked {
    pub manifest: Manifest,
    folder: tempfile::TempDir,
}

impl Unpacked {
    pub fn open(path: &Path) -> Result<Self> {
        let file = std::fs::File::open(path).with_context(|| format!("could not read {}", path.display()))?;
        let folder = tempfile::Builder::new()
            .prefix("zeroalloc-")
            .tempdir()
            .context("could not create a temporary folder")?;
        let manifest = unpack(GzDecoder::new(BufReader::new(file)), folder.path());
        process::stop_if_interrupted()?;
        let mut manifest = manifest.map_err(|error| {
            let help = "copy it again, or make a new one with `cargo zeroalloc archive --output FILE`";
            anyhow!("cannot use {} as an archive: {error:#}\nhelp: {help}", path.display())
        })?;
        for suite in manifest.suites() {
            suite.mount = Some(folder.path().join(FILES));
            prepare(suite)?;
        }
        Ok(Self { manifest, folder })
    }

    /// For files that last no longer than this run.
    pub fn temporary(&self) -> PathBuf {
        self.folder.path().join("tmp")
    }
}

fn unpack(stream: impl Read, folder: &Path) -> Result<Manifest> {
    let mut tar = tar::Archive::new(stream);
    let mut members = tar.entries()?;
    let first = members.next().context(DAMAGED)?.context(DAMAGED)?;
    ensure!(first.path()? == Path::new(MANIFEST), "it does not start with {MANIFEST}");
    let mut text = Vec::new();
    first.take(LONGEST_MANIFEST).read_to_end(&mut text).context(DAMAGED)?;

    // A manifest that is not understood is reported only once the checksum has ruled out damage.
    let manifest = StoredManifest::parse(&text);
    if manifest.is_ok() {
        extract(members, folder)?;
    }
    // The checksum is at the very end.
    let rest =
        std::io::copy(&mut tar.into_inner().take(MOST_BYTES), &mut std::io::sink()).context(DAMAGED)?;
    let manifest = manifest?;
    ensure!(rest < LONGEST_MANIFEST, DAMAGED);
    convert::load(manifest)
}

fn extract(members: tar::Entries<'_, impl Read>, folder: &Path) -> Result<()> {
    let mut room = MOST_BYTES;
    for member in members {
        process::stop_if_interrupted()?;
        let mut member = member.context(DAMAGED)?;
        let name = member.path()?.into_owned();
        let stays_inside =
            name.starts_with(FILES) && name.components().all(|part| matches!(part, Component::Normal(_)));
        if !stays_inside || !member.header().entry_type().is_file() {
            bail!("`{}` is not a plain file inside it", name.display());
        }
        room = room
            .checked_sub(member.size())
            .with_context(|| format!("it holds more than the limit of {} GiB", MOST_BYTES >> 30))?;
        member.unpack_in(folder).context("it is cut short or damaged, or the temporary folder is full")?;
    }
    Ok(())
}

/// Makes each entry's working folder, and sets aside the entries that this machine cannot run.
fn prepare(suite: &mut Suite) -> Result<()> {
    let (architecture, system) = (std::env::consts::ARCH, std::env::consts::OS);
    for built in suite.entries.values_mut().filter(|built| built.binaries.is_ok()) {
        let target = built.target.as_deref().unwrap_or_default();
        if !target.starts_with(architecture) || !target.contains(&system.replace("macos", "darwin")) {
            built.binaries = Err(Unbuilt::Failed(format!(
                "the archive was built for {target}, and this machine is {architecture} {system}\n\
                 help: make it again with `--target`"
            )));
        }
    }
    for harness in suite.entries.values().flat_map(|built| built.harnesses()) {
        std::fs::create_dir_all(suite.locate(&harness.launch.folder))?;
    }
    Ok(())
}
