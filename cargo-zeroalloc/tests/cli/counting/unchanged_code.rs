//! Measuring changes nothing: an allocation that the optimiser removes from an ordinary binary is
//! gone from the harness too, and one that it keeps is counted.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Output, Project, is_full_stress};

const CASES: [&str; 11] = [
    "local",
    "inline",
    "generic",
    "across",
    "across_inline",
    "across_generic",
    "across_opaque",
    "across_box",
    "zeroed",
    "pushed",
    "sized_at_run_time",
];

/// Makes the case that the first argument names as often as the second says.
fn ordinary_program() -> String {
    let arms: String =
        CASES.map(|case| format!("\"{case}\" => repeat(calls, |x| sim::{case}(x)),\n")).concat();
    format!(
        "use std::hint::black_box;
        #[inline(never)]
        fn repeat(calls: u32, case: impl Fn(u64) -> u64) {{
            (0..calls).for_each(|_| {{ black_box(case(black_box(9))); }})
        }}
        fn main() {{
            let words: Vec<_> = std::env::args().collect();
            let calls = words[2].parse().unwrap();
            match words[1].as_str() {{ {arms} _ => panic!() }}
        }}"
    )
}

/// Each case's allocations in 1000 calls of a binary that Cargo built without this tool.
fn independent_counts(project: &Project, profile: &str) -> [u64; CASES.len()] {
    let compiler = std::env::var("TARGET_CC").unwrap_or("cc".to_owned());
    let target = std::env::var("ZEROALLOC_TEST_TARGET").unwrap_or_default();
    Output::of(project.program(compiler).args(["-shared", "-fPIC", "tally.c", "-o", "tally.so"])).exits(0);
    Output::of(project.program("cargo").args(["build", "--profile", profile])).exits(0);
    let requests = |case: &str, calls: &str| -> u64 {
        let mut program = project.program(project.path(&format!("target/{target}/{profile}/sim")));
        let output = Output::of(program.args([case, calls]).env("LD_PRELOAD", "./tally.so")).exits(0);
        // An emulator first complains that it cannot load the library into itself.
        output.stderr.lines().last().unwrap().parse().unwrap()
    };
    CASES.map(|case| requests(case, "1000") - requests(case, "0"))
}

fn agrees_with_an_ordinary_binary(profile: &str) {
    let project = Project::fixture("elision");
    project.write("src/main.rs", ordinary_program());
    let expected = independent_counts(&project, profile);
    assert!(expected.contains(&0) && expected.contains(&1000), "the cases tell nothing apart: {expected:?}");

    let mut entries = format!("[defaults]\nprofile = \"{profile}\"\nbudget = \"none\"\n");
    // Each counter has a binary of its own, and a link under LTO takes seconds.
    let is_whole = profile == "release" || is_full_stress();
    let counters = if is_whole { &["libc", "rust"][..] } else { &["libc"] };
    for counter in counters {
        let mut add = |name: &str, keys: &str| {
            entries += &format!("[[entry]]\nname = \"{name} {counter}\"\ncounter = \"{counter}\"\n{keys}\n");
        };
        for case in CASES {
            add(case, &format!("call = \"sim::{case}\"\nargs = [\"9u64\"]"));
            if is_whole {
                add(
                    &format!("{case} expression"),
                    &format!("setup = \"let x = 9u64;\"\ncall = \"sim::{case}(x)\""),
                );
            }
        }
        for (name, function) in [("closure", "|x| 2.0 * x"), ("identity", "std::convert::identity")] {
            let setup = "setup = \"let x = vec![1.0; 64]; let mut y = x.clone();\"";
            add(
                name,
                &format!("{setup}\ncall = \"sim::map_into\"\nargs = [\"{function}\", \"&mut y\", \"&x\"]"),
            );
        }
    }
    let report = project.entries(&entries).check(&[]).exits(0);
    for counter in counters {
        let total = |name: &str| report.host(&format!("{name} {counter}")).allocs.total;
        assert_eq!(CASES.map(total), expected, "{counter}");
        if is_whole {
            assert_eq!(CASES.map(|case| total(&format!("{case} expression"))), expected, "{counter}");
        }
        assert_eq!((total("closure"), total("identity")), (0, 0));
    }
}

#[test]
fn counts_are_those_of_an_ordinary_binary_without_lto() {
    agrees_with_an_ordinary_binary("release");
}

#[test]
fn counts_are_those_of_an_ordinary_binary_with_thin_lto() {
    agrees_with_an_ordinary_binary("thin");
}

#[test]
fn counts_are_those_of_an_ordinary_binary_with_fat_lto() {
    agrees_with_an_ordinary_binary("fat");
}
