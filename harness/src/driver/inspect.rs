//! Recognises results that show that the work did not run.
//!
//! It chooses by type on stable Rust, at no cost to other results, through [autoref specialisation]
//! in its autoderef form. Method lookup takes the implementation that needs the fewest
//! dereferences, so the levels with more references below win.
//!
//! [autoref specialisation]: https://github.com/dtolnay/case-studies/tree/master/autoref-specialization

use super::fail;
use crate::protocol::{Failure, Undone};
use std::any::type_name;
use std::fmt::{self, Debug, Write};
use std::future::IntoFuture;
use std::ops::{Range, RangeInclusive};
use std::sync::{Mutex, PoisonError};
use std::task::Poll;

/// Ends the process if the value, or one up to two wrappers deep, is an `Err`, a future or an iterator.
#[macro_export]
macro_rules! demand_work_done {
    ($value:expr) => {{
        use $crate::driver::inspect::*;
        let layer = Layer($crate::driver::Some(&$value));
        let layer = (&&&&&&layer).__zeroalloc_peel();
        let layer = (&&&&&&layer).__zeroalloc_peel();
        (&&&&&&layer).__zeroalloc_peel();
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

static SUSPICIONS: Mutex<Vec<Undone>> = Mutex::new(Vec::new());

/// The values that looked like undone work, and did not end the process.
pub(super) fn suspicions() -> Vec<Undone> {
    SUSPICIONS.lock().unwrap_or_else(PoisonError::into_inner).clone()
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
