//! The figures of a block, or of a part of one.

use super::block;
use crate::render::wording::{self, event_noun};
use crate::report::{Kind, Site, Thread};
use crate::support::text::{counted, size, without_paths};

/// The most types or system calls that are named. A generic function can drop hundreds of types.
const MOST_NAMED: usize = 8;

/// `6 allocations, 16128 B (256 B to 8192 B each)`, and what sets the sites apart.
pub fn in_full(sites: &[&Site]) -> String {
    let sum = block::sum(sites);
    let detail = match (sum.kind, sum.allocs, sum.smallest == sum.largest) {
        (Kind::Free | Kind::Syscall | Kind::Lock | Kind::Sync, ..) => subjects(sites),
        (_, 1, _) => None,
        (_, _, true) => Some(format!("{} each", size(sum.largest))),
        (_, _, false) => Some(format!("{} to {} each", size(sum.smallest), size(sum.largest))),
    };
    let thread = match sum.thread {
        Thread::Other => ", on another thread",
        Thread::Caller if sites.iter().any(|site| site.thread == Thread::Other) => {
            ", partly on another thread"
        }
        Thread::Caller => "",
    };
    format!("{}{}{thread}", amount(&sum), detail.map(|detail| format!(" ({detail})")).unwrap_or_default())
}

/// `2 allocations, 16 B (25%)`: what `part` has of the events of `whole`.
pub fn share(part: &[&Site], whole: &[&Site]) -> String {
    let percent = match 100.0 * block::events(part) as f64 / block::events(whole).max(1) as f64 {
        ..1.0 => "under 1".to_owned(),
        percent if percent > 99.0 && part.len() < whole.len() => "over 99".to_owned(),
        percent => format!("{percent:.0}"),
    };
    format!("{} ({percent}%)", amount(&block::sum(part)))
}

/// `6 allocations, 16128 B`, or `3 frees`
fn amount(sum: &Site) -> String {
    let noun = match sum.kind {
        Kind::Rust => "allocation",
        Kind::C => "C allocation",
        Kind::Mapping => "mapping",
        Kind::Device => "device allocation",
        Kind::Copy => "copy call",
        Kind::Sync => return counted(sum.allocs, "synchronisation"),
        Kind::Free | Kind::Syscall | Kind::Lock => return counted(sum.events(), event_noun(sum.kind)),
    };
    format!("{}, {}", counted(sum.allocs, noun), size(sum.bytes))
}

/// ``dropping `Preset` ``, `` `write` ``, or ``2 `mmap` and 1 `clone3` ``
fn subjects(sites: &[&Site]) -> Option<String> {
    let dropped = sites.iter().filter_map(|site| site.dropped.as_deref());
    let types = wording::distinct(dropped.map(|name| format!("`{}`", without_paths(name))));
    if !types.is_empty() {
        return Some(format!("dropping {}", wording::series(&types, MOST_NAMED)));
    }
    let by_name = block::grouped(sites.iter().copied(), |site| &site.syscall);
    let call = |calls: &Vec<&Site>| {
        let name = calls[0].syscall.as_ref()?;
        Some(if by_name.len() > 1 {
            format!("{} `{name}`", block::events(calls))
        } else {
            format!("`{name}`")
        })
    };
    let calls = Vec::from_iter(by_name.iter().filter_map(call));
    (!calls.is_empty()).then(|| wording::series(&calls, MOST_NAMED))
}
