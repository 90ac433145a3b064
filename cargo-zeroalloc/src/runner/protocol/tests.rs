//! Holds both protocols against recorded messages. Appending a field or a variant changes no test here.

use super::*;
use std::fmt::Debug;
use zeroalloc_harness::protocol::Failure;

const VERSION_1: &str = include_str!("../../../tests/fixtures/protocol-1.tsv");
const VERSION_2: &str = include_str!("../../../tests/fixtures/protocol-2.tsv");

/// The contents of one file that the tool and a harness shared.
struct Recording {
    name: &'static str,
    bytes: Vec<u8>,
    /// The value, as the release that wrote it printed it with `{:?}`.
    meaning: &'static str,
}

/// The recordings of the shared file with this name, in both versions. Each has one of every type.
fn recordings(file: &str) -> Vec<(Protocol, Recording)> {
    let rows = |table: &'static str| {
        let rows = table.lines().filter(|line| !line.starts_with('#'));
        rows.map(|row| Vec::from_iter(row.split('\t'))).filter(|row| row[1] == file).collect::<Vec<_>>()
    };
    let (first, second) = (rows(VERSION_1), rows(VERSION_2));
    assert!(!first.is_empty() && first.len() == second.len());
    let mut recordings = Vec::new();
    for (first, second) in first.iter().zip(&second) {
        assert_eq!(first[0], second[0]);
        for (version, hex) in [(1, first[2]), (2, second[2])] {
            let byte = |start| u8::from_str_radix(&hex[start..start + 2], 16).unwrap();
            let bytes = (0..hex.len()).step_by(2).map(byte).collect();
            let recording = Recording { name: first[0], bytes, meaning: first[3] };
            recordings.push((Protocol::of_version(version).unwrap(), recording));
        }
    }
    recordings
}

impl Recording {
    /// Asserts that `value` has the recorded fields, and that any others are `None`.
    #[track_caller]
    fn assert_means(&self, value: &impl Debug) {
        let without_nones = |text: &str| {
            let parts = text.replace(" }", ", }");
            Vec::from_iter(parts.split(", ").filter(|part| !part.ends_with(": None"))).join(", ")
        };
        assert_eq!(without_nones(&format!("{value:?}")), without_nones(self.meaning), "{}", self.name);
    }
}

#[test]
fn requests_are_written_as_they_were_recorded() {
    for (protocol, recording) in recordings(protocol::REQUEST_FILE) {
        let request = match protocol {
            Protocol::Version1 => version_1::read_request(&recording.bytes).unwrap(),
            Protocol::Current => Request::decode(&recording.bytes).unwrap(),
        };
        recording.assert_means(&request);
        assert_eq!(protocol.write_request(&request).unwrap(), recording.bytes, "{}", recording.name);
    }
}

#[test]
fn recorded_outcomes_keep_their_meaning() {
    for (protocol, recording) in recordings(protocol::OUTCOME_FILE) {
        let outcome = protocol.read_outcome(&recording.bytes).unwrap().expect(recording.name);
        recording.assert_means(&outcome);
        if protocol == Protocol::Current {
            assert_eq!(outcome.encode(), recording.bytes, "{}", recording.name);
        }
    }
}

#[test]
fn an_outcome_that_is_cut_short_or_runs_on_is_refused() {
    for (protocol, Recording { name, bytes, .. }) in recordings(protocol::OUTCOME_FILE) {
        for length in 0..bytes.len() {
            assert_eq!(protocol.read_outcome(&bytes[..length]).unwrap(), None, "{name}, cut at {length}");
        }
        assert_eq!(protocol.read_outcome(&[&bytes[..], &[0]].concat()).unwrap(), None, "{name}");
    }
}

#[test]
fn recorded_calls_keep_their_meaning_and_a_cut_record_is_the_last() {
    for (protocol, recording) in recordings(protocol::CALLS_FILE) {
        let records: Vec<_> = protocol.read_calls(recording.bytes.clone()).map(Result::unwrap).collect();
        recording.assert_means(&records);

        // The entry made one warm-up call and three measured ones.
        let cut = recording.bytes[..recording.bytes.len() - 1].to_vec();
        let read = Vec::from_iter(protocol.read_calls(cut).map(|record| record.is_ok()));
        assert_eq!(read, [true, true, true, false]);
    }
}

#[test]
fn what_a_later_release_wrote_asks_for_an_upgrade() {
    let error = Protocol::of_version(protocol::VERSION + 1).unwrap_err();
    assert!(error.to_string().contains("upgrade"), "{error}");

    // A message that holds one byte, which here is the tag of no outcome.
    let error = Protocol::Current.read_outcome(&200u8.encode()).unwrap_err();
    assert!(error.to_string().contains("upgrade"), "{error}");

    let known = Outcome::Failed(Failure::UnknownRequest);
    assert_eq!(Protocol::Current.read_outcome(&known.encode()).unwrap(), Some(known));
}
