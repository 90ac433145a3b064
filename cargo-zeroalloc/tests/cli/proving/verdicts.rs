//! Code whose verdict is known.

use super::{analysis, assert_verdicts_match_names, prove};
use crate::support::{Project, Report, Site, Verdict, is_full_stress, manifest, repository};

fn described(sites: &[Site]) -> Vec<(String, &str, Option<bool>)> {
    sites.iter().map(|site| (site.place(), &*site.cause, site.seen)).collect()
}

#[test]
fn each_verdict_is_right_and_names_its_lines() {
    let project = Project::fixture("proofs");
    let report = prove(&project, &[]).exits(2);
    assert_verdicts_match_names(&report);

    let line = |text| project.place_of("src/lib.rs", text);
    let sites = |name| described(&report.entry(name).sites);
    assert_eq!(sites("reachable: long input"), [(line("// the copy"), "clone", Some(false))]);
    assert_eq!(sites("reachable: spare capacity"), [(line("// the push"), "vec-growth", Some(false))]);
    assert_eq!(sites("reachable: tail call"), [(line("// the box"), "box-new", Some(false))]);
    let stack = &report.entry("reachable: jump table").sites[0].stack;
    let own: Vec<_> = stack.iter().filter_map(|frame| frame.function.strip_prefix("sim::")).collect();
    assert_eq!(own, ["boxing", "dispatch", "jump_table"]);

    let obstacles = |name| described(&analysis(report.entry(name)).obstacles);
    assert_eq!(obstacles("unknown: import"), [(line("// the import"), "foreign-function", None)]);
    assert_eq!(obstacles("unknown or reachable: cannot return")[0].1, "never-returns");

    for name in ["unknown: retpoline", "unknown: pushed return address", "unknown: context switch"] {
        assert_eq!(obstacles(name)[0].1, "unreadable-code");
    }

    prove(&project, &["proved:"]).exits(0);
    let with_panics = prove(&project, &["panics only", "--include-panics"]).exits(1);
    assert!(described(&with_panics.entries[0].sites).contains(&(line("// the index"), "panic", Some(false))));
}

#[test]
fn the_verdicts_hold_under_fat_lto() {
    assert_verdicts_match_names(&prove(&Project::fixture("proofs"), &["--profile=fat"]).exits(2));
}

#[test]
fn unoptimised_code_is_never_proved_wrongly_and_plain_code_still_is() {
    let report: Report = prove(&Project::fixture("proofs"), &["--profile=dev"]).exits(2);
    for entry in &report.entries {
        let is_provable = entry.name.starts_with("proved");
        assert_eq!(analysis(entry).verdict == Verdict::Proved, is_provable, "{}", entry.name);
    }
}

#[test]
fn the_verdicts_hold_at_a_fixed_address() {
    let project = Project::fixture("proofs");
    project.write(".cargo/config.toml", "build.rustflags = [\"-Crelocation-model=static\"]");
    // Such a binary's jump tables hold addresses, and one without a bounds check has no known end.
    let mut entries = project.read("zeroalloc.toml").replace(": jump table", " or unknown: jump table");
    // Nor can a pointer in its data be told from a number, so one that is not constant is not followed.
    for name in ["reachable: writable", "reachable: nearby", "proved: pointer", "reachable: vtable"] {
        entries = entries.replace(name, &format!("unknown:{}", name.split_once(':').unwrap().1));
    }
    // The quick form keeps the entries that call through an address, which such a binary stores differently.
    let reads_an_address =
        |row: &str| ["table", "pointer", "format", "import"].iter().any(|word| row.contains(word));
    let is_kept = |line: &&str| !line.contains("{ name =") || reads_an_address(line) || is_full_stress();
    let entries = Vec::from_iter(entries.lines().filter(is_kept)).join("\n");
    assert_verdicts_match_names(&prove(project.entries(&entries), &[]).exits(2));
}

#[test]
fn an_inlined_allocator_is_still_an_allocator() {
    let project = Project::library(
        "bump::install!();\npub fn rare(n: usize) -> usize { if n == usize::MAX { *std::hint::black_box(Box::new(n)) } else { n } }\n\
         pub fn clear(slot: &mut Option<Box<u8>>) { *slot = None }\n",
    );
    project.beside("bump").copy_from(&repository().join("cargo-zeroalloc/tests/fixtures/bump"));
    let more =
        "[dependencies]\nbump.path = \"../bump\"\n[profile.fat]\ninherits = \"release\"\nlto = \"fat\"\n";
    project.write("Cargo.toml", manifest("sim") + more).entries(
        r#"entry = [
            { name = "reachable: outside", call = "sim::rare(iteration)" },
            { name = "reachable: inside", module = "crate", call = "rare(iteration)" },
            { name = "reachable: free", setup = "let mut slot = None;", call = "sim::clear(&mut slot)", budget = { frees = 0 } },
            { name = "proved: nothing", call = "iteration + 1" },
        ]"#,
    );
    for profile in ["--profile=release", "--profile=fat"] {
        // An entry with `module` is linked by itself, which takes seconds under LTO.
        let is_whole = profile.ends_with("release") || is_full_stress();
        let filters = if is_whole { &[][..] } else { &["outside", "free", "nothing"] };
        let report = prove(&project, &[&[profile], filters].concat()).exits(1);
        assert_verdicts_match_names(&report);
        let free = (project.place_of("src/lib.rs", "*slot = None"), "drop", Some(false));
        assert_eq!(described(&report.entry("reachable: free").sites), [free]);
    }
}

#[test]
fn published_crates_are_proved() {
    let project = Project::fixture("published");
    let report = prove(&project, &["--locked"]).exits(0);
    assert_eq!(report.entries.iter().filter(|entry| entry.verdict == Some(Verdict::Proved)).count(), 7);
    if !is_full_stress() {
        return;
    }
    let unoptimised = ["--locked", "--profile=dev", "itoa", "httparse", "arrayvec", "base64"];
    assert_eq!(prove(&project, &unoptimised).exits(0).entries.len(), 4);
}
