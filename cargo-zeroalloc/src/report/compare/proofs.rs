//! Sets what a proof can reach against what the base's could.

use super::{SiteChange, SiteFate, site_changes};
use crate::report::{EntryReport, Proof, Site};

/// The `cause` of a change in how many calls one pattern of `trust` vouches for.
const VOUCHED: &str = "trust";

/// Each change counts places in the source. There are none unless both sides have proofs of the same scope.
pub(super) fn changes(before: &EntryReport, after: &EntryReport) -> Vec<SiteChange> {
    let (Some(before), Some(after)) = (&before.proof, &after.proof) else { return Vec::new() };
    let scope = |proof: &Proof| [proof.includes_panics, proof.includes_frees, proof.includes_syscalls];
    if scope(before) != scope(after) {
        return Vec::new();
    }
    let mut changes = site_changes(&places(before), &places(after));
    // A new pattern is the user's own decision, and shows as a loosening. A further call under an old one is not.
    changes.retain(|change| change.cause != VOUCHED || change.change == SiteFate::Changed);
    changes
}

fn places(proof: &Proof) -> Vec<Site> {
    let objections = proof
        .sites
        .iter()
        .chain(&proof.obstacles)
        .map(|site| (site.function.clone(), &*site.cause, site.kind));
    let vouched = proof.vouched_calls.iter().map(|call| (call.pattern(), VOUCHED, Default::default()));
    let place = |(function, cause, kind): (String, &str, _)| Site {
        function,
        cause: cause.to_owned(),
        kind,
        count: Some(1),
        ..Site::default()
    };
    objections.chain(vouched).map(place).collect()
}
