//! Turns a scan's best functions into entries, and keeps those that pass when they are measured as entries.

use super::{Scan, Scanned, choose};
use crate::compile::functions::Finder;
use crate::measure::{self, Options};
use crate::project::{Draft, Overrides, Project};
use crate::report::scan::WrittenEntry;
use crate::report::{EntryReport, Status};
use crate::support::terminal::Progress;
use crate::support::text::counted;
use anyhow::Result;
use std::collections::BTreeSet;
use zeroalloc_config::{Keys, quoted};

/// Few enough to review.
const MOST_ENTRIES: usize = 15;
/// The entry of an `async fn` has a build to itself.
const MOST_ASYNC: usize = 2;
const MOST_ITERATIONS: u64 = 1000;

/// What became of the clean functions.
#[derive(Default)]
pub struct Pinned {
    pub written: Vec<WrittenEntry>,
    /// A sentence for each function whose entry did not pass, and so was not written.
    pub refused: Vec<String>,
    /// Whether more functions deserve an entry than were written.
    pub has_more: bool,
}

struct NewEntry {
    name: String,
    watch: String,
    /// Ends a program that has no end.
    iterations: Option<u64>,
}

/// Adds entries to the file. The build that tries them is the one that the next `check` needs.
pub fn pin(draft: &Draft, scan: &Scan, options: Options, progress: &Progress) -> Result<Pinned> {
    let (entries, has_more) = propose(draft, scan)?;
    let mut pinned = Pinned { has_more, ..Pinned::default() };
    if entries.is_empty() {
        return Ok(pinned);
    }
    progress.step("Trying", &format!("the entries for {}", counted(entries.len() as u64, "function")));
    let file = draft.with_entries(&Vec::from_iter(entries.iter().map(NewEntry::keys)))?;
    let workspace = draft.project.workspace.clone();
    let project = Project { file, workspace, overrides: Overrides::default() };
    let added = Vec::from_iter(&project.file.entries[draft.entries().len()..]);
    let report = measure::measure(&project, &added, options, progress)?;

    let mut passing = Vec::new();
    for (entry, measured) in entries.into_iter().zip(&report.entries) {
        match objection(measured) {
            Some(objection) => pinned.refused.push(format!("`{}` gets no entry: {objection}", entry.watch)),
            None => {
                passing.push(entry.keys());
                pinned.written.push(WrittenEntry { name: entry.name, watch: entry.watch });
            }
        }
    }
    if !passing.is_empty() {
        draft.save(&passing)?;
    }
    Ok(pinned)
}

/// The entries to try, in the order of the source, and whether there could be more.
fn propose(draft: &Draft, scan: &Scan) -> Result<(Vec<NewEntry>, bool)> {
    let project = &draft.project;
    let package = project.package_of(draft.stand_in()).map_err(|problem| draft.refuse(problem))?;
    let mut finder = Finder::new(&project.workspace);
    let mut watched = BTreeSet::new();
    for entry in draft.entries() {
        if let (Some(watch), Ok(package)) = (&entry.watch, project.package_of(entry)) {
            watched.extend(finder.resolve(package, watch).into_iter().flatten().map(|function| function.id));
        }
    }

    let (mut chosen, mut has_more) = (Vec::<(&Scanned, String)>::new(), false);
    for scanned in choose::outermost(scan, &watched) {
        let Some(watch) = finder.short_name(package, &scanned.function) else { continue };
        let async_entries = chosen.iter().filter(|(earlier, _)| earlier.function.is_async).count();
        if chosen.len() == MOST_ENTRIES {
            has_more = true;
            break;
        } else if scanned.function.is_async && async_entries == MOST_ASYNC {
            has_more = true;
        } else {
            chosen.push((scanned, watch));
        }
    }
    chosen.sort_by_key(|(Scanned { function, .. }, _)| (&function.file, *function.lines.start()));

    let written_name = |entry: &zeroalloc_config::Entry| match &entry.combination {
        Some(combination) => combination.name.clone(),
        None => entry.name.clone(),
    };
    let mut taken = BTreeSet::from_iter(draft.entries().iter().map(written_name));
    let entries = chosen.into_iter().map(|(scanned, watch)| NewEntry {
        name: entry_name(scan, scanned, &mut taken),
        watch,
        // Half leaves a margin for a slower machine.
        iterations: scan.was_stopped.then(|| (scanned.figures.calls / 2).clamp(1, MOST_ITERATIONS)),
    });
    Ok((entries.collect(), has_more))
}

/// The function's own name, after that of its type or module where others share it.
fn entry_name(scan: &Scan, Scanned { function, .. }: &Scanned, taken: &mut BTreeSet<String>) -> String {
    let namesakes = scan.functions.iter().filter(|other| other.function.name == function.name).count();
    let mut name = kebab_case(&function.name);
    if namesakes > 1 || taken.contains(&name) {
        name = kebab_case(&format!("{}-{}", function.owner, function.name));
    }
    let (stem, mut number) = (name.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

fn kebab_case(text: &str) -> String {
    let (mut spaced, mut is_after_lowercase) = (String::new(), false);
    for letter in text.chars() {
        if letter.is_uppercase() && is_after_lowercase {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        is_after_lowercase = letter.is_lowercase();
    }
    let words = Vec::from_iter(spaced.split_whitespace());
    if words.is_empty() { text.to_owned() } else { words.join("-").to_lowercase() }
}

/// Why the entry would not pass cleanly.
fn objection(measured: &EntryReport) -> Option<String> {
    let first_line = |text: &String| text.lines().next().unwrap_or_default().to_owned();
    match measured.status {
        Status::Pass => measured.warnings.first().map(first_line),
        Status::Fail => Some("it allocated when it was measured as an entry".to_owned()),
        Status::Error | Status::Skipped => {
            Some(measured.message.as_ref().map(first_line).unwrap_or_default())
        }
    }
}

impl NewEntry {
    fn keys(&self) -> Keys {
        let mut keys = vec![("name", quoted(&self.name)), ("watch", quoted(&self.watch))];
        keys.extend(self.iterations.map(|iterations| ("iterations", iterations.to_string())));
        keys
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_become_lowercase_words() {
        let names = ["RingBuffer-push_back", "[u8]-__find", "IO-r#type", "_"].map(super::kebab_case);
        assert_eq!(names, ["ring-buffer-push-back", "u8-find", "io-r-type", "_"]);
    }
}
