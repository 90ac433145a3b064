//! `peak-bytes` and `largest-bytes`.

use super::REALTIME;

#[test]
fn the_peak_and_the_largest_request_leave_out_what_is_allowed() {
    // A call keeps 100 bytes, and takes 300, the log's 5000 and 250 one after another.
    for (name, peak, largest) in
        [("peak", 5100, 5000), ("peak-allowed", 400, 300), ("peak-watched", 400, 300)]
    {
        let entry = REALTIME.1.entry(name);
        let broken = Vec::from_iter(entry.violations.iter().map(|broken| (&*broken.budget, broken.measured)));
        assert_eq!(broken, [("peak-bytes", peak), ("largest-bytes", largest)], "{name}");
        assert_eq!((entry.host().peak_live_bytes, entry.host().largest_bytes), (Some(peak), Some(largest)));
    }
}

#[test]
fn the_largest_request_is_that_of_the_process_that_was_counted() {
    assert_eq!(REALTIME.1.host("peak-cached").largest_bytes, Some(9000));
}
