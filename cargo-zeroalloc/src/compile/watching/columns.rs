//! Where a function's edits move the rest of their lines to, which debug information then reports.

use crate::compile::functions::Function;
use crate::compile::wrapper::read_source;
use crate::suite::Shift;

/// In the order of the source.
pub fn shifts(function: &Function) -> Vec<Shift> {
    let source = read_source(&function.file).unwrap_or_default();
    let last_line_length = |text: &str| text.rsplit('\n').next().unwrap_or_default().len() as i32;
    let mut shifts = Vec::new();
    for (range, text) in &function.edits {
        let (Some(before), Some(replaced)) = (source.get(..range.end), source.get(range.clone())) else {
            continue;
        };
        shifts.push(Shift {
            line: before.matches('\n').count() as u32 + 1,
            column: last_line_length(before) as u32 + 1,
            by: last_line_length(text) - last_line_length(replaced),
        });
    }
    shifts.sort_by_key(|shift| (shift.line, shift.column));
    shifts
}
