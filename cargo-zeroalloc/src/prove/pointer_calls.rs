//! Matches the calls through vtables and function pointers with the functions that they can reach.

use super::analysis::{Analysis, InlineFrame};
use super::confinement::{self, Confinement};
use super::pointees::{self, Gap, Place, Pointee};
use super::signatures;
use crate::binary::{CallSite, FIRST_METHOD, Origin, Target};
use crate::report::Code;
use crate::sites;
use std::collections::BTreeSet;

/// What one entry's pointers can lead to. That is worked out when its first such call needs it.
pub struct PointerCalls {
    /// The function that runs everything from which the measured call can get a pointer.
    root: Option<u64>,
    pointees: Option<Result<BTreeSet<Pointee>, Gap>>,
}

/// The functions that one call can reach.
#[derive(Default)]
pub struct Targets {
    pub always: BTreeSet<Target>,
    /// Those that need a `Formatter`.
    pub while_formatting: BTreeSet<Target>,
    /// Whether it is a drop, which has no target where no type needs one.
    pub is_drop: bool,
}

impl PointerCalls {
    /// Without a root, no call is resolved.
    pub fn new(root: Option<u64>) -> Self {
        Self { root, pointees: None }
    }

    /// Why no call could be resolved, if one was tried.
    pub fn into_gap(self) -> Option<Gap> {
        self.pointees?.err()
    }

    /// The targets of a call that the dataflow analysis did not resolve, if they are all in this binary.
    pub fn targets(&mut self, call: &CallSite, analysis: &mut Analysis) -> Option<Targets> {
        if call.origin == Origin::Irregular {
            return None;
        }
        if let Some(root) = self.root.take() {
            self.pointees = Some(pointees::find(root, analysis));
        }
        let frames = analysis.frames(call.address);
        let is_drop = matches!(call.origin, Origin::Field(0)) && is_drop_glue(&frames[0]);
        let is_std_machinery = confinement::is_std_machinery(&frames);
        let mut targets = Targets { is_drop, ..Targets::default() };
        let mut methods = BTreeSet::new();
        for pointee in self.pointees.as_ref()?.as_ref().ok()? {
            let is_possible =
                if is_drop { pointee.place == Place::Slot(0) } else { may_hold(call.origin, pointee.place) };
            match pointee.confinement {
                _ if !is_possible => false,
                Some(Confinement::Formatting) => targets.while_formatting.insert(pointee.function),
                Some(Confinement::Std) if !is_std_machinery => false,
                _ if pointee.place != Place::Anywhere => methods.insert(pointee.function),
                _ => targets.always.insert(pointee.function),
            };
        }
        signatures::narrow(call.address, &mut methods, analysis);
        targets.always.extend(methods);
        Some(targets)
    }
}

/// Whether a pointer that was read in this way may be one that is kept in this place.
fn may_hold(origin: Origin, place: Place) -> bool {
    match (origin, place) {
        (_, Place::Anywhere) => true,
        (Origin::Variable, Place::Slot(_)) => false,
        // With no offset, the address of a slot may have been worked out earlier.
        (Origin::Field(0) | Origin::Unknown | Origin::Irregular, Place::Slot(_)) => true,
        (Origin::Field(offset), Place::Slot(slot)) => offset == slot && offset >= FIRST_METHOD,
    }
}

/// Whether a call is that of a trait object's destructor. In the drop glue of any other type, it may be merged from
/// the calls in several `Drop` methods.
fn is_drop_glue(frame: &InlineFrame) -> bool {
    let dropped = sites::type_in_drop_glue(&frame.function).unwrap_or_default();
    let is_trait_object = dropped.trim_start_matches("alloc::boxed::Box<").starts_with("dyn ");
    frame.code == Code::Std && frame.line.is_some() && is_trait_object
}
