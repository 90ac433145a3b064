//! The parser as users meet it: each command's help has examples, and only the shared flags that it uses.

use super::{Cargo, Zeroalloc, examples};
use clap::error::{ContextKind, ContextValue};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};
use std::ffi::OsString;
use std::sync::LazyLock;

/// An alias may have these before the command, where `--call`, `--watch` and `--archive` take their place.
const STAY_IN_FRONT: [&str; 2] = ["--config-file", "--manifest-path"];

/// Each flag that leaves others without effect, and the ids of those. Scripts and aliases may still pass both.
const REPLACING: [(&str, &[&str]); 3] = [
    ("call", &["config_file"]),
    ("watch", &["config_file"]),
    (
        "archive",
        &[
            "config_file",
            "manifest_path",
            "target_dir",
            "locked",
            "offline",
            "frozen",
            "rebuild",
            "jobs",
            "setup",
            "each",
            "prelude",
            "module",
            "returns",
            "bin",
            "test",
            "bench",
            "example",
        ],
    ),
];

/// Cargo's flags that a user may try here, and what takes their place.
const CARGO_FLAGS: [(&str, &str); 4] = [
    ("--release", "`release` is the default profile, and `--profile` names another"),
    ("--workspace", "the entries of all packages are measured, unless `-p` names one"),
    ("--all-features", "`-F` adds features, and an entry's `run` can have this flag"),
    ("--no-default-features", "an entry takes `default-features = false`, or has this flag in its `run`"),
];

/// A command line, understood.
pub struct Parsed {
    pub arguments: Zeroalloc,
    /// One for each flag that was given, and has no effect.
    pub warnings: Vec<String>,
}

/// Parses the words from `cargo` on. It prints the help or a mistake itself, and exits.
pub fn parse(words: Vec<OsString>) -> Parsed {
    let parsed = cargo().try_get_matches_from(with_command_first(words));
    let matches = parsed.unwrap_or_else(|error| with_tip_for_cargo_flag(error).exit());
    let Cargo::Zeroalloc(arguments) = Cargo::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let given = matches.subcommand().and_then(|(_, tool)| tool.subcommand());
    let warnings = given.map(|(command, flags)| idle_flag_warnings(command, flags)).unwrap_or_default();
    Parsed { arguments, warnings }
}

fn idle_flag_warnings(command: &str, flags: &ArgMatches) -> Vec<String> {
    let is_given = |id: &str| {
        flags.ids().any(|known| known == id) && flags.value_source(id) == Some(ValueSource::CommandLine)
    };
    let unused = unused_flags(command).into_iter().filter(|flag| is_given(flag.get_id().as_str()));
    let mut warnings =
        Vec::from_iter(unused.map(|flag| format!("`--{}` has no effect on `{command}`", long_name(&flag))));
    for (replacing, replaced) in REPLACING.into_iter().filter(|(replacing, _)| is_given(replacing)) {
        for id in replaced.iter().filter(|id| is_given(id)) {
            warnings.push(format!("`--{}` has no effect beside `--{replacing}`", id.replace('_', "-")));
        }
    }
    warnings
}

/// For one of Cargo's flags, the parser's own tip would name some flag that only looks alike.
fn with_tip_for_cargo_flag(mut error: clap::Error) -> clap::Error {
    let unknown = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if let Some((_, tip)) = CARGO_FLAGS.into_iter().find(|(flag, _)| *flag == unknown) {
        error.remove(ContextKind::SuggestedArg);
        error.remove(ContextKind::Usage);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Moves the flags that stand before the command behind it. Left there, they would escape the command's
/// conflicts, and a `-F` after the command would replace one before it.
fn with_command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    /// The first word after `cargo zeroalloc`.
    const FIRST: usize = 2;
    if !words.get(FIRST).is_some_and(|word| word.to_string_lossy().starts_with('-')) {
        return words;
    }
    let ends_in_command = |words: &[OsString]| {
        let matches = Cargo::command().ignore_errors(true).try_get_matches_from(words).unwrap_or_default();
        matches.subcommand().is_some_and(|(_, tool)| tool.subcommand().is_some())
    };
    let Some(command) = (FIRST..words.len()).find(|&last| ends_in_command(&words[..=last])) else {
        return words;
    };
    let (mut staying, mut moved) = (Vec::new(), vec![words.remove(command)]);
    let mut flags = words[FIRST..command].iter().cloned();
    while let Some(word) = flags.next() {
        match word.to_string_lossy().split_once('=') {
            Some((flag, _)) if STAY_IN_FRONT.contains(&flag) => staying.push(word),
            None if STAY_IN_FRONT.iter().any(|flag| word == *flag) => {
                staying.push(word);
                staying.extend(flags.next());
            }
            _ => moved.push(word),
        }
    }
    words.splice(FIRST..command, staying.into_iter().chain(moved));
    words
}

/// The parser of `cargo zeroalloc …`.
fn cargo() -> Command {
    Cargo::command().mut_subcommands(|tool| tool.mut_args(last_wins).mut_subcommands(with_own_help))
}

/// The words after `cargo zeroalloc`, for completions. Their generator offers even hidden flags.
pub fn without_unused_flags(tool: Command) -> Command {
    let with_used_flags = |command: Command| {
        let used = used_flags(command.get_name());
        command.args(used.into_iter().map(|flag| flag.global(false)))
    };
    tool.mut_args(|flag| flag.global(false)).mut_subcommands(with_used_flags)
}

/// Lets a shared flag with one value be given again, as after an alias that has it.
fn last_wins(flag: Arg) -> Arg {
    let id = flag.get_id().clone();
    if matches!(flag.get_action(), ArgAction::Set | ArgAction::SetTrue) {
        flag.overrides_with(id)
    } else {
        flag
    }
}

fn shared_flags() -> impl Iterator<Item = Arg> {
    static FLAGS: LazyLock<Vec<Arg>> =
        LazyLock::new(|| Zeroalloc::command().mut_args(last_wins).get_arguments().cloned().collect());
    FLAGS.iter().cloned()
}

fn with_own_help(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let heading = command.get_styles().get_header();
    let mut ending = format!("{heading}Examples:{heading:#}\n  {}", examples::script(&name).join("\n  "));
    ending.extend(command.get_after_help().map(|statuses| format!("\n\n{statuses}")));
    // A command's own flag takes the place of the shared one. Scripts may pass it, so it is still accepted.
    let hidden = unused_flags(&name).into_iter().map(|flag| flag.hide(true));
    let reworded = shared_flags().filter_map(|flag| reworded(&name, flag));
    command.after_help(ending).args(hidden).args(reworded)
}

/// A shared flag that does less or something else for this command.
fn reworded(command: &str, flag: Arg) -> Option<Arg> {
    match (command, long_name(&flag)) {
        ("list" | "scan", "format") => {
            Some(flag.help("What standard output holds: human or json").hide_possible_values(true))
        }
        ("init" | "scan", "package") => Some(flag.help("The package to measure")),
        ("init", "config-file") => {
            Some(flag.help("The file to write [default: zeroalloc.toml in the workspace's root]"))
        }
        ("list", "verbose") => Some(flag.help("Also show what each entry watches")),
        ("scan", "verbose") => Some(flag.help("Cargo's own output, and every function")),
        _ => None,
    }
}

/// The shared flags that a command has no use for.
pub fn unused_flags(command: &str) -> Vec<Arg> {
    let is_used = |flag: &Arg| {
        let name = long_name(flag);
        let finds_entries = flag.get_help_heading() == Some("Workspace");
        match command {
            "explain" | "bisect" => name != "partition",
            "scan" => !["partition", "device"].contains(&name),
            "archive" => !["device", "format", "report"].contains(&name),
            "report" => flag.get_help_heading() == Some("Output") || name == "device",
            "list" => {
                finds_entries || ["features", "partition", "format", "color", "verbose"].contains(&name)
            }
            "init" => finds_entries || name == "color",
            "schema" | "completions" => false,
            _ => true,
        }
    };
    shared_flags().filter(|flag| !is_used(flag)).collect()
}

pub fn used_flags(command: &str) -> Vec<Arg> {
    let unused = unused_flags(command);
    shared_flags().filter(|flag| !unused.contains(flag)).collect()
}

pub fn long_name(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

#[test]
fn every_command_has_examples_that_it_accepts() {
    for command in Zeroalloc::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let script = examples::script(command.get_name());
        assert!(!script.is_empty(), "{}", command.get_name());
        for line in script.iter().filter(|line| !line.starts_with('#')) {
            cargo().try_get_matches_from(shlex::split(line).unwrap()).unwrap();
        }
    }
}
