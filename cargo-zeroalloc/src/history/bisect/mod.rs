//! Finds the commit that changed an entry.

mod criterion;
mod diff;
mod hunk;
mod search;
mod walk_back;

pub use criterion::{Find, Followed, Goal};

use crate::history::History;
use crate::report::bisection::{Bisection, EntryBisection, Outcome};
use crate::report::compare::{self, Past, PastEntry};
use crate::report::{EntryReport, Report, SCHEMA, Status, short_id};
use crate::support::git::{DEEPEN, Repository};
use crate::support::process;
use crate::support::terminal::Progress;
use crate::support::text::counted;
use anyhow::{Result, anyhow, bail, ensure};
use criterion::Criterion;
use search::{Mark, Range};
use std::collections::BTreeMap;
use std::time::Instant;
use walk_back::{Ends, Walk};
use zeroalloc_config::Entry;

const LACKS_FIGURE: &str = "that figure was not measured at both ends; `syscalls` needs a limit on it, and a device figure needs `device` and CUPTI";

const OTHER_CALLS: &str = "\
    that figure is a total, and the two ends made different calls, as when a test is added\n\
    help: follow a figure of the worst call, such as `--metric allocs`, \
    or narrow `run` to tests that both ends have";

pub struct Bisector<'a> {
    pub history: History<'a>,
    pub entries: Vec<&'a Entry>,
    pub goal: Goal,
    pub first_parent: bool,
    pub deadline: Option<Instant>,
    pub progress: &'a Progress,
    /// The results so far, by commit. Every entry is measured at once, since they share the build.
    pub measured: BTreeMap<String, Past>,
}

/// Refuses ends that no search could go between.
pub fn check_ends(repository: &Repository, good: &str, bad: &str) -> Result<()> {
    ensure!(
        good != bad,
        "--good and --bad are the same commit, {}; give an earlier one as --good",
        short_id(good)
    );
    match repository.try_ask(&["merge-base", good, bad])? {
        Some(common) if common == bad => bail!(
            "the ends are reversed: --good must be the earlier commit\n\
             help: swap them; `--find better` finds where a figure fell"
        ),
        Some(_) => Ok(()),
        None if repository.shallow_commits()?.is_empty() => {
            bail!("--good and --bad share no history; give an ancestor of --bad as --good")
        }
        None => bail!("the history between --good and --bad is not here\nhelp: {DEEPEN}"),
    }
}

/// A search that ends with no commit to show.
fn ended(outcome: Outcome, message: String) -> EntryBisection {
    EntryBisection { outcome, message: Some(message), ..EntryBisection::default() }
}

impl<'a> Bisector<'a> {
    /// Searches for each entry. With `only_changed`, entries that have no change to find are left out.
    pub fn run(mut self, good: Option<&str>, bad: &str, only_changed: bool) -> Result<Bisection> {
        if only_changed {
            self.entries = self.worth_searching(good, bad)?;
        }
        let mut entries = Vec::new();
        for entry in self.entries.clone() {
            let found = self.bisect(&entry.name, good, bad);
            process::stop_if_interrupted()?;
            let found = found.unwrap_or_else(|error| ended(Outcome::Error, format!("{error:#}")));
            entries.push(EntryBisection { name: entry.name.clone(), ..found });
        }
        if only_changed && self.goal.seeks_movement() {
            entries.retain(|search| search.outcome != Outcome::NoChange);
        }
        let message = entries.is_empty().then(|| {
            let bad = short_id(bad);
            format!("no change: no entry fails or differs at {bad}; uncommitted changes are not searched")
        });
        Ok(Bisection {
            schema: SCHEMA,
            first_bad: entries.first().and_then(|first| first.first_bad.clone()),
            candidates: entries.first().map(|first| first.candidates.clone()).unwrap_or_default(),
            message,
            entries,
        })
    }

    /// The entries that fail at the bad end, or else those that may differ from the good end.
    ///
    /// One that cannot be measured at the bad end stays in any case, to be reported.
    fn worth_searching(&mut self, good: Option<&str>, bad: &str) -> Result<Vec<&'a Entry>> {
        let mut at_bad = Vec::new();
        for entry in self.entries.clone() {
            at_bad.push((entry, self.at(bad, &entry.name)?.ok()));
        }
        let goal = self.goal;
        let any_fails =
            at_bad.iter().flat_map(|(_, result)| result).any(|result| goal.follows_budget(result));
        let any_has_figure =
            at_bad.iter().flat_map(|(_, result)| result).any(|result| goal.can_follow(result));
        let mut kept = Vec::new();
        for (entry, result) in at_bad {
            let is_kept = match (result, good) {
                (None, _) => true,
                (Some(result), _) if any_fails => goal.follows_budget(&result),
                // A figure that no entry has is an error, and not the lack of a change.
                (Some(result), _) if !goal.can_follow(&result) => !any_has_figure,
                (Some(result), Some(good)) => self.at(good, &entry.name)?.is_ok_and(|at_good| {
                    goal.separates(&at_good, &result) || !goal.can_compare(&at_good, &result)
                }),
                // Only the walk back can tell, and all entries share its builds.
                (Some(_), None) => goal.seeks_movement(),
            };
            if is_kept {
                kept.push(entry);
            }
        }
        Ok(kept)
    }

    /// The entry at a commit, or why it has no figures there.
    fn at(&mut self, commit: &str, name: &str) -> Result<Result<EntryReport, String>> {
        if !self.measured.contains_key(commit) {
            self.measured.insert(commit.to_owned(), self.history.measure(commit, &self.entries)?);
        }
        Ok(match self.measured[commit].entries.get(name) {
            Some(PastEntry::Measured(entry)) => Ok(EntryReport::clone(entry)),
            Some(
                PastEntry::Absent(reason) | PastEntry::Uncalled(reason) | PastEntry::Unavailable(reason),
            ) => Err(reason.clone()),
            None => Err("it was not measured".to_owned()),
        })
    }

    /// The entry at a commit that the search cannot do without. `end` says which that is.
    fn at_end(&mut self, end: &str, commit: &str, name: &str) -> Result<EntryReport> {
        self.at(commit, name)?.map_err(|reason| {
            let commit = short_id(commit);
            anyhow!("it cannot be measured at {end}, {commit}: {reason}\nhelp: choose a commit where it can")
        })
    }

    fn bisect(&mut self, name: &str, good: Option<&str>, bad: &str) -> Result<EntryBisection> {
        let goal = self.goal;
        let at_bad = self.at_end("the bad end", bad, name)?;
        ensure!(goal.can_follow(&at_bad), LACKS_FIGURE);
        let walk = match good {
            Some(good) => {
                let at_good = self.at_end("the good end", good, name)?;
                self.log(bad, name, "the bad end", &goal.figures(&at_bad, &at_good))?;
                self.log(good, name, "the good end", &goal.figures(&at_good, &at_bad))?;
                Walk::Found(Box::new(Ends { good: good.to_owned(), at_good, bad: bad.to_owned() }))
            }
            None => {
                self.log(bad, name, "the bad end", &goal.figures(&at_bad, &at_bad))?;
                self.walk_back(name, bad, &at_bad)?
            }
        };
        match walk {
            Walk::Found(ends) => self.search(name, *ends, &at_bad),
            Walk::NoGoodCommit { skipped } => {
                let mut earlier = "at an earlier commit that was tried".to_owned();
                if skipped > 0 {
                    earlier += &format!(" ({skipped} could not be measured)");
                }
                Ok(ended(Outcome::NoChange, goal.nothing_found(&earlier)))
            }
            Walk::OutOfTime { reached } => {
                let message = format!(
                    "the time limit ended the search for a good commit, {} back from the bad end\n\
                     help: run it again to go on from there, raise --time-limit, or give --good",
                    counted(reached as u64, "commit")
                );
                Ok(ended(Outcome::TimeLimit, message))
            }
        }
    }

    fn search(&mut self, name: &str, ends: Ends, at_bad: &EntryReport) -> Result<EntryBisection> {
        let Ends { good, at_good, bad } = ends;
        ensure!(self.goal.can_compare(&at_good, at_bad), OTHER_CALLS);
        let criterion = self.goal.criterion(&at_good, at_bad);
        let Some(is_bad) = criterion.is_bad(at_bad) else { bail!(LACKS_FIGURE) };
        if !is_bad {
            let both_fail = at_good.status == Status::Fail && at_bad.status == Status::Fail;
            let good_end = if both_fail { "at the good end, which fails too" } else { "at the good end" };
            return Ok(ended(Outcome::NoChange, self.goal.nothing_found(good_end)));
        }
        let repository = self.history.repository;
        let common = repository.ask(&["merge-base", &good, &bad])?;
        if common != good {
            let at_common = self.at_end("the merge base", &common, name)?;
            self.log(&common, name, "the merge base", &self.goal.figures(&at_common, at_bad))?;
            ensure!(
                criterion.is_bad(&at_common) != Some(true),
                "the merge base of the ends, {}, is bad already, so the good end has a fix\n\
                 help: give an earlier --good",
                short_id(&common)
            );
        }
        let range = Range { repository, good: vec![good], bad, first_parent: self.first_parent };
        let suspects = range.narrow(|commit, suspects| {
            if self.is_too_late_for(commit) {
                return Ok(None);
            }
            let steps = counted(suspects.next_power_of_two().ilog2().into(), "step");
            self.progress.log("Bisecting", &format!("{suspects} commits left, in about {steps}"));
            self.mark(commit, name, &criterion, at_bad).map(Some)
        })?;
        let commits = suspects.iter().map(|id| repository.commit(id)).collect::<Result<Vec<_>>>()?;
        let search = EntryBisection { criterion: criterion.describe(), commits, ..EntryBisection::default() };
        if suspects.len() == 1 {
            return self.explain(name, search);
        }
        let message = if self.is_late() {
            "the time limit ended the search"
        } else {
            "commits that cannot be measured hide the answer"
        };
        let message = Some(message.to_owned());
        Ok(EntryBisection { outcome: Outcome::Candidates, candidates: suspects, message, ..search })
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }

    /// Whether the commit needs a build for which no time is left.
    fn is_too_late_for(&self, commit: &str) -> bool {
        self.is_late() && !self.measured.contains_key(commit)
    }

    /// Measures one commit of the range, and says what it is.
    fn mark(
        &mut self,
        commit: &str,
        name: &str,
        criterion: &Criterion,
        at_bad: &EntryReport,
    ) -> Result<Mark> {
        let (is_bad, detail) = match self.at(commit, name)? {
            Ok(entry) => (criterion.is_bad(&entry), self.goal.figures(&entry, at_bad)),
            Err(reason) => (None, reason.lines().next().unwrap_or_default().to_owned()),
        };
        let (mark, word) = match (is_bad, self.goal.find) {
            (Some(true), Find::Worse) => (Mark::Bad, "bad"),
            (Some(true), Find::Better) => (Mark::Bad, "better"),
            (Some(false), Find::Worse) => (Mark::Good, "good"),
            (Some(false), Find::Better) => (Mark::Good, "no better"),
            (None, _) => (Mark::Skip, "skipped"),
        };
        self.log(commit, name, word, &detail)?;
        Ok(mark)
    }

    fn log(&self, commit: &str, name: &str, verdict: &str, detail: &str) -> Result<()> {
        let subject = self.history.repository.commit(commit)?.subject;
        self.progress.log(short_id(commit), &format!("{verdict} for {name} ({detail}): {subject}"));
        Ok(())
    }

    /// Sets the first bad commit against a parent, preferring one that is measured already.
    fn explain(&mut self, name: &str, mut search: EntryBisection) -> Result<EntryBisection> {
        let commit = search.commits[0].clone();
        search.outcome = Outcome::Found;
        search.first_bad = Some(commit.id.clone());
        let parents = self.history.repository.ask(&["rev-parse", &format!("{}^@", commit.id)])?;
        let measured_parent = parents.lines().find(|parent| self.measured.contains_key(*parent));
        let Some(parent) = measured_parent.or(parents.lines().next()) else { return Ok(search) };
        let Ok(mut entry) = self.at(&commit.id, name)? else { return Ok(search) };
        let earlier = self.at(parent, name)?.ok();

        entry.introduced_by = Some(commit.clone());
        if entry.uses_own_entry {
            let fault = if entry.settings.watch.is_some() { "fit the code" } else { "compile" };
            entry.notes.push(format!("today's entry does not {fault} at this commit, so its own was used"));
        }
        // A comparison tells only of the figures that decide `worse`, which this one need not be.
        if let (Some(followed), Some(earlier)) = (self.goal.metric, &earlier)
            && self.goal.can_compare(earlier, &entry)
        {
            let figures: Vec<_> =
                followed.movements(earlier, &entry).iter().map(ToString::to_string).collect();
            entry.notes.push(format!("the search followed {}", figures.join(", ")));
        }
        let report_of = |id: &str, entries| Report {
            schema: SCHEMA,
            provenance: self.measured[id].provenance.clone(),
            filtered: true,
            entries,
            ..Report::default()
        };
        let before = report_of(parent, Vec::from_iter(earlier));
        let mut after = report_of(&commit.id, vec![entry]);
        let past = Past { listed: Vec::new(), ..self.measured[parent].clone() };
        compare::compare(&mut after, &past, |_| false);
        search.diff = diff::at_sites(self.history.repository, &before, &after)?;
        search.comparison = Some(after);
        Ok(search)
    }
}
