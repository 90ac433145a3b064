//! Signs that an entry's work never ran.

use super::Place;

wire! {
    /// A value that stands for work which was not done.
    pub struct Undone {
        pub kind: UndoneKind,
        /// The value's type.
        pub detail: String,
        /// The statement that dropped the value, unless it is the call's result.
        pub place: Option<Place>,
    }

    #[derive(Copy)]
    pub enum UndoneKind {
        Closure,
    }
}
