//! Says once what the proofs of a matrix's entries have in common.

use super::block::Line;
use super::{Diagnostic, SiteDiagnostic};
use crate::render::wording;
use crate::report::Status;
use crate::support::text::counted;
use std::collections::HashMap;

/// The most entries that a note names.
const MOST_NAMED: usize = 4;

/// What makes a block the same to a reader in two entries of a matrix.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    matrix: &'a str,
    line: Line<'a>,
    figures: String,
    advice: Vec<(&'a str, &'a str)>,
    notes: Vec<String>,
}

fn identity<'a>(diagnostic: &Diagnostic<'a>, block: &SiteDiagnostic<'a>) -> Option<Identity<'a>> {
    let matrix = diagnostic.entry.settings.matrix.as_ref().filter(|_| block.role.is_of_proof())?;
    Some(Identity {
        matrix: &matrix.name,
        line: Line::of(block.site),
        figures: block.figures.clone(),
        advice: block.advice.iter().map(|advice| (advice.reason, advice.help)).collect(),
        notes: block.notes(),
    })
}

/// All that is said of an entry that has only blocks of a proof.
#[derive(PartialEq)]
struct Outline<'a> {
    status: Status,
    statements: Vec<String>,
    blocks: Vec<Identity<'a>>,
}

fn outline<'a>(diagnostic: &Diagnostic<'a>) -> Option<Outline<'a>> {
    let blocks: Vec<_> =
        diagnostic.sites.iter().map(|block| identity(diagnostic, block)).collect::<Option<_>>()?;
    let is_whole = !blocks.is_empty() && diagnostic.omitted_blocks == 0 && diagnostic.tests.is_none();
    is_whole.then(|| Outline { status: diagnostic.entry.status, statements: diagnostic.statements(), blocks })
}

/// These diagnostics, with each block of a proof left only in the first entry of its matrix that has it.
pub fn fold_matrices<'a>(diagnostics: impl IntoIterator<Item = Diagnostic<'a>>) -> Vec<Diagnostic<'a>> {
    let mut diagnostics = Vec::from_iter(diagnostics);
    mark_repeats(&mut diagnostics);
    let mut shown_under = HashMap::<Identity<'a>, &'a str>::new();
    for diagnostic in &mut diagnostics {
        let name = diagnostic.entry.name.as_str();
        let mut elsewhere = Vec::new();
        for block in std::mem::take(&mut diagnostic.sites) {
            match identity(diagnostic, &block).map(|identity| *shown_under.entry(identity).or_insert(name)) {
                Some(first) if first != name => elsewhere.push(format!("`{first}`")),
                _ => diagnostic.sites.push(block),
            }
        }
        if !elsewhere.is_empty() {
            let lines = counted(elsewhere.len() as u64, "line");
            let entries = wording::series(&wording::distinct(elsewhere), MOST_NAMED);
            diagnostic.notes.push(format!("it shares {lines} of its proof with {entries}, shown there"));
        }
        diagnostic.notes.extend(diagnostic.likeness());
    }
    diagnostics
}

fn mark_repeats(diagnostics: &mut [Diagnostic<'_>]) {
    let outlines = Vec::from_iter(diagnostics.iter().map(outline));
    for (index, outline) in outlines.iter().enumerate().filter(|(_, outline)| outline.is_some()) {
        if let Some(first) = outlines[..index].iter().position(|earlier| earlier == outline) {
            let entry = diagnostics[index].entry;
            diagnostics[index].is_repeat = true;
            diagnostics[first].alike.push(&entry.name);
        }
    }
}

impl Diagnostic<'_> {
    /// A sentence that names the entries that this diagnostic also stands for, if there are any.
    pub fn likeness(&self) -> Option<String> {
        let names = Vec::from_iter(self.alike.iter().map(|name| format!("`{name}`")));
        (!names.is_empty()).then(|| format!("the same holds for {}", wording::series(&names, MOST_NAMED)))
    }
}
