//! Feeds damaged input to the readers that this project wrote. Each may refuse it, and none may panic
//! or hang.

use crate::render::{self, Detail, Format};
use crate::report::compare::{self, Past};
use crate::report::{Report, merge, stored};
use clap::ValueEnum;
use fastrand::Rng;
use serde_json::Value;
use zeroalloc_harness::protocol::{Figures, Measurement, Outcome, Trace, TracedSite, Wire};

/// Seeded cases, and fifty times as many in the full stress run.
fn cases(quick: u64) -> impl Iterator<Item = Rng> {
    (0..if std::env::var_os("ZEROALLOC_FULL_STRESS").is_some() { 50 * quick } else { quick })
        .map(Rng::with_seed)
}

fn damage(bytes: &mut [u8], random: &mut Rng) {
    for _ in 0..random.usize(1..4) {
        let (start, fill) = (random.usize(..bytes.len()), [0, 0xFF, random.u8(..)][random.usize(..3)]);
        bytes[start..].iter_mut().take(random.usize(1..9)).for_each(|byte| *byte = fill);
    }
}

#[test]
fn a_damaged_outcome_is_refused() {
    let trace = Trace {
        sites: vec![TracedSite { stack: vec![1, 2, 3], ..TracedSite::default() }],
        ..Trace::default()
    };
    let measurement = Measurement {
        drew_seed: Some(true),
        figures: Figures::new(1, 5),
        own_allocator: false,
        settled: true,
        trace: Some(trace),
        device: None,
        undone: None,
        uncounted: None,
    };
    let whole = Outcome::Measured(measurement).encode();
    assert!((0..whole.len()).all(|length| Outcome::decode(&whole[..length]).is_none()));
    for mut random in cases(2000) {
        let mut bytes = whole.clone();
        damage(&mut bytes, &mut random);
        assert_eq!(Outcome::decode(&bytes).is_some(), bytes == whole);
        // Call records have no checksum, so the reader behind it must also bear anything.
        if let Some(outcome) = Outcome::take(&mut &bytes[1..]) {
            assert_eq!(Outcome::decode(&outcome.encode()), Some(outcome));
        }
    }
}

/// Gives some values an extreme of their own type, so that the report still parses.
fn distort(value: &mut Value, random: &mut Rng) {
    const NUMBERS: [u64; 5] = [0, 1, 1000, u32::MAX as u64, u64::MAX];
    const TEXTS: [&str; 5] = ["", "é🦀\n\t\u{0}", "a[n=", "::", "../\u{202e}"];
    match value {
        Value::Array(items) if random.u32(..100) == 0 => items.clear(),
        Value::Array(items) => items.iter_mut().for_each(|item| distort(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| distort(field, random)),
        Value::Number(_) if random.u32(..60) == 0 => *value = NUMBERS[random.usize(..NUMBERS.len())].into(),
        Value::String(_) if random.u32(..400) == 0 => *value = TEXTS[random.usize(..TEXTS.len())].into(),
        _ => {}
    }
}

/// Written by the first release, so this also shows that its reports still open.
const SAVED: &[u8] = include_bytes!("../../tests/fixtures/schema-1.json");

fn render_all(report: &Report) {
    for &format in Format::value_variants() {
        let text = render::render(report, format, Detail { explain: true, ..Detail::default() }).unwrap();
        assert!(!text.contains('\0'));
    }
}

#[test]
fn a_distorted_report_is_refused_or_merges_compares_and_renders() {
    let original = stored::parse(SAVED).unwrap();
    let mut accepted = 0;
    for mut random in cases(300) {
        let mut json: Value = serde_json::from_slice(SAVED).unwrap();
        distort(&mut json, &mut random);
        let Ok(mut report) = stored::parse(json.to_string().as_bytes()) else { continue };
        accepted += 1;
        compare::compare(&mut report, &Past::of_saved(original.clone(), &[]), |_| true);
        render_all(&merge::merge(vec![report]));
    }
    assert!(accepted > 30, "{accepted}");
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_damaged_binary_is_refused_or_explored() {
    use crate::binary::{self, Executable};
    use object::{Object, ObjectSection};
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("main.rs"), folder.path().join("main"));
    let catching = "fn main() {
        for word in std::env::args() { let _ = std::panic::catch_unwind(|| word.parse::<u8>().unwrap()); }
    }";
    std::fs::write(&source, catching).unwrap();
    let mut rustc = std::process::Command::new("rustc");
    assert!(
        rustc
            .args(["-Cprefer-dynamic", "-Cstrip=debuginfo", "-o"])
            .args([&program, &source])
            .status()
            .unwrap()
            .success()
    );
    let whole = std::fs::read(&program).unwrap();
    let file = object::File::parse(&*whole).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let mut explored = 0;
    for mut random in cases(300) {
        let mut bytes = whole.clone();
        (0..8).for_each(|_| damage(&mut bytes, &mut random));
        std::fs::write(&program, bytes).unwrap();
        let Ok(binary) = Executable::read(&program) else { continue };
        for _ in 0..20 {
            // Most of these start inside an instruction.
            let entry = text.address() + random.u64(..text.size());
            let body = binary::explore(&binary, entry, &Default::default(), &mut |_| true);
            assert!(body.values().flat_map(|block| &block.next).all(|next| body.contains_key(next)));
            explored += 1;
        }
    }
    assert!(explored > 200, "{explored}");
}
