//! Finds a good end when the user names none.

use super::{Bisector, figures};
use crate::report::{EntryReport, Status};
use crate::support::git::DEEPEN;
use anyhow::{Result, ensure};

/// A good commit with its figures, and a bad one.
type Ends = (String, EntryReport, String);

impl Bisector<'_> {
    /// Steps back along first parents in doubling strides. A stride that lands before the entry's code
    /// existed is then halved, until it finds the earliest commit that can be measured.
    pub(super) fn walk_back(&mut self, name: &str, bad: &str, at_bad: &EntryReport) -> Result<Option<Ends>> {
        let line = self.history.repository.ask(&["rev-list", "--first-parent", bad, "--"])?;
        let line: Vec<_> = line.lines().collect();
        let root = line.len() - 1;
        let mut strides =
            std::iter::successors((root > 0).then_some(1), |&back| (back < root).then(|| root.min(2 * back)));
        let (mut measured, mut unmeasurable, mut second_best) = (0, None, None);
        while !self.is_late() {
            let halved =
                unmeasurable.filter(|&far| far > measured + 1).map(|far: usize| far.midpoint(measured));
            let Some(back) = strides.next().or(halved) else { break };
            let Ok(entry) = self.at(line[back], name)? else {
                self.log(line[back], name, "skipped", "cannot be measured")?;
                unmeasurable = Some(unmeasurable.map_or(back, |far| back.min(far)));
                continue;
            };
            self.log(line[back], name, "looking back", &figures(&entry))?;
            let differs = self.goal.criterion(&entry, at_bad).is_bad(at_bad) == Some(true);
            match (self.goal.follows_budget(at_bad), entry.status) {
                (true, Status::Pass) => {
                    return Ok(Some((line[back].to_owned(), entry, line[measured].to_owned())));
                }
                // The commit that broke the budget is the better answer, if there is one.
                (true, _) if differs => {
                    second_best = second_best.or(Some((line[back].to_owned(), entry, bad.to_owned())))
                }
                (false, _) if differs => return Ok(Some((line[back].to_owned(), entry, bad.to_owned()))),
                _ => {}
            }
            (measured, unmeasurable) = (back, unmeasurable.filter(|&far| far > back));
        }
        let is_cut = self.history.repository.shallow_commits()?.iter().any(|boundary| boundary == line[root]);
        ensure!(
            second_best.is_some() || !is_cut,
            "no good commit is in the history that is here\nhelp: {DEEPEN}"
        );
        Ok(second_best)
    }
}
