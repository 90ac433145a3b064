//! Aligned columns for the terminal.

use anstyle::Style;
use std::fmt::Write;
use unicode_width::UnicodeWidthStr;

/// The widest column. A longer cell pushes its own row out, and leaves the others alone.
const WIDEST: usize = 60;

pub struct Cell(pub String, pub Style);

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(text.into(), Style::new())
    }
}

/// Lays the rows out as lines. The columns in `figures` are aligned to the right.
pub fn align(rows: &[Vec<Cell>], figures: std::ops::Range<usize>) -> String {
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.0.width())
            .filter(|&width| width <= WIDEST)
            .max()
    };
    let widths: Vec<_> =
        (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(|column| width(column).unwrap_or(0)).collect();
    let mut table = String::new();
    for row in rows {
        let mut line = String::new();
        for (column, Cell(text, style)) in row.iter().enumerate() {
            let padding = " ".repeat(widths[column].saturating_sub(text.width()));
            let (before, after) =
                if figures.contains(&column) { (padding.as_str(), "") } else { ("", padding.as_str()) };
            let style = if text.is_empty() { Style::new() } else { *style };
            let _ = write!(line, "{before}{style}{text}{style:#}{after}  ");
        }
        let _ = writeln!(table, "{}", line.trim_end());
    }
    table
}
