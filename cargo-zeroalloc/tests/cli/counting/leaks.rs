//! Leaks, block by block: what must not hide one, and what is none.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Report, Status, assert_has};
use std::sync::LazyLock;

const LIBRARY: &str = "
use std::hint::black_box;

/// Frees its packet, and leaks 64 bytes.
pub fn handle(packet: Vec<u8>) {
    black_box(Box::leak(Box::new([packet[0]; 64])));
}

pub fn keep(packet: Vec<u8>) {
    black_box(packet.leak());
}

pub fn packets(count: usize, size: usize) -> std::collections::VecDeque<Vec<u8>> {
    (0..count).map(|_| vec![1; size]).collect()
}
";

const ENTRIES: &str = r#"
[defaults]
budget = { allocs = 2, leaked-bytes = 0 }

[[entry]]
name = "beside an argument"
matrix = { n = [64, 65536] }
call = "sim::handle"
args = ["vec![1u8; $n]"]

[[entry]]
name = "beside the setup's data"
setup = "let mut inbox = sim::packets(1016, 4096);"
call = "sim::handle(inbox.pop_front()?)"

[[entry]]
name = "argument"
call = "sim::keep"
args = ["vec![1u8; 1024]"]

[[entry]]
name = "argument, with allow"
call = "sim::keep"
args = ["vec![1u8; 1024]"]
allow = ["sim::other"]

[[entry]]
name = "one argument"
call = "|packet| if iteration == 500 { sim::keep(packet) }"
args = ["vec![1u8; 1024]"]

[[entry]]
name = "variable of each"
each = "let mut packet = Vec::with_capacity(8); packet.resize(1024, 1u8);"
call = "sim::keep(packet)"

[[entry]]
name = "only variable of each"
each = "let packet = vec![1u8; 1024];"
call = "sim::keep(packet)"

[[entry]]
name = "key from each"
setup = "let mut all = Vec::new();"
each = "let key = { all.push(vec![1u8; 1024]); iteration };"
call = "all[key].len()"

[[entry]]
name = "state of each"
setup = "let mut inbox = Vec::with_capacity(1);"
each = "inbox.push(vec![1u8; 1024]);"
call = "sim::keep(inbox.pop()?)"

[[entry]]
name = "unmeasured"
call = "sim::keep"
args = ["vec![1u8; 1024]"]
budget = { allocs = 0 }

[[entry]]
name = "clean: consumed"
call = "drop"
args = ["vec![1u8; 1024]"]

[[entry]]
name = "clean: latest arguments"
matrix = { room = [1, 64] }
setup = "let mut recent = std::collections::VecDeque::with_capacity(100);"
call = "|packet| { recent.push_back(packet); if recent.len() > $room { recent.pop_front(); } }"
args = ["vec![1u8; 1 + iteration]"]

[[entry]]
name = "clean: buffer"
setup = "let mut buffer = vec![1u8; 1 << 16];"
call = "buffer = vec![1u8; 100]"
warmup = 0

[[entry]]
name = "clean: queue"
matrix = { length = [8, 100, 2000] }
setup = "let mut queue = sim::packets($length, 100);"
call = "{ queue.pop_front(); queue.push_back(vec![2; 90]) }"

[[entry]]
name = "clean: refilled"
setup = "let mut inbox = sim::packets(0, 0);"
each = "if inbox.is_empty() { inbox = sim::packets(17, 100); }"
call = "inbox.pop_front()"

[[entry]]
name = "clean: cleared"
setup = "let mut outbox = Vec::with_capacity(1);"
each = "outbox.clear();"
call = "outbox.push(vec![1u8; 100])"
"#;

static REPORT: LazyLock<Report> =
    LazyLock::new(|| Project::library(LIBRARY).entries(ENTRIES).check(&[]).exits(1));

#[track_caller]
fn assert_leaks(name: &str, bytes: u64) {
    let entry = REPORT.entry(name);
    assert_eq!((entry.status, entry.host().leaked_bytes), (Status::Fail, Some(bytes)), "{name}");
}

#[test]
fn freeing_an_input_hides_no_leak() {
    for name in ["beside an argument[n=64]", "beside an argument[n=65536]", "beside the setup's data"] {
        assert_leaks(name, 1000 * 64);
    }
}

#[test]
fn a_call_that_allocates_nothing_can_leak_its_argument() {
    for name in ["argument", "argument, with allow", "variable of each", "only variable of each"] {
        assert_leaks(name, 1000 * 1024);
        assert_eq!(REPORT.host(name).allocs.total, 0);
    }
    assert_leaks("one argument", 1024);
}

#[test]
fn a_leaked_argument_has_its_line() {
    assert_has(&REPORT.entry("argument").notes[0], &["1024000 bytes of the arguments", "zeroalloc.toml:19"]);
}

#[test]
fn state_that_each_piles_up_is_a_warning() {
    for name in ["state of each", "key from each"] {
        let entry = REPORT.entry(name);
        assert_eq!(entry.status, Status::Pass, "{name}");
        assert_has(&entry.warnings[0], &["bytes that `each` allocated", "`args`"]);
    }
    assert_has(&REPORT.entry("state of each").warnings[0], &["1024000 bytes"]);
}

#[test]
fn a_leak_that_was_not_looked_for_is_not_zero() {
    assert_eq!(
        (REPORT.entry("unmeasured").status, REPORT.host("unmeasured").leaked_bytes),
        (Status::Pass, None)
    );
}

#[test]
fn memory_that_is_replaced_or_consumed_is_no_leak() {
    let clean = Vec::from_iter(REPORT.entries.iter().filter(|entry| entry.name.starts_with("clean")));
    assert_eq!(clean.len(), 9);
    for entry in clean {
        let found = (entry.status, entry.host().leaked_bytes, &entry.warnings[..]);
        assert_eq!(found, (Status::Pass, Some(0), &[][..]), "{}", entry.name);
    }
}
