//! Warns of the locks that a real-time entry can reach. An uncontended lock makes no system call, so a run
//! does not show it.

use crate::binary::Images;
use crate::prove::{self, LockUse, ReachableLock};
use crate::report::{EntryReport, Frame, Site};
use crate::sites::{self, MeasuredEntry};
use crate::support::text::counted;
use std::collections::HashSet;

/// How many locks get a sentence of their own.
const MOST_NAMED: usize = 5;

const SHARE: &str = "share the data through atomics, a triple buffer or a wait-free queue";

/// Adds a warning for each lock that the entry can reach in any of these binaries, if it is a real-time one.
pub(super) fn warn<'a>(
    binaries: impl IntoIterator<Item = MeasuredEntry<'a>>,
    images: &mut Images,
    report: &mut EntryReport,
) {
    let is_in_proof = report.proof.as_ref().is_some_and(|proof| proof.includes_syscalls);
    let mut locks = Vec::new();
    for measured in binaries.into_iter().filter(|measured| measured.entry.realtime && !is_in_proof) {
        let found = if prove::can_read(report.settings.target.as_deref().unwrap_or_default()) {
            prove::reachable_locks(measured, images).map_err(|error| format!("{error:#}"))
        } else {
            Err("only x86-64 Linux binaries are read".to_owned())
        };
        match found {
            Ok(found) => locks.extend(found),
            Err(why) => add_once(
                &mut report.warnings,
                format!("locks were not looked for, and a run sees only those that are contended: {why}"),
            ),
        }
    }
    let locks = one_for_each_lock(locks);
    for lock in locks.iter().take(MOST_NAMED) {
        add_once(&mut report.warnings, sentence(lock));
    }
    if let more @ 1.. = locks.len().saturating_sub(MOST_NAMED) {
        let more = counted(more as u64, "more line");
        add_once(&mut report.warnings, format!("a lock is also within reach from {more}"));
    }
}

fn add_once(sentences: &mut Vec<String>, sentence: String) {
    if !sentences.contains(&sentence) {
        sentences.push(sentence);
    }
}

/// Keeps one use on each line, in the order of the source. A function that takes a lock also releases it, and
/// may do so on several paths, which is no news.
fn one_for_each_lock(mut locks: Vec<ReachableLock>) -> Vec<ReachableLock> {
    let place = |Site { file, line, function, .. }: &Site| (file.clone(), *line, function.clone());
    locks.sort_by_cached_key(|lock| (place(&lock.site), lock.usage != LockUse::Take));
    locks.dedup_by_key(|lock| place(&lock.site));
    let takers = locks.iter().filter(|lock| lock.usage == LockUse::Take);
    let mut known: HashSet<_> = takers.map(|lock| lock.site.function.clone()).collect();
    locks.retain(|lock| lock.usage != LockUse::Release || known.insert(lock.site.function.clone()));
    locks
}

fn sentence(ReachableLock { site, usage }: &ReachableLock) -> String {
    let is_printing = |frame: &Frame| frame.function.contains("std::io::stdio::");
    let (danger, remedy) = match usage {
        _ if site.stack[..site.frame].iter().any(is_printing) => {
            ("can wait for the lock of a standard stream", "leave the stream to another thread")
        }
        LockUse::Take => ("can wait for a lock", SHARE),
        LockUse::Release => ("can release a lock, and so have to wake a thread that waits for it", SHARE),
        LockUse::Notify => (
            "can wake a thread that waits under a lock",
            "write to an atomic or a wait-free queue, and let that thread poll it",
        ),
        LockUse::Initialise => (
            "can wait for the lock of a value that is initialised once",
            "initialise it at start-up, and pass it in or read it with `get`",
        ),
    };
    let plain = |function: &str| sites::plain_spellings(function).swap_remove(0);
    let call = site.library_call().map(|call| plain(&call.function));
    let named = call.as_ref().filter(|call| !call.starts_with("core::"));
    let through = named.map(|call| format!(" (in `{call}`)")).unwrap_or_default();
    let place = site.place().map(|place| format!(" at {place}")).unwrap_or_default();
    // No pattern matches a snippet.
    let trusted = call.filter(|_| site.function == sites::SNIPPET).unwrap_or_else(|| plain(&site.function));
    format!(
        "`{}`{place} {danger}{through}, which a run shows only under contention; {remedy}, or accept it with \
         `trust = [\"{trusted}\"]`",
        site.function
    )
}
