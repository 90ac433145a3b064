//! An archive runs where there is no toolchain or checkout, and a bad one is refused.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Output, Project, Report};
use std::io::Read;

const ENTRIES: &str = r#"
[[entry]]
name = "make"
setup = 'let length = std::fs::read("data/input.txt")?.len();'
call = "sim::make(length)"

[[entry]]
name = "private"
module = "crate"
counter = "rust"
call = "double(iteration)"

[[entry]]
name = "typo"
call = "sim::mkae(1)"
"#;

/// The tool alone: no Cargo, no rustc, no variable.
fn bare(runner: &Project, args: &[&str]) -> Output {
    Output::of(runner.command(args).env_clear().env("TMPDIR", runner.path("tmp")))
}

#[test]
fn a_moved_archive_runs_and_a_bad_one_is_refused() {
    let runner = Project::named("a runner");
    std::fs::create_dir(runner.path("tmp")).unwrap();
    let builder = Project::library(
        "pub fn make(n: usize) -> Vec<u8> {\n    vec![1; n]\n}\nfn double(n: usize) -> usize { 2 * n }\n",
    );
    builder.entries(ENTRIES).write("data/input.txt", "eleven byte");
    let output = runner.path("good");
    let archive =
        |more: &[&str]| builder.run(&[&["archive", "--output", output.to_str().unwrap()], more].concat());
    archive(&["--include", "absent"]).exits(2).says(&["could not include absent"]);
    archive(&["--include", "data"])
        .exits(2)
        .says(&["cannot find function `mkae`", "holds the other entries"]);
    drop(builder);

    let report: Report = bare(&runner, &["check", "--archive=good", "--format=json"]).exits(2).json();
    assert_eq!((report.host("make").bytes.max, report.host("private").allocs.total), (11, 0));
    report.assert_error("typo", &["mkae"]);
    bare(&runner, &["explain", "make", "--archive=good"]).exits(1).says(&[
        "src/lib.rs:2",
        "vec![1; n]",
        "with-capacity",
    ]);
    bare(&runner, &["bench", "private", "--archive=good", "--time=0"]).exits(0).says(&["median"]);
    bare(&runner, &["check", "--archive=good", "--profile=dev"]).exits(2).says(&["cannot be used with"]);

    bad_archives_are_refused(&runner, &std::fs::read(runner.path("good")).unwrap());
    assert_eq!(std::fs::read_dir(runner.path("tmp")).unwrap().count(), 0);
}

fn bad_archives_are_refused(runner: &Project, good: &[u8]) {
    let refuses = |bytes: &[u8], cause: &str| {
        bare(runner.write("bad", bytes), &["check", "private", "--archive=bad"]).exits(2).says(&[cause]);
    };
    for length in [0, 100, good.len() / 2, good.len() - 1] {
        refuses(&good[..length], "cut short");
    }
    let mut flipped = good.to_vec();
    flipped[good.len() / 2] ^= 1;
    refuses(&flipped, "cannot use bad as an archive");

    let mut manifest = String::new();
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(good));
    tar.entries().unwrap().next().unwrap().unwrap().read_to_string(&mut manifest).unwrap();
    refuses(&packed(&manifest.replace("\"format\":2", "\"format\":3"), None), "upgrade cargo-zeroalloc");
    refuses(&packed(&manifest.replace(std::env::consts::ARCH, "s390x"), None), "was built for s390x");
    refuses(
        &packed(&manifest, Some(("files/../../escaped", tar::EntryType::Regular))),
        "not a plain file inside it",
    );
    refuses(&packed(&manifest, Some(("files/link", tar::EntryType::Symlink))), "not a plain file inside it");
}

fn packed(manifest: &str, extra: Option<(&str, tar::EntryType)>) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let first = ("zeroalloc-archive.json", tar::EntryType::Regular);
    for ((name, kind), content) in [(first, manifest)].into_iter().chain(extra.map(|extra| (extra, ""))) {
        let mut header = tar::Header::new_gnu();
        // The builder's own way to set a name refuses `..`.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}
