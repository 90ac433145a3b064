//! The search itself. Git chooses each commit, through a query that keeps no state in the repository.

use crate::support::git::{DEEPEN, Repository};
use anyhow::{Result, bail};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Good,
    Bad,
    Skip,
}

pub struct Range<'a> {
    pub repository: &'a Repository,
    pub good: Vec<String>,
    pub bad: String,
    pub first_parent: bool,
}

impl Range<'_> {
    /// The commits that may be the first bad one, from the best to test next.
    fn suspects(&self) -> Result<Vec<String>> {
        let excluded: Vec<_> = self.good.iter().map(|good| format!("^{good}")).collect();
        let mut args = vec!["rev-list", "--bisect-all", &self.bad];
        if self.first_parent {
            args.push("--first-parent");
        }
        args.extend(excluded.iter().map(String::as_str).chain(["--"]));
        Ok(self
            .repository
            .ask(&args)?
            .lines()
            .filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect())
    }

    /// Narrows the range to one commit, or to those that cannot be told apart, newest first. `test` is
    /// given a commit and the number of suspects, and ends the search early by giving no mark.
    pub fn narrow(
        mut self,
        mut test: impl FnMut(&str, usize) -> Result<Option<Mark>>,
    ) -> Result<Vec<String>> {
        let mut skipped = BTreeSet::new();
        let mut skips_in_a_row = 0;
        let suspects = loop {
            let suspects = self.suspects()?;
            let untested: Vec<_> =
                suspects.iter().filter(|&id| *id != self.bad && !skipped.contains(id)).collect();
            // Broken commits come in runs, so each further skip moves further from the middle.
            let Some(&next) = untested.get((skips_in_a_row * skips_in_a_row) % untested.len().max(1)) else {
                break suspects;
            };
            let Some(mark) = test(next, suspects.len())? else { break suspects };
            skips_in_a_row = if mark == Mark::Skip { skips_in_a_row + 1 } else { 0 };
            match mark {
                Mark::Good => self.good.push(next.clone()),
                Mark::Bad => self.bad = next.clone(),
                Mark::Skip => {
                    skipped.insert(next.clone());
                }
            }
        };
        if self.repository.shallow_commits()?.iter().any(|boundary| suspects.contains(boundary)) {
            bail!("the search has reached the end of the history that is here\nhelp: {DEEPEN}");
        }
        let newest_first = self.repository.ask(&[
            "rev-list",
            "--topo-order",
            &self.bad,
            &format!("^{}", self.good[0]),
            "--",
        ])?;
        Ok(newest_first
            .lines()
            .filter(|id| suspects.iter().any(|suspect| suspect == id))
            .map(str::to_owned)
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use std::io::Write;
    use std::process::Stdio;

    /// A repository where commit `n` has these parents, and the commits' ids.
    fn repository(parents: &[Vec<usize>]) -> (tempfile::TempDir, Repository, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        let repository = Repository { root: folder.path().to_owned() };
        repository.ask(&["init", "--quiet", "--template="]).unwrap();
        let mut script = String::new();
        for (commit, parents) in parents.iter().enumerate() {
            let mark = commit + 1;
            script += &format!(
                "commit refs/heads/c{mark}\nmark :{mark}\n\
                 committer t <t@example.invalid> {mark} +0000\ndata 0\n"
            );
            for (index, parent) in parents.iter().enumerate() {
                script += &format!("{} :{}\n", if index == 0 { "from" } else { "merge" }, parent + 1);
            }
        }
        let mut import = crate::support::git::command(folder.path());
        let mut import = import
            .args(["fast-import", "--quiet", "--export-marks=marks"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        import.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        assert!(import.wait().unwrap().success());
        let marks = std::fs::read_to_string(folder.path().join("marks")).unwrap();
        (folder, repository, marks.lines().map(|line| line.split(' ').nth(1).unwrap().to_owned()).collect())
    }

    fn descends(parents: &[Vec<usize>], commit: usize, from: usize) -> bool {
        commit == from
            || parents[commit].iter().any(|&parent| parent >= from && descends(parents, parent, from))
    }

    /// Searches from the root to the last commit. Returns the suspects, and how many commits were tested.
    fn search(
        repository: &Repository,
        ids: &[String],
        first_parent: bool,
        mark: impl Fn(usize) -> Mark,
    ) -> (Vec<usize>, usize) {
        let number = |id: &str| ids.iter().position(|known| known == id).unwrap();
        let range =
            Range { repository, good: vec![ids[0].clone()], bad: ids[ids.len() - 1].clone(), first_parent };
        let mut tests = 0;
        let found = range.narrow(|id, _| {
            tests += 1;
            Ok(Some(mark(number(id))))
        });
        (found.unwrap().iter().map(|id| number(id)).collect(), tests)
    }

    #[test]
    fn a_line_of_commits_takes_the_logarithm_of_its_length() {
        for length in [1usize, 2, 7, 16, 17] {
            let (_folder, repository, ids) =
                repository(&Vec::from_iter((0..=length).map(|commit| Vec::from_iter(commit.checked_sub(1)))));
            for culprit in 1..=length {
                let (found, tests) =
                    search(
                        &repository,
                        &ids,
                        false,
                        |commit| if commit >= culprit { Mark::Bad } else { Mark::Good },
                    );
                assert_eq!(found, [culprit]);
                assert!(
                    tests <= length.next_power_of_two().ilog2() as usize,
                    "{tests} tests for {length} commits"
                );
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48,
            rng_seed: prop::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_graph_gives_what_exhaustive_search_gives(
            commits in prop::collection::vec(
                (any::<Index>(), any::<Option<Index>>(), prop::bool::weighted(0.2)),
                2..18,
            ),
            culprit in any::<Index>(),
        ) {
            let mut parents = vec![Vec::new()];
            for (commit, (first, second, _)) in commits.iter().enumerate() {
                let near = commit - first.index((commit + 1).min(3));
                let far = second.map(|second| second.index(commit + 1)).filter(|&far| far != near);
                parents.push([near].into_iter().chain(far).collect());
            }
            let head = commits.len();
            let history: Vec<_> = (1..=head).filter(|&commit| descends(&parents, head, commit)).collect();
            let culprit = *culprit.get(&history);
            let is_bad = |commit| descends(&parents, commit, culprit);
            let is_broken = |commit: usize| commit != 0 && commit != head && commits[commit - 1].2;
            let truth = |commit| if is_bad(commit) { Mark::Bad } else { Mark::Good };
            let (_folder, repository, ids) = repository(&parents);

            prop_assert_eq!(search(&repository, &ids, false, truth).0, [culprit]);
            let main_line = std::iter::successors(Some(head), |&commit| parents[commit].first().copied());
            let first_on_main_line = main_line.filter(|&commit| is_bad(commit)).last();
            prop_assert_eq!(search(&repository, &ids, true, truth).0, Vec::from_iter(first_on_main_line));

            // With every commit that builds tested, these are the ones that could still be the culprit.
            let fits = |suspect: usize| {
                let agrees = |commit| descends(&parents, commit, suspect) == is_bad(commit);
                history.iter().all(|&commit| is_broken(commit) || agrees(commit))
            };
            let mark = |commit| if is_broken(commit) { Mark::Skip } else { truth(commit) };
            let found = search(&repository, &ids, false, mark).0;
            prop_assert!(history.iter().all(|suspect| !fits(*suspect) || found.contains(suspect)));
            prop_assert!(found.iter().filter(|&&suspect| !is_broken(suspect)).count() == 1);
            if !is_broken(culprit) && !parents[culprit].iter().any(|&parent| is_broken(parent)) {
                prop_assert_eq!(found, [culprit]);
            }
        }
    }
}
