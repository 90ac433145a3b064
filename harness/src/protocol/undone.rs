//! Signs that an entry's work never ran.

use super::Place;

wire! {
    /// A value that stands for work which was not done.
    pub struct Undone {
        pub kind: UndoneKind,
        pub fate: Fate,
        /// The value's type.
        pub detail: String,
        /// The statement that dropped the value, unless it is the call's result.
        pub place: Option<Place>,
    }

    #[derive(Copy)]
    pub enum UndoneKind {
        /// A closure, boxed or not, or a function pointer.
        Closure,
        /// A function item.
        Function,
        Error,
        Future,
        /// An iterator, or an `IntoIterator` that is no collection.
        Iterator,
        /// `Poll::Pending`.
        Pending,
    }

    /// What a snippet did with a value.
    #[derive(Copy)]
    pub enum Fate {
        /// It is the call's result, or a part of it.
        Returned,
        /// `f();` or `drop(f())`, during a call.
        Dropped,
        /// The same in a form that may be deliberate, such as `let _ = f();`.
        Ignored,
        /// Only its path is written, as in `step;`.
        Named,
        /// As `Dropped`, in `setup`, `each` or `args`.
        DroppedBeforeCall,
        /// As `Ignored`, in `setup`, `each` or `args`.
        IgnoredBeforeCall,
        /// Dropped during a call, from a method such as `remove`. It may have been stored earlier.
        Removed,
    }
}
