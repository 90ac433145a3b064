//! `watch` and `run`.

use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zeroalloc_config::{Entry, Run, Subcommand, Targets, Threads, quoted};

#[track_caller]
fn running(command: &str) -> Entry {
    entries(&format!("{WATCH}run = {}", quoted(command))).remove(0)
}

#[track_caller]
fn parsed(command: &str) -> Run {
    let entry = running(command);
    entry.run().unwrap_or_else(|| panic!("{command}: {:?}", entry.driver)).clone()
}

#[test]
fn what_drives_an_entry_decides_its_defaults() {
    let defaults = "[defaults]\nwarmup = 2\niterations = 3\nthreads = 'all'\nprofile = 'dev'\n";
    let cases = [
        (WATCH.to_owned(), (0, None, Threads::Caller, "release")),
        (format!("{WATCH}run = 'run'"), (0, None, Threads::Caller, "release")),
        (format!("{WATCH}run = 'bench'"), (0, Some(1000), Threads::Caller, "bench")),
        (format!("{WATCH}call = 'f()'"), (16, Some(1000), Threads::Caller, "release")),
        (ENTRY.to_owned(), (16, Some(1000), Threads::All, "release")),
        (format!("{defaults}{WATCH}run = 'bench'"), (2, Some(3), Threads::All, "dev")),
    ];
    for (file, expected) in cases {
        let entry = &entries(&file)[0];
        let found = (entry.warmup, entry.call_limit(), entry.threads, entry.build.profile.as_str());
        assert_eq!(found, expected, "{file}");
    }
}

#[test]
fn watch_alone_runs_the_tests() {
    let file = WATCH.replace("Mixer::mix", " Mixer::mix ");
    let entry = &entries(&file)[0];
    assert_eq!(text(&entry.watch), Some("Mixer::mix"));
    let run = entry.run().unwrap();
    assert_eq!((run.to_string().as_str(), &file[run.span.clone()]), ("test", "' Mixer::mix '"));
}

#[test]
fn defaults_serve_only_the_driver_that_they_are_for() {
    let defaults = "[defaults]\nrun = 'test --lib -F x'\nsetup = 'let a = $n;'\nmodule = 'm'\nbin = 'b'\n\
        test = true\ndev-dependencies = true\nreturns = 'any'\nruntime = 'tokio'\n";
    let [watching, calling] = &entries(&format!("{defaults}{WATCH}{ENTRY}"))[..] else { panic!() };
    assert_eq!(watching.run().unwrap().targets, [Targets::Lib]);
    let build = &watching.build;
    assert!(build.module.is_none() && build.bin.is_none() && build.test.is_none() && !build.dev_dependencies);
    assert_eq!((features(watching), features(calling)), (vec!["x"], vec![]));
    let build = &calling.build;
    assert!(build.module.is_some() && build.bin.is_some() && build.test.is_some() && build.dev_dependencies);
    assert_eq!(call(calling), ["step()"]);
}

#[test]
fn a_command_is_split_into_targets_filters_and_arguments() {
    let run = parsed("cargo t -q mix --lib --test=a --locked --test 'b c' --lib pan -- --skip \"a;b\" -- ''");
    assert_eq!(run.subcommand, Subcommand::Test);
    assert_eq!(run.targets, [Targets::Lib, Targets::Test("a".into()), Targets::Test("b c".into())]);
    assert_eq!(run.filters, ["mix", "pan"]);
    assert_eq!(run.arguments, ["--skip", "a;b", "--", ""]);
    // Cargo itself takes one filter.
    assert_eq!(run.to_string(), "test --lib --test=a '--test=b c' -- mix pan --skip 'a;b' -- ''");
}

#[test]
fn a_program_gets_everything_from_its_first_argument() {
    let entry = running("r --example host in.wav --release --bin x");
    let run = entry.run().unwrap();
    assert_eq!((run.subcommand, &run.targets[..]), (Subcommand::Run, &[Targets::Example("host".into())][..]));
    assert_eq!(run.arguments, ["in.wav", "--release", "--bin", "x"]);
    assert!(run.filters.is_empty());
}

#[test]
fn spellings_of_one_command_are_equal() {
    let list = entries(&format!("{WATCH}run = ['bench', '--bench', 'mix', 'a | b']")).remove(0);
    for command in ["bench --bench=mix 'a | b'", "bench \\\n  --bench mix \\\n  a\\ \\|\\ b # why"] {
        assert_eq!(list.run(), Some(&parsed(command)));
    }
    assert_ne!(list.run(), Some(&parsed("bench --bench=mix")));
}

#[test]
fn every_target_flag_is_read_and_written() {
    let flags =
        "--lib --bins --bin=a --tests --test=b --benches --bench=c --examples --example=d --all-targets";
    assert_eq!(parsed(&format!("test {flags}")).to_string(), format!("test {flags}"));
}

#[test]
fn flags_that_decide_the_build_stand_for_keys() {
    let entry = running(
        "bench -psim -F a,b --features 'c d' -F=e --no-default-features -r --target t --all-features",
    );
    let build = &entry.build;
    assert_eq!((text(&build.package), build.profile.as_str()), (Some("sim"), "release"));
    assert_eq!(
        (build.default_features, build.all_features, build.target.as_deref()),
        (false, true, Some("t"))
    );
    assert_eq!(features(&entry), ["a", "b", "c", "d", "e"]);
    assert_eq!(entry.run().unwrap().to_string(), "bench");
}

#[test]
fn a_flag_ranks_as_a_key_of_its_table() {
    let keys =
        "package = 'key'\nprofile = 'key'\ntarget = 'key'\nfeatures = 'key'\ndefault-features = true\n";
    let run = "run = 'test -p flag --profile flag --target flag -F flag --no-default-features'\n";
    for (defaults, own, winner) in [(keys, run, "flag"), (run, keys, "key")] {
        let entry = &entries(&format!("[defaults]\n{defaults}{WATCH}{own}"))[0];
        let build = &entry.build;
        assert_eq!([text(&build.package), Some(&build.profile), build.target.as_deref()], [Some(winner); 3]);
        assert_eq!((features(entry), build.default_features), (vec![winner], winner == "key"));
    }
    for key in keys.lines().filter(|key| !key.starts_with("features")) {
        let cause = format!("contradicts the key `{}`", key.split(' ').next().unwrap());
        assert_refused(&format!("{WATCH}{run}{key}"), 4, &[&cause]);
    }
    let both = &entries(&format!("{WATCH}run = 'test -r -F b'\nprofile = 'release'\nfeatures = 'a'"))[0];
    assert!(both.run().is_some());
    assert_eq!(features(both), ["a", "b"]);
}

#[test]
fn a_faulty_command_is_named_and_spares_the_other_entries() {
    let cases: &[(&str, &[&str])] = &[
        ("", &["no command"]),
        ("cargo", &["no command"]),
        ("build", &["and not `build`"]),
        ("tset", &["did you mean `test`?"]),
        ("cargo nextest run", &["write `test` for `nextest run`"]),
        ("+nightly test", &["`cargo +nightly zeroalloc`"]),
        ("--lib", &["subcommand first"]),
        ("RUST_LOG=debug cargo test", &["the key `env`"]),
        ("test | tee log", &["the shell's `|`"]),
        ("test && bench", &["the shell's `&&`"]),
        ("test; bench", &["the shell's `;`"]),
        ("run >log", &["the shell's `>`"]),
        ("run -- $(date)", &["the shell's `$(`"]),
        ("test 'a", &["unclosed quote"]),
        ("test “a b”", &["curly quotes"]),
        ("test a\0", &["NUL"]),
        ("test --doc", &["documentation tests"]),
        ("test --no-run", &["nothing would run"]),
        ("test --workspace", &["one package", "`-p NAME`"]),
        ("test -j 2", &["`cargo zeroalloc` itself"]),
        ("test --exmaple a", &["unknown flag `--exmaple`", "did you mean `--example`?"]),
        ("test --nocapture", &["`-- --nocapture`"]),
        ("test --test", &["`--test` needs a value"]),
        ("test --bin --lib", &["`--bin` needs a value"]),
        ("test --lib=a", &["`--lib` takes no value"]),
        ("test -p a -p b", &["two packages"]),
        ("test --release --profile dev", &["two profiles"]),
        ("run --lib", &["`cargo run` has no `--lib`"]),
        ("run --bin a --example b", &["one program"]),
    ];
    for (command, causes) in cases {
        let file = format!("{WATCH}run = {}\n{ENTRY}", quoted(command));
        assert_refused(&file, 4, causes);
        assert!(entries(&file)[1].driver.is_ok());
    }
    assert_refused(&format!("{WATCH}run = ['test --lib']"), 4, &["a string of its own"]);
    assert_refused(&format!("{WATCH}run = [\n'test',\n'--doc',\n]"), 6, &["`--doc`"]);
}

#[test]
fn keys_that_do_not_go_together() {
    let cases = [
        ("setup = 'a()'", "with a `call`"),
        ("args = []", "after `--`"),
        ("returns = 'any'", "`returns` needs `call`"),
        ("module = 'm'", "private functions"),
        ("bin = 'b'", "run --bin NAME"),
        ("test = true", "test --lib"),
        ("bench = 'b'", "bench --bench NAME"),
        ("example = 'e'", "run --example NAME"),
        ("dev-dependencies = true", "as under Cargo"),
        ("run = 'test'\ncall = 'f()'", "both `run` and `call`"),
        ("iterations = 0", "would measure nothing"),
    ];
    for (line, cause) in cases {
        assert_refused(&format!("{WATCH}{line}"), 4, &[cause]);
    }
    assert_refused("[[entry]]\nname = 'a'\nrun = 'test'", 3, &["`run` needs `watch`"]);
    assert_refused("[defaults]\nrun = 'test'\n[[entry]]\nname = 'a'", 3, &["no `call` and no `watch`"]);
    assert_refused(&WATCH.replace("Mixer::mix", " "), 3, &["`watch` is empty"]);
    assert_refused(&format!("[defaults]\nwatch = 'f'\n{ENTRY}"), 2, &["`watch` cannot have a default"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_printed_command_reads_back_as_the_same_words(
        arguments in prop::collection::vec("[-a-c=é '\"\\\\$#;|<(`*\t]{0,6}", 0..5),
    ) {
        let words: String = arguments.iter().map(|word| format!(", {}", quoted(word))).collect();
        let listed = entries(&format!("{WATCH}run = ['run', '--'{words}]")).remove(0);
        prop_assert_eq!(parsed(&listed.run().unwrap().to_string()).arguments, arguments);
    }
}
