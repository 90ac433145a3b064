//! Lines, stacks, lifetimes and flame graphs.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Output, Project, Report, Site, assert_has};
use std::sync::LazyLock;

pub const ENTRIES: &str = r#"
[[entry]]
name = "inlined"
call = "sim::outer(100)"

[[entry]]
name = "tail call"
call = "sim::relay(10)"

[[entry]]
name = "tail call to std"
setup = "let mut values = vec![0; 2000];"
call = "sim::sorted(&mut values)"

[[entry]]
name = "left"
call = "sim::left_twin(1)"

[[entry]]
name = "right"
call = "sim::right_twin(1)"

[[entry]]
name = "native"
call = "sim::decode()"

[[entry]]
name = "small scratch"
call = "sim::scratch(4096)"
budget = { allocs = 2 }

[[entry]]
name = "large scratch"
call = "sim::scratch(4097)"

[[entry]]
name = "hoard"
setup = "let mut kept = Vec::with_capacity(2000);"
call = "sim::hoard(&mut kept)"

[[entry]]
name = "periodic"
call = "if iteration % 64 == 0 { sim::scratch(1) }"

[[entry]]
name = "once"
call = "if iteration == 500 { sim::scratch(1) }"

[[entry]]
name = "doubling"
setup = "let mut log = Vec::new();"
call = "log.push(iteration)"

[[entry]]
name = "start-up"
call = "if iteration == 0 { sim::scratch(77) }"

[[entry]]
name = "many"
call = "(0..125).for_each(|_| sim::scratch(1))"

[[entry]]
name = "unsteady"
setup = '''
    let runs = std::fs::read("runs").unwrap_or_default().len();
    std::fs::write("runs", vec![0; runs + 1])?;
'''
call = "(0..=runs).for_each(|_| sim::scratch(1))"
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::fixture("frames").shared();
    project.entries(ENTRIES);
    project
});

static RELEASE: LazyLock<Report> = LazyLock::new(|| PROJECT.check(&[]).exits(1));

static FAT_LTO: LazyLock<Report> =
    LazyLock::new(|| Project::fixture("frames").entries(ENTRIES).check(&["--profile", "fat"]).exits(1));

/// Runs the assertions on each profile's report. The output of a failure ends with that profile's name.
fn with_each_profile(assertions: impl Fn(&Report)) {
    for (profile, report) in [("release", &RELEASE), ("fat", &FAT_LTO)] {
        println!("profile {profile}");
        assertions(report);
    }
}

fn explain(args: &[&str]) -> Output {
    PROJECT.run(&[&["explain"], args].concat())
}

/// `file:line` of the line that ends in this mark.
fn line(mark: &str) -> String {
    PROJECT.place_of("src/lib.rs", &format!("// {mark}"))
}

/// The frames of a site's stack that are in the fixture's library.
fn own_lines(site: &Site) -> Vec<String> {
    let own = site.stack.iter().filter(|frame| frame.file.as_deref() == Some("src/lib.rs"));
    own.map(|frame| format!("src/lib.rs:{}", frame.line.unwrap())).collect()
}

#[test]
fn sites_add_up_to_the_entrys_figures() {
    with_each_profile(|report| {
        let inexact = ["many", "unsteady"];
        for entry in report.entries.iter().filter(|entry| !inexact.contains(&entry.name.as_str())) {
            let sum = |figure: fn(&Site) -> u64| entry.sites.iter().map(figure).sum::<u64>();
            let totals = (entry.host().allocs.total, entry.host().bytes.total);
            assert_eq!((sum(|site| site.allocs), sum(|site| site.bytes)), totals, "{}", entry.name);
        }
    });
}

#[test]
fn inlined_functions_keep_their_frames() {
    with_each_profile(|report| {
        let sites = &report.entry("inlined").sites;
        let [thrice, once] = &sites[..] else { panic!("{sites:#?}") };
        assert_eq!((thrice.allocs, thrice.bytes, thrice.smallest, thrice.largest), (3000, 48_000, 8, 24));
        assert_eq!((once.allocs, once.bytes, once.function.as_str()), (1000, 100_000, "sim::innermost"));
        assert_eq!(own_lines(once), ["innermost", "middle", "outer, once"].map(line));
        assert_eq!(own_lines(thrice)[..3], ["innermost", "middle", "outer, thrice"].map(line));
    });
}

#[test]
fn a_tail_call_keeps_the_allocating_line() {
    with_each_profile(|report| {
        assert_eq!(report.entry("tail call").sites[0].place(), line("relayed"));
        assert_eq!(report.entry("tail call to std").sites[0].place(), line("sorted"));
    });
}

/// The compiler folds the twins into one function, and chooses whose debug information survives.
#[test]
fn of_two_folded_functions_one_has_its_line_and_the_other_says_why_it_has_none() {
    with_each_profile(|report| {
        let mut twins = ["left", "right"].map(|side| (side, &report.entry(side).sites[0]));
        twins.sort_by_key(|(_, site)| site.line.is_none());
        let [(kept_side, kept), (folded_side, folded)] = twins;
        assert_eq!((kept.place(), &kept.caveat), (line(&format!("{kept_side} twin")), &None));
        assert_eq!((&folded.file, folded.line), (&None, None), "{folded:#?}");
        assert!(folded.function.ends_with(&format!("{folded_side}_twin")), "{folded:#?}");
        assert_has(folded.caveat.as_ref().unwrap(), &["left_twin", "right_twin", "same machine code"]);
    });
}

#[test]
fn sites_in_cpp_have_their_lines_and_their_rust_callers() {
    with_each_profile(|report| {
        let sites = &report.entry("native").sites;
        let [malloc, new] = &sites[..] else { panic!("{sites:#?}") };
        assert_eq!((malloc.place(), malloc.bytes), (PROJECT.place_of("codec.cpp", "malloc(100)"), 100_000));
        assert_eq!(new.place(), PROJECT.place_of("codec.cpp", "new int"));
        assert_eq!((new.function.as_str(), new.kind.as_str()), ("codec::window(int)", "c"));
        assert_eq!(own_lines(new), [line("decode")]);
    });
}

#[test]
fn check_samples_many_allocations_and_explain_traces_them_all() {
    assert_has(&RELEASE.entry("many").notes[0], &["sampled", "200000 of 250000"]);
    let all: Report = explain(&["many", "--format=json"]).exits(1).json();
    assert_eq!(all.entry("many").sites.iter().map(|site| site.allocs).sum::<u64>(), 250_000);
}

#[test]
fn a_traced_run_that_differs_from_the_counted_one_is_noted() {
    let note = &RELEASE.entry("unsteady").notes[0];
    assert_has(note, &["traced run differs", "4000 allocations", "against 2000"]);
}

#[test]
fn the_remedy_for_a_temporary_depends_on_its_size() {
    let small = explain(&["small"]).exits(0);
    small.says(&[
        "freed within the same call",
        "a stack array",
        "peak live bytes in one call: 4106 B",
        "(every call)",
    ]);
    let large = explain(&["large"]).exits(1).says(&["Keep one buffer"]);
    assert!(!large.stdout.contains("stack array"), "{}", large.stdout);
}

#[test]
fn a_site_that_never_frees_shows_what_it_holds() {
    explain(&["hoard"]).exits(1).says(&["this site holds 32000 B more", "unbounded growth"]);
}

#[test]
fn the_pattern_of_allocating_calls_is_named() {
    explain(&["periodic"]).exits(1).says(&["periodic, every 64 calls"]);
    explain(&["once"]).exits(1).says(&["first at call 485 (once)"]);
    explain(&["doubling"]).exits(1).says(&["(doubling"]);
}

#[test]
fn the_first_call_is_summed_up_and_explained_on_request() {
    explain(&["start-up"]).exits(0).says(&["first call: 2 allocations, 87 B"]);
    let explained = explain(&["start-up", "--first-call"]).exits(0);
    explained.says(&["first call: 1 allocation, 77 B in `sim::scratch`"]);
}

#[test]
fn a_name_must_be_whole_or_part_of_only_one() {
    explain(&["scratch"]).exits(2).says(&["several names", "`small scratch`, `large scratch`"]);
    explain(&[]).exits(2).says(&["give its name", "`small scratch`"]);
    explain(&["tail call"]).exits(1).says(&["sim::relayed"]);
}

#[test]
fn the_standard_library_is_folded_unless_verbose() {
    let folded =
        explain(&["inlined"]).exits(1).says(&["sim::middle at src/lib.rs", "in the standard library"]);
    assert!(!folded.stdout.contains("RawVec"));
    explain(&["inlined", "-v"]).exits(1).says(&["RawVec"]);
}

/// The flame graph of the entry `inlined`, in the format that the file's name asks for.
fn flame_graph(file: &str, by: &str) -> String {
    explain(&["inlined", "--flamegraph", file, "--by", by]).exits(1);
    PROJECT.read(file)
}

#[test]
fn folded_stacks_are_weighted_by_count_or_bytes() {
    for (by, expected) in [("count", [1000, 3000]), ("bytes", [100_000, 48_000])] {
        let folded = flame_graph("out.folded", by);
        let weight = |through_closure| -> u64 {
            let stacks = folded.lines().filter(|line| line.contains("{{closure}}") == through_closure);
            stacks.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
        };
        assert_eq!([weight(false), weight(true)], expected, "{folded}");
        assert_has(&folded, &["sim::outer;sim::middle;sim::innermost;"]);
    }
}

#[test]
fn a_flame_graph_is_to_scale() {
    let svg = flame_graph("out.svg", "count");
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let frames = svg.descendants().filter(|node| node.has_tag_name("text") && node.text() == Some("middle"));
    let widths: Vec<_> = frames.map(|text| text.parent().unwrap().attribute("width").unwrap()).collect();
    assert_eq!(widths, ["25.0000%", "75.0000%"]);
}

#[test]
fn an_allocation_that_only_the_profile_causes_is_recognised() {
    let project = Project::library("pub fn sum(x: usize) -> usize { vec![x, x + 1, x + 2].iter().sum() }");
    project.entries("[[entry]]\nname = \"sum\"\ncall = \"sim::sum(iteration)\"\nprofile = \"dev\"");
    project.run(&["check"]).exits(1).says(&["profile `dev` does not optimise", "src/lib.rs:1"]);
    project.run(&["explain", "sum"]).exits(1).says(&["allocates only without optimisation"]);
}
