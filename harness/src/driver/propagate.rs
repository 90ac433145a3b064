//! What `?` means in a snippet.

use super::inspect::shortened;
use super::{fail, panics};
use crate::protocol::{Failure, Propagated};
use std::fmt::{self, Debug};

/// The error type of a snippet. It has no values: converting an error into it ends the process,
/// with nothing dropped on the way.
pub enum Never {}

impl<E: Debug> From<E> for Never {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn from(error: E) -> Self {
        let place = panics::place(std::panic::Location::caller());
        fail(Failure::Propagated(Propagated { value: shortened(format_args!("{error:?}")), place }))
    }
}

/// Turns the operand of a `?` into a `Result`, so that one snippet can use `?` on an `Option` too.
pub trait Propagate {
    type Outcome;

    fn __zeroalloc_result(self) -> Self::Outcome;
}

impl<T, E> Propagate for Result<T, E> {
    type Outcome = Self;

    #[inline(always)]
    fn __zeroalloc_result(self) -> Self {
        self
    }
}

impl<T> Propagate for Option<T> {
    type Outcome = Result<T, Absent>;

    #[inline(always)]
    fn __zeroalloc_result(self) -> Self::Outcome {
        self.ok_or(Absent)
    }
}

impl<T> Propagate for std::task::Poll<T> {
    type Outcome = Self;

    #[inline(always)]
    fn __zeroalloc_result(self) -> Self {
        self
    }
}

/// The error that stands for `None`.
pub struct Absent;

impl Debug for Absent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("None")
    }
}
