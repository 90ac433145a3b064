//! Reads saved reports, which may be damaged, foreign or from a later release.

use super::{Report, SCHEMA, Status};
use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use serde::Deserialize;
use std::io::Read;
use std::path::Path;

const MOST_BYTES: u64 = 256 << 20;

pub fn read(path: &Path) -> Result<Report> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("could not read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MOST_BYTES,
        "{} is larger than the limit of {} MiB for a report; `--partition` makes smaller ones",
        path.display(),
        MOST_BYTES >> 20
    );
    parse(&bytes).map_err(|error| {
        anyhow!(
            "cannot use {} as a report: {error:#}\nhelp: `cargo zeroalloc check --report FILE` writes one",
            path.display()
        )
    })
}

pub fn parse(bytes: &[u8]) -> Result<Report> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    // A shell's `>` may have saved it as UTF-16.
    let encoding = Encoding::for_bom(bytes).map_or(encoding_rs::UTF_8, |(encoding, _)| encoding);
    let (text, _) = encoding.decode_with_bom_removal(bytes);
    let Version { schema } = serde_json::from_str(&text)?;
    ensure!(
        schema <= SCHEMA,
        "it has schema {schema}, and this release reads {SCHEMA}; upgrade cargo-zeroalloc"
    );
    let report: Report = serde_json::from_str(&text)?;
    let is_baseless = |entry: &&super::EntryReport| {
        entry.status == Status::Pass && (entry.host.is_none() || !entry.violations.is_empty())
    };
    if let Some(entry) = report.entries.iter().find(is_baseless) {
        bail!("entry `{}` passes without figures that would let it", entry.name);
    }
    Ok(report)
}
