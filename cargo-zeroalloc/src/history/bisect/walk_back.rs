//! Finds a good end when the user names none.

use super::Bisector;
use crate::report::{EntryReport, Status};
use crate::support::git::DEEPEN;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

/// Behind the oldest commit that could be measured, this many are each tried before the steps double again.
const TRIED_ONE_BY_ONE: usize = 8;

/// The ends of a search.
pub(super) struct Ends {
    pub good: String,
    pub at_good: EntryReport,
    pub bad: String,
}

/// How a walk ended.
pub(super) enum Walk {
    Found(Box<Ends>),
    /// No commit that was tried is good. `skipped` of them could not be measured.
    NoGoodCommit {
        skipped: usize,
    },
    /// `reached` is how many commits back the oldest one that was measured lies.
    OutOfTime {
        reached: usize,
    },
}

/// Chooses the commits to try. Each is a number of first parents back from the bad end.
struct Steps {
    root: usize,
    /// The oldest commit that was measured, and was not good.
    oldest_bad: usize,
    unmeasurable: BTreeSet<usize>,
}

impl Steps {
    fn next(&self) -> Option<usize> {
        let doubling = || std::iter::successors(Some(1usize), |step| step.checked_mul(2));
        let is_untried = |back: &usize| *back > self.oldest_bad && !self.unmeasurable.contains(back);
        if let Some(stride) = doubling().map(|back| back.min(self.root)).find(is_untried) {
            return Some(stride);
        }
        // The strides went past the commit that added the entry's code, so that one is looked for by halving.
        let &nearest = self.unmeasurable.range(self.oldest_bad..).next()?;
        if nearest > self.oldest_bad + 1 {
            return Some(nearest.midpoint(self.oldest_bad));
        }
        // What looks like the start of that code may be only a run of commits where the entry is broken.
        let offsets = (1..=TRIED_ONE_BY_ONE).chain(doubling());
        offsets.map(|offset| self.oldest_bad.saturating_add(offset).min(self.root)).find(is_untried)
    }
}

impl Bisector<'_> {
    /// Steps back along first parents until a commit is good.
    pub(super) fn walk_back(&mut self, name: &str, bad: &str, at_bad: &EntryReport) -> Result<Walk> {
        let line = self.history.repository.ask(&["rev-list", "--first-parent", bad, "--"])?;
        let line: Vec<_> = line.lines().collect();
        let mut steps = Steps { root: line.len() - 1, oldest_bad: 0, unmeasurable: BTreeSet::new() };
        // A commit that fails too, but by less. The one that broke the budget is a better answer.
        let mut second_best = None;
        while let Some(back) = steps.next() {
            let commit = line[back];
            if self.is_too_late_for(commit) {
                return Ok(second_best.unwrap_or(Walk::OutOfTime { reached: steps.oldest_bad }));
            }
            let Ok(entry) = self.at(commit, name)? else {
                self.log(commit, name, "skipped", "cannot be measured")?;
                steps.unmeasurable.insert(back);
                continue;
            };
            if !self.goal.can_compare(&entry, at_bad) {
                self.log(commit, name, "skipped", "it made other calls, so its total says nothing")?;
                steps.unmeasurable.insert(back);
                continue;
            }
            self.log(commit, name, "looking back", &self.goal.figures(&entry, at_bad))?;
            let found = |bad: &str| {
                let ends = Ends { good: commit.to_owned(), at_good: entry.clone(), bad: bad.to_owned() };
                Walk::Found(Box::new(ends))
            };
            let follows_budget = self.goal.follows_budget(at_bad);
            if follows_budget && entry.status == Status::Pass {
                return Ok(found(line[steps.oldest_bad]));
            }
            if self.goal.separates(&entry, at_bad) {
                if !follows_budget {
                    return Ok(found(bad));
                }
                second_best.get_or_insert_with(|| found(bad));
            }
            steps.oldest_bad = back;
        }
        if let Some(found) = second_best {
            return Ok(found);
        }
        let boundaries = self.history.repository.shallow_commits()?;
        let is_cut = boundaries.iter().any(|boundary| boundary == line[steps.root]);
        ensure!(!is_cut, "no good commit is in the history that is here\nhelp: {DEEPEN}");
        Ok(Walk::NoGoodCommit { skipped: steps.unmeasurable.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Walks a history that starts at the bad end: `b` is bad, `g` good, and `-` cannot be measured.
    /// Returns the good commit that it finds, and how many it tried.
    fn walk(history: &str) -> (Option<usize>, usize) {
        let mut steps = Steps { root: history.len() - 1, oldest_bad: 0, unmeasurable: BTreeSet::new() };
        let mut tried = BTreeSet::new();
        while let Some(back) = steps.next() {
            assert!(tried.insert(back), "{back} is tried twice in {history}");
            match history.as_bytes()[back] {
                b'g' => return (Some(back), tried.len()),
                b'b' => steps.oldest_bad = back,
                _ => drop(steps.unmeasurable.insert(back)),
            }
        }
        (None, tried.len())
    }

    #[test]
    fn strides_double_up_to_the_root() {
        assert_eq!(walk("b"), (None, 0));
        assert_eq!(walk("bbbbbgggggg"), (Some(8), 4));
        assert_eq!(walk("bbbbbbg"), (Some(6), 4));
    }

    #[test]
    fn one_good_commit_is_found_behind_any_short_run_of_broken_ones() {
        for (bad, broken) in (1..20).flat_map(|bad| (0..TRIED_ONE_BY_ONE).map(move |broken| (bad, broken))) {
            let history = format!("{}{}g{}", "b".repeat(bad), "-".repeat(broken), "-".repeat(30));
            assert_eq!(walk(&history).0, Some(bad + broken), "{history}");
        }
    }

    #[test]
    fn a_long_past_without_the_code_costs_few_builds() {
        let (found, tried) = walk(&format!("bbb{}", "-".repeat(4093)));
        // The 13 strides, then the commits one by one, then at most 12 doubling steps again.
        assert!(found.is_none() && tried <= 13 + TRIED_ONE_BY_ONE + 12, "{tried}");
    }
}
