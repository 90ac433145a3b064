//! Lines, stacks, lifetimes and flame graphs.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Report, Site, assert_has};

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
setup = "let runs = std::fs::read(\"runs\").unwrap_or_default().len(); std::fs::write(\"runs\", vec![0; runs + 1])?;"
call = "(0..=runs).for_each(|_| sim::scratch(1))"
"#;

fn own_lines(site: &Site) -> Vec<String> {
    let own = site.stack.iter().filter(|frame| frame.file.as_deref() == Some("src/lib.rs"));
    own.map(|frame| format!("src/lib.rs:{}", frame.line.unwrap())).collect()
}

fn lines_are_right(project: &Project, report: &Report) {
    let line = |mark: &str| project.place_of("src/lib.rs", &format!("// {mark}"));
    let sites = |name| &report.entry(name).sites[..];
    for entry in report.entries.iter().filter(|entry| !["many", "unsteady"].contains(&entry.name.as_str())) {
        let sum = |figure: fn(&Site) -> u64| entry.sites.iter().map(figure).sum::<u64>();
        let totals = (entry.host().allocs.total, entry.host().bytes.total);
        assert_eq!((sum(|site| site.allocs), sum(|site| site.bytes)), totals, "{}", entry.name);
    }

    let [thrice, once] = sites("inlined") else { panic!("{:#?}", sites("inlined")) };
    assert_eq!((thrice.allocs, thrice.bytes, thrice.smallest, thrice.largest), (3000, 48_000, 8, 24));
    assert_eq!((once.allocs, once.bytes, once.function.as_str()), (1000, 100_000, "sim::innermost"));
    assert_eq!(own_lines(once), ["innermost", "middle", "outer, once"].map(line));
    assert_eq!(own_lines(thrice)[..3], ["innermost", "middle", "outer, thrice"].map(line));

    // Where a frame is gone, a site names the right line or none, and says why.
    assert_eq!(sites("tail call")[0].place(), line("relayed"));
    let hidden = [
        ("tail call to std", "sorted", "sorted"),
        ("left", "left_twin", "left twin"),
        ("right", "right_twin", "right twin"),
    ];
    for (name, function, mark) in hidden {
        let site = &sites(name)[0];
        let is_other_line = site.file.as_deref() == Some("src/lib.rs") && site.place() != line(mark);
        let is_explained = site.caveat.as_ref().is_some_and(|caveat| caveat.contains(function));
        assert!(!is_other_line && (site.place() == line(mark) || is_explained), "{site:#?}");
    }

    let [malloc, new] = sites("native") else { panic!("{:#?}", sites("native")) };
    assert_eq!((malloc.place(), malloc.bytes), (project.place_of("codec.cpp", "malloc(100)"), 100_000));
    assert_eq!(
        (new.place(), new.function.as_str()),
        (project.place_of("codec.cpp", "new int"), "codec::window(int)")
    );
    assert_eq!((own_lines(new), new.kind.as_str()), (vec![line("decode")], "c"));
}

#[test]
fn lines_are_right_under_fat_lto() {
    let project = Project::fixture("frames");
    lines_are_right(&project, &project.entries(ENTRIES).check(&["--profile", "fat"]).exits(1));
}

#[test]
fn sites_lifetimes_and_patterns_are_explained() {
    let project = Project::fixture("frames");
    let report = project.entries(ENTRIES).check(&[]).exits(1);
    lines_are_right(&project, &report);
    assert_has(&report.entry("many").notes[0], &["sampled", "200000 of 250000"]);
    assert_has(
        &report.entry("unsteady").notes[0],
        &["traced run differs", "4000 allocations", "against 2000"],
    );

    let explain = |args: &[&str], status| project.run(&[&["explain"], args].concat()).exits(status);
    let all: Report = explain(&["many", "--format=json"], 1).json();
    assert_eq!(all.entry("many").sites.iter().map(|site| site.allocs).sum::<u64>(), 250_000);

    explain(&["small"], 0).says(&[
        "never escapes",
        "`SmallVec`",
        "peak live bytes in one call: 4106 B",
        "(every call)",
    ]);
    explain(&["large"], 1).says(&["a reused scratch buffer"]);
    explain(&["hoard"], 1).says(&["never freed: this site holds 32000 B"]);
    explain(&["periodic"], 1).says(&["periodic, every 64 calls"]);
    explain(&["once"], 1).says(&["first at call 485 (once)"]);
    explain(&["doubling"], 1).says(&["(doubling"]);
    explain(&["start-up"], 0).says(&["first call: 2 allocations, 87 B"]);
    explain(&["start-up", "--first-call"], 0).says(&["first call: 1 allocation, 77 B in `sim::scratch`"]);
    explain(&["scratch"], 2).says(&["several names", "`small scratch`, `large scratch`"]);
    explain(&["tail call"], 1);

    let folded = explain(&["inlined"], 1).says(&["sim::middle at src/lib.rs", "in the standard library"]);
    assert!(!folded.stdout.contains("RawVec"));
    explain(&["inlined", "-v"], 1).says(&["RawVec"]);
    flame_graphs_are_to_scale(&project);
}

fn flame_graphs_are_to_scale(project: &Project) {
    let draw = |file, by| {
        project.run(&["explain", "inlined", "--flamegraph", file, "--by", by]).exits(1);
        project.read(file)
    };
    for (by, expected) in [("count", [1000, 3000]), ("bytes", [100_000, 48_000])] {
        let folded = draw("out.folded", by);
        let weight = |through_closure| -> u64 {
            let stacks = folded.lines().filter(|line| line.contains("{{closure}}") == through_closure);
            stacks.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
        };
        assert_eq!([weight(false), weight(true)], expected, "{folded}");
        assert_has(&folded, &["sim::outer;sim::middle;sim::innermost;"]);
    }
    let svg = draw("out.svg", "count");
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let frames =
        svg.descendants().filter(|node| node.has_tag_name("text") && node.text() == Some("sim::middle"));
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
