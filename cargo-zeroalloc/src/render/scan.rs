//! What `scan` found, for a terminal.

use super::Detail;
use super::table::{self, Cell};
use crate::report::scan::{CallFigures, Finding, ScanReport, ScannedFunction, UnwatchedFunction};
use crate::support::terminal::{BAD, CAUTION, FAINT, GOOD, STRONG};
use crate::support::text::{counted, printable, printable_lines};
use anstyle::Style;
use zeroalloc_config::shell_word;

/// How many rows of each list are shown without `-v`.
const MOST_ROWS: usize = 20;
/// How many failures are shown with their output, without `-v`.
const MOST_OUTPUTS: usize = 3;
const LAST_LINES: usize = 20;

const UPPER_BOUNDS: &str = "a function's figures include those of its callees. With every function watched, they can only err upwards";

/// `flags` give a command without a file the settings of this scan. They are unset where no flags can.
pub fn human(scan: &ScanReport, flags: Option<&[String]>, detail: Detail) -> String {
    let most_rows = if detail.verbose { usize::MAX } else { MOST_ROWS };
    let mut text = allocating(scan, most_rows);
    if !detail.quiet {
        text += &clean(scan, most_rows);
        text += &unknown(scan, most_rows);
    }
    if detail.verbose {
        text += &never_ran(scan);
        text += &unwatched(scan);
        for warning in scan.with_finding(Finding::Clean).into_iter().flat_map(|function| &function.warnings) {
            text += &format!("{CAUTION}warning{CAUTION:#}: {}\n", printable(warning));
        }
    }
    text += &summary(scan);
    let unmeasured = scan.unwatched.len() + scan.with_finding(Finding::NeverRan).len();
    if unmeasured > 0 && !detail.verbose {
        text += &format!("{STRONG}note{STRONG:#}: `-v` lists those that were not measured\n");
    }
    if scan.functions.iter().any(|function| function.finding == Finding::Allocates) {
        let way = match flags {
            Some(flags) => {
                let flags = String::from_iter(flags.iter().map(|flag| format!(" {}", shell_word(flag))));
                format!("`cargo zeroalloc explain --watch FUNCTION{}`", printable(&flags))
            }
            None => "`explain` for an entry that watches it".to_owned(),
        };
        text += &format!(
            "{STRONG}note{STRONG:#}: {UPPER_BOUNDS}:\n      {way} counts one exactly, and shows its sites\n"
        );
    }
    for warning in &scan.warnings {
        text += &format!("{CAUTION}warning{CAUTION:#}: {}\n", printable(warning));
    }
    text
}

/// One list of functions.
struct Section<'a> {
    title: &'a str,
    style: Style,
    /// The headings of the figures, which stand before the function and its place.
    figures: &'a [&'a str],
    rows: Vec<Vec<Cell>>,
}

impl Section<'_> {
    fn text(self, most_rows: usize) -> String {
        let Self { title, style, figures, mut rows } = self;
        if rows.is_empty() {
            return String::new();
        }
        let more = match rows.len().saturating_sub(most_rows) {
            0 => String::new(),
            hidden => format!("… and {hidden} more; `-v` shows all, and a filter some\n"),
        };
        rows.truncate(most_rows);
        let headings = figures.iter().chain(&["function", "place"]);
        rows.insert(0, headings.map(|&heading| Cell(heading.to_owned(), STRONG)).collect());
        format!("{style}{title}{style:#}\n{}{more}\n", table::align(&rows, 0..figures.len()))
    }
}

fn rows<const N: usize>(
    scan: &ScanReport,
    finding: Finding,
    figures: impl Fn(&CallFigures) -> [u64; N],
) -> Vec<Vec<Cell>> {
    let row = |function: &ScannedFunction| {
        let mut cells = Vec::from(figures(&function.figures).map(|figure| Cell::from(figure.to_string())));
        cells.extend(name_and_place(&function.function, &function.file, function.line));
        if finding == Finding::Clean && !function.warnings.is_empty() {
            cells.push(Cell("has a warning (`-v`)".to_owned(), CAUTION));
        }
        cells
    };
    scan.with_finding(finding).into_iter().map(row).collect()
}

fn name_and_place(function: &str, file: &str, line: u32) -> [Cell; 2] {
    [printable(function).into(), Cell(format!("{}:{line}", printable(file)), FAINT)]
}

fn allocating(scan: &ScanReport, most_rows: usize) -> String {
    let rows = rows(scan, Finding::Allocates, |it| [it.allocs, it.max_allocs, it.allocating_calls, it.calls]);
    let figures = &["allocs", "worst call", "allocating calls", "calls"];
    Section { title: "Allocated, the most first", style: BAD, figures, rows }.text(most_rows)
}

fn clean(scan: &ScanReport, most_rows: usize) -> String {
    let rows = rows(scan, Finding::Clean, |it| [it.calls]);
    let title = "Ran and never allocated, those that reach the most code first";
    Section { title, style: GOOD, figures: &["calls"], rows }.text(most_rows)
}

fn unknown(scan: &ScanReport, most_rows: usize) -> String {
    let rows = rows(scan, Finding::Unknown, |it| [it.unfinished_calls, it.panicked_calls, it.calls]);
    let title = "Unknown, because a call that does not return is not counted";
    Section { title, style: CAUTION, figures: &["unfinished", "panicked", "returned"], rows }.text(most_rows)
}

fn never_ran(scan: &ScanReport) -> String {
    let rows = rows(scan, Finding::NeverRan, |_| []);
    Section { title: "Never ran", style: STRONG, figures: &[], rows }.text(usize::MAX)
}

fn unwatched(scan: &ScanReport) -> String {
    let row = |UnwatchedFunction { function, file, line, reason, .. }: &UnwatchedFunction| {
        let mut cells = Vec::from(name_and_place(function, file, *line));
        cells.push(printable(reason).into());
        cells
    };
    let rows = scan.unwatched.iter().map(row).collect();
    Section { title: "Could not be watched", style: STRONG, figures: &[], rows }.text(usize::MAX)
}

fn summary(scan: &ScanReport) -> String {
    let count = |finding| scan.with_finding(finding).len();
    let mut parts = vec![
        format!("{} allocated", count(Finding::Allocates)),
        format!("{} never did", count(Finding::Clean)),
    ];
    let others = [
        (count(Finding::Unknown), "unknown"),
        (count(Finding::NeverRan), "never ran"),
        (scan.unwatched.len(), "could not be watched"),
    ];
    parts
        .extend(others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")));
    format!(
        "{} of `{}` under {}: {}\n",
        counted((scan.functions.len() + scan.unwatched.len()) as u64, "function"),
        printable(&scan.package),
        counted(scan.tests_run, scan.noun),
        parts.join(", ")
    )
}

/// Names each test that failed, and says how to leave them out. `run` is a command that `--skip` can follow.
pub fn failures(scan: &ScanReport, run: &str, detail: Detail) -> String {
    let mut text = String::new();
    for (index, failure) in scan.failures.iter().enumerate() {
        let ending = format!("{} `{}` of `{}` {}", scan.noun, failure.name, failure.target, failure.message);
        text += &format!("{BAD}error{BAD:#}: {}\n", printable(&ending));
        if detail.verbose || index < MOST_OUTPUTS {
            let lines = Vec::from_iter(failure.output.trim().lines());
            for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
                text += &format!("  | {}\n", printable_lines(line));
            }
        }
    }
    text += &format!("help: each {} runs alone, optimised by default, and slower while watched", scan.noun);
    text += "; `--timeout` gives it longer\n";
    let skipped = Vec::from_iter(scan.failures.iter().filter(|failure| failure.can_be_skipped));
    if !skipped.is_empty() {
        let mut without = run.to_owned();
        without.extend(skipped.iter().map(|failure| format!(" --skip {}", shell_word(&failure.name))));
        text += &format!("help: to skip what failed, pass `--run {}`\n", printable(&shell_word(&without)));
    }
    if skipped.len() < scan.failures.len() {
        text += "help: to leave out a whole target, name the others, as in `--run 'test --lib'`\n";
    }
    text
}

/// The entries that were added to the file.
pub fn written(scan: &ScanReport) -> String {
    let rows = scan.written.iter().map(|entry| {
        vec![Cell(format!("+ {}", printable(&entry.name)), GOOD), printable(&entry.watch).into()]
    });
    table::align(&Vec::from_iter(rows), 0..0)
}
