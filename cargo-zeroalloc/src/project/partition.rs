//! Splits entries across CI jobs. The rule depends on nothing but the entries, so every job agrees.

use crate::report::Part;
use crate::support::files;
use std::cmp::Reverse;
use zeroalloc_config::{Entry, Located};

const MOST_PARTS: u32 = 10_000;

#[derive(Clone, Copy)]
pub struct Partition {
    index: u32,
    count: u32,
}

impl std::str::FromStr for Partition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some((index @ 1.., count @ ..=MOST_PARTS)) if index <= count => Ok(Self { index, count }),
            _ => Err(format!("write K/N, with K from 1 to N and N at most {MOST_PARTS}: `--partition 2/3`")),
        }
    }
}

impl Partition {
    /// This part's entries, in file order.
    pub fn of<'a>(self, entries: &[&'a Entry]) -> (Vec<&'a Entry>, Part) {
        let parts = assign(&Vec::from_iter(entries.iter().map(|entry| build_of(entry))), self.count as usize);
        let own = entries
            .iter()
            .zip(parts)
            .filter(|(_, part)| *part + 1 == self.index as usize)
            .map(|(entry, _)| *entry);
        let selection =
            files::digest(Vec::from_iter(entries.iter().map(|entry| entry.name.as_str())).join("\0"));
        (own.collect(), Part { index: self.index, count: self.count, selection })
    }
}

/// A value that is equal for entries that share a build.
fn build_of(entry: &Entry) -> impl PartialEq + '_ {
    fn name(located: &Located<String>) -> &str {
        &located.value
    }
    let build = &entry.build;
    let features = std::collections::BTreeSet::from_iter(build.features.iter().map(name));
    let features = (features, build.all_features, build.default_features);
    let [package, bin, bench, example] =
        [&build.package, &build.bin, &build.bench, &build.example].map(|key| key.as_ref().map(name));
    let unit = (bin, build.test.as_ref().map(|test| &test.value), bench, example, build.dev_dependencies);
    let subcommand = entry.run().map(|run| run.subcommand);
    // A snippet that drives a watched function shares its build only with those that watch the same.
    let watched = if subcommand.is_none() { entry.watch.as_ref().map(name) } else { None };
    (package, unit, subcommand, watched, features, &build.profile, &build.target)
}

/// The part of each entry, given its build. A build is split only when there are more parts than builds.
fn assign<Build: PartialEq>(builds: &[Build], count: usize) -> Vec<usize> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (entry, build) in builds.iter().enumerate() {
        match groups.iter_mut().find(|group| builds[group[0]] == *build) {
            Some(group) => group.push(entry),
            None => groups.push(vec![entry]),
        }
    }
    let mut shares = vec![1; groups.len()];
    for _ in groups.len()..count.min(builds.len()) {
        let fullest =
            (0..groups.len()).min_by_key(|&group| Reverse(groups[group].len().div_ceil(shares[group])));
        shares[fullest.unwrap_or(0)] += 1;
    }
    let cut = |(group, share): (&Vec<usize>, usize)| {
        Vec::from_iter(
            (0..share)
                .map(|piece| group[piece * group.len() / share..(piece + 1) * group.len() / share].to_vec()),
        )
    };
    let mut pieces: Vec<_> = groups.iter().zip(shares).flat_map(cut).collect();
    pieces.sort_by_key(|piece| Reverse(piece.len()));

    let (mut loads, mut parts) = (vec![0; count], vec![0; builds.len()]);
    for piece in pieces {
        let lightest = (0..count).min_by_key(|&part| loads[part]).unwrap_or(0);
        loads[lightest] += piece.len();
        piece.into_iter().for_each(|entry| parts[entry] = lightest);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::assign;

    #[test]
    fn builds_stay_together_until_parts_would_be_empty() {
        assert_eq!(assign(b"abacab", 2), [0, 1, 0, 1, 0, 1]);
        assert_eq!(assign(b"abacab", 3), [0, 1, 0, 2, 0, 1]);
        assert_eq!(assign(b"aaaaaab", 4), [0, 0, 1, 1, 2, 2, 3]);
        assert_eq!(assign(b"aa", 5), [0, 1]);
    }
}
