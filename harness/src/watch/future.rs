//! A future whose polls, from first to last, are one call.

use super::{Call, Watchpoint, Window};
use crate::protocol::Ending;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

type PollInWindow<F> = fn(Pin<&mut F>, &mut Context<'_>) -> Poll<<F as Future>::Output>;

pub struct Watched<F: Future> {
    future: F,
    poll: PollInWindow<F>,
    point: &'static Watchpoint,
    call: PendingCall,
}

/// Ends the call if its future is dropped before the last poll.
struct PendingCall(Call);

impl<F: Future> Watched<F> {
    #[inline(always)]
    pub fn new(future: F, point: &'static Watchpoint, poll: PollInWindow<F>) -> Self {
        Self { future, poll, point, call: PendingCall(Call::new()) }
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: nothing is moved out of it.
        let Self { future, poll, point, call } = unsafe { self.get_unchecked_mut() };
        // SAFETY: the field is pinned with the whole, which has no `Drop` and is `Unpin` only if the field is.
        let future = unsafe { Pin::new_unchecked(future) };
        let window = Window::open(point, &call.0);
        let polled = poll(future, context);
        match polled {
            Poll::Ready(_) => window.close::<F::Output>(),
            Poll::Pending => window.leave(Ending::Suspended),
        }
        polled
    }
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        super::leave(&self.0, Ending::Returned);
    }
}

// A watched future must have every auto trait that the user's own has.
// SAFETY: a thread points to the call only during a poll, which has it to itself.
unsafe impl Send for PendingCall {}
// SAFETY: nothing reads it through a shared reference to the future.
unsafe impl Sync for PendingCall {}
impl std::panic::UnwindSafe for PendingCall {}
impl std::panic::RefUnwindSafe for PendingCall {}
