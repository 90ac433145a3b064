//! The functions that make the measured call. Each entry has its own, so that the callee is
//! specialised and inlined as it would be in the user's code.
//!
//! The callee passes through `black_box` too. That costs a function item nothing, and hides from
//! the optimiser every variable that a closure captures.

/// Defines `$call(session, callee, arguments...)` around a function named `$window`.
#[macro_export]
macro_rules! window {
    ($call:ident, $window:ident, $number:literal $(, $argument:ident: $kind:ident)*) => {
        #[inline(always)]
        fn $call<$($kind,)* R>(
            session: &mut $crate::driver::Session,
            callee: impl $crate::driver::FnOnce($($kind),*) -> R
            $(, $argument: $kind)*
        ) -> R {
            #[inline(never)]
            fn $window<$($kind,)* R>(
                callee: impl $crate::driver::FnOnce($($kind),*) -> R
                $(, $argument: $kind)*
            ) -> R {
                // Keeps identical code folding from merging two entries' windows.
                $crate::driver::black_box::<u32>($number);
                $crate::driver::black_box(
                    $crate::driver::black_box(callee)($($crate::driver::black_box($argument)),*)
                )
            }
            $crate::driver::inspect::enter_call();
            session.open();
            let result = $window(callee $(, $argument)*);
            session.close::<R>();
            $crate::driver::inspect::leave_call();
            result
        }
    };
}

/// The same for a call with `.await`: the window stays open from the first poll to the last.
#[macro_export]
macro_rules! async_window {
    ($call:ident, $window:ident, $number:literal) => {
        async fn $call<F: $crate::driver::Future>(
            session: &mut $crate::driver::Session,
            future: F,
        ) -> F::Output {
            use $crate::driver::{black_box, poll_fn, Context, Future, Pin, Poll};
            #[inline(never)]
            fn $window<F: Future>(future: Pin<&mut F>, context: &mut Context<'_>) -> Poll<F::Output> {
                black_box::<u32>($number);
                black_box(black_box(future).poll(context))
            }
            let mut future = $crate::driver::pin!(future);
            $crate::driver::inspect::enter_call();
            session.open();
            let result = poll_fn(|context| $window(future.as_mut(), context)).await;
            session.close::<F::Output>();
            $crate::driver::inspect::leave_call();
            result
        }
    };
}
