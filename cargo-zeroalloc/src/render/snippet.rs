//! A block as rustc would show it, with its line of source underlined.

use super::Detail;
use super::diagnostic::{Advice, SiteDiagnostic};
use super::wording;
use crate::report::Code;
use crate::support::text::{counted, inert, printable};
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// More would push the advice off the screen.
const MOST_EXPLAINED_STACKS: usize = 5;

pub fn block(diagnostic: &SiteDiagnostic<'_>, detail: Detail, renderer: Renderer) -> String {
    let site = diagnostic.site;
    let level = Level::WARNING.with_name(Some(printable(&diagnostic.causes().join(", "))));
    let mut group = Group::with_title(level.primary_title(printable(&diagnostic.title())));
    let reason = |advice: &Advice<'_>| match diagnostic.advice.len() {
        1 => printable(advice.reason),
        _ => printable(&format!("{}: {}", advice.label, advice.reason_with_share())),
    };
    let reasons = diagnostic.advice.iter().map(reason);
    let source = site.source.as_deref().map(|line| printable(&line.replace('\t', " ")));
    let mut notes = Vec::new();
    match (&source, site.file.as_deref().map(printable), site.line) {
        (Some(source), Some(file), Some(line)) => {
            let advice = diagnostic.advice.iter().zip(reasons);
            let marks = advice.flat_map(|(advice, reason)| underlines(source, advice, reason));
            group = group
                .element(Snippet::source(source).path(file).line_start(line as usize).annotations(marks));
        }
        (_, file, line) => {
            let origin = file.map(|file| match line {
                Some(line) => Origin::path(file).line(line as usize),
                None => Origin::path(file),
            });
            group = group.elements(origin);
            notes.extend(reasons);
        }
    }
    notes.extend(diagnostic.callers(detail.explain).map(|callers| listing(&callers.heading, &callers.lines)));
    notes.extend(diagnostic.notes().iter().map(|note| printable(note)));
    let stacks = diagnostic.stacks(detail.verbose);
    let (shown, hidden) = stacks.split_at(most_stacks(diagnostic, detail).min(stacks.len()));
    notes.extend(shown.iter().map(|stack| listing(&format!("stack{}", stack.qualifier), &stack.lines)));
    if detail.explain && !hidden.is_empty() {
        notes.push(format!("`-v` shows {}", counted(hidden.len() as u64, "more stack")));
    }
    let notes = notes.into_iter().map(|note| Level::NOTE.message(note));
    let helps = diagnostic.helps().into_iter().map(|help| Level::HELP.message(printable(&help)));
    renderer.render(&[group.elements(notes).elements(helps)])
}

/// A line in a dependency or in a proof needs a stack to show how the call gets there.
fn most_stacks(diagnostic: &SiteDiagnostic<'_>, detail: Detail) -> usize {
    let site = diagnostic.site;
    let is_foreign = site.stack.get(site.frame).is_some_and(|frame| frame.code == Code::Dependency);
    if detail.verbose || diagnostic.role.is_of_proof() {
        usize::MAX
    } else if detail.explain {
        MOST_EXPLAINED_STACKS
    } else {
        usize::from(is_foreign)
    }
}

fn listing(heading: &str, lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("\n  {}", inert(printable(line)))).collect();
    format!("{}:{lines}", printable(heading))
}

/// An underline for each call on the line that the advice is about. The last has the reason.
fn underlines(source: &str, advice: &Advice<'_>, reason: String) -> Vec<Annotation<'static>> {
    let mut ranges = wording::distinct(advice.sites.iter().map(|site| marked_range(source, site.column)));
    ranges.sort_by_key(|range| range.start);
    let mut marks = Vec::from_iter(ranges.into_iter().map(|range| AnnotationKind::Primary.span(range)));
    let labelled = marks.pop().map(|last| last.label(reason));
    marks.extend(labelled);
    marks
}

/// The bytes of a line to underline: from the column to the end of that call, as far as the line shows.
pub fn marked_range(line: &str, column: Option<u32>) -> std::ops::Range<usize> {
    let indent = line.len() - line.trim_start().len();
    let Some((start, _)) =
        column.and_then(|column| line.char_indices().nth((column as usize).checked_sub(1)?))
    else {
        return indent..line.trim_end().len().max(indent);
    };
    let mut depth = 0;
    for (offset, character) in line[start..].char_indices() {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' if depth == 1 => return start..start + offset + 1,
            ')' | ']' | ';' | ',' | '"' | '\'' if depth == 0 && offset > 0 => return start..start + offset,
            ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    start..line.trim_end().len().max(start)
}
