//! `check --call` and `check --watch`, with no file.

use super::LIBRARY;
use crate::support::Project;

#[test]
fn a_call_is_measured_without_a_file() {
    let project = Project::library(LIBRARY);
    let setup = "let text = \"a\\\"'\";\nlet count = text.len() // three";
    let report =
        project.check(&["--call", "boxes(count);", "--setup", setup, "--prelude", "use sim::*"]).exits(1);
    assert_eq!(report.host("call").allocs.total, 3000);
    assert!(!project.path("zeroalloc.toml").exists());

    project.entries("not even TOML");
    let report = project.check(&["--call", "three()", "--module", "crate::inner"]).exits(1);
    assert_eq!(report.host("call").allocs.max, 3);
    project.check(&["--call", "sim::boxes(n)", "--each", "let n = 0"]).exits(0);
    project
        .run(&["check", "--call", "Box::new(1)"])
        .exits(1)
        .says(&["| --call \"Box::new(1)\"\n  |         ^"]);
    project.check(&["--call", "\"x\".parse::<u8>()", "--returns", "any"]).exits(0);
}

#[test]
fn mistakes_with_watch_are_named_before_any_build() {
    let project = Project::library("compile_error!(\"never built\");");
    let cases: &[(&[&str], &str)] = &[
        (&["check", "--run", "test"], "--watch"),
        (&["explain", "step", "--run", "test"], "`--run` needs `--watch`"),
        (&["check", "--realtime"], "`--realtime` needs `--watch` or `--call`"),
        (&["explain", "step", "--watch", "f"], "cannot be used with"),
        (&["check", "--watch", "f", "--run", "test", "--call", "f()"], "cannot be used with"),
        (&["check", "--watch", "f", "--archive", "a.tar"], "cannot be used with"),
        (&["check", "--archive", "a.tar", "--realtime"], "cannot be used with"),
        (&["prove", "--archive", "a.tar", "--warmup=0"], "cannot be used with"),
        (&["check", "--archive", "a.tar", "--setup=a()"], "`--setup` has no effect beside `--archive`"),
        (
            &["--config-file=b", "check", "--archive=a.tar"],
            "`--config-file` has no effect beside `--archive`",
        ),
        (&["--config-file=b", "check", "--watch= "], "`--config-file` has no effect beside `--watch`"),
        (&["check", "--release"], "`release` is the default profile"),
        (&["check", "--watch", "f", "--test"], "--call"),
        (&["check", "--watch", "f", "--run", "test", "--setup", "a()"], "`setup` needs `call`"),
        (&["check", "--watch", " "], "`watch` is empty"),
        (&["explain", "--watch", "f", "--run", "nextest run"], "write `test` for `nextest run`"),
        (&["prove", "--watch", "f", "--run", "test --doc"], "documentation tests"),
        (&["check", "--call", "f()", "--test", "--example", "e"], "name two targets"),
    ];
    for (args, cause) in cases {
        project.run(args).exits(2).says(&[cause]);
    }
    project.entries("[[entry]]\nname = 'step'\ncall = 'sim::step()'");
    project.run(&["check", "--only=step"]).exits(2).says(&["no entry runs any"]);
    project.check(&["--watch", "A::f", "--run", "build"]).exits(2).assert_error("A::f", &["not `build`"]);
}

#[test]
fn mistakes_are_named() {
    let project = Project::library(LIBRARY);
    let unclosed = "| --call \"sim::boxes(1\"\n  |                   ^\n";
    project.run(&["check", "--call", "sim::boxes(1"]).exits(2).says(&["`(` is never closed", unclosed]);
    let unknown = "| --call \"crate::nothing(é)\"\n  |                ^^^^^^^";
    let arguments = ["check", "--test", "--setup", "let é = 1;", "--call", "crate::nothing(é)"];
    project.run(&arguments).exits(2).says(&["cannot find function `nothing`", unknown]);
    let in_second_line = ["check", "--setup", "let a = 1;\nlet b = (;", "--call", "f()"];
    let said = project.run(&in_second_line).exits(2).says(&["| let b = (;\""]);
    assert!(!(said.stdout + &said.stderr).contains("\"\""));
    project.run(&["check", "--call", "sim::boxes"]).exits(2).says(&["nothing would be called"]);
    let moved = project.run(&["check", "--setup", "let v = vec![1u8];", "--call", "drop(v)"]).exits(2);
    assert!(moved.stdout.contains("E0382") && !moved.stdout.contains("__zeroalloc"), "{}", moved.stdout);
    project.run(&["check", "--setup", "let n = 1;"]).exits(2).says(&["--call"]);
}

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#[test]
fn realtime_forbids_a_free_and_the_command_that_repeats_a_test_keeps_it() {
    let project = Project::library(
        "pub fn retire(old: Vec<u8>) { drop(std::hint::black_box(old)) }\n#[test] fn once() { retire(vec![1]) }",
    );
    let report = project.check(&["--watch", "retire", "--realtime"]).exits(1);
    let entry = report.entry("retire");
    assert_eq!(Vec::from_iter(entry.violations.iter().map(|violation| &violation.budget)), ["frees"]);
    crate::support::assert_has(&entry.tests[0].command, &["--watch retire", " --realtime"]);
}
