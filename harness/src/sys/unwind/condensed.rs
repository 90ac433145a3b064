//! A stack of any depth in little room, for `allow` to find any of its frames.

/// Return addresses, innermost first, without the turns of a recursion that show nothing new.
///
/// Every pair of neighbours in the real stack is a pair of neighbours here, and the reverse. So each
/// frame keeps its true callers, from which tail calls and merged functions are worked out.
#[derive(Default)]
pub(crate) struct Condensed {
    addresses: Vec<u64>,
    /// The index of the address that ends the latest new pair. Nothing up to it is ever removed.
    newest: usize,
}

impl Condensed {
    /// Starts with innermost frames that stay as they are.
    pub(crate) fn after(innermost: &[u64]) -> Self {
        Self { addresses: innermost.to_vec(), newest: innermost.len().saturating_sub(1) }
    }

    pub(crate) fn push(&mut self, address: u64) {
        let last = self.addresses.last().copied();
        let is_repeat =
            self.addresses.windows(2).rev().any(|pair| Some(pair[0]) == last && pair[1] == address);
        if !is_repeat {
            self.newest = self.addresses.len();
        } else if let Some(turn) = self.addresses[self.newest..].iter().position(|&seen| seen == address) {
            self.addresses.truncate(self.newest + turn);
        }
        self.addresses.push(address);
    }

    pub(crate) fn as_slice(&self) -> &[u64] {
        &self.addresses
    }
}

#[test]
fn recursion_is_shortened_and_keeps_exactly_its_pairs() {
    let pairs = |stack: &[u64]| {
        stack.windows(2).map(|pair| (pair[0], pair[1])).collect::<std::collections::BTreeSet<_>>()
    };
    // Three functions that call each other at random, with one visit to a fourth.
    let mut state = 1u64;
    let mut stack = Vec::from_iter((0..10_000).map(|_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % 3
    }));
    stack[5000] = 9;
    let mut condensed = Condensed::after(&stack[..4]);
    stack[4..].iter().for_each(|&address| condensed.push(address));
    let short = condensed.as_slice();
    assert_eq!((pairs(short), &short[..4], short.last()), (pairs(&stack), &stack[..4], stack.last()));
    // There are 11 pairs, and at most 3 steps from one to the next.
    assert!(short.len() <= 4 + 11 * 4, "{short:?}");
}
