//! Recognises results and dropped values that show that the work did not run.
//!
//! It unwraps a result by type on stable Rust, at no cost to other results, through [autoref specialisation]
//! in its autoderef form. Method lookup takes the implementation that needs the fewest
//! dereferences, so the levels with more references below win.
//!
//! [autoref specialisation]: https://github.com/dtolnay/case-studies/tree/master/autoref-specialization

mod classify;
mod findings;
mod parts;
#[cfg(test)]
mod tests;

pub use findings::demand_statements_done;
pub(super) use findings::suspicions;
pub use parts::{Composite, Whole};

use super::fail;
use crate::protocol::{Failure, Fate, UndoneKind};
use findings::Finding;
use std::any::type_name;
use std::fmt::{self, Debug, Write};
use std::future::IntoFuture;
use std::ops::{Range, RangeInclusive};
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

/// Ends the process if the value, or one up to two wrappers deep, is an `Err`, a future or an iterator.
/// What only looks like undone work is noted.
#[macro_export]
macro_rules! demand_work_done {
    ($value:expr) => {{
        use $crate::driver::inspect::*;
        let layer = Layer($crate::driver::Some(&$value));
        let second = (&&&&&&layer).__zeroalloc_peel();
        let third = (&&&&&&second).__zeroalloc_peel();
        let innermost = (&&&&&&third).__zeroalloc_peel();
        (&&layer).__zeroalloc_inspect();
        (&&second).__zeroalloc_inspect();
        (&&third).__zeroalloc_inspect();
        Whole::__zeroalloc_inspect(&innermost);
    }};
}

/// The same check for a value on its way into `drop`.
#[macro_export]
macro_rules! work_done {
    ($value:expr) => {
        match $crate::driver::black_box($value) {
            value => {
                $crate::demand_work_done!(value);
                value
            }
        }
    };
}

/// The fates of a dropped value, as constants. A variant that is written out is a temporary, which an
/// `.await` in the value would keep, and so make the snippet's future larger.
#[allow(non_upper_case_globals)]
pub mod fates {
    use super::Fate;

    pub const Dropped: Fate = Fate::Dropped;
    pub const Ignored: Fate = Fate::Ignored;
    pub const Named: Fate = Fate::Named;
    pub const DroppedBeforeCall: Fate = Fate::DroppedBeforeCall;
    pub const IgnoredBeforeCall: Fate = Fate::IgnoredBeforeCall;
    pub const Removed: Fate = Fate::Removed;
}

/// Passes on a value that a snippet is about to drop, and notes it if it looks like undone work. Its contents
/// go nowhere, so the optimiser may still remove them. `statement` tells the entry's statements apart.
#[inline(always)]
#[track_caller]
pub fn discarded<T>(statement: u8, fate: Fate, value: T) -> T {
    let kind = match classify::kind_of(&value) {
        None if matches!(fate, Fate::Named) && classify::may_be_function::<T>() => Some(UndoneKind::Function),
        kind => kind,
    };
    if let Some(kind) = kind {
        let finding = Finding { kind, fate, type_name: type_name::<T>(), place: Some(Location::caller()) };
        findings::STATEMENTS[statement as usize].note(&finding);
    }
    value
}

#[inline(always)]
pub fn enter_call() {
    findings::IS_IN_CALL.store(true, Relaxed);
}

#[inline(always)]
pub fn leave_call() {
    findings::IS_IN_CALL.store(false, Relaxed);
}

pub fn verify(condition: bool) {
    if !condition {
        fail(Failure::VerifyFailed);
    }
}

/// Holds the value under inspection, unless an outer layer was empty.
pub struct Layer<'a, T>(pub Option<&'a T>);

/// Defines one level of precedence: a trait, and for each type how to get at the value inside it.
macro_rules! level {
    ($name:ident: $([$($generics:tt)*] $probe:ty => $inner:ty, |$value:pat_param| $peel:expr;)+) => {
        pub trait $name<'a> {
            type Inner;

            fn __zeroalloc_peel(&self) -> Layer<'a, Self::Inner>;
        }

        $(impl<'a, $($generics)*> $name<'a> for $probe {
            type Inner = $inner;

            #[inline(always)]
            fn __zeroalloc_peel(&self) -> Layer<'a, $inner> {
                Layer(self.0.and_then(|$value| $peel))
            }
        })+
    };
}

// A call that never returns leaves its type open, and matching this first settles it.
level!(Unit: [] &&&&&Layer<'a, ()> => (), |_| None;);
level!(Known:
    [T, E: Debug] &&&&Layer<'a, Result<T, E>> => T, |result| match result {
        Ok(value) => Some(value),
        Err(error) => fail(Failure::ErrorResult(shortened(format_args!("{error:?}")))),
    };
    [T] &&&&Layer<'a, Option<T>> => T, |option| option.as_ref();
    [T] &&&&Layer<'a, Poll<T>> => T, |poll| if let Poll::Ready(value) = poll { Some(value) } else { None };
    // A range is an iterator, but one that is returned is a value.
    [T] &&&&Layer<'a, Range<T>> => (), |_| None;
    [T] &&&&Layer<'a, RangeInclusive<T>> => (), |_| None;
);
level!(OpaqueError:
    [T, E] &&&Layer<'a, Result<T, E>> => T, |result| match result {
        Ok(value) => Some(value),
        Err(_) => fail(Failure::ErrorResult(type_name::<E>().into())),
    };
);
level!(Unpolled:
    [T: IntoFuture] &&Layer<'a, T> => (), |_| fail(Failure::UnpolledFuture(type_name::<T>().into()));
);
level!(Undriven:
    [T: Iterator] &Layer<'a, T> => (), |_| fail(Failure::UndrivenIterator(type_name::<T>().into()));
);
level!(Ordinary: [T] Layer<'a, T> => (), |_| None;);

/// Formats at most a screenful, however large the value is.
pub(super) fn shortened(value: fmt::Arguments<'_>) -> String {
    const MOST_BYTES: usize = 2000;

    struct Bounded(String);

    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for character in text.chars() {
                if self.0.len() >= MOST_BYTES {
                    return Err(fmt::Error);
                }
                self.0.push(character);
            }
            Ok(())
        }
    }

    let mut text = Bounded(String::new());
    if text.write_fmt(value).is_err() {
        text.0.push('…');
    }
    text.0
}
