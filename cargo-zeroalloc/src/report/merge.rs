//! Joins saved reports. Whatever would make the whole incomplete or ambiguous becomes an entry in error.

use super::{Demands, EntryReport, Report, Status, short_id};
use std::collections::{BTreeMap, BTreeSet};

pub fn merge(parts: Vec<Report>) -> Report {
    let mut problems = part_problems(&parts);
    let commits: BTreeSet<_> =
        parts.iter().filter_map(|part| part.provenance.commit.as_deref()).map(short_id).collect();
    if commits.len() > 1 {
        let commits = Vec::from_iter(commits).join(", ");
        problems.push((
            "reports".to_owned(),
            format!("they are of different commits ({commits}); `--baseline` compares two"),
        ));
    }
    let any = |demand: fn(&Report) -> bool| parts.iter().any(demand);
    let mut merged = Report {
        demands: Demands {
            device: any(|part| part.demands.device),
            no_slack: any(|part| part.demands.no_slack),
            no_increase: any(|part| part.demands.no_increase),
        },
        filtered: any(|part| part.filtered),
        partition: None,
        base: parts.iter().find_map(|part| part.base.clone()),
        entries: Vec::new(),
        ..parts.first().cloned().unwrap_or_default()
    };
    let mut places = BTreeMap::new();
    for entry in parts.into_iter().flat_map(|part| part.entries) {
        let place = *places.entry(entry.name.clone()).or_insert(merged.entries.len());
        match merged.entries.get_mut(place) {
            None => merged.entries.push(entry),
            // A runner with a GPU measures what one without had to skip.
            Some(_) if entry.status == Status::Skipped => {}
            Some(earlier) if earlier.status == Status::Skipped => *earlier = entry,
            Some(earlier) => {
                let message = Some("this entry is doubled: more than one report measures it".to_owned());
                *earlier = EntryReport {
                    name: entry.name,
                    message,
                    settings: entry.settings,
                    ..EntryReport::default()
                };
            }
        }
    }
    let in_error = |(name, message)| EntryReport { name, message: Some(message), ..EntryReport::default() };
    merged.entries.extend(problems.into_iter().map(in_error));
    merged
}

/// Names and messages.
fn part_problems(reports: &[Report]) -> Vec<(String, String)> {
    const MOST_NAMED: usize = 100;
    let mut splits = BTreeMap::<_, BTreeMap<u32, u32>>::new();
    for part in reports.iter().filter_map(|report| report.partition.as_ref()) {
        *splits.entry((part.count, &part.selection)).or_default().entry(part.index).or_default() += 1;
    }
    let mut problems = Vec::new();
    for (&(count, _), present) in &splits {
        let hint = if splits.len() > 1 {
            "; the other reports split another selection, or into another number of parts"
        } else {
            ""
        };
        let problem = |index| match present.get(&index) {
            None => Some((index, format!("this part is missing{hint}\nhelp: give the report of every part"))),
            Some(1) => None,
            Some(_) => Some((index, "this part is doubled\nhelp: give each part once".to_owned())),
        };
        let found = (1..=count).filter_map(problem).take(MOST_NAMED);
        problems.extend(found.map(|(index, message)| (format!("partition {index}/{count}"), message)));
    }
    problems
}
