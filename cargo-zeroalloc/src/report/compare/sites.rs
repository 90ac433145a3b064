//! Pairs the sites of two sides, by their functions and causes.

use super::{SiteChange, SiteFate};
use crate::report::{Site, function_name};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn site_changes<'a>(
    before: impl IntoIterator<Item = &'a Site>,
    after: impl IntoIterator<Item = &'a Site>,
) -> Vec<SiteChange> {
    let mut groups = BTreeMap::new();
    let (before, after) = (Vec::from_iter(before), Vec::from_iter(after));
    let names = shared_names(&before, &after);
    let identity = |site: &'a Site| (&names[&site.function], &site.cause);
    for site in before {
        groups.entry(identity(site)).or_insert_with(|| SiteChange::empty(site)).before.add(site);
    }
    for site in after {
        groups.entry(identity(site)).or_insert_with(|| SiteChange::empty(site)).after.add(site);
    }
    let mut changes: Vec<_> = groups.into_values().filter(|group| group.before != group.after).collect();
    for group in &mut changes {
        group.change = match (group.before.allocs, group.after.allocs) {
            (0, _) => SiteFate::New,
            (_, 0) => SiteFate::Gone,
            _ => SiteFate::Changed,
        };
    }
    changes
}

/// For each function of either side, the name that it goes by on both.
///
/// A stored report may be another compiler's. Where only one side has `Grid<T>::step`, and only the other
/// has instances such as `Grid<u8>::step`, they all go by the first.
fn shared_names<'a>(before: &[&'a Site], after: &[&'a Site]) -> BTreeMap<&'a String, String> {
    let spelled = |site: &&'a Site| (&site.function, function_name::spelled(&site.function));
    let [before, after] = [before, after].map(|sites| BTreeMap::from_iter(sites.iter().map(spelled)));
    let [names_before, names_after] = [&before, &after].map(|side| BTreeSet::from_iter(side.values()));
    let mut names = BTreeMap::new();
    for (side, own, other) in [(&before, &names_before, &names_after), (&after, &names_after, &names_before)]
    {
        for (&function, name) in side {
            let is_generic_form = |generic: &&&String| function_name::is_instance(name, generic);
            let generic =
                if other.contains(name) { None } else { other.difference(own).find(is_generic_form) };
            names.insert(function, generic.map_or(name, |generic| generic).clone());
        }
    }
    names
}
