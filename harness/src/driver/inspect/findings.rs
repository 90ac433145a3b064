//! Keeps what looked like undone work during the calls, and judges it after the last one.
//!
//! Noting a finding neither allocates nor ends the process, so a window may do it. A proof then still follows
//! the path that led there.

use super::super::{fail, panics};
use crate::protocol::{Failure, Fate, Undone, UndoneKind};
use std::cell::UnsafeCell;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy)]
pub(super) struct Finding {
    pub kind: UndoneKind,
    pub fate: Fate,
    pub type_name: &'static str,
    pub place: Option<&'static Location<'static>>,
}

/// Holds the first finding of one statement, or of one part of the result. It is a `OnceLock` without the
/// dynamic call, which would stop a proof.
pub(super) struct Slot {
    is_claimed: AtomicBool,
    is_written: AtomicBool,
    finding: UnsafeCell<Option<Finding>>,
}

// SAFETY: only the thread that claims the slot writes `finding`, and none reads it before `is_written`.
unsafe impl Sync for Slot {}

#[allow(clippy::declare_interior_mutable_const)] // It only fills the statics below.
const EMPTY: Slot = Slot {
    is_claimed: AtomicBool::new(false),
    is_written: AtomicBool::new(false),
    finding: UnsafeCell::new(None),
};

pub(super) static STATEMENTS: [Slot; 256] = [EMPTY; 256];
/// One for each element of the longest tuple that is inspected.
pub(super) static PARTS: [Slot; 12] = [EMPTY; 12];
pub(super) static PENDING: Slot = EMPTY;
/// Whether any call has returned `Poll::Ready`.
pub(super) static WAS_READY: AtomicBool = AtomicBool::new(false);
/// Whether a window is open. A closure from `setup` may run both inside and outside one.
pub(super) static IS_IN_CALL: AtomicBool = AtomicBool::new(false);

impl Slot {
    /// The C ABI tells the optimiser that this never unwinds, so the caller gains no cleanup path.
    #[cold]
    #[inline(never)]
    pub(super) extern "C" fn note(&self, finding: &Finding) {
        let needs_call = matches!(finding.fate, Fate::Dropped | Fate::Ignored | Fate::Named | Fate::Removed);
        if needs_call && !IS_IN_CALL.load(Ordering::Relaxed) {
            return;
        }
        if self.is_claimed.load(Ordering::Relaxed) || self.is_claimed.swap(true, Ordering::Relaxed) {
            return;
        }
        // SAFETY: this thread has just claimed the slot.
        unsafe { *self.finding.get() = Some(*finding) };
        self.is_written.store(true, Ordering::Release);
    }

    fn finding(&self) -> Option<Finding> {
        if !self.is_written.load(Ordering::Acquire) {
            return None;
        }
        // SAFETY: the one write is over.
        unsafe { *self.finding.get() }
    }
}

/// Ends the process if a call left work that certainly did not run.
pub fn demand_statements_done() {
    if let Some(finding) = findings().find(|finding| finding.severity() == Some(Severity::Error)) {
        fail(Failure::Undone(finding.to_undone()));
    }
}

/// The values that looked like undone work, and did not end the process.
pub(in crate::driver) fn suspicions() -> Vec<Undone> {
    let mut suspicions: Vec<Undone> = Vec::new();
    for finding in findings().filter(|finding| finding.severity().is_some()) {
        let is_repeat =
            finding.place.is_none() && suspicions.iter().any(|seen| seen.detail == finding.type_name);
        if !is_repeat {
            suspicions.push(finding.to_undone());
        }
    }
    suspicions
}

fn findings() -> impl Iterator<Item = Finding> {
    STATEMENTS.iter().chain(&PARTS).chain([&PENDING]).filter_map(Slot::finding)
}

#[derive(PartialEq)]
enum Severity {
    Warning,
    Error,
}

impl Finding {
    fn severity(&self) -> Option<Severity> {
        if self.is_ordinary() {
            return None;
        }
        match (self.kind, self.fate) {
            (UndoneKind::Function, Fate::Named)
            | (UndoneKind::Error, Fate::Dropped)
            | (UndoneKind::Future, Fate::Dropped | Fate::Ignored) => Some(Severity::Error),
            // A variable may have been polled, driven or matched already.
            (UndoneKind::Error | UndoneKind::Future | UndoneKind::Iterator, Fate::Named) => None,
            (UndoneKind::Error, Fate::IgnoredBeforeCall) => None,
            _ => Some(Severity::Warning),
        }
    }

    /// Whether the type is one whose work runs, or has run, without being driven.
    fn is_ordinary(&self) -> bool {
        let name = last_segment(self.type_name.trim_start_matches("core::option::Option<"));
        let is_std = self.type_name.starts_with("core::") || self.type_name.starts_with("alloc::");
        match self.kind {
            // What a binary search returns: `Err` is where the key would go.
            UndoneKind::Error => self.type_name == "core::result::Result<usize, usize>",
            UndoneKind::Future => {
                let is_borrowed =
                    self.type_name.starts_with('&') || self.type_name.starts_with("core::pin::Pin<&");
                is_borrowed || name.ends_with("JoinHandle") || name == "Receiver"
            }
            UndoneKind::Iterator => {
                let works_when_dropped = name.ends_with("Drain") || name == "Splice";
                let is_only_data =
                    name.starts_with("Range") || ["IntoIter", "Iter", "IterMut"].contains(&name);
                self.type_name.starts_with('&') || works_when_dropped || is_std && is_only_data
            }
            UndoneKind::Function => {
                let is_snake_case = name.trim_start_matches('_').starts_with(char::is_lowercase);
                !is_snake_case || self.type_name.starts_with(['[', '('])
            }
            UndoneKind::Pending => WAS_READY.load(Ordering::Relaxed),
            UndoneKind::Closure => false,
        }
    }

    fn to_undone(self) -> Undone {
        let detail = self.type_name.to_owned();
        Undone { kind: self.kind, fate: self.fate, detail, place: self.place.map(panics::place) }
    }
}

/// The last name of a path, outside all generic arguments: `tick` in `sim::Engine<sim::Fast>::tick<u8>`.
fn last_segment(path: &str) -> &str {
    let (mut depth, mut start, mut previous) = (0, 0, ' ');
    for (index, character) in path.char_indices() {
        match character {
            '<' => depth += 1,
            '>' if previous != '-' => depth -= 1,
            ':' if depth == 0 => start = index + 1,
            _ => {}
        }
        previous = character;
    }
    path[start..].split(['<', '>']).next().unwrap_or_default()
}
