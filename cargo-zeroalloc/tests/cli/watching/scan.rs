//! `scan`, and the entries that `scan --write` adds.

use crate::support::{Output, Project, assert_has, manifest};
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Deserialize)]
pub struct Scan {
    pub schema: u32,
    pub tests_run: u64,
    pub functions: Vec<Function>,
    pub unwatched: Vec<Unwatched>,
    pub failures: Vec<Failure>,
    pub written: Vec<Written>,
}

#[derive(Deserialize)]
pub struct Function {
    function: String,
    file: String,
    line: u32,
    pub finding: String,
    calls: u64,
    allocating_calls: u64,
    allocs: u64,
}

#[derive(Deserialize)]
pub struct Unwatched {
    pub function: String,
    pub errors: Option<String>,
}

#[derive(Deserialize)]
pub struct Failure {
    pub name: String,
    pub target: String,
    pub output: String,
}

#[derive(Deserialize)]
pub struct Written {
    name: String,
    watch: String,
}

impl Scan {
    #[track_caller]
    fn function(&self, path: &str) -> &Function {
        self.functions.iter().find(|found| found.function == path).unwrap()
    }

    /// The finding, the calls, the allocating calls and the allocations.
    #[track_caller]
    fn figures(&self, path: &str) -> (&str, u64, u64, u64) {
        let Function { finding, calls, allocating_calls, allocs, .. } = self.function(path);
        (finding, *calls, *allocating_calls, *allocs)
    }

    fn entries(&self) -> Vec<(&str, &str)> {
        self.written.iter().map(|entry| (entry.name.as_str(), entry.watch.as_str())).collect()
    }
}

/// How many entries the file has. All must pass, without a warning.
#[track_caller]
pub fn passing_entries(project: &Project, args: &[&str]) -> usize {
    #[derive(Deserialize)]
    struct Checked {
        entries: Vec<serde::de::IgnoredAny>,
    }
    let output = project.check(&[&["--deny-warnings"], args].concat()).0;
    output.exits(0).json::<Checked>().entries.len()
}

/// It never has a zeroalloc.toml. A test that writes names a file of its own.
static SIM: LazyLock<Project> = LazyLock::new(|| Project::fixture("scanned").shared());

fn scan(args: &[&str]) -> Output {
    SIM.run(&[&["scan", "--format", "json"], args].concat())
}

#[test]
fn each_function_has_its_calls_and_allocations_without_any_file() {
    let found: Scan = scan(&[]).exits(0).json();
    assert_eq!((found.schema, found.tests_run), (1, 5));
    // With 0, 2 and 4 boxes: nothing, 1 + 2, and 1 + 4.
    assert_eq!(found.figures("sim::boxes"), ("allocates", 3, 2, 8));
    assert_eq!(found.figures("sim::checksum"), ("clean", 6, 0, 0));
    assert_eq!(found.figures("sim::Engine::process"), ("clean", 3, 0, 0));
    assert_eq!(found.figures("sim::unused"), ("never-ran", 0, 0, 0));
    // The call that panicked is left out, and the one that never ended may have done anything.
    assert_eq!(found.figures("sim::positive"), ("clean", 1, 0, 0));
    assert_eq!(found.figures("sim::leave"), ("unknown", 1, 0, 0));
    assert_eq!(Vec::from_iter(found.unwatched.iter().map(|it| &it.function)), ["sim::limit"]);

    let Function { file, line, .. } = found.function("sim::scale");
    assert_eq!(format!("{file}:{line}"), SIM.place_of("src/lib.rs", "fn scale"));
    assert!(!SIM.path("zeroalloc.toml").exists());
}

#[test]
fn the_table_counts_every_function_and_a_filter_narrows_it() {
    let whole = SIM.run(&["scan"]).exits(0).says(&[
        "11 functions of `sim` under 5 tests: 1 allocated, 7 never did, 1 unknown, 1 never ran, 1 could not",
        "can only err upwards",
    ]);
    assert!(!whole.stdout.contains("sim::unused"));
    SIM.run(&["scan", "-v"]).exits(0).says(&["sim::unused", "it is a `const fn`", "returns an iterator"]);

    let report = SIM.path("../engine.json");
    SIM.run(&["scan", "Engine", "--report", report.to_str().unwrap()]).exits(0).says(&["3 functions of"]);
    assert_eq!(serde_json::from_str::<Scan>(&SIM.read("../engine.json")).unwrap().functions.len(), 3);
}

#[test]
fn the_outermost_clean_functions_that_do_work_are_written_once_and_pass() {
    let args = ["--write", "--config-file", "new.toml"];
    let found: Scan = scan(&args).exits(0).json();
    assert_eq!(found.entries(), [("process", "Engine::process"), ("checksum", "sim::checksum")]);
    assert_eq!(passing_entries(&SIM, &args[1..]), 2);

    let written = SIM.read("new.toml");
    assert_eq!(scan(&args).exits(0).json::<Scan>().entries(), []);
    assert_eq!(SIM.read("new.toml"), written);
}

#[test]
fn a_file_keeps_its_bytes_and_its_defaults_do_not_spoil_the_new_entries() {
    let encoded = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let before = "\u{FEFF}[defaults] # mine\r\nwarmup = 16\r\nbudget = 'none'\r\n\r\n\
                  [[entry]]\r\nname = 'process'\r\nwatch = 'checksum'\r\nwarmup = 0\r\n";
    SIM.write("old.toml", encoded(before));
    scan(&["--write", "--config-file", "old.toml"]).exits(0);
    let added = "\r\n[[entry]]\r\nname = \"engine-process\"\r\nwatch = \"Engine::process\"\r\n\
                 warmup = 0\r\nbudget = { allocs = 0 }\r\n";
    assert_eq!(std::fs::read(SIM.path("old.toml")).unwrap(), encoded(&format!("{before}{added}")));
    assert_eq!(passing_entries(&SIM, &["--config-file", "old.toml"]), 2);
}

#[test]
fn a_failing_test_is_named_and_keeps_entries_from_being_written_until_it_is_skipped() {
    let before = "[defaults]\nenv = { SIM_FAILS = 1 }\n";
    SIM.write("failing.toml", before);
    let args = ["--write", "--config-file", "failing.toml"];
    let skip = "test -- --exact --skip fails_on_request";
    let said =
        ["test `fails_on_request`", "as it was asked", &format!("--run '{skip}'"), "nothing was written"];
    let found: Scan = scan(&args).exits(2).says(&said).json();
    assert_eq!(found.figures("sim::boxes"), ("allocates", 3, 2, 8));
    assert_eq!(Vec::from_iter(found.failures.iter().map(|failure| &failure.name)), ["fails_on_request"]);
    assert_eq!(SIM.read("failing.toml"), before);

    scan(&[&args[..], &["--run", skip]].concat()).exits(0);
    assert_eq!(passing_entries(&SIM, &args[1..]), 2);
}

#[test]
fn an_endless_program_is_stopped_and_its_entries_end_it() {
    let args = ["--run", "run", "--timeout", "2", "--write", "--config-file", "endless.toml"];
    let found: Scan = scan(&args).exits(0).says(&["stopped after 2 s"]).json();
    assert_eq!(found.entries(), [("process", "Engine::process")]);
    assert_has(&SIM.read("endless.toml"), &["run = \"run\"", "iterations = "]);
    assert_eq!(passing_entries(&SIM, &args[5..]), 1);
}

#[test]
fn bad_input_is_refused_before_any_build() {
    let project = Project::fixture("scanned");
    let refusals: [(&[&str], &str); 7] = [
        (&["--format", "sarif"], "its formats are `human` and `json`"),
        (&["--timeout", "0"], "above 0"),
        (&["--run", "test --test api"], "`api`"),
        (&["--run", "build"], "`build`"),
        (&["--features", "fast"], "no feature `fast`"),
        (&["-p", "sin"], "did you mean `sim`?"),
        (&["proces_"], "did you mean `process`?"),
    ];
    for (args, said) in refusals {
        let output = project.run(&[&["scan"], args].concat()).exits(2).says(&[said]);
        assert!(!output.stderr.contains("zeroalloc.toml"), "{}", output.stderr);
    }
    assert!(!project.path("target").exists());
}

#[test]
fn in_a_workspace_the_folder_or_a_flag_chooses_the_package() {
    let project = Project::empty();
    let source = "pub fn sum(numbers: &[u8]) -> u8 { let mut sum = 0; for n in numbers { sum += n } sum }\n\
                  #[cfg(feature = \"tested\")] #[test] fn sums() { assert_eq!(sum(&[1, 2]), 3) }\n";
    project
        .write("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'\n")
        .write("a/Cargo.toml", manifest("a"))
        .write("a/src/lib.rs", "")
        .write("b/Cargo.toml", manifest("b") + "[features]\ntested = []\n")
        .write("b/src/lib.rs", source);
    project.run(&["scan"]).exits(2).says(&["name it with `-p`", "`a`", "`b`"]);
    project.run(&["scan", "-p", "a"]).exits(2).says(&["package `a` has no function"]);
    project.run(&["scan", "-p", "b"]).exits(2).says(&["selects no test"]);

    Output::of(project.command(&["scan", "--write", "-F", "tested"]).current_dir(project.path("b/src")))
        .exits(0);
    assert_has(&project.read("zeroalloc.toml"), &["package = \"b\"", "watch = \"b::sum\"", "[\"tested\"]"]);
    assert_eq!(passing_entries(&project, &[]), 1);
}

#[test]
fn the_command_for_one_function_has_the_settings_of_the_scan() {
    let project = Project::library(
        "pub fn tick() -> Option<Box<u8>> { cfg!(feature = \"log\").then(|| Box::new(1)) }
        #[test] fn ticks() { std::hint::black_box(tick()); }",
    );
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\nlog = []\n");
    project.entries("[defaults]\nfeatures = ['log']");
    project
        .run(&["scan", "--run=test --lib"])
        .exits(0)
        .says(&["FUNCTION --features=log '--run=test --lib'`"]);
    project.entries("[defaults]\nfeatures = ['log']\nenv = { LEVEL = 1 }");
    project.run(&["scan", "--run=test --lib"]).exits(0).says(&["`explain` for an entry that watches it"]);
}
