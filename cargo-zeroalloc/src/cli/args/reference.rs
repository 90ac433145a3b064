//! Holds the manual's list of commands and flags against the parser.

use super::{Zeroalloc, examples, parser};
use clap::{Arg, Command, CommandFactory};

const INLINE_HEADING: &str = "Without a file";

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let takes_values = argument.get_action().takes_values();
        let mut help = Vec::from_iter(argument.get_help().map(ToString::to_string));
        if takes_values {
            let choices = argument.get_possible_values();
            let choices: Vec<_> = choices.iter().map(|value| format!("`{}`", value.get_name())).collect();
            if !choices.is_empty() {
                help.push(format!("({})", choices.join(", ")));
            }
            let defaults = argument.get_default_values();
            help.extend(defaults.iter().map(|value| format!("[default: {}]", value.display())));
        }
        let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
        format!("| `{short}{argument}` | {} |\n", help.join(" "))
    };
    let rows: String = arguments
        .filter(|argument| !["help", "version"].contains(&argument.get_id().as_str()))
        .map(row)
        .collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

fn is_inline(argument: &&Arg) -> bool {
    argument.get_help_heading() == Some(INLINE_HEADING)
}

fn section(command: &Command) -> String {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let statuses = command.get_after_help().map(|text| format!(" {text}")).unwrap_or_default();
    let own = command.get_arguments().filter(|argument| !argument.is_global_set() && !is_inline(argument));
    let name = command.get_name();
    let examples = examples::script(name).join("\n");
    format!(
        "\n## `{name}`\n\n{about}.{statuses}\n\n```sh\n{examples}\n```\n{}{}",
        table(own),
        shared_flags(name)
    )
}

/// Which of the shared flags a command uses, by the shorter list.
fn shared_flags(command: &str) -> String {
    let (used, unused) = (parser::used_flags(command), parser::unused_flags(command));
    let names = |flags: &[Arg]| {
        Vec::from_iter(flags.iter().map(|flag| format!("`--{}`", parser::long_name(flag)))).join(", ")
    };
    if unused.is_empty() || used.is_empty() {
        String::new()
    } else if unused.len() < used.len() {
        format!("\nIt takes the [shared flags](#shared-flags), except for {}.\n", names(&unused))
    } else {
        format!("\nOf the [shared flags](#shared-flags) it takes {}.\n", names(&used))
    }
}

#[test]
fn the_manual_lists_every_command_and_flag() {
    let mut tool = Zeroalloc::command().disable_help_subcommand(true);
    tool.build();
    let commands: Vec<_> = tool.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let inline: Vec<_> = commands
        .iter()
        .filter(|command| command.get_arguments().any(|argument| is_inline(&argument)))
        .collect();
    let names: Vec<_> = inline.iter().map(|command| format!("`{}`", command.get_name())).collect();
    let page = format!(
        "# Commands and flags\n\n[Configuration](configuration.md) has the keys of `zeroalloc.toml`.\n{}\n\
         ## Shared flags\n\nEvery command but `schema` and `completions` takes these, unless its section says otherwise. \
         One that a command has no use for gives a warning, as does one that `--archive`, `--call` or `--watch` replaces.\n{}\n\
         ## {INLINE_HEADING}\n\nFor {}.\n{}",
        commands.iter().map(|command| section(command)).collect::<String>(),
        table(tool.get_arguments()),
        names.join(", "),
        table(inline[0].get_arguments().filter(is_inline)),
    );
    crate::testing::assert_page("commands.md", |_| page);
}
