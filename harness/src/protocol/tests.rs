//! The encoding's rules. The tool's `runner` tests hold every type against recorded messages.

use super::*;

fn bytes_of(value: &impl Wire) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.put(&mut bytes);
    bytes
}

/// Some types as one release has them.
mod earlier {
    wire! {
        pub struct Answer {
            pub counts: Vec<Count>,
            pub kind: Kind,
        }

        pub struct Count {
            pub allocs: u64,
        }

        pub enum Kind {
            Plain,
        }
    }
}

/// The same types after a release that appended to each.
mod later {
    wire! {
        pub struct Answer {
            pub counts: Vec<Count>,
            pub kind: Kind,
            pub warnings: Option<Vec<Kind>>,
        }

        pub struct Count {
            pub allocs: u64,
            pub leaked: Option<u64>,
            pub note: Option<String>,
        }

        pub enum Kind {
            Plain,
            Novel(detail: u64),
        }
    }
}

fn earlier_answer() -> earlier::Answer {
    let counts = vec![earlier::Count { allocs: 3 }, earlier::Count { allocs: 0 }];
    earlier::Answer { counts, kind: earlier::Kind::Plain }
}

fn later_answer() -> later::Answer {
    let counts = vec![
        later::Count { allocs: 3, leaked: None, note: Some("long ".repeat(100)) },
        later::Count { allocs: 0, leaked: Some(0), note: None },
    ];
    later::Answer { counts, kind: later::Kind::Plain, warnings: Some(vec![later::Kind::Novel(9)]) }
}

#[test]
fn an_earlier_reader_skips_appended_fields() {
    assert_eq!(earlier::Answer::decode(&later_answer().encode()), Some(earlier_answer()));
}

#[test]
fn a_later_reader_tells_not_measured_from_zero() {
    let counts = [3, 0].map(|allocs| later::Count { allocs, leaked: None, note: None }).to_vec();
    let unmeasured = later::Answer { counts, kind: later::Kind::Plain, warnings: None };
    assert_eq!(unmeasured.encode(), earlier_answer().encode());
    assert_eq!(later::Answer::decode(&earlier_answer().encode()), Some(unmeasured));
    assert_eq!(later::Answer::decode(&later_answer().encode()), Some(later_answer()));
}

#[test]
fn an_unknown_variant_is_refused_and_is_not_taken_for_damage() {
    let message = later::Answer { kind: later::Kind::Novel(1), ..later_answer() }.encode();
    assert_eq!(earlier::Answer::decode(&message), None);
    assert!(is_intact(&message));
}

#[test]
fn a_missing_number_is_refused_and_is_not_taken_for_zero() {
    assert_eq!(Batch::take(&mut &[2, 7, 0][..]), Some(Batch { calls: 7, nanos: 0 }));
    assert_eq!(Batch::take(&mut &[1, 7, 0][..]), None);
}

#[test]
fn numbers_are_leb128() {
    let largest = [0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x01];
    let examples: [(u64, &[u8]); 5] =
        [(0, &[0]), (127, &[0x7F]), (128, &[0x80, 1]), (12_857, &[0xB9, 0x64]), (u64::MAX, &largest)];
    for (number, mut bytes) in examples {
        assert_eq!(bytes_of(&number), bytes);
        assert_eq!(u64::take(&mut bytes), Some(number));
    }
    let mut too_large = largest;
    too_large[9] = 2;
    assert_eq!(u64::take(&mut &too_large[..]), None);
}

#[test]
fn a_frame_of_any_length_comes_back() {
    for length in (120..135).chain(16_375..16_390) {
        let place = Place { file: "x".repeat(length), line: 1 };
        assert_eq!(Place::decode(&place.encode()), Some(place));
    }
}

#[test]
fn a_call_with_one_site_takes_thirteen_bytes() {
    let bytes = [12, 0xC0, 0x84, 0x3D, 1, 7, 1, 5, 4, 2, 1, 64, 0];
    let record = CallRecord::take(&mut &bytes[..]).unwrap();
    let [SiteShare { site, tally, .. }] = record.shares[..] else { panic!("{record:?}") };
    assert_eq!((record.call, site), (1_000_000, Some(5)));
    assert_eq!([tally.allocs, tally.reallocs, tally.bytes, tally.frees], [2, 1, 64, 0]);
    assert_eq!(bytes_of(&record), bytes);
}

#[test]
fn a_message_is_the_version_the_value_and_their_checksum() {
    assert_eq!(Outcome::ProbeWorks.encode(), [2, 3, 0x32, 0x8E, 0x7B, 0x5E]);
}

#[test]
fn the_progress_word_is_the_same_in_every_protocol() {
    use Step::*;
    for (step, code) in [Starting, Setup, BeforeCall, Call, AfterCall, Finishing].into_iter().zip(0..) {
        let progress = Progress { step, call: 5 };
        assert_eq!(progress.to_word(), 40 + code);
        assert_eq!(Progress::from_word(40 + code), Some(progress));
    }
    assert_eq!(Progress::from_word(7), None);
}
