//! Flags, profiles, wrappers and toolchains apply as in the user's own builds.

use super::{WORK, WORK_INSIDE, assert_each_call, check_with_env, places, reserving};
use crate::support::{Output, Project, manifest};

#[test]
fn profiles_that_abort_strip_or_split_debug_information_keep_their_sites() {
    let profiles = r#"
        [profile.release]
        panic = "abort"
        strip = true
        lto = "thin"
        [profile.packed]
        inherits = "dev"
        split-debuginfo = "packed"
    "#;
    let project = Project::library(&reserving("if cfg!(panic = \"abort\") { 1 } else { 2 }"));
    project.write("Cargo.toml", manifest("sim") + profiles).entries(
        r#"
        defaults = { budget = "none" }
        entry = [
            { name = "abort", call = "sim::work()" },
            { name = "abort, with dev-dependencies", call = "sim::work()", dev-dependencies = true },
            { name = "panic", call = "assert!(iteration < 3, \"too far\")" },
            { name = "packed", module = "crate", call = "work()", profile = "packed" },
        ]
        "#,
    );
    let flags = if cfg!(target_os = "linux") { "-Clink-arg=-s -Clink-args=-Wl,--strip-all" } else { "" };
    let report = check_with_env(&project, &[("RUSTFLAGS", flags)]).exits(2);
    // Cargo builds for tests with unwinding, whatever the profile says.
    for (name, bytes) in [("abort", 1), ("abort, with dev-dependencies", 2), ("packed", 2)] {
        assert_each_call(&report, name, 1, bytes);
        assert_eq!(places(&report, name), ["src/lib.rs:1"], "{name}");
    }
    report.assert_error("panic", &["panicked", "too far"]);
}

#[test]
fn remapped_paths_reach_the_program_but_not_the_sites() {
    let project = Project::empty();
    project
        .write("main/Cargo.toml", manifest("sim") + "[dependencies]\nhelper.path = \"../helper\"\n")
        .write("main/src/lib.rs", reserving("file!().len()"))
        .write("helper/Cargo.toml", manifest("helper"))
        .write("helper/src/lib.rs", reserving("file!().len()"))
        .write(
            "main/zeroalloc.toml",
            format!("{WORK}{WORK_INSIDE}[[entry]]\nname = \"helper\"\ncall = \"helper::work()\"\nbudget = \"none\""),
        );
    let flags = format!("--remap-path-prefix\x1f{}=/build", project.root().display());
    let mut command = project.command(&["check", "--format=json", "--config-file=main/zeroalloc.toml"]);
    let output = Output::of(command.env("CARGO_ENCODED_RUSTFLAGS", flags));
    let report = output.exits(0).json();
    for (name, seen, place) in [
        ("work", "src/lib.rs", "src/lib.rs:1"),
        ("inside", "src/lib.rs", "src/lib.rs:1"),
        ("helper", "/build/helper/src/lib.rs", "../helper/src/lib.rs:1"),
    ] {
        assert_each_call(&report, name, 1, seen.len() as u64);
        assert_eq!(places(&report, name), [place], "{name}");
    }
}

#[cfg(unix)]
#[test]
fn the_users_own_wrappers_still_wrap_every_crate() {
    let size = "cfg!(outer) as usize + 10 * cfg!(inner) as usize";
    let project = Project::library(&reserving(format!("{size} + helper::SIZE")));
    let wrapper = |name| format!("echo \"$@\" >> \"$0.log\"\nexec \"$@\" --cfg {name}");
    super::write_script(&project, "tools/outer", &wrapper("outer"));
    super::write_script(&project, "tools/inner", &wrapper("inner"));
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nhelper.path = \"helper\"\n")
        .write("helper/Cargo.toml", manifest("helper"))
        .write("helper/src/lib.rs", format!("pub const SIZE: usize = 100 * ({size});"))
        .write(".cargo/config.toml", "[build]\nrustc-workspace-wrapper = \"tools/inner\"\n")
        .entries(&format!("{WORK}{WORK_INSIDE}"));
    let outer = project.path("tools/outer");
    let report = check_with_env(&project, &[("RUSTC_WRAPPER", outer.to_str().unwrap())]).exits(0);
    // The helper is no workspace member, so only the outer wrapper sees it.
    assert_each_call(&report, "work", 1, 111);
    assert_each_call(&report, "inside", 1, 111);
    crate::support::assert_has(
        &project.read("tools/outer.log"),
        &["--crate-name helper", "--crate-name sim", "--edition=2021"],
    );
}

#[cfg(unix)]
#[test]
fn the_toolchain_file_chooses_the_compiler() {
    let project = Project::library(&reserving("if cfg!(pinned) { 2 } else { 1 }"));
    let rustup = project.program("rustup").arg("--version").output();
    assert!(rustup.is_ok(), "this test needs rustup, which is what reads rust-toolchain.toml");
    let sysroot = Output::of(project.program("rustc").arg("--print=sysroot")).exits(0).stdout;
    let sysroot = sysroot.trim();
    super::write_script(
        &project,
        "pinned/bin/rustc",
        &format!("exec '{sysroot}/bin/rustc' \"$@\" --cfg pinned"),
    );
    super::write_script(&project, "pinned/bin/cargo", &format!("exec '{sysroot}/bin/cargo' \"$@\""));
    project
        .write("pinned/lib/empty", "")
        .write("rust-toolchain.toml", format!("[toolchain]\npath = {:?}\n", project.path("pinned")))
        .entries(WORK);
    let mut command = project.command(&["check", "--format=json"]);
    command.env_remove("RUSTUP_TOOLCHAIN").env_remove("CARGO").env_remove("RUSTC");
    assert_each_call(&Output::of(&mut command).exits(0).json(), "work", 1, 2);
}

#[cfg(unix)]
#[test]
fn a_crate_whose_files_cannot_be_listed_is_not_left_unwatched() {
    // The unit test's call is clean. The integration test's allocates, in the library that the wrapper hinders.
    let project = Project::library(
        "pub fn fill(bytes: usize) { std::hint::black_box(vec![1u8; bytes]); }\n#[test] fn clean() { fill(0) }",
    );
    let hinder = r#"case "$* " in *--test*) ;; *--emit[=\ ]dep-info\ *) echo 'no listing' >&2; exit 1;; esac; exec "$@""#;
    super::write_script(&project, "wrapper", hinder);
    project
        .write("tests/loud.rs", "#[test] fn loud() { sim::fill(8) }")
        .entries("entry = [{ name = 'fill', watch = 'fill' }]");
    let report = check_with_env(&project, &[("RUSTC_WRAPPER", project.path("wrapper").to_str().unwrap())]);
    report.exits(2).assert_error("fill", &["could not list this crate's files", "no listing"]);
}
