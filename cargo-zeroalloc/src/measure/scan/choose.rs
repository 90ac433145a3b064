//! Which clean functions deserve an entry: the outermost ones that do real work.

use super::{Scan, Scanned};
use crate::compile::functions::Function;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// A body without a loop that is shorter than this, in tokens, only fetches or forwards.
const FEWEST_TOKENS: usize = 16;

/// Constructors, accessors and the methods of the standard traits that every type has.
const BOILERPLATE: [&str; 25] = [
    "borrow",
    "borrow_mut",
    "capacity",
    "clone",
    "clone_from",
    "cmp",
    "default",
    "deref",
    "deref_mut",
    "description",
    "drop",
    "eq",
    "fmt",
    "from",
    "hash",
    "into",
    "into_iter",
    "is_empty",
    "iter",
    "iter_mut",
    "len",
    "ne",
    "new",
    "partial_cmp",
    "size_hint",
];

/// How much code these functions have, in tokens.
pub fn size(functions: &[Scanned], indices: impl IntoIterator<Item = usize>) -> usize {
    indices.into_iter().map(|index| functions[index].function.body.tokens).sum()
}

/// The functions to pin, the best first. Each covers the most code that those before it do not, so a caller
/// comes before its callees, and then stands for them. `watched` has the ids that the file watches already.
pub fn outermost<'a>(scan: &'a Scan, watched: &BTreeSet<u64>) -> impl Iterator<Item = &'a Scanned> + use<'a> {
    let functions = &scan.functions;
    let mut is_covered = vec![false; functions.len()];
    let mut candidates = Vec::new();
    for (index, scanned) in functions.iter().enumerate().filter(|(_, scanned)| may_be_clean(scan, scanned)) {
        let reach = scan.graph.reach(index);
        let does_work = reach.iter().any(|&inner| does_work_itself(&functions[inner].function));
        if watched.contains(&scanned.function.id) {
            reach.iter().for_each(|&inner| is_covered[inner] = true);
        } else if does_work && is_eligible(scanned) {
            candidates.push((index, reach));
        }
    }
    std::iter::from_fn(move || {
        candidates.retain(|&(index, _)| !is_covered[index]);
        let (best, reach) = candidates.iter().max_by_key(|(index, reach)| {
            let uncovered = reach.iter().copied().filter(|&inner| !is_covered[inner]);
            (size(functions, uncovered), Reverse(*index))
        })?;
        reach.iter().for_each(|&inner| is_covered[inner] = true);
        Some(&functions[*best])
    })
}

/// A program that is stopped is always inside some calls. Their entries are tried before they are written.
fn may_be_clean(scan: &Scan, Scanned { figures, .. }: &Scanned) -> bool {
    figures.calls > 0 && figures.allocs == 0 && (figures.unfinished_calls == 0 || scan.was_stopped)
}

fn is_eligible(Scanned { function, is_selected, .. }: &Scanned) -> bool {
    *is_selected && function.warnings.is_empty() && !is_boilerplate(function)
}

fn is_boilerplate(Function { name, .. }: &Function) -> bool {
    BOILERPLATE.contains(&name.as_str()) || name.starts_with("as_")
}

/// A function with neither a loop nor a parameter makes a constant, however long it is.
fn does_work_itself(function: &Function) -> bool {
    let computes = function.has_parameters && function.body.tokens >= FEWEST_TOKENS;
    (function.body.has_loop || computes) && !is_boilerplate(function)
}
