//! Finds the commit that changed an entry.

mod criterion;
mod diff;
mod search;
mod walk_back;

pub use criterion::{Find, Goal, Metric};

use crate::history::History;
use crate::report::bisection::{Bisection, Finding, Outcome};
use crate::report::compare::{self, Past, PastEntry};
use crate::report::{EntryReport, Report, SCHEMA, Status, short_id};
use crate::support::git::DEEPEN;
use crate::support::process;
use crate::support::terminal::Progress;
use crate::support::text::counted;
use anyhow::{Result, anyhow, bail, ensure};
use criterion::Criterion;
use search::{Mark, Range};

use std::collections::BTreeMap;
use std::time::Instant;
use zeroalloc_config::Entry;

pub struct Bisector<'a> {
    pub history: History<'a>,
    pub entries: Vec<&'a Entry>,
    pub goal: Goal,
    pub first_parent: bool,
    pub deadline: Option<Instant>,
    pub progress: &'a Progress,
    /// Every entry is measured at once, since they share the build.
    pub measured: BTreeMap<String, Past>,
}

/// Refuses ends that no search could go between.
pub fn check_ends(repository: &crate::support::git::Repository, good: &str, bad: &str) -> Result<()> {
    ensure!(
        good != bad,
        "--good and --bad are the same commit, {}; give an earlier one as --good",
        short_id(good)
    );
    match repository.try_ask(&["merge-base", good, bad])? {
        Some(common) if common == bad => {
            bail!(
                "the ends are reversed: --good must be the earlier commit\nhelp: swap them; `--find better` finds where a figure fell"
            )
        }
        Some(_) => Ok(()),
        None if repository.shallow_commits()?.is_empty() => {
            bail!("--good and --bad share no history; give an ancestor of --bad as --good")
        }
        None => bail!("the history between --good and --bad is not here\nhelp: {DEEPEN}"),
    }
}

impl Bisector<'_> {
    /// With `only_changed`, the entries are cut down to those that fail at the bad end, or else that differ between the ends.
    pub fn run(mut self, good: Option<&str>, bad: &str, only_changed: bool) -> Result<Bisection> {
        if only_changed {
            self.keep_changed(good, bad)?;
        }
        let mut entries = Vec::new();
        for name in Vec::from_iter(self.entries.iter().map(|entry| entry.name.clone())) {
            let found = self.bisect(&name, good, bad);
            process::stop_if_interrupted()?;
            let failed = |error| Finding {
                outcome: Outcome::Error,
                message: Some(format!("{error:#}")),
                ..Finding::default()
            };
            entries.push(Finding { name, ..found.unwrap_or_else(failed) });
        }
        Ok(Bisection {
            schema: SCHEMA,
            first_bad: entries.first().and_then(|first| first.first_bad.clone()),
            candidates: entries.first().map(|first| first.candidates.clone()).unwrap_or_default(),
            message: entries.is_empty().then(|| {
                format!(
                    "no change: no entry fails or differs at {}; uncommitted changes are not searched",
                    short_id(bad)
                )
            }),
            entries,
        })
    }

    fn keep_changed(&mut self, good: Option<&str>, bad: &str) -> Result<()> {
        let mut kept = Vec::new();
        for &entry in &self.entries.clone() {
            // One that cannot be measured stays, to be reported.
            kept.extend(
                self.at(bad, &entry.name)?
                    .map_or(true, |at_bad| self.goal.follows_budget(&at_bad))
                    .then_some(entry),
            );
        }
        if let Some(good) = good.filter(|_| kept.is_empty()) {
            for &entry in &self.entries.clone() {
                let ends = self.at(good, &entry.name)?.ok().zip(self.at(bad, &entry.name)?.ok());
                kept.extend(
                    ends.filter(|(good, bad)| self.goal.criterion(good, bad).is_bad(bad) == Some(true))
                        .map(|_| entry),
                );
            }
        }
        self.entries = kept;
        Ok(())
    }

    /// The entry at a commit, or why it has no figures there.
    fn at(&mut self, commit: &str, name: &str) -> Result<Result<EntryReport, String>> {
        if !self.measured.contains_key(commit) {
            self.measured.insert(commit.to_owned(), self.history.measure(commit, &self.entries)?);
        }
        Ok(match self.measured[commit].entries.get(name) {
            Some(PastEntry::Measured(entry)) => Ok(EntryReport::clone(entry)),
            Some(PastEntry::Absent(reason) | PastEntry::Unavailable(reason)) => Err(reason.clone()),
            None => Err("it was not measured".to_owned()),
        })
    }

    fn at_end(&mut self, end: &str, commit: &str, name: &str) -> Result<EntryReport> {
        let entry = self.at(commit, name)?.map_err(|reason| {
            anyhow!(
                "it cannot be measured at {end}, {}: {reason}\nhelp: choose a commit where it can",
                short_id(commit)
            )
        })?;
        self.log(commit, name, end, &figures(&entry))?;
        Ok(entry)
    }

    fn bisect(&mut self, name: &str, good: Option<&str>, bad: &str) -> Result<Finding> {
        let no_change = |message: String| Ok(Finding { message: Some(message), ..Finding::default() });
        let at_bad = self.at_end("the bad end", bad, name)?;
        let (good, at_good, bad) = match good {
            Some(good) => (good.to_owned(), self.at_end("the good end", good, name)?, bad.to_owned()),
            None => match self.walk_back(name, bad, &at_bad)? {
                Some(ends) => ends,
                None => {
                    return no_change(self.goal.nothing_found("at an earlier commit that was tried"));
                }
            },
        };
        let criterion = self.goal.criterion(&at_good, &at_bad);
        match criterion.is_bad(&at_bad) {
            Some(true) => {}
            Some(false) => {
                let both_fail = at_good.status == Status::Fail && at_bad.status == Status::Fail;
                let good_end = if both_fail { "at the good end, which fails too" } else { "at the good end" };
                return no_change(self.goal.nothing_found(good_end));
            }
            None => {
                bail!("that figure was not measured at both ends; a device figure needs `device` and CUPTI")
            }
        }
        let repository = self.history.repository;
        let common = repository.ask(&["merge-base", &good, &bad])?;
        if common != good && criterion.is_bad(&self.at_end("the merge base", &common, name)?) == Some(true) {
            bail!(
                "the merge base of the ends, {}, is bad already, so the good end has a fix\nhelp: give an earlier --good",
                short_id(&common)
            );
        }
        let range = Range { repository, good: vec![good], bad, first_parent: self.first_parent };
        let suspects = range.narrow(|commit, suspects| self.test(commit, name, &criterion, suspects))?;
        let commits = suspects.iter().map(|id| repository.commit(id)).collect::<Result<Vec<_>>>()?;
        let finding = Finding { criterion: criterion.describe(), commits, ..Finding::default() };
        if suspects.len() == 1 {
            return self.explain(name, finding);
        }
        let message = if self.is_late() {
            "the time limit ended the search"
        } else {
            "commits that cannot be measured hide the answer"
        };
        Ok(Finding {
            outcome: Outcome::Candidates,
            candidates: suspects,
            message: Some(message.to_owned()),
            ..finding
        })
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }

    fn test(
        &mut self,
        commit: &str,
        name: &str,
        criterion: &Criterion,
        suspects: usize,
    ) -> Result<Option<Mark>> {
        if self.is_late() && !self.measured.contains_key(commit) {
            return Ok(None);
        }
        let steps = suspects.next_power_of_two().ilog2();
        self.progress.log(
            "Bisecting",
            &format!("{suspects} commits left, in about {}", counted(steps.into(), "step")),
        );
        let entry = self.at(commit, name)?;
        let (mark, word) = match entry.as_ref().ok().and_then(|entry| criterion.is_bad(entry)) {
            Some(true) => (Mark::Bad, if self.goal.find == Find::Worse { "bad" } else { "better" }),
            Some(false) => (Mark::Good, if self.goal.find == Find::Worse { "good" } else { "no better" }),
            None => (Mark::Skip, "skipped"),
        };
        self.log(
            commit,
            name,
            word,
            &entry.map_or_else(
                |reason| reason.lines().next().unwrap_or_default().to_owned(),
                |entry| figures(&entry),
            ),
        )?;
        Ok(Some(mark))
    }

    fn log(&self, commit: &str, name: &str, verdict: &str, detail: &str) -> Result<()> {
        let subject = self.history.repository.commit(commit)?.subject;
        self.progress.log(short_id(commit), &format!("{verdict} for {name} ({detail}): {subject}"));
        Ok(())
    }

    /// Sets the first bad commit against a parent, preferring one that is measured already.
    fn explain(&mut self, name: &str, finding: Finding) -> Result<Finding> {
        let commit = finding.commits[0].clone();
        let parents = self.history.repository.ask(&["rev-parse", &format!("{}^@", commit.id)])?;
        let parent =
            parents.lines().find(|parent| self.measured.contains_key(*parent)).or(parents.lines().next());
        let mut finding = Finding { outcome: Outcome::Found, first_bad: Some(commit.id.clone()), ..finding };
        let (Some(parent), Ok(entry)) = (parent, self.at(&commit.id, name)?) else { return Ok(finding) };
        let earlier = self.at(parent, name)?.ok();
        let report_of = |id: &str, entries| Report {
            schema: SCHEMA,
            provenance: self.measured[id].provenance.clone(),
            entries,
            ..Report::default()
        };
        let before = report_of(parent, Vec::from_iter(earlier));
        let mut after =
            report_of(&commit.id, vec![EntryReport { introduced_by: Some(commit.clone()), ..entry }]);
        compare::compare(&mut after, &Past { listed: Vec::new(), ..self.measured[parent].clone() }, |_| {
            false
        });
        finding.diff = diff::at_sites(self.history.repository, &before, &after)?;
        Ok(Finding { comparison: Some(after), ..finding })
    }
}

fn figures(entry: &EntryReport) -> String {
    let on_host = entry
        .host
        .as_ref()
        .map(|host| format!("{} allocations, {} bytes", host.allocs.total, host.bytes.total));
    let on_device = entry
        .device
        .as_ref()
        .and_then(|device| device.allocs)
        .map(|allocs| format!("{} on the device", allocs.total));
    let verdict = entry.proof.as_ref().map(|proof| proof.verdict.name().to_owned());
    Vec::from_iter(on_host.into_iter().chain(on_device).chain(verdict)).join(", ")
}
