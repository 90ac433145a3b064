//! The part of a commit's diff that touches the sites that it changed.

use super::hunk::{Hunk, Lines};
use crate::report::{Code, EntryReport, Report, Site};
use crate::support::git::Repository;
use anyhow::Result;
use std::collections::BTreeMap;

/// The hunks at the sites that changed. Each report holds the one entry, and `after` has its comparison.
pub fn at_sites(repository: &Repository, before: &Report, after: &Report) -> Result<Option<String>> {
    let (Some(parent), Some(commit)) = (&before.provenance.commit, &after.provenance.commit) else {
        return Ok(None);
    };
    let changes: Vec<_> = after.entries.iter().flat_map(|entry| &entry.site_changes).collect();
    // Over different calls no site's count compares, so any of them may be the one that changed.
    let has_other_calls = after.entries.iter().any(EntryReport::has_other_calls_than_base);
    let is_changed = |site: &&Site| match changes[..] {
        // A site can start to leak and allocate exactly as it did.
        [] => has_other_calls || site.leaked_bytes.is_some_and(|bytes| bytes > 0),
        _ => changes.iter().any(|change| change.covers(site)),
    };
    let mut lines = BTreeMap::<String, Lines>::new();
    for (side, report) in [before, after].into_iter().enumerate() {
        let proofs = report.entries.iter().flat_map(|entry| &entry.proof);
        let unproved = proofs.flat_map(|proof| proof.sites.iter().chain(&proof.obstacles));
        let changed = report.entries.iter().flat_map(EntryReport::counted_sites).filter(is_changed);
        let frames = changed.chain(unproved).flat_map(|site| &site.stack);
        for frame in frames.filter(|frame| frame.code == Code::Own) {
            if let (Some(file), Some(line)) = (&frame.file, frame.line)
                && let Some(place) = report.place(file, line, None)
            {
                lines.entry(place.file).or_default()[side].insert(place.line);
            }
        }
    }
    let (mut touching, mut same_files) = (String::new(), String::new());
    for (file, lines) in &lines {
        let diff = repository.ask(&[
            "diff-tree",
            "-p",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            parent,
            commit,
            "--",
            file,
        ])?;
        let hunks = Hunk::all_in(&diff);
        let at_lines = hunks.iter().flat_map(|hunk| hunk.parts_at(lines)).collect();
        for (text, chosen) in [(&mut touching, at_lines), (&mut same_files, hunks)] {
            let chosen = String::from_iter(chosen.iter().map(ToString::to_string));
            if !chosen.is_empty() {
                *text += &format!("--- a/{file}\n+++ b/{file}\n{chosen}");
            }
        }
    }
    // The cause can be elsewhere in the file: a capacity, or a constant.
    Ok([touching, same_files].into_iter().find(|text| !text.is_empty()))
}
