//! The parser as users meet it: each command's help has examples, and only the shared flags that it uses.

use super::{Cargo, Zeroalloc, examples};
use clap::parser::ValueSource;
use clap::{Arg, Command, CommandFactory, FromArgMatches};
use std::ffi::OsString;

/// A command line, understood.
pub struct Parsed {
    pub arguments: Zeroalloc,
    /// One for each flag that was given to a command that has no use for it.
    pub warnings: Vec<String>,
}

/// Parses the words from `cargo` on. It prints the help or a mistake itself, and exits.
pub fn parse(words: Vec<OsString>) -> Parsed {
    let matches = cargo().get_matches_from(words);
    let Cargo::Zeroalloc(arguments) = Cargo::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut warnings = Vec::new();
    if let Some((command, given)) = matches.subcommand().and_then(|(_, tool)| tool.subcommand()) {
        for flag in unused_flags(command) {
            if given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
                warnings.push(format!("`--{}` has no effect on `{command}`", long_name(&flag)));
            }
        }
    }
    Parsed { arguments, warnings }
}

/// The parser of `cargo zeroalloc …`.
pub fn cargo() -> Command {
    Cargo::command().mut_subcommands(|tool| tool.mut_subcommands(with_own_help))
}

/// The parser of the words after `cargo zeroalloc`.
pub fn tool() -> Command {
    Zeroalloc::command().mut_subcommands(with_own_help)
}

fn with_own_help(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let heading = command.get_styles().get_header();
    let mut ending = format!("{heading}Examples:{heading:#}\n  {}", examples::script(&name).join("\n  "));
    ending.extend(command.get_after_help().map(|statuses| format!("\n\n{statuses}")));
    // A command's own flag takes the place of the shared one. Scripts may pass it, so it is still accepted.
    command.after_help(ending).args(unused_flags(&name).into_iter().map(|flag| flag.hide(true)))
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
    Zeroalloc::command().get_arguments().filter(|flag| !is_used(flag)).cloned().collect()
}

pub fn long_name(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

#[test]
fn every_command_has_examples_that_it_accepts() {
    for command in tool().get_subcommands().filter(|command| !command.is_hide_set()) {
        let script = examples::script(command.get_name());
        assert!(!script.is_empty(), "{}", command.get_name());
        for line in script.iter().filter(|line| !line.starts_with('#')) {
            cargo().try_get_matches_from(shlex::split(line).unwrap()).unwrap();
        }
    }
}
