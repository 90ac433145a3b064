//! Caches, reports and archives that something else has spoilt.

use super::{assert_measured, assert_measured_or_refused, failing, rounds, source};
use crate::support::{Output, Project, Report};
use fastrand::Rng;
use std::path::{Path, PathBuf};

fn spoil(file: &Path, random: &mut Rng) {
    let mut bytes = std::fs::read(file).unwrap();
    let start = random.usize(..=bytes.len());
    match random.u8(..3) {
        0 => bytes.truncate(start),
        1 => bytes[start..].iter_mut().take(4096).for_each(|byte| *byte = 0),
        // A wrong digit leaves most formats well formed.
        _ => bytes
            .iter_mut()
            .skip(start)
            .filter(|byte| byte.is_ascii_digit())
            .take(8)
            .for_each(|digit| *digit ^= 1),
    }
    std::fs::write(file, bytes).unwrap();
}

#[test]
fn a_damaged_cache_never_changes_a_figure() {
    let (project, mut random) = (failing(1), Rng::with_seed(2));
    project.write("src/lib.rs", source(2));
    let check = || project.check(&["--base=HEAD"]).0;
    assert_measured(check(), 2);
    for _ in 0..rounds(3, 150) {
        let files = walkdir::WalkDir::new(project.path("target")).sort_by_file_name().into_iter().flatten();
        let files: Vec<PathBuf> =
            files.filter(|file| file.file_type().is_file()).map(|file| file.into_path()).collect();
        let spoilt: Vec<_> = files.iter().filter(|_| random.u8(..5) == 0).collect();
        spoilt.iter().for_each(|file| spoil(file, &mut random));
        let output = check();
        if output.status == Some(1) {
            let base = output.json::<Report>().entries.remove(0).base.and_then(|base| base.host);
            assert!(
                base.as_ref().is_none_or(|host| (host.allocs.total, host.bytes.total) == (1000, 1000)),
                "{base:?}"
            );
        }
        if !assert_measured_or_refused(output, 2) {
            assert_measured(project.check(&["--base=HEAD", "--rebuild"]).0, 2);
        }
    }
}

#[test]
fn a_damaged_report_or_archive_never_passes() {
    let (project, mut random) = (failing(3), Rng::with_seed(3));
    project.run(&["check", "--report=whole.json"]).exits(1);
    project.run(&["archive", "--output=whole.archive"]).exits(0);
    let mut with_spoilt = |file, args: &[&str]| -> Output {
        std::fs::copy(project.path(file), project.path("spoilt")).unwrap();
        spoil(&project.path("spoilt"), &mut random);
        project.run(args)
    };
    for _ in 0..rounds(6, 200) {
        assert_measured_or_refused(
            with_spoilt("whole.archive", &["check", "--format=json", "--archive=spoilt"]),
            3,
        );
        let rendered = with_spoilt("whole.json", &["report", "spoilt"]);
        assert!(
            rendered.status == Some(1) || rendered.stderr.contains("cannot use spoilt as a report"),
            "{}",
            rendered.stderr
        );
    }
}

#[test]
#[ignore = "compiles the harness twice"]
fn a_counter_outlasts_the_loss_of_the_harness_that_it_was_compiled_against() {
    let (project, cache) = (Project::library(&source(4)), tempfile::tempdir().unwrap());
    project.entries("[[entry]]\nname = 'make'\ncall = 'sim::make()'\ncounter = 'rust'");
    let check = || {
        let mut command = project.command(&["check", "--format=json", "--rebuild"]);
        command.env("ZEROALLOC_CACHE_DIR", cache.path());
        command
    };
    // This variable changes the bytes that rustc writes.
    assert_measured(Output::of(check().env("RUSTC_BOOTSTRAP", "1")), 4);
    let mut folders = walkdir::WalkDir::new(cache.path()).max_depth(2).into_iter().flatten();
    std::fs::remove_dir_all(folders.find(|folder| folder.file_name() == "harness").unwrap().path()).unwrap();
    assert_measured(Output::of(check().env_remove("RUSTC_BOOTSTRAP")), 4);
}
