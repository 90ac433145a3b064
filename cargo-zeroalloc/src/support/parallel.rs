//! Work on several threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Does the work for each item on up to so many threads, and returns the results in the items' order.
pub fn in_parallel<I: Sync, T: Send>(threads: usize, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let own_share = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        Vec::from_iter(own_share.map_while(|index| Some((index, work(items.get(index)?)))))
    };
    std::thread::scope(|scope| {
        // Parsing recurses as deep as the source nests. A thread that cannot be had leaves more to this one.
        let start = |_| std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, take_turns).ok();
        let others: Vec<_> = (1..threads.min(items.len())).filter_map(start).collect();
        let mut results = take_turns();
        for thread in others {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    })
}
