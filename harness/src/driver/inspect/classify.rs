//! Tells what kind of undone work a value is, with no bound on its type.
//!
//! Autoref specialisation needs a type that inference has already settled. That of a snippet's statement may
//! be settled only by a later one, so these questions are answered when the code is monomorphised instead.
//! They allocate nothing, and the optimiser folds them to constants and one test of a discriminant.

use crate::protocol::UndoneKind;
use std::any::type_name;
use std::future::IntoFuture;
use std::hash::{Hash, Hasher};
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::BitOr;
use std::task::Poll;

/// An iterator that yields `None` and then resumes, and claims to be fused if `T` answers `Question`.
struct Probe<T, Question> {
    has_ended: bool,
    subject: PhantomData<fn(T, Question)>,
}

impl<T, Question> Iterator for Probe<T, Question> {
    type Item = ();

    #[inline(always)]
    fn next(&mut self) -> Option<()> {
        let item = if self.has_ended { Some(()) } else { None };
        self.has_ended = true;
        item
    }
}

/// Whether `T` answers `Question`. `Fuse` [does nothing] to an iterator that claims to be fused, so only such
/// a probe is seen to resume.
///
/// [does nothing]: https://doc.rust-lang.org/std/iter/trait.FusedIterator.html
#[inline(always)]
fn is<T, Question>() -> bool {
    let mut probe = Probe::<T, Question> { has_ended: false, subject: PhantomData }.fuse();
    probe.next();
    probe.next().is_some()
}

/// Defines each question, and the types that answer it.
macro_rules! questions {
    ($($(#[$about:meta])* $name:ident: [$($generics:tt)*] $subject:ty $(where [$($bounds:tt)*])?;)+) => {$(
        $(#[$about])*
        enum $name {}

        impl<$($generics)*> FusedIterator for Probe<$subject, $name> $(where $($bounds)*)? {}
    )+};
}

questions! {
    AResult: [T, E] Result<T, E>;
    APoll: [T] Poll<T>;
    AFuture: [T: IntoFuture] T;
    AnOptionalFuture: [T: IntoFuture] Option<T>;
    AnIterator: [T: Iterator] T;
    Iterable: [T: IntoIterator] T;
    /// A lazy sequence has no items to lend.
    ACollection: [T] T where [for<'a> &'a T: IntoIterator];
    AVecInside: [Item, T: IntoIterator<IntoIter = std::vec::IntoIter<Item>>] T;
    /// A set of flags can be iterated by value alone.
    Flags: [T: BitOr] T;
    AReference: ['a, T: ?Sized] &'a T;
}

/// The kind of undone work that the value looks like, as far as can be told without reading its type's name
/// closely. It reads nothing of the value but the discriminant of a `Result`.
#[inline(always)]
pub(super) fn kind_of<T>(value: &T) -> Option<UndoneKind> {
    if is::<T, AResult>() {
        if variant(value) == variant(&Err::<(), ()>(())) {
            return Some(UndoneKind::Error);
        }
        None
    } else if is::<T, AReference>() {
        None
    } else if is::<T, AFuture>() {
        Some(UndoneKind::Future)
    } else if is_lazy_sequence::<T>() {
        Some(UndoneKind::Iterator)
    } else if is_closure(type_name::<T>()) {
        Some(UndoneKind::Closure)
    } else {
        None
    }
}

/// Whether a value of this type can be undone work of a kind that is looked for in an array.
#[inline(always)]
pub(super) fn is_result_or_future<T>() -> bool {
    is::<T, AResult>() || is::<T, AFuture>()
}

#[inline(always)]
pub(super) fn is_future<T>() -> bool {
    is::<T, AFuture>()
}

#[inline(always)]
pub(super) fn is_some_future<T>(value: &T) -> bool {
    is::<T, AnOptionalFuture>() && variant(value) == variant(&Some(()))
}

/// The state of a value that is a `Poll`.
#[inline(always)]
pub(super) fn as_poll<T>(value: &T) -> Option<Poll<()>> {
    if !is::<T, APoll>() {
        return None;
    }
    Some(if variant(value) == variant(&Poll::Ready(())) { Poll::Ready(()) } else { Poll::Pending })
}

/// Whether the type has no size and is not `()`. Only its name tells a function item from a unit struct.
#[inline(always)]
pub(super) fn may_be_function<T>() -> bool {
    std::mem::size_of::<T>() == 0 && type_name::<T>() != "()"
}

#[inline(always)]
fn is_lazy_sequence<T>() -> bool {
    if is::<T, AnIterator>() {
        return true;
    }
    is::<T, Iterable>() && !(is::<T, ACollection>() || is::<T, AVecInside>() || is::<T, Flags>())
}

#[inline(always)]
fn is_closure(name: &str) -> bool {
    name.ends_with("{{closure}}")
        || name.starts_with("alloc::boxed::Box<dyn core::ops::function::Fn")
        || name.starts_with("fn(")
        || name.starts_with("unsafe fn(")
}

/// The discriminant of an enum, as a number that can be compared with another enum's.
#[inline(always)]
fn variant<T>(value: &T) -> u64 {
    struct Identity(u64);

    impl Hasher for Identity {
        #[inline(always)]
        fn finish(&self) -> u64 {
            self.0
        }

        fn write(&mut self, _: &[u8]) {}

        #[inline(always)]
        fn write_isize(&mut self, discriminant: isize) {
            self.0 = discriminant as u64;
        }
    }

    let mut hasher = Identity(0);
    std::mem::discriminant(value).hash(&mut hasher);
    hasher.finish()
}
