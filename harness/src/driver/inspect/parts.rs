//! Looks at a result, and at each element of one that is a tuple, an array, a `Vec` or a `Box`.
//!
//! It goes no deeper, because autoref on an element would settle a type that inference may have left open.

use super::findings::{Finding, Slot, PARTS, PENDING, WAS_READY};
use super::{classify, Layer};
use crate::protocol::{Fate, UndoneKind};
use std::any::type_name;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

#[inline(always)]
fn inspect<T>(slot: &Slot, part: &T) {
    let finding = |kind| Finding { kind, fate: Fate::Returned, type_name: type_name::<T>(), place: None };
    if let Some(kind) = classify::kind_of(part) {
        slot.note(&finding(kind));
    } else if classify::is_some_future(part) {
        slot.note(&finding(UndoneKind::Future));
    } else if classify::may_be_function::<T>() {
        slot.note(&finding(UndoneKind::Function));
    }
    match classify::as_poll(part) {
        Some(Poll::Ready(())) => WAS_READY.store(true, Relaxed),
        Some(Poll::Pending) => PENDING.note(&finding(UndoneKind::Pending)),
        None => {}
    }
}

/// The level of precedence for a value that is taken whole.
pub trait Whole {
    fn __zeroalloc_inspect(&self);
}

impl<T> Whole for Layer<'_, T> {
    #[inline(always)]
    fn __zeroalloc_inspect(&self) {
        if let Some(value) = self.0 {
            inspect(&PARTS[0], value);
        }
    }
}

/// The level for a value that has parts.
pub trait Composite {
    fn __zeroalloc_inspect(&self);
}

macro_rules! composite {
    ([$($generics:tt)*] $kind:ty, |$value:ident| $inspect:expr) => {
        impl<$($generics)*> Composite for &Layer<'_, $kind> {
            #[inline(always)]
            fn __zeroalloc_inspect(&self) {
                if let Some($value) = self.0 {
                    $inspect;
                }
            }
        }
    };
}

composite!([T] Box<T>, |boxed| inspect::<T>(&PARTS[0], boxed));
composite!([T, const N: usize] [T; N], |array| if classify::is_result_or_future::<T>() {
    for element in array {
        inspect(&PARTS[0], element);
    }
});
// Filling a `Vec` with results is work that ran, whatever they are. Filling it with futures is not.
composite!([T] Vec<T>, |vector| if let (true, Some(first)) = (classify::is_future::<T>(), vector.first()) {
    inspect(&PARTS[0], first);
});

/// Implements `Composite` for the tuple of the bracketed elements, and for each longer one.
macro_rules! tuples {
    ([$($name:ident $index:tt)+] $($next:ident $next_index:tt $($rest:tt)*)?) => {
        composite!([$($name),+] ($($name,)+), |tuple| { $(inspect(&PARTS[$index], &tuple.$index);)+ });
        tuples!(@longer [$($name $index)+] $($next $next_index $($rest)*)?);
    };
    (@longer [$($done:tt)+]) => {};
    (@longer [$($done:tt)+] $next:ident $index:tt $($rest:tt)*) => {
        tuples!([$($done)+ $next $index] $($rest)*);
    };
}

tuples!([A 0] B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
