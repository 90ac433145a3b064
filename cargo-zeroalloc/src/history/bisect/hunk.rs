//! A hunk of a diff, and the parts of it that are near some lines.

use std::collections::BTreeSet;
use std::fmt;

/// A longer hunk is cut down to the rows near the lines.
const MOST_WHOLE_ROWS: usize = 16;
/// How many rows are kept on each side of a line. It is more than git's context, so a change is among them.
const NEAR: usize = 4;

/// Line numbers on the old side and on the new.
pub type Lines = [BTreeSet<u32>; 2];

pub struct Hunk<'a> {
    /// What git shows after the line numbers, which is usually the function.
    context: &'a str,
    rows: Vec<Row<'a>>,
}

#[derive(Clone, Copy)]
struct Row<'a> {
    text: &'a str,
    /// On each side, the row's own number, or that of the next row that the side has.
    numbers: [u32; 2],
}

impl Row<'_> {
    fn is_on(&self, side: usize) -> bool {
        self.text.starts_with([' ', ['-', '+'][side]])
    }
}

impl<'a> Hunk<'a> {
    /// The hunks of one file's diff.
    pub fn all_in(diff: &'a str) -> Vec<Self> {
        diff.split("\n@@ ").skip(1).filter_map(Self::parse).collect()
    }

    /// `text` starts like `-12,7 +12,9 @@`.
    fn parse(text: &'a str) -> Option<Self> {
        let mut lines = text.lines();
        let (ranges, context) = lines.next()?.split_once(" @@")?;
        // An empty range is given by the line before it.
        let start = |range: &str| {
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            Some(start.get(1..)?.parse::<u32>().ok()? + u32::from(length == "0"))
        };
        let (old, new) = ranges.split_once(' ')?;
        let mut numbers = [start(old)?, start(new)?];
        let row = |text| {
            let row = Row { text, numbers };
            numbers = [0, 1].map(|side| numbers[side] + u32::from(row.is_on(side)));
            row
        };
        Some(Self { context, rows: lines.map(row).collect() })
    }

    /// The parts that show these lines: nothing, the whole of a short hunk, or the rows near each line.
    pub fn parts_at(&self, lines: &Lines) -> Vec<Self> {
        let is_wanted =
            |row: &Row<'_>| (0..2).any(|side| row.is_on(side) && lines[side].contains(&row.numbers[side]));
        let reach = if self.rows.len() <= MOST_WHOLE_ROWS { MOST_WHOLE_ROWS } else { NEAR };
        let is_kept = |index: usize| {
            self.rows[index.saturating_sub(reach)..].iter().take(index.min(reach) + reach + 1).any(is_wanted)
        };
        let marked = Vec::from_iter(self.rows.iter().enumerate().map(|(index, &row)| (is_kept(index), row)));
        let runs = marked.chunk_by(|a, b| a.0 == b.0).filter(|run| run[0].0);
        let part = |run: &[(bool, Row<'a>)]| {
            // Git's context is that of the hunk's first row.
            let context = if run[0].1.numbers == self.rows[0].numbers { self.context } else { "" };
            Self { context, rows: run.iter().map(|&(_, row)| row).collect() }
        };
        runs.map(part).collect()
    }
}

impl fmt::Display for Hunk<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [0, 1].map(|side| {
            let length = self.rows.iter().filter(|row| row.is_on(side)).count();
            let start = self.rows.first().map_or(0, |row| row.numbers[side]);
            format!("{},{length}", start.saturating_sub(u32::from(length == 0)))
        });
        writeln!(out, "@@ -{old} +{new} @@{}", self.context)?;
        self.rows.iter().try_for_each(|row| writeln!(out, "{}", row.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(hunk: &str, old: &[u32], new: &[u32]) -> String {
        let lines = [old, new].map(|lines| lines.iter().copied().collect());
        let diff = format!("+++ b/lib.rs\n{hunk}");
        Hunk::all_in(&diff)[0].parts_at(&lines).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_short_hunk_is_kept_whole_where_it_has_a_line() {
        let hunk = "@@ -10,7 +20,7 @@ fn step() {\n a\n-b\n+c\n d\n e\n f\n g\n h\n";
        assert_eq!(parts(hunk, &[16], &[]), hunk);
        assert_eq!(parts(hunk, &[], &[20]), hunk);
        assert_eq!(parts(hunk, &[9, 17, 20], &[10, 19, 27]), "");
    }

    #[test]
    fn a_long_hunk_is_cut_to_the_rows_near_each_line() {
        let added =
            |lines: std::ops::RangeInclusive<u32>| String::from_iter(lines.map(|line| format!("+{line}\n")));
        let new_file = format!("@@ -0,0 +1,300 @@\n{}", added(1..=300));
        let expected = format!("@@ -0,0 +1,6 @@\n{}@@ -0,0 +196,9 @@\n{}", added(1..=6), added(196..=204));
        assert_eq!(parts(&new_file, &[], &[2, 200]), expected);
    }
}
